"""Builds one op of a TensorFlow type: a node in a graph, or work in an eager session."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from actorflow._array.dispatch import Operand, Place, Scopes, host_array
from actorflow._array.tensor import Tensor
from actorflow._eager.tensor import Device, EagerTensor, wrap
from actorflow._graph.node import Node
from actorflow._graph.store import BaseOperation, GraphTensor, NodeStore, operations_of
from actorflow._invalid import InvalidTypeError, as_ours
from actorflow._ops.engine import READ
from actorflow._proto import NodeDef
from actorflow._proto.values import attr_from_proto, attr_to_proto
from actorflow._tf import registry
from actorflow.errors import ActorflowError, FailedPreconditionError, InvalidArgumentError, UnimplementedError

if TYPE_CHECKING:
    from actorflow._eager.session import EagerSession

# TensorFlow's dtypes for Python's numbers, where nothing else decides.
_LITERAL_DTYPES = {"f": np.dtype(np.float32), "i": np.dtype(np.int32)}


class OperationBuilder:
    """Collects an op's inputs and attrs. It builds once. Attrs such as `T` and `N` follow from the inputs."""

    def __init__(self, type: str, name: str | None) -> None:
        self._op_type = registry.require(type)
        self._name = name
        self._inputs: list[Any] = []
        self._controls: list[Node] = []
        self._attrs: dict[str, Any] = {}
        self._device: Any = None
        self._is_built = False

    def _check_usable(self) -> None:
        if self._is_built:
            raise FailedPreconditionError(
                f"this {self._op_type.name} is built already; start another builder"
            )

    def add_input(self, tensor: Any) -> Self:
        """Give the next input: a tensor, or host data, which becomes one."""
        self._check_usable()
        self._inputs.append(_snapshot(tensor))
        return self

    def add_input_list(self, tensors: Iterable[Any]) -> Self:
        """Give the next input, where that is a list of tensors."""
        self._check_usable()
        self._inputs.append([_snapshot(tensor) for tensor in tensors])
        return self

    def add_control_input(self, operation: Any) -> Self:
        """Have `operation` run first. Only graphs have these: eager ops are in order anyway."""
        self._check_usable()
        raise UnimplementedError("add_control_input: an eager op has no control inputs")

    def set_attr(self, name: str, value: Any) -> Self:
        """Set an attr: a number, bool, string, dtype, shape or tensor, or a list of them."""
        self._check_usable()
        declared = self._op_type.signature.attrs
        if name not in declared and not name.startswith("_"):
            raise InvalidArgumentError(f"{self._op_type.name} has no attr {name!r}, only {list(declared)}")
        try:
            self._attrs[name] = attr_to_proto(value, declared[name].kind if name in declared else None)
        except ActorflowError as error:
            raise as_ours(error, f"attr {name} of {self._op_type.name}") from None
        return self

    def set_device(self, device: Place | str) -> Self:
        self._check_usable()
        self._device = device
        return self

    def build(self) -> BaseOperation:
        """Make the op. If that raises, nothing has been made."""
        self._check_usable()
        self._is_built = True
        try:
            inputs, definition = self._resolve()
        except ActorflowError as error:
            raise as_ours(error, f"{self._op_type.name} {self._name or ''}".strip()) from None
        if reason := registry.refusal(definition):
            raise UnimplementedError(f"{reason} is not supported")
        return self._make(inputs, definition)

    def _make(self, inputs: list[Any], definition: NodeDef) -> BaseOperation:
        raise NotImplementedError

    def _resolve(self) -> tuple[list[Any], NodeDef]:
        """The inputs with lists spread out and Python data as arrays, and the op with all its attrs."""
        signature = self._op_type.signature
        attrs = dict(self._attrs)
        if self._op_type.name == "Const" and "value" in attrs:
            attrs.setdefault("dtype", attr_to_proto(attrs["value"].tensor.dtype, "type"))
        given = {name: attr_from_proto(value) for name, value in attrs.items() if name != "value"}
        decided = given | signature.infer_attrs([_map(_dtype_of, each) for each in self._inputs])
        inputs = []
        for arg, each in zip(signature.inputs, self._inputs, strict=True):
            dtype = decided.get(arg.type_attr) if arg.type_attr else arg.dtype
            inputs.append(_map(lambda x, dtype=dtype: _as_tensor_or_array(x, dtype), each))
        for name, value in signature.infer_attrs([_map(_dtype_of, each) for each in inputs]).items():
            if name in given and given[name] != value:
                raise InvalidTypeError(f"attr {name} is set to {given[name]}, but the inputs make it {value}")
            attrs.setdefault(name, attr_to_proto(value, signature.attrs[name].kind))
        definition = NodeDef(op=self._op_type.name, attr=attrs)
        signature.complete(signature.read(definition))
        return [x for each in inputs for x in (each if type(each) is list else [each])], definition


