"""What is known of the shape of a deferred node's output, so that the layers after it can be planned."""

from __future__ import annotations

from collections.abc import Sequence

from actorflow._ops.spec import Shape
from actorflow._plan.program import Constant, Value

_RESIZES = ("ResizeArea", "ResizeBicubic", "ResizeBilinear", "ResizeNearestNeighbor")


def outline(type_name: str, inputs: Sequence[Value]) -> Shape | None:
    """The shape that the one output has whenever the node succeeds, or None if not even its rank is known."""
    shape = inputs[0].spec.shape if inputs else None
    if type_name == "Reshape":
        return _sizes(inputs[1])
    if type_name == "Select":
        return inputs[1].spec.shape
    if shape is None:
        return None
    if type_name == "Shape":
        return (len(shape),)
    if type_name in _RESIZES and len(shape) == 4:
        return (shape[0], None, None, shape[3])
    if type_name == "CropAndResize" and len(shape) == 4:
        size = _sizes(inputs[3])
        return (None, *size, shape[3]) if size is not None and len(size) == 2 else None
    return None


def _sizes(vector: Value) -> Shape | None:
    if type(vector) is not Constant or vector.array.ndim != 1 or vector.array.dtype.kind != "i":
        return None
    return tuple(size if size >= 0 else None for size in vector.array.tolist()) if not vector.stored else None
