"""Functions that make tensors. Without `device=`, they use the current session's default device."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from actorflow._array.arguments import as_dtype, as_int, as_ints
from actorflow._array.dispatch import Operand, Place, apply, place_of
from actorflow._array.dtypes import astype, float64
from actorflow._invalid import InvalidTypeError
from actorflow._ops import creation as ops
from actorflow._ops.elementwise import COPY
from actorflow._ops.manipulation import STACK
from actorflow.errors import InvalidArgumentError

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

    from actorflow._array.arguments import DeviceLike, Ints, TensorLike
    from actorflow._array.tensor import Tensor
    from actorflow._ops.table import Attrs, Op

__all__ = [
    "arange",
    "array",
    "asarray",
    "empty",
    "empty_like",
    "eye",
    "from_dlpack",
    "full",
    "full_like",
    "linspace",
    "ones",
    "ones_like",
    "zeros",
    "zeros_like",
]

DLPACK_CPU = 1
_REALS = (int, float)


def asarray(
    obj: Any, /, dtype: DTypeLike | None = None, *, device: DeviceLike = None, copy: bool | None = None
) -> Tensor:
    """`obj` as a tensor. One that already has the dtype and device is returned itself, unless `copy`.

    Host data is always copied, so that later changes to it do not show. `copy=False` raises instead.
    """
    if not isinstance(obj, Operand):
        if copy is False:
            raise InvalidArgumentError("asarray: host data must be copied to a device, but copy=False")
        if isinstance(obj, list | tuple) and any(issubclass(kind, Operand) for kind in set(map(type, obj))):
            return asarray(_make(STACK, tuple(obj), (0,), device), dtype)  # on the device, without waiting
        return place_of(device)._take(obj, None if dtype is None else as_dtype(dtype))
    tensor: Any = obj
    if dtype is None:
        result: Tensor = tensor if device is None else tensor.to_device(device)
    else:
        result = astype(tensor, dtype, copy=False, device=device)
    if result is tensor:
        return apply(COPY, (tensor,)) if copy else result
    if copy is False:
        raise InvalidArgumentError("asarray: another dtype or device takes a copy, but copy=False")
    return result


def array(
    obj: Any, /, dtype: DTypeLike | None = None, *, device: DeviceLike = None, copy: bool | None = True
) -> Tensor:
    """As `asarray`, but by default the result is a new tensor even if `obj` is one."""
    return asarray(obj, dtype, device=device, copy=copy)


def from_dlpack(x: Any, /, *, device: DeviceLike = None, copy: bool | None = None) -> Tensor:
    """A tensor of what `x` exports by DLPack. Only another tensor can be taken with `copy=False`."""
    if isinstance(x, Operand):
        return asarray(x, device=device, copy=copy)
    if copy is False:
        raise BufferError("from_dlpack: a tensor cannot share memory with this process, but copy=False")
    on_host = x.__dlpack_device__()[0] == DLPACK_CPU
    return asarray(np.from_dlpack(x) if on_host else np.from_dlpack(x, device="cpu"), device=device)


def _make(op: Op, operands: tuple[Any, ...], attrs: Attrs, device: DeviceLike) -> Tensor:
    """Apply `op` on `device`, or without one wherever its operands are."""
    if device is None:
        return apply(op, operands, attrs)
    if not isinstance(device, Place):
        beside = next((operand for operand in operands if isinstance(operand, Operand)), None)
        device = place_of(device) if beside is None else beside.device._place(device)
    return device._create(op, operands, attrs)


def zeros(shape: Ints, dtype: DTypeLike | None = None, *, device: DeviceLike = None) -> Tensor:
    """A tensor of zeros, by default float64."""
    return place_of(device)._create(
        ops.FULL, (0,), (as_ints(shape), float64 if dtype is None else as_dtype(dtype))
    )


def ones(shape: Ints, dtype: DTypeLike | None = None, *, device: DeviceLike = None) -> Tensor:
    """A tensor of ones, by default float64."""
    return place_of(device)._create(
        ops.FULL, (1,), (as_ints(shape), float64 if dtype is None else as_dtype(dtype))
    )


def empty(shape: Ints, dtype: DTypeLike | None = None, *, device: DeviceLike = None) -> Tensor:
    """A tensor to be filled in. It holds zeros, so that it never shows what its memory held before."""
    return zeros(shape, dtype, device=device)


def full(
    shape: Ints, fill_value: TensorLike, dtype: DTypeLike | None = None, *, device: DeviceLike = None
) -> Tensor:
    """`fill_value` broadcast to `shape`, by default in the dtype that `asarray` would give it."""
    return _make(
        ops.FULL, (fill_value,), (as_ints(shape), None if dtype is None else as_dtype(dtype)), device
    )


def full_like(
    x: TensorLike, /, fill_value: TensorLike, dtype: DTypeLike | None = None, *, device: DeviceLike = None
) -> Tensor:
    """`fill_value` in the shape of `x`, and by default with its dtype and device."""
    return _make(ops.FULL_LIKE, (x, fill_value), (None if dtype is None else as_dtype(dtype),), device)


def zeros_like(x: TensorLike, /, dtype: DTypeLike | None = None, *, device: DeviceLike = None) -> Tensor:
    """Zeros in the shape of `x`, and by default with its dtype and device."""
    return _make(ops.FULL_LIKE, (x, 0), (None if dtype is None else as_dtype(dtype),), device)


def ones_like(x: TensorLike, /, dtype: DTypeLike | None = None, *, device: DeviceLike = None) -> Tensor:
    """Ones in the shape of `x`, and by default with its dtype and device."""
    return _make(ops.FULL_LIKE, (x, 1), (None if dtype is None else as_dtype(dtype),), device)


def empty_like(x: TensorLike, /, dtype: DTypeLike | None = None, *, device: DeviceLike = None) -> Tensor:
    """As `empty`, in the shape of `x`, and by default with its dtype and device."""
    return zeros_like(x, dtype, device=device)


def eye(
    n_rows: int,
    n_cols: int | None = None,
    /,
    k: int = 0,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike = None,
) -> Tensor:
    """A matrix with ones on diagonal `k`, which counts upwards from the main one, and zeros elsewhere."""
    shape = as_int(n_rows), as_int(n_rows if n_cols is None else n_cols)
    return place_of(device)._create(
        ops.EYE, (), (shape, as_int(k), float64 if dtype is None else as_dtype(dtype))
    )


def arange(
    start: float,
    /,
    stop: float | None = None,
    step: float = 1,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike = None,
) -> Tensor:
    """The numbers from `start`, in steps, up to but not including `stop`. A lone argument is `stop`."""
    if stop is None:
        start, stop = 0, start
    if not (type(start) in _REALS and type(stop) in _REALS and type(step) in _REALS):
        start, stop, step = _real(start), _real(stop), _real(step)
    try:
        steps = (stop - start) / step
        # A quotient that underflows still leaves room for `start` itself.
        length = math.ceil(steps) if steps else int(stop != start and math.copysign(1, steps) > 0)
    except (ArithmeticError, ValueError):
        raise InvalidArgumentError(f"arange: steps of {step} do not lead from {start} to {stop}") from None
    attrs = length if length > 0 else 0, None if dtype is None else as_dtype(dtype)
    return place_of(device)._create(ops.ARANGE, (start, stop, step), attrs)


def _real(value: Any) -> float:
    number = np.asarray(value)
    if number.ndim or number.dtype.kind not in "biuf":
        raise InvalidTypeError(f"arange: start, stop and step must be real numbers, not {value!r}")
    return float(number) if number.dtype.kind == "f" else int(number)


def linspace(
    start: TensorLike,
    stop: TensorLike,
    /,
    num: int = 50,
    endpoint: bool = True,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike = None,
) -> Tensor:
    """`num` evenly spaced numbers from `start` to `stop`, which is among them if `endpoint`."""
    attrs = as_int(num), None if dtype is None else as_dtype(dtype), bool(endpoint)
    return _make(ops.LINSPACE, (start, stop), attrs, device)
