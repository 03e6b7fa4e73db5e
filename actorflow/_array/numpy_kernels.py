"""Runs NumPy's own code on a device, for the calls that no op covers.

A kernel gets read-only arrays and returns new ones. So an argument that NumPy would write to is copied on
the device, and the copy is then assigned to the tensor. An ndarray can only be written to where it is:
for such a call the tensors are fetched and NumPy runs here.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from actorflow._array.dispatch import Operand
from actorflow._array.kernels import Kernel
from actorflow._invalid import InvalidTypeError
from actorflow._ops.spec import UNKNOWN, Parts, Spec, Unranked

Slot: TypeAlias = int | str
"""Where an argument is in a call: its position or its keyword."""


def call_here(function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """Call `function` in this process, with the values of the tensors. Waits for them."""
    return function(*map(_fetched, args), **{name: _fetched(value) for name, value in kwargs.items()})


def _fetched(value: Any) -> Any:
    if isinstance(value, Operand):
        return value._to_host()
    return type(value)(map(_fetched, value)) if type(value) in (list, tuple) else value


def call_on_device(
    name: str,
    function: Callable[..., Any],
    args: Sequence[Any],
    kwargs: dict[str, Any],
    *,
    results: Sequence[Spec | Unranked] = (UNKNOWN,),
    written: Sequence[Slot | None] = (None,),
) -> tuple[Any, ...]:
    """The flat results of `function`, one for each of `results`.

    `written` gives, for each result, the argument that it is stored in, if any. A function that returns
    nothing counts as returning the argument that it writes to.
    """
    targets = [
        None if slot is None else args[slot] if isinstance(slot, int) else kwargs[slot] for slot in written
    ]
    if any(not isinstance(target, Operand | None) for target in targets):
        if any(isinstance(target, Operand) for target in targets):
            raise InvalidTypeError(f"{name}: the outputs must be all tensors or all ndarrays")
        return _flat(call_here(function, args, kwargs))
    specs = list(results)
    for index, target in enumerate(targets):
        if target is not None:
            if not target._mutable:
                raise InvalidTypeError(f"{name}: a {type(target).__name__} cannot be changed in place")
            specs[index] = target._spec
    # A function among the arguments, as np.apply_along_axis takes, may have effects.
    pure = not any(callable(value) and not isinstance(value, type) for value in (*args, *kwargs.values()))
    call = _Call(name, function, [slot for slot in written if slot is not None])
    if len(specs) == 1:
        values = [Kernel(call, specs[0], pure)(*args, **kwargs)]
    else:
        values = list(Kernel(call, Parts(tuple(specs)), pure)(*args, **kwargs))
    for index, target in enumerate(targets):
        if target is not None:
            target._assign(values[index])
            values[index] = target
    return tuple(values)


def _flat(result: Any) -> tuple[Any, ...]:
    if not isinstance(result, tuple | list):
        return (result,)
    return tuple(array for part in result for array in _flat(part))


class _Call:
    """The device's side of `call_on_device`."""

    def __init__(self, name: str, function: Callable[..., Any], written: list[Slot]) -> None:
        self.__name__ = name
        self.function = function
        self.written = written

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        positional, copies = list(args), []
        for slot in self.written:
            holder: Any = positional if isinstance(slot, int) else kwargs
            holder[slot] = holder[slot].copy()
            copies.append(holder[slot])
        with np.errstate(all="ignore"):  # as for every op
            result = self.function(*positional, **kwargs)
        flat = _flat(copies if result is None else result)
        return flat[0] if len(flat) == 1 else flat
