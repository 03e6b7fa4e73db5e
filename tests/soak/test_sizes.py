"""The hazards that take gigabytes, millions of ops or a quiet machine."""

import contextlib
import gc
import json

import numpy as np
import psutil
import pytest

from tests.cluster.workers import ROOT
from tests.hazards.clients import Client, asynchronous_client
from tests.hazards.kinds import AWAITED, EVERY, arguments_of, places_with, serving
from tests.helpers import MIB, run_script, soak_only

pytestmark = [soak_only, pytest.mark.timeout(900)]


@pytest.fixture(scope="module")
def places(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("sizes")) as worker:
        yield places_with(worker)


@pytest.mark.parametrize("name", EVERY)
@pytest.mark.parametrize("gibibytes", [2.1, 4.1])
def test_huge_arrays_go_to_a_device_on_to_another_and_back(places, name, gibibytes):
    gc.collect()  # trio.run leaves its result, the last test's gigabytes, in a cycle
    # Its rows overlap, so it takes no memory until it is sent. Yet they all differ, so a stray piece shows.
    width = MIB // 8
    numbers = np.random.default_rng(0).integers(1 << 62, size=width + int(gibibytes * 1024) + 1)
    array = np.lib.stride_tricks.sliding_window_view(numbers, width)
    with contextlib.closing(Client(*arguments_of(name, places))) as client:
        # A view shows that the first device had the array, and takes no memory there.
        result = client.compute(lambda x: x[1:].to_device("cpu:1"), array, int)
    assert result.nbytes > gibibytes * 2**30
    assert all(np.array_equal(got, sent) for got, sent in zip(result, array[1:], strict=True))


@pytest.mark.parametrize("name", AWAITED)
def test_the_loop_runs_during_start_a_gigabyte_each_way_and_close(places, name):
    """In a new process, which has imported nothing for an earlier test, and has no garbage of pytest's."""
    source = """
        import json, sys, time, anyio, numpy as np
        from tests.hazards.clients import Client
        array, lags = np.ones(2**27), {}

        async def measure(phase, work):
            async def tick():
                while not results:
                    before = time.monotonic()
                    await anyio.sleep(0.001)
                    lags[phase] = max(lags.get(phase, 0), round((time.monotonic() - before) * 1000, 1))

            results = []
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(tick)
                while phase not in lags:
                    await anyio.sleep(0.001)
                results.append(await work())
            return results[0]

        async def main():
            client = Client(*sys.argv[1:])  # inside the loop, so that connecting is part of the start
            await measure("start", client.session.start_async)
            double = client.prepare(lambda x: x * 2)
            result = await measure("transfers", lambda: double.run_async(array))
            await measure("close", client.session.aclose)
            assert result.min() == result.max() == 2

        anyio.run(main, backend=sys.argv[2])
        print(json.dumps(lags))
    """
    lags = json.loads(run_script(source, *arguments_of(name, places), cwd=ROOT))
    print("the longest lags, in ms:", lags)
    assert max(lags.values()) < 20, lags


def resident(session):
    return np.array([psutil.Process(pid).memory_info().rss for pid in (None, session.devices[0].pid)])


@pytest.mark.parametrize("name", [name for name in EVERY if "eager" in name])
def test_a_million_rounds_leave_memory_flat(places, name):
    with contextlib.closing(asynchronous_client(*arguments_of(name, places))) as client:
        x, sizes = client.keep(np.zeros(4)), []
        for _ in range(5):
            for _ in range(200_000):
                x = x + 1
            (count,) = client.read([x])
            sizes.append(resident(client.session))
    # The margin is for the queue, which may be full at one time and not at another.
    assert count[0] == 1_000_000 and (sizes[-1] - sizes[0] < 30 * MIB).all()


@pytest.mark.parametrize("name", [name for name in EVERY if "graph" in name])
def test_many_runs_leave_memory_flat(places, name):
    def blocking():
        return max(client.session.run(step) for _ in range(20_000))

    async def awaited():
        for _ in range(20_000):
            count = await client.session.run_async(step)
        return count

    with contextlib.closing(Client(*arguments_of(name, places))) as client:
        step, sizes = client.keep(0).assign_add(1), []
        for _ in range(5):
            count = client.either(blocking, awaited)
            sizes.append(resident(client.session))
    assert count == 100_000 and (sizes[-1] - sizes[0] < 2 * MIB).all()
