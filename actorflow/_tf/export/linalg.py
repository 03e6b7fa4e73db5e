"""Rules for decompositions, solvers and norms. Eigenvectors and singular vectors may differ in sign."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from actorflow._ops.shapes import axes_of
from actorflow._ops.spec import DType
from actorflow._tf.export import common
from actorflow._tf.export.builder import Builder, Value, exports
from actorflow._tf.export.manipulation import swapaxes
from actorflow._tf.export.reductions import Axes


def _inexact(out: Builder, operand: Any) -> Value:
    x = common.tensor(out, operand)
    return common.widened(out, x, x.dtype if x.dtype.kind in "fc" else np.dtype(np.float64))


def _real(out: Builder, x: Value) -> Value:
    return common.part(out, "Real", x) if x.dtype.kind == "c" else x


def _adjoint(out: Builder, x: Value, ndim: int) -> Value:
    return common.conj(out, swapaxes(out, common.ranked(x, ndim)))


@exports("cholesky")
def cholesky(out: Builder, x: Value, upper: bool) -> Value:
    if not upper:
        return out.op("Cholesky", _inexact(out, x))
    return _adjoint(out, out.op("Cholesky", _adjoint(out, _inexact(out, x), x.ndim)), x.ndim)


@exports("inv det")
def inverse_or_determinant(out: Builder, x: Value) -> Value:
    return out.op("MatrixInverse" if out.op_name == "inv" else "MatrixDeterminant", _inexact(out, x))


@exports("slogdet")
def slogdet(out: Builder, x: Value) -> list[Value]:
    return out.ops("LogMatrixDeterminant", _inexact(out, x))


@exports("eigh eigvalsh")
def eigh(out: Builder, x: Value, UPLO: str) -> Any:
    lower = _inexact(out, x) if UPLO.upper() == "L" else _adjoint(out, _inexact(out, x), x.ndim)
    results = out.ops("SelfAdjointEigV2", lower, compute_v=out.op_name == "eigh")
    return results if out.op_name == "eigh" else results[0]


@exports("qr")
def qr(out: Builder, x: Value, mode: str) -> Any:
    results = out.ops("Qr", _inexact(out, x), full_matrices=mode == "complete")
    return results[1] if mode == "r" else results


@exports("svdvals")
def svdvals(out: Builder, x: Value) -> Value:
    return _real(out, out.op("Svd", _inexact(out, x), compute_uv=False))


@exports("svd")
def svd(out: Builder, x: Value, full_matrices: bool) -> list[Value]:
    s, u, v = out.ops("Svd", _inexact(out, x), full_matrices=full_matrices)
    return [u, s, _adjoint(out, v, x.ndim)]


@exports("solve")
def solve(out: Builder, a: Value, b: Value) -> Value:
    columns = common.expanded(out, b, 1) if b.ndim == 1 else b
    pair = [out.cast(x, out.result.dtype) for x in (a, columns)]
    if max(x.ndim for x in pair) > 2:  # MatrixSolve does not broadcast
        shapes = [out.op("Shape", x) for x in pair]
        stack = common.common_shape(out, [common.sliced(out, shape, [slice(-2)]) for shape in shapes])
        shapes = [
            out.op("ConcatV2", [stack, common.sliced(out, shape, [slice(-2, None)])], 0) for shape in shapes
        ]
        pair = [out.op("BroadcastTo", x, shape) for x, shape in zip(pair, shapes, strict=True)]
    solution = out.op("MatrixSolve", *pair)
    return out.op("Squeeze", solution, squeeze_dims=[-1]) if b.ndim == 1 else solution


def _significant(out: Builder, x: Value, singular: Value, rtol: Any) -> Value:
    if rtol is None:
        longer = out.cast(out.op("Maximum", out.dim(x, -1), out.dim(x, -2)), singular.dtype)
        rtol = out.op("Mul", longer, np.finfo(singular.dtype).eps)
    tolerance = out.op("ExpandDims", out.cast(rtol, singular.dtype), -1)
    return out.op(
        "Greater", singular, out.op("Mul", common.sliced(out, singular, [..., slice(1)]), tolerance)
    )


@exports("matrix_rank")
def matrix_rank(out: Builder, x: Value, rtol: Any = None) -> Value:
    return out.op("Sum", out.cast(_significant(out, x, svdvals(out, x), rtol), np.int64), -1)


@exports("pinv")
def pinv(out: Builder, x: Value, rtol: Any = None) -> Value:
    s, u, v = out.ops("Svd", _inexact(out, x))
    inverted = out.op("SelectV2", _significant(out, x, _real(out, s), rtol), out.op("Reciprocal", s), 0)
    return out.op("BatchMatMulV2", out.op("Mul", v, out.op("ExpandDims", inverted, -2)), u, adj_y=True)


@exports("matrix_power")
def matrix_power(out: Builder, x: Value, n: int) -> Value:
    square = common.widened(out, x, out.result.dtype, wraps=True)
    if not n:
        return out.op("MatrixDiag", out.op("OnesLike", out.op("MatrixDiagPart", square)))
    result = square = out.op("MatrixInverse", square) if n < 0 else square
    for bit in f"{abs(n):b}"[1:]:
        result = out.op("BatchMatMulV2", result, result)
        if bit == "1":
            result = out.op("BatchMatMulV2", result, square)
    return result


@exports("cross")
def cross(out: Builder, *operands: Value, axis: int) -> Value:
    a, b = (
        common.moved(out, common.widened(out, x, out.result.dtype, wraps=True), axis, -1) for x in operands
    )

    def rolled(x: Value) -> Value:
        return out.op("Roll", x, -1, -1)

    product = rolled(out.op("Sub", out.op("Mul", a, rolled(b)), out.op("Mul", rolled(a), b)))
    return common.moved(out, common.ranked(product, out.result.ndim), -1, axis)


@exports("diagonal")
def diagonal(out: Builder, x: Value, offset: int, axis1: int, axis2: int) -> Value:
    matrices = common.moved(out, x, (axis1, axis2), (-2, -1))
    corner = [..., slice(max(-offset, 0), None), slice(max(offset, 0), None)]
    return out.op("MatrixDiagPart", common.sliced(out, matrices, corner) if offset else matrices)


@exports("trace")
def trace(out: Builder, x: Value, offset: int, axis1: int, axis2: int, dtype: DType | None) -> Value:
    return out.op(
        "Sum", common.widened(out, diagonal(out, x, offset, axis1, axis2), out.result.dtype, wraps=True), -1
    )


@exports("vector_norm")
def vector_norm(out: Builder, operand: Any, ord: float, axis: Axes, keepdims: bool) -> Value:
    x = _inexact(out, operand)
    sizes, axes = common.magnitude(out, x), axes_of(axis, x.ndim)
    if math.isinf(ord):
        extreme = out.op("Max" if ord > 0 else "Min", sizes, axes, keep_dims=keepdims)
        return out.op("Maximum", extreme, 0)  # for an empty vector
    terms = out.cast(out.cast(sizes, bool), sizes.dtype) if ord == 0 else out.op("Pow", sizes, ord)
    total = out.op("Sum", terms, axes, keep_dims=keepdims)
    return total if ord in (0, 1) else out.op("Pow", total, 1 / ord)


@exports("norm")
def norm(out: Builder, operand: Any, ord: float | str | None, axis: Axes, keepdims: bool) -> Value:
    x = _inexact(out, operand)
    axes = axes_of(axis, x.ndim)
    if ord is None or ord in ("fro", "f") or len(axes) == 1:
        return vector_norm(out, x, 2 if ord is None or isinstance(ord, str) else ord, axes, keepdims)
    matrices = common.moved(out, x, axes, (-2, -1))
    if isinstance(ord, str) or abs(ord) == 2:
        lines = svdvals(out, matrices)
    else:
        lines = out.op("Sum", common.magnitude(out, matrices), -1 if math.isinf(ord) else -2)
    result = out.op("Sum" if isinstance(ord, str) else "Max" if ord > 0 else "Min", lines, -1)
    return common.expanded(out, common.ranked(out.op("Maximum", result, 0), x.ndim - 2), *axes * keepdims)
