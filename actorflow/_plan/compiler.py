"""Turns a program into a Python function that calls its kernels one after another.

The source holds only names that are made up here. Kernels, constants and scalars reach it as globals, so
no text of a graph is ever compiled.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from actorflow._invalid import as_ours
from actorflow._ops.plan import BOOKKEEPING, FAIL, GROUP, LOWERED
from actorflow._ops.spec import Array, spec_of
from actorflow._ops.table import PART
from actorflow._plan.program import (
    Constant,
    Guard,
    Loop,
    Merge,
    Program,
    Statement,
    Step,
    Value,
    defined_by,
    is_concrete,
    read_by,
)
from actorflow._plan.replay import grouped

Kernel: TypeAlias = Callable[..., Array]
Wrapper: TypeAlias = Callable[[Statement, Kernel], Kernel]

_CHECKED_SHAPES = 256


class Compiled:
    """A program bound to the array namespace `xp`. `wrap` may replace each statement's kernel."""

    def __init__(self, program: Program, xp: Any, wrap: Wrapper | None = None) -> None:
        writer = _Writer(xp, wrap)
        # Instruments must see each statement.
        writer.write_function(grouped(program) if xp is np and wrap is None else program)
        exec(compile("\n".join(writer.lines), "<plan>", "exec"), writer.names)
        self._function: Callable[..., tuple[Array, ...]] = writer.names.pop("run")
        self._statement_at = writer.statement_at

    def call(self, *inputs: Array) -> tuple[Array, ...]:
        """The outputs. A failure names its node."""
        try:
            return self._function(*inputs)
        except Exception as error:
            explained = self._explain(error)
            if explained is error:
                raise
            raise explained from None

    def _explain(self, error: Exception) -> Exception:
        trace = error.__traceback__
        while trace is not None and trace.tb_frame.f_code is not self._function.__code__:
            trace = trace.tb_next
        statement = None if trace is None else self._statement_at.get(trace.tb_lineno)
        if statement is None or statement.op in (GROUP, FAIL, LOWERED):  # these name the node themselves
            return error
        ours = error if statement.op.foreign else as_ours(error, str(statement.origin))
        if ours is error:
            error.add_note(f"in {statement.origin}")
        return ours


