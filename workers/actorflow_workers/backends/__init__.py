"""What a device computes with. Each back end is one module, imported only by the actors that use it."""

from __future__ import annotations

import importlib
import os
from collections.abc import Sequence
from typing import Any, NoReturn, Protocol

from actorflow._ops.blockwise import Stage
from actorflow._ops.spec import Array, DType
from actorflow._wire.arena import Heap
from actorflow._wire.protocol import Settings

_LOST_STATUS = 69  # EX_UNAVAILABLE


class Stream(Protocol):
    """The queue of a device whose kernels return before their work is done."""

    def mark(self) -> Any:
        """The present end of the queue."""

    def has_passed(self, mark: Any) -> bool:
        """Whether the work before `mark` is done. It never waits."""


class Backend(Protocol):
    xp: Any
    """The array namespace that kernels are given."""
    stream: Stream | None
    """None if a kernel's work is done when it returns."""

    def empty(self, dtype: DType, shape: tuple[int, ...]) -> Array:
        """A buffer for a large result."""

    def from_host(self, array: Array, *, borrowed: bool) -> Array:
        """A NumPy array as a device value. A borrowed array must not be kept."""

    def to_host(self, value: Array) -> Array:
        """A device value as a NumPy array, which may share its memory."""

    def run_chain(
        self,
        stages: Sequence[Stage],
        inputs: Sequence[Any],
        shape: tuple[int, ...],
        kept: Sequence[int],
        dead: Sequence[int],
    ) -> dict[int, Array]:
        """Run elementwise ops as one, with the contract of `blockwise.run_chain`."""

    def translate(self, error: Exception) -> Exception:
        """`error`, or a `MemoryError` if that is what it amounts to."""

    def trim(self) -> None:
        """Return memory that has gone unused. Called when the actor is idle."""


def load(settings: Settings, heap: Heap) -> Backend:
    backend: Backend = importlib.import_module(settings.backend).Backend(settings, heap)
    return backend


def lose_device(device: str, error: Exception) -> NoReturn:
    """End the actor, after an error that leaves its device of use only to a new process."""
    os.write(2, f"actorflow: {device} failed: {error}\n".encode())
    os._exit(_LOST_STATUS)
