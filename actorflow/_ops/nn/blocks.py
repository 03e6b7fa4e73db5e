"""Running a kernel in blocks that stay in cache: scratch memory, threads, and products sized for BLAS.

A GPU has no use for any of it, so there a block is as large as memory comfortably allows.
"""

from __future__ import annotations

import functools
import math
import threading
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from actorflow._ops.nn.windows import Axes, Block, Ints
from actorflow._ops.spec import Array, DType
from actorflow._ops.threads import spread, thread_count

T = TypeVar("T")

_CPU_BLOCK_BYTES = 3 << 20  # smaller blocks gain less from the cache than they lose to Python and its lock
_GPU_BLOCK_BYTES = 256 << 20
_KEPT_BYTES = 8 << 20
_KEPT_VIEWS = 1024
_CACHE_LINE = 64
_SHARED_NANOSECONDS = 260_000  # waking another thread does not pay for less work than this
_ROWS_AT_ONCE = 6  # that BLAS keeps in registers
_FILLED_FROM = 192
_UNPACKED_MULTIPLICATIONS = 10**6
_UNPACKED_ARCHITECTURES = ("SkylakeX", "Cooperlake", "SapphireRapids")

_limiting = threading.Lock()


def block_bytes(xp: Any) -> int:
    return _CPU_BLOCK_BYTES if xp is np else _GPU_BLOCK_BYTES


def threads_of(xp: Any) -> int:
    return thread_count() if xp is np else 1


def threads_for(nanoseconds: float, threads: int) -> int:
    """How many of `threads` should share work that would take one about this long."""
    return max(1, min(threads, int(2 * nanoseconds / _SHARED_NANOSECONDS)))


def empty(xp: Any, shape: Ints, dtype: DType) -> Array:
    """An array that starts on a cache line, where no vector load or store straddles two."""
    if xp is not np:
        return xp.empty(shape, dtype)
    memory = np.empty(math.prod(shape) * dtype.itemsize + _CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % _CACHE_LINE)


class _Scratch(threading.local):
    def __init__(self) -> None:
        self.memory: dict[str, Array] = {}
        self.views: dict[tuple[str, Ints, DType], Array] = {}


_scratch = _Scratch()


def scratch(xp: Any, slot: str, shape: Ints, dtype: DType) -> Array:
    """An array that is this thread's until it next asks for `slot`. Never return one from a kernel."""
    if xp is not np:
        return xp.empty(shape, dtype)
    view = _scratch.views.get((slot, shape, dtype))
    if view is None:
        if math.prod(shape) * dtype.itemsize > _KEPT_BYTES:
            return empty(np, shape, dtype)
        if slot not in _scratch.memory:  # only the pages that get used cost anything
            _scratch.memory[slot] = empty(np, (_KEPT_BYTES,), np.dtype(np.uint8))
        if len(_scratch.views) >= _KEPT_VIEWS:
            _scratch.views.clear()
        view = _scratch.views[slot, shape, dtype] = np.ndarray(shape, dtype, _scratch.memory[slot])
    return view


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
    region[block.interior] = source
    for border in block.borders:
        region[border] = fill
    return region


def window_view(xp: Any, region: Array, block: Block, axes: Axes) -> Array:
    """The windows of a block's region, as [images, *windows, *taps, channels]."""
    image, *cells, channel = region.strides
    steps = [cell * axis.stride for cell, axis in zip(cells, axes, strict=True)]
    taps = [cell * axis.dilation for cell, axis in zip(cells, axes, strict=True)]
    shape = (*block.counts, *[axis.size for axis in axes], region.shape[-1])
    return strided(xp, region, shape, (image, *steps, *taps, channel))


@functools.cache
def _blas_libraries() -> list[Any]:
    from threadpoolctl import ThreadpoolController

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


def run_blocks(function: Callable[[T], object], blocks: Sequence[T], threads: int) -> None:
    """Call `function` on each block. While our threads share them, BLAS starts none of its own."""
    if threads < 2 or len(blocks) < 2 or not _limiting.acquire(blocking=False):
        for block in blocks:
            function(block)
        return
    counts = []
    try:
        counts = [(library, library.get_num_threads()) for library in _blas_libraries()]
        for library, _ in counts:
            library.set_num_threads(1)
        spread(lambda index: function(blocks[index]), len(blocks))
    finally:
        for library, count in counts:
            library.set_num_threads(count)
        _limiting.release()


@functools.cache
def multiplies_in_place() -> bool:
    return any(getattr(lib, "architecture", None) in _UNPACKED_ARCHITECTURES for lib in _blas_libraries())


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
    if count <= most or not most:
        xp.matmul(rows, weights, out=results)
    else:
        whole, stack = count - count % most, (*rows.shape[:-2], -1, most)
        xp.matmul(
            rows[..., :whole, :].reshape(*stack, rows.shape[-1]),
            weights[..., None, :, :],
            out=results[..., :whole, :].reshape(*stack, width),
        )
        if whole < count:
            xp.matmul(rows[..., whole:, :], weights, out=results[..., whole:, :])
    if results is not out:
        out[...] = results[..., : out.shape[-1]]


def aligned(xp: Any, weights: Array) -> Array:
    """A matrix in scratch memory with each row on a cache line, for products that read it in place.

    A last vector that is mostly full is slower than a full one, so a deep matrix gets zeros to fill it.
    """
    rows, columns = weights.shape
    per_line = _CACHE_LINE // weights.itemsize
    if columns < per_line:
        return weights
    spare = -columns % per_line
    copy = scratch(xp, "weights", (rows, columns + spare), weights.dtype)
    filled = 0 < spare < per_line // 2 and rows >= _FILLED_FROM and columns < 4 * per_line
    if filled:
        copy[...] = 0
    copy[:, :columns] = weights
    return copy if filled else copy[:, :columns]


def delivered(result: Array, dtype: DType, out: Array) -> Array:
    """`result`, computed in a wider dtype or apart from `out`, as the kernel must return it."""
    if out is None:
        return result.astype(dtype, copy=False)
    out[...] = result
    return out
