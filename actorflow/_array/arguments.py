"""Turning what users pass into attrs: hashable, and never a 1.0 or a True where a cache would see 1."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from actorflow._invalid import InvalidTypeError, as_ours
from actorflow._ops.spec import NUMERIC_KINDS, DType

if TYPE_CHECKING:
    from collections.abc import Sequence

    from numpy.typing import ArrayLike, DTypeLike

    from actorflow._array.dispatch import Place
    from actorflow._array.tensor import Tensor

TensorLike: TypeAlias = "Tensor | ArrayLike"
DeviceLike: TypeAlias = "Place | str | None"
Ints: TypeAlias = "int | Sequence[int]"

_DTYPES: dict[Any, DType] = {}


def as_int(value: Any) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise InvalidTypeError(f"an axis, size or count must be an integer, not {value!r}") from None


def as_ints(value: Any) -> tuple[int, ...]:
    """A shape or a list of axes, given as one integer or as several."""
    if type(value) is tuple:
        for item in value:
            if type(item) is not int:
                break
        else:
            return value
    elif type(value) is int:
        return (value,)
    elif not isinstance(value, list | range):
        value = np.ravel(value).tolist()
    return tuple(map(as_int, value))


def as_axes(axis: Any) -> int | tuple[int, ...] | None:
    """An `axis` argument that may name one axis, several, or with None all."""
    return axis if axis is None or type(axis) is int else as_ints(axis)


def as_dtype(dtype: DTypeLike) -> DType:
    """The dtype, in native byte order, that `dtype` names. It must be one that a tensor can have."""
    try:
        return _DTYPES[dtype]
    except (KeyError, TypeError):
        pass
    try:
        resolved = np.dtype(dtype)
    except TypeError as error:
        raise as_ours(error, "dtype") from None
    if resolved.kind not in NUMERIC_KINDS:
        raise InvalidTypeError(f"tensors hold numbers and booleans, not {resolved}")
    resolved = np.dtype(resolved.name)
    if isinstance(dtype, np.dtype | type | str):
        _DTYPES[dtype] = resolved
    return resolved
