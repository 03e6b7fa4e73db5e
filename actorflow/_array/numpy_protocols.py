"""What `Tensor.__array_ufunc__` and `Tensor.__array_function__` do.

A call becomes one of our ops if there is one with all its arguments. Otherwise NumPy's own code runs on
the device, or, where that could not give NumPy's behaviour, the call is refused by name.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from actorflow._array.dispatch import Operand
from actorflow._array.numpy_ufuncs import call_ufunc


def array_ufunc(ufunc: np.ufunc, method: str, inputs: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """The result of `getattr(ufunc, method)(*inputs, **kwargs)`, or NotImplemented for a third party."""
    for operand in (*inputs, *kwargs.get("out", ())) if kwargs else inputs:
        if not isinstance(operand, Operand) and _overrides(type(operand), "__array_ufunc__"):
            return NotImplemented
    return call_ufunc(ufunc, method, inputs, kwargs)


def array_function(
    func: Callable[..., Any], types: Collection[type], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    """The result of `func(*args, **kwargs)`, or NotImplemented if a third party's array takes part."""
    for kind in types:
        if not issubclass(kind, Operand) and _overrides(kind, "__array_function__"):
            return NotImplemented
    return _call_function()(func, args, kwargs)


def _overrides(kind: type, protocol: str) -> bool:
    """Whether `kind` has its own idea of what NumPy's functions mean, as a quantity with a unit does."""
    plain = getattr(np.ndarray, protocol)
    return getattr(kind, protocol, plain) is not plain


@functools.cache
def _call_function() -> Callable[..., Any]:
    # Its tables import numpy.fft and more, which most programs and all actors can do without.
    from actorflow._array.numpy_functions import call_function

    return call_function
