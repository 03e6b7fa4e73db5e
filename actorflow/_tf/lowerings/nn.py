"""Activations, biases, normalisation, and picking the best few."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from actorflow import nn
from actorflow._array.dispatch import apply, unpack
from actorflow._array.dtypes import astype
from actorflow._array.elementwise import isfinite, logical_and, sqrt, where
from actorflow._array.manipulation import reshape
from actorflow._array.reductions import all as every
from actorflow._array.reductions import sum as total
from actorflow._ops.nn.selection import TOP_K_UNSORTED
from actorflow._tf.lowerings.common import check_rank
from actorflow._tf.lowerings.nn_layout import FORMAT_2D, channels_first, channels_last, restored
from actorflow._tf.registry import Node, lowering

if TYPE_CHECKING:
    from actorflow._array.tensor import Tensor

_ACTIVATION = "features: T -> activations: T"
_BATCH_NORM = (
    "x: T, scale: {0}, offset: {0}, mean: {0}, variance: {0} -> y: T, batch_mean: {0}, batch_variance: {0},"
    "reserve_space_1: {0}, reserve_space_2: {0}{1}; epsilon: float = 0.0001;"
    "exponential_avg_factor: float = 1.0; is_training: bool = True"
)
_MIXED = "T: float16|float32; U: float32"


@lowering("Relu Relu6", f"{_ACTIVATION}; T: real")
@lowering("Elu Selu Softplus Softsign", f"{_ACTIVATION}; T: floating")
@lowering("Softmax", "logits: T -> softmax: T; T: floating")
def namesake(node: Node, x: Tensor) -> Tensor:
    result: Tensor = getattr(nn, node.type.lower())(x)
    return result


@lowering("LeakyRelu", f"{_ACTIVATION}; alpha: float = 0.2; T: floating = float32")
def leaky_relu(node: Node, x: Tensor) -> Tensor:
    return nn.leaky_relu(x, node["alpha"])


@lowering("LogSoftmax", "logits: T -> logsoftmax: T; T: floating")
def log_softmax(node: Node, x: Tensor) -> Tensor:
    return nn.log_softmax(x)


def _check_channels(channels: int, **vectors: Tensor) -> None:
    for what, vector in vectors.items():
        if vector.shape != (channels,):
            raise ValueError(
                f"{what} must have one value for each of {channels} channels, not {vector.shape}"
            )


@lowering("BiasAdd", f"value: T, bias: T -> output: T; T: number; {FORMAT_2D}")
@lowering("BiasAddV1", "value: T, bias: T -> output: T; T: number")
def bias_add(node: Node, x: Tensor, bias: Tensor) -> Tensor:
    if x.ndim < 2:
        raise ValueError(f"the input must have at least 2 dimensions, not {x.ndim}")
    first = channels_first(node)
    axis, outline = 1 if first else -1, x._spec.shape  # the other sizes may be known only in a run
    _check_channels((outline and outline[axis]) or x.shape[axis], bias=bias)
    return x + (reshape(bias, (*bias.shape, *[1] * (x.ndim - 2))) if first else bias)


def _scale_and_shift(x: Tensor, mean: Tensor, factor: Tensor, offset: Tensor) -> Tensor:
    # One product and one sum with what are usually constants, which a plan folds into the layer before.
    return x * factor + (offset - mean * factor)


@lowering("FusedBatchNorm", f"{_BATCH_NORM.format('T', '')}; T: float32; {FORMAT_2D}")
@lowering("FusedBatchNormV2", f"{_BATCH_NORM.format('U', '')}; {_MIXED}; {FORMAT_2D}")
@lowering(
    "FusedBatchNormV3",
    f"{_BATCH_NORM.format('U', ', reserve_space_3: U')}; {_MIXED};"
    "data_format: 'NHWC'|'NCHW'|'NDHWC'|'NCDHW' = 'NHWC'",
)
def batch_norm(
    node: Node, x: Tensor, scale: Tensor, offset: Tensor, mean: Tensor, variance: Tensor
) -> tuple[Tensor, ...]:
    check_rank("the input", x, 4, 5)
    x = channels_last(node, x, x.ndim - 2)
    x = x if node["T"] == np.float32 else astype(x, np.float32)
    training, rate = node["is_training"], node["exponential_avg_factor"]
    _check_channels(x.shape[-1], scale=scale, offset=offset)
    if not training or rate != 1:
        _check_channels(x.shape[-1], mean=mean, variance=variance)
    used = running = (mean, variance)
    if training:
        used = nn.channel_moments(x)
        y = nn.batch_norm(x, *used, scale, offset, epsilon=node["epsilon"])
        count = math.prod(x.shape[:-1])
        running = (used[0], used[1] * (count / max(count - 1, 1)))
        if rate != 1:
            running = (mean * (1 - rate) + running[0] * rate, variance * (1 - rate) + running[1] * rate)
    else:
        y = _scale_and_shift(x, mean, scale / sqrt(variance + node["epsilon"]), offset)
    y = restored(node, y if node["T"] == np.float32 else astype(y, node["T"]))
    reserve = [node.constant(0, np.float32)] if node.type.endswith("V3") else []
    return (y, *running, *used, *reserve)


@lowering(
    "BatchNormWithGlobalNormalization",
    "t: T, m: T, v: T, beta: T, gamma: T -> result: T; T: floating; variance_epsilon: float;"
    "scale_after_normalization: bool",
)
def global_batch_norm(
    node: Node, x: Tensor, mean: Tensor, variance: Tensor, beta: Tensor, gamma: Tensor
) -> Tensor:
    check_rank("the input", x, 4)
    _check_channels(x.shape[-1], m=mean, v=variance, beta=beta, gamma=gamma)
    scale = gamma if node["scale_after_normalization"] else 1.0
    return _scale_and_shift(x, mean, scale / sqrt(variance + node["variance_epsilon"]), beta)


@lowering(
    "LRN",
    "input: T -> output: T; depth_radius: int = 5; bias: float = 1.0; alpha: float = 1.0; beta: float = 0.5;"
    "T: float16|float32 = float32",
)
def local_response_norm(node: Node, x: Tensor) -> Tensor:
    check_rank("the input", x, 4)
    return nn.local_response_norm(
        x, node["depth_radius"], bias=node["bias"], alpha=node["alpha"], beta=node["beta"]
    )


@lowering("TopK", "input: T -> values: T, indices: int32; k: int; sorted: bool = True; T: real")
@lowering(
    "TopKV2",
    "input: T, k: Tk -> values: T, indices: index_type; sorted: bool = True; T: real;"
    "Tk: int16|index = int32; index_type: int16|index = int32",
)
def top_k(node: Node, x: Tensor, k: Tensor | None = None) -> tuple[Tensor, Tensor]:
    count = node["k"] if k is None else node.scalar(k, "k")
    values, indices = (
        nn.top_k(x, count) if node["sorted"] else unpack(apply(TOP_K_UNSORTED, (x,), (count,)), 2)
    )
    dtype = node.attrs.get("index_type", np.dtype(np.int32))
    if x.shape[-1] - 1 > np.iinfo(dtype).max:
        raise ValueError(f"{dtype} cannot hold the indices of an axis of {x.shape[-1]}")
    return values, astype(indices, dtype, copy=False)


@lowering("InTopK", "predictions: float32, targets: T -> precision: bool; k: int; T: index = int32")
@lowering("InTopKV2", "predictions: float32, targets: T, k: T -> precision: bool; T: index = int32")
def in_top_k(node: Node, predictions: Tensor, targets: Tensor, k: Tensor | None = None) -> Tensor:
    check_rank("predictions", predictions, 2)
    if targets.shape != predictions.shape[:1]:
        raise ValueError(f"predictions of shape {predictions.shape} cannot have targets {targets.shape}")
    chosen = nn.one_hot(targets, predictions.shape[1], dtype=bool)
    better = total(predictions > total(where(chosen, predictions, 0), axis=1, keepdims=True), axis=1)
    known = every(isfinite(predictions), axis=1) & (targets >= 0) & (targets < predictions.shape[1])
    most: int = node["k"] if k is None else node.scalar(k, "k")
    return logical_and(known, better < most)


@lowering(
    "OneHot",
    "indices: TI, depth: int32, on_value: T, off_value: T -> output: T; axis: int = -1;"
    "TI: uint8|int8|index = int64",
)
def one_hot(node: Node, indices: Tensor, depth: Tensor, on: Tensor, off: Tensor) -> Tensor:
    check_rank("on_value", on, 0)
    check_rank("off_value", off, 0)
    if node["axis"] < -1:
        raise ValueError(f"axis must be -1 or more, not {node['axis']}")
    return where(nn.one_hot(indices, node.scalar(depth, "depth"), axis=node["axis"], dtype=bool), on, off)
