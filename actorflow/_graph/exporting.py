"""Writes nodes as a GraphDef that TensorFlow imports."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterable

from actorflow._graph.inference import spec_at
from actorflow._graph.library import Library
from actorflow._graph.node import Edge, Node
from actorflow._ops.spec import AnySpec, Parts
from actorflow._proto import GraphDef, NodeDef
from actorflow._proto.values import attr_to_proto
from actorflow._tf.export import Value, export_op
from actorflow.errors import UnimplementedError

PRODUCER = 1087
"""The GraphDef version of a graph that was built here."""


def input_name(edge: Edge) -> str:
    return f"{edge[0].name}:{edge[1]}" if edge[1] else edge[0].name


def to_graph_def(nodes: Iterable[Node], library: Library, producers: Iterable[int]) -> GraphDef:
    """`producers` are the versions of what was imported. The oldest counts, since op types get retired."""
    nodes = list(nodes)
    graph_def = GraphDef(versions={"producer": min([PRODUCER, *producers])})
    names = {node.name for node in nodes}
    for node in nodes:
        graph_def.node.extend(node_defs(node, names))
    for function in library.definitions.values():
        graph_def.library.function.append(function)
    return graph_def


def node_defs(node: Node, taken: Collection[str]) -> list[NodeDef]:
    """What stands for `node`. The last has its name, and the others have none of the names `taken`."""
    if node.is_anchored:
        raise UnimplementedError(f"cannot export {node.name!r}: a GraphDef cannot hold a resource")
    if node.op is not None:
        definitions = _of_table_op(node, taken)
    else:
        definitions = [NodeDef()]
        if node.definition is not None:
            definitions[0].CopyFrom(node.definition)
        else:
            assert node.constant is not None
            array = node.constant.array
            attrs = {"dtype": attr_to_proto(array.dtype, "type"), "value": attr_to_proto(array, "tensor")}
            definitions = [NodeDef(op="Const", attr=attrs)]
        definitions[0].name = node.name
        definitions[0].input[:] = map(input_name, node.inputs)
    for definition in definitions:
        definition.device = node.device
        definition.input.extend(f"^{control.name}" for control in node.controls)
    return definitions


def _of_table_op(node: Node, taken: Collection[str]) -> list[NodeDef]:
    assert node.op is not None and node.known is not None

    def unique(name: str) -> str:
        numbered = (f"{name}_{number}" for number in itertools.count(1))
        return next(each for each in itertools.chain([name], numbered) if each not in taken)

    inputs = (Value(input_name(edge), spec_at(*edge)) for edge in node.inputs)
    operands = [next(inputs) if operand is None else operand for operand in node.operands]
    specs = [value.spec for value in node.known]
    result: AnySpec = Parts(tuple(specs)) if node.has_parts else specs[0]  # type: ignore[arg-type]
    return export_op(node.name, node.op, operands, node.settings, result, unique)
