"""Where the array API standard's special values are not NumPy's."""

import numpy as np

from tests.ops.harness import Case, data

INF, NAN = np.inf, np.nan

CASES = [
    Case(
        lambda xp, x, y: xp.floor_divide(x, y),
        np.array([INF, INF, -INF, 1, -1, 1, INF, 1, -7], "float32"),
        np.array([2, -2, 2, -INF, INF, INF, INF, 0.1, 2], "float32"),
        expected=lambda x, y: np.array([INF, -INF, -INF, -0.0, -0.0, 0, NAN, 9, -4], "float32"),
    ),
    *(
        Case(lambda xp, x: (xp.floor_divide(x, 3), xp.floor_divide(7, x)), data((2, 3), dtype))
        for dtype in ("int16", "float64")
    ),
]
