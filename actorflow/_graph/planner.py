"""Turns a request, with the shapes of its feeds, into a program for each group of nodes."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from actorflow._engine.lane import Lane
from actorflow._graph.library import Library
from actorflow._graph.node import Edge, Node, edge_name
from actorflow._graph.placement import Group
from actorflow._graph.request import Request
from actorflow._graph.schedule import Frame, Schedule, Unit
from actorflow._graph.tracing import Cell, Live, Scope, Tracer, trace_units
from actorflow._graph.tracing.flow import choose
from actorflow._graph.tracing.tracer import is_container
from actorflow._ops.plan import (
    ABSENT,
    BOOKKEEPING,
    CLOSE,
    FAIL,
    INSTRUMENT,
    KEEP,
    LOWERED,
    OPEN,
    TOKEN,
    UNWRAP,
    WRAP,
    WRITE,
)
from actorflow._ops.spec import UNKNOWN, Spec
from actorflow._plan.constants import Constants
from actorflow._plan.executable import Mode
from actorflow._plan.instruments import watch
from actorflow._plan.optimiser import optimise
from actorflow._plan.passes import is_repeatable
from actorflow._plan.program import (
    Constant,
    Guard,
    Loop,
    Origin,
    Program,
    Statement,
    Step,
    Value,
    defined_by,
    read_by,
    statements_in,
)
from actorflow.errors import InvalidArgumentError, UnimplementedError

Probe = tuple[str, int, str]
"""A node's name, an output's index and a debug op."""

_NO_NODE = Origin("", "")


class Import(NamedTuple):
    """An input that is the output `index` of an earlier segment."""

    segment: Segment
    index: int  # type: ignore[assignment]


@dataclass(eq=False)
class Segment:
    """One program of a plan.

    Its inputs are `feeds`, then the values of `reads`, then `imports`. Its outputs are the new values of
    `writes`, then what later segments import, and from `first_fetch` on the `fetches`.
    """

    lane: Lane | None
    program: Program
    feeds: list[int] = field(default_factory=list)
    reads: list[Cell] = field(default_factory=list)
    imports: list[Import] = field(default_factory=list)
    writes: list[Cell] = field(default_factory=list)
    first_fetch: int = 0
    fetches: list[int] = field(default_factory=list)
    exports: dict[tuple[int, Lane | None], None] = field(default_factory=dict)
    """The index of each output that a later segment imports, with that segment's device."""
    loaded: dict[Lane, Any] = field(default_factory=dict)
    """What each device has been sent of it."""
    bound: dict[Mode, Any] = field(default_factory=dict)
    """The program compiled for the caller's thread."""
    uses_resources: bool = False


@dataclass(eq=False)
class Plan:
    request: Request
    schedule: Schedule
    groups: list[Group]
    segments: list[Segment]
    cells: list[Cell]
    watched: list[Probe]
    """What each number in a report of dumps stands for."""
    unconditional: set[Node]
    """The nodes outside all branches and loops."""
    is_stateless: bool
    constants: Constants
    """Held so that a plan for other shapes finds them folded."""
    last_used: int = 0
    is_ready: bool = False


def schedule_for(request: Request, library: Library) -> Schedule:
    """The nodes that the request needs. Raises one `UnimplementedError` for all that are not supported."""
    fed = set(request.feeds)
    fetched = [edge for edge in request.fetches if edge not in fed]
    schedule = Schedule([*[node for node, _ in fetched], *request.targets], fed)
    if reasons := library.unsupported(schedule.nodes):
        raise UnimplementedError(f"the run needs op types that are not supported: {', '.join(reasons)}")
    for node in [*request.targets, *[node for node, _ in (*request.fetches, *request.feeds)]]:
        if schedule.is_in_a_loop(node):
            raise InvalidArgumentError(f"{node} is inside a loop, so it cannot be fed, fetched or a target")
    schedule.awaited.update(request.targets)
    return schedule


