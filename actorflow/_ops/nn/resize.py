"""Resizing, one axis at a time, and cropping boxes to one size."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from actorflow._ops.nn import blocks, resampling
from actorflow._ops.nn.checks import (
    float_dtype,
    integer_dtype,
    of_rank,
    one_of,
    real_dtype,
    working_dtype,
)
from actorflow._ops.nn.resampling import Taps
from actorflow._ops.nn.windows import Ints, spatial_rank
from actorflow._ops.shapes import same_dim
from actorflow._ops.spec import Array, DType, Spec
from actorflow._ops.table import Op
from actorflow._ops.workspace import empty, run_blocks, scratch

Sampling: TypeAlias = tuple[Callable[..., Taps], tuple[Any, ...]]
"""A function that gives an axis's taps, and its arguments: the input's length, the result's, and others."""

_BAND = 12  # results that one product makes; more would multiply more zeros
_BANDED_CHANNELS = 8
_LONG_RUN = 256
_RESULT_NANOSECONDS = 0.3


def _interpolated_dtype(dtype: DType) -> DType:
    return dtype if dtype.kind == "f" else np.dtype(np.float32)


@functools.lru_cache(maxsize=256)
def _bands(sampling: Sampling, dtype: DType) -> list[tuple[slice, slice, Array]]:
    """The taps as a banded matrix, in dense pieces: their results, their cells and their weights."""
    indices, weights, _ = sampling[0](*sampling[1])
    bands = []
    for start in range(0, indices.shape[1], _BAND):
        results = slice(start, start + _BAND)
        cells = indices[:, results]
        first = int(cells.min())
        matrix = np.zeros((cells.shape[1], cells.max() + 1 - first))
        np.add.at(matrix, (np.arange(len(matrix)), cells - first), weights[:, results])
        bands.append((results, slice(first, first + matrix.shape[1]), matrix.astype(dtype)))
    return bands


def _by_bands(xp: Any, x: Array, sampling: Sampling, out: Array) -> None:
    """Resize the middle axis of three. Zero weights multiply cells too, so those must be finite."""
    for results, cells, matrix in _bands(sampling, x.dtype):
        if x.shape[2] == 1:
            np.matmul(x[:, cells, 0], matrix.T, out=out[:, results, 0])
        else:
            np.matmul(matrix, x[:, cells], out=out[:, results])


def _by_taps(xp: Any, x: Array, sampling: Sampling, out: Array) -> None:
    """Resize the middle axis of three."""
    indices, weights, linear = sampling[0](*sampling[1])
    indices, weights = xp.asarray(indices), xp.asarray(weights, x.dtype)[..., None]
    if x.shape[2] < _LONG_RUN:
        weights = weights.repeat(x.shape[2], -1)
    if linear:  # in this form, equal neighbours give exactly their value
        low = x.take(indices[0], 1)
        xp.subtract(x.take(indices[1], 1), low, out=out)
        out *= weights[1]
        out += low
        return
    out[...] = 0
    for cells, weight in zip(indices, weights, strict=True):
        out += xp.where(weight != 0, x.take(cells, 1) * weight, 0)


