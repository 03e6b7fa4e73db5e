"""Triangular factors and systems. Where NumPy would raise, a bad matrix spoils only its own result."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from actorflow._ops.linalg import CHOLESKY, SOLVE
from actorflow._ops.spec import AnySpec, Array, Spec
from actorflow._ops.table import Op


def _cholesky_or_nan(xp: Any, x: Array) -> Array:
    try:
        return xp.linalg.cholesky(x)
    except np.linalg.LinAlgError:
        if x.ndim > 2:
            return xp.stack([_cholesky_or_nan(xp, matrix) for matrix in x])
        return xp.tril(xp.full(x.shape, math.nan, np.result_type(x.dtype, 1.0)))


def _substitute_rule(matrix: Spec, rhs: Spec, lower: bool) -> AnySpec:
    if rhs.ndim < 2 or matrix.dtype != rhs.dtype or rhs.dtype.kind not in "fc":
        raise ValueError("both operands must be matrices of one floating dtype")
    return SOLVE.rule(matrix, rhs)


def _substitute(xp: Any, matrix: Array, rhs: Array, lower: bool) -> Array:
    spec = _substitute_rule(Spec(matrix.dtype, matrix.shape), Spec(rhs.dtype, rhs.shape), lower)
    solution = xp.array(xp.broadcast_to(rhs, spec.shape), order="C")

    def solve(rows: slice) -> None:
        """By halves, so that nearly all the work is in large products."""
        if rows.stop - rows.start == 1:
            solution[..., rows, :] /= matrix[..., rows, rows]
            return
        middle = (rows.start + rows.stop) // 2
        first, second = (slice(rows.start, middle), slice(middle, rows.stop))[:: 1 if lower else -1]
        solve(first)
        solution[..., second, :] -= matrix[..., second, first] @ solution[..., first, :]
        solve(second)

    if solution.size:
        solve(slice(0, matrix.shape[-1]))
    return solution


CHOLESKY_OR_NAN = Op("cholesky_or_nan", lambda x: CHOLESKY.rule(x), _cholesky_or_nan)
"""The lower factor, which is NaN for a matrix that is not positive definite."""
SUBSTITUTE = Op("substitute", _substitute_rule, _substitute, ("lower",))
"""The solution of a triangular system. The other triangle is not read."""
