"""The client's account of one device: what has been submitted, how far the actor has come, who waits.

There is no record for each op. Ids count up, and the actor reports the highest that it has passed, with
the exceptions: the ops that it parked and those that failed. Nothing here does I/O or reads a clock.

Methods are called under the engine's lock. A KeyboardInterrupt may cut `take_report` short, and then it is
called again with the same report, so each of its effects is safe to repeat.
"""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

from actorflow._engine.notices import Notices
from actorflow._engine.reaper import Reaper, ResourceCleanupStrategy
from actorflow._engine.unread import UnreadFailures
from actorflow._wire import failures, protocol
from actorflow._wire.failures import Failure
from actorflow._wire.protocol import Message


class QueueLimit(NamedTuple):
    """How much may wait on one device. An input larger than `bytes` is taken when no other waits."""

    ops: int = 100_000
    bytes: int = 256 << 20


class Claim:
    """A caller's wish for room in a queue. `thread` is None for a task."""

    __slots__ = ("nbytes", "thread")

    def __init__(self, nbytes: int, thread: int | None = None) -> None:
        self.nbytes, self.thread = nbytes, thread


class Waiter:
    """One wait, and in the end its outcome. `wake` is set by whoever goes to sleep on it."""

    done = False
    result: Any = None
    failure: Failure | None = None
    wake: Callable[[], object] | None = None
    key = ticket = 0
    """The id that it waits for, if any, and the number of its request."""
    is_withdrawn = False

    def settle(self, result: Any = None, failure: Failure | None = None) -> None:
        if not self.done:
            self.result, self.failure, self.done = result, failure, True
        if self.wake is not None:
            self.wake()


