"""Waiting for room in a device's queue, for no longer than a run's timeout."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Generator

from actorflow._engine import waiting
from actorflow._engine.engine import Engine
from actorflow._engine.lane import Lane
from actorflow._engine.scheduler import Waiter
from actorflow.errors import DeadlineExceededError


def wait_for_room(engine: Engine, lane: Lane, nbytes: int, deadline: float) -> None:
    with contextlib.closing(_turns(engine, lane, nbytes, deadline)) as turns:
        for waiter in turns:
            waiting.block(lane, waiter, deadline)


async def wait_for_room_async(engine: Engine, lane: Lane, nbytes: int, deadline: float) -> None:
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
