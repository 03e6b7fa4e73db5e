"""Rules for random draws. TensorFlow has the distributions, but cannot repeat the numbers of a seed."""

from __future__ import annotations

from typing import Any

import numpy as np

from actorflow._ops.spec import DType
from actorflow._tf.export import common
from actorflow._tf.export.builder import Builder, Value, exports
from actorflow.errors import UnimplementedError

Size = tuple[int, ...] | None

_STANDARD = {
    "random_uniform": "RandomUniform",
    "random_normal": "RandomStandardNormal",
    "random_truncated_normal": "TruncatedNormal",
}


def _refuse_seed(key: Any) -> None:
    if key != ():
        raise UnimplementedError(
            "TensorFlow would draw other numbers from this seed; use a generator without one"
        )


def _parameters(out: Builder, key: Any, operands: tuple[Any, ...], shape: Size, dtype: Any) -> list[Value]:
    """The shape of the draw, and then the parameters."""
    _refuse_seed(key)
    values = [out.cast(x, dtype) for x in operands]
    size = (
        common.common_shape(out, [out.op("Shape", x) for x in values]) if shape is None else out.vector(shape)
    )
    return [size, *values]


def _gamma(out: Builder, size: Value, alpha: Value) -> Value:
    return out.op("RandomGamma", [], out.op("BroadcastTo", alpha, size))


@exports(" ".join(_STANDARD))
def shifted_and_scaled(out: Builder, key: Any, *operands: Any, shape: Size, dtype: DType) -> Value:
    size, start, scale = _parameters(out, key, operands, shape, dtype)
    if out.op_name == "random_uniform":
        scale = out.op("Sub", scale, start)
    return out.op("AddV2", out.op("Mul", out.op(_STANDARD[out.op_name], size, dtype=dtype), scale), start)


@exports("random_gamma random_exponential")
def gamma(out: Builder, key: Any, *operands: Any, shape: Size, dtype: DType) -> Value:
    size, alpha, scale = _parameters(out, key, (1, *operands)[-2:], shape, dtype)
    return out.op("Mul", _gamma(out, size, alpha), scale)


@exports("random_beta")
def beta(out: Builder, key: Any, *operands: Any, shape: Size, dtype: DType) -> Value:
    size, a, b = _parameters(out, key, operands, shape, np.float64)
    first = _gamma(out, size, a)
    return out.op("RealDiv", first, out.op("AddV2", first, _gamma(out, size, b)))


@exports("random_poisson")
def poisson(out: Builder, key: Any, *operands: Any, shape: Size, dtype: DType) -> Value:
    size, rate = _parameters(out, key, operands, shape, np.float64)
    return out.op("RandomPoissonV2", [], out.op("BroadcastTo", rate, size))


@exports("random_integers random_closed_integers")
def integers(out: Builder, key: Any, *operands: Any, shape: Size, dtype: DType) -> Value:
    if dtype == np.uint64 or any(
        common.tensor(out, x).ndim or (type(x) is int and x >= 2**63 - 1) for x in operands
    ):
        raise UnimplementedError("TensorFlow draws integers only between two scalars within int64")
    size, low, high = _parameters(out, key, operands, shape, np.int64)
    return out.op("RandomUniformInt", size, low, out.op("AddV2", high, int("closed" in out.op_name)))


@exports("random_permutation")
def permutation(out: Builder, key: Any, x: Value, axis: int) -> Value:
    _refuse_seed(key)
    return out.op("GatherV2", x, out.op("RandomShuffle", out.op("Range", 0, out.dim(x, axis), 1)), axis)


@exports("random_categorical")
def categorical(out: Builder, key: Any, logits: Value, count: int, dtype: DType) -> Value:
    _refuse_seed(key)
    rows = out.op("Reshape", out.cast(logits, np.float64), out.vector([-1, out.dim(logits, -1)]))
    shape = out.vector([*(out.dim(logits, axis) for axis in range(logits.ndim - 1)), count])
    return out.op("Reshape", out.op("Multinomial", rows, count), shape)
