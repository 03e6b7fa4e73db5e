"""Convolutions and their transposes."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from actorflow import nn
from actorflow._array.dispatch import apply
from actorflow._array.manipulation import reshape
from actorflow._ops.nn.pooling import DILATE
from actorflow._tf.lowerings.common import check_rank
from actorflow._tf.lowerings.nn_layout import (
    EXPLICIT_PADDING,
    FORMAT_2D,
    FORMAT_3D,
    PADDING,
    channels_last,
    in_our_order,
    padding_of,
    restored,
    spatial,
)
from actorflow._tf.registry import Node, lowering

if TYPE_CHECKING:
    from actorflow._array.tensor import Tensor

_FORWARD = "input: T, filter: T -> output: T"
_BACKWARD = "filter: T, out_backprop: T -> output: T"
_SWEEP_2D = f"strides: list(int); {EXPLICIT_PADDING}; {FORMAT_2D}; dilations: list(int) = [1, 1, 1, 1]"
_SWEEP_3D = f"T: floating; strides: list(int); {PADDING}; dilations: list(int) = [1, 1, 1, 1, 1]"
_CONV_2D = f"T: floating|int32; use_cudnn_on_gpu: bool = True; {_SWEEP_2D}"


def _rank(node: Node) -> int:
    return 3 if "3D" in node.type else 2


def _sweep(node: Node, rank: int) -> dict[str, Any]:
    dilation = spatial(node, "dilations", rank) if node["dilations"] else 1
    return {
        "strides": spatial(node, "strides", rank),
        "padding": padding_of(node, rank),
        "dilation": dilation,
    }


@lowering("Conv2D", f"{_FORWARD}; {_CONV_2D}")
@lowering("Conv3D", f"{_FORWARD}; {_SWEEP_3D}; {FORMAT_3D}")
def conv(node: Node, x: Tensor, filters: Tensor) -> Tensor:
    rank = _rank(node)
    return restored(node, nn.conv(channels_last(node, x, rank), filters, **_sweep(node, rank)))


@lowering(
    "Conv",
    f"{_FORWARD}; T: floating|int32; strides: list(int); {EXPLICIT_PADDING}; dilations: list(int) = [];"
    "data_format: 'CHANNELS_FIRST'|'CHANNELS_LAST' = 'CHANNELS_LAST'; batch_dims: int = 1; groups: int = 1",
)
def conv_any_rank(node: Node, x: Tensor, filters: Tensor) -> Tensor:
    rank, leading = filters.ndim - 2, node["batch_dims"]
    if leading < 0 or not 1 <= rank <= 3 or x.ndim != leading + rank + 1:
        raise ValueError(
            f"an input {x.shape} with {leading} batch axes does not go with filters {filters.shape}"
        )
    batch = x.shape[:leading]
    x = channels_last(node, reshape(x, (math.prod(batch), *x.shape[leading:])), rank)
    if x.shape[-1] != filters.shape[-2] * node["groups"]:
        raise ValueError(f"{x.shape[-1]} channels are not {node['groups']} groups of {filters.shape[-2]}")
    y = restored(node, nn.conv(x, filters, **_sweep(node, rank)))
    return reshape(y, (*batch, *y.shape[1:]))


@lowering("DepthwiseConv2dNative", f"{_FORWARD}; T: floating; {_SWEEP_2D}")
def depthwise_conv(node: Node, x: Tensor, filters: Tensor) -> Tensor:
    return restored(node, nn.depthwise_conv(channels_last(node, x, 2), filters, **_sweep(node, 2)))


def _transposed(node: Node, sizes: tuple[int, ...], filters: Tensor, gradient: Tensor) -> Tensor:
    rank = _rank(node)
    check_rank("the filter", filters, rank + 2)
    x = channels_last(node, gradient, rank)
    if node.type == "Conv2DBackpropInput" and len(sizes) == 2:
        sizes = (x.shape[0], *sizes, filters.shape[-2])
    else:
        sizes = in_our_order(node, "input_sizes", sizes, rank)
    *taps, depth, width = filters.shape
    if node.type.startswith("Depthwise"):
        filters, groups = reshape(filters, (*taps, 1, depth * width)), depth
    else:
        groups = sizes[-1] // depth if depth else 1
    y = nn.conv_transpose(x, filters, size=sizes[1:-1], groups=max(groups, 1), **_sweep(node, rank))
    if y.shape != sizes:
        raise ValueError(f"the filter and out_backprop give the shape {y.shape}, but input_sizes is {sizes}")
    return restored(node, y)


@lowering("Conv2DBackpropInput", f"input_sizes: int32, {_BACKWARD}; {_CONV_2D}")
@lowering("DepthwiseConv2dNativeBackpropInput", f"input_sizes: int32, {_BACKWARD}; T: floating; {_SWEEP_2D}")
@lowering(
    "Conv3DBackpropInputV2",
    f"input_sizes: Tshape, {_BACKWARD}; {_SWEEP_3D}; {FORMAT_3D}; Tshape: index = int32",
)
def conv_transpose(node: Node, sizes: Tensor, filters: Tensor, gradient: Tensor) -> Tensor:
    return _transposed(node, node.ints(sizes, "input_sizes"), filters, gradient)


@lowering("Conv3DBackpropInput", f"input: T, {_BACKWARD}; {_SWEEP_3D}")
def conv_transpose_like(node: Node, like: Tensor, filters: Tensor, gradient: Tensor) -> Tensor:
    return _transposed(node, like.shape, filters, gradient)


@lowering("Dilation2D", f"{_FORWARD}; T: real; strides: list(int); rates: list(int); {PADDING}")
def dilation(node: Node, x: Tensor, filters: Tensor) -> Tensor:
    attrs = (spatial(node, "strides", 2), node["padding"], spatial(node, "rates", 2))
    return apply(DILATE, (channels_last(node, x, 2), filters), attrs)
