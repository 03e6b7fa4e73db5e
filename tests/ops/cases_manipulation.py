import numpy as np

from tests.ops.harness import Case, data

X, M, V, POINT = data((2, 3, 4)), data((2, 3), "int16"), data(3, "float64"), np.array(7, "uint8")
MODES = ["constant", "edge", "maximum", "mean", "minimum", "reflect", "symmetric", "wrap"]

CASES = [
    Case(
        lambda xp, x: (
            x.reshape(4, -1),
            x.reshape([24]),
            xp.reshape(x, -1, copy=True),
            x.ravel(),
            x.flatten(),
        ),
        X,
    ),
    Case(lambda xp, x: (x.reshape(1, 1), x.reshape(()), x.T, xp.flip(x), x.squeeze(), x.repeat(2)), POINT),
    Case(lambda xp, x: x.reshape(3, -1, 2), data((0, 3))),
    Case(lambda xp, x: x.reshape(0, -1), data((0, 3)), raises=ValueError),
    Case(lambda xp, x: x.reshape(5, -1), X, raises=ValueError),
    Case(lambda xp, x: x.reshape(-1, -1), X, raises=ValueError),
    Case(lambda xp, x: (x.T, x.mT, x.transpose(), x.transpose(1, 0, 2), xp.permute_dims(x, (-1, 0, 1))), X),
    Case(lambda xp, x: xp.permute_dims(x, (0, 1)), X, raises=ValueError),
    Case(lambda xp, x: x.mT, V, raises=ValueError),
    Case(lambda xp, x: (x.swapaxes(0, -1), xp.moveaxis(x, 0, -1), xp.moveaxis(x, (0, 1), (2, 0))), X),
    Case(lambda xp, x: (xp.expand_dims(x, 0), xp.expand_dims(x, axis=-1), xp.expand_dims(x, (0, 3))), M),
    Case(lambda xp, x: xp.expand_dims(x, 3), M, raises=IndexError),
    Case(lambda xp, x: (x.squeeze(), x.squeeze(0), xp.squeeze(x, axis=(0, -1))), data((1, 3, 1))),
    Case(lambda xp, x: x.squeeze(0), M, raises=ValueError),
    Case(lambda xp, x: (xp.flip(x), xp.flip(x, 1), xp.flip(x, axis=(0, -1))), X),
    *(
        Case(lambda xp, x: (xp.atleast_1d(x), xp.atleast_2d(x), xp.atleast_3d(x)), x)
        for x in (POINT, V, M, X)
    ),
    Case(lambda xp, x: (xp.broadcast_to(x, (2, 3)), xp.broadcast_to(x, (0, 3)), xp.broadcast_to(1.5, 2)), V),
    Case(lambda xp, x: xp.broadcast_to(x, (3,)), M, raises=ValueError),
    Case(lambda xp, m, v: (*xp.broadcast_arrays(m, v), *xp.broadcast_arrays(v, [[1], [2]])), M, V),
    Case(
        lambda xp, x: (xp.reshape(x, (6, 4)), xp.ravel(x), xp.swapaxes(x, 0, 1), *xp.split(x, [-1, 1], 2)), X
    ),
    Case(lambda xp, x, v: xp.broadcast_arrays(x, v), X, V, raises=ValueError),
    Case(
        lambda xp, v, m: (
            *xp.meshgrid(v, m[:, 0]),
            *xp.meshgrid(v, m[0], v[:2], indexing="ij"),
            *xp.meshgrid(v),
        ),
        V,
        M,
    ),
    Case(
        lambda xp, x: (xp.roll(x, 5), xp.roll(x, -1, 1), xp.roll(x, (1, 2), (0, 2)), xp.roll(x, 1, (1, 1))), X
    ),
    Case(lambda xp, x: xp.roll(x, (1, 2), (0, 1, 2)), X, raises=ValueError),
    Case(lambda xp, x: (xp.tile(x, 2), xp.tile(x, (2, 1, 2)), xp.tile(x, (0, 1)), xp.tile(x, ())), M),
    Case(
        lambda xp, x, n: (xp.repeat(x, 2), x.repeat(0, 1), xp.repeat(x, n, axis=-1), x.repeat([2], 0)),
        M,
        np.array([2, 0, 1], "uint8"),
    ),
    Case(lambda xp, x: x.repeat(-1), M, raises=ValueError),
    Case(lambda xp, x: x.repeat([1, 2], 1), M, raises=ValueError),
    Case(lambda xp, x: [xp.pad(x, ((1, 0), (2, 4)), mode) for mode in MODES], M),
    Case(
        lambda xp, x: (
            xp.pad(x, 1, constant_values=9),
            xp.pad(x, [1, 2], constant_values=(3, 4)),
            xp.pad(x, np.array([[1], [2]])),
        ),
        M,
    ),
    Case(lambda xp, x: xp.pad(x, -1), M, raises=ValueError),
    Case(lambda xp, x, v: (xp.tril(x), xp.triu(x, 1), xp.tril(v, k=-1)), X, V),
    Case(
        lambda xp, m, v: (
            xp.concat([m, v[None]]),
            xp.concat((m, m), axis=-1),
            xp.concatenate([m, v], axis=None),
        ),
        M,
        V,
    ),
    Case(lambda xp, v: xp.concat([[1, 2], v]), V),
    Case(lambda xp, m, v: xp.concat([m, v]), M, V, raises=ValueError),
    Case(lambda xp, m: xp.concat([m, m.T]), M, raises=ValueError),
    Case(lambda xp: xp.concat([]), raises=ValueError),
    Case(lambda xp, m, p: (xp.stack([m, m * 0.5]), xp.stack((m, m), axis=-1), xp.stack([p, 1])), M, POINT),
    Case(lambda xp, m: xp.stack([m, m[:1]]), M, raises=ValueError),
    Case(lambda xp, m, v: (xp.hstack([m, m]), xp.hstack([v, 1]), xp.vstack([m, v]), xp.vstack([v, v])), M, V),
    Case(lambda xp, x: (*xp.unstack(x), *xp.unstack(x, axis=-1), *x), X),
    Case(lambda xp, x: (*xp.split(x, 2, -1), *xp.split(x, [1, 9], 1), *xp.array_split(x, 3, axis=2)), X),
    Case(lambda xp, x: xp.split(x, 2, 1), X, raises=ValueError),
]
