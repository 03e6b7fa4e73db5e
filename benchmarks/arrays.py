"""Large arrays that are already on the device, beside NumPy in the caller's process."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from benchmarks import peers
from benchmarks.harness import Row, Target, median_seconds

Expression = Callable[..., Any]


def resident(name: str, expression: Expression, dtype: str, shapes: list[tuple[int, ...]]) -> float:
    rng = np.random.default_rng(0)
    arrays = [(rng.standard_normal(shape, "f") * 4).astype(dtype) for shape in shapes]
    with peers.arrays(name) as (put, _, fetch):
        operands = list(map(put, arrays))
        xp = operands[0].__array_namespace__() if name != "tensorflow" else None
        seconds = median_seconds(lambda: fetch(expression(xp, *operands)), seconds=2)
        np.testing.assert_allclose(
            fetch(expression(xp, *operands)), expression(np, *arrays), rtol=1e-3, atol=1e-2
        )
    return seconds


def row(
    name: str,
    work: str,
    expression: Expression,
    dtype: str,
    shapes: list[tuple[int, ...]],
    ratio: float,
    *others: str,
) -> Row:
    contenders = {
        each: partial(resident, each, expression, dtype, shapes) for each in ("actorflow", "numpy", *others)
    }
    return Row(name, work, contenders, [Target("numpy", ratio)])


def formula(xp: Any, a: Any, b: Any, c: Any) -> Any:
    return (a * b + c) * (a - c) + 2 * b - a * a


def masked(xp: Any, a: Any, b: Any, c: Any) -> Any:
    return xp.where(a * b > c, (a - b) * (a + b) - c, abs(c) * 0.5 + a) * 2


def scaled(xp: Any, x: Any, mean: Any, scale: Any) -> Any:
    return xp.maximum((x - mean) * scale + 1, 0) * x - (x + mean) * 3


def hashed(xp: Any, a: Any, b: Any) -> Any:
    return ((a * 31 + b) ^ (a >> 3)) & ((b << 2) - a | 255)


WITHIN_5_PERCENT = 1 / 1.05

ROWS = [
    row(
        "formula",
        "(a*b + c) * (a - c) + 2*b - a*a, 64 MiB each",
        formula,
        "f4",
        [(16 << 20,)] * 3,
        2.5,
        "jax",
        "tensorflow",
    ),
    row("formula_where", "comparisons and where, float64[3000, 3000]", masked, "f8", [(3000, 3000)] * 3, 2),
    row(
        "formula_broadcast",
        "rows broadcast over float32[64, 500, 500]",
        scaled,
        "f4",
        [(64, 500, 500), (500,), (500, 1)],
        2,
    ),
    row("formula_int", "shifts and masks, int32[12,000,000]", hashed, "i4", [(12_000_000,)] * 2, 2),
    row("matmul", "float32[1536, 1536] squared", lambda xp, a: a @ a, "f4", [(1536, 1536)], WITHIN_5_PERCENT),
    row("sort", "float32[8,000,000]", lambda xp, a: xp.sort(a), "f4", [(8_000_000,)], WITHIN_5_PERCENT),
    row("fft", "complex128[2,097,152]", lambda xp, a: xp.fft.fft(a), "c16", [(1 << 21,)], WITHIN_5_PERCENT),
]
