"""Convolution, as blocks of windows times a matrix.

The input is [batch, *spatial, channels] and the filters are [*taps, channels in a group, outputs], so the
number of groups follows from the shapes. The other operands are those of every layer.
"""

from __future__ import annotations

import enum
import functools
import math
from typing import Any, NamedTuple

import numpy as np

from actorflow._ops.nn import blocks, depthwise, layers, winograd
from actorflow._ops.nn.blocks import Budget
from actorflow._ops.nn.checks import of_rank
from actorflow._ops.nn.layers import Finish
from actorflow._ops.nn.windows import (
    Axes,
    Block,
    Ints,
    Padding,
    PerAxis,
    cut,
    spatial_rank,
    sweep,
    window_counts,
)
from actorflow._ops.shapes import same_dim
from actorflow._ops.spec import Array, DType, Spec
from actorflow._ops.table import Op
from actorflow._ops.workspace import assign, empty, run_blocks, scratch

_MERGED_FROM = 16  # windows in a row, from which a product for each row is efficient
_MERGED_AND_PACKED_FROM = 96


class _Method(enum.Enum):
    NOTHING = enum.auto()
    POINTWISE = enum.auto()
    DEPTHWISE = enum.auto()
    WINDOWS = enum.auto()
    MERGED_ROWS = enum.auto()


class _Plan(NamedTuple):
    method: _Method
    axes: Axes
    shape: Ints
    blocks: list[Block] = []  # noqa: RUF012
    threads: int = 1
    most_rows: int = 0
    tiled: bool = False
    """Winograd's method is faster, and `method` is only for values that it cannot take."""


