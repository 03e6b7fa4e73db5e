"""NumPy's ufuncs of two operands, which broadcast. Each writes to `out` if that is given, and returns it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from actorflow._array.dispatch import apply
from actorflow._array.mutation import into
from actorflow._ops import elementwise as ops

if TYPE_CHECKING:
    from actorflow._array.arguments import TensorLike
    from actorflow._array.tensor import Tensor


def add(x1: TensorLike, x2: TensorLike, /, out: Tensor | None = None) -> Tensor:
    """`x1 + x2`."""
    return into(out, apply(ops.ADD, (x1, x2)))


def atan2(x1: TensorLike, x2: TensorLike, /, out: Tensor | None = None) -> Tensor:
    """The angle of the point with ordinate `x1` and abscissa `x2`, from -pi to pi."""
    return into(out, apply(ops.ATAN2, (x1, x2)))


def bitwise_and(x1: TensorLike, x2: TensorLike, /, out: Tensor | None = None) -> Tensor:
    """`x1 & x2`."""
    return into(out, apply(ops.BITWISE_AND, (x1, x2)))


def bitwise_left_shift(x1: TensorLike, x2: TensorLike, /, out: Tensor | None = None) -> Tensor:
    """`x1 << x2`."""
    return into(out, apply(ops.BITWISE_LEFT_SHIFT, (x1, x2)))


def bitwise_or(x1: TensorLike, x2: TensorLike, /, out: Tensor | None = None) -> Tensor:
    """`x1 | x2`."""
    return into(out, apply(ops.BITWISE_OR, (x1, x2)))


def bitwise_right_shift(x1: TensorLike, x2: TensorLike, /, out: Tensor | None = None) -> Tensor:
    """`x1 >> x2`, keeping the sign."""
    return into(out, apply(ops.BITWISE_RIGHT_SHIFT, (x1, x2)))


def bitwise_xor(x1: TensorLike, x2: TensorLike, /, out: Tensor | None = None) -> Tensor:
    """`x1 ^ x2`."""
    return into(out, apply(ops.BITWISE_XOR, (x1, x2)))


def copysign(x1: TensorLike, x2: TensorLike, /, out: Tensor | None = None) -> Tensor:
    """The magnitude of `x1` with the sign of `x2`."""
    return into(out, apply(ops.COPYSIGN, (x1, x2)))


def divide(x1: TensorLike, x2: TensorLike, /, out: Tensor | None = None) -> Tensor:
    """`x1 / x2`, which is floating-point for integers too."""
    return into(out, apply(ops.DIVIDE, (x1, x2)))


def equal(x1: TensorLike, x2: TensorLike, /, out: Tensor | None = None) -> Tensor:
    """`x1 == x2`."""
    return into(out, apply(ops.EQUAL, (x1, x2)))


def floor_divide(x1: TensorLike, x2: TensorLike, /, out: Tensor | None = None) -> Tensor:
    """`x1 // x2`, except that with an infinite operand it is `x1 / x2`, as the standard asks."""
    return into(out, apply(ops.STANDARD_FLOOR_DIVIDE, (x1, x2)))


def fmax(x1: TensorLike, x2: TensorLike, /, out: Tensor | None = None) -> Tensor:
    """The greater of the two, where a NaN loses to a number."""
    return into(out, apply(ops.FMAX, (x1, x2)))


def fmin(x1: TensorLike, x2: TensorLike, /, out: Tensor | None = None) -> Tensor:
    """The lesser of the two, where a NaN loses to a number."""
    return into(out, apply(ops.FMIN, (x1, x2)))


def fmod(x1: TensorLike, x2: TensorLike, /, out: Tensor | None = None) -> Tensor:
    """The remainder of truncated division, which has the sign of `x1`."""
    return into(out, apply(ops.FMOD, (x1, x2)))


def greater(x1: TensorLike, x2: TensorLike, /, out: Tensor | None = None) -> Tensor:
    """`x1 > x2`."""
    return into(out, apply(ops.GREATER, (x1, x2)))


def greater_equal(x1: TensorLike, x2: TensorLike, /, out: Tensor | None = None) -> Tensor:
    """`x1 >= x2`."""
    return into(out, apply(ops.GREATER_EQUAL, (x1, x2)))


def hypot(x1: TensorLike, x2: TensorLike, /, out: Tensor | None = None) -> Tensor:
    """`sqrt(x1**2 + x2**2)`, without overflow on the way."""
    return into(out, apply(ops.HYPOT, (x1, x2)))


def less(x1: TensorLike, x2: TensorLike, /, out: Tensor | None = None) -> Tensor:
    """`x1 < x2`."""
    return into(out, apply(ops.LESS, (x1, x2)))


def less_equal(x1: TensorLike, x2: TensorLike, /, out: Tensor | None = None) -> Tensor:
    """`x1 <= x2`."""
    return into(out, apply(ops.LESS_EQUAL, (x1, x2)))


def logaddexp(x1: TensorLike, x2: TensorLike, /, out: Tensor | None = None) -> Tensor:
    """`log(exp(x1) + exp(x2))`, without overflow on the way."""
    return into(out, apply(ops.LOGADDEXP, (x1, x2)))


def logical_and(x1: TensorLike, x2: TensorLike, /, out: Tensor | None = None) -> Tensor:
    """Whether both are true."""
    return into(out, apply(ops.LOGICAL_AND, (x1, x2)))


def logical_or(x1: TensorLike, x2: TensorLike, /, out: Tensor | None = None) -> Tensor:
    """Whether either is true."""
    return into(out, apply(ops.LOGICAL_OR, (x1, x2)))


def logical_xor(x1: TensorLike, x2: TensorLike, /, out: Tensor | None = None) -> Tensor:
    """Whether exactly one is true."""
    return into(out, apply(ops.LOGICAL_XOR, (x1, x2)))


def maximum(x1: TensorLike, x2: TensorLike, /, out: Tensor | None = None) -> Tensor:
    """The greater of the two, or NaN if either is."""
    return into(out, apply(ops.MAXIMUM, (x1, x2)))


def minimum(x1: TensorLike, x2: TensorLike, /, out: Tensor | None = None) -> Tensor:
    """The lesser of the two, or NaN if either is."""
    return into(out, apply(ops.MINIMUM, (x1, x2)))


def multiply(x1: TensorLike, x2: TensorLike, /, out: Tensor | None = None) -> Tensor:
    """`x1 * x2`."""
    return into(out, apply(ops.MULTIPLY, (x1, x2)))


def nextafter(x1: TensorLike, x2: TensorLike, /, out: Tensor | None = None) -> Tensor:
    """The representable number next to `x1` in the direction of `x2`."""
    return into(out, apply(ops.NEXTAFTER, (x1, x2)))


def not_equal(x1: TensorLike, x2: TensorLike, /, out: Tensor | None = None) -> Tensor:
    """`x1 != x2`."""
    return into(out, apply(ops.NOT_EQUAL, (x1, x2)))


def pow(x1: TensorLike, x2: TensorLike, /, out: Tensor | None = None) -> Tensor:
    """`x1` to the power `x2`. An integer to a negative integer power is an error."""
    return into(out, apply(ops.POW, (x1, x2)))


def remainder(x1: TensorLike, x2: TensorLike, /, out: Tensor | None = None) -> Tensor:
    """`x1 % x2`, which has the sign of `x2`."""
    return into(out, apply(ops.REMAINDER, (x1, x2)))


def subtract(x1: TensorLike, x2: TensorLike, /, out: Tensor | None = None) -> Tensor:
    """`x1 - x2`."""
    return into(out, apply(ops.SUBTRACT, (x1, x2)))
