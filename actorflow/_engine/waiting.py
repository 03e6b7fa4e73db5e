"""Sleeping until a waiter is settled, in a thread or in a trio or asyncio task.

A waiter reads its own reply, since handing it over from another thread would cost more than the round
trip. But nobody owns the socket: whoever finds a reply settles its waiter, wherever that sleeps. So a
blocking call inside an event loop depends on no task of that loop.
"""

from __future__ import annotations

import contextlib
import os
import select
import sys
import threading
import time
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, TypeVar

from actorflow._engine.lane import Lane
from actorflow._engine.link import Link
from actorflow._engine.scheduler import Waiter
from actorflow._wire.channel import Bell
from actorflow._wire.pacing import SPIN_SECONDS
from actorflow.errors import FailedPreconditionError

if TYPE_CHECKING:
    import asyncio

T = TypeVar("T")

_THREADS = "threads"
_LONGEST_SLEEP = 3600.0


def running_loop() -> Any:
    """The asyncio loop or the trio token of the calling thread, or None. Imports neither library."""
    try:
        if "trio" in sys.modules and (lowlevel := sys.modules["trio"].lowlevel).in_trio_task():
            return lowlevel.current_trio_token()
        return sys.modules["asyncio"]._get_running_loop() if "asyncio" in sys.modules else None
    except AttributeError:  # another thread is halfway through importing it
        return None


# Threads


class _Sleepers:
    """The threads that wait on one lane. The first polls the socket for all of them."""

    def __init__(self) -> None:
        self.bell = Bell()
        self.alarms: dict[Waiter, threading.Event | None] = {}

    @property
    def sleepers(self) -> int:
        return len(self.alarms)


def block(lane: Lane, waiter: Waiter, deadline: float | None = None) -> None:
    """Return when `waiter` is done, or at `deadline` by `time.monotonic`."""
    began = time.monotonic()
    while lane.spins and not waiter.done and time.monotonic() - began < SPIN_SECONDS:
        os.sched_yield()  # the actor may be waiting for this very core
        lane.receive()
    if not waiter.done:
        _sleep(lane, waiter, deadline)
        lane.spins = time.monotonic() - began < 2 * SPIN_SECONDS


def _sleep(lane: Lane, waiter: Waiter, deadline: float | None) -> None:
    with lane.lock:
        sleepers: _Sleepers = lane.listeners.get(_THREADS) or lane.listeners.setdefault(_THREADS, _Sleepers())
    alarms = sleepers.alarms
    try:
        _sleep_among(sleepers, lane, waiter, deadline)
    finally:
        with lane.lock:
            waiter.wake = None
            alarms.pop(waiter, None)
            if successor := next(iter(alarms.values()), None):
                successor.set()


def _sleep_among(sleepers: _Sleepers, lane: Lane, waiter: Waiter, deadline: float | None) -> None:
    alarms = sleepers.alarms
    while True:
        with lane.lock:
            seconds = _LONGEST_SLEEP if deadline is None else min(deadline - time.monotonic(), _LONGEST_SLEEP)
            if waiter.done or seconds <= 0:
                return
            link, alarm = lane.link, None
            if link is not None and next(iter(alarms), waiter) is waiter:
                alarms[waiter] = None
                waiter.wake = sleepers.bell.ring
                poller = select.poll()
                poller.register(sleepers.bell, select.POLLIN)
                poller.register(link.channel.socket, select.POLLIN)
            else:
                alarms[waiter] = alarm = threading.Event()
                waiter.wake = alarm.set
        if alarm is not None:
            alarm.wait(seconds)
            continue
        if sleepers.bell.fileno() in dict(poller.poll(seconds * 1000)):
            sleepers.bell.silence()
        waiter.wake = None  # this thread is awake, and looks at `done` next
        lane.receive()


# Event loops


class _Listener:
    """Has an event loop read a lane's socket, from its first sleeper until a reply finds none.

    It watches a duplicate of the descriptor, which is its own to close. Any thread may close the original,
    and a loop must never be left watching a number that has been reused.
    """

    def __init__(self, lane: Lane, link: Link, loop: Any) -> None:
        self.lane, self.link, self.loop = lane, link, loop
        self.sleepers = 0
        self._file = open(os.dup(link.channel.socket.fileno()), "rb", buffering=0)  # noqa: SIM115

    def __del__(self) -> None:
        if hasattr(self, "_file"):
            self._file.close()  # an asyncio loop may close without a last call

    def hear(self) -> bool:
        """Read the socket, and say whether to go on listening."""
        wanted = self.sleepers > 0
        self.lane.receive()
        return wanted and self.lane.link is self.link

    def retire(self) -> None:
        with self.lane.lock:
            if self.lane.listeners.get(self.loop) is self:
                del self.lane.listeners[self.loop]
        self._file.close()

    def listen_in_asyncio(self, loop: asyncio.AbstractEventLoop) -> None:
        def on_readable() -> None:
            if not self.hear():
                loop.remove_reader(self._file)
                self.retire()

        loop.add_reader(self._file, on_readable)

    async def listen_in_trio(self) -> None:
        import trio

        try:
            while True:
                await trio.lowlevel.wait_readable(self._file)
                if not self.hear():
                    return
        finally:
            trio.lowlevel.notify_closing(self._file)
            self.retire()


