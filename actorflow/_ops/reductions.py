"""Ops that combine the elements along axes: to one value, or running."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from actorflow._ops.elementwise import ISCLOSE, castable
from actorflow._ops.layouts import copy_into, fastest_axis, in_numpys_layout
from actorflow._ops.lines import by_lines, reduce_lines
from actorflow._ops.manipulation import CONCAT
from actorflow._ops.shapes import axes_of, dim_product, dim_sum, operand_spec, with_dim
from actorflow._ops.spec import Array, DType, Scalar, Spec
from actorflow._ops.table import Op

Axes: TypeAlias = int | tuple[int, ...] | None

_WIDE_SLAB = 256  # elements that repay a call
_THREADED_BYTES = 8 << 20  # less is read in about the time that waking a thread takes


def _reduction(name: str, kernel: Callable[..., Array], *attrs: str, needs_elements: bool = False) -> Op:
    """An op with the attrs `axis` and `keepdims`, followed by `attrs`."""

    def rule(operand: Spec | Scalar, *, axis: Axes, keepdims: bool, **named: Any) -> Spec:
        x = operand_spec(operand)
        if "correction" in named:
            named["correction"] = 0  # no part of the dtype, and too large a one makes NumPy warn
        probe = kernel(np, np.ones((1,) * x.ndim, x.dtype), axis=axis, keepdims=keepdims, **named)
        axes = axes_of(axis, x.ndim) if x.ndim else ()
        if needs_elements and any(x.shape[i] == 0 for i in axes):
            raise ValueError("there is no result for an empty axis")
        shape = [1 if i in axes else dim for i, dim in enumerate(x.shape) if keepdims or i not in axes]
        return Spec(probe.dtype, tuple(shape))

    return Op(name, rule, kernel, ("axis", "keepdims", *attrs))


def _reduce(xp: Any, x: Array, name: str, axis: Axes, keepdims: bool, named: dict[str, Any]) -> Array:
    """Array methods cost a microsecond less than the functions of the same names."""
    x = xp.asarray(x)
    # Complex products round differently in the loops that NumPy may choose for a part.
    if x.nbytes < _THREADED_BYTES or type(axis) is not int or x.dtype.kind == "c":
        # NumPy lets a 0-d array be reduced along axis 0, and CuPy does not.
        return getattr(x, name)(axis if x.ndim else None, keepdims=keepdims, **named)
    result = reduce_lines(operator.methodcaller(name, axis, keepdims=True, **named), x, axis)
    return result if keepdims else result.squeeze(axis)


def _method(name: str) -> Callable[..., Array]:
    return lambda xp, x, axis, keepdims, **named: _reduce(xp, x, name, axis, keepdims, named)


def _spread(name: str) -> Callable[..., Array]:
    return lambda xp, x, axis, keepdims, dtype, correction: _reduce(
        xp, x, name, axis, keepdims, {"dtype": dtype, "ddof": correction}
    )


def _count_nonzero(xp: Any, x: Array, *, axis: Axes, keepdims: bool) -> Array:
    if axis is None and not keepdims:
        return xp.asarray(xp.count_nonzero(x))
    truths = xp.asarray(x).astype(bool, copy=False)
    return truths.sum(axis=axis if truths.ndim else None, dtype=np.intp, keepdims=keepdims)


SUM = _reduction("sum", _method("sum"), "dtype")
PROD = _reduction("prod", _method("prod"), "dtype")
MEAN = _reduction("mean", _method("mean"), "dtype")
VAR = _reduction("var", _spread("var"), "dtype", "correction")
STD = _reduction("std", _spread("std"), "dtype", "correction")
MAX = _reduction("max", _method("max"), needs_elements=True)
MIN = _reduction("min", _method("min"), needs_elements=True)
ARGMAX = _reduction("argmax", _method("argmax"), needs_elements=True)
ARGMIN = _reduction("argmin", _method("argmin"), needs_elements=True)
ALL = _reduction("all", _method("all"))
ANY = _reduction("any", _method("any"))
COUNT_NONZERO = _reduction("count_nonzero", _count_nonzero)

ARRAY_EQUAL = Op(
    "array_equal",
    lambda a, b, equal_nan: Spec(np.dtype(bool), ()),
    lambda xp, a, b, equal_nan: xp.asarray(xp.array_equal(a, b, equal_nan)),
    ("equal_nan",),
)
ALLCLOSE = Op(
    "allclose",
    lambda *operands, equal_nan: Spec(ISCLOSE.rule(*operands, equal_nan=equal_nan).dtype, ()),  # type: ignore[arg-type]
    lambda xp, *operands, equal_nan: xp.asarray(xp.allclose(*operands, equal_nan)),
    ("equal_nan",),
)
ISIN = Op(
    "isin",
    lambda x1, x2, invert: Spec(np.dtype(bool), operand_spec(x1).shape),
    lambda xp, x1, x2, invert: xp.isin(xp.asarray(x1), xp.asarray(x2), invert=invert),
    ("invert",),
)


def _suits_slabs(out: Array, axis: int) -> bool:
    return (
        type(out) is np.ndarray
        and out.dtype.kind != "c"  # whose products round differently when they are taken side by side
        and out.size >= _WIDE_SLAB * out.shape[axis]
        and fastest_axis(out) != axis % out.ndim
    )


def _accumulate_slabs(ufunc: np.ufunc, x: Array, axis: int, out: Array) -> Array:
    """Advance all lines together. NumPy follows each to its end, and misses the cache at every step."""
    copy_into(out, castable(x, out.dtype))
    for previous, slab in itertools.pairwise(np.moveaxis(out, axis, 0)):
        ufunc(previous, slab, out=slab)
    return out


def _running(name: str, function: str, ufunc: np.ufunc) -> Op:
    """With `flatten`, an `axis` of None runs through all elements; without, it is for vectors alone."""

    def rule(
        operand: Spec | Scalar, *, axis: int | None, dtype: DType | None, include_initial: bool, flatten: bool
    ) -> Spec:
        x = operand_spec(operand)
        if axis is None and x.ndim > 1 and not flatten:
            raise ValueError("give an axis for a tensor of more than one dimension")
        shape = x.shape if axis is not None and x.ndim else (dim_product(x.shape),)
        axis = normalize_axis_index(axis or 0, len(shape))
        result = getattr(np, function)(np.ones(1, x.dtype), dtype=dtype)
        return Spec(result.dtype, with_dim(shape, axis, dim_sum([shape[axis], int(include_initial)])))

    def kernel(
        xp: Any,
        x: Array,
        *,
        axis: int | None,
        dtype: DType | None,
        include_initial: bool,
        flatten: bool,
        out: Array = None,
    ) -> Array:
        x = xp.asarray(x)
        if axis is None and x.ndim > 1 and not flatten:
            raise ValueError("give an axis for a tensor of more than one dimension")
        if axis is None and x.ndim != 1:
            x = x.reshape(-1)  # CuPy would want `out` in the old shape
        if not include_initial:
            if axis is not None and _suits_slabs(out, axis):
                return _accumulate_slabs(ufunc, x, axis, out)
            if out is None or axis is None or x.ndim < 2:
                return getattr(x, function)(axis, dtype, out)
            by_lines(lambda lines, target: getattr(lines, function)(axis, dtype, target), x, out, axis)
            return out
        result = getattr(x, function)(axis, dtype)
        axis = (axis or 0) % result.ndim
        initial = xp.full_like(result, ufunc.identity, shape=with_dim(result.shape, axis, 1))
        return xp.concatenate((initial, result), axis, out)

    attrs = ("axis", "dtype", "include_initial", "flatten")
    return Op(name, rule, in_numpys_layout(kernel), attrs, takes_out=True)


CUMULATIVE_SUM = _running("cumulative_sum", "cumsum", np.add)
CUMULATIVE_PROD = _running("cumulative_prod", "cumprod", np.multiply)


def _diff_rule(
    operand: Spec | Scalar, *edges: Spec | Scalar, axis: int, n: int, prepend: bool, append: bool
) -> Spec:
    x = operand_spec(operand)
    if n < 0:
        raise ValueError("n must not be negative")
    if n == 0:
        return x
    axis = normalize_axis_index(axis, x.ndim)
    parts = [x]
    for edge in map(operand_spec, edges):
        parts.append(edge if edge.ndim else Spec(edge.dtype, with_dim(x.shape, axis, 1)))
    joined = CONCAT.rule(*parts, axis=axis)
    assert isinstance(joined, Spec)
    length = joined.shape[axis]
    return Spec(joined.dtype, with_dim(joined.shape, axis, None if length is None else max(length - n, 0)))


def _diff(xp: Any, x: Array, *edges: Array, axis: int, n: int, prepend: bool, append: bool) -> Array:
    named = {"prepend": edges[0]} if prepend else {}
    if append:
        named["append"] = edges[-1]
    return xp.diff(xp.asarray(x), n, axis, **named)


DIFF = Op("diff", _diff_rule, _diff, ("axis", "n", "prepend", "append"))
