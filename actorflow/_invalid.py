"""Kinds of `InvalidArgumentError` that are also what NumPy raises for the same mistake."""

from __future__ import annotations

import numpy as np

from actorflow.errors import ActorflowError, InvalidArgumentError, ResourceExhaustedError


class InvalidTypeError(InvalidArgumentError, TypeError):
    """A dtype or an argument's type is wrong."""


class InvalidIndexError(InvalidArgumentError, IndexError):
    """An index is out of bounds or malformed."""


class InvalidAxisError(InvalidIndexError, np.exceptions.AxisError):
    """An axis is out of bounds."""


class InvalidRangeError(InvalidArgumentError, OverflowError):
    """A Python number does not fit the dtype."""


class InvalidMatrixError(InvalidArgumentError, np.linalg.LinAlgError):
    """A matrix is singular, not square or otherwise unfit."""


# The first match wins, and NumPy's own errors derive from the built-ins below them.
_COUNTERPARTS: tuple[tuple[type[Exception], type[ActorflowError]], ...] = (
    (np.exceptions.AxisError, InvalidAxisError),
    (np.linalg.LinAlgError, InvalidMatrixError),
    (IndexError, InvalidIndexError),
    (TypeError, InvalidTypeError),
    (OverflowError, InvalidRangeError),
    (MemoryError, ResourceExhaustedError),
    (ValueError, InvalidArgumentError),
    (ArithmeticError, InvalidArgumentError),
)


def as_ours(error: Exception, context: str) -> Exception:
    """Our counterpart of `error`, its text led by `context`; `error` itself if there is none."""
    if isinstance(error, ActorflowError):
        return type(error)(f"{context}: {error}")
    for theirs, ours in _COUNTERPARTS:
        if isinstance(error, theirs):
            return ours(f"{context}: {error}")
    return error


def refuse_masks(value: object, context: str, depth: int = 0) -> None:
    if depth > 64:  # NumPy's limit, which also ends the search of a list that contains itself
        raise InvalidArgumentError(f"{context}: the input is nested more than 64 deep")
    if isinstance(value, np.ndarray):
        if hasattr(value, "mask"):
            raise InvalidTypeError(f"{context}: a tensor has no mask; use .filled(value), or .data and .mask")
    elif isinstance(value, list | tuple):
        # The set of types is found at C speed, so a long list of numbers costs little.
        nested = any(issubclass(kind, list | tuple | np.ndarray) for kind in set(map(type, value)))
        for item in value if nested else ():
            refuse_masks(item, context, depth + 1)
