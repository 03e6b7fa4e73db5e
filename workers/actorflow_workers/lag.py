"""Keeps an actor's reports from running ahead of its device.

On a GPU an op has only been queued when its kernel returns. So each report is held back until the device
has passed the point at which it was made, and whatever the client hears of has really finished.
"""

from __future__ import annotations

import os
import time
from collections import deque
from collections.abc import Callable
from typing import Any, NoReturn

from actorflow._wire.protocol import Message
from actorflow_workers.backends import DeviceLost, Stream

_LOOK_MILLISECONDS = 1
_LOST_STATUS = 69  # EX_UNAVAILABLE


class Lag:
    def __init__(self, device: str, stream: Stream, send: Callable[[Message], object]) -> None:
        self.reports: deque[tuple[Any, Message]] = deque()
        self._device, self._stream, self._send = device, stream, send

    def send(self, report: Message) -> None:
        try:
            self.reports.append((self._stream.mark(), report))
        except DeviceLost as error:
            self._exit(error)
        self.release()

    def release(self) -> None:
        """Send the reports that have come true."""
        try:
            while self.reports and self._stream.has_passed(self.reports[0][0]):
                self._send(self.reports.popleft()[1])
        except DeviceLost as error:
            self._exit(error)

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

    def _exit(self, error: DeviceLost) -> NoReturn:
        """Only a new process can use the device again, and the client starts one."""
        os.write(2, f"actorflow: {self._device} failed: {error}\n".encode())
        os._exit(_LOST_STATUS)
