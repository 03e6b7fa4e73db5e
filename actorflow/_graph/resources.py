"""Python objects that a graph's kernels share. Each session has its own actors, and so its own objects."""

from __future__ import annotations

import pickle
import threading
import uuid
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from actorflow._invalid import InvalidTypeError
from actorflow._ops.spec import Array
from actorflow._plan.deferred import on_host
from actorflow._plan.executable import Executable

_built: dict[str, Any] = {}
_turn = threading.Lock()


class GraphResource:
    """What `Graph.resource` returns. A kernel that is given it gets the object."""

    def __init__(self, recipe: Any) -> None:
        self._recipe, self._key = recipe, uuid.uuid4().hex

    def __reduce__(self) -> tuple[Any, ...]:
        return _object, (self._key, self._recipe)  # a tensor in a kernel's call becomes an input of its node

    def __repr__(self) -> str:
        return f"<Resource {self._recipe.op.name!r} of a graph>"


def recipe_for(factory: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> Array:
    """The call of the factory, as bytes for a constant to hold."""
    import cloudpickle

    if not callable(factory):
        raise InvalidTypeError(f"resource: expected a function or class, not {type(factory).__name__}")
    try:
        return np.frombuffer(cloudpickle.dumps((factory, args, kwargs)), np.uint8)
    except (pickle.PicklingError, TypeError) as error:
        raise InvalidTypeError(
            f"resource: the factory and its arguments must be picklable, and hold no tensor ({error})"
        ) from error


def _object(key: str, recipe: Array) -> Any:
    if key not in _built:
        factory, args, kwargs = pickle.loads(on_host(recipe).data)
        _built[key] = factory(*args, **kwargs)
    return _built[key]


class TurnTaking(Executable):
    """A program that may use resources. A device runs one of these at a time, whatever its thread pools."""

    def __call__(self, xp: Any, operands: Sequence[Any]) -> tuple[Array, ...]:
        with _turn:
            return super().__call__(xp, operands)
