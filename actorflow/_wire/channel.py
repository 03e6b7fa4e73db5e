"""Frames over a stream socket that never blocks.

A signal handler may raise after any call. So each transfer is recorded by the very C call that makes it
(hence `map`), and state then moves in statements that call nothing. After a KeyboardInterrupt, no byte
is lost or sent twice. Callers serialise their use of a channel.
"""

from __future__ import annotations

import marshal
import os
import socket
import struct
from collections import deque

from actorflow._wire.protocol import Message

_LENGTH = struct.Struct("<Q")
_CHUNK = 64 * 1024
_ONE_CHUNK = (_CHUNK,)
_NO_SIGPIPE = (int(socket.MSG_NOSIGNAL),)


def encode(message: Message) -> bytes:
    body = marshal.dumps(message, 2)  # later versions spend their time looking for repeated objects
    return _LENGTH.pack(len(body)) + body


def _is_sound(body: bytearray) -> bool:
    try:
        marshal.loads(body)
    except Exception:
        return False
    return True


class Channel:
    def __init__(self, sock: socket.socket) -> None:
        sock.setblocking(False)
        self.socket = sock
        self.unsent = bytearray()
        self.inbox: deque[Message] = deque()
        self.ended = False
        self._unparsed = bytearray()
        self._just_sent: list[int] = []

    def send(self, message: Message) -> None:
        self.unsent += encode(message)
        self.push()

    def push(self) -> None:
        """Send as much of `unsent` as the socket takes."""
        unsent, just_sent = self.unsent, self._just_sent
        while True:
            if just_sent:
                del unsent[: just_sent[0]], just_sent[0]
            if not unsent:
                return
            try:
                just_sent.extend(map(self.socket.send, (unsent,), _NO_SIGPIPE))
            except BlockingIOError:
                return
            except ConnectionError:
                unsent.clear()  # `pull` reports the end, after whatever the peer said last

    def pull(self) -> None:
        """Move the frames that have arrived to `inbox`, and set `ended` if the peer is gone or garbled."""
        unparsed = self._unparsed
        count = _CHUNK
        while count == _CHUNK:
            before = len(unparsed)
            try:
                any(map(unparsed.extend, map(self.socket.recv, _ONE_CHUNK)))
            except BlockingIOError:
                break
            except ConnectionError:
                pass
            count = len(unparsed) - before
            self.ended = count == 0
        if unparsed:
            self._parse()

    def _parse(self) -> None:
        unparsed = self._unparsed
        while len(unparsed) >= 8:
            end = 8 + _LENGTH.unpack_from(unparsed)[0]
            if len(unparsed) < end:
                return
            try:
                frames = (marshal.loads(unparsed[8:end]),)
            except Exception:
                if _is_sound(unparsed[8:end]):  # so a signal handler raised that
                    raise
                self.ended = True  # nothing after a damaged frame can be trusted
                return
            del unparsed[:end]
            self.inbox += frames


class Bell:
    """Wakes a thread that is polling descriptors. It closes with its last reference."""

    def __init__(self) -> None:
        self._descriptor = os.eventfd(0, os.EFD_CLOEXEC | os.EFD_NONBLOCK)

    def fileno(self) -> int:
        return self._descriptor

    def ring(self) -> None:
        os.eventfd_write(self._descriptor, 1)

    def silence(self) -> None:
        """Call this only after a poll has found the bell ringing."""
        os.eventfd_read(self._descriptor)

    def __del__(self, close: object = os.close) -> None:
        if hasattr(self, "_descriptor"):
            close(self._descriptor)  # type: ignore[operator]
