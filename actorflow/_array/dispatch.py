"""How an op reaches whatever runs or records it.

The namespace's functions only name an op and its operands. What happens next belongs to the kind of
tensor among them: an eager one submits the op, a graph's adds a node, a host one computes at once.
"""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from types import CoroutineType
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

import numpy as np

from actorflow._invalid import InvalidTypeError, as_ours, refuse_masks
from actorflow._ops.spec import NUMERIC_KINDS, AnySpec
from actorflow._ops.table import PART, Attrs, Op

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

    from actorflow._array.tensor import Tensor


class Operand:
    """What each kind of tensor implements. `Tensor` builds the operators and methods on it."""

    __slots__ = ()

    _mutable: ClassVar[bool] = False
    """Whether `_assign` works. Where it does not, `t += 1` rebinds the name instead."""
    _anchors: ClassVar[bool] = False
    """Whether it cannot move, so that an op must come to its device."""

    @property
    def _spec(self) -> AnySpec:
        """What is known now. Unlike `shape` and `dtype`, this never waits."""
        raise NotImplementedError

    def _settled_spec(self) -> AnySpec:
        """All that can be known, which for an eager tensor may mean waiting for its value."""
        return self._spec

    @property
    def device(self) -> Place:
        """Where the tensor lives."""
        raise NotImplementedError

    def _apply(self, op: Op, operands: tuple[Any, ...], attrs: Attrs) -> Tensor:
        """Apply `op` to `operands`: this tensor, others, scalars, literals and host data."""
        raise NotImplementedError

    def _assign(self, value: Tensor) -> None:
        """Take on the contents of `value`, which has this tensor's spec. Views and base follow."""
        raise InvalidTypeError(f"a {type(self).__name__} cannot be changed in place")

    def _update(self, op: Op, operands: tuple[Any, ...], attrs: Attrs) -> None:
        """Assign the result of `op`, whose first operand is this tensor, so its buffer may be reused."""
        self._assign(self._apply(op, operands, attrs))

    def _to_host(self) -> NDArray[Any]:
        """The value as an array that the caller owns. Waits for it."""
        raise InvalidTypeError(f"a {type(self).__name__} has no value")


class Place:
    """Where new tensors are made: the `device` of a tensor of any kind."""

    __slots__ = ()

    def _create(self, op: Op, operands: tuple[Any, ...], attrs: Attrs) -> Tensor:
        """Apply `op` here, whether or not there is a tensor among `operands`."""
        raise NotImplementedError

    def _take(self, value: Any, dtype: DTypeLike | None = None) -> Tensor:
        """A new tensor here that holds a snapshot of `value`: host data, or a tensor from anywhere."""
        raise NotImplementedError

    def _place(self, name: str | None) -> Place:
        """The sibling of this place that `name` names, or for None the default one."""
        raise NotImplementedError

    def _idlest(self) -> Place:
        """The sibling of the same kind that has the least work waiting."""
        return self


class Scope(Protocol):
    """Something that names places, such as a session."""

    def _place(self, name: str | None) -> Place: ...


class Scopes:
    """The scopes that `with` has entered, and the one to use outside them all."""

    entered: ContextVar[tuple[Scope, ...]] = ContextVar("actorflow.scopes", default=())
    fallback: ClassVar[Callable[[], Scope]]

    @classmethod
    def enter(cls, scope: Scope) -> None:
        cls.entered.set((*cls.entered.get(), scope))

    @classmethod
    def leave(cls, scope: Scope) -> None:
        # No reset token: fixtures and lifespan handlers enter in one context and leave in another.
        scopes = cls.entered.get()
        if scope in scopes:
            last = len(scopes) - 1 - scopes[::-1].index(scope)
            cls.entered.set(scopes[:last] + scopes[last + 1 :])


def place_of(device: Place | str | None) -> Place:
    """The place that a `device=` argument means."""
    if isinstance(device, Place):
        return device
    scopes = Scopes.entered.get()
    return (scopes[-1] if scopes else Scopes.fallback())._place(device)


def apply(op: Op, operands: tuple[Any, ...], attrs: Attrs = ()) -> Tensor:
    """Apply `op` as its first tensor operand does, or on the default device if it has none."""
    for operand in operands:
        if isinstance(operand, Operand):
            return operand._apply(op, operands, attrs)
    return place_of(None)._create(op, operands, attrs)


def unpack(whole: Tensor, count: int) -> tuple[Tensor, ...]:
    """The results of an op whose rule gives `Parts`."""
    return tuple([whole._apply(PART, (whole,), (index,)) for index in range(count)])


def host_array(value: Any, dtype: DTypeLike | None = None) -> NDArray[Any]:
    """`value` as a numeric array in native byte order, exactly or not at all. It may alias `value`."""
    if type(value) is np.ndarray and dtype is None:
        array = value
    else:
        refuse_masks(value, "asarray")
        try:
            array = np.asarray(value, dtype)
        except (TypeError, ValueError, OverflowError) as error:
            raise as_ours(error, "asarray") from None
    if array.dtype.kind not in NUMERIC_KINDS:
        if isinstance(value, CoroutineType):
            raise InvalidTypeError(f"{value.__qualname__}(...) gives a coroutine; put `await` before it")
        raise InvalidTypeError(
            f"asarray: tensors hold numbers and booleans, but this {type(value).__name__} has dtype "
            f"{array.dtype}; convert it first, or pass it to a kernel as a plain argument"
        )
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))
