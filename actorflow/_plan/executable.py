"""A program as it travels to a device, and runs there."""

from __future__ import annotations

import json
import pickle
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from actorflow import _tracing
from actorflow._ops.spec import Array, Spec
from actorflow._plan.compiler import Compiled, Kernel
from actorflow._plan.instruments import Observations, leave_dumps, metered, observing, timed
from actorflow._plan.program import Program, Statement

_BRIEF_STEPS = 64
_BRIEF_BYTES = 32 * 1024
_BRIEF_WEIGHT_BYTES = 2 << 20


class Mode(NamedTuple):
    """Which instruments a run has."""

    memory_limit: int | None = None
    lists_tensors: bool = False
    traces: bool = False
    watches: bool = False

    @property
    def reports(self) -> bool:
        """Whether the outputs are followed by a report: see `read_report`."""
        return self.traces or self.watches


class Executable:
    """Compiles its program at the first call.

    Its operands are the program's inputs and then, if there are stored constants, the tuple of those. The
    inputs at the positions `written` come as their bytes.
    """

    def __init__(self, program: Program, written: Sequence[int], mode: Mode) -> None:
        self._pickled = pickle.dumps(program)
        self._written: list[Any] = [(position, *program.inputs[position].spec) for position in written]
        self._count = len(program.inputs)
        self._mode = mode
        self._call: Callable[..., tuple[Array, ...]] | None = None

    def __call__(self, xp: Any, operands: Sequence[Any]) -> tuple[Array, ...]:
        inputs = [*operands[: self._count]]
        for position, dtype, shape in self._written:
            inputs[position] = xp.asarray(np.ndarray(shape, dtype, inputs[position]))
        return (self._call or self._compile(xp, operands))(*inputs)

    def _compile(self, xp: Any, operands: Sequence[Any]) -> Callable[..., tuple[Array, ...]]:
        program: Program = pickle.loads(self._pickled)
        for constant, array in zip(program.stored, operands[-1] if program.stored else (), strict=True):
            constant.array = array
        self._call = call = bind(program, xp, self._mode)
        return call


def is_brief(program: Program) -> bool:
    """Whether the program's sizes alone show that it is over in a moment, with nothing but its outputs."""
    if len(program.steps) > _BRIEF_STEPS:
        return False
    touched = list(program.outputs)
    for step in program.steps:
        if not isinstance(step, Statement) or not step.op.pure or step.op.foreign:
            return False
        touched += [*step.reads(), step.result]
    if not all(type(value.spec) is Spec and value.spec.nbytes is not None for value in touched):
        return False
    # Weights may be large, as those of a small network are. All else must be tiny, or products take long.
    weights = sum(constant.array.nbytes for constant in program.stored)
    rest = sum(value.spec.nbytes for value in set(touched).difference(program.stored))  # type: ignore[union-attr, misc]
    return bool(weights <= _BRIEF_WEIGHT_BYTES and rest <= _BRIEF_BYTES)


def bind(program: Program, xp: Any, mode: Mode) -> Callable[..., tuple[Array, ...]]:
    """`program` as a function of its inputs."""
    if mode == Mode():
        return Compiled(program, xp).call

    clock = _tracing.clock_of(xp)

    def wrap(statement: Statement, kernel: Kernel) -> Kernel:
        if mode.memory_limit is not None or mode.lists_tensors:
            kernel = metered(statement, kernel)
        return timed(statement, kernel, clock) if mode.traces else kernel

    compiled = Compiled(program, xp, wrap)

    def observed(*inputs: Array) -> tuple[Array, ...]:
        seen = Observations(mode.memory_limit, mode.lists_tensors)
        watching, tracing = observing.set(seen), _tracing.recording.set(seen.spans)
        try:
            outputs = compiled.call(*inputs)
        except Exception as error:
            leave_dumps(seen, error)
            raise
        finally:
            observing.reset(watching)
            _tracing.recording.reset(tracing)
            if mode.traces:
                clock.settle()
                if (timeline := _tracing.recording.get()) is not None:
                    timeline += seen.spans
        if not mode.reports:
            return outputs
        report = json.dumps([seen.spans, [number for number, _ in seen.watched]]).encode()
        return (*outputs, xp.asarray(np.frombuffer(report, np.uint8)), *[array for _, array in seen.watched])

    return observed


def read_report(parts: Sequence[Array]) -> tuple[list[_tracing.Span], list[tuple[int, Array]]]:
    """The spans, and each watch's number with its dump, from what follows a run's outputs."""
    spans, numbers = json.loads(parts[0].tobytes())
    return spans, list(zip(numbers, parts[1:], strict=True))
