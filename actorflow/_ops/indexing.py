"""Ops that read or write a selection of elements.

An index travels in two forms, with one entry for each of its items. The *key* is a `Literal` that holds
the numbers, for the kernel. The *outline* is an attr that holds only what fixes the result's shape, for
the rule. So `x[i]` and `x[i : i + 4]` are each one entry of the dispatch cache, whatever `i` is.

| Item     | Key                   | Outline                                     |
|----------|-----------------------|---------------------------------------------|
| integer  | itself                | `INTEGER`                                   |
| slice    | `(start, stop, step)` | its length, or `SLICE` if that is not known |
| `:`      | `(None, None, None)`  | `WHOLE`                                     |
| None     | None                  | `NEW_AXIS`                                  |
| `...`    | `()`                  | `ELLIPSIS`                                  |
| an array | `(n,)`                | `ARRAY`, for the `n`th index operand        |
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from actorflow._ops.elementwise import castable
from actorflow._ops.shapes import broadcast, check_fits, checked, dim_product, operand_spec, with_dim
from actorflow._ops.spec import Array, Dim, Scalar, Shape, Spec
from actorflow._ops.table import Op

INTEGER, SLICE, WHOLE, NEW_AXIS, ELLIPSIS, ARRAY = "int", "slice", ":", "None", "...", "array"
Outline: TypeAlias = tuple[int | str, ...]


def _selected(shape: Shape, outline: Outline, indices: Sequence[Spec]) -> Shape:
    """The shape of what an index selects, by NumPy's rules for basic and advanced indexing."""
    if any(index.dtype.kind not in "iub" for index in indices):
        raise IndexError("an index array must hold integers or booleans")
    if outline.count(ELLIPSIS) > 1:
        raise IndexError("an index can have only one ellipsis")
    named = sum(item not in (NEW_AXIS, ELLIPSIS, ARRAY) for item in outline)
    named += sum(index.ndim if index.dtype.kind == "b" else 1 for index in indices)
    if named > len(shape):
        raise IndexError(f"too many indices: {named} for {len(shape)} dimensions")

    dims, arrays = iter(shape), iter(indices)
    kept: list[Dim] = []
    gathered: list[Shape] = []
    positions: list[int] = []  # of the arrays and integers, in the outline
    insert_at = 0
    for position, item in enumerate(outline):
        if item == NEW_AXIS:
            kept.append(1)
        elif item == ELLIPSIS:
            kept += [next(dims) for _ in range(len(shape) - named)]
        elif item in (INTEGER, ARRAY):
            index = next(arrays) if item == ARRAY else Spec(np.dtype(np.intp), ())
            covered = tuple(next(dims) for _ in range(index.ndim if index.dtype.kind == "b" else 1))
            gathered.append(_masked(covered, index.shape) if index.dtype.kind == "b" else index.shape)
            positions.append(position)
            insert_at = len(kept)
        else:
            dim = next(dims)
            kept.append(item if isinstance(item, int) else dim if item == WHOLE else None)
    if positions and positions[-1] - positions[0] >= len(positions):
        insert_at = 0  # what is gathered goes first when anything separates the arrays
    try:
        together = broadcast(*gathered)
    except ValueError as error:
        raise IndexError(f"index {error}") from None
    return checked((*kept[:insert_at], *together, *kept[insert_at:], *dims))


def _masked(dims: Shape, mask: Shape) -> Shape:
    if any(a != b and a is not None and b not in (None, 0) for a, b in zip(dims, mask, strict=True)):
        raise IndexError(f"a mask of shape {mask} does not match the dimensions {dims}")
    return (0 if 0 in mask else None,)


def decode(key: tuple[Any, ...], indices: Sequence[Array] = ()) -> tuple[Any, ...]:
    """The NumPy index that `key` stands for."""
    return tuple(
        [
            item
            if type(item) is not tuple
            else slice(*item)
            if len(item) == 3
            else indices[item[0]]
            if item
            else ...
            for item in key
        ]
    )


def _check_range(index: Array, length: int) -> None:
    """CuPy wraps an index that is out of bounds around, where NumPy raises."""
    if index.size and not -length <= int(index.min()) <= int(index.max()) < length:
        raise IndexError(f"an index is out of bounds for an axis of length {length}")


def _selects_any(xp: Any, indices: Sequence[Array]) -> bool:
    """NumPy checks no bounds if not. For arrays that do not broadcast, this raises what NumPy does."""
    if len(indices) < 2:
        return True
    shapes = [(int(xp.count_nonzero(x)),) if x.dtype.kind == "b" else x.shape for x in indices]
    try:
        return 0 not in broadcast(*shapes)
    except ValueError as error:
        raise IndexError(f"index {error}") from None


