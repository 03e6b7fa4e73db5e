"""One device as the client drives it: a scheduler joined to whichever actor now serves the device."""

from __future__ import annotations

import functools
import itertools
import pickle
import threading
import weakref
from collections.abc import Callable, Mapping
from types import MethodType
from typing import Any, NamedTuple, Protocol

from actorflow._engine.link import Link, LocalLink
from actorflow._engine.notices import Notices
from actorflow._engine.process import fill_standard_descriptors, import_path
from actorflow._engine.reaper import ResourceCleanupStrategy
from actorflow._engine.scheduler import QueueLimit, Scheduler, Waiter
from actorflow._engine.unread import UnreadFailures
from actorflow._ops.spec import AnySpec, Array, DType, Spec
from actorflow._wire import parcels, protocol
from actorflow._wire.channel import encode
from actorflow._wire.parcels import Parcel
from actorflow._wire.protocol import Definition, Message, Settings
from actorflow.errors import UnavailableError

_MOST_KINDS = 8192


class Site:
    """A machine, which all its devices' lanes share."""

    outage: Link | None = None
    """The link that found it out of reach, until it is seen again."""


class DeviceSetup(NamedTuple):
    name: str
    """As messages show it: `cpu:0`."""
    backend: str
    threads: int
    environment: Mapping[str, str]
    memory_limit: int | None
    soft_placement: bool = False
    launch: Callable[[Lane], Link] | None = None
    """Starts the actor on another machine, whose worker decides the back end, threads and environment."""
    site: Site = Site()


class Kind:
    """A spec on a device. Equal kinds are nearly always one object, so a dispatch key hashes quickly."""

    __slots__ = ("lane", "spec")

    def __init__(self, lane: Lane, spec: AnySpec) -> None:
        self.lane, self.spec = lane, spec


class Value:
    """An immutable value on a device, ready or not. Its last reference frees it."""

    __slots__ = ("__del__", "id", "kind")
    __del__: Callable[[], None]
    id: int
    kind: Kind


class Route:
    """A step that the device's actor knows by number, for as long as this lives."""

    __slots__ = (
        "__del__",
        "__weakref__",
        "code",
        "definition",
        "is_heavy",
        "is_plain",
        "is_view",
        "kind",
        "lane",
    )

    def __init__(self, code: int, definition: bytes, kind: Kind) -> None:
        self.code, self.definition, self.kind, self.lane = code, definition, kind, kind.lane
        self.is_view = self.is_heavy = self.is_plain = False
        self.__del__ = MethodType(kind.lane.outbox.append, (protocol.FORGET, code))


class Supervisor(Protocol):
    """What a lane needs of the engine."""

    lock: threading.RLock
    lanes: list[Lane]
    unread: UnreadFailures
    notices: Notices
    is_interrupted: Callable[[], bool]

    def check_open(self) -> None: ...
    def refuse_if_interrupted(self) -> None: ...
    def watch(self, lane: Lane) -> None: ...
    def bury(self, lane: Lane) -> None: ...


