import numpy as np

from actorflow._array.dispatch import apply
from actorflow._ops.scatter import FLAT_INDEX, SCATTER
from tests.ops.harness import Case, data

ROWS = np.array([[2, 0], [-1, 2]])
POINTS = np.array([[1, 2], [0, 0], [2, 1]])


def scattered(base, rows, updates, mode):
    base = base.copy()
    for place, row in np.ndenumerate(rows):
        if row >= 0:
            base[row] = updates[place] if mode == "set" else getattr(np, mode)(base[row], updates[place])
    return base


def scatter(*inputs, raises=None):
    return Case(lambda xp, *x: apply(SCATTER, x[:3], x[3:]), *inputs, expected=scattered, raises=raises)


def flat_index(dims, strict, expected, raises=None):
    return Case(
        lambda xp, x: apply(FLAT_INDEX, (x,), (dims, strict)), POINTS, expected=expected, raises=raises
    )


CASES = [
    *(
        scatter(data((3, *row)), ROWS, data((2, 2, *row), seed=1), mode)
        for mode in ("set", "add", "subtract", "multiply", "minimum", "maximum")
        for row in [(), (2, 2), (0,)]
    ),
    scatter(data((3,)), np.array(1), data(()), "add"),
    scatter(data((3,)), ROWS[:0], data((0, 2)), "add"),
    scatter(data((2,)), ROWS, data((2, 2)), "add", raises=IndexError),
    flat_index((3, 4), True, lambda x: np.ravel_multi_index(x.T, (3, 4))),
    flat_index((2, 4), False, lambda x: np.array([6, 0, -1])),
    flat_index((2, 4), True, lambda x: np.ravel_multi_index(x.T, (2, 4)), raises=ValueError),
]
