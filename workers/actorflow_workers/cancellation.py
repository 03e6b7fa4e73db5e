"""Which unfinished ops a cancellation takes with it."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from actorflow._wire.protocol import EITHER, SEND
from actorflow_workers.steps import Task


def doomed_by(cancelled: Collection[int], tasks: Sequence[Task], freed: Collection[int]) -> list[Task]:
    """The `tasks` that are `cancelled`, that depend on those, or that only those need.

    `tasks` are in order of submission. `freed` holds the ids for which the client has no handle left.
    """
    doomed = set(cancelled)
    for step, instruction in tasks:
        if instruction[0] != EITHER and not doomed.isdisjoint(step.inputs(instruction)):
            doomed.add(instruction[1])

    needed: set[int] = set()
    abandoned: set[int] = set()
    for step, instruction in reversed(tasks):
        key = instruction[1]
        if key in abandoned and key in freed and key not in needed and instruction[0] != SEND:
            doomed.add(key)
        (abandoned if key in doomed else needed).update(step.inputs(instruction))
    return [task for task in tasks if task.instruction[1] in doomed]
