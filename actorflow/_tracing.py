"""Spans of work, and the timeline file that shows them."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Iterable, Mapping
from contextvars import ContextVar
from typing import Any, Protocol, TypeAlias

Span: TypeAlias = tuple[str, str, int, int, int]
"""Name, detail, start and end in nanoseconds since the epoch, and thread id."""

recording: ContextVar[list[Span] | None] = ContextVar("actorflow.recording", default=None)
"""Where spans go, while something is tracing."""


def record(name: str, detail: str, start: int) -> None:
    """Note a span that began at `time.time_ns()` of `start` and ends now, if something is tracing."""
    spans = recording.get()
    if spans is not None:
        spans.append((name, detail, start, time.time_ns(), threading.get_native_id()))


class Clock(Protocol):
    """Times the work of kernels, on whichever device does it."""

    def now(self) -> Any: ...

    def record(self, name: str, detail: str, start: Any) -> None:
        """Note a span that began at the `now()` of `start`, and ends with the work queued so far."""

    def settle(self) -> None:
        """Wait until every span has its times."""


class _HostClock:
    now = staticmethod(time.time_ns)
    record = staticmethod(record)

    def settle(self) -> None:
        """Each had them from the start."""


def clock_of(xp: Any) -> Clock:
    """The clock for kernels that are given the array namespace `xp`."""
    clock: Clock = getattr(xp, "clock", None) or _HostClock()
    return clock


def write_timeline(path: str | os.PathLike[str], lanes: Mapping[str, Iterable[Span]]) -> None:
    """Write the Trace Event file that Perfetto opens, with a process for each device."""
    import json

    events: list[dict[str, object]] = []
    for pid, (device, spans) in enumerate(lanes.items(), 1):
        events.append({"ph": "M", "name": "process_name", "pid": pid, "args": {"name": device}})
        events.extend(
            {
                "ph": "X",
                "name": name,
                "pid": pid,
                "tid": thread,
                "ts": start / 1000,
                "dur": end / 1000 - start / 1000,  # rounded as the starts are, so that spans still nest
                "args": {"detail": detail} if detail else {},
            }
            for name, detail, start, end, thread in spans
        )
    with open(path, "w", encoding="utf-8") as file:
        json.dump({"traceEvents": events}, file)
