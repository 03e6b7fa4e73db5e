"""Ops that rearrange, repeat or join elements without computing on them."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from actorflow._ops.layouts import in_numpys_layout
from actorflow._ops.shapes import (
    axes_of,
    broadcast,
    check_fits,
    checked,
    dim_product,
    dim_sum,
    operand_spec,
    same_dim,
    with_dim,
)
from actorflow._ops.spec import Array, Scalar, Shape, Spec, Unranked
from actorflow._ops.table import Op


def _rearranging(
    name: str, shape_rule: Callable[..., Shape], kernel: Callable[..., Array], *attrs: str, view: bool = True
) -> Op:
    """An op of one operand that keeps the dtype. `shape_rule` takes its shape and the attrs."""

    def rule(operand: Spec | Scalar, **named: Any) -> Spec:
        x = operand_spec(operand)
        return Spec(x.dtype, checked(shape_rule(x.shape, **named)))

    return Op(name, rule, kernel, attrs, view=view)


def _reshaped(old: Shape, shape: tuple[int, ...]) -> Shape:
    if shape.count(-1) > 1:
        raise ValueError("only one dimension can be -1")
    size, given = dim_product(old), dim_product(checked(tuple(dim for dim in shape if dim != -1)))
    if -1 not in shape and size in (None, given):
        return shape
    if -1 in shape and given and (size is None or size % given == 0):
        return with_dim(shape, shape.index(-1), None if size is None else size // given)
    raise ValueError(f"shape {old} cannot be reshaped to {shape}")


def _permuted(shape: Shape, axes: tuple[int, ...] | None) -> Shape:
    if axes is None:
        return shape[::-1]
    if len(axes) != len(shape):
        raise ValueError(f"axes must name each of the {len(shape)} axes once")
    return tuple(shape[axis] for axis in normalize_axis_tuple(axes, len(shape)))


def _axis_order(function: Callable[..., Array]) -> Callable[..., Shape]:
    """The shape rule of a NumPy function that only permutes axes."""

    def shape_rule(shape: Shape, **named: Any) -> Shape:
        # Each axis of this one-element array is marked by its stride.
        marked = np.ndarray((1,) * len(shape), np.int8, b"\0", strides=tuple(range(len(shape))))
        return tuple(shape[axis] for axis in function(marked, **named).strides)

    return shape_rule


def _expanded(shape: Shape, axis: tuple[int, ...]) -> Shape:
    ndim, dims = len(shape) + len(axis), iter(shape)
    axes = normalize_axis_tuple(axis, ndim)
    return tuple(1 if i in axes else next(dims) for i in range(ndim))


def _squeeze_rule(operand: Spec | Scalar, *, axis: int | tuple[int, ...] | None) -> Spec | Unranked:
    dtype, shape = operand_spec(operand)
    if axis is None:
        return Unranked(dtype) if None in shape else Spec(dtype, tuple(dim for dim in shape if dim != 1))
    axes = axes_of(axis, len(shape))
    if any(shape[i] not in (1, None) for i in axes):
        raise ValueError("only an axis of length 1 can be squeezed out")
    return Spec(dtype, tuple(dim for i, dim in enumerate(shape) if i not in axes))


def _flipped(shape: Shape, axis: int | tuple[int, ...] | None) -> Shape:
    axes_of(axis, len(shape))
    return shape


def _broadcast_shape(old: Shape, shape: tuple[int, ...]) -> Shape:
    check_fits(old, shape)
    return shape


def _at_least(shape: Shape, ndim: int) -> Shape:
    """Up to two dimensions are added in front, and a third behind, as NumPy's `atleast_3d` has it."""
    shape = (1,) * (min(ndim, 2) - len(shape)) + shape
    return shape + (1,) * (ndim - len(shape))


def _with_rank(xp: Any, x: Array, ndim: int) -> Array:
    x = xp.asarray(x)
    return x.reshape(_at_least(x.shape, ndim))


def _tiled(shape: Shape, repetitions: tuple[int, ...]) -> Shape:
    pairs = itertools.zip_longest(reversed(shape), reversed(checked(repetitions)), fillvalue=1)
    return tuple(map(dim_product, pairs))[::-1]


def _triangular(shape: Shape, k: int) -> Shape:
    if not shape:
        raise ValueError("a triangle needs at least one dimension")
    return shape if len(shape) > 1 else shape * 2


