"""Functions that rearrange, repeat, join and split. A result is a view wherever NumPy's is."""

from __future__ import annotations

import functools
import itertools
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from actorflow._array.arguments import as_axes, as_int, as_ints
from actorflow._array.creation import asarray
from actorflow._array.dispatch import Operand, apply
from actorflow._array.indexing import take_each, take_runs
from actorflow._array.mutation import into
from actorflow._invalid import as_ours
from actorflow._ops import manipulation as ops
from actorflow._ops.elementwise import COPY
from actorflow._ops.shapes import broadcast
from actorflow._ops.spec import Literal, Shape
from actorflow.errors import InvalidArgumentError

if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    from actorflow._array.arguments import Ints, TensorLike
    from actorflow._array.tensor import Tensor

__all__ = [
    "array_split",
    "atleast_1d",
    "atleast_2d",
    "atleast_3d",
    "broadcast_arrays",
    "broadcast_shapes",
    "broadcast_to",
    "concat",
    "concatenate",
    "copy",
    "expand_dims",
    "flip",
    "hstack",
    "meshgrid",
    "moveaxis",
    "pad",
    "permute_dims",
    "ravel",
    "repeat",
    "reshape",
    "roll",
    "split",
    "squeeze",
    "stack",
    "swapaxes",
    "tile",
    "transpose",
    "tril",
    "triu",
    "unstack",
    "vstack",
]

_ROWS = (tuple, list, np.ndarray)


def copy(x: TensorLike, /) -> Tensor:
    """An equal tensor that shares no writes with `x`, in row-major order. It moves no data if `x` is so."""
    return apply(COPY, (x,))


def reshape(x: TensorLike, /, shape: Ints, *, copy: bool | None = None) -> Tensor:
    """The elements of `x`, in row-major order, in a new shape. One dimension may be -1 for the rest.

    The result is a view where NumPy's would be. `copy=True` rules that out, and `copy=False` demands it.
    """
    result = apply(ops.RESHAPE_COPY if copy else ops.RESHAPE, (x,), (as_ints(shape),))
    if copy is False and result._is_copy():
        raise InvalidArgumentError(f"reshape: no view of this tensor has shape {shape}, but copy=False")
    return result


def ravel(x: TensorLike, /) -> Tensor:
    """The elements in row-major order, as a vector."""
    return apply(ops.RAVEL, (x,))


def permute_dims(x: TensorLike, /, axes: Sequence[int] | None = None) -> Tensor:
    """A view whose axis `i` is axis `axes[i]` of `x`. By default, the axes are reversed."""
    return apply(ops.PERMUTE_DIMS, (x,), (None if axes is None else as_ints(axes),))


transpose = permute_dims


def swapaxes(x: TensorLike, /, axis1: int, axis2: int) -> Tensor:
    """A view with two axes exchanged."""
    return apply(ops.SWAPAXES, (x,), (as_int(axis1), as_int(axis2)))


def moveaxis(x: TensorLike, /, source: Ints, destination: Ints) -> Tensor:
    """A view with the `source` axes at `destination`, and the others in their old order."""
    return apply(ops.MOVEAXIS, (x,), (as_ints(source), as_ints(destination)))


def expand_dims(x: TensorLike, /, axis: Ints = 0) -> Tensor:
    """A view with a new axis of length 1 at each position that `axis` names in the result."""
    return apply(ops.EXPAND_DIMS, (x,), (as_ints(axis),))


def squeeze(x: TensorLike, /, axis: Ints | None = None) -> Tensor:
    """A view without the given axes, which must have length 1, or without all that have."""
    return apply(ops.SQUEEZE, (x,), (as_axes(axis),))


def flip(x: TensorLike, /, axis: Ints | None = None) -> Tensor:
    """A view with the order reversed along `axis`, by default along all."""
    return apply(ops.FLIP, (x,), (as_axes(axis),))


def atleast_1d(x: TensorLike, /) -> Tensor:
    """A view with at least one dimension."""
    return apply(ops.AT_LEAST, (x,), (1,))


def atleast_2d(x: TensorLike, /) -> Tensor:
    """A view with at least two dimensions, in which a vector is a row."""
    return apply(ops.AT_LEAST, (x,), (2,))


