"""Convolution by Winograd's method: tiles of 6 by 6 cells, with up to a quarter of the multiplications.

A tile is evaluated at six points along each axis, multiplied by the filters' values there, and
interpolated back. All three steps are matrix products, so BLAS does the work of each.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from actorflow._ops.nn import blocks
from actorflow._ops.nn.blocks import MULTIPLY_NANOSECONDS, Budget
from actorflow._ops.nn.layers import Finish
from actorflow._ops.nn.windows import Axes, Axis, Block, cut
from actorflow._ops.spec import Array
from actorflow._ops.workspace import assign, derived, do, recording, run_blocks, scratch

SIZES = (3, 4, 5)
TILE = 6
POINTS = TILE * TILE

_FLOAT = np.dtype(np.float32)
_NODES = (0.0, 0.625, -0.625, 1.5, -1.5)  # with infinity; these round less than small integers do
_SKEW = 16  # elements between planes, so that planes of a round size do not evict each other
_FEWEST_CHANNELS = 16
_FEWEST_TILES = 16
_BLOCK_TILES = 256

# Costs, counted in multiplications of a large product.
_TRANSFORM_COST = 800  # for each tile and channel, in or out
_FILTER_COST = 600  # for each pair of channels, unless the filters are prepared
_UNCACHED_FILTER_COST = 2400
_CACHED_PAIRS = 1 << 15
_FIXED_COST = 1_500_000


class _Transforms(NamedTuple):
    data: Array
    filters: Array
    result: Array


@functools.cache
def _transforms(size: int) -> _Transforms:
    def evaluation(terms: int) -> Array:
        return np.vstack([np.vander(_NODES, terms, increasing=True), np.eye(terms)[-1]])

    matrices = (
        np.linalg.inv(evaluation(TILE)).T,
        np.kron(evaluation(size), evaluation(size)),
        evaluation(TILE + 1 - size).T,
    )
    return _Transforms(*[np.ascontiguousarray(matrix, _FLOAT) for matrix in matrices])


def _tile_axes(axes: Axes) -> Axes:
    """The sweep of the tiles, as windows of their own."""
    step = TILE + 1 - axes[0].size
    return tuple(Axis(axis.length, TILE, step, 1, axis.before, -(-axis.count // step)) for axis in axes)


def pays(batch: int, axes: Axes, depth: int, width: int, prepared: bool) -> bool:
    """Whether this method applies to a float32 convolution without groups, and is the faster."""
    size = axes[0].size
    if len(axes) != 2 or size not in SIZES or min(depth, width) < _FEWEST_CHANNELS:
        return False
    if any((axis.size, axis.stride, axis.dilation) != (size, 1, 1) for axis in axes):
        return False
    tiles = batch * math.prod(axis.count for axis in _tile_axes(axes))
    # Few tiles do not keep BLAS busy while it reads the transformed filters, which are larger.
    cost = POINTS * max(tiles, _FEWEST_TILES) * depth * width + _TRANSFORM_COST * tiles * (depth + width)
    cost += _FIXED_COST
    if not prepared:
        cost += depth * width * (_FILTER_COST if depth * width <= _CACHED_PAIRS else _UNCACHED_FILTER_COST)
    return cost < batch * axes[0].count * axes[1].count * size * size * depth * width


def _transform_filters(filters: Array, out: Array) -> None:
    """Write the filters' values at the points into `out`, of shape [POINTS, depth, width]."""
    size, _, depth, width = filters.shape
    taps = filters.reshape(size * size, depth, width).transpose(1, 0, 2)
    np.matmul(_transforms(size).filters, taps, out=out.transpose(1, 0, 2))


