"""A session's plans: made once for each request and feed shapes, and kept while they are used."""

from __future__ import annotations

import itertools
import operator
import sys
import threading
from collections.abc import Collection, Sequence
from typing import Any

from actorflow._eager.session import EagerSession
from actorflow._graph.launcher import Launcher
from actorflow._graph.options import Settings
from actorflow._graph.placement import Group, Placer
from actorflow._graph.planner import Plan, Planner, schedule_for
from actorflow._graph.request import Call, Request
from actorflow._graph.store import NodeStore
from actorflow._graph.tracing import Tracer
from actorflow._ops.spec import Array, Spec
from actorflow._plan.constants import Constants
from actorflow.errors import FailedPreconditionError

MAX_PLANS = 256
"""Past this many, the plan that has gone unused for longest is dropped, with what only it held."""

_MAX_REQUESTS = 4096
_SHAPE = operator.attrgetter("shape")


class Plans:
    def __init__(self, graph: NodeStore, eager: EagerSession, launcher: Launcher) -> None:
        self._graph, self._eager = graph, eager
        self._placer = Placer(eager._lane, launcher.home_of, eager._config.allow_soft_placement)
        self.calls: dict[tuple[Any, ...], Call] = {}
        """By the number of fetches, the fetches and the feeds' keys."""
        self._requests: dict[tuple[Any, ...], Request] = {}
        self._plans: dict[tuple[Any, ...], Plan] = {}
        self._constants = Constants()
        self._clock = itertools.count()
        self._planning = threading.RLock()

    def call(self, leaves: Sequence[Any], keys: Collection[Any]) -> Call:
        key = (len(leaves), *leaves, *keys)
        return self.calls.get(key) or _remember(self.calls, key, self._new_call(leaves, keys))

    def _new_call(self, leaves: Sequence[Any], keys: Collection[Any]) -> Call:
        if not self._graph._nodes:
            raise FailedPreconditionError("the graph is empty; add operations before you run it")
        return Call(self._graph, leaves, list(keys), self.request)

    def request(self, *key: Any) -> Request:
        """The request with these feeds, fetches and targets, under Python's rules or Java's."""
        return self._requests.get(key) or _remember(self._requests, key, Request(*key))

    def find(self, request: Request, arrays: Sequence[Array], settings: Settings) -> Plan | None:
        plan = self._plans.get(_key(request, arrays, settings))
        if plan is not None:
            plan.last_used = next(self._clock)
        return plan

    def make(
        self, request: Request, arrays: Sequence[Array], settings: Settings, *, keep: bool = True
    ) -> Plan:
        with self._planning:
            plan = self.find(request, arrays, settings) or self._plan(request, arrays, settings)
            if keep:
                plan.last_used = next(self._clock)
                self._plans[_key(request, arrays, settings)] = plan
                if len(self._plans) > MAX_PLANS:
                    del self._plans[min(self._plans, key=lambda key: self._plans[key].last_used)]
            return plan

    def clear(self) -> None:
        self._plans = {}

    def _plan(self, request: Request, arrays: Sequence[Array], settings: Settings) -> Plan:
        library = self._graph._library
        schedule = schedule_for(request, library)
        request.check(arrays)
        for watch in settings.watches:
            self._check_watched(watch.node, watch.slot)
        groups = self._placer.groups(schedule)
        if self._eager._config.log_device_placement:
            self._log(groups)
        if schedule.nodes and not settings.prefers_caller:
            for group in groups:  # an actor starts while its program is made
                (group.lane or self._eager._lane(None)).start()
        specs = [Spec(array.dtype, array.shape) for array in arrays]
        probes = list(dict.fromkeys((watch.node, watch.slot, watch.probe) for watch in settings.watches))
        tracer = Tracer(Constants(self._constants), library)
        return Planner(request, schedule, specs, probes, tracer).plan(groups)

    def _check_watched(self, name: str, slot: int) -> None:
        node = self._graph._nodes.get(name)
        if name != "*" and (node is None or slot >= len(node.dtypes() or [None] * (slot + 1))):
            raise FailedPreconditionError(f"debug watch: the graph has no tensor {f'{name}:{slot}'!r}")

    def _log(self, groups: Sequence[Group]) -> None:
        for group in groups:
            device = self._eager._names[group.lane or self._eager._lane(None)]
            for node in group.nodes():
                # A name from a file may hold a terminal's control characters.
                print(
                    f"{node.name}: ({node.type}): {device}".encode("unicode_escape").decode(), file=sys.stderr
                )


def _key(request: Request, arrays: Sequence[Array], settings: Settings) -> tuple[Any, ...]:
    key: tuple[Any, ...] = (request, settings.watches, *map(_SHAPE, arrays))
    return key if request.fixes_dtypes else (*key, *[array.dtype for array in arrays])


def _remember(cache: dict[Any, Any], key: Any, value: Any) -> Any:
    if len(cache) >= _MAX_REQUESTS:
        cache.clear()
    return cache.setdefault(key, value)
