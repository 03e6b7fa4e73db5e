"""One run from end to end: plan, launch, wait and report. Its two forms differ only in how they wait."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import itertools
import threading
import time
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from actorflow._eager.session import EagerSession
from actorflow._eager.tensor import EagerTensor
from actorflow._engine import waiting
from actorflow._engine.engine import CLOSED, deadline_after
from actorflow._engine.lane import Lane
from actorflow._engine.scheduler import Waiter
from actorflow._graph.admission import admit, admit_async, must_wait
from actorflow._graph.dumps import Dumps
from actorflow._graph.launcher import Launched, Launcher
from actorflow._graph.node import Node
from actorflow._graph.options import Settings, default_settings, read_options
from actorflow._graph.planner import Plan, Segment
from actorflow._graph.plans import Plans
from actorflow._graph.request import Request
from actorflow._graph.store import NodeStore
from actorflow._graph.tracing.variables import variable_key
from actorflow._invalid import InvalidTypeError
from actorflow._ops.spec import Array
from actorflow._plan.executable import bind, read_report
from actorflow._plan.instruments import DUMPS_KEY, LISTING
from actorflow._proto import RunMetadata, RunOptions, coerce
from actorflow._wire.protocol import VALUE
from actorflow.errors import (
    DeadlineExceededError,
    FailedPreconditionError,
    ResourceExhaustedError,
    UnavailableError,
)

_OPTIONS_KEPT = 256

Outputs = dict[Segment, Sequence[Array]]


class Executor:
    def __init__(self, graph: NodeStore, eager: EagerSession) -> None:
        self._eager, self._engine = eager, eager._engine
        self.launcher = Launcher(eager)
        self.plans = Plans(graph, eager, self.launcher)
        self._defaults = default_settings(eager._config, eager.options.memory_limit)
        self._default_device = eager.devices[0]
        self._default_lane = self._engine.lanes[0]
        self._has_choice = len(self._engine.lanes) > 1
        self._initializing: dict[str, threading.RLock] = {}
        self._dumps = Dumps()
        self._read_options: dict[tuple[bytes, str], Settings] = {}
        self._is_closing = False
        self._active: dict[object, int] = {}  # each run in progress, with its thread
        self._closers: list[tuple[int | None, Waiter]] = []

    # Runs

    def run(self, request: Request, values: Sequence[Any], options: Any, metadata: Any) -> list[Array]:
        ticket = object()
        self._active[ticket] = threading.get_ident()
        try:
            settings = self._begin(options, metadata)
            deadline = None
            if settings.timeout is not None:
                deadline = deadline_after(settings.timeout)
                values = _on_host(values, deadline)
            arrays = request.arrays(values)
            plan = self.plans.find(request, arrays, settings)
            if plan is None or not plan.is_ready:
                plan = self._prepare(request, arrays, settings)
                deadline = deadline_after(settings.timeout)
            if settings.prefers_caller and self._suits_caller(plan, settings):
                return self._finish(
                    plan, self._default_lane, _run_here(plan, arrays, settings), settings, metadata
                )
            try:
                return self._attempt(plan, arrays, settings, deadline, metadata)
            except UnavailableError:
                if not plan.is_stateless:
                    raise
            return self._attempt(plan, arrays, settings, deadline, metadata)
        finally:
            del self._active[ticket]  # before any call, where a signal could land
            if self._closers:
                self._release_closers()

    async def run_async(
        self, request: Request, values: Sequence[Any], options: Any, metadata: Any
    ) -> list[Array]:
        ticket = object()
        self._active[ticket] = threading.get_ident()
        try:
            settings = self._begin(options, metadata)
            deadline = None if settings.timeout is None else deadline_after(settings.timeout)
            if any(map(isinstance, values, itertools.repeat(EagerTensor))):
                values = await _on_host_async(values, deadline)
            arrays = request.arrays(values)
            plan = self.plans.find(request, arrays, settings)
            if plan is None or not plan.is_ready:
                plan = await waiting.in_thread(functools.partial(self._prepare, request, arrays, settings))
                deadline = deadline_after(settings.timeout)
            try:
                return await self._attempt_async(plan, arrays, settings, deadline, metadata)
            except UnavailableError:
                if not plan.is_stateless:
                    raise
            return await self._attempt_async(plan, arrays, settings, deadline, metadata)
        finally:
            del self._active[ticket]
            if self._closers:
                self._release_closers()

    def _begin(self, options: Any, metadata: Any) -> Settings:
        """The settings of a run, unless it is refused."""
        if self._is_closing or self._engine.closing:
            self.check_open()
        settings = self._defaults if options is None else self._settings(options)
        if metadata is not None:
            _check_metadata(metadata)
        return settings

    def _attempt(
        self, plan: Plan, arrays: Sequence[Array], settings: Settings, deadline: float | None, metadata: Any
    ) -> list[Array]:
        lane = self._idlest(plan) if self._has_choice else self._default_lane
        feeds = [*arrays]
        if deadline is not None:
            for segment in plan.segments:
                admit(self._engine, segment.lane or lane, segment, feeds, deadline)
        launched = self.launcher.launch(plan, lane, feeds, settings)
        del feeds
        parts: Outputs = {}
        try:
            if settings.watches:
                self._dump(plan, launched, settings, deadline)
            for segment, _, awaited in launched:
                if awaited is None:
                    continue
                parts[segment] = self._engine.fetch(awaited, VALUE, deadline)
        except BaseException as error:
            self._give_up(plan, launched, settings, deadline, error)
            raise
        return self._finish(plan, lane, parts, settings, metadata)

    async def _attempt_async(
        self, plan: Plan, arrays: Sequence[Array], settings: Settings, deadline: float | None, metadata: Any
    ) -> list[Array]:
        engine = self._engine
        if not (plan.is_stateless and plan.segments):
            await waiting.checkpoint()  # a task that is cancelled already must have no effect
        lane = self._idlest(plan) if self._has_choice else self._default_lane
        feeds = [*arrays]
        for segment in plan.segments:
            target = segment.lane or lane
            loaded = self.launcher.loaded(segment, target, settings) or await waiting.in_thread(
                functools.partial(self.launcher.load, segment, target, settings)
            )
            if must_wait(target, loaded.fed_bytes):
                await admit_async(engine, target, segment, feeds, deadline)
        launched = self.launcher.launch(plan, lane, feeds, settings)
        del feeds
        parts: Outputs = {}
        try:
            if settings.watches:
                await waiting.in_thread(functools.partial(self._dump, plan, launched, settings, deadline))
            for segment, _, awaited in launched:
                if awaited is None:
                    continue
                parts[segment] = await engine.fetch_async(awaited, VALUE, deadline)
        except BaseException as error:
            self._give_up(plan, launched, settings, deadline, error)
            raise
        return self._finish(plan, lane, parts, settings, metadata)

    @contextlib.contextmanager
    def tracing(self) -> Iterator[None]:
        """Have the runs that begin in this block time each node."""
        usual = self._defaults
        self._defaults = dataclasses.replace(usual, mode=usual.mode._replace(traces=True))
        try:
            yield
        finally:
            self._defaults = usual

    def _settings(self, options: Any) -> Settings:
        defaults = self._defaults
        data = options if type(options) is bytes else coerce(RunOptions, options).SerializeToString()
        settings = self._read_options.get((data, defaults.form))
        if settings is None:
            settings = read_options(data, self._eager._config, defaults)
            if len(self._read_options) >= _OPTIONS_KEPT:
                self._read_options.clear()
            if not settings.watches:  # whose folders may depend on the working directory
                self._read_options[data, defaults.form] = settings
        return settings

    def _idlest(self, plan: Plan) -> Lane:
        return self._default_device._idlest()._target.lane if plan.is_stateless else self._default_lane

    def _suits_caller(self, plan: Plan, settings: Settings) -> bool:
        if not plan.is_stateless or settings.timeout is not None or len(plan.segments) != 1:
            return False
        if self._defaults.mode.traces:  # a timeline shows only what devices do
            return False
        name = self._eager._names[plan.segments[0].lane or self._default_lane]
        return name.job == "localhost" and name.type == "CPU"

    def _give_up(
        self,
        plan: Plan,
        launched: Launched,
        settings: Settings,
        deadline: float | None,
        error: BaseException,
    ) -> None:
        """Cancel what is left of a run that failed. Raises if there is a better error than `error`."""
        for _, result, _ in launched:
            self._engine.cancel(result)
        if isinstance(error, DeadlineExceededError) and deadline is not None and time.monotonic() >= deadline:
            raise DeadlineExceededError(
                f"the run was cancelled after its timeout of {settings.timeout} s"
            ) from None
        self.launcher.drop_failed_constants(plan)
        if (
            isinstance(error, ResourceExhaustedError)
            and settings.mode.lists_tensors
            and LISTING not in str(error)
        ):
            lanes = dict.fromkeys(result.kind.lane for _, result, _ in launched)
            raise ResourceExhaustedError("".join([str(error), *map(self.launcher.listing, lanes)])) from None

    def _finish(
        self, plan: Plan, lane: Lane, parts: Outputs, settings: Settings, metadata: Any
    ) -> list[Array]:
        if metadata is not None:
            self._report(plan, lane, parts, settings, metadata)
        results: list[Any] = [None] * len(plan.request.fetches)
        for segment, arrays in parts.items():
            for position, index in enumerate(segment.fetches):
                results[index] = arrays[position]
        return results

    def _dump(self, plan: Plan, launched: Launched, settings: Settings, deadline: float | None) -> None:
        """Wait for a run, and write what its watches saw, also where it failed."""
        watched = []
        for segment, result, awaited in launched:
            try:
                arrays = self._engine.fetch(awaited or result, VALUE, deadline)
            except Exception as error:  # fetching the results raises it again
                if key := getattr(error, DUMPS_KEY, None):
                    watched += self.launcher.dumps_left(result.kind.lane, key)
                elif isinstance(error, DeadlineExceededError):
                    raise
            else:
                watched += read_report(arrays[len(segment.fetches) :])[1]
        self._dumps.write(plan, watched, settings)

    def _report(self, plan: Plan, lane: Lane, parts: Outputs, settings: Settings, target: Any) -> None:
        from actorflow._graph import metadata

        def name_of(placed: Lane | None) -> str:
            return str(self._eager._names[placed or lane])

        found = RunMetadata()
        if settings.mode.traces:
            spans: dict[str, list[Any]] = {}
            for segment, arrays in parts.items():
                spans.setdefault(name_of(segment.lane), []).extend(
                    read_report(arrays[len(segment.fetches) :])[0]
                )
            found.step_stats.CopyFrom(metadata.step_stats(plan, spans, name_of))
        if settings.partition_graphs:
            found.partition_graphs.extend(metadata.partition_graphs(plan, name_of))
        target.ParseFromString(found.SerializeToString())  # it may be TensorFlow's class

    # Before a plan's first run

    def _prepare(
        self, request: Request, arrays: Sequence[Array], settings: Settings, *, keep: bool = True
    ) -> Plan:
        plan = self.plans.make(request, arrays, settings, keep=keep)
        own = set(plan.schedule.nodes) if plan.cells else ()
        self.initialize(
            [cell.node for cell in plan.cells if cell.node.initializer not in own], settings.timeout
        )
        if not settings.prefers_caller:
            for segment in plan.segments:
                self.launcher.load(segment, segment.lane or self._default_lane, settings)
        plan.is_ready = True
        return plan

    def initialize(self, variables: Sequence[Node], timeout: float | None = None) -> None:
        """Run the initializers of those of `variables` that have one and were never assigned."""
        values = self.launcher.values
        for node in variables:
            key = variable_key(node)
            if node.initializer is None:
                continue
            with _within(self._initializing.setdefault(key, threading.RLock()), timeout, key):
                if key in values:
                    continue
                settings = dataclasses.replace(self._defaults, prefers_caller=False, timeout=timeout)
                plan = self._prepare(Request((), (), [node.initializer], False), (), settings, keep=False)
                try:
                    self._attempt(plan, (), settings, deadline_after(timeout), None)
                except BaseException:
                    values.pop(key, None)
                    raise

    # Closing

    def check_open(self) -> None:
        if self._is_closing or self._engine.closing:
            self._engine.check_open()
            raise FailedPreconditionError(CLOSED)

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        """Count the block as a run, which closing waits for."""
        ticket = object()
        self._active[ticket] = threading.get_ident()
        try:
            self.check_open()
            yield
        finally:
            del self._active[ticket]
            self._release_closers()

    def begin_closing(self, *, ignored_thread: int | None) -> Waiter:
        """Refuse new runs. The waiter is settled when the active ones, but for one thread's, have ended."""
        self._is_closing = True
        waiter = Waiter()
        self._closers.append((ignored_thread, waiter))
        self._release_closers()
        return waiter

    def _release_closers(self) -> None:
        for ignored_thread, waiter in self._closers:
            if all(thread == ignored_thread for thread in self._active.copy().values()):
                waiter.settle()


