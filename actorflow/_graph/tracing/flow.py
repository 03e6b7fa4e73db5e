"""Branches and loops. A `Switch` adds a condition to a value's guard, and a `Merge` takes it away."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from actorflow._graph.node import MERGES, Node
from actorflow._graph.schedule import MAX_LOOP_DEPTH, Frame, Unit
from actorflow._graph.tracing.tracer import Cell, Live, Scope, Tracer, both, meaning
from actorflow._ops.plan import KEEP, TRUTH
from actorflow._ops.spec import Spec
from actorflow._plan.program import (
    Constant,
    Guard,
    Loop,
    Merge,
    Origin,
    Step,
    Value,
    defined_by,
    widen,
    widen_items,
)
from actorflow.errors import InvalidArgumentError, ResourceExhaustedError, UnimplementedError

_CONDITION = Spec(np.dtype(bool), ())


def trace_units(tracer: Tracer, units: Iterable[Unit], scope: Scope) -> None:
    """Record `units`, which are in order, and enter their outputs in `scope`."""
    for unit in units:
        if isinstance(unit, Frame):
            _trace_frame(tracer, unit, scope)
            continue
        tracer.origin = Origin(scope.prefix + unit.name, unit.type)
        inputs = _inputs_of(tracer, unit, scope)
        trace = _trace_merge if unit.type in MERGES else _trace_node
        scope.ran[unit], outputs = trace(tracer, unit, inputs, scope)
        scope.outputs[unit] = outputs
        if unit in scope.awaited:
            for live in filter(None, outputs):
                if type(live.value) is Value:
                    tracer.guard = live.guard
                    tracer.emit(KEEP, (live.value,), (), live.value.spec)
        if scope.observe:
            scope.observe(unit, outputs)


def _inputs_of(tracer: Tracer, node: Node, scope: Scope) -> list[Live | None]:
    """The node's inputs. A reference that it does not take as one is read now."""
    inputs = [scope.live(edge) for edge in node.inputs]
    for position, live in enumerate(inputs):
        if live and isinstance(live.value, Cell) and live.value.is_ref and not _takes_ref(node, position):
            guard = live.guard if node.type in MERGES else _guard_of(node, inputs, scope)
            if guard is not None:
                tracer.guard = guard
                inputs[position] = Live(tracer.read(live.value), live.guard)
    return inputs


def _takes_ref(node: Node, position: int) -> bool:
    arguments = () if node.op_type is None else node.op_type.signature.inputs
    return bool(arguments) and arguments[0].is_ref and (position == 0 or arguments[0].is_list)


def _guard_of(node: Node, inputs: Sequence[Live | None], scope: Scope) -> Guard | None:
    guard: Guard | None = scope.guard
    if node.type != "ControlTrigger":
        for live in inputs:
            guard = both(guard, live and live.guard)
        for control in node.controls:
            guard = both(guard, scope.ran.get(control, ()))  # a fed placeholder is not there
    return guard


class _Traced(NamedTuple):
    guard: Guard | None
    outputs: Sequence[Live | None]


def _trace_node(tracer: Tracer, node: Node, inputs: Sequence[Live | None], scope: Scope) -> _Traced:
    guard = _guard_of(node, inputs, scope)
    if guard is None:
        return _Traced(None, [None] * len(node.dtypes() or ()))
    lives = [live for live in inputs if live]
    if node.type in ("Switch", "RefSwitch") and len(lives) == 2:
        data, predicate = lives
        if predicate not in scope.truths:
            tracer.guard = predicate.guard
            scope.truths[predicate] = truth(tracer, predicate.value, strict=True)
        sides = [branch(guard, scope.truths[predicate], wanted) for wanted in (False, True)]
        return _Traced(guard, [None if side is None else Live(data.value, side) for side in sides])
    tracer.guard = guard
    return _Traced(guard, [Live(value, guard) for value in tracer.outputs_of(node, [x.value for x in lives])])


