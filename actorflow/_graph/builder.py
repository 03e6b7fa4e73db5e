"""Builds one op of a TensorFlow type: a node in a graph, or work in an eager session."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from actorflow._array.dispatch import Operand, Place, Scopes, host_array
from actorflow._array.tensor import Tensor
from actorflow._eager.tensor import Device, EagerTensor, wrap
from actorflow._graph.node import Node
from actorflow._graph.store import BaseOperation, GraphTensor, NodeStore, operations_of
from actorflow._invalid import InvalidTypeError, as_ours
from actorflow._ops.engine import READ
from actorflow._proto import AttrValue, NodeDef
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
        self._has_literals = False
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
        self._inputs.append(self._snapshot(tensor))
        return self

    def add_input_list(self, tensors: Iterable[Any]) -> Self:
        """Give the next input, where that is a list of tensors."""
        self._check_usable()
        self._inputs.append([self._snapshot(tensor) for tensor in tensors])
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
            inputs = self._settled_inputs()
            definition = self._define(tuple(map(_dtype_of, inputs)))
        except ActorflowError as error:
            raise as_ours(error, f"{self._op_type.name} {self._name or ''}".strip()) from None
        if definition.refusal:
            raise UnimplementedError(f"{definition.refusal} is not supported")
        flat: list[Any] = []
        for each in inputs:
            flat += each if type(each) is list else (each,)
        return self._make(flat, definition)

    def _settled_inputs(self) -> list[Any]:
        """The inputs, with Python data as arrays of the dtypes that the attrs and the other inputs decide."""
        if not self._has_literals:
            return self._inputs
        signature = self._op_type.signature
        decided = _decoded(self._attrs) | signature.infer_attrs([*map(_dtype_of, self._inputs)])
        return [
            _settled(each, decided.get(arg.type_attr) if arg.type_attr else arg.dtype)
            for arg, each in zip(signature.inputs, self._inputs, strict=True)
        ]

    def _snapshot(self, value: Any) -> Any:
        if isinstance(value, Operand):
            return value
        if isinstance(value, BaseOperation):
            raise InvalidTypeError(f"an input is a tensor; take one of {value!r} with .output()")
        if hasattr(value, "dtype"):
            return host_array(value).copy()
        self._has_literals = True
        return _Literal(value)

    def _define(self, dtypes: tuple[Any, ...]) -> _Definition:
        return _Definition(self._op_type, self._attrs, dtypes)

    def _make(self, inputs: list[Any], definition: _Definition) -> BaseOperation:
        raise NotImplementedError


class _Definition:
    """An op with all its attrs: those that were set, and those that follow from its inputs' dtypes."""

    def __init__(self, op_type: registry.OpType, attrs: Mapping[str, Any], dtypes: Sequence[Any]) -> None:
        signature, attrs = op_type.signature, dict(attrs)
        if op_type.name == "Const" and "value" in attrs:
            attrs.setdefault("dtype", attr_to_proto(attrs["value"].tensor.dtype, "type"))
        given = _decoded(attrs)
        for name, value in signature.infer_attrs(dtypes).items():
            if name in given and given[name] != value:
                raise InvalidTypeError(f"attr {name} is set to {given[name]}, but the inputs make it {value}")
            attrs.setdefault(name, attr_to_proto(value, signature.attrs[name].kind))
        self.proto = NodeDef(op=op_type.name, attr=attrs)
        self._op_type, self._attrs = op_type, signature.complete(signature.read(self.proto))
        self.refusal = registry.refusal(self.proto)

    @functools.cached_property
    def bound(self) -> registry.BoundType:
        return registry.BoundType(self._op_type, self._attrs)


@functools.lru_cache(maxsize=1024)
def _shared_definition(
    op_type: registry.OpType, dtypes: tuple[Any, ...], *attrs: tuple[str, bytes]
) -> _Definition:
    return _Definition(op_type, {name: AttrValue.FromString(data) for name, data in attrs}, dtypes)


