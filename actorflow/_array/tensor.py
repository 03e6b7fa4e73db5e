"""The operators and methods that every kind of tensor has."""

from __future__ import annotations

from typing import Any

from actorflow._array.dispatch import Operand


class Tensor(Operand):
    """An n-dimensional array that lives on a device, or stands for one in a graph."""

    __slots__ = ()

    @property
    def shape(self) -> Any:
        return self._settled_spec().shape

    @property
    def dtype(self) -> Any:
        return self._settled_spec().dtype
