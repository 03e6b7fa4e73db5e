"""What submitting each op costs the calling thread, as a multiple of one add in a chain.

Run it from the repository root: `python -m benchmarks.dispatch [NAME ...]`. The calls of functions are
taken from the cases in tests/ops, so a new op is timed as soon as it is tested.
"""

import sys
import time
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

import actorflow as af
from tests.ops.harness import all_cases

BURST = 512  # calls between two waits: enough to include the sending of batches
REPEATS = 7
LIMIT = 2.0

# Operators, methods and indexing. `i` changes from call to call.
STATEMENTS = [
    "x + i",
    "x * (i + 0.5)",
    "2.0 - x",
    "x ** 3",
    "x == x",
    "-x",
    "m @ m",
    "y += x",
    "y *= 1.0",
    "af.add(x, x, out=y)",
    "m[i]",
    "m[i, 3]",
    "m[i : i + 4]",
    "m[:, i]",
    "m[..., None]",
    "m[rows]",
    "m[mask]",
    "m[rows, i]",
    "y[i] = 1.0",
    "w[i, 3] = i",
    "w[i] = x",
    "w[mask] = 0",
    "m.T",
    "m.reshape(-1)",
    "m.reshape(8, 32)",
    "m.sum(axis=1)",
    "m.astype(af.int32)",
    "m.copy()",
    "np.tanh(x)",
    "np.sum(m, axis=0)",
    "np.reshape(m, -1)",
    "np.concatenate((x, x))",
    "np.fft.fft(x)",
    "rng.random(16)",
    "rng.normal(0.0, 2.0, 16)",
    "rng.integers(9, size=16)",
    "rng.permutation(x)",
]
CHAIN = "x = x + x"


def timer(statement: str, names: dict[str, Any]) -> Callable[[], float]:
    """A function that runs `statement` for one burst, and returns this thread's seconds for each call."""
    source = (
        f"def burst({', '.join(names)}):\n"
        "    start = clock()\n"
        f"    for i in counts: {statement}\n"
        "    return clock() - start"
    )
    scope: dict[str, Any] = {"clock": time.thread_time, "counts": [i % 12 for i in range(BURST)]}
    exec(source, scope)  # so that the loop holds the bare statement, as in `timeit`
    return lambda: scope["burst"](**names) / BURST


class Recorder:
    """Stands in for a module of actorflow, and notes each successful call of its functions."""

    def __init__(self, module: ModuleType, calls: dict[str, list[Any]]) -> None:
        self._module = module
        self._calls = calls

    def __getattr__(self, name: str) -> Any:
        value = getattr(self._module, name)
        if isinstance(value, ModuleType):
            return Recorder(value, self._calls)
        if not callable(value) or isinstance(value, type):
            return value

        def record(*args: Any, **kwargs: Any) -> Any:
            result = value(*args, **kwargs)
            path = f"{self._module.__name__}.{name}".replace("actorflow", "af")
            self._calls.setdefault(path, []).append((value, args, kwargs, result))
            return result

        return record


def function_timers(session: af.EagerSession) -> dict[str, tuple[Callable[[], float], int]]:
    """For each function, a timer of the first call that the cases make, and how many tensors it gives."""
    calls: dict[str, list[Any]] = {}
    for case in all_cases().values():
        if not case.raises:
            case.call(Recorder(af, calls), *case.arguments(session.asarray))
    timers = {}
    for path, (first, *_) in sorted(calls.items()):
        function, args, kwargs, result = first
        results = result if isinstance(result, tuple | list) else [result]
        if all(isinstance(each, af.Tensor) for each in results):
            positional = {f"a{number}": arg for number, arg in enumerate(args)}
            statement = f"f({', '.join([*positional, *(f'{key}=k_{key}' for key in kwargs)])})"
            names = {"f": function, **positional, **{f"k_{key}": value for key, value in kwargs.items()}}
            timers[path] = timer(statement, names), len(results)
    return timers


def main(patterns: list[str]) -> None:
    with af.EagerSession(asynchronous=True, devices=["cpu:0"]) as session:
        names = {
            "af": af,
            "np": np,
            "rng": af.random.default_rng(0),
            "x": af.zeros(16, af.float32),
            "y": af.zeros(16, af.float32),
            "m": af.zeros((16, 16), af.float32),
            "w": af.zeros((16, 16), af.float32),
            "rows": af.arange(4),
            "mask": af.arange(16) < 4,
        }
        timers = {statement: (timer(statement, names), 1) for statement in STATEMENTS} | function_timers(
            session
        )
        chain = timer(CHAIN, names)
        rows = []
        for name, (burst, results) in timers.items():
            if patterns and not any(pattern in name for pattern in patterns):
                continue
            # Bursts of the chain alternate with the op's, so that both meet the same load.
            seconds = []
            for _ in range(REPEATS):
                seconds.append((burst() / results, chain()))
                session.wait()
            cost, baseline = map(min, zip(*seconds, strict=True))
            rows.append((cost / baseline, cost, name))
    for ratio, cost, name in sorted(rows):
        print(f"{name:<36}{cost * 1e6:7.2f} us{ratio:7.2f}x")
    within = sum(ratio <= LIMIT for ratio, _, _ in rows)
    print(
        f"{within} of {len(rows)} are within {LIMIT:g}x of `{CHAIN}`, counted for each tensor that they give"
    )


if __name__ == "__main__":
    main(sys.argv[1:])
