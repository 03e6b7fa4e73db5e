"""examples/service.py under load on loopback, and the same app with its model in other kinds of process.

The load comes from a process of its own that only writes prepared bytes and compares replies, because it
shares the cores with the server. Each connection sends its next request as soon as it has an answer.
"""

import asyncio
import contextlib
import functools
import json
import select
import socket
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

import numpy as np
import threadpoolctl

from actorflow._engine.cores import permitted_cores
from benchmarks.harness import Skipped, output_of

CONNECTIONS = 16
WARM_UP_SECONDS, SECONDS = 1.0, 3.0
MOST_REQUESTS = 200_000
HEALTH_INTERVAL = 0.01
PATIENCE = 60.0
WANTED_RATIO = 2

Predict = Callable[[Any], Awaitable[Any]]


# The models


@functools.cache
def layers() -> Any:
    from examples.service import load_layers

    return load_layers()


def forward(x: Any) -> Any:
    return through(layers(), x)


def through(layers: Any, x: Any) -> Any:
    *hidden, last = layers
    for weights, bias in hidden:
        x = np.maximum(x @ weights + bias, 0)
    x = x @ last[0] + last[1]
    x = np.exp(x - x.max(axis=1, keepdims=True))
    return x / x.sum(axis=1, keepdims=True)


