import numpy as np

from tests.ops.harness import Case, data

X = data((3, 5), "int16")
TIES = np.random.default_rng(0).choice([-1.5, -0.0, 0.0, 2.0, np.inf], (3, 200))
NANS = np.array([[np.nan, 1], [np.nan, 1]])


def sorted_downwards(x):
    order = np.argsort(-x, axis=-1, stable=True)
    return np.take_along_axis(x, order, -1), order


CASES = [
    *(
        Case(
            lambda xp, x: [f(x, axis=axis, stable=True) for f in (xp.sort, xp.argsort) for axis in (0, -1)],
            x,
        )
        for x in (X, X > 0, X[:0], NANS, TIES, TIES[0], TIES.astype("float16"), data((200,), "complex64"))
    ),
    *(
        Case(
            lambda xp, x: (xp.sort(x, descending=True), xp.argsort(x, descending=True)),
            x,
            expected=sorted_downwards,
        )
        for x in (X, TIES)
    ),
    Case(lambda xp, x: (xp.sort(x, stable=False), xp.argsort(x, stable=False)), data((300,))),
    Case(lambda xp, x: xp.sort(x, axis=2), X, raises=np.exceptions.AxisError),
    Case(lambda xp, a, x: (xp.searchsorted(a, x), xp.searchsorted(a, 1, side="right")), np.arange(3.0), X),
    Case(lambda xp, x: xp.searchsorted(x[0], x, sorter=xp.argsort(x[0])), X),
    Case(lambda xp, x: xp.searchsorted(x, 1), X, raises=ValueError),
    Case(lambda xp, x: xp.searchsorted(x[0], 1, side="middle"), X, raises=ValueError),
    Case(lambda xp, x: xp.searchsorted(x[0], 1, sorter=[0, 1]), X, raises=ValueError),
    Case(lambda xp, x: (*xp.nonzero(x), *xp.nonzero(x[0] > 9)), X),
    Case(lambda xp, x: xp.nonzero(x), np.array(1), raises=ValueError),
    *(
        Case(lambda xp, x: (*xp.unique_all(x), *xp.unique_counts(x), *xp.unique_inverse(x)), x)
        for x in (X, X[:0], NANS, np.array(2.5))
    ),
    Case(lambda xp, x: xp.unique_values(x), X, expected=np.unique),
]
