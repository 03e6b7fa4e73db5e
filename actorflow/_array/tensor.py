"""The attributes and methods that every kind of tensor has."""

from __future__ import annotations

import math
import operator
import sys
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from actorflow._array import (
    dtypes,
    elementwise,
    indexing,
    manipulation,
    numpy_protocols,
    products,
    reductions,
    searching,
    unary,
)
from actorflow._array.arguments import as_int
from actorflow._array.creation import DLPACK_CPU
from actorflow._array.dispatch import Place
from actorflow._array.inspection import API_VERSIONS
from actorflow._array.operators import Operators
from actorflow._invalid import InvalidTypeError
from actorflow._ops.elementwise import COPY, IMAG, REAL
from actorflow._ops.manipulation import PERMUTE_DIMS, SWAPAXES
from actorflow.errors import InvalidArgumentError

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from types import ModuleType

    from numpy.typing import DTypeLike, NDArray

    from actorflow._array.arguments import TensorLike
    from actorflow._ops.spec import DType


class Tensor(Operators):
    """An n-dimensional array that lives on a device, or stands for one in a graph.

    It has the operators and the usual methods of an `ndarray`. Whatever gives a Python value, as
    `float(t)`, `if t:` and `t.tolist()` do, waits for the tensor; the rest returns at once.
    """

    __slots__ = ()

    @property
    def shape(self) -> tuple[Any, ...]:
        """The length of each axis. Waits only if one depends on values.

        In a graph such a length is None, and so is the whole shape if the rank is unknown.
        """
        shape = self._spec.shape
        if shape is None or None in shape:
            shape = self._settled_spec().shape
        return shape  # type: ignore[return-value]

    @property
    def dtype(self) -> DType:
        """The type of the elements. Waits only if it comes from a kernel that did not declare it."""
        dtype = self._spec.dtype
        return self._settled_spec().dtype if dtype is None else dtype  # type: ignore[return-value]

    @property
    def ndim(self) -> int:
        """The number of axes."""
        shape = self._spec.shape
        if shape is None and (shape := self._settled_spec().shape) is None:
            raise InvalidArgumentError("the rank of this tensor is not known until it is computed")
        return len(shape)

    @property
    def size(self) -> Any:
        """The number of elements: an int, or None in a graph that leaves it open."""
        shape = self.shape
        return None if shape is None or None in shape else math.prod(shape)

    @property
    def itemsize(self) -> int:
        """The bytes of one element."""
        return self.dtype.itemsize

    @property
    def nbytes(self) -> Any:
        """The bytes of all the elements: an int, or None where `size` is."""
        size = self.size
        return None if size is None else size * self.itemsize

    def _length(self, axis: int) -> int:
        """The length of an axis that exists, waiting for the value only if that length depends on it."""
        shape = self._spec.shape
        length = self.shape[axis] if shape is None or shape[axis] is None else shape[axis]
        if length is None:
            raise InvalidTypeError(f"the length of axis {axis} is not known until the tensor is computed")
        return length

    def __len__(self) -> int:
        if not self.ndim:
            raise InvalidTypeError("a 0-d tensor has no length and cannot be iterated over")
        return self._length(0)

    def __iter__(self) -> Iterator[Tensor]:
        return map(self.__getitem__, range(len(self)))

    def __contains__(self, value: TensorLike) -> bool:
        return bool(reductions.any(self == value))

    # Views and copies

    @property
    def T(self) -> Tensor:
        """A view with the axes reversed."""
        return self._apply(PERMUTE_DIMS, (self,), (None,))

    @property
    def mT(self) -> Tensor:
        """A view with the last two axes exchanged."""
        return self._apply(SWAPAXES, (self,), (-1, -2))

    @property
    def real(self) -> Tensor:
        """The real part, as a view."""
        return self._apply(REAL, (self,), ())

    @real.setter
    def real(self, value: TensorLike) -> None:
        self.real[...] = value

    @property
    def imag(self) -> Tensor:
        """The imaginary part: a view of a complex tensor, and zeros for any other."""
        return self._apply(IMAG, (self,), ())

    @imag.setter
    def imag(self, value: TensorLike) -> None:
        if self.dtype.kind != "c":
            raise InvalidTypeError(f"a {self.dtype} tensor has no imaginary part to set")
        self.imag[...] = value

    def _is_copy(self) -> bool:
        """Whether this result of a view op had to be a copy. Only where tensors change does it matter."""
        return False

    def copy(self, order: str = "C") -> Tensor:
        """An equal tensor that shares no writes with this one, in row-major ("C") or "F" order."""
        if order == "C":
            return self._apply(COPY, (self,), ())
        if order != "F":
            raise InvalidArgumentError(f"copy: order must be 'C' or 'F', not {order!r}")
        return self.T.copy().T

    __copy__ = copy

    def __deepcopy__(self, memo: object) -> Tensor:
        return self.copy()

    def to_device(self, device: Place | str, /, *, stream: None = None) -> Tensor:
        """This tensor if it is on `device`, and otherwise a copy there."""
        if stream is not None:
            raise InvalidArgumentError("to_device: a device orders its own work, so stream must be None")
        place = device if isinstance(device, Place) else self.device._place(device)
        return self if place == self.device else place._take(self)

    def astype(self, dtype: DTypeLike, *, copy: bool = True) -> Tensor:
        """This tensor cast as NumPy casts. With `copy=False`, itself if it is known to have `dtype`."""
        return dtypes.astype(self, dtype, copy=copy)

    def reshape(self, *shape: Any, order: str = "C", copy: bool | None = None) -> Tensor:
        """As `actorflow.reshape`, with the shape given as one argument or as several."""
        shape = shape[0] if len(shape) == 1 else shape
        if order == "C":
            return manipulation.reshape(self, shape, copy=copy)
        return self._through(np.reshape, shape, order, copy=copy)

    def ravel(self, order: str = "C") -> Tensor:
        """The elements in row-major ("C") or column-major ("F") order, as a view where NumPy's would be."""
        return manipulation.ravel(self) if order == "C" else self._through(np.ravel, order)

    def transpose(self, *axes: Any) -> Tensor:
        """As `actorflow.permute_dims`, with the axes given as one argument or as several."""
        return manipulation.permute_dims(self, axes[0] if len(axes) == 1 else axes or None)

    def flatten(self, order: str = "C") -> Tensor:
        """As `ravel`, but never a view."""
        return manipulation.reshape(self if order == "C" else self.ravel(order), -1, copy=True)

    def fill(self, value: TensorLike) -> None:
        """Set every element to `value`."""
        self[...] = value

    # The methods that are NumPy's functions of the same names, with their arguments and defaults

    def _through(self, function: Any, *args: Any, **kwargs: Any) -> Tensor:
        return function(self, *args, **kwargs)  # type: ignore[no-any-return]

    def sort(self, axis: int = -1, kind: str | None = None, *, stable: bool | None = None) -> None:
        """Sort this tensor in place along `axis`."""
        self._assign(self._through(np.sort, as_int(axis), kind, stable=stable))

    def argsort(
        self, axis: int | None = -1, kind: str | None = None, *, stable: bool | None = None
    ) -> Tensor:
        """The indices that sort this tensor along `axis`, or for None flattened."""
        return self._through(np.argsort, axis, kind, stable=stable)

    def partition(self, kth: TensorLike, axis: int = -1) -> None:
        """Rearrange this tensor in place so that element `kth` along `axis` is where a sort would put it."""
        self._assign(self._through(np.partition, kth, as_int(axis)))

    def argpartition(self, kth: TensorLike, axis: int | None = -1) -> Tensor:
        """The indices that would `partition` this tensor."""
        return self._through(np.argpartition, kth, axis)

    def searchsorted(self, v: TensorLike, side: str = "left", sorter: TensorLike | None = None) -> Tensor:
        """Where each of `v` would go in this ascending vector."""
        return self._through(np.searchsorted, v, side, sorter)

    def diagonal(self, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
        """A read-only view of the diagonal that is `offset` above the main one."""
        return self._through(np.diagonal, offset, axis1, axis2)

    def trace(
        self, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: DTypeLike | None = None
    ) -> Tensor:
        """The sum of `diagonal`."""
        return self._through(np.trace, offset, axis1, axis2, dtype)

    def put(self, indices: TensorLike, values: TensorLike, mode: str = "raise") -> None:
        """Set the elements at the flat `indices`."""
        self._through(np.put, indices, values, mode)

    # The functions whose signatures are also those of ndarray's methods

    all = reductions.all
    any = reductions.any
    argmax = reductions.argmax
    argmin = reductions.argmin
    clip = elementwise.clip
    conj = conjugate = unary.conj
    cumprod = reductions.cumprod
    cumsum = reductions.cumsum
    dot = products.dot
    max = reductions.max
    mean = reductions.mean
    min = reductions.min
    nonzero = searching.nonzero
    prod = reductions.prod
    repeat = manipulation.repeat
    round = elementwise.round
    squeeze = manipulation.squeeze
    std = reductions.std
    sum = reductions.sum
    swapaxes = manipulation.swapaxes
    take = indexing.take
    var = reductions.var

    # Values on the host

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise InvalidArgumentError("a host array cannot share memory with a tensor, but copy=False")
        array = self._to_host()
        return array if dtype is None else array.astype(dtype, copy=False)

    def item(self, *index: Any) -> Any:
        """The only element, or the one at a flat or full `index`, as a Python number."""
        if not index:
            return self._only_element("item()")
        flat = len(index) == 1 and not isinstance(index[0], tuple)
        return (self.ravel() if flat else self)[index[0] if len(index) == 1 else index].item()

    def tolist(self) -> Any:
        """The elements as nested lists of Python numbers."""
        return self._to_host().tolist()

    def tobytes(self, order: Literal["C", "F"] = "C") -> bytes:
        """The bytes of the elements, in row-major ("C") or column-major ("F") order."""
        return self._to_host().tobytes(order)

    def _only_element(self, purpose: str) -> Any:
        if self.size not in (1, None):  # checked first, so as not to fetch a large tensor in vain
            raise InvalidArgumentError(
                f"{purpose} needs a tensor of one element, not of shape {self.shape}; "
                "index it, or reduce it as with .any() or .all()"
            )
        return self._to_host().item()

    def _number(self, purpose: str) -> Any:
        if self.ndim:
            raise InvalidTypeError(f"{purpose} needs a 0-d tensor, not one of shape {self.shape}")
        return self._to_host().item()

    def __bool__(self) -> bool:
        return bool(self._only_element("a truth value"))

    def __int__(self) -> int:
        return int(self._number("int()"))

    def __float__(self) -> float:
        return float(self._number("float()"))

    def __complex__(self) -> complex:
        return complex(self._number("complex()"))

    def __round__(self, ndigits: int | None = None) -> Any:
        return round(self._number("round()")) if ndigits is None else elementwise.round(self, ndigits)

    def __trunc__(self) -> int:
        return int(self)

    def __index__(self) -> int:
        if self.dtype is not None and self.dtype.kind not in "iu":
            raise InvalidTypeError(f"only an integer tensor can stand for an int, not a {self.dtype} one")
        return operator.index(self._number("an index"))

    def __format__(self, format_spec: str) -> str:
        return format(self._number("a format"), format_spec) if format_spec else str(self)

    # Other libraries' protocols

    def __array_namespace__(self, /, *, api_version: str | None = None) -> ModuleType:
        if api_version is not None and api_version not in API_VERSIONS:
            raise InvalidArgumentError(f"array API version {api_version!r} is not one of {API_VERSIONS}")
        return sys.modules["actorflow"]

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        return numpy_protocols.array_ufunc(ufunc, method, inputs, kwargs)

    def __array_function__(self, func: Callable[..., Any], types: Any, args: Any, kwargs: Any) -> Any:
        return numpy_protocols.array_function(func, types, args, kwargs)

    def __dlpack__(
        self,
        /,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """A capsule of a copy in host memory, since a device's memory belongs to another process."""
        if copy is False:
            raise BufferError("a tensor is exported only as a copy, but copy=False")
        return self._to_host().__dlpack__(
            stream=stream, max_version=max_version, dl_device=dl_device, copy=copy
        )

    def __dlpack_device__(self) -> tuple[int, int]:
        return DLPACK_CPU, 0
