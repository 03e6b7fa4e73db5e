"""The worker's side of control connections, which `actorflow._cluster.control` describes.

The worker runs no kernel and sees no tensor. So it answers heartbeats whatever its actors are doing, and
all that it parses is JSON from holders of the key.
"""

from __future__ import annotations

import contextlib
import json
import signal
import socket
from collections.abc import AsyncIterator, Callable, Sequence
from typing import Any

import trio

from actorflow._cluster import versions
from actorflow._cluster.addresses import Address
from actorflow._cluster.connection import describe, keep_alive
from actorflow._cluster.control import DEFAULT_TIMEOUT, LONGEST_LINE, to_line
from actorflow._cluster.credential import Credential
from actorflow._eager.config import Config
from actorflow._eager.options import BaseOptions
from actorflow._eager.roster import roster
from actorflow._engine.lane import DeviceSetup
from actorflow.errors import UnavailableError
from actorflow_workers.daemon.gate import Gate, log
from actorflow_workers.daemon.tenant import Tenant

_FAREWELL_SECONDS = 1.0


def offered_devices(names: Sequence[str] | None, threads: int, memory_limit: int | None) -> list[DeviceSetup]:
    """Cores and cards are shared out as for a local session."""
    options = BaseOptions(devices=names, memory_limit=memory_limit)
    return list(roster(options, Config(intra_op_threads=threads)).values())


class _Caller:
    """A holder of the key, on one control connection."""

    def __init__(self, stream: trio.abc.Stream, sock: trio.socket.SocketType, origin: Address) -> None:
        self.origin = origin
        self._stream, self._socket = stream, sock
        self._unparsed = b""
        self.drop_if_silent_for(DEFAULT_TIMEOUT)

    def drop_if_silent_for(self, seconds: float) -> None:
        """It is the caller's machine that must answer, so a client that is only busy loses nothing."""
        keep_alive(self._socket, seconds)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, int(seconds * 1000))

    async def tell(self, message: dict[str, Any]) -> None:
        await self._stream.send_all(to_line(message))

    async def hear(self) -> dict[str, Any] | None:
        """The next request, or None at the end."""
        while b"\n" not in self._unparsed:
            if len(self._unparsed) > LONGEST_LINE:
                raise ValueError(f"a line of over {LONGEST_LINE:,} bytes")
            if not (data := await self._stream.receive_some()):
                return None
            self._unparsed += data
        line, _, self._unparsed = self._unparsed.partition(b"\n")
        return dict(json.loads(line))


