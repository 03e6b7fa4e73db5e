"""Linear algebra: the array API standard's `linalg` extension, with `eig`, `lstsq` and `norm` as in NumPy.

A function of a matrix also takes a stack of them, in the last two dimensions. Integers are computed as
float64. A singular or indefinite matrix fails the result with an error that is a `numpy.linalg.LinAlgError`.
"""

from __future__ import annotations

import numbers
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, overload

from numpy.linalg import LinAlgError

from actorflow._array.arguments import as_dtype, as_int, as_ints
from actorflow._array.dispatch import apply, unpack
from actorflow._array.products import matmul, matrix_transpose, outer, tensordot, vecdot
from actorflow._invalid import InvalidTypeError
from actorflow._ops import linalg as ops

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

    from actorflow._array.arguments import TensorLike
    from actorflow._array.tensor import Tensor

__all__ = [
    "LinAlgError",
    "cholesky",
    "cross",
    "det",
    "diagonal",
    "eig",
    "eigh",
    "eigvals",
    "eigvalsh",
    "inv",
    "lstsq",
    "matmul",
    "matrix_norm",
    "matrix_power",
    "matrix_rank",
    "matrix_transpose",
    "norm",
    "outer",
    "pinv",
    "qr",
    "slogdet",
    "solve",
    "svd",
    "svdvals",
    "tensordot",
    "trace",
    "vecdot",
    "vector_norm",
]


class EigResult(NamedTuple):
    eigenvalues: Tensor
    eigenvectors: Tensor


class QRResult(NamedTuple):
    Q: Tensor
    R: Tensor


class SlogdetResult(NamedTuple):
    sign: Tensor
    logabsdet: Tensor


class SVDResult(NamedTuple):
    U: Tensor
    S: Tensor
    Vh: Tensor


class LstsqResult(NamedTuple):
    solution: Tensor
    residuals: Tensor
    rank: Tensor
    singular_values: Tensor


def cholesky(x: TensorLike, /, *, upper: bool = False) -> Tensor:
    """The lower, or upper, triangular factor of a positive definite matrix. Only that triangle is read."""
    return apply(ops.CHOLESKY, (x,), (bool(upper),))


def cross(x1: TensorLike, x2: TensorLike, /, *, axis: int = -1) -> Tensor:
    """The cross product of the three-component vectors along `axis`."""
    return apply(ops.CROSS, (x1, x2), (as_int(axis),))


def det(x: TensorLike, /) -> Tensor:
    """The determinant."""
    return apply(ops.DET, (x,))


def diagonal(x: TensorLike, /, *, offset: int = 0) -> Tensor:
    """A read-only view of the diagonal that is `offset` above the main one."""
    return apply(ops.DIAGONAL, (x,), (as_int(offset), -2, -1))


def eig(x: TensorLike, /) -> EigResult:
    """The eigenvalues, and the right eigenvectors as columns.

    Whether a real matrix gets real or complex results depends on NumPy's version and on its values, so
    reading their `dtype` or `shape` waits.
    """
    return EigResult(*unpack(apply(ops.EIG, (x,)), 2))


def eigvals(x: TensorLike, /) -> Tensor:
    """The eigenvalues that `eig` gives, without the eigenvectors."""
    return apply(ops.EIGVALS, (x,))


def eigh(x: TensorLike, /, *, UPLO: Literal["L", "U"] = "L") -> EigResult:
    """The ascending eigenvalues and the eigenvectors of a Hermitian matrix, read from the triangle `UPLO`."""
    return EigResult(*unpack(apply(ops.EIGH, (x,), (UPLO,)), 2))


def eigvalsh(x: TensorLike, /, *, UPLO: Literal["L", "U"] = "L") -> Tensor:
    """The eigenvalues that `eigh` gives, without the eigenvectors."""
    return apply(ops.EIGVALSH, (x,), (UPLO,))


def inv(x: TensorLike, /) -> Tensor:
    """The inverse."""
    return apply(ops.INV, (x,))


def lstsq(a: TensorLike, b: TensorLike, /, rcond: float | None = None) -> LstsqResult:
    """The least-squares solution of `a @ x = b`, for one matrix `a`.

    Singular values up to `rcond` times the largest count as zero. The squared residuals are empty unless
    `a` has full rank and more rows than columns.
    """
    return LstsqResult(*unpack(apply(ops.LSTSQ, (a, b), (None if rcond is None else float(rcond),)), 4))


