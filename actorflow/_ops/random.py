"""Random numbers.

The first operand of each op is its key, a `Literal` or a tensor of integers. The same key gives the same
numbers, and different keys give independent ones. An empty key gives new numbers each time that the op
runs. No op keeps any state, so no draw depends on when another one ran.

The other operands are the distribution's parameters. They broadcast to the attr `shape`, or against each
other where that is None.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from actorflow._ops.shapes import broadcast, check_fits, checked, operand_spec, same_dim
from actorflow._ops.spec import Array, DType, Scalar, Spec
from actorflow._ops.table import Op

Size = tuple[int, ...]

_KINDS = {"f": "a real floating", "biu": "an integer", "iu": "an integer", "iuf": "an integer or a real"}
_TRUNCATION = 2  # standard deviations
_HALF_STEPS = 2048  # the multiples of 1/2048 below 1 are all exact in float16


def _generator(xp: Any, key: Any) -> Any:
    words = key if isinstance(key, tuple) else (key,) if isinstance(key, int) else key.ravel().tolist()
    # Negative words, which TensorFlow's seeds may be, count as their two's complement.
    return xp.random.default_rng([word % 2**64 for word in words] or None)


def _check_key(key: Any) -> None:
    if isinstance(key, float | complex) or (isinstance(key, Spec) and key.dtype.kind not in "iu"):
        raise TypeError("the key must be integers")


def _draw_rule(kinds: str, key: Any, *parameters: Spec | Scalar, shape: Size | None, dtype: DType) -> Spec:
    _check_key(key)
    if dtype.kind not in kinds or dtype.itemsize > 8:
        raise TypeError(f"dtype must be {_KINDS[kinds]} type of at most 64 bits")
    # An int has no dtype to check, and as an upper bound it may be 2**64.
    specs = [operand_spec(parameter) for parameter in parameters if type(parameter) is not int]
    if any(spec.dtype.kind == "c" for spec in specs):
        raise TypeError("the parameters must be real")
    joint = broadcast(*(spec.shape for spec in specs))
    if shape is None:
        return Spec(dtype, joint)
    check_fits(joint, checked(shape))
    return Spec(dtype, shape)


def _draw(
    sample: Callable[..., Array], xp: Any, key: Any, *parameters: Array, shape: Size | None, dtype: DType
) -> Array:
    if shape is None:
        shape = np.broadcast_shapes(*(getattr(parameter, "shape", ()) for parameter in parameters))
    return sample(xp, _generator(xp, key), shape, dtype, *parameters).astype(dtype, copy=False)


def _distribution(name: str, kinds: str, sample: Callable[..., Array]) -> Op:
    """The op for `sample(xp, generator, shape, dtype, *parameters)`, with a result of one of `kinds`."""
    rule, kernel = functools.partial(_draw_rule, kinds), functools.partial(_draw, sample)
    return Op(f"random_{name}", rule, kernel, ("shape", "dtype"), pure=False)


def _precision(dtype: DType) -> DType:
    return np.promote_types(dtype, np.float32)


def _rescale(xp: Any, values: Array, loc: Array, scale: Array, what: str = "scale") -> Array:
    """`loc + scale * values` in place, without a pass for a parameter that changes nothing."""
    is_number = type(scale) in (int, float)
    if scale < 0 if is_number else xp.any(xp.asarray(scale) < 0):
        raise ValueError(f"{what} must not be negative")
    if not (is_number and scale == 1):
        values *= scale
    if not (type(loc) in (int, float) and loc == 0):
        values += loc
    return values


def _uniform(xp: Any, generator: Any, shape: Size, dtype: DType, low: Array, high: Array) -> Array:
    if dtype == np.float16:  # rounding a wider float could give 1.0
        unit = xp.asarray(generator.integers(0, _HALF_STEPS, shape) / _HALF_STEPS)
    else:
        unit = generator.random(shape, dtype)
    return _rescale(xp, unit, low, high * 1.0 - low, "high - low")


def _normal(xp: Any, generator: Any, shape: Size, dtype: DType, loc: Array, scale: Array) -> Array:
    return _rescale(xp, generator.standard_normal(shape, _precision(dtype)), loc, scale)


def _truncated_normal(xp: Any, generator: Any, shape: Size, dtype: DType, loc: Array, scale: Array) -> Array:
    values = generator.standard_normal(shape, _precision(dtype))
    flat = values.reshape(-1)
    outside = xp.flatnonzero(abs(flat) >= _TRUNCATION)
    while outside.size:
        flat[outside] = again = generator.standard_normal(outside.size, flat.dtype)
        outside = outside[abs(again) >= _TRUNCATION]
    return _rescale(xp, values, loc, scale)


def _exponential(xp: Any, generator: Any, shape: Size, dtype: DType, scale: Array) -> Array:
    return _rescale(xp, generator.standard_exponential(shape, _precision(dtype)), 0, scale)


def _gamma(xp: Any, generator: Any, shape: Size, dtype: DType, alpha: Array, scale: Array) -> Array:
    precision = _precision(dtype)
    return _rescale(xp, generator.standard_gamma(xp.asarray(alpha, precision), shape, precision), 0, scale)


def _beta(xp: Any, generator: Any, shape: Size, dtype: DType, a: Array, b: Array) -> Array:
    return generator.beta(a, b, shape)


def _integers(xp: Any, generator: Any, shape: Size, dtype: DType, low: Array, high: Array) -> Array:
    return generator.integers(low, high, shape, dtype)


def _closed_integers(xp: Any, generator: Any, shape: Size, dtype: DType, low: Array, high: Array) -> Array:
    return generator.integers(low, high, shape, dtype, endpoint=True)


def _counts(counts: Array, dtype: DType) -> Array:
    if dtype.kind != "f" and dtype.itemsize < 8 and counts.size and counts.max() > np.iinfo(dtype).max:
        raise OverflowError(f"a count of {counts.max()} does not fit {dtype}")
    return counts


def _poisson(xp: Any, generator: Any, shape: Size, dtype: DType, lam: Array) -> Array:
    return _counts(generator.poisson(lam, shape), dtype)


def _binomial(xp: Any, generator: Any, shape: Size, dtype: DType, n: Array, p: Array) -> Array:
    return generator.binomial(n, p, shape)


def _permutation_rule(key: Any, x: Spec | Scalar, axis: int) -> Spec:
    _check_key(key)
    x = operand_spec(x)
    normalize_axis_index(axis, x.ndim)
    return x


def _permutation(xp: Any, key: Any, x: Array, axis: int) -> Array:
    # CuPy's generator cannot shuffle, so the order always comes from NumPy's.
    order = _generator(np, key).permutation(x.shape[axis])
    return xp.take(x, xp.asarray(order), axis)


def _choice_rule(key: Any, *p: Spec | Scalar, n: int, shape: Size, replace: bool) -> Spec:
    for weights in map(operand_spec, p):
        if weights.ndim != 1 or weights.dtype.kind == "c":
            raise ValueError("p must be a vector of probabilities")
        same_dim("the lengths of the population and of p", n, weights.shape[0])
    if n < 0:
        raise ValueError("the population's size must not be negative")
    return _draw_rule("iu", key, shape=shape, dtype=np.dtype(np.int64))


def _choice(xp: Any, key: Any, *p: Array, n: int, shape: Size, replace: bool) -> Array:
    weights = None if not p else p[0] if xp is np else p[0].get()
    generator = _generator(np, key)
    return xp.asarray(generator.choice(n, shape, replace, weights), np.int64)


def _categorical_rule(key: Any, logits: Spec | Scalar, count: int, dtype: DType) -> Spec:
    logits = operand_spec(logits)
    if not logits.ndim or logits.shape[-1] == 0 or logits.dtype.kind == "c":
        raise ValueError("logits must be real, with at least one class along the last axis")
    _draw_rule("iu", key, shape=(count,), dtype=dtype)
    return Spec(dtype, (*logits.shape[:-1], count))


def _categorical(xp: Any, key: Any, logits: Array, count: int, dtype: DType) -> Array:
    classes = logits.shape[-1]
    if classes - 1 > np.iinfo(dtype).max:
        raise OverflowError(f"{classes} classes do not fit {dtype}")
    logits = logits.astype(np.float64, copy=False)
    largest = logits.max(-1, keepdims=True)
    if not xp.isfinite(largest).all():
        raise ValueError("each row of logits needs a finite value, and may hold neither NaN nor +inf")
    bounds = xp.cumsum(xp.exp(logits - largest), -1)
    points = _generator(xp, key).random((*logits.shape[:-1], count)) * bounds[..., -1:]
    # A binary search in all rows at once, for the number of bounds that each point has reached.
    found = xp.zeros(points.shape, np.intp)
    for bit in reversed(range((classes - 1).bit_length())):
        ahead = xp.minimum(found + (1 << bit), classes - 1)
        found = xp.where(xp.take_along_axis(bounds, ahead - 1, -1) <= points, ahead, found)
    return found.astype(dtype, copy=False)


UNIFORM = _distribution("uniform", "f", _uniform)
NORMAL = _distribution("normal", "f", _normal)
TRUNCATED_NORMAL = _distribution("truncated_normal", "f", _truncated_normal)
EXPONENTIAL = _distribution("exponential", "f", _exponential)
GAMMA = _distribution("gamma", "f", _gamma)
BETA = _distribution("beta", "f", _beta)
INTEGERS = _distribution("integers", "biu", _integers)
CLOSED_INTEGERS = _distribution("closed_integers", "biu", _closed_integers)
POISSON = _distribution("poisson", "iuf", _poisson)
BINOMIAL = _distribution("binomial", "iu", _binomial)
PERMUTATION = Op("random_permutation", _permutation_rule, _permutation, ("axis",), pure=False)
CHOICE = Op("random_choice", _choice_rule, _choice, ("n", "shape", "replace"), pure=False)
CATEGORICAL = Op("random_categorical", _categorical_rule, _categorical, ("count", "dtype"), pure=False)
