"""Eager tensors and devices, and `submit`: the one way that an eager op reaches a device.

A tensor is a handle on an immutable value. Writing to it makes the handle point at a new value, so the
ops submitted before keep the old one.
"""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Generator
from typing import TYPE_CHECKING, Any

import numpy as np

from actorflow._array.dispatch import Operand, Place, host_array
from actorflow._array.tensor import Tensor
from actorflow._eager.context import Context, Target
from actorflow._eager.views import Derivation, Window, locate
from actorflow._engine import waiting
from actorflow._engine.engine import deadline_after
from actorflow._engine.lane import Lane, Value
from actorflow._invalid import InvalidTypeError
from actorflow._ops.engine import READ, READ_VIEW, WRITE_VIEW
from actorflow._ops.spec import IMMEDIATES, AnySpec, Literal, Spec
from actorflow._ops.table import Attrs, Op
from actorflow._wire import protocol
from actorflow.errors import ActorflowError, InvalidArgumentError

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

_LONGEST_DERIVATION = 16
_SHOWN_ELEMENTS = 1000
_DISPLAY_SECONDS = 2.0
_FREE_CALL_BYTES = 2048  # pickled calls up to this size are bounded well enough by the limit on ops


def submit(
    source: Any,
    op: Op,
    operands: tuple[Any, ...],
    attrs: Attrs,
    target: Target | None = None,
    wait: bool = True,
) -> Any:
    """Queue `op` on `target`, or else where `source`, its first tensor, lives. Returns its tensor.

    This runs for every op, so all that can be decided from the operands' kinds is cached as a route.
    """
    session: Context = source._session
    key: tuple[Any, ...] = (op, attrs, target)
    instruction = [0, 0]
    inputs = []  # also keeps each value alive until the op is queued, whatever other threads assign
    for operand in operands:
        kind = type(operand)
        if kind is EagerTensor:
            operand = operand._value
        elif kind in IMMEDIATES:
            # An int's range decides whether NumPy accepts it, so that is part of the key.
            if kind is int:
                key += (operand.bit_length() if operand >= 0 else ~(~operand).bit_length(),)
            else:
                key += (kind,)
            instruction.append(operand[:] if kind is Literal else operand)
            inputs.append(operand)
            continue
        elif isinstance(operand, Operand) and not isinstance(operand, Handle):
            return operand._apply(op, operands, attrs)  # a graph's tensor takes eager ones as constants
        elif kind is not Value:
            operand = _value_of(
                operand, op, session, source._current().kind.lane if target is None else target.lane
            )
        key += (operand.kind,)
        instruction.append(operand.id)
        inputs.append(operand)

    route = session._routes.get(key)
    if route is None:
        lane, pool = (source._current().kind.lane, None) if target is None else target
        if any(type(value) is Value and value.kind.lane is not lane for value in inputs):
            op.infer([x.kind.spec if type(x) is Value else x for x in inputs], attrs)  # before anything moves
            return submit(
                source, op, tuple(session._gather(op, inputs, lane)), attrs, Target(lane, pool), wait
            )
        route = session._routes[key] = session._route(op, inputs, attrs, lane, pool)

    lane = route.lane
    if lane.last >= lane.attention:
        session._engine.admit(lane)
    instruction[0] = route.code
    value = lane.emit(instruction, route.kind)
    if session._asynchronous is not True and wait:
        session._finish(value)
    if not route.is_plain:
        if route.is_heavy:
            lane.flush_if_idle()
        if op.foreign and type(operands[0]) is Literal and len(operands[0][0] or b"") > _FREE_CALL_BYTES:
            session._engine.charge(value, len(operands[0][0]))
        if session._config.log_device_placement:
            session._log_placement(op, attrs, lane)
        if route.is_view and isinstance(operands[0], EagerTensor):
            return View(operands[0], (op, inputs[1:], attrs), value)
    tensor = EagerTensor()
    tensor._session = session
    tensor._value = value
    return tensor


