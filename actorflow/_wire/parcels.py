"""Arrays as messages.

A parcel is `(dtype character, shape, contents)`. Small contents are bytes. Large ones stay in the arena,
and are `(offset, order)`, where `order` lists the axes from slowest to fastest, or is None for C's. The
sender keeps the array until the receiver returns the loan.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from actorflow._ops.layouts import copy_into, slowest_first
from actorflow._ops.spec import Array
from actorflow._wire.arena import Arena, Heap

Parcel: TypeAlias = tuple[str, tuple[int, ...], Any]

INLINE_BYTES = 32 * 1024
REMOTE_INLINE_BYTES = 256 * 1024
"""Between machines the other way is through two more threads, which only larger arrays repay."""


def inline(array: Array) -> Parcel:
    return array.dtype.char, array.shape, array.tobytes()


def as_stored(array: Array) -> tuple[Array, Any]:
    """A dense array with its axes in the order of its memory, and that order. Others stay, with None."""
    if not array.flags.c_contiguous:
        order = slowest_first(array)
        if (rows := array.transpose(order)).flags.c_contiguous:
            return rows, order
    return array, None


def share(array: Array, heap: Heap, *, snapshot: bool) -> tuple[Parcel, Array]:
    """The parcel for a large array, and the array that must be kept for its sake."""
    rows, order = as_stored(array)
    offset = heap.arena.offset_of(rows) if not snapshot and rows.flags.c_contiguous else None
    if offset is None:
        source, rows = rows, heap.empty(rows.dtype, rows.shape)
        copy_into(rows, source)
        offset = heap.arena.offset_of(rows)
    return (array.dtype.char, array.shape, (offset, order)), rows


def is_shared(parcel: Parcel) -> bool:
    return type(parcel[2]) is tuple


def nbytes(parcel: Parcel) -> int:
    return math.prod(parcel[1]) * np.dtype(parcel[0]).itemsize


def extent(parcel: Parcel) -> tuple[int, int]:
    """The range of the arena that a shared parcel occupies."""
    offset = parcel[2][0]
    return offset, offset + nbytes(parcel)


def view(parcel: Parcel, arena: Arena, release: Callable[[], object] | None = None) -> Array:
    """The parcel's array, without a copy. If it is shared, `release` is called when it dies."""
    character, shape, contents = parcel
    if type(contents) is not tuple:
        return np.ndarray(shape, character, contents)
    return in_order(arena.array(contents[0], np.dtype(character), _stored_shape(parcel), release), parcel)


def private_view(parcel: Parcel, arena: Arena, keeps: object) -> Array:
    """A shared parcel's array, copy-on-write. It holds `keeps` for as long as it lives."""
    character, _, (offset, _) = parcel
    return in_order(arena.private_array(offset, np.dtype(character), _stored_shape(parcel), keeps), parcel)


def _stored_shape(parcel: Parcel) -> tuple[int, ...]:
    _, shape, (_, order) = parcel
    return shape if order is None else tuple(shape[axis] for axis in order)


def in_order(rows: Array, parcel: Parcel) -> Array:
    """A shared parcel's array, given its memory as `share` keeps it."""
    order = parcel[2][1]
    return rows if order is None else rows.transpose(np.argsort(order))