class Planner:
    """Makes one plan."""

    def __init__(
        self,
        request: Request,
        schedule: Schedule,
        specs: Sequence[Spec],
        probes: Sequence[Probe],
        tracer: Tracer,
    ) -> None:
        self._request, self._schedule, self._probes, self._tracer = request, schedule, probes, tracer
        self._feeds = {Value(spec): index for index, spec in enumerate(specs)}
        fed = {edge: Live(value) for edge, value in zip(request.feeds, self._feeds, strict=True)}
        self._scope = Scope(fed, schedule.awaited, observe=self._observe if probes else None)
        self._watched: dict[Probe, int] = {}
        self._fetched_from: dict[Node, list[int]] = {}
        for index, edge in enumerate(request.fetches):
            if edge not in fed:
                self._fetched_from.setdefault(edge[0], []).append(index)

    def plan(self, groups: list[Group]) -> Plan:
        tracer = self._tracer
        awaited = {earlier for group in groups for earlier in group.after}
        tokens: dict[Group, Value] = {}
        segments = []
        for group in groups:
            segment = Segment(group.lane, Program([], [], []))
            segment.uses_resources = any(node.is_anchored for node in group.nodes())
            tracer.steps, tracer.origin, tracer.guard = segment.program.steps, _NO_NODE, ()
            if group.after:
                tracer.emit(KEEP, [tokens[earlier] for earlier in group.after], (), UNKNOWN)
            if group is groups[-1]:
                self._take_feeds(segment)
            for unit in group.units:
                self._trace(unit, segment)
            if group in awaited:
                tracer.origin, tracer.guard = _NO_NODE, ()
                tokens[group] = tracer.emit(TOKEN, (), (), UNKNOWN)
            segments.append(segment)
        segments = _Linker(tracer, self._feeds, segments).link()
        steps = [step for segment in segments for step in segment.program.steps]
        is_stateless = not tracer.cells and not self._probes and all(map(_is_stateless, statements_in(steps)))
        cells, watched = list(tracer.cells.values()), list(self._watched)
        reached = {node for node, guard in self._scope.ran.items() if guard == ()}
        return Plan(
            self._request,
            self._schedule,
            groups,
            segments,
            cells,
            watched,
            reached,
            is_stateless,
            tracer.constants,
        )

    def _take_feeds(self, segment: Segment) -> None:
        """Fetch and watch the tensors that are fed."""
        for index, edge in enumerate(self._request.fetches):
            if edge in self._scope.fed:
                self._fetch(index, segment)
        for edge, live in self._scope.fed.items():
            self._watch(edge, live)

    def _trace(self, unit: Unit, segment: Segment) -> None:
        trace_units(self._tracer, (unit,), self._scope)
        for node in unit.exits if isinstance(unit, Frame) else (unit,):
            for index in self._fetched_from.get(node, ()):
                self._fetch(index, segment)

    def _fetch(self, index: int, segment: Segment) -> None:
        tracer, edge = self._tracer, self._request.fetches[index]
        live = self._scope.live(edge) or Live(Constant(ABSENT), ((Constant(np.array(False)), True),))
        value, tracer.origin, tracer.guard = live.value, edge[0].origin, ()
        if live.guard:
            taken = choose(tracer, [(live.guard, Constant(np.array(True))), ((), Constant(np.array(False)))])
            message = f"{edge_name(edge)!r} has no value, since it is on a branch that was not taken"
            tracer.guard = ((taken, False),)
            tracer.emit(FAIL, (), (InvalidArgumentError, message), UNKNOWN)
            tracer.guard = ()
        if isinstance(value, Cell):
            value = tracer.read(value)
        elif is_container(value):
            raise UnimplementedError(f"cannot fetch {edge_name(edge)!r}, which is a list and no array")
        segment.fetches.append(index)
        segment.program.outputs.append(value)

    def _observe(self, node: Node, outputs: Sequence[Live | None]) -> None:
        dtypes = node.dtypes() or ()
        for slot, live in enumerate(outputs):
            is_array = dtypes[slot] is None or isinstance(dtypes[slot], np.dtype)
            if live and is_array and (node, slot) not in self._scope.fed:
                self._watch((node, slot), live)

    def _watch(self, edge: Edge, live: Live) -> None:
        tracer, (node, slot) = self._tracer, edge
        for name, wanted_slot, probe in self._probes:
            if name == "*" or (name, wanted_slot) == (node.name, slot):
                tracer.origin, tracer.guard = node.origin, live.guard
                # A variable may have no value yet, and watching it must not fail the run.
                value = (
                    tracer.emit(CLOSE, (live.value,), (), UNKNOWN)
                    if isinstance(live.value, Cell)
                    else live.value
                )
                number = self._watched.setdefault((node.name, slot, probe), len(self._watched))
                tracer.emit(
                    INSTRUMENT, (value,), (functools.partial(watch, number=number, probe=probe),), UNKNOWN
                )


