"""One sweep over a program, in which rules replace statements and repeated ones are merged."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from actorflow._ops.plan import KEEP, LOWERED
from actorflow._ops.spec import AnySpec, Array, Spec
from actorflow._ops.table import Attrs, Op
from actorflow._plan.constants import Constants, key_of
from actorflow._plan.passes import drop_unused
from actorflow._plan.program import Constant, Guard, Items, Loop, Merge, Program, Statement, Step, Value
from actorflow._plan.recorder import Recorder

Rule: TypeAlias = Callable[["Rewriter", Statement], Value | None]
"""Gives a value to stand for the statement's result, and records what that needs; or else None."""


class Substitution(dict[Value, Value]):
    """What stands for each value that has been replaced."""

    def of(self, operands: Iterable[Any]) -> tuple[Any, ...]:
        return tuple([self.get(x, x) if isinstance(x, Value) else x for x in operands])

    def in_guard(self, guard: Guard) -> Guard:
        return tuple([(self.get(value, value), wanted) for value, wanted in guard])

    def applied(self, step: Step) -> Step:
        """`step` as it reads the replacements. The original is left as it is."""
        guard = step.guard and self.in_guard(step.guard)
        if isinstance(step, Statement):
            operands = self.of(step.operands)
            return Statement(step.op, operands, step.attrs, step.result, step.origin, guard, step.pinned)
        if isinstance(step, Merge):
            choices = tuple((self.in_guard(own), self.get(value, value)) for own, value in step.choices)
            return Merge(choices, step.result, step.origin, guard)
        head, once, body = (list(map(self.applied, part)) for part in (step.head, step.once, step.body))
        return self.around(step, head, once, body)

    def around(self, loop: Loop, head: list[Step], once: list[Step], body: list[Step]) -> Loop:
        return dataclasses.replace(
            loop,
            initial=self.of(loop.initial),
            head=head,
            condition=self.get(loop.condition, loop.condition),
            once=once,
            body=body,
            following=self.of(loop.following),
            guard=self.in_guard(loop.guard),
        )


class Rewriter(Recorder):
    def __init__(self, constants: Constants, rules: Sequence[Rule]) -> None:
        super().__init__(constants)
        self.uses: Counter[Value] = Counter()
        """How often each value is read. A replaced statement still counts, so this may be too high."""
        self._rules = rules
        self._replaced = Substitution()
        self._exits: set[Value] = set()
        self._producers: dict[Value, Statement] = {}
        self._computed: dict[Hashable, Value] = {}

    def producer(self, operand: Any, *ops: Op) -> Statement | None:
        """The statement of this block that computes `operand`, if it is one of `ops`."""
        statement = self._producers.get(operand) if type(operand) is Value else None
        return statement if statement is not None and statement.op in ops else None

    def sole_producer(self, operand: Any, *ops: Op) -> Statement | None:
        """The same, unless something else reads `operand`, so that the statement would have to stay."""
        statement = self.producer(operand, *ops)
        return statement if statement is not None and self.uses[operand] == 1 else None

    def constant(self, array: Array, like: Value) -> Constant:
        return self.constants.intern(np.asarray(array, like.spec.dtype))

    def emit(
        self, op: Op, operands: Sequence[Any], attrs: Attrs, spec: AnySpec, items: Items | None = None
    ) -> Value:
        statement = Statement(op, tuple(operands), attrs, Value(spec, items), self.origin, self.guard)
        result = self._keep(statement)
        if result is statement.result:
            self.uses.update(statement.reads())
        return result

    def sweep(self, program: Program) -> None:
        self.uses.update(program.outputs)
        self._count(program.steps)
        program.steps = self._block(program.steps)
        program.outputs[:] = self._replaced.of(program.outputs)

    def _count(self, steps: Iterable[Step]) -> None:
        read: list[Value] = []
        for step in steps:
            if isinstance(step, Loop):
                read += [*step.initial, step.condition, *step.following, *step.exits, *dict(step.guard)]
                self._exits.update(step.exits)
                self._count(step.inner_steps())
            else:
                read += step.reads()
        self.uses.update(read)

    def _block(self, steps: Iterable[Step], carried: Sequence[Value] = ()) -> list[Step]:
        outer = self.steps, self._producers, self._computed
        self.steps, self._producers, self._computed = [], {}, {}
        for step in steps:
            if isinstance(step, Loop):
                parts = [self._block(part, step.carried) for part in (step.head, step.once, step.body)]
                self.steps.append(self._replaced.around(step, *parts))
            elif not isinstance(step := self._replaced.applied(step), Statement):
                self.steps.append(step)
            elif step.op is not KEEP or any(
                type(x) is not Constant and x not in carried for x in step.operands
            ):
                self._visit(step)
        block = self.steps
        self.steps, self._producers, self._computed = outer
        return block

    def _visit(self, statement: Statement) -> None:
        old = statement.result
        if statement.pinned or old in self._exits:
            self.steps.append(statement)
            return
        for rule in self._rules:
            self.origin, self.guard = statement.origin, statement.guard
            if (new := rule(self, statement)) is not None:
                break
        else:
            new = self._keep(statement)
        if new is not old:
            self._replaced[old] = new
            self.uses[new] += self.uses[old]

    def _keep(self, statement: Statement) -> Value:
        """Append `statement`, unless an earlier one has the same result."""
        op, result = statement.op, statement.result
        if op is LOWERED or (op.pure and not op.foreign):
            attrs = statement.attrs[0].likeness() if op is LOWERED else statement.attrs
            operands = [
                x if isinstance(x, Value) and type(x) is not Constant else key_of(x)
                for x in statement.operands
            ]
            earlier = self._computed.setdefault((op, attrs, statement.guard, *operands), result)
            if earlier is not result:
                return earlier
        self.steps.append(statement)
        self._producers[result] = statement
        return result


def rewrite(program: Program, constants: Constants, rules: Sequence[Rule]) -> None:
    """Offer each statement to the rules in turn, and drop what is then unused."""
    Rewriter(constants, rules).sweep(program)
    program.steps = drop_unused(program.steps, program.outputs)


def is_float(operand: Any) -> bool:
    """Whether `operand` is a value of known rank in single or double precision."""
    return isinstance(operand, Value) and type(operand.spec) is Spec and operand.spec.dtype.char in "fd"


def shape_of(value: Value) -> tuple[Any, ...]:
    """The shape of a value whose rank is known."""
    assert value.spec.shape is not None
    return value.spec.shape


def known(operand: Any) -> Array | None:
    """The contents of a constant or of a real Python scalar."""
    if type(operand) is Constant:
        return operand.array
    return np.asarray(operand) if type(operand) in (int, float) else None


def equals(operand: Any, number: float) -> bool:
    array = known(operand)
    return array is not None and array.size == 1 and bool(array.item() == number)


def with_constant(statement: Statement, *, commutes: bool = True) -> tuple[Value, Array] | None:
    """The float operand of a binary statement, whose spec is the result's too, and its constant one."""
    pairs = [statement.operands, statement.operands[::-1]] if commutes else [statement.operands]
    for x, other in pairs:
        array = known(other)
        if array is None or not is_float(x) or not is_float(statement.result):
            continue
        if x.spec == statement.result.spec:
            return x, array
    return None
