"""Random programs, each run on a session and on NumPy. Integers make the answers exact."""

import functools
import time

import numpy as np

import actorflow as af
from actorflow.errors import AbortedError

SIZES = [4, 4, 4, 4096, 4097, 70_000, 300_000, 1_100_000]
"""Counts of int64 on both sides of each threshold."""


def _slowly(x):
    time.sleep(0.003)
    return x * 3


def _refuse(x):
    raise AbortedError("on purpose")


def _write(x, y):
    x[1::2] = y[0]
    return x


def _write_through_a_view(x, y):
    x[::-1][:2] += y[:2].copy()
    return x


def _accumulate(x, y):
    x += y
    return x


OPS = [
    lambda x, y: x + y,
    lambda x, y: (x * 3 + y) ^ (y - 7),
    lambda x, y: -x * y.sum(),
    lambda x, y: x.cumsum() - y,
    lambda x, y: x[::-1],
    lambda x, y: x.copy(),
    _write,
    _write_through_a_view,
    _accumulate,
]


def eager(session, random):
    """Submit a program. Gives each tensor that it kept, with its array, or None if it must fail."""
    size = random.choice(SIZES)
    arrays = [np.arange(size) * random.randrange(1 << 40) for _ in range(2)]
    kept = [(session.asarray(array, device=random.choice(session.devices)), array) for array in arrays]
    failing = []
    for _ in range(random.randint(1, 14)):
        (x, a), (y, b), roll = random.choice(kept), random.choice(kept), random.random()
        if roll < 0.7:
            op = random.choice(OPS)
            kept.append((op(x, y), op(a, b)))
        elif roll < 0.85:
            kept.append((session.asarray(x, device=random.choice(session.devices)), a.copy()))
        elif roll < 0.97:
            kept.append((af.kernel(_slowly, shape=size, dtype=int)(x), a * 3))
        else:
            failing.append((y + af.kernel(_refuse, shape=size, dtype=int)(x), None))
        if len(kept) > 4:
            del kept[random.randrange(len(kept))]
    return kept + failing


class Model:
    """A graph with a stateless run, one that spans two devices, and one that updates a variable."""

    def __init__(self, **options):
        graph = af.Graph()
        self._weights = np.arange(50_000)
        self._x = x = graph.placeholder(af.int64, shape=(None,))
        free = x * 5 + (graph.asarray(self._weights) * x[1]).sum()
        with graph.device("cpu:1"):
            slow = af.kernel(_slowly, dtype=int, shape=(None,), pure=True)(free)
        with graph.device("cpu:0"):
            spanning = slow - x
            total = graph.variable(np.zeros(3, np.int64))
            self._reset = total.assign(np.zeros(3, np.int64))
            self._update = total.assign_add(graph.asarray(np.array([1, 2, -3])) * x[1])
        self._fetches = free, spanning
        self.session = af.Session(graph, **options)

    def draw(self, random):
        """The arguments of a run, and the check of its result."""
        array = np.arange(random.choice(SIZES)) * random.randrange(1 << 20)
        free = array * 5 + (self._weights * array[1]).sum()
        fetch, check = random.choice(
            [
                (self._fetches[0], functools.partial(np.array_equal, free)),
                (self._fetches[1], functools.partial(np.array_equal, free * 3 - array)),
                (self._update, lambda total: total[1] == 2 * total[0] and not total.sum()),
                (self._reset, lambda total: not total.any()),
            ]
        )
        options = af.RunOptions(timeout_in_ms=random.choice([0, 0, 0, 0, 2]))
        options.experimental.run_handler_pool_options.priority = random.choice([0, 0, 1])
        return (fetch, {self._x: array}, options), check
