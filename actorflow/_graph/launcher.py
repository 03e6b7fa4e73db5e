"""Hands a plan's segments to the engine, and keeps a session's variables.

Each segment is one op. The engine orders it after its inputs, wherever they are computed, so a whole run
is submitted at once, without waiting for a result.
"""

from __future__ import annotations

import functools
import threading
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from actorflow._eager.session import EagerSession
from actorflow._engine.lane import Lane, Route, Value
from actorflow._graph.node import Node
from actorflow._graph.options import Settings
from actorflow._graph.planner import Plan, Segment
from actorflow._graph.resources import TurnTaking
from actorflow._graph.tracing.variables import variable_key
from actorflow._invalid import as_ours
from actorflow._ops.plan import ABSENT, BUNDLE, INSTRUMENT, RUN, TAIL, is_absent
from actorflow._ops.spec import UNKNOWN, Array, Parts, Spec
from actorflow._ops.table import PART, Attrs, Op
from actorflow._plan.executable import Executable, Mode, is_brief
from actorflow._plan.instruments import claim_dumps, listing
from actorflow._plan.program import Constant
from actorflow._wire.parcels import INLINE_BYTES
from actorflow._wire.protocol import OUTCOME, Definition
from actorflow.errors import InvalidArgumentError

Launched: TypeAlias = list[tuple[Segment, Value, Value | None]]
"""Each segment with its op, and with what to wait for unless a later segment stands for it."""

_UNCOUNTED_BYTES = 4096  # the queue's limit on ops bounds this much data well enough
# Taking a tuple apart is the same small job whatever is in it, and these specs let the actor know that.
_SOME_ARRAY = Spec(ABSENT.dtype, ABSENT.shape)


class _Stored:
    """A constant on a device, for as long as some segment needs it."""

    __slots__ = ("__weakref__", "value")

    def __init__(self, value: Value) -> None:
        self.value = value


class _Loaded:
    """What one device has of one segment."""

    __slots__ = ("bundle", "fed_bytes", "routes", "stored", "written_bytes")

    def __init__(self, segment: Segment) -> None:
        self.fed_bytes = sum(_feed_sizes(segment))
        self.written_bytes = sum(_written_out(segment).values())
        self.bundle: Value | None = None
        self.stored: list[_Stored] = []
        self.routes: dict[Any, Route] = {}


