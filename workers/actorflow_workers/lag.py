"""Keeps an actor's reports from running ahead of its device.

On a GPU an op has only been queued when its kernel returns. So each report is held back until the device
has passed the point at which it was made, and whatever the client hears of has really finished.
"""

from __future__ import annotations

import os
import time
from collections import deque
from collections.abc import Callable
from typing import Any

from actorflow._wire.protocol import Message
from actorflow_workers.backends import Stream

_LOOK_MILLISECONDS = 1


class Lag:
    def __init__(self, stream: Stream, send: Callable[[Message], object]) -> None:
        self.reports: deque[tuple[Any, Message]] = deque()
        self._stream, self._send = stream, send

    def send(self, report: Message) -> None:
        self.reports.append((self._stream.mark(), report))
        self.release()

    def release(self) -> None:
        """Send the reports that have come true."""
        while self.reports and self._stream.has_passed(self.reports[0][0]):
            self._send(self.reports.popleft()[1])

    def wait(self, poll: Callable[[int], object]) -> None:
        """Give the device a moment, unless `poll` has news. It spins if somebody may be waiting."""
        if not any(replies for _, (*_, replies) in self.reports):
            poll(_LOOK_MILLISECONDS)
            return self.release()
        until = time.monotonic() + _LOOK_MILLISECONDS / 1000
        while self.reports and not poll(0) and time.monotonic() < until:
            os.sched_yield()
            self.release()
        return self.release()

    def drain(self) -> None:
        while self.reports:
            self.wait(lambda milliseconds: time.sleep(milliseconds / 1000))
