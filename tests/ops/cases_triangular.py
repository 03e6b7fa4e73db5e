import numpy as np

from actorflow._array.dispatch import apply
from actorflow._ops.triangular import CHOLESKY_OR_NAN, SUBSTITUTE
from tests.ops.harness import Case, data


def substituted(matrix, rhs, lower):
    return np.linalg.solve(np.tril(matrix) if lower else np.triu(matrix), rhs)


CASES = [
    Case(
        lambda xp, x: apply(CHOLESKY_OR_NAN, (x,)),
        np.float32([[[4, 0], [0, 9]], [[1, 2], [2, 1]]]),
        expected=lambda x: np.float32([[[2, 0], [0, 3]], [[np.nan, 0], [np.nan, np.nan]]]),
    ),
    *(
        Case(
            lambda xp, matrix, rhs, lower: apply(SUBSTITUTE, (matrix, rhs), (lower,)),
            data((2, 1, n, n), dtype, low=1),
            data((3, n, 2), dtype),
            lower,
            expected=substituted,
            tolerance=1e-9,
        )
        for n, dtype in [(7, "float64"), (1, "complex128"), (0, "float32")]
        for lower in (True, False)
    ),
]
