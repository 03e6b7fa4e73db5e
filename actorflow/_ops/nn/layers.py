"""What dense and convolution layers share: a bias and an activation, applied while a block is in cache.

Each layer op takes `(x, weights)`, then optionally a bias, then the slope if the `activation` attr is
"leaky_relu". Either is a Python scalar or has one value for each output channel.
"""

from __future__ import annotations

import functools
import math
from typing import Any

from actorflow._ops.nn import blocks
from actorflow._ops.nn.activations import FUSIBLE, leaky_relu
from actorflow._ops.nn.blocks import MULTIPLY_NANOSECONDS, STORE_NANOSECONDS, Budget
from actorflow._ops.nn.checks import of_rank, one_of, real_dtype, working_dtype
from actorflow._ops.shapes import operand_shape, same_dim
from actorflow._ops.spec import Array, Dim, DType, Spec
from actorflow._ops.table import Op
from actorflow._ops.workspace import assign, derived, do, empty, recording, run_blocks, scratch

_TILED_FROM = 1 << 14  # elements of a result, below which tiling a vector costs more than it saves
_TILE = 1 << 13  # NumPy's buffer size: it copies operands whose runs are shorter
_ALIGNED_FROM = 256  # rows, from which copying the weights pays
_PACKED_ROWS = 256  # rows that a product needs to pay for BLAS's own copy of the weights


def layer_dtype(x: Spec, weights: Spec, extras: tuple[Any, ...], width: Dim, activation: str | None) -> DType:
    """Check a layer's bias, slope and activation, and give the dtype of its result."""
    dtype = real_dtype(x, weights, *extras)
    if (len(extras) == 2) != (activation == "leaky_relu"):
        raise ValueError('a slope goes with the activation "leaky_relu", and with no other')
    for what, extra in zip(("bias", "slope"), extras, strict=False):
        same_dim(f"the output channels and the {what}'s length", width, *of_rank(what, extra, 0, 1).shape)
    if activation is not None:
        one_of("activation", activation, (*FUSIBLE, "leaky_relu"))
        if dtype.kind != "f" and activation not in ("relu", "relu6"):
            raise TypeError(f"the activation {activation!r} needs floats, not {dtype}")
    return dtype


def common_dtype(xp: Any, x: Array, weights: Array, extras: tuple[Array, ...]) -> DType | None:
    """None if a layer can compute on its operands as they are; else the dtype of its result."""
    dtype = x.dtype
    for other in (weights, *extras):
        if getattr(other, "dtype", None) is not dtype:
            dtype = xp.result_type(x, weights, *extras)
            return None if dtype == x.dtype == weights.dtype and dtype.char != "e" else dtype
    return dtype if dtype.char == "e" else None


def widened(dtype: DType, *arrays: Array) -> list[Array]:
    return [array.astype(working_dtype(dtype), copy=False) for array in arrays]