class Scheduler:
    def __init__(
        self,
        index: int,
        name: str,
        limit: QueueLimit,
        strategy: ResourceCleanupStrategy,
        unread: UnreadFailures,
        notices: Notices,
    ) -> None:
        self.index, self.name, self.limit = index, name, limit
        self.outbox: list[Message] = []
        self.urgent: list[Message] = []
        self.reaper = Reaper(strategy, self.outbox)
        self.release = self.reaper.release
        self.last = 0  # the highest id given out
        self.done = 0
        self.parked: set[int] = set()
        self.failures: dict[int, Failure] = {}
        self.lost_through = 0
        self.loss: Failure | None = None
        self.live_tensors = self.live_bytes = self._held_bytes = 0
        self.waiters: dict[int, Waiter] = {}
        self.lent: dict[int, object] = {}  # what the actor has of our half of the arena
        self.inputs: deque[tuple[int, int]] = deque()  # the id and size of each queued input
        self.input_bytes = 0
        self.claims: set[Claim] = set()  # for inputs that are still being copied
        self._tasks_wanting_room: deque[tuple[Claim, Waiter]] = deque()
        self._threads_wanting_room: list[tuple[Claim, Waiter]] = []
        self._ticket = 0
        self._tickets: dict[int, list[int]] = {}  # by id, but only up to the ticket `_indexed_through`
        self._indexed_through = 0
        self._arriving: dict[int, Failure] = {}  # sent here by a peer, and not yet reported from here
        self._unread, self._notices = unread, notices

    @property
    def queued_ops(self) -> int:
        return self.last - self.done + len(self.parked)

    def is_settled(self, key: int) -> bool:
        return (key <= self.done and key not in self.parked) or key in self.failures

    def has_room(self, nbytes: int = 0, thread: int | None = None) -> bool:
        """`thread` names a caller that would block. It cannot wait for its own claim, nor for a task's,
        whose loop it may be holding up.
        """
        if self.last - self.done + len(self.parked) >= self.limit.ops:
            return False
        waiting = self.input_bytes + self._held_bytes
        if self.claims:
            claims = list(self.claims)
            waiting += sum(each.nbytes for each in claims if not thread or each.thread not in (thread, None))
        return not nbytes or not waiting or waiting + nbytes <= self.limit.bytes

    def want_room(self, claim: Claim) -> Waiter:
        waiter = Waiter()
        (self._threads_wanting_room if claim.thread else self._tasks_wanting_room).append((claim, waiter))
        self.offer_room()
        return waiter

    def offer_room(self) -> None:
        """Wake the first task if there is room for it, and the first thread for which there is.

        Each calls this again as it leaves, so a crowd is woken one by one and not all at each report.
        No thread waits behind a task, whose loop it may be holding up.
        """
        tasks, threads = self._tasks_wanting_room, self._threads_wanting_room
        while tasks:
            claim, waiter = tasks[0]
            wanted = not waiter.done
            if wanted and not self.has_room(claim.nbytes):
                break
            waiter.settle()
            tasks.popleft()
            if wanted:
                break
        if threads:
            threads[:] = [entry for entry in threads if not entry[1].done]
        for claim, waiter in threads:
            if self.has_room(claim.nbytes, claim.thread):
                return waiter.settle()
        return None

    def charge(self, key: int, nbytes: int) -> None:
        """Count `nbytes` as waiting until the actor reaches `key`."""
        self.input_bytes += nbytes
        self.inputs += ((key, nbytes),)

    def discharge(self) -> None:
        inputs = self.inputs
        while inputs and inputs[0][0] <= self.done:
            self.input_bytes -= inputs[0][1]
            del inputs[0]

    def fetch(self, key: int, want: int) -> Waiter:
        waiter = Waiter()
        if key in self.failures or key <= self.lost_through:
            waiter.settle(failure=self.failures.get(key, self.loss))
        else:
            waiter.key = key
            waiter.ticket = self._ticket = ticket = self._ticket + 1
            self.waiters[ticket] = waiter
            self.urgent.append((protocol.FETCH, ticket, key, want))
        return waiter

    def withdraw(self, waiter: Waiter) -> None:
        """Give up a fetch, so that the actor does not pack a result that nobody wants."""
        if not waiter.done:
            waiter.is_withdrawn = waiter.done = True
            self.urgent.append((protocol.WITHDRAW, waiter.ticket, waiter.key))

    def ask(self, command: int, *arguments: object) -> Waiter:
        """Send a command that is answered in its turn."""
        self._ticket = ticket = self._ticket + 1
        self.waiters[ticket] = waiter = Waiter()
        self.outbox.append((command, ticket, *arguments))
        return waiter

    def cancel(self, key: int) -> bool:
        """Fail `key` here and now, since the actor may be in no state to answer."""
        if self.is_settled(key):
            return False
        self.failures[key] = failure = Failure(*failures.cancellation(self.name))
        self.urgent.append((protocol.CANCEL, key))
        for ticket in self._tickets_for(key):
            if waiter := self.waiters.get(ticket):
                waiter.settle(failure=failure)
        return True

    def _tickets_for(self, key: int) -> list[int]:
        """Cancellations keep this index, so that a fetch pays nothing for it and each is looked at once."""
        if len(self._tickets) > 2 * len(self.waiters):
            self._tickets, self._indexed_through = {}, 0
        for ticket in itertools.takewhile(self._indexed_through.__lt__, reversed(self.waiters)):
            self._tickets.setdefault(self.waiters[ticket].key, []).append(ticket)
        self._indexed_through = self._ticket
        return self._tickets.pop(key, [])

    def take_report(self, report: Message) -> None:
        done, self.live_tensors, self.live_bytes, self._held_bytes, replies = report
        answered = []
        for reply in replies:
            if reply[0] in _ANSWERS:
                answered.append(reply)
            else:
                self._take_news(reply)
        self.done = done
        if self.inputs:
            self.discharge()
        # Last, so that whoever wakes finds the rest of the report in effect.
        for kind, ticket, answer in answered:
            if ticket in self.waiters:
                if kind == protocol.ANSWER:
                    self.waiters[ticket].settle(answer)
                elif kind == protocol.REFUSAL:
                    self.waiters[ticket].settle(failure=Failure(*answer))
                else:
                    self.borrow(self.waiters[ticket], ticket, answer)
                del self.waiters[ticket]
        if self._tasks_wanting_room or self._threads_wanting_room:
            self.offer_room()

    def borrow(self, waiter: Waiter, ticket: int, packed: Message) -> None:
        """Settle `waiter` with arrays that the actor lends."""
        raise NotImplementedError

    def peer(self, index: int) -> Scheduler:
        raise NotImplementedError

    def part(self, peer: int, ticket: str, reason: str) -> None:
        """Fail the moves between this device and `peer`, whose connection broke."""
        raise NotImplementedError

    def _take_news(self, news: Message) -> None:
        match news:
            case protocol.RETURN, key:
                self.lent.pop(key, None)
            case protocol.PARKED, key:
                self.parked.add(key)
            case protocol.UNPARKED, key:
                self.parked.discard(key)
            case protocol.FAILED, key, failure:
                held = self.failures.setdefault(key, Failure(*failure))
                self._unread.hold(held, (self.index, key), self.name)
                if self._arriving.get(key, held).key != held.key:  # the move was cancelled, or cut off
                    self._unread.release(self._arriving[key], (self.index, key))
                self._arriving.pop(key, None)
            case protocol.FORGOTTEN, key if key in self.failures:
                self._unread.release(self.failures.pop(key), (self.index, key))
            case protocol.FORWARDED, peer, key, failure:
                if not (target := self.peer(peer)).is_settled(key):  # or its report has come first
                    target._arriving[key] = sent = Failure(*failure)
                    self._unread.hold(sent, (peer, key), self.name)
            case protocol.OUTPUT, stream, text:
                self._notices.output(stream, text)
            case protocol.WARNING, *warning:
                self._notices.warning(*warning)
            case protocol.CUT_OFF, peer, ticket, reason:
                self.part(peer, ticket, reason)

    def lose_all(self, loss: Failure) -> None:
        """The actor is gone, and every id so far with it."""
        self.loss = loss
        self.lost_through = self.done = self.last
        self.live_tensors = self.live_bytes = self._held_bytes = self.input_bytes = 0
        for key, failure in [*self.failures.items(), *self._arriving.items()]:
            self._unread.release(failure, (self.index, key))
        self._unread.stop_expecting(self.name)
        self._arriving.clear()
        waiters = list(self.waiters.values())
        wanting_room = [waiter for _, waiter in (*self._tasks_wanting_room, *self._threads_wanting_room)]
        for table in (self.outbox, self.urgent, self.parked, self.failures, self.waiters, self.lent):
            table.clear()
        self.inputs.clear()
        self._tasks_wanting_room.clear()
        self._threads_wanting_room.clear()
        for waiter in waiters:
            waiter.settle(failure=loss)
        for waiter in wanting_room:
            waiter.settle()


_ANSWERS = frozenset({protocol.ANSWER, protocol.PARCEL, protocol.REFUSAL})
