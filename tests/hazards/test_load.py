"""More work, threads, garbage or nesting than there is room for."""

import contextlib
import functools
import gc
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import anyio
import numpy as np
import pytest

import actorflow as af
from actorflow import errors
from actorflow._engine.cores import permitted_cores
from actorflow._engine.scheduler import QueueLimit
from tests.cluster.workers import ROOT
from tests.hazards.clients import asynchronous_client, elsewhere, held
from tests.hazards.kinds import EVERY, quickly, with_own_worker
from tests.helpers import MIB, eventually, run_script


def test_a_flood_waits_cancellably_with_its_inputs_bounded(arguments, gate):
    def flood_from_threads():
        def taken_or_waiting():
            return lane.input_bytes // MIB + len(lane._threads_wanting_room)

        def interrupt():
            eventually(lambda: taken_or_waiting() == 21)
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

        others = [threads.submit(total, array) for _ in range(20)]
        eventually(lambda: taken_or_waiting() == len(others))
        assert lane.input_bytes <= 8 * MIB
        with pytest.raises(KeyboardInterrupt):
            threads.submit(interrupt)
            total(array)
        gate.open()
        assert [other.result() for other in others] == [array.size] * 20

    async def flood_from_tasks():
        async with anyio.create_task_group() as tasks:
            for _ in range(100):
                tasks.start_soon(total.run_async, array)
            while len(lane._tasks_wanting_room) < 90:
                await anyio.sleep(0.005)
            assert lane.input_bytes <= 8 * MIB
            tasks.cancel_scope.cancel()

    with contextlib.closing(asynchronous_client(*arguments)) as client, ThreadPoolExecutor(32) as threads:
        lane = client.session.devices[0]._target.lane
        lane.limit = QueueLimit(bytes=8 * MIB)
        total, array = client.prepare(lambda x: x.sum()), np.ones(MIB // 8)
        assert client.call(total, array) == array.size
        busy = threads.submit(client.compute, held(gate), 1.0)
        try:
            eventually(gate.has_run, 60)
            client.either(flood_from_threads, flood_from_tasks)
        finally:
            gate.open()
        assert client.call(total, array) == array.size and busy.result() == 1


def test_finalizers_in_cycles_and_threads(client):
    def in_a_cycle(handle):
        cycle = [handle]
        cycle.append(cycle)
        return handle

    def work(cross):
        for _ in range(5):
            assert in_a_cycle(client.call(cross, np.ones(300_000)))[0] == 2

    cross, thresholds = client.prepare(lambda x: in_a_cycle(elsewhere(x))), gc.get_threshold()
    work(cross)
    gc.collect()
    before = client.session.statistics().live_bytes
    gc.set_threshold(1)
    try:
        with ThreadPoolExecutor(8) as threads:
            list(threads.map(work, [cross] * 8))
    finally:
        gc.set_threshold(*thresholds)
    gc.collect()
    eventually(lambda: client.session.statistics().live_bytes <= before)


@quickly("eager-local-trio", "eager-remote-blocking", among=[name for name in EVERY if "eager" in name])
def test_a_failure_that_goes_to_another_device_and_back_is_logged_once(arguments, caplog):
    """A graph has no handle to drop: a run raises its failure."""

    @af.kernel
    def broken(x):
        return 1 / 0

    def drop_a_failure(x):
        broken(x).to_device("cpu:1").to_device("cpu:0")
        return x + 1

    with contextlib.closing(asynchronous_client(*arguments)) as client:
        assert client.compute(drop_a_failure, 1.0) == 2
        eventually(lambda: caplog.records, 30)
        assert client.compute(elsewhere, 1.0) == 2
    assert len(caplog.records) == 1
    assert "broken failed on" in caplog.text and "ZeroDivisionError" in caplog.text


def test_input_that_is_nested_too_deeply_is_refused(client):
    deep, endless = functools.reduce(lambda inner, _: [inner], range(20_000), 1.0), []
    endless.append(endless)
    for value in (deep, endless):
        with pytest.raises(errors.InvalidArgumentError):
            client.compute(lambda x: x + 1, value)
    with pytest.raises(errors.InvalidArgumentError):
        client.compute(lambda x: af.kernel(lambda x, _: x)(x, deep), 1.0)
    with pytest.raises(errors.InvalidArgumentError):
        client.compute(lambda x: x[deep], [1.0])
    assert client.compute(lambda x: x + 1, 1.0) == 2


@pytest.mark.skipif(permitted_cores() < 2, reason="needs two cores")
@quickly("graph-local-blocking")
@pytest.mark.parametrize(("setting", "each"), [([], 1), (["OMP_NUM_THREADS=2"], 2)], ids=["unset", "set"])
def test_actors_share_the_permitted_cores_unless_the_user_says_otherwise(arguments, tmp_path, setting, each):
    source = """
        import sys, threadpoolctl, actorflow as af
        from tests.hazards.clients import Client
        client = Client(*sys.argv[1:])
        count = af.kernel(lambda x: threadpoolctl.threadpool_info()[0]["num_threads"])
        print(*(client.compute(count.on(device), 1.0) for device in ("cpu:0", "cpu:1")))
    """
    unset = [f"--unset={name}" for name in os.environ if name.endswith("_NUM_THREADS")]
    two_cores = ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))
    prefix = ["env", *unset, *setting, "taskset", "--cpu-list", two_cores]
    with with_own_worker(arguments, tmp_path, prefix) as (arguments, _):
        assert run_script(source, *arguments, cwd=ROOT, prefix=prefix) == f"{each} {each}\n"
