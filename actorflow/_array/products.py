"""Matrix and tensor products."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING

from actorflow._array.arguments import as_int, as_ints
from actorflow._array.dispatch import apply
from actorflow._invalid import InvalidTypeError
from actorflow._ops import products as ops
from actorflow._ops.products import MATMUL
from actorflow.errors import InvalidArgumentError

if TYPE_CHECKING:
    from actorflow._array.arguments import TensorLike
    from actorflow._array.tensor import Tensor

__all__ = ["dot", "einsum", "inner", "matmul", "matrix_transpose", "outer", "tensordot", "vecdot"]

_is_view = functools.lru_cache(ops.einsum_is_view)


def matmul(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """The matrix product, broadcast over the leading dimensions. A vector counts as a row or a column."""
    return apply(MATMUL, (x1, x2))


def matrix_transpose(x: TensorLike, /) -> Tensor:
    """A view of `x` with its last two axes swapped."""
    return apply(ops.MATRIX_TRANSPOSE, (x,))


def tensordot(x1: TensorLike, x2: TensorLike, /, *, axes: int | Sequence[int | Sequence[int]] = 2) -> Tensor:
    """The sum of products over the last `axes` axes of `x1` and the first of `x2`, or over two lists."""
    if not isinstance(axes, Sequence):
        return apply(ops.TENSORDOT, (x1, x2), (as_int(axes),))
    if len(axes) != 2:
        raise InvalidArgumentError(f"tensordot: axes must be a count or a pair of lists, not {axes!r}")
    return apply(ops.TENSORDOT, (x1, x2), ((as_ints(axes[0]), as_ints(axes[1])),))


def vecdot(x1: TensorLike, x2: TensorLike, /, *, axis: int = -1) -> Tensor:
    """The sum of `conj(x1) * x2` along `axis`, broadcast over the other axes."""
    return apply(ops.VECDOT, (x1, x2), (as_int(axis),))


def dot(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """The sum of products over the last axis of `x1` and the last but one, or only, axis of `x2`."""
    return apply(ops.DOT, (x1, x2))


def inner(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """The sum of products over the last axis of each operand."""
    return apply(ops.INNER, (x1, x2))


def outer(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """The matrix of each element of `x1` times each of `x2`. Operands are flattened first."""
    return apply(ops.OUTER, (x1, x2))


def einsum(subscripts: str, /, *operands: TensorLike, optimize: bool | str = False) -> Tensor:
    """Einstein summation, in NumPy's notation. Subscripts that only rearrange one operand give a view.

    `optimize` may be True, "greedy" or "optimal". It contracts pair by pair with matrix products, which
    is far faster for large operands and rounds differently.
    """
    if not isinstance(subscripts, str):
        raise InvalidTypeError(f"einsum: subscripts must be a string, not {type(subscripts).__name__}")
    if optimize not in (False, True, "greedy", "optimal"):
        raise InvalidArgumentError(
            f"einsum: optimize must be a bool, 'greedy' or 'optimal', not {optimize!r}"
        )
    if _is_view(subscripts):
        return apply(ops.EINSUM_VIEW, operands, (subscripts,))
    return apply(ops.EINSUM, operands, (subscripts, optimize if type(optimize) is str else bool(optimize)))
