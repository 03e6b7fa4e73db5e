"""Ops that pass a value on unless it is wrong, for mistakes that TensorFlow reports and NumPy lets by.

Being ops, they cost nothing for a constant and need no value before the graph runs.
"""

from __future__ import annotations

from typing import Any

from actorflow._ops.shapes import operand_spec
from actorflow._ops.spec import Array, Scalar, Spec
from actorflow._ops.table import Op


def _require_rule(x: Spec | Scalar, condition: Spec | Scalar, message: str) -> Spec:
    if operand_spec(condition).dtype.kind != "b":
        raise TypeError("the condition must be boolean")
    return operand_spec(x)


def _require(xp: Any, x: Array, condition: Array, message: str) -> Array:
    if not xp.asarray(condition).all():
        raise ValueError(message)
    return xp.asarray(x)


def _in_range_rule(indices: Spec | Scalar, size: int) -> Spec:
    if operand_spec(indices).dtype.kind not in "iu":
        raise TypeError("indices must be integers")
    return operand_spec(indices)


def _in_range(xp: Any, indices: Array, size: int) -> Array:
    indices = xp.asarray(indices)
    if indices.size:
        for index in (int(indices.min()), int(indices.max())):
            if not 0 <= index < size:
                raise IndexError(f"the index {index} is not in [0, {size})")
    return indices


REQUIRE = Op("require", _require_rule, _require, ("message",))
"""The first operand, if the second is true everywhere."""
IN_RANGE = Op("in_range", _in_range_rule, _in_range, ("size",))
"""Indices, if none is negative or reaches `size`."""
