"""`Graph`: ops written down to be run later, and its variables."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from actorflow._array.dispatch import Operand, Place, Scopes, host_array
from actorflow._array.manipulation import broadcast_to
from actorflow._graph.builder import GraphBuilder, OperationBuilder
from actorflow._graph.files import replacing
from actorflow._graph.importing import import_nodes, own_graph_def
from actorflow._graph.node import INITIALIZES
from actorflow._graph.resources import GraphResource, recipe_for
from actorflow._graph.store import GraphPlace, GraphTensor, NodeStore, Operation
from actorflow._invalid import InvalidTypeError
from actorflow._ops.elementwise import COPY
from actorflow._plan.program import is_concrete
from actorflow._proto import GraphDef
from actorflow._tf.reading import load_graph_def
from actorflow.errors import InvalidArgumentError

if TYPE_CHECKING:
    from numpy.typing import DTypeLike


class Graph(NodeStore):
    """A dataflow graph. Its tensors take the same functions and operators as eager ones.

    Threads may share it. A name that is taken gets a number after it, except in `op_builder` and
    `import_graph_def`, which refuse it.
    """

    def placeholder(
        self, dtype: DTypeLike, shape: Sequence[int | None] | None = None, name: str | None = None
    ) -> GraphTensor:
        """A tensor that each run feeds. None in `shape` is any size, and no shape is any rank."""
        if isinstance(dtype, list | tuple) or isinstance(shape, int):
            raise InvalidTypeError(
                "placeholder takes a dtype and then a list of sizes, as in (af.float32, [None, 3]), "
                f"not ({dtype!r}, {shape!r})"
            )
        return self._build("Placeholder", name, dtype=dtype, shape=shape)

    def asarray(
        self,
        value: Any,
        device: Place | str | None = None,
        name: str | None = None,
        *,
        dtype: DTypeLike | None = None,
    ) -> GraphTensor:
        """A constant with a snapshot of `value`. Given a tensor of this graph, its copy under `name`."""
        if not isinstance(value, GraphTensor):
            return self._constant(value, dtype, self._place(device).name, name)
        self._check_own(value)
        tensor: Any = value if dtype is None else value.astype(dtype, copy=False)
        return (
            tensor
            if name is None and device is None
            else self._place(device)._create(COPY, (tensor,), (), name)
        )

    def variable(self, initial: Any, name: str | None = None) -> GraphVariable:
        """A tensor that each session keeps from run to run. It starts as `initial`: data, or a tensor."""
        value = initial if isinstance(initial, GraphTensor) else _on_host(initial)
        spec = value._spec if isinstance(value, GraphTensor) else value
        if spec.dtype is None:
            raise InvalidTypeError("variable: the dtype of its initial value is not known; cast that first")
        if isinstance(value, GraphTensor):
            self._check_own(value)
        with self._lock:
            operation = self._build("VariableV2", name or "Variable", dtype=spec.dtype, shape=spec.shape).op
            variable = operation._outputs[0] = GraphVariable(operation, 0)
            if not isinstance(value, GraphTensor):
                value = self._constant(value, None, "", f"{operation.name}/initial_value")
            assign = self._build("Assign", f"{operation.name}/Assign", variable, value, **{INITIALIZES: True})
            operation._node.initializer = assign.op._node
        return variable

    def resource(
        self, factory: Callable[..., Any], /, *args: Any, device: Place | str | None = None, **kwargs: Any
    ) -> GraphResource:
        """The Python object `factory(*args, **kwargs)`, for this graph's kernels to take as an argument.

        Each session builds its own on `device` at the first use, and again after that device restarts.
        """
        recipe = self._constant(recipe_for(factory, args, kwargs), None, self._place(device).name, "resource")
        recipe.op._node.is_anchored = True
        return GraphResource(recipe)

    def _build(self, type: str, name: str | None, /, *inputs: Any, **attrs: Any) -> GraphTensor:
        builder = GraphBuilder(self, type, name, exactly=False)
        for tensor in inputs:
            builder.add_input(tensor)
        for attr, value in attrs.items():
            builder.set_attr(attr, value)
        return builder.build().output(0)  # type: ignore[return-value]

    def op_builder(self, type: str, name: str | None = None) -> OperationBuilder:
        """A builder for a node of a TensorFlow op type, with TensorFlow's semantics."""
        return GraphBuilder(self, type, name)

    def operation(self, name: str) -> Operation | None:
        """The operation called `name`, or None."""
        node = self._nodes.get(name)
        return None if node is None else self._operation(node)

    def operations(self) -> list[Operation]:
        """Every operation, in the order in which they were added."""
        return [self._operation(node) for node in self._all_nodes()]

    def tensor(self, name: str) -> GraphTensor:
        """The tensor `"op:1"`. A bare `"op"` is its first output. Raises `NotFoundError` if there is none."""
        node, index = self._edge_named(name)
        return self._operation(node).output(index)

    @contextlib.contextmanager
    def device(self, device: Place | str | None) -> Iterator[None]:
        """Have the nodes made in this block ask for `device`, or with None for no device.

        An outer block completes a partial name. Functions like `af.zeros` make nodes here too.
        """
        place = GraphPlace(self, "") if device is None else self._place(device)
        Scopes.enter(place)
        try:
            yield
        finally:
            Scopes.leave(place)

    @contextlib.contextmanager
    def as_default(self) -> Iterator[Self]:
        """Have functions that take no tensor, like `af.zeros`, make nodes of this graph in this block."""
        with self.device(""):
            yield self

    def import_graph_def(self, graph_def: Any, prefix: str = "") -> None:
        """Add the nodes and functions of a GraphDef: a message, or its bytes in binary or as text.

        With a prefix, names become `prefix/name`. Types that are not supported matter only to runs that need
        them. A malformed graph is an `InvalidArgumentError`, and then nothing is added.
        """
        self._import(own_graph_def(graph_def), prefix)

    def _import(self, graph_def: GraphDef, prefix: str) -> None:
        if not isinstance(prefix, str) or ":" in prefix or prefix.startswith("^"):
            raise InvalidArgumentError(f"{prefix!r} cannot be a prefix of names")
        with self._lock:
            library = self._library.extended(graph_def.library)
            self._add_all(import_nodes(graph_def, prefix and f"{prefix.removesuffix('/')}/", library))
            self._library = library
            self._producers.append(graph_def.versions.producer)

    def to_graph_def(self) -> GraphDef:
        """This graph as TensorFlow imports it. An op that TensorFlow lacks is an `UnimplementedError`."""
        from actorflow._graph.exporting import to_graph_def

        return to_graph_def(self._all_nodes(), self._library, self._producers)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """The graph in a GraphDef file, binary or text."""
        graph = cls()
        graph._import(load_graph_def(path), "")
        return graph

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a GraphDef file, whole or not at all: as text if it ends in `.pbtxt`, else in binary."""
        from google.protobuf import text_format

        graph_def = self.to_graph_def()
        as_text = os.fspath(path).endswith(".pbtxt")
        with replacing(path) as file:
            file.write(
                text_format.MessageToBytes(graph_def)
                if as_text
                else graph_def.SerializeToString(deterministic=True)
            )

    def __repr__(self) -> str:
        return f"<Graph of {len(self._nodes)} nodes>"


class GraphVariable(GraphTensor):
    """A graph's variable. An op that takes it reads it before the run's updates, unless it depends on them.

    Its methods make nodes, which act when a run needs them. A run's updates on a device take effect
    together or not at all.
    """

    __slots__ = ()

    @property
    def initializer(self) -> Operation:
        """The operation that assigns the initial value. A session runs it by itself before the first use."""
        return self.graph._operation(self._edge[0].initializer)  # type: ignore[no-any-return]

    def read(self) -> GraphTensor:
        """The value as a tensor of its own."""
        return self._node("Identity", "read")

    def assign(self, value: Any) -> GraphTensor:
        """A tensor that replaces the value when it is run, and is the new value."""
        return self._node("Assign", "assign", self._operand(value))

    def assign_add(self, amount: Any) -> GraphTensor:
        """A tensor that adds `amount` when it is run, and is the new value."""
        return self._node("AssignAdd", "assign_add", self._operand(amount))

    def assign_sub(self, amount: Any) -> GraphTensor:
        """A tensor that subtracts `amount` when it is run, and is the new value."""
        return self._node("AssignSub", "assign_sub", self._operand(amount))

    def _node(self, type: str, name: str, *operands: Any) -> GraphTensor:
        return self.graph._build(type, f"{self.op.name}/{name}", self, *operands)  # type: ignore[no-any-return]

    def _operand(self, value: Any) -> Any:
        """`value` cast and broadcast to the variable's spec, as NumPy's `+=` would."""
        if type(value) in (bool, int, float, complex) and np.result_type(self.dtype, value) == self.dtype:
            value = host_array(value, self.dtype)
        tensor: Any = value.read() if isinstance(value, GraphVariable) else self.graph.asarray(value)
        if tensor.dtype is not None and not np.can_cast(tensor.dtype, self.dtype, "same_kind"):
            raise InvalidTypeError(
                f"the variable {self.op.name!r} is {self.dtype}, so cannot take {tensor.dtype}"
            )
        tensor = tensor.astype(self.dtype, copy=False)
        if not is_concrete(self._spec) or tensor.shape == self.shape:
            return tensor
        return broadcast_to(tensor, self.shape)


def _on_host(value: Any) -> Any:
    return host_array(value._to_host() if isinstance(value, Operand) else value)
