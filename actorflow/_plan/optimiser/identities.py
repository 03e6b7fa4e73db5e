"""Drops statements that do nothing, and joins rearrangements that follow each other."""

from __future__ import annotations

from actorflow._ops.elementwise import ASTYPE, DIVIDE, MULTIPLY
from actorflow._ops.manipulation import PERMUTE_DIMS, RESHAPE
from actorflow._ops.nn.activations import RELU, RELU6
from actorflow._ops.spec import Spec
from actorflow._plan.optimiser.rewriter import Rewriter, equals, shape_of, with_constant
from actorflow._plan.program import Statement, Value, is_concrete


def simplify(rewriter: Rewriter, statement: Statement) -> Value | None:
    op, spec = statement.op, statement.result.spec
    if op in (MULTIPLY, DIVIDE):
        pair = with_constant(statement, commutes=op is MULTIPLY)
        return pair[0] if pair and pair[1].size == 1 and equals(pair[1].item(), 1) else None
    x = statement.operands[0] if statement.operands else None
    if not isinstance(x, Value) or type(x.spec) is not Spec or type(spec) is not Spec:
        return None
    if op is ASTYPE and x.spec.dtype == spec.dtype:
        return x
    if op is RELU and rewriter.producer(x, RELU, RELU6):
        return x
    if op is RELU6 and (inner := rewriter.producer(x, RELU)):
        return rewriter.record(RELU6, inner.operands)
    if op is RESHAPE and is_concrete(x.spec):
        if (inner := rewriter.producer(x, RESHAPE)) and isinstance(inner.operands[0], Value):
            x = inner.operands[0]
        if x.spec.shape == spec.shape:
            return x
        return None if x is statement.operands[0] else rewriter.record(RESHAPE, (x,), (spec.shape,))
    if op is PERMUTE_DIMS:
        axes = axes_of(statement)
        if inner := rewriter.producer(x, PERMUTE_DIMS):
            x, axes = inner.operands[0], tuple(axes_of(inner)[axis] for axis in axes)
        if list(axes) == sorted(axes):
            return x if isinstance(x, Value) else None
        return rewriter.record(PERMUTE_DIMS, (x,), (axes,)) if inner else None
    return None


def axes_of(permute: Statement) -> tuple[int, ...]:
    """The axes of a `PERMUTE_DIMS` of known rank, none negative."""
    rank, axes = len(shape_of(permute.result)), permute.attrs[0]
    return tuple(reversed(range(rank))) if axes is None else tuple(axis % rank for axis in axes)