def _decoded(attrs: Mapping[str, Any]) -> dict[str, Any]:
    return {name: attr_from_proto(value) for name, value in attrs.items() if name != "value"}


class _Literal:
    """Python numbers, which take the dtype that the op needs."""

    def __init__(self, value: Any) -> None:
        self.array = host_array(value)


def _dtype_of(value: Any) -> Any:
    if type(value) is list:
        return tuple(map(_dtype_of, value))
    return value._declared_dtype if isinstance(value, GraphTensor) else getattr(value, "dtype", None)


def _settled(value: Any, dtype: Any) -> Any:
    if type(value) is list:
        return [_settled(each, dtype) for each in value]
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
        self._controls: list[Node] = []

    def add_control_input(self, operation: Any) -> Self:
        self._check_usable()
        self._controls += operations_of(self._graph, [operation])
        return self

    def _make(self, inputs: list[Any], definition: _Definition) -> BaseOperation:
        graph = self._graph
        node = Node.define("", definition.proto, graph._place(self._device).name)
        node.controls = self._controls
        with graph._lock:
            count = len(graph._nodes)
            try:
                node.inputs = [graph._edge_of(each) for each in inputs]
                return graph._add(node, self._name, exactly=self._exactly)
            except BaseException:
                for _ in range(len(graph._nodes) - count):  # the constants made for it
                    graph._nodes.popitem()
                raise


class EagerOperation(BaseOperation):
    """An op that an eager session has been given."""

    __slots__ = ("_outputs", "_session")

    def __init__(self, session: EagerSession, node: Node, outputs: Sequence[Tensor]) -> None:
        self._session, self._node, self._outputs = session, node, outputs

    def output(self, index: int = 0) -> Tensor:
        self._session._engine.check_open()
        if type(index) is not int or not 0 <= index < len(self._outputs):
            self._check_index(index)
        return self._outputs[index]


class EagerBuilder(OperationBuilder):
    def __init__(self, session: EagerSession, type: str, name: str | None) -> None:
        super().__init__(type, name)
        self._session = session
        if self._op_type.function is None and type != "NoOp":
            raise UnimplementedError(f"{type} means something only in a graph; eager code has af.Variable")

    def _check_usable(self) -> None:
        self._session._engine.check_open()
        super()._check_usable()

    def _define(self, dtypes: tuple[Any, ...]) -> _Definition:
        if "value" in self._attrs:  # a constant may be too large to keep
            return super()._define(dtypes)
        attrs = [(name, proto.SerializeToString()) for name, proto in self._attrs.items()]
        return _shared_definition(self._op_type, dtypes, *attrs)

    def _make(self, inputs: list[Any], definition: _Definition) -> BaseOperation:
        session, op_type, bound = self._session, self._op_type, definition.bound
        node = Node(self._name or op_type.name, op_type.name, [], [], "", op_type, bound.attrs)
        place = session._destination(_first_eager(inputs), self._device)
        tensors = [_bring(each, place) for each in inputs]
        Scopes.enter(place)
        try:
            outputs = bound.lower(node.name, tensors, place) if op_type.function else ()
        finally:
            Scopes.leave(place)
        # An output may be an input or a view of one, but TensorFlow's never follow a later write.
        return EagerOperation(session, node, [wrap(session, output._current()) for output in outputs])  # type: ignore[attr-defined]


def _first_eager(inputs: Iterable[Any]) -> EagerTensor | None:
    for each in inputs:
        if isinstance(each, EagerTensor):
            return each
    return None


def _bring(value: Any, place: Device) -> Tensor:
    if isinstance(value, EagerTensor):
        return value if value._value.kind.lane is place._target.lane else place._create(READ, (value,), ())
    if isinstance(value, GraphTensor):
        raise InvalidTypeError(f"the graph tensor {value.name!r} cannot be the input of an eager op")
    return place._take(value)
