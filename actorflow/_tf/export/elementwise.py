"""Rules for elementwise ops. Each ufunc's operands are first cast to the dtypes of NumPy's loop."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from actorflow._ops.elementwise import UFUNC_OPS
from actorflow._ops.spec import DType
from actorflow._tf.export import common
from actorflow._tf.export.builder import Builder, Value, exports
from actorflow.errors import UnimplementedError

_UFUNCS = {op.name: ufunc for ufunc, op in UFUNC_OPS.items()}
_COMPARISONS = ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal")
_WRAPPING = ("add", "subtract", "multiply", "negative", "square", "pow")
_WHOLE_ALREADY = ("ceil", "floor", "rint", "trunc")

_SAME_NAME = (
    "acos acosh asin asinh atan atan2 atanh ceil cos cosh exp expm1 floor log log1p rint sin sinh sqrt"
)
_TYPES = {
    name: "".join(word.capitalize() for word in name.split("_"))
    for name in (
        *_SAME_NAME.split(),
        *_COMPARISONS,
        *("square", "tan", "tanh", "pow", "maximum", "minimum", "bitwise_and", "bitwise_or", "bitwise_xor"),
    )
}
_TYPES |= {"add": "AddV2", "subtract": "Sub", "multiply": "Mul", "divide": "RealDiv", "negative": "Neg"}
_TYPES |= {"nextafter": "NextAfter", "logical_and": "LogicalAnd", "logical_or": "LogicalOr"}
_TYPES |= {"logical_not": "LogicalNot", "logical_xor": "NotEqual"}


def _each_part(out: Builder, x: Value, function: Callable[[Value], Value]) -> Value:
    if x.dtype.kind != "c":
        return function(x)
    parts = [function(common.part(out, which, x)) for which in ("Real", "Imag")]
    return out.op("Complex", *parts, Tout=x.dtype)


def _classify(out: Builder, x: Value, op_type: str) -> Value:
    if x.dtype.kind == "f":
        return out.op(op_type, x)
    if x.dtype.kind != "c":
        return out.op("Equal" if op_type == "IsFinite" else "NotEqual", x, x)
    parts = [out.op(op_type, common.part(out, which, x)) for which in ("Real", "Imag")]
    return out.op("LogicalAnd" if op_type == "IsFinite" else "LogicalOr", *parts)


def _signbit(out: Builder, x: Value) -> Value:
    return out.op("Less", out.op("Bitcast", x, type=f"i{x.dtype.itemsize}"), 0)


def _copysign(out: Builder, x: Value, y: Value) -> Value:
    size = out.op("Abs", x)
    return out.op("SelectV2", _signbit(out, y), out.op("Neg", size), size)


def _trunc(out: Builder, x: Value) -> Value:
    return out.op("SelectV2", out.op("Less", x, 0), out.op("Ceil", x), out.op("Floor", x))


def _sign(out: Builder, x: Value) -> Value:
    return out.op("NotEqual", x, 0) if x.dtype.kind == "u" else out.op("Sign", x)


def _by_zero_is_zero(out: Builder, op_type: str, x: Value, y: Value) -> Value:
    """Integer division, which TensorFlow refuses for 0, and for -1 where it overflows."""
    is_zero = out.op("Equal", y, 0)
    if x.dtype.kind == "u":
        divisor = out.op("SelectV2", is_zero, 1, y)
        result = out.op("FloorDiv" if op_type == "FloorDiv" else "FloorMod", x, divisor)
        return out.op("SelectV2", is_zero, 0, result)
    trivial = out.op("LogicalOr", is_zero, out.op("Equal", y, -1))
    result = out.op(op_type, x, out.op("SelectV2", trivial, 1, y))
    return out.op("SelectV2", trivial, out.op("Mul", x, y), result) if op_type == "FloorDiv" else result


def _modulo(out: Builder, x: Value, y: Value, op_type: str) -> Value:
    return out.op(op_type, x, y) if x.dtype.kind == "f" else _by_zero_is_zero(out, op_type, x, y)


def _floor_divide(out: Builder, x: Value, y: Value) -> Value:
    if x.dtype.kind != "f":
        return _by_zero_is_zero(out, "FloorDiv", x, y)
    # NumPy takes the floor of the exact quotient, so that 1 // 0.1 is 9.
    rest = out.op("TruncateMod", x, y)
    whole = out.op("Rint", out.op("RealDiv", out.op("Sub", x, rest), y))
    below = out.op("Less", out.op("Mul", out.op("Sign", rest), out.op("Sign", y)), 0)
    floor = out.op("SelectV2", below, out.op("Sub", whole, 1), whole)
    return out.op("SelectV2", out.op("Equal", y, 0), out.op("RealDiv", x, y), floor)


def _reciprocal(out: Builder, x: Value) -> Value:
    if x.dtype.kind in "fc":
        return out.op("RealDiv", 1, x)
    return out.op("SelectV2", out.op("Equal", common.magnitude(out, x), 1), x, 0)


def _shift(out: Builder, x: Value, count: Value, op_type: str) -> Value:
    """TensorFlow clamps the count. NumPy shifts everything out if it is negative or too large."""
    fits = out.op("LogicalAnd", out.op("GreaterEqual", count, 0), out.op("Less", count, 8 * x.dtype.itemsize))
    fills = op_type == "RightShift" and x.dtype.kind == "i"
    rest = out.op(op_type, x, 8 * x.dtype.itemsize - 1) if fills else 0
    return out.op("SelectV2", fits, out.op(op_type, x, count), rest)


def _ignoring_nan(out: Builder, x: Value, y: Value, op_type: str) -> Value:
    known = out.op("SelectV2", common.is_nan(out, y), x, out.op(op_type, x, y))
    return out.op("SelectV2", common.is_nan(out, x), y, known)


def _hypot(out: Builder, x: Value, y: Value) -> Value:
    return common.magnitude(out, out.op("Complex", x, y, Tout=np.result_type(x.dtype, 1j)))


def _logaddexp(out: Builder, x: Value, y: Value) -> Value:
    gap = out.op("SelectV2", out.op("Equal", x, y), 0, out.op("Abs", out.op("Sub", x, y)))
    return out.op("AddV2", out.op("Maximum", x, y), out.op("Log1p", out.op("Exp", out.op("Neg", gap))))


def _scaled(out: Builder, x: Value, factor: float) -> Value:
    return _each_part(out, x, lambda part: out.op("Mul", part, factor))


_FORMULAS: dict[str, Callable[..., Value]] = {
    "abs": common.magnitude,
    "bitwise_invert": lambda out, x: (
        out.op("Equal", x, 0) if out.result.dtype.kind == "b" else out.op("Invert", x)
    ),
    "bitwise_left_shift": lambda out, x, y: _shift(out, x, y, "LeftShift"),
    "bitwise_right_shift": lambda out, x, y: _shift(out, x, y, "RightShift"),
    "cbrt": lambda out, x: _copysign(out, out.op("Pow", out.op("Abs", x), 1 / 3), x),
    "conj": common.conj,
    "copysign": _copysign,
    "deg2rad": lambda out, x: _scaled(out, x, math.pi / 180),
    "exp2": lambda out, x: out.op("Pow", 2, x),
    "floor_divide": _floor_divide,
    "fmax": lambda out, x, y: _ignoring_nan(out, x, y, "Maximum"),
    "fmin": lambda out, x, y: _ignoring_nan(out, x, y, "Minimum"),
    "fmod": lambda out, x, y: _modulo(out, x, y, "TruncateMod"),
    "hypot": _hypot,
    "isfinite": lambda out, x: _classify(out, x, "IsFinite"),
    "isinf": lambda out, x: _classify(out, x, "IsInf"),
    "isnan": lambda out, x: _classify(out, x, "IsNan"),
    "log10": lambda out, x: _scaled(out, out.op("Log", x), 1 / math.log(10)),
    "log2": lambda out, x: _scaled(out, out.op("Log", x), 1 / math.log(2)),
    "logaddexp": _logaddexp,
    "positive": lambda out, x: x,
    "rad2deg": lambda out, x: _scaled(out, x, 180 / math.pi),
    "reciprocal": _reciprocal,
    "remainder": lambda out, x, y: _modulo(out, x, y, "FloorMod"),
    "rint": lambda out, x: _each_part(out, x, lambda part: out.op("Rint", part)),
    "sign": _sign,
    "signbit": _signbit,
    "trunc": _trunc,
}


def _loop_dtype(name: str, operands: list[Any]) -> DType:
    if name.startswith("logical"):
        return np.dtype(bool)
    kinds = [
        x.dtype if isinstance(x, Value) else np.dtype(bool) if type(x) is bool else type(x) for x in operands
    ]
    *dtypes, _ = _UFUNCS[name].resolve_dtypes((*kinds, None))
    if len(set(dtypes)) > 1 or dtypes[0].kind == "O":
        raise UnimplementedError(f"TensorFlow cannot mix {' and '.join(map(str, dtypes))}")
    return dtypes[0]


def ufunc(out: Builder, name: str, *given: Any) -> Value:
    """The ufunc whose op is `name`, perhaps in a wider dtype than NumPy's."""
    operands = list(given)
    dtype = _loop_dtype(name, operands)
    if name in _COMPARISONS and dtype.kind in "iu":
        for position, x in enumerate(operands):  # NumPy compares with an int of any size
            if type(x) is int and not np.iinfo(dtype).min <= x <= np.iinfo(dtype).max:
                operands[position], dtype = math.inf if x > 0 else -math.inf, np.dtype(np.float64)
                break
    if name == "nextafter" and dtype == np.float16:
        raise UnimplementedError("TensorFlow's NextAfter does not take float16")
    if name.startswith("logical"):
        return out.op(_TYPES[name], *[out.cast(x, bool) for x in operands])
    values = [common.widened(out, x, dtype, wraps=name in _WRAPPING) for x in operands]
    if name in _WHOLE_ALREADY and dtype.kind in "biu":
        return values[0]
    return _FORMULAS[name](out, *values) if name in _FORMULAS else out.op(_TYPES[name], *values)


