"""The nodes of one graph by name, and the operations, tensors and places that stand for them."""

from __future__ import annotations

import dataclasses
import re
import threading
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

from actorflow._array.dispatch import Operand, Place, Scopes, host_array
from actorflow._array.tensor import Tensor
from actorflow._eager.naming import DeviceName
from actorflow._graph.inference import infer, spec_at
from actorflow._graph.library import Library
from actorflow._graph.node import Edge, Node, edge_name, split_name
from actorflow._invalid import InvalidIndexError, InvalidTypeError
from actorflow._ops.elementwise import ASTYPE, COPY
from actorflow._ops.foreign import CALL
from actorflow._ops.spec import IMMEDIATES, AnySpec, Parts, Unranked
from actorflow._ops.table import PART, Attrs, Op
from actorflow._plan.program import Constant, Value
from actorflow._plan.recorder import inferred
from actorflow._proto.values import OpaqueType
from actorflow._tf import registry
from actorflow._tf.signature import spans
from actorflow.errors import InvalidArgumentError, NotFoundError

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

_NAME = re.compile(r"[A-Za-z0-9.][A-Za-z0-9_.\-/>]*")  # what TensorFlow allows
_WHOLE = -1  # the index of the tuple of an op's results, which only `PART` takes


class NodeStore:
    """Nodes are only ever added, and never change, so a plan stays right while its graph grows."""

    def __init__(self) -> None:
        self._nodes: dict[str, Node] = {}
        self._library = Library()
        self._producers: list[int] = []
        self._numbers: dict[str, int] = {}
        self._edges: dict[str, Edge] = {}
        self._lock = threading.RLock()

    def _add(self, node: Node, name: str | None, *, exactly: bool = False) -> Operation:
        """Add `node` under `name` or its type, with a number after that if it is taken."""
        if name is not None and not (isinstance(name, str) and _NAME.fullmatch(name)):
            raise InvalidArgumentError(
                f"{name!r} cannot be the name of a node; use a letter or digit, then those and . _ - /"
            )
        with self._lock:
            if exactly and name in self._nodes:
                raise InvalidArgumentError(f"the graph has a node called {name!r} already")
            node.name = self._unused_name(name or node.type)
            if node.known is None:
                for edge in node.inputs:
                    spec_at(*edge)
                node.known = infer(node)
            self._nodes[node.name] = node
            return self._operation(node)

    def _unused_name(self, base: str) -> str:
        name = base
        while name in self._nodes:
            number = self._numbers[base] = self._numbers.get(base, 0) + 1
            name = f"{base}_{number}"
        return name

    def _add_all(self, nodes: Sequence[Node]) -> None:
        if taken := [node.name for node in nodes if node.name in self._nodes]:
            raise InvalidArgumentError(f"the graph has a node called {taken[0]!r} already; give a prefix")
        self._nodes.update({node.name: node for node in nodes})

    def _operation(self, node: Node) -> Operation:
        with self._lock:
            node.operation = operation = node.operation or Operation(self, node)
        return operation

    def _all_nodes(self) -> list[Node]:
        with self._lock:
            return list(self._nodes.values())

    def _find(self, text: str) -> Operation | GraphTensor:
        """The tensor `"op:1"`, or the operation `"op"`."""
        name, index = split_name(text)
        if name not in self._nodes:
            raise NotFoundError(
                f"the graph has no node called {name!r}; see graph.operations() or `actorflow inspect`"
            )
        operation = self._operation(self._nodes[name])
        return operation if index is None else operation.output(index)

    def _edge_named(self, text: str) -> Edge:
        """The edge `"op:1"`. A bare `"op"` is its first output."""
        edge = self._edges.get(text)
        if edge is None:
            found = self._find(text)
            edge = self._edges[text] = (found.output(0) if isinstance(found, Operation) else found)._edge
        return edge

    def _check_own(self, element: Operation | GraphTensor) -> None:
        if element.graph is not self:
            raise InvalidArgumentError(f"{element.name!r} belongs to another graph")

    def _place(self, name: Place | str | None) -> GraphPlace:
        """The place `name`, completed by the innermost `with graph.device()`."""
        scopes = [
            scope for scope in Scopes.entered.get() if type(scope) is GraphPlace and scope.graph is self
        ]
        outer = scopes[-1] if scopes else GraphPlace(self, "")
        if name is None or name == "":
            return outer
        if isinstance(name, GraphPlace) and name.graph is not self:
            raise InvalidArgumentError(f"the device {name} belongs to another graph")
        wanted = DeviceName.parse(name if isinstance(name, str) else getattr(name, "name", name))  # type: ignore[arg-type]
        return GraphPlace(self, str(wanted.completed_by(DeviceName.parse(outer.name))))

    def _constant(
        self, value: Any, dtype: DTypeLike | None, device: str, name: str | None = None
    ) -> GraphTensor:
        array = host_array(value._to_host() if isinstance(value, Operand) else value, dtype)
        constant = Constant(array.copy())
        known = Value(constant.spec) if constant.stored else constant
        attrs = {"dtype": array.dtype}
        node = Node(
            "", "Const", [], [], device, registry.require("Const"), attrs, constant=constant, known=[known]
        )
        return self._add(node, name).output(0)

    def _edge_of(self, operand: Any, dtype: DTypeLike | None = None) -> Edge:
        """The edge of a tensor of this graph. Anything else becomes a constant."""
        if not isinstance(operand, GraphTensor):
            return self._constant(operand, dtype, "")._edge
        self._check_own(operand)
        return operand._edge


