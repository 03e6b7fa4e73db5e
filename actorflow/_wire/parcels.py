"""Arrays as messages.

A parcel is `(dtype character, shape, contents)`. Small contents are bytes. Large ones stay in the arena,
and are `(offset, is_transposed)`: the sender keeps the array until the receiver returns the loan.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from actorflow._ops.spec import Array
from actorflow._wire.arena import Arena, Heap

Parcel: TypeAlias = tuple[str, tuple[int, ...], Any]

INLINE_BYTES = 32 * 1024


def inline(array: Array) -> Parcel:
    return array.dtype.char, array.shape, array.tobytes()


def share(array: Array, heap: Heap, *, snapshot: bool) -> tuple[Parcel, Array]:
    """The parcel for a large array, and the array that must be kept for its sake."""
    transposed = array.flags.f_contiguous and not array.flags.c_contiguous
    rows = array.T if transposed else array
    offset = heap.arena.offset_of(rows) if not snapshot and rows.flags.c_contiguous else None
    if offset is None:
        source, rows = rows, heap.empty(rows.dtype, rows.shape)
        np.copyto(rows, source)
        offset = heap.arena.offset_of(rows)
    return (array.dtype.char, array.shape, (offset, transposed)), rows


def is_shared(parcel: Parcel) -> bool:
    return type(parcel[2]) is tuple


def extent(parcel: Parcel) -> tuple[int, int]:
    """The range of the arena that a shared parcel occupies."""
    character, shape, (offset, _) = parcel
    return offset, offset + int(np.prod(shape)) * np.dtype(character).itemsize


def view(parcel: Parcel, arena: Arena, release: Callable[[], object] | None = None) -> Array:
    """The parcel's array, without a copy. If it is shared, `release` is called when it dies."""
    character, shape, contents = parcel
    if type(contents) is not tuple:
        return np.ndarray(shape, character, contents)
    offset, transposed = contents
    array = arena.array(offset, np.dtype(character), shape[::-1] if transposed else shape, release)
    return array.T if transposed else array


def private_view(parcel: Parcel, arena: Arena, keeps: object) -> Array:
    """A shared parcel's array, copy-on-write. It holds `keeps` for as long as it lives."""
    character, shape, (offset, transposed) = parcel
    array = arena.private_array(offset, np.dtype(character), shape[::-1] if transposed else shape, keeps)
    return array.T if transposed else array
