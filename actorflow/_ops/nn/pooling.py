"""Pools, reduced one axis at a time, and the other ops that look at each window of their input."""

from __future__ import annotations

import functools
import itertools
import math
from typing import Any

import numpy as np

from actorflow._ops.nn import blocks
from actorflow._ops.nn.checks import float_dtype, of_rank, real_dtype, working_dtype
from actorflow._ops.nn.windows import (
    Axes,
    Axis,
    Block,
    Ints,
    Padding,
    PerAxis,
    cut,
    per_axis,
    spatial_rank,
    sweep,
    window_counts,
)
from actorflow._ops.shapes import same_dim
from actorflow._ops.spec import Array, DType, Parts, Shape, Spec
from actorflow._ops.table import Op
from actorflow._ops.workspace import assign, do, run_blocks, scratch

_READ_NANOSECONDS = 0.15
_REDUCED_FROM = 5  # taps, from which one reduction is faster than a call for each


def _trimmed(axis: Axis) -> Axis:
    """The sweep without the taps that read only padding, which a pool ignores."""
    first = max(0, -(((axis.count - 1) * axis.stride - axis.before) // axis.dilation))
    stop = min(axis.size, (axis.length - 1 + axis.before) // axis.dilation + 1)
    return (
        axis._replace(size=stop - first, before=axis.before - first * axis.dilation) if first < stop else axis
    )


@functools.lru_cache(maxsize=256)
def _plan(
    shape: Ints, itemsize: int, budget: blocks.Budget, window: PerAxis, *settings: Any
) -> tuple[Axes, Ints, list[Block], int]:
    axes = sweep(shape[1:-1], per_axis("window", window, len(shape) - 2), *settings)
    result = (shape[0], *[axis.count for axis in axes], shape[-1])
    if 0 in result:
        return axes, result, [], 1
    axes = tuple(map(_trimmed, axes))
    threads = budget.threads_for(math.prod(shape) * _READ_NANOSECONDS)
    cells = math.prod(min(axis.stride, max(axis.length, 1)) for axis in axes)
    each = budget.block_bytes / (cells * shape[-1] * itemsize)
    return axes, result, cut(shape[0], axes, each, threads), threads


def _lowest(dtype: DType) -> Any:
    return -math.inf if dtype.kind == "f" else np.iinfo(dtype).min


def _tap(position: int, axis: Axis, tap: int, count: int) -> tuple[slice, ...]:
    """The cells along one axis that one tap of `count` windows reads."""
    start = tap * axis.dilation
    return (*(slice(None),) * position, slice(start, start + (count - 1) * axis.stride + 1, axis.stride))


def _fold(xp: Any, kind: str, region: Array, position: int, axis: Axis, out: Array) -> None:
    """Reduce the windows along one axis of a contiguous region, by "max" or "sum"."""
    count = out.shape[position]
    if axis.size >= _REDUCED_FROM and math.prod(out.shape[position + 1 :]) >= 16:
        strides = list(region.strides)
        strides[position] *= axis.stride
        tap = region.strides[position] * axis.dilation
        do(getattr(blocks.strided(xp, region, (axis.size, *out.shape), (tap, *strides)), kind), 0, out=out)
    elif axis.size == 1:
        assign(out, region[_tap(position, axis, 0, count)])
    else:
        combine = xp.maximum if kind == "max" else xp.add
        total = region[_tap(position, axis, 0, count)]
        for tap in range(1, axis.size):
            do(combine, total, region[_tap(position, axis, tap, count)], out=out)
            total = out


def _pool(xp: Any, kind: str, x: Array, settings: tuple[Any, ...], out: Array) -> tuple[Array, Axes]:
    axes, shape, plan, threads = _plan(x.shape, x.itemsize, blocks.budget(xp), *settings)
    out = xp.empty(shape, x.dtype) if out is None else out
    fill = _lowest(x.dtype) if kind == "max" else 0

    def run(block: Block) -> None:
        # The outer axes go first: their loops are long, and they leave less for the short ones.
        region = blocks.padded(xp, x, block, fill)
        for position, axis in enumerate(axes[:-1], 1):
            shape = (*block.counts[: position + 1], *region.shape[position + 1 :])
            folded = scratch(xp, "windows" if position % 2 else "region", shape, x.dtype)
            _fold(xp, kind, region, position, axis, folded)
            region = folded
        _fold(xp, kind, region, len(axes), axes[-1], out[block.target])

    run_blocks(run, plan, threads)
    return out, axes


def _pooled_shape(x: Any, window: PerAxis, strides: PerAxis, padding: Padding, dilation: PerAxis) -> Shape:
    sizes = per_axis("window", window, spatial_rank(x))
    return (x.shape[0], *window_counts(x.shape[1:-1], sizes, strides, dilation, padding), x.shape[-1])


def _max_pool_rule(x: Any, **attrs: Any) -> Spec:
    return Spec(real_dtype(x), _pooled_shape(x, **attrs))


def _max_pool(
    xp: Any,
    x: Array,
    window: PerAxis,
    strides: PerAxis,
    padding: Padding,
    dilation: PerAxis,
    out: Array = None,
) -> Array:
    return _pool(xp, "max", x, (window, strides, dilation, padding), out)[0]


def _avg_pool_rule(x: Any, **attrs: Any) -> Spec:
    return Spec(float_dtype(x), _pooled_shape(x, **attrs))


def _cells(axis: Axis) -> Array:
    """[windows, taps]: the cell that each tap reads."""
    return np.arange(axis.count)[:, None] * axis.stride + np.arange(axis.size) * axis.dilation - axis.before


@functools.lru_cache(maxsize=64)
def _cells_inside(axes: Axes) -> Array | int:
    """How many of each window's cells are not padding: one number, if it is the same for all."""
    counts = [((_cells(axis) >= 0) & (_cells(axis) < axis.length)).sum(1, np.int32) for axis in axes]
    if all((count == axis.size).all() for count, axis in zip(counts, axes, strict=True)):
        return math.prod(axis.size for axis in axes)
    return functools.reduce(np.multiply.outer, counts)[..., None]


def _avg_pool(
    xp: Any,
    x: Array,
    window: PerAxis,
    strides: PerAxis,
    padding: Padding,
    dilation: PerAxis,
    out: Array = None,
) -> Array:
    wide = x.astype(working_dtype(x.dtype), copy=False)
    total, axes = _pool(xp, "sum", wide, (window, strides, dilation, padding), out if wide is x else None)
    do(total.__itruediv__, xp.asarray(_cells_inside(axes), wide.dtype))
    return total if wide is x else blocks.delivered(total, x.dtype, out)


def _all_windows(xp: Any, x: Array, axes: Axes, fill: Any) -> Array:
    """Every window, as [batch, *windows, *taps, channels]. It may be a view of `x` or of scratch memory."""
    if not len(x) or not x.shape[-1] or not all(axis.count for axis in axes):
        shape = (len(x), *[axis.count for axis in axes], *[axis.size for axis in axes], x.shape[-1])
        return xp.empty(shape, x.dtype)
    (block,) = cut(len(x), axes, math.inf)
    return blocks.window_view(xp, blocks.padded(xp, x, block, fill), block, axes)


def _taps(axes: Axes) -> list[tuple[Any, ...]]:
    """For each tap, its index into `_all_windows`."""
    return [(..., *tap, slice(None)) for tap in itertools.product(*[range(axis.size) for axis in axes])]


def _argmax_rule(x: Any, **attrs: Any) -> Parts:
    values = _max_pool_rule(x, **attrs)
    return Parts((values, Spec(np.dtype(np.int64), values.shape)))


def _max_pool_with_indices(
    xp: Any, x: Array, window: PerAxis, strides: PerAxis, padding: Padding, dilation: PerAxis
) -> tuple[Array, Array]:
    values, axes = _pool(xp, "max", x, (window, strides, dilation, padding), None)
    places = xp.arange(math.prod(x.shape[1:]), dtype=np.int64).reshape(1, *x.shape[1:])
    places = _all_windows(xp, places, axes, -1)
    places = [places[tap].copy() for tap in _taps(axes)]
    windows = _all_windows(xp, x, axes, _lowest(x.dtype))
    indices = xp.full(values.shape, -1, np.int64)
    for tap, place in reversed(list(zip(_taps(axes), places, strict=True))):  # so that the first one wins
        cell = windows[tap]
        xp.copyto(indices, place, where=((cell == values) | (cell != cell)) & (place >= 0))
    return values, indices


def _patches_rule(x: Any, **attrs: Any) -> Spec:
    *leading, channels = _pooled_shape(x, **attrs)
    taps = math.prod(per_axis("window", attrs["window"], x.ndim - 2))
    return Spec(x.dtype, (*leading, None if channels is None else taps * channels))


def _patches(
    xp: Any, x: Array, window: PerAxis, strides: PerAxis, padding: Padding, dilation: PerAxis
) -> Array:
    sizes = per_axis("window", window, x.ndim - 2)
    windows = _all_windows(xp, x, sweep(x.shape[1:-1], sizes, strides, dilation, padding), 0)
    return windows.copy().reshape(*windows.shape[: x.ndim - 1], math.prod(sizes) * x.shape[-1])


def _dilate_rule(x: Any, filters: Any, strides: PerAxis, padding: Padding, dilation: PerAxis) -> Spec:
    *taps, depth = of_rank("the filters", filters, spatial_rank(x) + 1).shape
    channels = same_dim("the channels of the input and the filters", x.shape[-1], depth)
    counts = window_counts(x.shape[1:-1], tuple(taps), strides, dilation, padding)
    return Spec(real_dtype(x, filters), (x.shape[0], *counts, channels))


def _dilate(
    xp: Any, x: Array, filters: Array, strides: PerAxis, padding: Padding, dilation: PerAxis
) -> Array:
    axes = sweep(x.shape[1:-1], filters.shape[:-1], strides, dilation, padding)
    inside = _all_windows(xp, xp.ones((1, *x.shape[1:-1], 1), bool), axes, False).copy()
    windows = _all_windows(xp, x, axes, 0)
    dtype = xp.result_type(x, filters)
    lowest = np.finfo(dtype).min if dtype.kind == "f" else _lowest(dtype)
    result = xp.full((*windows.shape[: x.ndim - 1], x.shape[-1]), lowest, dtype)
    for tap in _taps(axes):
        xp.copyto(result, xp.maximum(result, windows[tap] + filters[tap]), where=inside[tap])
    return result


_ATTRS = ("window", "strides", "padding", "dilation")
MAX_POOL = Op("max_pool", _max_pool_rule, _max_pool, _ATTRS, takes_out=True)
AVG_POOL = Op("avg_pool", _avg_pool_rule, _avg_pool, _ATTRS, takes_out=True)
MAX_POOL_WITH_INDICES = Op("max_pool_with_indices", _argmax_rule, _max_pool_with_indices, _ATTRS)
EXTRACT_PATCHES = Op("extract_patches", _patches_rule, _patches, _ATTRS)
DILATE = Op("dilate", _dilate_rule, _dilate, _ATTRS[1:])
