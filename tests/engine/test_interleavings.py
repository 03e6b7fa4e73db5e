"""A state machine over the scheduler, the reaper and the executor, with messages in any legal order."""

import functools
import itertools
import random

import numpy as np
import pytest

import actorflow as af
from actorflow._eager.tensor import wrap
from actorflow._engine import lane as lanes
from actorflow._engine.link import open_inline
from actorflow._wire import protocol
from actorflow.errors import CancelledError, ResourceExhaustedError, UnavailableError
from actorflow_workers import executor, steps, store
from tests.engine.simulation import SimulatedActor
from tests.helpers import SOAK_SECONDS

PROGRAMS = 5000 if SOAK_SECONDS else 400
LARGE = 256


def echo(x):
    return x


def refuse(x):
    raise KeyError("refused")


class Node:
    """What the model knows of one value, all of whose elements are equal."""

    def __init__(self, tensor, compute, *inputs):
        self.lane, self.id = tensor._value.kind.lane, tensor._value.id
        self.compute, self.inputs = compute, inputs
        self.is_cancelled, self.seen = False, None

    def outcomes(self, known):
        """The numbers and the kinds of error that it may end as."""
        if self not in known:
            inputs = [node.outcomes(known) for node in self.inputs]
            if self.compute is None:
                preferred, fallback = inputs
                found = numbers(preferred) | (fallback if preferred - numbers(preferred) else set())
            else:
                found = set(itertools.starmap(self.compute, itertools.product(*map(numbers, inputs))))
                found.update(*(each - numbers(each) for each in inputs))
            found |= {CancelledError} if self.is_cancelled else set()
            found |= {UnavailableError} if self.id <= self.lane.lost_through else set()
            known[self] = found | known.get("anywhere", set())
        return known[self]


def numbers(outcomes):
    return {outcome for outcome in outcomes if type(outcome) is int}