def _interpolate(xp: Any, x: Array, samplings: list[Sampling], out: Array) -> Array:
    dtype = _interpolated_dtype(x.dtype)
    shape = (len(x), *[arguments[1] for _, arguments in samplings], x.shape[-1])
    wide = working_dtype(dtype)
    result = out if out is not None and wide == dtype else empty(xp, shape, wide)
    if not result.size:
        return result if result is out else blocks.delivered(result, dtype, out)
    # Inner axes cost the most, so they go while the others are at their shortest.
    shrinking = [axis for axis in range(1, x.ndim - 1) if shape[axis] < x.shape[axis]]
    order = shrinking + [axis for axis in range(x.ndim - 2, 0, -1) if axis not in shrinking]
    function, arguments = samplings[0]
    banded = xp is np and (x.shape[-1] >= _BANDED_CHANNELS or not function(*arguments).linear)

    def run(images: slice) -> None:
        source = x[images].astype(wide, copy=False)
        resample = _by_bands if banded and np.isfinite(source).all() else _by_taps
        for turn, axis in enumerate(order):
            made = (*source.shape[:axis], shape[axis], *source.shape[axis + 1 :])
            slot = "windows" if turn % 2 else "region"
            target = result[images] if axis == order[-1] else scratch(xp, slot, made, wide)
            around = (math.prod(made[:axis]), -1, math.prod(made[axis + 1 :]))
            resample(xp, source.reshape(around), samplings[axis - 1], target.reshape(around))
            source = target

    budget = blocks.budget(xp)
    threads = budget.threads_for(result.size * _RESULT_NANOSECONDS)
    each = max(1, min(budget.block_bytes // max(result[0].nbytes, x[0].nbytes), -(-len(x) // threads)))
    run_blocks(run, [slice(start, start + each) for start in range(0, len(x), each)], threads)
    return result if result is out else blocks.delivered(result, dtype, out)


def _resized_shape(x: Any, size: Ints) -> tuple[Any, ...]:
    rank = spatial_rank(x)
    if len(size) != rank or min(size) < 1:
        raise ValueError(f"the size must be {rank} positive ints, not {size}")
    if 0 in x.shape[1:-1]:
        raise ValueError("an image with no cells cannot be resized")
    return (x.shape[0], *size, x.shape[-1])


def _resize_rule(x: Any, size: Ints, method: str, coordinates: str, antialias: bool) -> Spec:
    one_of("method", method, dict.fromkeys((*resampling.PLAIN_METHODS, *resampling.FILTERS)))
    one_of("coordinates", coordinates, resampling.COORDINATES)
    if antialias and method not in resampling.FILTERS:
        raise ValueError(f"the method {method!r} has no antialiased form")
    if coordinates != "half_pixel" and (antialias or method not in resampling.PLAIN_METHODS):
        raise ValueError(f'{"antialias" if antialias else method} needs coordinates="half_pixel"')
    shape = _resized_shape(x, size)
    return Spec(x.dtype if method == "nearest" else _interpolated_dtype(real_dtype(x)), shape)


def _resize(
    xp: Any, x: Array, size: Ints, method: str, coordinates: str, antialias: bool, out: Array = None
) -> Array:
    samplings: list[Sampling] = [
        (resampling.taps_for, (length, count, method, coordinates, antialias))
        for length, count in zip(x.shape[1:-1], size, strict=True)
    ]
    if method != "nearest":
        return _interpolate(xp, x, samplings, out)
    cells = [xp.asarray(function(*arguments).indices[0]) for function, arguments in samplings]
    for axis in range(x.ndim - 2, 1, -1):
        x = x.take(cells[axis - 1], axis)
    # Any mode but the default lets NumPy write straight into `out`.
    return x.take(cells[0], 1, out, "clip") if xp is np else x.take(cells[0], 1, out)


def _warp_rule(x: Any, size: Ints, scale: tuple[float, ...], method: str, **_: Any) -> Spec:
    one_of("method", method, resampling.FILTERS)
    if not all(0 < factor < math.inf for factor in scale):
        raise ValueError(f"the scale must be positive, not {scale}")
    return Spec(_interpolated_dtype(real_dtype(x)), _resized_shape(x, size))


def _scale_and_shift(
    xp: Any,
    x: Array,
    size: Ints,
    scale: tuple[float, ...],
    shift: tuple[float, ...],
    method: str,
    antialias: bool,
    out: Array = None,
) -> Array:
    samplings: list[Sampling] = [
        (resampling.filtered, (length, count, method, antialias, *move))
        for length, count, *move in zip(x.shape[1:-1], size, scale, shift, strict=True)
    ]
    return _interpolate(xp, x, samplings, out)


def _crop_rule(x: Any, boxes: Any, images: Any, size: Ints, method: str, fill: float) -> Spec:
    one_of("method", method, ("linear", "nearest"))
    shape = _resized_shape(of_rank("the images", x, 4), size)
    count, corners = of_rank("the boxes", boxes, 2).shape
    same_dim("the numbers in a box and 4", corners, 4)
    count = same_dim(
        "the numbers of boxes and image indices", count, *of_rank("the indices", images, 1).shape
    )
    float_dtype(boxes)
    integer_dtype(images)
    return Spec(_interpolated_dtype(real_dtype(x)), (count, *shape[1:]))


def _places(xp: Any, start: Array, stop: Array, length: int, count: int) -> Array:
    """[boxes, count]: where each result lies along one axis."""
    if count == 1:
        return ((start + stop) * 0.5 * (length - 1))[:, None]
    step = (stop - start) * (length - 1) / (count - 1)
    return start[:, None] * (length - 1) + xp.arange(count, dtype=start.dtype) * step[:, None]


def _crop_and_resize(
    xp: Any, x: Array, boxes: Array, images: Array, size: Ints, method: str, fill: float
) -> Array:
    batch, height, width, channels = x.shape
    dtype = _interpolated_dtype(x.dtype)
    wide = working_dtype(dtype)
    if (wrong := images[(images < 0) | (images >= batch)]).size:
        raise IndexError(f"a box names image {wrong[0]} of {batch}")
    if not xp.isfinite(boxes).all():
        raise ValueError("the boxes must be finite")
    boxes = boxes.astype(working_dtype(boxes.dtype), copy=False)
    ys = _places(xp, boxes[:, 0], boxes[:, 2], height, size[0])[:, :, None]
    xs = _places(xp, boxes[:, 1], boxes[:, 3], width, size[1])[:, None, :]
    outside = ~((ys >= 0) & (ys <= height - 1)) | ~((xs >= 0) & (xs <= width - 1))
    ys, xs = xp.fmin(xp.fmax(ys, 0), height - 1), xp.fmin(xp.fmax(xs, 0), width - 1)
    cells = x.reshape(batch * height * width, channels)
    first_rows = images.astype(np.intp)[:, None, None] * height

    def at(rows: Array, columns: Array) -> Array:
        places = (first_rows + rows.astype(np.intp)) * width + columns.astype(np.intp)
        return cells.take(places, 0).astype(wide, copy=False).reshape(len(boxes), size[0], size[1] * channels)

    def between(low: Array, high: Array, share: Array) -> Array:
        high -= low
        high *= share
        high += low
        return high

    if method == "nearest":
        result = at(xp.floor(ys.astype(np.float64) + 0.5), xp.floor(xs.astype(np.float64) + 0.5))
    else:
        top, left, right = xp.floor(ys), xp.floor(xs), xp.ceil(xs)
        across = (xs - left).repeat(channels, -1)
        upper, lower = (between(at(rows, left), at(rows, right), across) for rows in (top, xp.ceil(ys)))
        result = between(upper, lower, ys - top)
    result = result.reshape(len(boxes), *size, channels)
    if outside.any():
        result[outside] = fill
    return result.astype(dtype, copy=False)


RESIZE = Op("resize", _resize_rule, _resize, ("size", "method", "coordinates", "antialias"), takes_out=True)
SCALE_AND_SHIFT = Op(
    "scale_and_shift",
    _warp_rule,
    _scale_and_shift,
    ("size", "scale", "shift", "method", "antialias"),
    takes_out=True,
)
CROP_AND_RESIZE = Op("crop_and_resize", _crop_rule, _crop_and_resize, ("size", "method", "fill"))
