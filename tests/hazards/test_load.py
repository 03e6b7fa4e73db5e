"""More work, threads, garbage or nesting than there is room for."""

import contextlib
import functools
import gc
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import trio

import actorflow as af
from actorflow import errors
from actorflow._engine.scheduler import QueueLimit
from tests.hazards.clients import Client, elsewhere
from tests.helpers import MIB, eventually, run_script


async def test_a_flood_waits_cancellably_with_its_inputs_bounded(arguments, gate):
    with contextlib.closing(Client(arguments[0], "blocking", *arguments[2:])) as client:
        device = client.session.devices[0]
        lane = device._target.lane
        lane.limit = QueueLimit(bytes=8 * MIB)
        hold = client.prepare(lambda x: x + gate.hold(x.device)[0])
        total, array = client.prepare(lambda x: x.sum()), np.ones(MIB // 8)
        assert await total.run_async(array) == MIB // 8
        async with trio.open_nursery() as nursery:
            nursery.start_soon(hold.run_async, 1.0)
            while not gate.has_run():
                await trio.sleep(0.005)
            for _ in range(100):
                nursery.start_soon(total.run_async, array)
            while len(lane._wanting_room) < 90:
                await trio.sleep(0.005)
            assert lane.input_bytes <= 8 * MIB
            nursery.cancel_scope.cancel()
        assert await total.run_async(array) == MIB // 8


def test_finalizers_in_cycles_and_threads(client):
    def work(cross):
        for _ in range(5):
            cycle = [client.call(cross, np.ones(300_000))]
            cycle.append(cycle)
            assert cycle[0][0] == 2

    cross, thresholds = client.prepare(elsewhere), gc.get_threshold()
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


@pytest.mark.parametrize("place", ["local", "remote"])
def test_a_failure_that_goes_to_another_device_and_back_is_logged_once(places, place, caplog):
    with Client("eager", "blocking", *places[place], asynchronous=True).session as session:
        af.kernel(lambda: 1 / 0).on("cpu:0")().to_device("cpu:1").to_device("cpu:0")
        assert af.ones(1).numpy() == 1
        eventually(lambda: caplog.records, 30)
        session.wait()
    assert len(caplog.records) == 1 and "ZeroDivisionError" in caplog.text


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


def test_actors_share_the_cores_that_the_affinity_permits():
    source = """
        import os, threadpoolctl, actorflow as af
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
        count = af.kernel(lambda: threadpoolctl.threadpool_info()[0]["num_threads"])
        graph = af.Graph()
        with graph.as_default(), af.Session(graph, devices=["cpu:0", "cpu:1"]) as session:
            print(*session.run([count.on(device)() for device in ("cpu:0", "cpu:1")]))
    """
    unset = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    assert run_script(source, env=unset) == "1 1\n"
