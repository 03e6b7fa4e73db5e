"""Running a kernel in blocks that stay in cache: their size, their regions, and products sized for BLAS.

A GPU has no use for any of it, so there a block is as large as memory comfortably allows.
"""

from __future__ import annotations

import functools
import itertools
from typing import Any, NamedTuple

import numpy as np

from actorflow._ops.nn.windows import Axes, Block, Ints
from actorflow._ops.spec import Array, DType
from actorflow._ops.threads import blas_libraries, thread_count
from actorflow._ops.workspace import CACHE_LINE, assign, derived, do, recording, run_blocks, scratch

MULTIPLY_NANOSECONDS = 0.01
STORE_NANOSECONDS = 0.25

_CPU_BLOCK_BYTES = 3 << 20  # smaller blocks gain less from the cache than they lose to Python and its lock
_GPU_BLOCK_BYTES = 256 << 20
_SHARED_NANOSECONDS = 260_000  # waking another thread does not pay for less work than this
_REPLAY_FINENESS = 4  # a replay has no Python between its calls, so it affords smaller pieces
_ROWS_AT_ONCE = 6  # that BLAS keeps in registers
_FILLED_FROM = 192
_THIN_ROWS, _PANEL = 64, 64
_WIDENED_FROM = 1 << 14
_SHORT_RUN_BYTES = 1024
_THREADED_MULTIPLICATIONS = 1 << 18  # from which OpenBLAS may start threads
_UNPACKED_MULTIPLICATIONS = 10**6
_UNPACKED_ARCHITECTURES = ("SkylakeX", "Cooperlake", "SapphireRapids")


class Budget(NamedTuple):
    """What decides how a kernel cuts up its work."""

    threads: int
    block_bytes: int
    shared_nanoseconds: float
    replayed: bool = False

    def threads_for(self, nanoseconds: float) -> int:
        """How many threads should share work that would take one about this long."""
        return max(1, min(self.threads, int(2 * nanoseconds / self.shared_nanoseconds)))


