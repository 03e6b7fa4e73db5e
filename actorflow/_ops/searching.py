"""Sorting, searching and the distinct values of an array."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from actorflow._ops.shapes import operand_spec, same_dim
from actorflow._ops.spec import Array, Parts, Scalar, Spec
from actorflow._ops.table import Op

_INDEX = np.dtype(np.intp)
_INDICES = Spec(_INDEX, (None,))
_FEW = 128  # elements below which a stable sort costs less than putting zeros back in order


def _sort_rule(x: Spec | Scalar, axis: int, descending: bool, stable: bool) -> Spec:
    x = operand_spec(x)
    normalize_axis_index(axis, x.ndim)
    return x


def _sort(xp: Any, x: Array, axis: int, descending: bool, stable: bool, out: Array = None) -> Array:
    if out is None:
        out = xp.empty(x.shape, x.dtype)
    if descending:
        # Reversed on the way in as well, so that equal values keep their order.
        out[...] = xp.flip(_sort(xp, xp.flip(x, axis), axis, False, stable), axis)
        return out
    out[...] = x
    if not stable or x.dtype.kind in "biu" or xp is not np:  # CuPy's sort is always stable
        out.sort(axis)
    elif x.dtype.char in "efd" and x.size > _FEW:
        # The unstable sort is many times faster, and only the signs of zeros can tell the two apart.
        out.sort(axis)
        if _may_mix_zeros(x, out):
            before, after = np.moveaxis(x, axis, -1), np.moveaxis(out, axis, -1)
            after[after == 0] = before[before == 0]
    else:
        out.sort(axis, kind="stable")
    return out


def _may_mix_zeros(x: Array, ordered: Array) -> bool:
    if ordered.ndim == 1:
        first = ordered.searchsorted(x.dtype.type(0))
        if ordered[first : first + 1].all():
            return False
    bits = x.view(f"i{x.itemsize}")
    return bool(bits.min() == np.iinfo(bits.dtype).min)  # the bits of -0.0


def _argsort_rule(x: Spec | Scalar, axis: int, descending: bool, stable: bool) -> Spec:
    return Spec(_INDEX, _sort_rule(x, axis, descending, stable).shape)


def _argsort(xp: Any, x: Array, axis: int, descending: bool, stable: bool) -> Array:
    kind = "stable" if stable else None
    if not descending:
        return xp.argsort(x, axis, kind=kind)
    return x.shape[axis] - 1 - xp.flip(xp.argsort(xp.flip(x, axis), axis, kind=kind), axis)


def _searchsorted_rule(
    haystack: Spec | Scalar, needles: Spec | Scalar, sorter: Spec | Scalar | None = None, *, side: str
) -> Spec:
    haystack = operand_spec(haystack)
    if side not in ("left", "right"):
        raise ValueError("side must be 'left' or 'right'")
    if haystack.ndim != 1:
        raise ValueError("the sorted array must have one dimension")
    if sorter is not None:
        sorter = operand_spec(sorter)
        if sorter.ndim != 1 or sorter.dtype.kind not in "iu":
            raise TypeError("sorter must be a vector of integers")
        same_dim("the lengths of the array and of sorter", haystack.shape[0], sorter.shape[0])
    return Spec(_INDEX, operand_spec(needles).shape)


def _searchsorted(xp: Any, haystack: Array, needles: Array, sorter: Array = None, *, side: str) -> Array:
    order = None if sorter is None else sorter.astype(_INDEX, copy=False)
    return xp.searchsorted(haystack, xp.asarray(needles), side, order)


def _nonzero_rule(x: Spec | Scalar) -> Parts:
    x = operand_spec(x)
    if not x.ndim:
        raise ValueError("the operand needs at least one dimension")
    return Parts((_INDICES,) * x.ndim)


def _unique_rule(x: Spec | Scalar, index: bool, inverse: bool, counts: bool, equal_nan: bool) -> Spec | Parts:
    x = operand_spec(x)
    values = Spec(x.dtype, (None,))
    extras = (_INDICES,) * index + (Spec(_INDEX, x.shape),) * inverse + (_INDICES,) * counts
    return Parts((values, *extras)) if extras else values


def _unique(xp: Any, x: Array, index: bool, inverse: bool, counts: bool, equal_nan: bool) -> Array:
    x = xp.asarray(x)
    result = xp.unique(x, index, inverse, counts, equal_nan=equal_nan)
    if not inverse:
        return result
    at = 1 + index
    return (*result[:at], result[at].reshape(x.shape), *result[at + 1 :])


SORT = Op("sort", _sort_rule, _sort, ("axis", "descending", "stable"), takes_out=True)
ARGSORT = Op("argsort", _argsort_rule, _argsort, ("axis", "descending", "stable"))
SEARCHSORTED = Op("searchsorted", _searchsorted_rule, _searchsorted, ("side",))
NONZERO = Op("nonzero", _nonzero_rule, "nonzero")
UNIQUE = Op("unique", _unique_rule, _unique, ("index", "inverse", "counts", "equal_nan"))
