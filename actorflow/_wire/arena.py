"""The memory that a device shares: one sparse, anonymous file.

The client allocates in its lower half and the actor in the upper, so neither asks the other. However
many arrays it holds, it costs one descriptor, and the system frees it with the last process that maps it.
"""

from __future__ import annotations

import bisect
import ctypes
import functools
import math
import mmap
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable
from types import MethodType
from typing import Any

import numpy as np

from actorflow._ops.spec import Array, DType

# Python's own mmap objects each keep a descriptor open, and hold the GIL while gigabytes are released.
_libc = ctypes.CDLL(None, use_errno=True)
_libc.mmap.restype = ctypes.c_ssize_t
_libc.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_int64]
_libc.munmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t]
_libc.madvise.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]

_MADV_POPULATE_WRITE = 23
_REMEMBERED_TRIMS = 8
_PLAIN_PAGES_BYTES = 128 << 20  # smaller arrays mostly get memory that was in use a moment ago
_ADVICE_BYTES = 1 << 20  # advice locks the address space, so other threads need gaps between pieces


def whole_pages(nbytes: int) -> int:
    return -(-nbytes // mmap.PAGESIZE) * mmap.PAGESIZE


class Mapping:
    """Part of a file, mapped for as long as this object lives."""

    __slots__ = ("__del__", "address", "keeps")
    keeps: object

    def __init__(self, descriptor: int, offset: int, size: int, flags: int) -> None:
        self.address: int = _libc.mmap(
            None, size, mmap.PROT_READ | mmap.PROT_WRITE, flags, descriptor, offset
        )
        if self.address == -1:
            raise MemoryError(f"cannot map {size} bytes: {os.strerror(ctypes.get_errno())}")
        self.__del__ = functools.partial(_libc.munmap, self.address, size)


class _Owner:
    """The `base` of an array in mapped memory. Every view of the array keeps it alive."""

    __slots__ = ("__array_interface__", "__del__", "keeps")
    __array_interface__: dict[str, Any]
    keeps: object


def array_at(
    address: int, dtype: DType, shape: tuple[int, ...], keeps: object, release: Callable[[], object] | None
) -> Array:
    """An array at `address`, which `keeps` keeps mapped. `release` is called when its last view dies."""
    owner = _Owner()
    owner.keeps = keeps
    owner.__array_interface__ = {"data": (address, False), "shape": shape, "typestr": dtype.str, "version": 3}
    if release is not None:
        owner.__del__ = release  # type: ignore[attr-defined]
    return np.asarray(owner)


def landing_buffer(dtype: DType, shape: tuple[int, ...]) -> Array:
    """Private memory for an array that another thread fills while an event loop runs.

    NumPy would ask for huge pages. A virtual machine may take milliseconds over each, with the core held.
    """
    nbytes = math.prod(shape) * dtype.itemsize
    if nbytes < _PLAIN_PAGES_BYTES:
        return np.empty(shape, dtype)
    mapping = Mapping(-1, 0, nbytes, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
    _libc.madvise(mapping.address, nbytes, mmap.MADV_NOHUGEPAGE)
    return array_at(mapping.address, dtype, shape, mapping, None)


class Arena:
    def __init__(self, descriptor: int) -> None:
        """Takes over `descriptor`."""
        self._file = open(descriptor, "r+b", buffering=0)  # noqa: SIM115
        self.size = os.fstat(descriptor).st_size
        self._mapping = Mapping(descriptor, 0, self.size, mmap.MAP_SHARED)
        self._address = self._mapping.address
        _libc.madvise(self._address, self.size, mmap.MADV_DONTDUMP)

    @classmethod
    def create(cls) -> Arena:
        descriptor = os.memfd_create("actorflow")
        os.ftruncate(descriptor, 2 * os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE)
        return cls(descriptor)

    def __del__(self) -> None:
        self._file.close()

    def fileno(self) -> int:
        return self._file.fileno()

    def array(
        self,
        offset: int,
        dtype: DType,
        shape: tuple[int, ...],
        release: Callable[[], object] | None = None,
        keeps: object = None,
    ) -> Array:
        return array_at(self._address + offset, dtype, shape, (self._mapping, keeps), release)

    def private_array(self, offset: int, dtype: DType, shape: tuple[int, ...], keeps: object) -> Array:
        """Like `array`, but copy-on-write: no other process sees what is written to it."""
        skipped = offset % mmap.PAGESIZE
        size = skipped + math.prod(shape) * dtype.itemsize
        mapping = Mapping(self.fileno(), offset - skipped, size, mmap.MAP_PRIVATE)
        mapping.keeps = keeps
        return array_at(mapping.address + skipped, dtype, shape, mapping, None)

    def offset_of(self, array: Array) -> int | None:
        """Where `array` starts, or None if it lives elsewhere."""
        offset: int = array.ctypes.data - self._address
        return offset if 0 <= offset < self.size else None

    def advise(self, start: int, end: int, advice: int) -> None:
        for offset in range(start, end, _ADVICE_BYTES):
            _libc.madvise(self._address + offset, min(_ADVICE_BYTES, end - offset), advice)

    def clear_except(self, kept: Iterable[tuple[int, int]]) -> None:
        """Give the system back every page outside the `(start, end)` ranges."""
        position = 0
        for start, end in [*sorted(kept), (self.size, self.size)]:
            self.advise(position, start - start % mmap.PAGESIZE, mmap.MADV_REMOVE)
            position = max(position, whole_pages(end))


class _Lease:
    """Its finalizer gives a range back to its heap."""

    __slots__ = ("__del__",)
    __del__: Callable[[], None]


class Heap:
    """Allocates arrays in one half of an arena.

    It takes the lowest gap that fits, so the pages that are already backed are the ones reused. A fresh
    page costs several times as much to fill.

    A signal may raise after any call, so a range changes hands in statements that call nothing.
    """

    def __init__(self, arena: Arena, *, upper: bool) -> None:
        self.arena = arena
        half = arena.size // 2
        self._floor = half if upper else 0
        self._gaps = [(self._floor, self._floor + half)]
        self._freed: deque[tuple[int, int]] = deque()  # finalizers append here, and take no lock
        self._reach = self._floor  # the end of the highest allocation since the last trim
        self._reaches: deque[int] = deque(maxlen=_REMEMBERED_TRIMS)
        self._backed = self._floor  # gaps below this may still have their pages
        self._lock = threading.Lock()

    def empty(self, dtype: DType, shape: tuple[int, ...]) -> Array:
        size = whole_pages(math.prod(shape) * dtype.itemsize)
        with self._lock:
            self._collect()
            fitting = (index for index, (start, end) in enumerate(self._gaps) if end - start >= size)
            index = next(fitting, None)
            if index is None:
                raise MemoryError(f"{size:,} bytes more would not fit in this machine's memory")
            start, gap_end = self._gaps[index]
            end = start + size
            lease, release = _Lease(), MethodType(self._freed.append, (start, end))
            self._gaps[index : index + 1] = [(end, gap_end)] if end < gap_end else []
            lease.__del__ = release
            backed = self._backed
            self._reach = max(self._reach, end)
            self._backed = max(backed, end)
        if end > backed:  # one call is cheaper than a fault for each page
            self.arena.advise(max(start, backed), end, _MADV_POPULATE_WRITE)
        return self.arena.array(start, dtype, shape, keeps=lease)

    def _collect(self) -> None:
        while self._freed:
            start, end = self._freed[0]
            self._backed = max(self._backed, end)
            neighbours, gap = self._merged(start, end)
            self._gaps[neighbours] = [gap]
            del self._freed[0]

    def _merged(self, start: int, end: int) -> tuple[slice, tuple[int, int]]:
        """The gaps that this range touches, and the one that they make together."""
        gaps = self._gaps
        first = last = bisect.bisect(gaps, (start, end))
        if last < len(gaps) and gaps[last][0] == end:
            end, last = gaps[last][1], last + 1
        if first and gaps[first - 1][1] == start:
            start, first = gaps[first - 1][0], first - 1
        return slice(first, last), (start, end)

    def _gaps_within(self, low: int, high: int) -> list[tuple[int, int]]:
        clipped = [(max(start, low), min(end, high)) for start, end in self._gaps]
        return [(start, end) for start, end in clipped if start < end]

    def trim(self) -> None:
        """Give back the free pages: all if nothing was allocated since the last call.

        Otherwise those above what the last few periods used, since fresh pages slow a caller so much that
        one period may not show what it needs.
        """
        with self._lock:
            self._collect()
            if self._reach == self._floor:
                self._reaches.clear()
            self._reaches.append(self._reach)
            low, high = max(self._reaches), self._backed
            self._reach, self._backed = self._floor, low
            idle = self._gaps_within(low, high)
            if not idle:
                return
            # Releasing takes long, so the idle ranges leave the heap meanwhile and the lock is free.
            self._gaps = self._gaps_within(0, low) + self._gaps_within(high, self.arena.size)
        for start, end in idle:
            self.arena.advise(start, end, mmap.MADV_REMOVE)
        with self._lock:
            for start, end in idle:
                neighbours, gap = self._merged(start, end)
                self._gaps[neighbours] = [gap]
