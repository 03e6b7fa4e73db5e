"""The client's end of a control connection: lines of JSON to and from a worker, inside mutual TLS.

Any version can read JSON, so this is where versions are compared. The worker speaks first, with its
`versions` and `devices`. After that it only answers, but for the news that the actor has `ended`.

| Request | Answer |
|---|---|
| `status` | Its clients, and each device's load |
| `launch` | The `pid` of a new actor, which lives as long as this connection, or `refused` |
| `expect` | Nothing. A connection that presents one of these tickets now goes to the actor |

An `expect` with no tickets is the heartbeat.
"""

from __future__ import annotations

import contextlib
import json
import select
import ssl
from collections.abc import Iterator
from typing import Any

from actorflow._cluster import versions
from actorflow._cluster.addresses import Address
from actorflow._cluster.connection import Connection, describe, patiently
from actorflow._cluster.credential import Credential
from actorflow._wire.channel import Bell
from actorflow.errors import (
    ActorflowError,
    FailedPreconditionError,
    UnauthenticatedError,
    UnavailableError,
)

DEFAULT_TIMEOUT = 10.0
LONGEST_LINE = 1 << 20


def to_line(message: dict[str, Any]) -> bytes:
    return json.dumps(message).encode() + b"\n"


class Control:
    def __init__(self, address: Address, connection: Connection) -> None:
        self.address, self._connection = address, connection
        self._unparsed = b""
        self.greeting = self.hear(connection.timeout)

    def check_versions(self) -> None:
        if skew := versions.skew(self.greeting["versions"], versions.ours()):
            raise FailedPreconditionError(f"the worker at {self.address} has other versions: {skew}")

    def ask(self, request: dict[str, Any], timeout: float | None = None) -> dict[str, Any]:
        self._connection.send(to_line(request))
        return self.hear(timeout or self._connection.timeout)

    def hear(self, timeout: float) -> dict[str, Any]:
        while b"\n" not in self._unparsed:
            if len(self._unparsed) > LONGEST_LINE:
                raise ConnectionError(f"it sent a line of over {LONGEST_LINE:,} bytes")
            self._unparsed += self._connection.receive(timeout)
        line, _, self._unparsed = self._unparsed.partition(b"\n")
        message: dict[str, Any] = json.loads(line)
        return message

    def pause(self, seconds: float, bell: Bell) -> bool:
        """Sleep until `bell` rings, or the worker has news. Returns whether it has."""
        connection = self._connection
        return bool(
            self._unparsed or connection.incoming.pending or connection.wait(select.POLLIN, seconds, bell)
        )


@contextlib.contextmanager
def open_control(
    address: Address, credential: Credential, timeout: float, stop: Bell | None = None
) -> Iterator[Control]:
    """A failure of the connection, now or in the block, is raised as ours and names the worker."""

    def greet() -> tuple[Connection, Control]:
        with contextlib.ExitStack() as on_failure:
            connection = on_failure.enter_context(Connection.dial(address, timeout, stop))
            control = Control(address, connection.secure(credential.client, timeout))
            on_failure.pop_all()
        return connection, control

    try:
        connection, control = patiently(greet)
        with connection:
            yield control
    except ActorflowError:
        raise
    except ssl.SSLCertVerificationError:
        raise UnauthenticatedError(
            f"the worker at {address} has a different key; give every worker and client the same key file"
        ) from None
    except OSError as error:
        raise UnavailableError(f"cannot reach the worker at {address}: {describe(error)}") from None
