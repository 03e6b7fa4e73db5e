"""Steps that export rules of several families share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from actorflow._ops.spec import DType, Spec
from actorflow._tf.export.builder import Builder, Value

# TensorFlow lacks many kernels for these. NumPy, too, computes float16 in float32.
_WIDER = {"bool": "int32", "int8": "int32", "int16": "int32", "uint8": "int32", "uint16": "int32"}
_WIDER |= {"uint32": "int64", "float16": "float32"}


def widened(out: Builder, operand: Any, dtype: DType, *, wraps: bool = False) -> Value:
    """`operand` converted to `dtype`, and then to one that holds it and that TensorFlow computes in.

    With `wraps`, only the low bits of the result matter, so uint64 may become int64.
    """
    wider = "int64" if wraps and dtype == np.uint64 else _WIDER.get(dtype.name, dtype.name)
    if isinstance(operand, Value) and np.can_cast(operand.dtype, dtype) and dtype.kind != "f":
        return out.cast(operand, wider)
    return out.cast(out.cast(operand, dtype), wider)


def tensor(out: Builder, operand: Any) -> Value:
    """An operand as a `Value`. A Python scalar gets the dtype that NumPy would give it."""
    return operand if isinstance(operand, Value) else out.constant(np.asarray(operand))


def shaped(value: Value, shape: Sequence[int | None]) -> Value:
    """`value`, now known to have `shape`."""
    return Value(value.name, Spec(value.dtype, tuple(shape)))


def ranked(value: Value, ndim: int) -> Value:
    return shaped(value, [None] * ndim)


def flat(out: Builder, x: Value) -> Value:
    return shaped(out.op("Reshape", x, [-1]), [x.spec.size if isinstance(x.spec, Spec) else None])


def along(out: Builder, operand: Any, axis: int | None) -> tuple[Value, int]:
    """The tensor and the non-negative axis that NumPy works along, where None flattens."""
    x = tensor(out, operand)
    return (flat(out, x), 0) if axis is None or not x.ndim else (x, axis % x.ndim)


def expanded(out: Builder, x: Value, *axes: int) -> Value:
    """`x` with a new axis at each of `axes`, which count in the result and are not negative."""
    shape = list(x.shape)
    for axis in sorted(axes):
        x = out.op("ExpandDims", x, axis)
        shape.insert(axis, 1)
    return shaped(x, shape)


def transposed(out: Builder, x: Value, axes: Sequence[int]) -> Value:
    if list(axes) == list(range(x.ndim)):
        return x
    return shaped(out.op("Transpose", x, list(axes)), [x.shape[axis] for axis in axes])


def moved(out: Builder, x: Value, source: Any, destination: Any) -> Value:
    """As `numpy.moveaxis`."""
    marked = np.ndarray((1,) * x.ndim, np.int8, b"\0", strides=tuple(range(x.ndim)))
    return transposed(out, x, np.moveaxis(marked, source, destination).strides)


def sliced(out: Builder, x: Value, items: Sequence[Any]) -> Value:
    """`x[items]`, for integers, slices, None and an ellipsis. A slice's bounds may be int32 scalars."""
    if not items:
        return x
    masks = dict.fromkeys(("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"), 0)
    bounds: list[tuple[Any, ...]] = []
    for entry, item in enumerate(items):
        if isinstance(item, slice):
            bounds.append((item.start or 0, item.stop or 0, item.step or 1))
            masks["begin_mask"] |= (item.start is None) << entry
            masks["end_mask"] |= (item.stop is None) << entry
        else:
            bounds.append((item, item + 1, 1) if type(item) is int else (0, 0, 1))
            kind = "new_axis" if item is None else "ellipsis" if item is ... else "shrink_axis"
            masks[f"{kind}_mask"] |= 1 << entry
    limit = np.iinfo(np.int32).max  # ranges clamp, so a bound that is further out means the same
    columns = [
        [max(-limit, min(n, limit)) if type(n) is int else n for n in c] for c in zip(*bounds, strict=True)
    ]
    return out.op("StridedSlice", x, *map(out.vector, columns), **masks)


def common_shape(out: Builder, shapes: Sequence[Value]) -> Value:
    """The shape, as a tensor, that tensors of `shapes` broadcast to."""
    shape, *others = shapes
    for other in others:
        shape = out.op("BroadcastArgs", shape, other)
    return shape


def broadcast_together(out: Builder, values: Sequence[Value]) -> list[Value]:
    if len({x.shape for x in values}) == 1 and (len(values) == 1 or None not in values[0].shape):
        return list(values)
    shape, ndim = common_shape(out, [out.op("Shape", x) for x in values]), max(x.ndim for x in values)
    return [ranked(out.op("BroadcastTo", x, shape), ndim) for x in values]


def conj(out: Builder, x: Value) -> Value:
    return Value(out.op("Conj", x).name, x.spec) if x.dtype.kind == "c" else x


def part(out: Builder, op_type: str, x: Value) -> Value:
    """`Real`, `Imag` or `ComplexAbs` of a complex value."""
    return out.op(op_type, x, Tout=np.finfo(x.dtype).dtype)


def magnitude(out: Builder, x: Value) -> Value:
    return (
        part(out, "ComplexAbs", x) if x.dtype.kind == "c" else x if x.dtype.kind in "ub" else out.op("Abs", x)
    )


def is_nan(out: Builder, x: Value) -> Value:
    return out.op("NotEqual", x, x) if x.dtype.kind != "f" else out.op("IsNan", x)
