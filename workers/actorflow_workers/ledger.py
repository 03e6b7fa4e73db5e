"""What has become of each id on a device, and who is waiting to hear.

An id is settled once: it gets a value or a failure. Until then its op is queued, running or parked.
A parked op has left the queue to wait for another device, for a thread pool or for another parked op.
The values that it needs are held for it, even if their frees arrive first.
"""

from __future__ import annotations

import heapq
from collections.abc import Callable
from typing import Any

from actorflow._wire import protocol
from actorflow._wire.protocol import Message, Settings
from actorflow_workers.steps import Task
from actorflow_workers.store import Store


class Ledger:
    def __init__(self, settings: Settings, store: Store, answer: Callable[[int, Any, int], Message]) -> None:
        self.store = store
        self.done = settings.lost_through  # every id up to here is settled or parked
        self.replies: list[Message] = []
        self.failures: dict[int, Message] = {}
        self.awaited: dict[int, dict[int, int]] = {}  # by id, what each ticket wants
        self.parked: dict[int, Task] = {}
        self.resumable: list[tuple[int, int]] = []  # a heap of (-priority, id)
        self.priorities: dict[int, int] = {}
        self.holds: dict[int, set[int]] = {}  # by id, the parked ops that use it
        self.put_off: dict[int, int] = {}  # frees that wait for parked ops, and the bytes of each
        self.held_bytes = 0
        self._dependents: dict[int, list[int]] = {}
        self._syncs: dict[int, set[int]] = {}
        self._answer = answer
        self._loss = settings.loss

    def failure_of(self, key: int) -> Message:
        """Why a settled id has no value. One that this actor never saw died with its predecessor."""
        return self.failures.get(key, self._loss)

    def fetch(self, ticket: int, key: int, want: int) -> None:
        if key in self.store.values:
            self.replies.append(self._answer(ticket, self.store.values[key], want))
        elif key in self.failures or (key <= self.done and key not in self.parked):
            self.replies.append((protocol.REFUSAL, ticket, self.failure_of(key)))
        elif key in self.awaited:
            self.awaited[key][ticket] = want
        else:
            self.awaited[key] = {ticket: want}

    def withdraw(self, ticket: int, key: int) -> None:
        if self.awaited.get(key, {}).pop(ticket, None) is not None:
            self.replies.append((protocol.ANSWER, ticket, None))
            if not self.awaited[key]:  # an op that is fused away is never announced
                del self.awaited[key]

    def sync(self, ticket: int) -> None:
        """Answer `ticket` once every op that is parked now has settled."""
        if self.parked:
            self._syncs[ticket] = set(self.parked)
        else:
            self.replies.append((protocol.ANSWER, ticket, None))

    def succeed(self, key: int, value: Any) -> None:
        """Raises `ResourceExhaustedError`, and changes nothing, if there is no room for `value`."""
        self.store.keep(key, value)
        self.announce(key)

    def fail(self, key: int, failure: Message) -> None:
        self.failures[key] = failure
        self.replies.append((protocol.FAILED, key, failure))
        self.announce(key)

    def announce(self, key: int) -> None:
        """Tell whatever waits for `key` that it is settled."""
        if key in self.awaited:
            for ticket, want in self.awaited.pop(key).items():
                self.fetch(ticket, key, want)
        if key not in self.parked:
            return
        step, instruction = self.parked.pop(key)
        self.priorities.pop(key, None)
        self.replies.append((protocol.UNPARKED, key))
        for dependent in self._dependents.pop(key, ()):
            self.resume(dependent)
        for source in set(step.inputs(instruction)):
            self.holds[source].remove(key)
            if not self.holds[source]:
                del self.holds[source]
                self._catch_up(source)
        self._catch_up(key)
        for ticket, unsettled in list(self._syncs.items()):
            unsettled.discard(key)
            if not unsettled:
                del self._syncs[ticket]
                self.replies.append((protocol.ANSWER, ticket, None))

    def park(self, task: Task, behind: int | None = None) -> None:
        """Set `task` aside. It is resumed when the parked op `behind` settles."""
        step, instruction = task
        key = instruction[1]
        if key not in self.parked:
            self.parked[key] = task
            for source in step.inputs(instruction):
                self.holds.setdefault(source, set()).add(key)
            self.replies.append((protocol.PARKED, key))
        if behind is not None:
            self._dependents.setdefault(behind, []).append(key)

    def resume(self, key: int) -> None:
        heapq.heappush(self.resumable, (-self.priorities.get(key, 0), key))

    def free(self, key: int) -> None:
        if key in self.holds or key in self.parked:
            self.put_off[key] = size = self.store.size_of(key)
            self.held_bytes += size
        elif self.failures.pop(key, None) is not None:
            self.replies.append((protocol.FORGOTTEN, key))
        else:
            self.store.release(key)

    def _catch_up(self, key: int) -> None:
        if key in self.put_off:
            self.held_bytes -= self.put_off.pop(key)
            self.free(key)