def atleast_3d(x: TensorLike, /) -> Tensor:
    """A view with at least three dimensions: `atleast_2d`, and then a last axis if need be."""
    return apply(ops.AT_LEAST, (x,), (3,))


def broadcast_to(x: TensorLike, /, shape: Ints) -> Tensor:
    """A read-only view of `x` broadcast to `shape`."""
    return apply(ops.BROADCAST_TO, (x,), (as_ints(shape),))


def broadcast_shapes(*shapes: Ints) -> tuple[int, ...]:
    """The shape that tensors of these shapes broadcast to."""
    try:
        return np.broadcast_shapes(*shapes)
    except (TypeError, ValueError) as error:
        raise as_ours(error, "broadcast_shapes") from None


def broadcast_arrays(*arrays: TensorLike) -> list[Tensor]:
    """Each of `arrays` in the shape that they all broadcast to."""
    tensors = _tensors(arrays)
    common = _common_shape(*[tensor._spec.shape for tensor in tensors])
    if common is None:
        return [apply(ops.BROADCAST_WITH, (tensor, *tensors)) for tensor in tensors]
    return [x if x._spec.shape == common else x._apply(ops.BROADCAST_TO, (x,), (common,)) for x in tensors]


@functools.lru_cache(maxsize=1024)
def _common_shape(*shapes: Any) -> Shape | None:
    """None unless all of `shapes` are known."""
    if any(shape is None or None in shape for shape in shapes):
        return None
    try:
        return broadcast(*shapes)
    except ValueError as error:
        raise as_ours(error, "broadcast_arrays") from None


def meshgrid(*arrays: TensorLike, indexing: str = "xy") -> list[Tensor]:
    """The coordinates of every point of a grid, a tensor for each vector. "xy" swaps the first two axes."""
    if indexing not in ("xy", "ij"):
        raise InvalidArgumentError(f"meshgrid: indexing must be 'xy' or 'ij', not {indexing!r}")
    vectors = _tensors(arrays)
    return [apply(ops.MESHGRID, vectors, (which, indexing == "xy")) for which in range(len(vectors))]


def _tensors(values: tuple[Any, ...]) -> tuple[Tensor, ...]:
    """`values` as tensors, with host data placed beside the first that is one already."""
    for value in values:
        if not isinstance(value, Operand):
            device = next((other.device for other in values if isinstance(other, Operand)), None)
            return tuple([x if isinstance(x, Operand) else asarray(x, device=device) for x in values])  # type: ignore[misc]
    return values


def roll(x: TensorLike, /, shift: Ints, axis: Ints | None = None) -> Tensor:
    """`x` rotated by `shift` places along `axis`, or for None through its flattened elements."""
    shifts = Literal(as_ints(shift))
    return apply(ops.ROLL, (x, shifts), (len(shifts), None if axis is None else as_ints(axis)))


def tile(x: TensorLike, repetitions: Ints, /) -> Tensor:
    """`x` laid end to end, as many times along each of the last axes as `repetitions` says."""
    return apply(ops.TILE, (x,), (as_ints(repetitions),))


def repeat(x: TensorLike, /, repeats: TensorLike, axis: int | None = None) -> Tensor:
    """Each element along `axis`, or for None of the flattened tensor, `repeats` times over.

    `repeats` may hold a count for each element. The result's length then depends on its values.
    """
    axis = None if axis is None else as_int(axis)
    if type(repeats) is int or np.isscalar(repeats):
        return apply(ops.REPEAT, (x,), (as_int(repeats), axis))
    return apply(ops.REPEAT, (x, repeats), (None, axis))


def pad(
    x: TensorLike, /, pad_width: Any, mode: str = "constant", *, constant_values: TensorLike | None = None
) -> Tensor:
    """`x` with a border of `pad_width`: one width, a (before, after) pair, or a pair for each axis.

    `mode` is NumPy's constant, edge, maximum, mean, minimum, reflect, symmetric or wrap.
    """
    if constant_values is not None and mode != "constant":
        raise InvalidArgumentError(f"pad: constant_values has no meaning in mode {mode!r}")
    if type(pad_width) is int:
        widths: tuple[Any, ...] = (pad_width,)
    else:
        rows = pad_width if isinstance(pad_width, tuple | list) else np.atleast_1d(pad_width).tolist()
        widths = tuple([as_ints(row) if isinstance(row, _ROWS) else as_int(row) for row in rows])
    return apply(ops.PAD, (x, 0 if constant_values is None else constant_values), (widths, mode))


