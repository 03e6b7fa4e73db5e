"""What is known about a value before it is computed."""

from __future__ import annotations

import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np

Array: TypeAlias = Any  # a NumPy or CuPy array, or a NumPy scalar in place of a 0-d one
DType: TypeAlias = "np.dtype[Any]"
Dim: TypeAlias = int | None
Shape: TypeAlias = tuple[Dim, ...]
Scalar: TypeAlias = bool | int | float | complex

NUMERIC_KINDS = "biufc"


class Spec(NamedTuple):
    """A dtype and a shape of known rank. A dimension is None until the value is computed."""

    dtype: DType
    shape: Shape

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int | None:
        return None if None in self.shape else math.prod(self.shape)  # type: ignore[arg-type]

    @property
    def nbytes(self) -> int | None:
        size = self.size
        return None if size is None else size * self.dtype.itemsize

    def __str__(self) -> str:
        return f"{self.dtype}[{', '.join('?' if dim is None else str(dim) for dim in self.shape)}]"


class Unranked(NamedTuple):
    """A value whose rank or dtype, or both, is unknown. Rules never see one."""

    dtype: DType | None = None
    shape: Shape | None = None

    def __str__(self) -> str:
        return "unknown" if self.dtype is None else f"{self.dtype}[...]"


class Parts(NamedTuple):
    """The results of an op that has several. They are one value, a tuple, until `PART` takes them out."""

    specs: tuple[Spec | Unranked, ...]
    dtype: None = None
    shape: None = None


class Literal(tuple[Any, ...]):
    """An operand of plain data (ints, None, nested tuples) that reaches the kernel as a tuple.

    Unlike an attr it is no part of the dispatch key, so it may change from call to call at no cost.
    The result's spec must therefore follow from the other operands and the attrs alone.
    """

    __slots__ = ()


AnySpec: TypeAlias = Spec | Unranked | Parts
UNKNOWN = Unranked()


def spec_of(value: object) -> AnySpec:
    """The spec of a computed value: an array, a tuple of them, or a resource."""
    if type(value) is tuple:
        return Parts(tuple(Spec(part.dtype, part.shape) for part in value))
    if hasattr(value, "dtype") and hasattr(value, "shape"):
        return Spec(value.dtype, value.shape)
    return UNKNOWN


IMMEDIATES = frozenset({bool, int, float, complex, Literal})
"""The exact types of the operands that reach rules and kernels as themselves, and not as tensors."""
