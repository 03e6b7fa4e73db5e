"""Ops that make a tensor from numbers, or after the pattern of another."""

from __future__ import annotations

from typing import Any

import numpy as np

from actorflow._ops.elementwise import castable
from actorflow._ops.shapes import broadcast, check_fits, checked, operand_spec, sample
from actorflow._ops.spec import Array, DType, Scalar, Shape, Spec
from actorflow._ops.table import Op


def _full_rule(fill: Spec | Scalar, *, shape: Shape, dtype: DType | None) -> Spec:
    if isinstance(fill, Spec):
        check_fits(fill.shape, shape)
    elif dtype is not None and type(fill) is not float:
        np.asarray(fill, dtype)  # raises if it does not fit
    return Spec(operand_spec(fill).dtype if dtype is None else dtype, checked(shape))


def _full(xp: Any, fill: Array, *, shape: Shape, dtype: DType | None, out: Array = None) -> Array:
    if out is None:
        out = xp.empty(shape, xp.asarray(fill).dtype if dtype is None else dtype)
    xp.copyto(out, castable(fill, out.dtype) if hasattr(fill, "dtype") else fill, casting="unsafe")
    return out


def _full_like_rule(like: Spec | Scalar, fill: Spec | Scalar, *, dtype: DType | None) -> Spec:
    x = operand_spec(like)
    return _full_rule(fill, shape=x.shape, dtype=x.dtype if dtype is None else dtype)


def _full_like(xp: Any, like: Array, fill: Array, *, dtype: DType | None, out: Array = None) -> Array:
    like = xp.asarray(like)
    return _full(xp, fill, shape=like.shape, dtype=like.dtype if dtype is None else dtype, out=out)


FULL = Op("full", _full_rule, _full, ("shape", "dtype"), takes_out=True)
FULL_LIKE = Op("full_like", _full_like_rule, _full_like, ("dtype",), takes_out=True)


def _arange_rule(*numbers: Scalar, length: int, dtype: DType | None) -> Spec:
    if dtype is None:
        dtype = np.result_type(np.intp, *(operand_spec(number).dtype for number in numbers))
    if dtype.kind == "b" and length > 2:
        raise TypeError("a range of booleans has at most two elements")
    return Spec(dtype, checked((length,)))


ARANGE = Op(
    "arange",
    _arange_rule,
    lambda xp, *numbers, length, dtype: xp.arange(*numbers, dtype=dtype),
    ("length", "dtype"),
)
"""Takes start, stop and step. `length` follows from them, and is an attr so that the rule can know it."""


def _linspace_rule(
    start: Spec | Scalar, stop: Spec | Scalar, *, num: int, dtype: DType | None, endpoint: bool
) -> Spec:
    shape = checked((num, *broadcast(operand_spec(start).shape, operand_spec(stop).shape)))
    with np.errstate(all="ignore"):
        return Spec(np.linspace(sample(start), sample(stop), 2, dtype=dtype).dtype, shape)


LINSPACE = Op("linspace", _linspace_rule, "linspace", ("num", "dtype", "endpoint"))
EYE = Op(
    "eye",
    lambda shape, k, dtype: Spec(dtype, checked(shape)),
    lambda xp, shape, k, dtype: xp.eye(*shape, k, dtype),
    ("shape", "k", "dtype"),
)
