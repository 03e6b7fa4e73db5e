"""Shapes: reading them, changing them, and making tensors from them.

A shape that is read becomes a constant, so all arithmetic on it folds.
"""

from __future__ import annotations

import itertools
import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from actorflow._array import namespace as af
from actorflow._array.tensor import Tensor
from actorflow._tf.lowerings import common
from actorflow._tf.registry import Node, lowering

_OUT_TYPE = "out_type: index = int32"


@lowering("Shape", f"input: T -> output: out_type; {_OUT_TYPE}")
def shape(node: Node, x: Tensor) -> Tensor:
    return node.constant(x.shape, node["out_type"])


@lowering("ShapeN", f"input: N*T -> output: N*out_type; {_OUT_TYPE}")
def shape_n(node: Node, inputs: list[Tensor]) -> list[Tensor]:
    return [shape(node, x) for x in inputs]


@lowering("Size", f"input: T -> output: out_type; {_OUT_TYPE}")
def size(node: Node, x: Tensor) -> Tensor:
    return node.constant(x.size, node["out_type"])


@lowering("Rank", "input: T -> output: int32")
def rank(node: Node, x: Tensor) -> Tensor:
    return node.constant(x.ndim, np.int32)


@lowering("Reshape", "tensor: T, shape: Tshape -> output: T; Tshape: index = int32")
def reshape(node: Node, x: Tensor, shape: Tensor) -> Tensor:
    sizes = list(node.ints(shape, "the shape"))
    if sizes.count(-1) == 1 and 0 in sizes:
        # NumPy finds this ambiguous. TensorFlow leaves the zeros out on both sides.
        sizes[sizes.index(-1)] = math.prod(filter(None, x.shape)) // -math.prod(filter(None, sizes))
    return common.reshape(x, sizes)


@lowering("ExpandDims", "input: T, dim: Tdim -> output: T; Tdim: index = int32")
def expand_dims(node: Node, x: Tensor, dim: Tensor) -> Tensor:
    axis = normalize_axis_index(node.value(dim).item(), x.ndim + 1)
    return af.reshape(x, (*x.shape[:axis], 1, *x.shape[axis:]))


@lowering("Squeeze", "input: T -> output: T; squeeze_dims: list(int) = []")
def squeeze(node: Node, x: Tensor) -> Tensor:
    axes = normalize_axis_tuple(node["squeeze_dims"], x.ndim, allow_duplicate=True)
    if any(x.shape[axis] != 1 for axis in axes):
        raise ValueError(f"the axes {axes} of the shape {x.shape} do not all have length 1")
    return common.reshape(x, [dim for i, dim in enumerate(x.shape) if dim != 1 or (axes and i not in axes)])


@lowering("Transpose ConjugateTranspose", "x: T, perm: Tperm -> y: T; Tperm: index = int32")
def transpose(node: Node, x: Tensor, perm: Tensor) -> Tensor:
    common.check_shape("perm", perm, (x.ndim,))
    axes = node.ints(perm)
    moved = x if axes == tuple(range(x.ndim)) else af.permute_dims(x, axes)
    return moved if node.type == "Transpose" else common.conj(moved)


@lowering("BroadcastTo", "input: T, shape: Tidx -> output: T; Tidx: index = int32")
def broadcast_to(node: Node, x: Tensor, shape: Tensor) -> Tensor:
    return af.broadcast_to(x, node.ints(shape, "the shape"))


@lowering("BroadcastArgs", "s0: T, s1: T -> r0: T; T: index = int32")
def broadcast_args(node: Node, *shapes: Tensor) -> Tensor:
    return node.constant(np.broadcast_shapes(*map(node.ints, shapes)), node["T"])


@lowering("BroadcastGradientArgs", "s0: T, s1: T -> r0: T, r1: T; T: index = int32")
def broadcast_gradient_args(node: Node, *inputs: Tensor) -> list[Tensor]:
    shapes = [node.ints(shape) for shape in inputs]
    ndim = len(np.broadcast_shapes(*shapes))
    padded = [np.array((1,) * (ndim - len(shape)) + shape) for shape in shapes]
    return [
        node.constant(np.flatnonzero((dims == 1) & (shapes[0] != shapes[1])), node["T"]) for dims in padded
    ]