def _value_of(operand: Any, op: Op, session: Context, lane: Lane) -> Value:
    if not isinstance(operand, Handle):
        return session._engine.put(lane, host_array(operand))
    value = operand._current()
    if operand._anchors and value.kind.lane is not lane and operand._session is session:
        raise InvalidArgumentError(
            f"{op.name}: it runs on {lane.name}, but a resource is fixed on {value.kind.lane.name}"
        )
    return value


def wrap(session: Context, value: Value) -> EagerTensor:
    tensor = EagerTensor()
    tensor._session, tensor._value = session, value
    return tensor


class Handle(Operand):
    """Something that stands for a value on a device."""

    __slots__ = ()

    _session: Context
    _apply = submit

    def _current(self) -> Value:
        raise NotImplementedError

    @property
    def _spec(self) -> AnySpec:
        return self._current().kind.spec

    @property
    def device(self) -> Device:
        return Device(self._session, Target(self._current().kind.lane))

    @property
    def ready(self) -> bool:
        """Whether it has been computed or has failed, as far as its device has reported. Never waits."""
        value = self._current()
        lane = value.kind.lane
        if not lane.is_settled(value.id):
            self._session._engine.flush()
            lane.refresh()
        return lane.is_settled(value.id)

    def __reduce__(self) -> Any:
        raise InvalidTypeError("a handle means nothing outside its session; pickle tensor.numpy() instead")


class EagerTensor(Handle, Tensor):
    """A tensor of an eager session. Its shape and dtype are known before its value is."""

    __slots__ = ("__weakref__", "_session", "_value", "_written")

    _mutable = True
    _value: Value
    _written: int  # when it was last written in place. Unset if never

    def _current(self) -> Value:
        return self._value

    @property
    def _spec(self) -> AnySpec:
        return self._value.kind.spec

    def _settled_spec(self) -> AnySpec:
        value = self._value
        spec = value.kind.spec
        if type(spec) is not Spec or None in spec.shape:
            self._session._engine.fetch(value, protocol.SPEC, self._session._deadline())
        return value.kind.spec

    def numpy(self, timeout: float | None = None) -> NDArray[Any]:
        """Wait for the value, and return it as a writable array that the caller owns.

        Raises the error of the op, or of one that it depends on. After `timeout` seconds it raises
        `DeadlineExceededError`; that cancels nothing, and the tensor can be read again.
        """
        session = self._session
        return session._engine.fetch(self._current(), protocol.VALUE, session._deadline(timeout))  # type: ignore[no-any-return]

    _to_host = numpy

    async def numpy_async(self, timeout: float | None = None) -> NDArray[Any]:
        """`numpy` for trio and asyncio, and what `await tensor` does. Cancelling it cancels no work."""
        session = self._session
        return await session._engine.fetch_async(self._current(), protocol.VALUE, session._deadline(timeout))  # type: ignore[no-any-return]

    def __await__(self) -> Generator[Any, None, NDArray[Any]]:
        return self.numpy_async().__await__()

    def cancel(self) -> bool:
        """Cancel this tensor's op, those that depend on it, and those that only it needed.

        They fail with `CancelledError`. Returns False, and does nothing, if the tensor is ready. An op
        that the device finished just before it heard has had its effects, though its tensor fails too.
        """
        value = self._current()
        value.kind.lane.refresh()
        return self._session._engine.cancel(value)

    def __repr__(self) -> str:
        value = self._current()
        spec, lane = value.kind.spec, value.kind.lane
        state = "not ready"
        if self._session._engine.closed:
            state = "closed"
        elif self.ready:
            state = "ready"
            if failure := lane.failures.get(value.id, lane.loss if value.id <= lane.lost_through else None):
                state = f"failed: {failure.summary}"
            elif isinstance(spec, Spec) and (spec.size or 0) <= _SHOWN_ELEMENTS and not lane.queued_ops:
                state = _preview(self)
        return f"<Tensor {spec} on {lane.name}{chr(10) if chr(10) in state else ' '}{state}>"

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """IPython's display waits a little, or a notebook would show every new tensor as not ready."""
        with contextlib.suppress(Exception):  # `repr` tells of it
            self._session._engine.fetch(self._current(), protocol.SPEC, deadline_after(_DISPLAY_SECONDS))
        printer.text(repr(self))

    def _assign(self, value: Tensor) -> None:
        self._replace(self._as_local(value))

    def _as_local(self, value: Any) -> Value:
        """The value of `value` on this tensor's device."""
        lane = self._value.kind.lane
        if type(value) is EagerTensor and value._value.kind.lane is lane:
            return value._value
        return self._session._gather(READ, [_value_of(value, READ, self._session, lane)], lane)[0]  # type: ignore[no-any-return]

    def _replace(self, value: Value) -> None:
        session = self._session
        with session._engine.lock:
            self._written = session._writes = session._writes + 1
            self._value = value

    def _update(self, op: Op, operands: tuple[Any, ...], attrs: Attrs) -> None:
        # An error that is raised at this line leaves the tensor as it was, as in NumPy.
        session = self._session
        session._finish(
            self._overwrite(op, operands, attrs, None, survives_failure=session._is_synchronous())
        )

    def _overwrite(
        self,
        op: Op,
        operands: tuple[Any, ...],
        attrs: Attrs,
        target: Target | None,
        *,
        survives_failure: bool,
    ) -> Value:
        """Does not wait, so that the device sees the old value freed and can reuse its buffer."""
        result = submit(self, op, operands, attrs, target, False)
        if not isinstance(result, EagerTensor):
            raise InvalidTypeError("an eager tensor cannot be assigned a graph's tensor")
        value = result._value
        self._replace(self._session._engine.either(value, self._value) if survives_failure else value)
        return value


