import numpy as np

from tests.ops.harness import Case, data

X = data((2, 3))

CASES = [
    Case(lambda xp: (xp.zeros(3), xp.zeros([2, 0], xp.int8), xp.ones(()), xp.ones((2, 2), dtype=bool))),
    Case(
        lambda xp, x: (xp.empty(3), xp.empty_like(x)), X, expected=lambda x: (np.zeros(3), np.zeros_like(x))
    ),
    Case(lambda xp: [xp.full((2,), fill) for fill in (True, 3, -0.0, 1j, 2**63, np.float16(2), [1, 2])]),
    Case(lambda xp: (xp.full(2, 2.7, xp.int32), xp.full(2, 2, bool), xp.full(2, 2**70, xp.float32))),
    Case(lambda xp, x: xp.full((4, 2, 3), x), X),
    Case(lambda xp: xp.full(2, 300, xp.int8), raises=OverflowError),
    Case(lambda xp, x: xp.full(2, x), X, raises=ValueError),
    Case(lambda xp: xp.zeros(-1), raises=ValueError),
    Case(lambda xp: xp.zeros((1,) * 65), raises=ValueError),
    Case(lambda xp: xp.zeros((2**40, 2**40)), raises=ValueError),
    Case(lambda xp: (xp.zeros(2), xp.zeros(2.0)), raises=TypeError),
    Case(
        lambda xp, x: (xp.zeros_like(x), xp.ones_like(x, "int8"), xp.full_like(x, 7), xp.full_like(x, x[0])),
        X,
    ),
    Case(lambda xp: (xp.eye(3), xp.eye(2, 4, k=1, dtype=xp.int32), xp.eye(0), xp.eye(2, k=-5))),
    Case(
        lambda xp: (
            xp.arange(4),
            xp.arange(2, -3, -2),
            xp.arange(3, 1),
            xp.arange(0, 1, 0.1),
            xp.arange(1, 1.3, 0.1),
        )
    ),
    Case(
        lambda xp: (
            xp.arange(np.int8(3)),
            xp.arange(3, dtype=xp.float16),
            xp.arange(0, 1, np.inf),
            xp.arange(0, 1e-300, -1e300),
        )
    ),
    Case(lambda xp: xp.arange(0, np.inf), raises=ValueError),
    Case(
        lambda xp: (
            xp.linspace(0, 1, 5),
            xp.linspace(0, 1j, 3, False),
            xp.linspace(0, 9, 4, dtype="int8"),
            xp.linspace(0, 1, 0),
        )
    ),
    Case(lambda xp, x: xp.linspace(x, 5, 3), X),
    Case(lambda xp, x: (xp.asarray([x[0], [1, 2, 3]]), xp.array((x[0, 0], 1), xp.int8)), X),
    Case(lambda xp: xp.linspace(0, 1, -1), raises=ValueError),
    Case(
        lambda xp, x: (
            xp.asarray([[1, 2]]),
            xp.asarray(x, xp.int32),
            xp.array(x),
            xp.asarray(2.5, "float16"),
        ),
        X,
    ),
]
