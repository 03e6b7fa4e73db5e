"""A channel inside TLS, with the promise of the plain one: a signal loses no byte and repeats none.

`ssl` looks for signals after its work and before it returns, so a result can be lost. Each step is
therefore recognised by its effect. A write leaves ciphertext in an empty buffer, and a read leaves a
record, which begins with its own length, in a buffer that began with zero.
"""

from __future__ import annotations

import socket
import ssl
import struct

from actorflow._cluster.connection import Connection
from actorflow._wire.channel import Channel

_LENGTH = struct.Struct("<H")
_RECORD = 16 * 1024  # the most that TLS puts in one record, which is what one read returns
_PAYLOAD = _RECORD - _LENGTH.size
_CHUNK = 64 * 1024
_ONE_CHUNK, _EVERYTHING, _NO_SIGPIPE = (_CHUNK,), (-1,), (int(socket.MSG_NOSIGNAL),)


class TlsChannel(Channel):
    def __init__(self, connection: Connection) -> None:
        """Takes over `connection`, which is secured."""
        super().__init__(connection.socket)
        self._tls, self._incoming, self._outgoing = connection.tls, connection.incoming, connection.outgoing
        self._sealed = bytearray()
        self._covered = 0  # how much of `unsent` the ciphertext in `_sealed` stands for
        self._record = memoryview(bytearray(_RECORD))

    def push(self) -> None:
        unsent, sealed, just_sent = self.unsent, self._sealed, self._just_sent
        try:
            while True:
                if just_sent:
                    del sealed[: just_sent[0]], just_sent[0]
                    if not sealed:
                        del unsent[: self._covered]
                if not unsent:
                    return
                if not sealed:
                    if not self._outgoing.pending:
                        self._covered = size = min(len(unsent), _PAYLOAD)
                        self._tls.write(_LENGTH.pack(size) + unsent[:size])
                    any(map(sealed.extend, map(self._outgoing.read, _EVERYTHING)))
                just_sent.extend(map(self.socket.send, (sealed,), _NO_SIGPIPE))
        except BlockingIOError:
            pass
        except OSError as error:
            self._end(error)
            unsent.clear()

    def pull(self) -> None:
        try:
            count = _CHUNK
            while count == _CHUNK:
                count = sum(map(self._incoming.write, map(self.socket.recv, _ONE_CHUNK)))
            self.ended |= count == 0
        except BlockingIOError:
            pass
        except OSError as error:
            self._end(error)
        record = self._record
        try:
            while True:
                if size := record[0] | record[1] << 8:
                    self._unparsed += record[2 : 2 + size]
                    record[:2] = b"\0\0"
                if not self._incoming.pending:
                    break
                if not self._tls.read(_RECORD, record):
                    self.ended = True
                    break
        except ssl.SSLWantReadError:
            pass
        except ssl.SSLError as error:
            self._end(error)
        if self._unparsed:
            self._parse()

    def _end(self, error: OSError) -> None:
        if error.errno is None:  # raised by a signal handler
            raise error
        self.ended = True
