"""`ufunc.at` for every ufunc and dtype that kernels use. CuPy has it only where CUDA has an atomic."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import cupy

from actorflow._ops.spec import Array

UFUNCS = ("add", "divide", "floor_divide", "maximum", "minimum", "multiply", "subtract")

# The float atomics for a maximum and a minimum drop NaNs.
_ATOMIC = {"add": "iIlLqQefd", "maximum": "iIlLqQfd", "minimum": "iIlLqQfd"}


def at(name: str, ufunc: Callable[..., Array], target: Array, where: Any, updates: Array) -> None:
    """`where` is an array of indices that are in bounds, or a tuple of them for the leading axes."""
    updates = cupy.asarray(updates, target.dtype)
    if name == "subtract":
        name, ufunc, updates = "add", cupy.add, -updates
    if name == "add" and target.dtype.kind == "c":
        at(name, ufunc, target.real, where, updates.real)
        at(name, ufunc, target.imag, where, updates.imag)
    elif target.dtype.char in _ATOMIC.get(name, "") and (name == "add" or not _has_nan(target, updates)):
        getattr(cupy, name).at(target, where, updates)
    else:
        _in_rounds(ufunc, target, where if type(where) is tuple else (where,), updates)


def _has_nan(*arrays: Array) -> bool:
    return any(array.dtype.kind == "f" and cupy.isnan(array).any() for array in arrays)


def _in_rounds(ufunc: Callable[..., Array], target: Array, where: tuple[Array, ...], updates: Array) -> None:
    """Each place takes its first update in one round, its second in the next, and so on."""
    indices = cupy.broadcast_arrays(*where)
    count, row = indices[0].size, target.shape[len(where) :]
    if not count:
        return
    updates = cupy.broadcast_to(updates, indices[0].shape + row).reshape(count, *row)
    indices = [index.reshape(-1).astype(cupy.int64) for index in indices]
    places = cupy.zeros(count, cupy.int64)
    for index, length in zip(indices, target.shape, strict=False):
        places = places * length + index % length
    order = cupy.argsort(places)  # CuPy's sorts are stable
    turns = cupy.arange(count) - cupy.searchsorted(places[order], places[order])
    by_turn = order[cupy.argsort(turns)]
    start = 0
    for size in cupy.bincount(turns).tolist():
        chosen = by_turn[start : start + size]
        key = tuple(index[chosen] for index in indices)
        target[key] = ufunc(target[key], updates[chosen])
        start += size
