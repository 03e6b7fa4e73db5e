"""Export rules for the activations, normalisation and selection of `af.nn`."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from actorflow._ops.nn.checks import working_dtype
from actorflow._ops.shapes import axes_of
from actorflow._ops.spec import DType
from actorflow._tf.export.builder import Builder, Value, exports
from actorflow.errors import UnimplementedError

_NAMESAKES = ("relu", "relu6", "selu", "sigmoid", "softplus", "softsign", "tanh")


def activated(out: Builder, name: str, x: Value, setting: Any = None) -> Value:
    """The activation `name` of `x`. `setting` is its slope, its alpha, or whether it is approximate."""
    op = out.op
    if name in _NAMESAKES:
        return op(name.title(), x)
    if name == "leaky_relu" and not isinstance(setting, Value) and x.dtype == np.float32:
        return op("LeakyRelu", x, alpha=float(setting))
    if name == "elu" and setting in (None, 1):
        return op("Elu", x)
    if name in ("leaky_relu", "elu"):
        below = op("Minimum", x, 0)
        below = op("Expm1", below) if name == "elu" else below
        return op("AddV2", op("Relu", x), op("Mul", below, setting))
    if name == "log_sigmoid":
        return op("Neg", op("Softplus", op("Neg", x)))
    if name == "hard_sigmoid":
        return op("RealDiv", op("Relu6", op("AddV2", x, 3)), 6)
    if name == "mish":
        gate = op("Tanh", op("Softplus", x))
    elif name != "gelu":
        gate = activated(out, name.replace("silu", "sigmoid"), x)
    elif setting:
        cubic = op("Mul", x, op("AddV2", op("Mul", op("Square", x), 0.044715), 1))
        gate = op("Sigmoid", op("Mul", cubic, math.sqrt(8 / math.pi)))
    else:
        gate = op("Mul", op("Erfc", op("Mul", x, -math.sqrt(0.5))), 0.5)
    return op("Mul", x, gate)


@exports("relu relu6 selu sigmoid log_sigmoid hard_sigmoid silu hard_silu softplus softsign mish gelu")
def activation(out: Builder, x: Any, approximate: bool = False) -> Value:
    return activated(out, out.op_name, out.cast(x, out.result.dtype), approximate)


@exports("leaky_relu elu")
def sloped_activation(out: Builder, x: Any, setting: Any) -> Value:
    dtype = out.result.dtype
    setting = out.cast(setting, dtype) if isinstance(setting, Value) else setting
    return activated(out, out.op_name, out.cast(x, dtype), setting)


def _along(out: Builder, op_type: str, x: Value, axis: int, *others: Any, **attrs: Any) -> list[Value]:
    """The outputs of an op type that works along the last axis, used along `axis`."""
    if axis == -1 or axis == x.ndim - 1:
        return out.ops(op_type, x, *others, **attrs)
    order = list(range(x.ndim))
    order[axis], order[-1] = order[-1], order[axis]
    results = out.ops(op_type, out.op("Transpose", x, order), *others, **attrs)
    return [out.op("Transpose", result, order) for result in results]


@exports("softmax log_softmax")
def softmax(out: Builder, x: Value, axis: int) -> Value:
    return _along(out, "Softmax" if out.op_name == "softmax" else "LogSoftmax", x, axis)[0]


@exports("top_k")
def top_k(out: Builder, x: Value, k: int, axis: int) -> list[Value]:
    return _along(out, "TopKV2", x, axis, k)


@exports("cross_entropy")
def cross_entropy(out: Builder, logits: Value, labels: Any) -> Value:
    logits, labels = out.promote(logits, labels)
    logs = out.op("LogSoftmax", out.op("AddV2", logits, out.op("ZerosLike", labels)))
    return out.op("Neg", out.op("Sum", out.op("Mul", logs, labels), -1))


@exports("sparse_cross_entropy")
def sparse_cross_entropy(out: Builder, logits: Value, labels: Any) -> Value:
    labels = out.cast(labels, np.int64)
    rows = out.op("Reshape", logits, out.vector([-1, out.dim(logits, -1)]))
    losses = out.op("SparseSoftmaxCrossEntropyWithLogits", rows, out.op("Reshape", labels, [-1]))
    return out.op("Reshape", losses, out.op("Shape", labels))


def _wide(out: Builder, *operands: Any) -> list[Value]:
    dtype = working_dtype(np.result_type(*[x.dtype if isinstance(x, Value) else x for x in operands]))
    return [out.cast(operand, dtype) for operand in operands]


@exports("channel_moments")
def channel_moments(out: Builder, x: Value) -> list[Value]:
    (x,), axes = _wide(out, x), list(range(x.ndim - 1))
    mean = out.op("Mean", x, axes)
    return [mean, out.op("Mean", out.op("SquaredDifference", x, mean), axes)]


def _divided_by_root(out: Builder, x: Value, variance: Value, epsilon: float) -> Value:
    return out.op("RealDiv", x, out.op("Sqrt", out.op("AddV2", variance, epsilon)))


def _standardized(out: Builder, x: Value, axes: Any, epsilon: float, centered: bool) -> Value:
    x = out.op("Sub", x, out.op("Mean", x, axes, keep_dims=True)) if centered else x
    return _divided_by_root(out, x, out.op("Mean", out.op("Square", x), axes, keep_dims=True), epsilon)


def _scaled(out: Builder, x: Value, scale: Value, offset: Value) -> Value:
    return out.op("AddV2", out.op("Mul", x, scale), offset)


@exports("batch_norm")
def batch_norm(out: Builder, *operands: Any, epsilon: float) -> Value:
    x, mean, variance, *moves = _wide(out, *operands)
    return _scaled(out, _divided_by_root(out, out.op("Sub", x, mean), variance, epsilon), *moves)


@exports("layer_norm")
def layer_norm(out: Builder, *operands: Any, axis: Any, epsilon: float, centered: bool) -> Value:
    x, *moves = _wide(out, *operands)
    return _scaled(out, _standardized(out, x, axis, epsilon, centered), *moves)


@exports("group_norm")
def group_norm(out: Builder, *operands: Any, groups: int, epsilon: float) -> Value:
    x, *moves = _wide(out, *operands)
    each = out.op("FloorDiv", out.cast(out.dim(x, -1), np.int32), groups)
    grouped = out.op("Reshape", x, out.vector([out.dim(x, 0), -1, groups, each]))
    standard = _standardized(out, grouped, [1, 3], epsilon, True)
    return _scaled(out, out.op("Reshape", standard, out.op("Shape", x)), *moves)


@exports("l2_normalize")
def l2_normalize(out: Builder, x: Value, axis: Any, epsilon: float) -> Value:
    (x,) = _wide(out, x)
    squares = out.op("Sum", out.op("Square", x), axes_of(axis, x.ndim), keep_dims=True)
    return out.op("RealDiv", x, out.op("Sqrt", out.op("Maximum", squares, epsilon)))


@exports("local_response_norm")
def local_response_norm(out: Builder, x: Value, radius: int, **attrs: float) -> Value:
    rows = out.op("Reshape", x, out.vector([-1, 1, 1, out.dim(x, -1)]))
    return out.op("Reshape", out.op("LRN", rows, depth_radius=radius, **attrs), out.op("Shape", x))


@exports("one_hot")
def one_hot(out: Builder, indices: Any, depth: int, axis: int, dtype: DType) -> Value:
    axis = axis if axis >= -1 else axis + out.result.ndim
    return out.op("OneHot", out.cast(indices, np.int64), depth, out.constant(1, dtype), 0, axis=axis)


@exports("depth_to_space space_to_depth")
def exchange_space_and_depth(out: Builder, x: Value, block: int) -> Value:
    return x if block == 1 else out.op(out.op_name.title().replace("_", ""), x, block_size=block)


@exports("non_max_suppression")
def non_max_suppression(out: Builder, *operands: Any, limit: int, by_overlaps: bool) -> list[Value]:
    if by_overlaps or any(x.dtype.itemsize > 4 for x in operands[:2]):
        raise UnimplementedError("TensorFlow takes only boxes and scores of at most single precision")
    boxes, scores, *settings = (out.cast(operand, np.float32) for operand in operands)
    return out.ops("NonMaxSuppressionV5", boxes, scores, limit, *settings)[:2]
