"""A session's devices as one machine: admission, moves between them, waits, deaths and closing."""

from __future__ import annotations

import atexit
import pickle
import sys
import threading
import time
from collections.abc import Callable, Iterator
from types import MethodType
from typing import Any

from actorflow._engine import forking, waiting
from actorflow._engine.lane import Lane, Route, Value
from actorflow._engine.link import Link, Loan, open_inline
from actorflow._engine.notices import Notices
from actorflow._engine.scheduler import Claim, Waiter
from actorflow._engine.steward import Steward
from actorflow._engine.unread import UnreadFailures
from actorflow._ops.spec import Array, Spec
from actorflow._wire import failures, protocol
from actorflow._wire.failures import Failure
from actorflow._wire.parcels import INLINE_BYTES
from actorflow.errors import CancelledError, DeadlineExceededError, FailedPreconditionError, UnavailableError

CLOSED = "the session is closed; run ops and read tensors before its `with` block ends, or before close()"

_BATCH = 256  # ops to a message: the actor starts on one batch while the caller makes the next
_THREADED_COPY_BYTES = 4 << 20


class Engine:
    """Any thread may call any method. It holds no reference to its session, so that can be collected."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.is_interrupted: Callable[[], bool] = self.lock._is_owned  # type: ignore[attr-defined]
        """On entry, whether a signal handler or a finalizer has cut into this thread's use of the lock."""
        self.notices = Notices()
        self.unread = UnreadFailures(self.notices.lost)
        self.lanes: list[Lane] = []  # the session sets these once, before any work
        self.routes: dict[tuple[Any, ...], Route] = {}  # the dispatch cache
        self.active: set[Lane] = set()  # the lanes that have been given work lately
        self.retired: list[Link] = []
        self.closing = self.dropping = self.closed = False
        self._why_closed = CLOSED
        self._close_waiters: list[Waiter] = []
        self._steward: Steward | None = None
        self._has_blocked_a_loop = False
        forking.engines.add(self)

    def check_open(self) -> None:
        if self.closing:
            raise FailedPreconditionError(self._why_closed)

    def refuse_if_interrupted(self) -> None:
        if self.is_interrupted():
            raise FailedPreconditionError(
                "a signal handler or a finalizer used the session in the middle of another of its calls; "
                "set a flag there, and do the work once it has returned"
            )

    # Submitting

    def admit(self, lane: Lane, nbytes: int = 0, deadline: float | None = None) -> None:
        """Block until `lane` can take an op with an input of `nbytes`."""
        thread = threading.get_ident()
        while not self._try_admit(lane, nbytes, thread):
            if not self._has_blocked_a_loop and waiting.running_loop() is not None:
                self._has_blocked_a_loop = True
                self.notices.warn(
                    "the queue of %s is full, so this call blocks the event loop; "
                    "send inputs with `await session.put(...)`, which waits without blocking",
                    lane.name,
                )
                self.notices.deliver()
            waiter = self._want_room(lane, Claim(nbytes, thread), deadline)
            try:
                waiting.block(lane, waiter, deadline)
            finally:
                self._stop_wanting_room(lane, waiter)

    async def admit_async(self, lane: Lane, nbytes: int = 0, deadline: float | None = None) -> None:
        """Wait as `admit` does. A few ops may then be submitted without blocking."""
        while not self._try_admit(lane, nbytes):
            waiter = self._want_room(lane, Claim(nbytes), deadline)
            try:
                await waiting.wait(lane, waiter, deadline)
            finally:
                self._stop_wanting_room(lane, waiter)

    def _want_room(self, lane: Lane, claim: Claim, deadline: float | None) -> Waiter:
        if deadline is not None and time.monotonic() >= deadline:
            raise DeadlineExceededError(f"the timeout passed while the queue of {lane.name} was full")
        with self.lock:
            self._flush_active()
            return lane.want_room(claim)

    def _stop_wanting_room(self, lane: Lane, waiter: Waiter) -> None:
        with self.lock:
            waiter.done = True
            lane.offer_room()

    def _try_admit(self, lane: Lane, nbytes: int, thread: int | None = None) -> bool:
        self.refuse_if_interrupted()
        with self.lock:
            self.check_open()
            lane.start()
            if lane not in self.active:
                self.active.add(lane)
                self._wake_steward()
            if lane.reaper.needs_safe_points:
                self._reach_safe_point()
            if len(lane.outbox) >= _BATCH or not lane.has_room(nbytes, thread):
                lane.flush()
                lane.receive()
            if not lane.has_room(nbytes, thread):
                return False
            if not lane.reaper.needs_safe_points:
                lane.attention = lane.last + min(_BATCH, lane.limit.ops - lane.queued_ops)
            return True

    def _reach_safe_point(self) -> None:
        for lane in self.lanes:
            lane.reaper.reach_safe_point()

    def put(self, lane: Lane, array: Array, deadline: float | None = None) -> Value:
        """A snapshot of `array` on the device."""
        nbytes = array.nbytes
        if lane.last >= lane.attention or not lane.has_room(nbytes):
            self.admit(lane, nbytes, deadline)
        if nbytes <= INLINE_BYTES:
            return lane.put(array, lane.pack(array))
        claim = Claim(nbytes, threading.get_ident())
        try:
            self._reserve(lane, claim, deadline)
            return lane.put(array, lane.pack(array))
        finally:
            lane.claims.discard(claim)  # before any other call, at which a signal could arrive
            self._offer_room(lane)

    def _reserve(self, lane: Lane, claim: Claim, deadline: float | None) -> None:
        while not self._try_reserve(lane, claim):  # another thread was quicker
            self.admit(lane, claim.nbytes, deadline)

    async def _reserve_async(self, lane: Lane, claim: Claim, deadline: float | None) -> None:
        while not self._try_reserve(lane, claim):
            await self.admit_async(lane, claim.nbytes, deadline)

    def _try_reserve(self, lane: Lane, claim: Claim) -> bool:
        """Hold room for an input while it is copied, since other callers go on meanwhile."""
        with self.lock:
            if has_room := lane.has_room(claim.nbytes, claim.thread):
                lane.claims.add(claim)
            return has_room

    def _offer_room(self, lane: Lane) -> None:
        with self.lock:
            lane.offer_room()

    def charge(self, value: Value, nbytes: int) -> None:
        """Count data that is written out in the instruction of `value` against the queue's limit."""
        lane = value.kind.lane
        if not lane.has_room(nbytes):
            self.admit(lane, nbytes)
        with self.lock:
            lane.charge(value.id, nbytes)
            if lane.done >= value.id:  # no report may come that would take it off again
                lane.discharge()

    async def put_async(self, lane: Lane, array: Array, deadline: float | None = None) -> Value:
        nbytes = array.nbytes
        await waiting.checkpoint()
        await self.admit_async(lane, nbytes, deadline)
        if nbytes <= INLINE_BYTES:
            return lane.put(array, lane.pack(array))
        claim = Claim(nbytes)
        try:
            await self._reserve_async(lane, claim, deadline)
            if nbytes < _THREADED_COPY_BYTES:
                return lane.put(array, lane.pack(array))
            packed = await waiting.in_thread(lambda: lane.pack(array))
            self.check_open()
            value = lane.put(array, packed)
        finally:
            lane.claims.discard(claim)
            self._offer_room(lane)
        self.flush()
        return value

    def move(self, value: Value, target: Lane) -> Value:
        """A copy of `value` on `target`. It travels from actor to actor."""
        source, spec = value.kind.lane, value.kind.spec
        nbytes = (spec.nbytes or 0) if isinstance(spec, Spec) else 0
        for lane, size in ((source, 0), (target, nbytes)):
            if lane.last >= lane.attention or not lane.has_room(size):
                self.admit(lane, size)
        moved = Value()
        moved.kind = target.kind(spec)
        with self.lock:
            sender, receiver = source.start(), target.start()
            if receiver not in sender.peers or sender not in receiver.peers:
                to_source, to_target = sender.introduce(source.index, receiver, target.index)
                source.urgent += (to_source,)
                target.urgent += (to_target,)
                # Last, so that an introduction that a signal cuts short is made again.
                sender.peers.add(receiver)
                receiver.peers.add(sender)
            # No call comes between the two halves, so no signal can part them.
            send = source.last = source.last + 1
            moved.id = target.last = target.last + 1
            source.outbox += ((protocol.SEND, send, value.id, target.index, moved.id),)
            target.outbox += ((protocol.RECEIVE, moved.id, source.index, send),)
            moved.__del__ = MethodType(target.release, moved.id)
            target.charge(moved.id, nbytes)
        return moved

    def either(self, preferred: Value, fallback: Value) -> Value:
        """`preferred`, unless that fails. Both are on one device."""
        return fallback.kind.lane.emit([protocol.EITHER, 0, preferred.id, fallback.id], fallback.kind)

    def cancel(self, value: Value) -> bool:
        with self.lock:
            cancelled = not self.closed and value.kind.lane.cancel(value.id)
        self.flush(value.kind.lane)
        return cancelled

    def promote(self, value: Value, priority: int) -> None:
        """Have the op of `value`, and what it needs on its device, pass queued work of lower priority."""
        with self.lock:
            value.kind.lane.urgent.append((protocol.PROMOTE, value.id, priority))

    def flush(self, *others: Lane) -> None:
        if not self.is_interrupted():  # otherwise the steward will
            with self.lock:
                self._flush_active()
                for lane in others:
                    lane.flush()

    def _flush_active(self) -> None:
        for lane in self.active:
            if lane.outbox or lane.urgent:
                lane.flush()

    # Waiting

    def request(self, value: Value, want: int) -> Waiter:
        lane = value.kind.lane
        if self.is_interrupted():
            self.refuse_if_interrupted()
        with self.lock:
            if self.closed or (lane.link is None and self.closing):
                self.check_open()
            waiter = lane.fetch(value.id, want)
            if lane.link is None and not waiter.done:
                lane.start()
            lane.flush()
            if len(self.active) != 1 or lane not in self.active:
                self._flush_active()
        return waiter

    def fetch(self, value: Value, want: int = protocol.VALUE, deadline: float | None = None) -> Any:
        """Block for the array (or tuple of arrays), the spec, or just the success of `value`."""
        waiter = self.request(value, want)
        try:
            waiting.block(value.kind.lane, waiter, deadline)
        finally:
            if not waiter.done:
                self._withdraw(value.kind.lane, waiter)
        return self._conclude(value, want, waiter)

    async def fetch_async(
        self, value: Value, want: int = protocol.VALUE, deadline: float | None = None
    ) -> Any:
        waiter = self.request(value, want)
        try:
            await waiting.wait(value.kind.lane, waiter, deadline)
        finally:
            if not waiter.done:
                self._withdraw(value.kind.lane, waiter)
        return self._conclude(value, want, waiter)

    def _withdraw(self, lane: Lane, waiter: Waiter) -> None:
        with self.lock:
            lane.withdraw(waiter)
            lane.flush()

    def _conclude(self, value: Value, want: int, waiter: Waiter) -> Any:
        if self.notices.pending:
            self.notices.deliver()
        if waiter.is_withdrawn:
            raise DeadlineExceededError(
                f"timed out waiting for a result on {value.kind.lane.name}; "
                "wait again or with a longer timeout, or stop the work with .cancel()"
            )
        if waiter.failure is not None:
            self.unread.mark_read(waiter.failure)
            raise waiter.failure.exception()
        result = waiter.result
        if want == protocol.VALUE:
            return open_inline(result) if type(result) is tuple or type(result) is list else result.open()
        if want == protocol.SPEC:
            value.kind = value.kind.lane.kind(pickle.loads(result))
        return None

    def ask_all(self, command: int, *arguments: object, start: bool = False) -> list[tuple[Lane, Waiter]]:
        """Give `command` to each running actor, or with `start` to all."""
        self.refuse_if_interrupted()
        with self.lock:
            self.check_open()
            lanes = list(filter(Lane.start if start else _link_of, self.lanes))
            asked = [(lane, lane.ask(command, *arguments)) for lane in lanes]
            for lane in lanes:
                lane.flush()
        return asked

    def wait_for(self, asked: list[tuple[Lane, Waiter]]) -> None:
        for lane, waiter in asked:
            waiting.block(lane, waiter)
        self.notices.deliver()

    async def wait_for_async(self, asked: list[tuple[Lane, Waiter]]) -> None:
        await waiting.checkpoint()
        for lane, waiter in asked:
            await waiting.wait(lane, waiter)
        self.notices.deliver()

    # Deaths

    def watch(self, lane: Lane) -> None:
        """Have the steward look after an actor that has just started."""
        if self._steward is None:
            self._steward = Steward(self)
            self._steward.start()
            atexit.register(self._close_at_exit)
        self.active.add(lane)
        self._wake_steward()

    def _wake_steward(self) -> None:
        if self._steward is not None:
            self._steward.wake()

    def bury(self, lane: Lane, *, on_request: bool = False) -> None:
        """Fail all that the lane's actor held, and start another. Called under the lock."""
        link = lane.link
        assert link is not None
        link.kill()  # a live actor takes a while to give up its memory, so the steward reaps that one
        cause = "was restarted" if on_request else f"was lost: {link.reap()}"
        loss = failures.notice(UnavailableError(f"{lane.name} {cause}, and its tensors are gone"), lane.name)
        for other in self.lanes:
            if other.link in link.peers:
                other.urgent.append((protocol.PEER_LOST, lane.index, other.last, loss))
                other.flush()
        lane.lose_all(Failure(*loss))
        lane.link, lane.attention = None, 0
        link.close_sockets()
        self.retired.append(link)
        if not on_request:
            self.notices.warn("%s %s", lane.name, cause)
        # An actor that never spoke would most likely fail again, so that waits for the next use.
        if ((lane.reports and not lane.site.outage) or on_request) and not self.closing:
            try:
                lane.start()
            except UnavailableError as error:
                self.notices.warn("%s", error)

    def restart(self, lane: Lane) -> None:
        self.refuse_if_interrupted()
        with self.lock:
            self.check_open()
            if lane.link is None:
                lane.start()
            else:
                self.bury(lane, on_request=True)

    # Closing

    def abandon(self) -> None:
        """Have the steward close the engine. It takes no lock, so a finalizer may call it."""
        self.closing = True

    def begin_closing(self, *, drop: bool) -> Waiter:
        """Start to close. With `drop`, queued work is not finished first."""
        waiter = Waiter()
        with self.lock:
            self.dropping |= drop
            self.refuse_work()
            self._close_waiters.append(waiter)
            if self._steward is None or self.closed:
                self.mark_closed()
            self._wake_steward()
        return waiter

    def close(self, *, drop: bool = False) -> None:
        closed = threading.Event()
        waiter = self.begin_closing(drop=drop)
        waiter.wake = closed.set
        # A signal handler or a log handler may call this where the steward can never get the lock.
        if waiter.done or self.is_interrupted() or threading.current_thread() is self._steward:
            return
        try:
            closed.wait()
        except BaseException:
            self.begin_closing(drop=True)
            raise
        assert self._steward is not None
        self._steward.join()

    async def aclose(self, *, drop: bool = False) -> None:
        waiter = self.begin_closing(drop=drop)
        try:
            if not drop:
                await waiting.settled(waiter)
        finally:
            if not waiter.done:
                await waiting.settled_regardless(self.begin_closing(drop=True))

    def _close_at_exit(self) -> None:
        self.close(drop=hasattr(sys, "last_value"))  # set by an exception that ended the program

    def refuse_work(self) -> None:
        self.closing = True
        self.routes.clear()
        for lane in self.lanes:
            lane.attention = 0

    def detach_links(self) -> list[Link]:
        """Fail whoever still waits, and hand over the links to be ended."""
        cut_short = CancelledError("the session was left by an exception, and its queued work dropped")
        error = cut_short if self.dropping else FailedPreconditionError(self._why_closed)
        with self.lock:
            self.refuse_work()
            links = list(filter(None, map(_link_of, self.lanes)))
            for lane in self.lanes:
                lane.link = None
                lane.lose_all(Failure(*failures.notice(error, lane.name)))
                lane.listeners.clear()
            self.unread.release_all()
        self.notices.deliver()
        return links

    def mark_closed(self) -> None:
        with self.lock:
            self.closed = True
            atexit.unregister(self._close_at_exit)
            for waiter in self._close_waiters:
                waiter.settle()
            self._close_waiters.clear()

    # Forks

    def loans(self) -> Iterator[Loan]:
        for lane in self.lanes:
            if link := lane.link:
                yield from link.live_loans()

    def disown(self) -> None:
        """In a forked child, whose only thread this is."""
        self.lock, self.notices, self._steward = threading.RLock(), Notices(), None
        self.is_interrupted = self.lock._is_owned  # type: ignore[attr-defined]
        self._why_closed = "this session belongs to the process that forked this one; open a new session here"
        self.refuse_work()
        for lane in self.lanes:
            if lane.link is not None:
                lane.link.disown()
            lane.link, lane.lock = None, self.lock
        self.mark_closed()


def _link_of(lane: Lane) -> Link | None:
    return lane.link


def deadline_after(timeout: float | None) -> float | None:
    return None if timeout is None else time.monotonic() + timeout