class _Writer:
    """Writes the source. A value's variable is cleared or used again after its last read."""

    def __init__(self, xp: Any, wrap: Wrapper | None) -> None:
        self.lines: list[str] = []
        self.names: dict[str, Any] = {}
        self.statement_at: dict[int, Statement] = {}
        self._xp = xp
        self._wrap = wrap
        self._variables: dict[Value, str] = {}
        self._constants: dict[Constant, str] = {}
        self._spare: list[str] = []
        self._numbers = itertools.count()

    def write_function(self, program: Program) -> None:
        self._line(0, f"def run({', '.join(map(self._define, program.inputs))}):")
        self._block(program.steps, set(program.outputs), 1)
        self._line(1, f"return ({self._list(program.outputs)})")

    def _line(self, depth: int, text: str) -> None:
        self.lines.append(" " * depth + text)

    def _global(self, value: object) -> str:
        name = f"g{len(self.names)}"
        self.names[name] = value
        return name

    def _define(self, value: Value) -> str:
        if value not in self._variables:
            self._variables[value] = self._spare.pop() if self._spare else f"v{next(self._numbers)}"
        return self._variables[value]

    def _release(self, values: Iterable[Value]) -> list[str]:
        freed = [self._variables.pop(value) for value in values if value in self._variables]
        self._spare += freed
        return freed

    def _name(self, operand: Any) -> str:
        if type(operand) is Constant:
            if operand not in self._constants:
                self._constants[operand] = self._global(self._xp.asarray(operand.array))
            return self._constants[operand]
        return self._variables[operand] if isinstance(operand, Value) else self._global(operand)

    def _list(self, operands: Iterable[Any]) -> str:
        return "".join([f"{self._name(operand)}," for operand in operands])

    def _test(self, guard: Guard) -> str:
        tests = [self._name(value) if wanted else f"not {self._name(value)}" for value, wanted in guard]
        return " and ".join(tests) or "True"

    def _clear(self, depth: int, variables: Sequence[str]) -> None:
        if variables:
            self._line(depth, f"{' = '.join(variables)} = None")

    def _block(self, steps: Sequence[Step], outliving: Collection[Value], depth: int) -> None:
        last_use = {value: step for step in steps for value in step.defines() if value not in outliving}
        for step in steps:
            last_use.update({value: step for value in step.reads() if value in last_use})
        dying: dict[Step, list[Value]] = {}
        for value, step in last_use.items():
            dying.setdefault(step, []).append(value)
        for guard, run in itertools.groupby(steps, lambda step: step.guard):
            if guard:
                self._line(depth, f"if {self._test(guard)}:")
            for step in run:
                self._step(step, dying.get(step, ()), depth + bool(guard))

    def _step(self, step: Step, dying: Sequence[Value], depth: int) -> None:
        if isinstance(step, Loop):
            self._loop(step, depth)
            self._clear(depth, self._release(dying))
        elif isinstance(step, Merge):
            self._merge(step, depth)
            self._clear(depth, self._release(dying))
        else:
            call = f"{self._global(self._kernel(step))}({self._list(step.operands)})"
            freed = self._release([value for value in dying if value is not step.result])
            target = None if step.result in dying else self._define(step.result)
            self._line(depth, call if target is None else f"{target} = {call}")
            self.statement_at[len(self.lines)] = step
            self._clear(depth, [variable for variable in freed if variable != target])

    def _merge(self, merge: Merge, depth: int) -> None:
        # Last to first, since a chain of `elif` nests as deep as it is long.
        target = self._define(merge.result)
        for guard, value in reversed(merge.choices):
            self._line(depth, f"if {self._test(guard)}: {target} = {self._name(value)}")

    def _loop(self, loop: Loop, depth: int) -> None:
        lasting = [*loop.carried, *defined_by(loop.once), *loop.exits]
        for value in lasting:
            self._define(value)
        first = f"first{depth}"
        self._line(depth, f"({self._list(loop.carried)}) = ({self._list(loop.initial)})")
        self._line(depth, f"{first} = True")
        self._line(depth, "while True:")
        needed = {*lasting, *loop.following}
        self._block(loop.head, {*needed, loop.condition, *read_by([*loop.once, *loop.body])}, depth + 1)
        self._line(depth + 1, f"if not {self._name(loop.condition)}: break")
        if loop.once:
            self._line(depth + 1, f"if {first}:")
            self._line(depth + 2, f"{first} = False")
            self._block(loop.once, needed, depth + 2)
        self._block(loop.body, needed, depth + 1)
        self._line(depth + 1, f"({self._list(loop.carried)}) = ({self._list(loop.following)})")
        exits = set(loop.exits)
        inner = [*loop.carried, *defined_by(loop.inner_steps())]
        self._clear(depth, self._release([value for value in inner if value not in exits]))

    def _kernel(self, statement: Statement) -> Kernel:
        op = statement.op
        kernel: Kernel = statement.attrs[0] if op is GROUP else op.bind(self._xp, statement.attrs)
        if op.in_place:
            kernel = _on_a_copy(kernel, self._xp)
        if not op.foreign and op not in BOOKKEEPING and op is not PART:
            specs = [operand.spec for operand in statement.operands if isinstance(operand, Value)]
            if not all(map(is_concrete, specs)):
                kernel = _checked(kernel, statement)
        return kernel if self._wrap is None else self._wrap(statement, kernel)


def _on_a_copy(kernel: Kernel, xp: Any) -> Kernel:
    return lambda target, *rest: kernel(xp.array(target, order="C"), *rest)


def _checked(kernel: Kernel, statement: Statement) -> Kernel:
    """`kernel` behind its rule, which has not yet seen the operands' whole specs."""
    op, attrs = statement.op, statement.attrs
    tensors = [isinstance(operand, Value) for operand in statement.operands]
    passed: set[tuple[Any, ...]] = set()

    def check_and_run(*operands: Any) -> Array:
        key = tuple([(x.dtype, x.shape) for x in itertools.compress(operands, tensors)])
        if key not in passed:
            op.infer(
                [spec_of(x) if tensor else x for x, tensor in zip(operands, tensors, strict=True)], attrs
            )
            if len(passed) >= _CHECKED_SHAPES:
                passed.clear()
            passed.add(key)
        return kernel(*operands)

    return check_and_run
