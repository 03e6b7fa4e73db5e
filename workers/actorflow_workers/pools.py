"""Thread pools for jobs that run beside the actor's main thread."""

from __future__ import annotations

import contextvars
import ctypes
import threading
from collections import deque
from typing import TYPE_CHECKING, Any

from actorflow._wire.channel import Bell
from actorflow._wire.protocol import Pool
from actorflow_workers.computation import Job

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor


class Interrupted(BaseException):
    """Raised inside a kernel whose op has been cancelled."""


class Pools:
    def __init__(self) -> None:
        self.bell = Bell()
        self.in_use = False
        self.finished: deque[tuple[int, dict[int, Any]]] = deque()
        self._executors: dict[Pool, ThreadPoolExecutor] = {}
        self._threads: dict[int, int | None] = {}  # for each unfinished job, its thread once it has one
        self._lock = threading.Lock()

    def start(self, key: int, job: Job, pool: Pool) -> None:
        from concurrent.futures import ThreadPoolExecutor

        if pool not in self._executors:
            self._executors[pool] = ThreadPoolExecutor(pool[1], pool[0])
        self.in_use = True
        self._threads[key] = None
        self._executors[pool].submit(contextvars.copy_context().run, self._run, key, job)

    def _run(self, key: int, job: Job) -> None:
        try:
            try:
                with self._lock:
                    if key not in self._threads:
                        return
                    self._threads[key] = threading.get_ident()
                results = job()
            finally:
                with self._lock:
                    self._threads.pop(key, None)
                    _raise_in(threading.get_ident(), None)  # one that is still pending came too late
        except BaseException as error:
            self.finished.append((key, {key: error}))  # in a local, it would form a cycle with this frame
        else:
            self.finished.append((key, results))
        self.bell.ring()

    def interrupt(self, key: int) -> None:
        """A job that has not started never will. One that has stops at its next line of Python."""
        with self._lock:
            thread = self._threads.pop(key, None)
            if thread is not None:
                _raise_in(thread, ctypes.py_object(Interrupted))


def _raise_in(thread: int, exception: object) -> None:
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), exception)
