"""Gathering and scattering. Unlike NumPy, TensorFlow takes a negative index for a mistake."""

from __future__ import annotations

import math

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from actorflow._array import namespace as af
from actorflow._array.tensor import Tensor
from actorflow._tf.lowerings import common
from actorflow._tf.registry import Node, lowering

_GATHER = "params: Tparams, indices: Tindices"
_POLICY = "bad_indices_policy: string = ''"
_TENSOR_SCATTER = f"tensor: T, indices: Tindices, updates: T -> output: T; {_POLICY}"
_MODES = {"Update": "set", "Add": "add", "Sub": "subtract", "Min": "minimum", "Max": "maximum"}


def _take(x: Tensor, indices: Tensor, axis: int, batch_dims: int = 0) -> Tensor:
    shape = (*x.shape[:axis], *indices.shape[batch_dims:], *x.shape[axis + 1 :])
    if 0 in shape:
        return af.zeros(shape, x.dtype, device=x.device)
    indices = common.in_range(indices, x.shape[axis])
    if not batch_dims:
        return af.take(x, indices, axis)
    batch = math.prod(x.shape[:batch_dims])
    rows = af.reshape(x, (batch, math.prod(x.shape[batch_dims:axis]), x.shape[axis], -1))
    taken = rows[af.arange(batch, device=x.device)[:, None], :, af.reshape(indices, (batch, -1))]
    return af.reshape(af.swapaxes(taken, 1, 2), shape)


@lowering("Gather", f"{_GATHER} -> output: Tparams; validate_indices: bool = True; Tindices: index")
def gather(node: Node, x: Tensor, indices: Tensor) -> Tensor:
    common.check_rank("params", x, 1, math.inf)
    return _take(x, indices, 0)


@lowering(
    "GatherV2",
    f"{_GATHER}, axis: Taxis -> output: Tparams; batch_dims: int = 0; Tindices: index|int16; Taxis: index",
)
def gather_v2(node: Node, x: Tensor, indices: Tensor, axis_input: Tensor) -> Tensor:
    axis = normalize_axis_index(node.scalar(axis_input, "the axis"), x.ndim)
    batch_dims = node["batch_dims"] + indices.ndim * (node["batch_dims"] < 0)
    if not 0 <= batch_dims <= min(axis, indices.ndim) or x.shape[:batch_dims] != indices.shape[:batch_dims]:
        raise ValueError(
            f"the shapes {x.shape} and {indices.shape} do not share {node['batch_dims']} batch dimensions "
            f"before axis {axis}"
        )
    return _take(x, indices, axis, batch_dims)


def _is_strict(node: Node) -> bool:
    policy = node["bad_indices_policy"]
    if policy not in ("", "DEFAULT", "ERROR", "IGNORE"):
        raise ValueError(f"bad_indices_policy must be DEFAULT, ERROR or IGNORE, not {policy!r}")
    return bool(policy != "IGNORE")


def _rows(x: Tensor, indices: Tensor, strict: bool) -> tuple[Tensor, Tensor]:
    """`x` with the axes that `indices` covers merged into one, and the positions along that."""
    common.check_rank("indices", indices, 1, math.inf)
    depth = indices.shape[-1]
    common.check_rank("the indexed tensor", x, max(depth, 1), math.inf)
    merged = common.reshape(x, (math.prod(x.shape[:depth]), *x.shape[depth:]))
    return merged, common.flat_index(indices, x.shape[:depth], strict=strict)


@lowering("GatherNd", f"{_GATHER} -> output: Tparams; Tindices: index|int16; {_POLICY}")
def gather_nd(node: Node, x: Tensor, indices: Tensor) -> Tensor:
    rows, positions = _rows(x, indices, _is_strict(node))
    if not _is_strict(node):  # -1 then finds a row of zeros
        rows = af.pad(rows, [(0, 1)] + [(0, 0)] * (rows.ndim - 1))
    return af.take(rows, positions, 0)


def scatter_nd(x: Tensor, indices: Tensor, updates: Tensor, mode: str, *, strict: bool = True) -> Tensor:
    if indices.ndim == 1:
        common.check_rank("a tensor that a vector indexes", x, 1)
        indices = indices[:, None]
    rows, positions = _rows(x, indices, strict)
    return common.reshape(common.scatter(rows, positions, updates, mode), x.shape)


@lowering(
    "ScatterNd",
    f"indices: Tindices, updates: T, shape: Tindices -> output: T; Tindices: index|int16; {_POLICY}",
)
def scatter_into_zeros(node: Node, indices: Tensor, updates: Tensor, shape: Tensor) -> Tensor:
    zeros = af.zeros(node.ints(shape, "the shape"), updates.dtype, device=node.place)
    return scatter_nd(zeros, indices, updates, "add", strict=_is_strict(node))


