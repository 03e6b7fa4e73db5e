"""The link to an actor on another machine.

It has three connections to the worker's port. The *control* connection stays with the worker, and carries
the heartbeat. The worker hands the other two to the actor: the *channel*, which callers use just as they do
a local one, and the *conveyor*. Two threads do all that may block, so making a link returns at once, and
what is submitted meanwhile waits in the channel.
"""

from __future__ import annotations

import contextlib
import itertools
import select
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from actorflow._cluster import versions
from actorflow._cluster.addresses import Address
from actorflow._cluster.channel import TlsChannel
from actorflow._cluster.connection import Connection, Stopped, describe, new_ticket
from actorflow._cluster.control import Control
from actorflow._cluster.conveyor import Cargo, Conveyor
from actorflow._cluster.worker import Worker
from actorflow._engine.lane import Lane
from actorflow._engine.link import Link, open_inline
from actorflow._engine.scheduler import Scheduler, Waiter
from actorflow._invalid import as_ours
from actorflow._ops.spec import Array, DType
from actorflow._wire import failures, protocol
from actorflow._wire.arena import Arena, Heap, landing_buffer
from actorflow._wire.channel import Bell, Channel
from actorflow._wire.parcels import Parcel, in_order
from actorflow._wire.protocol import Message
from actorflow.errors import ActorflowError, UnavailableError

T = TypeVar("T")

_BEATS = 10  # heartbeats in one timeout
_PROBE_SECONDS = 0.5


class _Line(Channel):
    """A channel from before its connection is made until it is known why that ended.

    Waiters poll `socket`, which must be there all that time. So it is an epoll object, which is readable
    when the connection is, and from the moment that `end` rings.
    """

    def __init__(self, end: Bell) -> None:
        self._poller = select.epoll()
        self._poller.register(end, select.EPOLLIN)
        self.socket = self._poller  # type: ignore[assignment]
        self.unsent, self.inbox, self.ended = bytearray(), deque(), False
        self.connected: TlsChannel | None = None
        self.is_cut = False
        self.verdict = ""

    def attach(self, connection: Connection) -> None:
        channel = TlsChannel(connection)
        channel.unsent, channel.inbox = self.unsent, self.inbox
        self._poller.register(connection.socket, select.EPOLLIN)
        self.connected = channel

    def push(self) -> None:
        if self.connected is not None and not self.is_cut:
            self.connected.push()

    def pull(self) -> None:
        is_over = bool(self.verdict)  # read first, so that what came before it is still taken
        if (channel := self.connected) is not None and not self.is_cut:
            channel.pull()
            if channel.ended:
                self.is_cut = True
                self._poller.unregister(channel.socket)
        self.ended = is_over

    def close(self) -> None:
        self._poller.close()
        if self.connected is not None:
            self.connected.socket.close()


class _Delivery(NamedTuple):
    """A fetched value. None stands in `packed` for each of the arrays that came by conveyor."""

    packed: Any
    arrays: list[Array]

    def open(self) -> Array | tuple[Array, ...]:
        if self.packed is None:
            return self.arrays[0]
        shipped = iter(self.arrays)
        return tuple(next(shipped) if parcel is None else open_inline(parcel) for parcel in self.packed)


