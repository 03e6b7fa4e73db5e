"""Turns a call of a user's function into the operands of a foreign op."""

from __future__ import annotations

import io
import marshal
import pickle
from collections.abc import Callable, Mapping, Sequence
from types import CodeType
from typing import Any

import cloudpickle
import numpy as np

from actorflow._array.dispatch import Operand
from actorflow._invalid import InvalidTypeError
from actorflow._ops import foreign
from actorflow._ops.spec import Literal

# Larger buffers travel as arrays do: through shared memory, and counted by the queue limit.
_INLINE_BYTES = 16 * 1024


class _CallWriter(cloudpickle.Pickler):  # type: ignore[misc]
    operands: list[Operand]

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
