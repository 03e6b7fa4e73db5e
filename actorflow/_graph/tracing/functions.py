"""Calls, `If`, `Case` and `While`. A function's body is recorded in place of each call."""

from __future__ import annotations

from collections.abc import Sequence

from actorflow._graph.library import MAX_CALL_DEPTH
from actorflow._graph.node import Node
from actorflow._graph.tracing.flow import Round, branch, choose, loop, trace_units, truth
from actorflow._graph.tracing.tracer import Live, Scope, Tracer, meaning
from actorflow._plan.program import Guard, Value
from actorflow._proto import NameAttrList
from actorflow.errors import InvalidArgumentError, ResourceExhaustedError


def _inline(
    tracer: Tracer, called: NameAttrList, inputs: Sequence[Value], guard: Guard, count: int
) -> list[Value]:
    body = tracer.library.body(called)
    if len(body.arguments) != len(inputs) or len(body.results) != count:
        raise InvalidArgumentError(
            f"the function {called.name!r} takes {len(body.arguments)} inputs and gives {len(body.results)}, "
            f"not {len(inputs)} and {count}"
        )
    if tracer.call_depth > MAX_CALL_DEPTH:
        raise ResourceExhaustedError(f"function calls nest more than {MAX_CALL_DEPTH} deep")
    fed = {edge: Live(value, guard) for edge, value in zip(body.arguments, inputs, strict=True)}
    scope = Scope(fed, body.schedule.awaited, guard, f"{tracer.origin.name}/")
    outer = tracer.origin, tracer.guard
    tracer.call_depth += 1
    try:
        trace_units(tracer, body.schedule.units, scope)
    finally:
        tracer.call_depth -= 1
        tracer.origin, tracer.guard = outer
    results = [scope.live(edge) for edge in body.results]
    if not all(live and set(live.guard) <= set(guard) for live in results):
        raise InvalidArgumentError(f"a result of the function {called.name!r} is not always computed")
    return [live.value for live in results if live]


@meaning("PartitionedCall StatefulPartitionedCall")
def _call(tracer: Tracer, node: Node, *inputs: Value) -> Sequence[Value]:
    return _inline(tracer, node.attrs["f"], inputs, tracer.guard, len(node.attrs["Tout"]))


def _first_that_holds(
    tracer: Tracer,
    node: Node,
    conditions: Sequence[Value],
    functions: Sequence[NameAttrList],
    inputs: Sequence[Value],
) -> list[Value]:
    """Call the function of the first condition that holds, or else the last function."""
    count = len(node.attrs["Tout"])
    taken: list[tuple[Guard, list[Value]]] = []
    otherwise: Guard | None = tracer.guard
    for condition, function in zip([*conditions, None], functions, strict=True):
        if otherwise is None:
            break
        guard = otherwise if condition is None else branch(otherwise, condition, True)
        if guard is not None:
            taken.append((guard, _inline(tracer, function, inputs, guard, count)))
        otherwise = None if condition is None else branch(otherwise, condition, False)
    return [choose(tracer, [(guard, results[index]) for guard, results in taken]) for index in range(count)]


@meaning("If StatelessIf")
def _if(tracer: Tracer, node: Node, condition: Value, *inputs: Value) -> Sequence[Value]:
    functions = [node.attrs["then_branch"], node.attrs["else_branch"]]
    return _first_that_holds(tracer, node, [truth(tracer, condition, strict=False)], functions, inputs)


@meaning("Case StatelessCase")
def _case(tracer: Tracer, node: Node, index: Value, *inputs: Value) -> Sequence[Value]:
    functions = node.attrs["branches"]
    if not functions:
        raise InvalidArgumentError("it has no branches")
    tensor = tracer.tensor(index)
    conditions = [truth(tracer, tracer.value_of(tensor == n), strict=True) for n in range(len(functions) - 1)]
    return _first_that_holds(tracer, node, conditions, functions, inputs)


@meaning("While StatelessWhile")
def _while(tracer: Tracer, node: Node, *initial: Value) -> Sequence[Value]:
    origin = tracer.origin

    def trace_round(carried: Sequence[Value]) -> Round:
        tracer.origin, tracer.guard = origin, ()
        condition = truth(tracer, _inline(tracer, node.attrs["cond"], carried, (), 1)[0], strict=False)
        guard = branch((), condition, True)
        if guard is None:
            return Round(condition, carried, carried)
        return Round(condition, _inline(tracer, node.attrs["body"], carried, guard, len(carried)), carried)

    return [value for value in loop(tracer, initial, trace_round) if value]
