"""Workers over loopback TLS: small ops, large transfers, and the client's cost with many devices."""

import contextlib
import multiprocessing
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from benchmarks import eager
from benchmarks.harness import Row, Target, median_seconds

LARGE_BYTES = 64 << 20


@contextlib.contextmanager
def remote_session(workers: int = 1, devices: int = 1) -> Iterator[Any]:
    import actorflow as af

    command = [sys.executable, "-m", "actorflow"]
    names = ",".join(f"cpu:{index}" for index in range(devices))
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        key, addresses = f"{folder}/cluster.pem", []
        subprocess.run([*command, "keygen", key], check=True, capture_output=True)
        for _ in range(workers):
            serve = [*command, "worker", "--key", key, "--listen", "127.0.0.1:0", "--devices", names]
            worker = stack.enter_context(subprocess.Popen(serve, stderr=subprocess.PIPE, text=True))
            stack.callback(worker.terminate)
            addresses.append(re.findall(r"127\.0\.0\.1:\d+", worker.stderr.readline())[0])
        cluster = af.Cluster(addresses, key=key, timeout=60)
        with af.EagerSession(asynchronous=True, cluster=cluster) as session:
            session.start()
            yield session


def chain() -> float:
    count = 5000
    with remote_session() as session:
        x = session.asarray(eager.SMALL)

        def run() -> None:
            y = x
            for _ in range(count):
                y = y + x
            assert y.numpy()[0] == count + 1

        return median_seconds(run, least=3) / count


def roundtrip() -> float:
    with remote_session() as session:
        x = session.asarray(eager.SMALL)
        assert (x + x).numpy()[0] == 2
        return median_seconds(lambda: (x + x).numpy())


def transfer(way: str) -> float:
    array = np.ones(LARGE_BYTES // 4, np.float32)
    with remote_session(workers=2 if way == "move" else 1) as session:
        x = session.asarray(array)
        last = {
            "put": lambda: session.asarray(array)[-1].numpy(),
            "fetch": lambda: x.numpy()[-1],
            "move": lambda: x.to_device(session.devices[-1])[-1].numpy(),
        }[way]
        assert last() == 1
        return median_seconds(last)


def bare_tls() -> float:
    """`sendall` in one process and `recv_into` in another, with the same cipher and one reused buffer."""
    from actorflow._cluster.credential import Credential

    credential, data = Credential.generate(), bytes(np.ones(LARGE_BYTES, np.uint8))

    def send_on_request(listener: socket.socket) -> None:
        with credential.server.wrap_socket(listener.accept()[0], server_side=True) as sock:
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while sock.recv(1):
                sock.sendall(data)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        sender = multiprocessing.get_context("fork").Process(target=send_on_request, args=(listener,))
        sender.start()
        with credential.client.wrap_socket(socket.create_connection(listener.getsockname())) as sock:
            buffer = memoryview(bytearray(LARGE_BYTES))

            def run() -> None:
                sock.sendall(b".")
                unfilled = buffer
                while unfilled:
                    unfilled = unfilled[sock.recv_into(unfilled) :]
                assert buffer[-1] == 1

            seconds = median_seconds(run)
        sender.join()
    return seconds


def client_cost(devices: int) -> float:
    """Processor time of all the client's threads, since the actors here compete with it for cores."""
    rounds = 64_000 // devices
    with remote_session(devices=devices) as session:
        ones = [session.asarray(eager.SMALL, device=device) for device in session.devices]
        times = []
        for _ in range(7):
            began, sums = time.process_time(), list(ones)
            pairs = list(enumerate(ones))
            for index, one in pairs * rounds:
                sums[index] = sums[index] + one
            assert all(total.numpy()[0] == rounds + 1 for total in sums)
            times.append(time.process_time() - began)
        return min(times) / (rounds * devices)


WAYS = ("put", "fetch", "move")
COUNTS = {"1 device": 1, "4 devices": 4, "32 devices": 32}

ROWS = [
    Row(
        "remote_chain",
        "5,000 dependent adds of float32[16] on a worker, per op",
        {"actorflow": chain, "ray": partial(eager.chain, "ray")},
        [Target("ray", 100)],
    ),
    Row(
        "remote_roundtrip",
        "one such add and its fetch",
        {"actorflow": roundtrip, "ray": partial(eager.roundtrip, "ray")},
        [Target("ray", 8)],
    ),
    Row(
        "remote_transfer",
        "64 MiB to a worker, from it, and from one worker to another",
        {"bare TLS socket": bare_tls, **{way: partial(transfer, way) for way in WAYS}},
        [Target("bare TLS socket", 0.7, way) for way in WAYS],
    ),
    Row(
        "remote_devices",
        "the client's processor time per op, with adds dealt in turn to each device",
        {name: partial(client_cost, count) for name, count in COUNTS.items()},
        [Target("1 device", 0.8, "32 devices")],
    ),
]
