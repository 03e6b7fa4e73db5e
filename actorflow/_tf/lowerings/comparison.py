"""Comparisons, logic and selection."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from actorflow._array import namespace as af
from actorflow._array.tensor import Tensor
from actorflow._tf.lowerings import common
from actorflow._tf.registry import Node, lowering

_COMPARISON = "x: T, y: T -> z: bool"
_SELECTION = "condition: bool, t: T, e: T -> output: T"

_FUNCTIONS: dict[str, Callable[..., Tensor]] = {
    "Greater": af.greater,
    "GreaterEqual": af.greater_equal,
    "IsFinite": af.isfinite,
    "IsInf": af.isinf,
    "IsNan": af.isnan,
    "Less": af.less,
    "LessEqual": af.less_equal,
    "LogicalAnd": af.logical_and,
    "LogicalNot": af.logical_not,
    "LogicalOr": af.logical_or,
    "SelectV2": af.where,
}


@lowering("Less LessEqual Greater GreaterEqual", f"{_COMPARISON}; T: real")
@lowering("IsNan IsInf IsFinite", "x: T -> y: bool; T: floating")
@lowering("LogicalAnd LogicalOr", "x: bool, y: bool -> z: bool")
@lowering("LogicalNot", "x: bool -> y: bool")
@lowering("SelectV2", _SELECTION)
def as_in_numpy(node: Node, *inputs: Tensor) -> Tensor:
    return _FUNCTIONS[node.type](*inputs)


@lowering("Equal NotEqual", f"{_COMPARISON}; incompatible_shape_error: bool = True")
def equal(node: Node, x: Tensor, y: Tensor) -> Tensor:
    if not node["incompatible_shape_error"]:
        try:
            np.broadcast_shapes(x.shape, y.shape)
        except ValueError:
            return node.constant(node.type == "NotEqual")
    return af.equal(x, y) if node.type == "Equal" else af.not_equal(x, y)


@lowering("ApproximateEqual", f"{_COMPARISON}; T: number; tolerance: float = 1e-5")
def approximate_equal(node: Node, x: Tensor, y: Tensor) -> Tensor:
    common.check_same_shape(x, y)
    return af.less_equal(af.abs(x - y), node["tolerance"])


@lowering("Select", _SELECTION)
def select(node: Node, condition: Tensor, x: Tensor, y: Tensor) -> Tensor:
    common.check_same_shape(x, y)
    common.check_shape("the condition", condition, x.shape, x.shape[:1], ())
    if condition.ndim == 1:
        condition = common.reshape(condition, condition.shape + (1,) * (x.ndim - 1))
    return af.where(condition, x, y)
