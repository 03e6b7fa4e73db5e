"""Stands in for CuPy 14 where there is no card, so that the real GPU back end can run in a real actor.

It computes with NumPy, but has only the functions, keywords and dtypes of CuPy that the kernels use, and
keeps CuPy's differences. A kernel that needs another function must have it listed here, as CuPy declares it.
"""

from types import SimpleNamespace

import numpy as np
from numpy import bool_, float32, float64, int32, int64, intp  # noqa: F401

from cupy import cuda, linalg, random  # noqa: F401
from cupy.arrays import array, asarray, asnumpy, lifted, ndarray  # noqa: F401
from cupy.cuda import card
from cupy.kernels import UFUNCS, ElementwiseKernel  # noqa: F401

# In capitals are the parameters that take only device arrays. `*` takes a sequence of them.
_FUNCTIONS = """
    all(A axis out keepdims) any(A axis out keepdims) arange(start stop step dtype) argmax(A axis)
    array_equal(A1 A2 equal_nan) ascontiguousarray(A dtype) bincount(X)
    broadcast_to(ARRAY shape) concatenate(*tup axis out dtype casting) copyto(DST src casting where)
    count_nonzero(A axis) cross(A B axisa axisb axisc axis) cumsum(A axis dtype out)
    diagonal(A offset axis1 axis2) diff(a n axis prepend append) dot(A B out) empty(shape dtype order)
    empty_like(PROTOTYPE dtype order) expand_dims(A axis) eye(n m k dtype) flatnonzero(A) flip(A axis)
    full(shape fill_value dtype order) full_like(A fill_value dtype order shape)
    inner(A B) isclose(a b rtol atol equal_nan)
    matmul(X1 X2 out) max(A axis out keepdims)
    min(A axis out keepdims) moveaxis(A source destination) nan_to_num(x copy nan posinf neginf)
    ones(shape dtype order) ones_like(A dtype order) outer(A B out) ravel(A order)
    repeat(A repeats axis) roll(A shift axis)
    split(ARY indices_or_sections axis) stack(*tup axis out dtype casting) sum(A axis dtype out keepdims)
    tensordot(A B axes) tile(A reps) trace(A offset axis1 axis2 dtype out) tril(m k) triu(m k)
    unique(AR return_index return_inverse return_counts axis equal_nan) unpackbits(A) where(CONDITION x y)
    zeros(shape dtype order) zeros_like(A dtype order)
"""
_TRANSFORMS = """
    fft(A n axis norm) ifft(A n axis norm) rfft(A n axis norm) irfft(A n axis norm) hfft(A n axis norm)
    ihfft(A n axis norm) fftn(A s axes norm) ifftn(A s axes norm) rfftn(A s axes norm) irfftn(A s axes norm)
    fftfreq(n d) rfftfreq(n d) fftshift(x axes) ifftshift(x axes)
"""

_available = lifted(np, _FUNCTIONS) | UFUNCS
fft = SimpleNamespace(**lifted(np.fft, _TRANSFORMS))


def __getattr__(name):
    if name not in _available:
        raise AttributeError(f"CuPy's stand-in has no {name!r}; if CuPy has, add it to {__file__}")
    return _available[name]


def argsort(a, axis=-1, kind=None):
    return a.argsort(axis, kind)


def sort(a, axis=-1, kind=None):
    result = a.copy()
    result.sort(axis, kind)
    return result


def broadcast_arrays(*arrays):
    shape = np.broadcast_shapes(*(x.shape for x in arrays))
    return tuple(_available["broadcast_to"](x, shape) for x in arrays)


def einsum(subscripts, *operands, optimize=False):
    return ndarray.of(np.einsum(subscripts, *(x.hidden for x in operands), optimize=optimize), *operands)


def pad(x, pad_width, mode="constant", **constants):
    for pairs in (pad_width, *constants.values()):
        if np.shape(pairs) == (2, 1):  # which raises for a device array, as CuPy does
            raise ValueError("cannot reshape array of size 2 into shape (2,2)")
    return ndarray.of(np.pad(x.hidden, pad_width, mode, **constants))


def _as_c_compares(a, b):
    a, b = a.hidden, b.hidden
    ranked = [x.dtype if x.itemsize >= 4 or x.dtype.kind in "fc" else np.dtype("i4") for x in (a, b)]
    dtype = max(
        ranked, key=lambda each: (each.kind in "fc", each.kind == "c", each.itemsize, each.kind == "u")
    )
    return a.astype(dtype), b.astype(dtype)


def isin(element, test_elements, assume_unique=False, invert=False):
    return ndarray.of(np.isin(*_as_c_compares(element, test_elements), invert=invert))


def searchsorted(a, v, side="left", sorter=None):
    return ndarray.of(np.searchsorted(*_as_c_compares(a if sorter is None else a.take(sorter), v), side))


def result_type(*arrays_and_dtypes):
    return np.result_type(*(x.dtype if isinstance(x, ndarray) else x for x in arrays_and_dtypes))


def take(a, indices, axis=None, out=None):
    return a.take(indices, axis, out)


def take_along_axis(a, indices, axis):
    length = a.size if axis is None else a.shape[axis]
    return ndarray.of(np.take_along_axis(a.hidden, indices.hidden.astype(intp) % (length or 1), axis))


def _as_strided(x, shape, strides):
    return ndarray.of(np.lib.stride_tricks.as_strided(x.hidden, shape, strides))  # CuPy's has no `base`


lib = SimpleNamespace(stride_tricks=SimpleNamespace(as_strided=_as_strided))


def get_default_memory_pool():
    return card


get_default_pinned_memory_pool = get_default_memory_pool
