"""Turns a GraphDef into nodes, and refuses one that is malformed."""

from __future__ import annotations

import contextlib
import itertools
import math
from typing import Any

from actorflow._graph.library import Library
from actorflow._graph.node import INITIALIZES, VARIABLES, Node, in_order, split_name
from actorflow._graph.schedule import ENTERS
from actorflow._invalid import as_ours
from actorflow._proto import GraphDef, NodeDef, coerce
from actorflow._proto.values import declared_shape
from actorflow._tf.reading import read_graph_def
from actorflow.errors import ActorflowError, InvalidArgumentError, ResourceExhaustedError

MAX_ELEMENTS = 2**31
"""The most that a GraphDef's constants may declare together. No file can spell out more."""

_FIRST_WITH_SCALAR_PLACEHOLDERS = 22  # before this producer version, an empty shape meant any shape


def own_graph_def(given: Any) -> GraphDef:
    """A GraphDef that nobody else holds, from a message or from bytes in either format."""
    if isinstance(given, bytes | bytearray | memoryview):
        return read_graph_def(bytes(given))
    graph_def = GraphDef()
    graph_def.CopyFrom(coerce(GraphDef, given))
    return graph_def


def import_nodes(graph_def: GraphDef, prefix: str, library: Library) -> list[Node]:
    """The nodes of `graph_def`, which they take over. `prefix` is put before each name."""
    in_functions = (node for function in graph_def.library.function for node in function.node_def)
    if (count := sum(map(_declared_elements, itertools.chain(graph_def.node, in_functions)))) > MAX_ELEMENTS:
        raise ResourceExhaustedError(
            f"the graph's constants declare {count:,} elements in all; the limit is {MAX_ELEMENTS:,}"
        )
    nodes: dict[str, Node] = {}
    for definition in graph_def.node:
        name = definition.name
        if not name or ":" in name or name.startswith("^"):
            raise InvalidArgumentError(f"{name!r} cannot be the name of a node")
        if name in nodes:
            raise InvalidArgumentError(f"two nodes are called {name!r}")
        _update(definition, graph_def.versions.producer, prefix)
        nodes[name] = library.node(prefix + name, definition, definition.device)
    for node in nodes.values():
        _link(node, nodes)
    in_order(nodes.values(), Node.predecessors)
    return list(nodes.values())


def _declared_elements(definition: NodeDef) -> int:
    if definition.op != "Const" or "value" not in definition.attr:
        return 0
    try:
        return math.prod(declared_shape(definition.attr["value"].tensor))
    except ActorflowError as error:
        raise as_ours(error, f"node {definition.name!r}") from None


def _update(definition: NodeDef, producer: int, prefix: str) -> None:
    if definition.op == "Placeholder" and producer < _FIRST_WITH_SCALAR_PLACEHOLDERS:
        if "shape" in definition.attr and not definition.attr["shape"].shape.dim:
            definition.attr["shape"].shape.unknown_rank = True
    elif prefix and definition.op in ENTERS:
        definition.attr["frame_name"].s = prefix.encode() + definition.attr["frame_name"].s
    elif definition.op in VARIABLES and (shared := definition.attr.get("shared_name")) is not None:
        # TensorFlow 2 gives a variable its own name to share. Two copies of a model must not share theirs.
        shared.s = (prefix.encode() if shared.s == definition.name.encode() else b"") + shared.s
    if prefix and "_class" in definition.attr:  # names the nodes to share a device with
        groups = definition.attr["_class"].list.s
        groups[:] = [group.replace(b"loc:@", b"loc:@" + prefix.encode(), 1) for group in groups]


def _link(node: Node, nodes: dict[str, Node]) -> None:
    assert node.definition is not None
    for text in node.definition.input:
        name, index = split_name(text.removeprefix("^"))
        source = nodes.get(name)
        if source is None:
            raise InvalidArgumentError(f"{node} has the input {text!r}, but there is no node called {name!r}")
        if text.startswith("^"):
            node.controls.append(source)
            continue
        if index and (count := _output_count(source)) is not None and index >= count:
            raise InvalidArgumentError(f"{node} has the input {text!r}, but {source} has {count} outputs")
        node.inputs.append((source, index or 0))
    if node.inputs and INITIALIZES in node.definition.attr:
        node.inputs[0][0].initializer = node


def _output_count(node: Node) -> int | None:
    with contextlib.suppress(ActorflowError):  # a wrong attr matters only to a run that needs the node
        if node.op_type is not None:
            return sum(arg.length(node.attrs) for arg in node.op_type.signature.outputs)
    return None
