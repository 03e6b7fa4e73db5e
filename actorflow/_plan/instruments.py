"""What watches a program as it runs: its memory, its time, and chosen tensors."""

from __future__ import annotations

import os
import sys
import weakref
from collections import deque
from contextvars import ContextVar
from typing import Any

import numpy as np

from actorflow import _tracing
from actorflow._ops.plan import CLOSE, INSTRUMENT, KEEP, READ, TOKEN, is_absent
from actorflow._ops.plan_lists import ARRAY_READ, LIST_GET
from actorflow._ops.spec import Array, Spec, spec_of
from actorflow._ops.table import PART
from actorflow._plan import holdings
from actorflow._plan.compiler import Kernel
from actorflow._plan.program import Statement
from actorflow.errors import ResourceExhaustedError

MAX_WATCHED_BYTES = 1 << 30
"""The most that the tensor watches of a session may dump."""
MAX_SPANS = 1_000_000
"""A run's trace ends after this many statements."""
PROBES = ("DebugIdentity", "DebugNanCount", "DebugNumericSummary")
LISTING = "Live tensors, largest first:"
DUMPS_KEY = "_actorflow_dumps"

_LISTED = 20
_HANDING_OUT = (PART, READ, CLOSE, ARRAY_READ, LIST_GET)  # what these give has been counted already


class Observations:
    """What the instruments gather during one run."""

    def __init__(self, limit: int | None, lists_tensors: bool) -> None:
        self.limit = sys.maxsize if limit is None else limit
        self.lists_tensors = lists_tensors
        self.spans: list[_tracing.Span] = []
        self.watched: list[tuple[int, Array]] = []
        self.watched_bytes = 0
        self.nbytes = 0
        self._live: dict[int, tuple[weakref.ref[Any], int, str]] = {}

    def require(self, nbytes: int) -> None:
        held = self.nbytes + (holdings.current.nbytes if holdings.current else 0)
        if held + nbytes > self.limit:
            raise MemoryError(f"{held + nbytes:,} bytes in all would pass the memory limit of {self.limit:,}")

    def charge(self, array: Array, node: str) -> None:
        owner = _owner(array)
        if owner.ndim and id(owner) not in self._live:
            address = id(owner)
            reference = weakref.ref(owner, lambda _: self._refund(address))
            self._live[address] = reference, owner.nbytes, f"{spec_of(array)} from {node!r}"
            self.nbytes += owner.nbytes

    def _refund(self, address: int) -> None:
        self.nbytes -= self._live.pop(address)[1]

    def listing(self) -> str:
        tensors = [(size, label) for _, size, label in self._live.values()]
        tensors += holdings.current.largest(_LISTED) if holdings.current else []
        return "".join(
            [
                f"\n{LISTING}",
                *[f"\n  {size:,} bytes: {label}" for size, label in sorted(tensors, reverse=True)[:_LISTED]],
            ]
        )


observing: ContextVar[Observations] = ContextVar("actorflow.observing")


def _owner(value: Any) -> Any:
    base = getattr(value, "base", None)
    return base if type(base) is type(value) else value


def metered(statement: Statement, kernel: Kernel) -> Kernel:
    """`kernel`, with its result counted against the memory limit for as long as that lives."""
    op, spec, name = statement.op, statement.result.spec, statement.origin.name
    expected = (
        (spec.nbytes or 0) if isinstance(spec, Spec) and not op.view and op.pure and op is not PART else 0
    )

    def run(*operands: Any) -> Array:
        seen = observing.get()
        try:
            seen.require(expected)
            result = kernel(*operands)
            if op not in _HANDING_OUT:
                owners = [_owner(operand) for operand in operands]
                for part in result if type(result) is tuple else (result,):
                    if hasattr(part, "base") and not any(_owner(part) is owner for owner in owners):
                        seen.charge(part, name)
            seen.require(0)
        except MemoryError as error:
            if seen.lists_tensors and LISTING not in str(error):
                raise MemoryError(f"{error}{seen.listing()}") from None
            raise
        return result

    return run


def timed(statement: Statement, kernel: Kernel, clock: _tracing.Clock) -> Kernel:
    """`kernel`, leaving a span under its node's name. The detail is the node's type and the result's spec."""
    if statement.op in (KEEP, TOKEN, INSTRUMENT) or not statement.origin.name:
        return kernel
    name, kind = statement.origin

    def run(*operands: Any) -> Array:
        began = clock.now()
        result = kernel(*operands)
        if len(observing.get().spans) < MAX_SPANS:
            spec = (
                [result.dtype.name, *result.shape]
                if hasattr(result, "shape") and hasattr(result, "nbytes")
                else []
            )
            clock.record(name, " ".join(map(str, [kind, *spec])), began)
        return result

    return run


def _summary(xp: Any, value: Array, dtype_number: int) -> Array:
    """The vector that TensorFlow's DebugNumericSummary gives."""
    flat = xp.ravel(xp.abs(value) if value.dtype.kind == "c" else value).astype(np.float64)
    finite = flat[xp.isfinite(flat)]
    kinds = (xp.isnan(flat), flat == -np.inf, finite < 0, finite == 0, finite > 0, flat == np.inf)
    moments = (
        [finite.min(), finite.max(), finite.mean(), finite.var()]
        if finite.size
        else [np.inf, -np.inf, np.nan, np.nan]
    )
    numbers = [
        1,
        flat.size,
        *[kind.sum() for kind in kinds],
        *moments,
        dtype_number,
        value.ndim,
        *value.shape,
    ]
    return xp.array([float(number) for number in numbers])


def watch(xp: Any, value: Array, number: int, probe: str) -> None:
    """Keep what `probe` makes of `value` for the run's report."""
    if is_absent(value):
        return
    if probe == "DebugNanCount":
        value = xp.isnan(value).sum(dtype=np.int64).reshape(1)
    elif probe == "DebugNumericSummary":
        from actorflow._proto.values import dtype_to_proto

        value = _summary(xp, value, dtype_to_proto(value.dtype))
    seen = observing.get()
    seen.watched_bytes += max(value.nbytes, 4096)  # a file takes a block at least
    if seen.watched_bytes > MAX_WATCHED_BYTES:
        raise ResourceExhaustedError(f"the tensor watches would dump more than {MAX_WATCHED_BYTES:,} bytes")
    seen.watched.append((number, xp.array(value)))


_unclaimed: deque[tuple[str, list[tuple[int, Array]]]] = deque(maxlen=16)


def leave_dumps(seen: Observations, error: Exception) -> None:
    """Keep the dumps of a run that failed. The error carries the key to them."""
    if seen.watched and not isinstance(error, MemoryError):
        key = vars(error)[DUMPS_KEY] = os.urandom(8).hex()
        _unclaimed.append((key, seen.watched))


def claim_dumps(xp: Any, key: str) -> tuple[Array, ...]:
    """The numbers of the watches that were left under `key`, and then their dumps."""
    watched = next((watched for known, watched in list(_unclaimed) if known == key), [])
    claimed = (xp.asarray([number for number, _ in watched], np.int64), *[array for _, array in watched])
    watched.clear()
    return claimed


def listing(xp: Any) -> Array:
    """The text that lists this device's largest tensors, as bytes."""
    return xp.asarray(np.frombuffer(Observations(None, True).listing().encode(), np.uint8))
