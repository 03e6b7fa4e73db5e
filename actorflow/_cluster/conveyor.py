"""Large arrays between machines, on a connection and a thread of their own.

Arrays go from their own memory to their final buffer, a piece at a time, so no size is too large and none
is copied whole. No lock of the engine is held meanwhile, and a channel's messages never queue behind them.

On the wire each item has a signed length. A negative one is a message with no arrays, which may pass
between any two others. Otherwise it is a message with the specs of its arrays, or a piece of the next array.
"""

from __future__ import annotations

import contextlib
import marshal
import math
import select
import socket
import ssl
import struct
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import Any, NamedTuple, NoReturn, TypeAlias

import numpy as np

from actorflow._cluster.connection import Connection, HungUp
from actorflow._ops.spec import Array, DType
from actorflow._wire.channel import Bell
from actorflow._wire.parcels import as_stored
from actorflow._wire.protocol import Message

Cargo: TypeAlias = Sequence[Array] | MemoryError
"""The arrays that came with a message, or why there was no room for them."""
Allocate: TypeAlias = Callable[[DType, tuple[int, ...]], Array]
Arrive: TypeAlias = Callable[[Message, Cargo], object]

_LENGTH = struct.Struct("<q")
_PIECE = 256 * 1024  # small enough to stay in the cache from the cipher to the socket
_TCP_INFO = struct.Struct("2xBB48xII")  # unanswered resends and probes; milliseconds since data, and an ACK
_LEAST_SILENCE_SECONDS = 2.5  # keepalives are at least a second apart


class Conveyor:
    """Any thread may `send`, even before there is a connection. One thread calls `run`."""

    def __init__(self) -> None:
        self._notes: deque[bytes] = deque()
        self._shipments: deque[Iterator[bytes | memoryview]] = deque()
        self._bell = Bell()

    def send(
        self, message: Message, arrays: Sequence[Array] = (), is_wanted: Callable[[], bool] | None = None
    ) -> None:
        """Never blocks. `arrays` are kept until they have gone, and must not change.

        `is_wanted` is asked when their turn comes.
        """
        if arrays:
            self._shipments.append(_items(message, arrays, is_wanted))
        else:
            self._notes.append(marshal.dumps(message))
        self._bell.ring()

    def run(self, connection: Connection, allocate: Allocate, arrive: Arrive) -> NoReturn:
        """Carry both ways, until the connection fails or is stopped."""
        scratch = memoryview(bytearray(_PIECE))
        sealed = memoryview(b"")
        with contextlib.closing(_Reader(allocate, arrive).destinations()) as destinations:
            destination = _unseal(connection, next(destinations), destinations)
            while True:
                sealed = sealed or self._seal(connection)
                wanted = select.POLLIN | (select.POLLOUT if sealed else 0)
                events = connection.wait(wanted, connection.timeout / 10, self._bell)
                if not events:
                    _check_acknowledged(connection)
                if events & ~select.POLLOUT:
                    if not connection.incoming.write(scratch[: connection.socket.recv_into(scratch)]):
                        raise HungUp
                    destination = _unseal(connection, destination, destinations)
                if events & select.POLLOUT:
                    sealed = sealed[connection.socket.send(sealed, socket.MSG_NOSIGNAL) :]

    def _seal(self, connection: Connection) -> memoryview:
        """The ciphertext of the waiting notes and of one more item."""
        for _ in range(len(self._notes)):
            note = self._notes.popleft()
            connection.tls.write(_LENGTH.pack(-len(note)) + note)
        while self._shipments:
            if item := next(self._shipments[0], None):
                connection.tls.write(_LENGTH.pack(len(item)))
                connection.tls.write(item)
                break
            self._shipments.popleft()
        return memoryview(connection.outgoing.read())


class _Reader(NamedTuple):
    allocate: Allocate
    arrive: Arrive

    def destinations(self) -> Generator[memoryview, None, None]:
        """Gives each buffer that the stream fills next, and is resumed when that is full."""
        while True:
            yield from self._read_shipment()

    def _read_shipment(self) -> Iterator[memoryview]:
        message, specs = yield from _read_message((yield from self._read_length()))
        cargo: Cargo
        try:
            cargo = [self.allocate(np.dtype(character), shape) for character, shape, _ in specs]
        except MemoryError as error:
            cargo = error.with_traceback(None)
        for index, (character, shape, _) in enumerate(specs):
            filled, nbytes = 0, math.prod(shape) * np.dtype(character).itemsize
            while filled < nbytes:
                size = yield from self._read_length()
                if isinstance(cargo, MemoryError):
                    yield memoryview(bytearray(size))
                else:
                    yield _bytes_of(cargo[index])[filled : filled + size]
                filled += size
        if not isinstance(cargo, MemoryError):
            cargo = [
                rows if order is None else rows.transpose(np.argsort(order))
                for rows, (_, _, order) in zip(cargo, specs, strict=True)
            ]
        self.arrive(message, cargo)

    def _read_length(self) -> Generator[memoryview, None, int]:
        """The length of the next item that is not a note."""
        while True:
            header = memoryview(bytearray(_LENGTH.size))
            yield header
            length: int = _LENGTH.unpack(header)[0]
            if length > 0:
                return length
            self.arrive((yield from _read_message(-length)), ())


def _read_message(length: int) -> Generator[memoryview, None, Message]:
    body = memoryview(bytearray(length))
    yield body
    return marshal.loads(body)


def _unseal(connection: Connection, destination: memoryview, following: Iterator[memoryview]) -> memoryview:
    """Decrypt all that has come, and return what is left to fill."""
    read: Callable[[int, Any], Any] = connection.tls.read
    try:
        while count := read(len(destination), destination):
            destination = destination[count:] or next(following)
    except ssl.SSLWantReadError:
        return destination
    raise HungUp


def _items(
    message: Message, arrays: Sequence[Array], is_wanted: Callable[[], bool] | None
) -> Iterator[bytes | memoryview]:
    if is_wanted is not None and not is_wanted():
        return
    stored = [as_stored(array) for array in arrays]
    yield marshal.dumps((message, [(rows.dtype.char, rows.shape, order) for rows, order in stored]))
    for rows, _ in stored:
        # The iterator hands out the array's own memory, and gathers into its buffer only if that has gaps.
        with np.nditer(
            rows, ("external_loop", "buffered", "zerosize_ok"), order="C", buffersize=_PIECE // rows.itemsize
        ) as pieces:
            yield from (_bytes_of(np.ascontiguousarray(piece)) for piece in pieces)


def _bytes_of(rows: Array) -> memoryview:
    return memoryview(rows.reshape(-1).view(np.uint8))


def _check_acknowledged(connection: Connection) -> None:
    """Raise if the other machine has stopped acknowledging, which keepalives notice only while idle.

    `TCP_USER_TIMEOUT` would also end a connection whose reader is merely busy.
    """
    info = connection.socket.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _TCP_INFO.size)
    resends, probes, *milliseconds = _TCP_INFO.unpack(info)
    silence = min(milliseconds) / 1000
    if (resends or probes > 1) and silence > max(0.9 * connection.timeout, _LEAST_SILENCE_SECONDS):
        raise TimeoutError(f"no answer for {silence:.2g} s")
