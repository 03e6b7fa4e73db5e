"""NumPy's functions and ufuncs, called on tensors."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Any

import numpy as np


def array_ufunc(ufunc: np.ufunc, method: str, inputs: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    import actorflow

    if method != "__call__" or kwargs or not hasattr(actorflow, ufunc.__name__):
        return NotImplemented
    return getattr(actorflow, ufunc.__name__)(*inputs)


def array_function(
    func: Callable[..., Any], types: Collection[type], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    return NotImplemented
