"""Values on their way in and out: from and to the client, and from and to other actors."""

from __future__ import annotations

import pickle
import threading
import time
from collections.abc import Callable
from types import MethodType
from typing import Any, Protocol

from actorflow._invalid import as_ours
from actorflow._ops.spec import Array, Spec, spec_of
from actorflow._tracing import Span
from actorflow._wire import failures, parcels, protocol
from actorflow._wire.arena import Heap
from actorflow._wire.parcels import Parcel
from actorflow._wire.protocol import Message, Settings
from actorflow_workers.backends import Backend
from actorflow_workers.ledger import Ledger
from actorflow_workers.steps import Task
from actorflow_workers.store import Store

_Arrival = tuple[int, int, int]  # when the reading of a delivery began and ended, and on which thread


class Peer(Protocol):
    """Another actor."""

    loans: dict[int, Array]

    def tell(self, message: Message) -> None: ...


def detail_of(value: object) -> str:
    """What a timeline says of a value: the spec of an array, and nothing of anything else."""
    return str(Spec(value.dtype, value.shape)) if hasattr(value, "dtype") and hasattr(value, "shape") else ""


class Transfers:
    def __init__(self, settings: Settings, heap: Heap, backend: Backend) -> None:
        self.ledger = Ledger(settings, Store(settings.memory_limit), self._answer)
        self.peers: dict[int, Peer] = {}
        self.spans: list[Span] | None = None  # while the session traces
        self._device, self._heap, self._backend = settings.device, heap, backend
        self._loans: dict[int, list[Array]] = {}
        self._early: dict[int, tuple[Array, Message, _Arrival]] = {}  # deliveries ahead of their RECEIVE
        self._lost: dict[int, tuple[int, Message]] = {}

    def _pack(self, value: Array, loan: list[Array]) -> Parcel:
        array = self._backend.to_host(value)
        if array.nbytes <= parcels.INLINE_BYTES:
            return parcels.inline(array)
        parcel, kept = parcels.share(array, self._heap, snapshot=False)
        loan.append(kept)
        return parcel

    def _answer(self, ticket: int, value: Any, want: int) -> Message:
        if want != protocol.VALUE:
            return protocol.ANSWER, ticket, pickle.dumps(spec_of(value)) if want == protocol.SPEC else None
        loan: list[Array] = []
        try:
            packed = (
                [self._pack(part, loan) for part in value]
                if type(value) is tuple
                else self._pack(value, loan)
            )
        except MemoryError as error:
            return protocol.REFUSAL, ticket, failures.notice(as_ours(error, "fetch"), self._device)
        if not loan:
            return protocol.ANSWER, ticket, packed
        self._lend(ticket, loan)
        return protocol.PARCEL, ticket, packed

    def _lend(self, ticket: int, loan: list[Array]) -> None:
        self._loans[ticket] = loan

    def take_back(self, ticket: int) -> None:
        self._loans.pop(ticket, None)

    def put(self, task: Task) -> None:
        _, key, parcel = task.instruction
        self.ledger.succeed(key, self._backend.from_host(self._borrow(key, parcel), borrowed=False))

    def take_small(self, instruction: Message) -> Array:
        """The quick way of a PUT."""
        parcel = instruction[2]
        if parcels.is_shared(parcel):
            raise LookupError("a loan must be returned, which `put` sees to")
        self.ledger.store.require(len(parcel[2]))
        return self._backend.from_host(parcels.view(parcel, self._heap.arena), borrowed=False)

    def _borrow(self, key: int, parcel: Parcel) -> Array:
        release = MethodType(self.ledger.replies.append, (protocol.RETURN, key))
        return parcels.view(parcel, self._heap.arena, release)

    def send(self, task: Task) -> None:
        _, key, source, peer, target = task.instruction
        if peer in self.peers:
            loan: list[Array] = []
            parcel = self._pack(self.ledger.store.values[source], loan)
            if loan:
                self.peers[peer].loans[key] = loan[0]
            self.peers[peer].tell((protocol.DELIVER, target, key, parcel, None))
        self.ledger.announce(key)

    def send_failure(self, task: Task, failure: Message) -> None:
        _, key, _, peer, target = task.instruction
        if peer in self.peers:
            self.ledger.replies.append((protocol.FORWARDED, peer, target, failure))
            self.peers[peer].tell((protocol.DELIVER, target, key, None, failure))
        self.ledger.announce(key)

    def receive(self, task: Task) -> None:
        _, key, peer, _ = task.instruction
        if key in self._early:
            self._settle(key, *self._early.pop(key))
        elif peer in self._lost and key <= self._lost[peer][0]:
            self.ledger.fail(key, self._lost[peer][1])
        else:
            self.ledger.park(task)

    def deliver(self, key: int, read: Callable[[], Array | None], failure: Message) -> None:
        """Take a peer's value for `key`. `read` gives None if the peer died as it was read."""
        ledger = self.ledger
        if key in ledger.failures or (key <= ledger.done and key not in ledger.parked):
            return  # cancelled
        value, began = None, time.time_ns()
        try:
            if failure is None and (value := read()) is None:
                return
        except (MemoryError, NotImplementedError) as error:  # no room on this device, or no such dtype
            failure = failures.capture(as_ours(error, "receive"), self._device, "receive")
        arrival = began, time.time_ns(), threading.get_native_id()
        if key in ledger.parked:
            self._settle(key, value, failure, arrival)
        else:
            self._early[key] = value, failure, arrival

    def _settle(self, key: int, value: Array, failure: Message, arrival: _Arrival) -> None:
        if self.spans is not None:  # not `record`, whose context the attendant's thread lacks
            self.spans.append(("receive", detail_of(value), *arrival))
        try:
            if failure is None:
                return self.ledger.succeed(key, value)
        except MemoryError as error:
            failure = failures.capture(as_ours(error, "receive"), self._device, "receive")
        return self.ledger.fail(key, failure)

    def lose_peer(self, peer: int, through: int, failure: Message) -> None:
        self._lost[peer] = through, failure
        for key, (_, instruction) in list(self.ledger.parked.items()):
            if instruction[0] == protocol.RECEIVE and instruction[2] == peer and key <= through:
                self._early.pop(key, None)  # a promoted op is parked before it has looked there
                self.ledger.fail(key, failure)

    def abandon(self, instruction: Message) -> None:
        """Let go of whatever a cancelled instruction would have taken in."""
        if instruction[0] == protocol.PUT:
            self._borrow(*instruction[1:])
        elif instruction[0] == protocol.RECEIVE:
            _, key, peer, send = instruction
            if self._early.pop(key, None) is None and peer in self.peers:
                self.peers[peer].tell((protocol.CANCEL, send))
