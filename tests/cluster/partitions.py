"""Cuts the network under a session. Run by `run_isolated`, in a network that is its alone.

worker 0 ---- this process, which forwards ---- worker 1
"""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import actorflow as af
from actorflow.errors import UnavailableError
from tests.cluster.workers import SKIPPED, Worker, require_isolation, running
from tests.helpers import MIB, eventually

TIMEOUT = 2


def machine(number):
    """The command prefix that runs a program on a new machine, whose address is 10.0.NUMBER.2."""
    holder = subprocess.Popen(
        ["unshare", "--net", "sh", "-c", "echo; exec sleep 300"], stdout=subprocess.PIPE
    )
    holder.stdout.readline()
    prefix = ["nsenter", "--net", "--target", str(holder.pid)]
    if subprocess.run(f"ip link add near{number} type veth peer far netns {holder.pid}".split()).returncode:
        print("this machine has no veth devices")
        sys.exit(SKIPPED)
    near = f"ip address add 10.0.{number}.1/24 dev near{number} && ip link set near{number} up"
    far = f"ip address add 10.0.{number}.2/24 dev far && ip link set far up && ip link set lo up"
    subprocess.run(["sh", "-c", near], check=True)
    subprocess.run([*prefix, "sh", "-c", f"{far} && ip route add default via 10.0.{number}.1"], check=True)
    return prefix


def forward(on):
    Path("/proc/sys/net/ipv4/ip_forward").write_text(str(int(on)))


def fails_in_time(tensor, message):
    began = time.monotonic()
    with pytest.raises(UnavailableError, match=message):
        tensor.numpy(timeout=30)
    assert time.monotonic() - began < TIMEOUT + 6


def main(folder, key):
    require_isolation()
    machines = [machine(0), machine(1)]
    forward(True)
    starting = [
        Worker(folder, key, "--devices", "cpu:0", address=f"10.0.{number}.2:7070", prefix=prefix)
        for number, prefix in enumerate(machines)
    ]
    with running(*starting) as workers:
        cluster = af.Cluster([worker.address for worker in workers], key=key, timeout=TIMEOUT)
        with af.EagerSession(asynchronous=True, cluster=cluster) as session:
            left, right = session.devices
            a, b = session.asarray(np.ones(MIB), device=left), session.asarray(np.ones(MIB), device=right)
            assert a.to_device(right).numpy().min() == 1

            forward(False)
            there, back = a.to_device(right), b.to_device(left)  # so that neither end is idle
            fails_in_time(there, "could not move between")
            fails_in_time(back, "could not move between")
            assert float(a.sum()) == float(b.sum()) == MIB
            forward(True)
            assert b.to_device(left).numpy().min() == 1
            print("peers")

            subprocess.run(["ip", "link", "set", "near1", "down"], check=True)
            subprocess.run(["ip", "route", "add", "10.0.1.0/24", "dev", "near0"], check=True)  # into silence
            fails_in_time(b.to_device(left), "task:1")
            fails_in_time(b + 1, "cannot reach the worker at 10.0.1.2:7070")
            assert float(a.sum()) == MIB
            eventually(lambda: not workers[1].actors())
            subprocess.run(["ip", "route", "delete", "10.0.1.0/24", "dev", "near0"], check=True)
            subprocess.run(["ip", "link", "set", "near1", "up"], check=True)
            eventually(lambda: not right._target.lane.site.outage, 20)
            assert a.to_device(right).numpy().min() == 1
            print("client")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
