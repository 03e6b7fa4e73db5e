"""Scattering rows into an array, and the indices for that."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from actorflow._ops.indexing import assign
from actorflow._ops.shapes import operand_spec, same_dim
from actorflow._ops.spec import Array, Scalar, Spec
from actorflow._ops.table import Op

_MODES = ("set", "add", "subtract", "multiply", "minimum", "maximum")


def _flat_index_rule(indices: Spec | Scalar, dims: tuple[int, ...], strict: bool) -> Spec:
    indices = operand_spec(indices)
    if indices.dtype.kind not in "iu" or not indices.ndim:
        raise TypeError("indices must be integers, with at least one dimension")
    same_dim("the length of an index and the number of dimensions", indices.shape[-1], len(dims))
    return Spec(np.dtype(np.int64), indices.shape[:-1])


def _flat_index(xp: Any, indices: Array, dims: tuple[int, ...], strict: bool) -> Array:
    indices = indices.astype(np.int64, copy=False)
    strides = xp.asarray([math.prod(dims[axis + 1 :]) for axis in range(len(dims))], np.int64)
    flat = (indices * strides).sum(-1)
    inside = ((indices >= 0) & (indices < xp.asarray(dims, np.int64))).all(-1)
    if not strict:
        return xp.where(inside, flat, -1)
    if not inside.all():
        raise IndexError(f"the index {indices[~inside][0].tolist()} is outside the shape {list(dims)}")
    return flat


def _scatter_rule(base: Spec, rows: Spec | Scalar, updates: Spec | Scalar, mode: str) -> Spec:
    base, rows, updates = operand_spec(base), operand_spec(rows), operand_spec(updates)
    if mode not in _MODES:
        raise ValueError(f"mode must be one of {', '.join(_MODES)}")
    if rows.dtype.kind not in "iu" or updates.dtype != base.dtype:
        raise TypeError("the indices must be integers, and the updates must have the array's dtype")
    if not base.ndim or updates.ndim != rows.ndim + base.ndim - 1:
        raise ValueError("the updates must have the shape of the indices, followed by that of a row")
    for dims in zip(updates.shape, rows.shape + base.shape[1:], strict=True):
        same_dim("the updates' shape and that of the indexed rows", *dims)
    return base


def _scatter(xp: Any, base: Array, rows: Array, updates: Array, mode: str) -> Array:
    rows, updates = xp.asarray(rows), xp.asarray(updates)
    if updates.shape != rows.shape + base.shape[1:]:
        raise ValueError("the updates must have the shape of the indices, followed by that of a row")
    if not rows.size:
        return base
    rows, updates = rows.reshape(-1), updates.reshape(rows.size, *base.shape[1:])
    if rows.max() >= len(base):
        raise IndexError(f"the index {rows.max()} is not in [0, {len(base)})")
    if rows.min() < 0:
        rows, updates = rows[rows >= 0], updates[rows >= 0]
    if mode == "set":
        assign(xp, base, (rows,), updates)
    elif base.ndim == 1 or not base.flags.c_contiguous:
        getattr(xp, mode).at(base, rows, updates)
    else:
        # `at` is many times faster on vectors than on rows.
        width = math.prod(base.shape[1:])
        cells = rows.astype(np.intp)[:, None] * width + xp.arange(width)
        getattr(xp, mode).at(base.reshape(-1), cells.reshape(-1), updates.reshape(-1))
    return base


FLAT_INDEX = Op("flat_index", _flat_index_rule, _flat_index, ("dims", "strict"))
"""Positions in C order, from coordinates along the last axis. One outside `dims` fails, or else gives -1."""
SCATTER = Op("scatter", _scatter_rule, _scatter, ("mode",), in_place=True)
"""`base` with each update combined into its row, in order, by a ufunc or "set". Negative rows are skipped."""
