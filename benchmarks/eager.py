"""Small ops, round trips, transfers, start-up and scaling."""

import asyncio
import subprocess
import sys
from collections.abc import Callable
from functools import partial

import numpy as np

from benchmarks import peers
from benchmarks.harness import Row, Target, median_seconds, median_seconds_async

SMALL = np.ones(16, np.float32)


def chain(name: str) -> float:
    count = {"ray": 1000, "dask": 200}.get(name, 5000)  # their time per op is the same, and long
    with peers.tasks(name) as (put, add, fetch):
        x, uses_operators = put(SMALL), name not in ("ray", "dask")

        def run() -> None:
            y = x
            for _ in range(count):
                y = y + x if uses_operators else add(y, x)
            assert fetch(y)[0] == count + 1

        return median_seconds(run, least=3) / count


def roundtrip(name: str) -> float:
    with peers.tasks(name) as (put, add, fetch):
        x = put(SMALL)
        assert fetch(add(x, x))[0] == 2
        return median_seconds(lambda: fetch(add(x, x)))


async def awaited_tensor() -> float:
    import actorflow as af

    async with af.EagerSession(devices=["cpu:0"]) as session:
        x = session.asarray(SMALL)
        assert (await (x + x))[0] == 2
        return await median_seconds_async(lambda: x + x)


async def awaited_trio_parallel() -> float:
    import trio_parallel

    assert (await trio_parallel.run_sync(np.add, SMALL, SMALL))[0] == 2
    return await median_seconds_async(lambda: trio_parallel.run_sync(np.add, SMALL, SMALL))


async def awaited_executor() -> float:
    from concurrent.futures import ProcessPoolExecutor

    with ProcessPoolExecutor(1) as pool:
        call = partial(asyncio.get_running_loop().run_in_executor, pool, np.add, SMALL, SMALL)
        assert (await call())[0] == 2
        return await median_seconds_async(call)


async def awaited_ray() -> float:
    with peers.tasks("ray") as (put, add, _):
        x = put(SMALL)
        assert (await add(x, x))[0] == 2
        return await median_seconds_async(lambda: add(x, x))


def in_trio(function: Callable[[], object]) -> float:
    import trio

    return trio.run(function)


def transfer(name: str) -> float:
    array = np.ones(16 << 20, np.float32)
    with peers.tasks(name) as (put, add, fetch):

        def run() -> None:
            assert fetch(add(put(array), 1)).min() == 2

        return median_seconds(run, seconds=2)


def mlp(name: str) -> float:
    with peers.arrays(name) as (put, relu, fetch):
        layers = [(put(weights), put(bias)) for weights, bias in peers.mlp_weights()]
        peers.check_mlp(fetch(peers.mlp(put(peers.MLP_INPUT), layers, relu)))
        return median_seconds(lambda: fetch(peers.mlp(put(peers.MLP_INPUT), layers, relu)))


FIRST_RESULT = {
    "actorflow": "import actorflow as af; assert (af.ones(16) + 1).numpy()[0] == 2",
    "ray": "import numpy, ray; ray.init(include_dashboard=False); "
    "assert ray.get(ray.remote(lambda x: x + 1).remote(numpy.ones(16)))[0] == 2",
    "tensorflow": "import tensorflow as tf; assert (tf.ones(16) + 1).numpy()[0] == 2",
}


def start(name: str) -> float:
    command = [sys.executable, "-c", FIRST_RESULT[name]]
    return median_seconds(lambda: subprocess.run(command, check=True, capture_output=True), least=3)


def scaling(devices: int) -> float:
    import actorflow as af

    @af.kernel
    def count(loops: int) -> int:
        return sum(range(loops))

    loops = 500_000
    with af.EagerSession(asynchronous=True, devices=[f"cpu:{index}" for index in range(devices)]):

        def run() -> None:
            results = [count(loops) for _ in range(100)]
            assert all(int(result) == loops * (loops - 1) // 2 for result in results)

        return median_seconds(run, least=5)


def each(function: Callable[[str], float], *names: str) -> dict[str, Callable[[], float]]:
    return {name: partial(function, name) for name in ("actorflow", *names)}


ROWS = [
    Row(
        "chain",
        "5,000 dependent adds of float32[16], per op",
        each(chain, "jax", "tensorflow", "ray", "dask"),
        [Target("jax", 4)],
    ),
    Row(
        "roundtrip",
        "one such add and its fetch",
        each(roundtrip, "tensorflow", "ProcessPoolExecutor", "ray"),
        [Target("ProcessPoolExecutor", 6)],
    ),
    Row(
        "await",
        "the same, awaited",
        {
            "actorflow in trio": partial(in_trio, awaited_tensor),
            "actorflow in asyncio": lambda: asyncio.run(awaited_tensor()),
            "trio-parallel": partial(in_trio, awaited_trio_parallel),
            "run_in_executor": lambda: asyncio.run(awaited_executor()),
            "ray": lambda: asyncio.run(awaited_ray()),
        },
        [
            Target("trio-parallel", 4, "actorflow in trio"),
            Target("run_in_executor", 5, "actorflow in asyncio"),
        ],
    ),
    Row(
        "transfer",
        "put 64 MiB, add 1, fetch, read",
        each(transfer, "jax", "tensorflow", "ray"),
        [Target("jax", 2.5)],
    ),
    Row(
        "mlp_eager",
        "784-256-256-10 with ReLU, batch 1, put to fetch",
        each(mlp, "tensorflow", "jax"),
        [Target("tensorflow", 3)],
    ),
    Row(
        "start",
        "new interpreter to first result and exit",
        each(start, "ray", "tensorflow"),
        [Target("ray", 10)],
    ),
    Row(
        "scaling",
        "100 independent single-threaded kernels of about 5 ms",
        {"2 devices": partial(scaling, 2), "1 device": partial(scaling, 1)},
        [Target("1 device", 1.8, "2 devices")],
    ),
]
