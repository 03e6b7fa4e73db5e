"""The threads over which one kernel may spread its blocks."""

from __future__ import annotations

import contextvars
import functools
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

_count = 1
_spreading = threading.Lock()


def thread_count() -> int:
    """This process's share of the cores: 1 outside an actor."""
    return _count


def set_thread_count(count: int) -> None:
    global _count
    _count = count


@functools.cache
def _helpers(count: int) -> ThreadPoolExecutor:
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(count, "actorflow-block")


def spread(function: Callable[[int], object], count: int) -> None:
    """Call `function(i)` for each i below `count`, on this thread and on whichever others are free.

    No call is still running when this returns or raises, so the caller may reuse their buffers.
    """
    indices = iter(range(count))

    def work() -> None:
        for index in indices:
            function(index)

    if count < 2 or _count < 2 or not _spreading.acquire(blocking=False):
        return work()
    futures = []
    try:
        for _ in range(min(count, _count) - 1):
            # NumPy keeps its error state in the context.
            futures.append(_helpers(_count - 1).submit(contextvars.copy_context().run, work))
        work()
    finally:
        _spreading.release()
        for _ in indices:  # after an error, leave the helpers nothing more to start
            pass
        errors = [future.exception() for future in futures if not future.cancel()]
    for error in filter(None, errors):
        raise error
    return None