@lowering("TensorScatterUpdate", f"{_TENSOR_SCATTER}; Tindices: index|int16|uint16")
@lowering(
    "TensorScatterAdd TensorScatterSub TensorScatterMin TensorScatterMax",
    f"{_TENSOR_SCATTER}; Tindices: index",
)
def tensor_scatter(node: Node, x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    mode = _MODES[node.type.removeprefix("TensorScatter")]
    return scatter_nd(x, indices, updates, mode, strict=_is_strict(node))


@lowering("InplaceUpdate InplaceAdd InplaceSub", "x: T, i: int32, v: T -> y: T")
def update_rows(node: Node, x: Tensor, rows: Tensor, updates: Tensor) -> Tensor:
    """Unlike TensorFlow's, it leaves `x` as it is."""
    common.check_rank("x", x, 1, math.inf)
    common.check_rank("i", rows, 1)
    common.check_shape("v", updates, (len(rows), *x.shape[1:]))
    return (
        common.scatter(x, rows % len(x), updates, _MODES[node.type.removeprefix("Inplace")]) if x.size else x
    )


@lowering(
    "SparseToDense",
    "sparse_indices: Tindices, output_shape: Tindices, sparse_values: T, default_value: T -> dense: T;"
    "validate_indices: bool = True; Tindices: index",
)
def sparse_to_dense(node: Node, indices: Tensor, shape: Tensor, values: Tensor, default: Tensor) -> Tensor:
    common.check_rank("sparse_indices", indices, 0, 2)
    common.check_rank("default_value", default, 0)
    dims = node.ints(shape, "output_shape")
    positions = common.flat_index(
        indices if indices.ndim == 2 else af.reshape(indices, (indices.size, 1)), dims
    )
    common.check_shape("sparse_values", values, positions.shape, ())
    if node["validate_indices"]:
        positions = common.require(positions, af.diff(positions) > 0, "indices are repeated or out of order")
    dense = af.reshape(af.full(dims, default), math.prod(dims))
    return af.reshape(common.scatter(dense, positions, af.broadcast_to(values, positions.shape), "set"), dims)


@lowering(
    "SparseTensorDenseAdd",
    "a_indices: Tindices, a_values: T, a_shape: Tindices, b: T -> output: T; T: number; Tindices: index",
)
def sparse_dense_add(node: Node, indices: Tensor, values: Tensor, shape: Tensor, dense: Tensor) -> Tensor:
    common.check_shape("b", dense, node.ints(shape, "a_shape"))
    common.check_rank("a_values", values, 1)
    common.check_shape("a_indices", indices, (len(values), dense.ndim))
    return scatter_nd(dense, indices, values, "add")


@lowering("DynamicPartition", "data: T, partitions: int32 -> outputs: num_partitions*T")
def dynamic_partition(node: Node, x: Tensor, partitions: Tensor) -> list[Tensor]:
    common.check_shape("partitions", partitions, x.shape[: partitions.ndim])
    rows = common.reshape(x, (partitions.size, *x.shape[partitions.ndim :]))
    owners = node.value(partitions).reshape(-1)
    if ((owners < 0) | (owners >= node["num_partitions"])).any():
        raise ValueError(f"partitions must be in [0, {node['num_partitions']})")
    members = [np.flatnonzero(owners == part) for part in range(node["num_partitions"])]
    return [af.take(rows, node.constant(chosen), 0) for chosen in members]


@lowering("DynamicStitch ParallelDynamicStitch", "indices: N*int32, data: N*T -> merged: T")
def dynamic_stitch(node: Node, indices: list[Tensor], data: list[Tensor]) -> Tensor:
    pieces = []
    for index, x in zip(indices, data, strict=True):
        common.check_shape("each of indices", index, x.shape[: index.ndim])
        pieces.append(common.reshape(x, (index.size, *x.shape[index.ndim :])))
    rows = af.concat(pieces)
    positions = np.concatenate([node.value(index).reshape(-1) for index in indices])
    if (positions < 0).any():
        raise ValueError(f"the index {positions.min()} is negative")
    zeros = af.zeros((int(positions.max(initial=-1)) + 1, *rows.shape[1:]), rows.dtype, device=node.place)
    return common.scatter(zeros, node.constant(positions), rows, "set")


@lowering("InvertPermutation", "x: T -> y: T; T: index = int32")
def invert_permutation(node: Node, x: Tensor) -> Tensor:
    common.check_rank("the permutation", x, 1)
    inverse = common.cast(af.argsort(x), x.dtype)
    complete = af.take(x, inverse) == af.arange(len(x), device=node.place)
    return common.require(inverse, complete, f"the input does not hold each number below {len(x)} once")


@lowering("UnravelIndex", "indices: Tidx, dims: Tidx -> output: Tidx; Tidx: index = int32")
def unravel_index(node: Node, indices: Tensor, shape: Tensor) -> Tensor:
    common.check_rank("indices", indices, 0, 1)
    dims = node.ints(shape, "dims")
    if min(dims, default=0) <= 0 or not indices.size:
        raise ValueError(f"there must be indices, and dims must be positive, not {dims}")
    indices = common.in_range(indices, math.prod(dims))
    return af.stack([indices // math.prod(dims[axis + 1 :]) % dim for axis, dim in enumerate(dims)])
