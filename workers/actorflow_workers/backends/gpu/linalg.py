"""`cupy.linalg`, made to broadcast and to fail as `numpy.linalg` does."""

from __future__ import annotations

import functools
from typing import Any

import cupy
import cupyx
import numpy as np

from actorflow._ops.spec import Array


def _checked(name: str, complaint: str, *args: Any, **named: Any) -> Any:
    """Unless told to wait for the solver's verdict, CuPy returns garbage for an unfit matrix."""
    try:
        with cupyx.errstate(linalg="raise"):
            return getattr(cupy.linalg, name)(*args, **named)
    except np.linalg.LinAlgError:
        raise np.linalg.LinAlgError(complaint) from None


def _solve(a: Array, b: Array) -> Array:
    if b.ndim == 1:
        return _solve(a, b[:, None])[..., 0]
    stack = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    # Copies, since a large stack is solved in `empty_like(b)` and a small one through raw pointers.
    a, b = (cupy.ascontiguousarray(cupy.broadcast_to(x, stack + x.shape[-2:])) for x in (a, b))
    return _checked("solve", "Singular matrix", a, b)


def _matrix_power(x: Array, n: int) -> Array:
    if n < 0:
        x, n = _checked("inv", "Singular matrix", x), -n
    return cupy.linalg.matrix_power(x, n)


def _eigen(name: str, x: Array) -> Any:
    """CuPy's results are always complex. Older NumPy's are real if the matrix and its eigenvalues are."""
    if not cupy.isfinite(x).all():
        raise np.linalg.LinAlgError("Array must not contain infs or NaNs")
    try:
        result = _checked(name, "Eigenvalues did not converge", x)
    except RuntimeError as error:
        if "not available" in str(error):
            raise NotImplementedError("this version of cuSOLVER has no general eigensolver") from None
        raise
    parts = tuple(result) if name == "eig" else (result,)
    if x.dtype.kind != "c" and np.isrealobj(np.linalg.eigvals([[1.0]])) and not parts[0].imag.any():
        parts = tuple(part.real.copy() for part in parts)
    return parts if name == "eig" else parts[0]


FUNCTIONS: dict[str, Any] = {
    "cholesky": functools.partial(_checked, "cholesky", "Matrix is not positive definite"),
    "eig": functools.partial(_eigen, "eig"),
    "eigh": functools.partial(_checked, "eigh", "Eigenvalues did not converge"),
    "eigvals": functools.partial(_eigen, "eigvals"),
    "eigvalsh": functools.partial(_checked, "eigvalsh", "Eigenvalues did not converge"),
    "inv": functools.partial(_checked, "inv", "Singular matrix"),
    "matrix_power": _matrix_power,
    "solve": _solve,
    "svd": functools.partial(_checked, "svd", "SVD did not converge"),
}
