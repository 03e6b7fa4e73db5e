"""Indexing. `actorflow._ops.indexing` describes the key and the outline that an index is turned into."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any

import numpy as np

from actorflow._array.arguments import as_int
from actorflow._array.dispatch import Operand, apply, host_array
from actorflow._array.dtypes import warn_if_parts_are_lost
from actorflow._invalid import InvalidIndexError, as_ours
from actorflow._ops import indexing as ops
from actorflow._ops.indexing import (
    ARRAY,
    ELLIPSIS,
    GATHER,
    GET_ITEM,
    INTEGER,
    NEW_AXIS,
    SET_ITEM,
    SLICE,
    WHOLE,
    Outline,
)
from actorflow._ops.shapes import MAX_RANK
from actorflow._ops.spec import Literal

if TYPE_CHECKING:
    from collections.abc import Iterable

    from actorflow._array.arguments import TensorLike
    from actorflow._array.tensor import Tensor

__all__ = ["take", "take_along_axis"]

_ARRAYS = (Operand, np.ndarray)
_EVERYTHING = (None, None, None)
_ONLY_AN_ARRAY = Literal([(0,)])


def take(x: TensorLike, indices: TensorLike, /, axis: int | None = None) -> Tensor:
    """The slices at `indices` along `axis`, or for None the elements of the flattened tensor."""
    if isinstance(indices, list) and not indices:
        indices = np.empty(0, np.intp)
    return apply(ops.TAKE, (x, indices), (None if axis is None else as_int(axis),))


def take_along_axis(x: TensorLike, indices: TensorLike, /, axis: int | None = -1) -> Tensor:
    """From each line of `x` along `axis`, the elements that the same line of `indices` names."""
    return apply(ops.TAKE_ALONG_AXIS, (x, indices), (None if axis is None else as_int(axis),))


def take_each(x: Tensor, axis: int, indices: Iterable[int]) -> list[Tensor]:
    """A view for each of `indices` along the non-negative `axis`. They are not checked."""
    key, attrs = (_EVERYTHING,) * axis, ((WHOLE,) * axis + (INTEGER,),)
    return [x._apply(GET_ITEM, (x, Literal((*key, index))), attrs) for index in indices]


def take_runs(x: Tensor, axis: int, runs: Iterable[tuple[int, int]]) -> list[Tensor]:
    """A view for each start and length along the non-negative `axis`. They are not checked."""
    key, outline = (_EVERYTHING,) * axis, (WHOLE,) * axis
    return [
        x._apply(GET_ITEM, (x, Literal((*key, (start, start + count, 1)))), ((*outline, count),))
        for start, count in runs
    ]


def get_item(x: Operand, index: Any, /) -> Tensor:
    """`x[index]`: a view for integers, slices, None and `...`, and a copy if there are arrays."""
    key, outline, arrays = _parse(x._spec.shape, index)
    if arrays:
        return x._apply(GATHER, (x, key, *arrays), (outline,))
    return x._apply(GET_ITEM, (x, key), (outline,))


def set_item(x: Operand, index: Any, value: Any, /) -> None:
    """`x[index] = value`. Ops that were given `x` earlier keep the old value."""
    spec = x._spec
    key, outline, arrays = _parse(spec.shape, index)
    dtype, kind = spec.dtype, type(value)
    if kind is not int and dtype is not None and (kind is not float or dtype.kind != "f"):
        value = _assignable(value, dtype)
    x._update(SET_ITEM, (x, value, key, *arrays) if arrays else (x, value, key), (outline,))


def _assignable(value: Any, dtype: np.dtype[Any]) -> Any:
    """Convert what can fail to convert here, where a failure leaves the target as it was."""
    if not isinstance(value, Operand):
        array = host_array(value, dtype)
        return array.item() if type(value) in (bool, float, complex) else array
    source = value._spec.dtype
    if source is not dtype and source is not None:
        warn_if_parts_are_lost(source, dtype)
    return value


def _parse(shape: Any, index: Any) -> tuple[Literal, Outline, tuple[Any, ...]]:
    """The key, the outline and the array operands of `index`, checked against what is known of `shape`."""
    if type(index) is tuple:
        items = index
    elif isinstance(index, Operand):
        return _ONLY_AN_ARRAY, (ARRAY,), (index,)
    elif type(index) is int and shape and shape[0] and 0 <= index < shape[0]:
        return Literal((index,)), (INTEGER,), ()
    elif type(index) is slice and shape:
        bounds, count = _slice(index, shape[0])
        return Literal((bounds,)), (count,), ()
    else:
        items = (index,)
    key: list[Any] = []
    outline: list[int | str] = []
    arrays: tuple[Any, ...] = ()
    axis, ndim = 0, len(shape) if shape else 0
    for item in items:
        length = shape[axis] if axis < ndim else None
        kind = type(item)
        if kind is int:
            if length is not None and not -length <= item < length:
                raise _out_of_bounds(item, axis, length)
            key.append(item)
            outline.append(INTEGER)
            axis += 1
        elif kind is slice:
            bounds, count = _slice(item, length)
            key.append(bounds)
            outline.append(count)
            axis += 1
        elif item is None:
            key.append(None)
            outline.append(NEW_AXIS)
        elif item is ...:
            key.append(())
            outline.append(ELLIPSIS)
            after = 0
            for later in items[len(key) :]:
                after += _width(later)
            axis = ndim - after if axis + after <= ndim else ndim
        elif isinstance(item, _ARRAYS):
            if kind is np.ndarray and length is not None:
                _check_bounds(item, axis, length)
            key.append((len(arrays),))
            outline.append(ARRAY)
            arrays += (item,)
            axis += _width(item)
        else:
            return _parse(shape, tuple(map(_plain, items)))
    return Literal(key), tuple(outline), arrays


def _slice(item: slice, length: int | None) -> tuple[tuple[int | None, ...], int | str]:
    """The entries of the key and the outline for a slice of an axis of `length`."""
    if item.start is None and item.stop is None and item.step is None:
        return _EVERYTHING, WHOLE
    try:
        if length is None:
            item.indices(0)  # raises for a step of zero
            bounds = item.start, item.stop, item.step
            return tuple([None if bound is None else operator.index(bound) for bound in bounds]), SLICE
        start, stop, step = item.indices(length)
    except (TypeError, ValueError) as error:
        raise as_ours(error, f"index {item}") from None
    count = stop - start if step == 1 else len(range(start, stop, step))
    if count <= 0:
        return (0, 0, 1), 0
    return (start, stop if stop >= 0 else None, step), count


def _plain(item: Any) -> Any:
    """An item of an index as one of the types that `_parse` handles."""
    if item is None or item is ... or isinstance(item, slice | Operand | np.ndarray):
        return item
    if not isinstance(item, bool | np.bool) and hasattr(item, "__index__"):
        return operator.index(item)
    try:
        array = host_array(item)
    except TypeError:
        raise InvalidIndexError(
            f"an index is made of integers, slices, None, ... and arrays, not a {type(item).__name__}"
        ) from None
    return array if array.size else array.astype(np.intp)


def _width(item: Any) -> int:
    """How many axes an item of an index covers. Where that is unknown, more than any tensor has."""
    if item is None or item is ...:
        return 0
    if isinstance(item, Operand):
        spec = item._spec
        if spec.dtype is not None and spec.dtype.kind != "b":
            return 1
        return MAX_RANK + 1 if spec.shape is None or spec.dtype is None else len(spec.shape)
    if isinstance(item, np.ndarray):
        return item.ndim if item.dtype.kind == "b" else 1
    return 1 if type(item) is int or type(item) is slice else _width(_plain(item))


def _check_bounds(indices: Any, axis: int, length: int) -> None:
    if indices.dtype.kind in "iu" and indices.size:
        for extreme in (int(indices.min()), int(indices.max())):
            if not -length <= extreme < length:
                raise _out_of_bounds(extreme, axis, length)


def _out_of_bounds(index: int, axis: int, length: int) -> InvalidIndexError:
    return InvalidIndexError(f"index {index} is out of bounds for axis {axis}, whose length is {length}")
