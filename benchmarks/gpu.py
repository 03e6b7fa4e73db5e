"""Arrays that are already on a GPU, beside CuPy in the caller's process."""

import contextlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import actorflow as af
from actorflow._eager import gpus
from benchmarks.arrays import Expression, formula
from benchmarks.harness import Row, Skipped, Target, median_seconds

ADDS = 5000


@contextlib.contextmanager
def on_gpu(name: str) -> Iterator[Callable[[Any], Any]]:
    """The contender's function that puts an array on the card."""
    if reason := gpus.obstacle():
        raise Skipped(reason)
    if name == "cupy":
        import cupy

        yield cupy.asarray
    else:
        with af.EagerSession(asynchronous=True, devices=["gpu:0"]) as session:
            yield session.asarray


def resident(name: str, expression: Expression, shapes: list[tuple[int, ...]], ops: int = 1) -> float:
    """Each run ends by fetching the result's last element, for which the card must have finished."""
    rng = np.random.default_rng(0)
    arrays = [rng.random(shape, "f") for shape in shapes]
    with on_gpu(name) as put:
        operands = list(map(put, arrays))

        def run() -> float:
            result = expression(None, *operands)
            return float(result[(-1,) * result.ndim])

        seconds = median_seconds(run, seconds=2)
        last_rows = [arrays[0][-1:], *(x[-1:] if x.ndim == 1 else x for x in arrays[1:])]
        np.testing.assert_allclose(run(), expression(None, *last_rows).flat[-1], rtol=1e-3, atol=1e-5)
    return seconds / ops


def chain(xp: Any, x: Any) -> Any:
    y = x
    for _ in range(ADDS):
        y = y + x
    return y


def row(name: str, work: str, ratio: float, *arguments: Any) -> Row:
    contenders = {each: partial(resident, each, *arguments) for each in ("actorflow", "cupy")}
    return Row(name, work, contenders, [Target("cupy", ratio)])


ROWS = [
    row("gpu_chain", "5,000 dependent adds of float32[16], per op", 1, chain, [(16,)], ADDS),
    row("gpu_formula", "(a*b + c) * (a - c) + 2*b - a*a, 1 GiB each", 2, formula, [(256 << 20,)] * 3),
    row("gpu_matmul", "two of float32[8192, 8192]", 1 / 1.03, lambda xp, a, b: a @ b, [(8192, 8192)] * 2),
]
