"""Times spans with CUDA events, since the host's clock sees only how long it took to queue the work."""

from __future__ import annotations

import threading
import time
from collections import deque
from typing import Any

import cupy

from actorflow import _tracing


class EventClock:
    def __init__(self) -> None:
        self._unread: deque[tuple[list[_tracing.Span], int, Any, Any]] = deque()
        self._lock = threading.Lock()

    def now(self) -> Any:
        event = cupy.cuda.Event()
        event.record()
        return event

    def record(self, name: str, detail: str, start: Any) -> None:
        spans = _tracing.recording.get()
        if spans is not None:
            with self._lock:
                self._unread.append((spans, len(spans), start, self.now()))
                spans.append((name, detail, 0, 0, threading.get_native_id()))

    def settle(self) -> None:
        with self._lock:
            if not self._unread:
                return
            # Events tell only the time between them, so they are placed by one whose time the host sees.
            last = self.now()
            last.synchronize()
            now = time.time_ns()
            while self._unread:
                spans, index, start, end = self._unread.popleft()
                name, detail, _, _, thread = spans[index]
                began = now - _nanoseconds(start, last)
                spans[index] = name, detail, began, began + _nanoseconds(start, end), thread


def _nanoseconds(start: Any, end: Any) -> int:
    return round(float(cupy.cuda.get_elapsed_time(start, end)) * 1e6)
