"""Fourier transforms, over the last one, two or three axes."""

from __future__ import annotations

import math

from actorflow import fft
from actorflow._array import namespace as af
from actorflow._array.tensor import Tensor
from actorflow._tf.lowerings import common
from actorflow._tf.registry import Node, lowering

_COMPLEX = "Tcomplex: complex = complex64"
_BOTH = f"Treal: float32|float64 = float32; {_COMPLEX}"


def _axes(node: Node, x: Tensor) -> tuple[int, ...]:
    count = int(node.type[-2]) if node.type.endswith("D") else 1
    common.check_rank("the input", x, count, math.inf)
    return tuple(range(-count, 0))


@lowering("FFT FFT2D FFT3D IFFT IFFT2D IFFT3D", f"input: Tcomplex -> output: Tcomplex; {_COMPLEX}")
def complex_transform(node: Node, x: Tensor) -> Tensor:
    axes = _axes(node, x)
    return (fft.ifftn if node.type.startswith("I") else fft.fftn)(x, axes=axes) if x.size else x


@lowering("RFFT RFFT2D RFFT3D", f"input: Treal, fft_length: int32 -> output: Tcomplex; {_BOTH}")
@lowering("IRFFT IRFFT2D IRFFT3D", f"input: Tcomplex, fft_length: int32 -> output: Treal; {_BOTH}")
def real_transform(node: Node, x: Tensor, fft_length: Tensor) -> Tensor:
    axes, inverse = _axes(node, x), node.type.startswith("I")
    common.check_shape("fft_length", fft_length, (len(axes),))
    points = node.ints(fft_length)
    spectrum = (*points[:-1], points[-1] and points[-1] // 2 + 1)
    taken, given = (spectrum, points) if inverse else (points, spectrum)
    if min(points) < 0 or any(0 < x.shape[axis] < size for axis, size in zip(axes, taken, strict=True)):
        raise ValueError(f"an input of shape {x.shape} does not hold a transform of {points} points")
    dtype = node["Treal" if inverse else "Tcomplex"]
    if not x.size or 0 in points:
        return af.zeros(x.shape[: axes[0]] + given, dtype, device=node.place)
    return common.cast((fft.irfftn if inverse else fft.rfftn)(x, s=points, axes=axes), dtype)
