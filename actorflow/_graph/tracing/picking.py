"""`x[i]` where only the run can tell `i`. Its shape does not depend on `i`, so it need not be deferred."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from actorflow._array.tensor import Tensor
from actorflow._ops.manipulation import STACK
from actorflow._ops.shapes import MAX_RANK
from actorflow._plan.program import Constant, Statement, Value
from actorflow._plan.recorder import Recorder
from actorflow._tf.lowerings.slicing import numpy_index

_STEPS_SEARCHED = 64


def pick(recorder: Recorder, masks: Mapping[str, Any], x: Value, *bounds: Value) -> Value | None:
    """Record a strided slice whose ranges are all known. Gives None for any other, and for a wrong one."""
    shape = bounds[0].spec.shape
    if shape is None or len(shape) != 1 or shape[0] is None or any(b.spec.shape != shape for b in bounds):
        return None
    if type(bounds[-1]) is not Constant or x.spec.shape is None or shape[0] > MAX_RANK:
        return None
    start = len(recorder.steps)
    try:
        index = numpy_index(masks, *[_entries(recorder, vector, shape[0]) for vector in bounds])
        ends = [end for item in index if type(item) is slice for end in (item.start, item.stop)]
        if not any(isinstance(end, Tensor) for end in ends):
            return recorder.value_of(recorder.tensor(x)[index])
    except (ValueError, IndexError, TypeError):
        pass  # the lowering reports it
    del recorder.steps[start:]
    return None


def _entries(recorder: Recorder, vector: Value, length: int) -> list[Any]:
    """Each element as an int if it is known, else as a tensor. TensorFlow packs them just before use."""
    if type(vector) is Constant:
        return list(vector.array.tolist())
    for step in reversed(recorder.steps[-_STEPS_SEARCHED:]):
        if isinstance(step, Statement) and step.result is vector and step.op is STACK:
            return [x.array.item() if type(x) is Constant else recorder.tensor(x) for x in step.operands]
    return [recorder.tensor(vector)[entry] for entry in range(length)]
