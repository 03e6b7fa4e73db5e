"""`Cluster`: the workers that a session may use."""

from __future__ import annotations

import functools
import numbers
import re
import time
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self

from actorflow._cluster.addresses import Address
from actorflow._cluster.control import DEFAULT_TIMEOUT
from actorflow._cluster.credential import Credential, Path
from actorflow._cluster.worker import Worker
from actorflow._engine import waiting
from actorflow._engine.notices import log
from actorflow._invalid import InvalidTypeError
from actorflow._wire.channel import Bell
from actorflow.errors import InvalidArgumentError

MOST_WORKERS = 1024
_MOST_CALLS = 64
_NOTICEABLE_SECONDS = 0.1
_JOB = re.compile(r"[A-Za-z][A-Za-z0-9_]*")


class Cluster:
    """Running workers, for the `cluster=` of any number of sessions. Each session gets actors of its own.

    Worker `i` of `addresses` has the devices `/job:worker/task:i/device:CPU:0` and so on. `key` is the file
    that `actorflow keygen` wrote, by default `$ACTORFLOW_KEY`. A worker that is silent for `timeout`
    seconds is lost. With no addresses, the session's `ConfigProto.cluster_def` must name them.

    `with` and `async with` call `connect` first.
    """

    def __init__(
        self, addresses: Iterable[str] = (), key: Path | None = None, *, timeout: float = DEFAULT_TIMEOUT
    ) -> None:
        addresses = [addresses] if isinstance(addresses, str) else addresses
        if isinstance(addresses, Mapping) or not isinstance(addresses, Iterable):
            raise InvalidTypeError(f"addresses is a list like ['host:7070'], not {type(addresses).__name__}")
        self._set_up(Credential.load(key), timeout)
        self._workers = self._workers_at({"worker": dict(enumerate(addresses))})

    def _set_up(self, credential: Credential, timeout: float) -> None:
        check_number("timeout", timeout, numbers.Real, 0.1, 86400)
        self._credential = credential
        self._timeout: float = float(timeout)
        self._devices: dict[Worker, list[str]] = {}

    def _workers_at(self, jobs: Mapping[str, Mapping[int, str]]) -> list[Worker]:
        if sum(map(len, jobs.values())) > MOST_WORKERS:
            raise InvalidArgumentError(f"a cluster has at most {MOST_WORKERS} workers")
        workers = []
        for job, tasks in jobs.items():
            if not _JOB.fullmatch(job) or job == "localhost":
                raise InvalidArgumentError(f"{job[:200]!r} cannot name a job; use a word like 'worker'")
            for task, text in sorted(tasks.items()):
                if task < 0:
                    raise InvalidArgumentError(f"job {job!r} has the task {task}, but tasks count from 0")
                locate = functools.partial(Address, *Address.parse(text))
                workers.append(Worker(job, task, locate, self._credential, self._timeout))
        return workers

    @staticmethod
    def on_ray(
        workers: int,
        *,
        cpus: float = 1,
        gpus: int = 0,
        devices: Sequence[str] | None = None,
        timeout: float = DEFAULT_TIMEOUT,
        start_timeout: float = 300,
        **actor_options: Any,
    ) -> Cluster:
        """Have the current Ray cluster place, and keep running, `workers` workers with a new key.

        Each reserves `cpus` and `gpus`, and serves `devices`: by default `cpu:0` and each of its GPUs. Other
        keywords are Ray's actor options. Connecting waits up to `start_timeout` seconds for Ray to find the
        resources. Use it in `with` or `async with`, or call `close`, to release them.
        """
        from actorflow._cluster.on_ray import RayCluster

        return RayCluster(workers, cpus, gpus, devices, timeout, start_timeout, actor_options)

    def connect(self) -> None:
        """Check each worker's key and versions, and learn its devices.

        The first session does this, unless it has been done. Raises `UnavailableError`,
        `UnauthenticatedError`, or `FailedPreconditionError` for versions that differ.
        """
        self._devices = _survey(self._workers)

    async def connect_async(self) -> None:
        """`connect` for trio and asyncio."""
        await waiting.in_thread(self.connect)

    def _inventory(self, jobs: Mapping[str, Mapping[int, str]]) -> dict[Worker, list[str]]:
        """The devices of this cluster's workers, or of those that a `cluster_def` names."""
        if jobs and self._workers:
            raise InvalidArgumentError(
                "both cluster= and ConfigProto.cluster_def name workers; "
                "to give only the key, pass cluster=af.Cluster(key=...)"
            )
        if not jobs and not self._workers:
            raise InvalidArgumentError("the cluster has no workers; give af.Cluster their addresses")
        began = time.monotonic()
        if not jobs and not self._devices:
            self.connect()
        devices = _survey(self._workers_at(jobs)) if jobs else self._devices
        if (seconds := time.monotonic() - began) > _NOTICEABLE_SECONDS and waiting.running_loop():
            message = "connecting blocked the event loop for %.1f s; enter the session with `async with`"
            log("warning", message, seconds)
        return devices

    def close(self) -> None:
        """Release the workers, if they were started for this cluster. Others keep running."""

    def __enter__(self) -> Self:
        try:
            self.connect()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        try:
            await self.connect_async()
        except BaseException:
            self.close()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> Any:
        raise InvalidTypeError("a Cluster holds its key and is not pickled; make another where it is needed")

    def __repr__(self) -> str:
        count = len(self._workers)
        return f"<Cluster of {count} worker{'s' * (count != 1)}>"


def check_number(name: str, value: Any, kind: Any, least: float, most: float) -> None:
    if isinstance(value, bool) or not isinstance(value, kind) or not least <= value <= most:
        whole = "whole " if kind is numbers.Integral else ""
        raise InvalidArgumentError(f"{name} is a {whole}number from {least} to {most:g}, not {value!r}")


def _survey(workers: list[Worker]) -> dict[Worker, list[str]]:
    pool, stop = ThreadPoolExecutor(_MOST_CALLS, "actorflow-survey"), Bell()
    try:
        return dict(zip(workers, pool.map(lambda worker: worker.devices(stop), workers), strict=True))
    finally:
        stop.ring()  # after an error or Ctrl-C, neither this call nor the exit waits for silent workers
        pool.shutdown(wait=False, cancel_futures=True)
