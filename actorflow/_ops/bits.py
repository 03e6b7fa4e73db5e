"""The bits of numbers."""

from __future__ import annotations

from typing import Any

import numpy as np

from actorflow._ops.shapes import operand_spec
from actorflow._ops.spec import Array, DType, Scalar, Spec
from actorflow._ops.table import Op


def _bitcast_rule(x: Spec | Scalar, dtype: DType) -> Spec:
    x = operand_spec(x)
    source, target = x.dtype.itemsize, dtype.itemsize
    if dtype.kind not in "iufc":
        raise TypeError("the new dtype must be numeric")
    if source >= target:
        return Spec(dtype, x.shape if source == target else (*x.shape, source // target))
    if not x.ndim or x.shape[-1] not in (None, target // source):
        raise ValueError(f"the last dimension must be {target // source}, to fill one {dtype}")
    return Spec(dtype, x.shape[:-1])


def _bitcast(xp: Any, x: Array, dtype: DType) -> Array:
    x = xp.array(x, order="C")
    return x.reshape(-1).view(dtype).reshape(_bitcast_rule(Spec(x.dtype, x.shape), dtype).shape)


def _popcount_rule(x: Spec | Scalar) -> Spec:
    if operand_spec(x).dtype.kind not in "iu":
        raise TypeError("the operand must be integers")
    return Spec(np.dtype(np.uint8), operand_spec(x).shape)


def _popcount(xp: Any, x: Array) -> Array:
    x = xp.asarray(x)
    bits = xp.unpackbits(xp.ascontiguousarray(x).reshape(-1).view(np.uint8))
    return bits.reshape(*x.shape, 8 * x.itemsize).sum(-1, dtype=np.uint8)


BITCAST = Op("bitcast", _bitcast_rule, _bitcast, ("dtype",))
"""The same bytes as another dtype. A narrower one adds a last axis, and a wider one uses it up."""
POPCOUNT = Op("popcount", _popcount_rule, _popcount)
"""How many bits are set in the two's complement."""
