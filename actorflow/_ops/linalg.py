"""Decompositions, solvers and norms. Unless it says otherwise, an op takes a stack of matrices."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from actorflow._ops.probing import probe, probe_dtype
from actorflow._ops.shapes import axes_of, broadcast, operand_spec, same_dim
from actorflow._ops.spec import UNKNOWN, Array, Dim, DType, Parts, Scalar, Shape, Spec, Unranked
from actorflow._ops.table import Op

Axes = int | tuple[int, ...] | None
Order = float | str | None


def _matrices(x: Spec | Scalar) -> tuple[Shape, Dim, Dim]:
    """The shape of the stack, the rows and the columns."""
    shape = operand_spec(x).shape
    if len(shape) < 2:
        raise np.linalg.LinAlgError("expected a matrix or a stack of them, with at least two dimensions")
    return shape[:-2], shape[-2], shape[-1]


def _squares(x: Spec | Scalar) -> tuple[Shape, Dim]:
    stack, rows, columns = _matrices(x)
    if rows != columns and rows is not None and columns is not None:
        raise np.linalg.LinAlgError("the last two dimensions must be square")
    return stack, columns if rows is None else rows


def _shorter(rows: Dim, columns: Dim) -> Dim:
    return None if rows is None or columns is None else min(rows, columns)


def _dtypes(*operands: Spec | Scalar) -> tuple[DType, DType]:
    """The dtype in which LAPACK's results come, and its real counterpart."""
    dtypes = [
        spec.dtype if spec.dtype.kind in "fc" else np.dtype(float) for spec in map(operand_spec, operands)
    ]
    for dtype in dtypes:
        if dtype.char not in "fdFD":
            raise TypeError(f"{dtype} is not supported; convert it to single or double precision")
    common = np.result_type(*dtypes)
    return common, np.dtype(common.char.lower())


def _square_rule(x: Spec, upper: bool = False) -> Spec:
    stack, n = _squares(x)
    return Spec(_dtypes(x)[0], (*stack, n, n))


def _cholesky(xp: Any, x: Array, upper: bool) -> Array:
    if not upper:
        return xp.linalg.cholesky(x)
    # The transpose, so that the upper triangle is the one that is read.
    return xp.linalg.cholesky(x.swapaxes(-1, -2)).swapaxes(-1, -2)


def _det_rule(x: Spec) -> Spec:
    return Spec(_dtypes(x)[0], _squares(x)[0])


def _slogdet_rule(x: Spec) -> Parts:
    return Parts(tuple(Spec(dtype, _squares(x)[0]) for dtype in _dtypes(x)))


def _eigvalsh_rule(x: Spec, UPLO: str) -> Spec:
    if UPLO not in ("L", "U", "l", "u"):
        raise ValueError("UPLO must be 'L' or 'U'")
    stack, n = _squares(x)
    return Spec(_dtypes(x)[1], (*stack, n))


def _eigh_rule(x: Spec, UPLO: str) -> Parts:
    return Parts((_eigvalsh_rule(x, UPLO), _square_rule(x)))


def _eigvals_rule(x: Spec) -> Spec | Unranked:
    stack, n = _squares(x)
    dtype = _dtypes(x)[0]
    # Whether a real matrix gets real or complex results depends on its eigenvalues.
    return Spec(dtype, (*stack, n)) if dtype.kind == "c" else UNKNOWN


def _eig_rule(x: Spec) -> Parts:
    values = _eigvals_rule(x)
    return Parts((values, _square_rule(x) if isinstance(values, Spec) else UNKNOWN))


def _qr_rule(x: Spec, mode: str) -> Spec | Parts:
    if mode not in ("reduced", "complete", "r"):
        raise ValueError("mode must be 'reduced', 'complete' or 'r'")
    stack, rows, columns = _matrices(x)
    inner = rows if mode == "complete" else _shorter(rows, columns)
    r = Spec(_dtypes(x)[0], (*stack, inner, columns))
    return r if mode == "r" else Parts((Spec(r.dtype, (*stack, rows, inner)), r))


def _qr(xp: Any, x: Array, mode: str) -> Array:
    result = xp.linalg.qr(x, mode)
    return result if mode == "r" else tuple(result)


def _svdvals_rule(x: Spec) -> Spec:
    stack, rows, columns = _matrices(x)
    return Spec(_dtypes(x)[1], (*stack, _shorter(rows, columns)))


def _svdvals(xp: Any, x: Array) -> Array:
    return xp.linalg.svd(x, compute_uv=False)


