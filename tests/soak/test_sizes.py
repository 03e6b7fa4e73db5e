"""The hazards that take gigabytes, millions of ops or a quiet machine. tests/cluster has the remote forms."""

import contextlib
import gc
import time

import numpy as np
import psutil
import pytest
import trio

import actorflow as af
from tests.hazards.clients import Client
from tests.helpers import MIB, soak_only

pytestmark = [soak_only, pytest.mark.timeout(900)]


@pytest.mark.parametrize("kind", ["eager", "graph"])
@pytest.mark.parametrize("gibibytes", [2.1, 4.1])
def test_huge_arrays_arrive_whole(kind, gibibytes):
    array = np.arange(int(gibibytes * 2**27))
    with contextlib.closing(Client(kind, "blocking")) as client:
        result = client.compute(lambda x: -x, array, int)
    assert (result.shape, result.sum(), result[-1]) == (array.shape, -array.sum(), -array[-1])


@pytest.mark.parametrize("kind", ["eager", "graph"])
async def test_the_loop_runs_during_start_a_gigabyte_each_way_and_close(kind):
    array, lags, client = np.ones(2**27), [], Client(kind, "trio")
    double = client.prepare(lambda x: x * 2)
    gc.collect()  # a full collection of all that pytest has loaded would count as lag

    async def tick():
        while True:
            before = time.monotonic()
            await trio.sleep(0.001)
            lags.append(time.monotonic() - before)

    async with trio.open_nursery() as nursery:
        nursery.start_soon(tick)
        async with client.session:
            await client.session.start_async()
            result = await double.run_async(array)
        nursery.cancel_scope.cancel()
    print(f"the longest lag was {max(lags) * 1000:.1f} ms")
    assert result[-1] == 2 and max(lags) < 0.02


def resident(session):
    return np.array([psutil.Process(pid).memory_info().rss for pid in (None, session.devices[0].pid)])


def test_a_million_rounds_leave_memory_flat():
    with af.EagerSession(asynchronous=True) as session:
        x, sizes = af.zeros(4), []
        for _ in range(5):
            for _ in range(200_000):
                x = x + 1
            x.numpy()
            sizes.append(resident(session))
        # The margin is for the queue, which may be full at one time and not at another.
        assert x.numpy()[0] == 1_000_000 and (sizes[-1] - sizes[0] < 30 * MIB).all()


def test_many_runs_leave_memory_flat():
    graph, sizes = af.Graph(), []
    step = graph.variable(0).assign_add(1)
    with af.Session(graph) as session:
        for _ in range(5):
            for _ in range(20_000):
                count = session.run(step)
            sizes.append(resident(session))
    assert count == 100_000 and (sizes[-1] - sizes[0] < 2 * MIB).all()
