import asyncio
import os
import threading
import time

import numpy as np
import pytest
import trio

import actorflow as af
from tests.helpers import MIB, eventually, is_gone


class Trio:
    run, sleep = staticmethod(trio.run), staticmethod(trio.sleep)
    Timeout = trio.TooSlowError

    @staticmethod
    async def within(seconds, awaitable):
        with trio.fail_after(seconds):
            return await awaitable

    @staticmethod
    async def gather(*awaitables):
        results = [None] * len(awaitables)

        async def one(index):
            results[index] = await awaitables[index]

        async with trio.open_nursery() as nursery:
            for index in range(len(awaitables)):
                nursery.start_soon(one, index)
        return results


class Asyncio:
    sleep, gather, Timeout = staticmethod(asyncio.sleep), staticmethod(asyncio.gather), TimeoutError

    @staticmethod
    def run(function):
        return asyncio.run(function())

    @staticmethod
    async def within(seconds, awaitable):
        async with asyncio.timeout(seconds):
            return await awaitable


@pytest.fixture(params=[Trio, Asyncio])
def library(request):
    return request.param


def nap(x, seconds=0.01):
    return af.kernel(lambda x: time.sleep(seconds) or x)(x)


def test_the_mode_follows_the_calling_thread(library, gate):
    async def main():
        held = gate.hold("cpu:0")
        assert not held.ready
        gate.open()
        return await held

    with af.EagerSession():
        assert library.run(main).tolist() == [1] * 4
        assert nap(af.ones(1)).ready


def test_many_tasks_wait_at_once(library, session):
    async def main():
        tensors = [af.asarray(i, device=session.devices[i % 2]) * 2 for i in range(300)]
        return await library.gather(nap(tensors[1]), *tensors, tensors[0].numpy_async())

    assert library.run(main) == [2, *range(0, 600, 2), 0]


def test_a_cancelled_await_cancels_nothing(library, session, gate):
    async def main():
        held = gate.hold("cpu:0")
        with pytest.raises(library.Timeout):
            await library.within(0.02, held)
        with pytest.raises(af.errors.DeadlineExceededError):
            await held.numpy_async(timeout=0.02)
        gate.open()
        return await held

    assert library.run(main).tolist() == [1] * 4


def test_a_blocking_call_works_inside_a_loop_where_a_task_waits(library, session):
    async def blocks():
        await library.sleep(0.005)
        return nap(af.ones(1) * 2).numpy()

    async def main():
        return await library.gather(nap(af.ones(1), 0.05), blocks())

    assert library.run(main) == [1, 2]


def test_loops_and_threads_share_a_session(session):
    async def main():
        return [int(await nap(session.asarray(i), 0.001)) for i in range(20)]

    def plain(_):
        return [int(nap(session.asarray(i), 0.001)) for i in range(20)]

    results = []
    runners = [Trio.run, Asyncio.run, plain] * 2
    threads = [threading.Thread(target=lambda run=run: results.append(run(main))) for run in runners]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == [list(range(20))] * 6


def test_put_waits_cancellably_for_room(library, gate):
    async def main():
        async with af.EagerSession(queue_limit=(100, 6 * MIB)) as session:
            gate.hold("cpu:0")
            array = np.ones(5 * MIB, np.uint8)
            first = await session.put(array)
            array[:] = 2
            with pytest.raises(library.Timeout):
                await library.within(0.1, session.put(array))
            gate.open()
            later = await library.gather(*[session.put(array) for _ in range(4)])
            return [int(await tensor.max()) for tensor in (first, *later)]

    assert library.run(main) == [1, 2, 2, 2, 2]


def test_blocking_a_loop_is_logged_once(library, caplog):
    async def main():
        async with af.EagerSession(queue_limit=2):
            x = af.ones(1)
            for _ in range(6):
                x = nap(x, 0.005)
            return await x

    assert library.run(main) == 1
    assert len(caplog.records) == 1 and "session.put" in caplog.text


def test_cancelling_the_block_drops_its_work_and_ends_the_actors(library, gate):
    pids = []

    async def block():
        async with af.EagerSession() as session:
            await session.start_async()
            pids.append(session.devices[0].pid)
            await gate.mark("later", gate.hold("cpu:0"))

    async def main():
        with pytest.raises(library.Timeout):
            await library.within(2, block())

    library.run(main)
    assert is_gone(pids[0]) and not gate.has_run("later")


def test_a_death_wakes_a_waiting_task(library, fresh, gate):
    async def main():
        held = gate.hold("cpu:0")
        threading.Timer(0.05, fresh.devices[0].restart).start()
        with pytest.raises(af.errors.UnavailableError):
            await held
        return await nap(af.ones(1))

    assert library.run(main) == 1


def test_loops_leave_no_descriptors(library):
    async def main():
        async with af.EagerSession() as session:
            await nap(af.ones(1))
            await session.wait_async()

    library.run(main)
    before = len(os.listdir("/proc/self/fd"))
    library.run(main)
    eventually(lambda: len(os.listdir("/proc/self/fd")) <= before)


async def test_an_await_is_a_trio_checkpoint(session):
    x = af.ones(1)
    await x
    with trio.CancelScope() as scope:
        scope.cancel()
        await x
    assert scope.cancelled_caught
