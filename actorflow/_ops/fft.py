"""Discrete Fourier transforms."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from actorflow._ops.layouts import in_numpys_layout
from actorflow._ops.lines import by_lines
from actorflow._ops.probing import probe
from actorflow._ops.shapes import axes_of, operand_spec
from actorflow._ops.spec import Array, Dim, DType, Scalar, Spec
from actorflow._ops.table import Op

Ints = tuple[int, ...]

# These keep only half of a spectrum, or are given only half, along their last axis.
_TO_HALF = ("rfft", "rfftn", "ihfft")
_FROM_HALF = ("irfft", "irfftn", "hfft")


def _length(name: str, dim: Dim, points: int | None) -> Dim:
    """The size of the result along an axis of size `dim`, for a transform of `points` points."""
    if dim == 0 and name in _FROM_HALF:  # NumPy would transform uninitialised memory
        raise ValueError("the input must not be empty along the last transformed axis")
    if points is None:
        if dim is None:
            return None
        points = 2 * (dim - 1) if name in _FROM_HALF else dim
    if points < 1:
        raise ValueError(f"a transform needs at least one point, not {points}")
    return points // 2 + 1 if name in _TO_HALF else points


def _dtype(name: str, x: Spec, norm: str, axes: int) -> DType:
    if name in _TO_HALF and x.dtype.kind == "c":
        raise TypeError("the input must be real; fft and fftn take complex input")
    dtype: DType = probe(getattr(np.fft, name), Spec(x.dtype, (2,) * min(axes, 2)), size=2, norm=norm).dtype
    return dtype


def _rule_1d(name: str, x: Spec | Scalar, n: int | None, axis: int, norm: str) -> Spec:
    x = operand_spec(x)
    shape = list(x.shape)
    shape[axis] = _length(name, shape[normalize_axis_index(axis, x.ndim)], n)
    return Spec(_dtype(name, x, norm, 1), tuple(shape))


def _transform_1d(
    name: str, xp: Any, x: Array, n: int | None, axis: int, norm: str, out: Array = None
) -> Array:
    transform = getattr(xp.fft, name)
    if out is None:
        return transform(x, n, axis, norm)
    if xp is np and name != "hfft":  # CuPy's take no `out`, and NumPy's hfft does not write to it
        by_lines(lambda lines, target: transform(lines, n, axis, norm, target), x, out, axis)
    else:
        out[...] = transform(x, n, axis, norm)
    return out


def _transformed_axes(ndim: int, s: Ints | None, axes: Ints | None) -> Ints:
    if axes is None:
        axes = tuple(range(-(ndim if s is None else len(s)), 0))
    if s is not None and len(s) != len(axes):
        raise ValueError("s and axes must have the same length")
    return normalize_axis_tuple(axes, ndim)


def _rule_nd(name: str, x: Spec | Scalar, s: Ints | None, axes: Ints | None, norm: str) -> Spec:
    x = operand_spec(x)
    axes = _transformed_axes(x.ndim, s, axes)
    if not axes:
        raise ValueError("there is no axis to transform")
    shape = list(x.shape)
    for axis, points in zip(axes, s or [None] * len(axes), strict=True):
        stage = name if axis == axes[-1] else "fft"
        if points != -1:
            shape[axis] = _length(stage, shape[axis], points)
        elif shape[axis] is not None:
            shape[axis] = _length(stage, None, shape[axis])
    return Spec(_dtype(name, x, norm, len(axes)), tuple(shape))


def _transform_nd(
    name: str, xp: Any, x: Array, s: Ints | None, axes: Ints | None, norm: str, out: Array = None
) -> Array:
    axes = _transformed_axes(x.ndim, s, axes)
    if out is None or xp is not np:
        result = getattr(xp.fft, name)(x, s, axes, norm)
        if out is None:
            return result
        out[...] = result
        return out
    # NumPy's own stages, in its order, but each on several threads and in place where shapes allow.
    points = [x.shape[axis] if n == -1 else n for axis, n in zip(axes, s or [None] * len(axes), strict=True)]
    stages = ["ifft" if name[0] == "i" else "fft"] * (len(axes) - 1) + [name[:-1]]
    plan = list(zip(stages, points, axes, strict=True))[:: 1 if name == "irfftn" else -1]
    for stage, n, axis in plan[:-1]:
        spec = _rule_1d(stage, Spec(x.dtype, x.shape), n, axis, norm)
        target = out if spec == (out.dtype, out.shape) else np.empty(spec.shape, spec.dtype)  # type: ignore[type-var]
        x = _transform_1d(stage, np, x, n, axis, norm, target)
    stage, n, axis = plan[-1]
    return _transform_1d(stage, np, x, n, axis, norm, out)


def _like_input(xp: Any, x: Array, **attrs: Any) -> Array:
    return xp.empty_like(x)


def _declare_1d(name: str) -> Op:
    rule, kernel = functools.partial(_rule_1d, name), functools.partial(_transform_1d, name)
    return Op(name, rule, in_numpys_layout(kernel, _like_input), ("n", "axis", "norm"), takes_out=True)


def _declare_nd(name: str) -> Op:
    rule, kernel = functools.partial(_rule_nd, name), functools.partial(_transform_nd, name)
    return Op(name, rule, in_numpys_layout(kernel, _like_input), ("s", "axes", "norm"), takes_out=True)


def _frequencies_rule(spacing: Spec | Scalar, n: int, half: bool, dtype: DType) -> Spec:
    if dtype.kind != "f":
        raise TypeError("dtype must be a real floating type")
    if operand_spec(spacing).ndim or operand_spec(spacing).dtype.kind == "c":
        raise TypeError("d must be a real number")
    return Spec(dtype, (_length("rfft" if half else "fft", None, n),))


def _frequencies(xp: Any, spacing: Array, n: int, half: bool, dtype: DType) -> Array:
    return (xp.fft.rfftfreq if half else xp.fft.fftfreq)(n, float(spacing)).astype(dtype, copy=False)


def _shift_rule(x: Spec | Scalar, axes: Ints | None) -> Spec:
    x = operand_spec(x)
    if not axes_of(axes, x.ndim):
        raise ValueError("there is no axis to shift")
    return x


FFT = _declare_1d("fft")
IFFT = _declare_1d("ifft")
RFFT = _declare_1d("rfft")
IRFFT = _declare_1d("irfft")
HFFT = _declare_1d("hfft")
IHFFT = _declare_1d("ihfft")
FFTN = _declare_nd("fftn")
IFFTN = _declare_nd("ifftn")
RFFTN = _declare_nd("rfftn")
IRFFTN = _declare_nd("irfftn")
FFTFREQ = Op("fftfreq", _frequencies_rule, _frequencies, ("n", "half", "dtype"))
FFTSHIFT = Op("fftshift", _shift_rule, "fft.fftshift", ("axes",))
IFFTSHIFT = Op("ifftshift", _shift_rule, "fft.ifftshift", ("axes",))