def _advanced(xp: Any, x: Array, key: tuple[Any, ...], indices: Sequence[Array]) -> tuple[Any, ...]:
    items = decode(key, [*map(xp.asarray, indices)])
    if xp is not np and _selects_any(xp, indices):
        kinds = [item.dtype.kind if isinstance(item, xp.ndarray) else None for item in items]
        widths = [
            item.ndim if kind == "b" else int(item is not None and item is not ...)
            for item, kind in zip(items, kinds, strict=True)
        ]
        axis = 0
        for item, kind, width in zip(items, kinds, widths, strict=True):
            if kind in ("i", "u"):
                _check_range(item, x.shape[axis])
            axis += x.ndim - sum(widths) if item is ... else width
    return items


def _get_rule(x: Spec, key: object, *indices: Spec, outline: Outline) -> Spec:
    return Spec(x.dtype, _selected(x.shape, outline, indices))


def _gather(xp: Any, x: Array, key: tuple[Any, ...], *indices: Array, outline: Outline) -> Array:
    return x[_advanced(xp, x, key, indices)]


def _set_rule(x: Spec, value: Spec | Scalar, key: object, *indices: Spec, outline: Outline) -> Spec:
    selected = _selected(x.shape, outline, indices)
    if isinstance(value, Spec):
        if value.ndim and outline == (INTEGER,) * x.ndim:
            raise ValueError("one element cannot be set to a sequence")
        if value.ndim > 1 and outline == (ARRAY,) and indices[0].dtype.kind == "b" and len(selected) == 1:
            raise TypeError("the value for a mask must have no more than one dimension")
        check_fits(value.shape, (1,) * (value.ndim - len(selected)) + selected)
    else:
        with np.errstate(all="ignore"):
            np.asarray(value, x.dtype)  # raises if it does not fit
    return x


def _set(xp: Any, x: Array, value: Array, key: tuple[Any, ...], *indices: Array, outline: Outline) -> Array:
    x = xp.asarray(x)
    if hasattr(value, "dtype"):
        value = castable(xp.asarray(value), x.dtype)
    if indices:
        assign(xp, x, _advanced(xp, x, key, indices), value)
    else:
        x[decode(key)] = value
    return x


def assign(xp: Any, x: Array, index: tuple[Any, ...], value: Array) -> None:
    """`x[index] = value`. Where an index repeats the last value stays, though CuPy would keep any."""
    if xp is np or getattr(value, "size", 1) == 1 or not any(map(_is_integer_array, index)):
        x[index] = value
        return
    places: Array = 0
    for axis, length in enumerate(x.shape):
        line = xp.arange(length).reshape(length, *[1] * (x.ndim - 1 - axis))
        places = places * length + xp.broadcast_to(line, x.shape)[index]
    if places.size:
        shape, places = places.shape, places.reshape(-1)
        value = xp.broadcast_to(value.reshape(value.shape[max(value.ndim - len(shape), 0) :]), shape)
        order = xp.argsort(places, kind="stable")
        last = order[xp.searchsorted(places[order], places, "right") - 1]
        value = value.reshape(-1)[last].reshape(shape)
    x[index] = value


def _is_integer_array(item: Any) -> bool:
    return hasattr(item, "dtype") and item.dtype.kind != "b"


GET_ITEM = Op("get_item", _get_rule, lambda xp, x, key, outline: x[decode(key)], ("outline",), view=True)
GATHER = Op("gather", _get_rule, _gather, ("outline",))
SET_ITEM = Op("set_item", _set_rule, _set, ("outline",), in_place=True)


def _take_rule(operand: Spec | Scalar, indices: Spec | Scalar, *, axis: int | None) -> Spec:
    x, index = operand_spec(operand), operand_spec(indices)
    if index.dtype.kind not in "iub":
        raise TypeError("indices must be integers")
    shape = x.shape if axis is not None and x.ndim else (dim_product(x.shape),)
    return Spec(x.dtype, checked(with_dim(shape, normalize_axis_index(axis or 0, len(shape)), *index.shape)))


def _take(xp: Any, x: Array, indices: Array, *, axis: int | None) -> Array:
    x, indices = xp.asarray(x), xp.asarray(indices)
    if xp is not np:
        _check_range(indices, x.size if axis is None else x.shape[axis])
    return x.take(indices, axis)


def _take_along_rule(operand: Spec | Scalar, indices: Spec | Scalar, *, axis: int | None) -> Spec:
    x, index = operand_spec(operand), operand_spec(indices)
    shape = (None,) if axis is None else x.shape
    if index.dtype.kind not in "iu":
        raise IndexError("indices must be integers")
    if index.ndim != len(shape):
        raise ValueError(f"indices must have {len(shape)} dimensions")
    return Spec(
        x.dtype, broadcast(with_dim(shape, normalize_axis_index(axis or 0, len(shape)), 1), index.shape)
    )


def _take_along(xp: Any, x: Array, indices: Array, *, axis: int | None) -> Array:
    if xp is not np:
        _check_range(indices, x.size if axis is None else x.shape[axis])
    return xp.take_along_axis(xp.asarray(x), indices, axis)


TAKE = Op("take", _take_rule, _take, ("axis",))
TAKE_ALONG_AXIS = Op("take_along_axis", _take_along_rule, _take_along, ("axis",))
