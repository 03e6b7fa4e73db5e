"""Matrix and tensor products."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from actorflow._array.dispatch import apply
from actorflow._ops.products import MATMUL

if TYPE_CHECKING:
    from actorflow._array.tensor import Tensor

__all__ = ["matmul"]


def matmul(x1: Any, x2: Any, /) -> Tensor:
    """The matrix product, broadcast over the leading dimensions."""
    return apply(MATMUL, (x1, x2))
