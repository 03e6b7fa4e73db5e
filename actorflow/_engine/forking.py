"""Keeps a forked child and its parent from harming each other.

The child lets go of the parent's actors at once. It does inherit fetched arrays that map an arena, so the
parent keeps those pages unchanged until the child has gone.
"""

from __future__ import annotations

import os
import select
import threading
import weakref
from collections.abc import Iterator
from typing import Protocol

from actorflow._engine.link import Loan


class Forkable(Protocol):
    def loans(self) -> Iterator[Loan]: ...
    def disown(self) -> None: ...


engines: weakref.WeakSet[Forkable] = weakref.WeakSet()

_inherited: dict[int, object] = {}  # by the reading end of a pipe that only the child writes to
_forking = threading.local()


def release_exited() -> None:
    for reader in list(_inherited):
        poller = select.poll()
        poller.register(reader, select.POLLIN)
        if poller.poll(0) and _inherited.pop(reader, None):
            os.close(reader)


def _before_fork() -> None:
    release_exited()
    _forking.writer = None
    if loans := [loan for engine in list(engines) for loan in engine.loans()]:
        reader, _forking.writer = os.pipe()
        _inherited[reader] = loans


def _in_parent() -> None:
    if _forking.writer is not None:
        os.close(_forking.writer)


def _in_child() -> None:
    for engine in list(engines):
        engine.disown()
    engines.clear()


os.register_at_fork(before=_before_fork, after_in_parent=_in_parent, after_in_child=_in_child)
