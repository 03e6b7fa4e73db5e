"""Rules for Fourier transforms. One over several axes is written as one for each."""

from __future__ import annotations

from typing import Any

import numpy as np

from actorflow._ops.shapes import axes_of
from actorflow._ops.spec import DType
from actorflow._tf.export import common
from actorflow._tf.export.builder import Builder, Value, exports

Ints = tuple[int, ...]


def _resized(out: Builder, x: Value, length: Value | int) -> Value:
    """`x` with its last axis cut, or padded with zeros."""
    missing = out.op("Maximum", out.op("Sub", length, out.dim(x, -1)), 0)
    widths = out.op("Reshape", out.vector([*[0] * (2 * x.ndim - 1), missing]), [x.ndim, 2])
    return common.sliced(out, out.op("Pad", x, widths), [..., slice(length)])


def _transform(out: Builder, name: str, operand: Value, n: Value | int | None, axis: int, norm: str) -> Value:
    real = np.promote_types(np.finfo(out.result.dtype).dtype, np.float32)
    whole = np.result_type(real, 1j)
    x = common.moved(out, out.cast(operand, real if name in ("rfft", "ihfft") else whole), axis, -1)
    from_half = name in ("irfft", "hfft")
    points = out.dim(x, -1) if n is None else n
    if n is not None:
        x = _resized(out, x, out.op("AddV2", out.op("FloorDiv", n, 2), 1) if from_half else n)
    elif from_half:
        points = out.op("Mul", out.op("Sub", points, 1), 2)
    if from_half:
        spectrum = common.conj(out, x) if name == "hfft" else x
        result = out.op("IRFFT", spectrum, out.vector([points]), Treal=real)
    elif name in ("rfft", "ihfft"):
        result = out.op("RFFT", x, out.vector([points]), Tcomplex=whole)
        result = common.conj(out, result) if name == "ihfft" else result
    else:
        result = out.op(name.upper(), x)
    # The powers of the length that NumPy's transform divides by, and that TensorFlow's already has.
    wanted = 0.5 if norm == "ortho" else int(name.startswith("i") != (norm == "forward"))
    if power := int(from_half or name == "ifft") - wanted:
        result = out.op("Mul", result, out.cast(out.op("Pow", out.cast(points, real), power), result.dtype))
    return common.moved(out, common.ranked(result, operand.ndim), -1, axis)


@exports("fft ifft rfft irfft hfft ihfft")
def one_axis(out: Builder, x: Value, n: int | None, axis: int, norm: str) -> Value:
    return _transform(out, out.op_name, x, n, axis, norm)


@exports("fftn ifftn rfftn irfftn")
def several_axes(out: Builder, x: Value, s: Ints | None, axes: Ints | None, norm: str) -> Value:
    axes = tuple(range(-(x.ndim if s is None else len(s)), 0)) if axes is None else axes
    lengths = [
        out.dim(x, axis) if n == -1 else n for axis, n in zip(axes, s or [None] * len(axes), strict=True)
    ]
    last = out.op_name.removesuffix("n")
    stages = list(zip([last.replace("r", "")] * (len(axes) - 1) + [last], lengths, axes, strict=True))
    for name, n, axis in reversed(stages) if last == "rfft" else stages:
        x = _transform(out, name, x, n, axis, norm)
    return x


@exports("fftfreq")
def frequencies(out: Builder, spacing: Any, n: int, half: bool, dtype: DType) -> Value:
    return out.op("RealDiv", (np.fft.rfftfreq if half else np.fft.fftfreq)(n), out.cast(spacing, np.float64))


@exports("fftshift ifftshift")
def shift(out: Builder, x: Value, axes: Ints | None) -> Value:
    axes = axes_of(axes, x.ndim)
    halves = out.op("FloorDiv", out.vector([out.dim(x, axis) for axis in axes]), 2)
    return out.op("Roll", x, halves if out.op_name == "fftshift" else out.op("Neg", halves), axes)
