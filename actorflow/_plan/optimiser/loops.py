"""Writes out short loops of a known length, such as a recurrent layer's, as straight-line statements."""

from __future__ import annotations

import types
from collections.abc import Iterable
from typing import Any

import numpy as np

from actorflow._ops import plan_lists as lists
from actorflow._ops.elementwise import ADD
from actorflow._ops.indexing import GET_ITEM, INTEGER
from actorflow._ops.manipulation import CONCAT, STACK
from actorflow._ops.nn.layers import BIAS, DENSE
from actorflow._ops.plan import KEEP
from actorflow._plan.constants import Constants
from actorflow._plan.optimiser.layers import Layer
from actorflow._plan.optimiser.rewriter import Rewriter, Substitution, shape_of
from actorflow._plan.passes import drop_unused
from actorflow._plan.program import Constant, Loop, Program, Statement, Step, Value, is_concrete
from actorflow._plan.recorder import Recorder, Traced, UndecidedError
from actorflow.errors import ActorflowError

MAX_ROUNDS = 128
MAX_STATEMENTS = 6000
"""The most that all the loops of a program are written out to."""

_FEWEST_STEPS = 4
_ELEMENT_AT = {
    lists.NEW_ARRAY: None,
    lists.ARRAY_READ: None,
    lists.ARRAY_GATHER: None,
    lists.ARRAY_WRITE: 2,
    lists.ARRAY_SCATTER: 2,
    lists.LIST_RESERVE: None,
    lists.LIST_GET: None,
    lists.LIST_STACK: None,
    lists.LIST_OF_ROWS: 0,
    lists.LIST_SET: 2,
}
"""The ops on containers that can be done while planning, and which operand holds elements."""


def unroll(program: Program, constants: Constants) -> None:
    if not any(isinstance(step, Loop) or getattr(step, "op", None) in _ELEMENT_AT for step in program.steps):
        return
    recorder, replaced, room = Recorder(constants), Substitution(), MAX_STATEMENTS
    for step in map(replaced.applied, program.steps):
        start = len(recorder.steps)
        exits = _write_out(recorder, step, room) if isinstance(step, Loop) else None
        if exits is None:
            recorder.steps[start:] = [step]
        else:
            replaced.update(exits)
            room -= len(recorder.steps) - start
    program.outputs[:] = replaced.of(program.outputs)
    program.steps = recorder.steps
    _dissolve_containers(program, constants)
    program.steps = drop_unused(program.steps, program.outputs)


def _is_plain(step: Step) -> bool:
    if not isinstance(step, Statement) or step.guard:
        return False
    op = step.op
    return op is KEEP or op in _ELEMENT_AT or (op.pure and not op.foreign and is_concrete(step.result.spec))