class Launcher:
    def __init__(self, eager: EagerSession) -> None:
        self._eager, self._engine = eager, eager._engine
        self._stored: weakref.WeakValueDictionary[tuple[Lane, int], _Stored] = weakref.WeakValueDictionary()
        self._routes: dict[tuple[Any, ...], Route] = {}
        self._loading = threading.RLock()
        self._homes: dict[str, Lane] = {}
        self.values: dict[str, Value] = {}
        """Each variable's value after the runs submitted so far."""
        self._updating = threading.RLock()
        """Held while `values` are read and replaced, which makes a run's updates atomic."""

    def home_of(self, node: Node) -> Lane:
        """The device that keeps the variable. The first node to name it decides."""
        key = variable_key(node)
        if key not in self._homes:
            try:
                self._homes.setdefault(key, self._eager._lane(node.device or None))
            except InvalidArgumentError as error:
                raise as_ours(error, f"{node} asks for a device") from None
        return self._homes[key]

    def snapshot(self, keys: Iterable[str]) -> dict[str, Array]:
        """Those of these variables that have a value, all at one point in the order of runs. Waits."""
        with self._updating:
            values = dict(self.values)
        arrays = {key: self._engine.fetch(values[key]) for key in keys if key in values}
        return {key: array for key, array in arrays.items() if not is_absent(array)}

    def restore(self, arrays: Mapping[Node, Array]) -> None:
        """Replace variables' values, all at one point in the order of runs, once the devices have them."""
        fresh = {node: self._engine.put(self.home_of(node), array) for node, array in arrays.items()}
        for value in fresh.values():
            self._engine.fetch(value, OUTCOME)
            value.kind = value.kind.lane.kind(UNKNOWN)
        with self._updating:
            self.values |= {variable_key(node): value for node, value in fresh.items()}

    def launch(self, plan: Plan, anywhere: Lane, feeds: Sequence[Any], settings: Settings) -> Launched:
        """Submit a run. A large feed may be a value that is on a device already."""
        if not plan.cells:
            return self._launch(plan, anywhere, feeds, settings, {})
        with self._updating:
            updated: dict[str, Value] = {}
            launched = self._launch(plan, anywhere, feeds, settings, updated)
            self.values |= updated
        return launched

    def _launch(
        self, plan: Plan, anywhere: Lane, feeds: Sequence[Any], settings: Settings, updated: dict[str, Value]
    ) -> Launched:
        engine = self._engine
        launched: Launched = []
        exported: dict[tuple[Segment, int, Lane | None], Value] = {}
        for segment in plan.segments:
            lane = segment.lane or anywhere
            loaded = self.loaded(segment, lane, settings) or self.load(segment, lane, settings)
            route = loaded.routes[settings.form]
            instruction: list[Any] = [route.code, 0]
            inputs = []  # each must live until the op is queued
            for index in segment.feeds:
                feed = feeds[index]
                if type(feed) is not Value and feed.nbytes <= INLINE_BYTES:
                    instruction.append(feed.tobytes())
                else:
                    inputs.append(self._on(lane, feed) if type(feed) is Value else engine.put(lane, feed))
                    instruction.append(inputs[-1].id)
            if segment.reads or segment.imports:
                more = self._from_devices(segment, lane, exported, updated)
                inputs += more
                instruction += [value.id for value in more]
            if loaded.bundle is not None:
                instruction.append(loaded.bundle.id)
            if lane.last >= lane.attention:
                engine.admit(lane)
            result = lane.emit(instruction, route.kind)
            if loaded.written_bytes > _UNCOUNTED_BYTES:
                engine.charge(result, loaded.written_bytes)
            awaited = (
                self._hand_on(segment, result, settings, exported, updated) if segment.first_fetch else result
            )
            launched.append((segment, result, awaited))
            if settings.priority:
                engine.promote(awaited or result, settings.priority)
        return launched

    def _from_devices(
        self,
        segment: Segment,
        lane: Lane,
        exported: dict[tuple[Segment, int, Lane | None], Value],
        updated: dict[str, Value],
    ) -> list[Value]:
        """The segment's variables, and then what earlier segments hand to it."""
        states = [updated.get(cell.key) or self._value_of(cell.node) for cell in segment.reads]
        imports = [exported[source, index, lane] for source, index in segment.imports]
        return [self._on(lane, state) for state in states] + imports

    def _hand_on(
        self,
        segment: Segment,
        result: Value,
        settings: Settings,
        exported: dict[tuple[Segment, int, Lane | None], Value],
        updated: dict[str, Value],
    ) -> Value | None:
        """Take out the outputs that stay on the devices, and give what is left to fetch."""
        for index, target in segment.exports:  # now, or a send would wait behind this device's next op
            part = self._apply(PART, result, (index,))
            exported[segment, index, target] = self._on(target or result.kind.lane, part)
        for index, cell in enumerate(segment.writes):
            new = self._on(self.home_of(cell.node), self._apply(PART, result, (index,)))
            updated[cell.key] = self._either(new, updated.get(cell.key) or self._value_of(cell.node))
        if segment.exports and not (segment.fetches or settings.mode.reports):
            return None
        return self._apply(TAIL, result, (segment.first_fetch,))

    def loaded(self, segment: Segment, lane: Lane, settings: Settings) -> _Loaded | None:
        """What the device has of the segment, if its present actor has all that this run needs."""
        loaded: _Loaded | None = segment.loaded.get(lane)
        if loaded is None or settings.form not in loaded.routes:
            return None
        return loaded if loaded.bundle is None or loaded.bundle.id > lane.lost_through else None

    def load(self, segment: Segment, lane: Lane, settings: Settings) -> _Loaded:
        """Send the device the program, and those of its large constants that it lacks."""
        with self._loading:
            loaded: _Loaded = segment.loaded.get(lane) or _Loaded(segment)
            if segment.program.stored and (loaded.bundle is None or loaded.bundle.id <= lane.lost_through):
                loaded.stored = [self._store(constant, lane) for constant in segment.program.stored]
                values = [stored.value for stored in loaded.stored]
                specs = tuple(value.kind.spec for value in values)
                route = lane.define(Definition(BUNDLE, (), specs, Parts(specs)))  # type: ignore[arg-type]
                self._engine.admit(lane)
                loaded.bundle = lane.emit([route.code, 0, *[value.id for value in values]], route.kind)
            if settings.form not in loaded.routes:
                loaded.routes[settings.form] = _define(segment, lane, settings)
            segment.loaded[lane] = loaded
        return loaded

    def drop_failed_constants(self, plan: Plan) -> None:
        """Have the constants that found no room on a device sent again for the next run."""
        with self._loading:
            for segment in plan.segments:
                for lane, loaded in list(segment.loaded.items()):
                    if loaded.bundle is None or loaded.bundle.id not in lane.failures:
                        continue
                    del segment.loaded[lane]

    def listing(self, lane: Lane) -> str:
        """The largest tensors that a device holds, for an error message."""
        return str(self._ask(lane, listing).tobytes().decode())

    def dumps_left(self, lane: Lane, key: str) -> list[tuple[int, Array]]:
        """Each watch's number with its dump, from a run that failed on the device."""
        numbers, *arrays = self._ask(lane, functools.partial(claim_dumps, key=key))
        return list(zip(numbers.tolist(), arrays, strict=True))

    def _ask(self, lane: Lane, instrument: Callable[..., Any]) -> Any:
        route = lane.define(Definition(INSTRUMENT, (instrument,), (), UNKNOWN))
        self._engine.admit(lane)
        return self._engine.fetch(lane.emit([route.code, 0], route.kind))

    def _store(self, constant: Constant, lane: Lane) -> _Stored:
        stored = self._stored.get((lane, constant.serial))
        if stored is None or stored.value.id <= lane.lost_through or stored.value.id in lane.failures:
            stored = self._stored[lane, constant.serial] = _Stored(self._engine.put(lane, constant.array))
        return stored

    def _on(self, lane: Lane, value: Value) -> Value:
        return value if value.kind.lane is lane else self._engine.move(value, lane)

    def _apply(self, op: Op, whole: Value, attrs: Attrs) -> Value:
        lane = whole.kind.lane
        route = self._routes.get((op, attrs, lane))
        if route is None:
            definition = Definition(op, attrs, (_SOME_ARRAY,), UNKNOWN)
            route = self._routes[op, attrs, lane] = lane.define(definition)
        if lane.last >= lane.attention:
            self._engine.admit(lane)
        return lane.emit([route.code, 0, whole.id], route.kind)

    def _value_of(self, node: Node) -> Value:
        return self.values.get(variable_key(node)) or self._engine.put(self.home_of(node), ABSENT)

    def _either(self, new: Value, old: Value) -> Value:
        """`new`, unless that fails. Then the variable stays as it was."""
        kept = self._engine.either(new, old)
        kept.kind = kept.kind.lane.kind(UNKNOWN)
        return kept


def _feed_sizes(segment: Segment) -> list[int]:
    """Every run of a plan has feeds of the same shapes and dtypes."""
    return [value.spec.nbytes for value in segment.program.inputs[: len(segment.feeds)]]  # type: ignore[misc, union-attr]


def _written_out(segment: Segment) -> dict[int, int]:
    """The position and size of each feed that is small enough to travel inside the instruction."""
    return {position: size for position, size in enumerate(_feed_sizes(segment)) if size <= INLINE_BYTES}


def _define(segment: Segment, lane: Lane, settings: Settings) -> Route:
    program, written = segment.program, _written_out(segment)
    count = len(program.inputs) + bool(program.stored)
    operands = tuple(None if position in written else UNKNOWN for position in range(count))
    brief = settings.mode == Mode() and is_brief(program)
    result = Parts(tuple(value.spec for value in program.outputs)) if brief else UNKNOWN  # type: ignore[misc]
    attrs = (
        "run",
        (TurnTaking if segment.uses_resources else Executable)(program, list(written), settings.mode),
    )
    return lane.define(Definition(RUN, attrs, operands, result, settings.pool, is_brief=brief))
