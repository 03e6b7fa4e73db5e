"""Array functions that CuPy has in a narrower form than NumPy, or with other results."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import cupy
import numpy as np

from actorflow._ops.indexing import SET_ITEM
from actorflow._ops.layouts import written
from actorflow._ops.spec import Array, DType

Ints = Sequence[int]


def on_host(value: Any) -> Any:
    return value.get() if isinstance(value, cupy.ndarray) else value


def _is_zero(value: Any) -> bool:
    """CuPy stores a lone zero from the host by clearing the bytes, which drops the sign of -0.0."""
    if isinstance(value, np.ndarray) and not value.ndim:
        value = value[()]
    return isinstance(value, float | complex | np.inexact) and bool(value == 0)


def array(value: Any, dtype: DType | None = None, **named: Any) -> Array:
    if _is_zero(value):
        return cupy.full((), np.asarray(value, dtype)[()])
    return cupy.array(value, dtype, **named)


def asarray(value: Any, dtype: DType | None = None, **named: Any) -> Array:
    if type(value) is not cupy.ndarray and _is_zero(value):
        return array(value, dtype)
    return cupy.asarray(value, dtype, **named)


def _of_arrays(name: str, count: int) -> Callable[..., Array]:
    """The function `name`, whose first `count` arguments may be numbers as well as arrays."""
    function = getattr(cupy, name)
    return lambda *args, **named: function(*map(asarray, args[:count]), *args[count:], **named)


def _concatenate(arrays: Sequence[Array], axis: int | None = 0, out: Array = None) -> Array:
    dtype = np.result_type(*[getattr(x, "dtype", x) for x in arrays])
    return cupy.concatenate([x if hasattr(x, "dtype") else asarray(x, dtype) for x in arrays], axis, out)


def _arange(*numbers: Any, dtype: DType | None = None) -> Array:
    """CuPy counts and types the elements in its own way, unless the numbers are modest ints."""
    if all(type(number) is int and abs(number) < 2**52 for number in numbers) and dtype != np.bool_:
        return cupy.arange(*numbers, dtype=dtype)
    return cupy.asarray(np.arange(*numbers, dtype=dtype))


def _linspace(start: Array, stop: Array, **settings: Any) -> Array:
    """CuPy's takes no complex numbers, and rounds differently."""
    return cupy.asarray(np.linspace(on_host(start), on_host(stop), **settings))


def _pad(x: Array, widths: Any, mode: Any = "constant", **named: Any) -> Array:
    """CuPy reads the constants on the host, broadcasts less, and wraps a wide border out of step."""
    widths = np.broadcast_to(widths, (x.ndim, 2))
    if mode in ("reflect", "symmetric", "wrap") or not x.ndim:
        for axis, pair in enumerate(widths):
            if pair.any():
                x = x.take(cupy.asarray(np.pad(np.arange(x.shape[axis]), pair, mode)), axis)
        return x
    pairs = {name: np.broadcast_to(on_host(value), (x.ndim, 2)) for name, value in named.items()}
    return cupy.pad(x, widths, mode, **pairs)


def _isclose(a: Array, b: Array, rtol: Array = 1e-5, atol: Array = 1e-8, equal_nan: bool = False) -> Array:
    """CuPy makes a float64 of a number, so that it no longer equals its float32."""
    dtype = np.result_type(*[getattr(x, "dtype", x) for x in (a, b)], 1.0)
    return cupy.isclose(cupy.asarray(a, dtype), cupy.asarray(b, dtype), rtol, atol, equal_nan)


def _searchsorted(haystack: Array, needles: Array, side: str = "left", sorter: Array = None) -> Array:
    """CuPy compares two dtypes as C does, to which -1 is above any uint32. And it wraps a bad `sorter`."""
    if sorter is not None and needles.size and ((sorter < 0) | (sorter >= haystack.size)).any():
        raise ValueError("Sorter index out of range.")
    dtype = np.result_type(haystack.dtype, needles.dtype)
    return cupy.searchsorted(cupy.asarray(haystack, dtype), cupy.asarray(needles, dtype), side, sorter)


def _isin(x: Array, members: Array, invert: bool = False) -> Array:
    """CuPy compares two dtypes as C does."""
    dtype = np.result_type(x.dtype, members.dtype)
    if dtype.kind == "f" and {x.dtype.kind, members.dtype.kind} == {"i", "u"}:  # no dtype holds both
        members = members.ravel()
        found = cupy.isin(x.astype(np.uint64), members[members >= 0].astype(np.uint64)) & (x >= 0)
        return ~found if invert else found
    return cupy.isin(cupy.asarray(x, dtype), cupy.asarray(members, dtype), invert=invert)


def _partition(x: Array, kth: int, axis: int = -1) -> Array:
    """CuPy's leaves NaNs anywhere. For most `kth` it would sort too."""
    return cupy.sort(x, axis)


def _transform_nd(name: str, x: Array, s: Ints | None, axes: Ints, norm: str) -> Array:
    """To CuPy, a length of -1 is one less than the whole."""
    lengths = s and [x.shape[axis] if n == -1 else n for n, axis in zip(s, axes, strict=True)]
    return _transform(name, x, lengths, axes, norm)


