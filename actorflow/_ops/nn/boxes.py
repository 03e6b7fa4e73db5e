"""Non-max suppression. It is sequential, so it runs on the host whatever the device.

A box is [y1, x1, y2, x2], with its corners in either order.
"""

from __future__ import annotations

import heapq
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from actorflow._ops.nn.checks import float_dtype, of_rank, working_dtype
from actorflow._ops.shapes import same_dim
from actorflow._ops.spec import Array, Parts, Spec
from actorflow._ops.table import Op

Overlaps: TypeAlias = Callable[[Array, Array], Array]
"""Gives the overlap of each of some boxes with each of others, from two vectors of indices."""

_CHUNK = 128  # candidates that are compared with each other at once
_INDEX = np.dtype(np.int32)


def _on_host(xp: Any, *operands: Array) -> list[Array]:
    return [np.asarray(operand) if xp is np else xp.asnumpy(operand) for operand in operands]


def _intersection_over_union(boxes: Array) -> Overlaps:
    corners = boxes.T.astype(working_dtype(boxes.dtype))
    low, high = np.minimum(corners[:2], corners[2:]), np.maximum(corners[:2], corners[2:])
    sides = high - low
    table = np.concatenate([low, high, sides[:1] * sides[1:]])

    def overlaps(some: Array, others: Array) -> Array:
        a, b = table.take(some, 1)[:, :, None], table.take(others, 1)[:, None, :]
        height, width = (np.minimum(a[2:4], b[2:4]) - np.maximum(a[:2], b[:2])).clip(0.0, np.inf)
        shared = height * width
        return np.fmax(shared / (a[4] + b[4] - shared), 0)  # two boxes without area give 0 / 0

    return overlaps


def _hard(overlaps: Overlaps, scores: Array, limit: int, threshold: Any, least: Any) -> list[int]:
    order = np.flatnonzero(scores > least)
    order = order[np.argsort(-scores[order], kind="stable")]
    kept: list[int] = []
    for start in range(0, len(order), _CHUNK):
        if len(kept) >= limit:
            break
        chunk = order[start : start + _CHUNK]
        if kept:
            chunk = chunk[~(overlaps(chunk, np.array(kept)) > threshold).any(1)]
        # Each candidate's clashes become the bits of an int, so that the loop makes no NumPy call.
        clashes = np.packbits(overlaps(chunk, chunk) > threshold, 1, bitorder="little")
        bits, width, chosen = clashes.tobytes(), clashes.shape[1], 0
        for rank, index in enumerate(chunk.tolist()):
            if not int.from_bytes(bits[rank * width : (rank + 1) * width], "little") & chosen:
                chosen |= 1 << rank
                kept.append(index)
    return kept[:limit]


def _soft(overlaps: Overlaps, scores: Array, limit: int, sigma: Any, least: Any) -> dict[int, Any]:
    """Gaussian soft suppression. A score is brought up to date only when it is the best left."""
    waiting = [(-scores[index], index, 0) for index in np.flatnonzero(scores > least).tolist()]
    heapq.heapify(waiting)
    kept: dict[int, Any] = {}
    while waiting and len(kept) < limit:
        negated, index, seen = heapq.heappop(waiting)
        shares = overlaps(np.array([index]), np.array(list(kept)[seen:], np.intp))
        score = (-negated * np.exp(-0.5 / sigma * shares * shares).prod()).astype(scores.dtype)
        if score == -negated or np.isnan(score):
            kept[index] = -negated
        elif score > least:
            heapq.heappush(waiting, (-score, index, len(kept)))
    return kept


def _check_threshold(threshold: Any) -> None:
    if not 0 <= threshold <= 1:
        raise ValueError(f"the overlap threshold must be from 0 to 1, not {threshold}")


