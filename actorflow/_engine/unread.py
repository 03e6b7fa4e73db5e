"""Logs, once, each failure that nobody reads."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeAlias

from actorflow._wire.failures import Failure

Holder: TypeAlias = tuple[int, int]  # a device's index and an id on it


@dataclass
class _Record:
    failure: Failure
    holders: set[Holder] = field(default_factory=set)
    origin_heard: bool = False
    read: bool = False


class UnreadFailures:
    """A failure is lost when the last value that carries it is freed.

    Devices report independently, so one may hold and free a copy before the first has said anything.
    """

    def __init__(self, report: Callable[[Failure], None]) -> None:
        self._report = report
        self._records: dict[bytes, _Record] = {}
        self._recently_closed: deque[bytes] = deque(maxlen=256)

    def hold(self, failure: Failure, holder: Holder, reporter: str) -> None:
        if not failure.reportable or failure.key in self._recently_closed:
            return
        record = self._records.setdefault(failure.key, _Record(failure))
        record.origin_heard |= reporter == failure.device
        record.holders.add(holder)

    def release(self, failure: Failure, holder: Holder) -> None:
        if record := self._records.get(failure.key):
            record.holders.discard(holder)
            self._close_if_lost(record)

    def stop_expecting(self, device: str) -> None:
        """The actor of `device` has died, and will not report the failures that it passed on."""
        for record in list(self._records.values()):
            record.origin_heard |= record.failure.device == device
            self._close_if_lost(record)

    def mark_read(self, failure: Failure) -> None:
        if record := self._records.get(failure.key):
            record.read = True

    def release_all(self) -> None:
        for record in list(self._records.values()):
            self._close(record)

    def _close_if_lost(self, record: _Record) -> None:
        if record.origin_heard and not record.holders:
            self._close(record)

    def _close(self, record: _Record) -> None:
        del self._records[record.failure.key]
        self._recently_closed.append(record.failure.key)
        if not record.read:
            self._report(record.failure)
