"""Shape arithmetic for rules. Every function here allows for unknown dimensions."""

from __future__ import annotations

import itertools
import math
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from actorflow._ops.spec import NUMERIC_KINDS, Dim, DType, Scalar, Shape, Spec

MAX_RANK = 64  # NumPy's


def broadcast(*shapes: Shape) -> Shape:
    result: list[Dim] = []
    for dims in itertools.zip_longest(*(reversed(shape) for shape in shapes), fillvalue=1):
        sizes = set(dims) - {1, None}
        if len(sizes) > 1:
            raise ValueError(f"shapes {' and '.join(map(str, shapes))} do not broadcast")
        result.append(sizes.pop() if sizes else None if None in dims else 1)
    return tuple(reversed(result))


def same_dim(what: str, *dims: Dim) -> Dim:
    """The one size that all of `dims` must have. `what` names them in the error."""
    sizes = set(dims) - {None}
    if len(sizes) > 1:
        raise ValueError(f"{what} differ: {' and '.join(map(str, dims))}")
    return sizes.pop() if sizes else None


def axes_of(axis: int | tuple[int, ...] | None, ndim: int) -> tuple[int, ...]:
    """The non-negative axes that `axis` names, where None names all."""
    return tuple(range(ndim)) if axis is None else normalize_axis_tuple(axis, ndim)


def operand_spec(operand: Spec | Scalar) -> Spec:
    """A tensor's spec, or that of the 0-d array that NumPy makes of a Python scalar."""
    return operand if isinstance(operand, Spec) else Spec(numeric(np.asarray(operand).dtype), ())


def operand_shape(operand: Spec | Scalar) -> Shape:
    """Unlike `operand_spec`, this takes an int of any size, as NumPy does beside an array of floats."""
    return operand.shape if isinstance(operand, Spec) else ()


def numeric(dtype: DType) -> DType:
    """`dtype`, provided that a tensor can have it."""
    if dtype.kind not in NUMERIC_KINDS:
        raise TypeError(f"tensors hold numbers and booleans, not {dtype}")
    return dtype


def sample(operand: Spec | Scalar, ndim: int = 1) -> Any:
    """A one-element stand-in for `operand`, on which NumPy shows its result dtype or its refusal."""
    return np.ones((1,) * ndim, operand.dtype) if isinstance(operand, Spec) else operand


def checked(shape: Shape) -> Shape:
    """`shape`, provided that an array can have it."""
    if len(shape) > MAX_RANK:
        raise ValueError(f"a tensor has at most {MAX_RANK} dimensions, not {len(shape)}")
    if any(dim is not None and dim < 0 for dim in shape):
        raise ValueError(f"shape {shape} has a negative dimension")
    if math.prod(filter(None, shape)) > sys.maxsize:
        raise ValueError(f"shape {shape} has more elements than can be addressed")
    return shape


def check_fits(shape: Shape, target: Shape) -> None:
    """Raise unless `shape` can be broadcast to `target` itself."""
    pairs = zip(reversed(shape), reversed(target), strict=False)
    if len(shape) > len(target) or any(a not in (1, None, b) and b is not None for a, b in pairs):
        raise ValueError(f"shape {shape} does not broadcast to {target}")


def with_dim(shape: Shape, axis: int, *dims: Dim) -> Shape:
    """`shape` with `dims`, which may be none or several, in place of the non-negative `axis`."""
    return (*shape[:axis], *dims, *shape[axis + 1 :])


def dim_sum(dims: Sequence[Dim]) -> Dim:
    return None if None in dims else sum(filter(None, dims))


def dim_product(dims: Sequence[Dim]) -> Dim:
    return 0 if 0 in dims else None if None in dims else math.prod(filter(None, dims))
