"""Picking the best few, one-hot encoding, and moving cells between space and depth."""

from __future__ import annotations

import heapq
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from actorflow._ops.nn.checks import integer_dtype, of_rank, real_dtype
from actorflow._ops.shapes import operand_shape
from actorflow._ops.spec import Array, Dim, DType, Parts, Spec
from actorflow._ops.table import Op

_PARTITIONED_FROM = 512  # elements, below which one sort is quicker than the passes that shorten it


def _top_k_rule(x: Any, k: int, axis: int) -> Parts:
    axis = normalize_axis_index(axis, len(operand_shape(x)))
    if k < 0 or (x.shape[axis] is not None and k > x.shape[axis]):
        raise ValueError(f"k must be from 0 to the length of the axis, {x.shape[axis]}, not {k}")
    shape = (*x.shape[:axis], k, *x.shape[axis + 1 :])
    return Parts((Spec(real_dtype(x), shape), Spec(np.dtype(np.int64), shape)))


def _descending(xp: Any, x: Array) -> Array:
    """The order along the last axis from the largest down, with ties in their own order."""
    return x.shape[-1] - 1 - xp.argsort(x[..., ::-1], -1, kind="stable")[..., ::-1]


def _top_indices(xp: Any, x: Array, k: int) -> Array:
    length = x.shape[-1]
    if k == 1:
        return xp.argmax(x, -1)[..., None]
    if 0 < 2 * k < length and x.size >= _PARTITIONED_FROM:
        best = xp.partition(x, length - k, -1)[..., length - k :]
        if not xp.isnan(best).any():  # NaN sorts last, so any would be here
            least = best[..., :1]
            chosen = x >= least
            if xp.count_nonzero(chosen) > best.size:
                tied = x == least
                chosen &= ~tied | (tied.cumsum(-1) <= (best == least).sum(-1, keepdims=True))
            indices = (xp.flatnonzero(chosen) % length).reshape(best.shape)
            return xp.take_along_axis(indices, _descending(xp, xp.take_along_axis(x, indices, -1)), -1)
    return _descending(xp, x)[..., :k].copy()


def _top_k(xp: Any, x: Array, k: int, axis: int) -> tuple[Array, Array]:
    indices = _top_indices(xp, x.swapaxes(axis, -1), k).swapaxes(axis, -1)
    return xp.take_along_axis(x, indices, axis), indices.astype(np.int64, copy=False)


def _heap_of_best(row: Array, k: int) -> list[int]:
    heap = [(value, -index) for index, value in enumerate(row[: k + 1].tolist())]
    heapq.heapify(heap)
    heapq.heappop(heap)
    start = k + 1
    while start < len(row):  # in growing stretches, of which ever fewer values beat the least kept
        stretch = row[start : 4 * start]
        (better,) = (stretch > heap[0][0]).nonzero()
        for value, index in zip(stretch[better].tolist(), (better + start).tolist(), strict=True):
            if value > heap[0][0]:
                heapq.heappop(heap)  # `heapreplace` would leave another order
                heapq.heappush(heap, (value, -index))
        start *= 4
    return [-negated for _, negated in heap]


def _top_k_unsorted(xp: Any, x: Array, k: int) -> tuple[Array, Array]:
    """The order that TensorFlow gives when asked for none: that of the heap in which it keeps the best."""
    if not x.size or k in (0, 1, x.shape[-1]) or xp.isnan(x).any():
        return _top_k(xp, x, k, -1)
    rows = x.reshape(-1, x.shape[-1])
    indices = xp.asarray([_heap_of_best(row, k) for row in rows], np.int64).reshape(*x.shape[:-1], k)
    return xp.take_along_axis(x, indices, -1), indices


def _one_hot_rule(indices: Any, depth: int, axis: int, dtype: DType) -> Spec:
    integer_dtype(indices)
    shape = operand_shape(indices)
    if depth < 0:
        raise ValueError(f"the depth cannot be negative, but is {depth}")
    axis = normalize_axis_index(axis, len(shape) + 1)
    return Spec(dtype, (*shape[:axis], depth, *shape[axis:]))


def _one_hot(xp: Any, indices: Array, depth: int, axis: int, dtype: DType) -> Array:
    indices = xp.asarray(indices)
    flat = indices.reshape(-1)
    rows = xp.flatnonzero((flat >= 0) & (flat < depth))
    result = xp.zeros((flat.size, depth), dtype)
    result[rows, flat[rows]] = 1
    return xp.moveaxis(result.reshape(*indices.shape, depth), -1, axis)


def _rescaled(x: Any, block: int, to_space: bool) -> Spec:
    batch, height, width, channels = of_rank("the input", x, 4).shape
    if block < 1:
        raise ValueError(f"the block size must be positive, not {block}")

    def scaled(what: str, size: Dim, factor: int, grows: bool) -> Dim:
        if size is not None and not grows and size % factor:
            raise ValueError(f"the {what}, {size}, is no multiple of {factor}")
        return None if size is None else size * factor if grows else size // factor

    height, width = scaled("height", height, block, to_space), scaled("width", width, block, to_space)
    return Spec(x.dtype, (batch, height, width, scaled("depth", channels, block * block, not to_space)))


def _exchange(spatial: Array, deep: Array, block: int, to_space: bool) -> None:
    batch, height, width, _ = deep.shape
    channels = spatial.shape[-1]
    spatial = spatial.reshape(batch, height, block, width, block, channels).transpose(0, 1, 3, 2, 4, 5)
    deep = deep.reshape(spatial.shape)
    target, source = (spatial, deep) if to_space else (deep, spatial)
    if channels == 1 and block <= 4:  # a copy for each place in a block has the longer inner loop
        for row, column in np.ndindex(block, block):
            target[:, :, :, row, column] = source[:, :, :, row, column]
    else:
        target[...] = source


def _depth_to_space(xp: Any, x: Array, block: int, out: Array = None) -> Array:
    out = xp.empty(_rescaled(Spec(x.dtype, x.shape), block, True).shape, x.dtype) if out is None else out
    _exchange(out, x, block, True)
    return out


def _space_to_depth(xp: Any, x: Array, block: int, out: Array = None) -> Array:
    out = xp.empty(_rescaled(Spec(x.dtype, x.shape), block, False).shape, x.dtype) if out is None else out
    _exchange(x, out, block, False)
    return out


TOP_K = Op("top_k", _top_k_rule, _top_k, ("k", "axis"))
TOP_K_UNSORTED = Op("top_k_unsorted", lambda x, k: _top_k_rule(x, k, -1), _top_k_unsorted, ("k",))
ONE_HOT = Op("one_hot", _one_hot_rule, _one_hot, ("depth", "axis", "dtype"))
DEPTH_TO_SPACE = Op(
    "depth_to_space", lambda x, block: _rescaled(x, block, True), _depth_to_space, ("block",), takes_out=True
)
SPACE_TO_DEPTH = Op(
    "space_to_depth", lambda x, block: _rescaled(x, block, False), _space_to_depth, ("block",), takes_out=True
)
