"""Quantized weights, which are held as plain integers, and the rounding that imitates them in training."""

from __future__ import annotations

import math

import numpy as np

from actorflow._array import namespace as af
from actorflow._array.tensor import Tensor
from actorflow._tf.lowerings import common
from actorflow._tf.registry import Node, lowering

_LEVELS = "num_bits: int = 8; narrow_range: bool = False"


def _round_half_away(x: Tensor) -> Tensor:
    return af.copysign(af.floor(af.abs(x) + 0.5), x)


def _range_shape(x: Tensor, axis: int) -> tuple[int, ...]:
    """The shape in which a range for each slice along `axis`, or for -1 one in all, broadcasts to `x`."""
    if not -1 <= axis < x.ndim:
        raise ValueError(f"the shape {x.shape} has no axis {axis}")
    return () if axis == -1 else (x.shape[axis], *[1] * (x.ndim - axis - 1))


@lowering(
    "Dequantize",
    "input: T, min_range: float32, max_range: float32 -> output: dtype; T: int8|uint8|int16|uint16|int32;"
    "mode: 'MIN_COMBINED'|'MIN_FIRST'|'SCALED' = 'MIN_COMBINED'; narrow_range: bool = False; axis: int = -1;"
    "dtype: float32 = float32",
)
def dequantize(node: Node, x: Tensor, low: Tensor, high: Tensor) -> Tensor:
    shape, levels = _range_shape(x, node["axis"]), np.iinfo(x.dtype)
    low, high, values = common.reshape(low, shape), common.reshape(high, shape), common.cast(x, np.float32)
    if node["mode"] == "SCALED":
        step = high / levels.max
        return values * (af.maximum(low / (levels.min + node["narrow_range"]), step) if levels.min else step)
    step = (high - low) / (levels.max - levels.min)
    if node["mode"] == "MIN_FIRST":  # so that zero is one of the levels
        low = af.where(step == 0, low, _round_half_away(low / step) * step)
    return (values - levels.min) * step + low


def _fake_quantize(node: Node, x: Tensor, low: Tensor, high: Tensor) -> Tensor:
    if not 2 <= node["num_bits"] <= 16:
        raise ValueError(f"num_bits must be from 2 to 16, not {node['num_bits']}")
    first, last = int(node["narrow_range"]), 2 ** node["num_bits"] - 1
    step = (high - low) / (last - first)
    # The range moves a little, so that zero is one of the levels.
    zero = _round_half_away(af.clip(first - low / step, first, last))
    bottom, top = (first - zero) * step, (last - zero) * step
    clipped = af.clip(x, bottom, top)
    if node.type.endswith("Vars"):  # TensorFlow's kernels differ in how they settle exact ties
        rounded = af.floor((clipped - bottom) / step + 0.5) * step + bottom
    else:
        rounded = af.floor(clipped * ((last - first) / (high - low)) + 0.5) * step
    return af.where((low == 0) & (high == 0), 0, rounded)


@lowering(
    "FakeQuantWithMinMaxArgs",
    f"inputs: float32 -> outputs: float32; min: float = -6; max: float = 6; {_LEVELS}",
)
def fake_quant_with_attrs(node: Node, x: Tensor) -> Tensor:
    if not node["min"] < node["max"]:
        raise ValueError(f"min must be below max, not {node['min']} and {node['max']}")
    return _fake_quantize(
        node, x, node.constant(node["min"], np.float32), node.constant(node["max"], np.float32)
    )


@lowering(
    "FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel",
    f"inputs: float32, min: float32, max: float32 -> outputs: float32; {_LEVELS}",
)
def fake_quant_with_inputs(node: Node, x: Tensor, low: Tensor, high: Tensor) -> Tensor:
    if not node.type.endswith("PerChannel"):
        return _fake_quantize(node, x, common.as_scalar("min", low), common.as_scalar("max", high))
    common.check_rank("the input", x, 1, math.inf)
    common.check_shape("min", low, x.shape[-1:])
    common.check_shape("max", high, x.shape[-1:])
    return _fake_quantize(node, x, low, high)


_SIMULATED = "input: T, input_min: T, input_max: T"
_SIMULATED_END = (
    "-> output: T; T: floating; signed_input: bool = True; narrow_range: bool = False; axis: int = -1"
)


@lowering(
    "QuantizeAndDequantizeV2 QuantizeAndDequantizeV4",
    f"{_SIMULATED} {_SIMULATED_END}; num_bits: int = 8; range_given: bool = False;"
    "round_mode: 'HALF_TO_EVEN'|'HALF_UP' = 'HALF_TO_EVEN'",
)
@lowering(
    "QuantizeAndDequantizeV3", f"{_SIMULATED}, num_bits: int32 {_SIMULATED_END}; range_given: bool = True"
)
def quantize_and_dequantize(
    node: Node, x: Tensor, low: Tensor, high: Tensor, bits: Tensor | None = None
) -> Tensor:
    signed, axis = node["signed_input"], node["axis"]
    width = node["num_bits"] if bits is None else node.scalar(bits, "num_bits")
    if not 0 < width < 63 - signed:
        raise ValueError(f"num_bits cannot be {width}")
    shape = _range_shape(x, axis)
    if not x.size:
        return x
    if node["range_given"]:
        low, high = common.reshape(low, shape), common.reshape(high, shape)
        low = common.require(low, low <= high, "input_min must not be above input_max")
    else:
        others = tuple(each for each in range(x.ndim) if each != axis)
        low, high = af.min(x, axis=others, keepdims=True), af.max(x, axis=others, keepdims=True)
    last = float(2 ** (width - signed) - 1)
    first = -last - (not node["narrow_range"]) if signed else 0.0
    # One end of the range sets the scale, and the other moves out to fit it.
    from_low, from_high = _scale_for(first, low), _scale_for(last, high)
    by_low = from_low < from_high
    step = af.where(by_low, low / first, high / last)
    if node["range_given"]:
        x = af.maximum(
            af.minimum(x, af.where(by_low, last * step, high)), af.where(by_low, low, first * step)
        )
    scaled = x * af.minimum(from_low, from_high)
    return (af.floor(scaled + 0.5) if node.attrs.get("round_mode") == "HALF_UP" else af.round(scaled)) * step


def _scale_for(level: float, end: Tensor) -> Tensor:
    """The factor that takes `end` to `level`, or the largest number if their signs differ."""
    return af.where(level * end > 0, level / end, float(np.finfo(end.dtype).max))
