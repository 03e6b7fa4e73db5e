"""What a device computes with. Each back end is one module, imported only by the actors that use it."""

from __future__ import annotations

import importlib
from typing import Any, Protocol

from actorflow._ops.spec import Array, DType
from actorflow._wire.arena import Heap


class Backend(Protocol):
    xp: Any
    """The array namespace that kernels are given."""
    fuses: bool
    """Whether chains of elementwise ops gain from running block by block."""

    def empty(self, dtype: DType, shape: tuple[int, ...]) -> Array:
        """A buffer for a large result."""

    def from_host(self, array: Array, *, borrowed: bool) -> Array:
        """A NumPy array as a device value. A borrowed array must not be kept."""

    def to_host(self, value: Array) -> Array:
        """A device value as a NumPy array, which may share its memory."""


def load(module: str, heap: Heap) -> Backend:
    backend: Backend = importlib.import_module(module).Backend(heap)
    return backend
