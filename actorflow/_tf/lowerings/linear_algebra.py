"""Products, decompositions and solvers, over stacks of matrices."""

from __future__ import annotations

import math
import re

import numpy as np

from actorflow import linalg
from actorflow._array import namespace as af
from actorflow._array.dispatch import apply
from actorflow._array.tensor import Tensor
from actorflow._ops.triangular import CHOLESKY_OR_NAN, SUBSTITUTE
from actorflow._tf.lowerings import common
from actorflow._tf.registry import Node, lowering

_BATCHED = "; ".join(f"{name}: bool = False" for name in ("adj_x", "adj_y", "grad_x", "grad_y"))
_SYSTEM = "matrix: T, rhs: T -> output: T; T: inexact; adjoint: bool = False"
_LABELS = r"[a-zA-Z]*(\.\.\.)?[a-zA-Z]*"


def _adjoint(x: Tensor, wanted: bool = True) -> Tensor:
    common.check_rank("a matrix", x, 2, math.inf)
    return common.conj(x.mT) if wanted else x


def _widened(x: Tensor) -> Tensor:
    """LAPACK has no half precision, and without BLAS a product is a hundred times slower."""
    return common.cast(x, np.float32) if x.dtype == np.float16 else x


def _narrowed(node: Node, *results: Tensor) -> list[Tensor]:
    return [common.cast(result, node["T"]) for result in results]


@lowering(
    "MatMul",
    "a: T, b: T -> product: T; T: inexact|unsigned|index; transpose_a: bool = False;"
    "transpose_b: bool = False; grad_a: bool = False; grad_b: bool = False",
)
def matmul(node: Node, a: Tensor, b: Tensor) -> list[Tensor]:
    common.check_rank("a", a, 2)
    common.check_rank("b", b, 2)
    a, b = a.T if node["transpose_a"] else a, b.T if node["transpose_b"] else b
    return _narrowed(node, _widened(a) @ _widened(b))


@lowering("BatchMatMul", f"x: T, y: T -> output: T; T: inexact|index; {_BATCHED}")
@lowering("BatchMatMulV2", f"x: T, y: T -> output: T; T: inexact|unsigned|index|int16; {_BATCHED}")
@lowering(
    "BatchMatMulV3",
    "x: Ta, y: Tb -> output: Tout; Ta: inexact|signed|uint8; Tb: inexact|signed|uint8;"
    f"Tout: inexact|index|int16; {_BATCHED}",
)
def batch_matmul(node: Node, x: Tensor, y: Tensor) -> Tensor:
    if node.type == "BatchMatMul" and x.shape[:-2] != y.shape[:-2]:
        raise ValueError(f"the shapes {x.shape} and {y.shape} differ in their batch dimensions")
    dtype = node.attrs.get("Tout", x.dtype)
    x = _widened(common.cast(_adjoint(x, node["adj_x"]), dtype))
    y = _widened(common.cast(_adjoint(y, node["adj_y"]), dtype))
    if x.ndim > 2 and y.ndim == 2:  # one large product is faster than many small ones
        rows = af.reshape(x, (math.prod(x.shape[:-1]), x.shape[-1]))
        return common.cast(af.reshape(rows @ y, (*x.shape[:-1], y.shape[1])), dtype)
    return common.cast(x @ y, dtype)


@lowering("Einsum", "inputs: N*T -> output: T; equation: string")
def einsum(node: Node, inputs: list[Tensor]) -> list[Tensor]:
    equation = node["equation"]
    if not re.fullmatch(f"{_LABELS}(,{_LABELS})?->{_LABELS}", equation):
        raise ValueError(f"the equation {equation!r} must have one or two inputs, and an output after ->")
    terms, output = equation.split("->")
    labels = re.findall(r"\w|\.\.\.", output)
    distinct = list(dict.fromkeys(labels))
    result = af.einsum(f"{terms}->{''.join(distinct)}", *map(_widened, inputs), optimize=len(inputs) > 1)
    if len(labels) > len(distinct):
        result = _onto_diagonals(result, labels, distinct)
    return _narrowed(node, result)


def _onto_diagonals(x: Tensor, labels: list[str], distinct: list[str]) -> Tensor:
    """`x`, whose axes are `distinct`, spread along the diagonals of the labels that `labels` repeats."""
    axes, start = {}, 0
    for label in distinct:
        axes[label] = range(start, start := start + (x.ndim - len(distinct) + 1 if label == "..." else 1))
    sources = [axis for label in labels for axis in axes[label]]
    shape = [x.shape[axis] for axis in sources]
    grid = np.indices(x.shape, sparse=True)
    positions = np.ravel_multi_index([grid[axis] for axis in sources], shape)
    zeros = af.zeros(math.prod(shape), x.dtype, device=x.device)
    return af.reshape(common.scatter(zeros, af.asarray(positions, device=x.device), x, "set"), shape)


