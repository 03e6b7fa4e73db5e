"""Workers on a real Ray of two nodes. Run by `run_isolated`, in a network that has only loopback."""

import os
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest
import ray
from ray.cluster_utils import Cluster as Nodes

import actorflow as af
from actorflow.errors import FailedPreconditionError, InvalidArgumentError, UnavailableError
from tests.cluster.workers import require_isolation
from tests.helpers import MIB, eventually, is_gone

NODE = {"num_cpus": 1, "object_store_memory": 80 * MIB, "node_ip_address": "127.0.0.1"}


def runs_on(device, node):
    raylet = node.all_processes["raylet"][0].process.pid
    return raylet in [parent.pid for parent in psutil.Process(device.pid).parents()]


def works(device):
    try:
        return float(af.ones(3, device=device).sum()) == 3
    except UnavailableError:
        return False


def main(folder):
    require_isolation()
    os.environ["RAY_TMPDIR"] = folder  # so that no note of another Ray is found
    with pytest.raises(UnavailableError, match="no Ray cluster to join"):
        af.Cluster.on_ray(workers=1)
    nodes = Nodes()
    nodes.add_node(**NODE, include_dashboard=False)
    second = nodes.add_node(**NODE)
    ray.init(address=nodes.address, log_to_driver=False)
    with pytest.raises(InvalidArgumentError, match="workers is a whole number"):
        af.Cluster.on_ray(workers=0)
    with pytest.raises(UnavailableError, match="needs 1 CPUs and 3 GPUs"):
        af.Cluster.on_ray(workers=1, gpus=3, start_timeout=0.2).__enter__()

    with (
        af.Cluster.on_ray(workers=2) as cluster,
        af.EagerSession(asynchronous=True, cluster=cluster) as session,
    ):
        session.start()
        safe, doomed = sorted(session.devices, key=lambda device: runs_on(device, second))
        assert runs_on(doomed, second) and not runs_on(safe, second)
        kept = session.asarray(np.arange(MIB), device=safe)
        lost = kept.to_device(doomed) + 1
        assert int(lost[-1]) == MIB
        assert af.kernel(lambda: os.environ["CUDA_VISIBLE_DEVICES"] == "", dtype=bool).on(safe)()
        print("ok placed")

        nodes.remove_node(second, allow_graceful=False)
        eventually(lambda: doomed.pid is None, 30)
        with pytest.raises(UnavailableError):
            lost.numpy()
        assert int(kept[-1]) == MIB - 1
        third = nodes.add_node(**NODE)
        eventually(lambda: works(doomed), 90)
        assert runs_on(doomed, third) and int((kept.to_device(doomed) + 1).to_device(safe)[-1]) == MIB
        print("ok replaced")
        processes = [
            pid for device in (safe, doomed) for pid in (device.pid, psutil.Process(device.pid).ppid())
        ]

    eventually(lambda: all(map(is_gone, processes)) and ray.available_resources().get("CPU") == 2, 30)
    with pytest.raises(FailedPreconditionError, match="closed"):
        af.EagerSession(cluster=cluster)
    ray.shutdown()
    os.environ["RAY_ADDRESS"] = nodes.address
    with pytest.raises(InvalidArgumentError, match="no gpu:0"):
        af.Cluster.on_ray(workers=1, devices=["gpu:0"]).__enter__()
    assert not ray.is_initialized()  # it joined by itself, and so it left
    nodes.shutdown()
    secret = cluster._credential.pem.splitlines()[2]
    assert not [path for path in Path(folder).rglob("*") if path.is_file() and secret in path.read_bytes()]
    print("ok released")


if __name__ == "__main__":
    main(sys.argv[1])
