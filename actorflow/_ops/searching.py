"""Sorting, searching and the distinct values of an array."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from actorflow._ops.layouts import in_numpys_layout
from actorflow._ops.lines import by_lines, shares_for
from actorflow._ops.shapes import operand_spec, same_dim
from actorflow._ops.spec import Array, Parts, Scalar, Spec
from actorflow._ops.table import Op
from actorflow._ops.threads import spread

_INDEX = np.dtype(np.intp)
_INDICES = Spec(_INDEX, (None,))
_FEW = 128  # elements below which a stable sort costs less than putting zeros back in order


def _sort_rule(x: Spec | Scalar, axis: int, descending: bool, stable: bool) -> Spec:
    x = operand_spec(x)
    normalize_axis_index(axis, x.ndim)
    return x


def _sort(xp: Any, x: Array, axis: int, descending: bool, stable: bool, out: Array = None) -> Array:
    if out is None:
        out = xp.empty_like(x)
    if descending:
        # Reversed on the way in as well, so that equal values keep their order.
        out[...] = xp.flip(_sort(xp, xp.flip(x, axis), axis, False, stable), axis)
    elif xp is np and x.size > _FEW:
        by_lines(functools.partial(_sort_lines, axis=axis, stable=stable), x, out, axis)
    else:
        out[...] = x
        out.sort(axis, **({"kind": "stable"} if xp is np else {}))  # CuPy's has no kind, and is stable
    return out


def _sort_lines(x: Array, out: Array, axis: int, stable: bool) -> None:
    out[...] = x
    if stable and x.dtype.char in "gFDG":
        out.sort(axis, kind="stable")
        return
    # The unstable sort is many times faster, and only the signs of zeros can tell the two apart.
    if out.ndim == 1 and out.dtype.char in "ilqILQfd" and (count := shares_for(out)) > 1:
        _sort_in_parts(out, count)
    else:
        out.sort(axis)
    if stable and x.dtype.kind == "f" and _may_mix_zeros(x, out):
        before, after = np.moveaxis(x, axis, -1), np.moveaxis(out, axis, -1)
        after[after == 0] = before[before == 0]


def _sort_in_parts(vector: Array, count: int) -> None:
    """Halve `vector` at its median until there is a part for each thread, so that nothing need be merged."""
    parts = [vector]
    while 2 * len(parts) <= count:
        spread(lambda index: parts[index].partition(len(parts[index]) // 2), len(parts))
        parts[:] = [half for part in parts for half in np.split(part, [len(part) // 2])]
    spread(lambda index: parts[index].sort(), len(parts))


def _may_mix_zeros(x: Array, ordered: Array) -> bool:
    if ordered.ndim == 1:
        first = ordered.searchsorted(x.dtype.type(0))
        if ordered[first : first + 1].all():
            return False
    bits = x.view(f"i{x.itemsize}")
    return bool(bits.min() == np.iinfo(bits.dtype).min)  # the bits of -0.0


def _argsort_rule(x: Spec | Scalar, axis: int, descending: bool, stable: bool) -> Spec:
    return Spec(_INDEX, _sort_rule(x, axis, descending, stable).shape)


def _argsort(xp: Any, x: Array, axis: int, descending: bool, stable: bool, out: Array = None) -> Array:
    def order(lines: Array) -> Array:
        kind = "stable" if stable else None
        if not descending:
            return xp.argsort(lines, axis, kind=kind)
        return lines.shape[axis] - 1 - xp.flip(xp.argsort(xp.flip(lines, axis), axis, kind=kind), axis)

    if out is None:
        return order(x)
    by_lines(lambda lines, target: xp.copyto(target, order(lines)), x, out, axis)
    return out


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


def _nonzero_rule(x: Spec | Scalar, ndim: int) -> Parts:
    if not same_dim("the operand's rank and the number of results", operand_spec(x).ndim, ndim):
        raise ValueError("the operand needs at least one dimension")
    return Parts((_INDICES,) * ndim)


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


SORT = Op("sort", _sort_rule, in_numpys_layout(_sort), ("axis", "descending", "stable"), takes_out=True)
ARGSORT = Op("argsort", _argsort_rule, _argsort, ("axis", "descending", "stable"), takes_out=True)
SEARCHSORTED = Op("searchsorted", _searchsorted_rule, _searchsorted, ("side",))
NONZERO = Op("nonzero", _nonzero_rule, lambda xp, x, ndim: x.nonzero(), ("ndim",))
UNIQUE = Op("unique", _unique_rule, _unique, ("index", "inverse", "counts", "equal_nan"))
