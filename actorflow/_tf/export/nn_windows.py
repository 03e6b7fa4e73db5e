"""Export rules for the layers, pools and resizes of `af.nn`.

TensorFlow has no op types for one spatial axis, so there a second, of length 1, comes first.
What its CPU kernels cannot do is refused.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from actorflow._ops.nn.resampling import PLAIN_METHODS
from actorflow._ops.nn.windows import Ints, Padding, PerAxis, per_axis
from actorflow._tf.export.builder import Builder, Value, exports
from actorflow._tf.export.nn import activated
from actorflow._tf.lowerings.common import extreme
from actorflow._tf.lowerings.image import FILTERS, RESIZE_METHODS
from actorflow.errors import UnimplementedError


def _refuse(what: str, asked: object) -> None:
    if asked:
        raise UnimplementedError(f"TensorFlow has no CPU kernel for {what}")


def _for_each_axis(values: PerAxis, rank: int) -> list[int]:
    return [1, *[1] * (rank == 1), *per_axis("a setting", values, rank), 1]


def _raised(out: Builder, x: Value, rank: int, axis: int = 1) -> Value:
    return out.op("ExpandDims", x, axis) if rank == 1 else x


def _lowered(out: Builder, y: Value, rank: int) -> Value:
    return out.op("Squeeze", y, squeeze_dims=[1]) if rank == 1 else y


def _pairs(padding: Any, rank: int) -> list[Any]:
    return [(0, 0), *([(padding, padding)] * rank if isinstance(padding, int) else padding), (0, 0)]


def _input(out: Builder, x: Value, padding: Padding, fill: Any = 0) -> tuple[Value, str]:
    """`x` with at least two spatial axes and any explicit padding, and the padding that is left to do."""
    rank = x.ndim - 2
    if isinstance(padding, str):
        return _raised(out, x, rank), padding
    return _raised(out, out.op("PadV2", x, _pairs(padding, rank), fill), rank), "VALID"


def _finished(out: Builder, y: Value, extras: list[Value], activation: str | None) -> Value:
    y = out.op("AddV2", y, extras[0]) if extras else y
    return activated(out, activation, y, *extras[1:]) if activation else y


@exports("dense")
def dense(out: Builder, *operands: Any, activation: str | None) -> Value:
    x, weights, *extras = out.promote(*operands)
    if x.ndim == 1:
        y = out.op("Squeeze", out.op("MatMul", out.op("ExpandDims", x, 0), weights), squeeze_dims=[0])
    else:
        y = out.op("MatMul" if x.ndim == 2 else "BatchMatMulV2", x, weights)
    return _finished(out, y, extras, activation)


@exports("conv depthwise_conv")
def conv(
    out: Builder,
    *operands: Any,
    strides: PerAxis,
    padding: Padding,
    dilation: PerAxis,
    activation: str | None,
) -> Value:
    x, filters, *extras = out.promote(*operands)
    rank, depthwise = x.ndim - 2, out.op_name == "depthwise_conv"
    steps, gaps = _for_each_axis(strides, rank), _for_each_axis(dilation, rank)
    op_type = "Conv2D"
    if rank == 3:
        op_type, depths = "Conv3D", {x.shape[-1], 1 if depthwise else filters.shape[-2]} - {None}
        _refuse("groups or dilation in three dimensions", len(depths) > 1 or max(gaps) > 1)
    elif depthwise and steps[1] == steps[2] and max(gaps) == 1:
        op_type, depthwise = "DepthwiseConv2dNative", False
    if depthwise:
        filters = out.op("Reshape", filters, out.vector([*(out.dim(filters, i) for i in range(rank)), 1, -1]))
    x, padding = _input(out, x, padding)
    y = out.op(op_type, x, _raised(out, filters, rank, 0), strides=steps, padding=padding, dilations=gaps)
    return _finished(out, _lowered(out, y, rank), extras, activation)


@exports("conv_transpose")
def conv_transpose(
    out: Builder, *operands: Any, strides: PerAxis, padding: Padding, activation: str | None, **attrs: Any
) -> Value:
    x, filters, *extras = out.promote(*operands)
    rank = x.ndim - 2
    _refuse(
        "groups or dilation here", attrs["groups"] > 1 or max(_for_each_axis(attrs["dilation"], rank)) > 1
    )
    pairs = _pairs(0 if isinstance(padding, str) else padding, rank)
    steps = per_axis("strides", strides, rank)

    def padded_length(axis: int) -> Any:
        if (known := out.result.shape[axis]) is not None:
            return known + sum(pairs[axis])
        step, span = steps[axis - 1], filters.shape[axis - 1]
        if span is None:
            raise UnimplementedError("the shape of the filters is not known")
        extra = 0 if padding == "SAME" or (padding == "VALID" and span < step) else span - step
        return out.op("AddV2", out.op("Mul", out.dim(x, axis), step), extra)

    sizes = [out.dim(x, 0), *[1] * (rank == 1), *map(padded_length, range(1, rank + 1)), out.dim(filters, -2)]
    y = out.op(
        "Conv3DBackpropInputV2" if rank == 3 else "Conv2DBackpropInput",
        out.vector(sizes),
        _raised(out, filters, rank, 0),
        _raised(out, x, rank),
        strides=_for_each_axis(strides, rank),
        padding="SAME" if padding == "SAME" else "VALID",
    )
    y = _lowered(out, y, rank)
    if any(map(any, pairs)):
        starts, stops = [before for before, _ in pairs], [-after for _, after in pairs]
        to_end = sum(1 << axis for axis, stop in enumerate(stops) if not stop)
        y = out.op("StridedSlice", y, starts, stops, [1] * len(pairs), end_mask=to_end)
    return _finished(out, y, extras, activation)


@exports("max_pool avg_pool")
def pool(
    out: Builder, x: Value, window: PerAxis, strides: PerAxis, padding: Padding, dilation: PerAxis
) -> Value:
    rank = x.ndim - 2
    _refuse("a dilated pool", max(_for_each_axis(dilation, rank)) > 1)
    if rank == 3:
        _refuse(f"pools of {x.dtype} in three dimensions", not np.can_cast(x.dtype, np.float32))
        x = out.cast(x, np.float32)
    op_type = out.op_name.title().replace("_", "") + ("3D" if rank == 3 else "")

    def pooled(cells: Value, fill: Any) -> Value:
        cells, left = _input(out, cells, padding, fill)
        sweep = {"ksize": _for_each_axis(window, rank), "strides": _for_each_axis(strides, rank)}
        return _lowered(out, out.op(op_type, cells, padding=left, **sweep), rank)

    if out.op_name == "max_pool":
        return pooled(x, extreme(x.dtype, highest=False))
    if isinstance(padding, str):
        return pooled(x, 0)
    return out.op("RealDiv", pooled(x, 0), pooled(Value(out.op("OnesLike", x).name, x.spec), 0))


@exports("extract_patches")
def extract_patches(
    out: Builder, x: Value, window: PerAxis, strides: PerAxis, padding: Padding, dilation: PerAxis
) -> Value:
    rank = x.ndim - 2
    x, padding = _input(out, x, padding)
    sweep = {
        "ksizes": _for_each_axis(window, rank),
        "strides": _for_each_axis(strides, rank),
        "padding": padding,
    }
    rates = _for_each_axis(dilation, rank)
    if rank < 3:
        return _lowered(out, out.op("ExtractImagePatches", x, rates=rates, **sweep), rank)
    _refuse("dilated patches in three dimensions", max(rates) > 1)
    return out.op("ExtractVolumePatches", x, **sweep)


@exports("resize")
def resize(out: Builder, x: Value, size: Ints, method: str, coordinates: str, antialias: bool) -> Value:
    rank = len(size)
    _refuse("resizing in three dimensions", rank == 3)
    _refuse("interpolating in double precision", x.dtype == np.float64 and method != "nearest")
    size = (1, *size)[-2:]
    if antialias or method not in PLAIN_METHODS:
        lengths = out.vector([1, *(out.dim(x, axis) for axis in range(1, rank + 1))][-2:])
        scale = out.op("RealDiv", size, out.cast(lengths, np.float32))
        kernel = next(theirs for theirs, ours in FILTERS.items() if ours == method)
        op_type, moves = "ScaleAndTranslate", [scale, (0, 0)]
        attrs: dict[str, Any] = {"kernel_type": kernel, "antialias": antialias}
    else:
        op_type, moves = next(theirs for theirs, ours in RESIZE_METHODS.items() if ours == method), []
        attrs = {"align_corners": coordinates == "align_corners"}
        attrs |= {} if method == "area" else {"half_pixel_centers": coordinates == "half_pixel"}
    x = out.cast(x, np.uint8) if x.dtype.kind == "b" else x
    return _lowered(out, out.op(op_type, _raised(out, x, rank), size, *moves, **attrs), rank)


@exports("crop_and_resize")
def crop_and_resize(
    out: Builder, x: Value, boxes: Value, images: Value, size: Ints, method: str, fill: float
) -> Value:
    _refuse("interpolating in double precision", np.float64 in (x.dtype, boxes.dtype))
    operands = (x, out.cast(boxes, np.float32), out.cast(images, np.int32), size)
    return out.op(
        "CropAndResize", *operands, method=method.replace("linear", "bilinear"), extrapolation_value=fill
    )
