"""Finding elements: nonzero ones, distinct ones, and places in an order."""

from __future__ import annotations

import math

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from actorflow._array import namespace as af
from actorflow._array.tensor import Tensor
from actorflow._tf.lowerings import common
from actorflow._tf.registry import Node, lowering

_INDEX = "out_idx: index = int32"
_UNIQUE = "-> y: T, idx: out_idx"


@lowering("Where", "input: T -> index: int64; T: number|bool = bool")
def where(node: Node, x: Tensor) -> Tensor:
    return af.stack(af.nonzero(x), axis=1)


@lowering("Unique", f"x: T {_UNIQUE}; {_INDEX}")
@lowering("UniqueWithCounts", f"x: T {_UNIQUE}, count: out_idx; {_INDEX}")
@lowering("UniqueV2", f"x: T, axis: Taxis {_UNIQUE}; Taxis: index = int64; {_INDEX}")
@lowering(
    "UniqueWithCountsV2", f"x: T, axis: Taxis {_UNIQUE}, count: out_idx; Taxis: index = int64; {_INDEX}"
)
def unique(node: Node, x: Tensor, axis_input: Tensor | None = None) -> list[Tensor]:
    axes = () if axis_input is None else node.ints(axis_input, "the axis")
    if len(axes) > 1 or (not axes and x.ndim != 1):
        raise ValueError(f"the input must be a vector or come with one axis, but has shape {x.shape}")
    axis = normalize_axis_index(axes[0], x.ndim) if axes else 0
    found = af.unique_all(x if x.ndim == 1 else _slice_labels(node, x, axis))
    order = af.argsort(found.indices)  # TensorFlow lists the values as they first occur
    numbers = [af.take(af.argsort(order), found.inverse_indices)]
    if "Counts" in node.type:
        numbers.append(af.take(found.counts, order))
    values = af.take(x, af.take(found.indices, order), axis)
    return [values, *(common.cast(number, node["out_idx"]) for number in numbers)]


def _slice_labels(node: Node, x: Tensor, axis: int) -> Tensor:
    """A number for each slice along `axis`, the same for equal slices."""
    slices = np.moveaxis(node.value(x), axis, 0)
    if not slices.size:
        return node.constant(np.zeros(len(slices), np.intp))
    return node.constant(np.unique(slices, return_inverse=True, axis=0, equal_nan=False)[1].reshape(-1))


@lowering("ListDiff", f"x: T, y: T -> out: T, idx: out_idx; {_INDEX}")
def list_diff(node: Node, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    common.check_rank("x", x, 1)
    common.check_rank("y", y, 1)
    ordered = af.sort(y)
    absent = af.searchsorted(ordered, x) == af.searchsorted(ordered, x, side="right")
    (kept,) = af.nonzero(absent | (x != x))
    return af.take(x, kept), common.cast(kept, node["out_idx"])


@lowering("Bucketize", "input: T -> output: int32; T: index|float32|float64; boundaries: list(float)")
def bucketize(node: Node, x: Tensor) -> Tensor:
    if list(node["boundaries"]) != sorted(node["boundaries"]):
        raise ValueError("the boundaries must be ascending")
    return common.cast(
        af.searchsorted(node.constant(node["boundaries"], np.float32), x, side="right"), np.int32
    )


@lowering("LowerBound UpperBound", "sorted_inputs: T, values: T -> output: out_type; out_type: index = int32")
def bound(node: Node, haystacks: Tensor, needles: Tensor) -> Tensor:
    common.check_rank("sorted_inputs", haystacks, 2)
    common.check_rank("values", needles, 2)
    if len(haystacks) != len(needles):
        raise ValueError(f"the shapes {haystacks.shape} and {needles.shape} differ in their rows")
    length = haystacks.shape[1]
    passed = af.zeros(needles.shape, node["out_type"], device=node.place)
    for bit in reversed(range(length.bit_length())):  # a binary search in all rows at once
        ahead = af.minimum(passed + (1 << bit), length)
        probe = af.take_along_axis(haystacks, ahead - 1)
        passed = af.where(probe < needles if node.type == "LowerBound" else ~(needles < probe), ahead, passed)
    return passed


@lowering("NthElement", "input: T, n: int32 -> values: T; reverse: bool = False; T: real")
def nth_element(node: Node, x: Tensor, n: Tensor) -> Tensor:
    common.check_rank("the input", x, 1, math.inf)
    common.check_rank("n", n, 0)
    n = common.in_range(n, x.shape[-1])
    return af.take(af.sort(x, stable=False), -1 - n if node["reverse"] else n, -1)
