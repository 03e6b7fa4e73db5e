"""The files that a run's tensor watches leave."""

from __future__ import annotations

import contextlib
import hashlib
import itertools
import threading
import time
import urllib.parse
from collections.abc import Sequence

import numpy as np

from actorflow._graph.options import Settings
from actorflow._graph.planner import Plan
from actorflow._ops.spec import Array
from actorflow._plan.instruments import MAX_WATCHED_BYTES
from actorflow.errors import ResourceExhaustedError

_LONGEST_NAME = 120
_BLOCK_BYTES = 4096


class Dumps:
    """Writes a session's watched tensors as `.npy` files, within a limit on their bytes."""

    def __init__(self) -> None:
        self._nbytes = 0
        self._lock = threading.Lock()

    def write(self, plan: Plan, watched: Sequence[tuple[int, Array]], settings: Settings) -> None:
        with self._lock:
            self._write(plan, watched, settings)

    def _write(self, plan: Plan, watched: Sequence[tuple[int, Array]], settings: Settings) -> None:
        if settings.resets_dumped_bytes:
            self._nbytes = 0
        serials = itertools.count(time.time_ns() // 1000)
        for number, array in watched:
            name, slot, probe = plan.watched[number]
            wanted = [
                x
                for x in settings.watches
                if x.probe == probe and (x.node, x.slot) in (("*", -1), (name, slot))
            ]
            stem = f"{_escaped(name)}_{slot}_{probe}_step{settings.global_step}"
            for folder in dict.fromkeys(folder for watch in wanted for folder in watch.folders):
                self._charge(array)
                folder.mkdir(parents=True, exist_ok=True)
                for serial in serials:
                    with (
                        contextlib.suppress(FileExistsError),
                        open(folder / f"{stem}_{serial}.npy", "xb") as file,
                    ):
                        np.save(file, array, allow_pickle=False)
                        break

    def _charge(self, array: Array) -> None:
        nbytes = self._nbytes + max(array.nbytes, _BLOCK_BYTES)
        if nbytes > MAX_WATCHED_BYTES:
            raise ResourceExhaustedError(
                f"this session's tensor watches would dump more than {MAX_WATCHED_BYTES:,} bytes; "
                "set debug_options.reset_disk_byte_usage to count afresh"
            )
        self._nbytes = nbytes


def _escaped(name: str) -> str:
    quoted = urllib.parse.quote(name, safe="")
    quoted = f"%2E{quoted[1:]}" if quoted.startswith(".") else quoted
    if len(quoted) <= _LONGEST_NAME:
        return quoted
    return f"{quoted[:_LONGEST_NAME]}-{hashlib.sha256(name.encode()).hexdigest()[:12]}"
