import numpy as np

from actorflow._array.dispatch import apply
from actorflow._ops.streams import NEXT_KEY, PHILOX
from tests.ops.harness import Case

# The published answer for a key and a counter of zeros.
FIRST_BLOCK = np.uint32([0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8])


def key_step(xp, x):
    first, second = (x.device._create(NEXT_KEY, (), ("stream", (7, -1))) for _ in range(2))
    return first[:2], second - first


CASES = [
    Case(key_step, np.zeros(()), expected=lambda x: (np.array([7, -1]), np.array([0, 0, 1]))),
    Case(
        lambda xp, *x: apply(PHILOX, x, (7,))[4:],
        np.zeros(1, np.uint64),
        np.full(2, 2**64 - 1, np.uint64),  # which wraps around to zero after one block
        expected=lambda *x: FIRST_BLOCK[:3],
    ),
]
