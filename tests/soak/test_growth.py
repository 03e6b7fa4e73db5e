"""Ten times the job may take twelve times the time and memory."""

import contextlib
import gc
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest

import actorflow as af
from tests.helpers import MIB, soak_only

pytestmark = [soak_only, pytest.mark.timeout(900)]

COUNTS = {
    "live_tensors": 1_000_000,
    "parked_ops": 100_000,
    "asyncio_waiters": 10_000,
    "trio_waiters": 10_000,
    "waiting_threads": 1000,
    "cancelled_waits": 10_000,
    "cancelled_ops": 10_000,
    "ops_cancelled_one_by_one": 10_000,
    "concurrent_runs": 10_000,
    "runs_with_a_priority": 10_000,
    "graph_nodes": 100_000,
}


def cost(job, count, root):
    command = [sys.executable, "-m", "tests.soak.growth", job, str(count)]
    return list(map(float, subprocess.check_output(command, cwd=root).split()))


@pytest.mark.parametrize(("job", "count"), COUNTS.items())
def test_time_and_memory_grow_with_the_job(job, count, pytestconfig):
    rounds = [[cost(job, size, pytestconfig.rootpath) for size in (count // 10, count)] for _ in range(3)]
    (seconds, nbytes, collecting), (more_seconds, more_bytes, more_collecting) = np.median(rounds, axis=0)
    # CPython starts its first full collection between the two sizes, so even bare trio tasks take over 12x.
    working = (more_seconds - more_collecting) / (seconds - collecting)
    print(f"{job}: {working:.1f}x the time, or {more_seconds / seconds:.1f}x with full collections")
    print(f"{job}: {more_bytes / nbytes:.1f}x the memory")
    assert working <= 12 and more_bytes <= 12 * nbytes


def test_a_thousand_sessions_leave_nothing():
    def holdings():
        gc.collect()
        process = psutil.Process()
        counts = (
            process.num_fds(),
            process.num_threads(),
            len(process.children()),
            len(process.memory_maps(False)),
        )
        return np.array([*counts, len(gc.get_objects()), process.memory_info().rss])

    ends = [time.monotonic()]
    for round_ in range(1000):
        if round_ == 20:
            before = holdings()
        with contextlib.suppress(KeyError), af.EagerSession():
            assert (af.ones(100_000) * round_).numpy()[-1] == round_
            if round_ % 2:
                raise KeyError
        ends.append(time.monotonic())
    growth = holdings() - before
    print(growth)
    assert (growth <= [0, 0, 0, 20, 500, 10 * MIB]).all()
    assert ends[1000] - ends[0] <= 12 * (ends[100] - ends[0])