@exports(" ".join(_TYPES.keys() | _FORMULAS.keys()))
def plain_ufunc(out: Builder, *operands: Any) -> Value:
    return ufunc(out, out.op_name, *operands)


@exports("standard_floor_divide")
def standard_floor_divide(out: Builder, x: Any, y: Any) -> Value:
    dtype = out.result.dtype
    floored = ufunc(out, "floor_divide", x, y)
    if dtype.kind != "f":
        return floored
    x, y = (out.cast(out.cast(operand, dtype), floored.dtype) for operand in (x, y))
    infinite = out.op("LogicalOr", out.op("IsInf", x), out.op("IsInf", y))
    return out.op("SelectV2", infinite, out.op("RealDiv", x, y), floored)


@exports("power_operator")
def power_operator(out: Builder, base: Any, exponent: Any) -> Value:
    if type(exponent) is float and exponent == 0.5 and base.dtype.kind in "fc":
        return ufunc(out, "sqrt", base)
    return ufunc(out, "pow", base, exponent)


@exports("where")
def where(out: Builder, condition: Any, x: Any, y: Any) -> Value:
    dtype = out.result.dtype
    return out.op("SelectV2", out.cast(condition, bool), out.cast(x, dtype), out.cast(y, dtype))


@exports("clip")
def clip(out: Builder, x: Any, *bounds: Any, lower: bool, upper: bool) -> Value:
    dtype = out.result.dtype
    result = common.widened(out, x, dtype)
    for op_type, bound in zip(["Maximum"] * lower + ["Minimum"] * upper, bounds, strict=True):
        if type(bound) is int and dtype.kind in "iu":
            bound = min(max(bound, np.iinfo(dtype).min), np.iinfo(dtype).max)
        result = out.op(op_type, result, common.widened(out, bound, dtype))
    return result


