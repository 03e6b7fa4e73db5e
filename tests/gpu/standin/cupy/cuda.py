"""A card that tests can keep busy, fill and break, and CuPy's view of it."""

import os
import time
from types import SimpleNamespace

_MESSAGES = {
    2: "cudaErrorMemoryAllocation: out of memory",
    3: "cudaErrorInitializationError: initialization error",
    700: "cudaErrorIllegalAddress: an illegal access",
}


class CUDARuntimeError(RuntimeError):
    def __init__(self, status):
        super().__init__(_MESSAGES[status])


class Card:
    CAPACITY = 1 << 30

    def __init__(self):
        self.busy_until = None  # work that is queued from now on finishes when this file exists
        self.status = 0
        self.user = None  # the process that first used it, whose forked children cannot
        self.copies = []  # to the host, which arrive only once it waits
        self.fused_launches = self.trims = 0

    def allocate(self, nbytes):
        self.user = self.user or os.getpid()
        if self.user != os.getpid():
            raise CUDARuntimeError(3)
        share = float(os.environ.get("CUPY_GPU_MEMORY_LIMIT", "100%").removesuffix("%")) / 100
        if nbytes > share * self.CAPACITY:
            raise MemoryError(f"Out of memory allocating {nbytes:,} bytes")

    def free_all_blocks(self):
        self.trims += 1

    def synchronize(self):
        while self.busy_until and not os.path.exists(self.busy_until):
            time.sleep(0.002)
        if self.status:
            raise CUDARuntimeError(self.status)
        while self.copies:
            target, source = self.copies.pop()
            target[...] = source


card = Card()


class Event:
    def __init__(self, block=False, disable_timing=False):
        self.ptr, self._is_timed = self, not disable_timing

    def record(self):
        self._after, self._time = card.busy_until, time.time()

    def synchronize(self):
        card.synchronize()

    def query(self):
        return card.status or (600 if self._after and not os.path.exists(self._after) else 0)

    def seconds(self):
        assert self._is_timed and not self.query()
        return max(self._time, os.stat(self._after).st_mtime if self._after else 0)


def get_elapsed_time(start_event, end_event):
    return 1000 * (end_event.seconds() - start_event.seconds())


Stream = SimpleNamespace(null=card)
runtime = SimpleNamespace(CUDARuntimeError=CUDARuntimeError, eventQuery=Event.query)
