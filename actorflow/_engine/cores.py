"""How the machine's cores are shared among the actors."""

from __future__ import annotations

import contextlib
import math
import os
from collections.abc import Iterator
from pathlib import Path

_BLAS_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
)


def permitted_cores() -> int:
    """The cores that this process's affinity and its cgroups' quotas allow."""
    return max(1, min(len(os.sched_getaffinity(0)), *_quotas(Path("/sys/fs/cgroup")), 1 << 16))


def _quotas(root: Path, membership: Path = Path("/proc/self/cgroup")) -> Iterator[int]:
    folders = {root, root / "cpu"}
    with contextlib.suppress(OSError):
        for line in membership.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            group = Path(path.lstrip("/"))
            folders |= {root / controllers / ancestor for ancestor in (group, *group.parents)}
    for folder in folders:
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with contextlib.suppress(OSError, ValueError):  # no such version of cgroups, or no quota
                quota, period = map(int, " ".join((folder / name).read_text() for name in names).split())
                if quota > 0:
                    yield math.ceil(quota / period)


def threads_for(index: int, actors: int) -> int:
    """The share of actor `index`, unless the environment sets a number of threads."""
    for name in _BLAS_VARIABLES:
        if os.environ.get(name, "").isdecimal() and int(os.environ[name]):
            return int(os.environ[name])
    share, extra = divmod(permitted_cores(), actors)
    return max(1, share + (index < extra))


def thread_environment(threads: int, *, overrides: bool) -> dict[str, str]:
    return {name: str(threads) for name in _BLAS_VARIABLES if overrides or not os.environ.get(name)}
