"""A graph's nodes, and the order in which to visit them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias, TypeVar

from actorflow._ops.table import Attrs, Op
from actorflow._plan.program import Constant, Origin, Value
from actorflow._proto import NodeDef
from actorflow._tf import registry
from actorflow.errors import InvalidArgumentError

Edge: TypeAlias = "tuple[Node, int]"
_T = TypeVar("_T", bound=Hashable)

MERGES = ("Merge", "RefMerge")
NEXT_ITERATIONS = ("NextIteration", "RefNextIteration")
PLACEHOLDERS = ("Placeholder", "PlaceholderV2")
VARIABLES = ("Variable", "VariableV2", "VarHandleOp")
INITIALIZES = "_actorflow_initializes"
"""The attr that marks the assignment which gives a variable its first value unasked."""

_NAMED_IN_A_CYCLE = 8


@dataclass(eq=False, repr=False, slots=True)
class Node:
    """One op of a graph or function: of a TensorFlow type, or else of the op table."""

    name: str
    type: str
    inputs: list[Edge] = field(default_factory=list)
    controls: list[Node] = field(default_factory=list)
    device: str = ""

    op_type: registry.OpType | None = None
    """None for an op of the table, and for a type that is not known."""
    attrs: Mapping[str, Any] = field(default_factory=dict)
    definition: NodeDef | None = None
    """Only its op and attrs count. A constant made from an array has none."""
    constant: Constant | None = None
    is_anchored: bool = False
    """It holds the recipe of a resource, or is a kernel that takes one, and so never changes its device."""

    op: Op | None = None
    operands: tuple[Any, ...] = ()
    """The op's scalars and literals, with None wherever the next input goes."""
    settings: Attrs = ()
    has_parts: bool = False
    """The op gives a tuple, whose parts are the outputs."""

    known: list[Value] | None = None
    """What can be said of the outputs before any run. Found when first asked for."""
    initializer: Node | None = None
    operation: Any = None

    @classmethod
    def define(cls, name: str, definition: NodeDef, device: str) -> Node:
        """A node of a TensorFlow type, as yet without inputs."""
        op_type = registry.find(definition.op)
        attrs = {} if op_type is None else op_type.signature.read(definition)
        return cls(name, definition.op, [], [], device, op_type, attrs, definition)

    @property
    def origin(self) -> Origin:
        return Origin(self.name, self.type)

    def dtypes(self) -> list[Any] | None:
        """The dtype of each output, or None if the type is not known."""
        if self.op_type is not None:
            return self.op_type.signature.output_dtypes(self.attrs)
        return None if self.op is None or self.known is None else [value.spec.dtype for value in self.known]

    def is_back_edge(self, source: Node) -> bool:
        return source.type in NEXT_ITERATIONS and self.type in MERGES

    def predecessors(self) -> list[Node]:
        """The nodes that come before this one in a round of their loop."""
        return [source for source, _ in self.inputs if not self.is_back_edge(source)] + self.controls

    def __str__(self) -> str:
        return str(self.origin)


def edge_name(edge: Edge) -> str:
    return f"{edge[0].name}:{edge[1]}"


def split_name(text: str) -> tuple[str, int | None]:
    """A node's name and, if `text` ends in a colon and a number, an output's index."""
    name, colon, tail = text.rpartition(":")
    return (
        (name, int(tail)) if colon and tail.isascii() and tail.isdigit() and len(tail) < 10 else (text, None)
    )


def in_order(roots: Iterable[_T], before: Callable[[_T], Iterable[_T]]) -> list[_T]:
    """`roots` and all that comes `before` them, each after its own predecessors.

    `roots` may grow meanwhile. A cycle is an `InvalidArgumentError` that names its members.
    """
    ordered: list[_T] = []
    finished: dict[_T, bool] = {}
    for root in roots:
        if root in finished:
            continue
        finished[root] = False
        path = [(root, iter(before(root)))]
        while path:
            item, remaining = path[-1]
            for earlier in remaining:
                if earlier not in finished:
                    finished[earlier] = False
                    path.append((earlier, iter(before(earlier))))
                    break
                if not finished[earlier]:
                    members = [member for member, _ in path]
                    cycle = members[members.index(earlier) :][:_NAMED_IN_A_CYCLE]
                    raise InvalidArgumentError(f"the graph has a cycle through {', '.join(map(str, cycle))}")
            else:
                finished[item] = True
                ordered.append(item)
                path.pop()
    return ordered
