"""The order of large results in memory, which decides what they cost to write and how their sums round."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from actorflow._ops.spec import Array
from actorflow._ops.threads import spread

# Neither is a power of two, whose multiples would all fall into the same few sets of the cache.
_TILE_ROWS, _TILE_COLUMNS = 264, 520
_NARROW = 100  # the tiles of a narrower matrix would not repay a call each
_MOST_ITERATED = 63  # NumPy's limit, less the result


def slowest_first(x: Array) -> list[int]:
    """The axes of `x`, from the longest stride to the shortest."""
    return sorted(range(x.ndim), key=[-abs(stride) for stride in x.strides].__getitem__)


def fastest_axis(x: Array) -> int | None:
    """The axis along which distinct elements lie closest, if there is more than one element."""
    return next((axis for axis in slowest_first(x)[::-1] if x.shape[axis] > 1 and x.strides[axis]), None)


def _corner(x: Any) -> Any:
    """A few elements of `x`, whose strides lead NumPy to the same choice of layout as those of the whole."""
    return x[(slice(2),) * x.ndim] if type(x) is np.ndarray else x


def elementwise_order(operands: Sequence[Any], shape: tuple[int, ...]) -> tuple[int, ...]:
    """The axes of a ufunc's result of `shape`, from the longest stride to the shortest."""
    arrays = [x for x in operands if type(x) is np.ndarray][:_MOST_ITERATED]
    if all(x.flags.c_contiguous for x in arrays):
        return tuple(range(len(shape)))
    corners = [_corner(np.broadcast_to(x, shape)) for x in arrays]
    iterator = np.nditer([*corners, None], op_dtypes=[*(x.dtype for x in corners), np.int8])
    return tuple(slowest_first(iterator.operands[-1]))


def in_numpys_layout(
    kernel: Callable[..., Array], model: Callable[..., Array] | None = None
) -> Callable[..., Array]:
    """`kernel`, with its result in the memory of `out` but in the order that it would have without `out`.

    NumPy's results follow their operands' layout. Forcing row-major order on them would be a transposing
    copy, which takes many times as long. The order is that of `model`, by default the kernel itself, for a
    few elements of the operands.
    """

    @functools.wraps(kernel)
    def arranged(xp: Any, *operands: Any, out: Array = None, **attrs: Any) -> Array:
        if out is not None and any(type(x) is np.ndarray and not x.flags.c_contiguous for x in operands):
            order = slowest_first((model or kernel)(xp, *map(_corner, operands), **attrs))
            out = out.reshape([out.shape[axis] for axis in order]).transpose(np.argsort(order))
        return kernel(xp, *operands, out=out, **attrs)

    return arranged


def _transposed_axes(out: Array, x: Array) -> tuple[int, int] | None:
    """The axes that a copy reads along and writes along, if they differ and span enough to be tiled."""
    if type(x) is not np.ndarray or x.size < _TILE_ROWS * _TILE_COLUMNS:
        return None
    read, written = fastest_axis(x), fastest_axis(out)
    if read is None or written is None or read == written:
        return None
    return (read, written) if min(x.shape[read], x.shape[written]) >= _NARROW else None


def copy_into(out: Array, x: Array) -> None:
    """`out[...] = x` for equal shapes. If that transposes, it goes tile by tile, within the cache."""
    axes = _transposed_axes(out, x)
    if axes is None:
        out[...] = x
        return
    source, target = (np.moveaxis(array, axes, (-2, -1)) for array in (x, out))
    *stack, rows, columns = source.shape
    corners = list(
        itertools.product(*map(range, stack), range(0, rows, _TILE_ROWS), range(0, columns, _TILE_COLUMNS))
    )

    def copy_tile(number: int) -> None:
        *matrix, row, column = corners[number]
        tile = (*matrix, slice(row, row + _TILE_ROWS), slice(column, column + _TILE_COLUMNS))
        target[tile] = source[tile].copy("K")

    spread(copy_tile, len(corners))


def written(result: Array, out: Array) -> Array:
    """`result`, copied into `out` if there is one: for functions that have no `out=` of their own."""
    if out is None:
        return result
    out[...] = result
    return out