class _Literal:
    """Python numbers, which take the dtype that the op needs."""

    def __init__(self, value: Any) -> None:
        self.array = host_array(value)


def _snapshot(value: Any) -> Any:
    if isinstance(value, BaseOperation):
        raise InvalidTypeError(f"an input is a tensor; take one of {value!r} with .output()")
    if isinstance(value, Operand):
        return value
    return host_array(value).copy() if hasattr(value, "dtype") else _Literal(value)


def _map(function: Any, one_or_list: Any) -> Any:
    return list(map(function, one_or_list)) if type(one_or_list) is list else function(one_or_list)


def _dtype_of(value: Any) -> Any:
    return value._declared_dtype if isinstance(value, GraphTensor) else getattr(value, "dtype", None)


def _as_tensor_or_array(value: Any, dtype: Any) -> Any:
    if not isinstance(value, _Literal):
        return value
    array = value.array
    if not isinstance(dtype, np.dtype):
        dtype = _LITERAL_DTYPES.get(array.dtype.kind, array.dtype)
    if (
        array.size
        and array.dtype.kind != dtype.kind
        and array.dtype.kind + dtype.kind not in "iu ui if ic fc"
    ):
        raise InvalidTypeError(f"an input must be {dtype}, which these {array.dtype} numbers are not")
    return host_array(array.tolist(), dtype).reshape(array.shape)


class GraphBuilder(OperationBuilder):
    def __init__(self, graph: NodeStore, type: str, name: str | None, *, exactly: bool = True) -> None:
        super().__init__(type, name)
        self._graph = graph
        self._exactly = exactly

    def add_control_input(self, operation: Any) -> Self:
        self._check_usable()
        self._controls += operations_of(self._graph, [operation])
        return self

    def _make(self, inputs: list[Any], definition: NodeDef) -> BaseOperation:
        graph = self._graph
        node = Node.define("", definition, graph._place(self._device).name)
        node.controls = self._controls
        with graph._lock:
            count = len(graph._nodes)
            try:
                node.inputs = [graph._edge_of(each) for each in inputs]
                return graph._add(node, self._name, exactly=self._exactly)
            except BaseException:
                while len(graph._nodes) > count:  # the constants made for it
                    graph._nodes.popitem()
                raise


class EagerOperation(BaseOperation):
    """An op that an eager session has been given."""

    __slots__ = ("_outputs", "_session")

    def __init__(self, session: EagerSession, node: Node, outputs: Sequence[Tensor]) -> None:
        self._session, self._node, self._outputs = session, node, outputs

    def output(self, index: int = 0) -> Tensor:
        self._session._engine.check_open()
        self._check_index(index)
        return self._outputs[index]


class _EagerBuilder(OperationBuilder):
    def __init__(self, session: EagerSession, type: str, name: str | None) -> None:
        super().__init__(type, name)
        self._session = session
        if self._op_type.function is None and type != "NoOp":
            raise UnimplementedError(f"{type} means something only in a graph; eager code has af.Variable")

    def _check_usable(self) -> None:
        self._session._engine.check_open()
        super()._check_usable()

    def _make(self, inputs: list[Any], definition: NodeDef) -> BaseOperation:
        session = self._session
        node = Node.define(self._name or definition.op, definition, "")
        first = next((each for each in inputs if isinstance(each, EagerTensor)), None)
        place = session._destination(first, self._device)
        tensors = [self._bring(each, place) for each in inputs]
        Scopes.enter(place)
        try:
            outputs = (
                self._op_type.lower(node.name, node.attrs, tensors, place) if self._op_type.function else ()
            )
        finally:
            Scopes.leave(place)
        # An output may be an input or a view of one, but TensorFlow's never follow a later write.
        return EagerOperation(session, node, [wrap(session, output._current()) for output in outputs])  # type: ignore[attr-defined]

    def _bring(self, value: Any, place: Device) -> Tensor:
        if isinstance(value, GraphTensor):
            raise InvalidTypeError(f"the graph tensor {value.name!r} cannot be the input of an eager op")
        if not isinstance(value, EagerTensor):
            return place._take(value)
        return value if value.device == place else place._create(READ, (value,), ())


def eager_builder(session: EagerSession, type: str, name: str | None) -> OperationBuilder:
    return _EagerBuilder(session, type, name)
