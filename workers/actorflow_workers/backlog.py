"""A device's queue, with the index by which cancellations and priorities find their ops.

The index is brought up to date only when one of those arrives. So an op that neither concerns costs
nothing here, and however many arrive, each queued message is looked at once.
"""

from __future__ import annotations

import heapq
import itertools
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Mapping

from actorflow._wire.protocol import EITHER, SEND, SKIP, Message
from actorflow_workers.ledger import Ledger
from actorflow_workers.steps import Step, Task


class Backlog:
    """The ops that are queued, parked or running. Others may take from the front of `queue`."""

    def __init__(self, steps: Mapping[int, Step], ledger: Ledger) -> None:
        self.queue: deque[Message] = deque()
        self.indexed: deque[Message] = deque()  # the queue as it was at the last look
        self._steps, self._ledger = steps, ledger
        self._arrived = self._indexed_through = 0  # counts of messages
        self._queued: dict[int, tuple[int, Task]] = {}  # by id, each with the count of messages before it
        self._users: dict[int, set[int]] = {}
        self._freed: set[int] = set()

    def extend(self, messages: list[Message]) -> None:
        self._arrived += len(messages)
        self.queue += messages

    def catch_up(self) -> None:
        """Forget the messages that have left the queue, and index those that have come."""
        departed = self._arrived - len(self.queue)
        while self.indexed and self._indexed_through - len(self.indexed) < departed:
            item = self.indexed.popleft()
            if type(item) is int:
                self._freed.discard(item)
            elif item[0] > SKIP:
                self._forget(item[1])
        first = max(departed, self._indexed_through)
        news = list(itertools.islice(reversed(self.queue), self._arrived - first))
        for position, item in enumerate(reversed(news), first):
            self.indexed.append(item)
            if type(item) is int:
                self._freed.add(item)
            elif item[0] > SKIP:
                task = Task(self._steps[item[0]], item)
                self._queued[item[1]] = position, task
                for source in task.step.inputs(item):
                    self._users.setdefault(source, set()).add(item[1])
        self._indexed_through = self._arrived

    def _forget(self, key: int) -> None:
        if key in self._queued:
            step, instruction = self._queued.pop(key)[1]
            for source in set(step.inputs(instruction)):
                self._users[source].remove(key)
                if not self._users[source]:
                    del self._users[source]

    def withdraw(self, key: int) -> bool:
        """Whether `key` was queued, which it is no longer. Only for a task that has just been found."""
        if key not in self._queued:
            return False
        self.queue[self._queued[key][0] - self._arrived] = SKIP, key
        self._forget(key)
        return True

    def _find(self, key: int, running: Mapping[int, Task]) -> Task | None:
        if key in self._queued:
            return self._queued[key][1]
        return running.get(key) or self._ledger.parked.get(key)

    def _users_of(self, source: int, running: Mapping[int, Task]) -> Iterator[int]:
        yield from self._users.get(source, ())
        yield from self._ledger.holds.get(source, ())
        yield from (key for key, (step, instruction) in running.items() if source in step.inputs(instruction))

    def _with_inputs(
        self, keys: Iterable[int], followed: Collection[int], running: Mapping[int, Task]
    ) -> Iterator[tuple[int, Task]]:
        """The unfinished ops among `keys`, latest first, and so on for the inputs of those `followed`.

        Each op thus comes after all that use it, and the caller may add it to `followed` on that evidence.
        """
        met = set(keys)
        pending = sorted(-key for key in met)
        while pending:
            key = -heapq.heappop(pending)
            if task := self._find(key, running):
                yield key, task
                for source in set(task.step.inputs(task.instruction) if key in followed else ()) - met:
                    met.add(source)
                    heapq.heappush(pending, -source)

    def doomed_by(self, cancelled: Collection[int], running: Mapping[int, Task]) -> list[Task]:
        """In order, the ops that are `cancelled`, that depend on those, or that only those need."""
        self.catch_up()
        doomed, pending = set(cancelled), list(cancelled)
        while pending:
            for user in self._users_of(pending.pop(), running):
                task = self._find(user, running)
                if user not in doomed and task and task.instruction[0] != EITHER:
                    doomed.add(user)
                    pending.append(user)
        tasks = []
        for key, task in self._with_inputs(doomed, doomed, running):
            is_dropped = task.instruction[0] != SEND and (key in self._freed or key in self._ledger.put_off)
            if key in doomed or (is_dropped and all(map(doomed.__contains__, self._users_of(key, running)))):
                doomed.add(key)
                tasks.append(task)
        return tasks[::-1]

    def raised_by(self, priorities: Mapping[int, int], running: Mapping[int, Task]) -> list[tuple[Task, int]]:
        """The ops of these ids and those that they need, each with its priority, if that is a rise."""
        self.catch_up()
        wanted, known = dict(priorities), self._ledger.priorities
        raised: dict[int, tuple[Task, int]] = {}
        for key, task in self._with_inputs(priorities, raised, running):
            if key not in known or wanted[key] > known[key]:
                raised[key] = task, wanted[key]
                for source in task.step.inputs(task.instruction):
                    wanted[source] = max(wanted[key], wanted.get(source, wanted[key]))
        return list(raised.values())
