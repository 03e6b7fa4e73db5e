"""Nodes whose lowering needs a size or a value that only the run can tell."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from actorflow._array.dispatch import Scopes
from actorflow._array.host import Host, HostTensor
from actorflow._ops.spec import Array, Spec
from actorflow._plan.compiler import Compiled
from actorflow._plan.constants import Constants
from actorflow._plan.optimiser import optimise
from actorflow._plan.program import STORED_BYTES, Constant, Origin, Program, Value
from actorflow._plan.recorder import Recorder, UndecidedError
from actorflow._tf.registry import OpType

_CACHED_FORMS = 256
_PLAIN_ATTRS = (int, float, str, np.dtype)

_Form = Callable[..., tuple[Array, ...]]


class Deferred:
    """Lowers one node on its device. Inputs that come again get a small program of their own.

    `fixed` tells which inputs are the same in every call.
    """

    def __init__(self, op_type: OpType, name: str, attrs: Mapping[str, Any], fixed: Sequence[bool]) -> None:
        self.type, self.stateful = op_type.name, op_type.stateful
        self._op_type = op_type
        self._name = name
        self._attrs = dict(attrs)
        self._fixed = tuple(fixed)
        self._varying = [index for index, same in enumerate(fixed) if not same]
        self._asked_for: tuple[int, ...] = ()  # the inputs whose contents the lowering reads
        self._forms: dict[Hashable, _Form | None] = {}
        self._known: dict[int, Constant] = {}
        self._constants: Constants | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Deferred, (self._op_type, self._name, self._attrs, self._fixed)

    def likeness(self) -> Hashable:
        """What is equal for nodes that give the same outputs for the same inputs."""
        plain = all(isinstance(value, _PLAIN_ATTRS) for value in self._attrs.values())
        return (self.type, repr(sorted(self._attrs.items()))) if plain and not self.stateful else self

    def __call__(self, xp: Any, inputs: Sequence[Array]) -> Array:
        """The node's one output, or the tuple of its outputs."""
        key = self._key(inputs)
        form = self._forms.get(key)
        if form is None:
            form = self._new_form(xp, key, inputs)
        outputs = form(*inputs)
        return outputs[0] if len(outputs) == 1 else outputs

    def _key(self, inputs: Sequence[Array]) -> Hashable:
        specs = [(inputs[index].dtype, inputs[index].shape) for index in self._varying]
        return (*specs, *[(index, inputs[index].tobytes()) for index in self._asked_for])

    def _new_form(self, xp: Any, key: Hashable, inputs: Sequence[Array]) -> _Form:
        if key not in self._forms:  # compiling costs more than a call, and many inputs never return
            if len(self._forms) >= _CACHED_FORMS:
                self._forms.clear()
            self._forms[key] = None
            return self._interpreted(xp)
        while True:
            values = [self._value_of(index, array) for index, array in enumerate(inputs)]
            asked_for = self._asked_for
            try:
                form = self._compiled(xp, values)
                break
            except UndecidedError as undecided:
                index = values.index(undecided.value) if undecided.value in values else None
                if index is None or inputs[index].nbytes >= STORED_BYTES:
                    form = self._interpreted(xp)
                    break
                self._asked_for = tuple(sorted({*asked_for, index}))
        self._forms[self._key(inputs)] = form
        return form

    def _value_of(self, index: int, array: Array) -> Value:
        if self._fixed[index]:
            if index not in self._known:
                self._known[index] = Constant(on_host(array))
            return self._known[index]
        return (
            Constant(on_host(array).copy())
            if index in self._asked_for
            else Value(Spec(array.dtype, array.shape))
        )

    def _compiled(self, xp: Any, values: list[Value]) -> _Form:
        self._constants = self._constants or Constants()
        recorder = Recorder(self._constants)
        recorder.origin = Origin(self._name, self._op_type.name)
        outputs = recorder.lower(self._op_type, self._attrs, values)
        inputs = [Value(value.spec) if type(value) is Constant else value for value in values]
        program = Program(inputs, recorder.steps, outputs)
        optimise(program, self._constants)
        return Compiled(program, xp).call

    def _interpreted(self, xp: Any) -> _Form:
        host = Host(xp)

        def lower(*inputs: Array) -> tuple[Array, ...]:
            Scopes.enter(host)
            try:
                tensors = [HostTensor(array, host) for array in inputs]
                outputs = self._op_type.lower(self._name, self._attrs, tensors, host)
            finally:
                Scopes.leave(host)
            return tuple(map(host._value_of, outputs))

        return lower


def on_host(array: Array) -> np.ndarray[Any, Any]:
    """A NumPy or CuPy array as a NumPy one, which may share its memory."""
    return np.asarray(array.get() if hasattr(array, "get") else array)
