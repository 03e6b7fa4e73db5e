"""Tensors that write down the ops applied to them as statements, and fold those on constants."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from actorflow._array.dispatch import Operand, Place, Scopes, host_array
from actorflow._array.tensor import Tensor
from actorflow._ops.elementwise import COPY
from actorflow._ops.spec import IMMEDIATES, AnySpec, Parts
from actorflow._ops.table import PART, Attrs, Op
from actorflow._plan.constants import Constants
from actorflow._plan.program import (
    Constant,
    Guard,
    Items,
    Origin,
    Statement,
    Step,
    Value,
    is_concrete,
    read_by,
)
from actorflow._tf.registry import OpType
from actorflow.errors import ActorflowError

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray


@functools.lru_cache(1024, typed=True)
def inferred(op: Op, attrs: Attrs, *operands: Any) -> AnySpec:
    """`op.infer`, remembered: a graph asks the same of many nodes, and again when it is planned."""
    return op.infer(operands, attrs)


class UndecidedError(Exception):
    """A lowering asked for what only a run can tell: the contents of `value`, or a size if that is None."""

    def __init__(self, value: Value | None = None) -> None:
        self.value = value


class _FoldedParts(Value):
    __slots__ = ("parts",)

    def __init__(self, parts: tuple[Constant, ...]) -> None:
        super().__init__(Parts(tuple(part.spec for part in parts)))  # type: ignore[misc]
        self.parts = parts


class Recorder(Place):
    """Appends to `steps`. Each new statement gets the current `origin` and `guard`."""

    def __init__(self, constants: Constants) -> None:
        self.constants = constants
        self.steps: list[Step] = []
        self.origin = Origin("", "")
        self.guard: Guard = ()

    def emit(
        self, op: Op, operands: Sequence[Any], attrs: Attrs, spec: AnySpec, items: Items | None = None
    ) -> Value:
        """Record a statement whose result is known to be of `spec`."""
        result = Value(spec, items)
        self.steps.append(Statement(op, tuple(operands), attrs, result, self.origin, self.guard))
        return result

    def record(self, op: Op, operands: Sequence[Any], attrs: Attrs = ()) -> Value:
        """Check an op against its rule, then fold or record it."""
        if op is COPY and isinstance(operands[0], Value):  # a program's values never change
            return operands[0]
        if op is PART and isinstance(operands[0], _FoldedParts):
            return operands[0].parts[attrs[0]]
        spec = inferred(op, attrs, *[x.spec if isinstance(x, Value) else x for x in operands])
        constant = not any(isinstance(x, Value) and type(x) is not Constant for x in operands)
        if constant and op.pure and not op.foreign and self.constants.affords(op, spec, operands):
            with contextlib.suppress(ActorflowError):  # the run reports it, if it gets that far
                if isinstance(spec, Parts):
                    return _FoldedParts(self.constants.fold_parts(op, operands, attrs))
                return self.constants.fold(op, operands, attrs)
        return self.emit(op, operands, attrs, spec)

    def emit_parts(self, op: Op, operands: Sequence[Any], attrs: Attrs, *specs: AnySpec) -> list[Value]:
        """`emit` for an op with several results."""
        whole = self.emit(op, operands, attrs, Parts(specs))  # type: ignore[arg-type]
        return [self.emit(PART, (whole,), (index,), spec) for index, spec in enumerate(specs)]

    def lower(self, op_type: OpType, attrs: Mapping[str, Any], inputs: Sequence[Value]) -> list[Value]:
        """Record a node's lowering. If that raises, with `UndecidedError` for one, nothing is recorded."""
        start = len(self.steps)
        Scopes.enter(self)
        try:
            tensors = op_type.lower(self.origin.name, attrs, [Traced(x, self) for x in inputs], self)
            outputs = [self.value_of(tensor) for tensor in tensors]
        except BaseException:
            del self.steps[start:]
            raise
        finally:
            Scopes.leave(self)
        # What a lowering computes and then ignores can only be a check.
        used = {*outputs, *read_by(self.steps[start:])}
        for step in self.steps[start:]:
            if isinstance(step, Statement) and step.result not in used and step.op is not PART:
                step.pinned = True
        return outputs

    def _create(self, op: Op, operands: tuple[Any, ...], attrs: Attrs) -> Traced:
        values = [x if type(x) in IMMEDIATES else self.value_of(x) for x in operands]
        return Traced(self.record(op, values, attrs), self)

    def tensor(self, value: Value) -> Traced:
        return Traced(value, self)

    def value_of(self, operand: Any) -> Value:
        return (operand if isinstance(operand, Traced) else self._take(operand)).value

    def _take(self, value: Any, dtype: DTypeLike | None = None) -> Traced:
        if isinstance(value, Traced) and (dtype is None or value.dtype == dtype):
            return value
        source = value._to_host() if isinstance(value, Operand) else value
        return Traced(self.constants.intern(host_array(source, dtype)), self)

    def _place(self, name: str | None) -> Place:
        return self


class Traced(Tensor):
    """A program's value behind the tensor interface. What is not known yet raises `UndecidedError`."""

    __slots__ = ("_recorder", "value")

    def __init__(self, value: Value, recorder: Recorder) -> None:
        self.value = value
        self._recorder = recorder

    @property
    def _spec(self) -> AnySpec:
        return self.value.spec

    def _settled_spec(self) -> AnySpec:
        if not is_concrete(self.value.spec):
            raise UndecidedError
        return self.value.spec

    @property
    def device(self) -> Recorder:
        return self._recorder

    def _apply(self, op: Op, operands: tuple[Any, ...], attrs: Attrs) -> Tensor:
        return self._recorder._create(op, operands, attrs)

    def _to_host(self) -> NDArray[Any]:
        if not isinstance(self.value, Constant):
            raise UndecidedError(self.value)
        return np.array(self.value.array)