def _svd_rule(x: Spec, full_matrices: bool) -> Parts:
    stack, rows, columns = _matrices(x)
    left, right = (rows, columns) if full_matrices else (_shorter(rows, columns),) * 2
    dtype = _dtypes(x)[0]
    return Parts((Spec(dtype, (*stack, rows, left)), _svdvals_rule(x), Spec(dtype, (*stack, right, columns))))


def _solve_rule(a: Spec, b: Spec | Scalar) -> Spec:
    stack, n = _squares(a)
    b = operand_spec(b)
    b_stack, rows, columns = ((), b.shape[0], None) if b.ndim == 1 else _matrices(b)
    shape = (*broadcast(stack, b_stack), same_dim("the numbers of rows", n, rows), columns)
    return Spec(_dtypes(a, b)[0], shape[:-1] if b.ndim == 1 else shape)


def _lstsq_rule(a: Spec, b: Spec | Scalar, rcond: float | None) -> Parts:
    stack, rows, columns = _matrices(a)
    b = operand_spec(b)
    if stack or b.ndim not in (1, 2):
        raise np.linalg.LinAlgError("expected one matrix, and a vector or a matrix")
    same_dim("the numbers of rows", rows, b.shape[0])
    dtype, real = _dtypes(a, b)
    solution, residuals = Spec(dtype, (columns, *b.shape[1:])), Spec(real, (None,))
    return Parts((solution, residuals, Spec(np.dtype(np.int32), ()), Spec(real, (_shorter(rows, columns),))))


def _lstsq(xp: Any, a: Array, b: Array, rcond: float | None) -> Array:
    solution, residuals, rank, singular = xp.linalg.lstsq(a, b, rcond)
    return solution, residuals, xp.asarray(rank, np.int32), singular


def _tolerance_shape(rtol: Spec | Scalar) -> Shape:
    if operand_spec(rtol).dtype.kind == "c":
        raise TypeError("rtol must be real")
    return operand_spec(rtol).shape


def _tolerance(x: Array, rtol: Array) -> Array:
    return max(x.shape[-2:]) * np.finfo(_dtypes(Spec(x.dtype, ()))[1]).eps if rtol is None else rtol


def _pinv_rule(x: Spec, rtol: Spec | Scalar = 0.0) -> Spec:
    stack, rows, columns = _matrices(x)
    return Spec(_dtypes(x)[0], (*broadcast(stack, _tolerance_shape(rtol)), columns, rows))


def _pinv(xp: Any, x: Array, rtol: Array = None) -> Array:
    # NumPy neither promotes an empty matrix nor lets the tolerance widen the stack.
    stack = np.broadcast_shapes(x.shape[:-2], getattr(rtol, "shape", ()))
    x = xp.broadcast_to(x.astype(_dtypes(Spec(x.dtype, ()))[0], copy=False), stack + x.shape[-2:])
    return xp.linalg.pinv(x, _tolerance(x, rtol))


def _matrix_rank_rule(x: Spec, rtol: Spec | Scalar = 0.0) -> Spec:
    return Spec(np.dtype(np.intp), broadcast(_svdvals_rule(x).shape[:-1], _tolerance_shape(rtol)))


def _matrix_rank(xp: Any, x: Array, rtol: Array = None) -> Array:
    singular = _svdvals(xp, x)
    return (singular > singular[..., :1] * xp.asarray(_tolerance(x, rtol))[..., None]).sum(-1, dtype=np.intp)


def _matrix_power_rule(x: Spec, n: int) -> Spec:
    stack, size = _squares(x)
    return Spec(_dtypes(x)[0] if n < 0 else x.dtype, (*stack, size, size))


def _matrix_power(xp: Any, x: Array, n: int) -> Array:
    return x.copy() if n == 1 else xp.linalg.matrix_power(x, n)


def _cross_rule(a: Spec | Scalar, b: Spec | Scalar, axis: int) -> Spec:
    a, b = operand_spec(a), operand_spec(b)
    others = []
    for spec in (a, b):
        dims = list(spec.shape)
        if dims.pop(normalize_axis_index(axis, spec.ndim)) not in (3, None):
            raise ValueError("the vectors must have three components")
        others.append(tuple(dims))
    dtype = np.result_type(a.dtype, b.dtype)
    if dtype.kind == "b":
        raise TypeError("the vectors must be numeric")
    shape = broadcast(*others)
    at = axis % (len(shape) + 1)
    return Spec(dtype, (*shape[:at], 3, *shape[at:]))


def _cross(xp: Any, a: Array, b: Array, axis: int) -> Array:
    if not a.shape[axis] == b.shape[axis] == 3:
        raise ValueError("the vectors must have three components")
    return xp.cross(a, b, axis=axis)


