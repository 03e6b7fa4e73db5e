"""Sizes and axes as attrs: exact ints, so that 1.0 never finds what was cached for 1."""

from __future__ import annotations

import operator
from typing import Any

from actorflow._invalid import InvalidTypeError


def integer(value: Any) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise InvalidTypeError(f"a size or an axis must be an integer, not {value!r}") from None


def integers(value: Any) -> tuple[int, ...]:
    if isinstance(value, list | tuple | range) or getattr(value, "ndim", 0):
        return tuple(map(integer, value))
    return (integer(value),)
