"""Pools and patches, and the op types that move cells between space, depth and the batch."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from actorflow import nn
from actorflow._array.dispatch import apply, unpack
from actorflow._array.dtypes import astype
from actorflow._array.manipulation import pad, permute_dims, reshape
from actorflow._array.reductions import max as largest
from actorflow._ops.nn.pooling import MAX_POOL_WITH_INDICES
from actorflow._tf.lowerings.common import check_rank
from actorflow._tf.lowerings.nn_layout import (
    EXPLICIT_PADDING,
    FORMAT_2D,
    FORMAT_3D,
    FORMAT_PACKED,
    PADDING,
    channels_last,
    in_our_order,
    padding_of,
    restored,
    spatial,
)
from actorflow._tf.registry import Node, lowering
from actorflow.errors import UnimplementedError

if TYPE_CHECKING:
    from actorflow._array.tensor import Tensor

_WINDOW = "ksize: list(int); strides: list(int)"
_PATCHES = f"ksizes: list(int); strides: list(int); {PADDING}"
_POOLED = "T: floating|signed|uint8|uint16 = float32"


def _max_pool(node: Node, x: Tensor, ksize: Any, strides: Any, rank: int) -> Tensor:
    x = channels_last(node, x, rank)
    batch, *window, depth = in_our_order(node, "ksize", ksize, rank)
    batch_step, *steps, depth_step = in_our_order(node, "strides", strides, rank)
    padding = padding_of(node, rank)
    if min(*ksize, *strides) < 1:
        raise ValueError(f"ksize and strides must be positive, but are {list(ksize)} and {list(strides)}")
    if (batch, batch_step, depth, depth_step) == (1, 1, 1, 1):
        if node["padding"] == "EXPLICIT" and any(max(p) > k for p, k in zip(padding, window, strict=True)):
            raise ValueError(f"the padding {padding} is larger than the window {window}")
        return restored(node, nn.max_pool(x, window, strides=steps, padding=padding))
    along_depth = max(batch, batch_step, *window, *steps) == 1 and node["padding"] != "EXPLICIT"
    if not along_depth or depth != depth_step or x.shape[-1] % depth:
        raise UnimplementedError("a pool goes over space, or else over equal parts of the channels")
    return restored(node, largest(reshape(x, (*x.shape[:-1], x.shape[-1] // depth, depth)), axis=-1))


@lowering("MaxPool", f"input: T -> output: T; {_POOLED}; {_WINDOW}; {EXPLICIT_PADDING}; {FORMAT_PACKED}")
@lowering("MaxPool3D", f"input: T -> output: T; T: float16|float32; {_WINDOW}; {PADDING}; {FORMAT_3D}")
def max_pool(node: Node, x: Tensor) -> Tensor:
    return _max_pool(node, x, node["ksize"], node["strides"], 3 if "3D" in node.type else 2)


@lowering(
    "MaxPoolV2", f"input: T, ksize: int32, strides: int32 -> output: T; {_POOLED}; {PADDING}; {FORMAT_PACKED}"
)
def max_pool_v2(node: Node, x: Tensor, ksize: Tensor, strides: Tensor) -> Tensor:
    return _max_pool(node, x, node.ints(ksize, "ksize"), node.ints(strides, "strides"), 2)


@lowering("AvgPool", f"value: T -> output: T; T: floating; {_WINDOW}; {PADDING}; {FORMAT_2D}")
@lowering("AvgPool3D", f"input: T -> output: T; T: floating; {_WINDOW}; {PADDING}; {FORMAT_3D}")
def avg_pool(node: Node, x: Tensor) -> Tensor:
    rank = 3 if "3D" in node.type else 2
    window, strides = spatial(node, "ksize", rank), spatial(node, "strides", rank)
    y = nn.avg_pool(channels_last(node, x, rank), window, strides=strides, padding=node["padding"])
    return restored(node, y)


@lowering(
    "MaxPoolWithArgmax",
    f"input: T -> output: T, argmax: Targmax; T: real; {_WINDOW}; {PADDING}; Targmax: index = int64;"
    "include_batch_in_index: bool = False",
)
def max_pool_with_argmax(node: Node, x: Tensor) -> tuple[Tensor, Tensor]:
    attrs = (spatial(node, "ksize", 2), spatial(node, "strides", 2), node["padding"], 1)
    values, indices = unpack(apply(MAX_POOL_WITH_INDICES, (channels_last(node, x, 2),), attrs), 2)
    if node["include_batch_in_index"]:
        indices = indices + node.constant(np.arange(x.shape[0]).reshape(-1, 1, 1, 1) * math.prod(x.shape[1:]))
    return values, astype(indices, node["Targmax"], copy=False)


@lowering("ExtractImagePatches", f"images: T -> patches: T; T: number|bool; rates: list(int); {_PATCHES}")
@lowering("ExtractVolumePatches", f"input: T -> patches: T; T: real; {_PATCHES}")
def extract_patches(node: Node, x: Tensor) -> Tensor:
    rank, rates = (2, spatial(node, "rates", 2)) if "rates" in node.attrs else (3, (1, 1, 1))
    window, strides = spatial(node, "ksizes", rank), spatial(node, "strides", rank)
    x = channels_last(node, x, rank)
    return nn.extract_patches(x, window, strides=strides, padding=node["padding"], dilation=rates)


def _block_size(node: Node) -> int:
    size: int = node["block_size"]
    if size < 2:
        raise ValueError(f"block_size must be at least 2, not {size}")
    return size


@lowering("DepthToSpace SpaceToDepth", f"input: T -> output: T; block_size: int; {FORMAT_PACKED}")
def exchange_space_and_depth(node: Node, x: Tensor) -> Tensor:
    move = nn.depth_to_space if node.type == "DepthToSpace" else nn.space_to_depth
    return restored(node, move(channels_last(node, x, 2), _block_size(node)))


def _blocks(node: Node, x: Tensor, operands: tuple[Tensor, ...]) -> tuple[tuple[int, ...], list[list[int]]]:
    """The block's shape, and the cells to add or remove before and after each of its axes."""
    if len(operands) == 1:
        check_rank("the input", x, 4)
        block: tuple[int, ...] = (_block_size(node),) * 2
    else:
        check_rank("block_shape", operands[0], 1)
        block = node.ints(operands[0])
    edges = node.value(operands[-1])
    if x.ndim <= len(block) or min(block, default=1) < 1:
        raise ValueError(f"the block {block} does not suit an input of shape {x.shape}")
    if edges.shape != (len(block), 2) or (edges < 0).any():
        raise ValueError(f"the block {block} needs a pair of counts for each axis, not {edges.tolist()}")
    return block, edges.tolist()


