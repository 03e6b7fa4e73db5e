"""`out=` and the in-place operators: a result is computed as usual, then assigned to its target."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from actorflow._array.dispatch import Operand
from actorflow._invalid import InvalidTypeError
from actorflow._ops.elementwise import STORE

if TYPE_CHECKING:
    from actorflow._array.tensor import Tensor


def into(out: Tensor | None, result: Tensor, broadcasts: bool = True) -> Tensor:
    """What a function with `out=` returns: `out` holding `result`, or without one `result` itself."""
    if out is None:
        return result
    if not isinstance(out, Operand):
        raise InvalidTypeError(f"out= must be a tensor, not a {type(out).__name__}")
    out._assign(_fitted(result, out, broadcasts))
    return out


def updated(target: Any, result: Tensor) -> Tensor:
    """What an in-place operator returns: `target` holding `result`, or `result` if it cannot change."""
    if target._mutable:
        target._assign(_fitted(result, target, False))
        return target  # type: ignore[no-any-return]
    return result


def _fitted(result: Tensor, target: Tensor, broadcasts: bool) -> Tensor:
    spec = target._spec
    shape = spec.shape
    if result._spec == spec and shape is not None and None not in shape:
        return result
    return target._apply(STORE, (result, target), (broadcasts,))
