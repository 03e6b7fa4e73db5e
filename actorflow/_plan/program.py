"""The form in which a device is given its share of a graph run.

A program is a list of steps that run in order. Each value is defined by one step. A branch is a guard on
steps, so only loops nest. Values do not point back at their steps, so a long chain pickles flat.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from actorflow._ops.spec import AnySpec, Array, Parts, Spec, Unranked
from actorflow._ops.table import Attrs, Op

STORED_BYTES = 4096
"""A constant of this size is sent to a device once, apart from the programs that use it."""

_serials = itertools.count()


class Origin(NamedTuple):
    """The graph node that a step came from."""

    name: str
    type: str

    def __str__(self) -> str:
        return f"node {self.name!r} ({self.type})"


class Items(NamedTuple):
    """What a plan knows of a tensor list or tensor array."""

    element: AnySpec | None
    """What fits every element, or None while there is none."""
    length: int | None = None
    declared: tuple[int | None, ...] | None = None
    """The element shape that it was made with."""


class Value:
    """Something that a program takes in or computes."""

    __slots__ = ("items", "spec")

    def __init__(self, spec: AnySpec, items: Items | None = None) -> None:
        self.spec = spec
        self.items = items

    def __reduce__(self) -> tuple[Any, ...]:
        return Value, (self.spec,)


class Constant(Value):
    """A value that is known when the plan is made. Its array is never changed."""

    __slots__ = ("__weakref__", "array", "serial")

    def __init__(self, array: Array, spec: Spec | None = None) -> None:
        super().__init__(Spec(array.dtype, array.shape) if spec is None else spec)
        self.array = array
        self.serial = next(_serials)

    @property
    def stored(self) -> bool:
        return bool(self.array.nbytes >= STORED_BYTES)

    def __reduce__(self) -> tuple[Any, ...]:
        return Constant, (None if self.stored else self.array, self.spec)


Guard: TypeAlias = tuple[tuple[Value, bool], ...]
"""Boolean scalars and what each must be. They are tested in order: a later one may not exist otherwise."""


@dataclass(slots=True, eq=False)
class Statement:
    """`result = op(*operands, **attrs)`. An operand is a `Value`, a Python scalar or a `Literal`."""

    op: Op
    operands: tuple[Any, ...]
    attrs: Attrs
    result: Value
    origin: Origin
    guard: Guard = ()
    pinned: bool = False
    """It runs though nothing reads its result: it is a check, or a control edge asks for it."""

    def reads(self) -> list[Value]:
        return [x for x in self.operands if isinstance(x, Value)] + _tested(self.guard)

    def defines(self) -> tuple[Value, ...]:
        return (self.result,)


@dataclass(slots=True, eq=False)
class Merge:
    """`result` is the first of `choices` whose own guard holds. One of them does."""

    choices: tuple[tuple[Guard, Value], ...]
    result: Value
    origin: Origin
    guard: Guard = ()

    def reads(self) -> list[Value]:
        return [x for guard, value in self.choices for x in (value, *_tested(guard))] + _tested(self.guard)

    def defines(self) -> tuple[Value, ...]:
        return (self.result,)


@dataclass(slots=True, eq=False)
class Loop:
    """Set `carried` to `initial`. Then repeat: `head`, leave unless `condition`, `body`, take `following`.

    `once` holds the body's invariant steps. It runs before the first `body`, and so not at all in a loop
    of no rounds. Of the values defined inside, only `exits` are seen afterwards.
    """

    carried: tuple[Value, ...]
    initial: tuple[Value, ...]
    head: list[Step]
    condition: Value
    once: list[Step]
    body: list[Step]
    following: tuple[Value, ...]
    exits: tuple[Value, ...]
    origin: Origin
    guard: Guard = ()

    def inner_steps(self) -> list[Step]:
        return [*self.head, *self.once, *self.body]

    def reads(self) -> list[Value]:
        inner = self.inner_steps()
        own = {*self.carried, *defined_by(inner)}
        read = [*self.initial, self.condition, *self.following, *read_by(inner), *_tested(self.guard)]
        return [value for value in read if value not in own]

    def defines(self) -> tuple[Value, ...]:
        return self.exits


Step: TypeAlias = Statement | Merge | Loop


@dataclass(slots=True, eq=False)
class Program:
    """A function of `inputs` that gives the tuple `outputs`."""

    inputs: list[Value]
    steps: list[Step]
    outputs: list[Value]
    stored: list[Constant] = field(default_factory=list)
    """The constants whose arrays are left out of the pickled program."""


def _tested(guard: Guard) -> list[Value]:
    return [value for value, _ in guard]


def read_by(steps: Iterable[Step]) -> list[Value]:
    return [value for step in steps for value in step.reads()]


def defined_by(steps: Iterable[Step]) -> list[Value]:
    return [value for step in steps for value in step.defines()]


def statements_in(steps: Iterable[Step]) -> Iterator[Statement]:
    """The statements among `steps` and inside their loops."""
    for step in steps:
        if isinstance(step, Statement):
            yield step
        elif isinstance(step, Loop):
            yield from statements_in(step.inner_steps())


def is_concrete(spec: AnySpec) -> bool:
    if type(spec) is Parts:
        return all(map(is_concrete, spec.specs))
    return type(spec) is Spec and None not in spec.shape


def widen(first: AnySpec, second: AnySpec) -> AnySpec:
    """The most that can be said of a value that has either spec."""
    dtype = first.dtype if second.dtype is not None and first.dtype == second.dtype else None
    if dtype is None or first.shape is None or second.shape is None or len(first.shape) != len(second.shape):
        return Unranked(dtype)
    return Spec(dtype, tuple(a if a == b else None for a, b in zip(first.shape, second.shape, strict=True)))


def widen_items(first: Items | None, second: Items | None) -> Items | None:
    """The same for what is known of a list. A value that is no list counts as an empty one."""
    if first is None or second is None:
        return first or second
    if first.element is None or second.element is None:
        element = second.element if first.element is None else first.element
    else:
        element = widen(first.element, second.element)
    length = first.length if first.length == second.length else None
    return Items(element, length, first.declared if first.declared == second.declared else None)
