"""Groups a program's statements for a CPU, where Python's time between NumPy calls and the cache count.

A run of pure statements becomes one call of a `Script`, a `Batched` script or a `Chain`. They use the
statements' own kernels.
"""

from __future__ import annotations

import dataclasses
import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from actorflow._ops.plan import GROUP
from actorflow._ops.spec import UNKNOWN
from actorflow._ops.table import PART
from actorflow._plan.program import Loop, Program, Statement, Step, Value
from actorflow._plan.replay import batches, script
from actorflow._plan.replay.chains import chained
from actorflow._plan.replay.region import Region


def grouped(program: Program) -> Program:
    """A program with the same results. The given one is left as it is."""
    readers = Counter(program.outputs)
    _count_readers(program.steps, readers)
    return dataclasses.replace(program, steps=list(_block(program.steps, readers)))


def _count_readers(steps: Iterable[Step], readers: Counter[Value]) -> None:
    read: list[Value] = []
    for step in steps:
        if isinstance(step, Loop):
            read += [*step.initial, step.condition, *step.following, *step.exits, *dict(step.guard)]
            _count_readers(step.inner_steps(), readers)
        else:
            read += step.reads()
    readers.update(read)


def _block(steps: Iterable[Step], readers: Counter[Value]) -> Iterator[Step]:
    run: Any
    for (suits, _), run in itertools.groupby(steps, lambda step: (script.takes(step), step.guard)):
        if suits:
            yield from _pure_run(list(run), readers)
            continue
        for step in run:
            if isinstance(step, Loop):
                head, once, body = (list(_block(part, readers)) for part in (step.head, step.once, step.body))
                step = dataclasses.replace(step, head=head, once=once, body=body)
            yield step


def _pure_run(statements: Sequence[Statement], readers: Counter[Value]) -> Iterator[Step]:
    for run, batch, size in batches.divided(statements):
        if size:
            region = Region.of(run, readers)
            yield from _called(batches.Batched(region, batch, size), region)
            continue
        region = Region.of(run, readers)
        region = region._replace(statements=chained(region))
        if script.pays(region):
            yield from _called(script.Script(region), region)
        else:
            yield from region.statements


def _called(function: Callable[..., Any], region: Region) -> Iterator[Statement]:
    first, whole = region.statements[0], Value(UNKNOWN)
    yield Statement(GROUP, tuple(region.inputs), (function,), whole, first.origin, first.guard)
    for index, value in enumerate(region.outputs):
        yield Statement(PART, (whole,), (index,), value, first.origin, first.guard)
