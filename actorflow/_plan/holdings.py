"""What this process's device keeps between ops. A program counts it against the memory limit."""

from __future__ import annotations

from typing import Protocol


class Holdings(Protocol):
    nbytes: int

    def largest(self, count: int) -> list[tuple[int, str]]: ...


current: Holdings | None = None
"""Set by an actor as it starts."""
