"""Functions that work element by element: the ufuncs of `unary` and `binary`, and the rest."""

# ruff: noqa: F403, F405

from __future__ import annotations

from typing import TYPE_CHECKING

from actorflow._array.arguments import as_int
from actorflow._array.binary import *
from actorflow._array.dispatch import apply
from actorflow._array.mutation import into
from actorflow._array.unary import *
from actorflow._ops import elementwise as ops
from actorflow._ops.reductions import ALLCLOSE, ARRAY_EQUAL, ISIN

if TYPE_CHECKING:
    from actorflow._array.arguments import TensorLike
    from actorflow._array.tensor import Tensor

__all__ = [
    "abs",
    "acos",
    "acosh",
    "add",
    "allclose",
    "array_equal",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "bitwise_and",
    "bitwise_invert",
    "bitwise_left_shift",
    "bitwise_or",
    "bitwise_right_shift",
    "bitwise_xor",
    "cbrt",
    "ceil",
    "clip",
    "conj",
    "copysign",
    "cos",
    "cosh",
    "deg2rad",
    "divide",
    "equal",
    "exp",
    "exp2",
    "expm1",
    "floor",
    "floor_divide",
    "fmax",
    "fmin",
    "fmod",
    "greater",
    "greater_equal",
    "hypot",
    "imag",
    "isclose",
    "isfinite",
    "isin",
    "isinf",
    "isnan",
    "less",
    "less_equal",
    "log",
    "log1p",
    "log2",
    "log10",
    "logaddexp",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "maximum",
    "minimum",
    "multiply",
    "nan_to_num",
    "negative",
    "nextafter",
    "not_equal",
    "positive",
    "pow",
    "rad2deg",
    "real",
    "reciprocal",
    "remainder",
    "rint",
    "round",
    "sign",
    "signbit",
    "sin",
    "sinh",
    "sqrt",
    "square",
    "subtract",
    "tan",
    "tanh",
    "trunc",
    "where",
]


def where(condition: TensorLike, x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """`x1` where `condition` is true and `x2` elsewhere. All three broadcast."""
    return apply(ops.WHERE, (condition, x1, x2))


def clip(
    x: TensorLike, /, min: TensorLike | None = None, max: TensorLike | None = None, out: Tensor | None = None
) -> Tensor:
    """`x` limited to the range from `min` to `max`. None leaves that side open."""
    if min is None:
        operands = (x,) if max is None else (x, max)
        return into(out, apply(ops.CLIP, operands, (False, max is not None)))
    return into(out, apply(ops.CLIP, (x, min) if max is None else (x, min, max), (True, max is not None)))


def round(x: TensorLike, /, decimals: int = 0, out: Tensor | None = None) -> Tensor:
    """`x` to `decimals` places, with halves going to the even digit."""
    return into(out, apply(ops.ROUND, (x,), (as_int(decimals),)))


def real(x: TensorLike, /) -> Tensor:
    """The real part, as a view."""
    return apply(ops.REAL, (x,))


def imag(x: TensorLike, /) -> Tensor:
    """The imaginary part: a view of a complex tensor, and zeros for any other."""
    return apply(ops.IMAG, (x,))


def nan_to_num(
    x: TensorLike, /, *, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None
) -> Tensor:
    """`x` with NaN and the infinities replaced, the latter by default with the dtype's extremes."""
    above = None if posinf is None else float(posinf).hex()
    below = None if neginf is None else float(neginf).hex()
    return apply(ops.NAN_TO_NUM, (x,), (float(nan).hex(), above, below))


def isclose(
    a: TensorLike, b: TensorLike, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: bool = False
) -> Tensor:
    """Whether `abs(a - b) <= atol + rtol * abs(b)`. Equal infinities are close."""
    return apply(ops.ISCLOSE, (a, b, rtol, atol), (bool(equal_nan),))


def isin(x1: TensorLike, x2: TensorLike, /, *, invert: bool = False) -> Tensor:
    """Whether each element of `x1` is among those of `x2`, or with `invert` whether it is not."""
    return apply(ISIN, (x1, x2), (bool(invert),))


def allclose(
    a: TensorLike, b: TensorLike, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: bool = False
) -> Tensor:
    """Whether `isclose` holds everywhere, as a 0-d tensor."""
    return apply(ALLCLOSE, (a, b, rtol, atol), (bool(equal_nan),))


def array_equal(a: TensorLike, b: TensorLike, equal_nan: bool = False) -> Tensor:
    """Whether the shapes and all the elements are equal, as a 0-d tensor."""
    return apply(ARRAY_EQUAL, (a, b), (bool(equal_nan),))
