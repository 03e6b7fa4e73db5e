"""Where the windows of a convolution or a pool lie, and how their sweep is cut into blocks.

Nothing here touches an array, so all of it is cached by shapes and settings.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

from actorflow._ops.shapes import operand_shape
from actorflow._ops.spec import Dim, Scalar, Shape, Spec

Ints: TypeAlias = tuple[int, ...]
PerAxis: TypeAlias = int | Ints
Padding: TypeAlias = str | int | tuple[tuple[int, int], ...]
Index: TypeAlias = tuple[slice, ...]


class Axis(NamedTuple):
    """The sweep along one axis. Tap `t` of window `i` reads `i * stride + t * dilation - before`."""

    length: int
    size: int
    stride: int
    dilation: int
    before: int
    count: int  # type: ignore[assignment]

    def reach(self, count: int) -> int:
        """How many cells `count` successive windows cover."""
        return (count - 1) * self.stride + (self.size - 1) * self.dilation + 1


Axes: TypeAlias = tuple[Axis, ...]


def spatial_rank(x: Spec | Scalar) -> int:
    rank = len(operand_shape(x))
    if not 3 <= rank <= 5:
        raise ValueError(f"the input must be [batch, 1 to 3 spatial axes, channels], not of rank {rank}")
    return rank - 2


def per_axis(what: str, value: PerAxis, rank: int) -> Ints:
    values = (value,) * rank if isinstance(value, int) else value
    if len(values) != rank or min(values) < 1:
        raise ValueError(f"{what} must be a positive int, or {rank} of them, not {value}")
    return values


def _padding_per_axis(padding: Padding, rank: int) -> Sequence[tuple[int, int] | None]:
    """The cells before and after each axis; None where SAME leaves that to the lengths."""
    if padding == "SAME":
        return [None] * rank
    pairs: Any = 0 if padding == "VALID" else padding
    if isinstance(pairs, int):
        pairs = ((pairs, pairs),) * rank
    if isinstance(pairs, str) or len(pairs) != rank or any(len(p) != 2 or min(p) < 0 for p in pairs):
        raise ValueError(
            f'padding must be "SAME", "VALID", a count or {rank} (before, after) pairs, none negative, '
            f"not {padding!r}"
        )
    return list(pairs)


def _axis(length: int, size: int, stride: int, dilation: int, pair: tuple[int, int] | None) -> Axis:
    span = (size - 1) * dilation + 1
    if pair is None:
        count = -(-length // stride)
        return Axis(length, size, stride, dilation, max(0, (count - 1) * stride + span - length) // 2, count)
    room = length + sum(pair) - span + stride
    if room <= -stride:  # a window that is only a little too long gives an empty result, as in TensorFlow
        raise ValueError(f"a window that spans {span} does not fit a padded axis of {length + sum(pair)}")
    return Axis(length, size, stride, dilation, pair[0], max(0, room // stride))


def settings(
    sizes: Shape, strides: PerAxis, dilation: PerAxis, padding: Padding
) -> list[tuple[Any, int, int, tuple[int, int] | None]]:
    """The checked size, stride, dilation and padding of each axis."""
    rank = len(sizes)
    if 0 in sizes:
        raise ValueError(f"a window cannot be empty, but its shape is {sizes}")
    steps = per_axis("strides", strides, rank), per_axis("dilation", dilation, rank)
    return list(zip(sizes, *steps, _padding_per_axis(padding, rank), strict=True))


def sweep(lengths: Ints, sizes: Ints, strides: PerAxis, dilation: PerAxis, padding: Padding) -> Axes:
    each = settings(sizes, strides, dilation, padding)
    return tuple(_axis(length, *setting) for length, setting in zip(lengths, each, strict=True))


def window_counts(
    lengths: Shape, sizes: Shape, strides: PerAxis, dilation: PerAxis, padding: Padding
) -> tuple[Dim, ...]:
    """The spatial shape of the result, for a rule."""
    return tuple(
        None if length is None or setting[0] is None else _axis(length, *setting).count
        for length, setting in zip(lengths, settings(sizes, strides, dilation, padding), strict=True)
    )


class Block(NamedTuple):
    """A run of windows whose results are contiguous, and the region of the padded input that they read."""

    target: Index
    counts: Ints
    """Images, then windows along each axis."""
    source: Index
    region: Ints
    """The shape of the padded region, without its channels."""
    interior: Index
    """Where `source` lies in the region."""
    borders: tuple[Index, ...]


def cut(batch: int, axes: Axes, windows: float, threads: int = 1) -> list[Block]:
    """Blocks of about that many windows, of like size, and as many as the threads can share evenly."""
    counts = (batch, *[axis.count for axis in axes])
    windows = max(1, min(windows, -(-math.prod(counts) // threads)))
    split = next(i for i in range(len(counts)) if math.prod(counts[i + 1 :]) <= windows)
    pieces = math.ceil(math.prod(counts[split:]) / windows)
    if math.prod(counts[:split]) < 4 * threads:
        pieces += -pieces % threads
    pieces = min(pieces, counts[split])
    edges = [counts[split] * piece // pieces for piece in range(pieces + 1)]
    spans = [
        *([(i, i + 1) for i in range(count)] for count in counts[:split]),
        itertools.pairwise(edges),
        *([(0, count)] for count in counts[split + 1 :]),
    ]
    every = (Axis(batch, 1, 1, 1, 0, batch), *axes)
    return [_block(every, span) for span in itertools.product(*spans)]


def _block(axes: Axes, spans: Sequence[tuple[int, int]]) -> Block:
    source, region, interior, borders = [], [], [], []
    for position, (axis, (start, stop)) in enumerate(zip(axes, spans, strict=True)):
        first = start * axis.stride - axis.before
        reach = axis.reach(stop - start)
        if stop - start == axis.count:
            reach = max(reach, axis.length - first)  # with the unread tail, a region stays contiguous
        low = min(max(-first, 0), reach)
        high = max(low, min(axis.length - first, reach))
        source.append(slice(first + low, first + high) if high > low else slice(0))
        region.append(reach)
        interior.append(slice(low, high))
        leading = (slice(None),) * position
        borders += [(*leading, slice(a, b)) for a, b in ((0, low), (high, reach)) if a < b]
    target = tuple(slice(*span) for span in spans)
    counts = tuple(stop - start for start, stop in spans)
    return Block(target, counts, tuple(source), tuple(region), tuple(interior), tuple(borders))
