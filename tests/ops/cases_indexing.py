import numpy as np

from tests.ops.harness import Case, data

X, INTS = data((3, 4, 5)), data((3, 4), "int8")
ROWS, MASK = np.array([2, -1, 0], "int32"), data((3, 4), "bool")


def assigned(x, index, value):
    x[index] = value
    return x


CASES = [
    Case(
        lambda xp, x: (
            x[1],
            x[-1, 2, 3],
            x[1:],
            x[::-2, None, ..., 4:1:-1],
            x[()],
            x[...],
            x[np.int8(1), 9:],
        ),
        X,
    ),
    Case(lambda xp, x: (x[()], x[...], x[None], x[True], x[False]), np.array(2.5)),
    Case(
        lambda xp, x, i: (x[i], x[:, i, i], x[i, :, i], x[0, :, i], x[i[:, None], i], x[[]], x[..., [1]]),
        X,
        ROWS,
    ),
    Case(
        lambda xp, x, m: (x[m], x[m, 1:3], x[m, -5], x[m[:, 0]], x[x > 0], x[..., x[0] > 0], x[x[x > 9] > 0]),
        X,
        MASK,
    ),
    Case(lambda xp, x, i: (x[i], x[i:], x[i, i]), X, np.array(1)),
    Case(lambda xp, x: x[3], X, raises=IndexError),
    Case(lambda xp, x: x[..., -6], X, raises=IndexError),
    Case(lambda xp, x: x[0, 0, 0, 0], X, raises=IndexError),
    Case(lambda xp, x: x[..., 0, ...], X, raises=IndexError),
    Case(lambda xp, x: x[1.0], X, raises=IndexError),
    Case(lambda xp, x: x["a"], X, raises=IndexError),
    Case(lambda xp, x: x[::0], X, raises=ValueError),
    Case(lambda xp, x: x[1.5:], X, raises=TypeError),
    Case(lambda xp, x: x[[0, 3]], X, raises=IndexError),
    Case(lambda xp, x, i: x[i + 1], X, ROWS, raises=IndexError),
    Case(lambda xp, x: x[[0, 1], [0, 1, 2]], X, raises=IndexError),
    Case(lambda xp, x, m: x[m.T], X, MASK, raises=IndexError),
    Case(lambda xp, x: assigned(x, (1, 2), 7.9), INTS),
    Case(lambda xp, x: assigned(x, np.s_[:, ::-2], [1, 2]), INTS),
    Case(lambda xp, x, v: assigned(x, 0, v[:1, None, :, 0]), INTS, X),
    Case(lambda xp, x: assigned(x, np.s_[1:], x[:-1]), X),
    Case(lambda xp, x, m: assigned(x, m, -x[m]), INTS, MASK),
    Case(lambda xp, x, i: assigned(x, (i[1:], 1), 0), X, ROWS),
    Case(lambda xp, x: assigned(x, ..., True), np.array(2.5)),
    Case(lambda xp, x: assigned(x, 0, 300), INTS, raises=OverflowError),
    Case(lambda xp, x: assigned(x, 0, [1, 2, 3, 300]), INTS, raises=OverflowError),
    Case(lambda xp, x: assigned(x, 0, float("nan")), INTS, raises=ValueError),
    Case(lambda xp, x: assigned(x, 0, 1j), X, raises=TypeError),
    Case(lambda xp, x: assigned(x, 0, x), INTS, raises=ValueError),
    Case(lambda xp, x: assigned(x, (0, 0), np.ones(2)), INTS, raises=ValueError),
    Case(
        lambda xp, x, i: (
            xp.take(x, i),
            x.take(i, 1),
            xp.take(x, 2, axis=-1),
            x.take([[0], [1]], 0),
            x.take([]),
        ),
        X,
        ROWS,
    ),
    Case(lambda xp, x: x.take([3], 0), X, raises=IndexError),
    Case(
        lambda xp, x, i: (
            xp.take_along_axis(x, i, axis=1),
            xp.take_along_axis(x, i[:1], axis=0),
            xp.take_along_axis(x, i[0], axis=None),
        ),
        INTS,
        data((3, 4), "int64", low=-3, high=3),
    ),
    Case(lambda xp, x, i: xp.take_along_axis(x, i, axis=0), INTS, ROWS, raises=ValueError),
]