@meaning("LoopCond Switch RefSwitch")  # a Switch comes here only to have its wrong input count reported
def _loop_condition(tracer: Tracer, node: Node, condition: Value) -> Value:
    return truth(tracer, condition, strict=True)


def truth(tracer: Tracer, value: Value, *, strict: bool) -> Value:
    """`value` as a boolean scalar. Unless `strict`, a number counts if not zero and a tensor if not empty."""
    if value.spec.shape == () and value.spec.dtype == _CONDITION.dtype:
        return value
    return tracer.emit(TRUTH, (value,), (strict,), _CONDITION)


def branch(guard: Guard, condition: Value, wanted: bool) -> Guard | None:
    """The guard of one side of a branch, or None if that side is never taken."""
    if isinstance(condition, Constant):
        return guard if bool(condition.array) == wanted else None
    return both(guard, ((condition, wanted),))


def choose(tracer: Tracer, choices: Sequence[tuple[Guard, Value]]) -> Value:
    """The value of the first choice whose guard holds."""
    values = [value for _, value in choices]
    if all(value is values[0] for value in values):
        return values[0]
    result = _cover(values, tracer.origin)
    tracer.steps.append(Merge(tuple(choices), result, tracer.origin, tracer.guard))
    return result


def _cover(values: Sequence[Value], origin: Origin) -> Value:
    """A new value that may be any of `values`."""
    if any(isinstance(value, Cell) for value in values):
        raise UnimplementedError(f"{origin} chooses between variables as it runs, which is not supported")
    spec = functools.reduce(widen, [value.spec for value in values])
    return Value(spec, functools.reduce(widen_items, [value.items for value in values]))


def _trace_merge(tracer: Tracer, node: Node, inputs: Sequence[Live | None], scope: Scope) -> _Traced:
    alive = {index: live for index, live in enumerate(inputs) if live}
    if not alive:
        return _Traced(None, (None, None))
    guards = [live.guard for live in alive.values()]
    shared = set(guards[0]).intersection(*guards)
    guard = tracer.guard = tuple(test for test in guards[0] if test in shared)
    own = [tuple(test for test in each if test not in shared) for each in guards]
    if () not in own and not any(len(each) == 1 and ((each[0][0], not each[0][1]),) in own for each in own):
        yes, no = Constant(np.array(True)), Constant(np.array(False))
        taken = choose(tracer, [*[(each, yes) for each in own], ((), no)])
        guard = tracer.guard = (*guard, (taken, True))
    value = choose(tracer, [(each, live.value) for each, live in zip(own, alive.values(), strict=True)])
    indices = [Constant(np.array(index, np.int32)) for index in alive]
    return _Traced(
        guard, (Live(value, guard), Live(choose(tracer, list(zip(own, indices, strict=True))), guard))
    )


class Round(NamedTuple):
    """What one round of a loop gives. None stands for what is never reached."""

    condition: Value
    following: Sequence[Value | None]
    exits: Sequence[Value | None]


def loop(
    tracer: Tracer, initial: Sequence[Value], trace_round: Callable[[Sequence[Value]], Round]
) -> Sequence[Value | None]:
    """Record a loop under the current guard, and give its exits.

    `trace_round` records a round, with the body's steps guarded by the condition. Each variable is taken for
    invariant until a round changes it, and rounds are traced until no variable's spec has to widen.
    """
    if tracer.loop_depth >= MAX_LOOP_DEPTH:
        raise ResourceExhaustedError(f"loops nest more than {MAX_LOOP_DEPTH} deep")
    outer, guard, origin = tracer.steps, tracer.guard, tracer.origin
    current = list(initial)
    tracer.loop_depth += 1
    try:
        while True:
            steps = tracer.steps = []
            condition, following, exits = trace_round(current)
            widened = [_carry(*each, origin) for each in zip(initial, current, following, strict=True)]
            if all(new is old for new, old in zip(widened, current, strict=True)):
                break
            current = widened
    finally:
        tracer.loop_depth -= 1
        tracer.steps, tracer.guard, tracer.origin = outer, guard, origin
    head, body = _split_round(steps, condition)
    changing = [index for index, value in enumerate(current) if value is not initial[index]]
    carried = tuple(current[index] for index in changing)
    inner = {*carried, *defined_by(head)}
    outer.append(
        Loop(
            carried=carried,
            initial=tuple(initial[index] for index in changing),
            head=head,
            condition=condition,
            once=[],
            body=body,
            following=tuple(following[index] or current[index] for index in changing),
            exits=tuple(value for value in dict.fromkeys(exits) if value and value in inner),
            origin=origin,
            guard=guard,
        )
    )
    return exits


