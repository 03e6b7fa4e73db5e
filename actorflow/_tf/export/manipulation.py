"""Rules for ops that make, rearrange, repeat and join tensors."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from actorflow._ops.shapes import axes_of
from actorflow._ops.spec import DType, Shape
from actorflow._tf.export import common
from actorflow._tf.export.builder import Builder, Value, exports
from actorflow.errors import UnimplementedError


def _filled(out: Builder, shape: Any, operand: Any) -> Value:
    fill = out.cast(operand, out.result.dtype)
    return out.op("Fill", shape, fill) if fill.spec.shape == () else out.op("BroadcastTo", fill, shape)


@exports("full")
def full(out: Builder, fill: Any, shape: Shape, dtype: DType | None) -> Value:
    return _filled(out, shape, fill)


@exports("full_like")
def full_like(out: Builder, like: Any, fill: Any, dtype: DType | None) -> Value:
    return _filled(out, out.op("Shape", common.tensor(out, like)), fill)


@exports("arange")
def arange(out: Builder, start: Any, stop: Any, step: Any, length: int, dtype: DType | None) -> Value:
    # NumPy goes by the first two elements, after they were converted.
    ends = np.array([start, start + step if length > 1 else start], out.result.dtype)
    first, second = (common.widened(out, end, ends.dtype, wraps=True) for end in ends)
    steps = out.cast(out.op("Range", *np.array([0, length, 1], np.int64)), first.dtype)
    return out.op("AddV2", first, out.op("Mul", steps, out.op("Sub", second, first)))


@exports("linspace")
def linspace(out: Builder, start: Any, stop: Any, num: int, dtype: DType | None, endpoint: bool) -> Value:
    precision = np.result_type(*[x.dtype if isinstance(x, Value) else x for x in (start, stop)], 1.0)
    first, last = common.widened(out, start, precision), common.widened(out, stop, precision)
    counts = out.op("Reshape", out.op("Range", 0, num, 1), [num] + [1] * (out.result.ndim - 1))
    step = out.op("RealDiv", out.op("Sub", last, first), max(num - endpoint, 1))
    values = out.op("AddV2", out.op("Mul", out.cast(counts, step.dtype), step), first)
    if endpoint and num > 1:
        values = out.op("SelectV2", out.op("Equal", counts, num - 1), last, values)
    return out.op("Floor", values) if out.result.dtype.kind in "iu" else values


def _offsets(out: Builder, rows: Value | int | None, columns: Value | int | None) -> Value:
    """The matrix that tells which diagonal each place is on."""
    down = out.op("ExpandDims", out.op("Range", 0, rows, 1), 1)
    return out.op("Sub", out.op("Range", 0, columns, 1), down)


@exports("eye")
def eye(out: Builder, shape: Shape, k: int, dtype: DType) -> Value:
    return out.op("Equal", _offsets(out, *shape), k)


@exports("tril triu")
def triangle(out: Builder, x: Value, k: int) -> Value:
    offsets = _offsets(out, out.dim(x, -min(x.ndim, 2)), out.dim(x, -1))
    return out.op(
        "SelectV2", out.op("LessEqual" if out.op_name == "tril" else "GreaterEqual", offsets, k), x, 0
    )


@exports("reshape reshape_copy ravel")
def reshape(out: Builder, x: Any, shape: Shape = (-1,)) -> Value:
    return out.op("Reshape", common.tensor(out, x), shape)


@exports("permute_dims")
def permute_dims(out: Builder, operand: Any, axes: tuple[int, ...] | None) -> Value:
    x = common.tensor(out, operand)
    return common.transposed(out, x, range(x.ndim)[::-1] if axes is None else axes_of(axes, x.ndim))


@exports("swapaxes matrix_transpose")
def swapaxes(out: Builder, x: Value, axis1: int = -1, axis2: int = -2) -> Value:
    axes = list(range(x.ndim))
    axes[axis1], axes[axis2] = axes[axis2], axes[axis1]
    return common.transposed(out, x, axes)


@exports("moveaxis")
def moveaxis(out: Builder, x: Any, source: Any, destination: Any) -> Value:
    return common.moved(out, common.tensor(out, x), source, destination)


@exports("expand_dims")
def expand_dims(out: Builder, x: Any, axis: tuple[int, ...]) -> Value:
    return common.expanded(out, common.tensor(out, x), *normalize_axis_tuple(axis, out.result.ndim))


@exports("squeeze")
def squeeze(out: Builder, operand: Any, axis: int | tuple[int, ...] | None) -> Value:
    x = common.tensor(out, operand)
    return x if axis == () else out.op("Squeeze", x, squeeze_dims=() if axis is None else np.ravel(axis))


@exports("flip")
def flip(out: Builder, operand: Any, axis: int | tuple[int, ...] | None) -> Value:
    x = common.tensor(out, operand)
    axes = axes_of(axis, x.ndim)
    return common.sliced(out, x, [slice(None, None, -1 if i in axes else 1) for i in range(x.ndim)])


@exports("broadcast_to")
def broadcast_to(out: Builder, x: Any, shape: Shape) -> Value:
    return out.op("BroadcastTo", common.tensor(out, x), shape)


@exports("broadcast_with")
def broadcast_with(out: Builder, *operands: Any) -> Value:
    values = [common.tensor(out, x) for x in operands]
    return out.op("BroadcastTo", values[0], common.common_shape(out, [out.op("Shape", x) for x in values]))


@exports("meshgrid")
def meshgrid(out: Builder, *operands: Any, which: int, swapped: bool) -> Value:
    vectors, order = [common.tensor(out, x) for x in operands], list(range(len(operands)))
    if swapped:
        order[:2] = order[:2][::-1]
    line = out.op("Reshape", vectors[which], [-1 if index == which else 1 for index in order])
    return out.op("BroadcastTo", line, out.vector([out.op("Size", vectors[index]) for index in order]))


@exports("at_least")
def at_least(out: Builder, operand: Any, ndim: int) -> Value:
    x = common.tensor(out, operand)
    x = common.expanded(out, x, *range(min(ndim, 2) - x.ndim))
    return common.expanded(out, x, *range(x.ndim, ndim))


@exports("tile")
def tile(out: Builder, operand: Any, repetitions: tuple[int, ...]) -> Value:
    x = common.tensor(out, operand)
    x = common.expanded(out, x, *range(len(repetitions) - x.ndim))
    return out.op("Tile", common.widened(out, x, x.dtype), (1,) * (x.ndim - len(repetitions)) + repetitions)


@exports("roll")
def roll(
    out: Builder, operand: Any, shift: tuple[int, ...], shifts: int, axis: tuple[int, ...] | None
) -> Value:
    x = common.tensor(out, operand)
    steps, axes = np.broadcast_arrays(
        np.array(shift, np.int64), np.array((0,) if axis is None else axis, np.int32)
    )
    if axis is not None:
        return out.op("Roll", x, steps, axes) if axis else x
    return out.op("Reshape", out.op("Roll", common.flat(out, x), steps, axes), out.op("Shape", x))


@exports("repeat")
def repeat(out: Builder, operand: Any, *counts: Value, repeats: int | None, axis: int | None) -> Value:
    x, axis = common.along(out, operand, axis)
    each = out.op(
        "BroadcastTo", out.cast(counts[0] if counts else repeats, np.int32), out.vector([out.dim(x, axis)])
    )
    places = out.op("Range", 0, out.op("Sum", each, 0), 1)
    rows = [out.op("ExpandDims", vector, 0) for vector in (out.op("Cumsum", each, 0), places)]
    return out.op("GatherV2", x, common.flat(out, out.op("UpperBound", *rows)), axis)


@exports("concat")
def concat(out: Builder, *operands: Any, axis: int | None) -> Value:
    values = [out.cast(x, out.result.dtype) for x in operands]
    if axis is None:
        values = [common.flat(out, x) for x in values]
    return out.op("ConcatV2", values, axis or 0) if len(values) > 1 else values[0]


@exports("stack")
def stack(out: Builder, *operands: Any, axis: int) -> Value:
    return out.op("Pack", [out.cast(x, out.result.dtype) for x in operands], axis=axis)


@exports("join")
def join(out: Builder, *operands: Any, ndim: int) -> Value:
    values = [at_least(out, x, ndim) for x in operands]
    return concat(out, *values, axis=int(ndim == 1 and values[0].ndim > 1))


@exports("pad")
def pad(out: Builder, operand: Any, fill: Any, widths: Any, mode: str) -> Value:
    x = common.tensor(out, operand)
    pairs = np.broadcast_to(widths, (x.ndim, 2)).tolist()
    if mode in ("maximum", "minimum", "mean") or common.tensor(out, fill).ndim:
        raise UnimplementedError(f"TensorFlow pads with one value, or with copies; this is mode {mode!r}")
    if mode == "constant":
        return out.op("PadV2", x, pairs, out.cast(fill, x.dtype)) if pairs else x
    padded = x
    for axis, (before, after) in enumerate(pairs):
        if before or after:
            padded = out.op("GatherV2", padded, _sources(out, out.dim(x, axis), before, after, mode), axis)
    return padded


def _sources(out: Builder, length: Value | int, before: int, after: int, mode: str) -> Value:
    """For each place of a padded axis, the place that it copies. MirrorPad cannot fold more than once."""
    places, last = out.op("Range", -before, out.op("AddV2", length, after), 1), out.op("Sub", length, 1)
    if mode == "edge":
        return out.op("Minimum", out.op("Maximum", places, 0), last)
    if mode == "wrap":
        return out.op("FloorMod", places, length)
    turn = out.op("AddV2", last, length if mode == "symmetric" else last)
    phase = out.op(
        "FloorMod", places, out.op("AddV2", turn, 1) if mode == "symmetric" else out.op("Maximum", turn, 1)
    )
    return out.op("Minimum", phase, out.op("Sub", turn, phase))