RESHAPE = _rearranging("reshape", _reshaped, lambda xp, x, shape: xp.asarray(x).reshape(shape), "shape")
RESHAPE_COPY = Op("reshape_copy", RESHAPE.rule, RESHAPE.kernel, RESHAPE.attrs)
RAVEL = _rearranging("ravel", lambda shape: (dim_product(shape),), lambda xp, x: xp.asarray(x).ravel())
PERMUTE_DIMS = _rearranging(
    "permute_dims", _permuted, lambda xp, x, axes: xp.asarray(x).transpose(axes), "axes"
)
SWAPAXES = _rearranging(
    "swapaxes",
    _axis_order(np.swapaxes),
    lambda xp, x, axis1, axis2: xp.asarray(x).swapaxes(axis1, axis2),
    "axis1",
    "axis2",
)
MOVEAXIS = _rearranging(
    "moveaxis",
    _axis_order(np.moveaxis),
    lambda xp, x, **axes: xp.moveaxis(xp.asarray(x), **axes),
    "source",
    "destination",
)
EXPAND_DIMS = _rearranging(
    "expand_dims", _expanded, lambda xp, x, axis: xp.expand_dims(xp.asarray(x), axis), "axis"
)
SQUEEZE = Op("squeeze", _squeeze_rule, lambda xp, x, axis: xp.asarray(x).squeeze(axis), ("axis",), view=True)
FLIP = _rearranging("flip", _flipped, lambda xp, x, axis: xp.flip(xp.asarray(x), axis), "axis")
BROADCAST_TO = _rearranging(
    "broadcast_to", _broadcast_shape, lambda xp, x, shape: xp.broadcast_to(xp.asarray(x), shape), "shape"
)
AT_LEAST = _rearranging("at_least", _at_least, _with_rank, "ndim")
TILE = _rearranging(
    "tile", _tiled, lambda xp, x, repetitions: xp.tile(xp.asarray(x), repetitions), "repetitions", view=False
)
TRIL = _rearranging("tril", _triangular, lambda xp, x, k: xp.tril(x, k), "k", view=False)
TRIU = _rearranging("triu", _triangular, lambda xp, x, k: xp.triu(x, k), "k", view=False)


def _broadcast_with_rule(*operands: Spec | Scalar) -> Spec:
    specs = [operand_spec(operand) for operand in operands]
    return Spec(specs[0].dtype, broadcast(*(spec.shape for spec in specs)))


BROADCAST_WITH = Op(
    "broadcast_with",
    _broadcast_with_rule,
    lambda xp, *arrays: xp.broadcast_arrays(*map(xp.asarray, arrays))[0],
)
"""The first operand in the shape that all broadcast to, for when that is not known beforehand."""


def _grid_axes(count: int, swapped: bool) -> list[int]:
    """Which vector runs along each axis of a grid, and equally which axis each vector runs along."""
    return [1, 0, *range(2, count)] if swapped and count > 1 else list(range(count))


def _grid_rule(*vectors: Spec | Scalar, which: int, swapped: bool) -> Spec:
    specs = [operand_spec(vector) for vector in vectors]
    shape = tuple(dim_product(specs[vector].shape) for vector in _grid_axes(len(specs), swapped))
    return Spec(specs[which].dtype, checked(shape))


def _grid(xp: Any, *vectors: Array, which: int, swapped: bool) -> Array:
    arrays = [xp.asarray(vectors[vector]) for vector in _grid_axes(len(vectors), swapped)]
    axis = _grid_axes(len(vectors), swapped)[which]
    line = arrays[axis].reshape(with_dim((1,) * len(arrays), axis, arrays[axis].size))
    return xp.broadcast_to(line, [array.size for array in arrays])


MESHGRID = Op("meshgrid", _grid_rule, _grid, ("which", "swapped"))


def _roll_rule(x: Spec | Scalar, shift: object, *, shifts: int, axis: tuple[int, ...] | None) -> Spec:
    spec = operand_spec(x)
    if axis is not None:
        broadcast((shifts,), (len(normalize_axis_tuple(axis, spec.ndim, allow_duplicate=True)),))
    return spec


ROLL = Op(
    "roll",
    _roll_rule,
    lambda xp, x, shift, shifts, axis: xp.roll(xp.asarray(x), tuple(shift), axis),
    ("shifts", "axis"),
)


def _repeat_rule(operand: Spec | Scalar, *counts: Spec, repeats: int | None, axis: int | None) -> Spec:
    """The count is the attr `repeats`, or one for each element in a second operand."""
    x = operand_spec(operand)
    shape = x.shape if axis is not None and x.ndim else (dim_product(x.shape),)
    axis = normalize_axis_index(axis or 0, len(shape))
    if counts:
        if counts[0].dtype.kind not in "iub":
            raise TypeError("repeats must be integers")
        check_fits(counts[0].shape, (shape[axis],))
    elif repeats is not None and repeats < 0:
        raise ValueError("repeats must not be negative")
    return Spec(x.dtype, checked(with_dim(shape, axis, dim_product([shape[axis], repeats]))))


