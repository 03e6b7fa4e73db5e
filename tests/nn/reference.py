"""The definitions of the window ops, written for clarity and computed in double precision."""

import itertools

import numpy as np


def _each(value, rank):
    return (value,) * rank if isinstance(value, int) else tuple(value)


def windows(x, sizes, strides=1, padding="VALID", dilation=1, fill=0):
    """[batch, *windows, *taps, channels]"""
    rank = x.ndim - 2
    sizes, strides, dilation = (_each(value, rank) for value in (sizes, strides, dilation))
    spans = [(size - 1) * gap + 1 for size, gap in zip(sizes, dilation, strict=True)]
    if padding == "SAME":
        each = zip(x.shape[1:-1], strides, spans, strict=True)
        totals = [max(0, (-(-length // step) - 1) * step + span - length) for length, step, span in each]
        padding = [(total // 2, total - total // 2) for total in totals]
    pairs = [_each(pair, 2) for pair in _each(0 if padding == "VALID" else padding, rank)]
    padded = np.pad(x.astype(np.float64), [(0, 0), *pairs, (0, 0)], constant_values=fill)
    every = np.lib.stride_tricks.sliding_window_view(padded, spans, axis=tuple(range(1, rank + 1)))
    steps = [slice(None, None, step) for step in (1, *strides, 1, *dilation)]
    return np.moveaxis(every[tuple(steps)], rank + 1, -1)


def conv(x, filters, bias=0, **sweep):
    rank, (depth, width) = x.ndim - 2, filters.shape[-2:]
    every, groups = windows(x, filters.shape[:-2], **sweep), x.shape[-1] // depth
    parts = zip(np.split(every, groups, -1), np.split(filters.astype(np.float64), groups, -1), strict=True)
    y = np.concatenate([np.tensordot(part, weights, rank + 1) for part, weights in parts], -1)
    assert y.shape[-1] == width
    return (y + bias).astype(np.result_type(x, filters, bias))


def depthwise_conv(x, filters, bias=0, **sweep):
    return conv(x, filters.reshape(*filters.shape[:-2], 1, -1), bias, **sweep)


def conv_transpose(x, filters, size, groups=1, **sweep):
    """Each input cell is added, times a tap, to the cell of the result that the tap would read."""
    taps, (outputs, inputs) = filters.shape[:-2], filters.shape[-2:]
    cells = np.arange(np.prod(size)).reshape(1, *size, 1)
    read = windows(cells, taps, fill=-1, **sweep)[0, ..., 0].astype(int)
    y = np.zeros((len(x), cells.size + 1, groups, outputs))
    grouped = x.astype(np.float64).reshape(*x.shape[:-1], groups, inputs // groups)
    for tap in itertools.product(*map(range, taps)):
        terms = np.einsum("...gi,ogi->...go", grouped, filters[tap].reshape(outputs, groups, -1))
        np.add.at(y, (slice(None), read[(..., *tap)]), terms)
    return y[:, :-1].reshape(len(x), *size, groups * outputs).astype(np.result_type(x, filters))


def _pool(reduce, fill, x, window, strides=None, **sweep):
    every = windows(x, window, window if strides is None else strides, fill=fill, **sweep)
    return reduce(every, axis=tuple(range(x.ndim - 1, every.ndim - 1))).astype(x.dtype)


def max_pool(x, window, **sweep):
    return _pool(np.max, -np.inf, x, window, **sweep)


def avg_pool(x, window, **sweep):
    return _pool(np.nanmean, np.nan, x, window, **sweep)


def resize_linear(x, size, coordinates="half_pixel"):
    y = x.astype(np.float64)
    for axis, count in enumerate(size, 1):
        length = x.shape[axis]
        places = {
            "half_pixel": (np.arange(count) + 0.5) * length / count - 0.5,
            "align_corners": np.linspace(0, length - 1, count),
            "asymmetric": np.arange(count) * length / count,
        }[coordinates]
        matrix = np.stack([np.interp(places, np.arange(length), row) for row in np.eye(length)])
        y = np.moveaxis(np.tensordot(y, matrix, (axis, 0)), -1, axis)
    return y.astype(x.dtype if x.dtype.kind == "f" else np.float32)


def softmax(x, axis=-1):
    powers = np.exp(x.astype(np.float64) - x.max(axis, keepdims=True))
    return (powers / powers.sum(axis, keepdims=True)).astype(x.dtype)


def non_max_suppression(boxes, scores, limit, threshold):
    def overlap(a, b):
        shared = np.prod((np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2])).clip(0))
        return shared / (np.prod(a[2:] - a[:2]) + np.prod(b[2:] - b[:2]) - shared)

    kept = []
    for index in np.argsort(-scores, kind="stable"):
        if len(kept) < limit and all(overlap(boxes[index], boxes[other]) <= threshold for other in kept):
            kept.append(index)
    return np.array(kept, np.int32), scores[kept]