@dataclasses.dataclass(frozen=True, slots=True)
class GraphPlace(Place):
    """The device that a graph's node asks for. The name is partial, or empty where any will do."""

    graph: NodeStore
    name: str

    def __str__(self) -> str:
        return self.name

    def _create(
        self, op: Op, operands: tuple[Any, ...], attrs: Attrs, name: str | None = None
    ) -> GraphTensor:
        graph = self.graph
        if op is PART and operands[0]._edge[1] == _WHOLE:
            return operands[0].op.output(attrs[0])  # type: ignore[no-any-return]
        specs = [x if type(x) in IMMEDIATES else _spec_of(x) for x in operands]
        result = inferred(op, attrs, *specs)
        if op is ASTYPE and result.dtype is None:
            result = Unranked(attrs[0])
        inputs = [graph._edge_of(x) for x in operands if type(x) not in IMMEDIATES]
        template = tuple([x if type(x) in IMMEDIATES else None for x in operands])
        node = Node("", op.name, inputs, [], self.name, op=op, operands=template, settings=attrs)
        if op.foreign:
            _anchor(node)
        node.has_parts = isinstance(result, Parts)
        node.known = [Value(spec) for spec in (result.specs if isinstance(result, Parts) else [result])]
        if op.foreign and _NAME.fullmatch(attrs[0]):  # a kernel's node is called after its function
            name = attrs[0]
        operation = graph._add(node, name)
        return GraphTensor(operation, _WHOLE) if node.has_parts else operation.output(0)

    def _take(self, value: Any, dtype: DTypeLike | None = None) -> GraphTensor:
        if not isinstance(value, GraphTensor):
            return self.graph._constant(value, dtype, self.name)
        return self._create(COPY, (value if dtype is None else value.astype(dtype, copy=False),), ())

    def _place(self, name: str | None) -> GraphPlace:
        return self.graph._place(name)


def _anchor(node: Node) -> None:
    """A kernel that takes resources runs where they are, and is not pure whatever it was declared."""
    homes = {source.device for source, _ in node.inputs if source.is_anchored and source.constant is not None}
    if len(homes) > 1:
        raise InvalidArgumentError(
            f"{node.settings[0]}: its resources ask for different devices: {sorted(homes)}"
        )
    if homes:
        node.op, node.type, node.device, node.is_anchored = CALL, CALL.name, homes.pop(), True


def _spec_of(operand: Any) -> AnySpec:
    if isinstance(operand, GraphTensor):
        return operand._spec
    if isinstance(operand, Operand) and operand._anchors:
        raise InvalidTypeError(
            f"{operand!r} belongs to an eager session; a graph's come from graph.resource()"
        )
    return operand._settled_spec() if isinstance(operand, Operand) else Constant(host_array(operand)).spec


