"""The memory of this process's device, as a program needs to know it."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Protocol

import numpy as np

from actorflow._ops import workspace
from actorflow._ops.blockwise import FUSION_BYTES
from actorflow._ops.spec import Array, DType


class Holdings(Protocol):
    """What the device keeps between ops. A program counts it against the memory limit."""

    nbytes: int

    def largest(self, count: int) -> list[tuple[int, str]]: ...


# An actor sets both as it starts.
current: Holdings | None = None
allocate_shared: Callable[[DType, tuple[int, ...]], Array] | None = None


def result_buffer(dtype: DType, shape: tuple[int, ...]) -> Array:
    """Host memory for a result. A large one is in the shared pool, so that fetching it copies nothing."""
    if allocate_shared is None or math.prod(shape) * dtype.itemsize < FUSION_BYTES:
        return workspace.empty(np, shape, dtype)
    return allocate_shared(dtype, shape)
