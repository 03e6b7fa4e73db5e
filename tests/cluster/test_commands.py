"""The `actorflow` command, and the Compose file that is made of it."""

import json
import shutil
import signal
import socket
import subprocess

import numpy as np
import pytest
from click.testing import CliRunner

import actorflow as af
from actorflow._cli import main
from tests.cluster.workers import COMMAND, ROOT, Worker, run_isolated
from tests.helpers import MIB, eventually


def invoke(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def test_status_shows_the_load_and_the_worker_its_limit(tmp_path, key, gate):
    options = ("--devices", "cpu:0,cpu:1", "--memory-limit", str(16 * MIB))
    with Worker(tmp_path, key, *options) as worker:

        def load():
            return worker.status()["devices"]["cpu:0"]

        with af.EagerSession(asynchronous=True, cluster=af.Cluster(worker.address, key=key)) as session:
            x = session.asarray(np.ones(MIB))
            with pytest.raises(af.errors.ResourceExhaustedError):
                af.ones(2 * MIB).numpy()
            held = gate.hold(session.devices[0])
            queued = [held + 1 for _ in range(10)]
            eventually(lambda: load()["queued_ops"] == 11)
            assert (load()["live_bytes"], worker.status()["clients"]) == (x.nbytes, 1)
            table = [
                line.split() for line in invoke("status", worker.address, "--key", key).output.splitlines()
            ]
            assert table[0] == ["WORKER", "DEVICE", "CLIENTS", "QUEUED", "TENSORS", "MEMORY", "OPS/S"]
            assert table[1][:7] == [worker.address, "cpu:0", "1", "11", "1", "8.0", "MiB"]
            assert table[2][1:3] == ["cpu:1", "0"]
            gate.open()
            assert queued[-1].numpy()[0] == 2
            eventually(lambda: (held + 1).numpy()[0] == 2 and load()["ops_per_second"] > 0)
        eventually(lambda: worker.status()["clients"] == 0 and not worker.actors())
        assert load()["live_bytes"] == 0


def test_status_fails_if_any_worker_is_silent(workers, key):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        address = f"127.0.0.1:{mute.getsockname()[1]}"
        result = invoke("status", workers[0].address, address, "--key", key, "--timeout", 2)
    assert result.exit_code == 1 and "cpu:1" in result.output
    assert f"Error: cannot reach the worker at {address}: no answer for 2 s" in result.output


def test_status_watches_until_ctrl_c(workers, key):
    command = [*COMMAND, "status", workers[0].address, "--key", key, "--watch", "--json"]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as watcher:
        try:
            reports = [json.loads(watcher.stdout.readline()) for _ in range(2)]
        finally:
            watcher.send_signal(signal.SIGINT)
    assert watcher.returncode == 0 and [each[0]["address"] for each in reports] == [workers[0].address] * 2


def test_errors_are_one_line(workers, key):
    for arguments, message in [
        (["worker", "--key", key, "--listen", workers[0].address], "address already in use"),
        (["worker", "--key", key, "--listen", "7070"], "not an address"),
        (["worker", "--key", key, "--devices", "tpu:0"], "not a device name"),
        (["worker", "--key", "/no/such\x1b[2J"], "no key file"),
        (["status", workers[0].address, "--key", key, "--timeout", "nan"], "--timeout is a number from"),
        (["keygen", "/no/such/folder/key"], "No such file or directory"),
    ]:
        result = invoke(*arguments)
        assert result.exit_code == 1 and message in result.output
        assert result.output.startswith("Error: ") and result.output.rstrip("\n").isprintable()


def test_a_worker_listens_on_loopback_unless_told_otherwise():
    defaults = {option.name: option.default for option in main.get_command(None, "worker").params}
    assert defaults["listen"] == "127.0.0.1:7070"


@pytest.mark.skipif(not shutil.which("docker-compose"), reason="docker-compose is not installed")
def test_the_compose_file_is_valid():
    command = ["docker-compose", "--profile", "gpu", "config", "--format", "json"]
    services = json.loads(subprocess.run(command, cwd=ROOT, capture_output=True, check=True).stdout)[
        "services"
    ]
    assert services.keys() == {"keygen", "worker-0", "worker-1", "client", "gpu-worker", "gpu-client"}
    assert not any("ports" in service for service in services.values())


def test_the_compose_files_commands_run(tmp_path):
    output = run_isolated("tests.cluster.compose", tmp_path)
    assert "rows on /job:worker/replica:0/task:1/device:CPU:0" in output and "100 weights match" in output
