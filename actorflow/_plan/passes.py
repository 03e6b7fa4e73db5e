"""Rewrites of a program's steps that change no result."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable

from actorflow._ops.plan import CLOSE, IS_SET, LOWERED, OPEN
from actorflow._ops.table import PART
from actorflow._plan.program import Loop, Merge, Statement, Step, Value, defined_by


def is_repeatable(step: Step) -> bool:
    """Whether the step's result follows from what it reads, and it does nothing else."""
    if isinstance(step, Statement):
        return not step.attrs[0].stateful if step.op is LOWERED else step.op.pure
    return isinstance(step, Merge)


def drop_unused(steps: list[Step], outputs: Iterable[Value]) -> list[Step]:
    """`steps` without those that have no effect and that `outputs` do not need."""
    return _sweep(steps, set(outputs))


def _sweep(steps: list[Step], needed: set[Value]) -> list[Step]:
    kept: list[Step] = []
    for step in reversed(steps):
        if isinstance(step, Loop):
            needed.update((step.condition, *step.following, *step.exits))
            step.body = _sweep(step.body, needed)
            step.once = _sweep(step.once, needed)
            step.head = _sweep(step.head, needed)
        elif step.result not in needed and _is_optional(step):
            continue
        needed.update(step.reads())
        kept.append(step)
    return kept[::-1]


def _is_optional(step: Statement | Merge) -> bool:
    if isinstance(step, Merge):
        return True
    return step.op in (OPEN, CLOSE, IS_SET, PART) or (is_repeatable(step) and not step.pinned)


def hoist_invariants(steps: list[Step]) -> list[Step]:
    """`steps`, with what is the same in every round of a loop computed only once."""
    result: list[Step] = []
    for step in steps:
        if isinstance(step, Loop):
            step.head, step.body = hoist_invariants(step.head), hoist_invariants(step.body)
            varying = {*step.carried, *defined_by(step.head), *defined_by(step.body)}
            before, step.head = _split_invariants(step.head, varying)
            once, step.body = _split_invariants(step.body, varying)
            step.once += once
            # The head runs at least once, so its invariants can leave the loop altogether.
            result += [dataclasses.replace(moved, guard=step.guard + moved.guard) for moved in before]
            moved_out = set(defined_by(before))
            step.exits = tuple(value for value in step.exits if value not in moved_out)
        result.append(step)
    return result


def _split_invariants(steps: list[Step], varying: set[Value]) -> tuple[list[Step], list[Step]]:
    invariant: list[Step] = []
    rest: list[Step] = []
    for step in steps:
        if is_repeatable(step) and varying.isdisjoint(step.reads()):
            varying.difference_update(step.defines())
            invariant.append(step)
        else:
            rest.append(step)
    return invariant, rest
