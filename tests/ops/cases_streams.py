import numpy as np

from actorflow._ops.streams import NEXT_KEY
from tests.ops.harness import Case


def key_step(xp, x):
    first, second = (x.device._create(NEXT_KEY, (), ("stream", (7, -1))) for _ in range(2))
    return first[:2], second - first


CASES = [Case(key_step, np.zeros(()), expected=lambda x: (np.array([7, -1]), np.array([0, 0, 1])))]
