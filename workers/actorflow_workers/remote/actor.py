"""What an actor does differently when its client and its peers are on other machines."""

from __future__ import annotations

import functools
import select
import threading
from collections import deque
from typing import Any

from actorflow._cluster.addresses import Address
from actorflow._cluster.conveyor import Cargo
from actorflow._ops.spec import Array
from actorflow._wire import parcels, protocol
from actorflow._wire.arena import Arena
from actorflow._wire.channel import Bell, Channel
from actorflow._wire.parcels import Parcel
from actorflow._wire.protocol import Message, Settings
from actorflow_workers.actor import Actor
from actorflow_workers.remote.door import Door
from actorflow_workers.remote.peer import RemotePeer
from actorflow_workers.remote.transfers import Dock, RemoteTransfers
from actorflow_workers.steps import Task


class RemoteActor(Actor):
    def __init__(self, client: Channel, door: Door, settings: Settings) -> None:
        self._door, self._dock = door, Dock()
        self._remote_peers: dict[int, RemotePeer] = {}
        self._from_peers: deque[tuple[Message, Cargo]] = deque()
        self._peer_bell = Bell()
        self._peer_poller = select.poll()
        self._peer_poller.register(self._peer_bell, select.POLLIN)
        self._has_met = False
        self._first_id = settings.lost_through
        transfers = functools.partial(RemoteTransfers, self._dock)
        super().__init__(client, door.socket, Arena.create(), settings, transfers)
        self._executor.add_builtin(protocol.UNLOAD, "put", self._unload)
        self._urgent |= {protocol.MEET: self._meet, protocol.DIAL: self._dial, protocol.PEER_LOST: self._lose}
        door.gauges = self._gauges
        threading.Thread(target=self._carry, name="actorflow-conveyor", daemon=True).start()

    def _gauges(self) -> dict[str, int]:
        """Another thread calls this, so it only reads."""
        ledger = self._ledger
        done = last = ledger.done
        for item in reversed(self._executor.queue.copy()):
            if type(item) is not int and item[0] >= protocol.SKIP:
                last = item[1]
                break
        last = max(last, done, *self._executor.running.copy())
        return {
            "queued_ops": last - done + len(ledger.parked),
            "live_tensors": len(ledger.store.values),
            "live_bytes": ledger.store.nbytes,
            "ops": done - self._first_id,
        }

    # The client's large arrays

    def _carry(self) -> None:
        try:
            with self._door.accept(self._door.terms["tickets"][1]) as connection:
                self._dock.conveyor.run(connection, self._heap.empty, self._dock.land)
        except (OSError, MemoryError):
            pass  # the client sees the same, and has the worker end this actor

    def _unload(self, task: Task) -> None:
        """The queue waits for the array, so that ops keep their order. The mailbox is served meanwhile."""
        _, key, number = task.instruction
        executor = self._executor

        def wait() -> dict[int, Any]:
            self._dock.wait_for(number, lambda: executor.running)
            return {}

        executor.running = {key: task}
        self.attend(wait, interruptible=False)
        if executor.running.pop(key, None):
            self._ledger.succeed(key, self._take_in(None, self._dock.take(number)))

    def _take_in(self, parcel: Parcel | None, cargo: Cargo) -> Array:
        if isinstance(cargo, MemoryError):
            raise cargo
        array = cargo[0] if parcel is None else parcels.view(parcel, self._heap.arena)
        return self._backend.from_host(array, borrowed=False)

    # Peers

    def _meet(self, index: int, ticket: str, is_called: bool) -> None:
        def on_break(reason: str) -> None:
            self._arrive((protocol.CUT_OFF, index, ticket, reason), ())

        self._leave(index)
        self._has_met = True
        peer = RemotePeer(self._door, ticket, is_called=is_called)
        self._transfers.peers[index] = self._remote_peers[index] = peer
        peer.start(self._heap.empty, self._arrive, on_break)

    def _dial(self, index: int, ticket: str, host: str, port: int) -> None:
        if (peer := self._remote_peers.get(index)) and peer.ticket == ticket:
            peer.address.put(Address(host, port))

    def _lose(self, index: int, through: int, failure: Message) -> None:
        self._leave(index)
        self._transfers.lose_peer(index, through, failure)

    def _leave(self, index: int) -> None:
        if peer := self._remote_peers.pop(index, None):
            del self._transfers.peers[index]
            peer.close()

    def _arrive(self, message: Message, cargo: Cargo) -> None:
        """Called by the peers' threads."""
        self._from_peers.append((message, cargo))
        self._peer_bell.ring()

    def _watch(self, poller: select.poll) -> select.poll:
        poller.register(self._peer_bell, select.POLLIN)
        return super()._watch(poller)

    def _read(self) -> None:
        if self._has_met and self._peer_poller.poll(0):
            self._peer_bell.silence()
            while self._from_peers:
                self._hear_peer(*self._from_peers.popleft())
        super()._read()

    def _hear_peer(self, message: Message, cargo: Cargo) -> None:
        if message[0] == protocol.DELIVER:
            _, key, _, parcel, failure = message
            self._transfers.deliver(key, functools.partial(self._take_in, parcel, cargo), failure)
        elif message[0] == protocol.CUT_OFF:
            self._ledger.replies.append(message)
        else:
            self._cancelled.append(message[1])
