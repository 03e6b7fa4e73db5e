"""The worker's one port, up to the point where a connection has proved something.

A newcomer either begins TLS, and must prove that it holds the key, or presents a ticket that a holder of the
key has announced. The second kind is handed to an actor, which does its own handshake. Until then nothing
that a newcomer sends is interpreted, and newcomers are limited in number and in time.
"""

from __future__ import annotations

import logging
import math
import resource
import socket
import ssl
from collections import Counter
from collections.abc import Awaitable, Callable

import trio

from actorflow._cluster.addresses import Address
from actorflow._cluster.connection import ADMITTED, TICKET_LENGTH, TICKET_MARK, HungUp, describe

HANDSHAKE_SECONDS = 5.0
MOST_NEWCOMERS = 256
_MOST_HANDSHAKE_BYTES = 16 * 1024
_QUIET_SECONDS = 1.0  # between two refusals in the log

log = logging.getLogger("actorflow.worker")


class _Rationed(trio.abc.Stream):
    """A stream that breaks once `ration` bytes have been read."""

    def __init__(self, stream: trio.SocketStream) -> None:
        self._stream = stream
        self.ration: float = _MOST_HANDSHAKE_BYTES

    async def receive_some(self, max_bytes: int | None = None) -> bytes:
        if self.ration <= 0:
            raise ConnectionError(f"its handshake is over {_MOST_HANDSHAKE_BYTES:,} bytes")
        data = await self._stream.receive_some(min(max_bytes or 4096, 4096))
        self.ration -= len(data)
        return data

    async def send_all(self, data: bytes | bytearray | memoryview) -> None:
        await self._stream.send_all(data)

    async def wait_send_all_might_not_block(self) -> None:
        await self._stream.wait_send_all_might_not_block()

    async def aclose(self) -> None:
        await self._stream.aclose()


class Gate:
    def __init__(self, context: ssl.SSLContext) -> None:
        self.tickets: dict[bytes, Callable[[bytes, int], Awaitable[None]]] = {}
        """For each ticket that has not been used, what takes the ticket and the connection's descriptor."""
        self._context = context
        self._newcomers: dict[trio.CancelScope, str] = {}  # with their hosts, oldest first
        descriptors, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        self._most_newcomers = min(MOST_NEWCOMERS, descriptors // 4)  # the rest are for holders of the key
        self._logged_at, self._unlogged = -math.inf, 0

    async def admit(self, stream: trio.SocketStream, origin: Address) -> trio.abc.Stream | None:
        """The secured stream of a holder of the key. None if it was refused, or has gone to an actor."""
        if len(self._newcomers) >= self._most_newcomers:
            self._make_room()
        reason = "it did not prove the key in time"
        with trio.move_on_after(HANDSHAKE_SECONDS) as scope:
            self._newcomers[scope] = origin.host
            try:
                return await self._examine(stream)
            except (OSError, trio.BrokenResourceError) as error:
                cause = error.__cause__ or error
                wrong_key = getattr(cause, "reason", "") in (
                    "TLSV1_ALERT_UNKNOWN_CA",
                    "CERTIFICATE_VERIFY_FAILED",
                )
                reason = "it has a different key" if wrong_key else describe(cause)
            finally:
                self._newcomers.pop(scope, None)
        self._log_refusal(origin, reason)
        return None

    def _make_room(self) -> None:
        """Drop the oldest newcomer of the host that has most, so that one host's flood locks no other out."""
        ((busiest, _),) = Counter(self._newcomers.values()).most_common(1)
        oldest = next(scope for scope, host in self._newcomers.items() if host == busiest)
        del self._newcomers[oldest]
        oldest.cancel()

    async def _examine(self, stream: trio.SocketStream) -> trio.abc.Stream | None:
        first = await stream.socket.recv(1, socket.MSG_PEEK)
        if not first:
            return None  # only a check that the port is open
        if first != TICKET_MARK:
            rationed = _Rationed(stream)
            secured = trio.SSLStream(rationed, self._context, server_side=True, https_compatible=True)
            await secured.do_handshake()
            rationed.ration = math.inf
            return secured
        presented = b""
        while missing := len(TICKET_MARK) + TICKET_LENGTH - len(presented):
            if not (data := await stream.receive_some(missing)):
                raise HungUp
            presented += data
        ticket = presented.removeprefix(TICKET_MARK)
        if ticket not in self.tickets:
            raise ConnectionError("its ticket is unknown")
        hand_over = self.tickets.pop(ticket)
        await stream.send_all(ADMITTED)
        await hand_over(ticket, stream.socket.fileno())
        return None

    def _log_refusal(self, origin: Address, reason: str) -> None:
        if trio.current_time() - self._logged_at < _QUIET_SECONDS:
            self._unlogged += 1
            return
        others = f" ({self._unlogged} more since the last such line)" if self._unlogged else ""
        log.warning("refused %s: %s%s", origin, reason, others)
        self._logged_at, self._unlogged = trio.current_time(), 0
