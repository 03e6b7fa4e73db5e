"""Convolution of each channel alone, by multiplying and adding whole rows.

BLAS cannot do this, and NumPy is slow over a short run of channels, so the filters are repeated along a row.
"""

from __future__ import annotations

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from actorflow._ops.nn import blocks
from actorflow._ops.nn.layers import Finish
from actorflow._ops.nn.windows import Axes, Block, Ints, cut
from actorflow._ops.spec import Array, DType
from actorflow._ops.workspace import assign, derived, do, run_blocks, scratch

_TAP_NANOSECONDS = 0.12  # for each tap and element of the result


class _Piece(NamedTuple):
    """A block, and how to see its rows as [images, *outer windows, *taps, a row's cells and channels]."""

    block: Block
    spaced: tuple[Ints, Ints] | None
    """With a stride along rows, the view of the region that must first be copied to bring cells together."""
    shape: Ints
    strides: Ints
    results: Ints


class _Plan(NamedTuple):
    pieces: list[_Piece]
    threads: int
    longest: int
    formula: str


def _contiguous_strides(shape: Ints, itemsize: int) -> list[int]:
    return [math.prod(shape[axis + 1 :]) * itemsize for axis in range(len(shape))]


def _piece(block: Block, axes: Axes, width: int, itemsize: int) -> _Piece:
    (*others, last), (*counts, across) = axes, block.counts
    image, *cells, cell, _ = _contiguous_strides((*block.region, width), itemsize)
    tap, spaced = cell * last.dilation, None
    if last.stride > 1:
        shape = (*block.region[:-1], last.size, across, width)
        spaced = (shape, (image, *cells, tap, cell * last.stride, itemsize))
        image, *cells, tap, _, _ = _contiguous_strides(shape, itemsize)
    steps = [cell * axis.stride for cell, axis in zip(cells, others, strict=True)]
    gaps = [cell * axis.dilation for cell, axis in zip(cells, others, strict=True)]
    shape = (*counts, *[axis.size for axis in axes], across * width)
    return _Piece(block, spaced, shape, (image, *steps, *gaps, tap, itemsize), (*counts, across * width))


@functools.lru_cache(maxsize=256)
def _plan(xp: Any, batch: int, axes: Axes, width: int, dtype: DType, budget: blocks.Budget) -> _Plan:
    products = batch * width * math.prod(axis.count * axis.size for axis in axes)
    threads = budget.threads_for(products * _TAP_NANOSECONDS)
    each = budget.block_bytes / ((1 + math.prod(axis.stride for axis in axes)) * width * dtype.itemsize)
    pieces = [_piece(block, axes, width, dtype.itemsize) for block in cut(batch, axes, each, threads)]
    longest = max(piece.block.counts[-1] for piece in pieces)
    letters = "ijk"[: len(axes)]
    return _Plan(pieces, threads, longest, f"...{letters}x,{letters}x->...x")


def convolve(xp: Any, x: Array, filters: Array, axes: Axes, out: Array, finish: Finish) -> None:
    """Convolve with filters of shape [*taps, 1, outputs]."""
    *taps, _, width = filters.shape
    if width != x.shape[-1]:
        copies = xp.empty((*x.shape, width // x.shape[-1]), x.dtype)
        for index in range(copies.shape[-1]):
            assign(copies[..., index], x)
        x = copies.reshape(*x.shape[:-1], width)
    plan = _plan(xp, len(x), axes, width, x.dtype, blocks.budget(xp))
    shape = (*taps, plan.longest, width)
    repeated = derived(xp, "weights", filters, shape, x.dtype, lambda row: row.__setitem__(..., filters))
    repeated = repeated.reshape(*taps, -1)

    def run(piece: _Piece) -> None:
        region = blocks.padded(xp, x, piece.block)
        if piece.spaced:
            apart = blocks.strided(xp, region, *piece.spaced)
            region = scratch(xp, "windows", apart.shape, x.dtype)
            blocks.gather(xp, region, apart)
        rows, weights = (
            blocks.strided(xp, region, piece.shape, piece.strides),
            repeated[..., : piece.shape[-1]],
        )
        target = out[piece.block.target]
        if xp is np:
            do(np.einsum, plan.formula, rows, weights, out=target.reshape(piece.results))
        else:  # CuPy's einsum has no `out`
            target.reshape(piece.results)[...] = xp.einsum(plan.formula, rows, weights)
        finish(target)

    run_blocks(run, plan.pieces, plan.threads)