def _diagonal_rule(x: Spec | Scalar, offset: int, axis1: int, axis2: int) -> Spec:
    x = operand_spec(x)
    _matrices(x)
    axes = normalize_axis_tuple((axis1, axis2), x.ndim)
    rows, columns = x.shape[axis1], x.shape[axis2]
    length = None
    if rows is not None and columns is not None:
        length = max(0, min(rows + min(offset, 0), columns - max(offset, 0)))
    return Spec(x.dtype, (*(dim for axis, dim in enumerate(x.shape) if axis not in axes), length))


def _trace_rule(x: Spec, offset: int, axis1: int, axis2: int, dtype: DType | None) -> Spec:
    shape = _diagonal_rule(x, offset, axis1, axis2).shape[:-1]
    return Spec(probe_dtype(np.sum, x) if dtype is None else dtype, shape)


def _reduced(shape: Shape, axes: tuple[int, ...], keepdims: bool) -> Shape:
    return tuple(1 if axis in axes else dim for axis, dim in enumerate(shape) if keepdims or axis not in axes)


def _norm_rule(x: Spec | Scalar, ord: Order, axis: Axes, keepdims: bool) -> Spec:
    x = operand_spec(x)
    shape = _reduced(x.shape, axes_of(axis, x.ndim), keepdims)
    return Spec(probe_dtype(np.linalg.norm, x, ord=ord, axis=axis), shape)


def _norm(xp: Any, x: Array, ord: Order, axis: Axes, keepdims: bool) -> Array:
    return xp.linalg.norm(xp.asarray(x), ord, axis, keepdims)


def _vector_norm_rule(x: Spec | Scalar, ord: float, axis: Axes, keepdims: bool) -> Spec:
    x = operand_spec(x)
    dtype = probe(np.linalg.norm, Spec(x.dtype, (1,)), ord=ord, axis=0).dtype
    return Spec(dtype, _reduced(x.shape, axes_of(axis, x.ndim), keepdims))


def _vector_norm(xp: Any, x: Array, ord: float, axis: Axes, keepdims: bool) -> Array:
    x = xp.asarray(x)
    axes = axes_of(axis, x.ndim)
    if len(axes) == 1:
        return xp.linalg.norm(x, ord, axes[0], keepdims)
    moved = xp.moveaxis(x, axes, range(len(axes)))
    vectors = moved.reshape(math.prod(moved.shape[: len(axes)]), *moved.shape[len(axes) :])
    return xp.linalg.norm(vectors, ord, 0).reshape(_reduced(x.shape, axes, keepdims))


CHOLESKY = Op("cholesky", _square_rule, _cholesky, ("upper",))
INV = Op("inv", _square_rule, "linalg.inv")
DET = Op("det", _det_rule, "linalg.det")
SLOGDET = Op("slogdet", _slogdet_rule, lambda xp, x: tuple(xp.linalg.slogdet(x)))
EIGH = Op("eigh", _eigh_rule, lambda xp, x, UPLO: tuple(xp.linalg.eigh(x, UPLO)), ("UPLO",))
EIGVALSH = Op("eigvalsh", _eigvalsh_rule, "linalg.eigvalsh", ("UPLO",))
EIG = Op("eig", _eig_rule, lambda xp, x: tuple(xp.linalg.eig(x)))
EIGVALS = Op("eigvals", _eigvals_rule, "linalg.eigvals")
QR = Op("qr", _qr_rule, _qr, ("mode",))
SVD = Op("svd", _svd_rule, lambda xp, x, **full: tuple(xp.linalg.svd(x, **full)), ("full_matrices",))
SVDVALS = Op("svdvals", _svdvals_rule, _svdvals)
SOLVE = Op("solve", _solve_rule, "linalg.solve")
LSTSQ = Op("lstsq", _lstsq_rule, _lstsq, ("rcond",))
PINV = Op("pinv", _pinv_rule, _pinv)
MATRIX_RANK = Op("matrix_rank", _matrix_rank_rule, _matrix_rank)
MATRIX_POWER = Op("matrix_power", _matrix_power_rule, _matrix_power, ("n",))
CROSS = Op("cross", _cross_rule, _cross, ("axis",))
DIAGONAL = Op("diagonal", _diagonal_rule, "diagonal", ("offset", "axis1", "axis2"), view=True)
TRACE = Op("trace", _trace_rule, "trace", ("offset", "axis1", "axis2", "dtype"))
NORM = Op("norm", _norm_rule, _norm, ("ord", "axis", "keepdims"))
VECTOR_NORM = Op("vector_norm", _vector_norm_rule, _vector_norm, ("ord", "axis", "keepdims"))
