"""What a run is asked for: feeds, fetches and targets, as nodes and edges."""

from __future__ import annotations

import copy
import dataclasses
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from actorflow._array.dispatch import Operand, host_array
from actorflow._graph.inference import spec_at
from actorflow._graph.node import Edge, Node, edge_name
from actorflow._graph.store import GraphTensor, NodeStore, Operation
from actorflow._invalid import InvalidTypeError, as_ours
from actorflow._ops.plan import fits
from actorflow._ops.spec import Array
from actorflow._proto.values import OpaqueType
from actorflow.errors import (
    ActorflowError,
    InvalidArgumentError,
    NotFoundError,
    ResourceExhaustedError,
    UnimplementedError,
)

MAX_NESTING = 100
"""How deep fetches and feed keys may nest."""

LEAVES = (str, GraphTensor, Operation)
_SEQUENCES, _MAPPINGS = (list, tuple), (dict, Mapping)  # a check for `Mapping` alone is slow


class Request:
    """Equal requests of one session are one object, so it hashes by identity.

    `is_python` picks the rules of TensorFlow's Python API over those of its Java one.
    """

    def __init__(
        self, feeds: Sequence[Edge], fetches: Sequence[Edge], targets: Sequence[Node], is_python: bool
    ) -> None:
        self.feeds, self.fetches, self.targets = tuple(feeds), tuple(fetches), tuple(targets)
        self._checks_shapes = is_python
        seen: set[Edge] = set()
        for edge in feeds:
            if edge in seen:
                raise InvalidArgumentError(f"{edge_name(edge)!r} is fed twice")
            seen.add(edge)
        if not is_python and not fetches and not targets:
            raise InvalidArgumentError("there is nothing to run; add a fetch or a target")
        if not is_python and (both := seen.intersection(fetches)):
            raise InvalidArgumentError(f"{edge_name(both.pop())!r} is both fed and fetched")
        self._dtypes = [(index, _dtype_of(edge, "feed")) for index, edge in enumerate(feeds)]
        self.fixes_dtypes = all(dtype is not None for _, dtype in self._dtypes)

    def arrays(self, values: Sequence[Any]) -> list[Array]:
        """The feeds' values as arrays of their keys' dtypes. Those that are so already are not copied."""
        arrays = [*values]
        for index, dtype in self._dtypes:
            value = arrays[index]
            if type(value) is not np.ndarray or value.dtype is not dtype:
                arrays[index] = _converted(value, dtype, self.feeds[index])
        return arrays

    def check(self, arrays: Sequence[Array]) -> None:
        """Refuse what cannot be fetched, and feeds of the wrong shape."""
        for edge in self.fetches:
            if edge[0].type != "VarHandleOp":
                _dtype_of(edge, "fetch")
        for edge, array in zip(self.feeds, arrays, strict=True):
            if self._checks_shapes and not fits(array.shape, spec_at(*edge).shape):
                raise InvalidArgumentError(
                    f"the feed for {edge_name(edge)!r} has shape {array.shape}, not that of {spec_at(*edge)}"
                )


def _dtype_of(edge: Edge, verb: str) -> Any:
    dtypes = edge[0].dtypes()
    dtype = dtypes[edge[1]] if dtypes else None
    if isinstance(dtype, OpaqueType):
        raise UnimplementedError(f"cannot {verb} {edge_name(edge)!r}: arrays of {dtype} are not supported")
    return dtype


def _converted(value: Any, dtype: Any, edge: Edge) -> Array:
    if isinstance(value, GraphTensor | Operation):
        raise InvalidTypeError(f"the feed for {edge_name(edge)!r} is {value!r}; feed an array or a number")
    try:
        if isinstance(value, Operand):
            value = value._to_host()
        elif type(value) is not int:
            host_array(value)  # NumPy would cast None and strings of digits too
        return host_array(value, dtype)
    except OverflowError as error:
        raise InvalidTypeError(f"the feed for {edge_name(edge)!r} does not fit {dtype}: {error}") from None
    except (InvalidArgumentError, TypeError) as error:
        raise as_ours(error, f"the feed for {edge_name(edge)!r}") from None


def element_of(graph: NodeStore, key: Any, role: str) -> Operation | GraphTensor:
    """The operation or tensor that `key` is or names."""
    if isinstance(key, str):
        return graph._find(key)
    if not isinstance(key, Operation | GraphTensor):
        raise InvalidTypeError(f"{role} is a graph's tensor, an operation or a name, not {key!r:.200}")
    graph._check_own(key)
    return key


