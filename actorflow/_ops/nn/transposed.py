"""Transposed convolution: the gradient of a convolution with respect to its input.

The results at each offset within a stride are an ordinary convolution with some of the taps, so no zero
is ever inserted or multiplied.
"""

from __future__ import annotations

import itertools
import math
from typing import Any

from actorflow._ops.nn import layers
from actorflow._ops.nn.checks import of_rank
from actorflow._ops.nn.convolution import convolve
from actorflow._ops.nn.windows import (
    Axis,
    Ints,
    Padding,
    PerAxis,
    settings,
    spatial_rank,
    sweep,
    window_counts,
)
from actorflow._ops.shapes import same_dim
from actorflow._ops.spec import Array, Shape, Spec
from actorflow._ops.table import Op
from actorflow._ops.workspace import assign, empty


def natural_size(counts: Shape, taps: Shape, strides: PerAxis, dilation: PerAxis, padding: Padding) -> Any:
    """The spatial shape of the result when none is asked for."""
    lengths: list[int | None] = []
    for count, (size, stride, gap, pair) in zip(
        counts, settings(taps, strides, dilation, padding), strict=True
    ):
        if count is None or size is None:
            lengths.append(None)
        elif pair is None:
            lengths.append(count * stride)
        else:
            span = (size - 1) * gap + 1
            lengths.append(
                (count - 1) * stride + (max(span, stride) if padding == "VALID" else span) - sum(pair)
            )
    return tuple(lengths)


def _rule(
    x: Any,
    filters: Any,
    *extras: Any,
    strides: PerAxis,
    padding: Padding,
    dilation: PerAxis,
    activation: str | None,
    size: Ints | None,
    groups: int,
) -> Spec:
    rank = spatial_rank(x)
    *_, outputs, inputs = of_rank("the filters", filters, rank + 2).shape
    inputs = same_dim("the input's channels and the filters' last axis", x.shape[-1], inputs)
    if groups < 1 or (inputs or 0) % groups:
        raise ValueError(f"{inputs} channels cannot be shared among {groups} groups")
    sweeping = (filters.shape[:-2], strides, dilation, padding)
    lengths = natural_size(x.shape[1:-1], *sweeping) if size is None else size
    if len(lengths) != rank or any(length is not None and length < 0 for length in lengths):
        raise ValueError(f"the result needs {rank} spatial sizes, none negative, not {lengths}")
    for count, given in zip(window_counts(lengths, *sweeping), x.shape[1:-1], strict=True):
        same_dim(f"the input's size and the number of windows in a result of size {lengths}", given, count)
    width = None if outputs is None else outputs * groups
    return Spec(layers.layer_dtype(x, filters, extras, width, activation), (x.shape[0], *lengths, width))


def _phases(forward: Axis) -> list[tuple[slice, list[int], Axis]]:
    """For each offset within a stride: its results, the taps that reach them, and the sweep of those."""
    length, size, stride, dilation, before, count = forward
    phases = []
    for offset in range(min(stride, length)):
        taps = [tap for tap in reversed(range(size)) if (offset + before - tap * dilation) % stride == 0]
        lead = (taps[0] * dilation - offset - before) // stride if taps else 0
        gap = dilation // math.gcd(stride, dilation)
        axis = Axis(count, len(taps), 1, gap, lead, len(range(offset, length, stride)))
        phases.append((slice(offset, None, stride), taps, axis))
    return phases


def _kernel(
    xp: Any,
    x: Array,
    filters: Array,
    *extras: Array,
    strides: PerAxis,
    padding: Padding,
    dilation: PerAxis,
    activation: str | None,
    size: Ints | None,
    groups: int,
    out: Array = None,
) -> Array:
    dtype = xp.result_type(x, filters, *extras)
    x, filters = layers.widened(dtype, x, filters)
    *taps, outputs, inputs = filters.shape
    sweeping = (tuple(taps), strides, dilation, padding)
    lengths = natural_size(x.shape[1:-1], *sweeping) if size is None else size
    if out is None:
        out = empty(xp, (len(x), *lengths, outputs * groups), dtype)
    turned = filters.reshape(*taps, outputs, groups, inputs // groups).swapaxes(-1, -3)
    turned = turned.reshape(*taps, inputs // groups, groups * outputs)
    for phase in itertools.product(*map(_phases, sweep(lengths, *sweeping))):
        places, chosen, axes = zip(*phase, strict=True)
        part = turned
        for position, indices in enumerate(chosen):
            part = part.take(xp.asarray(indices, int), position)
        assign(out[(slice(None), *places)], convolve(xp, x, part, axes, extras, activation))
    return out


_ATTRS = ("strides", "padding", "dilation", "activation", "size", "groups")
CONV_TRANSPOSE = Op("conv_transpose", _rule, _kernel, _ATTRS, takes_out=True)
