"""`@af.kernel`: any function as an op."""

from __future__ import annotations

import copy
import functools
import operator
from collections.abc import Callable
from typing import Any, overload

import numpy as np

from actorflow._array.dispatch import Operand, Place, place_of, unpack
from actorflow._invalid import InvalidTypeError
from actorflow._ops.foreign import CALL, NOTHING, PURE_CALL
from actorflow._ops.spec import AnySpec, Parts, Spec, Unranked
from actorflow.errors import InvalidArgumentError


class Kernel:
    """A function that runs on a device. Calling it submits an op and returns its tensor or tensors."""

    def __init__(self, function: Callable[..., Any], result: AnySpec, pure: bool) -> None:
        if not callable(function):
            raise InvalidTypeError(f"kernel: expected a function, not {type(function).__name__}")
        self._function = function
        self._result = result
        self._op = PURE_CALL if pure else CALL
        self._device: Place | str | None = None
        functools.update_wrapper(self, function, updated=())

    def on(self, device: Place | str) -> Kernel:
        """This kernel, bound to `device`."""
        bound = copy.copy(self)
        bound._device = device
        return bound

    def __get__(self, instance: object, owner: type | None = None) -> Kernel:
        if instance is None:
            return self
        method = copy.copy(self)
        method._function = self._function.__get__(instance, owner)
        return method

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        from actorflow._array.pickling import name_of, pack_call  # cloudpickle is slow to import

        operands = pack_call(self._function, args, kwargs)
        attrs = (name_of(self._function), self._result)
        handles = (operand for operand in operands if isinstance(operand, Operand))
        first = max(handles, key=operator.attrgetter("_anchors"), default=None)
        if isinstance(self._device, str) and first is not None:
            result = first.device._place(self._device)._create(self._op, operands, attrs)
        elif self._device is not None:
            result = place_of(self._device)._create(self._op, operands, attrs)
        elif first is not None:
            result = first._apply(self._op, operands, attrs)
        else:
            result = place_of(None)._idlest()._create(self._op, operands, attrs)
        return unpack(result, len(self._result.specs)) if isinstance(self._result, Parts) else result


@overload
def kernel(
    function: Callable[..., Any],
    /,
    *,
    outputs: int = 1,
    shape: Any = None,
    dtype: Any = None,
    pure: bool = False,
) -> Kernel: ...
@overload
def kernel(
    *, outputs: int = 1, shape: Any = None, dtype: Any = None, pure: bool = False
) -> Callable[[Callable[..., Any]], Kernel]: ...
def kernel(
    function: Callable[..., Any] | None = None,
    /,
    *,
    outputs: int = 1,
    shape: Any = None,
    dtype: Any = None,
    pure: bool = False,
) -> Kernel | Callable[[Callable[..., Any]], Kernel]:
    """Make `function` an op that runs on a device.

    It gets tensors as read-only arrays, resources as their objects, and copies of all other arguments.
    Each call pickles the function, so it sees what it captures as of that call.

    `outputs` of 2 or more gives a tuple of tensors; 0 gives an empty tensor to wait on. `shape` and
    `dtype` declare the result, so that reading them does not wait; a result that differs is an error.
    With several outputs, each is one value for all or a list with one for each. `pure` promises that
    the function has no effects, so a graph may fold, repeat or retry it.
    """
    result = _declare(outputs, shape, dtype)
    if function is None:
        return lambda function: Kernel(function, result, pure)
    return Kernel(function, result, pure)


def _declare(outputs: int, shape: Any, dtype: Any) -> AnySpec:
    if type(outputs) is not int or outputs < 0:
        raise InvalidArgumentError(f"kernel: outputs must be a count, not {outputs!r}")
    if outputs == 0:
        if shape is not None or dtype is not None:
            raise InvalidArgumentError("kernel: with outputs=0 there is no shape or dtype to declare")
        return NOTHING
    if outputs == 1:
        return _declare_one(shape, dtype)
    several_shapes = isinstance(shape, list | tuple) and any(isinstance(x, list | tuple) for x in shape)
    shapes = shape if several_shapes else [shape] * outputs
    dtypes = dtype if isinstance(dtype, list | tuple) else [dtype] * outputs
    if not len(shapes) == len(dtypes) == outputs:
        raise InvalidArgumentError(f"kernel: {outputs} outputs, but shape={shape} and dtype={dtype}")
    return Parts(tuple(map(_declare_one, shapes, dtypes)))


def _declare_one(shape: Any, dtype: Any) -> Spec | Unranked:
    if shape is not None:
        dims = shape if isinstance(shape, list | tuple) else (shape,)
        shape = tuple(None if dim is None else operator.index(dim) for dim in dims)
        if any(dim is not None and dim < 0 for dim in shape):
            raise InvalidArgumentError(f"kernel: shape {shape} is negative; write None for an unknown size")
    dtype = None if dtype is None else np.dtype(dtype)
    return Unranked(dtype, shape) if shape is None or dtype is None else Spec(dtype, shape)
