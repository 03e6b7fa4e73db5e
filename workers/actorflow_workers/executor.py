"""Runs a device's instructions in order, except that an op that must wait is parked and holds up no other.

It does no I/O. What it has to say goes to the ledger's replies, and the rest through its `Host`.
"""

from __future__ import annotations

import heapq
import pickle
import sys
import time
from collections import deque
from collections.abc import Callable, Collection, Mapping
from typing import Any, Protocol

from actorflow import _tracing
from actorflow._invalid import as_ours
from actorflow._ops.foreign import BUILD, Held
from actorflow._wire import failures, protocol
from actorflow._wire.protocol import Definition, Message, Pool
from actorflow_workers import computation
from actorflow_workers.backends import Backend
from actorflow_workers.backlog import Backlog
from actorflow_workers.computation import Job
from actorflow_workers.ledger import Ledger
from actorflow_workers.steps import OpStep, Step, Task
from actorflow_workers.transfers import Transfers, detail_of

_SLICE = 1024  # quick instructions between two looks at the mailbox
_LONGEST_CHAIN = 64
_LONE_CHAIN_BYTES = 8 << 20  # from here up, threads and a dead input's buffer repay one op's blocks
_UNTRACED = (protocol.SKIP, protocol.EITHER, protocol.RECEIVE)  # a delivery is traced when it comes


class Host(Protocol):
    def attend(self, job: Job, *, interruptible: bool) -> dict[int, Any]:
        """Run `job`, and meanwhile go on taking messages, which may call the executor."""

    def detach(self, key: int, job: Job, pool: Pool) -> None:
        """Start `job` on a thread of `pool`, and call `Executor.finish` with its outcome."""

    def interrupt(self, key: int) -> None:
        """Stop the job that computes `key`, as far as it can be stopped."""


