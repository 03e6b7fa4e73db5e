"""The link from one actor to another, through the port of one of their workers."""

from __future__ import annotations

import queue
import select
import threading
from collections.abc import Callable

from actorflow._cluster.addresses import Address
from actorflow._cluster.connection import Connection, Stopped, describe
from actorflow._cluster.conveyor import Allocate, Arrive, Conveyor
from actorflow._ops.spec import Array
from actorflow._wire import protocol
from actorflow._wire.channel import Bell
from actorflow._wire.protocol import Message
from actorflow_workers.remote.door import Door

_GRACE_MILLISECONDS = 500  # if the peer has died, the client can say how, which is the better error


class RemotePeer:
    """A thread connects and carries, so sends never block, even before there is a connection."""

    def __init__(self, door: Door, ticket: str, *, is_called: bool) -> None:
        self.ticket = ticket
        self.loans: dict[int, Array] = {}
        self.address: queue.SimpleQueue[Address | None] = queue.SimpleQueue()
        """Where to call, once the peer's worker expects it."""
        self._door, self._is_called = door, is_called
        self._conveyor, self._stop = Conveyor(), Bell()

    def start(self, allocate: Allocate, arrive: Arrive, on_break: Callable[[str], object]) -> None:
        arguments = (allocate, arrive, on_break)
        threading.Thread(target=self._carry, args=arguments, name="actorflow-peer", daemon=True).start()

    def tell(self, message: Message) -> None:
        is_large = message[0] == protocol.DELIVER and message[2] in self.loans
        self._conveyor.send(message, [self.loans.pop(message[2])] if is_large else ())

    def close(self) -> None:
        self._stop.ring()
        self.address.put(None)

    def _connect(self) -> Connection:
        if self._is_called:
            return self._door.accept(self.ticket, self._stop)
        if (address := self.address.get()) is None:
            raise Stopped
        try:
            return self._door.dial(address, self.ticket, self._stop)
        except OSError as error:
            raise ConnectionError(
                f"one worker cannot reach the other at {address}: {describe(error)}"
            ) from None

    def _carry(self, allocate: Allocate, arrive: Arrive, on_break: Callable[[str], object]) -> None:
        try:
            with self._connect() as connection:
                self._conveyor.run(connection, allocate, arrive)
        except Stopped:
            return
        except Exception as error:
            reason = describe(error)
        stopped = select.poll()
        stopped.register(self._stop, select.POLLIN)
        if not stopped.poll(_GRACE_MILLISECONDS):
            on_break(reason)
