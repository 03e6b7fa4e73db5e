"""Jobs of any size. `python -m tests.soak.growth JOB COUNT` prints what one costs.

Each has a process of its own, since memory that an earlier job has freed would hide a later one's.
"""

import asyncio
import ctypes
import gc
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import psutil
import trio
import trio.testing

import actorflow as af
from tests.helpers import Gate, eventually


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
    session.graph.import_graph_def(graph.to_graph_def())
    assert session.run(y.name, {x.name: [1, 0]}).tolist() == [count // 2 + 1, 0]


def _concurrent_runs(session, count, gate, options):
    graph = session.graph
    x = graph.placeholder(af.int64, ())
    y, hold = x + 1, gate.hold(graph.asarray(0).device)

    async def main():
        await session.run_async(y, {x: 0})
        held = asyncio.ensure_future(session.run_async(hold))
        while not gate.has_run():
            await asyncio.sleep(0.01)
        tasks = [asyncio.ensure_future(session.run_async(y, {x: index}, options)) for index in range(count)]
        await asyncio.sleep(0.1)
        gate.open()
        assert (await asyncio.gather(held, *tasks))[-1] == count

    asyncio.run(main())


def concurrent_runs(session, count, gate):
    _concurrent_runs(session, count, gate, None)


def runs_with_a_priority(session, count, gate):
    options = af.RunOptions()
    options.experimental.run_handler_pool_options.priority = 1
    _concurrent_runs(session, count, gate, options)


def costs(pid):
    """A process's processor time, which other programs disturb little, and its peak of memory."""
    clock = ctypes.c_int()
    assert ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)) == 0
    peak = Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]
    return np.array([time.clock_gettime(clock.value), int(peak) << 10])


def measure(job, count):
    """The seconds and bytes that the client and its actors spend on `job`, and the seconds that are the
    client's full garbage collections.
    """
    marks = []
    gc.callbacks.append(lambda _, info: info["generation"] == 2 and marks.append(time.thread_time()))
    if job in (graph_nodes, concurrent_runs, runs_with_a_priority):
        session = af.Session(af.Graph())
    else:
        session = af.EagerSession(
            asynchronous=True, devices=["cpu:0", "cpu:1"], queue_limit=af.QueueLimit(ops=2 * count)
        )
    with session, tempfile.TemporaryDirectory() as folder:
        session.start()
        gc.collect()
        pids = [psutil.Process().pid, *(device.pid for device in session.devices)]
        before = sum(map(costs, pids))
        marks.clear()
        job(session, count, Gate(Path(folder)))
        return *(sum(map(costs, pids)) - before), sum(marks[1::2]) - sum(marks[::2])


if __name__ == "__main__":
    print(*measure(globals()[sys.argv[1]], int(sys.argv[2])))
