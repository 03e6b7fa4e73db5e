"""Reductions over segments, counts, and products with a sparse matrix."""

from __future__ import annotations

import math
import re

import numpy as np

from actorflow._array import namespace as af
from actorflow._array.tensor import Tensor
from actorflow._tf.lowerings import common
from actorflow._tf.registry import Node, lowering

_SORTED = "data: T, segment_ids: Tindices -> output: T; Tindices: index"
_COUNTED = (
    "data: T, segment_ids: Tindices, num_segments: Tnumsegments -> output: T; Tnumsegments: index = int32"
)
_SPARSE = "data: T, indices: Tidx, segment_ids: Tsegmentids"
_SPARSE_END = "-> output: T; Tidx: index = int32; Tsegmentids: index = int32; sparse_gradient: bool = False"
_SPARSE_COUNTED = f"{_SPARSE}, num_segments: Tnumsegments {_SPARSE_END}; Tnumsegments: index = int32"
_WEIGHTS = "T: index|float32|float64"
_MODES = {"Prod": "multiply", "Max": "maximum", "Min": "minimum"}


def _reduction(node: Node) -> str:
    return str(re.findall("Sum|Mean|SqrtN|Prod|Max|Min", node.type)[0])


def _reduce(node: Node, x: Tensor, ids: Tensor, count: int, *, finite: bool = True) -> Tensor:
    """The reduction that the op type names. An empty segment gets that reduction's identity."""
    common.check_shape("segment_ids", ids, x.shape[: ids.ndim])
    reduction = _reduction(node)
    identity = int(reduction == "Prod")
    if reduction in ("Max", "Min"):
        identity = common.extreme(x.dtype, highest=reduction == "Min", finite=finite)
    start = af.full((count, *x.shape[ids.ndim :]), identity, x.dtype, device=node.place)
    return common.scatter(start, ids, x, _MODES.get(reduction, "add"))


@lowering("UnsortedSegmentSum", f"{_COUNTED}; T: number; Tindices: index|int16")
@lowering("UnsortedSegmentProd", f"{_COUNTED}; T: number; Tindices: index")
@lowering("UnsortedSegmentMax UnsortedSegmentMin", f"{_COUNTED}; T: real; Tindices: index")
def unsorted_segments(node: Node, x: Tensor, ids: Tensor, count: Tensor) -> Tensor:
    return _reduce(node, x, ids, node.scalar(count, "num_segments"))


@lowering("SegmentSum SegmentMean SegmentProd", f"{_SORTED}; T: number")
@lowering("SegmentMax SegmentMin", f"{_SORTED}; T: real")
def sorted_segments(node: Node, x: Tensor, ids: Tensor, count: Tensor | None = None) -> Tensor:
    common.check_rank("segment_ids", ids, 1)
    numbers = node.value(ids)
    if (np.diff(numbers, prepend=0) < 0).any():
        raise ValueError("segment_ids must be ascending and not negative")
    length = int(numbers.max(initial=-1)) + 1 if count is None else node.scalar(count, "num_segments")
    result, reduction = _reduce(node, x, ids, length, finite=False), _reduction(node)
    if reduction in ("Sum", "Prod"):
        return result
    zeros = af.zeros(length, np.int64, device=node.place)
    sizes = af.reshape(
        common.scatter(zeros, ids, af.ones_like(ids, np.int64), "add"), (length, *[1] * (x.ndim - 1))
    )
    if reduction in ("Max", "Min"):
        return af.where(sizes > 0, result, 0)
    divisors = common.cast(af.maximum(sizes, 1), x.dtype)
    if x.dtype.kind in "iu":
        return common.truncated_quotient(result, divisors)
    return result / (af.sqrt(divisors) if reduction == "SqrtN" else divisors)


