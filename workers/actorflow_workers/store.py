"""A device's values, and the memory that they hold."""

from __future__ import annotations

import sys
from typing import Any

from actorflow._ops.foreign import Held
from actorflow._ops.spec import Array, spec_of
from actorflow.errors import ResourceExhaustedError

SMALL_BYTES = 32 * 1024


def _buffer_of(array: Array) -> Array:
    """The array that owns the memory of `array`."""
    return array.base if type(array.base) is type(array) else array


class Store:
    """A small value is charged its own size. A large buffer is charged once, however many values view it."""

    def __init__(self, limit: int | None) -> None:
        self.values: dict[int, Any] = {}
        self.small: dict[int, int] = {}  # the charge of each small value
        self.nbytes = 0
        self.limit = sys.maxsize if limit is None else limit
        self._viewers: dict[int, int] = {}  # by the id() of a large value's buffer

    def require(self, nbytes: int) -> None:
        if self.nbytes + nbytes > self.limit:
            raise ResourceExhaustedError(
                f"{nbytes:,} bytes more would pass the memory limit of {self.limit:,}, with "
                f"{self.nbytes:,} in {len(self.values):,} live tensors; drop some or raise memory_limit"
            )

    def keep(self, key: int, value: Any) -> None:
        if type(value) is not tuple:
            size = 0 if type(value) is Held else _buffer_of(value).nbytes
            if size <= SMALL_BYTES:
                if self.nbytes + size > self.limit:
                    self.require(size)
                self.values[key] = value
                self.small[key] = size
                self.nbytes += size
                return
        buffers = self._buffers(value)
        added = sum([size for address, size in buffers.items() if address not in self._viewers])
        self.require(added)
        self.values[key] = value
        self.nbytes += added
        for address in buffers:
            self._viewers[address] = self._viewers.get(address, 0) + 1

    def alias(self, key: int, source: int) -> None:
        """Give a value a second id. That takes no memory, so no limit stops it."""
        limit, self.limit = self.limit, sys.maxsize
        self.keep(key, self.values[source])
        self.limit = limit

    def release(self, key: int) -> None:
        value = self.values.pop(key, None)
        if key in self.small:
            self.nbytes -= self.small.pop(key)
        elif value is not None:
            for address, size in self._buffers(value).items():
                self._viewers[address] -= 1
                if not self._viewers[address]:
                    del self._viewers[address]
                    self.nbytes -= size

    def size_of(self, key: int) -> int:
        if key in self.small or key not in self.values:
            return self.small.get(key, 0)
        return sum(self._buffers(self.values[key]).values())

    def is_unshared(self, key: int) -> bool:
        """Whether no other value, loan or resource can see this array's memory."""
        # Counted here: the table's reference, and the argument's.
        if sys.getrefcount(self.values[key]) > 2:
            return False
        array = self.values[key]
        if not getattr(array.flags, "writeable", True) or not array.flags.forc:
            return False
        return type(array.base) is not type(array) or (
            sys.getrefcount(array.base) == 2 and _buffer_of(array).nbytes == array.nbytes
        )

    def largest(self, count: int) -> list[tuple[int, str]]:
        """The size and spec of the largest values."""
        sizes = sorted(((self.size_of(key), key) for key in self.values), reverse=True)
        return [(size, str(spec_of(self.values[key]))) for size, key in sizes[:count]]

    @staticmethod
    def _buffers(value: Any) -> dict[int, int]:
        buffers = map(_buffer_of, value) if type(value) is tuple else (_buffer_of(value),)
        return {id(buffer): buffer.nbytes for buffer in buffers}
