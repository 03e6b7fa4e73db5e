"""`Session`: runs a graph on devices."""

from __future__ import annotations

import functools
import os
import threading
from collections.abc import Mapping, Sequence
from types import TracebackType
from typing import Any, Self

from actorflow._eager.session import EagerSession, Statistics
from actorflow._eager.tensor import Device
from actorflow._eager.trace import Trace
from actorflow._engine import waiting
from actorflow._graph.executor import Executor
from actorflow._graph.graph import Graph
from actorflow._graph.node import VARIABLES, Node
from actorflow._graph.request import LEAVES, Call, flat_feeds, leaves_of, rebuild
from actorflow._graph.runner import Runner
from actorflow._graph.tracing.variables import variable_key, variable_spec
from actorflow._invalid import InvalidTypeError
from actorflow.errors import FailedPreconditionError


class Session:
    """Runs `graph`, and keeps its variables. Threads and event loops may share it.

    Nodes that are added to the graph later can be run too. `config` is a `ConfigProto` or the bytes of one,
    and the other arguments are as for an `EagerSession`.
    """

    def __init__(
        self,
        graph: Graph,
        config: Any = None,
        *,
        devices: Sequence[str] | None = None,
        memory_limit: int | None = None,
        cluster: Any = None,
    ) -> None:
        if not isinstance(graph, Graph):
            raise InvalidTypeError(f"a Session runs an af.Graph, not a {type(graph).__name__}")
        self._graph = graph
        self._eager = EagerSession(config=config, devices=devices, memory_limit=memory_limit, cluster=cluster)
        if self._eager._names:
            self._executor = Executor(graph, self._eager)

    @functools.cached_property
    def _executor(self) -> Executor:
        """It needs the devices, which a session on a cluster may not know yet."""
        self._eager._find_devices()
        made = Executor(self._graph, self._eager)
        kept: Executor = vars(self).setdefault("_executor", made)  # one, even if threads race
        return kept

    @property
    def graph(self) -> Graph:
        return self._graph

    @property
    def options(self) -> EagerSession.Options:
        """The settings that it was made with."""
        return self._eager.options

    @property
    def devices(self) -> tuple[Device, ...]:
        """The first is the default."""
        return self._eager.devices

    def statistics(self) -> Statistics:
        """The variables, constants and runs that the devices hold. Never waits."""
        return self._eager.statistics()

    def start(self) -> None:
        """Start every actor, and wait until each is up, so that no run pays for it."""
        self._eager.start()

    async def start_async(self) -> None:
        """`start` for trio and asyncio."""
        await self._eager.start_async()

    def trace(self, path: str | os.PathLike[str]) -> Trace:
        """Write a timeline of the runs in a `with` or `async with` block, with a span for each node."""
        return Trace(self._eager, path, lambda: self._executor.tracing())  # there may be no executor yet

    # Running

    def run(
        self,
        fetches: Any,
        feed_dict: Mapping[Any, Any] | None = None,
        options: Any = None,
        run_metadata: Any = None,
    ) -> Any:
        """Compute `fetches`, and return arrays that the caller owns in the same structure.

        A fetch is a tensor, an operation or a name, or a list, tuple, mapping or record of fetches. An
        operation gives its one output, a list of several, or None. `feed_dict` gives values to any tensors,
        cast to their dtypes. `options` is a `RunOptions`, and what that asks for replaces the contents of
        the `RunMetadata` `run_metadata`. A timeout or a KeyboardInterrupt cancels the run.
        """
        call, values = self._resolve(fetches, feed_dict)
        return call.results(fetches, self._executor.run(call.request, values, options, run_metadata))

    async def run_async(
        self,
        fetches: Any,
        feed_dict: Mapping[Any, Any] | None = None,
        options: Any = None,
        run_metadata: Any = None,
    ) -> Any:
        """`run` for trio and asyncio. Cancelling it cancels the run. Feeds must not change meanwhile."""
        if not self._eager._names:
            await self._eager._find_devices_async()
        call, values = self._resolve(fetches, feed_dict)
        return call.results(
            fetches, await self._executor.run_async(call.request, values, options, run_metadata)
        )

    def _resolve(self, fetches: Any, feed_dict: Mapping[Any, Any] | None) -> tuple[Call, Sequence[Any]]:
        if feed_dict is None:
            feed_dict = {}
        elif type(feed_dict) is not dict and not isinstance(feed_dict, Mapping):
            raise InvalidTypeError(
                f"feed_dict maps tensors to values; it is not a {type(feed_dict).__name__}"
            )
        leaves = (fetches,) if isinstance(fetches, LEAVES) else leaves_of(fetches)
        if call := self._executor.plans.calls.get((len(leaves), *leaves, *feed_dict)):
            return call, [*feed_dict.values()]
        pairs = list(flat_feeds(feed_dict.items()))
        return self._executor.plans.call(leaves, [key for key, _ in pairs]), [value for _, value in pairs]

    def runner(self) -> Runner:
        """A run to be put together call by call, as in TensorFlow's Java API."""
        return Runner(self._graph, self._executor)

    def make_callable(
        self, fetches: Any, feed_list: Sequence[Any] | None = None, accept_options: bool = False
    ) -> RunCallable:
        """A function that runs `fetches`, with an argument for each of `feed_list`.

        With `accept_options` it also takes `options=` and `run_metadata=`. Its `.run_async` is awaited.
        """
        self._executor.check_open()
        if not isinstance(feed_list, list | tuple | None):
            raise InvalidTypeError(f"feed_list is a list of tensors, not a {type(feed_list).__name__}")
        leaves = leaves_of(fetches)
        call = self._executor.plans.call(leaves, feed_list or ())
        return RunCallable(self._executor, call, rebuild(fetches, iter(leaves)), accept_options)

    # Variables

    def _variables(self) -> dict[str, Node]:
        return {variable_key(node): node for node in self._graph._all_nodes() if node.type in VARIABLES}

    def save_variables(self, path: str | os.PathLike[str]) -> None:
        """Write every variable to the `.npz` file `path`, atomically and as of one point between runs."""
        from actorflow._graph.checkpoints import write_checkpoint

        executor, variables = self._executor, self._variables()
        with executor.active():
            executor.initialize(list(variables.values()))
            arrays = executor.launcher.snapshot(variables)
        if unset := [key for key in variables if key not in arrays]:
            raise FailedPreconditionError(
                f"cannot save variables that have no value: {', '.join(map(repr, unset))}"
            )
        write_checkpoint(path, arrays)

    def restore_variables(self, path: str | os.PathLike[str]) -> None:
        """Set every variable from an `.npz` file. If one is missing there or does not fit, none changes."""
        from actorflow._graph.checkpoints import read_checkpoint

        executor, variables = self._executor, self._variables()
        with executor.active():
            arrays = read_checkpoint(path, {key: variable_spec(node) for key, node in variables.items()})
            executor.launcher.restore({variables[key]: array for key, array in arrays.items()})

    # Closing

    def close(self) -> None:
        """Wait for the active runs, free everything and end the actors. Closing again does nothing."""
        if not self._eager._names:
            return self._eager.close()
        # Runs of this very thread cannot end while it waits. What they have submitted is still finished.
        waiter = self._executor.begin_closing(ignored_thread=threading.get_ident())
        ended = threading.Event()
        waiter.wake = ended.set
        try:
            if not waiter.done and not self._eager._engine.closed:
                ended.wait()
        finally:
            self._eager._engine.close(drop=not waiter.done)
            self._executor.plans.clear()

    async def aclose(self) -> None:
        """`close` for trio and asyncio. If it is cancelled, so are the active runs."""
        if not self._eager._names:
            return await self._eager.aclose()
        waiter = self._executor.begin_closing(ignored_thread=None)
        try:
            await waiting.settled(waiter)
        finally:
            await self._eager._engine.aclose(drop=not waiter.done)
            self._executor.plans.clear()

    def __enter__(self) -> Self:
        self._executor.check_open()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        if kind is not None:
            self._eager._engine.close(drop=True)
        self.close()

    async def __aenter__(self) -> Self:
        await self._eager._find_devices_async()
        return self.__enter__()

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        if kind is None:
            await self.aclose()
        else:
            await self._eager._engine.aclose(drop=True)
            self._executor.plans.clear()

    def __repr__(self) -> str:
        return repr(self._eager).replace("EagerSession", "Session", 1)


class RunCallable:
    """What `Session.make_callable` returns."""

    def __init__(self, executor: Executor, call: Call, fetches: Any, accepts_options: bool) -> None:
        self._executor, self._call, self._fetches = executor, call, fetches
        self._accepts_options = accepts_options

    def __call__(self, *values: Any, options: Any = None, run_metadata: Any = None) -> Any:
        self._check(values, options, run_metadata)
        arrays = self._executor.run(self._call.request, values, options, run_metadata)
        return self._call.results(self._fetches, arrays)

    async def run_async(self, *values: Any, options: Any = None, run_metadata: Any = None) -> Any:
        """The call for trio and asyncio."""
        self._check(values, options, run_metadata)
        arrays = await self._executor.run_async(self._call.request, values, options, run_metadata)
        return self._call.results(self._fetches, arrays)

    def _check(self, values: Sequence[Any], options: Any, run_metadata: Any) -> None:
        if len(values) != (count := len(self._call.request.feeds)):
            raise InvalidTypeError(f"this callable takes {count} feeds, not {len(values)}")
        if not self._accepts_options and not (options is None and run_metadata is None):
            raise InvalidTypeError("this callable takes no options; make it with accept_options=True")