@functools.lru_cache(maxsize=256)
def _plan(batch: int, axes: Axes, depth: int, width: int, budget: Budget) -> tuple[list[Block], int]:
    tile_axes = _tile_axes(axes)
    tiles = batch * tile_axes[0].count * tile_axes[1].count
    cost = tiles * (POINTS * depth * width + _TRANSFORM_COST * (depth + width))
    threads = min(budget.threads_for(cost * MULTIPLY_NANOSECONDS), max(1, tiles // _FEWEST_TILES))
    return cut(batch, tile_axes, _BLOCK_TILES, threads), threads


def _planes(slot: str, planes: tuple[int, int], *shape: int) -> Array:
    size = math.prod(shape)
    return scratch(np, slot, (*planes, size + _SKEW), _FLOAT)[..., :size].reshape(*planes, *shape)


def _transform_each(matrix: Array, cells: Array, out: Array) -> None:
    """`out[...] = matrix @ cells` for [..., tiles, cells, channels], where one side has its tiles adjacent.

    Where BLAS copies its operands, so small a product costs more than a copy that makes one of a whole row.
    """
    if blocks.multiplies_in_place():
        do(np.matmul, matrix, cells, out=out)
        return
    cells, out = cells.swapaxes(-2, -3), out.swapaxes(-2, -3)
    if out.flags.c_contiguous:
        rows = scratch(np, "rows", cells.shape, _FLOAT)
        assign(rows, cells)
        do(np.matmul, matrix, rows.reshape(*rows.shape[:-2], -1), out=out.reshape(*out.shape[:-2], -1))
    else:
        rows = scratch(np, "rows", out.shape, _FLOAT)
        do(np.matmul, matrix, cells.reshape(*cells.shape[:-2], -1), out=rows.reshape(*rows.shape[:-2], -1))
        assign(out, rows)


def convolve(
    x: Array, filters: Array, axes: Axes, out: Array, finish: Finish, directly: Callable[[], object]
) -> None:
    """Convolve, or call `directly` if a value is not finite.

    An infinity would spread over its whole tile, and as NaN.
    """
    *_, depth, width = filters.shape
    step = TILE + 1 - axes[0].size
    to_points, _, from_points = _transforms(axes[0].size)
    transform = functools.partial(_transform_filters, filters)
    points = derived(np, "weights", filters, (POINTS, depth, width), _FLOAT, transform)
    points = points.reshape(TILE, TILE, depth, width)
    spoiled: list[Array] = []
    if (noted := recording()) is not None:
        noted.is_heavy |= noted.threads > 1

    def check(results: Array) -> None:
        if not np.isfinite(results).all():
            spoiled.append(results)

    def repair() -> None:
        if spoiled:
            spoiled.clear()
            directly()

    def run(block: Block) -> None:
        images, down, across = block.counts
        tiles, rows = images * down * across, down * step + TILE - step
        region = blocks.padded(np, x, block)
        image, row, cell, item = region.strides

        cells = blocks.strided(
            np, region, (images, rows, across, TILE, depth), (image, row, step * cell, cell, item)
        )
        half = scratch(np, "windows", (images, rows, TILE, across, depth), _FLOAT)
        _transform_each(to_points, cells, half.swapaxes(2, 3))
        image, row, point, _, _ = half.strides
        cells = blocks.strided(
            np, half, (images, down, TILE, TILE, across * depth), (image, step * row, point, row, item)
        )
        data = _planes("region", (TILE, TILE), images, down, across * depth)
        do(np.matmul, to_points, cells, out=data.transpose(2, 3, 1, 0, 4))

        products = _planes("windows", (TILE, TILE), tiles, width)
        do(np.matmul, data.reshape(TILE, TILE, tiles, depth), points, out=products)

        half = _planes("region", (TILE, step), tiles * width)
        do(np.matmul, from_points, products.reshape(TILE, TILE, -1).transpose(1, 0, 2), out=half)
        chosen, tall, wide = block.target
        target = out[chosen, tall.start * step : tall.stop * step, wide.start * step : wide.stop * step]
        shape = (images, down * step, across * step, width)
        direct = target.shape == shape and target.flags.c_contiguous
        whole = target if direct else scratch(np, "windows", shape, _FLOAT)
        cells = half.reshape(TILE, step, images, down, across, width).transpose(2, 3, 1, 4, 0, 5)
        _transform_each(from_points, cells, whole.reshape(images, down, step, across, step, width))
        # Each result of a tile has a term, if only 0 times a value, from each of its products.
        do(check, whole[:, ::step, ::step])
        if direct:
            finish(target)
        else:
            finish(whole)
            assign(target, whole[:, : target.shape[1], : target.shape[2]])

    run_blocks(run, *_plan(len(x), axes, depth, width, blocks.budget(np)))
    do(repair)