class Daemon:
    def __init__(self, credential: Credential, devices: Sequence[DeviceSetup]) -> None:
        self._credential = credential
        self._devices = {setup.name: setup for setup in devices}
        self._gate = Gate(credential.server)
        self._tenants: set[Tenant] = set()

    async def serve(self, address: Address, on_listening: Callable[[Address], object] | None = None) -> None:
        """Run until cancelled, which ends every actor."""
        try:
            listeners = await trio.open_tcp_listeners(address.port, host=address.host)
        except OSError as error:
            raise UnavailableError(f"cannot listen on {address}: {describe(error)}") from None
        bound = [Address(*listener.socket.getsockname()[:2]) for listener in listeners]
        log.info("serving %s on %s", ", ".join(self._devices), " and ".join(map(str, bound)))
        if on_listening is not None:
            on_listening(bound[0])
        await trio.serve_listeners(self._attend, listeners)

    async def _attend(self, stream: trio.SocketStream) -> None:
        origin = Address("unknown", 0)
        try:
            origin = Address(*stream.socket.getpeername()[:2])
            if secured := await self._gate.admit(stream, origin):
                await self._converse(_Caller(secured, stream.socket, origin))
        except* (OSError, trio.BrokenResourceError):
            pass
        except* Exception as errors:  # one caller's nonsense must not end the others' work
            log.error("dropped %s: %a", origin, errors.exceptions[0])

    async def _converse(self, caller: _Caller) -> None:
        await caller.tell({"versions": versions.ours(), "devices": list(self._devices)})
        while (request := await caller.hear()) is not None:
            if "launch" in request:
                return await self._host(caller, request["launch"])
            await caller.tell(self._status() if "status" in request else {"refused": "knows no such request"})
        return None

    async def _host(self, caller: _Caller, launch: dict[str, Any]) -> None:
        if skew := versions.skew(versions.ours(), launch["versions"]):
            return await self._refuse(caller, f"has other versions: {skew}")
        if launch["device"] not in self._devices:
            return await self._refuse(caller, f"has no {launch['device']}, only {', '.join(self._devices)}")
        caller.drop_if_silent_for(launch["timeout"])
        try:
            tenant = Tenant(self._devices[launch["device"]], launch, self._credential.pem)
        except OSError as error:
            return await self._refuse(caller, f"cannot start an actor: {describe(error)}")
        async with self._lodging(tenant, caller):
            self._expect(tenant, launch["tickets"])
            await caller.tell({"pid": tenant.pid})
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self._answer_heartbeats, tenant, caller, nursery.cancel_scope)
                await tenant.follow()
                nursery.cancel_scope.cancel()
        return None

    async def _refuse(self, caller: _Caller, reason: str) -> None:
        log.warning("refused %s: this worker %s", caller.origin, ascii(reason)[1:-1])
        await caller.tell({"refused": reason})

    @contextlib.asynccontextmanager
    async def _lodging(self, tenant: Tenant, caller: _Caller) -> AsyncIterator[None]:
        """However the block ends, the actor ends, and its client hears why if it is still there."""
        self._tenants.add(tenant)
        log.info("started %s (pid %d) for %s", tenant.device, tenant.pid, caller.origin)
        try:
            yield
        finally:
            self._tenants.remove(tenant)
            tickets = self._gate.tickets
            self._gate.tickets = {ticket: to for ticket, to in tickets.items() if to != tenant.hand_over}
            ending = await tenant.end()
            log.info("released %s for %s: %s", tenant.device, caller.origin, ending)
            is_stopping = trio.current_effective_deadline() < trio.current_time()
            with (
                trio.move_on_after(_FAREWELL_SECONDS, shield=True),
                contextlib.suppress(trio.BrokenResourceError),
            ):
                await caller.tell({"refused": "has stopped"} if is_stopping else {"ended": ending})
                while not is_stopping and await caller.hear() is not None:
                    pass  # closing with a heartbeat unread would reset the connection, and lose those words

    async def _answer_heartbeats(self, tenant: Tenant, caller: _Caller, stay: trio.CancelScope) -> None:
        while (request := await caller.hear()) is not None:
            self._expect(tenant, request["expect"])
            with trio.move_on_after(_FAREWELL_SECONDS, shield=True):  # half a send would spoil the stream
                await caller.tell({})
        stay.cancel()

    def _expect(self, tenant: Tenant, tickets: list[str]) -> None:
        self._gate.tickets |= {ticket.encode(): tenant.hand_over for ticket in tickets}

    def _status(self) -> dict[str, Any]:
        devices = {}
        for name in self._devices:
            tenants = [tenant for tenant in self._tenants if tenant.device == name]
            devices[name] = {
                "clients": len({tenant.client for tenant in tenants}),
                "ops_per_second": sum(tenant.ops_per_second for tenant in tenants),
                **{
                    field: sum(tenant.load[field] for tenant in tenants)
                    for field in ("queued_ops", "live_tensors", "live_bytes")
                },
            }
        clients = len({tenant.client for tenant in self._tenants})
        return {"versions": versions.ours(), "clients": clients, "devices": devices}


def run_until_signalled(daemon: Daemon, address: Address) -> None:
    async def stop_at_signal(signals: AsyncIterator[int], scope: trio.CancelScope) -> None:
        log.info("stopping on %s", signal.Signals(await anext(signals)).name)
        scope.cancel()

    async def run() -> None:
        with trio.open_signal_receiver(signal.SIGTERM, signal.SIGINT) as signals, trio.CancelScope() as scope:
            trio.lowlevel.spawn_system_task(stop_at_signal, signals, scope)
            await daemon.serve(address)

    trio.run(run)
