"""What may have to wait before a run is launched: its large feeds, and room in each device's queue."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from actorflow._engine.engine import Engine
from actorflow._engine.lane import Lane, Value
from actorflow._graph.planner import Segment
from actorflow._ops.spec import Array

_LARGE_FEED_BYTES = 1 << 20


def must_wait(lane: Lane, nbytes: int) -> bool:
    """Whether a segment whose feeds come to `nbytes` may have anything to wait for."""
    return nbytes >= _LARGE_FEED_BYTES or lane.last >= lane.attention or not lane.has_room(nbytes)


def admit(engine: Engine, lane: Lane, segment: Segment, feeds: list[Any], deadline: float) -> None:
    """Replace the segment's large feeds by values on the device, and find room for the rest."""
    large, nbytes = _unsent(segment, feeds)
    for index, array in large.items():
        feeds[index] = engine.put(lane, array, deadline)
    if not lane.has_room(nbytes):
        engine.admit(lane, nbytes, deadline)


async def admit_async(
    engine: Engine, lane: Lane, segment: Segment, feeds: list[Any], deadline: float | None
) -> None:
    """`admit` for tasks, which need it without a deadline too, since launching would block their loop."""
    large, nbytes = _unsent(segment, feeds)
    for index, array in large.items():
        feeds[index] = await engine.put_async(lane, array, deadline)
    if lane.last >= lane.attention or not lane.has_room(nbytes):
        await engine.admit_async(lane, nbytes, deadline)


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