def _preview(tensor: EagerTensor) -> str:
    try:
        return str(tensor.numpy(timeout=0.25))
    except ActorflowError:
        return "ready"


class View(EagerTensor):
    """A tensor that NumPy would have made a view. It sees its base's writes, and its base sees its own.

    Until one of them is written, it only remembers how it was derived. Then it works out its window on
    the base, and from there on reads and writes through that. This needs the base's shape, so it waits
    for a base that is the result of a kernel with no declared shape, and for an index that is a tensor.
    """

    __slots__ = ("_checked", "_depth", "_derivation", "_parent", "_window")

    def __init__(self, parent: EagerTensor, derivation: Derivation, value: Value) -> None:
        self._session = session = parent._session
        self._value = value
        self._checked = session._writes
        self._parent: EagerTensor | None = parent  # None once it turns out to be a copy
        self._derivation: Derivation | None = derivation  # None once `_window` is known
        self._window: Window | None = None
        self._depth: int = getattr(parent, "_depth", 0) + 1
        if (
            self._depth > _LONGEST_DERIVATION
            and type(spec := value.kind.spec) is Spec
            and None not in spec.shape
        ):
            self._locate()  # or a loop of `x = x[1:]` would keep every step alive

    def _ancestors(self) -> Generator[EagerTensor, None, None]:
        tensor: EagerTensor | None = self._parent
        while tensor is not None:
            yield tensor
            tensor = getattr(tensor, "_parent", None)

    def _locate(self) -> None:
        """Make `_parent` the base itself, and `_window` the place in it."""
        line = itertools.takewhile(
            lambda view: getattr(view, "_derivation", None), (self, *self._ancestors())
        )
        for view in reversed(list(line)):
            assert isinstance(view, View) and view._parent is not None and view._derivation is not None
            base, outer = view._parent, None
            if isinstance(base, View) and base._parent is not None:
                outer, base = base._window, base._parent
            spec = EagerTensor._settled_spec(base)
            assert isinstance(spec, Spec)
            view._window = locate(spec, outer, view._derivation, self._session._engine.fetch)
            view._parent, view._derivation, view._depth = base if view._window else None, None, 1

    def _is_copy(self) -> bool:
        self._locate()
        return self._parent is None and self.size > 0

    def _current(self) -> Value:
        now = self._session._writes
        if self._checked != now:
            if any(getattr(tensor, "_written", 0) > self._checked for tensor in self._ancestors()):
                self._locate()
                base = self._parent
                if base is not None and self._window and getattr(base, "_written", 0) > self._checked:
                    operands = (base, Literal((self._window.offset,)))
                    self._value = submit(
                        base, READ_VIEW, operands, (self._window.layout,), None, False
                    )._value
            self._checked = now
        return self._value

    def _assign(self, value: Tensor) -> None:
        self._locate()
        base, window = self._parent, self._window
        if base is None or window is None:
            return super()._assign(value)
        if not window.writeable:
            raise InvalidArgumentError(
                "this tensor is a read-only view, as a broadcast is; write to a .copy()"
            )
        # Letting go of the old value first leaves the base's buffer unshared.
        self._value, self._checked = self._as_local(value), -1
        base._update(WRITE_VIEW, (base, self._value, Literal((window.offset,))), (window.layout,))
        self._checked = self._session._writes
        return None

    def _update(self, op: Op, operands: tuple[Any, ...], attrs: Attrs) -> None:
        self._locate()
        if self._parent is None:
            return super()._update(op, operands, attrs)
        return self._assign(self._apply(op, operands, attrs))


