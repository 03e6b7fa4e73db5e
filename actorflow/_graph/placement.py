"""Which device runs each needed node, and how the nodes are cut into programs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from actorflow._engine.lane import Lane
from actorflow._graph.node import PLACEHOLDERS, VARIABLES, Node
from actorflow._graph.schedule import Frame, Schedule, Unit, is_update, nodes_in
from actorflow._invalid import as_ours
from actorflow._proto.values import RESOURCE, VARIANT, OpaqueType
from actorflow.errors import InvalidArgumentError, UnimplementedError


@dataclass(eq=False)
class Group:
    """Units that one device runs in one go. A lane of None is any device."""

    lane: Lane | None
    units: list[Unit] = field(default_factory=list)
    after: dict[Group, None] = field(default_factory=dict)
    """The groups that must finish first, whether or not a tensor comes from them."""

    def nodes(self) -> list[Node]:
        return nodes_in(self.units)


class Placer:
    """`lane_of` finds the device for a name. `home_of` tells where a session keeps a variable."""

    def __init__(
        self, lane_of: Callable[[str | None], Lane], home_of: Callable[[Node], Lane], is_soft: bool
    ) -> None:
        self._lane_of, self._home_of, self._is_soft = lane_of, home_of, is_soft

    def groups(self, schedule: Schedule) -> list[Group]:
        """The schedule's units in groups, each after those that it needs."""
        asked = {unit: lane for unit in schedule.units if (lane := self._asked_by(unit))}
        if all(lane is self._lane_of(None) for lane in asked.values()):
            return [Group(self._lane_of(None) if asked else None, schedule.units)]
        before = {unit: schedule.predecessors(unit) for unit in schedule.units}
        lanes = self._spread(before, asked)
        if len(set(lanes.values())) == 1:
            return [Group(lanes[schedule.units[0]], schedule.units)]
        return _cut(before, lanes)

    def _asked_by(self, unit: Unit) -> Lane | None:
        if isinstance(unit, Frame):
            lanes = list({lane: None for node in nodes_in([unit]) if (lane := self._asked_by(node))})
            if len(lanes) > 1 and not self._is_soft:
                raise UnimplementedError(
                    f"{unit} asks for {' and '.join(lane.name for lane in lanes)}, but a loop runs on one "
                    "device; set allow_soft_placement to have it run on the first"
                )
            return lanes[0] if lanes else None
        if unit.type in VARIABLES:
            return self._home_of(unit)
        try:
            return self._lane_of(unit.device or None) if unit.device or unit.is_anchored else None
        except InvalidArgumentError as error:
            raise as_ours(error, f"{unit} asks for a device") from None

    def _spread(self, before: dict[Unit, list[Unit]], asked: dict[Unit, Lane]) -> dict[Unit, Lane]:
        """A unit that asks for no device follows its first placed input. A source follows a consumer."""
        default, leaders = self._lane_of(None), _leaders(list(before))
        chosen: dict[Unit, Lane] = {}
        for unit, lane in asked.items():
            chosen.setdefault(leaders[unit], lane)
        lanes: dict[Unit, Lane] = {}
        for unit, sources in before.items():
            if unit in asked or not _is_source(unit, before):
                inherited = next((lanes[source] for source in sources if source in lanes), default)
                lanes[unit] = chosen.setdefault(leaders[unit], inherited)
        for unit, sources in reversed(before.items()):
            lane = lanes.setdefault(unit, default)
            lanes.update({source: lane for source in sources if source not in lanes})
        return lanes


def _leaders(units: list[Unit]) -> dict[Unit, Unit]:
    """For each unit, one of those that share a variable, tensor array or list with it, and so a device."""
    frames = {node: unit for unit in units if isinstance(unit, Frame) for node in unit.exits}
    leaders = {unit: unit for unit in units}

    def leader(unit: Unit) -> Unit:
        while leaders[unit] is not unit:
            leaders[unit] = leaders[leaders[unit]]
            unit = leaders[unit]
        return unit

    for unit in units:
        edges = [(enter, 0) for enter in unit.enters] if isinstance(unit, Frame) else unit.inputs
        for position, (node, index) in enumerate(edges):
            source = frames.get(node, node)
            if source in leaders and ((position == 0 and is_update(unit)) or _is_handle(node, index)):
                leaders[leader(unit)] = leader(source)
    return {unit: leader(unit) for unit in units}


def _is_handle(node: Node, index: int) -> bool:
    dtype = (node.dtypes() or [])[index : index + 1]
    return any(isinstance(each, OpaqueType) and each in (RESOURCE, VARIANT) for each in dtype)


def _is_source(unit: Unit, before: dict[Unit, list[Unit]]) -> bool:
    """Whether the unit is there from the start, with no work to do."""
    return isinstance(unit, Node) and not before[unit] and unit.type in ("Const", *PLACEHOLDERS, *VARIABLES)


def _cut(before: dict[Unit, list[Unit]], lanes: dict[Unit, Lane]) -> list[Group]:
    # A group ends as soon as it has something for another device, so that the two then work side by side.
    sent = {
        source for unit, sources in before.items() for source in sources if lanes[source] is not lanes[unit]
    }
    groups: dict[tuple[int, int], Group] = {}
    stages: dict[Unit, int] = {}
    group_of: dict[Unit, Group] = {}
    ordered: set[Unit] = set()  # the units that stand for more than their values
    for unit, sources in before.items():
        later = [stages[source] + (source in sent) for source in sources]
        stage = stages[unit] = -1 if _is_source(unit, before) else max([0, *later])
        group = group_of[unit] = groups.setdefault((stage, lanes[unit].index), Group(lanes[unit]))
        group.units.append(unit)
        controls = unit.controls if isinstance(unit, Node) else []
        if (
            controls
            or not ordered.isdisjoint(sources)
            or isinstance(unit, Frame)
            or "TensorArray" in unit.type
        ):
            ordered.add(unit)
        for source in sources:
            if group_of[source] is not group and stages[source] >= 0 and (controls or source in ordered):
                group.after[group_of[source]] = None
    return [groups[key] for key in sorted(groups)]
