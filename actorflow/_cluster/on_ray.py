"""Workers that Ray places and restarts. Ray carries their key and addresses, and never a tensor."""

from __future__ import annotations

import functools
import numbers
import time
from collections.abc import Mapping, Sequence
from typing import Any

from actorflow._cluster.addresses import Address
from actorflow._cluster.cluster import MOST_WORKERS, Cluster, check_number
from actorflow._cluster.credential import Credential
from actorflow._cluster.worker import Worker
from actorflow.errors import FailedPreconditionError, InvalidArgumentError, UnavailableError

try:
    import ray
except ImportError:
    raise FailedPreconditionError(
        "Cluster.on_ray needs Ray: pip install '.[ray]' in actorflow's checkout"
    ) from None

from actorflow_workers.daemon.hosted import HostedWorker


class RayCluster(Cluster):
    def __init__(
        self,
        workers: int,
        cpus: float,
        gpus: int,
        devices: Sequence[str] | None,
        timeout: float,
        start_timeout: float,
        actor_options: Mapping[str, Any],
    ) -> None:
        check_number("workers", workers, numbers.Integral, 1, MOST_WORKERS)
        check_number("cpus", cpus, numbers.Real, 0, 1 << 16)
        check_number("gpus", gpus, numbers.Integral, 0, 1 << 16)
        check_number("start_timeout", start_timeout, numbers.Real, 0, 1e9)
        if clashing := sorted({"num_cpus", "num_gpus"} & actor_options.keys()):
            raise InvalidArgumentError(f"on_ray: say cpus= and gpus=, not {' or '.join(clashing)}")
        self._set_up(Credential.generate(), timeout)
        self._start_timeout, self._wants = start_timeout, f"{cpus:g} CPUs and {gpus} GPUs"
        self._is_closed = False
        self._has_joined = not ray.is_initialized()
        if self._has_joined:
            try:
                ray.init(address="auto")
            except ConnectionError as error:
                raise UnavailableError(
                    "on_ray: there is no Ray cluster to join; call ray.init() or run `ray start --head`"
                ) from error
        options = {"max_restarts": -1, "max_task_retries": -1, "scheduling_strategy": "SPREAD"}
        options |= {**actor_options, "num_cpus": cpus, "num_gpus": gpus}
        self._hosts: list[Any] = []
        try:
            hosted: Any = ray.remote(HostedWorker)
            for _ in range(workers):
                host = hosted.options(**options).remote(self._credential.pem, devices, cpus, gpus)
                self._hosts.append(host)
        except BaseException:
            self.close()
            raise
        self._workers = [
            Worker("worker", task, functools.partial(self._locate, task), self._credential, self._timeout)
            for task in range(workers)
        ]

    def connect(self) -> None:
        deadline = time.monotonic() + self._start_timeout
        for worker in self._workers:
            self._locate(worker.task, max(deadline - time.monotonic(), 0))
        super().connect()

    def _locate(self, task: int, timeout: float | None = None) -> Address:
        hosts = self._hosts
        if not hosts or not ray.is_initialized():  # a call would otherwise start a new Ray
            raise UnavailableError("this cluster's workers have been released")
        try:
            located = hosts[task].address.remote()
            return Address(*ray.get(located, timeout=self._timeout if timeout is None else timeout))
        except ray.exceptions.GetTimeoutError:
            raise UnavailableError(
                f"Ray has not placed worker {task} yet, which needs {self._wants}; see `ray status`"
            ) from None
        except ray.exceptions.RayTaskError as error:
            raise error.cause from None
        except ray.exceptions.RayError as error:
            raise UnavailableError(f"Ray cannot run worker {task}: {error}") from error

    def _inventory(self, jobs: Mapping[str, Mapping[int, str]]) -> dict[Worker, list[str]]:
        if self._is_closed:
            raise FailedPreconditionError("the cluster is closed")
        return super()._inventory(jobs)

    def close(self) -> None:
        hosts, self._hosts, self._is_closed = self._hosts, [], True
        for host in hosts if ray.is_initialized() else ():
            ray.kill(host)
        if self._has_joined:
            self._has_joined = False
            ray.shutdown()