def _on_host(values: Sequence[Any], deadline: float | None) -> list[Any]:
    return [x.numpy(_left(deadline)) if isinstance(x, EagerTensor) else x for x in values]


async def _on_host_async(values: Sequence[Any], deadline: float | None) -> list[Any]:
    return [await x.numpy_async(_left(deadline)) if isinstance(x, EagerTensor) else x for x in values]


def _left(deadline: float | None) -> float | None:
    return None if deadline is None else max(deadline - time.monotonic(), 0)


@contextlib.contextmanager
def _within(lock: threading.RLock, timeout: float | None, variable: str) -> Iterator[None]:
    if not lock.acquire(timeout=-1 if timeout is None else min(timeout, threading.TIMEOUT_MAX)):
        raise DeadlineExceededError(f"the run's timeout passed while {variable!r} was being initialized")
    try:
        yield
    finally:
        lock.release()


def _check_metadata(metadata: Any) -> None:
    if getattr(getattr(metadata, "DESCRIPTOR", None), "name", None) != "RunMetadata" or isinstance(
        metadata, type
    ):
        raise InvalidTypeError(f"run_metadata is a RunMetadata to fill in, not a {type(metadata).__name__}")


def _run_here(plan: Plan, arrays: Sequence[Array], settings: Settings) -> Outputs:
    (segment,) = plan.segments
    call = segment.bound.get(settings.mode)
    if call is None:
        call = segment.bound[settings.mode] = bind(segment.program, np, settings.mode)
    with np.errstate(all="ignore"):
        outputs = call(*[arrays[index] for index in segment.feeds])
    return {segment: [np.array(output) for output in outputs]}  # an output may be a feed or a constant