class Device(Place):
    """One of a session's devices: an actor process, started on first use."""

    __slots__ = ("_session", "_target")

    def __init__(self, session: Context, target: Target) -> None:
        self._session, self._target = session, target

    @property
    def name(self) -> str:
        """The full TensorFlow form: `/job:localhost/replica:0/task:0/device:CPU:0`."""
        return str(self._session._names[self._target.lane])

    @property
    def pid(self) -> int | None:
        """The actor's process id, or None if it has not started."""
        link = self._target.lane.link
        return None if link is None else link.pid

    def restart(self) -> None:
        """Kill the actor, whatever it is doing, and start another. Its tensors become unavailable."""
        self._session._engine.restart(self._target.lane)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Device) and other._target.lane is self._target.lane

    def __hash__(self) -> int:
        return hash(self._target.lane)

    def __str__(self) -> str:
        return self._target.lane.name

    def __repr__(self) -> str:
        return f"<Device {self}>"

    def _create(self, op: Op, operands: tuple[Any, ...], attrs: Attrs) -> EagerTensor:
        return submit(self, op, operands, attrs, self._target)  # type: ignore[no-any-return]

    def _take(self, value: Any, dtype: DTypeLike | None = None) -> EagerTensor:
        session, lane = self._session, self._target.lane
        if isinstance(value, EagerTensor) and value._session is session:
            held = (value if dtype is None else value.astype(dtype, copy=False))._current()  # type: ignore[attr-defined]
            if held.kind.lane is lane:
                return wrap(session, held).copy()  # type: ignore[return-value]
            taken = session._engine.move(held, lane)
        else:
            taken = session._engine.put(lane, host_array(value, dtype))
        if session._asynchronous is not True:
            session._finish(taken)
        return wrap(session, taken)

    async def _take_async(self, value: Any, dtype: DTypeLike | None = None) -> EagerTensor:
        session, lane = self._session, self._target.lane
        if isinstance(value, EagerTensor) and value._session is session:
            await waiting.checkpoint()
            for involved in (value._current().kind.lane, lane):
                await session._engine.admit_async(
                    involved, value._spec.nbytes or 0 if type(value._spec) is Spec else 0
                )
            return self._take(value, dtype)
        if isinstance(value, EagerTensor):
            value = await value
        if (
            isinstance(value, np.ndarray)
            and value.size > 1 << 18
            and (dtype is not None or not value.dtype.isnative)
        ):
            array = await waiting.in_thread(lambda: host_array(value, dtype))
        else:
            array = host_array(value, dtype)
        taken = await session._engine.put_async(lane, array)
        if session._asynchronous is False:
            await session._engine.fetch_async(taken, protocol.OUTCOME, session._deadline())
        return wrap(session, taken)

    def _place(self, name: str | None) -> Device:
        return Device(self._session, Target(self._session._lane(name)))

    def _idlest(self) -> Device:
        names = self._session._names
        kind = names[self._target.lane].type
        lanes = [lane for lane, name in names.items() if name.type == kind]
        if len(lanes) == 1:
            return self
        for lane in lanes:
            if lane.queued_ops:
                lane.refresh()
        return Device(
            self._session, Target(min(lanes, key=lambda lane: (bool(lane.site.outage), lane.queued_ops)))
        )
