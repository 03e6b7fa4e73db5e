"""CuPy's solvers: they report an unfit matrix only when asked to, and `solve` does not broadcast."""

import numpy as np

from cupy.arrays import lifted, ndarray

_FUNCTIONS = """
    cholesky(A) det(A) eig(A) eigh(A uplo) eigvals(A) inv(A) lstsq(A B rcond) matrix_power(M n)
    norm(X ord axis keepdims) pinv(A rcond) qr(A mode) slogdet(A) solve(A B) svd(A full_matrices compute_uv)
"""
_numpy = lifted(np.linalg, _FUNCTIONS)
raises = False


def __getattr__(name):
    if name not in _numpy:
        raise AttributeError(name)
    return _numpy[name]


def _solved(name, *arrays):
    try:
        return _numpy[name](*arrays)
    except np.linalg.LinAlgError:
        if raises:
            raise np.linalg.LinAlgError("Error reported in cuSOLVER") from None
        return arrays[-1] * np.nan


def cholesky(a):
    return _solved("cholesky", a)


def inv(a):
    return _solved("inv", a)


def solve(a, b):
    if b.ndim > 1 and a.shape[:-1] != b.shape[:-1]:
        raise ValueError("a must have (..., M, M) shape and b must have (..., M, K) for multidimensional b")
    return _solved("solve", a, b)


def eig(a):
    return tuple(part.astype(part.dtype.char.upper()) for part in _numpy["eig"](a))


def eigvals(a):
    return eig(a)[0]


def eigvalsh(a, UPLO="L"):
    return ndarray.of(np.linalg.eigvalsh(a.hidden, UPLO))