@functools.lru_cache(maxsize=512)
def _plan(xp: Any, shape: Ints, filters: Ints, dtype: DType, axes: Axes, budget: Budget) -> _Plan:
    batch, channels, (*taps, depth, width) = shape[0], shape[-1], filters
    result = (batch, *[axis.count for axis in axes], width)
    if 0 in result or 0 in shape or 0 in filters:
        return _Plan(_Method.NOTHING, axes, result)
    if depth == channels and all(axis[1:] == (1, 1, axis.dilation, 0, axis.length) for axis in axes):
        return _Plan(_Method.POINTWISE, axes, result)
    rows, window = math.prod(result[:-1]), math.prod(taps)
    if depth == 1 and (channels > 1 or width == 1):
        return _Plan(_Method.DEPTHWISE, axes, result)

    most = blocks.unpacked_rows(xp, window * depth, width * depth // channels)
    threads = layers.product_threads(rows, window * depth, width, most, budget)
    first, across = axes[0], math.prod(result[2:-1])
    merged = depth == channels and first.dilation == 1 and first.size > first.stride and xp is np
    merged = merged and across >= (_MERGED_FROM if most else _MERGED_AND_PACKED_FROM)
    merged = merged and (most > 0 or window * depth * width < 1 << 17)
    gathered = window * channels * (first.stride / first.size if merged else 1)
    each = layers.rows_per_block(budget, (gathered + width) * dtype.itemsize, most)
    tiled = xp is np and dtype == np.float32 and depth == channels
    tiled = tiled and winograd.pays(batch, axes, depth, width, prepared=budget.replayed)
    method = _Method.MERGED_ROWS if merged else _Method.WINDOWS
    return _Plan(method, axes, result, cut(batch, axes, each, threads), threads, most, tiled)


_sweep = functools.lru_cache(maxsize=512)(sweep)


def _by_windows(xp: Any, x: Array, filters: Array, plan: _Plan, out: Array, finish: Finish) -> None:
    """Copy out each window as a row of a matrix, which has the groups one after another."""
    *taps, depth, width = filters.shape
    groups, length = x.shape[-1] // depth, filters.size // width
    if groups == 1:
        weights = layers.for_products(xp, filters.reshape(length, width), out.size // width, plan.most_rows)
    else:
        weights = filters.reshape(length, groups, -1).transpose(1, 0, 2)

    def run(block: Block) -> None:
        windows = blocks.window_view(xp, blocks.padded(xp, x, block), block, plan.axes)
        target = out[block.target]
        if groups == 1:
            matrix = scratch(xp, "windows", windows.shape, x.dtype)
            blocks.gather(xp, matrix, windows)
            rows, results = matrix.reshape(-1, length), target.reshape(-1, width)
        else:
            matrix = scratch(xp, "windows", (groups, *block.counts, *taps, depth), x.dtype)
            assign(matrix, xp.moveaxis(windows.reshape(*windows.shape[:-1], groups, depth), -2, 0))
            rows = matrix.reshape(groups, -1, length)
            results = target.reshape(-1, groups, width // groups).transpose(1, 0, 2)
        blocks.multiply(xp, rows, weights, results, plan.most_rows)
        finish(target)

    run_blocks(run, plan.blocks, plan.threads)


def _by_merged_rows(xp: Any, x: Array, filters: Array, plan: _Plan, out: Array, finish: Finish) -> None:
    """Copy out each column of windows as one strip, in which they overlap as they do in the input.

    That copies each cell once where `_by_windows` would for every row of taps.
    """
    width, (first, *others) = filters.shape[-1], plan.axes
    length = filters.size // width
    weights = layers.for_products(xp, filters.reshape(length, width), out.size // width, plan.most_rows)

    def run(block: Block) -> None:
        images, down, *across = block.counts
        region = blocks.padded(xp, x, block)
        image, row, *cells, item = region.strides
        steps = [cell * axis.stride for cell, axis in zip(cells, others, strict=True)]
        taps = [cell * axis.dilation for cell, axis in zip(cells, others, strict=True)]
        shape = (images, *across, first.reach(down), *filters.shape[1:-1])
        strips = scratch(xp, "windows", shape, x.dtype)
        blocks.gather(xp, strips, blocks.strided(xp, region, shape, (image, *steps, row, *taps, item)))
        tap_row, count = length // first.size * x.itemsize, math.prod(across)
        strip = first.reach(down) * tap_row
        strides = (count * strip, first.stride * tap_row, strip, x.itemsize)
        target = out[block.target]
        rows = blocks.strided(xp, strips, (images, down, count, length), strides)
        blocks.multiply(xp, rows, weights, target.reshape(images, down, count, width), plan.most_rows)
        finish(target)

    run_blocks(run, plan.blocks, plan.threads)


def convolve(
    xp: Any,
    x: Array,
    filters: Array,
    axes: Axes,
    extras: tuple[Array, ...] = (),
    activation: str | None = None,
    out: Array = None,
) -> Array:
    """Convolve operands of one dtype."""
    plan = _plan(xp, x.shape, filters.shape, x.dtype, axes, blocks.budget(xp))
    if plan.method is _Method.POINTWISE:
        return layers.dense(
            xp, x, filters.reshape(filters.shape[-2:]), *extras, activation=activation, out=out
        )
    if out is None:
        small = math.prod(plan.shape) < 1 << 14
        out = xp.empty(plan.shape, x.dtype) if small else empty(xp, plan.shape, x.dtype)
    finish = Finish(xp, out, extras, activation)
    if plan.method is _Method.NOTHING:
        assign(out, 0)
        finish(out)
        return out
    if plan.method is _Method.DEPTHWISE:
        depthwise.convolve(xp, x, filters, axes, out, finish)
        return out
    method = _by_windows if plan.method is _Method.WINDOWS else _by_merged_rows
    directly = functools.partial(method, xp, x, filters, plan, out, finish)
    if plan.tiled:
        winograd.convolve(x, filters, axes, out, finish, directly)
    else:
        directly()
    return out


def _conv_rule(
    x: Any, filters: Any, *extras: Any, strides: PerAxis, padding: Padding, dilation: PerAxis, activation: Any
) -> Spec:
    rank = spatial_rank(x)
    *taps, depth, width = of_rank("the filters", filters, rank + 2).shape
    channels = x.shape[-1]
    if channels is not None and depth is not None and channels != depth:
        if not depth or not channels or channels % depth:
            raise ValueError(f"the input's {channels} channels are no multiple of the filters' {depth}")
        if width is not None and width % (channels // depth):
            raise ValueError(f"{width} output channels cannot be shared among {channels // depth} groups")
    counts = window_counts(x.shape[1:-1], tuple(taps), strides, dilation, padding)
    return Spec(layers.layer_dtype(x, filters, extras, width, activation), (x.shape[0], *counts, width))


def _conv(
    xp: Any,
    x: Array,
    filters: Array,
    *extras: Array,
    strides: PerAxis,
    padding: Padding,
    dilation: PerAxis,
    activation: str | None,
    out: Array = None,
) -> Array:
    axes = _sweep(x.shape[1:-1], filters.shape[:-2], strides, dilation, padding)
    if (dtype := layers.common_dtype(xp, x, filters, extras)) is None:
        return convolve(xp, x, filters, axes, extras, activation, out)
    x, filters = layers.widened(dtype, x, filters)
    return blocks.delivered(convolve(xp, x, filters, axes, extras, activation), dtype, out)


def _as_grouped(channels: Any, shape: tuple[Any, ...]) -> tuple[Any, ...]:
    """The shape of depthwise filters, [*taps, channels, multiplier], as those of one group a channel."""
    channels = same_dim("the channels of the input and the filters", channels, shape[-2])
    return (*shape[:-2], 1, None if channels is None or shape[-1] is None else channels * shape[-1])


def _depthwise_rule(x: Any, filters: Any, *extras: Any, **attrs: Any) -> Spec:
    of_rank("the filters", filters, spatial_rank(x) + 2)
    grouped = Spec(filters.dtype, _as_grouped(x.shape[-1], filters.shape))
    return _conv_rule(Spec(x.dtype, (*x.shape[:-1], None)), grouped, *extras, **attrs)


def _depthwise_conv(xp: Any, x: Array, filters: Array, *extras: Array, **attrs: Any) -> Array:
    *taps, channels, multiplier = filters.shape
    return _conv(xp, x, filters.reshape(*taps, 1, channels * multiplier), *extras, **attrs)


_ATTRS = ("strides", "padding", "dilation", "activation")
CONV = Op("conv", _conv_rule, _conv, _ATTRS, takes_out=True)
DEPTHWISE_CONV = Op("depthwise_conv", _depthwise_rule, _depthwise_conv, _ATTRS, takes_out=True)
