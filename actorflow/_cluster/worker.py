"""A worker as its clients know it."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

from actorflow._cluster.addresses import Address
from actorflow._cluster.control import Control, open_control
from actorflow._cluster.credential import Credential
from actorflow._wire.channel import Bell


class Worker(NamedTuple):
    job: str
    task: int
    locate: Callable[[], Address]
    """Where it is now. This may block, and raises `UnavailableError` if it is nowhere."""
    credential: Credential
    timeout: float

    @contextlib.contextmanager
    def call(self, stop: Bell | None = None) -> Iterator[Control]:
        """A control connection to a worker whose key and versions match ours."""
        with open_control(self.locate(), self.credential, self.timeout, stop) as control:
            control.check_versions()
            yield control

    def devices(self, stop: Bell) -> list[str]:
        with self.call(stop) as control:
            return list(control.greeting["devices"])
