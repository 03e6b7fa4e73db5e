"""Reference counting for the values on a device.

A value's last reference puts a free into the same stream as the ops. Every op that uses the value was
put there while a reference lived, so nothing that a queued op needs is ever freed.
"""

from __future__ import annotations

import enum
from collections import deque
from collections.abc import Callable

from actorflow._wire.protocol import Message


class ResourceCleanupStrategy(enum.Enum):
    """When the device frees a tensor that the program can no longer reach."""

    IN_BACKGROUND = 0
    """As soon as the ops before it have run."""
    ON_SAFE_POINTS = 1
    """With the next op that the session is given."""
    ON_SESSION_CLOSE = 2
    """Not until the session closes."""


class Reaper:
    """`release` is all that a finalizer calls. It is a C function that appends to a queue.

    With no Python frame in a finalizer, it cannot take a lock, nor swallow a KeyboardInterrupt.
    """

    def __init__(self, strategy: ResourceCleanupStrategy, outbox: list[Message]) -> None:
        self._outbox = outbox
        self._unreachable: list[int] = []
        self.needs_safe_points = strategy is ResourceCleanupStrategy.ON_SAFE_POINTS
        self.release: Callable[[int], None] = {
            ResourceCleanupStrategy.IN_BACKGROUND: outbox.append,
            ResourceCleanupStrategy.ON_SAFE_POINTS: self._unreachable.append,
            ResourceCleanupStrategy.ON_SESSION_CLOSE: deque[int](maxlen=0).append,
        }[strategy]

    def reach_safe_point(self) -> None:
        count = len(self._unreachable)
        self._outbox += self._unreachable[:count]
        del self._unreachable[:count]
