"""Mutual TLS over a socket that never blocks, for threads that may.

Every timeout here is one `poll`, which runs without the GIL. So a process whose other threads hold the GIL
for a long time does not take its own delay for the silence of a peer.
"""

from __future__ import annotations

import contextlib
import errno
import functools
import math
import os
import select
import socket
import ssl
import weakref
from collections.abc import Callable
from typing import Any, Self, TypeVar

from actorflow._cluster.addresses import Address
from actorflow._wire.channel import Bell

T = TypeVar("T")

TICKET_MARK = b"T"
"""Begins a connection that is meant for an actor. One for the worker itself begins with TLS."""
TICKET_LENGTH = 32
ADMITTED = b"+"

_ATTEMPTS = 3
_CHUNK = 64 * 1024
_sockets: weakref.WeakSet[socket.socket] = weakref.WeakSet()


class Stopped(Exception):
    """The owner of a connection has no more use for it."""


class HungUp(ConnectionError):
    def __init__(self) -> None:
        super().__init__("the connection was closed")


def new_ticket() -> str:
    return os.urandom(TICKET_LENGTH // 2).hex()


def keep_alive(sock: Any, timeout: float) -> None:
    """Have the system end an idle connection whose other machine is silent for about `timeout` seconds."""
    interval = math.ceil(timeout / 10)
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, interval)
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, interval)
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPCNT, max(2, int(timeout / interval) - 1))


def describe(error: BaseException) -> str:
    """Why a connection failed, to follow a colon."""
    if isinstance(error, ssl.SSLError):
        return f"TLS failed ({error.reason or error})"
    text = getattr(error, "strerror", None) or str(error) or type(error).__name__
    return text[0].lower() + text[1:]


def patiently(attempt: Callable[[], T]) -> T:
    """Try again if a worker hangs up. It drops newcomers that are slow, as a busy process can be."""
    for _ in range(_ATTEMPTS - 1):
        with contextlib.suppress(HungUp, ConnectionResetError, BrokenPipeError):
            return attempt()
    return attempt()


class Connection:
    """One thread uses it at a time. Another may ring `stop`, which makes any wait raise `Stopped`."""

    tls: ssl.SSLObject

    def __init__(self, sock: socket.socket, timeout: float, stop: Bell | None) -> None:
        """Takes over `sock`."""
        self.socket, self.timeout, self.stop = sock, timeout, stop
        self.incoming, self.outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        _sockets.add(sock)
        sock.setblocking(False)
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        keep_alive(sock, timeout)

    @classmethod
    def dial(cls, address: Address, timeout: float, stop: Bell | None) -> Connection:
        """A connection that is not secured yet."""
        *others, last = socket.getaddrinfo(*address, type=socket.SOCK_STREAM)
        for candidate in others:
            with contextlib.suppress(OSError):
                return cls._dial(candidate, timeout / (len(others) + 1), timeout, stop)
        return cls._dial(last, timeout / (len(others) + 1), timeout, stop)

    @classmethod
    def _dial(cls, candidate: Any, patience: float, timeout: float, stop: Bell | None) -> Connection:
        family, kind, protocol, _, target = candidate
        with contextlib.ExitStack() as on_failure:
            connection = on_failure.enter_context(cls(socket.socket(family, kind, protocol), timeout, stop))
            status = connection.socket.connect_ex(target)
            if status == errno.EINPROGRESS:
                connection.require(select.POLLOUT, patience)
                status = connection.socket.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)
            if status:
                raise OSError(status, os.strerror(status))
            on_failure.pop_all()
        return connection

    @classmethod
    def to_actor(
        cls, address: Address, ticket: str, context: ssl.SSLContext, timeout: float, stop: Bell
    ) -> Connection:
        """A secured connection to the actor for which the worker at `address` expects `ticket`."""

        def present() -> Connection:
            with contextlib.ExitStack() as on_failure:
                connection = on_failure.enter_context(cls.dial(address, timeout, stop))
                connection.socket.sendall(TICKET_MARK + ticket.encode(), socket.MSG_NOSIGNAL)
                connection.require(select.POLLIN, timeout)
                if connection.socket.recv(len(ADMITTED)) != ADMITTED:
                    raise HungUp
                on_failure.pop_all()
            return connection

        with contextlib.ExitStack() as on_failure:
            connection = on_failure.enter_context(patiently(present))
            connection.secure(context, None)  # the actor may be starting, or deep in a kernel
            connection.send(ticket.encode())  # again, where nobody on the way can exchange it for another
            on_failure.pop_all()
        return connection

    def secure(self, context: ssl.SSLContext, timeout: float | None) -> Self:
        """Do the handshake, or close."""
        is_server = context.protocol == ssl.PROTOCOL_TLS_SERVER
        self.tls = context.wrap_bio(self.incoming, self.outgoing, server_side=is_server)
        try:
            self._drive(self.tls.do_handshake, timeout)
        except BaseException:
            with self, contextlib.suppress(OSError):
                self.socket.send(self.outgoing.read(), socket.MSG_NOSIGNAL)  # the alert says why
            raise
        return self

    def send(self, data: bytes) -> None:
        self._drive(functools.partial(self.tls.write, data), self.timeout)

    def receive(self, timeout: float | None) -> bytes:
        if data := self._drive(functools.partial(self.tls.read, _CHUNK), timeout):
            return data
        raise HungUp

    def _drive(self, step: Callable[[], T], timeout: float | None) -> T:
        while True:
            try:
                result = step()
            except ssl.SSLWantReadError:
                self._flush()
                self.require(select.POLLIN, timeout)
                if not self.incoming.write(self.socket.recv(_CHUNK)):
                    raise HungUp from None
            else:
                self._flush()
                return result

    def _flush(self) -> None:
        sealed = self.outgoing.read()
        while sealed:
            self.require(select.POLLOUT, self.timeout)
            sealed = sealed[self.socket.send(sealed, socket.MSG_NOSIGNAL) :]

    def wait(self, events: int, timeout: float | None, bell: Bell | None = None) -> int:
        """Sleep until the socket has one of `events`, or `bell` rings. Returns the socket's events."""
        poller = select.poll()
        poller.register(self.socket, events)
        for other in filter(None, (self.stop, bell)):
            poller.register(other, select.POLLIN)
        ready = dict(poller.poll(None if timeout is None else timeout * 1000))
        if self.stop is not None and self.stop.fileno() in ready:
            raise Stopped
        if bell is not None and bell.fileno() in ready:
            bell.silence()
        return ready.get(self.socket.fileno(), 0)

    def require(self, events: int, timeout: float | None) -> None:
        if not self.wait(events, timeout):
            raise TimeoutError(f"no answer for {timeout:.2g} s")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.socket.close()


def _close_in_child() -> None:
    """A forked child would keep its parent's connections open, and so hide the parent's end."""
    for sock in list(_sockets):
        sock.close()


os.register_at_fork(after_in_child=_close_in_child)