def _listener(lane: Lane, loop: Any, in_trio: bool) -> _Listener | None:
    link = lane.link
    listener: _Listener | None = lane.listeners.get(loop)
    if link is None or (listener is not None and listener.link is link):
        return listener
    for other in [other for other in lane.listeners if hasattr(other, "is_closed") and other.is_closed()]:
        del lane.listeners[other]
    lane.listeners[loop] = listener = _Listener(lane, link, loop)
    if in_trio:
        sys.modules["trio"].lowlevel.spawn_system_task(listener.listen_in_trio)
    else:
        listener.listen_in_asyncio(loop)
    return listener


def _is_asyncio(loop: Any) -> bool:
    return hasattr(loop, "call_soon")


def _current_loop() -> tuple[Any, Any]:
    """The running loop, and `trio` if it is trio's."""
    loop = running_loop()
    if loop is None:
        raise FailedPreconditionError(
            "awaiting needs trio or asyncio; from plain code call the blocking form"
        )
    return loop, None if _is_asyncio(loop) else sys.modules["trio"]


def checkpoint() -> Awaitable[None]:
    """Lets other tasks run, and a cancellation arrive."""
    _, trio = _current_loop()
    return trio.lowlevel.checkpoint() if trio else sys.modules["asyncio"].sleep(0)  # type: ignore[no-any-return]


class _Alarm:
    """Wakes a task from any thread. Thousands may sleep at once, so it is one object and not closures."""

    __slots__ = ("_loop", "_signal", "_thread")

    def __init__(self, loop: Any, trio: Any) -> None:
        self._loop, self._thread = loop, threading.get_ident()
        self._signal = trio.Event() if trio else loop.create_future()

    def sleep(self, waiter: Waiter, deadline: float | None) -> Awaitable[object]:
        """Makes this the `wake` of `waiter`, which the caller clears afterwards."""
        waiter.wake = self
        if waiter.done:
            self.rouse()
        if deadline is not None:
            return self._sleep_until(deadline)
        return self._signal if _is_asyncio(self._loop) else self._signal.wait()  # type: ignore[no-any-return]

    async def _sleep_until(self, deadline: float) -> None:
        seconds = max(deadline - time.monotonic(), 0)
        if not _is_asyncio(self._loop):
            with sys.modules["trio"].move_on_after(seconds):
                await self._signal.wait()
            return
        timer = self._loop.call_later(seconds, self.rouse)
        try:
            await self._signal
        finally:
            timer.cancel()

    def __call__(self) -> None:
        loop = self._loop
        if self._thread == threading.get_ident() and running_loop() is loop:
            self.rouse()
        else:
            with contextlib.suppress(RuntimeError):  # the loop has ended
                (loop.call_soon_threadsafe if _is_asyncio(loop) else loop.run_sync_soon)(self.rouse)

    def rouse(self) -> None:
        if not _is_asyncio(self._loop):
            self._signal.set()
            return
        # Asking first would not do: asyncio's handler for Ctrl-C cancels a future between any two lines.
        try:
            self._signal.set_result(None)
        except sys.modules["asyncio"].InvalidStateError:
            return


async def wait(lane: Lane, waiter: Waiter, deadline: float | None = None) -> None:
    """`block` for tasks. It always lets other tasks run, and cancelling it disturbs nothing."""
    began, lane.serves_a_loop = time.monotonic(), True
    # A turn of the loop takes about as long as a small op, so it does the job of a spin.
    while True:
        await checkpoint()
        if not waiter.done:
            lane.receive()
        if waiter.done:
            return
        if not lane.spins or time.monotonic() - began > SPIN_SECONDS:
            break
        os.sched_yield()
    loop, trio = _current_loop()
    with lane.lock:
        listener = _listener(lane, loop, trio is not None)
    if listener is not None:
        listener.sleepers += 1
    try:
        await _Alarm(loop, trio).sleep(waiter, deadline)
    finally:
        waiter.wake = None
        if listener is not None:
            listener.sleepers -= 1
    lane.spins = time.monotonic() - began < 2 * SPIN_SECONDS


async def settled(waiter: Waiter) -> None:
    """Sleep until some thread settles `waiter`."""
    try:
        await _Alarm(*_current_loop()).sleep(waiter, None)
    finally:
        waiter.wake = None


async def settled_regardless(waiter: Waiter) -> None:
    """`settled`, for cleaning up: trio would refuse any other wait in a scope that is cancelled."""
    _, trio = _current_loop()
    with trio.CancelScope(shield=True) if trio else contextlib.nullcontext():
        await settled(waiter)


async def in_thread(function: Callable[[], T]) -> T:
    """Call `function` without stalling the loop."""
    loop, trio = _current_loop()
    result: T = await (
        trio.to_thread.run_sync(function, abandon_on_cancel=True)
        if trio
        else loop.run_in_executor(None, function)
    )
    return result
