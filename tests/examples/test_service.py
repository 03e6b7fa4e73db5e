"""examples/service.py on real servers: uvicorn with asyncio, and hypercorn with trio."""

import contextlib
import http.client
import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

import actorflow as af
from benchmarks import service as benchmark
from examples import service
from tests.helpers import eventually, is_gone

SERVERS = {
    "uvicorn": "uvicorn --factory --fd {fd} {module}:{factory}",
    "hypercorn": "hypercorn --workers 0 --worker-class trio --bind fd://{fd} {module}:{factory}()",
}
QUICK, ENDLESS = np.zeros(784, "f").tobytes(), np.ones(784, "f").tobytes()
DEADLINE = 2.0


def create_stalling_app():
    """The service with a model that stalls on rows of ones, and notes each start and interruption."""
    log = Path(os.environ["MODEL_LOG"])

    def note(event):
        with log.open("a") as file:
            print(event, file=file)

    def model(rows):
        if rows.any():
            try:
                note("started")
                time.sleep(100)
            finally:
                note("stopped")
        time.sleep(3 * service.CHECK_SECONDS)  # long enough to be given a watcher
        return rows

    @contextlib.asynccontextmanager
    async def open_model():
        graph = af.Graph()
        rows = graph.placeholder(af.float32)
        async with af.Session(graph) as session:
            predict = session.make_callable(af.kernel(model)(rows), [rows]).run_async
            await predict(np.zeros((1, 784), "f"))
            yield predict

    return service.create_app(open_model, deadline=DEADLINE, capacity=2)


class Server:
    def __init__(self, port):
        self.port = port

    def send(self, path, body=None):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        connection.request("GET" if body is None else "POST", path, body)
        return contextlib.closing(connection)

    def ask(self, path, body=None):
        with self.send(path, body) as connection:
            response = connection.getresponse()
            return response.status, response.read()

    def active(self):
        return json.loads(self.ask("/health")[1])["active"]


@contextlib.contextmanager
def serving(name, module, factory, **environment):
    """A server that must end cleanly, with its actor, and log no exception."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        arguments = SERVERS[name].format(fd=listener.fileno(), module=module, factory=factory).split()
        process = subprocess.Popen(
            [sys.executable, "-m", *arguments],
            cwd=Path(__file__).parents[2],
            env=os.environ | environment,
            pass_fds=[listener.fileno()],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )
        server = Server(listener.getsockname()[1])
    with process:
        try:
            assert server.active() == 0
            server.actors = psutil.Process(process.pid).children
            yield server
            (actor,) = server.actors()
            process.terminate()
            log = process.communicate(timeout=30)[1]
        finally:
            process.kill()
    assert "Traceback" not in log, log
    eventually(lambda: is_gone(actor.pid))


@pytest.fixture(scope="module", params=SERVERS)
def server(request):
    with serving(request.param, "examples.service", "create_app") as server:
        yield server


@pytest.fixture(scope="module", params=SERVERS)
def stalling_server(request, tmp_path_factory):
    log = tmp_path_factory.mktemp("service") / "log"
    factory = create_stalling_app.__name__
    with serving(request.param, "tests.examples.test_service", factory, MODEL_LOG=str(log)) as server:
        server.log = log
        yield server


@pytest.fixture
def stalling(stalling_server):
    stalling_server.log.write_text("")
    return stalling_server


@pytest.mark.parametrize("count", [1, 3, service.MOST_ROWS])
def test_predictions_are_numpys(server, count):
    rows = np.random.default_rng(count).standard_normal((count, 784), "f")
    status, body = server.ask("/predict", rows.tobytes())
    assert status == 200
    np.testing.assert_allclose(np.frombuffer(body, "f").reshape(-1, 10), benchmark.forward(rows), atol=1e-4)


def test_bad_bodies_are_refused(server):
    assert server.ask("/predict", b"abc") == (400, b"send rows of 784 float32 values")
    assert server.ask("/predict", QUICK * service.MOST_ROWS + b"!")[0] == 413


def test_the_death_of_the_device_costs_no_request(server):
    before = server.ask("/predict", ENDLESS)
    server.actors()[0].kill()
    assert server.ask("/predict", ENDLESS) == before and before[0] == 200


def test_the_benchmarks_load_gets_right_answers(server, monkeypatch):
    monkeypatch.setattr(benchmark, "MOST_REQUESTS", 20)
    figures = benchmark.load(server.port)
    assert figures["rate"] > 0 and figures["p99"] >= figures["p50"] > 0


def test_a_deadline_interrupts_the_model(stalling):
    assert stalling.ask("/predict", ENDLESS)[0] == 504
    assert stalling.ask("/predict", QUICK) == (200, QUICK)
    assert stalling.log.read_text().split() == ["started", "stopped"]


def test_overload_is_refused_and_clients_that_leave_cancel_their_work(stalling):
    began = time.monotonic()
    with stalling.send("/predict", ENDLESS):
        eventually(stalling.log.read_text)
        with stalling.send("/predict", ENDLESS):
            eventually(lambda: stalling.active() == 2)
            assert stalling.ask("/predict", QUICK)[0] == 503
        eventually(lambda: stalling.active() == 1)
    eventually(lambda: stalling.active() == 0)
    assert time.monotonic() - began < DEADLINE
    assert stalling.ask("/predict", QUICK) == (200, QUICK)
    assert stalling.log.read_text().split() == ["started", "stopped"]  # the queued one never began
