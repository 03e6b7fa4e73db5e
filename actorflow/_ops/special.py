"""Special functions of real floats, which NumPy lacks. Outside its domain a function gives NaN.

All but the error functions compute in double precision, whatever the dtype.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from actorflow._ops.nn.activations import normal_tail
from actorflow._ops.shapes import broadcast
from actorflow._ops.spec import Array, Scalar, Spec
from actorflow._ops.table import Op

_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510)  # B2, B4...
_SHIFT = 12  # steps of a recurrence, after which the asymptotic series are exact to a rounding
_EPSILON = 2e-16
_TINY = 1e-300
_MAX_TERMS = 50_000
_NEARLY_NORMAL = 1e7  # the shape from which a gamma's cube root is normal to 1e-9, and the series too long
_BESSEL_SPLIT = 20.0


def _horner(coefficients: list[float], x: Array) -> Array:
    """The polynomial with these coefficients, lowest first."""
    total = x * coefficients[-1] + coefficients[-2]
    for coefficient in coefficients[-3::-1]:
        total *= x
        total += coefficient
    return total


def _erfc(xp: Any, x: Array) -> Array:
    tail = 2 * normal_tail(xp, abs(x) * math.sqrt(2), x.dtype)
    return xp.where(x < 0, 2 - tail, tail)


def _erf(xp: Any, x: Array) -> Array:
    # Near zero `1 - erfc` keeps no digits, and the Taylor series needs few terms.
    terms = range(5 if x.dtype.itemsize < 8 else 10)
    taylor = [2 / math.sqrt(math.pi) * (-1) ** n / (math.factorial(n) * (2 * n + 1)) for n in terms]
    size = abs(x)
    far = 1 - 2 * normal_tail(xp, size * math.sqrt(2), x.dtype)
    return xp.where(size < 0.3, x * _horner(taylor, x * x), xp.copysign(far, x))


def _invert_erf(xp: Any, inside: Array, outside: Array) -> Array:
    """The z >= 0 with `erf(z) = inside` and `erfc(z) = outside`. The smaller of the two has the digits."""
    bound = xp.sqrt(-xp.log(outside))
    z = xp.where(inside < 0.5, inside * 0.9, bound - xp.log(0.9 + 1.77 * bound) / (1 + 2 * bound))
    for _ in range(5):  # Halley's method
        miss = xp.where(inside < 0.5, _erf(xp, z) - inside, outside - _erfc(xp, z))
        step = miss * xp.exp(z * z / 2) * xp.exp(z * z / 2) * (math.sqrt(math.pi) / 2)
        z = z - step / (1 + z * step)
    return xp.where(outside == 0, math.inf, z)


def _erfinv(xp: Any, x: Array) -> Array:
    return xp.copysign(_invert_erf(xp, abs(x), 1 - abs(x)), x)


def _ndtri(xp: Any, p: Array) -> Array:
    z = _invert_erf(xp, abs(2 * p - 1), 2 * xp.minimum(p, 1 - p))
    return xp.copysign(z * math.sqrt(2), p - 0.5)


def _lgamma(xp: Any, x: Array) -> Array:
    reflected = xp.where(x < 0, 1 - x, x)
    near = xp.minimum(reflected, _SHIFT)
    z = xp.where(reflected < _SHIFT, reflected + _SHIFT, reflected)
    series = _horner([b / (2 * k * (2 * k - 1)) for k, b in enumerate(_BERNOULLI, 1)], 1 / (z * z)) / z
    result = (z - 0.5) * (xp.log(z) - 1) + (math.log(2 * math.pi) - 1) / 2 + series
    result -= xp.where(reflected < _SHIFT, xp.log(math.prod(near + k for k in range(_SHIFT))), 0)
    result = xp.where(x < 0, xp.log(math.pi / abs(xp.sin(math.pi * (x - xp.rint(x))))) - result, result)
    return xp.where(xp.isinf(x), math.inf, xp.where((x == 1) | (x == 2), 0, result))


def _digamma(xp: Any, x: Array) -> Array:
    reflected = xp.where(x <= 0, 1 - x, x)
    z = reflected + _SHIFT
    series = _horner([0, *(b / (2 * k) for k, b in enumerate(_BERNOULLI, 1))], 1 / (z * z))
    result = xp.log(z) - 0.5 / z - series - sum(1 / (reflected + k) for k in range(_SHIFT))
    offset = x - xp.rint(x)
    negative = xp.where(offset == 0, math.nan, result - math.pi / xp.tan(math.pi * offset))
    return xp.where(x == 0, -math.inf, xp.where(x < 0, negative, result))


def _zeta_of_positive(x: Array, q: Array) -> Array:
    """Hurwitz's zeta function, by the Euler-Maclaurin formula."""
    z = q + _SHIFT
    total = sum((q + k) ** -x for k in range(_SHIFT)) + z ** (1 - x) / (x - 1) + z**-x / 2
    term = z**-x * x / (2 * z)
    for k, bernoulli in enumerate(_BERNOULLI, 1):
        total += bernoulli * term
        term = term * (x + 2 * k - 1) * (x + 2 * k) / ((2 * k + 1) * (2 * k + 2) * z * z)
    return total


