"""TensorFlow's seeded randomness: its generator, and keys for ops that draw anew on each run."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from actorflow._ops.shapes import checked
from actorflow._ops.spec import Array, Spec
from actorflow._ops.table import Op

_STREAMS_KEPT = 100_000  # one that goes unused while this many others are used starts again
_MULTIPLIERS = 0xD2511F53, 0xCD9E8D57
_KEY_STEPS = 0x9E3779B9, 0xBB67AE85
_ROUNDS = 10
_WORD = 2**32 - 1


@functools.lru_cache(_STREAMS_KEPT)
def _draws(stream: str, seed: tuple[int, ...]) -> Iterator[int]:
    return itertools.count()


def _next_key_rule(stream: str, seed: tuple[int, ...]) -> Spec:
    return Spec(np.dtype(np.int64), (len(seed) + 1,))


def _next_key(xp: Any, stream: str, seed: tuple[int, ...]) -> Array:
    return xp.asarray([*seed, next(_draws(stream, seed))], np.int64)


def _philox_rule(key: Spec, counter: Spec, count: int) -> Spec:
    for operand, length in ((key, 1), (counter, 2)):
        if operand.dtype != np.uint64 or operand.shape not in ((length,), (None,)):
            raise ValueError("the key must be one uint64, and the counter two")
    return Spec(np.dtype(np.uint32), checked((count,)))


def _philox(xp: Any, key: Array, counter: Array, count: int) -> Array:
    low = counter[0] + xp.arange(-(-count // 4), dtype=np.uint64)
    high = counter[1] + (low < counter[0])
    a, b, c, d = low & _WORD, low >> 32, high & _WORD, high >> 32
    keys = [int(key[0]) & _WORD, int(key[0]) >> 32]
    for _ in range(_ROUNDS):
        first, second = a * _MULTIPLIERS[0], c * _MULTIPLIERS[1]
        a, b, c, d = second >> 32 ^ b ^ keys[0], second & _WORD, first >> 32 ^ d ^ keys[1], first & _WORD
        keys = [part + step & _WORD for part, step in zip(keys, _KEY_STEPS, strict=True)]
    return xp.stack([a, b, c, d], -1).astype(np.uint32).reshape(-1)[:count]


PHILOX = Op("philox", _philox_rule, _philox, ("count",))
"""The words of Philox4x32-10 (Salmon et al., 2011) from a counter onwards. NumPy has only the 4x64 form."""
NEXT_KEY = Op("next_key", _next_key_rule, _next_key, ("stream", "seed"), pure=False)
"""The seed, and how many keys the stream has given before on this device. A new session starts at none."""
