"""Real worker daemons for tests."""

import contextlib
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from click.testing import CliRunner

from actorflow._cli import main
from tests.helpers import eventually

ROOT = Path(__file__).parents[2]
COMMAND = [sys.executable, "-W", "error", "-m", "actorflow"]
SKIPPED = 77


class Worker:
    """`actorflow worker` in a process of its own. `prelude` is Python that runs in it first."""

    def __init__(self, folder, key, *options, address="127.0.0.1:0", prelude="", prefix=()):
        self.key, self.address, self._log = str(key), address, folder / f"worker-{os.urandom(4).hex()}.log"
        program = f"{prelude}\nfrom actorflow._cli import main\nmain()"
        self._command = [*prefix, sys.executable, "-W", "error", "-c", program, "worker", *options]
        self.start()

    def start(self):
        with open(self._log, "w") as log:
            command = [*self._command, "--key", self.key, "--listen", self.address]
            self.process = subprocess.Popen(command, stdout=log, stderr=log, cwd="/")

    def wait(self):
        eventually(lambda: "serving" in self.log or self.process.poll() is not None, 60)
        assert self.process.poll() is None, self.log
        self.address = re.search(r"serving .* on (\S+)", self.log)[1]
        return self

    @property
    def log(self):
        return self._log.read_text()

    @property
    def endpoint(self):
        host, port = self.address.rsplit(":", 1)
        return host, int(port)

    def actors(self):
        return psutil.Process(self.process.pid).children()

    def status(self):
        result = CliRunner().invoke(main, ["status", self.address, "--key", self.key, "--json"])
        assert result.exit_code == 0, result.output
        return json.loads(result.output)[0]

    def stop(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        try:
            return self.wait()
        except BaseException:
            self.stop()
            raise

    def __exit__(self, *_):
        self.stop()


@contextlib.contextmanager
def running(*workers):
    with contextlib.ExitStack() as stack:
        for worker in workers:
            stack.callback(worker.stop)
        yield [worker.wait() for worker in workers]


def run_isolated(module, *arguments, seconds=110):
    """Run `module` with a network that has only loopback, and process ids that all end with it."""
    as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
    isolate = ["unshare", *as_root, "--net", "--pid", "--mount-proc", "--kill-child"]
    isolate += ["sh", "-c", 'ip link set lo up && "$@"', "sh"]
    try:
        subprocess.run([*isolate, "true"], check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("this machine does not allow network namespaces, or lacks `unshare` or `ip`")
    done = subprocess.run(
        [*isolate, sys.executable, "-m", module, *map(str, arguments)],
        cwd=ROOT,
        env=os.environ | {"RAY_USAGE_STATS_ENABLED": "0"},
        capture_output=True,
        text=True,
        timeout=seconds,
    )
    if done.returncode == SKIPPED:
        pytest.skip(done.stdout)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def require_isolation():
    """A module that changes routes or mounts, or starts Ray, refuses to run but under `run_isolated`."""
    if len(psutil.pids()) > 2 or [name for name, link in psutil.net_if_stats().items() if link.isup] != [
        "lo"
    ]:
        sys.exit("run this through its test")