def _transform(name: str, x: Array, *settings: Any) -> Array:
    result = getattr(cupy.fft, name)(x, *settings)
    halves = x.dtype == np.float16 and name in ("irfft", "hfft")
    return result.astype(np.float16) if halves else result


FUNCTIONS: dict[str, Any] = {
    "allclose": lambda *args: _isclose(*args).all(),
    "arange": _arange,
    "argmax": lambda x, axis=None: _extreme("argmax", cupy, x, axis=axis),
    "array": array,
    "array_equal": _of_arrays("array_equal", 2),
    "asarray": asarray,
    "concatenate": _concatenate,
    "count_nonzero": _of_arrays("count_nonzero", 1),
    "dot": _of_arrays("dot", 2),
    "inner": _of_arrays("inner", 2),
    "isclose": _isclose,
    "isin": _isin,
    "linspace": _linspace,
    "nan_to_num": _of_arrays("nan_to_num", 1),
    "outer": _of_arrays("outer", 2),
    "pad": _pad,
    "partition": _partition,
    "searchsorted": _searchsorted,
}

TRANSFORMS: dict[str, Any] = {
    **{name: functools.partial(_transform, name) for name in ("irfft", "hfft")},
    **{name: functools.partial(_transform_nd, name) for name in ("fftn", "ifftn", "rfftn", "irfftn")},
}


# These ops call a method of the array, which no namespace can replace.


def _clip(xp: Any, x: Array, *bounds: Array, lower: bool, upper: bool, out: Array = None) -> Array:
    """CuPy's ignores a NaN bound, and takes neither complex numbers nor an int that the dtype lacks."""
    x = xp.asarray(x)
    limits = np.iinfo(x.dtype) if x.dtype.kind in "iu" else None
    dtype = np.result_type(x.dtype, *[getattr(bound, "dtype", bound) for bound in bounds])
    result = xp.asarray(x, dtype)
    if lower and not (limits and type(bounds[0]) is int and bounds[0] <= limits.min):
        result = xp.maximum(result, bounds[0])
    if upper and not (limits and type(bounds[-1]) is int and bounds[-1] >= limits.max):
        result = xp.minimum(result, bounds[-1])
    return written(result, out)


def _extreme(name: str, xp: Any, x: Array, **settings: Any) -> Array:
    """CuPy finds any one of several NaNs, and NumPy the first."""
    x = xp.asarray(x)
    if not x.ndim:
        return xp.zeros((), np.intp)
    found = getattr(x, name)(**settings)
    if x.dtype.kind not in "fc":
        return found
    nans = xp.isnan(x)
    return xp.where(nans.any(**settings), nans.argmax(**settings), found)


def _round(xp: Any, x: Array, *, decimals: int, out: Array = None) -> Array:
    """CuPy scales every float as a double, so that it rounds a float32 0.35 down and NumPy up."""
    x = xp.asarray(x)
    if x.dtype.kind not in "fc":
        return written(x.round(decimals), out)
    if x.dtype.kind == "c":
        result = xp.empty_like(x)
        _round(xp, x.real, decimals=decimals, out=result.real)
        _round(xp, x.imag, decimals=decimals, out=result.imag)
        return written(result, out)
    if not decimals:
        return xp.rint(x, out=out)
    scale = float(np.float64(10) ** abs(decimals))
    return written(xp.rint(x * scale) / scale if decimals > 0 else xp.rint(x / scale) * scale, out)


def _set_item(xp: Any, x: Array, value: Array, *key: Any, outline: Any) -> Array:
    return SET_ITEM.bind_kernel(xp, (outline,))(x, array(value) if _is_zero(value) else value, *key)


def _spread(name: str, xp: Any, x: Array, *, dtype: DType | None, correction: float, **axes: Any) -> Array:
    """CuPy takes the mean in the dtype of `x`, and gives only floats."""
    x = xp.asarray(x)
    if dtype is None:
        return getattr(x, name)(ddof=correction, **axes)
    if dtype.kind not in "fc":
        raise NotImplementedError(f"it has no {name} in {dtype}")
    return getattr(x.astype(np.promote_types(x.dtype, dtype)), name)(ddof=correction, **axes).astype(dtype)


def _sort(xp: Any, x: Array, axis: int, descending: bool, stable: bool, out: Array = None) -> Array:
    """CuPy sorts in place only in C order. It is always stable."""
    if not descending:
        return written(xp.sort(x, axis), out)
    return written(xp.flip(xp.sort(xp.flip(x, axis), axis), axis), out)


KERNELS: dict[str, Callable[..., Array]] = {
    "argmax": functools.partial(_extreme, "argmax"),
    "argmin": functools.partial(_extreme, "argmin"),
    "clip": _clip,
    "round": _round,
    "set_item": _set_item,
    "sort": _sort,
    "std": functools.partial(_spread, "std"),
    "var": functools.partial(_spread, "var"),
}
"""By op name, the kernels that take the place of the op's own."""
