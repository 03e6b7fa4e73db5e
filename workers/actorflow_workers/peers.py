"""The link from one actor to another on the same machine."""

from __future__ import annotations

import contextlib
import os
import select
import socket
from collections.abc import Iterator

from actorflow._ops.spec import Array
from actorflow._wire import parcels
from actorflow._wire.arena import Arena
from actorflow._wire.channel import Channel
from actorflow._wire.parcels import Parcel
from actorflow._wire.protocol import Message
from actorflow_workers.backends import Backend


class LocalPeer:
    """Sends never block, so two actors that wait for each other's results cannot deadlock."""

    def __init__(self, link: int, arena: int) -> None:
        self.channel = Channel(socket.socket(fileno=link))
        self.loans: dict[int, Array] = {}
        self._arena = Arena(arena)

    def tell(self, message: Message) -> None:
        self.channel.send(message)

    def read(self, parcel: Parcel, backend: Backend) -> Array | None:
        """Our own copy of the parcel's array, or None if the peer has died."""
        value = backend.from_host(parcels.view(parcel, self._arena), borrowed=parcels.is_shared(parcel))
        if parcels.is_shared(parcel):
            # The client clears a dead actor's arena, so only a peer that is still alive vouches for the copy.
            poller = select.poll()
            poller.register(self.channel.socket, select.POLLHUP)
            if poller.poll(0):
                return None
        return value


def introduced(descriptors: socket.socket) -> Iterator[tuple[int, LocalPeer]]:
    """The peers that the client has passed over `descriptors`, with their indices."""
    descriptors.setblocking(False)
    with contextlib.suppress(BlockingIOError):
        while (received := socket.recv_fds(descriptors, 4, 2))[0]:
            for descriptor in received[1]:
                os.set_inheritable(descriptor, False)
            yield int.from_bytes(received[0]), LocalPeer(*received[1])
