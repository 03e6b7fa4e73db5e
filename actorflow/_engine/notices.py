"""What the engine has to tell the user: logs, and what kernels print and warn.

Notices are collected under the engine's lock and delivered outside it, since handlers may do anything.
"""

from __future__ import annotations

import contextlib
import functools
import sys
import threading
import warnings
from collections import deque
from collections.abc import Callable
from typing import Any

from actorflow._wire.failures import Failure, load_from_device


def log(level: str, message: str, *args: object) -> None:
    import logging

    getattr(logging.getLogger("actorflow"), level)(message, *args)


class Notices:
    def __init__(self) -> None:
        self.pending: deque[Callable[[], object]] = deque()
        self._delivering = threading.RLock()
        self._warned: dict[str, dict[Any, Any]] = {}

    def warn(self, message: str, *args: object) -> None:
        self.pending.append(functools.partial(log, "warning", message, *args))

    def lost(self, failure: Failure) -> None:
        message = "%s failed on %s, and nobody read the error: %s"
        details = failure.traceback.rstrip() or failure.summary
        self.pending.append(functools.partial(log, "error", message, failure.op, failure.device, details))

    def output(self, stream: str, text: str) -> None:
        self.pending.append(lambda: getattr(sys, stream).write(text))

    def warning(self, pickled: bytes, text: str, filename: str, lineno: int) -> None:
        self.pending.append(functools.partial(self._repeat_warning, pickled, text, filename, lineno))

    def _repeat_warning(self, pickled: bytes, text: str, filename: str, lineno: int) -> None:
        category: type[Warning] = UserWarning
        with contextlib.suppress(Exception):
            category = type(load_from_device(pickled)(text))
        try:
            warnings.warn_explicit(
                text, category, filename, lineno, registry=self._warned.setdefault(filename, {})
            )
        except Warning as error:  # a filter makes it an error, but this may be anybody's thread
            warnings.showwarning(error, category, filename, lineno)

    def deliver(self) -> None:
        """On return, every notice that was pending has been delivered, by this thread or another."""
        with self._delivering:
            self._deliver_all()

    def _deliver_all(self) -> None:
        while self.pending:
            # A placeholder stays, so that other threads still find something pending and wait for it.
            notice, self.pending[0] = self.pending[0], tuple
            try:
                with contextlib.suppress(Exception):  # a closed stream must not fail an unrelated wait
                    notice()
            finally:
                if self.pending and self.pending[0] is tuple:
                    self.pending.popleft()
