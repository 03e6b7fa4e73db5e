"""Tensor arrays and tensor lists while a program runs.

A tensor array is changed in place, in the order that its flows impose. A tensor list is a value.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from actorflow._ops.plan import bookkeeping, fits
from actorflow._ops.shapes import same_dim
from actorflow._ops.spec import Array, DType, Shape
from actorflow.errors import ResourceExhaustedError

MAX_LENGTH = 1 << 26
"""The most elements in a tensor array or list."""

Slots: TypeAlias = "list[Array | None]"

_CLEARED: Any = object()


def merge_shapes(first: Shape | None, second: Shape | None) -> Shape | None:
    """What two partial descriptions of one element shape say together."""
    if first is None or second is None or first == second:
        return second if first is None else first
    if len(first) != len(second):
        raise ValueError(f"the element shapes {first} and {second} differ")
    return tuple(same_dim("the sizes of the elements", a, b) for a, b in zip(first, second, strict=True))


def partial_shape(tensor: Array) -> Shape | None:
    """The shape that a tensor spells, where -1 is an unknown size and a lone -1 an unknown rank."""
    return None if tensor.ndim == 0 else tuple(size if size >= 0 else None for size in tensor.tolist())


def _empty_slots(count: Any) -> Slots:
    if count < 0:
        raise ValueError(f"a size cannot be {count}")
    if count > MAX_LENGTH:
        raise ResourceExhaustedError(f"{count} elements are asked for; the limit is {MAX_LENGTH}")
    return [None] * int(count)


def _check_element(value: Array, dtype: DType, shape: Shape | None) -> None:
    if value.dtype != dtype or not fits(value.shape, shape):
        wanted = f"{dtype}" if shape is None else f"{dtype} of shape {shape}"
        raise ValueError(f"elements are {wanted}, not {value.dtype} of shape {value.shape}")


def _zeros(xp: Any, shape: Shape | None, dtype: DType, lead: tuple[int, ...] = ()) -> Array:
    if shape is None or None in shape:
        raise ValueError(f"an element was never set, and the element shape {shape} is not fully known")
    return xp.zeros(lead + shape, dtype)


def _stack(xp: Any, elements: Slots, dtype: DType, shape: Shape | None) -> Array:
    for known in {element.shape for element in elements if element is not None}:
        shape = merge_shapes(shape, known)
    if not elements:
        return _zeros(xp, shape, dtype, (0,))
    return xp.array([_zeros(xp, shape, dtype) if element is None else element for element in elements])


def _concat(xp: Any, elements: Sequence[Array], dtype: DType, rest: Shape | None) -> tuple[Array, Array]:
    if any(element.ndim == 0 for element in elements):
        raise ValueError("scalar elements cannot be concatenated")
    joined = xp.concatenate(elements) if elements else _zeros(xp, rest, dtype, (0,))
    return joined, xp.array([len(element) for element in elements], xp.int64)


def _rows(value: Array, count: int | None = None) -> list[Array]:
    if value.ndim == 0 or count not in (None, len(value)):
        raise ValueError(f"a tensor of shape {value.shape} does not have a row for each index")
    return list(value)


def _pieces(xp: Any, value: Array, lengths: Array) -> list[Array]:
    if value.ndim == 0 or lengths.ndim != 1 or (lengths < 0).any() or lengths.sum() != len(value):
        raise ValueError(f"the lengths {lengths.tolist()} do not add up to the rows of shape {value.shape}")
    return list(xp.split(value, lengths.cumsum().tolist()))[:-1]


def _indices(indices: Array) -> list[int]:
    if indices.ndim != 1:
        raise ValueError(f"indices must be a vector, not of shape {indices.shape}")
    return list(indices.tolist())


def _check_index(index: int, length: int) -> int:
    if not 0 <= index < length:
        raise IndexError(f"index {index} is outside the {length} elements")
    return index


@dataclass(slots=True)
class _TensorArray:
    slots: Slots
    dtype: DType
    shape: Shape | None
    grows: bool
    clears: bool
    uniform: bool
    closed: bool = False

    def open_slots(self) -> Slots:
        if self.closed:
            raise ValueError("the tensor array has been closed")
        return self.slots

    def write(self, index: int, value: Array) -> None:
        slots = self.open_slots()
        if self.grows and index >= len(slots):
            slots += _empty_slots(index + 1 - len(slots))
        if slots[_check_index(index, len(slots))] is not None:
            raise ValueError(f"index {index} has been written already")
        _check_element(value, self.dtype, self.shape)
        if self.uniform:
            self.shape = value.shape
        slots[index] = value

    def read(self, xp: Any, index: int) -> Array:
        slots = self.open_slots()
        value = slots[_check_index(index, len(slots))]
        if value is _CLEARED:
            raise ValueError(f"index {index} was cleared when it was first read; set clear_after_read=False")
        if self.clears:
            slots[index] = _CLEARED
        return _zeros(xp, self.shape, self.dtype) if value is None else value


def _new_array(xp: Any, size: Array, **settings: Any) -> _TensorArray:
    return _TensorArray(_empty_slots(size.item()), **settings)


def _array_write(xp: Any, array: _TensorArray, index: Array, value: Array, flow: Array) -> Array:
    array.write(index.item(), value)
    return flow


def _array_scatter(xp: Any, array: _TensorArray, indices: Array, value: Array, flow: Array) -> Array:
    for index, row in zip(_indices(indices), _rows(value, indices.size), strict=True):
        array.write(index, row)
    return flow


def _array_split(xp: Any, array: _TensorArray, value: Array, lengths: Array, flow: Array) -> Array:
    pieces = _pieces(xp, value, lengths)
    if len(pieces) != len(array.slots) and not (array.grows and len(pieces) > len(array.slots)):
        raise ValueError(f"{len(pieces)} lengths are given for {len(array.slots)} elements")
    for index, piece in enumerate(pieces):
        array.write(index, piece)
    return flow


def _array_gather(xp: Any, array: _TensorArray, indices: Array, shape: Shape | None) -> Array:
    array.shape = merge_shapes(array.shape, shape)
    return _stack(xp, [array.read(xp, index) for index in _indices(indices)], array.dtype, array.shape)


def _array_concat(xp: Any, array: _TensorArray, rest: Shape | None) -> tuple[Array, Array]:
    return _concat(xp, [array.read(xp, index) for index in range(len(array.slots))], array.dtype, rest)


def _array_close(xp: Any, array: _TensorArray) -> None:
    array.closed = True


NEW_ARRAY = bookkeeping("tensor_array", _new_array, "dtype", "shape", "grows", "clears", "uniform")
ARRAY_WRITE = bookkeeping("tensor_array_write", _array_write)
ARRAY_READ = bookkeeping("tensor_array_read", lambda xp, array, index: array.read(xp, index.item()))
ARRAY_SCATTER = bookkeeping("tensor_array_scatter", _array_scatter)
ARRAY_SPLIT = bookkeeping("tensor_array_split", _array_split)
ARRAY_GATHER = bookkeeping("tensor_array_gather", _array_gather, "shape")
ARRAY_CONCAT = bookkeeping("tensor_array_concat", _array_concat, "rest")
ARRAY_SIZE = bookkeeping("tensor_array_size", lambda xp, array: xp.asarray(len(array.open_slots()), xp.int32))
ARRAY_CLOSE = bookkeeping("tensor_array_close", _array_close)


class _TensorList:
    """A list that never changes, yet takes constant time for each edit of its newest version.

    An edit hands the slots to the new version, and leaves the old one a note of how to get them back.
    """

    __slots__ = ("_newer", "_slots", "_undo", "dtype", "limit", "shape")

    def __init__(self, slots: Slots, dtype: DType, shape: Shape | None, limit: int = -1) -> None:
        self._slots = slots
        self._newer: _TensorList | None = None
        self.dtype, self.shape, self.limit = dtype, shape, limit

    @property
    def slots(self) -> Slots:
        if self._newer is not None:
            notes, version = [], self
            while version._newer is not None:
                notes.append(version._undo)
                version = version._newer
            self._slots, self._newer = version._slots.copy(), None
            for where, old in reversed(notes):
                self._slots[where] = old
        return self._slots

    def splice(self, start: int, stop: int, new: Slots) -> _TensorList:
        slots = self.slots
        self._undo: tuple[slice, Slots] = slice(start, start + len(new)), slots[start:stop]
        slots[start:stop] = new
        self._newer = _TensorList(slots, self.dtype, self.shape, self.limit)
        return self._newer

    def with_items(self, items: Iterable[tuple[int, Array]], grows: bool) -> _TensorList:
        result = self
        for index, item in items:
            _check_element(item, self.dtype, self.shape)
            length = len(result.slots)
            if grows and index >= length:
                result = result.splice(length, length, [*_empty_slots(index - length), item])
            else:
                result = result.splice(_check_index(index, length), index + 1, [item])
        return result

    def element(self, xp: Any, index: int, shape: Array) -> Array:
        element = self.slots[_check_index(index, len(self.slots))]
        if element is not None:
            return element
        merged = merge_shapes(self.shape, partial_shape(shape))
        if merged is None or None in merged:
            for known in {other.shape for other in self.slots if other is not None}:
                merged = merge_shapes(merged, known)
        return _zeros(xp, merged, self.dtype)

    def stack(self, xp: Any, elements: Slots, shape: Array) -> Array:
        return _stack(xp, elements, self.dtype, merge_shapes(self.shape, partial_shape(shape)))


def _list_of(elements: list[Array], shape: Array, dtype: DType) -> _TensorList:
    return _TensorList([], dtype, partial_shape(shape)).with_items(enumerate(elements), grows=True)


def _push(xp: Any, items: _TensorList, item: Array) -> _TensorList:
    if 0 <= items.limit <= len(items.slots):
        raise ValueError(f"the list is full, at {items.limit} elements")
    return items.with_items([(len(items.slots), item)], grows=True)


def _pop(xp: Any, items: _TensorList, shape: Array) -> tuple[_TensorList, Array]:
    if not (length := len(items.slots)):
        raise ValueError("the list is empty")
    last = items.element(xp, length - 1, shape)
    return items.splice(length - 1, length, []), last


def _list_stack(xp: Any, items: _TensorList, shape: Array, count: int) -> Array:
    if count not in (-1, len(items.slots)):
        raise ValueError(f"the list should have {count} elements, but has {len(items.slots)}")
    return items.stack(xp, items.slots, shape)


def _list_gather(xp: Any, items: _TensorList, indices: Array, shape: Array) -> Array:
    slots = items.slots
    return items.stack(xp, [slots[_check_index(index, len(slots))] for index in _indices(indices)], shape)


def _list_scatter(xp: Any, items: _TensorList, value: Array, indices: Array, grows: bool) -> _TensorList:
    return items.with_items(zip(_indices(indices), _rows(value, indices.size), strict=True), grows)


def _scatter_new(
    xp: Any, value: Array, indices: Array, shape: Array, count: Array, dtype: DType
) -> _TensorList:
    unsized = count.item() == -1
    empty = _TensorList(_empty_slots(0 if unsized else count.item()), dtype, partial_shape(shape))
    return _list_scatter(xp, empty, value, indices, unsized)


def _list_concat(xp: Any, items: _TensorList, shape: Array, lengths: Array) -> tuple[Array, Array]:
    merged = merge_shapes(items.shape, partial_shape(shape))
    rest = None if merged is None else merged[1:]
    for known in {element.shape[1:] for element in items.slots if element is not None}:
        rest = merge_shapes(rest, known)

    leading = {element.shape[:1] for element in items.slots if element is not None}
    if merged and merged[0] is not None:
        leading = {(merged[0],)}

    def unset(index: int) -> Array:
        if len(leading) != 1 and index >= len(lengths):
            raise ValueError(f"element {index} was never set, and its length is not known")
        return _zeros(xp, rest, items.dtype, min(leading) if len(leading) == 1 else (int(lengths[index]),))

    elements = [unset(index) if element is None else element for index, element in enumerate(items.slots)]
    return _concat(xp, elements, items.dtype, rest)


def _resize(xp: Any, items: _TensorList, size: Array) -> _TensorList:
    padded = items.slots + _empty_slots(size.item())
    return _TensorList(padded[: size.item()], items.dtype, items.shape, items.limit)


def _element_shape(xp: Any, items: _TensorList, dtype: DType) -> Array:
    sizes = -1 if items.shape is None else [-1 if size is None else size for size in items.shape]
    return xp.array(sizes, dtype)


def _list_op(name: str, kernel: Callable[..., Any], *attrs: str) -> Any:
    return bookkeeping(f"tensor_list_{name}", kernel, *attrs)


LIST_EMPTY = _list_op(
    "empty",
    lambda xp, shape, limit, dtype: _TensorList([], dtype, partial_shape(shape), limit.item()),
    "dtype",
)
LIST_RESERVE = _list_op(
    "reserve",
    lambda xp, shape, count, dtype: _TensorList(_empty_slots(count.item()), dtype, partial_shape(shape)),
    "dtype",
)
LIST_OF_ROWS = _list_op("rows", lambda xp, value, shape, dtype: _list_of(_rows(value), shape, dtype), "dtype")
LIST_OF_PIECES = _list_op(
    "split",
    lambda xp, value, shape, lengths, dtype: _list_of(_pieces(xp, value, lengths), shape, dtype),
    "dtype",
)
LIST_SCATTER_NEW = _list_op("scatter_new", _scatter_new, "dtype")
LIST_SCATTER = _list_op("scatter", _list_scatter, "grows")
LIST_GET = _list_op("get", lambda xp, items, index, shape: items.element(xp, index.item(), shape))
LIST_SET = _list_op(
    "set", lambda xp, items, index, item, grows: items.with_items([(index.item(), item)], grows), "grows"
)
LIST_PUSH = _list_op("push", _push)
LIST_POP = _list_op("pop", _pop)
LIST_STACK = _list_op("stack", _list_stack, "count")
LIST_GATHER = _list_op("gather", _list_gather)
LIST_CONCAT = _list_op("concat", _list_concat)
LIST_RESIZE = _list_op("resize", _resize)
LIST_LENGTH = _list_op("length", lambda xp, items: xp.asarray(len(items.slots), xp.int32))
LIST_ELEMENT_SHAPE = _list_op("element_shape", _element_shape, "dtype")
