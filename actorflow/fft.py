"""Discrete Fourier transforms: the array API standard's `fft` extension, with NumPy's results.

Single precision stays single. `n` and `s` give the number of points along each transformed axis: the
input is cut or padded with zeros to match. `norm` says which direction is scaled by 1/n: "backward",
"forward", or "ortho" for 1/sqrt(n) both ways.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from actorflow._array.arguments import as_dtype, as_int, as_ints
from actorflow._array.dispatch import apply, place_of
from actorflow._ops import fft as ops
from actorflow._ops.table import Op

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

    from actorflow._array.arguments import DeviceLike, TensorLike
    from actorflow._array.tensor import Tensor

__all__ = [
    "fft",
    "fftfreq",
    "fftn",
    "fftshift",
    "hfft",
    "ifft",
    "ifftn",
    "ifftshift",
    "ihfft",
    "irfft",
    "irfftn",
    "rfft",
    "rfftfreq",
    "rfftn",
]

_Norm: TypeAlias = Literal["backward", "ortho", "forward"]


def _along_one(op: Op, x: Any, n: int | None, axis: int, norm: _Norm) -> Tensor:
    return apply(op, (x,), (None if n is None else as_int(n), as_int(axis), norm))


def _along_several(
    op: Op, x: Any, s: Sequence[int] | None, axes: Sequence[int] | None, norm: _Norm
) -> Tensor:
    return apply(op, (x,), (None if s is None else as_ints(s), None if axes is None else as_ints(axes), norm))


def fft(x: TensorLike, /, *, n: int | None = None, axis: int = -1, norm: _Norm = "backward") -> Tensor:
    """The transform along one axis."""
    return _along_one(ops.FFT, x, n, axis, norm)


def ifft(x: TensorLike, /, *, n: int | None = None, axis: int = -1, norm: _Norm = "backward") -> Tensor:
    """The inverse of `fft`."""
    return _along_one(ops.IFFT, x, n, axis, norm)


def rfft(x: TensorLike, /, *, n: int | None = None, axis: int = -1, norm: _Norm = "backward") -> Tensor:
    """The `n // 2 + 1` terms of non-negative frequency in the transform of real input."""
    return _along_one(ops.RFFT, x, n, axis, norm)


def irfft(x: TensorLike, /, *, n: int | None = None, axis: int = -1, norm: _Norm = "backward") -> Tensor:
    """The inverse of `rfft`. `n` is the result's length; it must be given to get an odd one."""
    return _along_one(ops.IRFFT, x, n, axis, norm)


def hfft(x: TensorLike, /, *, n: int | None = None, axis: int = -1, norm: _Norm = "backward") -> Tensor:
    """The real transform of a Hermitian signal, given its first half. `n` is the result's length."""
    return _along_one(ops.HFFT, x, n, axis, norm)


def ihfft(x: TensorLike, /, *, n: int | None = None, axis: int = -1, norm: _Norm = "backward") -> Tensor:
    """The inverse of `hfft`."""
    return _along_one(ops.IHFFT, x, n, axis, norm)


def fftn(
    x: TensorLike,
    /,
    *,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: _Norm = "backward",
) -> Tensor:
    """The transform along `axes`: by default all of them, or the last `len(s)`."""
    return _along_several(ops.FFTN, x, s, axes, norm)


def ifftn(
    x: TensorLike,
    /,
    *,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: _Norm = "backward",
) -> Tensor:
    """The inverse of `fftn`."""
    return _along_several(ops.IFFTN, x, s, axes, norm)


def rfftn(
    x: TensorLike,
    /,
    *,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: _Norm = "backward",
) -> Tensor:
    """Like `fftn` for real input, with only the non-negative frequencies along the last of `axes`."""
    return _along_several(ops.RFFTN, x, s, axes, norm)


def irfftn(
    x: TensorLike,
    /,
    *,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: _Norm = "backward",
) -> Tensor:
    """The inverse of `rfftn`. `s` is the result's size; it must be given to get an odd last one."""
    return _along_several(ops.IRFFTN, x, s, axes, norm)


def fftfreq(
    n: int, /, *, d: float = 1.0, dtype: DTypeLike | None = None, device: DeviceLike = None
) -> Tensor:
    """The frequency of each term of an `fft` of `n` points that are `d` apart."""
    return place_of(device)._create(
        ops.FFTFREQ, (d,), (as_int(n), False, as_dtype(float if dtype is None else dtype))
    )


def rfftfreq(
    n: int, /, *, d: float = 1.0, dtype: DTypeLike | None = None, device: DeviceLike = None
) -> Tensor:
    """The frequency of each term of an `rfft` of `n` points that are `d` apart."""
    return place_of(device)._create(
        ops.FFTFREQ, (d,), (as_int(n), True, as_dtype(float if dtype is None else dtype))
    )


def fftshift(x: TensorLike, /, *, axes: int | Sequence[int] | None = None) -> Tensor:
    """`x` rolled along `axes`, by default all, so that the zero frequency is in the middle."""
    return apply(ops.FFTSHIFT, (x,), (None if axes is None else as_ints(axes),))


def ifftshift(x: TensorLike, /, *, axes: int | Sequence[int] | None = None) -> Tensor:
    """The inverse of `fftshift`."""
    return apply(ops.IFFTSHIFT, (x,), (None if axes is None else as_ints(axes),))
