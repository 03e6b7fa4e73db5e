"""Callers that wait for room in a device's queue."""

import asyncio
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import actorflow as af
from actorflow._engine.lane import Lane
from tests.helpers import MIB, eventually

pytestmark = pytest.mark.timeout(30, method="signal")

LARGE = np.ones(8 * MIB, np.uint8)


@pytest.fixture
def narrow():
    with af.EagerSession(asynchronous=True, queue_limit=af.QueueLimit(bytes=MIB)) as session:
        yield session


def while_copying(monkeypatch, action):
    pack = Lane.pack

    def packing(lane, array):
        if array is LARGE:
            action()
        return pack(lane, array)

    monkeypatch.setattr(Lane, "pack", packing)


def test_inputs_that_threads_are_still_copying_count_against_the_queue(gate, monkeypatch):
    copies = []
    while_copying(monkeypatch, lambda: copies.append(time.sleep(0.05)))
    with af.EagerSession(asynchronous=True, queue_limit=af.QueueLimit(bytes=16 * MIB)) as session:
        lane = gate.hold("cpu:0").device._target.lane
        with ThreadPoolExecutor(8) as pool:
            tensors = [pool.submit(session.asarray, LARGE) for _ in range(8)]
            try:
                eventually(lambda: len(lane._threads_wanting_room) == 6 and len(copies) == 2)
            finally:
                gate.open()
        assert all(tensor.result().sum() == LARGE.size for tensor in tensors)


@pytest.mark.parametrize("size", [3, 100_000])
def test_a_blocking_call_in_a_loop_does_not_wait_for_a_task_that_is_copying(narrow, monkeypatch, size):
    copying = threading.Event()
    while_copying(monkeypatch, copying.set)

    async def main():
        large = asyncio.ensure_future(narrow.put(LARGE))
        while not narrow.devices[0]._target.lane.claims:
            await asyncio.sleep(0)
        assert copying.wait(10) and narrow.asarray(np.ones(size)).sum() == size
        assert await (await large).sum() == LARGE.size

    asyncio.run(main())


def test_a_blocking_call_in_a_loop_does_not_wait_behind_its_tasks(narrow, gate):
    async def main():
        lane = gate.hold("cpu:0").device._target.lane
        tasks = [asyncio.ensure_future(narrow.put(np.ones(MIB // 8))) for _ in range(30)]
        while len(lane._tasks_wanting_room) < 29:
            await asyncio.sleep(0.001)
        threading.Timer(0.1, gate.open).start()
        assert narrow.asarray(np.ones(3)).sum() == 3
        assert len(await asyncio.gather(*tasks)) == 30

    asyncio.run(main())


def test_a_signal_handler_does_not_wait_for_the_copy_that_it_interrupts(narrow, monkeypatch):
    seen = []
    previous = signal.signal(signal.SIGUSR2, lambda *_: seen.append(int(narrow.asarray([1, 2]).sum())))
    while_copying(monkeypatch, lambda: signal.raise_signal(signal.SIGUSR2))
    try:
        assert narrow.asarray(LARGE).sum() == LARGE.size and seen == [3]
    finally:
        signal.signal(signal.SIGUSR2, previous)
