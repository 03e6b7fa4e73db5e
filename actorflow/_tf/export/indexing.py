"""Rules for reading and writing a selection of elements."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from actorflow._ops.indexing import Outline, decode
from actorflow._tf.export import common
from actorflow._tf.export.builder import Builder, Value, exports


def _from_start(out: Builder, operand: Any, length: Value | int) -> Value:
    """Indices that count from the start, as TensorFlow's must."""
    index = out.cast(operand, np.int64)
    wrapped = out.op("AddV2", index, out.cast(length, np.int64))
    return Value(out.op("SelectV2", out.op("Less", index, 0), wrapped, index).name, index.spec)


@exports("take")
def take(out: Builder, operand: Any, indices: Any, axis: int | None) -> Value:
    x, axis = common.along(out, operand, axis)
    return out.op("GatherV2", x, _from_start(out, indices, out.dim(x, axis)), axis)


@exports("take_along_axis")
def take_along_axis(out: Builder, operand: Any, indices: Value, axis: int | None) -> Value:
    x, axis = common.along(out, operand, axis)
    pair = [common.moved(out, value, axis, -1) for value in (x, _from_start(out, indices, out.dim(x, axis)))]
    outer = common.common_shape(
        out, [common.sliced(out, out.op("Shape", value), [slice(-1)]) for value in pair]
    )
    shapes = [out.op("ConcatV2", [outer, out.vector([out.dim(value, -1)])], 0) for value in pair]
    lines, chosen = (out.op("BroadcastTo", value, shape) for value, shape in zip(pair, shapes, strict=True))
    taken = out.op("GatherV2", lines, chosen, x.ndim - 1, batch_dims=x.ndim - 1)
    return common.moved(out, common.ranked(taken, x.ndim), -1, axis)


def _axes_covered(item: Any) -> int:
    if isinstance(item, Value):
        return item.ndim if item.dtype.kind == "b" else 1
    return int(item is not None and item is not ...)


@exports("get_item gather")
def select(out: Builder, x: Value, key: tuple[Any, ...], *arrays: Value, outline: Outline) -> Value:
    items = decode(key, arrays)
    if not arrays:
        return common.sliced(out, x, items)
    # First the slices, which leave whole the axes that arrays and integers index.
    basic: list[Any] = []
    indices: dict[int, Value] = {}
    positions = []
    for position, item in enumerate(items):
        if item is ...:
            basic += [slice(None)] * (x.ndim - sum(map(_axes_covered, items)))
        elif item is None or isinstance(item, slice):
            basic.append(item)
        else:
            positions.append(position)
            for index, kept in _integer_indices(out, common.tensor(out, item)):
                indices[len(basic)] = index
                basic.append(kept)
    kept_axes = common.ranked(common.sliced(out, x, basic), x.ndim + basic.count(None))
    adjacent = positions[-1] - positions[0] < len(positions)
    return _gather(out, kept_axes, indices, min(indices) if adjacent else 0)


def _integer_indices(out: Builder, index: Value) -> Sequence[tuple[Value, slice | None]]:
    """An array of integers for each axis that `index` covers, and the item that keeps or makes that axis."""
    if index.dtype.kind != "b":
        return [(index, slice(None))]
    mask = index if index.ndim else common.expanded(out, index, 0)
    columns = out.ops("Unpack", out.op("Where", mask), num=mask.ndim, axis=1)
    return [(common.ranked(column, 1), slice(None) if index.ndim else None) for column in columns]


def _gather(out: Builder, x: Value, indices: dict[int, Value], insert_at: int) -> Value:
    arrays = common.broadcast_together(
        out, [_from_start(out, i, out.dim(x, axis)) for axis, i in indices.items()]
    )
    front = common.moved(out, x, list(indices), range(len(indices)))
    gathered, count = out.op("GatherNd", front, out.op("Pack", arrays, axis=-1)), arrays[0].ndim
    ranked = common.ranked(gathered, x.ndim - len(indices) + count)
    return common.moved(out, ranked, range(count), range(insert_at, insert_at + count))


@exports("set_item")
def set_item(
    out: Builder, x: Value, value: Any, key: tuple[Any, ...], *arrays: Value, outline: Outline
) -> Value:
    shape = out.op("Shape", x)
    positions = out.op("Reshape", out.op("Range", 0, out.op("Size", x), 1), shape)
    chosen = select(out, common.shaped(positions, x.shape), key, *arrays, outline=outline)
    source = out.cast(value, x.dtype)
    # The value may have more dimensions than the selection, if they are leading ones of length 1.
    room = out.op("ConcatV2", [out.constant([1] * source.ndim), out.op("Shape", chosen)], 0)
    room = common.sliced(out, room, [slice(out.op("Minimum", out.op("Rank", chosen), source.ndim), None)])
    updates = common.flat(out, out.op("BroadcastTo", source, room))
    cells = out.op("Reshape", chosen, [-1, 1])
    return out.op("Reshape", out.op("TensorScatterUpdate", common.flat(out, x), cells, updates), shape)
