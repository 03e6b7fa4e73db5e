"""A real session and real executors, joined in memory so that a test decides when each message arrives."""

import functools
import marshal
import types
import weakref
from collections import deque

from actorflow._wire import protocol
from actorflow._wire.arena import Arena, Heap
from actorflow_workers import backends
from actorflow_workers.executor import Executor
from actorflow_workers.transfers import Transfers


class Wire:
    """The client's end of a channel. Frames wait in `down` and `up` until the test moves them."""

    def __init__(self):
        self.unsent, self.inbox, self.ended = b"", deque(), False
        self.down, self.up = deque(), deque()

    def send(self, message):
        self.down.append(message)

    def push(self):
        if self.unsent:
            self.down.append(marshal.loads(self.unsent[8:]))
            self.unsent = b""

    def pull(self):
        pass


@functools.cache
def _heap():
    return Heap(Arena.create(), upper=True)


class SimulatedActor:
    """Both the client's link and the executor's host. `meanwhile` is called while a job runs."""

    pid = None

    def __init__(self, meanwhile):
        self.channel, self.peers = Wire(), weakref.WeakSet()
        self.is_alive, self.is_busy = True, False
        self.from_peers, self.introductions, self.detached = {}, deque(), {}
        self.executor, self._meanwhile, self._cancelled = None, meanwhile, []

    # As a link

    def introduce(self, index, other, other_index):
        self.introductions.append((other_index, other))
        other.introductions.append((index, self))
        return (protocol.CONNECT,), (protocol.CONNECT,)

    def kill(self):
        self.is_alive = False

    def reap(self):
        return "it was killed"

    def close_sockets(self):
        pass

    def live_loans(self):
        return []

    # As an actor

    def _start(self, *fields):
        settings = protocol.Settings(*fields)
        backend = backends.load(settings, _heap())
        self.transfers = Transfers(settings, _heap(), backend)
        self.ledger = self.transfers.ledger
        self.executor = Executor(settings.device, self.ledger, self.transfers, backend, self)

    def _connect(self):
        while self.introductions:
            index, peer = self.introductions.popleft()
            self.from_peers.setdefault(peer, deque())
            tell = peer.from_peers.setdefault(self, deque()).append
            self.transfers.peers[index] = types.SimpleNamespace(tell=tell, actor=peer)

    def read_client(self):
        urgent, ordered = self.channel.down.popleft()
        if self.executor is None:
            self._start(*urgent.pop(0)[1:])
        handlers = {
            protocol.DEFINE: self.executor.define,
            protocol.FETCH: self.ledger.fetch,
            protocol.WITHDRAW: self.ledger.withdraw,
            protocol.CANCEL: self._cancelled.append,
            protocol.PROMOTE: lambda key, priority: self.executor.promote({key: priority}),
            protocol.CONNECT: self._connect,
            protocol.PEER_LOST: self.transfers.lose_peer,
        }
        self.executor.backlog.extend(ordered)
        for code, *arguments in urgent:
            handlers[code](*arguments)
        if cancelled := set(self._cancelled):
            self._cancelled.clear()
            self.executor.cancel(cancelled)

    def read_peer(self, messages):
        message = messages.popleft()
        if message[0] == protocol.DELIVER:
            _, key, _, parcel, failure = message
            self.transfers.deliver(key, lambda: self.transfers._borrow(key, parcel), failure)
        else:
            self.executor.cancel({message[1]})

    def post(self):
        ledger, store = self.ledger, self.ledger.store
        self._posted = ledger.done, len(store.values), store.nbytes, ledger.held_bytes
        self.channel.up.append((*self._posted, ledger.replies[:]))
        ledger.replies.clear()

    def _has_news(self):
        ledger, store = self.ledger, self.ledger.store
        state = ledger.done, len(store.values), store.nbytes, ledger.held_bytes
        return ledger.replies or state != getattr(self, "_posted", None)

    def _collect(self, key):
        job = self.detached.pop(key)
        try:
            results = job()
        except Exception as error:
            results = {key: error}
        if key in self.ledger.parked:
            self.executor.finish({key: self.ledger.parked[key]}, results)

    def moves(self):
        """All that the actor could do next."""
        if not self.is_alive:
            return []
        moves = [self.read_client] if self.channel.down else []
        if self.executor is not None:
            known = [self.from_peers[peer.actor] for peer in self.transfers.peers.values()]
            moves += [functools.partial(self.read_peer, messages) for messages in known if messages]
            moves += [functools.partial(self._collect, key) for key in self.detached]
            if self._has_news():
                moves.append(self.post)
            if not self.is_busy and (self.executor.queue or self.ledger.resumable):
                moves.append(self.executor.run)
        return moves

    # As the executor's host

    def attend(self, job, *, interruptible):
        self.is_busy = True
        try:
            self._meanwhile()
            results = job() if self.executor.running else {}
            self._meanwhile()
            return results
        finally:
            self.is_busy = False

    def detach(self, key, job, pool):
        self.detached[key] = job

    def interrupt(self, key):
        self.detached.pop(key, None)
