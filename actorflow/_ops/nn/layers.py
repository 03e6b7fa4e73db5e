"""What dense and convolution layers share: a bias and an activation, applied while a block is in cache.

Each layer op takes `(x, weights)`, then optionally a bias, then the slope if the `activation` attr is
"leaky_relu". Either is a Python scalar or has one value for each output channel.
"""

from __future__ import annotations

import itertools
from typing import Any

from actorflow._ops.nn import blocks
from actorflow._ops.nn.activations import FUSIBLE, leaky_relu
from actorflow._ops.nn.checks import as_spec, of_rank, one_of, real_dtype, working_dtype
from actorflow._ops.shapes import same_dim
from actorflow._ops.spec import Array, Dim, DType, Spec
from actorflow._ops.table import Op

_TILED_FROM = 1 << 14  # elements of a result, below which tiling a vector costs more than it saves
_TILE = 1 << 13  # NumPy's buffer size: it copies operands whose runs are shorter
_ALIGNED_FROM = 256  # rows, from which copying the weights pays
_PACKED_ROWS = 256  # rows that a product needs to pay for BLAS's own copy of the weights

MULTIPLY_NANOSECONDS = 0.01
STORE_NANOSECONDS = 0.25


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
        if extras and out.size >= _TILED_FROM:
            # NumPy starts its inner loop anew for each run of channels, unless the vector is repeated.
            shape = (-(-_TILE // out.shape[-1]), out.shape[-1])
            for slot, extra in zip(("bias", "slope"), extras, strict=False):
                tile = blocks.scratch(xp, slot, shape, out.dtype)
                tile[...] = extra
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
                self._with_vectors(flat[: flat.size - rest].reshape(-1, run), *self._tiles)
            if rest:
                self._with_vectors(flat[-rest:], *[tile[:rest] for tile in self._tiles])
        if self._activation in FUSIBLE:
            FUSIBLE[self._activation](self._xp, block, out=block)

    def _with_vectors(self, block: Array, bias: Array, slope: Array = None) -> None:
        xp = self._xp
        block += bias
        if self._below_one:
            sloped = xp.multiply(block, slope, out=blocks.scratch(xp, "sloped", block.shape, block.dtype))
            xp.maximum(block, sloped, out=block)
        elif slope is not None:
            leaky_relu(xp, block, slope, out=block)


def rows_per_block(xp: Any, row_bytes: float, most: int) -> int:
    """How many rows of a product make a block, where `most` is from `unpacked_rows`."""
    return max(int(blocks.block_bytes(xp) / row_bytes), 1 if most else _PACKED_ROWS)


def product_threads(rows: int, depth: int, width: int, most: int, threads: int) -> int:
    """How many of our threads share a product. With 1, BLAS is free to use its own."""
    if not most:
        threads = min(threads, rows * 2 // _PACKED_ROWS)
    return blocks.threads_for(rows * width * (depth * MULTIPLY_NANOSECONDS + STORE_NANOSECONDS), threads)


def for_products(xp: Any, weights: Array, rows: int, most: int) -> Array:
    return blocks.aligned(xp, weights) if most and rows >= _ALIGNED_FROM else weights


def _dense_rule(x: Any, weights: Any, *extras: Any, activation: str | None) -> Spec:
    if as_spec(x).ndim == 0:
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
    if x.size * width > 1 << 20 and x.size > 4 * depth:
        return _dense_in_blocks(xp, x, weights, extras, activation, out)
    if x.ndim < 3 or not x.size:
        out = xp.matmul(x, weights, out=out)
    else:  # one product, where matmul would make one for each leading index
        out = xp.empty((*x.shape[:-1], width), x.dtype) if out is None else out
        xp.matmul(x.reshape(-1, depth), weights, out=out.reshape(x.size // depth, width))
    if len(extras) == 2 or out.size >= _TILED_FROM:
        Finish(xp, out, extras, activation)(out)
        return out
    if extras:
        out += extras[0]
    return out if activation is None else FUSIBLE[activation](xp, out, out=out)


def _dense_in_blocks(
    xp: Any, x: Array, weights: Array, extras: tuple[Array, ...], activation: str | None, out: Array
) -> Array:
    depth, width = weights.shape
    out = blocks.empty(xp, (*x.shape[:-1], width), x.dtype) if out is None else out
    rows, results = x.reshape(-1, depth), out.reshape(-1, width)
    count, most = len(rows), blocks.unpacked_rows(xp, depth, width)
    threads = product_threads(count, depth, width, most, blocks.threads_of(xp))
    weights = for_products(xp, weights, count, most)
    finish = Finish(xp, out, extras, activation)

    def run(span: tuple[int, int]) -> None:
        block = results[span[0] : span[1]]
        blocks.multiply(xp, rows[span[0] : span[1]], weights, block, most)
        finish(block)

    # Without our threads, BLAS blocks a large product better than we would.
    pieces = -(-count // rows_per_block(xp, width * x.itemsize, most)) if most or threads > 1 else 1
    pieces += -pieces % threads
    edges = [count * piece // pieces for piece in range(pieces + 1)]
    blocks.run_blocks(run, list(itertools.pairwise(edges)), threads)
    return out


DENSE = Op("dense", _dense_rule, dense, ("activation",), takes_out=True)