@contextlib.asynccontextmanager
async def in_pool(workers: int) -> AsyncIterator[Predict]:
    from concurrent.futures import ProcessPoolExecutor

    threads = max(1, permitted_cores() // workers)
    with ProcessPoolExecutor(workers, None, threadpoolctl.threadpool_limits, (threads,)) as pool:
        yield functools.partial(asyncio.get_running_loop().run_in_executor, pool, forward)


@contextlib.asynccontextmanager
async def on_ray() -> AsyncIterator[Predict]:
    import ray

    class Model:
        def __init__(self, layers: Any) -> None:
            self.layers = layers

        def predict(self, rows: Any) -> Any:
            return through(self.layers, rows)

    ray.init(include_dashboard=False, log_to_driver=False)
    try:
        model = ray.remote(Model).remote(layers())
        await model.predict.remote(np.zeros((1, 784), "f"))
        yield model.predict.remote
    finally:
        ray.shutdown()


def on_actorflow() -> Any:
    from examples.service import open_model

    return open_model()


CONTENDERS: dict[str, Callable[[], Any]] = {
    "actorflow": on_actorflow,
    "ProcessPoolExecutor(1)": lambda: in_pool(1),
    "ProcessPoolExecutor(cores)": lambda: in_pool(permitted_cores()),
    "ray actor": on_ray,
}


async def serve_under_load(contender: str) -> str:
    import uvicorn

    from examples.service import create_app

    server = uvicorn.Server(uvicorn.Config(create_app(CONTENDERS[contender]), log_level="warning"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, "-m", __spec__.name, "load", str(listener.getsockname()[1])]
        serving = asyncio.create_task(server.serve([listener]))
        while not (server.started or serving.done()):
            await asyncio.sleep(0.05)
        try:
            assert server.started, "the service did not start"
            return await asyncio.to_thread(subprocess.check_output, command, text=True, timeout=PATIENCE)
        finally:
            server.should_exit = True
            await serving


# The load


class Client:
    """One connection, which sends the same request again and again."""

    def __init__(self, port: int, request: bytes) -> None:
        self.socket = socket.create_connection(("127.0.0.1", port), PATIENCE)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket.settimeout(None)
        self.request, self.reply = request, b""
        self.sent: float | None = None
        self.seconds: list[float] = []
        self.bodies: set[bytes] = set()

    def send(self) -> None:
        self.sent, self.reply = time.perf_counter(), b""
        self.socket.sendall(self.request)

    def receive(self) -> bool:
        """Read what has come, and say whether that completes the reply."""
        chunk = self.socket.recv(65536)
        assert chunk and self.sent is not None, "the service closed a connection"
        self.reply += chunk
        head, ended, body = self.reply.partition(b"\r\n\r\n")
        if not ended or b"content-length: %d\r\n" % len(body) not in head + ended:
            return False
        assert head.startswith(b"HTTP/1.1 200"), self.reply
        self.seconds.append(time.perf_counter() - self.sent)
        self.bodies.add(body)
        self.sent = None
        return True


def load(port: int) -> dict[str, float]:
    rows = np.random.default_rng(1).standard_normal((CONNECTIONS, 1, 784), "f")
    head = b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % rows[0].nbytes
    users = [Client(port, head + row.tobytes()) for row in rows]
    probe = Client(port, b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n")
    try:
        drive(users, probe, WARM_UP_SECONDS)
        elapsed = drive(users, probe, SECONDS)
    finally:
        for client in (*users, probe):
            client.socket.close()
    for user, row in zip(users, rows, strict=True):
        for body in user.bodies:
            np.testing.assert_allclose(np.frombuffer(body, "f"), forward(row)[0], atol=1e-4)
    seconds = [one for user in users for one in user.seconds]
    return {
        "rate": len(seconds) / elapsed,
        "p50": float(np.median(seconds)),
        "p99": float(np.percentile(seconds, 99)),
        "health p99": float(np.percentile(probe.seconds, 99)),
        "health max": max(probe.seconds),
    }


def drive(users: list[Client], probe: Client, seconds: float) -> float:
    """Keep every user busy for `seconds`, and let the last requests finish. Returns the time taken."""
    clients = {client.socket.fileno(): client for client in (*users, probe)}
    began = next_probe = time.perf_counter()
    left = MOST_REQUESTS
    with select.epoll() as poller:
        for descriptor, client in clients.items():
            poller.register(descriptor, select.EPOLLIN)
            client.seconds.clear()
            client.send()
        while left > 0 or any(client.sent is not None for client in clients.values()):
            now = time.perf_counter()
            if now > began + seconds:
                left = 0
            elif now > next_probe and probe.sent is None:
                probe.send()
                next_probe = now + HEALTH_INTERVAL
            for descriptor, _ in poller.poll(HEALTH_INTERVAL):
                client = clients[descriptor]
                if client.receive() and client is not probe and left > 0:
                    client.send()
                    left -= 1
    return time.perf_counter() - began


def report() -> dict[str, dict[str, float]]:
    print(f"service: examples/service.py on uvicorn, {CONNECTIONS} connections, one row to a request")
    print(f"  {'':28}requests/s   p50 ms   p99 ms   health: p99 ms   max ms", flush=True)
    results = {}
    for contender in CONTENDERS:
        try:
            results[contender] = figures = json.loads(output_of(contender, __name__, "serve", contender))
        except Skipped as reason:
            print(f"  {contender:28} skipped: {reason}")
            continue
        rate, *times = figures.values()
        p50, p99, health, worst = (1000 * seconds for seconds in times)
        print(f"  {contender:28}{rate:10.0f}{p50:9.2f}{p99:9.2f}{health:17.2f}{worst:9.2f}", flush=True)
    if "actorflow" in results and (peers := [name for name in results if name != "actorflow"]):
        best = max(peers, key=lambda name: results[name]["rate"])
        rate, p99 = (results["actorflow"][figure] / results[best][figure] for figure in ("rate", "p99"))
        verdict = "met" if rate >= WANTED_RATIO and p99 <= 1 else "MISSED"
        print(f"  {verdict}: actorflow is {rate:.2f}x {best}, at {p99:.2f} of its p99; target 2x, at 1")
    return results


if __name__ == "__main__":
    role, argument = sys.argv[1:]
    if role == "load":
        print(json.dumps(load(int(argument))))
    else:
        import uvloop

        print(uvloop.run(serve_under_load(argument)).strip())
