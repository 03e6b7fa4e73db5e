"""Large values on their way in from, and out to, a client on another machine."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any

from actorflow._cluster.conveyor import Cargo, Conveyor
from actorflow._ops.spec import Array
from actorflow._wire import parcels, protocol
from actorflow._wire.arena import Heap
from actorflow._wire.protocol import Message, Settings
from actorflow_workers.backends import Backend
from actorflow_workers.transfers import Transfers

_LOOK_SECONDS = 0.025


class Dock:
    """The inputs that the client's conveyor has brought, until their turn comes."""

    def __init__(self) -> None:
        self.conveyor = Conveyor()
        self._landed: dict[int, Cargo] = {}
        self._unwanted: set[int] = set()
        self._changed = threading.Condition()

    def land(self, number: int, cargo: Cargo) -> None:
        with self._changed:
            if number in self._unwanted:
                self._unwanted.remove(number)
            else:
                self._landed[number] = cargo
                self._changed.notify()

    def wait_for(self, number: int, is_wanted: Callable[[], object]) -> None:
        with self._changed:
            while number not in self._landed and is_wanted():
                self._changed.wait(_LOOK_SECONDS)

    def take(self, number: int) -> Cargo:
        return self._landed.pop(number)

    def discard(self, number: int) -> None:
        with self._changed:
            if self._landed.pop(number, None) is None:
                self._unwanted.add(number)


class RemoteTransfers(Transfers):
    """A large array stays where it is, and its parcel is None. A conveyor reads it from there."""

    def __init__(self, dock: Dock, settings: Settings, heap: Heap, backend: Backend) -> None:
        super().__init__(settings, heap, backend)
        self._dock = dock

    def _pack(self, value: Array, loan: list[Array]) -> Any:
        array = self._backend.to_host(value)
        if array.nbytes <= parcels.REMOTE_INLINE_BYTES:
            return parcels.inline(array)
        loan.append(array)
        return None

    def _lend(self, ticket: int, loan: list[Array]) -> None:
        self._dock.conveyor.send(ticket, loan)

    def abandon(self, instruction: Message) -> None:
        if instruction[0] == protocol.UNLOAD:
            self._dock.discard(instruction[2])
        else:
            super().abandon(instruction)
