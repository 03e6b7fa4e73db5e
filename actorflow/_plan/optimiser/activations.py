"""Finds the activations that frameworks spell with several ops."""

from __future__ import annotations

from typing import Any

import numpy as np

from actorflow._ops.elementwise import (
    ABS,
    ADD,
    GREATER,
    MAXIMUM,
    MINIMUM,
    MULTIPLY,
    NEGATIVE,
    SUBTRACT,
    WHERE,
)
from actorflow._ops.nn.activations import LEAKY_RELU, RELU, RELU6, SIGMOID, SILU
from actorflow._ops.plan import LOWERED
from actorflow._ops.spec import Array
from actorflow._plan.optimiser.rewriter import Rewriter, equals, is_float, with_constant
from actorflow._plan.program import Statement, Value

_MOST_FACTORS = 3


def recognise(rewriter: Rewriter, statement: Statement) -> Value | None:
    op, operands = statement.op, statement.operands
    if op is WHERE or (op is LOWERED and statement.attrs[0].type == "Select"):
        return _chosen_by_sign(rewriter, *operands)
    if op not in (ADD, MAXIMUM, MINIMUM, MULTIPLY) or not is_float(statement.result):
        return None
    if op is MINIMUM:
        x = _bounded(statement, 6)
        inner = rewriter.producer(x, RELU)
        return rewriter.record(RELU6, inner.operands) if inner else None
    if op is MAXIMUM and (x := _bounded(statement, 0)):
        return rewriter.record(RELU, (x,))
    for first, second in (operands, operands[::-1]):
        if (
            op is MULTIPLY
            and (inner := rewriter.sole_producer(second, SIGMOID))
            and inner.operands[0] is first
        ):
            return rewriter.record(SILU, (first,)) if is_float(first) else None
        if op is MAXIMUM and (slope := _slope(rewriter, second, first)) is not None:
            return _leaky(rewriter, first, slope) if ((slope > 0) & (slope <= 1)).all() else None
        if op is ADD and (inner := rewriter.sole_producer(first, RELU)) and is_float(inner.operands[0]):
            slope = _negative_slope(rewriter, second, inner.operands[0], _MOST_FACTORS)
            if slope is not None:
                return _leaky(rewriter, inner.operands[0], slope)
    return None


def _leaky(rewriter: Rewriter, x: Value, slope: Array) -> Value | None:
    if not np.isfinite(slope).all():
        return None
    constant = rewriter.constant(slope, x)
    return rewriter.record(LEAKY_RELU, (x, constant.array.item() if constant.array.size == 1 else constant))


def _bounded(statement: Statement, bound: float) -> Value | None:
    """The other operand of a minimum or maximum with `bound`."""
    pair = with_constant(statement)
    return pair[0] if pair and pair[1].size == 1 and pair[1].item() == bound else None


def _slope(rewriter: Rewriter, product: Any, x: Any) -> Array | None:
    """The constant that `x` is multiplied by to give `product`."""
    inner = rewriter.sole_producer(product, MULTIPLY)
    pair = with_constant(inner) if inner else None
    return pair[1] if pair and pair[0] is x else None


def _chosen_by_sign(rewriter: Rewriter, condition: Any, x: Any, otherwise: Any) -> Value | None:
    test, slope = rewriter.producer(condition, GREATER), _slope(rewriter, otherwise, x)
    if test is None or slope is None or test.operands[0] is not x or not equals(test.operands[1], 0):
        return None
    return _leaky(rewriter, x, slope) if test.result.spec.shape == x.spec.shape else None


def _negative_slope(rewriter: Rewriter, term: Any, x: Value, factors: int) -> Array | None:
    """The constant by which `term` is a multiple of `min(x, 0)`."""
    inner = rewriter.sole_producer(term, MULTIPLY, MINIMUM, SUBTRACT, RELU)
    if inner is None:
        return None
    if inner.op is MULTIPLY:
        pair = with_constant(inner) if factors else None
        slope = _negative_slope(rewriter, pair[0], x, factors - 1) if pair else None
        return None if pair is None or slope is None else slope * pair[1]
    if inner.op is MINIMUM:
        return np.array(1.0) if _bounded(inner, 0) is x else None
    if inner.op is RELU:
        negated = rewriter.producer(inner.operands[0], NEGATIVE)
        return np.array(-1.0) if negated and negated.operands[0] is x else None
    size = rewriter.producer(inner.operands[1], ABS)
    return np.array(2.0) if size and size.operands[0] is x and inner.operands[0] is x else None
