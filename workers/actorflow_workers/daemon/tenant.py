"""One client's actor on one device, as the worker keeps it."""

from __future__ import annotations

import array
import contextlib
import json
import socket
from collections import deque
from typing import Any

import trio

from actorflow._engine import cores
from actorflow._engine.lane import DeviceSetup
from actorflow._engine.process import ActorProcess
from actorflow._wire.pacing import GAUGE_SECONDS

_RATE_SECONDS = 2.0


class Tenant:
    """The worker and the actor share a *door*: connections go in by it, and the actor's load comes out."""

    def __init__(self, setup: DeviceSetup, launch: dict[str, Any], pem: bytes) -> None:
        self.device, self.client = setup.name, launch["client"]
        self.load = {"queued_ops": 0, "live_tensors": 0, "live_bytes": 0, "ops": 0}
        self._history = deque([(trio.current_time(), 0)], int(_RATE_SECONDS / GAUGE_SECONDS))
        threads, environment = setup.threads, setup.environment
        if 0 < launch["threads"] < threads:
            threads = launch["threads"]
            environment = {**environment, **cores.thread_environment(threads, overrides=True)}
        terms = {
            "backend": setup.backend,
            "threads": threads,
            "memory_limit": setup.memory_limit,
            "key": pem.decode("latin-1"),
            "tickets": launch["tickets"],
            "timeout": launch["timeout"],
        }
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with ours, theirs:
            ours.send(json.dumps(terms).encode())
            self._process = ActorProcess("actorflow_workers.remote", [theirs.fileno()], environment)
            self._door = trio.socket.socket(fileno=ours.detach())
        self.pid = self._process.pid
        self._handing_over = trio.Lock()

    async def hand_over(self, ticket: bytes, descriptor: int) -> None:
        rights = (socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", [descriptor]).tobytes())
        async with self._handing_over:
            with contextlib.suppress(trio.ClosedResourceError):
                await self._door.sendmsg([ticket], [rights], socket.MSG_NOSIGNAL)

    async def follow(self) -> None:
        """Keep `load` up to date. Returns when the actor has exited."""
        while not self._process.has_exited():  # the door would stay open if a child of the actor held it
            with trio.move_on_after(2 * GAUGE_SECONDS), contextlib.suppress(ConnectionError):
                if gauges := await self._door.recv(4096):
                    self.load = json.loads(gauges)
                else:
                    await trio.sleep(0.002)  # it is on its way out
            self._history.append((trio.current_time(), self.load["ops"]))

    @property
    def ops_per_second(self) -> float:
        since, ops = self._history[0]
        return (self.load["ops"] - ops) / max(trio.current_time() - since, GAUGE_SECONDS)

    async def end(self) -> str:
        """Kill the actor, and say how it ended. This cannot be cancelled."""
        self._process.kill()
        self._process.close()
        self._door.close()
        with trio.CancelScope(shield=True):
            await trio.to_thread.run_sync(self._process.reap)
        return self._process.reap()