@exports("round")
def round_(out: Builder, operand: Any, decimals: int) -> Value:
    x = common.tensor(out, operand)
    if x.dtype.kind in "biu" and decimals >= 0:
        return x
    there, back = ("Mul", "RealDiv") if decimals > 0 else ("RealDiv", "Mul")

    def rounded(part: Value) -> Value:
        if not decimals:
            return ufunc(out, "rint", part)
        scale = 10.0 ** abs(decimals)
        return out.op(back, out.cast(ufunc(out, "rint", out.op(there, part, scale)), part.dtype), scale)

    return _each_part(out, out.cast(x, np.float64) if x.dtype.kind in "biu" else x, rounded)


@exports("isclose")
def isclose(out: Builder, a: Any, b: Any, rtol: Any, atol: Any, equal_nan: bool) -> Value:
    dtype = np.result_type(*[x.dtype if isinstance(x, Value) else x for x in (a, b)], 1.0)
    a, b = common.widened(out, a, dtype), common.widened(out, b, dtype)
    gap, size = common.magnitude(out, out.op("Sub", a, b)), common.magnitude(out, b)
    allowed = out.op("AddV2", out.cast(atol, gap.dtype), out.op("Mul", out.cast(rtol, gap.dtype), size))
    near = out.op("LogicalAnd", out.op("LessEqual", gap, allowed), _classify(out, b, "IsFinite"))
    return out.op("LogicalOr", near, same(out, a, b, equal_nan))


def same(out: Builder, a: Value, b: Value, equal_nan: bool) -> Value:
    equal = ufunc(out, "equal", a, b)
    if not equal_nan:
        return equal
    return out.op("LogicalOr", equal, out.op("LogicalAnd", common.is_nan(out, a), common.is_nan(out, b)))


@exports("nan_to_num")
def nan_to_num(out: Builder, operand: Any, nan: str, posinf: str | None, neginf: str | None) -> Value:
    x = common.tensor(out, operand)
    if x.dtype.kind not in "fc":
        return x
    limits = np.finfo(x.dtype)

    def replaced(part: Value) -> Value:
        result = out.op("SelectV2", out.op("IsNan", part), float.fromhex(nan), part)
        for infinity, text, default in ((math.inf, posinf, limits.max), (-math.inf, neginf, limits.min)):
            number = default if text is None else float.fromhex(text)
            result = out.op("SelectV2", out.op("Equal", part, infinity), number, result)
        return result

    return _each_part(out, x, replaced)


@exports("astype copy")
def unchanged(out: Builder, x: Any, dtype: DType | None = None) -> Value:
    return common.tensor(out, x)  # every result is cast to its dtype


@exports("real imag")
def complex_part(out: Builder, operand: Any) -> Value:
    x = common.tensor(out, operand)
    if x.dtype.kind == "c":
        return common.part(out, out.op_name.capitalize(), x)
    return x if out.op_name == "real" else out.op("ZerosLike", x)


@exports("store")
def store(out: Builder, value: Value, target: Value, broadcasts: bool) -> Value:
    return out.op("BroadcastTo", value, out.op("Shape", target))
