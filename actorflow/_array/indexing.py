"""Indexing. `actorflow._ops.indexing` describes the key and the outline that an index is turned into."""

from __future__ import annotations

import operator
import warnings
from typing import TYPE_CHECKING, Any

import numpy as np

from actorflow._array.arguments import as_int
from actorflow._array.dispatch import Operand, apply, host_array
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
    Outline,
)
from actorflow._ops.shapes import MAX_RANK
from actorflow._ops.spec import Literal

if TYPE_CHECKING:
    from actorflow._array.arguments import TensorLike
    from actorflow._array.tensor import Tensor

__all__ = ["take", "take_along_axis"]


def take(x: TensorLike, indices: TensorLike, /, axis: int | None = None) -> Tensor:
    """The slices at `indices` along `axis`, or for None the elements of the flattened tensor."""
    if isinstance(indices, list) and not indices:
        indices = np.empty(0, np.intp)
    return apply(ops.TAKE, (x, indices), (None if axis is None else as_int(axis),))


def take_along_axis(x: TensorLike, indices: TensorLike, /, axis: int | None = -1) -> Tensor:
    """From each line of `x` along `axis`, the elements that the same line of `indices` names."""
    return apply(ops.TAKE_ALONG_AXIS, (x, indices), (None if axis is None else as_int(axis),))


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
    if type(value) is not int and spec.dtype is not None:
        value = _assignable(value, spec.dtype)
    x._update(SET_ITEM, (x, value, key, *arrays), (outline,))


def _assignable(value: Any, dtype: np.dtype[Any]) -> Any:
    """Convert what can fail to convert here, where a failure leaves the target as it was."""
    if type(value) is float:
        return value if dtype.kind in "fc" else host_array(value, dtype).item()
    source = value._spec.dtype if isinstance(value, Operand) else None
    if source is not None and source.kind == "c" and dtype.kind not in "cb":
        warnings.warn(f"a cast to {dtype} discards the imaginary part", np.exceptions.ComplexWarning, 3)
    return value if isinstance(value, Operand) else host_array(value, dtype)


def _parse(shape: Any, index: Any) -> tuple[Literal, Outline, tuple[Any, ...]]:
    """The key, the outline and the array operands of `index`, checked against what is known of `shape`."""
    items = index if type(index) is tuple else (index,)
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
            after = sum(map(_width, items[len(key) :]))
            axis = ndim - after if axis + after <= ndim else ndim
        elif isinstance(item, Operand | np.ndarray):
            if isinstance(item, np.ndarray) and length is not None and item.dtype.kind in "iu" and item.size:
                for extreme in (int(item.min()), int(item.max())):
                    if not -length <= extreme < length:
                        raise _out_of_bounds(extreme, axis, length)
            key.append((len(arrays),))
            outline.append(ARRAY)
            arrays += (item,)
            axis += _width(item)
        else:
            return _parse(shape, tuple(map(_plain, items)))
    return Literal(key), tuple(outline), arrays


def _slice(item: slice, length: int | None) -> tuple[tuple[int | None, ...], int | str]:
    """The entries of the key and the outline for a slice of an axis of `length`."""
    try:
        if length is None:
            item.indices(0)  # raises for a step of zero
            bounds = item.start, item.stop, item.step
            return tuple([None if bound is None else operator.index(bound) for bound in bounds]), SLICE
        start, stop, step = item.indices(length)
    except (TypeError, ValueError) as error:
        raise as_ours(error, f"index {item}") from None
    count = len(range(start, stop, step))
    return (start, stop if stop >= 0 else None, step) if count else (0, 0, 1), count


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


def _out_of_bounds(index: int, axis: int, length: int) -> InvalidIndexError:
    return InvalidIndexError(f"index {index} is out of bounds for axis {axis}, whose length is {length}")