class RemoteLink(Link):
    def __init__(self, worker: Worker, request: dict[str, Any], lane: Lane) -> None:
        """Have `worker` start the actor that `request` describes. Called under the lane's lock."""
        self._worker, self._request, self._lane = worker, request, lane
        self._end, self._errand = Bell(), Bell()
        self.pid = None
        self.channel = self._line = _Line(self._end)
        self.heap = Heap(Arena.create(), upper=False)
        self.peers = weakref.WeakSet()
        self._conveyor = Conveyor()
        self._numbers = itertools.count()
        self._announced: dict[int, Any] = {}  # fetches whose reply has come, but not their arrays
        self._landed: dict[int, Cargo] = {}  # and the other way round
        self._meetings: dict[int, tuple[str, weakref.ref[RemoteLink]]] = {}
        self._invitations: deque[tuple[str, RemoteLink]] = deque()
        self._trouble = ""
        threading.Thread(target=self._watch, name="actorflow-watcher", daemon=True).start()

    def _is_current(self) -> bool:
        with self._lane.lock:
            return self._lane.link is self

    # The watcher thread

    def _watch(self) -> None:
        verdict, is_outage = "its link failed", False
        try:
            if self._is_current():  # or else a signal cut the lane's start short
                with self._worker.call(self._end) as control:
                    verdict = self._supervise(control)
        except Stopped:
            pass
        except ActorflowError as error:
            verdict, is_outage = str(error), True
        finally:
            with self._lane.lock:
                if is_outage and self._lane.link is self:
                    self._lane.site.outage = self
                self._line.verdict = verdict
            self._end.ring()
        self._await_return()

    def _supervise(self, control: Control) -> str:
        """Launch the actor, and keep up the heartbeat. Returns how the actor ended."""
        timeout, address = self._worker.timeout, control.address
        tickets = [new_ticket(), new_ticket()]
        launch = {**self._request, "tickets": tickets, "timeout": timeout, "versions": versions.ours()}
        answer = control.ask({"launch": launch})
        if "pid" in answer:
            self.pid, self._lane.site.outage = answer["pid"], None
            carry = threading.Thread(
                target=self._carry, args=(address, *tickets), name="actorflow-conveyor", daemon=True
            )
            carry.start()
        while "ended" not in answer:
            if "refused" in answer:
                raise UnavailableError(f"the worker at {address} {answer['refused']}")
            # A broken connection most often means a dead actor, so the worker gets one beat to say so.
            trouble = self._trouble or ("the connection was closed" if self._line.is_cut else "")
            if control.pause(timeout / _BEATS, self._errand):
                answer = control.hear(timeout)
            elif trouble:
                return f"the connection to its actor at {address} broke: {trouble}"
            else:
                answer = self._beat(control)
        return str(answer["ended"])

    def _beat(self, control: Control) -> dict[str, Any]:
        invitations = [self._invitations.popleft() for _ in range(len(self._invitations))]
        patience = self._worker.timeout * (1 - 1 / _BEATS)
        answer = control.ask({"expect": [ticket for ticket, _ in invitations]}, patience)
        for ticket, caller in invitations if not answer else ():
            with self._lane.lock:
                if caller._is_current():
                    caller._lane.urgent.append((protocol.DIAL, self._lane.index, ticket, *control.address))
                    caller._lane.flush()
        return answer

    def _await_return(self) -> None:
        """Work that may run anywhere avoids the device meanwhile, so none would find the worker back."""
        lane = self._lane
        while lane.site.outage is self:
            time.sleep(_PROBE_SECONDS)
            try:
                lane.supervisor.check_open()
            except ActorflowError:
                return
            with contextlib.suppress(ActorflowError), self._worker.call(), lane.lock:
                if lane.site.outage is self:
                    lane.site.outage = None

    # The conveyor thread

    def _carry(self, address: Address, channel_ticket: str, conveyor_ticket: str) -> None:
        context, timeout, lane = self._worker.credential.client, self._worker.timeout, self._lane
        trouble = "an unexpected error"
        try:
            connection = Connection.to_actor(address, channel_ticket, context, timeout, self._end)
            with lane.lock:
                if lane.link is not self:
                    connection.socket.close()
                    return
                self._line.attach(connection)
                lane.flush()
            with Connection.to_actor(address, conveyor_ticket, context, timeout, self._end) as connection:
                self._conveyor.run(connection, self._allocate, self._land)
        except (Stopped, OSError) as error:
            trouble = describe(error)
        finally:
            self._trouble = trouble

    def _allocate(self, dtype: DType, shape: tuple[int, ...]) -> Array:
        return landing_buffer(dtype, shape) if self._lane.serves_a_loop else np.empty(shape, dtype)

    def _land(self, ticket: int, cargo: Cargo) -> None:
        with self._lane.lock:
            if self._lane.link is self:
                self._landed[ticket] = cargo
                self._match(ticket)

    # Large arrays

    def lend(self, lane: Scheduler, parcel: Parcel, snapshot: Array, emit: Callable[[list[Any]], T]) -> T:
        instruction, lock = [protocol.UNLOAD, 0, next(self._numbers)], self._lane.lock

        def was_emitted() -> bool:
            with lock:  # held by the caller now, whom a signal may stop before the instruction gets its id
                return instruction[1] != 0

        self._conveyor.send(instruction[2], [in_order(snapshot, parcel)], was_emitted)
        return emit(instruction)

    def borrow(self, lane: Scheduler, waiter: Waiter, ticket: int, packed: Message) -> None:
        if not isinstance(waiter.result, _Delivery):
            lane.waiters[-ticket] = waiter  # it stays among those that a loss of the device fails
            self._announced[ticket] = packed
            self._match(ticket)

    def _match(self, ticket: int) -> None:
        if ticket in self._announced and ticket in self._landed:
            waiter, cargo = self._lane.waiters[-ticket], self._landed[ticket]
            if isinstance(cargo, MemoryError):
                error = as_ours(cargo, "fetch")
                waiter.settle(failure=failures.Failure(*failures.notice(error, self._lane.name)))
            else:
                waiter.settle(_Delivery(self._announced[ticket], list(cargo)))
            del self._lane.waiters[-ticket], self._announced[ticket], self._landed[ticket]

    # Peers

    def introduce(self, index: int, other: RemoteLink, other_index: int) -> tuple[Message, Message]:
        """This actor will call the other, once the other's worker has been told to expect it."""
        ticket = new_ticket()
        self._meetings[other_index] = ticket, weakref.ref(other)
        other._meetings[index] = ticket, weakref.ref(self)
        other._invitations.append((ticket, self))
        other._errand.ring()
        return (protocol.MEET, other_index, ticket, False), (protocol.MEET, index, ticket, True)

    def part(self, index: int, ticket: str, reason: str) -> None:
        current, reference = self._meetings.get(index, ("", lambda: None))
        other = reference()
        if current != ticket or other is None or not other._is_current():
            return
        text = f"a tensor could not move between {self._lane.name} and {other._lane.name}: {reason}"
        loss = failures.notice(UnavailableError(text), self._lane.name)
        for link, peer in ((self, other), (other, self)):
            link.peers.discard(peer)  # the next move makes a new connection
            link._lane.urgent.append((protocol.PEER_LOST, peer._lane.index, link._lane.last, loss))
            link._lane.flush()
        del self._meetings[index], other._meetings[self._lane.index]

    # Ending

    def has_exited(self) -> bool:
        never_will_connect = self._line.connected is None and self._lane.link is not self
        return bool(self._line.verdict) or never_will_connect

    def kill(self) -> None:
        """The watcher closes the control connection, and at that the worker kills the actor."""
        self._end.ring()

    def reap(self) -> str:
        return self._line.verdict

    def close_sockets(self) -> None:
        self._line.close()

    def disown(self) -> None:
        self._line.close()

    def release_memory(self) -> None:
        self._landed.clear()
        self._invitations.clear()
        self.heap.arena.clear_except(())