def _zeta(xp: Any, x: Array, q: Array) -> Array:
    whole = x == xp.floor(x)
    result = _zeta_of_positive(x, xp.where(q <= 0, q - xp.floor(q), q))
    if (q <= 0).any():
        # The terms with a negative base are, but for their sign, a stretch of another such series.
        below = _zeta_of_positive(x, xp.ceil(q) - q) - _zeta_of_positive(x, 1 - q)
        pole = xp.where(x % 2 == 0, math.inf, math.nan)
        negative = xp.where(q == xp.floor(q), pole, result + xp.where(x % 2 == 0, below, -below))
        result = xp.where(q <= 0, xp.where(whole, negative, math.nan), result)
    return xp.where(x < 1, math.nan, xp.where(x == 1, math.inf, result))


def _polygamma(xp: Any, n: Array, x: Array) -> Array:
    higher = xp.where(n % 2 == 1, 1, -1) * xp.exp(_lgamma(xp, n + 1)) * _zeta(xp, n + 1, x)
    return xp.where((n < 0) | (n != xp.floor(n)), math.nan, xp.where(n == 0, _digamma(xp, x), higher))


def _continued_fraction(xp: Any, first: Array, term: Callable[[int], tuple[Array, Array]]) -> Array:
    """`first + a1 / (b1 + a2 / (b2 + ...))`, where `term(n)` is `(an, bn)`, by Lentz's method."""

    def off_zero(x: Array) -> Array:
        return xp.where(abs(x) < _TINY, _TINY, x)

    value = upper = off_zero(first)
    lower = 0.0
    unsettled = xp.ones(value.shape, bool)
    for n in range(1, _MAX_TERMS):
        a, b = term(n)
        lower, upper = 1 / off_zero(b + a * lower), off_zero(b + a / upper)
        value = xp.where(unsettled, value * upper * lower, value)
        unsettled &= abs(upper * lower - 1) > _EPSILON * 2
        if not unsettled.any():
            return value
    return xp.where(unsettled, math.nan, value)


def _incomplete_gamma(xp: Any, a: Array, x: Array, upper: bool) -> Array:
    by_series, huge = x < a + 1, a > _NEARLY_NORMAL
    valid = (a > 0) & (x >= 0)
    # Each expansion gets harmless arguments where it is not the one that counts.
    small = xp.where(by_series & valid & ~huge, x, 0)
    large = xp.where(by_series | ~valid | huge, math.nan, x)
    term = total = 1 / a
    for n in range(1, _MAX_TERMS):
        term = term * small / (a + n)
        total = total + term
        if not (abs(term) > abs(total) * _EPSILON).any():
            break
    fraction = _continued_fraction(xp, large + 1 - a, lambda n: (n * (a - n), large + 2 * n + 1 - a))
    part = xp.exp(a * xp.log(x) - x - _lgamma(xp, a)) * xp.where(by_series, total, 1 / fraction)
    part = xp.where(xp.isinf(x), 0, part)
    result = xp.where(by_series == upper, 1 - part, part)
    score = (xp.cbrt(x / a) - 1 + 1 / (9 * a)) * xp.sqrt(4.5 * a)
    result = xp.where(huge, _erfc(xp, score if upper else -score) / 2, result)
    return xp.where(valid, result, math.nan if upper else xp.where(x == 0, 0, math.nan))