def _carry(initial: Value, current: Value, following: Value | None, origin: Origin) -> Value:
    if following is None or following is current:
        return current
    covering = _cover([current, following], origin)
    # By their texts, since NumPy takes None for equal to float64.
    same = repr((covering.spec, covering.items)) == repr((current.spec, current.items))
    return current if same and current is not initial else covering


def _split_round(steps: list[Step], condition: Value) -> tuple[list[Step], list[Step]]:
    head: list[Step] = []
    body: list[Step] = []
    for step in steps:
        guard = tuple(test for test in step.guard if test != (condition, True))
        (head if guard == step.guard else body).append(step)
        step.guard = guard
    return head, body


def _trace_frame(tracer: Tracer, frame: Frame, scope: Scope) -> None:
    entered = {enter: live for enter in frame.enters if (live := scope.outputs[enter][0])}
    guard: Guard | None = scope.guard if len(entered) == len(frame.enters) else None
    for live in entered.values():
        guard = both(guard, live.guard)
    exits: Sequence[Value | None] = [None] * len(frame.exits)
    # Of a Merge's two inputs the Enter is put first, and the NextIteration second.
    ends = [sorted((source for source, _ in merge.inputs), key=merge.is_back_edge) for merge in frame.merges]

    def trace_round(carried: Sequence[Value]) -> Round:
        inner = Scope({}, scope.awaited, (), scope.prefix, scope.observe)
        for enter, live in entered.items():
            if enter.attrs["is_constant"]:
                inner.outputs[enter] = (Live(live.value),)
        for merge, value in zip(frame.merges, carried, strict=True):
            inner.outputs[merge] = (Live(value),)
        trace_units(tracer, frame.units, inner)
        condition = inner.outputs[frame.conditions[0]][0]
        if condition is None or condition.guard:
            raise UnimplementedError(f"the condition of {frame} is not computed in every round")
        following = [_on_side(inner, last, condition.value, True) for _, last in ends]
        return Round(
            condition.value, following, [_on_side(inner, x, condition.value, False) for x in frame.exits]
        )

    if guard is not None:
        _check_first_values(frame)
        tracer.guard, tracer.origin = guard, frame.conditions[0].origin
        exits = loop(tracer, [entered[first].value for first, _ in ends], trace_round)
    for node, value in zip(frame.exits, exits, strict=True):
        scope.ran[node] = guard if value else None
        scope.outputs[node] = (Live(value, guard) if value and guard is not None else None,)


def _check_first_values(frame: Frame) -> None:
    first = {enter for enter in frame.enters if not enter.attrs["is_constant"]}
    for unit in frame.units:
        if isinstance(unit, Node) and any(source in first for source, _ in unit.inputs):
            raise UnimplementedError(f"{unit} takes the first value of a variable of {frame} without a Merge")


def _on_side(scope: Scope, node: Node, condition: Value, side: bool) -> Value | None:
    live = scope.outputs[node][0]
    if live and any(test != (condition, side) for test in live.guard):
        raise InvalidArgumentError(f"{node} depends on a branch that no Merge has closed")
    return live and live.value
