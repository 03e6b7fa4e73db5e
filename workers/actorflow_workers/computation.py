"""Prepares the computing of ops that are not quick: buffers, reuse of dead ones, and fusion.

The queue is a window on the future. It shows which values are about to be freed, so their buffers can be
written over, and which elementwise ops follow each other, so their intermediates need never exist.
"""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Callable
from typing import Any, TypeAlias, cast

from actorflow._ops.blockwise import Stage
from actorflow._ops.layouts import elementwise_order
from actorflow._ops.spec import Spec
from actorflow._wire.protocol import EITHER, Message
from actorflow_workers.backends import Backend
from actorflow_workers.ledger import Ledger
from actorflow_workers.steps import OpStep, Task

Job: TypeAlias = Callable[[], dict[int, Any]]
"""Computes values by id, or the exception for each, and touches none of the actor's state."""

_LOOKAHEAD = 16


def single(
    step: OpStep, instruction: Message, queue: deque[Message], ledger: Ledger, backend: Backend
) -> Job:
    """The job for one op whose inputs are all there."""
    key, kernel = instruction[1], step.kernel
    copies = step.op.in_place and not (
        _dies_next(instruction[2], key, queue) and _is_spare(instruction[2], step.inputs(instruction), ledger)
    )
    if copies or (step.allocates and not step.fuses):  # one that fuses asked before it took from the queue
        ledger.store.require(step.nbytes)
    operands = step.operands(instruction)

    def job() -> dict[int, Any]:
        if copies:
            original, operands[0] = operands[0], _empty(step, backend)
            operands[0][...] = original
        # Left to itself, NumPy gives an elementwise result the layout of its operands, which is faster.
        if step.wants_out and not (step.op.elementwise and _is_permuted(step, operands)):
            return {key: kernel(*operands, out=_empty(step, backend))}
        return {key: kernel(*operands)}

    return job


def _is_permuted(step: OpStep, operands: list[Any]) -> bool:
    order = elementwise_order(operands, step.definition.result.shape)  # type: ignore[arg-type]
    return order != tuple(sorted(order))


def _empty(step: OpStep, backend: Backend) -> Any:
    dtype, shape = cast(Spec, step.definition.result)
    return backend.empty(dtype, shape) if step.is_large else backend.xp.empty(shape, dtype)  # type: ignore[arg-type]


def _dies_next(source: int, writer: int, queue: deque[Message]) -> bool:
    """Whether `source` is freed before anything reads it, unless that is because `writer` failed."""
    for item in itertools.islice(queue, _LOOKAHEAD):
        if type(item) is int:
            if item == source:
                return True
        elif item[0] != EITHER or item[2] != writer:
            return False
    return False


def _is_spare(source: int, inputs: list[int], ledger: Ledger) -> bool:
    return source not in ledger.holds and inputs.count(source) == 1 and ledger.store.is_unshared(source)


def chain(tasks: list[Task], freed: set[int], ledger: Ledger, backend: Backend) -> Job:
    """The job for elementwise `tasks` of one shape. It yields no value for those that are `freed`."""
    keys = [instruction[1] for _, instruction in tasks]
    sources = list(
        {source: None for step, item in tasks for source in step.inputs(item) if source not in keys}
    )
    dead = [n for n, source in enumerate(sources) if source in freed and _is_spare(source, sources, ledger)]
    inputs = [ledger.store.values[source] for source in sources]
    first = len(inputs) + sum(len(item) - 2 - len(step.positions) for step, item in tasks)
    numbers = dict(zip(sources, itertools.count())) | dict(zip(keys, itertools.count(first)))
    stages = []
    for step, instruction in tasks:
        assert isinstance(step, OpStep)
        result = cast(Spec, step.definition.result)
        operands = []
        for position, operand in enumerate(instruction[2:], 2):
            if position in step.positions:
                operands.append(numbers[operand])
            else:
                operands.append(len(inputs))
                inputs.append(operand)
        stages.append(Stage(step.kernel, tuple(operands), result.dtype))
    kept = [numbers[key] for key in keys if key not in freed]
    shape = cast(tuple[int, ...], result.shape)

    def job() -> dict[int, Any]:
        results = backend.run_chain(stages, inputs, shape, kept, dead)
        return {keys[number - first]: result for number, result in results.items()}

    return job
