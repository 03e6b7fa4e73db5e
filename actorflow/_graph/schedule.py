"""Which nodes a run needs, in what order, and which of them form loops."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import TypeAlias

from actorflow._graph.node import MERGES, PLACEHOLDERS, Edge, Node, in_order
from actorflow.errors import InvalidArgumentError, ResourceExhaustedError, UnimplementedError

MAX_LOOP_DEPTH = 10
"""How deep loops may nest."""

ENTERS = ("Enter", "RefEnter")
EXITS = ("Exit", "RefExit")
_UPDATE = re.compile(r"(Resource)?(Assign|Apply|CountUpTo|StridedSliceAssign|Scatter(?!Nd$|NdNon))")


@dataclass(eq=False, repr=False)
class Frame:
    """A loop of TensorFlow 1. Its `enters` run before it, and its `exits` are among its own units."""

    name: str
    parent: Frame | None
    depth: int = 0
    units: list[Unit] = field(default_factory=list)
    enters: list[Node] = field(default_factory=list)
    exits: list[Node] = field(default_factory=list)
    merges: list[Node] = field(default_factory=list)
    """One for each loop variable. They are not among the units."""
    conditions: list[Node] = field(default_factory=list)

    def __str__(self) -> str:
        return f"the loop {self.name!r}" if self.parent else "no loop"


Unit: TypeAlias = Node | Frame


def nodes_in(units: Iterable[Unit]) -> list[Node]:
    """The nodes among `units` and inside their loops."""
    nodes: list[Node] = []
    for unit in units:
        nodes += [*unit.merges, *nodes_in(unit.units)] if isinstance(unit, Frame) else [unit]
    return nodes


def is_update(unit: Unit) -> bool:
    return isinstance(unit, Node) and _UPDATE.match(unit.type) is not None


class Schedule:
    """The ancestors of `roots`, with the edges in `fed` cut."""

    def __init__(self, roots: Iterable[Node], fed: Collection[Edge]) -> None:
        self._fed = fed
        self._roots = [root for root in roots if not self._is_satisfied(root)]
        self._sources: dict[Node, list[Node]] = {}
        self._home: dict[Node, Frame] = {}
        self.nodes = in_order(self._roots, self._discover)
        self.awaited = {control for node in self.nodes for control in node.controls}
        """The nodes whose results a control edge asks for."""
        self._top = Frame("", None)
        has_loops = any(node.type in ENTERS or node.type in EXITS for node in self.nodes)
        self.units: list[Unit] = self._nest() if has_loops else list(self.nodes)
        if any(map(is_update, self.units)):
            self._put_updates_last()

    def _is_satisfied(self, node: Node) -> bool:
        return node.type in PLACEHOLDERS and (node, 0) in self._fed

    def _discover(self, node: Node) -> list[Node]:
        sources: list[Node] = []
        for edge in node.inputs:
            if edge not in self._fed:
                (self._roots if node.is_back_edge(edge[0]) else sources).append(edge[0])
        sources += [control for control in node.controls if not self._is_satisfied(control)]
        self._sources[node] = sources
        return sources

    def is_in_a_loop(self, node: Node) -> bool:
        """Whether the node has a value in each round, and none afterwards."""
        home = self._home.get(node, self._top)
        return node.type in ENTERS or (home.parent if node.type in EXITS else home) is not self._top

    def predecessors(self, unit: Unit, frame: Frame | None = None) -> list[Unit]:
        """The units of the same frame, by default the outermost, that must come before `unit`."""
        if isinstance(unit, Frame):
            return list(unit.enters)
        frame = frame or self._top
        found: list[Unit] = []
        for source in self._sources[unit]:
            home = self._home.get(source, self._top)
            if home is frame:
                found.append(source)
            elif home.parent is frame:
                found.append(home)
        return found

    def _put_updates_last(self) -> None:
        """A node that does not depend on a variable's update then reads the value from before it."""
        rank: dict[Unit, int] = {}
        for unit in self.units:
            after = max([rank[other] + is_update(other) for other in self.predecessors(unit)], default=0)
            rank[unit] = after + is_update(unit)
        self.units.sort(key=rank.__getitem__)

    def _nest(self) -> list[Unit]:
        frames: dict[tuple[Frame, str], Frame] = {}
        members: dict[Frame, list[Unit]] = {self._top: []}
        leads_to: dict[Node, Frame] = {}  # the frame in which a node's outputs are seen
        for node in self.nodes:
            home = self._home[node] = leads_to[node] = self._home_of(node, leads_to)
            members[home].append(node)
            if node.type in ENTERS:
                key = (home, node.attrs["frame_name"])
                if key not in frames:
                    if home.depth >= MAX_LOOP_DEPTH:
                        raise ResourceExhaustedError(f"loops nest more than {MAX_LOOP_DEPTH} deep")
                    frames[key] = Frame(key[1], home, home.depth + 1)
                    members[home].append(frames[key])
                    members[frames[key]] = []
                leads_to[node] = frames[key]
                frames[key].enters.append(node)
            elif node.type in EXITS:
                if home.parent is None:
                    raise InvalidArgumentError(f"{node} is in no loop")
                leads_to[node] = home.parent
                home.exits.append(node)
            elif node.type == "LoopCond":
                home.conditions.append(node)
            elif node.type in MERGES and any(
                source.type in ENTERS and not source.attrs["is_constant"] for source, _ in node.inputs
            ):
                home.merges.append(node)
        for frame, units in members.items():
            self._order(frame, units)
        return self._top.units

    def _home_of(self, node: Node, leads_to: dict[Node, Frame]) -> Frame:
        homes = {leads_to[source] for source in self._sources[node]}
        if not homes or any(edge in self._fed for edge in node.inputs):
            homes.add(self._top)
        if len(homes) > 1:
            raise InvalidArgumentError(
                f"{node} has inputs from {' and from '.join(sorted(map(str, homes)))}; "
                "a tensor reaches a loop only through Enter, and none inside a loop can be fed"
            )
        return homes.pop()

    def _order(self, frame: Frame, units: list[Unit]) -> None:
        merges = set(frame.merges)
        ordered = in_order(units, lambda unit: self.predecessors(unit, frame))
        frame.units = [unit for unit in ordered if unit not in merges]
        if frame.parent is None:
            return
        if len(frame.conditions) != 1:
            raise UnimplementedError(f"{frame} has {len(frame.conditions)} LoopCond nodes; it needs just one")
        for merge in frame.merges:
            following = [source for source, _ in merge.inputs if merge.is_back_edge(source)]
            if len(merge.inputs) != 2 or len(following) != 1 or self._home.get(following[0]) is not frame:
                raise UnimplementedError(f"{merge} must join one Enter and one NextIteration of {frame}")
