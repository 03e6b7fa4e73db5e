"""Shares out among threads the work of a kernel that treats each line along an axis by itself."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from actorflow._ops.spec import Array
from actorflow._ops.threads import spread, thread_count

_SHARE = 1 << 16  # elements that repay waking a thread
_THICK = 32


def shares_for(x: Array) -> int:
    """The number of threads that `x` can keep busy."""
    return max(1, min(thread_count(), x.size // _SHARE)) if type(x) is np.ndarray else 1


def reduce_lines(reduce: Callable[[Array], Array], x: Array, axis: int) -> Array:
    """`reduce(x)`, which keeps `axis` with length 1, computed in a slab for each thread."""
    count = shares_for(x)
    # NumPy chooses its order of summing by the shape, and slabs this thick leave that choice as it is.
    thick = [other for other in range(x.ndim) if other != axis % x.ndim and x.shape[other] >= _THICK * count]
    if count < 2 or not thick:
        return reduce(x)
    across = max(thick, key=lambda other: abs(x.strides[other]))
    slabs = np.array_split(x, count, across)

    def reduce_slab(index: int) -> None:
        slabs[index] = reduce(slabs[index])

    spread(reduce_slab, count)
    shape = list(x.shape)
    shape[axis] = 1
    return np.concatenate(slabs, across, np.empty_like(slabs[0], shape=shape))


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
