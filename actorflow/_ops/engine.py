"""The ops behind views, variables and copies. No public function names them."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from actorflow._ops.shapes import broadcast
from actorflow._ops.spec import Array, DType, Scalar, Spec
from actorflow._ops.table import Op


class Layout(NamedTuple):
    """How a view's elements lie in its base, were that in C order. Its offset travels apart."""

    dtype: DType
    shape: tuple[int, ...]
    strides: tuple[int, ...]


def window(xp: Any, base: Array, offset: int, layout: Layout) -> Array:
    """The view at `offset` bytes into the C-ordered `base`."""
    if xp is np:
        return np.ndarray(layout.shape, layout.dtype, base, offset, layout.strides)
    return xp.ndarray(layout.shape, layout.dtype, base.data + offset, layout.strides)


def _read_view(xp: Any, base: Array, offset: tuple[int], layout: Layout) -> Array:
    view = window(xp, xp.ascontiguousarray(base), *offset, layout)
    # A small copy leaves the base unshared, so that the next write need not copy all of it.
    # CuPy's window has no `base`, so nothing would show that the two share memory.
    return view.copy() if view.nbytes * 2 <= base.nbytes or xp is not np else view


def _write_view(xp: Any, base: Array, value: Array, offset: tuple[int], layout: Layout) -> Array:
    base = xp.asarray(base, order="C")
    window(xp, base, *offset, layout)[...] = value
    return base


def _fit(value: Spec | Scalar, spec: Spec) -> Spec:
    """The rule for whatever is stored into a variable of `spec`."""
    if isinstance(value, Spec):
        dtype = value.dtype
        if broadcast(value.shape, spec.shape) != spec.shape:
            raise ValueError(f"shape {value.shape} does not fit a variable of shape {spec.shape}")
    else:
        dtype = (np.zeros((), spec.dtype) * value).dtype
    if not np.can_cast(dtype, spec.dtype, "same_kind"):
        raise TypeError(f"{dtype} does not fit a variable of {spec.dtype}; convert it with astype")
    return spec


def _assignable(value: Spec | Scalar, spec: Spec) -> Spec:
    if isinstance(value, Spec) and value.ndim != spec.ndim:
        raise ValueError(f"shape {value.shape} does not fit a variable of shape {spec.shape}")
    return _fit(value, spec)


def _assign(xp: Any, value: Array, spec: Spec) -> Array:
    if isinstance(value, xp.ndarray) and value.base is None and Spec(value.dtype, value.shape) == spec:
        return value
    result = xp.empty(spec.shape, spec.dtype)
    result[...] = value
    return result


def _accumulator(name: str, ufunc: str) -> Op:
    def kernel(xp: Any, total: Array, amount: Array, out: Array = None) -> Array:
        return getattr(xp, ufunc)(total, amount, out=xp.empty_like(total) if out is None else out)

    return Op(name, lambda total, amount: _fit(amount, total), kernel, takes_out=True, elementwise=True)


READ_VIEW = Op("read_view", lambda base, offset, layout: Spec(*layout[:2]), _read_view, ("layout",))
WRITE_VIEW = Op(
    "write_view", lambda base, value, offset, layout: base, _write_view, ("layout",), in_place=True
)
READ = Op("read", lambda value: value, lambda xp, value: value)
ASSIGN = Op("assign", _assignable, _assign, ("spec",))
ASSIGN_ADD = _accumulator("assign_add", "add")
ASSIGN_SUB = _accumulator("assign_sub", "subtract")
