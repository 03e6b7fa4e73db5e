"""Which device runs each needed node, and how the nodes are cut into programs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from actorflow._engine.lane import Lane
from actorflow._graph.node import PLACEHOLDERS, VARIABLES, Node
from actorflow._graph.schedule import Frame, Schedule, Unit, is_update, nodes_in
from actorflow._invalid import as_ours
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
        if len(set(asked.values())) <= 1:
            return [Group(next(iter(asked.values()), None), schedule.units)]
        before = {unit: schedule.predecessors(unit) for unit in schedule.units}
        return _cut(before, self._spread(before, asked))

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
            return self._lane_of(unit.device) if unit.device else None
        except InvalidArgumentError as error:
            raise as_ours(error, f"{unit} asks for a device") from None

    def _spread(self, before: dict[Unit, list[Unit]], asked: dict[Unit, Lane]) -> dict[Unit, Lane]:
        """A unit that asks for no device follows its first input that has one, or else a consumer."""
        lanes: dict[Unit, Lane] = {}
        for unit, sources in before.items():
            inherited = next((lanes[source] for source in sources if source in lanes), None)
            if lane := (inherited or asked.get(unit) if is_update(unit) else asked.get(unit, inherited)):
                lanes[unit] = lane
        for unit, sources in reversed(before.items()):
            lane = lanes.setdefault(unit, self._lane_of(None))
            lanes.update({source: lane for source in sources if source not in lanes})
        return lanes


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
