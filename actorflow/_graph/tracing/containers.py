"""Tensor arrays and tensor lists.

What is known of their elements travels with a list, and with an array's flow. So the nodes that take an
element out are planned with its shape, inside loops too.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from actorflow._graph.node import Node
from actorflow._graph.tracing.tracer import Tracer, meaning, spec_for
from actorflow._ops import plan_lists as ops
from actorflow._ops.spec import UNKNOWN, AnySpec, Shape, Spec, Unranked
from actorflow._ops.table import PART
from actorflow._plan.program import Constant, Items, Value, widen

_FLOW = Spec(np.dtype(np.float32), ())
_SIZE = Spec(np.dtype(np.int32), ())
_LENGTHS = Spec(np.dtype(np.int64), (None,))
_ANYTHING = Items(UNKNOWN)


def _items(value: Value) -> Items:
    return value.items or _ANYTHING


def _with(container: Value, element: AnySpec, length: int | None) -> Items:
    """What is known of a container once it also holds `element`."""
    old = _items(container)
    return Items(element if old.element is None else widen(old.element, element), length, old.declared)


def _count(value: Value) -> int | None:
    return value.array.item() if isinstance(value, Constant) and value.array.size == 1 else None


def _length(value: Value) -> int | None:
    return value.spec.shape[0] if value.spec.shape else None


def _declared(shape: Value) -> Shape | None:
    return ops.partial_shape(shape.array) if isinstance(shape, Constant) and shape.array.ndim < 2 else None


def _row(value: Value, *lead: None) -> AnySpec:
    return spec_for(value.spec.dtype, (*lead, *value.spec.shape[1:]) if value.spec.shape else None)


def _element(dtype: Any, items: Items, *declared: Shape | None) -> Spec | Unranked:
    shape = None if items.element is None else items.element.shape
    for each in (items.declared, *declared):
        shape = ops.merge_shapes(shape, each)
    return spec_for(dtype, shape)


def _stacked(element: AnySpec, count: int | None) -> AnySpec:
    return spec_for(element.dtype, None if element.shape is None else (count, *element.shape))


def _joined(element: AnySpec) -> Spec | Unranked:
    return spec_for(element.dtype, (None, *element.shape[1:]) if element.shape else None)


def _size(tracer: Tracer, op: Any, container: Value) -> Value:
    length = _items(container).length
    return (
        tracer.emit(op, (container,), (), _SIZE) if length is None else Constant(np.array(length, np.int32))
    )


@meaning("TensorArrayV3")
def _new_array(tracer: Tracer, node: Node, size: Value) -> Sequence[Value]:
    names = ("dtype", "element_shape", "dynamic_size", "clear_after_read", "identical_element_shapes")
    items = Items(None, None if node.attrs["dynamic_size"] else _count(size), node.attrs["element_shape"])
    flow = Constant(np.zeros((), np.float32))
    flow.items = items
    return tracer.emit(
        ops.NEW_ARRAY, (size,), tuple(node.attrs[name] for name in names), UNKNOWN, items
    ), flow


@meaning("TensorArrayWriteV3")
def _array_write(tracer: Tracer, node: Node, array: Value, index: Value, value: Value, flow: Value) -> Value:
    return tracer.emit(ops.ARRAY_WRITE, (array, index, value, flow), (), _FLOW, _with(flow, value.spec, None))


@meaning("TensorArrayScatterV3")
def _array_scatter(
    tracer: Tracer, node: Node, array: Value, where: Value, value: Value, flow: Value
) -> Value:
    return tracer.emit(
        ops.ARRAY_SCATTER, (array, where, value, flow), (), _FLOW, _with(flow, _row(value), None)
    )


@meaning("TensorArraySplitV3")
def _array_split(
    tracer: Tracer, node: Node, array: Value, value: Value, lengths: Value, flow: Value
) -> Value:
    items = _with(flow, _row(value, None), None)
    return tracer.emit(ops.ARRAY_SPLIT, (array, value, lengths, flow), (), _FLOW, items)


@meaning("TensorArrayReadV3")
def _array_read(tracer: Tracer, node: Node, array: Value, index: Value, flow: Value) -> Value:
    return tracer.emit(ops.ARRAY_READ, (array, index), (), _element(node.attrs["dtype"], _items(flow)))


@meaning("TensorArrayGatherV3")
def _array_gather(tracer: Tracer, node: Node, array: Value, indices: Value, flow: Value) -> Value:
    shape = node.attrs["element_shape"]
    spec = _stacked(_element(node.attrs["dtype"], _items(flow), shape), _length(indices))
    return tracer.emit(ops.ARRAY_GATHER, (array, indices), (shape,), spec)


@meaning("TensorArrayConcatV3")
def _array_concat(tracer: Tracer, node: Node, array: Value, flow: Value) -> Sequence[Value]:
    joined = _joined(_element(node.attrs["dtype"], _items(flow)))
    return tracer.emit_parts(
        ops.ARRAY_CONCAT, (array,), (node.attrs["element_shape_except0"],), joined, _LENGTHS
    )


@meaning("TensorArraySizeV3")
def _array_size(tracer: Tracer, node: Node, array: Value, flow: Value) -> Value:
    return _size(tracer, ops.ARRAY_SIZE, array)


@meaning("TensorArrayCloseV3")
def _array_close(tracer: Tracer, node: Node, array: Value) -> Sequence[Value]:
    tracer.emit(ops.ARRAY_CLOSE, (array,), (), UNKNOWN)
    return ()


def _new_list(tracer: Tracer, node: Node, op: Any, inputs: Sequence[Value], items: Items) -> Value:
    return tracer.emit(op, inputs, (node.attrs["element_dtype"],), UNKNOWN, items)


def _list_element(node: Node, items: Value, shape: Value) -> Spec | Unranked:
    return _element(node.attrs["element_dtype"], _items(items), _declared(shape))


@meaning("EmptyTensorList")
def _list_empty(tracer: Tracer, node: Node, shape: Value, limit: Value) -> Value:
    return _new_list(tracer, node, ops.LIST_EMPTY, (shape, limit), Items(None, 0, _declared(shape)))


@meaning("TensorListReserve")
def _list_reserve(tracer: Tracer, node: Node, shape: Value, count: Value) -> Value:
    return _new_list(
        tracer, node, ops.LIST_RESERVE, (shape, count), Items(None, _count(count), _declared(shape))
    )


@meaning("TensorListFromTensor")
def _list_of_rows(tracer: Tracer, node: Node, value: Value, shape: Value) -> Value:
    items = Items(_row(value), _length(value), _declared(shape))
    return _new_list(tracer, node, ops.LIST_OF_ROWS, (value, shape), items)


@meaning("TensorListSplit")
def _list_of_pieces(tracer: Tracer, node: Node, value: Value, shape: Value, lengths: Value) -> Value:
    items = Items(_row(value, None), _length(lengths), _declared(shape))
    return _new_list(tracer, node, ops.LIST_OF_PIECES, (value, shape, lengths), items)


@meaning("TensorListScatter TensorListScatterV2")
def _list_scatter_new(
    tracer: Tracer, node: Node, value: Value, where: Value, shape: Value, *count: Value
) -> Value:
    inputs = (value, where, shape, *(count or [Constant(np.array(-1))]))
    return _new_list(tracer, node, ops.LIST_SCATTER_NEW, inputs, Items(_row(value), None, _declared(shape)))


@meaning("TensorListScatterIntoExistingList")
def _list_scatter(tracer: Tracer, node: Node, items: Value, value: Value, where: Value) -> Value:
    return tracer.emit(
        ops.LIST_SCATTER, (items, value, where), (True,), UNKNOWN, _with(items, _row(value), None)
    )


@meaning("TensorListSetItem")
def _list_set(tracer: Tracer, node: Node, items: Value, index: Value, item: Value) -> Value:
    grows = node.attrs["resize_if_index_out_of_bounds"]
    known = _with(items, item.spec, None if grows else _items(items).length)
    return tracer.emit(ops.LIST_SET, (items, index, item), (grows,), UNKNOWN, known)


@meaning("TensorListPushBack")
def _list_push(tracer: Tracer, node: Node, items: Value, item: Value) -> Value:
    return tracer.emit(ops.LIST_PUSH, (items, item), (), UNKNOWN, _with(items, item.spec, None))


@meaning("TensorListPopBack")
def _list_pop(tracer: Tracer, node: Node, items: Value, shape: Value) -> Sequence[Value]:
    both = tracer.emit(ops.LIST_POP, (items, shape), (), UNKNOWN)
    rest = tracer.emit(PART, (both,), (0,), UNKNOWN, _items(items)._replace(length=None))
    return rest, tracer.emit(PART, (both,), (1,), _list_element(node, items, shape))


@meaning("TensorListResize")
def _list_resize(tracer: Tracer, node: Node, items: Value, size: Value) -> Value:
    return tracer.emit(
        ops.LIST_RESIZE, (items, size), (), UNKNOWN, _items(items)._replace(length=_count(size))
    )


@meaning("TensorListGetItem")
def _list_get(tracer: Tracer, node: Node, items: Value, index: Value, shape: Value) -> Value:
    return tracer.emit(ops.LIST_GET, (items, index, shape), (), _list_element(node, items, shape))


@meaning("TensorListStack")
def _list_stack(tracer: Tracer, node: Node, items: Value, shape: Value) -> Value:
    count = node.attrs["num_elements"]
    spec = _stacked(_list_element(node, items, shape), _items(items).length if count == -1 else count)
    return tracer.emit(ops.LIST_STACK, (items, shape), (count,), spec)


@meaning("TensorListGather")
def _list_gather(tracer: Tracer, node: Node, items: Value, indices: Value, shape: Value) -> Value:
    spec = _stacked(_list_element(node, items, shape), _length(indices))
    return tracer.emit(ops.LIST_GATHER, (items, indices, shape), (), spec)


@meaning("TensorListConcat TensorListConcatV2")
def _list_concat(tracer: Tracer, node: Node, items: Value, *shape_and_lengths: Value) -> Sequence[Value]:
    if not shape_and_lengths:
        shape = node.attrs["element_shape"]
        spelled = -1 if shape is None else [-1 if size is None else size for size in shape]
        shape_and_lengths = Constant(np.array(spelled, np.int64)), Constant(np.zeros(0, np.int64))
    joined = _joined(_element(node.attrs["element_dtype"], _items(items)))
    return tracer.emit_parts(ops.LIST_CONCAT, (items, *shape_and_lengths), (), joined, _LENGTHS)


@meaning("TensorListLength")
def _list_length(tracer: Tracer, node: Node, items: Value) -> Value:
    return _size(tracer, ops.LIST_LENGTH, items)


@meaning("TensorListElementShape")
def _list_element_shape(tracer: Tracer, node: Node, items: Value) -> Value:
    dtype = node.attrs["shape_type"]
    return tracer.emit(ops.LIST_ELEMENT_SHAPE, (items,), (dtype,), Unranked(dtype))