@lowering("SparseSegmentSum", f"{_SPARSE} {_SPARSE_END}; T: real")
@lowering("SparseSegmentMean SparseSegmentSqrtN", f"{_SPARSE} {_SPARSE_END}; T: floating")
@lowering("SparseSegmentSumWithNumSegments", f"{_SPARSE_COUNTED}; T: real")
@lowering(
    "SparseSegmentMeanWithNumSegments SparseSegmentSqrtNWithNumSegments", f"{_SPARSE_COUNTED}; T: floating"
)
def sparse_segments(
    node: Node, x: Tensor, indices: Tensor, ids: Tensor, count: Tensor | None = None
) -> Tensor:
    common.check_rank("data", x, 1, math.inf)
    common.check_same_shape(indices, ids)
    return sorted_segments(node, af.take(x, common.in_range(indices, len(x)), 0), ids, count)


def _count(node: Node, bins: Tensor, length: int, weights: Tensor) -> Tensor:
    zeros = af.zeros(length, weights.dtype, device=node.place)
    return common.scatter(zeros, bins, weights if weights.size else af.ones_like(bins, weights.dtype), "add")


@lowering("Bincount", f"arr: int32, size: int32, weights: T -> bins: T; {_WEIGHTS}")
@lowering(
    "DenseBincount",
    f"input: Tidx, size: Tidx, weights: T -> output: T; Tidx: index; {_WEIGHTS}; binary_output: bool = False",
)
def bincount(node: Node, x: Tensor, size: Tensor, weights: Tensor) -> Tensor:
    length, by_row = node.scalar(size, "size"), node.type == "DenseBincount" and x.ndim > 1
    if node.attrs.get("binary_output"):
        weights = weights[None][:0]
    elif weights.size:
        common.check_same_shape(x, weights)
    x = common.require(x, x >= 0, "the values to count must not be negative")
    if by_row:
        common.check_rank("the input", x, 2)
        bins = af.where(x < length, x + af.arange(len(x), device=node.place)[:, None] * length, -1)
        counts = af.reshape(_count(node, bins, len(x) * length, weights), (len(x), length))
    else:
        counts = _count(node, af.where(x < length, x, -1), length, weights)
    return af.minimum(counts, 1) if node.attrs.get("binary_output") else counts


@lowering(
    "HistogramFixedWidth",
    f"values: T, value_range: T, nbins: int32 -> out: dtype; {_WEIGHTS}; dtype: index = int32",
)
def histogram(node: Node, x: Tensor, value_range: Tensor, nbins: Tensor) -> Tensor:
    common.check_shape("value_range", value_range, (2,))
    (low, high), length = node.value(value_range).tolist(), node.scalar(nbins, "nbins")
    if not low < high or length < 1:
        raise ValueError(f"the range from {low} to {high} cannot be cut into {length} bins")
    x = common.require(x, x == x, "the values must not be NaN")
    bins = af.clip((common.cast(x, np.float64) - low) / (high / length - low / length), 0, length - 1)
    return _count(node, common.cast(bins, np.int64), length, node.constant([], node["dtype"]))


@lowering(
    "SparseTensorDenseMatMul",
    "a_indices: Tindices, a_values: T, a_shape: int64, b: T -> product: T;"
    "Tindices: index = int64; adjoint_a: bool = False; adjoint_b: bool = False",
)
def sparse_matmul(node: Node, indices: Tensor, values: Tensor, shape: Tensor, b: Tensor) -> Tensor:
    common.check_rank("a_values", values, 1)
    common.check_shape("a_indices", indices, (len(values), 2))
    common.check_shape("a_shape", shape, (2,))
    common.check_rank("b", b, 2)
    (height, inner), rows, columns = node.ints(shape), indices[:, 0], indices[:, 1]
    if node["adjoint_a"]:
        height, inner, rows, columns, values = inner, height, columns, rows, common.conj(values)
    if node["adjoint_b"]:
        b = common.conj(b.T)
    if inner != len(b):
        raise ValueError(f"the contracted dimensions differ: {inner} and {len(b)}")
    terms = values[:, None] * af.take(b, common.in_range(columns, inner), 0)
    zeros = af.zeros((height, b.shape[1]), b.dtype, device=node.place)
    return common.scatter(zeros, common.in_range(rows, height), terms, "add")