def matrix_norm(
    x: TensorLike, /, *, keepdims: bool = False, ord: float | Literal["fro", "nuc"] | None = "fro"
) -> Tensor:
    """The norm of a matrix: "fro", "nuc", or of order 1, 2 or inf, or their negatives."""
    return apply(ops.NORM, (x,), (_order(ord), (-2, -1), bool(keepdims)))


def matrix_power(x: TensorLike, n: int, /) -> Tensor:
    """The product of `n` copies of `x`, or of its inverse if `n` is negative."""
    return apply(ops.MATRIX_POWER, (x,), (as_int(n),))


def matrix_rank(x: TensorLike, /, *, rtol: TensorLike | None = None) -> Tensor:
    """The number of singular values above `rtol` times the largest. The default is `max(M, N) * eps`."""
    return apply(ops.MATRIX_RANK, (x,) if rtol is None else (x, rtol))


def norm(
    x: TensorLike,
    ord: float | Literal["fro", "nuc"] | None = None,
    axis: int | Sequence[int] | None = None,
    keepdims: bool = False,
) -> Tensor:
    """A vector norm along one axis or a matrix norm over two; by default the 2-norm of all elements."""
    return apply(ops.NORM, (x,), (_order(ord), None if axis is None else as_ints(axis), bool(keepdims)))


def pinv(x: TensorLike, /, *, rtol: TensorLike | None = None) -> Tensor:
    """The pseudo-inverse, without the singular values that `matrix_rank` would not count."""
    return apply(ops.PINV, (x,) if rtol is None else (x, rtol))


@overload
def qr(x: TensorLike, /, *, mode: Literal["reduced", "complete"] = "reduced") -> QRResult: ...
@overload
def qr(x: TensorLike, /, *, mode: Literal["r"]) -> Tensor: ...
def qr(x: TensorLike, /, *, mode: str = "reduced") -> QRResult | Tensor:
    """`x` as orthonormal columns times a triangle. "complete" makes `Q` square, and "r" gives only `R`."""
    result = apply(ops.QR, (x,), (mode,))
    return result if mode == "r" else QRResult(*unpack(result, 2))


def slogdet(x: TensorLike, /) -> SlogdetResult:
    """The determinant's sign and the logarithm of its magnitude, which does not overflow."""
    return SlogdetResult(*unpack(apply(ops.SLOGDET, (x,)), 2))


def solve(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """The solution of `x1 @ x = x2`. `x2` is a vector only if it has exactly one dimension."""
    return apply(ops.SOLVE, (x1, x2))


def svd(x: TensorLike, /, *, full_matrices: bool = True) -> SVDResult:
    """The singular value decomposition, with `S` descending. `full_matrices` makes `U` and `Vh` square."""
    return SVDResult(*unpack(apply(ops.SVD, (x,), (bool(full_matrices),)), 3))


def svdvals(x: TensorLike, /) -> Tensor:
    """The singular values, descending."""
    return apply(ops.SVDVALS, (x,))


def trace(x: TensorLike, /, *, offset: int = 0, dtype: DTypeLike | None = None) -> Tensor:
    """The sum of the diagonal that is `offset` above the main one."""
    return apply(ops.TRACE, (x,), (as_int(offset), -2, -1, None if dtype is None else as_dtype(dtype)))


def vector_norm(
    x: TensorLike,
    /,
    *,
    axis: int | Sequence[int] | None = None,
    keepdims: bool = False,
    ord: float = 2,
) -> Tensor:
    """The norm of order `ord` of the elements along `axis`, by default of all, taken as one vector."""
    return apply(
        ops.VECTOR_NORM, (x,), (_order(ord), None if axis is None else as_ints(axis), bool(keepdims))
    )


def _order(ord: Any) -> float | str | None:
    if ord is None or isinstance(ord, str):
        return ord
    if type(ord) not in (int, float) and not isinstance(ord, numbers.Real):
        raise InvalidTypeError(f"a norm's order must be a real number or a name, not {ord!r}")
    return float(ord)
