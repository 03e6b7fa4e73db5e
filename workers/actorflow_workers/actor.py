"""A device's process: its mailbox, and the two threads that take turns at it.

The main thread reads messages and runs ops, so a round trip involves no other thread, and a signal can
interrupt a kernel. It holds `_turn` throughout, except while it runs a job that may be long. Then the
attendant takes over the mailbox, so that cancellations, fetches and other actors need not wait.
"""

from __future__ import annotations

import ctypes
import functools
import os
import select
import signal
import socket
import threading
import time
import traceback
from collections.abc import Callable
from types import FrameType
from typing import Any

from actorflow._plan import holdings
from actorflow._wire import parcels, protocol
from actorflow._wire.arena import Arena, Heap
from actorflow._wire.channel import Channel
from actorflow._wire.pacing import SPIN_SECONDS, TRIM_SECONDS
from actorflow._wire.protocol import Message, Pool, Settings
from actorflow_workers import backends, console
from actorflow_workers.computation import Job
from actorflow_workers.executor import Executor
from actorflow_workers.lag import Lag
from actorflow_workers.peers import LocalPeer, introduced
from actorflow_workers.pools import Interrupted, Pools
from actorflow_workers.transfers import Transfers

_FRESH_SECONDS = 0.0005  # how stale the mailbox and the client's view may be when a job starts
_TICK_SECONDS = 0.002
_LONGEST_TICK_SECONDS = 0.016
_DOZE_SECONDS = 0.1
_ATTEND_MILLISECONDS = 25
_REINTERRUPT_SECONDS = 1.0


