"""What lives on a device from one op to the next: variables and resources."""

from __future__ import annotations

import threading
from collections.abc import Callable, Generator, Mapping, Sequence
from typing import Any, NoReturn, Self

from actorflow._array.dispatch import Place, place_of
from actorflow._array.tensor import Tensor
from actorflow._eager.tensor import Device, EagerTensor, Handle, submit, wrap
from actorflow._engine.lane import Value
from actorflow._invalid import InvalidTypeError
from actorflow._ops.engine import ASSIGN, ASSIGN_ADD, ASSIGN_SUB, READ
from actorflow._ops.foreign import BUILD
from actorflow._ops.spec import Spec
from actorflow._ops.table import Attrs, Op
from actorflow._wire import protocol


def _atomic(operator: Callable[[Tensor, Any], Tensor]) -> Any:
    """An in-place operator that no other update can come into the middle of."""

    def atomic(variable: Variable, other: Any) -> Tensor:
        with variable._updating:
            return operator(variable, other)

    return atomic


class Variable(EagerTensor):
    """A tensor of fixed shape and dtype that many threads and tasks may update.

    Updates are atomic and take effect in the order of submission. One that fails or is cancelled leaves
    the value as it was. If the device restarts, the variable is unavailable until it is assigned.
    `v[i] += x` and `out=v` are a read and then an update, so another thread's may come between.
    """

    __slots__ = ("_updating",)

    def __init__(self, initial: Any, device: Place | str | None = None) -> None:
        if isinstance(initial, EagerTensor) and not isinstance(device, Place):
            device = initial.device if device is None else initial.device._place(device)
        place = place_of(device)
        if not isinstance(place, Device):
            raise InvalidTypeError("af.Variable lives in an eager session; in a graph use graph.variable()")
        tensor = place._take(initial)
        tensor._settled_spec()
        self._session, self._value = tensor._session, tensor._value
        self._updating = threading.RLock()

    def read(self) -> EagerTensor:
        """The value after the updates submitted so far. Later ones do not change it."""
        return submit(self, READ, (self,), ())  # type: ignore[no-any-return]

    def assign(self, value: Any) -> EagerTensor:
        """Replace the value. Returns the new one, which carries the error if the update fails."""
        return self._change(ASSIGN, (value,), (self._spec,))

    def assign_add(self, amount: Any) -> EagerTensor:
        """Add `amount`, and return the new value as `assign` does."""
        return self._change(ASSIGN_ADD, (self, amount), ())

    def assign_sub(self, amount: Any) -> EagerTensor:
        """Subtract `amount`, and return the new value as `assign` does."""
        return self._change(ASSIGN_SUB, (self, amount), ())

    def __iadd__(self, amount: Any) -> Self:  # type: ignore[misc]
        self.assign_add(amount)
        return self

    def __isub__(self, amount: Any) -> Self:  # type: ignore[misc]
        self.assign_sub(amount)
        return self

    __imul__ = _atomic(Tensor.__imul__)
    __itruediv__ = _atomic(Tensor.__itruediv__)
    __ifloordiv__ = _atomic(Tensor.__ifloordiv__)
    __imod__ = _atomic(Tensor.__imod__)
    __ipow__ = _atomic(Tensor.__ipow__)
    __imatmul__ = _atomic(Tensor.__imatmul__)
    __iand__ = _atomic(Tensor.__iand__)
    __ior__ = _atomic(Tensor.__ior__)
    __ixor__ = _atomic(Tensor.__ixor__)
    __ilshift__ = _atomic(Tensor.__ilshift__)
    __irshift__ = _atomic(Tensor.__irshift__)

    def cancel(self) -> bool:
        """A variable has no op of its own, so this does nothing. Cancel what an update returned."""
        return False

    def _change(self, op: Op, operands: tuple[Any, ...], attrs: Attrs) -> EagerTensor:
        assert isinstance(self._spec, Spec)
        with self._updating:
            value = self._overwrite(op, operands, attrs, self.device._target, survives_failure=True)
        self._session._finish(value)
        return wrap(self._session, value)

    def _assign(self, value: Tensor) -> None:
        self.assign(value)

    def _update(self, op: Op, operands: tuple[Any, ...], attrs: Attrs) -> None:
        self._change(op, operands, attrs)

    def __repr__(self) -> str:
        return super().__repr__().replace("Tensor", "Variable", 1)


class Resource(Handle):
    """A Python object that lives on a device. A kernel that is given this handle gets the object.

    Kernels that use it run one at a time, in the order of submission. The object is freed with its last
    handle. After the device restarts, the factory builds it again for its next use, unless it was
    given tensors of that device, which are gone.
    """

    __slots__ = ("__weakref__", "_device", "_name", "_operands", "_session", "_value")

    _anchors = True

    def __init__(
        self, device: Device, factory: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> None:
        from actorflow._array.pickling import name_of, pack_call

        self._session, self._device, self._name = device._session, device, name_of(factory)
        self._operands = tuple(map(_snapshot, pack_call(factory, args, kwargs)))
        self._value = self._build()

    def _build(self) -> Value:
        return self._device._create(BUILD, self._operands, (self._name,))._value

    def _current(self) -> Value:
        if self._value.id <= self._value.kind.lane.lost_through and not self._session._engine.closing:
            with _rebuilding:
                if self._value.id <= self._value.kind.lane.lost_through:
                    self._value = self._build()
        return self._value

    def __await__(self) -> Generator[Any, None, Self]:
        """Wait until the object is built, and raise the factory's error if it was not."""
        yield from self._session._engine.fetch_async(self._current(), protocol.OUTCOME).__await__()
        return self

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(
            f"a Resource is only a handle, and has no attribute {name!r}; pass it to a kernel, which gets "
            f"the object: af.kernel(lambda model, x: model.{name}(x))(resource, x)"
        )

    def __repr__(self) -> str:
        return f"<Resource {self._name} on {self._device}>"


_rebuilding = threading.RLock()


def _snapshot(operand: Any) -> Any:
    """What a rebuild needs of one operand, safe from later writes."""
    if isinstance(operand, EagerTensor):
        return wrap(operand._session, operand._current())
    return operand.copy() if hasattr(operand, "copy") else operand
