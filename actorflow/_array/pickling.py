"""Turns a call of a user's function into the operands of a foreign op."""

from __future__ import annotations

import functools
import io
import marshal
import operator
import pickle
import sys
from collections.abc import Callable, Mapping, Sequence
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle
import numpy as np

from actorflow._array.dispatch import Operand
from actorflow._invalid import InvalidTypeError
from actorflow._ops import foreign
from actorflow._ops.spec import Literal

# Larger buffers travel as arrays do: through shared memory, and counted by the queue limit.
_INLINE_BYTES = 16 * 1024
_FUNCTION_ATTRIBUTES = (*functools.WRAPPER_ASSIGNMENTS, "__kwdefaults__", "__dict__")


@functools.lru_cache(1024)
def _names_in(code: CodeType) -> frozenset[str]:
    return frozenset(code.co_names).union(*[_names_in(x) for x in code.co_consts if type(x) is CodeType])


class _Module:
    """Unpickles as a module, with those of its imported submodules that `names` can spell imported too."""

    def __init__(self, module: ModuleType, names: frozenset[str]) -> None:
        self._modules, paths = [module], [module.__name__]
        for path in paths:
            found = [child for name in names if (child := f"{path}.{name}") in sys.modules]
            paths += found
            self._modules += map(sys.modules.__getitem__, found)

    def __reduce__(self) -> Any:
        return operator.getitem, (self._modules, 0)


def _masked(cell: CellType, names: frozenset[str]) -> CellType:
    try:
        value = cell.cell_contents
    except ValueError:  # its variable is not yet assigned
        return cell
    return CellType(_Module(value, names)) if type(value) is ModuleType else cell


class _CallWriter(cloudpickle.Pickler):  # type: ignore[misc]
    operands: list[Operand]
    namespaces: dict[int, dict[str, Any]]

    def _dynamic_function_reduce(self, function: FunctionType) -> Any:
        """cloudpickle's hook for a function that travels by value. It is shown a twin with `_Module`s.

        For each package that it sees, it searches all of `sys.modules`, which costs several round trips.
        """
        names, original = _names_in(function.__code__), function.__globals__
        namespace = self.namespaces.get(id(original))
        if namespace is None:  # functions that share their globals must still do so
            namespace = self.namespaces[id(original)] = original.copy()
        for name in names:
            if type(value := original.get(name)) is ModuleType:
                namespace[name] = _Module(value, names)
        closure = function.__closure__ and tuple([_masked(cell, names) for cell in function.__closure__])
        twin = FunctionType(function.__code__, namespace, None, function.__defaults__, closure)
        for attribute in _FUNCTION_ATTRIBUTES:
            setattr(twin, attribute, getattr(function, attribute))
        return super()._dynamic_function_reduce(twin)

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, Operand):
            self.operands.append(obj)
            return foreign.operand, (len(self.operands) - 1,)
        if type(obj) is CodeType:  # cloudpickle drops the file name, which tracebacks and warnings need
            return marshal.loads, (marshal.dumps(obj),)
        return super().reducer_override(obj)


def name_of(function: Callable[..., Any]) -> str:
    return str(getattr(function, "__name__", None) or type(function).__name__)


def pack_call(
    function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> tuple[Any, ...]:
    """The call as it stands now. Tensors are found wherever they are: nested, or captured."""
    buffers: list[Any] = []

    def stays_inline(buffer: pickle.PickleBuffer) -> bool:
        raw = buffer.raw()
        if raw.nbytes > _INLINE_BYTES:
            buffers.append(np.frombuffer(raw, np.uint8))
        return raw.nbytes <= _INLINE_BYTES

    file = io.BytesIO()
    writer = _CallWriter(file, protocol=5, buffer_callback=stays_inline)
    operands = writer.operands = []
    writer.namespaces = {}
    try:
        # Arguments first, so that the first tensor argument is the one that places the op.
        writer.dump((args, kwargs, function))
    except (pickle.PicklingError, TypeError) as error:
        raise InvalidTypeError(
            f"{name_of(function)}: the function, its arguments and what it captures must be picklable "
            f"({error}); build such an object on the device with session.resource()"
        ) from error
    pickled = file.getvalue()
    inline = stays_inline(pickle.PickleBuffer(pickled))
    return (Literal((pickled if inline else None, len(operands))), *operands, *buffers)
