"""Reductions and running totals. All keep their input's dtype, so integers wrap."""

from __future__ import annotations

import math

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from actorflow._array import namespace as af
from actorflow._array.tensor import Tensor
from actorflow._tf.lowerings import common
from actorflow._tf.registry import Node, lowering

_SETTINGS = "keep_dims: bool = False; Tidx: index = int32"
_REDUCTION = f"input: T, reduction_indices: Tidx -> output: T; {_SETTINGS}"
_POSITION = "input: T, dimension: Tidx -> output: output_type; T: real|bool"
_RUNNING = "x: T, axis: Tidx -> out: T; exclusive: bool = False; reverse: bool = False; Tidx: index = int32"


def _axes(node: Node, x: Tensor, indices: Tensor) -> tuple[int, ...]:
    return normalize_axis_tuple(node.value(indices).reshape(-1).tolist(), x.ndim)


def _filled(node: Node, x: Tensor, axes: tuple[int, ...], value: float) -> Tensor:
    """The result of reducing no elements."""
    shape = [1 if i in axes else dim for i, dim in enumerate(x.shape) if node["keep_dims"] or i not in axes]
    return af.full(shape, value, x.dtype, device=node.place)


def _sum(x: Tensor, axes: tuple[int, ...], keepdims: bool) -> Tensor:
    # A running float16 total stops growing at 2048 times its terms.
    dtype = np.float32 if x.dtype == np.float16 else x.dtype
    return af.sum(x, axes, dtype, keepdims=keepdims)


@lowering("Sum", f"{_REDUCTION}; T: number")
def sum_(node: Node, x: Tensor, indices: Tensor) -> Tensor:
    axes = _axes(node, x, indices)
    return common.cast(_sum(x, axes, node["keep_dims"]), x.dtype) if axes else x


@lowering("Prod", f"{_REDUCTION}; T: number")
def prod(node: Node, x: Tensor, indices: Tensor) -> Tensor:
    return af.prod(x, _axes(node, x, indices), x.dtype, keepdims=node["keep_dims"])


@lowering("Mean", f"{_REDUCTION}; T: number")
def mean(node: Node, x: Tensor, indices: Tensor) -> Tensor:
    axes = _axes(node, x, indices)
    count = math.prod(x.shape[axis] for axis in axes)
    if x.dtype.kind in "fc":
        if not count:
            return _filled(node, x, axes, math.nan)
        return common.cast(_sum(x, axes, node["keep_dims"]) / count, x.dtype)  # cheaper than NumPy's mean
    total = af.sum(x, axes, keepdims=node["keep_dims"])
    return common.cast(common.truncated_quotient(total, max(count, 1)), x.dtype)


@lowering("EuclideanNorm", f"{_REDUCTION}; T: number")
def euclidean_norm(node: Node, x: Tensor, indices: Tensor) -> Tensor:
    total = _sum(x * common.conj(x), _axes(node, x, indices), node["keep_dims"])
    return common.cast(af.sqrt(common.cast(total, np.float64) if x.dtype.kind in "iu" else total), x.dtype)


@lowering("Max Min", f"{_REDUCTION}; T: real")
def extremum(node: Node, x: Tensor, indices: Tensor) -> Tensor:
    axes = _axes(node, x, indices)
    if not x.size:
        return _filled(node, x, axes, common.extreme(x.dtype, highest=node.type == "Min"))
    return (af.max if node.type == "Max" else af.min)(x, axes, keepdims=node["keep_dims"])


@lowering("All Any", f"input: bool, reduction_indices: Tidx -> output: bool; {_SETTINGS}")
def all_or_any(node: Node, x: Tensor, indices: Tensor) -> Tensor:
    return (af.all if node.type == "All" else af.any)(x, _axes(node, x, indices), keepdims=node["keep_dims"])


@lowering("ArgMax", f"{_POSITION}; Tidx: index|int16 = int32; output_type: index|int16|uint16 = int64")
@lowering("ArgMin", f"{_POSITION}; Tidx: index = int32; output_type: index = int64")
def position_of_extremum(node: Node, x: Tensor, dimension: Tensor) -> Tensor:
    axis = normalize_axis_index(node.scalar(dimension, "the axis"), x.ndim)
    if x.dtype.kind == "f":  # NumPy would point at a NaN, which TensorFlow passes over
        x = af.fmax(x, -math.inf) if node.type == "ArgMax" else af.fmin(x, math.inf)
    return common.cast((af.argmax if node.type == "ArgMax" else af.argmin)(x, axis), node["output_type"])


@lowering("Cumsum Cumprod", f"{_RUNNING}; T: number")
def running(node: Node, x: Tensor, axis_input: Tensor) -> Tensor:
    axis = normalize_axis_index(node.scalar(axis_input, "the axis"), x.ndim)
    accumulate = af.cumulative_sum if node.type == "Cumsum" else af.cumulative_prod
    ordered = af.flip(x, axis) if node["reverse"] else x
    totals = accumulate(ordered, axis=axis, dtype=x.dtype, include_initial=node["exclusive"])
    if node["exclusive"]:
        totals = totals[common.along(axis, slice(-1))]
    return af.flip(totals, axis) if node["reverse"] else totals


@lowering("CumulativeLogsumexp", f"{_RUNNING}; T: floating")
def running_logsumexp(node: Node, x: Tensor, axis_input: Tensor) -> Tensor:
    axis = normalize_axis_index(node.scalar(axis_input, "the axis"), x.ndim)
    length = x.shape[axis]

    def delayed(values: Tensor, steps: int) -> Tensor:
        widths = [(steps * (other == axis), 0) for other in range(x.ndim)]
        return af.pad(values, widths, constant_values=-math.inf)[common.along(axis, slice(length))]

    totals = af.flip(x, axis) if node["reverse"] else x
    for bit in range(max(length - 1, 0).bit_length()):  # each pass doubles the span that a total covers
        totals = af.logaddexp(totals, delayed(totals, 1 << bit))
    if node["exclusive"]:
        totals = delayed(totals, 1)
    return af.flip(totals, axis) if node["reverse"] else totals
