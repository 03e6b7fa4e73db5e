"""NumPy, with large results in shared memory so that fetching them copies nothing."""

from __future__ import annotations

import numpy as np

from actorflow._ops.spec import Array, DType
from actorflow._wire.arena import Heap
from actorflow._wire.parcels import INLINE_BYTES


class Backend:
    xp = np
    fuses = True

    def __init__(self, heap: Heap) -> None:
        self._heap = heap

    def empty(self, dtype: DType, shape: tuple[int, ...]) -> Array:
        return self._heap.empty(dtype, shape)

    def from_host(self, array: Array, *, borrowed: bool) -> Array:
        if not borrowed or array.nbytes <= INLINE_BYTES:
            return array
        if not array.flags.c_contiguous:
            return self.from_host(array.T, borrowed=True).T
        copy = self.empty(array.dtype, array.shape)
        np.copyto(copy, array)
        return copy

    def to_host(self, value: Array) -> Array:
        return value
