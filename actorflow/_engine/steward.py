"""The thread that does what no caller is there to do.

It sends batches that nobody waits on, reads reports, notices deaths, returns idle memory and closes the
engine. While callers are busy it only looks in once a tick: were it to watch the sockets too, each reply
would wake it, and it would fight the real waiter for the GIL.
"""

from __future__ import annotations

import select
import threading
import time
from typing import Protocol

from actorflow._engine import forking
from actorflow._engine.lane import Lane
from actorflow._engine.link import Link
from actorflow._engine.notices import Notices
from actorflow._wire import protocol
from actorflow._wire.channel import Bell
from actorflow._wire.pacing import TRIM_SECONDS

_TICK_SECONDS = 0.001
_IDLE_TICK_SECONDS = 0.025  # finalizers cannot wake this thread, so it looks for their frees
_TICKS_BEFORE_IDLE = 20
_TICKS_IN_A_LONG_WAIT = 1  # each tick takes a core from the kernel that the caller is waiting for
_EXIT_GRACE_SECONDS = 2.0
_DROP_GRACE_SECONDS = 0.25


class Charge(Protocol):
    """What the steward needs of the engine."""

    lock: threading.RLock
    lanes: list[Lane]
    active: set[Lane]
    retired: list[Link]
    notices: Notices
    closing: bool
    dropping: bool

    def bury(self, lane: Lane) -> None: ...
    def refuse_work(self) -> None: ...
    def detach_links(self) -> list[Link]: ...
    def mark_closed(self) -> None: ...


class Steward(threading.Thread):
    def __init__(self, engine: Charge) -> None:
        super().__init__(name="actorflow-steward", daemon=True)
        self.bell: Bell | None = Bell()
        self._engine = engine
        self._seen: dict[Lane, tuple[int, int, int]] = {}  # last id, reports, and ticks with no new id
        self._checked_at = self._trimmed_at = time.monotonic()

    def wake(self) -> None:
        if bell := self.bell:
            bell.ring()

    def run(self) -> None:
        engine = self._engine
        try:
            while not engine.closing:
                self._tick()
            self._finish_work()
        finally:
            self._end_actors()
            self.bell = None
            engine.mark_closed()

    def _tick(self) -> None:
        engine = self._engine
        if engine.active:
            time.sleep(_TICK_SECONDS)
            self._tend_active()
        else:
            self._listen()
        now = time.monotonic()
        if now - self._checked_at >= _IDLE_TICK_SECONDS:
            self._checked_at = now
            self._check_all()
        if now - self._trimmed_at >= TRIM_SECONDS:
            self._trimmed_at = now
            forking.release_exited()
            for link in filter(None, [lane.link for lane in engine.lanes]):
                link.heap.trim()
        while engine.retired:
            engine.retired.pop().release_memory()
        if engine.notices.pending:
            engine.notices.deliver()

    def _tend_active(self) -> None:
        engine = self._engine
        for lane in list(engine.active):
            last, reports, quiet = self._seen.get(lane, (0, 0, 0))
            if lane.reports == reports:  # otherwise somebody is reading already
                lane.receive()
            quiet = quiet + 1 if lane.last == last else 0
            self._seen[lane] = lane.last, lane.reports, quiet
            if lane.outbox or lane.urgent or (lane.link and lane.link.channel.unsent):
                with engine.lock:
                    lane.flush()
            elif quiet > (_TICKS_IN_A_LONG_WAIT if lane.has_reader() else _TICKS_BEFORE_IDLE):
                with engine.lock:
                    engine.active.discard(lane)
                    lane.attention = 0
                    del self._seen[lane]
                    lane.flush()

    def _listen(self) -> None:
        """Sleep until there is work, or an actor speaks to whom nobody else is listening."""
        assert self.bell is not None
        poller = select.poll()
        poller.register(self.bell, select.POLLIN)
        with self._engine.lock:
            unheard = [lane for lane in self._engine.lanes if not lane.has_reader()]
            lanes = {lane.link.channel.socket.fileno(): lane for lane in unheard if lane.link}
        for descriptor in lanes:
            poller.register(descriptor, select.POLLIN)
        for descriptor, _ in poller.poll(_IDLE_TICK_SECONDS * 1000):
            if descriptor in lanes:
                lanes[descriptor].receive()
            else:
                self.bell.silence()

    def _check_all(self) -> None:
        engine = self._engine
        for lane in engine.lanes:
            lane.receive()
            with engine.lock:
                lane.flush()
                if lane.link is not None and lane.link.has_exited():  # a child of it may hold the socket
                    engine.bury(lane)

    def _finish_work(self) -> None:
        engine = self._engine
        with engine.lock:
            engine.refuse_work()
            waiters = [lane.ask(protocol.SYNC) for lane in engine.lanes if lane.link and lane.queued_ops]
            engine.active.clear()
        while not engine.dropping and not all(waiter.done for waiter in waiters):
            self._check_all()
            if not all(waiter.done for waiter in waiters):
                self._tick()

    def _end_actors(self) -> None:
        """Ask, wait to a deadline, kill, reap."""
        engine = self._engine
        links = engine.detach_links()
        deadline = time.monotonic() + (_DROP_GRACE_SECONDS if engine.dropping else _EXIT_GRACE_SECONDS)
        for link in links:
            link.channel.send(([(protocol.STOP,)], []))
        for link in links:
            poller = select.poll()
            poller.register(link.channel.socket, select.POLLIN)
            while not link.channel.ended and not link.has_exited() and time.monotonic() < deadline:
                poller.poll(_IDLE_TICK_SECONDS * 1000)
                link.channel.push()
                link.channel.pull()
            link.kill()
            link.close_sockets()
            self._hear_last_words(link)
        for link in links + engine.retired:
            link.release_memory()
        engine.retired.clear()
        engine.notices.deliver()

    def _hear_last_words(self, link: Link) -> None:
        """Kernels print as they are interrupted, and resources as they are freed."""
        notices = self._engine.notices
        for kind, *details in (reply for report in link.channel.inbox for reply in report[-1]):
            if kind == protocol.OUTPUT:
                notices.output(*details)
            elif kind == protocol.WARNING:
                notices.warning(*details)
