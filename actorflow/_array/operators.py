"""Python's operators on tensors. These are the hottest calls of all, so each goes straight to `_apply`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from actorflow._array.dispatch import Operand
from actorflow._array.indexing import get_item, set_item
from actorflow._array.mutation import updated
from actorflow._ops import elementwise as ops
from actorflow._ops.products import MATMUL

if TYPE_CHECKING:
    from actorflow._array.arguments import TensorLike
    from actorflow._array.tensor import Tensor


class Operators(Operand):
    """The operators of `Tensor`. Each gives what it gives for an `ndarray`."""

    __slots__ = ()

    __getitem__ = get_item
    __setitem__ = set_item

    # Defining `__eq__` would otherwise remove the hash, which `asyncio.gather` and feeds need.
    __hash__ = object.__hash__

    def __neg__(self) -> Tensor:
        return self._apply(ops.NEGATIVE, (self,), ())

    def __pos__(self) -> Tensor:
        return self._apply(ops.POSITIVE, (self,), ())

    def __abs__(self) -> Tensor:
        return self._apply(ops.ABS, (self,), ())

    def __invert__(self) -> Tensor:
        return self._apply(ops.BITWISE_INVERT, (self,), ())

    def __eq__(self, other: object, /) -> Any:
        try:
            return self._apply(ops.EQUAL, (self, other), ())
        except TypeError:
            if other is None or isinstance(other, str):  # as in `weights == 'auto'`
                return NotImplemented
            raise

    def __ne__(self, other: object, /) -> Any:
        try:
            return self._apply(ops.NOT_EQUAL, (self, other), ())
        except TypeError:
            if other is None or isinstance(other, str):
                return NotImplemented
            raise

    def __lt__(self, other: TensorLike, /) -> Tensor:
        return self._apply(ops.LESS, (self, other), ())

    def __le__(self, other: TensorLike, /) -> Tensor:
        return self._apply(ops.LESS_EQUAL, (self, other), ())

    def __gt__(self, other: TensorLike, /) -> Tensor:
        return self._apply(ops.GREATER, (self, other), ())

    def __ge__(self, other: TensorLike, /) -> Tensor:
        return self._apply(ops.GREATER_EQUAL, (self, other), ())

    def __add__(self, other: TensorLike, /) -> Tensor:
        return self._apply(ops.ADD, (self, other), ())

    def __radd__(self, other: TensorLike, /) -> Tensor:
        return self._apply(ops.ADD, (other, self), ())

    def __iadd__(self, other: TensorLike, /) -> Tensor:
        return updated(self, self._apply(ops.ADD, (self, other), ()))

    def __sub__(self, other: TensorLike, /) -> Tensor:
        return self._apply(ops.SUBTRACT, (self, other), ())

    def __rsub__(self, other: TensorLike, /) -> Tensor:
        return self._apply(ops.SUBTRACT, (other, self), ())

    def __isub__(self, other: TensorLike, /) -> Tensor:
        return updated(self, self._apply(ops.SUBTRACT, (self, other), ()))

    def __mul__(self, other: TensorLike, /) -> Tensor:
        return self._apply(ops.MULTIPLY, (self, other), ())

    def __rmul__(self, other: TensorLike, /) -> Tensor:
        return self._apply(ops.MULTIPLY, (other, self), ())

    def __imul__(self, other: TensorLike, /) -> Tensor:
        return updated(self, self._apply(ops.MULTIPLY, (self, other), ()))

    def __truediv__(self, other: TensorLike, /) -> Tensor:
        return self._apply(ops.DIVIDE, (self, other), ())

    def __rtruediv__(self, other: TensorLike, /) -> Tensor:
        return self._apply(ops.DIVIDE, (other, self), ())

    def __itruediv__(self, other: TensorLike, /) -> Tensor:
        return updated(self, self._apply(ops.DIVIDE, (self, other), ()))

    def __floordiv__(self, other: TensorLike, /) -> Tensor:
        return self._apply(ops.FLOOR_DIVIDE, (self, other), ())

    def __rfloordiv__(self, other: TensorLike, /) -> Tensor:
        return self._apply(ops.FLOOR_DIVIDE, (other, self), ())

    def __ifloordiv__(self, other: TensorLike, /) -> Tensor:
        return updated(self, self._apply(ops.FLOOR_DIVIDE, (self, other), ()))

    def __mod__(self, other: TensorLike, /) -> Tensor:
        return self._apply(ops.REMAINDER, (self, other), ())

    def __rmod__(self, other: TensorLike, /) -> Tensor:
        return self._apply(ops.REMAINDER, (other, self), ())

    def __imod__(self, other: TensorLike, /) -> Tensor:
        return updated(self, self._apply(ops.REMAINDER, (self, other), ()))

    def __and__(self, other: TensorLike, /) -> Tensor:
        return self._apply(ops.BITWISE_AND, (self, other), ())

    def __rand__(self, other: TensorLike, /) -> Tensor:
        return self._apply(ops.BITWISE_AND, (other, self), ())

    def __iand__(self, other: TensorLike, /) -> Tensor:
        return updated(self, self._apply(ops.BITWISE_AND, (self, other), ()))

    def __or__(self, other: TensorLike, /) -> Tensor:
        return self._apply(ops.BITWISE_OR, (self, other), ())

    def __ror__(self, other: TensorLike, /) -> Tensor:
        return self._apply(ops.BITWISE_OR, (other, self), ())

    def __ior__(self, other: TensorLike, /) -> Tensor:
        return updated(self, self._apply(ops.BITWISE_OR, (self, other), ()))

    def __xor__(self, other: TensorLike, /) -> Tensor:
        return self._apply(ops.BITWISE_XOR, (self, other), ())

    def __rxor__(self, other: TensorLike, /) -> Tensor:
        return self._apply(ops.BITWISE_XOR, (other, self), ())

    def __ixor__(self, other: TensorLike, /) -> Tensor:
        return updated(self, self._apply(ops.BITWISE_XOR, (self, other), ()))

    def __lshift__(self, other: TensorLike, /) -> Tensor:
        return self._apply(ops.BITWISE_LEFT_SHIFT, (self, other), ())

    def __rlshift__(self, other: TensorLike, /) -> Tensor:
        return self._apply(ops.BITWISE_LEFT_SHIFT, (other, self), ())

    def __ilshift__(self, other: TensorLike, /) -> Tensor:
        return updated(self, self._apply(ops.BITWISE_LEFT_SHIFT, (self, other), ()))

    def __rshift__(self, other: TensorLike, /) -> Tensor:
        return self._apply(ops.BITWISE_RIGHT_SHIFT, (self, other), ())

    def __rrshift__(self, other: TensorLike, /) -> Tensor:
        return self._apply(ops.BITWISE_RIGHT_SHIFT, (other, self), ())

    def __irshift__(self, other: TensorLike, /) -> Tensor:
        return updated(self, self._apply(ops.BITWISE_RIGHT_SHIFT, (self, other), ()))

    def __matmul__(self, other: TensorLike, /) -> Tensor:
        return self._apply(MATMUL, (self, other), ())

    def __rmatmul__(self, other: TensorLike, /) -> Tensor:
        return self._apply(MATMUL, (other, self), ())

    def __imatmul__(self, other: TensorLike, /) -> Tensor:
        return updated(self, self._apply(MATMUL, (self, other), ()))

    def __pow__(self, other: TensorLike, /) -> Tensor:
        if type(other) is int and other == 2:  # NumPy's shortcut, and the only one that can change the dtype
            return self._apply(ops.SQUARE, (self,), ())
        return self._apply(ops.POWER_OPERATOR, (self, other), ())

    def __rpow__(self, other: TensorLike, /) -> Tensor:
        return self._apply(ops.POW, (other, self), ())

    def __ipow__(self, other: TensorLike, /) -> Tensor:
        return updated(self, self**other)

    def __divmod__(self, other: TensorLike, /) -> tuple[Tensor, Tensor]:
        return self // other, self % other

    def __rdivmod__(self, other: TensorLike, /) -> tuple[Tensor, Tensor]:
        return self.__rfloordiv__(other), self.__rmod__(other)
