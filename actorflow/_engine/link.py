"""The link to one actor process on this machine, from its start to its end."""

from __future__ import annotations

import contextlib
import fcntl
import os
import signal
import socket
import subprocess
import sys
import weakref
from collections.abc import Mapping
from typing import Any

import numpy as np

from actorflow._ops.spec import Array
from actorflow._wire import parcels
from actorflow._wire.arena import Arena, Heap
from actorflow._wire.channel import Channel
from actorflow._wire.parcels import Parcel

_MAPPED_BYTES = 2 << 20  # from here up, mapping a result costs less than copying it

# Without these, glibc returns each large temporary to the system, and faults its pages in again.
_MALLOC_TUNING = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(128 << 20)}


class Loan:
    """Fetched arrays in the arena. The actor leaves them alone until this dies and returns them."""

    __slots__ = ("__del__", "__weakref__", "link", "packed")

    def __init__(self, link: Link, packed: Parcel | list[Parcel]) -> None:
        self.link, self.packed = link, packed
        link.loans.add(weakref.ref(self, link.loans.discard))  # WeakSet's callback could swallow a Ctrl-C

    def parcels(self) -> list[Parcel]:
        return self.packed if isinstance(self.packed, list) else [self.packed]

    def open(self) -> Array | tuple[Array, ...]:
        arrays = tuple(map(self._open, self.parcels()))
        return arrays if isinstance(self.packed, list) else arrays[0]

    def _open(self, parcel: Parcel) -> Array:
        array = parcels.view(parcel, self.link.arena)
        if array.nbytes < _MAPPED_BYTES:
            return array.copy("K")
        return parcels.private_view(parcel, self.link.arena, self)


def open_inline(packed: Any) -> Array | tuple[Array, ...]:
    """Fetched arrays that came in the message itself."""
    if type(packed) is list:
        return tuple([open_inline(parcel) for parcel in packed])
    character, shape, contents = packed
    return np.ndarray(shape, character, contents).copy()


class Link:
    """Starts an actor, by exec. It is in a process group of its own, which ends when this process does."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self.arena = Arena.create()
        self.heap = Heap(self.arena, upper=False)
        self.loans: set[weakref.ref[Loan]] = set()
        self.peers: weakref.WeakSet[Link] = weakref.WeakSet()
        with contextlib.ExitStack() as theirs, contextlib.ExitStack() as ours:
            pairs = []
            for _ in range(3):
                near, far = socket.socketpair()
                pairs.append((ours.enter_context(near), theirs.enter_context(far)))
            (link, their_link), (self._descriptors, their_descriptors), (_, lifeline) = pairs
            arguments = [their_link.fileno(), their_descriptors.fileno(), self.arena.fileno()]
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "actorflow_workers", *map(str, arguments)],
                stdin=subprocess.DEVNULL,
                pass_fds=[*arguments, lifeline.fileno()],
                start_new_session=True,
                env={
                    **_MALLOC_TUNING,
                    **os.environ,
                    **environment,
                    "PYTHONPATH": os.pathsep.join(import_path()),
                },
            )
            self.pid = self._process.pid
            _kill_on_close(lifeline, self.pid)
            self.channel = Channel(link)
            self._sockets = ours.pop_all()

    def introduce(self, index: int, other: Link, other_index: int) -> None:
        """Give both actors a socket to each other, and each the other's arena."""
        left, right = socket.socketpair()
        with left, right:
            for link, end, peer, number in ((self, left, other, other_index), (other, right, self, index)):
                with contextlib.suppress(ConnectionError):  # its death is noticed on the channel
                    descriptors = [end.fileno(), peer.arena.fileno()]
                    socket.send_fds(link._descriptors, [number.to_bytes(4)], descriptors, socket.MSG_NOSIGNAL)

    def has_exited(self) -> bool:
        """Leaves the process unreaped, so that its id is not reused before `kill` has used it."""
        try:
            return os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None
        except ChildProcessError:
            return True

    def kill(self) -> None:
        """End the actor, with anything that it started."""
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)

    def reap(self) -> str:
        """Wait until a killed actor has gone, and say how it ended."""
        status = self._process.wait()
        if status >= 0:
            return f"exited with status {status}"
        names = {int(number): number.name for number in signal.Signals}
        return f"was killed by {names.get(-status, f'signal {-status}')}"

    def close_sockets(self) -> None:
        self._sockets.close()

    def disown(self) -> None:
        """Let go of the actor without ending it, as a forked child must."""
        self.close_sockets()
        self._process.returncode = 0

    def live_loans(self) -> list[Loan]:
        return [loan for reference in list(self.loans) if (loan := reference())]

    def release_memory(self) -> None:
        """Free a killed actor's arena, but for the arrays that users still hold."""
        self.reap()
        lent = [
            parcel for loan in self.live_loans() for parcel in loan.parcels() if parcels.is_shared(parcel)
        ]
        self.arena.clear_except(map(parcels.extent, lent))


def import_path() -> tuple[str, ...]:
    return tuple(os.path.abspath(entry) for entry in sys.path if isinstance(entry, str))


def _kill_on_close(lifeline: socket.socket, group: int) -> None:
    """Have the system kill `group` when the other end closes.

    That needs nothing of the actor, which may be deep in C. And unlike a parent-death signal, it is tied
    to this process rather than to the thread that started the actor.
    """
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, -group)
    fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