class Machine:
    def __init__(self, seed, monkeypatch):
        self.random = choose = random.Random(seed)
        monkeypatch.setattr(lanes, "LocalLink", lambda environment: SimulatedActor(self.meanwhile))
        monkeypatch.setattr(executor, "_SLICE", choose.choice([1, 3, 100]))
        self.memory_limit = choose.choice([None, None, None, 8 * LARGE])
        self.session = af.EagerSession(
            asynchronous=True,
            devices=["cpu:0", "cpu:1", "cpu:2"][: choose.randint(1, 3)],
            memory_limit=self.memory_limit,
            resource_cleanup_strategy=choose.choice([0, 0, 0, 1]),
            config=choose.choice([None, af.ConfigProto(inter_op_parallelism_threads=2)]),
        )
        self.engine = self.session._engine
        self.engine.watch = self.engine.active.add  # in place of the steward
        self.handles, self.waits, self.syncs = [], [], []
        self.actions = [self.put] * 2 + [self.add] * 4 + [self.chain, self.drop, self.drop, self.fetch]
        optional = [self.call, self.move, self.write, self.copy, self.either, self.cancel, self.time_out]
        optional += [self.promote, self.sync, self.kill]
        self.actions += choose.sample(optional, choose.randint(2, len(optional)))
        self.eagerness = choose.choice([1, 4, 12])
        self.is_ending = False

    # The client

    def pick(self):
        return self.random.choice(self.handles)

    def keep(self, tensor, compute, *inputs):
        self.handles.append((tensor, Node(tensor, compute, *inputs)))

    def near(self, handle, other):
        """`other` on the device of `handle`. The model must know of each move."""
        if other[1].lane is handle[1].lane:
            return other
        moved = other[0].to_device(handle[0].device)
        return moved, Node(moved, echo, other[1])

    def put(self):
        number, size = self.random.randrange(256), self.random.choice([1, LARGE, LARGE])
        device = self.random.choice(self.session.devices)
        self.keep(self.session.asarray(np.full(size, number, np.uint8), device=device), lambda: number)

    def add(self, left=None):
        left = left or self.pick()
        right = self.near(left, self.pick())
        self.keep(left[0] + right[0], lambda a, b: (a + b) % 256, left[1], right[1])

    def chain(self):
        self.add()
        for _ in range(self.random.randint(1, 4)):
            last = self.handles[-1] if self.random.random() < 0.3 else self.handles.pop()
            if self.random.random() < 0.4:
                self.add()
            self.add(last)

    def call(self):
        (x, node), fails = self.pick(), self.random.random() < 0.3
        kernel = af.kernel(refuse if fails else echo, shape=x.shape, dtype=x.dtype)
        self.keep(kernel(x), (lambda _: KeyError) if fails else echo, node)

    def move(self):
        self.handles.append(self.near(self.pick(), self.pick()))

    def copy(self):
        x, node = self.pick()
        self.keep(x.copy(), echo, node)

    def write(self):
        target = self.pick()
        (x, old), (y, new) = target, self.near(target, self.pick())
        if x.size >= y.size:
            x[...] = y
            self.handles = [handle for handle in self.handles if handle[0] is not x]
            self.keep(x, lambda _, number: number, old, new)

    def either(self):
        (x, preferred), (y, fallback) = self.pick(), self.pick()
        if x._value.kind is y._value.kind:
            self.keep(wrap(self.session, self.engine.either(x._value, y._value)), None, preferred, fallback)

    def drop(self):
        del self.handles[self.random.randrange(len(self.handles))]

    def fetch(self, handle=None):
        x, node = handle or self.pick()
        waiter = self.engine.request(x._value, protocol.VALUE)
        self.waits.append((waiter, x._value, node, node.is_cancelled))

    def time_out(self):
        if self.waits:
            waiter, _, node, _ = self.random.choice(self.waits)
            self.engine._withdraw(node.lane, waiter)

    def cancel(self):
        x, node = self.random.choice(self.handles[-4:])
        if x.cancel():
            node.is_cancelled, node.seen = True, None
            assert x.ready and all(waiter.done for waiter, _, other, _ in self.waits if other is node)
            self.waits = [wait for wait in self.waits if wait[2] is not node]

    def promote(self):
        self.engine.promote(self.pick()[0]._value, self.random.randint(1, 2))

    def sync(self):
        self.syncs += [(lane, lane.last, waiter) for lane, waiter in self.engine.ask_all(protocol.SYNC)]

    def kill(self):
        device = self.random.choice(self.session.devices)
        if self.random.random() < 0.1:
            device.restart()
        elif self.random.random() < 0.2 and (link := device._target.lane.link):
            link.kill()

    # The network

    def hear(self, lane):
        channel = lane.link.channel
        if channel.up:
            channel.inbox.append(channel.up.popleft())
        else:
            channel.ended = True
        lane.receive()

    def moves(self):
        moves = []
        for lane in self.engine.lanes:
            if link := lane.link:
                moves += link.moves()
                if link.channel.up or not link.is_alive:
                    moves.append(functools.partial(self.hear, lane))
                if lane.outbox or lane.urgent:
                    moves.append(lane.flush)
        return moves

    def advance(self, count):
        for _ in range(count):
            if not (moves := self.moves()):
                return
            self.random.choice(moves)()
            self.check()

    def act(self):
        (self.random.choice(self.actions) if self.handles else self.put)()
        self.check()

    def meanwhile(self):
        if not self.is_ending and self.random.random() < 0.4:
            self.act()
        self.advance(self.random.randint(0, 3))

    # What must hold

    def check(self):
        for waiter, _, node, was_cancelled in self.waits:
            if waiter.done and not waiter.is_withdrawn:
                if waiter.failure is None:
                    (outcome,) = set(open_inline(waiter.result).tolist())
                else:
                    outcome = type(waiter.failure.exception())
                anywhere = {ResourceExhaustedError} if self.memory_limit else set()
                assert outcome in node.outcomes({"anywhere": anywhere})
                assert not was_cancelled or outcome in (CancelledError, UnavailableError)
                if node.id > node.lane.lost_through:
                    assert node.seen in (None, outcome), "it settled twice"
                    node.seen = outcome
        self.waits = [wait for wait in self.waits if not wait[0].done]
        for lane, last, waiter in self.syncs:
            assert not waiter.done or (lane.done >= last and all(key > last for key in lane.parked))
        self.syncs = [sync for sync in self.syncs if not sync[2].done]

    def settle(self):
        self.engine._reach_safe_point()
        self.advance(100_000)
        self.check()
        assert not self.waits and not self.syncs, "a wait never ended"

    def run(self):
        for _ in range(60):
            self.act()
            self.advance(self.random.randint(0, self.eagerness) if self.random.random() < 0.5 else 0)
        self.is_ending = True
        for index in range(len(self.handles)):
            self.fetch(self.handles[index])
        self.settle()
        self.handles.clear()
        self.settle()
        assert not filled(self.engine.unread, "_records")
        for lane in self.engine.lanes:
            assert not filled(lane, "queued_ops failures waiters lent inputs input_bytes live_bytes")
            if actor := lane.link:
                assert not filled(actor.ledger.store, "values small nbytes _viewers")
                assert not filled(actor.ledger, "failures awaited parked priorities holds put_off held_bytes")
                assert not filled(actor.ledger, "_dependents _syncs") and not actor.transfers._early
                actor.executor.run()
                assert not filled(actor.executor.backlog, "queue indexed _queued _users _freed")


def filled(owner, names):
    return {name: getattr(owner, name) for name in names.split() if getattr(owner, name)}


@pytest.mark.parametrize("share", range(4))
def test_every_tensor_settles_once_and_rightly_and_all_is_freed(share, monkeypatch):
    for module, name in ((steps, "SMALL_BYTES"), (store, "SMALL_BYTES")):
        monkeypatch.setattr(module, name, LARGE // 2)
    for name in ("FUSION_BYTES", "_LARGE_BYTES"):
        monkeypatch.setattr(steps, name, LARGE)
    for seed in range(share, PROGRAMS, 4):
        with monkeypatch.context() as patch:
            machine = Machine(seed, patch)
            try:
                machine.run()
            except BaseException as error:
                error.add_note(f"seed {seed}")
                raise
            finally:
                machine.session.close()
