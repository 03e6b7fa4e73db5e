"""What a row of the benchmark is, and how its contenders are timed."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

ISOLATED = ("ray", "dask")
"""These look for outside addresses as they start, so they run in a network namespace with only loopback."""


class Target(NamedTuple):
    """`ours` must be `ratio` times as fast as `peer`."""

    peer: str
    ratio: float
    ours: str = "actorflow"


@dataclass(frozen=True)
class Row:
    name: str
    work: str
    contenders: Mapping[str, Callable[[], float]]
    """Each runs in a process of its own, checks its result, and returns seconds."""
    targets: Sequence[Target] = ()


class Skipped(Exception):
    """A contender cannot run on this machine."""


def median_seconds(call: Callable[[], object], seconds: float = 1.0, least: int = 7) -> float:
    """The median time of `call`, after two calls to warm up."""
    times: list[float] = []
    call()
    call()
    stop = time.perf_counter() + seconds
    while len(times) < least or time.perf_counter() < stop:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


async def median_seconds_async(call: Callable[[], Awaitable[object]], seconds: float = 1.0) -> float:
    times: list[float] = []
    await call()
    await call()
    stop = time.perf_counter() + seconds
    while len(times) < 7 or time.perf_counter() < stop:
        start = time.perf_counter()
        await call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def measure(module: str, row: Row, contender: str) -> float:
    """Run one contender in a new process."""
    return float(output_of(contender, "benchmarks", "--run", module, row.name, contender))


def output_of(contender: str, module: str, *arguments: str) -> str:
    """The last line that `python -m module` prints, in the surroundings that `contender` needs."""
    command = [sys.executable, "-m", module, *arguments]
    if contender.startswith(ISOLATED):
        as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
        command = ["unshare", "--net", *as_root, "sh", "-c", 'ip link set lo up && exec "$@"', "sh", *command]
    quiet = {"RAY_USAGE_STATS_ENABLED": "0", "TF_CPP_MIN_LOG_LEVEL": "3", "JAX_PLATFORMS": "cpu"}
    done = subprocess.run(command, env=os.environ | quiet, capture_output=True, text=True)
    if done.returncode:
        reason = (done.stderr.strip().splitlines() or ["no output"])[-1]
        if any(cause in reason for cause in ("ModuleNotFoundError", "Skipped", "unshare")):
            raise Skipped(reason)
        raise RuntimeError(f"{' '.join(arguments)}:\n{done.stderr}")
    return done.stdout.splitlines()[-1]
