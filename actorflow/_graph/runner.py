"""`Runner`: a run that is put together call by call."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

from actorflow._graph.executor import Executor
from actorflow._graph.node import Edge, Node
from actorflow._graph.request import Request, element_of
from actorflow._graph.store import GraphTensor, NodeStore, operations_of
from actorflow._invalid import InvalidTypeError
from actorflow._ops.spec import Array
from actorflow._proto import RunMetadata, RunOptions, coerce


@dataclass(frozen=True)
class Run:
    """The fetched arrays of a run, and its `RunMetadata`."""

    outputs: list[Array]
    metadata: RunMetadata


class Runner:
    """Collects feeds, fetches and targets. It may be run any number of times, by one thread at a time.

    A tensor is given as itself, as `"op:1"`, as `"op"` for the first output, or as a name and an index.
    An unknown name raises at once. Feeds are cast to their tensors' dtypes, but their shapes are not checked.
    """

    __slots__ = ("_executor", "_feeds", "_fetches", "_graph", "_options", "_targets", "_values")

    def __init__(self, graph: NodeStore, executor: Executor) -> None:
        self._graph, self._executor = graph, executor
        self._feeds: tuple[Edge, ...] = ()
        self._values: list[Any] = []
        self._fetches: tuple[Edge, ...] = ()
        self._targets: tuple[Node, ...] = ()
        self._options: Any = None

    def _edge(self, key: Any, index: int | None = None) -> Edge:
        if index is None:
            if type(key) is GraphTensor and key.op.graph is self._graph:
                return key._edge
            if type(key) is str:
                return self._graph._edge_named(key)
        if type(key) is tuple and len(key) == 2 and index is None:
            key, index = key
        element = element_of(self._graph, key, "a feed or fetch")
        if not isinstance(element, GraphTensor):
            return element.output(index or 0)._edge
        if index is not None:
            raise InvalidTypeError(f"{element.name!r} is a tensor already, so it takes no index")
        return element._edge

    def feed(self, tensor: Any, /, *index_and_value: Any) -> Self:
        """Use a value in place of a tensor: `feed(tensor, value)` or `feed(name, index, value)`."""
        if len(index_and_value) == 1:
            self._feeds += (self._edge(tensor),)
        elif len(index_and_value) == 2:
            self._feeds += (self._edge(tensor, index_and_value[0]),)
        else:
            raise InvalidTypeError("feed takes a tensor and a value, or a name, an index and a value")
        self._values.append(index_and_value[-1])
        return self

    def fetch(self, tensor: Any, /, index: int | None = None) -> Self:
        """Have `run` return this tensor's value, after those fetched so far."""
        self._fetches += (self._edge(tensor, index),)
        return self

    def add_target(self, operation: Any, /) -> Self:
        """Have an operation, or that of a tensor, run for its effects."""
        self._targets += (*operations_of(self._graph, [element_of(self._graph, operation, "a target")]),)
        return self

    def set_options(self, options: Any, /) -> Self:
        """Use a `RunOptions`, or the bytes of one, as it is now."""
        self._options = None if options is None else coerce(RunOptions, options).SerializeToString()
        return self

    def _request(self) -> Request:
        return self._executor.plans.request(self._feeds, self._fetches, self._targets, False)

    def run(self) -> list[Array]:
        """The fetched arrays, in order."""
        return self._executor.run(self._request(), self._values, self._options, None)

    async def run_async(self) -> list[Array]:
        """`run` for trio and asyncio. Cancelling it cancels the run."""
        return await self._executor.run_async(self._request(), self._values, self._options, None)

    def run_and_fetch_metadata(self) -> Run:
        """The fetched arrays, with what the options ask to have reported."""
        metadata = RunMetadata()
        return Run(self._executor.run(self._request(), self._values, self._options, metadata), metadata)

    async def run_and_fetch_metadata_async(self) -> Run:
        """`run_and_fetch_metadata` for trio and asyncio."""
        metadata = RunMetadata()
        return Run(
            await self._executor.run_async(self._request(), self._values, self._options, metadata), metadata
        )
