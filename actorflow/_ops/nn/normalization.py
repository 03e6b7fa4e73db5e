"""Softmax, the losses built on it, and the ops that normalise."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from actorflow._ops.nn.blocks import delivered
from actorflow._ops.nn.checks import float_dtype, integer_dtype, of_rank, working_dtype
from actorflow._ops.shapes import axes_of, broadcast, operand_shape, same_dim
from actorflow._ops.spec import Array, Dim, Parts, Spec
from actorflow._ops.table import Op

_SHORT_AXIS = 32  # NumPy reduces a last axis shorter than this so slowly that transposing pays
_MANY_ROWS = 64
_RUN = 4096  # elements, from which an inner loop runs at full speed


def _wide(x: Array) -> Array:
    return x.astype(working_dtype(x.dtype), copy=False)


def _softmax_rule(x: Any, axis: int) -> Spec:
    normalize_axis_index(axis, len(operand_shape(x)))
    return Spec(float_dtype(x), x.shape)


def _normalized(xp: Any, x: Array, axis: int, log: bool, out: Array) -> Array:
    if not x.size:
        return xp.empty_like(x) if out is None else out
    if x.dtype.char == "e":
        return delivered(_normalized(xp, _wide(x), axis, log, None), x.dtype, out)
    length = x.shape[axis]
    if x.size > _MANY_ROWS * length and length < _SHORT_AXIS and axis in (-1, x.ndim - 1):
        columns = x.reshape(-1, length).T.copy()
        out = xp.empty(x.shape, x.dtype) if out is None else out
        out.reshape(-1, length)[...] = _normalized(xp, columns, 0, log, columns).T
        return out
    out = xp.subtract(x, x.max(axis, keepdims=True), out=out)
    if log:
        out -= xp.log(xp.exp(out).sum(axis, keepdims=True))
    else:
        xp.exp(out, out=out)
        out /= out.sum(axis, keepdims=True)
    return out


def _softmax(xp: Any, x: Array, axis: int, out: Array = None) -> Array:
    return _normalized(xp, x, axis, False, out)


def _log_softmax(xp: Any, x: Array, axis: int, out: Array = None) -> Array:
    return _normalized(xp, x, axis, True, out)


def _cross_entropy_rule(logits: Any, labels: Any) -> Spec:
    _softmax_rule(logits, -1)
    return Spec(float_dtype(logits, labels), broadcast(logits.shape, operand_shape(labels))[:-1])


def _cross_entropy(xp: Any, logits: Array, labels: Array) -> Array:
    dtype = xp.result_type(logits, labels)
    shape = np.broadcast_shapes(logits.shape, np.shape(labels))
    logs = _log_softmax(xp, xp.broadcast_to(logits.astype(working_dtype(dtype), copy=False), shape), -1)
    return (-(logs * labels).sum(-1)).astype(dtype, copy=False)


def _sparse_cross_entropy_rule(logits: Any, labels: Any) -> Spec:
    integer_dtype(labels)
    result = _softmax_rule(logits, -1)
    pairs = zip(logits.shape, of_rank("the labels", labels, logits.ndim - 1).shape, strict=False)
    return Spec(result.dtype, tuple(same_dim("the sizes of the logits and labels", *pair) for pair in pairs))


def _sparse_cross_entropy(xp: Any, logits: Array, labels: Array) -> Array:
    labels, classes = xp.asarray(labels), logits.shape[-1]
    if (outside := labels[(labels < 0) | (labels >= classes)]).size:
        raise ValueError(f"the label {outside[0]} is not among the {classes} classes")
    return -xp.take_along_axis(_log_softmax(xp, logits, -1), labels[..., None].astype(np.intp), -1)[..., 0]


def _channels(x: Any) -> Dim:
    if not operand_shape(x):
        raise ValueError("the input must have at least 1 dimension, for its channels")
    channels: Dim = x.shape[-1]
    return channels


def _per_channel_rule(x: Any, *vectors: Any, **_: Any) -> Spec:
    for vector in vectors:
        lengths = of_rank("a value for each channel", vector, 0, 1).shape
        same_dim("the channels and the values given for them", _channels(x), *lengths)
    return Spec(float_dtype(x, *vectors), x.shape)


def _in_runs(x: Array) -> tuple[Array, int]:
    """`x` as a matrix whose rows hold the channels of several cells, so that loops are long; and how many."""
    channels = x.shape[-1]
    cells, repeats = x.size // max(channels, 1), 1
    for factor in (2, 3, 5, 7, 11, 13):
        while cells and cells % (repeats * factor) == 0 and repeats * channels < min(_RUN, x.size // 8):
            repeats *= factor
    return x.reshape(cells // repeats, repeats * channels), repeats


def _repeated(xp: Any, vector: Array, repeats: int, channels: int) -> Array:
    tile = xp.empty((repeats, channels), vector.dtype)
    tile[...] = vector
    return tile.reshape(-1)


def _moments_rule(x: Any) -> Parts:
    return Parts((Spec(float_dtype(x), (_channels(x),)),) * 2)


def _channel_moments(xp: Any, x: Array) -> tuple[Array, Array]:
    channels = x.shape[-1]
    runs, repeats = _in_runs(_wide(x))

    def average(sums: Array) -> Array:
        return (sums.reshape(repeats, channels).sum(0, np.float64) / (len(runs) * repeats)).astype(runs.dtype)

    # Long sums in single precision drift, so they are taken a slab at a time.
    slabs = [runs[start : start + 64] for start in range(0, max(len(runs), 1), 64)]
    mean = average(sum(slab.sum(0).astype(np.float64) for slab in slabs))
    tile = _repeated(xp, mean, repeats, channels)
    offsets = (slab - tile for slab in slabs)
    variance = average(sum(xp.einsum("ij,ij->j", offset, offset).astype(np.float64) for offset in offsets))
    return mean.astype(x.dtype, copy=False), variance.astype(x.dtype, copy=False)


def _batch_norm(xp: Any, x: Array, *vectors: Array, epsilon: float, out: Array = None) -> Array:
    dtype = xp.result_type(x, *vectors)
    mean, variance, scale, offset = (xp.asarray(vector, working_dtype(dtype)) for vector in vectors)
    runs, repeats = _in_runs(x)
    direct = out is not None and dtype == mean.dtype
    result = out.reshape(runs.shape) if direct else xp.empty(runs.shape, mean.dtype)
    xp.subtract(runs, _repeated(xp, mean, repeats, x.shape[-1]), out=result)
    result *= _repeated(xp, scale / xp.sqrt(variance + epsilon), repeats, x.shape[-1])
    result += _repeated(xp, offset, repeats, x.shape[-1])
    return out if direct else delivered(result.reshape(x.shape), dtype, out)


def _standardized(xp: Any, x: Array, axes: tuple[int, ...], epsilon: float, centered: bool) -> Array:
    if not x.size:
        return x.copy()
    x = x - x.mean(axes, keepdims=True) if centered else x
    return x * (1.0 / xp.sqrt((x * x).mean(axes, keepdims=True) + epsilon))


def _layer_norm_rule(x: Any, scale: Any, offset: Any, axis: int | tuple[int, ...], **_: Any) -> Spec:
    _channels(x)
    axes_of(axis, x.ndim)
    shape = broadcast(x.shape, operand_shape(scale), operand_shape(offset))
    if len(shape) != x.ndim or any(
        a == 1 and b not in (1, None) for a, b in zip(x.shape, shape, strict=True)
    ):
        raise ValueError("the scale and the offset must broadcast to the input's shape")
    return Spec(float_dtype(x, scale, offset), x.shape)


def _scaled(result: Array, scale: Array, offset: Array) -> Array:
    if type(scale) is not float or scale != 1:
        result *= scale
    if type(offset) is not float or offset != 0:
        result += offset
    return result


def _layer_norm(xp: Any, x: Array, scale: Array, offset: Array, axis: Any, **attrs: Any) -> Array:
    dtype = xp.result_type(x, scale, offset)
    result = _standardized(xp, x.astype(working_dtype(dtype), copy=False), axes_of(axis, x.ndim), **attrs)
    return _scaled(result, scale, offset).astype(dtype, copy=False)


def _group_norm_rule(x: Any, scale: Any, offset: Any, groups: int, epsilon: float) -> Spec:
    if len(operand_shape(x)) < 2:
        raise ValueError("the input must be [batch, ..., channels]")
    if groups < 1 or (x.shape[-1] or 0) % groups:
        raise ValueError(f"{x.shape[-1]} channels cannot be shared among {groups} groups")
    return _per_channel_rule(x, scale, offset)


def _group_norm(xp: Any, x: Array, scale: Array, offset: Array, groups: int, epsilon: float) -> Array:
    dtype = xp.result_type(x, scale, offset)
    grouped = x.astype(working_dtype(dtype), copy=False).reshape(*x.shape[:-1], groups, x.shape[-1] // groups)
    result = _standardized(xp, grouped, (*range(1, x.ndim - 1), x.ndim), epsilon, True).reshape(x.shape)
    return _scaled(result, scale, offset).astype(dtype, copy=False)


def _l2_rule(x: Any, axis: int | tuple[int, ...] | None, epsilon: float) -> Spec:
    _channels(x)
    axes_of(axis, x.ndim)
    return Spec(float_dtype(x), x.shape)


def _l2_normalize(xp: Any, x: Array, axis: int | tuple[int, ...] | None, epsilon: float) -> Array:
    wide = _wide(x)
    squares = (wide * wide).sum(axis, keepdims=True)
    return (wide / xp.sqrt(xp.maximum(squares, epsilon))).astype(x.dtype, copy=False)


def _local_response_rule(x: Any, radius: int, **_: float) -> Spec:
    _channels(x)
    if radius < 0:
        raise ValueError(f"the radius cannot be negative, but is {radius}")
    return Spec(float_dtype(x), x.shape)


def _local_response_norm(xp: Any, x: Array, radius: int, bias: float, alpha: float, beta: float) -> Array:
    channels = x.shape[-1]
    if not x.size:
        return x.copy()
    # With zeros between the cells, a shift of the flat array is a shift along the channels.
    radius, wide = min(radius, channels - 1), _wide(x).reshape(-1, channels)
    size = len(wide) * (channels + radius)
    squares = xp.zeros(size + 2 * radius, wide.dtype)
    xp.multiply(wide, wide, out=squares[radius : radius + size].reshape(len(wide), -1)[:, :channels])
    total = squares[:size].copy()
    for shift in range(1, 2 * radius + 1):
        total += squares[shift : shift + size]
    total *= alpha
    total += bias
    xp.power(total, -beta, out=total)
    return (wide * total.reshape(len(wide), -1)[:, :channels]).reshape(x.shape).astype(x.dtype, copy=False)


SOFTMAX = Op("softmax", _softmax_rule, _softmax, ("axis",), takes_out=True)
LOG_SOFTMAX = Op("log_softmax", _softmax_rule, _log_softmax, ("axis",), takes_out=True)
CROSS_ENTROPY = Op("cross_entropy", _cross_entropy_rule, _cross_entropy)
SPARSE_CROSS_ENTROPY = Op("sparse_cross_entropy", _sparse_cross_entropy_rule, _sparse_cross_entropy)
CHANNEL_MOMENTS = Op("channel_moments", _moments_rule, _channel_moments)
BATCH_NORM = Op("batch_norm", _per_channel_rule, _batch_norm, ("epsilon",), takes_out=True)
LAYER_NORM = Op("layer_norm", _layer_norm_rule, _layer_norm, ("axis", "epsilon", "centered"))
GROUP_NORM = Op("group_norm", _group_norm_rule, _group_norm, ("groups", "epsilon"))
L2_NORMALIZE = Op("l2_normalize", _l2_rule, _l2_normalize, ("axis", "epsilon"))
LOCAL_RESPONSE_NORM = Op(
    "local_response_norm", _local_response_rule, _local_response_norm, ("radius", "bias", "alpha", "beta")
)
