"""Every interface at every size, and a sweep across the thresholds. It looks for cliffs."""

import asyncio
import contextlib
import threading
import time
import types
from collections.abc import Awaitable, Callable, Iterator
from typing import Any

import numpy as np
import trio

import actorflow as af
from benchmarks.harness import median_seconds
from benchmarks.remote import remote_session

SIZES = {"64 B": 64, "64 KB": 64_000, "1 MB": 1_000_000, "256 MB": 256_000_000}
SECONDS = 0.25

Call = Callable[[Any], Any]


@contextlib.contextmanager
def interface(name: str, array: Any) -> Iterator[Call]:
    """A function that takes a host array to `2x + 1` on the host, or to an awaitable of that."""
    if name == "NumPy in process":
        yield lambda x: x * 2 + 1
    elif name == "graph":
        graph = af.Graph()
        feed = graph.placeholder(array.dtype, (None,))
        result = feed * 2 + 1
        with af.Session(graph) as run:
            yield lambda x: run.run(result, {feed: x})
    else:
        opened = remote_session() if name == "remote" else af.EagerSession(asynchronous=name != "synchronous")
        with opened as session:
            yield eager_call(name, session, array)


def eager_call(name: str, session: af.EagerSession, array: Any) -> Call:
    if name in ("trio", "asyncio"):

        async def awaited(x: Any) -> Any:
            return await (await session.put(x) * 2 + 1)

        return awaited
    if name == "op_builder":
        two, one = (session.asarray(value, array.dtype) for value in (2, 1))

        def built(kind: str, x: Any, y: Any) -> Any:
            return session.op_builder(kind).add_input(x).add_input(y).build().output(0)

        return lambda x: built("AddV2", built("Mul", session.asarray(x), two), one).numpy()
    if name == "kernel":
        kernel = af.kernel(lambda x: x * 2 + 1)
        return lambda x: kernel(session.asarray(x)).numpy()
    if name == "variable":
        variable = af.Variable(array, session.devices[0])
        return lambda x: (variable.assign(x) * 2 + 1).numpy()
    return lambda x: (session.asarray(x) * 2 + 1).numpy()


def per_call(name: str, call: Call, array: Any, callers: int) -> float:
    """Seconds per call while `callers` threads, or tasks, keep calling."""
    counts = [0] * callers

    def loop(index: int, stop: float) -> None:
        while not counts[index] or time.perf_counter() < stop:
            assert call(array)[-1] == 3
            counts[index] += 1

    async def loop_async(index: int, stop: float) -> None:
        while not counts[index] or time.perf_counter() < stop:
            assert (await call(array))[-1] == 3
            counts[index] += 1

    async def in_trio(stop: float) -> None:
        async with trio.open_nursery() as nursery:
            for index in range(callers):
                nursery.start_soon(loop_async, index, stop)

    async def in_asyncio(stop: float) -> None:
        loops: list[Awaitable[None]] = [loop_async(index, stop) for index in range(callers)]
        await asyncio.gather(*loops)

    times = []
    for _ in range(5):  # the first few pay for the start and for fresh memory
        counts[:], began = [0] * callers, time.perf_counter()
        if name == "trio":
            trio.run(in_trio, began + SECONDS)
        elif name == "asyncio":
            asyncio.run(in_asyncio(began + SECONDS))
        else:
            threads = [threading.Thread(target=loop, args=(i, began + SECONDS)) for i in range(callers)]
            for thread in threads:
                thread.start()
            for thread in threads:
                thread.join()
        assert all(counts)
        times.append((time.perf_counter() - began) / sum(counts))
    return min(times)


INTERFACES = (
    "NumPy in process",
    "asynchronous",
    "synchronous",
    "trio",
    "asyncio",
    "op_builder",
    "kernel",
    "variable",
    "graph",
    "remote",
)

FEATURES: dict[str, Callable[[Any], Any]] = {
    "put": lambda x: x.put(x.host)[-1],
    "fetch": lambda x: x.tensor,
    "add": lambda x: (x.tensor + 1)[-1],
    "formula": lambda x: ((x.tensor * x.tensor + 1) * x.tensor - 3)[-1],
    "sum": lambda x: x.tensor.sum(),
    "write": lambda x: x.tensor.__setitem__(0, 1) or x.tensor[-1],
    "move": lambda x: x.tensor.to_device("cpu:1")[-1],
}


def cell(seconds: float) -> str:
    return f"{seconds * 1e6:,.1f}" if seconds < 1e-4 else f"{seconds * 1e6:,.0f}"


def sweep() -> None:
    """A little under and a little over each size at which the way that an array is handled changes."""
    print("\n| µs, with the wait for it | " + " | ".join(FEATURES) + " |", flush=True)
    with af.EagerSession(asynchronous=True, devices=["cpu:0", "cpu:1"]) as session:
        for kibibytes in (32, 256, 512, 1024, 2048, 4096, 32768):
            for factor in (0.97, 1.03):
                host = np.ones(int(kibibytes * 256 * factor), np.float32)
                x = types.SimpleNamespace(host=host, tensor=session.asarray(host), put=session.asarray)
                times = [median_seconds(lambda f=f, x=x: f(x).numpy().max(), 0.05) for f in FEATURES.values()]
                print(f"| {host.nbytes / 1024:,.0f} KiB | {' | '.join(map(cell, times))} |", flush=True)


def report() -> None:
    print("survey: µs per call of 2x + 1 from host to host, with 1 caller / 8 callers")
    print("| | " + " | ".join(SIZES) + " |")
    for name in INTERFACES:
        cells = []
        for nbytes in SIZES.values():
            array = np.ones(nbytes // 4, np.float32)
            with interface(name, array) as call:
                cells.append(" / ".join(cell(per_call(name, call, array, callers)) for callers in (1, 8)))
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    sweep()