@lowering(
    "SpaceToBatch", "input: T, paddings: Tpaddings -> output: T; Tpaddings: index = int32; block_size: int"
)
@lowering(
    "SpaceToBatchND",
    "input: T, block_shape: Tblock_shape, paddings: Tpaddings -> output: T;"
    "Tblock_shape: index = int32; Tpaddings: index = int32",
)
def space_to_batch(node: Node, x: Tensor, *operands: Tensor) -> Tensor:
    block, paddings = _blocks(node, x, operands)
    rank = len(block)
    rest = x.shape[rank + 1 :]
    if any(map(any, paddings)):
        x = pad(x, [(0, 0), *paddings, *[(0, 0)] * len(rest)])
    lengths = x.shape[1 : rank + 1]
    if any(length % size for length, size in zip(lengths, block, strict=True)):
        raise ValueError(f"the padded shape {lengths} is no multiple of the block {block}")
    counts = [length // size for length, size in zip(lengths, block, strict=True)]
    split = reshape(x, (x.shape[0], *[n for pair in zip(counts, block, strict=True) for n in pair], *rest))
    order = (*range(2, 2 * rank + 1, 2), 0, *range(1, 2 * rank, 2), *range(2 * rank + 1, split.ndim))
    return reshape(permute_dims(split, order), (x.shape[0] * math.prod(block), *counts, *rest))


@lowering("BatchToSpace", "input: T, crops: Tidx -> output: T; block_size: int; Tidx: index = int32")
@lowering(
    "BatchToSpaceND",
    "input: T, block_shape: Tblock_shape, crops: Tcrops -> output: T;"
    "Tblock_shape: index = int32; Tcrops: index = int32",
)
def batch_to_space(node: Node, x: Tensor, *operands: Tensor) -> Tensor:
    block, crops = _blocks(node, x, operands)
    rank = len(block)
    batch, left = divmod(x.shape[0], math.prod(block))
    lengths = [count * size for count, size in zip(x.shape[1:], block, strict=False)]
    if left:
        raise ValueError(f"the batch, {x.shape[0]}, is no multiple of the cells in the block {block}")
    if any(sum(crop) > length for crop, length in zip(crops, lengths, strict=True)):
        raise ValueError(f"the crops {crops} are larger than the shape {lengths}")
    split = reshape(x, (*block, batch, *x.shape[1:]))
    order = (rank, *[n for i in range(rank) for n in (rank + 1 + i, i)], *range(2 * rank + 1, split.ndim))
    whole = reshape(permute_dims(split, order), (batch, *lengths, *x.shape[rank + 1 :]))
    return whole[(slice(None), *[slice(a, n - b) for (a, b), n in zip(crops, lengths, strict=True)])]