def _betainc(xp: Any, a: Array, b: Array, x: Array) -> Array:
    valid = (a > 0) & (b > 0) & (x >= 0) & (x <= 1)
    front = _lgamma(xp, a + b) - _lgamma(xp, a) - _lgamma(xp, b) + a * xp.log(x) + b * xp.log1p(-x)
    mirrored = x > (a + 1) / (a + b + 2)  # the fraction converges fast only below this
    p, q = xp.where(mirrored, b, a), xp.where(mirrored, a, b)
    y = xp.where(valid, xp.where(mirrored, 1 - x, x), math.nan)

    def term(n: int) -> tuple[Array, Array]:
        m = n // 2
        factor = -(p + m) * (p + q + m) if n % 2 else m * (q - m)
        return factor * y / ((p + n - 1) * (p + n)), 1.0

    part = xp.exp(front) / (p * _continued_fraction(xp, xp.ones_like(y), term))
    return xp.where(mirrored, 1 - part, part)


def _scaled_bessel(xp: Any, x: Array, order: int) -> Array:
    """`exp(-|x|)` times the modified Bessel function of the first kind."""
    size = abs(x)
    power = [1 / (math.factorial(k) * math.factorial(k + order)) for k in range(40)]
    near = _horner(power, x * x / 4) * (size / 2) ** order * xp.exp(-size)
    asymptotic = [1.0]
    for k in range(1, 30):
        asymptotic.append(asymptotic[-1] * ((2 * k - 1) ** 2 - 4 * order) / (8 * k))
    result = xp.where(size < _BESSEL_SPLIT, near, _horner(asymptotic, 1 / size) / xp.sqrt(2 * math.pi * size))
    return xp.copysign(result, x) if order else result


def _rule(*operands: Spec | Scalar) -> Spec:
    dtype = np.result_type(*[x.dtype if isinstance(x, Spec) else x for x in operands])
    if dtype.kind != "f":
        raise TypeError("the operands must be real floats")
    return Spec(dtype, broadcast(*[x.shape for x in operands if isinstance(x, Spec)]))


def _kernel(
    function: Callable[..., Array], least: str, xp: Any, *operands: Array, out: Array = None
) -> Array:
    dtype = np.result_type(*[getattr(x, "dtype", x) for x in operands])
    wide = xp.broadcast_arrays(*[xp.asarray(x, np.promote_types(dtype, least)) for x in operands])
    result = xp.asarray(function(xp, *wide))
    if out is None:
        return result.astype(dtype, copy=False)
    out[...] = result
    return out


def _declare(name: str, function: Callable[..., Array], least: str = "float64") -> Op:
    """The op for `function(xp, *arrays)`, whose arrays have one shape and at least the dtype `least`."""
    return Op(name, _rule, functools.partial(_kernel, function, least), takes_out=True, elementwise=True)


ERF = _declare("erf", _erf, "float32")
ERFC = _declare("erfc", _erfc, "float32")
ERFINV = _declare("erfinv", _erfinv)
NDTRI = _declare("ndtri", _ndtri)
LGAMMA = _declare("lgamma", _lgamma)
DIGAMMA = _declare("digamma", _digamma)
POLYGAMMA = _declare("polygamma", _polygamma)
ZETA = _declare("zeta", _zeta)
IGAMMA = _declare("igamma", functools.partial(_incomplete_gamma, upper=False))
IGAMMAC = _declare("igammac", functools.partial(_incomplete_gamma, upper=True))
BETAINC = _declare("betainc", _betainc)
BESSEL_I0E = _declare("bessel_i0e", functools.partial(_scaled_bessel, order=0))
BESSEL_I1E = _declare("bessel_i1e", functools.partial(_scaled_bessel, order=1))
