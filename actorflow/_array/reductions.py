"""Reductions and running totals.

`axis` names one axis, several, or with None all of them; `keepdims` leaves each in the result with
length 1. The order of the arguments is NumPy's, so these functions are also the methods of `Tensor`.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from actorflow._array.arguments import as_axes, as_dtype, as_int
from actorflow._array.dispatch import Operand, apply
from actorflow._array.mutation import into
from actorflow._ops import reductions as ops
from actorflow.errors import InvalidArgumentError

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

    from actorflow._array.arguments import Ints, TensorLike
    from actorflow._array.tensor import Tensor

__all__ = [
    "all",
    "any",
    "argmax",
    "argmin",
    "count_nonzero",
    "cumprod",
    "cumsum",
    "cumulative_prod",
    "cumulative_sum",
    "diff",
    "max",
    "mean",
    "min",
    "prod",
    "std",
    "sum",
    "var",
]


def _differ_in_dtype(x: TensorLike, out: Tensor) -> bool:
    """If so, NumPy lets the dtype of `out` decide what it accumulates in, and its own code must run."""
    if not isinstance(out, Operand):
        return False
    source, target = x._spec.dtype if isinstance(x, Operand) else None, out._spec.dtype
    return source is None or target is None or source != target


def _numpys(function: Any, *args: Any, **kwargs: Any) -> Tensor:
    return function(*args, **kwargs)  # type: ignore[no-any-return]


def sum(
    x: TensorLike,
    /,
    axis: Ints | None = None,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
    keepdims: bool = False,
) -> Tensor:
    """The sum, in `dtype`. By default, booleans and small integers are widened to 64 bits."""
    if out is not None and _differ_in_dtype(x, out):
        return _numpys(np.sum, x, axis, dtype, out, keepdims)
    dtype = None if dtype is None else as_dtype(dtype)
    result = apply(ops.SUM, (x,), (as_axes(axis), bool(keepdims), dtype))
    return result if out is None else into(out, result, False)


def prod(
    x: TensorLike,
    /,
    axis: Ints | None = None,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
    keepdims: bool = False,
) -> Tensor:
    """The product, in `dtype`. By default, booleans and small integers are widened to 64 bits."""
    if out is not None and _differ_in_dtype(x, out):
        return _numpys(np.prod, x, axis, dtype, out, keepdims)
    dtype = None if dtype is None else as_dtype(dtype)
    result = apply(ops.PROD, (x,), (as_axes(axis), bool(keepdims), dtype))
    return result if out is None else into(out, result, False)


def mean(
    x: TensorLike,
    /,
    axis: Ints | None = None,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
    keepdims: bool = False,
) -> Tensor:
    """The arithmetic mean, which by default is float64 for integers."""
    if out is not None and _differ_in_dtype(x, out):
        return _numpys(np.mean, x, axis, dtype, out, keepdims)
    dtype = None if dtype is None else as_dtype(dtype)
    result = apply(ops.MEAN, (x,), (as_axes(axis), bool(keepdims), dtype))
    return result if out is None else into(out, result, False)


def var(
    x: TensorLike,
    /,
    axis: Ints | None = None,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    correction: float | None = None,
) -> Tensor:
    """The variance: squared deviations over their count less `correction`, or `ddof` in NumPy's terms."""
    dtype = None if dtype is None else as_dtype(dtype)
    correction = float(ddof) if correction is None else _correction(correction, ddof)
    if out is not None and _differ_in_dtype(x, out):
        return _numpys(np.var, x, axis, dtype, out, correction, keepdims)
    result = apply(ops.VAR, (x,), (as_axes(axis), bool(keepdims), dtype, correction))
    return result if out is None else into(out, result, False)


def std(
    x: TensorLike,
    /,
    axis: Ints | None = None,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    correction: float | None = None,
) -> Tensor:
    """The standard deviation: the square root of `var`."""
    dtype = None if dtype is None else as_dtype(dtype)
    correction = float(ddof) if correction is None else _correction(correction, ddof)
    if out is not None and _differ_in_dtype(x, out):
        return _numpys(np.std, x, axis, dtype, out, correction, keepdims)
    result = apply(ops.STD, (x,), (as_axes(axis), bool(keepdims), dtype, correction))
    return result if out is None else into(out, result, False)


def _correction(correction: float, ddof: float) -> float:
    if ddof:
        raise InvalidArgumentError("correction and ddof mean the same; give only one")
    return float(correction)


def max(
    x: TensorLike, /, axis: Ints | None = None, out: Tensor | None = None, keepdims: bool = False
) -> Tensor:
    """The greatest element, or NaN if there is one. An empty axis is an error."""
    result = apply(ops.MAX, (x,), (as_axes(axis), bool(keepdims)))
    return result if out is None else into(out, result, False)


