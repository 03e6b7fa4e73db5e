"""The link to one actor from its start to its end, and its form for an actor on this machine."""

from __future__ import annotations

import abc
import contextlib
import socket
import weakref
from collections.abc import Callable, Mapping
from types import MethodType
from typing import Any, TypeVar

import numpy as np

from actorflow._engine.process import ActorProcess
from actorflow._engine.scheduler import Scheduler, Waiter
from actorflow._ops.spec import Array
from actorflow._wire import parcels, protocol
from actorflow._wire.arena import Arena, Heap
from actorflow._wire.channel import Channel
from actorflow._wire.parcels import Parcel
from actorflow._wire.protocol import Message

T = TypeVar("T")

_MAPPED_BYTES = 8 << 20  # from here up, mapping a result costs less than copying it


class Loan:
    """Fetched arrays in the arena. The actor leaves them alone until this dies and returns them."""

    __slots__ = ("__del__", "__weakref__", "link", "packed")

    def __init__(self, link: LocalLink, packed: Parcel | list[Parcel]) -> None:
        self.link, self.packed = link, packed
        link.loans.add(weakref.ref(self, link.loans.discard))  # WeakSet's callback could swallow a Ctrl-C

    def parcels(self) -> list[Parcel]:
        return self.packed if isinstance(self.packed, list) else [self.packed]

    def open(self) -> Array | tuple[Array, ...]:
        arrays = tuple(map(self._open, self.parcels()))
        return arrays if isinstance(self.packed, list) else arrays[0]

    def _open(self, parcel: Parcel) -> Array:
        if parcels.nbytes(parcel) < _MAPPED_BYTES:
            return parcels.view(parcel, self.link.arena).copy("K")
        return parcels.private_view(parcel, self.link.arena, self)


def open_inline(packed: Any) -> Array | tuple[Array, ...]:
    """Fetched arrays that came in the message itself."""
    if type(packed) is list:
        return tuple([open_inline(parcel) for parcel in packed])
    character, shape, contents = packed
    return np.ndarray(shape, character, contents).copy()


class Link(abc.ABC):
    """All that differs between a local device and a remote one. Making one starts its actor."""

    pid: int | None
    channel: Channel
    heap: Heap
    """Where the snapshots of large inputs are made."""
    peers: weakref.WeakSet[Link]

    @abc.abstractmethod
    def lend(self, lane: Scheduler, parcel: Parcel, snapshot: Array, emit: Callable[[list[Any]], T]) -> T:
        """Give the actor a large input, and `emit` the instruction that takes it in."""

    @abc.abstractmethod
    def borrow(self, lane: Scheduler, waiter: Waiter, ticket: int, packed: Message) -> None:
        """Settle `waiter` with something whose `open()` gives a large result. Safe to repeat."""

    @abc.abstractmethod
    def introduce(self, index: int, other: Any, other_index: int) -> tuple[Message, Message]:
        """Connect this actor to that of a link of the same form. Returns what each must be told."""

    def part(self, index: int, ticket: str, reason: str) -> None:  # noqa: B027
        """The actor has been cut off from a peer that may be alive. On one machine that cannot happen."""

    @abc.abstractmethod
    def has_exited(self) -> bool: ...

    @abc.abstractmethod
    def kill(self) -> None:
        """End the actor, with anything that it started."""

    @abc.abstractmethod
    def reap(self) -> str:
        """How a killed actor ended. It waits only for a process on this machine."""

    @abc.abstractmethod
    def close_sockets(self) -> None: ...

    @abc.abstractmethod
    def disown(self) -> None:
        """Let go of the actor without ending it, as a forked child must."""

    def live_loans(self) -> list[Loan]:
        return []

    @abc.abstractmethod
    def release_memory(self) -> None:
        """Free what was kept for a killed actor."""


class LocalLink(Link):
    """A socket and an arena, shared with a child process."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self.arena = Arena.create()
        self.heap = Heap(self.arena, upper=False)
        self.loans: set[weakref.ref[Loan]] = set()
        self.peers = weakref.WeakSet()
        with contextlib.ExitStack() as theirs, contextlib.ExitStack() as ours:
            pairs = []
            for _ in range(2):
                near, far = socket.socketpair()
                pairs.append((ours.enter_context(near), theirs.enter_context(far)))
            (link, their_link), (self._descriptors, their_descriptors) = pairs
            arguments = [their_link.fileno(), their_descriptors.fileno(), self.arena.fileno()]
            self._process = ActorProcess("actorflow_workers", arguments, environment)
            ours.callback(self._process.close)
            self.pid = self._process.pid
            self.channel = Channel(link)
            self._sockets = ours.pop_all()

    def lend(self, lane: Scheduler, parcel: Parcel, snapshot: Array, emit: Callable[[list[Any]], T]) -> T:
        value = emit([protocol.PUT, 0, parcel])
        lane.lent[lane.last] = snapshot
        return value

    def borrow(self, lane: Scheduler, waiter: Waiter, ticket: int, packed: Message) -> None:
        if not waiter.done:
            waiter.result, waiter.done = Loan(self, packed), True
        if waiter.result is None:
            lane.outbox.append((protocol.RETURN, ticket))
        else:
            waiter.result.__del__ = MethodType(lane.outbox.append, (protocol.RETURN, ticket))
        waiter.settle()

    def introduce(self, index: int, other: LocalLink, other_index: int) -> tuple[Message, Message]:
        """Give both actors a socket to each other, and each the other's arena."""
        left, right = socket.socketpair()
        with left, right:
            for link, end, peer, number in ((self, left, other, other_index), (other, right, self, index)):
                with contextlib.suppress(ConnectionError):  # its death is noticed on the channel
                    descriptors = [end.fileno(), peer.arena.fileno()]
                    socket.send_fds(link._descriptors, [number.to_bytes(4)], descriptors, socket.MSG_NOSIGNAL)
        return (protocol.CONNECT,), (protocol.CONNECT,)

    def has_exited(self) -> bool:
        return self._process.has_exited()

    def kill(self) -> None:
        self._process.kill()

    def reap(self) -> str:
        return self._process.reap()

    def close_sockets(self) -> None:
        self._sockets.close()

    def disown(self) -> None:
        self.close_sockets()
        self._process.disown()

    def live_loans(self) -> list[Loan]:
        return [loan for reference in list(self.loans) if (loan := reference())]

    def release_memory(self) -> None:
        """Free a killed actor's arena, but for the arrays that users still hold."""
        self.reap()
        lent = [
            parcel for loan in self.live_loans() for parcel in loan.parcels() if parcels.is_shared(parcel)
        ]
        self.arena.clear_except(map(parcels.extent, lent))