def _is_stateless(statement: Statement) -> bool:
    return is_repeatable(statement) or (statement.op in BOOKKEEPING and statement.op is not LOWERED)


class _Linker:
    """Gives each segment the inputs that it reads, and the outputs that later ones do. It works backwards."""

    def __init__(self, tracer: Tracer, feeds: dict[Value, int], segments: list[Segment]) -> None:
        self._tracer, self._feeds, self._segments = tracer, feeds, segments
        self._definitions: dict[Value, tuple[Segment, Guard]] = {}
        if len(segments) > 1:
            for segment in segments:
                steps = segment.program.steps
                self._definitions |= {
                    value: (segment, step.guard) for step in steps for value in step.defines()
                }
        self._exports: dict[Segment, dict[Value, int]] = {segment: {} for segment in segments}
        self._writes = {segment: _written_by(segment.program.steps) for segment in segments}

    def link(self) -> list[Segment]:
        for segment in reversed(self._segments):
            self._give_outputs(segment)
            optimise(segment.program, self._tracer.constants)
            self._give_inputs(segment)
        return [segment for segment in self._segments if segment.program.steps or segment.program.outputs]

    def _give_outputs(self, segment: Segment) -> None:
        tracer, program = self._tracer, segment.program
        tracer.steps, tracer.origin, tracer.guard = program.steps, _NO_NODE, ()
        segment.writes = self._writes[segment]
        outputs = [tracer.emit(CLOSE, (cell,), (), UNKNOWN) for cell in segment.writes]
        for value in self._exports[segment]:
            guard = tracer.guard = self._definitions[value][1]
            exported = tracer.emit(WRAP, (value,), (), UNKNOWN) if is_container(value) else value
            tracer.guard = ()
            outputs.append(choose(tracer, [(guard, exported), ((), Constant(ABSENT))]) if guard else exported)
        segment.first_fetch = len(outputs)
        program.outputs[:0] = outputs

    def _give_inputs(self, segment: Segment) -> None:
        program = segment.program
        own = set(defined_by(program.steps))
        free = [
            value for value in dict.fromkeys([*read_by(program.steps), *program.outputs]) if value not in own
        ]
        program.stored = [value for value in free if isinstance(value, Constant) and value.stored]
        program.inputs = [value for value in free if value in self._feeds]
        segment.feeds = [self._feeds[value] for value in program.inputs]
        opening: list[Step] = []
        overwritten = _overwritten_by(program.steps)
        for cell in free:
            if isinstance(cell, Cell):
                state = Constant(ABSENT) if cell in overwritten else Value(UNKNOWN)
                opening.append(Statement(OPEN, (state,), (cell.key,), cell, _NO_NODE))
                if cell not in overwritten:
                    program.inputs.append(state)
                    segment.reads.append(cell)
        for value in free:
            if value in self._definitions:
                program.inputs.append(self._import(value, segment, opening))
        program.steps[:0] = opening

    def _import(self, value: Value, segment: Segment, opening: list[Step]) -> Value:
        source = self._definitions[value][0]
        position = self._exports[source].setdefault(value, len(self._exports[source]))
        index = len(self._writes[source]) + position
        segment.imports.append(Import(source, index))
        source.exports[index, segment.lane] = None
        if not is_container(value):
            return value
        if source.lane is not segment.lane:
            raise UnimplementedError("a tensor array or list cannot pass between devices; stack it first")
        wrapped = Value(UNKNOWN)
        opening.append(Statement(UNWRAP, (wrapped,), (), value, _NO_NODE))
        return wrapped


def _written_by(steps: Sequence[Step]) -> list[Cell]:
    return list({statement.operands[0]: None for statement in statements_in(steps) if statement.op is WRITE})


def _overwritten_by(steps: Sequence[Step]) -> set[Value]:
    """The variables whose old values do not matter, so that one which was lost can be assigned."""
    first_use: dict[Value, bool] = {}
    for step in steps:
        is_plain_write = not isinstance(step, Loop) and not step.guard and getattr(step, "op", None) is WRITE
        for value in step.reads():
            if isinstance(value, Cell):
                first_use.setdefault(value, is_plain_write)
    return {cell for cell, is_write in first_use.items() if is_write}
