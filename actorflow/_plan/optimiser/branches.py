"""Moves arithmetic that only one side of a branch needs onto that side."""

from __future__ import annotations

import itertools

from actorflow._ops.reductions import SUM
from actorflow._plan.optimiser.rewriter import is_float
from actorflow._plan.program import Guard, Merge, Program, Statement, Step, Value, is_concrete


def sink(program: Program) -> None:
    if not any(step.guard for step in program.steps):
        return
    positions = {value: index for index, step in enumerate(program.steps) for value in step.defines()}
    needed: dict[Value, Guard] = dict.fromkeys(program.outputs, ())  # what holds wherever each is read
    for index, step in reversed(list(enumerate(program.steps))):
        if isinstance(step, Statement) and _cannot_fail(step):
            wanted = needed.get(step.result, ())
            guard = tuple(itertools.takewhile(lambda test: positions.get(test[0], -1) < index, wanted))  # noqa: B023
            if guard[: len(step.guard)] == step.guard:
                step.guard = guard
        for value, guard in _readings(step):
            pairs = zip(needed.setdefault(value, guard), guard, strict=False)
            needed[value] = tuple(
                test for test, _ in itertools.takewhile(lambda pair: pair[0] == pair[1], pairs)
            )


def _cannot_fail(statement: Statement) -> bool:
    op, result = statement.op, statement.result
    if statement.pinned or not (op.elementwise or op.view or op is SUM) or not is_float(result):
        return False
    return all(is_float(x) and is_concrete(x.spec) for x in statement.operands if isinstance(x, Value))


def _readings(step: Step) -> list[tuple[Value, Guard]]:
    """Each value that the step reads, with what holds when it does. Conditions are never moved."""
    if isinstance(step, Merge):
        return [(value, step.guard + own) for own, value in step.choices]
    return [(value, step.guard) for value in step.reads()]