@lowering("Cross", "a: T, b: T -> product: T; T: real")
def cross(node: Node, a: Tensor, b: Tensor) -> Tensor:
    common.check_same_shape(a, b)
    return linalg.cross(a, b)


@lowering("Cholesky", "input: T -> output: T; T: inexact")
def cholesky(node: Node, x: Tensor) -> list[Tensor]:
    return _narrowed(node, apply(CHOLESKY_OR_NAN, (_widened(x),)))


@lowering("MatrixInverse", "input: T -> output: T; T: inexact; adjoint: bool = False")
def inverse(node: Node, x: Tensor) -> list[Tensor]:
    return _narrowed(node, linalg.inv(_widened(_adjoint(x, node["adjoint"]))))


@lowering("MatrixDeterminant", "input: T -> output: T; T: inexact")
def determinant(node: Node, x: Tensor) -> list[Tensor]:
    return _narrowed(node, linalg.det(_widened(x)))


@lowering("LogMatrixDeterminant", "input: T -> sign: T, log_abs_determinant: T; T: inexact")
def log_determinant(node: Node, x: Tensor) -> list[Tensor]:
    return _narrowed(node, *linalg.slogdet(_widened(x)))


@lowering("MatrixSolve", _SYSTEM)
def solve(node: Node, matrix: Tensor, rhs: Tensor) -> list[Tensor]:
    common.check_rank("rhs", rhs, 2, math.inf)
    if matrix.shape[:-2] != rhs.shape[:-2]:
        raise ValueError(f"the shapes {matrix.shape} and {rhs.shape} differ in their batch dimensions")
    return _narrowed(node, linalg.solve(_widened(_adjoint(matrix, node["adjoint"])), _widened(rhs)))


@lowering("MatrixTriangularSolve", f"{_SYSTEM}; lower: bool = True")
def triangular_solve(node: Node, matrix: Tensor, rhs: Tensor) -> list[Tensor]:
    operands = _widened(_adjoint(matrix, node["adjoint"])), _widened(rhs)
    return _narrowed(node, apply(SUBSTITUTE, operands, (node["lower"] != node["adjoint"],)))


@lowering(
    "MatrixSolveLs", "matrix: T, rhs: T, l2_regularizer: float64 -> output: T; T: inexact; fast: bool = True"
)
def least_squares(node: Node, matrix: Tensor, rhs: Tensor, regularizer: Tensor) -> list[Tensor]:
    common.check_rank("the matrix", matrix, 2, math.inf)
    common.check_shape("rhs", rhs, matrix.shape[:-1] + rhs.shape[-1:])
    a, b, (rows, columns) = _widened(matrix), _widened(rhs), matrix.shape[-2:]
    if (weight := node.scalar(regularizer, "l2_regularizer")) < 0:
        raise ValueError("l2_regularizer must not be negative")
    if not node["fast"]:  # which is documented to ignore the regularizer
        return _narrowed(node, linalg.pinv(a) @ b)
    ridge = af.eye(min(rows, columns), dtype=a.dtype, device=node.place) * weight
    if rows >= columns:
        return _narrowed(node, linalg.solve(_adjoint(a) @ a + ridge, _adjoint(a) @ b))
    return _narrowed(node, _adjoint(a) @ linalg.solve(a @ _adjoint(a) + ridge, b))


@lowering("Qr", "input: T -> q: T, r: T; T: inexact; full_matrices: bool = False")
def qr(node: Node, x: Tensor) -> list[Tensor]:
    q, r = linalg.qr(_widened(x), mode="complete" if node["full_matrices"] else "reduced")
    return _narrowed(node, q, r)


def _absent(node: Node) -> Tensor:
    """What stands in for an output that an attr turns off."""
    return af.zeros((), node["T"], device=node.place)


@lowering(
    "Svd", "input: T -> s: T, u: T, v: T; T: inexact; compute_uv: bool = True; full_matrices: bool = False"
)
def svd(node: Node, x: Tensor) -> list[Tensor]:
    if not node["compute_uv"]:
        return _narrowed(node, linalg.svdvals(_widened(x)), _absent(node), _absent(node))
    u, s, vh = linalg.svd(_widened(x), full_matrices=node["full_matrices"])
    return _narrowed(node, s, u, _adjoint(vh))


@lowering("SelfAdjointEigV2", "input: T -> e: T, v: T; T: inexact; compute_v: bool = True")
def self_adjoint_eig(node: Node, x: Tensor) -> list[Tensor]:
    if not node["compute_v"]:
        return _narrowed(node, linalg.eigvalsh(_widened(x)), _absent(node))
    return _narrowed(node, *linalg.eigh(_widened(x)))
