"""Ten times the job may take about ten times as long. Work that is quadratic would take a hundred."""

import asyncio
import contextlib
import gc
import threading
import time

import numpy as np
import psutil
import pytest
import trio
import trio.testing

import actorflow as af
from tests.helpers import MIB, Gate, eventually, soak_only

pytestmark = [soak_only, pytest.mark.timeout(900)]


def spent():
    """The processor time of this process and its actors, which other programs disturb little."""
    processes = [psutil.Process(), *psutil.Process().children()]
    return sum(sum(process.cpu_times()[:4]) for process in processes)


def live_tensors(session, count, gate):
    one = af.ones(2)
    kept = [one + index for index in range(count)]
    assert kept[-1].numpy()[0] == count and session.statistics().live_tensors == count + 1
    gc.collect()
    del kept
    eventually(lambda: session.statistics().live_tensors == 1, 100)


def parked_ops(session, count, gate):
    held = gate.hold("cpu:1").to_device("cpu:0")
    kept = [held + index for index in range(count)]
    af.ones(1).numpy()
    gate.open()
    assert kept[-1].numpy()[0] == count


def _waiting_tasks(session, count, gate, end):
    async def main():
        held = gate.hold("cpu:0")
        tensors = [held + index for index in range(count)]
        tasks = [asyncio.ensure_future(tensor.numpy_async()) for tensor in tensors]
        for _ in range(4):
            await asyncio.sleep(0)
        for tensor, task in zip(tensors, tasks, strict=True):
            end(tensor, task)
        gate.open()
        results = await asyncio.gather(*tasks, return_exceptions=True)
        await session.wait_async()
        return results[-1]

    return asyncio.run(main())


def asyncio_waiters(session, count, gate):
    assert _waiting_tasks(session, count, gate, lambda *_: None)[0] == count


def cancelled_waits(session, count, gate):
    assert type(_waiting_tasks(session, count, gate, lambda _, task: task.cancel())) is asyncio.CancelledError


def cancelled_ops(session, count, gate):
    last = _waiting_tasks(session, count, gate, lambda tensor, _: tensor.cancel())
    assert type(last) is af.errors.CancelledError


def ops_cancelled_one_by_one(session, count, gate):
    held, probe = gate.hold("cpu:0"), af.ones(1, device="cpu:0")
    tensors = [held + index for index in range(count)]
    for tensor in tensors:
        assert tensor.cancel()
        time.sleep(0.0002)
    gate.open()
    assert probe.numpy() == 1


def trio_waiters(session, count, gate):
    async def main():
        held = gate.hold("cpu:0")
        async with trio.open_nursery() as nursery:
            for index in range(count):
                nursery.start_soon((held + index).numpy_async)
            await trio.testing.wait_all_tasks_blocked()
            gate.open()

    trio.run(main)


def waiting_threads(session, count, gate):
    held, results = gate.hold("cpu:0"), []
    threads = [threading.Thread(target=lambda i=i: results.append((held + i).numpy())) for i in range(count)]
    for thread in threads:
        thread.start()
    gate.open()
    for thread in threads:
        thread.join()
    assert len(results) == count


def graph_nodes(session, count, gate):
    graph = af.Graph()
    x = y = graph.placeholder(af.int64, (2,))
    for _ in range(count // 2):
        y = y * x + x
    loaded = af.Graph()
    loaded.import_graph_def(graph.to_graph_def())
    with af.Session(loaded) as runs:
        assert runs.run(y.name, {x.name: [1, 0]}).tolist() == [count // 2 + 1, 0]


def _concurrent_runs(count, gate, options):
    graph = af.Graph()
    x = graph.placeholder(af.int64, ())
    y, hold = x + 1, gate.hold(graph.asarray(0).device)

    async def main():
        async with af.Session(graph) as runs:
            await runs.run_async(y, {x: 0})
            held = asyncio.ensure_future(runs.run_async(hold))
            while not gate.has_run():
                await asyncio.sleep(0.01)
            tasks = [asyncio.ensure_future(runs.run_async(y, {x: index}, options)) for index in range(count)]
            await asyncio.sleep(0.1)
            gate.open()
            assert (await asyncio.gather(held, *tasks))[-1] == count

    asyncio.run(main())


def concurrent_runs(session, count, gate):
    _concurrent_runs(count, gate, None)


def runs_with_a_priority(session, count, gate):
    options = af.RunOptions()
    options.experimental.run_handler_pool_options.priority = 1
    _concurrent_runs(count, gate, options)


@pytest.mark.parametrize(
    ("job", "count"),
    [
        (live_tensors, 1_000_000),
        (parked_ops, 90_000),
        (asyncio_waiters, 10_000),
        (trio_waiters, 10_000),
        (waiting_threads, 2000),
        (cancelled_waits, 10_000),
        (cancelled_ops, 10_000),
        (ops_cancelled_one_by_one, 10_000),
        (concurrent_runs, 10_000),
        (runs_with_a_priority, 10_000),
        (graph_nodes, 100_000),
    ],
)
def test_time_and_memory_grow_with_the_job(job, count, tmp_path_factory):
    costs = []
    for size in (count // 10, count):
        with af.EagerSession(asynchronous=True, devices=["cpu:0", "cpu:1"]) as session:
            session.start()
            gc.collect()
            with open("/proc/self/clear_refs", "w") as file:
                file.write("5")  # the peak of resident memory starts again
            before = np.array([spent(), peak_bytes()])
            job(session, size, Gate(tmp_path_factory.mktemp("gate")))
            costs.append([spent(), peak_bytes()] - before)
    (seconds, nbytes), (more_seconds, more_bytes) = costs
    print(f"{job.__name__}: {seconds:.2f} to {more_seconds:.2f} s, {nbytes:,.0f} to {more_bytes:,.0f} B")
    assert more_seconds < 20 * seconds + 1 and more_bytes < 20 * nbytes + count * 1000 + 100 * MIB


def peak_bytes():
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) << 10 for line in status if line.startswith("VmHWM"))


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

    for round_ in range(1000):
        if round_ == 20:
            before = holdings()
        with contextlib.suppress(KeyError), af.EagerSession():
            assert (af.ones(100_000) * round_).numpy()[-1] == round_
            if round_ % 2:
                raise KeyError
    growth = holdings() - before
    print(growth)
    assert (growth <= [0, 0, 0, 20, 500, 10 * MIB]).all()