class Lane(Scheduler):
    def __init__(
        self,
        supervisor: Supervisor,
        index: int,
        setup: DeviceSetup,
        limit: QueueLimit,
        strategy: ResourceCleanupStrategy,
    ) -> None:
        super().__init__(index, setup.name, limit, strategy, supervisor.unread, supervisor.notices)
        self.supervisor, self.setup, self.lock = supervisor, setup, supervisor.lock
        self.link: Link | None = None
        self.attention = 0
        """When `last` reaches this, the next submission first calls `Engine.admit`. One comparison thus
        covers starting the actor, sending a full batch, the queue limit, safe points and closing."""
        self.reports = 0  # from the present actor
        self.site = setup.site
        self._inline_bytes = parcels.INLINE_BYTES if setup.launch is None else parcels.REMOTE_INLINE_BYTES
        self.spins = True
        self.serves_a_loop = False  # whether any task has waited for it
        self._sent_through = 0
        self.listeners: dict[object, Any] = {}  # who watches the socket for each event loop, and for threads
        self._kinds: dict[AnySpec, Kind] = {}
        self._array_kinds: dict[tuple[DType, tuple[int, ...]], Kind] = {}
        self._routes: weakref.WeakValueDictionary[int, Route] = weakref.WeakValueDictionary()
        self._codes = itertools.count(1)

    def kind(self, spec: AnySpec) -> Kind:
        key: Any = (type(spec), spec)  # specs of different types may be equal tuples
        if key not in self._kinds and len(self._kinds) > _MOST_KINDS:
            self._kinds.clear()
            self._array_kinds.clear()
        return self._kinds.get(key) or self._kinds.setdefault(key, Kind(self, spec))

    def define(self, definition: Definition) -> Route:
        self.supervisor.refuse_if_interrupted()
        if definition.op.foreign and self.setup.launch is None:
            definition = definition._replace(import_path=import_path())
        route = Route(next(self._codes), pickle.dumps(definition), self.kind(definition.result))
        with self.lock:
            self._routes[route.code] = route
            # First, since another urgent message may have the actor look at the ops of the same frame.
            self.urgent.insert(0, (protocol.DEFINE, route.code, route.definition))
        return route

    def emit(self, instruction: list[Any], kind: Kind) -> Value:
        """Queue `instruction`, filling in its id. The caller has been admitted."""
        value = Value()
        value.kind = kind
        # The append is the only call, so no signal can come between taking an id and queueing its op.
        with self.lock:
            instruction[1] = value.id = self.last = key = self.last + 1
            self.outbox.append(instruction)
        value.__del__ = MethodType(self.release, key)
        return value

    def pack(self, array: Array) -> tuple[Parcel, Array | None, Link | None]:
        """A snapshot of `array`, for `put`. Any thread may make it."""
        if array.nbytes <= self._inline_bytes:
            return parcels.inline(array), None, None
        link = self.start()
        return (*parcels.share(array, link.heap, snapshot=True), link)

    def put(self, array: Array, packed: tuple[Parcel, Array | None, Link | None]) -> Value:
        parcel, kept, link = packed
        key = (array.dtype, array.shape)
        kind = self._array_kinds.get(key) or self._array_kinds.setdefault(key, self.kind(Spec(*key)))
        with self.lock:
            if link is not None and link is not self.link:  # the actor died, and its arena with it
                return self.put(array, self.pack(array))
            if link is None:
                value = self.emit([protocol.PUT, 0, parcel], kind)
            else:
                value = link.lend(self, parcel, kept, functools.partial(self.emit, kind=kind))
            self.charge(value.id, array.nbytes)
        return value

    def borrow(self, waiter: Waiter, ticket: int, packed: Message) -> None:
        assert self.link is not None
        self.link.borrow(self, waiter, ticket, packed)

    def peer(self, index: int) -> Scheduler:
        return self.supervisor.lanes[index]

    def part(self, peer: int, ticket: str, reason: str) -> None:
        assert self.link is not None
        self.link.part(peer, ticket, reason)

    def start(self) -> Link:
        """The link to the actor, which is started if there is none."""
        with self.lock:
            if self.link is None:
                self.supervisor.check_open()
                name, backend, threads, environment, memory_limit, soft, launch, _ = self.setup
                try:
                    fill_standard_descriptors()
                    link = LocalLink(environment) if launch is None else launch(self)
                except (OSError, MemoryError) as error:
                    raise UnavailableError(f"cannot start the actor for {name}: {error}") from error
                loss = self.loss and tuple(self.loss)
                settings = Settings(name, backend, threads, memory_limit, self.lost_through, loss, soft)
                steps = [(protocol.DEFINE, route.code, route.definition) for route in self._routes.values()]
                link.channel.send(([(protocol.START, *settings), *steps], []))
                self.supervisor.watch(self)
                self.link, self.reports = link, 0
            return self.link

    def flush(self) -> None:
        """Send what has been submitted. Called under the lock."""
        if self.link is None:
            return
        channel, urgent, outbox = self.link.channel, self.urgent, self.outbox
        if urgent or outbox:
            # Finalizers go on appending, and a signal may arrive at any call: see `Channel`.
            urgent_count, count = len(urgent), len(outbox)
            frame = encode((urgent[:urgent_count], outbox[:count]))
            del urgent[:urgent_count], outbox[:count]
            channel.unsent += frame
            self._sent_through = self.last
        channel.push()

    def flush_if_idle(self) -> None:
        """Have an actor with nothing to do start now, while the caller goes on submitting."""
        if self._sent_through <= self.done < self.last and not self.supervisor.is_interrupted():
            with self.lock:
                self.flush()

    def has_reader(self) -> bool:
        """Whether a thread or a task is asleep until the actor speaks."""
        return any(listener.sleepers for listener in list(self.listeners.values()))

    def refresh(self) -> None:
        """`receive`, for a caller that can do with older news."""
        if not self.supervisor.is_interrupted():
            self.receive()

    def receive(self) -> None:
        """Take in whatever the actor has sent. Any thread may, and it wakes the others."""
        with self.lock:
            if self.link is None:
                return
            channel = self.link.channel
            channel.pull()
            inbox = channel.inbox
            for _ in range(len(inbox)):
                self.take_report(inbox[0])
                del inbox[0]
                self.reports += 1
            if channel.ended:
                self.supervisor.bury(self)