def budget(xp: Any) -> Budget:
    if xp is not np:
        return Budget(1, _GPU_BLOCK_BYTES, _SHARED_NANOSECONDS)
    if (noted := recording()) is None:
        return Budget(thread_count(), _CPU_BLOCK_BYTES, _SHARED_NANOSECONDS)
    fineness = _REPLAY_FINENESS
    return Budget(noted.threads, _CPU_BLOCK_BYTES // fineness, _SHARED_NANOSECONDS / fineness, True)


def strided(xp: Any, base: Array, shape: Ints, strides: Ints) -> Array:
    """A view of the contiguous array `base`."""
    if xp is np:
        return np.ndarray(shape, base.dtype, base, 0, strides)  # a tenth of the cost of as_strided
    return xp.lib.stride_tricks.as_strided(base, shape, strides)


def gather(xp: Any, target: Array, source: Array) -> None:
    """Copy the view `source` into the contiguous `target`.

    NumPy starts a loop for each contiguous run of cells. A short run goes twice as fast as one wide item.
    """
    if xp is np and (source.size >= _WIDENED_FROM or recording()):
        run, axis = source.itemsize, source.ndim
        while axis and (source.shape[axis - 1] == 1 or source.strides[axis - 1] == run):
            axis -= 1
            run *= source.shape[axis]
        if axis and source.itemsize < run <= _SHORT_RUN_BYTES:
            shape, item = (*source.shape[:axis], -1), np.dtype((np.void, run))
            target, source = (x.reshape(shape).view(item)[..., 0] for x in (target, source))
    assign(target, source)


def padded(xp: Any, x: Array, block: Block, fill: Any = 0) -> Array:
    """The region that `block` reads, contiguous, with `fill` wherever it lies outside `x`."""
    source = x[block.source]
    if not block.borders and source.flags.c_contiguous:
        return source
    region = scratch(xp, "region", (*block.region, x.shape[-1]), x.dtype)
    assign(region[block.interior], source)
    for border in block.borders:
        assign(region[border], fill)
    return region


def window_view(xp: Any, region: Array, block: Block, axes: Axes) -> Array:
    """The windows of a block's region, as [images, *windows, *taps, channels]."""
    image, *cells, channel = region.strides
    steps = [cell * axis.stride for cell, axis in zip(cells, axes, strict=True)]
    taps = [cell * axis.dilation for cell, axis in zip(cells, axes, strict=True)]
    shape = (*block.counts, *[axis.size for axis in axes], region.shape[-1])
    return strided(xp, region, shape, (image, *steps, *taps, channel))


@functools.cache
def multiplies_in_place() -> bool:
    return any(getattr(lib, "architecture", None) in _UNPACKED_ARCHITECTURES for lib in blas_libraries())


def unpacked_rows(xp: Any, depth: int, width: int) -> int:
    """The most rows that BLAS multiplies by weights of that shape without first copying both; or 0.

    OpenBLAS does so for small products on AVX-512, which for narrow matrices is up to thrice as fast.
    """
    rows = _UNPACKED_MULTIPLICATIONS // max(depth * (width + -width % 16), 1)
    return rows - rows % _ROWS_AT_ONCE if xp is np and multiplies_in_place() else 0


def multiply(xp: Any, rows: Array, weights: Array, out: Array, most: int) -> None:
    """`out[...] = rows @ weights`, in products of at most `most` rows unless that is 0.

    The weights may come from `aligned`, and so have columns to spare.
    """
    count, width = rows.shape[-2], weights.shape[-1]
    results = out if width == out.shape[-1] else scratch(xp, "region", (*out.shape[:-1], width), out.dtype)
    if not most:
        product(xp, rows, weights, results)
    elif count <= most:
        do(xp.matmul, rows, weights, out=results)
    else:
        whole, stack = count - count % most, (*rows.shape[:-2], -1, most)
        do(
            xp.matmul,
            rows[..., :whole, :].reshape(*stack, rows.shape[-1]),
            weights[..., None, :, :],
            out=results[..., :whole, :].reshape(*stack, width),
        )
        if whole < count:
            do(xp.matmul, rows[..., whole:, :], weights, out=results[..., whole:, :])
    if results is not out:
        assign(out, results[..., : out.shape[-1]])


def product(xp: Any, rows: Array, weights: Array, out: Array) -> None:
    """One whole product. In a replay our threads, which stand in for BLAS's, share its columns."""
    if (noted := recording()) is None:
        xp.matmul(rows, weights, out=out)
        return
    depth, width = weights.shape[-2:]
    noted.is_heavy |= noted.threads > 1 and out.size * depth > _THREADED_MULTIPLICATIONS
    lines = -(-width // 16)
    work = max(out.size, 8 * width) * depth * MULTIPLY_NANOSECONDS  # few rows wait for the weights
    threads = min(budget(xp).threads_for(work), lines)
    is_thin = rows.ndim == 2 and 1 < len(rows) <= _THIN_ROWS and out.size * depth > _UNPACKED_MULTIPLICATIONS
    if is_thin and width >= 2 * _PANEL and unpacked_rows(xp, depth, _PANEL):
        _by_panels(rows, weights, out, threads)
    elif threads > 1:
        edges = [16 * (lines * index // threads) for index in range(threads + 1)]
        spans = [slice(*span) for span in itertools.pairwise(edges)]
        run_blocks(lambda span: do(np.matmul, rows, weights[..., span], out[..., span]), spans, threads)
    elif out.shape == (1, width) and rows.ndim == 2 and depth > 1 and out.flags.c_contiguous:
        do(rows.dot, weights, out)  # the same call of BLAS, reached sooner
    else:
        do(np.matmul, rows, weights, out)


def _by_panels(rows: Array, weights: Array, out: Array, threads: int) -> None:
    """For few rows, BLAS's copy of the weights costs more than the product. Narrow panels need none."""
    (depth, width), count = weights.shape, weights.shape[1] // _PANEL
    most, whole = unpacked_rows(np, depth, _PANEL), count * _PANEL
    columns = weights[:, :whole].reshape(depth, count, _PANEL).transpose(1, 0, 2)
    panels = derived(np, "panels", weights, columns.shape, weights.dtype, lambda to: np.copyto(to, columns))
    results = out[:, :whole].reshape(len(out), count, _PANEL).transpose(1, 0, 2)

    def run(index: int) -> None:
        span = slice(count * index // threads, count * (index + 1) // threads)
        for start in range(0, len(rows), most):
            do(np.matmul, rows[start : start + most], panels[span], results[span, start : start + most])
        if index == 0 and whole < width:
            do(np.matmul, rows, weights[:, whole:], out[:, whole:])

    run_blocks(run, range(threads), threads)


def aligned(xp: Any, weights: Array) -> Array:
    """A copy of a matrix with each row on a cache line, for products that read it in place.

    A last vector that is mostly full is slower than a full one, so a deep matrix gets zeros to fill it.
    """
    rows, columns = weights.shape
    per_line = CACHE_LINE // weights.itemsize
    if columns < per_line:
        return weights
    spare = -columns % per_line
    filled = 0 < spare < per_line // 2 and rows >= _FILLED_FROM and columns < 4 * per_line

    def fill(copy: Array) -> None:
        copy[:, :columns] = weights
        if filled:
            copy[:, columns:] = 0

    copy = derived(xp, "weights", weights, (rows, columns + spare), weights.dtype, fill)
    return copy if filled else copy[:, :columns]


def delivered(result: Array, dtype: DType, out: Array) -> Array:
    """`result`, computed in a wider dtype or apart from `out`, as the kernel must return it."""
    if out is None:
        return result.astype(dtype, copy=False)
    out[...] = result
    return out