def feed_edge(graph: NodeStore, key: Any) -> Edge:
    try:
        element = element_of(graph, key, "a feed's key")
    except ActorflowError as error:
        raise _BadFeedKeyError(str(error)) if isinstance(error, LookupError) else error from None
    if isinstance(element, GraphTensor):
        return element._edge
    if element.num_outputs != 1:
        raise InvalidTypeError(f"{element!r} has {element.num_outputs} outputs; name the one to feed")
    return element._node, 0


class _BadFeedKeyError(NotFoundError, TypeError):
    """TensorFlow raises a `TypeError` for a feed key that names nothing."""


class Call:
    """A request with the way back from its flat results to those of its leaves."""

    def __init__(
        self, graph: NodeStore, leaves: Sequence[Any], keys: Sequence[Any], intern: Callable[..., Request]
    ) -> None:
        fetches: list[Edge] = []
        targets: list[Node] = []
        self._counts: list[int] = []
        for leaf in leaves:
            element = element_of(graph, leaf, "a fetch")
            if isinstance(element, GraphTensor):
                edges = [element._edge]
            else:
                targets.append(element._node)
                edges = [(element._node, index) for index in range(element.num_outputs)]
            fetches += edges
            self._counts.append(len(edges))
        self._is_flat = all(count == 1 for count in self._counts)
        self.request = intern(
            tuple(feed_edge(graph, key) for key in keys), tuple(fetches), tuple(targets), True
        )

    def results(self, fetches: Any, arrays: Sequence[Array]) -> Any:
        """`arrays` in the structure of `fetches`."""
        if not self._is_flat:
            remaining = iter(arrays)
            groups = [[next(remaining) for _ in range(count)] for count in self._counts]
            arrays = [group[0] if len(group) == 1 else group or None for group in groups]
        return arrays[0] if isinstance(fetches, LEAVES) else rebuild(fetches, iter(arrays))


def leaves_of(fetches: Any, depth: int = 0) -> list[Any]:
    """The leaves of nested lists, tuples, mappings, dataclasses and attrs objects."""
    if isinstance(fetches, LEAVES):
        return [fetches]
    if depth > MAX_NESTING:
        raise ResourceExhaustedError(f"the fetches nest more than {MAX_NESTING} deep")
    if isinstance(fetches, _SEQUENCES):
        children = fetches
    elif isinstance(fetches, _MAPPINGS):
        children = list(fetches.values())
    else:
        children = [getattr(fetches, name) for name in _fields_of(fetches)]
    leaves: list[Any] = []
    for child in children:
        leaves += [child] if isinstance(child, LEAVES) else leaves_of(child, depth + 1)
    return leaves


def _fields_of(record: Any) -> list[str]:
    if dataclasses.is_dataclass(record) and not isinstance(record, type):
        return [field.name for field in dataclasses.fields(record)]
    if hasattr(type(record), "__attrs_attrs__"):
        return [attribute.name for attribute in type(record).__attrs_attrs__]
    raise InvalidTypeError(f"a fetch is a graph's tensor, an operation or a name, not {record!r:.200}")


def rebuild(fetches: Any, leaves: Iterator[Any]) -> Any:
    """A structure like `fetches`, of the same types, with new leaves."""
    if isinstance(fetches, LEAVES):
        return next(leaves)
    kind: Any = type(fetches)
    if kind is dict:
        return {key: rebuild(child, leaves) for key, child in fetches.items()}
    if isinstance(fetches, _SEQUENCES):
        children = [rebuild(child, leaves) for child in fetches]
        return kind(*children) if hasattr(kind, "_fields") else kind(children)
    if isinstance(fetches, Mapping):
        items = {key: rebuild(child, leaves) for key, child in fetches.items()}
        make = (
            functools.partial(kind, fetches.default_factory) if hasattr(fetches, "default_factory") else kind
        )
        return make(items)
    record = copy.copy(fetches)
    for name in _fields_of(fetches):
        object.__setattr__(record, name, rebuild(getattr(fetches, name), leaves))  # it may be frozen
    return record


def flat_feeds(pairs: Any, depth: int = 0) -> Iterator[tuple[Any, Any]]:
    """Keys and values, where a tuple of keys takes a sequence of as many values."""
    if depth > MAX_NESTING:
        raise ResourceExhaustedError(f"the feeds' keys nest more than {MAX_NESTING} deep")
    for key, value in pairs:
        if not isinstance(key, tuple):
            yield key, value
        elif not hasattr(value, "__len__") or len(value) != len(key):
            raise InvalidArgumentError(f"a feed has {len(key)} keys, so it needs as many values")
        else:
            yield from flat_feeds(zip(key, value, strict=True), depth + 1)
