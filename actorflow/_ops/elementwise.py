"""Ops that compute each element from the broadcast operands at its place."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from actorflow._ops.layouts import copy_into, written
from actorflow._ops.shapes import broadcast, check_fits, numeric, operand_spec, sample
from actorflow._ops.spec import Array, DType, Scalar, Spec
from actorflow._ops.table import Op

UFUNC_OPS: dict[np.ufunc, Op] = {}
"""The op that is exactly each of these ufuncs."""


def _rule(function: Callable[..., Array], *operands: Spec | Scalar, **attrs: Any) -> Spec:
    """Broadcasts the shapes, and leaves promotion and refusals to `function` itself."""
    shape = broadcast(*(operand.shape for operand in operands if isinstance(operand, Spec)))
    with np.errstate(all="ignore"):
        result = function(*map(sample, operands), **attrs)
    return Spec(numeric(np.asarray(result).dtype), shape)


def _ufunc(name: str, numpy_name: str | None = None, kernel: Callable[..., Array] | None = None) -> Op:
    ufunc = getattr(np, numpy_name or name)
    rule = functools.partial(_rule, ufunc)
    UFUNC_OPS[ufunc] = Op(name, rule, kernel or numpy_name or name, takes_out=True, elementwise=True)
    return UFUNC_OPS[ufunc]


def _compound(name: str, kernel: Callable[..., Array], *attrs: str) -> Op:
    rule = functools.partial(_rule, functools.partial(kernel, np))
    return Op(name, rule, kernel, attrs, takes_out=True, elementwise=True)


def _expm1(xp: Any, x: Array, out: Array = None) -> Array:
    x = xp.asarray(x)
    if x.dtype.kind != "c":
        return xp.expm1(x, out=out)
    # NumPy's formula multiplies infinities by zeros and NaNs, where `exp` knows the limits.
    result = xp.asarray(xp.expm1(x))
    lost = xp.isnan(result)
    result[lost] = xp.exp(x[lost]) - 1
    return written(result, out)


ABS = _ufunc("abs", "absolute")
ACOS = _ufunc("acos", "arccos")
ACOSH = _ufunc("acosh", "arccosh")
ASIN = _ufunc("asin", "arcsin")
ASINH = _ufunc("asinh", "arcsinh")
ATAN = _ufunc("atan", "arctan")
ATANH = _ufunc("atanh", "arctanh")
BITWISE_INVERT = _ufunc("bitwise_invert", "invert")
CBRT = _ufunc("cbrt")
CEIL = _ufunc("ceil")
CONJ = _ufunc("conj", "conjugate")
COS = _ufunc("cos")
COSH = _ufunc("cosh")
DEG2RAD = _ufunc("deg2rad")
EXP = _ufunc("exp")
EXP2 = _ufunc("exp2")
EXPM1 = _ufunc("expm1", kernel=_expm1)
FLOOR = _ufunc("floor")
ISFINITE = _ufunc("isfinite")
ISINF = _ufunc("isinf")
ISNAN = _ufunc("isnan")
LOG = _ufunc("log")
LOG10 = _ufunc("log10")
LOG1P = _ufunc("log1p")
LOG2 = _ufunc("log2")
LOGICAL_NOT = _ufunc("logical_not")
NEGATIVE = _ufunc("negative")
POSITIVE = _ufunc("positive")
RAD2DEG = _ufunc("rad2deg")
RECIPROCAL = _ufunc("reciprocal")
RINT = _ufunc("rint")
SIGN = _ufunc("sign")
SIGNBIT = _ufunc("signbit")
SIN = _ufunc("sin")
SINH = _ufunc("sinh")
SQRT = _ufunc("sqrt")
SQUARE = _ufunc("square")
TAN = _ufunc("tan")
TANH = _ufunc("tanh")
TRUNC = _ufunc("trunc")

ADD = _ufunc("add")
ATAN2 = _ufunc("atan2", "arctan2")
BITWISE_AND = _ufunc("bitwise_and")
BITWISE_LEFT_SHIFT = _ufunc("bitwise_left_shift", "left_shift")
BITWISE_OR = _ufunc("bitwise_or")
BITWISE_RIGHT_SHIFT = _ufunc("bitwise_right_shift", "right_shift")
BITWISE_XOR = _ufunc("bitwise_xor")
COPYSIGN = _ufunc("copysign")
DIVIDE = _ufunc("divide")
EQUAL = _ufunc("equal")
FLOOR_DIVIDE = _ufunc("floor_divide")
FMAX = _ufunc("fmax")
FMIN = _ufunc("fmin")
FMOD = _ufunc("fmod")
GREATER = _ufunc("greater")
GREATER_EQUAL = _ufunc("greater_equal")
HYPOT = _ufunc("hypot")
LESS = _ufunc("less")
LESS_EQUAL = _ufunc("less_equal")
LOGADDEXP = _ufunc("logaddexp")
LOGICAL_AND = _ufunc("logical_and")
LOGICAL_OR = _ufunc("logical_or")
LOGICAL_XOR = _ufunc("logical_xor")
MAXIMUM = _ufunc("maximum")
MINIMUM = _ufunc("minimum")
MULTIPLY = _ufunc("multiply")
NEXTAFTER = _ufunc("nextafter")
NOT_EQUAL = _ufunc("not_equal")
POW = _ufunc("pow", "power")
REMAINDER = _ufunc("remainder")
SUBTRACT = _ufunc("subtract")


def _power_operator(xp: Any, base: Array, exponent: Array, out: Array = None) -> Array:
    """`ndarray.__pow__` takes two shortcuts whose results differ from those of `power`."""
    if type(exponent) is float and exponent == 0.5 and base.dtype.kind in "fc":
        return xp.sqrt(base, out=out)
    if type(exponent) is int and exponent == -1 and base.dtype.kind in "fc":
        return xp.reciprocal(base, out=out)
    return xp.power(base, exponent, out=out)


def _standard_floor_divide(xp: Any, x1: Array, x2: Array, out: Array = None) -> Array:
    """With an infinite operand the standard wants the true quotient, where NumPy has NaN or -1."""
    floored = xp.floor_divide(x1, x2)
    if floored.dtype.kind != "f":
        return written(floored, out)
    x1, x2 = xp.asarray(x1, floored.dtype), xp.asarray(x2, floored.dtype)
    return _where(xp, xp.isinf(x1) | xp.isinf(x2), xp.divide(x1, x2), floored, out)


def _where(xp: Any, condition: Array, x1: Array, x2: Array, out: Array = None) -> Array:
    if type(out) is not np.ndarray or out.itemsize > 8 or getattr(condition, "dtype", None) != np.bool:
        return written(xp.where(condition, x1, x2), out)
    # NumPy branches for each element, which on an irregular condition takes several times as long.
    bits = f"u{out.itemsize}"
    first, second = (np.asarray(x).astype(out.dtype, copy=False).view(bits) for x in (x1, x2))
    flips = np.bitwise_xor(first, second, out=np.empty_like(out, bits))
    flips *= condition
    np.bitwise_xor(flips, second, out=out.view(bits))
    return out


def _clip(xp: Any, x: Array, *bounds: Array, lower: bool, upper: bool, out: Array = None) -> Array:
    return xp.asarray(x).clip(bounds[0] if lower else None, bounds[-1] if upper else None, out=out)


def _round(xp: Any, x: Array, *, decimals: int, out: Array = None) -> Array:
    x = xp.asarray(x)
    if x.dtype.kind == "f":
        return x.round(decimals, out=out)
    return written(x.round(decimals), out)  # integers are rounded as floats, which `out` cannot hold


def _isclose(
    xp: Any, a: Array, b: Array, rtol: Array, atol: Array, *, equal_nan: bool, out: Array = None
) -> Array:
    return written(xp.isclose(a, b, rtol, atol, equal_nan), out)


def _nan_to_num(
    xp: Any, x: Array, *, nan: str, posinf: str | None, neginf: str | None, out: Array = None
) -> Array:
    # The replacements are in hexadecimal, since as floats a cache would confuse 0.0 with -0.0.
    numbers = [None if text is None else float.fromhex(text) for text in (nan, posinf, neginf)]
    return written(xp.nan_to_num(x, True, *numbers), out)


def castable(x: Array, dtype: DType) -> Array:
    """What a cast of `x` to `dtype` keeps. NumPy would drop the same, but warn on the device."""
    return x.real if x.dtype.kind == "c" and dtype.kind not in "cb" else x


def _astype(xp: Any, x: Array, *, dtype: DType, out: Array = None) -> Array:
    x = castable(xp.asarray(x), dtype)
    return x.astype(dtype) if out is None else written(x, out)


def _store_rule(value: Spec, target: Spec, *, broadcasts: bool) -> Spec:
    if not np.can_cast(value.dtype, target.dtype, "same_kind"):
        raise TypeError(
            f"cannot write a {value.dtype} result to a {target.dtype} tensor; cast it with astype"
        )
    check_fits(value.shape, target.shape)
    if not broadcasts:
        check_fits(target.shape, value.shape)
    return target


def _store(xp: Any, value: Array, target: Array, *, broadcasts: bool, out: Array = None) -> Array:
    _store_rule(Spec(value.dtype, value.shape), Spec(target.dtype, target.shape), broadcasts=broadcasts)
    return written(value, xp.empty(target.shape, target.dtype) if out is None else out)


POWER_OPERATOR = _compound("power_operator", _power_operator)
STANDARD_FLOOR_DIVIDE = _compound("standard_floor_divide", _standard_floor_divide)
WHERE = _compound("where", _where)
CLIP = _compound("clip", _clip, "lower", "upper")
ROUND = _compound("round", _round, "decimals")
ISCLOSE = _compound("isclose", _isclose, "equal_nan")
NAN_TO_NUM = _compound("nan_to_num", _nan_to_num, "nan", "posinf", "neginf")
ASTYPE = _compound("astype", _astype, "dtype")
REAL = Op("real", functools.partial(_rule, np.real), lambda xp, x: xp.asarray(x).real, view=True)
IMAG = Op("imag", functools.partial(_rule, np.imag), lambda xp, x: xp.asarray(x).imag, view=True)


def _copy(xp: Any, x: Array) -> Array:
    # A device never changes a live value, so a copy serves only to reorder it or to let go of its base.
    x = xp.asarray(x)
    if x.flags.c_contiguous and (type(x.base) is not type(x) or x.base.nbytes == x.nbytes):
        return x
    result = xp.empty(x.shape, x.dtype)
    copy_into(result, x)
    return result


COPY = Op("copy", operand_spec, _copy)
STORE = Op("store", _store_rule, _store, ("broadcasts",), takes_out=True)
"""A result, cast and broadcast to the spec of the tensor that `out=` or an in-place operator names."""
