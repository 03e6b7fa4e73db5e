"""NumPy's ufuncs of one operand. Each writes to `out` if that is given, and returns it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from actorflow._array.dispatch import apply
from actorflow._array.mutation import into
from actorflow._ops import elementwise as ops

if TYPE_CHECKING:
    from actorflow._array.arguments import TensorLike
    from actorflow._array.tensor import Tensor


def abs(x: TensorLike, /, out: Tensor | None = None) -> Tensor:
    """The absolute value, which for a complex number is its magnitude."""
    return into(out, apply(ops.ABS, (x,)))


def acos(x: TensorLike, /, out: Tensor | None = None) -> Tensor:
    """The inverse cosine, in radians."""
    return into(out, apply(ops.ACOS, (x,)))


def acosh(x: TensorLike, /, out: Tensor | None = None) -> Tensor:
    """The inverse hyperbolic cosine."""
    return into(out, apply(ops.ACOSH, (x,)))


def asin(x: TensorLike, /, out: Tensor | None = None) -> Tensor:
    """The inverse sine, in radians."""
    return into(out, apply(ops.ASIN, (x,)))


def asinh(x: TensorLike, /, out: Tensor | None = None) -> Tensor:
    """The inverse hyperbolic sine."""
    return into(out, apply(ops.ASINH, (x,)))


def atan(x: TensorLike, /, out: Tensor | None = None) -> Tensor:
    """The inverse tangent, in radians."""
    return into(out, apply(ops.ATAN, (x,)))


def atanh(x: TensorLike, /, out: Tensor | None = None) -> Tensor:
    """The inverse hyperbolic tangent."""
    return into(out, apply(ops.ATANH, (x,)))


def bitwise_invert(x: TensorLike, /, out: Tensor | None = None) -> Tensor:
    """`~x`."""
    return into(out, apply(ops.BITWISE_INVERT, (x,)))


def cbrt(x: TensorLike, /, out: Tensor | None = None) -> Tensor:
    """The real cube root."""
    return into(out, apply(ops.CBRT, (x,)))


def ceil(x: TensorLike, /, out: Tensor | None = None) -> Tensor:
    """The least whole number that is not below `x`."""
    return into(out, apply(ops.CEIL, (x,)))


def conj(x: TensorLike, /, out: Tensor | None = None) -> Tensor:
    """The complex conjugate."""
    return into(out, apply(ops.CONJ, (x,)))


def cos(x: TensorLike, /, out: Tensor | None = None) -> Tensor:
    """The cosine of `x` radians."""
    return into(out, apply(ops.COS, (x,)))


def cosh(x: TensorLike, /, out: Tensor | None = None) -> Tensor:
    """The hyperbolic cosine."""
    return into(out, apply(ops.COSH, (x,)))


def deg2rad(x: TensorLike, /, out: Tensor | None = None) -> Tensor:
    """`x` degrees in radians."""
    return into(out, apply(ops.DEG2RAD, (x,)))


def exp(x: TensorLike, /, out: Tensor | None = None) -> Tensor:
    """`e ** x`."""
    return into(out, apply(ops.EXP, (x,)))


def exp2(x: TensorLike, /, out: Tensor | None = None) -> Tensor:
    """`2 ** x`."""
    return into(out, apply(ops.EXP2, (x,)))


def expm1(x: TensorLike, /, out: Tensor | None = None) -> Tensor:
    """`exp(x) - 1`, accurate near zero."""
    return into(out, apply(ops.EXPM1, (x,)))


def floor(x: TensorLike, /, out: Tensor | None = None) -> Tensor:
    """The greatest whole number that is not above `x`."""
    return into(out, apply(ops.FLOOR, (x,)))


def isfinite(x: TensorLike, /, out: Tensor | None = None) -> Tensor:
    """Whether `x` is neither infinite nor NaN."""
    return into(out, apply(ops.ISFINITE, (x,)))


def isinf(x: TensorLike, /, out: Tensor | None = None) -> Tensor:
    """Whether `x` is infinite, with either sign."""
    return into(out, apply(ops.ISINF, (x,)))


def isnan(x: TensorLike, /, out: Tensor | None = None) -> Tensor:
    """Whether `x` is NaN."""
    return into(out, apply(ops.ISNAN, (x,)))


def log(x: TensorLike, /, out: Tensor | None = None) -> Tensor:
    """The natural logarithm."""
    return into(out, apply(ops.LOG, (x,)))


def log10(x: TensorLike, /, out: Tensor | None = None) -> Tensor:
    """The logarithm to base 10."""
    return into(out, apply(ops.LOG10, (x,)))


def log1p(x: TensorLike, /, out: Tensor | None = None) -> Tensor:
    """`log(1 + x)`, accurate near zero."""
    return into(out, apply(ops.LOG1P, (x,)))


def log2(x: TensorLike, /, out: Tensor | None = None) -> Tensor:
    """The logarithm to base 2."""
    return into(out, apply(ops.LOG2, (x,)))


def logical_not(x: TensorLike, /, out: Tensor | None = None) -> Tensor:
    """Whether `x` is false or zero."""
    return into(out, apply(ops.LOGICAL_NOT, (x,)))


def negative(x: TensorLike, /, out: Tensor | None = None) -> Tensor:
    """`-x`."""
    return into(out, apply(ops.NEGATIVE, (x,)))


def positive(x: TensorLike, /, out: Tensor | None = None) -> Tensor:
    """`+x`."""
    return into(out, apply(ops.POSITIVE, (x,)))


def rad2deg(x: TensorLike, /, out: Tensor | None = None) -> Tensor:
    """`x` radians in degrees."""
    return into(out, apply(ops.RAD2DEG, (x,)))


def reciprocal(x: TensorLike, /, out: Tensor | None = None) -> Tensor:
    """`1 / x` in the dtype of `x`, so truncated for integers."""
    return into(out, apply(ops.RECIPROCAL, (x,)))


def rint(x: TensorLike, /, out: Tensor | None = None) -> Tensor:
    """The nearest whole number as a float, with halves going to the even one."""
    return into(out, apply(ops.RINT, (x,)))


def sign(x: TensorLike, /, out: Tensor | None = None) -> Tensor:
    """-1, 0 or 1 by the sign of `x`; `x / abs(x)` for a complex number."""
    return into(out, apply(ops.SIGN, (x,)))


def signbit(x: TensorLike, /, out: Tensor | None = None) -> Tensor:
    """Whether the sign bit is set, as it is in `-0.0`."""
    return into(out, apply(ops.SIGNBIT, (x,)))


def sin(x: TensorLike, /, out: Tensor | None = None) -> Tensor:
    """The sine of `x` radians."""
    return into(out, apply(ops.SIN, (x,)))


def sinh(x: TensorLike, /, out: Tensor | None = None) -> Tensor:
    """The hyperbolic sine."""
    return into(out, apply(ops.SINH, (x,)))


def sqrt(x: TensorLike, /, out: Tensor | None = None) -> Tensor:
    """The principal square root."""
    return into(out, apply(ops.SQRT, (x,)))


def square(x: TensorLike, /, out: Tensor | None = None) -> Tensor:
    """`x * x`."""
    return into(out, apply(ops.SQUARE, (x,)))


def tan(x: TensorLike, /, out: Tensor | None = None) -> Tensor:
    """The tangent of `x` radians."""
    return into(out, apply(ops.TAN, (x,)))


def tanh(x: TensorLike, /, out: Tensor | None = None) -> Tensor:
    """The hyperbolic tangent."""
    return into(out, apply(ops.TANH, (x,)))


def trunc(x: TensorLike, /, out: Tensor | None = None) -> Tensor:
    """`x` without its fraction."""
    return into(out, apply(ops.TRUNC, (x,)))
