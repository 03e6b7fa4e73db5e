"""`EagerSession`: the devices, and the life of their actors."""

from __future__ import annotations

import contextlib
import functools
import os
import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, fields
from types import TracebackType
from typing import TYPE_CHECKING, Any, ClassVar, Self

from actorflow._array.dispatch import Place, Scopes
from actorflow._eager.context import Context, Target
from actorflow._eager.options import BaseOptions
from actorflow._eager.state import Resource
from actorflow._eager.tensor import Device, EagerTensor
from actorflow._eager.trace import Trace
from actorflow._engine.lane import Lane
from actorflow._engine.scheduler import Waiter
from actorflow._invalid import InvalidTypeError
from actorflow._wire import protocol
from actorflow.errors import FailedPreconditionError, InvalidArgumentError

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

    from actorflow._graph.builder import EagerBuilder, OperationBuilder


@dataclass(frozen=True)
class Statistics:
    """What the actors last reported. Resources count as tensors, but their memory is not known."""

    live_tensors: int
    live_bytes: int
    queued_ops: int
    devices: Mapping[str, Statistics]
    """The same for each device, by its short name."""


class EagerSession(Context):
    """Runs ops as they are called, on device processes. Threads and event loops may share it.

    It takes the fields of `Options` as keywords. Use it in `with` or `async with`, which makes it the
    session of functions like `af.zeros` and closes it at the end.
    """

    @dataclass(frozen=True, kw_only=True)
    class Options(BaseOptions):
        """The settings of a session."""

        def build(self) -> EagerSession:
            return EagerSession(**{field.name: getattr(self, field.name) for field in fields(self)})

    _default: ClassVar[EagerSession | None] = None
    _default_lock: ClassVar[threading.RLock] = threading.RLock()

    def __init__(self, **options: Any) -> None:
        known = [field.name for field in fields(self.Options)]
        if unknown := [name for name in options if name not in known]:
            raise InvalidTypeError(f"EagerSession has no option {unknown[0]!r}, only {', '.join(known)}")
        self.options = self.Options(**options)
        super().__init__(self.options)
        self._is_tracing = False

    @classmethod
    def get_default(cls) -> EagerSession:
        """The process-wide session, made with default options if there is none yet."""
        with cls._default_lock:
            return EagerSession._default or cls.init_default()

    @classmethod
    def init_default(cls, options: Options | None = None) -> EagerSession:
        """Make the process-wide session. Raises `FailedPreconditionError` if it exists."""
        with cls._default_lock:
            if EagerSession._default is not None:
                raise FailedPreconditionError("the default session exists; call init_default before any op")
            session = EagerSession._default = (options or cls.Options()).build()
            return session

    @contextlib.contextmanager
    def as_default(self) -> Iterator[Self]:
        """Make this the session of functions like `af.zeros`, without closing it afterwards."""
        Scopes.enter(self)
        try:
            yield self
        finally:
            Scopes.leave(self)

    # Devices

    @property
    def devices(self) -> tuple[Device, ...]:
        """The first is the default."""
        self._find_devices()
        return tuple(Device(self, Target(lane)) for lane in self._engine.lanes)

    def _place(self, name: Place | str | None) -> Device:
        if not isinstance(name, Place):
            return Device(self, Target(self._lane(name)))
        if not isinstance(name, Device) or name._session is not self:
            raise InvalidArgumentError(f"{name!r} does not belong to this session")
        return name

    def start(self) -> None:
        """Start every actor, and wait until each is up, so that no later op pays for it."""
        self._find_devices()
        asked = self._engine.ask_all(protocol.SYNC, start=True)
        self._engine.wait_for(asked)
        _raise_any(asked)

    async def start_async(self) -> None:
        """`start` for trio and asyncio."""
        await self._find_devices_async()
        asked = self._engine.ask_all(protocol.SYNC, start=True)
        await self._engine.wait_for_async(asked)
        _raise_any(asked)

    # Work

    def asarray(
        self, value: Any, dtype: DTypeLike | None = None, device: Device | str | None = None
    ) -> EagerTensor:
        """A tensor that holds a snapshot of `value`. Blocks while the device's queue is full."""
        return self._destination(value, device)._take(value, dtype)

    async def put(
        self, value: Any, dtype: DTypeLike | None = None, device: Device | str | None = None
    ) -> EagerTensor:
        """`asarray` that never stalls the event loop. `value` must not change until this returns."""
        await self._find_devices_async()
        return await self._destination(value, device)._take_async(value, dtype)

    def _destination(self, value: Any, device: Device | str | None) -> Device:
        stays = device is None and isinstance(value, EagerTensor) and value._session is self
        return value.device if stays else self._place(device)

    def resource(
        self, factory: Callable[..., Any], /, *args: Any, device: Device | str | None = None, **kwargs: Any
    ) -> Resource:
        """Call `factory` on a device, as a kernel is called, and keep what it returns there."""
        if not callable(factory):
            raise InvalidTypeError(
                f"resource takes a function that builds the object, not a {type(factory).__name__}; "
                "to send one that is built already, write session.resource(lambda: model)"
            )
        return Resource(self._destination(args[0] if args else None, device), factory, args, kwargs)

    def op_builder(self, type: str, name: str | None = None) -> OperationBuilder:
        """A builder for one op of a TensorFlow type, which runs when it is built."""
        self._engine.check_open()
        return _builder_class()(self, type, name)

    def wait(self) -> None:
        """Block until all the work submitted so far is done. Failures stay with their tensors."""
        self._engine.wait_for(self._engine.ask_all(protocol.SYNC))

    async def wait_async(self) -> None:
        """`wait` for trio and asyncio."""
        await self._engine.wait_for_async(self._engine.ask_all(protocol.SYNC))

    def statistics(self) -> Statistics:
        """Tensors, bytes and queued ops, in all and for each device. Never waits."""
        devices = {}
        for lane in self._engine.lanes:
            lane.refresh()
            devices[lane.name] = Statistics(lane.live_tensors, lane.live_bytes, lane.queued_ops, {})
        totals = (
            sum(getattr(one, field.name) for one in devices.values()) for field in fields(Statistics)[:3]
        )
        tensors, nbytes, ops = totals
        return Statistics(tensors, nbytes, ops, devices)

    def trace(self, path: str | os.PathLike[str]) -> Trace:
        """Write a timeline of the ops submitted in a `with` or `async with` block, for Perfetto.

        The end of the block waits for them.
        """
        return Trace(self, path)

    # Closing

    def close(self) -> None:
        """Finish the queued work, free everything and end the actors. Closing again does nothing."""
        self._check_closable()
        self._engine.close()

    async def aclose(self) -> None:
        """`close` for trio and asyncio. If it is cancelled, the queued work is dropped."""
        self._check_closable()
        await self._engine.aclose()

    def _check_closable(self) -> None:
        if self is EagerSession._default:
            raise FailedPreconditionError(
                "the default session cannot be closed; use .as_default() for a block"
            )

    def __enter__(self) -> Self:
        self._check_closable()
        self._engine.check_open()
        self._find_devices()
        Scopes.enter(self)
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        Scopes.leave(self)
        self._engine.close(drop=kind is not None)

    async def __aenter__(self) -> Self:
        await self._find_devices_async()
        return self.__enter__()

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        Scopes.leave(self)
        await self._engine.aclose(drop=kind is not None)

    def __repr__(self) -> str:
        state = " (closed)" if self._engine.closing else ""
        devices = ", ".join(map(str, self.devices)) if self._names else "a cluster that it has yet to ask"
        return f"<EagerSession on {devices}{state}>"


@functools.cache
def _builder_class() -> type[EagerBuilder]:
    """Imported at the first use, since it brings in protobuf and every op type."""
    from actorflow._graph.builder import EagerBuilder

    return EagerBuilder


def _raise_any(asked: list[tuple[Lane, Waiter]]) -> None:
    for _, waiter in asked:
        if waiter.failure is not None:
            raise waiter.failure.exception()


def _forget_sessions() -> None:
    """A forked child starts afresh: its parent's sessions are of no use to it."""
    EagerSession._default, EagerSession._default_lock = None, threading.RLock()
    Scopes.entered.set(())


Scopes.fallback = EagerSession.get_default
os.register_at_fork(after_in_child=_forget_sessions)
