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
    if (threads := min(budget(xp).threads_for(work), lines)) > 1:
        edges = [16 * (lines * index // threads) for index in range(threads + 1)]
        spans = [slice(*span) for span in itertools.pairwise(edges)]
        run_blocks(lambda span: do(np.matmul, rows, weights[..., span], out[..., span]), spans, threads)
    elif out.shape == (1, width) and rows.ndim == 2 and depth > 1 and out.flags.c_contiguous:
        do(rows.dot, weights, out)  # the same call of BLAS, reached sooner
    else:
        do(np.matmul, rows, weights, out)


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
