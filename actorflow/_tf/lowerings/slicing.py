"""Slicing, joining, splitting, padding and reordering."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from actorflow._array import namespace as af
from actorflow._array.tensor import Tensor
from actorflow._tf.lowerings import common
from actorflow._tf.registry import Node, lowering

_BOUNDS = "input: T, begin: Index, end: Index, strides: Index"
_MASKS = "; ".join(f"{x}_mask: int = 0" for x in ("begin", "end", "ellipsis", "new_axis", "shrink_axis"))
_PADDING = "-> output: T; Tpaddings: index = int32"


@lowering("Slice", "input: T, begin: Index, size: Index -> output: T; Index: index")
def slice_(node: Node, x: Tensor, begin: Tensor, size: Tensor) -> Tensor:
    common.check_shape("begin", begin, (x.ndim,))
    common.check_shape("size", size, (x.ndim,))
    index = []
    for start, length, dim in zip(node.ints(begin), node.ints(size), x.shape, strict=True):
        stop = dim if length == -1 else start + length
        if not 0 <= start <= stop <= dim:
            raise ValueError(f"{length} elements from {start} do not lie within an axis of length {dim}")
        index.append(slice(start, stop))
    return x[tuple(index)]


def _strided_index(node: Node, *bounds: Tensor) -> tuple[Any, ...]:
    common.check_same_shape(*bounds)
    common.check_rank("begin", bounds[0], 1)
    return numpy_index(node.attrs, *map(node.ints, bounds))


def numpy_index(masks: Mapping[str, Any], *bounds: Sequence[Any]) -> tuple[Any, ...]:
    """The index that begin, end and strides stand for. Bit `i` of a mask is about entry `i`."""
    index: list[Any] = []
    for entry, (start, stop, step) in enumerate(zip(*bounds, strict=True)):
        bit = 1 << entry
        if masks["ellipsis_mask"] & bit:
            index.append(...)
        elif masks["new_axis_mask"] & bit:
            index.append(None)
        elif masks["shrink_axis_mask"] & bit:
            if step <= 0:
                raise ValueError(f"entry {entry} takes one element, so its stride cannot be {step}")
            index.append(start)
        else:
            open_start, open_end = masks["begin_mask"] & bit, masks["end_mask"] & bit
            index.append(slice(None if open_start else start, None if open_end else stop, step))
    return tuple(index)


@lowering("StridedSlice", f"{_BOUNDS} -> output: T; Index: index|int16; {_MASKS}")
def strided_slice(node: Node, x: Tensor, *bounds: Tensor) -> Tensor:
    return x[_strided_index(node, *bounds)]


@lowering("TensorStridedSliceUpdate", f"{_BOUNDS}, value: T -> output: T; Index: index; {_MASKS}")
def strided_update(
    node: Node, x: Tensor, begin: Tensor, end: Tensor, strides: Tensor, value: Tensor
) -> Tensor:
    positions = af.reshape(af.arange(x.size, device=node.place), x.shape)
    chosen = positions[_strided_index(node, begin, end, strides)]
    updated = common.scatter(af.reshape(x, -1), chosen, af.broadcast_to(value, chosen.shape), "set")
    return af.reshape(updated, x.shape)


@lowering("Pack", "values: N*T -> output: T; axis: int = 0")
def pack(node: Node, values: list[Tensor]) -> Tensor:
    return af.stack(values, node["axis"])


@lowering("Unpack", "value: T -> output: num*T; axis: int = 0")
def unpack(node: Node, x: Tensor) -> tuple[Tensor, ...]:
    axis = normalize_axis_index(node["axis"], x.ndim)
    if x.shape[axis] != node["num"]:
        raise ValueError(f"axis {axis} of the shape {x.shape} does not have length {node['num']}")
    return af.unstack(x, axis=axis)


@lowering("ConcatV2", "values: N*T, axis: Tidx -> output: T; Tidx: index = int32")
def concat(node: Node, values: list[Tensor], axis: Tensor) -> Tensor:
    return af.concat(values, node.scalar(axis, "the axis"))


@lowering("Concat", "concat_dim: int32, values: N*T -> output: T")
def concat_axis_first(node: Node, axis: Tensor, values: list[Tensor]) -> Tensor:
    return concat(node, values, axis)


@lowering("ParallelConcat", "values: N*T -> output: T; shape: shape")
def parallel_concat(node: Node, values: list[Tensor]) -> Tensor:
    joined = af.concat(values)
    common.check_fits(joined, node["shape"])
    return joined


def _cut(x: Tensor, axis: int, sizes: Sequence[int]) -> list[Tensor]:
    edges = itertools.pairwise(itertools.accumulate(sizes, initial=0))
    return [x[common.along(axis, slice(start, stop))] for start, stop in edges]


@lowering("Split", "split_dim: int32, value: T -> output: num_split*T")
def split(node: Node, split_dim: Tensor, x: Tensor) -> list[Tensor]:
    axis, count = normalize_axis_index(node.scalar(split_dim, "the axis"), x.ndim), node["num_split"]
    if count < 1 or x.shape[axis] % count:
        raise ValueError(f"axis {axis} of the shape {x.shape} has no {count} equal parts")
    return _cut(x, axis, [x.shape[axis] // count] * count)


@lowering(
    "SplitV", "value: T, size_splits: Tlen, split_dim: int32 -> output: num_split*T; Tlen: index|int8 = int64"
)
def split_v(node: Node, x: Tensor, size_splits: Tensor, split_dim: Tensor) -> list[Tensor]:
    axis = normalize_axis_index(node.scalar(split_dim, "the axis"), x.ndim)
    common.check_shape("size_splits", size_splits, (node["num_split"],))
    sizes = list(given := node.ints(size_splits))
    if -1 in sizes:
        sizes[sizes.index(-1)] = x.shape[axis] - sum(sizes) - 1
    if min(sizes, default=-1) < 0 or sum(sizes) != x.shape[axis]:
        raise ValueError(f"the sizes {given} do not add up to axis {axis} of the shape {x.shape}")
    return _cut(x, axis, sizes)


@lowering("Tile", "input: T, multiples: Tmultiples -> output: T; Tmultiples: index = int32")
def tile(node: Node, x: Tensor, multiples: Tensor) -> Tensor:
    common.check_shape("multiples", multiples, (x.ndim,))
    counts = node.ints(multiples)
    return x if set(counts) <= {1} else af.tile(x, counts)


def _widths(node: Node, x: Tensor, paddings: Tensor) -> list[list[int]]:
    common.check_shape("paddings", paddings, (x.ndim, 2))
    widths: list[list[int]] = node.value(paddings).tolist()
    return widths


@lowering("Pad", f"input: T, paddings: Tpaddings {_PADDING}")
@lowering("PadV2", f"input: T, paddings: Tpaddings, constant_values: T {_PADDING}")
def pad(node: Node, x: Tensor, paddings: Tensor, fill: Tensor | None = None) -> Tensor:
    if fill is not None:
        common.check_rank("constant_values", fill, 0)
    widths = _widths(node, x, paddings)
    return af.pad(x, widths, constant_values=fill) if np.any(widths) else x


@lowering("MirrorPad", f"input: T, paddings: Tpaddings {_PADDING}; mode: 'REFLECT'|'SYMMETRIC'")
def mirror_pad(node: Node, x: Tensor, paddings: Tensor) -> Tensor:
    widths = _widths(node, x, paddings)
    for pair, dim in zip(widths, x.shape, strict=True):
        if max(pair) > max(dim - (node["mode"] == "REFLECT"), 0):
            raise ValueError(f"an axis of length {dim} is too short to mirror by {max(pair)}")
    return af.pad(x, widths, node["mode"].lower()) if np.any(widths) else x


@lowering("ReverseV2", "tensor: T, axis: Tidx -> output: T; Tidx: index = int32; T: number|bool")
def reverse(node: Node, x: Tensor, axis: Tensor) -> Tensor:
    common.check_rank("axis", axis, 1)
    return af.flip(x, normalize_axis_tuple(node.ints(axis), x.ndim))


@lowering("Reverse", "tensor: T, dims: bool -> output: T; T: number|bool")
def reverse_by_flags(node: Node, x: Tensor, dims: Tensor) -> Tensor:
    common.check_shape("dims", dims, (x.ndim,))
    return af.flip(x, np.flatnonzero(node.value(dims)).tolist())


@lowering(
    "ReverseSequence",
    "input: T, seq_lengths: Tlen -> output: T; seq_dim: int; batch_dim: int = 0; Tlen: index = int64",
)
def reverse_sequence(node: Node, x: Tensor, seq_lengths: Tensor) -> Tensor:
    axes = (node["batch_dim"], node["seq_dim"])
    if min(axes) < 0:
        raise ValueError("batch_dim and seq_dim must not be negative")
    sequences = af.moveaxis(x, axes, (0, 1))
    batch, length = sequences.shape[:2]
    common.check_shape("seq_lengths", seq_lengths, (batch,))
    lengths, steps = common.in_range(seq_lengths, length + 1)[:, None], af.arange(length, device=node.place)
    sources = af.where(steps < lengths, lengths - 1 - steps, steps)
    return af.moveaxis(sequences[af.arange(batch, device=node.place)[:, None], sources], (0, 1), axes)


@lowering("Roll", "input: T, shift: Tshift, axis: Taxis -> output: T; Tshift: index; Taxis: index")
def roll(node: Node, x: Tensor, shift: Tensor, axis: Tensor) -> Tensor:
    common.check_rank("the input", x, 1, math.inf)
    common.check_same_shape(shift, axis)
    return af.roll(x, node.ints(shift, "shift"), node.ints(axis, "axis"))
