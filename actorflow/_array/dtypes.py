"""The dtypes, which are NumPy's own, and the functions that convert and describe them."""

from __future__ import annotations

import builtins
import warnings
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from actorflow._array.arguments import as_dtype
from actorflow._array.dispatch import Operand
from actorflow._invalid import InvalidTypeError, as_ours
from actorflow._ops.elementwise import ASTYPE

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

    from actorflow._array.arguments import DeviceLike
    from actorflow._array.tensor import Tensor
    from actorflow._ops.spec import DType

__all__ = [
    "astype",
    "bool",
    "can_cast",
    "complex64",
    "complex128",
    "finfo",
    "float16",
    "float32",
    "float64",
    "iinfo",
    "int8",
    "int16",
    "int32",
    "int64",
    "isdtype",
    "result_type",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
]

bool = np.dtype(np.bool)
int8 = np.dtype(np.int8)
int16 = np.dtype(np.int16)
int32 = np.dtype(np.int32)
int64 = np.dtype(np.int64)
uint8 = np.dtype(np.uint8)
uint16 = np.dtype(np.uint16)
uint32 = np.dtype(np.uint32)
uint64 = np.dtype(np.uint64)
float16 = np.dtype(np.float16)
float32 = np.dtype(np.float32)
float64 = np.dtype(np.float64)
complex64 = np.dtype(np.complex64)
complex128 = np.dtype(np.complex128)


def astype(
    x: Tensor, dtype: DTypeLike, /, *, copy: builtins.bool = True, device: DeviceLike = None
) -> Tensor:
    """`x` cast as NumPy casts. With `copy=False`, `x` itself if it is known to need no change."""
    dtype = as_dtype(dtype)
    if not isinstance(x, Operand):
        raise InvalidTypeError(f"astype takes a tensor, not a {type(x).__name__}; use asarray(x, dtype)")
    source = x._spec.dtype
    if source is not None and source.kind == "c":
        warn_if_parts_are_lost(source, dtype)
    if copy or source is None or source != dtype:
        x = x._apply(ASTYPE, (x,), (dtype,))
    return x if device is None else x.to_device(device)


def warn_if_parts_are_lost(source: DType, dtype: DType) -> None:
    """NumPy's warning for such a cast, given in the caller's process and not on the device."""
    if source.kind == "c" and dtype.kind not in "cb":
        warnings.warn(f"a cast to {dtype} discards the imaginary part", np.exceptions.ComplexWarning, 3)


def _dtype_of(value: Any) -> Any:
    """The dtype of a tensor or array, and anything else as it is."""
    return value.dtype if isinstance(value, Operand | np.ndarray) else value  # type: ignore[union-attr]


def result_type(*arrays_and_dtypes: Any) -> DType:
    """The dtype that arithmetic on these tensors, dtypes and Python scalars gives."""
    try:
        return np.result_type(*map(_dtype_of, arrays_and_dtypes))
    except (TypeError, ValueError) as error:
        raise as_ours(error, "result_type") from None


def can_cast(from_: Tensor | DTypeLike, to: DTypeLike, /, casting: Any = "safe") -> builtins.bool:
    """Whether NumPy's rule `casting` allows the cast, which by default means that it loses nothing."""
    return np.can_cast(_dtype_of(from_), to, casting)


def isdtype(dtype: DType, kind: DType | str | tuple[DType | str, ...]) -> builtins.bool:
    """Whether `dtype` is, or is of, one of `kind`: dtypes, or names such as "real floating"."""
    return np.isdtype(dtype, kind)


class FloatInfo(NamedTuple):
    """The limits of a floating-point dtype, or of each part of a complex one."""

    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: DType

    @property
    def tiny(self) -> float:
        """NumPy's name for `smallest_normal`."""
        return self.smallest_normal


def finfo(type: Tensor | DTypeLike, /) -> FloatInfo:
    """The limits of a floating-point dtype, or of a tensor's, as Python numbers."""
    try:
        info = np.finfo(_dtype_of(type))
    except ValueError as error:
        raise as_ours(error, "finfo") from None
    return FloatInfo(
        info.bits, float(info.eps), float(info.max), float(info.min), float(info.tiny), info.dtype
    )


def iinfo(type: Tensor | DTypeLike, /) -> np.iinfo[Any]:
    """The `bits`, `min` and `max` of an integer dtype, or of a tensor's."""
    try:
        return np.iinfo(_dtype_of(type))
    except ValueError as error:
        raise as_ours(error, "iinfo") from None
