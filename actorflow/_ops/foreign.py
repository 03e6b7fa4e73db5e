"""The ops that run users' code: a kernel's call, and the building of a resource.

Their operands are a `Literal` that describes the pickled call, the tensors and resources that the call
mentions, and its large buffers as byte arrays.
"""

from __future__ import annotations

import io
import pickle
import sys
from collections.abc import Sequence
from types import CoroutineType
from typing import Any, NamedTuple

import numpy as np

from actorflow._invalid import InvalidTypeError, refuse_masks
from actorflow._ops.spec import NUMERIC_KINDS, UNKNOWN, AnySpec, Array, Parts, Spec, spec_of
from actorflow._ops.table import Op
from actorflow.errors import InvalidArgumentError

NOTHING = Spec(np.dtype(bool), (0,))
"""The result of a kernel that is run only for its effects."""

_RANKS = {"b": 0, "i": 1, "u": 1, "f": 2, "c": 3}


class Held(NamedTuple):
    """A resource on its device. The box keeps it from being taken for an array."""

    resource: Any


def operand(index: int) -> Any:
    """Stands in a pickled call for one of its operands. `_CallReader` puts the value in its place."""
    raise pickle.UnpicklingError(f"operand {index} means something only inside a kernel's call")


class _CallReader(pickle.Unpickler):
    values: Sequence[Any]

    def find_class(self, module: str, name: str) -> Any:
        if module == __name__ and name == operand.__name__:
            return self.values.__getitem__
        return super().find_class(module, name)


def _as_argument(xp: Any, value: Any) -> Any:
    if type(value) is Held:
        return value.resource
    if xp is not np:
        return xp.array(value)  # CuPy has no read-only arrays, so only a copy keeps the tensor from harm
    view = np.asarray(value).view()
    view.flags.writeable = False
    return view


def _invoke(xp: Any, header: tuple[bytes | None, int], operands: Sequence[Any]) -> Any:
    pickled, count = header
    # Copies, since arguments are the function's to change while operands are not.
    buffers: list[Any] = [np.array(buffer if xp is np else buffer.get()) for buffer in operands[count:]]
    reader = _CallReader(io.BytesIO(buffers.pop() if pickled is None else pickled), buffers=buffers)
    reader.values = [_as_argument(xp, value) for value in operands[:count]]
    with np.errstate(divide="warn", over="warn", invalid="warn"):  # NumPy's own defaults
        args, kwargs, function = reader.load()
        try:
            result = function(*args, **kwargs)
        except ValueError as error:
            if "read-only" in str(error):
                error.add_note("A kernel gets its tensors as read-only arrays; change a .copy() instead.")
            raise
    if type(result) is CoroutineType:
        result.close()
        raise InvalidTypeError(
            f"nothing on a device awaits {result.__name__}; define it with `def`, not `async def`"
        )
    return result


def _as_result(xp: Any, results: list[Any], name: str, declared: AnySpec) -> Array:
    """Pops the last of `results` as an array that nothing else can change."""
    result = results.pop()
    if type(result) is xp.ndarray:
        # The function may have kept a reference, as a model does to its own weights.
        shared = result.base is not None or sys.getrefcount(result) > 2
        array = result.copy() if shared else result
    else:
        refuse_masks(result, name)
        try:
            array = np.array(result)
        except ValueError:
            if type(result) is not tuple:
                raise
            raise InvalidArgumentError(
                f"{name} returned a tuple of {len(result)}; declare af.kernel(outputs={len(result)})"
            ) from None
        # Python's numbers have no dtype of their own, so they take the declared one if it is of their kind.
        untyped = not hasattr(result, "dtype") and declared.dtype is not None
        if untyped and _RANKS.get(array.dtype.kind, 4) <= _RANKS.get(declared.dtype.kind, 0):  # type: ignore[union-attr]
            array = np.array(result, declared.dtype)
    if result is None or array.dtype.kind not in NUMERIC_KINDS:
        kind = f"an array of {array.dtype}" if isinstance(result, np.ndarray) else type(result).__name__
        fix = (
            "declare af.kernel(outputs=0) if it returns nothing"
            if result is None
            else "return indices in place of labels, and several arrays as a tuple with af.kernel(outputs=N)"
        )
        raise InvalidTypeError(f"{name} returned {kind}, not an array of numbers; {fix}")
    array = xp.asarray(array, array.dtype.newbyteorder("="))
    if not _fits(array, declared):
        wanted = Spec(array.dtype if declared.dtype is None else declared.dtype, declared.shape or ())
        shown = declared if declared.shape is None else wanted
        raise InvalidArgumentError(f"{name} returned {spec_of(array)}, but is declared to return {shown}")
    return array


def _fits(array: Array, declared: AnySpec) -> bool:
    if declared.dtype is not None and declared.dtype != array.dtype:
        return False
    return declared.shape is None or (
        len(declared.shape) == array.ndim
        and all(wanted in (None, dim) for wanted, dim in zip(declared.shape, array.shape, strict=True))
    )


def _call(xp: Any, header: tuple[bytes | None, int], *operands: Any, name: str, result: AnySpec) -> Array:
    results = [_invoke(xp, header, operands)]
    if not isinstance(result, Parts):
        if results[0] is None and result == NOTHING:
            return xp.empty(NOTHING.shape, NOTHING.dtype)
        return _as_result(xp, results, name, result)
    if not isinstance(results[0], tuple | list) or len(results[0]) != len(result.specs):
        raise InvalidArgumentError(f"{name} is declared to return a tuple of {len(result.specs)} arrays")
    results = list(reversed(results[0]))
    return tuple(_as_result(xp, results, name, declared) for declared in result.specs)


def _build(xp: Any, header: tuple[bytes | None, int], *operands: Any, name: str) -> Held:
    return Held(_invoke(xp, header, operands))


def _declared(*operands: Any, name: str, result: AnySpec) -> AnySpec:
    return result


CALL = Op("call", _declared, _call, ("name", "result"), pure=False, foreign=True)
PURE_CALL = Op("pure_call", _declared, _call, ("name", "result"), foreign=True)
BUILD = Op("build", lambda *operands, name: UNKNOWN, _build, ("name",), pure=False, foreign=True)
