"""The block that `session.trace(path)` opens."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable
from typing import TYPE_CHECKING

from actorflow._engine import waiting
from actorflow._engine.lane import Lane
from actorflow._engine.scheduler import Waiter
from actorflow._tracing import write_timeline
from actorflow._wire import protocol
from actorflow.errors import FailedPreconditionError

if TYPE_CHECKING:
    from actorflow._eager.session import EagerSession


class Trace(contextlib.ContextDecorator):
    """For `with` or `async with`. The timeline is written unless the block raises."""

    def __init__(
        self,
        session: EagerSession,
        path: str | os.PathLike[str],
        meanwhile: Callable[[], contextlib.AbstractContextManager[None]] = contextlib.nullcontext,
    ) -> None:
        self._session, self._engine = session, session._engine
        self._path, self._meanwhile = path, meanwhile
        self._ending = contextlib.ExitStack()
        self._asked: list[tuple[Lane, Waiter]] = []

    def __enter__(self) -> None:
        if self._session._is_tracing:
            raise FailedPreconditionError("this session is tracing already")
        with open(self._path, "a"):  # a path that cannot be written is better known before the work
            pass
        self._session._find_devices()
        self._engine.ask_all(protocol.TRACE, True, start=True)
        self._session._is_tracing = True
        self._ending.callback(self._stop)
        self._ending.enter_context(self._meanwhile())

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        with self._ending:
            if kind is not None:
                return
            self._session.wait()
        self._engine.wait_for(self._asked)
        self._write()

    async def __aenter__(self) -> None:
        await self._session._find_devices_async()
        self.__enter__()

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        with self._ending:
            if kind is not None:
                return
            await self._session.wait_async()
        await self._engine.wait_for_async(self._asked)
        await waiting.in_thread(self._write)

    def _stop(self) -> None:
        self._session._is_tracing = False
        self._asked = [] if self._engine.closing else self._engine.ask_all(protocol.TRACE, False)

    def _write(self) -> None:
        names = self._session._names
        write_timeline(self._path, {names[lane].title: waiter.result or [] for lane, waiter in self._asked})