class Actor:
    def __init__(
        self,
        client: Channel,
        descriptors: socket.socket,
        arena: Arena,
        settings: Settings,
        transfers: Callable[[Settings, Heap, backends.Backend], Transfers] = Transfers,
    ) -> None:
        self._client, self._descriptors = client, descriptors
        self._heap = Heap(arena, upper=True)
        self._backend = backends.load(settings, self._heap)
        stream = self._backend.stream
        self._lag = None if stream is None else Lag(stream, client.send)
        self._report = client.send if self._lag is None else self._lag.send
        self._transfers = transfers(settings, self._heap, self._backend)
        self._ledger = self._transfers.ledger
        holdings.current, holdings.allocate_shared = self._ledger.store, self._heap.empty
        self._executor = Executor(settings.device, self._ledger, self._transfers, self._backend, self)
        self._pools = Pools()
        self._peers: dict[int, LocalPeer] = {}
        self._poller = select.poll()
        self._watch(self._poller)
        # These wait for the rest of the mail, whose ops and frees bear on them.
        self._cancelled: list[int] = []
        self._promoted: dict[int, int] = {}
        self._reported: tuple[int, ...] = ()
        self._read_at = self._posted_at = self._trimmed_at = self._interrupted_at = self._job_began = 0.0
        self._stopping = False

        self._turn = threading.Lock()
        self._jobs = 0  # odd while the main thread is away
        self._interruptible = False
        self._dozing = False
        self._alarm = threading.Event()
        self._urgent: dict[int, Any] = {
            protocol.DEFINE: self._executor.define,
            protocol.FETCH: self._ledger.fetch,
            protocol.WITHDRAW: self._ledger.withdraw,
            protocol.CANCEL: self._cancelled.append,
            protocol.PROMOTE: self._promoted.__setitem__,
            protocol.CONNECT: self._connect,
            protocol.PEER_LOST: self._transfers.lose_peer,
            protocol.STOP: self._stop,
            protocol.START: lambda *settings: None,
        }

    def serve(self) -> None:
        """Run until the client says stop, or goes."""
        console.forward(self._ledger.replies)
        signal.signal(signal.SIGUSR1, self._on_interrupt)
        self._turn.acquire()
        threading.Thread(target=self._attend_while_away, name="actorflow-attendant", daemon=True).start()
        queue, resumable, replies = self._executor.queue, self._ledger.resumable, self._ledger.replies
        hot = True
        while True:
            self._read()
            if self._stopping:
                break
            self._executor.run()
            if not replies and time.monotonic() - self._posted_at < _FRESH_SECONDS and self._poller.poll(0):
                continue  # more work has come, and a report of mere progress would only delay it
            self._post()
            if not queue and not resumable and not self._stopping:
                hot = self._wait(spin=hot)
        self._ledger.store.values.clear()  # resources get to close their files
        self._post()
        if self._lag:
            self._lag.drain()

    def _wait(self, *, spin: bool) -> bool:
        """Wait for a message. Returns whether it came soon enough that spinning pays."""
        began = time.monotonic()
        poll = self._poller.poll
        if self._lag and self._lag.reports:
            self._lag.wait(poll)
            return True
        while spin and time.monotonic() - began < SPIN_SECONDS:
            if poll(0):
                return True
            os.sched_yield()  # the sender may be waiting for this very core
        if began - self._trimmed_at > TRIM_SECONDS:
            self._trim()
        poller = self._poller
        if any(channel.unsent for channel in self._channels()):
            poller = self._watch(select.poll())
        if not poller.poll(TRIM_SECONDS * 500):
            self._post()  # a kernel's threads may have printed, or let go of an input
        return time.monotonic() - began < 2 * SPIN_SECONDS

    def _trim(self) -> None:
        if self._read_at < self._trimmed_at and hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
            libc.malloc_trim(0)
        self._backend.trim()
        self._heap.trim()
        self._trimmed_at = time.monotonic()

    def _channels(self) -> list[Channel]:
        return [self._client, *(peer.channel for peer in self._peers.values())]

    def _watch(self, poller: select.poll) -> select.poll:
        poller.register(self._pools.bell, select.POLLIN)
        for channel in self._channels():
            poller.register(channel.socket, select.POLLIN | (select.POLLOUT if channel.unsent else 0))
        return poller

    def _read(self) -> None:
        client = self._client
        client.pull()
        while client.inbox:
            self._read_at = time.monotonic()
            urgent, ordered = client.inbox.popleft()
            self._executor.backlog.extend(ordered)
            for message in urgent:
                self._urgent[message[0]](*message[1:])
        if client.ended:
            self._stop()
        if self._peers or self._pools.in_use:
            ready = dict(self._poller.poll(0))
            for index, peer in list(self._peers.items()):
                if peer.channel.socket.fileno() in ready:
                    self._read_peer(index, peer)
                peer.channel.push()
            if self._pools.bell.fileno() in ready:
                self._collect_detached()
        if self._cancelled:
            keys = set(self._cancelled)
            self._cancelled.clear()
            self._executor.cancel(keys)
        if self._promoted:
            self._executor.promote(self._promoted)
            self._promoted.clear()

    def _post(self) -> None:
        ledger, replies = self._ledger, self._ledger.replies
        report = (ledger.done, len(ledger.store.values), ledger.store.nbytes, ledger.held_bytes)
        if replies or report != self._reported:
            count = len(replies)  # finalizers and other threads may add more
            self._report((*report, replies[:count]))
            del replies[:count]
            self._reported = report
        elif self._client.unsent:
            self._client.push()
        self._posted_at = time.monotonic()

    def _stop(self) -> None:
        self._stopping = True
        self._executor.abandon_all()

    # Peers

    def _connect(self) -> None:
        for index, peer in introduced(self._descriptors):
            if index in self._peers:
                self._disconnect(index)
            self._transfers.peers[index] = self._peers[index] = peer
            self._poller.register(peer.channel.socket, select.POLLIN)

    def _disconnect(self, index: int) -> None:
        del self._transfers.peers[index]
        with self._peers.pop(index).channel.socket as link:
            self._poller.unregister(link)

    def _read_peer(self, index: int, peer: LocalPeer) -> None:
        peer.channel.pull()
        while peer.channel.inbox:
            message: Message = peer.channel.inbox.popleft()
            if message[0] == protocol.DELIVER:
                _, key, send, parcel, failure = message
                self._transfers.deliver(key, functools.partial(peer.read, parcel, self._backend), failure)
                if parcel is not None and parcels.is_shared(parcel):
                    peer.tell((protocol.RETURN, send))
            elif message[0] == protocol.RETURN:
                peer.loans.pop(message[1], None)
            else:
                self._cancelled.append(message[1])
        if peer.channel.ended:
            self._disconnect(index)

    # The executor's host

    def attend(self, job: Job, *, interruptible: bool) -> dict[int, Any]:
        self._job_began = time.monotonic()
        if self._job_began - self._posted_at > _FRESH_SECONDS:
            self._read()
            self._post()
        elif self._ledger.replies:
            self._post()
        if not self._executor.running:
            return {}
        self._jobs += 1
        if self._dozing:
            self._alarm.set()
        try:
            try:
                self._interruptible = interruptible
                self._turn.release()
                return job()
            finally:
                self._interruptible = False
        finally:
            self._turn.acquire()
            self._jobs += 1
            if time.monotonic() - self._posted_at > _FRESH_SECONDS:  # the job may have kept the GIL
                self._read()

    def detach(self, key: int, job: Job, pool: Pool) -> None:
        self._pools.start(key, job, pool)

    def _collect_detached(self) -> None:
        self._pools.bell.silence()
        while self._pools.finished:
            key, results = self._pools.finished.popleft()
            if key in self._ledger.parked:
                self._executor.finish({key: self._ledger.parked[key]}, results)

    def interrupt(self, key: int) -> None:
        self._pools.interrupt(key)
        self._interrupted_at = 0.0

    def _on_interrupt(self, signum: int, frame: FrameType | None) -> None:
        # A signal may arrive late, so it only prompts the check that this job's op is no longer wanted.
        if not self._interruptible or self._executor.running:
            return
        if any(
            "importlib._bootstrap" in caller.f_code.co_filename for caller, _ in traceback.walk_stack(frame)
        ):
            return  # half an import would break later kernels; the attendant will signal again
        self._interrupted_at = time.monotonic()
        raise Interrupted

    # The attendant

    def _attend_while_away(self) -> None:
        """Each look takes the GIL, and a core, from a kernel. So looks that were of no use grow rarer."""
        try:
            tick = _TICK_SECONDS
            while True:
                time.sleep(tick)
                tick = min(2 * tick, _LONGEST_TICK_SECONDS)
                job, since = self._jobs, time.monotonic() - self._job_began
                if job % 2:
                    if since > _TICK_SECONDS and self._attend_job(job):
                        tick = _TICK_SECONDS
                elif since > _DOZE_SECONDS:
                    self._dozing = True
                    if self._jobs == job:
                        self._alarm.wait()
                    self._dozing, tick = False, _TICK_SECONDS
                    self._alarm.clear()
        finally:
            traceback.print_exc(file=open(2, "w"))  # noqa: SIM115
            os._exit(1)  # without an attendant the device could hang; dead, it is restarted

    def _attend_job(self, job: int) -> bool:
        """Serve the mailbox until `job` ends. Returns whether there was anything to reply."""
        has_replied = False
        while self._jobs == job and self._turn.acquire(blocking=False):
            try:
                self._read()
                has_replied |= bool(self._ledger.replies)
                self._post()
                if self._lag:
                    self._lag.release()
                poller = self._watch(select.poll())
                unwanted = self._interruptible and not self._executor.running
                if unwanted and time.monotonic() - self._interrupted_at > _REINTERRUPT_SECONDS:
                    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGUSR1)
            finally:
                self._turn.release()
            if self._client.ended:
                time.sleep(_TICK_SECONDS)
            else:
                poller.poll(_ATTEND_MILLISECONDS)
        return has_replied