class Executor:
    def __init__(
        self, device: str, ledger: Ledger, transfers: Transfers, backend: Backend, host: Host
    ) -> None:
        self.running: dict[int, Task] = {}
        self._device, self._ledger, self._transfers = device, ledger, transfers
        self._backend, self._host = backend, host
        self._values = ledger.store.values
        self._last_users: dict[int, int] = {}  # for each resource, the last parked op that uses it
        self._spans: list[_tracing.Span] | None = None
        self._steps: dict[int, Step] = {
            protocol.PUT: Step("put"),
            protocol.SEND: Step("send", (2,)),
            protocol.RECEIVE: Step("receive"),
            protocol.EITHER: Step("either", (2, 3)),
            protocol.SKIP: Step("skip"),
        }
        self._steps[protocol.PUT].quick = transfers.take_small
        self._builtins: dict[int, Callable[[Task], None]] = {
            protocol.PUT: transfers.put,
            protocol.SEND: transfers.send,
            protocol.RECEIVE: transfers.receive,
            protocol.EITHER: self._either,
            protocol.SKIP: lambda task: None,
        }
        self._commands: dict[int, Callable[..., object]] = {
            protocol.FORGET: lambda code: self._steps.pop(code, None),
            protocol.SYNC: ledger.sync,
            protocol.TRACE: self._trace,
            protocol.RETURN: transfers.take_back,
        }
        self._steps |= {code: Step("command") for code in self._commands}
        self.backlog = Backlog(self._steps, ledger)
        self.queue = self.backlog.queue

    def add_builtin(self, code: int, name: str, run: Callable[[Task], None]) -> None:
        """Teach this a step with no inputs, which `run` settles."""
        self._steps[code], self._builtins[code] = Step(name), run

    def define(self, code: int, pickled: bytes) -> None:
        definition: Definition = pickle.loads(pickled)
        sys.path += [entry for entry in definition.import_path if entry not in sys.path]
        self._steps[code] = OpStep(definition, self._backend, self._values)

    def run(self) -> None:
        """Work until there is nothing to do, or it is time to look at the mailbox."""
        ledger, queue, steps = self._ledger, self.queue, self._steps
        store, values, small = ledger.store, self._values, ledger.store.small
        awaited, parked, resumable = ledger.awaited, ledger.parked, ledger.resumable
        for _ in range(_SLICE):
            if resumable and (resumable[0][0] <= 0 or not queue):  # a negative priority yields to the queue
                task = parked.get(heapq.heappop(resumable)[1])
                if task is not None:
                    self._start(task)
                continue
            if not queue:
                if self.backlog.indexed:  # it would keep their inputs alive
                    self.backlog.catch_up()
                return
            item = queue.popleft()
            if type(item) is int:
                if item in small and not parked:
                    del values[item]
                    store.nbytes -= small.pop(item)
                else:
                    ledger.free(item)
                continue
            step = steps[item[0]]
            quick, nbytes = step.quick, step.nbytes
            if quick is not None and store.nbytes + nbytes <= store.limit and self._spans is None:
                key = item[1]
                try:
                    values[key] = quick(item)
                except Exception:
                    pass  # an input is missing, or the op fails: the careful way tells which
                else:
                    nbytes = nbytes or getattr(values[key], "nbytes", 0)  # only its value tells a put's size
                    small[key] = nbytes
                    store.nbytes += nbytes
                    ledger.done = key
                    if key in awaited:
                        ledger.announce(key)
                    continue
            if item[0] in self._commands:
                self._commands[item[0]](*item[1:])
            else:
                self._start(Task(step, item))
                ledger.done = max(ledger.done, item[1])

    def _start(self, task: Task) -> None:
        step, instruction = task
        inputs = step.inputs(instruction)
        missing = [source for source in inputs if source not in self._values]
        if (missing or self._last_users or step.pool) and self._put_off(task, inputs, missing):
            return
        began = time.time_ns() if self._spans is not None else 0
        try:
            if isinstance(step, OpStep):
                self._compute(step, task, began)
            else:
                self._builtins[instruction[0]](task)
                if began and instruction[0] not in _UNTRACED:
                    moved = self._values.get(inputs[0] if inputs else instruction[1])
                    _tracing.record(step.name, detail_of(moved), began)
        except Exception as error:
            if not (isinstance(step, OpStep) and not step.is_resolved):  # its rule has named the op
                error = as_ours(error, step.name)
            self._fail(task, failures.capture(error.with_traceback(None), self._device, step.name))

    def _put_off(self, task: Task, inputs: list[int], missing: list[int]) -> bool:
        """Fail or park `task` if it cannot run now."""
        ledger = self._ledger
        step, instruction = task
        key = instruction[1]
        failed = [source for source in missing if source not in ledger.parked]
        if failed and instruction[0] != protocol.EITHER:
            self._fail(task, ledger.failure_of(failed[0]))
            return True
        obstacles = [source for source in missing if source in ledger.parked]
        if isinstance(step, OpStep) and step.op.foreign and not step.op.pure and key not in ledger.parked:
            obstacles += self._take_turn(key, inputs, waits=bool(obstacles or step.pool))
        if obstacles:
            ledger.park(task, behind=obstacles[-1])
        return bool(obstacles)

    def _take_turn(self, key: int, inputs: list[int], *, waits: bool) -> list[int]:
        """The parked ops that must use the resources among `inputs` before the op `key` does."""
        parked = self._ledger.parked
        self._last_users = {resource: user for resource, user in self._last_users.items() if user in parked}
        resources = [
            source
            for source in inputs
            if type(self._values.get(source)) is Held
            or (source in parked and getattr(parked[source].step, "op", None) is BUILD)
        ]
        earlier = [self._last_users[resource] for resource in resources if resource in self._last_users]
        if earlier or waits:
            self._last_users |= dict.fromkeys(resources, key)
        return earlier

    def _compute(self, step: OpStep, task: Task, began: int) -> None:
        ledger, instruction = self._ledger, task.instruction
        key = instruction[1]
        if not step.is_resolved:
            step = step.resolve(instruction)
        tasks, freed = [Task(step, instruction)], list[int]()
        in_turn = key not in ledger.parked  # otherwise the queue does not show what comes after it
        reached = 0
        if step.fuses:
            ledger.store.require(step.nbytes)
            reached = self._extend_chain(tasks, freed) if in_turn else 0
        if step.fuses and (len(tasks) > 1 or step.nbytes >= _LONE_CHAIN_BYTES):
            job = computation.chain(tasks, set(freed), ledger, self._backend)
        else:
            job = computation.single(
                step, instruction, self.queue if in_turn else deque(), ledger, self._backend
            )
        if began:
            job = self._traced(job, tasks)
        if step.pool is not None:
            ledger.park(task)
            self._host.detach(key, job, step.pool)
            return
        self.running = {member.instruction[1]: member for member in tasks}
        try:
            started = time.perf_counter()
            results = self._host.attend(job, interruptible=step.op.foreign)
            if self.running:  # and not cancelled
                step.took(time.perf_counter() - started)
        except BaseException as error:
            results = dict.fromkeys(self.running, error)
        del job
        running, self.running = self.running, {}
        self.finish(running, results)
        ledger.done = max(ledger.done, reached)
        for source in freed:
            ledger.free(source)

    def _extend_chain(self, tasks: list[Task], freed: list[int]) -> int:
        """Dequeue the ops that fuse with `tasks`, and the frees among them. Gives the last id."""
        queue, ledger = self.queue, self._ledger
        first, instruction = tasks[0]
        assert isinstance(first, OpStep)
        reached = instruction[1]
        alive = {reached: first.nbytes}
        while queue:
            item = queue[0]
            if type(item) is int:
                freed.append(queue.popleft())
                alive.pop(item, None)
                continue
            if len(tasks) == _LONGEST_CHAIN or tasks[-1].instruction[1] in ledger.awaited:
                break
            step = self._steps[item[0]]
            missing = {source for source in step.inputs(item) if source not in self._values}
            if item[0] == protocol.PUT:
                self._start(Task(step, queue.popleft()))
            elif not missing and step.quick is not None:  # a scalar for the chain, most likely
                if not self._run_quickly(Task(step, item)):
                    break
                queue.popleft()
            elif (
                step.fuses
                and step.definition.result.shape == first.definition.result.shape  # type: ignore[attr-defined]
                and missing <= alive.keys()
                and ledger.store.nbytes + sum(alive.values()) + step.nbytes <= ledger.store.limit
            ):
                tasks.append(Task(step, queue.popleft()))
                alive[item[1]] = step.nbytes
            else:
                break
            reached = item[1]
        return reached  # type: ignore[no-any-return]

    def _run_quickly(self, task: Task) -> bool:
        """Whether `task` succeeded. No message is taken, for it would miss a chain that is half gathered."""
        key, quick = task.instruction[1], task.step.quick
        assert quick is not None

        def job() -> dict[int, Any]:
            return {key: quick(task.instruction)}

        try:
            self._ledger.succeed(key, (job if self._spans is None else self._traced(job, [task]))()[key])
        except Exception:
            return False  # it fails in its turn
        return True

    def finish(self, tasks: dict[int, Task], results: dict[int, Any]) -> None:
        """Settle those of `tasks` that have a result or an exception."""
        captured: dict[int, Message] = {}  # an error that a chain's ops share is one failure
        for key, (step, instruction) in tasks.items():
            if key not in results:
                continue
            result = results.pop(key)
            if not isinstance(result, BaseException):
                try:
                    self._ledger.succeed(key, result)
                    continue
                except MemoryError as error:
                    result = as_ours(error, step.name)
            elif id(result) not in captured:
                assert isinstance(step, OpStep)
                captured[id(result)] = failures.capture(
                    step.explain(result, instruction), self._device, step.name
                )
            self._ledger.fail(
                key, captured.get(id(result)) or failures.capture(result, self._device, step.name)
            )

    def _either(self, task: Task) -> None:
        _, key, preferred, fallback = task.instruction
        source = preferred if preferred in self._values else fallback
        if source in self._values:
            self._ledger.store.alias(key, source)
            self._ledger.announce(key)
        else:
            self._ledger.fail(key, self._ledger.failure_of(source))

    def _fail(self, task: Task, failure: Message) -> None:
        if task.instruction[0] == protocol.SEND:
            self._transfers.send_failure(task, failure)
        else:
            self._ledger.fail(task.instruction[1], failure)

    def cancel(self, keys: Collection[int]) -> None:
        ledger = self._ledger
        failure = failures.cancellation(self._device)
        doomed = self.backlog.doomed_by(keys, self.running)
        for key in keys:
            if key in self._values:  # it finished meanwhile, but the client has promised otherwise
                ledger.store.release(key)
                ledger.fail(key, failure)
        for task in doomed:
            key = task.instruction[1]
            self.backlog.withdraw(key)
            self.running.pop(key, None)
            self._host.interrupt(key)
            self._transfers.abandon(task.instruction)
            self._fail(task, failure)

    def abandon_all(self) -> None:
        """Start nothing more, and stop what is running."""
        for key in [*self.running, *self._ledger.parked]:
            self._host.interrupt(key)
        for work in (self.queue, self.running, self._ledger.parked, self._ledger.resumable):
            work.clear()

    def promote(self, priorities: Mapping[int, int]) -> None:
        """Have each of these ids, and the queued ops that it needs, run before all of a lower priority."""
        ledger = self._ledger
        for task, priority in self.backlog.raised_by(priorities, self.running):
            key = task.instruction[1]
            if key not in self.running:
                ledger.priorities[key] = priority
            if self.backlog.withdraw(key):
                ledger.park(task)
                ledger.resume(key)

    def _trace(self, ticket: int, on: bool) -> None:
        _tracing.clock_of(self._backend.xp).settle()
        self._ledger.replies.append((protocol.ANSWER, ticket, self._spans or []))
        self._spans = self._transfers.spans = [] if on else None
        _tracing.recording.set(self._spans)

    def _traced(self, job: Job, tasks: list[Task]) -> Job:
        name = "+".join(step.name for step, _ in tasks)
        key = tasks[-1].instruction[1]

        def traced() -> dict[int, Any]:
            clock = _tracing.clock_of(self._backend.xp)
            began = clock.now()
            results = {}
            try:
                results = job()
            finally:
                clock.record(name, detail_of(results.get(key)), began)
            return results

        return traced
