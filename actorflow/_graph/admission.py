"""What may have to wait before a run is launched: its large feeds, and room in each device's queue."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Generator, Sequence
from typing import Any

from actorflow._engine import waiting
from actorflow._engine.engine import Engine
from actorflow._engine.lane import Lane, Value
from actorflow._engine.scheduler import Waiter
from actorflow._graph.planner import Segment
from actorflow._ops.spec import Array
from actorflow.errors import DeadlineExceededError

_LARGE_FEED_BYTES = 1 << 20


def must_wait(lane: Lane, nbytes: int) -> bool:
    """Whether a segment whose feeds come to `nbytes` may have anything to wait for."""
    return nbytes >= _LARGE_FEED_BYTES or lane.last >= lane.attention or not lane.has_room(nbytes)


def admit(engine: Engine, lane: Lane, segment: Segment, feeds: list[Any], deadline: float) -> None:
    """Replace the segment's large feeds by values on the device, and find room for the rest."""
    large, nbytes = _unsent(segment, feeds)
    for index, array in large.items():
        _wait_for_room(engine, lane, array.nbytes, deadline)
        feeds[index] = lane.put(array, lane.pack(array))
    if not lane.has_room(nbytes):
        _wait_for_room(engine, lane, nbytes, deadline)


async def admit_async(
    engine: Engine, lane: Lane, segment: Segment, feeds: list[Any], deadline: float | None
) -> None:
    """`admit` for tasks, which need it without a deadline too, since launching would block their loop."""
    large, nbytes = _unsent(segment, feeds)
    for index, array in large.items():
        if deadline is not None:
            await _wait_for_room_async(engine, lane, array.nbytes, deadline)
        feeds[index] = await engine.put_async(lane, array)
    if lane.last >= lane.attention or not lane.has_room(nbytes):
        if deadline is not None:
            await _wait_for_room_async(engine, lane, nbytes, deadline)
        await engine.admit_async(lane, nbytes)


def _unsent(segment: Segment, feeds: Sequence[Any]) -> tuple[dict[int, Array], int]:
    """Of the feeds that are not on a device yet, the large ones by index, and the bytes of the others."""
    large, nbytes = {}, 0
    for index in segment.feeds:
        feed = feeds[index]
        if type(feed) is Value:
            continue
        if feed.nbytes >= _LARGE_FEED_BYTES:
            large[index] = feed
        else:
            nbytes += feed.nbytes
    return large, nbytes


def _wait_for_room(engine: Engine, lane: Lane, nbytes: int, deadline: float) -> None:
    with contextlib.closing(_turns(engine, lane, nbytes, deadline)) as turns:
        for waiter in turns:
            waiting.block(lane, waiter, deadline)


async def _wait_for_room_async(engine: Engine, lane: Lane, nbytes: int, deadline: float) -> None:
    with contextlib.closing(_turns(engine, lane, nbytes, deadline)) as turns:
        for waiter in turns:
            await waiting.wait(lane, waiter, deadline)


def _turns(engine: Engine, lane: Lane, nbytes: int, deadline: float) -> Generator[Waiter, None, None]:
    while not engine._try_admit(lane, nbytes):
        if time.monotonic() >= deadline:
            raise DeadlineExceededError(f"the run's timeout passed while the queue of {lane.name} was full")
        waiter = engine._want_room(lane, nbytes)
        try:
            yield waiter
        finally:
            engine._stop_wanting_room(lane, waiter)