def tril(x: TensorLike, /, k: int = 0) -> Tensor:
    """Each matrix with zeros above diagonal `k`, which counts upwards from the main one."""
    return apply(ops.TRIL, (x,), (as_int(k),))


def triu(x: TensorLike, /, k: int = 0) -> Tensor:
    """Each matrix with zeros below diagonal `k`, which counts upwards from the main one."""
    return apply(ops.TRIU, (x,), (as_int(k),))


def concat(arrays: Iterable[TensorLike], /, axis: int | None = 0, out: Tensor | None = None) -> Tensor:
    """`arrays` joined along an axis that they have, or for None flattened and joined."""
    return into(out, apply(ops.CONCAT, tuple(arrays), (None if axis is None else as_int(axis),)), False)


concatenate = concat


def stack(arrays: Iterable[TensorLike], /, axis: int = 0, out: Tensor | None = None) -> Tensor:
    """`arrays`, all of one shape, joined along a new axis."""
    return into(out, apply(ops.STACK, tuple(arrays), (as_int(axis),)), False)


def hstack(arrays: Iterable[TensorLike], /) -> Tensor:
    """`arrays` side by side: vectors end to end, and anything else along the second axis."""
    return apply(ops.JOIN, tuple(arrays), (1,))


def vstack(arrays: Iterable[TensorLike], /) -> Tensor:
    """`arrays` one below another, with vectors as rows."""
    return apply(ops.JOIN, tuple(arrays), (2,))


def unstack(x: TensorLike, /, *, axis: int = 0) -> tuple[Tensor, ...]:
    """A view of each slice along `axis`, whose length must be known or be waited for."""
    x, axis, length = _along("unstack", x, axis)
    return tuple(take_each(x, axis, range(length)))


def split(x: TensorLike, /, indices_or_sections: Ints, axis: int = 0) -> list[Tensor]:
    """Views of `x` cut along `axis`: into so many equal sections, or before each of the indices."""
    x, axis, length = _along("split", x, axis)
    return take_runs(x, axis, _runs(length, _as_cuts(indices_or_sections), True))


def array_split(x: TensorLike, /, indices_or_sections: Ints, axis: int = 0) -> list[Tensor]:
    """As `split`, but where sections cannot be equal the first ones are longer by one."""
    x, axis, length = _along("array_split", x, axis)
    return take_runs(x, axis, _runs(length, _as_cuts(indices_or_sections), False))


def _as_cuts(cuts: Any) -> int | tuple[int, ...]:
    if type(cuts) is int:
        return cuts
    return as_ints(cuts) if isinstance(cuts, _ROWS) or np.ndim(cuts) else as_int(cuts)


@functools.lru_cache(maxsize=64)
def _runs(length: int, cuts: int | tuple[int, ...], evenly: bool) -> tuple[tuple[int, int], ...]:
    """Where each piece starts, and its length."""
    if isinstance(cuts, tuple):
        edges = [0, *(slice(cut).indices(length)[1] for cut in cuts), length]
    elif cuts < 1 or (evenly and length % cuts):
        raise InvalidArgumentError(f"split: an axis of length {length} has no {cuts} equal sections")
    else:
        size, longer = divmod(length, cuts)
        edges = [size * section + min(section, longer) for section in range(cuts + 1)]
    return tuple((start, max(stop - start, 0)) for start, stop in itertools.pairwise(edges))


def _along(name: str, x: Any, axis: int) -> tuple[Tensor, int, int]:
    """`x` as a tensor, `axis` counted from the front, and its length."""
    if not isinstance(x, Operand):
        x = asarray(x)
    try:
        axis = normalize_axis_index(axis, x.ndim)
    except (IndexError, TypeError) as error:
        raise as_ours(error, name) from None
    return x, axis, x._length(axis)
