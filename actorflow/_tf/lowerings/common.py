"""Steps that lowerings of several families share."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from actorflow._array import namespace as af
from actorflow._array.dispatch import apply
from actorflow._array.tensor import Tensor
from actorflow._ops.bits import BITCAST
from actorflow._ops.guards import IN_RANGE, REQUIRE
from actorflow._ops.scatter import FLAT_INDEX, SCATTER


def cast(x: Tensor, dtype: Any) -> Tensor:
    """`x` in `dtype`, without an op if it is so already."""
    return af.astype(x, dtype, copy=False)


def bitcast(x: Tensor, dtype: Any) -> Tensor:
    return apply(BITCAST, (x,), (np.dtype(dtype),))


def reshape(x: Tensor, shape: Sequence[int]) -> Tensor:
    """`x` in `shape`, without an op if it is so already."""
    return x if x.shape == tuple(shape) else af.reshape(x, tuple(shape))


def conj(x: Tensor) -> Tensor:
    return af.conj(x) if x.dtype.kind == "c" else x


def require(x: Tensor, condition: Tensor, message: str) -> Tensor:
    """`x`, which fails with `message` when it is computed unless `condition` is true everywhere."""
    return apply(REQUIRE, (x, condition), (message,))


def in_range(indices: Tensor, size: int) -> Tensor:
    """`indices`, which fail when they are computed unless all are in [0, size)."""
    return apply(IN_RANGE, (indices,), (size,))


def truncated_quotient(x: Tensor, y: Tensor | int) -> Tensor:
    """Integer division that rounds towards zero."""
    return x // y if x.dtype.kind == "u" else (x - af.fmod(x, y)) // y


def extreme(dtype: np.dtype[Any], *, highest: bool, finite: bool = False) -> Any:
    """The highest or lowest value of `dtype`, as a Python number."""
    if dtype.kind == "f":
        limit = float(np.finfo(dtype).max) if finite else math.inf
        return limit if highest else -limit
    return np.iinfo(dtype).max if highest else np.iinfo(dtype).min


def check_rank(what: str, x: Tensor, least: int, most: float | None = None) -> None:
    """Check that `x` has from `least` to `most` dimensions, by default exactly `least`."""
    most = least if most is None else most
    if not least <= x.ndim <= most:
        wanted = least if most == least else f"at least {least}" if most == math.inf else f"{least} to {most}"
        raise ValueError(f"{what} must have {wanted} dimensions, but has shape {x.shape}")


def check_shape(what: str, x: Tensor, *shapes: Sequence[int]) -> None:
    """Check that `x` has one of `shapes`."""
    if x.shape not in map(tuple, shapes):
        wanted = " or ".join(dict.fromkeys(str(tuple(shape)) for shape in shapes))
        raise ValueError(f"{what} must have shape {wanted}, not {x.shape}")


def check_same_shape(*tensors: Tensor) -> None:
    if len(shapes := dict.fromkeys(x.shape for x in tensors)) > 1:
        raise ValueError(f"the inputs must have one shape, not {' and '.join(map(str, shapes))}")


def check_fits(x: Tensor, shape: Sequence[int | None] | None) -> None:
    """Check `x` against a shape attr, which may leave dimensions or the rank open."""
    if shape is not None and (
        len(shape) != x.ndim or any(dim not in (None, size) for dim, size in zip(shape, x.shape, strict=True))
    ):
        raise ValueError(f"the shape {x.shape} does not match the declared {shape}")


def as_scalar(what: str, x: Tensor) -> Tensor:
    """`x` with no dimensions. Old graphs give some scalars as vectors of one."""
    check_shape(what, x, (), (1,))
    return reshape(x, ())


def along(axis: int, item: Any) -> tuple[Any, ...]:
    """The index that applies `item` to the non-negative `axis`."""
    return (*[slice(None)] * axis, item)


def scatter(base: Tensor, rows: Tensor, updates: Tensor, mode: str) -> Tensor:
    """`base` with `updates` combined into `rows` by a ufunc's name or "set". Negative rows are skipped."""
    return apply(SCATTER, (base, rows, updates), (mode,))


def flat_index(indices: Tensor, dims: Sequence[int], *, strict: bool = True) -> Tensor:
    """Positions in C order. Coordinates outside `dims` fail, or give -1 if not `strict`."""
    return apply(FLAT_INDEX, (indices,), (tuple(dims), strict))
