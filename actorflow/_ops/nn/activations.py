"""Activations: elementwise ops, whose kernels also finish a block of a convolution or a dense layer.

Every kernel allows `out` to be its operand. None uses `where`, which costs ten arithmetic passes.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from actorflow._ops.nn.checks import float_dtype, real_dtype, working_dtype
from actorflow._ops.shapes import broadcast, operand_shape
from actorflow._ops.spec import Array, DType, Spec
from actorflow._ops.table import Op

_SELU_SCALE = 1.0507009873554805
_SELU_ALPHA = 1.6732632423543772
_SHORT = 2048  # elements, below which `clip`'s Python costs more than its faster loop saves
_ERFC_DEGREES = {4: 9, 8: 24}  # by item size


def _real_rule(x: Any) -> Spec:
    return Spec(real_dtype(x), operand_shape(x))


def _float_rule(x: Any, **_: bool) -> Spec:
    return Spec(float_dtype(x), operand_shape(x))


def _sloped_rule(x: Any, slope: Any) -> Spec:
    return Spec(float_dtype(x, slope), broadcast(operand_shape(x), operand_shape(slope)))


def relu(xp: Any, x: Array, out: Array = None) -> Array:
    # Against a scalar, `clip` has a vectorised loop and `maximum` has none.
    if getattr(x, "size", 1) > _SHORT and x.dtype.kind == "f":
        return x.clip(0.0, math.inf, out=out)
    return xp.maximum(0, x, out=out)  # in this order, -0.0 comes out as it does from `clip`


def _relu6(xp: Any, x: Array, out: Array = None) -> Array:
    return xp.asarray(x).clip(0, 6, out=out)


def _negative_part(xp: Any, x: Array) -> Array:
    if getattr(x, "size", 1) > _SHORT and x.dtype.kind == "f":
        return x.clip(-math.inf, 0.0)
    return xp.minimum(0, x)


def leaky_relu(xp: Any, x: Array, slope: Array, out: Array = None) -> Array:
    if type(slope) is float and 1e-7 < slope <= 1:
        return xp.maximum(x, xp.multiply(x, slope), out=out)
    x = xp.asarray(x, xp.result_type(x, slope))
    below = _negative_part(xp, x) * slope
    return xp.add(relu(xp, x), below, out=out)


def _elu(xp: Any, x: Array, alpha: Array = 1.0, out: Array = None) -> Array:
    x = xp.asarray(x, xp.result_type(x, alpha))
    below = xp.expm1(_negative_part(xp, x)) * alpha
    return xp.add(relu(xp, x), below, out=out)


def _selu(xp: Any, x: Array, out: Array = None) -> Array:
    return xp.multiply(_elu(xp, x, _SELU_ALPHA), _SELU_SCALE, out=out)


def _one_plus_exp_of_minus(xp: Any, x: Array) -> Array:
    total = xp.exp(xp.negative(x))
    total += 1.0
    return total


def _sigmoid(xp: Any, x: Array, out: Array = None) -> Array:
    # Not through tanh, which is quicker but keeps no digits of a small result.
    return xp.reciprocal(_one_plus_exp_of_minus(xp, x), out=out)


def _silu(xp: Any, x: Array, out: Array = None) -> Array:
    return xp.divide(x, _one_plus_exp_of_minus(xp, x), out=out)


def _tanh(xp: Any, x: Array, out: Array = None) -> Array:
    return xp.tanh(x, out=out)


def _softplus(xp: Any, x: Array, out: Array = None) -> Array:
    tail = xp.log1p(xp.exp(-xp.abs(x)))
    return xp.add(relu(xp, x), tail, out=out)


def _log_sigmoid(xp: Any, x: Array, out: Array = None) -> Array:
    return xp.negative(_softplus(xp, xp.negative(x)), out=out)


def _softsign(xp: Any, x: Array, out: Array = None) -> Array:
    return xp.divide(x, xp.abs(x) + 1.0, out=out)


def _mish(xp: Any, x: Array, out: Array = None) -> Array:
    return xp.multiply(x, xp.tanh(_softplus(xp, x)), out=out)


def _hard_sigmoid(xp: Any, x: Array, out: Array = None) -> Array:
    return xp.divide(_relu6(xp, xp.add(x, 3.0)), 6.0, out=out)


def _hard_silu(xp: Any, x: Array, out: Array = None) -> Array:
    return xp.multiply(x, _hard_sigmoid(xp, x), out=out)


@functools.cache
def _erfc_polynomial(degree: int) -> list[float]:
    """Coefficients of `exp(z * z) * erfc(z) / t` in `u = 2t - 1`, where `t = 3 / (3 + z)`, highest first.

    The function is smooth over all of z >= 0, so interpolating it at Chebyshev points converges fast.
    """

    def scaled_erfc(u: float) -> float:
        t = (u + 1) / 2
        z = 3 / t - 3
        if z < 2:
            return math.exp(z * z) * math.erfc(z) / t
        fraction = z  # Laplace's continued fraction, which does not overflow
        for k in range(200, 0, -1):
            fraction = z + k / 2 / fraction
        return 1 / (math.sqrt(math.pi) * fraction * t)

    chebyshev: Any = np.polynomial.chebyshev
    series = chebyshev.chebinterpolate(np.vectorize(scaled_erfc), degree)
    return [float(c) for c in chebyshev.cheb2poly(series)[::-1]]


def normal_tail(xp: Any, x: Array, dtype: DType) -> Array:
    """The chance that a standard normal exceeds `x`, which is not negative."""
    t = 3.0 / (3.0 + x * math.sqrt(0.5))
    u = t + t - 1.0
    first, second, *rest = _erfc_polynomial(_ERFC_DEGREES.get(dtype.itemsize, _ERFC_DEGREES[8]))
    total = u * first + second
    for coefficient in rest:
        total *= u
        total += coefficient
    return total * t * 0.5 * xp.exp(x * x * -0.5)


def _gelu(xp: Any, x: Array, approximate: bool = False, out: Array = None) -> Array:
    dtype = xp.result_type(x)
    wide = xp.asarray(x, working_dtype(dtype))
    if approximate:
        inner = wide * (wide * wide * 0.044715 + 1.0) * math.sqrt(8 / math.pi)
        result = xp.divide(wide, _one_plus_exp_of_minus(xp, inner), out=out)
    else:
        size = xp.abs(wide).clip(0.0, 40.0)  # the tail is 0 by then, and infinity times 0 is not
        result = xp.subtract(relu(xp, wide), size * normal_tail(xp, size, wide.dtype), out=out)
    return result.astype(dtype, copy=False)


def _activation(name: str, rule: Callable[..., Spec], kernel: Callable[..., Array], *attrs: str) -> Op:
    return Op(name, rule, kernel, attrs, takes_out=True, elementwise=True)


RELU = _activation("relu", _real_rule, relu)
RELU6 = _activation("relu6", _real_rule, _relu6)
LEAKY_RELU = _activation("leaky_relu", _sloped_rule, leaky_relu)
ELU = _activation("elu", _sloped_rule, _elu)
SELU = _activation("selu", _float_rule, _selu)
SIGMOID = _activation("sigmoid", _float_rule, _sigmoid)
LOG_SIGMOID = _activation("log_sigmoid", _float_rule, _log_sigmoid)
HARD_SIGMOID = _activation("hard_sigmoid", _float_rule, _hard_sigmoid)
SILU = _activation("silu", _float_rule, _silu)
HARD_SILU = _activation("hard_silu", _float_rule, _hard_silu)
SOFTPLUS = _activation("softplus", _float_rule, _softplus)
SOFTSIGN = _activation("softsign", _float_rule, _softsign)
MISH = _activation("mish", _float_rule, _mish)
GELU = _activation("gelu", _float_rule, _gelu, "approximate")

FUSIBLE: dict[str, Callable[..., Array]] = {
    "elu": _elu,
    "gelu": _gelu,
    "hard_sigmoid": _hard_sigmoid,
    "hard_silu": _hard_silu,
    "mish": _mish,
    "relu": relu,
    "relu6": _relu6,
    "selu": _selu,
    "sigmoid": _sigmoid,
    "silu": _silu,
    "softplus": _softplus,
    "softsign": _softsign,
    "tanh": _tanh,
}
"""What a layer's `activation` attr may name: each is the op of that name, with its default settings."""