class Finish:
    """Adds the bias to a contiguous block of a layer's result and applies the activation, in place."""

    __slots__ = ("_activation", "_below_one", "_extras", "_tiles", "_xp")

    def __init__(self, xp: Any, out: Array, extras: tuple[Array, ...], activation: str | None) -> None:
        self._xp, self._extras, self._activation = xp, extras, activation
        self._tiles: list[Array] = []
        self._below_one = False
        if extras and out.size and (out.size >= _TILED_FROM or recording()):
            # NumPy starts its inner loop anew for each run of channels, unless the vector is repeated.
            shape = (-(-min(_TILE, out.size) // out.shape[-1]), out.shape[-1])
            for slot, extra in zip(("bias", "slope"), extras, strict=False):
                tile = derived(xp, slot, extra, shape, out.dtype, functools.partial(_repeat, extra))
                self._tiles.append(tile.reshape(-1))
            if len(extras) == 2:
                slope = self._tiles[1][: shape[1]]
                self._below_one = bool(slope.max() <= 1 and slope.all())

    def __call__(self, block: Array) -> None:
        if not self._tiles:
            if self._extras:
                self._with_vectors(block, *self._extras)
        else:
            flat, run = block.reshape(-1), self._tiles[0].size
            rest = flat.size % run
            if flat.size > rest:
                whole = flat if flat.size == run else flat[: flat.size - rest].reshape(-1, run)
                self._with_vectors(whole, *self._tiles)
            if rest:
                self._with_vectors(flat[-rest:], *[tile[:rest] for tile in self._tiles])
        if self._activation in FUSIBLE:
            do(FUSIBLE[self._activation], self._xp, block, out=block)

    def _with_vectors(self, block: Array, bias: Array, slope: Array = None) -> None:
        xp = self._xp
        do(block.__iadd__, bias)
        if self._below_one:
            sloped = scratch(xp, "sloped", block.shape, block.dtype)
            do(xp.multiply, block, slope, out=sloped)
            do(xp.maximum, block, sloped, out=block)
        elif slope is not None:
            do(leaky_relu, xp, block, slope, out=block)


def _repeat(vector: Array, tile: Array) -> None:
    tile[...] = vector


def rows_per_block(budget: Budget, row_bytes: float, most: int) -> int:
    """How many rows of a product make a block, where `most` is from `unpacked_rows`."""
    return max(int(budget.block_bytes / row_bytes), 1 if most else _PACKED_ROWS)


def product_threads(rows: int, depth: int, width: int, most: int, budget: Budget) -> int:
    """How many of our threads share a product's rows."""
    threads = budget.threads_for(rows * width * (depth * MULTIPLY_NANOSECONDS + STORE_NANOSECONDS))
    return threads if most else max(1, min(threads, rows * 2 // _PACKED_ROWS))


def for_products(xp: Any, weights: Array, rows: int, most: int) -> Array:
    return blocks.aligned(xp, weights) if most and (rows >= _ALIGNED_FROM or recording()) else weights


def _dense_rule(x: Any, weights: Any, *extras: Any, activation: str | None) -> Spec:
    if not operand_shape(x):
        raise ValueError("the input must have at least 1 dimension")
    depth, width = of_rank("the weights", weights, 2).shape
    same_dim("the input's last axis and the weights' first", x.shape[-1], depth)
    return Spec(layer_dtype(x, weights, extras, width, activation), (*x.shape[:-1], width))


def dense(
    xp: Any, x: Array, weights: Array, *extras: Array, activation: str | None, out: Array = None
) -> Array:
    if (dtype := common_dtype(xp, x, weights, extras)) is not None:
        wide = widened(dtype, x, weights)
        return blocks.delivered(dense(xp, *wide, *extras, activation=activation), dtype, out)
    depth, width = weights.shape
    if x.size > 4 * depth and (x.size * width > 1 << 20 or recording()):
        return _dense_in_blocks(xp, x, weights, extras, activation, out)
    if out is None:
        out = xp.empty((*x.shape[:-1], width), x.dtype)
    count = math.prod(x.shape[:-1])  # one product, where matmul would make one for each leading index
    blocks.product(xp, x.reshape(count, depth), weights, out.reshape(count, width))
    Finish(xp, out, extras, activation)(out)
    return out


def _dense_in_blocks(
    xp: Any, x: Array, weights: Array, extras: tuple[Array, ...], activation: str | None, out: Array
) -> Array:
    depth, width = weights.shape
    out = empty(xp, (*x.shape[:-1], width), x.dtype) if out is None else out
    rows, results = x.reshape(-1, depth), out.reshape(-1, width)
    count, most = len(rows), blocks.unpacked_rows(xp, depth, width)
    budget = blocks.budget(xp)
    threads = product_threads(count, depth, width, most, budget)
    weights = for_products(xp, weights, count, most)
    finish = Finish(xp, out, extras, activation)

    def run(span: slice) -> None:
        block = results[span]
        blocks.multiply(xp, rows[span], weights, block, most)
        finish(block)

    # Without our threads, BLAS blocks a large product better than we would.
    pieces = -(-count // rows_per_block(budget, width * x.itemsize, most)) if most or threads > 1 else 1
    run_blocks(run, _spans(count, pieces, threads), threads)
    return out


def _bias_rule(x: Any, *extras: Any, activation: str | None) -> Spec:
    if not operand_shape(x):
        raise ValueError("the input must have at least 1 dimension")
    return Spec(layer_dtype(x, x, extras, x.shape[-1], activation), x.shape)


def _bias(xp: Any, x: Array, *extras: Array, activation: str | None, out: Array = None) -> Array:
    out = empty(xp, x.shape, xp.result_type(x, *extras)) if out is None else out
    finish, budget = Finish(xp, out, extras, activation), blocks.budget(xp)
    count = math.prod(x.shape[:-1])
    rows, results = x.reshape(count, x.shape[-1]), out.reshape(count, x.shape[-1])

    def run(span: slice) -> None:
        if out is not x:
            assign(results[span], rows[span])
        finish(results[span])

    threads = budget.threads_for(out.size * STORE_NANOSECONDS)
    run_blocks(run, _spans(count, -(-out.nbytes // budget.block_bytes), threads), threads)
    return out


def _spans(count: int, pieces: int, threads: int) -> list[slice]:
    """At least that many runs of `count` rows, and as many as the threads can share evenly."""
    pieces = max(1, pieces + -pieces % threads)
    return [slice(count * piece // pieces, count * (piece + 1) // pieces) for piece in range(pieces)]


DENSE = Op("dense", _dense_rule, dense, ("activation",), takes_out=True)
BIAS = Op("bias", _bias_rule, _bias, ("activation",), takes_out=True)
"""A layer without weights: `(x, bias[, slope])`. Its `out` may be `x`."""
