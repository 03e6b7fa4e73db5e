"""For rules that ask NumPy itself which dtype a function gives, and which arguments it refuses."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from actorflow._ops.shapes import operand_spec
from actorflow._ops.spec import DType, Scalar, Spec


def probe(function: Callable[..., Any], *operands: Spec | Scalar, size: int = 1, **settings: Any) -> Any:
    """`function` of arrays of ones with the operands' dtypes and ranks, and `size` in each dimension."""
    stand_ins = [np.ones((size,) * spec.ndim, spec.dtype) for spec in map(operand_spec, operands)]
    with np.errstate(all="ignore"):
        return function(*stand_ins, **settings)


def probe_dtype(function: Callable[..., Any], *operands: Spec | Scalar, **settings: Any) -> DType:
    return np.asarray(probe(function, *operands, **settings)).dtype
