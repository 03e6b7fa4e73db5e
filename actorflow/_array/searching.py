"""Sorting, searching and the distinct values of a tensor."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from actorflow._array.arguments import as_int
from actorflow._array.dispatch import Operand, apply, unpack
from actorflow._ops.searching import ARGSORT, NONZERO, SEARCHSORTED, SORT, UNIQUE

if TYPE_CHECKING:
    from actorflow._array.arguments import TensorLike
    from actorflow._array.tensor import Tensor

__all__ = [
    "argsort",
    "nonzero",
    "searchsorted",
    "sort",
    "unique_all",
    "unique_counts",
    "unique_inverse",
    "unique_values",
]


class UniqueAllResult(NamedTuple):
    values: Tensor
    indices: Tensor
    inverse_indices: Tensor
    counts: Tensor


class UniqueCountsResult(NamedTuple):
    values: Tensor
    counts: Tensor


class UniqueInverseResult(NamedTuple):
    values: Tensor
    inverse_indices: Tensor


def sort(x: TensorLike, /, axis: int = -1, *, descending: bool = False, stable: bool = True) -> Tensor:
    """A sorted copy of `x`. NaN counts as the largest value."""
    return apply(SORT, (x,), (as_int(axis), bool(descending), bool(stable)))


def argsort(x: TensorLike, /, axis: int = -1, *, descending: bool = False, stable: bool = True) -> Tensor:
    """The indices that sort `x`. `stable=False` lets equal values come in any order, and is faster."""
    return apply(ARGSORT, (x,), (as_int(axis), bool(descending), bool(stable)))


def searchsorted(
    x1: TensorLike,
    x2: TensorLike,
    /,
    *,
    side: Literal["left", "right"] = "left",
    sorter: TensorLike | None = None,
) -> Tensor:
    """Where each of `x2` would go in the vector `x1`, which is ascending or is made so by `sorter`."""
    return apply(SEARCHSORTED, (x1, x2) if sorter is None else (x1, x2, sorter), (side,))


def nonzero(x: TensorLike, /) -> tuple[Tensor, ...]:
    """The indices of the nonzero elements, one vector for each axis. Waits if the rank is not yet known."""
    ndim = np.ndim(x) if not isinstance(x, Operand) else x.ndim
    return unpack(apply(NONZERO, (x,), (ndim,)), ndim)


def unique_all(x: TensorLike, /) -> UniqueAllResult:
    """The distinct values, where each first occurs, which of them each element is, and their counts."""
    return UniqueAllResult(*unpack(apply(UNIQUE, (x,), (True, True, True, False)), 4))


def unique_counts(x: TensorLike, /) -> UniqueCountsResult:
    """The distinct values, and how often each occurs."""
    return UniqueCountsResult(*unpack(apply(UNIQUE, (x,), (False, False, True, False)), 2))


def unique_inverse(x: TensorLike, /) -> UniqueInverseResult:
    """The distinct values, and the indices into them that rebuild `x`."""
    return UniqueInverseResult(*unpack(apply(UNIQUE, (x,), (False, True, False, False)), 2))


def unique_values(x: TensorLike, /) -> Tensor:
    """The distinct values in ascending order. As in all the `unique_` functions, no NaN equals another."""
    return apply(UNIQUE, (x,), (False, False, False, False))