@lowering(
    "ConcatOffset",
    "concat_dim: int32, shape: N*shape_type -> offset: N*shape_type; shape_type: index = int32",
)
def concat_offset(node: Node, concat_dim: Tensor, inputs: list[Tensor]) -> list[Tensor]:
    shapes = np.array([node.ints(shape) for shape in inputs])
    axis = normalize_axis_index(node.scalar(concat_dim, "the axis"), shapes.shape[-1])
    if np.delete(shapes - shapes[0], axis, 1).any():
        raise ValueError(f"the shapes {shapes.tolist()} differ outside axis {axis}")
    starts = itertools.accumulate(shapes[:-1, axis], initial=0)
    return [
        node.constant(start * (np.arange(shapes.shape[1]) == axis), node["shape_type"]) for start in starts
    ]


@lowering("Fill", "dims: index_type, value: T -> output: T; index_type: index = int32")
def fill(node: Node, dims: Tensor, value: Tensor) -> Tensor:
    return af.full(node.ints(dims, "dims"), common.as_scalar("the value", value))


@lowering("Empty", "shape: int32 -> output: dtype; init: bool = False")
def empty(node: Node, shape: Tensor) -> Tensor:
    return af.zeros(node.ints(shape, "the shape"), node["dtype"], device=node.place)


@lowering("ZerosLike", "x: T -> y: T")
@lowering("OnesLike", "x: T -> y: T; T: number|bool")
def full_like(node: Node, x: Tensor) -> Tensor:
    return af.full(x.shape, int(node.type == "OnesLike"), x.dtype, device=node.place)


def range_length(start: Any, limit: Any, delta: Any) -> int:
    """How many steps a range has, from NumPy scalars. Floats count them in their own precision."""
    if delta == 0:
        raise ValueError("delta must not be zero")
    if start.dtype.kind != "f":
        return len(range(start, limit, delta))
    with np.errstate(all="ignore"):
        steps = (limit - start) / delta
    if not np.isfinite(steps):
        raise ValueError(f"steps of {delta} do not lead from {start} to {limit}")
    return max(math.ceil(steps), 0)


@lowering(
    "Range",
    "start: Tidx, limit: Tidx, delta: Tidx -> output: Tidx;"
    "Tidx: signed|floating|uint16|uint32|uint64 = int32",
)
def range_(node: Node, *inputs: Tensor) -> Tensor:
    dtype = node["Tidx"]
    start, limit, delta = (dtype.type(node.scalar(x)) for x in inputs)
    length = range_length(start, limit, delta)
    if start > limit if delta > 0 else start < limit:
        raise ValueError(f"steps of {delta} lead away from {limit}, starting at {start}")
    if dtype.kind != "f":
        return af.arange(int(start), int(limit), int(delta), dtype, device=node.place)
    return af.arange(length, dtype=dtype, device=node.place) * float(delta) + float(start)


@lowering("LinSpace", "start: T, stop: T, num: Tidx -> output: T; T: floating; Tidx: index = int32")
def linspace(node: Node, start: Tensor, stop: Tensor, num: Tensor) -> Tensor:
    common.check_rank("start", start, 0)
    common.check_rank("stop", stop, 0)
    if (count := node.scalar(num, "num")) < 1:
        raise ValueError(f"num must be positive, not {count}")
    return af.linspace(start, stop, count, dtype=start.dtype)


@lowering(
    "RaggedRange",
    "starts: T, limits: T, deltas: T -> rt_nested_splits: Tsplits, rt_dense_values: T;"
    "T: index|float32|float64 = int32; Tsplits: index = int64",
)
def ragged_range(node: Node, *inputs: Tensor) -> tuple[Tensor, Tensor]:
    for x in inputs:
        common.check_rank("each input", x, 0, 1)
    common.check_same_shape(*[x for x in inputs if x.ndim])
    starts, limits, deltas = np.broadcast_arrays(*[np.atleast_1d(node.value(x)) for x in inputs])
    lengths = np.array([*map(range_length, starts, limits, deltas)], np.int64)
    splits = node.constant([0, *lengths.cumsum().tolist()], node["Tsplits"])
    rows = af.repeat(af.arange(len(lengths), device=node.place), node.constant(lengths))
    steps = af.arange(int(lengths.sum()), device=node.place) - af.take(splits, rows)
    first, delta = af.take(node.constant(starts), rows), af.take(node.constant(deltas), rows)
    return splits, first + common.cast(steps, node["T"]) * delta