def _repeat(xp: Any, x: Array, *counts: Array, repeats: int | None, axis: int | None) -> Array:
    if not counts:
        return xp.asarray(x).repeat(repeats, axis)
    each = counts[0].astype(np.intp)
    return xp.asarray(x).repeat(each if xp is np else each.tolist(), axis)  # CuPy wants them on the host


REPEAT = Op("repeat", _repeat_rule, _repeat, ("repeats", "axis"))


def _concat_rule(*operands: Spec | Scalar, axis: int | None) -> Spec:
    if not operands:
        raise ValueError("there is nothing to join")
    specs = [operand_spec(operand) for operand in operands]
    dtype = np.result_type(*(x.dtype if isinstance(x, Spec) else x for x in operands))
    if axis is None:
        return Spec(dtype, (dim_sum([dim_product(spec.shape) for spec in specs]),))
    ndim = same_dim("the numbers of dimensions", *(spec.ndim for spec in specs))
    if not ndim:
        raise ValueError("0-d tensors have no axis to join along; use stack")
    axis = normalize_axis_index(axis, ndim)
    columns = enumerate(zip(*(spec.shape for spec in specs), strict=True))
    dims = [
        dim_sum(dims) if i == axis else same_dim(f"the lengths of axis {i}", *dims) for i, dims in columns
    ]
    return Spec(dtype, tuple(dims))


def _stack_rule(*operands: Spec | Scalar, axis: int) -> Spec:
    specs = map(operand_spec, operands)
    return _concat_rule(*(Spec(x.dtype, _expanded(x.shape, (axis,))) for x in specs), axis=axis)


def _join_rule(*operands: Spec | Scalar, ndim: int) -> Spec:
    specs = [Spec(x.dtype, _at_least(x.shape, ndim)) for x in map(operand_spec, operands)]
    return _concat_rule(*specs, axis=_joining_axis(ndim, specs[0].ndim if specs else 0))


def _joining_axis(ndim: int, first_ndim: int) -> int:
    return 1 if ndim == 1 and first_ndim > 1 else 0


def _join(xp: Any, *operands: Array, ndim: int, out: Array = None) -> Array:
    arrays = [_with_rank(xp, operand, ndim) for operand in operands]
    return xp.concatenate(arrays, _joining_axis(ndim, arrays[0].ndim), out)


CONCAT = Op(
    "concat",
    _concat_rule,
    in_numpys_layout(lambda xp, *arrays, axis, out=None: xp.concatenate(arrays, axis, out)),
    ("axis",),
    takes_out=True,
)
STACK = Op(
    "stack",
    _stack_rule,
    in_numpys_layout(lambda xp, *arrays, axis, out=None: xp.stack([*map(xp.asarray, arrays)], axis, out)),
    ("axis",),
    takes_out=True,
)
JOIN = Op("join", _join_rule, in_numpys_layout(_join), ("ndim",), takes_out=True)
"""`hstack` for an `ndim` of 1 and `vstack` for 2: the least rank that each gives its operands."""

_PAD_MODES = ("constant", "edge", "maximum", "mean", "minimum", "reflect", "symmetric", "wrap")


def _pad_rule(operand: Spec | Scalar, fill: Spec | Scalar, *, widths: tuple[Any, ...], mode: str) -> Spec:
    x = operand_spec(operand)
    if mode not in _PAD_MODES:
        raise ValueError(f"mode must be one of {', '.join(_PAD_MODES)}")
    check_fits(np.shape(widths), (x.ndim, 2))
    check_fits(operand_spec(fill).shape, (x.ndim, 2))
    shape = []
    for dim, (before, after) in zip(x.shape, np.broadcast_to(widths, (x.ndim, 2)).tolist(), strict=True):
        if before < 0 or after < 0:
            raise ValueError("pad widths must not be negative")
        if dim == 0 and before + after and mode != "constant":
            raise ValueError("only a constant can pad an empty axis")
        shape.append(dim_sum([dim, before, after]))
    return Spec(x.dtype, checked(tuple(shape)))


def _pad(xp: Any, x: Array, fill: Array, *, widths: tuple[Any, ...], mode: str) -> Array:
    named = {"constant_values": fill} if mode == "constant" else {}
    return xp.pad(xp.asarray(x), widths, mode, **named)


PAD = Op("pad", _pad_rule, _pad, ("widths", "mode"))