class BaseOperation:
    """What an op has in a graph and in an eager session alike."""

    __slots__ = ("_node",)
    _node: Node

    @property
    def name(self) -> str:
        return self._node.name

    @property
    def type(self) -> str:
        """A TensorFlow op type, or for a node that a function of `actorflow` made, the name of its op."""
        return self._node.type

    @property
    def num_outputs(self) -> int:
        """For a type that is not known, 1; any index may then be asked for."""
        dtypes = self._node.dtypes()
        return 1 if dtypes is None else len(dtypes)

    @property
    def outputs(self) -> tuple[Tensor, ...]:
        return tuple(map(self.output, range(self.num_outputs)))

    def output(self, index: int = 0) -> Tensor:
        raise NotImplementedError

    def _check_index(self, index: int) -> None:
        if type(index) is bool or not hasattr(index, "__index__"):
            raise InvalidTypeError(f"an output's index is an int, not {index!r}")
        dtypes = self._node.dtypes()
        if index < 0 or (dtypes is not None and index >= len(dtypes)):
            raise InvalidIndexError(f"{self._node} has {self.num_outputs} outputs, and none of index {index}")

    def input_list_length(self, name: str) -> int:
        """How many tensors the input that the op type calls `name` has."""
        return self._length(name, "inputs")

    def output_list_length(self, name: str) -> int:
        """How many tensors the output that the op type calls `name` has."""
        return self._length(name, "outputs")

    def _length(self, name: str, side: str) -> int:
        node = self._node
        found = {} if node.op_type is None else spans(getattr(node.op_type.signature, side), node.attrs)
        if name not in found:
            raise InvalidArgumentError(f"{node} has no {side[:-1]} called {name!r}, only {list(found)}")
        return len(found[name])

    def get_attr(self, name: str) -> Any:
        """The value of an attr, or its default."""
        node = self._node
        attrs = node.attrs if node.op is None else dict(zip(node.op.attrs, node.settings, strict=True))
        if name == "value" and node.constant is not None and node.definition is None:
            return node.constant.array.copy()
        if name not in attrs:
            raise NotFoundError(f"{node} has no attr called {name!r}")
        return attrs[name]

    def __repr__(self) -> str:
        return f"<Operation {self.name!r} of type {self.type}>"


class Operation(BaseOperation):
    """A node of a graph."""

    __slots__ = ("_outputs", "graph")

    def __init__(self, graph: NodeStore, node: Node) -> None:
        self.graph: Any = graph
        self._node = node
        self._outputs: dict[int, GraphTensor] = {}

    @property
    def device(self) -> str:
        """The device that it asks for, or an empty string."""
        return self._node.device

    @property
    def inputs(self) -> tuple[GraphTensor, ...]:
        return tuple(self.graph._operation(source).output(index) for source, index in self._node.inputs)

    @property
    def control_inputs(self) -> tuple[Operation, ...]:
        return tuple(map(self.graph._operation, self._node.controls))

    def output(self, index: int = 0) -> GraphTensor:
        if type(index) is not int or index not in self._outputs:
            self._check_index(index)
            index = int(index)
            self._outputs.setdefault(index, GraphTensor(self, index))
        return self._outputs[index]


class GraphTensor(Tensor):
    """An output of an operation. It has a value only in a session's run."""

    __slots__ = ("_edge", "op")

    def __init__(self, op: Operation, index: int) -> None:
        self.op = op
        self._edge: Edge = (op._node, index)

    @property
    def graph(self) -> Any:
        return self.op.graph

    @property
    def name(self) -> str:
        """As in `"op:0"`."""
        return edge_name(self._edge)

    @property
    def index(self) -> int:
        """Which of the operation's outputs this is."""
        return self._edge[1]

    @property
    def device(self) -> GraphPlace:
        return GraphPlace(self.op.graph, self._edge[0].device)

    @property
    def _spec(self) -> AnySpec:
        node, index = self._edge
        if index == _WHOLE:
            return Parts(tuple(value.spec for value in node.known or ()))  # type: ignore[misc]
        return spec_at(node, index)

    @property
    def _declared_dtype(self) -> Any:
        """The dtype, where TensorFlow's strings and handles count too. None if it is not known."""
        dtypes = self._edge[0].dtypes()
        return dtypes and dtypes[self._edge[1]]

    def _apply(self, op: Op, operands: tuple[Any, ...], attrs: Attrs) -> Tensor:
        return self.op.graph._place(None)._create(op, operands, attrs)  # type: ignore[no-any-return]

    def _to_host(self) -> NDArray[Any]:
        raise InvalidTypeError(f"the graph tensor {self.name!r} has no value; fetch it with Session.run")

    def numpy(self) -> NDArray[Any]:
        """Raises: only a run gives a graph's tensor a value."""
        return self._to_host()

    def __await__(self) -> NoReturn:
        raise InvalidTypeError(
            f"the graph tensor {self.name!r} has no value; write `await session.run_async(tensor, feeds)`"
        )

    def __repr__(self) -> str:
        dtype = self._declared_dtype
        return f"<Tensor {self.name!r} {dtype if isinstance(dtype, OpaqueType) else self._spec}>"


def operations_of(graph: NodeStore, elements: Iterable[Any]) -> list[Node]:
    """The nodes of operations of `graph`, or of its tensors."""
    nodes = []
    for element in elements:
        if not isinstance(element, Operation | GraphTensor):
            raise InvalidTypeError(
                f"expected an operation or a graph's tensor, not a {type(element).__name__}"
            )
        graph._check_own(element)
        nodes.append(element._node if isinstance(element, Operation) else element._edge[0])
    return nodes
