"""Rules for reductions and running totals."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np

from actorflow._ops.shapes import axes_of
from actorflow._ops.spec import DType
from actorflow._tf.export import common, elementwise
from actorflow._tf.export.builder import Builder, Value, exports

Axes: TypeAlias = int | tuple[int, ...] | None


def reduce(out: Builder, op_type: str, x: Value, axis: Axes, keepdims: bool) -> Value:
    if axis is None:
        return out.op(op_type, x, out.op("Range", 0, out.op("Rank", x), 1), keep_dims=keepdims)
    scalar = x.spec.shape == ()  # for which NumPy takes an axis of 0
    return out.op(op_type, x, [] if scalar else np.reshape(axis, -1).tolist(), keep_dims=keepdims)


def _count(out: Builder, x: Value, axis: Axes) -> Value:
    """How many elements go into each result."""
    sizes = out.op("Shape", x, out_type=np.int64)
    if axis is not None:
        sizes = out.op("GatherV2", sizes, list(axes_of(axis, x.ndim)), 0)
    return out.op("Prod", sizes, 0)


@exports("sum prod max min")
def arithmetic(out: Builder, x: Any, axis: Axes, keepdims: bool, dtype: DType | None = None) -> Value:
    wide = common.widened(out, x, out.result.dtype, wraps=out.op_name in ("sum", "prod"))
    return reduce(out, out.op_name.capitalize(), wide, axis, keepdims)


@exports("all any")
def logical(out: Builder, x: Any, axis: Axes, keepdims: bool) -> Value:
    return reduce(out, out.op_name.capitalize(), out.cast(x, bool), axis, keepdims)


@exports("count_nonzero")
def count_nonzero(out: Builder, x: Any, axis: Axes, keepdims: bool) -> Value:
    return reduce(out, "Sum", out.cast(out.cast(x, bool), np.int64), axis, keepdims)


def _floating(out: Builder, operand: Any, dtype: DType | None) -> Value:
    x = common.tensor(out, operand)
    if dtype is not None and (dtype.kind == "c" or x.dtype.kind != "c"):
        x = out.cast(x, dtype)
    return out.cast(x, np.promote_types(x.dtype, np.float32 if x.dtype.kind in "fc" else np.float64))


@exports("mean")
def mean(out: Builder, x: Any, axis: Axes, keepdims: bool, dtype: DType | None) -> Value:
    return reduce(out, "Mean", _floating(out, x, dtype), axis, keepdims)


@exports("var std")
def spread(
    out: Builder, operand: Any, axis: Axes, keepdims: bool, dtype: DType | None, correction: float
) -> Value:
    x = _floating(out, operand, dtype)
    deviations = common.magnitude(out, out.op("Sub", x, reduce(out, "Mean", x, axis, True)))
    total = reduce(out, "Sum", out.op("Square", deviations), axis, keepdims)
    freedom = out.op("Maximum", out.op("Sub", out.cast(_count(out, x, axis), total.dtype), correction), 0)
    variance = out.op("RealDiv", total, freedom)
    return variance if out.op_name == "var" else out.op("Sqrt", variance)


@exports("argmax argmin")
def position(out: Builder, operand: Any, axis: int | None, keepdims: bool) -> Value:
    x, along = common.along(out, operand, axis)
    op_type = "ArgMax" if out.op_name == "argmax" else "ArgMin"
    found = out.op(op_type, common.widened(out, x, x.dtype), along)
    if x.dtype.kind == "f":  # NumPy points at the first NaN, which TensorFlow passes over
        nans = out.op("IsNan", x)
        found = out.op("SelectV2", out.op("Any", nans, along), out.op("ArgMax", nans, along), found)
    if not keepdims:
        return found
    return out.op("ExpandDims", found, along) if x is operand else out.op("Reshape", found, out.result.shape)


@exports("cumulative_sum cumulative_prod")
def running(
    out: Builder, operand: Any, axis: int | None, dtype: DType | None, include_initial: bool, flatten: bool
) -> Value:
    x, axis = common.along(out, operand, axis)
    values, is_sum = common.widened(out, x, out.result.dtype, wraps=True), out.op_name == "cumulative_sum"
    if include_initial:
        widths = [[int(other == axis), 0] for other in range(x.ndim)]
        values = out.op("PadV2", values, widths, 0 if is_sum else 1)
    return out.op("Cumsum" if is_sum else "Cumprod", values, axis)


@exports("diff")
def diff(out: Builder, x: Value, *edges: Any, axis: int, n: int, prepend: bool, append: bool) -> Value:
    if not n:
        return x
    axis, dtype = axis % x.ndim, out.result.dtype
    pieces = [common.widened(out, piece, dtype, wraps=True) for piece in (x, *edges)]
    for index, piece in enumerate(pieces):
        if not piece.ndim:
            shape = [1 if other == axis else out.dim(x, other) for other in range(x.ndim)]
            pieces[index] = out.op("Fill", out.vector(shape), piece)
    if prepend:
        pieces[:2] = pieces[1::-1]
    values = out.op("ConcatV2", pieces, axis) if edges else pieces[0]
    for _ in range(n):
        later, earlier = (
            common.sliced(out, values, [*[slice(None)] * axis, item]) for item in (slice(1, None), slice(-1))
        )
        values = out.op("BitwiseXor" if dtype.kind == "b" else "Sub", later, earlier)
    return values


@exports("allclose")
def allclose(out: Builder, a: Any, b: Any, rtol: Any, atol: Any, equal_nan: bool) -> Value:
    return reduce(out, "All", elementwise.isclose(out, a, b, rtol, atol, equal_nan), None, False)


@exports("array_equal")
def array_equal(out: Builder, first: Any, second: Any, equal_nan: bool) -> Value:
    a, b = common.tensor(out, first), common.tensor(out, second)
    if a.ndim != b.ndim:
        return out.constant(False)
    shared = slice(out.op("Minimum", out.op("Size", a), out.op("Size", b)))
    left, right = (common.sliced(out, common.flat(out, x), [shared]) for x in (a, b))
    checks = [
        out.op("Equal", out.op("Shape", a), out.op("Shape", b)),
        elementwise.same(out, left, right, equal_nan),
    ]
    return out.op("All", out.op("ConcatV2", checks, 0), 0)
