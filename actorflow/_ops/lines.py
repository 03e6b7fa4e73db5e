"""Shares out among threads the work of a kernel that treats each line along an axis by itself."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from actorflow._ops.spec import Array
from actorflow._ops.threads import spread, thread_count

_SHARE = 1 << 16  # elements that repay waking a thread


def shares_for(x: Array) -> int:
    """The number of threads that `x` can keep busy."""
    return max(1, min(thread_count(), x.size // _SHARE)) if type(x) is np.ndarray else 1


def by_lines(compute: Callable[[Array, Array], object], x: Array, out: Array, axis: int) -> None:
    """Call `compute(x, out)`, or call it for each of a few slabs that hold whole lines along `axis`."""
    others = [other for other in range(x.ndim) if other != axis % x.ndim]
    count = min(shares_for(x), max((x.shape[other] for other in others), default=1))
    if count < 2:
        compute(x, out)
        return
    # The outermost axis that divides fairly, so that slabs are as contiguous as they can be.
    across = max(others, key=lambda other: min(x.shape[other], 8 * count))
    slabs = list(zip(np.array_split(x, count, across), np.array_split(out, count, across), strict=True))
    spread(lambda index: compute(*slabs[index]), count)
