"""Sends what kernels print and warn to the client, where a notebook or a test can see it."""

from __future__ import annotations

import contextlib
import io
import sys
import traceback
import warnings
from typing import TextIO

from actorflow._wire import protocol
from actorflow._wire.protocol import Message


class _Forwarder(io.TextIOBase):
    encoding = "utf-8"

    def __init__(self, name: str, replies: list[Message]) -> None:
        self._name, self._replies = name, replies
        self._original: TextIO = getattr(sys, name)
        self.buffer = self._original.buffer

    def write(self, text: str) -> int:
        self._replies.append((protocol.OUTPUT, self._name, str.__str__(text)))
        return len(text)

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._original.fileno()


def forward(replies: list[Message]) -> None:
    def show(message: Warning | str, category: type[Warning], filename: str, lineno: int, *_: object) -> None:
        import cloudpickle

        pickled = b""  # the client then takes it for a UserWarning
        with contextlib.suppress(Exception):
            pickled = cloudpickle.dumps(category)
        replies.append((protocol.WARNING, pickled, str(message), filename, lineno))

    sys.stdout, sys.stderr = _Forwarder("stdout", replies), _Forwarder("stderr", replies)
    # An actor that is dying sends nothing more.
    sys.excepthook = lambda *error: traceback.print_exception(*error, file=sys.__stderr__)
    warnings.showwarning = show  # type: ignore[assignment]
    warnings.simplefilter("always", append=True)  # the client's filters decide
