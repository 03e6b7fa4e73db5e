"""The ops that only plans use: running a program, and a variable's cell while one runs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from actorflow._ops.indexing import assign
from actorflow._ops.spec import UNKNOWN, AnySpec, Array, Parts, Spec
from actorflow._ops.table import Op
from actorflow.errors import ActorflowError, FailedPreconditionError, OutOfRangeError

ABSENT = np.empty((0,) * 7, bool)
"""Stands for no value: that of a variable never assigned, or of a branch not taken."""

BOOKKEEPING: set[Op] = set()
"""The ops made by `bookkeeping`."""


def is_absent(value: Array) -> bool:
    return bool(value.shape == ABSENT.shape)


def bookkeeping(name: str, kernel: Callable[..., Any], *attrs: str) -> Op:
    """An op on the objects that live only as long as a run. The planner knows its result, so no rule does.

    It is never folded or moved, yet it leaves the run stateless.
    """
    op = Op(name, lambda *operands, **attrs: UNKNOWN, kernel, attrs, pure=False)
    BOOKKEEPING.add(op)
    return op


def fits(shape: tuple[int, ...], declared: tuple[int | None, ...] | None) -> bool:
    return (
        declared is None
        or shape == declared
        or (len(shape) == len(declared) and all(b in (None, a) for a, b in zip(shape, declared, strict=True)))
    )


@dataclass(slots=True)
class _Box:
    """A variable's value while a program runs."""

    name: str
    value: Array


def _read(xp: Any, box: _Box) -> Array:
    if is_absent(box.value):
        raise FailedPreconditionError(
            f"the variable {box.name!r} has no value; run its initializer, or restore_variables()"
        )
    return box.value


def _write(xp: Any, box: _Box, value: Array, declared: AnySpec | None) -> None:
    if declared is not None and (value.dtype != declared.dtype or not fits(value.shape, declared.shape)):
        raise ValueError(f"the variable {box.name!r} is {declared}, not {Spec(value.dtype, value.shape)}")
    box.value = value


def _same_shape(xp: Any, old: Array, new: Array) -> Array:
    if not is_absent(old) and old.shape != new.shape:
        raise ValueError(f"the variable has shape {old.shape}, but the value has shape {new.shape}")
    return new


def _scatter(xp: Any, target: Array, indices: Array, updates: Array, how: str, nd: bool) -> Array:
    if nd and (indices.ndim == 0 or not 0 < indices.shape[-1] <= target.ndim):
        raise ValueError(f"indices of shape {indices.shape} do not address a variable of {target.shape}")
    where = tuple(xp.moveaxis(indices, -1, 0)) if nd else (indices,)
    if not target.ndim:
        raise ValueError("a scalar variable has no rows to scatter into")
    expected = where[0].shape + target.shape[len(where) :]
    if updates.shape != expected and (nd or updates.ndim):
        raise ValueError(f"updates must have shape {expected}, not {updates.shape}")
    for index, size in zip(where, target.shape, strict=False):
        if index.size and not 0 <= index.min() <= index.max() < size:
            raise IndexError(f"indices must be in [0, {size}), but run from {index.min()} to {index.max()}")
    result = xp.array(target)
    if how == "update":
        assign(xp, result, where, updates)
    elif how == "divide" and result.dtype.kind in "iu":
        if not updates.all():
            raise ValueError("integer division by zero")
        # TensorFlow rounds toward zero, so signs and sizes are divided apart.
        signs, result = xp.sign(result), xp.abs(result)
        xp.multiply.at(signs, where, xp.sign(updates))
        xp.floor_divide.at(result, where, xp.abs(updates))
        result *= signs
    else:
        getattr(xp, how).at(result, where, updates)
    return result


def _count_up(xp: Any, count: Array, limit: int) -> Array:
    if count >= limit:
        raise OutOfRangeError(f"the count has reached its limit of {limit}")
    return count + 1


def _fail(xp: Any, kind: type[ActorflowError], message: str) -> None:
    raise kind(message)


def _truth(xp: Any, value: Array, strict: bool) -> Array:
    if strict and (value.size != 1 or value.dtype != bool):
        raise ValueError(f"a condition must be one boolean, not {Spec(value.dtype, value.shape)}")
    return xp.asarray(bool(value) if strict or not value.ndim else value.size > 0)


def _wrap(xp: Any, container: object) -> Array:
    wrapped = np.empty((), object)
    wrapped[()] = container
    return wrapped


OPEN = bookkeeping("open_variable", lambda xp, value, name: _Box(name, value), "name")
CLOSE = bookkeeping("close_variable", lambda xp, box: box.value)
READ = bookkeeping("read_variable", _read)
WRITE = bookkeeping("write_variable", _write, "declared")
IS_SET = bookkeeping("variable_is_set", lambda xp, box: xp.asarray(not is_absent(box.value)))
SAME_SHAPE = bookkeeping("same_shape", _same_shape)
SCATTER = bookkeeping("scatter_variable", _scatter, "how", "nd")
COUNT_UP = bookkeeping("count_up", _count_up, "limit")
FAIL = bookkeeping("fail", _fail, "kind", "message")
KEEP = bookkeeping("keep", lambda xp, *values: None)  # a control edge asks for these values
TRUTH = bookkeeping("truth", _truth, "strict")
# A container passes from one program to the next on its device as an array of one object.
WRAP = bookkeeping("wrap_container", _wrap)
UNWRAP = bookkeeping("unwrap_container", lambda xp, wrapped: None if is_absent(wrapped) else wrapped[()])
LOWERED = bookkeeping("lowered", lambda xp, *inputs, lowering: lowering(xp, inputs), "lowering")
GROUP = bookkeeping("group", lambda xp, *inputs, function: function(*inputs), "function")
TOKEN = bookkeeping("token", lambda xp: xp.asarray(ABSENT))  # what a control edge sends to another program
INSTRUMENT = bookkeeping("instrument", lambda xp, *operands, function: function(xp, *operands), "function")

BUNDLE = Op("bundle", lambda *parts: Parts(parts), lambda xp, *parts: parts, view=True)
TAIL = Op(
    "tail",
    lambda whole, start: Parts(whole.specs[start:]),
    lambda xp, whole, start: whole[start:],
    ("start",),
    view=True,
)
RUN = Op(
    "run",
    lambda *operands, name, executable: UNKNOWN,
    lambda xp, *operands, name, executable: executable(xp, operands),
    ("name", "executable"),
    foreign=True,  # so that a timeout interrupts a loop, or a user's kernel
)