def _suppress_rule(boxes: Any, scores: Any, *settings: Any, limit: int, by_overlaps: bool) -> Parts:
    count, columns = of_rank("the boxes", boxes, 2).shape
    count = same_dim("the numbers of boxes and scores", count, *of_rank("the scores", scores, 1).shape)
    same_dim("the numbers for each box and those needed", columns, count if by_overlaps else 4)
    for setting in settings:
        of_rank("a threshold", setting, 0)
    if limit < 0:
        raise ValueError(f"the most boxes to keep cannot be negative, but is {limit}")
    float_dtype(boxes)
    return Parts((Spec(_INDEX, (None,)), Spec(float_dtype(scores), (None,))))


def _suppress(xp: Any, *operands: Array, limit: int, by_overlaps: bool) -> tuple[Array, Array]:
    boxes, scores, *settings = _on_host(xp, *operands)
    threshold, least, sigma = (setting.item() for setting in settings)
    if sigma < 0:
        raise ValueError(f"sigma cannot be negative, but is {sigma}")
    if not by_overlaps:
        _check_threshold(threshold)
    overlaps = (lambda a, b: boxes[np.ix_(a, b)]) if by_overlaps else _intersection_over_union(boxes)
    if sigma > 0:
        kept = _soft(overlaps, scores, limit, sigma, least)
        return xp.asarray(list(kept), _INDEX), xp.asarray(list(kept.values()), scores.dtype)
    indices = np.array(_hard(overlaps, scores, limit, threshold, least), _INDEX)
    return xp.asarray(indices), xp.asarray(scores[indices])


def _per_class_rule(boxes: Any, scores: Any, *settings: Any, limit: int, total: int) -> Parts:
    batch, count, kinds, corners = of_rank("the boxes", boxes, 4).shape
    batch = same_dim("the batches of boxes and scores", batch, of_rank("the scores", scores, 3).shape[0])
    same_dim("the numbers of boxes and scores", count, scores.shape[1])
    same_dim("the numbers in a box and 4", corners, 4)
    if kinds != 1:
        same_dim("the classes of boxes and scores", kinds, scores.shape[2])
    for setting in settings:
        of_rank("a threshold", setting, 0)
    if limit < 1 or total < 0:
        raise ValueError(
            f"the most boxes to keep must be positive, not {limit} of a class and {total} in all"
        )
    each = Spec(float_dtype(scores), (batch, total))
    return Parts((Spec(float_dtype(boxes), (batch, total, 4)), each, each, Spec(_INDEX, (batch,))))


def _suppress_per_class(xp: Any, *operands: Array, limit: int, total: int) -> tuple[Array, ...]:
    boxes, scores, *settings = _on_host(xp, *operands)
    threshold, least = (setting.item() for setting in settings)
    _check_threshold(threshold)
    batch, _, classes = scores.shape
    best_boxes = np.zeros((batch, total, 4), boxes.dtype)
    best_scores, best_classes = np.zeros((2, batch, total), scores.dtype)
    counts = np.zeros(batch, _INDEX)
    for image in range(batch):
        overlaps = [_intersection_over_union(own) for own in boxes[image].swapaxes(0, 1)]
        found = [
            (index, kind)
            for kind in range(classes)
            for index in _hard(
                overlaps[kind % len(overlaps)], scores[image, :, kind], limit, threshold, least
            )
        ]
        indices, kinds = np.array(found, np.intp).reshape(-1, 2).T
        order = np.argsort(-scores[image, indices, kinds], kind="stable")[:total]
        indices, kinds, counts[image] = indices[order], kinds[order], len(order)
        best_boxes[image, : len(order)] = boxes[image, indices, kinds % max(len(overlaps), 1)]
        best_scores[image, : len(order)] = scores[image, indices, kinds]
        best_classes[image, : len(order)] = kinds
    return tuple(map(xp.asarray, (best_boxes, best_scores, best_classes, counts)))


NON_MAX_SUPPRESSION = Op("non_max_suppression", _suppress_rule, _suppress, ("limit", "by_overlaps"))
"""Takes boxes (or their overlaps), scores, the overlap threshold, the score threshold and sigma."""
SUPPRESS_PER_CLASS = Op("suppress_per_class", _per_class_rule, _suppress_per_class, ("limit", "total"))
