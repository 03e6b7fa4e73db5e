import numpy as np

from actorflow._array.dispatch import apply
from actorflow._ops.guards import IN_RANGE, REQUIRE
from tests.ops.harness import Case

X = np.array([[0, 2], [1, 1]])


def required(x, condition):
    if not condition.all():
        raise ValueError
    return x


CASES = [
    Case(lambda xp, *x: apply(REQUIRE, x, ("no",)), X, X < 3, expected=required),
    Case(lambda xp, *x: apply(REQUIRE, x, ("no",)), X, X < 2, expected=required, raises=ValueError),
    *(
        Case(
            lambda xp, x: apply(IN_RANGE, (x,), (3,)),
            x,
            expected=lambda x: np.ravel_multi_index([x], [3]),
            raises=raises,
        )
        for x, raises in [
            (X, None),
            (X[:0], None),
            (np.array(2), None),
            (X + 1, ValueError),
            (X - 1, ValueError),
        ]
    ),
]
