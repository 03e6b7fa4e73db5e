"""The threads over which one kernel may spread its blocks."""

from __future__ import annotations

import contextlib
import contextvars
import ctypes
import functools
import os
import queue
import threading
from collections.abc import Callable
from typing import Any

_count = 1
_spreading = threading.Lock()
_offers: queue.SimpleQueue[_Offer] = queue.SimpleQueue()
_helpers: list[int] = []  # their native ids
_avoided: int | None = None


def thread_count() -> int:
    """This process's share of the cores: 1 outside an actor."""
    return _count


def set_thread_count(count: int) -> None:
    global _count
    _count = count


@functools.cache
def blas_libraries() -> list[Any]:
    from threadpoolctl import ThreadpoolController

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


_limiting = threading.Lock()


def without_blas_threads(function: Callable[..., object], *arguments: Any) -> None:
    """Call `function` while BLAS uses no threads of its own, which would compete with ours for the cores."""
    if _limiting.locked():
        function(*arguments)
        return
    with _limiting:
        counts = [(library, library.get_num_threads()) for library in blas_libraries()]
        try:
            for library, _ in counts:
                library.set_num_threads(1)
            function(*arguments)
        finally:
            for library, count in counts:
                library.set_num_threads(count)


class _Offer:
    """Work for one helper. Whoever takes the lock first decides whether it is done or withdrawn."""

    __slots__ = ("error", "lock", "work")

    def __init__(self, work: Callable[[], None]) -> None:
        # NumPy keeps its error state in the context.
        self.work: Callable[[], None] | None = functools.partial(contextvars.copy_context().run, work)
        self.lock = threading.RLock()
        self.error: BaseException | None = None

    def take(self) -> None:
        if self.lock.acquire(blocking=False):
            try:
                if self.work is not None:
                    self.work()
            except BaseException as error:
                self.error = error
            finally:
                self.lock.release()

    def withdraw(self) -> None:
        """Return once the work is over or can no longer start."""
        with self.lock:
            self.work = None


def _help() -> None:
    while True:
        _offers.get().take()


@functools.cache
def _core_finder() -> Callable[[], int]:
    return ctypes.PyDLL(None).sched_getcpu


def _ready_helpers(count: int) -> None:
    """Have that many helpers, none of which may run on this thread's core.

    In a virtual machine Linux takes an idle core for a busy one, and would wake them here instead.
    """
    global _avoided
    while len(_helpers) < count:
        helper = threading.Thread(target=_help, name="actorflow-block", daemon=True)
        helper.start()
        assert helper.native_id is not None
        _helpers.append(helper.native_id)
        _avoided = None
    if _avoided != (core := _core_finder()()):
        _avoided, allowed = core, os.sched_getaffinity(0)
        with contextlib.suppress(OSError):  # a sandbox may forbid it, and it is only a hint
            for native_id in _helpers:
                os.sched_setaffinity(native_id, allowed - {core} or allowed)


def spread(function: Callable[[int], object], count: int) -> None:
    """Call `function(i)` for each i below `count`, on this thread and on whichever others are free.

    No call is still running when this returns or raises, so the caller may reuse their buffers.
    """
    if count < 2 or _count < 2 or _spreading.locked():
        for index in range(count):
            function(index)
    else:
        with _spreading:
            without_blas_threads(_share, function, count)


def _share(function: Callable[[int], object], count: int) -> None:
    indices = iter(range(count))

    def work() -> None:
        for index in indices:
            function(index)

    offers = [_Offer(work) for _ in range(min(count, _count) - 1)]
    _ready_helpers(len(offers))
    try:
        for offer in offers:
            _offers.put(offer)
        work()
        for offer in offers:
            offer.withdraw()
    except BaseException:  # an interrupt may also come while waiting
        for _ in indices:  # leave the helpers nothing more to start
            pass
        for offer in offers:
            offer.withdraw()
        raise
    for offer in offers:
        if offer.error is not None:
            raise offer.error
