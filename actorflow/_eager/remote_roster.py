"""Which of a cluster's devices a session has."""

from __future__ import annotations

import functools
import os

from actorflow._cluster.cluster import Cluster
from actorflow._cluster.link import RemoteLink
from actorflow._eager.config import Config
from actorflow._eager.naming import DeviceName
from actorflow._eager.options import BaseOptions
from actorflow._engine.lane import DeviceSetup, Site
from actorflow._invalid import InvalidTypeError
from actorflow.errors import InvalidArgumentError, UnimplementedError

_MOST_SHOWN = 8


def remote_roster(options: BaseOptions, config: Config) -> dict[DeviceName, DeviceSetup]:
    cluster = Cluster() if options.cluster is None else options.cluster
    if not isinstance(cluster, Cluster):
        raise InvalidTypeError(f"cluster must be an af.Cluster, not {type(cluster).__name__}")
    if config.visible_gpus is not None or config.gpu_memory_fraction is not None:
        raise UnimplementedError(
            "ConfigProto: gpu_options.visible_device_list and per_process_gpu_memory_fraction are for local "
            "devices; in a cluster, each worker's --devices and --memory-limit decide"
        )
    client = os.urandom(8).hex()
    setups = {}
    for worker, devices in cluster._inventory(config.jobs).items():
        allowed = dict(config.device_count)  # of each type, on each worker
        site = Site()
        for device in devices:
            name = DeviceName.parse(device)._replace(job=worker.job, replica=0, task=worker.task)
            allowed[name.type or ""] = left = allowed.get(name.type or "", len(devices)) - 1
            if left >= 0:
                request = {"client": client, "device": device, "threads": config.intra_op_threads}
                launch = functools.partial(RemoteLink, worker, request)
                setups[name] = DeviceSetup(
                    name.short, "", 0, {}, options.memory_limit, config.allow_soft_placement, launch, site
                )
    if options.devices is None:
        return setups
    chosen: dict[DeviceName, DeviceSetup] = {}
    for text in options.devices:
        found = next(filter(DeviceName.parse(text).matches, setups), None)
        if found is None:
            known = ", ".join(map(str, list(setups)[:_MOST_SHOWN])) + ", ..." * (len(setups) > _MOST_SHOWN)
            raise InvalidArgumentError(f"devices: the cluster has no device {text!r}, only {known}")
        if found in chosen:
            raise InvalidArgumentError(f"devices: {found} is named twice")
        chosen[found] = setups[found]
    return chosen
