"""Runs elementwise kernels on symbols, to write down as CUDA C what they would compute.

Whatever it has no expression for raises, and then that op runs by itself.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from actorflow._ops.spec import Array, DType
from actorflow_workers.backends.gpu.elementwise import loop_dtypes

_C_TYPES = {
    "bool": "bool",
    "int8": "signed char",
    "int16": "short",
    "int32": "int",
    "int64": "long long",
    "uint8": "unsigned char",
    "uint16": "unsigned short",
    "uint32": "unsigned int",
    "uint64": "unsigned long long",
    "float32": "float",
    "float64": "double",
}

# By ufunc, the expression for each kind of dtype. All compute what CuPy's own ufunc does, to the bit:
# `__fadd_rn` and its like are never merged into a multiply-add, and integers wrap because they are unsigned.
_SAME_NAME = "cbrt ceil cos cosh exp expm1 floor log log10 log1p log2 rint sin sinh sqrt tan tanh trunc"
_COMPARISONS = {
    "equal": "==",
    "not_equal": "!=",
    "less": "<",
    "less_equal": "<=",
    "greater": ">",
    "greater_equal": ">=",
}
_EXPRESSIONS: dict[str, dict[str, str]] = {
    "add": {"f": "__{p}add_rn({0}, {1})", "iu": "({U}){0} + ({U}){1}", "b": "{0} | {1}"},
    "subtract": {"f": "__{p}sub_rn({0}, {1})", "iu": "({U}){0} - ({U}){1}"},
    "multiply": {"f": "__{p}mul_rn({0}, {1})", "iu": "({U}){0} * ({U}){1}", "b": "{0} & {1}"},
    "square": {"f": "__{p}mul_rn({0}, {0})", "iu": "({U}){0} * ({U}){0}"},
    "divide": {"f": "{0} / {1}"},
    "reciprocal": {"f": "1 / {0}"},
    "negative": {"f": "-{0}", "iu": "-({U}){0}"},
    "positive": {"fiu": "{0}"},
    "absolute": {"f": "fabs({0})", "i": "{0} < 0 ? -({U}){0} : ({U}){0}", "ub": "{0}"},
    "maximum": {"f": "isnan({0}) || isnan({1}) ? {0} + {1} : fmax({0}, {1})", "iub": "{0} > {1} ? {0} : {1}"},
    "minimum": {"f": "isnan({0}) || isnan({1}) ? {0} + {1} : fmin({0}, {1})", "iub": "{0} < {1} ? {0} : {1}"},
    "power": {"f": "pow({0}, {1})"},
    "arctan": {"f": "atan({0})"},
    "arctan2": {"f": "atan2({0}, {1})"},
    "bitwise_and": {"iub": "{0} & {1}"},
    "bitwise_or": {"iub": "{0} | {1}"},
    "bitwise_xor": {"iub": "{0} ^ {1}"},
    "invert": {"iu": "~{0}", "b": "!{0}"},
    "logical_and": {"b": "{0} && {1}"},
    "logical_or": {"b": "{0} || {1}"},
    "logical_xor": {"b": "{0} != {1}"},
    "logical_not": {"b": "!{0}"},
    **{name: {"f": f"{name}({{0}})"} for name in (*_SAME_NAME.split(), "isfinite", "isinf", "isnan")},
    **{name: {"f": f"{name}({{0}}, {{1}})"} for name in ("copysign", "fmax", "fmin", "fmod", "hypot")},
    **{name: {"fiub": f"{{0}} {sign} {{1}}"} for name, sign in _COMPARISONS.items()},
}


def _operator(name: str, *, reflected: bool = False, in_place: bool = False) -> Callable[..., Any]:
    def apply(self: Symbol, *other: Any) -> Symbol:
        operands = (*other, self) if reflected else (self, *other)
        return self.recorder.apply(name, *operands, out=self if in_place else None)

    return apply


class Symbol:
    """Stands for an array, by the C variable that holds its element."""

    __slots__ = ("dtype", "name", "recorder")
    __array_ufunc__ = None  # so that a NumPy scalar leaves its operators to ours

    def __init__(self, recorder: Recorder, name: str, dtype: DType) -> None:
        self.recorder, self.name, self.dtype = recorder, name, dtype

    def __bool__(self) -> NoReturn:
        raise TypeError("a fused kernel cannot branch on its data")

    def astype(self, dtype: DType, copy: bool = True) -> Symbol:
        return self.recorder.define(self.name, np.dtype(dtype))

    def clip(self, low: float, high: float, out: Symbol | None = None) -> Symbol:
        where = self.recorder.where
        return self.recorder.store(where(self < low, low, where(self > high, high, self)), out)

    __add__, __radd__ = _operator("add"), _operator("add", reflected=True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", reflected=True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", reflected=True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", reflected=True)
    __iadd__, __isub__ = _operator("add", in_place=True), _operator("subtract", in_place=True)
    __imul__, __itruediv__ = _operator("multiply", in_place=True), _operator("divide", in_place=True)
    __and__, __or__ = _operator("bitwise_and"), _operator("bitwise_or")
    __neg__, __abs__, __invert__ = _operator("negative"), _operator("absolute"), _operator("invert")
    __lt__, __le__ = _operator("less"), _operator("less_equal")
    __gt__, __ge__ = _operator("greater"), _operator("greater_equal")
    __eq__, __ne__ = _operator("equal"), _operator("not_equal")


class Recorder:
    """An array namespace of symbols. Numbers become arguments, so that other numbers give the same source."""

    def __init__(self) -> None:
        self.arguments: list[Array] = []
        self.lines: list[str] = []

    def __getattr__(self, name: str) -> Callable[..., Symbol]:
        return functools.partial(self.apply, getattr(np, name).__name__)

    def argument(self, value: Array) -> Symbol:
        """The symbol for a CuPy array or a NumPy scalar."""
        self.arguments.append(value)
        return self.define(f"a{len(self.arguments) - 1}", value.dtype)

    def define(self, expression: str, dtype: DType) -> Symbol:
        name, kind = f"v{len(self.lines)}", _C_TYPES[dtype.name]
        self.lines.append(f"const {kind} {name} = ({kind})({expression});")
        return Symbol(self, name, dtype)

    def store(self, result: Symbol, out: Symbol | None) -> Symbol:
        if out is None:
            return result
        out.name = self.asarray(result, out.dtype).name
        return out

    def apply(self, name: str, *operands: Any, out: Symbol | None = None) -> Symbol:
        *dtypes, result = loop_dtypes(getattr(np, name), *operands)
        (dtype,) = set(dtypes)  # only a comparison of int64 with uint64 has two
        (expression,) = (text for kinds, text in _EXPRESSIONS[name].items() if dtype.kind in kinds)
        names = [self.asarray(operand, dtype).name for operand in operands]
        precision, unsigned = ("d", "unsigned long long") if dtype.itemsize == 8 else ("f", "unsigned int")
        return self.store(self.define(expression.format(*names, p=precision, U=unsigned), result), out)

    def asarray(self, x: Any, dtype: DType | None = None) -> Symbol:
        if type(x) is not Symbol:
            return self.argument(np.asarray(x, dtype)[()])
        return x if dtype is None or x.dtype == dtype else x.astype(dtype)

    def where(self, condition: Any, x1: Any, x2: Any) -> Symbol:
        dtype = self.result_type(x1, x2)
        names = [
            self.asarray(condition, np.dtype(bool)).name,
            *(self.asarray(x, dtype).name for x in (x1, x2)),
        ]
        return self.define("{} ? {} : {}".format(*names), dtype)

    def result_type(self, *operands: Any) -> DType:
        return np.result_type(*[getattr(x, "dtype", x) for x in operands])

    def broadcast_arrays(self, *symbols: Symbol) -> tuple[Symbol, ...]:
        return symbols

    def empty_like(self, x: Symbol) -> Symbol:
        return Symbol(self, x.name, x.dtype)