def min(
    x: TensorLike, /, axis: Ints | None = None, out: Tensor | None = None, keepdims: bool = False
) -> Tensor:
    """The least element, or NaN if there is one. An empty axis is an error."""
    result = apply(ops.MIN, (x,), (as_axes(axis), bool(keepdims)))
    return result if out is None else into(out, result, False)


def all(
    x: TensorLike, /, axis: Ints | None = None, out: Tensor | None = None, keepdims: bool = False
) -> Tensor:
    """Whether every element is true, as it is when there are none."""
    result = apply(ops.ALL, (x,), (as_axes(axis), bool(keepdims)))
    return result if out is None else into(out, result, False)


def any(
    x: TensorLike, /, axis: Ints | None = None, out: Tensor | None = None, keepdims: bool = False
) -> Tensor:
    """Whether some element is true."""
    result = apply(ops.ANY, (x,), (as_axes(axis), bool(keepdims)))
    return result if out is None else into(out, result, False)


def argmax(
    x: TensorLike, /, axis: int | None = None, out: Tensor | None = None, *, keepdims: bool = False
) -> Tensor:
    """The index of the first greatest element along `axis`, or for None in the flattened tensor."""
    axis = None if axis is None else as_int(axis)
    result = apply(ops.ARGMAX, (x,), (axis, bool(keepdims)))
    return result if out is None else into(out, result, False)


def argmin(
    x: TensorLike, /, axis: int | None = None, out: Tensor | None = None, *, keepdims: bool = False
) -> Tensor:
    """The index of the first least element along `axis`, or for None in the flattened tensor."""
    axis = None if axis is None else as_int(axis)
    result = apply(ops.ARGMIN, (x,), (axis, bool(keepdims)))
    return result if out is None else into(out, result, False)


def count_nonzero(x: TensorLike, /, axis: Ints | None = None, *, keepdims: bool = False) -> Tensor:
    """How many elements are neither zero nor false."""
    return apply(ops.COUNT_NONZERO, (x,), (as_axes(axis), bool(keepdims)))


def cumulative_sum(
    x: TensorLike,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
    include_initial: bool = False,
) -> Tensor:
    """The running sum along `axis`, which only a vector may omit. `include_initial` starts it with 0."""
    if out is not None and _differ_in_dtype(x, out):
        return _numpys(np.cumulative_sum, x, axis=axis, dtype=dtype, out=out, include_initial=include_initial)
    axis = None if axis is None else as_int(axis)
    dtype = None if dtype is None else as_dtype(dtype)
    result = apply(ops.CUMULATIVE_SUM, (x,), (axis, dtype, bool(include_initial), False))
    return result if out is None else into(out, result, False)


def cumsum(
    x: TensorLike, /, axis: int | None = None, dtype: DTypeLike | None = None, out: Tensor | None = None
) -> Tensor:
    """The running sum along `axis`, or for None through the flattened tensor."""
    if out is not None and _differ_in_dtype(x, out):
        return _numpys(np.cumsum, x, axis, dtype, out)
    axis = None if axis is None else as_int(axis)
    dtype = None if dtype is None else as_dtype(dtype)
    result = apply(ops.CUMULATIVE_SUM, (x,), (axis, dtype, False, True))
    return result if out is None else into(out, result, False)


def cumulative_prod(
    x: TensorLike,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
    include_initial: bool = False,
) -> Tensor:
    """The running product along `axis`, which only a vector may omit. `include_initial` starts it with 1."""
    if out is not None and _differ_in_dtype(x, out):
        return _numpys(
            np.cumulative_prod, x, axis=axis, dtype=dtype, out=out, include_initial=include_initial
        )
    axis = None if axis is None else as_int(axis)
    dtype = None if dtype is None else as_dtype(dtype)
    result = apply(ops.CUMULATIVE_PROD, (x,), (axis, dtype, bool(include_initial), False))
    return result if out is None else into(out, result, False)


def cumprod(
    x: TensorLike, /, axis: int | None = None, dtype: DTypeLike | None = None, out: Tensor | None = None
) -> Tensor:
    """The running product along `axis`, or for None through the flattened tensor."""
    if out is not None and _differ_in_dtype(x, out):
        return _numpys(np.cumprod, x, axis, dtype, out)
    axis = None if axis is None else as_int(axis)
    dtype = None if dtype is None else as_dtype(dtype)
    result = apply(ops.CUMULATIVE_PROD, (x,), (axis, dtype, False, True))
    return result if out is None else into(out, result, False)


def diff(
    x: TensorLike,
    /,
    n: int = 1,
    axis: int = -1,
    prepend: TensorLike | None = None,
    append: TensorLike | None = None,
) -> Tensor:
    """The differences of neighbours along `axis`, taken `n` times, after joining `prepend` and `append`."""
    operands: tuple[TensorLike, ...] = (x,) if prepend is None else (x, prepend)
    if append is not None:
        operands += (append,)
    return apply(ops.DIFF, operands, (as_int(axis), as_int(n), prepend is not None, append is not None))