def _write_out(recorder: Recorder, loop: Loop, room: int) -> dict[Value, Value] | None:
    """Record the loop's rounds and give its exits; or None if their number is not known, or too great."""
    if not all(map(_is_plain, loop.inner_steps())):
        return None
    current = Substitution(zip(loop.carried, loop.initial, strict=True))

    def copy(steps: Iterable[Any]) -> None:
        for step in steps:
            operands = current.of(step.operands)
            recorder.origin, recorder.guard = step.origin, loop.guard
            if step.op.pure and all(type(x) is Constant for x in operands if isinstance(x, Value)):
                new = recorder.record(step.op, operands, step.attrs)
            else:
                new = recorder.emit(step.op, operands, step.attrs, step.result.spec, step.result.items)
            if recorder.steps and isinstance(last := recorder.steps[-1], Statement) and last.result is new:
                last.pinned = step.pinned
            current[step.result] = new

    for done in range(min(MAX_ROUNDS, room // (len(loop.inner_steps()) or 1)) + 1):
        copy(loop.head)
        condition = current.get(loop.condition, loop.condition)
        if type(condition) is not Constant:
            return None
        if not condition.array:
            return dict(zip(loop.exits, current.of(loop.exits), strict=True))
        copy(loop.body if done else [*loop.once, *loop.body])
        current.update(zip(loop.carried, current.of(loop.following), strict=True))
    return None


def _dissolve_containers(program: Program, constants: Constants) -> None:
    """Pass elements straight from where they are written to where they are read, if all of that is known.

    The containers' own kernels do the work, on traced tensors. What they refuse is left to the run.
    """
    recorder, replaced = Recorder(constants), Substitution()
    containers: dict[Value, Any] = {}
    xp = types.SimpleNamespace(
        zeros=lambda shape, dtype: recorder._take(np.zeros(shape, dtype)),
        array=lambda elements: recorder._create(STACK, tuple(elements), (0,)),
    )

    def argument(operand: Value, holds_elements: bool) -> Any:
        if holds_elements and is_concrete(operand.spec):
            return recorder.tensor(operand)
        if type(operand) is Constant and not operand.stored:
            return operand.array
        return containers[operand]

    for step in map(replaced.applied, program.steps):
        if not isinstance(step, Statement) or step.op not in _ELEMENT_AT:
            if (
                isinstance(step, Statement)
                and step.op is KEEP
                and all(x in containers for x in step.operands)
            ):
                continue
            if not containers.keys().isdisjoint(step.reads()):
                return
            recorder.steps.append(step)
            continue
        if step.guard or _is_long(step):
            return
        recorder.origin = step.origin
        try:
            arguments = [argument(x, index == _ELEMENT_AT[step.op]) for index, x in enumerate(step.operands)]
            result = step.op.bind_kernel(xp, step.attrs)(*arguments)
        except (ActorflowError, LookupError, TypeError, ValueError, UndecidedError):
            return
        if isinstance(result, Traced | np.ndarray):
            replaced[step.result] = recorder.value_of(result)
        else:
            containers[step.result] = result
    if containers.keys().isdisjoint(program.outputs):
        program.steps = recorder.steps
        program.outputs[:] = replaced.of(program.outputs)


def _is_long(statement: Statement) -> bool:
    """Whether the statement might make a container with more elements than a loop is unrolled for."""
    if statement.op in (lists.LIST_OF_ROWS, lists.ARRAY_SCATTER):
        shape = statement.operands[0 if statement.op is lists.LIST_OF_ROWS else 2].spec.shape
        return not shape or shape[0] is None or shape[0] > MAX_ROUNDS
    if statement.op in (lists.NEW_ARRAY, lists.LIST_RESERVE, lists.ARRAY_WRITE, lists.LIST_SET):
        count = statement.operands[0 if statement.op is lists.NEW_ARRAY else 1]
        return type(count) is not Constant or bool((count.array > MAX_ROUNDS).any())
    return False


def project_all_steps(rewriter: Rewriter, statement: Statement) -> Value | None:
    """Multiply a whole sequence by a recurrent layer's input weights at once, in place of step by step."""
    layer = Layer.of(statement) if statement.op is DENSE else None
    if layer is None or layer.slope is not None or not is_concrete(layer.x.spec):
        return None
    x, state = layer.x, None
    joined = rewriter.producer(x, CONCAT)
    if joined and len(joined.operands) == 2 and joined.attrs[0] in (-1, len(shape_of(x)) - 1):
        x, state = joined.operands
    row = rewriter.producer(x, GET_ITEM)
    if (
        row is None
        or row.attrs[0] != (INTEGER,)
        or any(y.spec.dtype != layer.x.spec.dtype for y in (x, state or x))
    ):
        return None
    sequence, key = row.operands
    steps = shape_of(sequence)[0]
    if steps is None or not _FEWEST_STEPS <= steps <= min(
        rewriter.uses[sequence], rewriter.uses[layer.weights]
    ):
        return None
    if state is None:
        return rewriter.record(GET_ITEM, (layer._replace(x=sequence).record(rewriter), key), row.attrs)
    weights, depth = rewriter.tensor(layer.weights), shape_of(x)[-1]
    for_input, for_state = rewriter.value_of(weights[:depth]), rewriter.value_of(weights[depth:])
    projected = layer._replace(x=sequence, weights=for_input, activation=None).record(rewriter)
    terms = (
        rewriter.record(DENSE, (state, for_state), (None,)),
        rewriter.record(GET_ITEM, (projected, key), row.attrs),
    )
    total = rewriter.record(ADD, terms)
    return total if layer.activation is None else rewriter.record(BIAS, (total,), (layer.activation,))
