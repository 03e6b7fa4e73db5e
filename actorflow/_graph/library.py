"""A graph's functions, and their bodies as nodes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from actorflow._graph.node import Edge, Node
from actorflow._graph.schedule import Schedule
from actorflow._proto import FunctionDef, FunctionDefLibrary, NameAttrList, NodeDef
from actorflow._proto.values import attr_from_proto, dtype_from_proto
from actorflow._tf import registry
from actorflow._tf.signature import spans
from actorflow.errors import InvalidArgumentError, ResourceExhaustedError, UnimplementedError

MAX_CALL_DEPTH = 48
"""How deep calls, `If` and `While` may nest."""
MAX_INLINED_NODES = 2_000_000
"""The most nodes that the functions of one run may expand to."""


@dataclass(frozen=True, eq=False)
class Body:
    """A function with its attrs filled in."""

    arguments: list[Edge]
    results: list[Edge]
    schedule: Schedule


class Library:
    def __init__(self) -> None:
        self.definitions: dict[str, FunctionDef] = {}
        self._bodies: dict[bytes, Body] = {}

    def extended(self, library: FunctionDefLibrary) -> Library:
        """A library with these functions too. This one is left as it is."""
        result = Library()
        result.definitions = dict(self.definitions)
        for function in library.function:
            name = function.signature.name
            if result.definitions.setdefault(name, function) != function:
                raise InvalidArgumentError(f"the graph has a different function called {name!r} already")
        return result

    def node(self, name: str, definition: NodeDef, device: str) -> Node:
        """A node without inputs. One whose type is the name of a function calls that."""
        node = Node.define(name, definition, device)
        if node.op_type is None and (function := self.definitions.get(definition.op)):
            node.op_type = registry.require("StatefulPartitionedCall")
            called = NameAttrList(name=definition.op, attr=definition.attr)
            attrs = _function_attrs(function, called)
            node.attrs = {
                "f": called,
                "Tin": [dtype for arg in function.signature.input_arg for dtype in _dtypes(arg, attrs)],
                "Tout": [dtype for arg in function.signature.output_arg for dtype in _dtypes(arg, attrs)],
            }
        return node

    def body(self, called: NameAttrList) -> Body:
        key = called.SerializeToString(deterministic=True)
        if key not in self._bodies:
            if called.name not in self.definitions:
                raise InvalidArgumentError(f"the function {called.name!r} is not in the graph's library")
            try:
                self._bodies[key] = self._instantiate(self.definitions[called.name], called)
            except LookupError as error:
                raise InvalidArgumentError(
                    f"the function {called.name!r} refers to something that it lacks: {error}"
                ) from None
        return self._bodies[key]

    def _instantiate(self, function: FunctionDef, called: NameAttrList) -> Body:
        attrs = _function_attrs(function, called)
        arguments: dict[str, list[Edge]] = {}
        for arg in function.signature.input_arg:
            source = Node(arg.name, "Placeholder")
            arguments[arg.name] = [(source, index) for index in range(len(_dtypes(arg, attrs)))]
        nodes = {each.name: self.node(each.name, _filled(each, attrs), "") for each in function.node_def}

        def edges(text: str) -> list[Edge]:
            name, *rest = text.split(":")
            if name in arguments:
                found = arguments[name]
            else:
                found = [(nodes[name], index) for index in self._span(nodes[name], rest.pop(0))]
            return [found[int(rest[0])]] if rest and rest[0].isdecimal() and len(found) > 1 else found

        for each in function.node_def:
            for text in each.input:
                if not text.startswith("^"):
                    nodes[each.name].inputs += edges(text)
                elif text[1:] not in arguments:
                    nodes[each.name].controls.append(nodes[text[1:]])
        returned = dict(function.ret)
        results = [edge for arg in function.signature.output_arg for edge in edges(returned[arg.name])]
        effects = [nodes[name] for _, name in sorted(function.control_ret.items())]
        fed = [edge for group in arguments.values() for edge in group]
        cut = set(fed)
        schedule = Schedule([*effects, *[edge[0] for edge in results if edge not in cut]], cut)
        schedule.awaited.update(effects)
        return Body(fed, results, schedule)

    def _span(self, node: Node, output: str) -> range:
        if node.op_type is None:
            return range(1)  # the run is refused before it matters
        if node.type == node.op_type.name:
            return spans(node.op_type.signature.outputs, node.attrs)[output]
        function, start = self.definitions[node.type], 0
        attrs = _function_attrs(function, node.attrs["f"])
        for arg in function.signature.output_arg:
            span = range(start, start := start + len(_dtypes(arg, attrs)))
            if arg.name == output:
                return span
        raise KeyError(output)

    def unsupported(self, nodes: Iterable[Node]) -> list[str]:
        """What keeps `nodes`, and the functions that they call, from running. Raises past the limits."""
        reasons: set[str] = set()
        sizes: dict[Body, int] = {}

        def inlined_size(nodes: Iterable[Node], callers: tuple[Body, ...]) -> int:
            size = 0
            for node in nodes:
                if reason := _refusal(node):
                    reasons.add(reason)
                    continue
                for called in _called_by(node):
                    body = self.body(called)
                    if body in callers:
                        raise UnimplementedError(f"the function {called.name!r} calls itself")
                    if len(callers) >= MAX_CALL_DEPTH:
                        raise ResourceExhaustedError(f"function calls nest more than {MAX_CALL_DEPTH} deep")
                    if body not in sizes:
                        inner = body.schedule.nodes
                        sizes[body] = len(inner) + inlined_size(inner, (*callers, body))
                    size += sizes[body]
            return size

        if (size := inlined_size(nodes, ())) > MAX_INLINED_NODES:
            raise ResourceExhaustedError(
                f"the functions expand to {size:,} nodes; the limit is {MAX_INLINED_NODES:,}"
            )
        return sorted(reasons)


def _refusal(node: Node) -> str | None:
    calls_directly = node.op_type is not None and node.op_type.name != node.type
    return None if node.definition is None or calls_directly else registry.refusal(node.definition)


def _called_by(node: Node) -> list[NameAttrList]:
    if node.op_type is None or node.op_type.function is not None:
        return []
    called: list[NameAttrList] = []
    for name, attr in node.op_type.signature.attrs.items():
        if attr.kind in ("func", "list(func)"):
            called += [node.attrs[name]] if attr.kind == "func" else node.attrs[name]
    return called


def _function_attrs(function: FunctionDef, called: NameAttrList) -> dict[str, Any]:
    declared = function.signature.attr
    return {attr.name: attr.default_value for attr in declared if attr.HasField("default_value")} | dict(
        called.attr
    )


def _dtypes(arg: Any, attrs: Mapping[str, Any]) -> list[Any]:
    def attr(name: str) -> Any:
        if name not in attrs:
            raise InvalidArgumentError(f"a function's argument {arg.name!r} needs the attr {name}")
        return attr_from_proto(attrs[name])

    if arg.type_list_attr:
        return list(attr(arg.type_list_attr))
    dtype = attr(arg.type_attr) if arg.type_attr else dtype_from_proto(arg.type)
    return [dtype] * min(attr(arg.number_attr), MAX_INLINED_NODES) if arg.number_attr else [dtype]


def _filled(definition: NodeDef, attrs: Mapping[str, Any]) -> NodeDef:
    """`definition` with the function's attrs in place of its placeholders."""
    if not attrs:
        return definition
    filled = NodeDef()
    filled.CopyFrom(definition)
    pending = list(filled.attr.values())
    while pending:
        value = pending.pop()
        if value.placeholder:
            value.CopyFrom(attrs[value.placeholder])
        else:
            pending += [inner for called in (value.func, *value.list.func) for inner in called.attr.values()]
    return filled
