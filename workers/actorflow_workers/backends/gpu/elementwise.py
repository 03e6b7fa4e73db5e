"""Elementwise functions whose results in CuPy are not NumPy's.

Each takes the module to build on: CuPy, or the recorder of a fused kernel.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from actorflow._ops.layouts import written
from actorflow._ops.spec import Array, DType

_NUMBERS = (int, float, complex)


def loop_dtypes(ufunc: np.ufunc, *operands: Any) -> tuple[DType, ...]:
    """The dtypes in which NumPy would take these operands, and then that of its result."""
    kinds = [type(x) if type(x) in _NUMBERS else np.dtype(getattr(x, "dtype", bool)) for x in operands]
    return ufunc.resolve_dtypes((*kinds, None))


def _promoted(cp: Any, ufunc: np.ufunc, *operands: Any) -> list[Array]:
    return [cp.asarray(x, dtype) for x, dtype in zip(operands, loop_dtypes(ufunc, *operands), strict=False)]


# CuPy takes floor(a / b), whose rounding makes 1.0 // 0.1 ten, and leaves large remainders no digits.


def _overshoots(cp: Any, rest: Array, b: Array) -> Array:
    return cp.logical_and(rest != 0, (rest < 0) != (b < 0))


def _remainder(cp: Any, a: Array, b: Array, out: Array = None) -> Array:
    if loop_dtypes(np.remainder, a, b)[-1].kind != "f":
        return cp.remainder(a, b, out=out)
    a, b = _promoted(cp, np.remainder, a, b)
    rest = cp.fmod(a, b)
    return cp.copysign(cp.where(_overshoots(cp, rest, b), rest + b, rest), b, out=out)


def _floor_divide(cp: Any, a: Array, b: Array, out: Array = None) -> Array:
    dtype = loop_dtypes(np.floor_divide, a, b)[-1]
    if dtype.kind != "f":
        return cp.floor_divide(a, b, out=out)
    a, b = (cp.asarray(x, np.promote_types(dtype, np.float32)) for x in _promoted(cp, np.floor_divide, a, b))
    rest, plain = cp.fmod(a, b), a / b
    nearly = (a - rest) / b - _overshoots(cp, rest, b)
    whole = cp.floor(nearly)
    whole = cp.copysign(whole + (nearly - whole > 0.5), plain)
    return written(cp.asarray(cp.where(b == 0, plain, whole), dtype), out)


def _fmod(cp: Any, a: Array, b: Array, out: Array = None) -> Array:
    """CuPy's goes through doubles, which do not hold every 64-bit integer."""
    if loop_dtypes(np.fmod, a, b)[-1] not in (np.int64, np.uint64):
        return cp.fmod(a, b, out=out)
    a, b = _promoted(cp, np.fmod, a, b)
    rest = cp.remainder(a, b)
    return written(cp.where(_overshoots(cp, rest, a), rest - b, rest), out)


def _power(cp: Any, base: Array, exponent: Array, out: Array = None) -> Array:
    dtype = loop_dtypes(np.power, base, exponent)[-1]
    if type(exponent) in (int, float) and exponent == 2:  # exact, which CUDA's `pow` is not
        base = cp.asarray(base, dtype)
        return cp.multiply(base, base, out=out)
    if dtype.kind == "i" and getattr(base, "size", None) != 0:
        negative = exponent < 0
        if negative if type(negative) is bool else negative.any():
            raise ValueError("Integers to negative integer powers are not allowed.")
    return cp.power(base, exponent, out=out)


def _shift(ufunc: np.ufunc, cp: Any, x: Array, count: Array, out: Array = None) -> Array:
    """C leaves a shift undefined unless it is by less than the width. NumPy shifts everything out."""
    shift, width = getattr(cp, ufunc.__name__), 8 * loop_dtypes(ufunc, x, count)[-1].itemsize
    if type(count) is int and 0 <= count < width:
        return shift(x, count, out=out)
    x, count = _promoted(cp, ufunc, x, count)
    inside = cp.logical_and(count >= 0, count < width)
    most = shift(x, cp.where(inside, count, width - 1))
    return written(cp.where(inside, most, shift(most, 1)), out)


def _logical(name: str, cp: Any, *operands: Array, out: Array = None) -> Array:
    """CuPy's take no complex numbers, and misjudge a negative int64 beside a uint64."""
    truths = [cp.asarray(x, bool) if hasattr(x, "dtype") else bool(x) for x in operands]
    return getattr(cp, name)(*truths, out=out)


def _where(cp: Any, condition: Array, x1: Array, x2: Array) -> Array:
    dtype = np.result_type(*[getattr(x, "dtype", x) for x in (x1, x2)])
    # A number is cast as NumPy casts it, which wraps an int that does not fit.
    x1, x2 = (x if hasattr(x, "dtype") else np.asarray(x).astype(dtype)[()] for x in (x1, x2))
    return cp.where(cp.asarray(condition), x1, x2)


FUNCTIONS: dict[str, Callable[..., Array]] = {
    "floor_divide": _floor_divide,
    "fmod": _fmod,
    "left_shift": functools.partial(_shift, np.left_shift),
    "logical_and": functools.partial(_logical, "logical_and"),
    "logical_not": functools.partial(_logical, "logical_not"),
    "logical_or": functools.partial(_logical, "logical_or"),
    "logical_xor": functools.partial(_logical, "logical_xor"),
    "power": _power,
    "remainder": _remainder,
    "right_shift": functools.partial(_shift, np.right_shift),
    "where": _where,
}
