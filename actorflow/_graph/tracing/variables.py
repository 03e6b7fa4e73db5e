"""Variables of both kinds, references and resources. Each is a cell that statements read and write."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from actorflow._graph.node import VARIABLES, Node
from actorflow._graph.tracing.tracer import Cell, Tracer, meaning, spec_for
from actorflow._ops.plan import ABSENT, CLOSE, COUNT_UP, IS_SET, SAME_SHAPE, SCATTER, WRITE, fits
from actorflow._ops.spec import UNKNOWN, AnySpec, Spec
from actorflow._plan.program import Constant, Value, is_concrete
from actorflow.errors import InvalidArgumentError, UnimplementedError

_ANONYMOUS = "cd2c89b7-88b7-44c8-ad83-06c2a9158347"  # TensorFlow's shared_name for a variable of its own
_SCATTERS = {"Update": "update", "Add": "add", "Sub": "subtract", "Min": "minimum", "Max": "maximum"}
_SCATTERS |= {"Mul": "multiply", "Div": "divide"}


def variable_key(node: Node) -> str:
    """The name under which a session keeps the node's variable."""
    shared, container = node.attrs["shared_name"], node.attrs["container"]
    name = node.name if shared in ("", _ANONYMOUS) else shared
    return f"{container}/{name}" if container else name


def variable_spec(node: Node) -> AnySpec:
    return spec_for(node.attrs["dtype"], node.attrs["shape"])


@meaning(" ".join(VARIABLES))
def _variable(tracer: Tracer, node: Node) -> Value:
    key, spec = variable_key(node), variable_spec(node)
    cell = tracer.cells.setdefault(key, Cell(node, key, spec))
    if cell.declared != spec or cell.is_ref != (node.type != "VarHandleOp"):
        raise InvalidArgumentError(f"it shares the name {key!r} with {cell.node}, which is of another kind")
    return cell


def _cell(value: Value) -> Cell:
    if not isinstance(value, Cell):
        raise InvalidArgumentError("its first input must be a variable, and so cannot be fed")
    return value


def _write(tracer: Tracer, node: Node, cell: Cell, value: Value) -> Sequence[Value]:
    tracer.emit(WRITE, (cell, value), (cell.declared,), UNKNOWN)
    return (cell,) if cell.is_ref else ()


def _same_shape(tracer: Tracer, cell: Cell, value: Value) -> Value:
    """`value`, checked to have the shape that the variable has now."""
    if is_concrete(cell.declared) and value.spec == cell.declared:
        return value
    return tracer.emit(SAME_SHAPE, (tracer.emit(CLOSE, (cell,), (), UNKNOWN), value), (), value.spec)


@meaning("ReadVariableOp")
def _read(tracer: Tracer, node: Node, handle: Value) -> Value:
    cell = _cell(handle)
    if cell.declared.dtype != node.attrs["dtype"]:
        raise TypeError(f"the variable is {cell.declared}, not {node.attrs['dtype']}")
    return tracer.read(cell)


@meaning("Assign AssignVariableOp")
def _assign(tracer: Tracer, node: Node, handle: Value, value: Value) -> Sequence[Value]:
    cell = _cell(handle)
    if node.attrs["validate_shape"]:
        value = value if is_concrete(cell.declared) else _same_shape(tracer, cell, value)
    elif cell.is_ref and is_concrete(value.spec) and not fits(value.spec.shape, cell.declared.shape):  # type: ignore[arg-type]
        raise UnimplementedError(f"it would reshape a variable of {cell.declared}; leave that shape unknown")
    return _write(tracer, node, cell, value)


@meaning("AssignAdd AssignSub AssignAddVariableOp AssignSubVariableOp")
def _add(tracer: Tracer, node: Node, handle: Value, value: Value) -> Sequence[Value]:
    cell = _cell(handle)
    old, change = tracer.tensor(tracer.read(cell)), tracer.tensor(_same_shape(tracer, cell, value))
    return _write(tracer, node, cell, tracer.value_of(old + change if "Add" in node.type else old - change))


@meaning("ApplyGradientDescent ResourceApplyGradientDescent")
def _descend(tracer: Tracer, node: Node, handle: Value, rate: Value, slope: Value) -> Sequence[Value]:
    cell = _cell(handle)
    step = tracer.tensor(rate).reshape(()) * tracer.tensor(_same_shape(tracer, cell, slope))
    return _write(tracer, node, cell, tracer.value_of(tracer.tensor(tracer.read(cell)) - step))


@meaning(
    " ".join(f"{kind}Scatter{nd}{how}" for kind in ("", "Resource") for nd in ("", "Nd") for how in _SCATTERS)
)
def _scatter(tracer: Tracer, node: Node, handle: Value, indices: Value, updates: Value) -> Sequence[Value]:
    cell, how = _cell(handle), node.type.partition("Scatter")[2]
    attrs = (_SCATTERS[how.removeprefix("Nd")], how.startswith("Nd"))
    changed = tracer.emit(SCATTER, (tracer.read(cell), indices, updates), attrs, cell.declared)
    return _write(tracer, node, cell, changed)


@meaning("StridedSliceAssign ResourceStridedSliceAssign")
def _assign_slice(tracer: Tracer, node: Node, handle: Value, *inputs: Value) -> Sequence[Value]:
    cell = _cell(handle)
    (changed,) = tracer.lower_or_defer("TensorStridedSliceUpdate", node.attrs, [tracer.read(cell), *inputs])
    return _write(tracer, node, cell, changed)


@meaning("CountUpTo ResourceCountUpTo")
def _count_up(tracer: Tracer, node: Node, handle: Value) -> Value:
    cell = _cell(handle)
    count = tracer.read(cell)
    _write(tracer, node, cell, tracer.emit(COUNT_UP, (count,), (node.attrs["limit"],), count.spec))
    return count


@meaning("IsVariableInitialized VarIsInitializedOp")
def _is_set(tracer: Tracer, node: Node, handle: Value) -> Value:
    return tracer.emit(IS_SET, (_cell(handle),), (), Spec(np.dtype(bool), ()))


@meaning("DestroyResourceOp")
def _destroy(tracer: Tracer, node: Node, handle: Value) -> Sequence[Value]:
    if not node.attrs["ignore_lookup_error"]:
        tracer.read(_cell(handle))
    tracer.emit(WRITE, (_cell(handle), Constant(ABSENT)), (None,), UNKNOWN)
    return ()


@meaning("VariableShape")
def _shape(tracer: Tracer, node: Node, handle: Value) -> Sequence[Value]:
    value = tracer.read(_cell(handle))
    return tracer.lower_or_defer("Shape", {**node.attrs, "T": value.spec.dtype}, [value])


@meaning("ResourceGather")
def _gather(tracer: Tracer, node: Node, handle: Value, indices: Value) -> Sequence[Value]:
    axis = Constant(np.array(node.attrs["batch_dims"], np.int32))
    attrs = {**node.attrs, "Tparams": node.attrs["dtype"], "Taxis": axis.spec.dtype}
    return tracer.lower_or_defer("GatherV2", attrs, [tracer.read(_cell(handle)), indices, axis])


@meaning("ResourceGatherNd")
def _gather_nd(tracer: Tracer, node: Node, handle: Value, indices: Value) -> Sequence[Value]:
    attrs = {**node.attrs, "Tparams": node.attrs["dtype"]}
    return tracer.lower_or_defer("GatherNd", attrs, [tracer.read(_cell(handle)), indices])
