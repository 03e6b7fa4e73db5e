"""A worker inside a Ray actor."""

from __future__ import annotations

import os
import threading
import traceback
from collections.abc import Sequence
from concurrent.futures import Future

from actorflow._cluster.addresses import Address
from actorflow._cluster.credential import Credential


class HostedWorker:
    """Listens on its node's address. Its actors end with this process, however Ray ends that."""

    def __init__(self, pem: bytes, devices: Sequence[str] | None, cpus: float, gpus: int) -> None:
        if not gpus:  # Ray hides the other cards only from those that reserve one
            os.environ["CUDA_VISIBLE_DEVICES"] = ""
        self._address: Future[Address] = Future()
        threading.Thread(target=self._run, args=(pem, devices, cpus), daemon=True).start()

    def address(self) -> Address:
        return self._address.result()

    def _run(self, pem: bytes, devices: Sequence[str] | None, cpus: float) -> None:
        try:
            import ray
            import trio

            from actorflow_workers.daemon.server import Daemon, offered_devices

            sharers = sum(setup.name.startswith("cpu") for setup in offered_devices(devices, 0, None))
            threads = max(1, int(cpus / max(sharers, 1)))
            daemon = Daemon(Credential(pem), offered_devices(devices, threads, None))
            trio.run(daemon.serve, Address(ray.util.get_node_ip_address(), 0), self._address.set_result)
        except BaseException as error:
            if not self._address.done():
                return self._address.set_exception(error)
            traceback.print_exc()
            os._exit(1)  # Ray starts another
