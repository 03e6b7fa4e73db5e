"""Keys for random ops that have a seed and yet draw anew on each run, as TensorFlow's do."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from actorflow._ops.spec import Array, Spec
from actorflow._ops.table import Op

_STREAMS_KEPT = 100_000  # one that goes unused while this many others are used starts again


@functools.lru_cache(_STREAMS_KEPT)
def _draws(stream: str, seed: tuple[int, ...]) -> Iterator[int]:
    return itertools.count()


def _next_key_rule(stream: str, seed: tuple[int, ...]) -> Spec:
    return Spec(np.dtype(np.int64), (len(seed) + 1,))


def _next_key(xp: Any, stream: str, seed: tuple[int, ...]) -> Array:
    return xp.asarray([*seed, next(_draws(stream, seed))], np.int64)


NEXT_KEY = Op("next_key", _next_key_rule, _next_key, ("stream", "seed"), pure=False)
"""The seed, and how many keys the stream has given before on this device. A new session starts at none."""
