"""The actor's socket to its worker: connections come in by it, and the actor's load goes out."""

from __future__ import annotations

import contextlib
import json
import os
import select
import socket
import threading
from collections.abc import Callable

from actorflow._cluster.addresses import Address
from actorflow._cluster.connection import TICKET_LENGTH, Connection, Stopped
from actorflow._cluster.credential import Credential
from actorflow._wire.channel import Bell
from actorflow._wire.pacing import GAUGE_SECONDS


class Door:
    def __init__(self, descriptor: int) -> None:
        self.socket = socket.socket(fileno=descriptor)
        self.terms = json.loads(self.socket.recv(1 << 19))
        """What the worker has decided for this actor."""
        self.gauges: Callable[[], dict[str, int]] | None = None
        self._credential = Credential(self.terms.pop("key").encode("latin-1"))
        self._arrived: dict[str, socket.socket] = {}
        self._changed = threading.Condition()
        threading.Thread(target=self._keep, name="actorflow-door", daemon=True).start()

    def accept(self, ticket: str, stop: Bell | None = None) -> Connection:
        """Wait for whoever presents `ticket`, who must then prove the key, and repeat the ticket."""
        stopped = select.poll()
        if stop is not None:
            stopped.register(stop, select.POLLIN)
        with self._changed:
            while ticket not in self._arrived:
                if stopped.poll(0):
                    raise Stopped
                self._changed.wait(GAUGE_SECONDS)
            sock = self._arrived.pop(ticket)
        with contextlib.ExitStack() as on_failure:
            connection = on_failure.enter_context(Connection(sock, self.terms["timeout"], stop))
            if connection.secure(self._credential.server, None).receive(None) != ticket.encode():
                raise ConnectionError("the connection was meant for another actor")
            on_failure.pop_all()
        return connection

    def dial(self, address: Address, ticket: str, stop: Bell) -> Connection:
        return Connection.to_actor(address, ticket, self._credential.client, self.terms["timeout"], stop)

    def _keep(self) -> None:
        poller = select.poll()
        poller.register(self.socket, select.POLLIN)
        while True:
            if poller.poll(GAUGE_SECONDS * 1000):
                ticket, descriptors, _, _ = socket.recv_fds(self.socket, TICKET_LENGTH, 1)
                if not descriptors:  # the worker has gone, or there is no room for another connection
                    os._exit(1)
                os.set_inheritable(descriptors[0], False)
                with self._changed:
                    self._arrived[ticket.decode()] = socket.socket(fileno=descriptors[0])
                    self._changed.notify_all()
            elif self.gauges is not None:
                with contextlib.suppress(OSError):
                    self.socket.send(json.dumps(self.gauges()).encode(), socket.MSG_DONTWAIT)
