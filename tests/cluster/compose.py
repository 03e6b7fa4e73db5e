"""Runs the commands of docker-compose.yml word for word. Run by `run_isolated`.

Each service has a network of its own, as in Docker, and only the key's folder is moved.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import yaml

from tests.cluster.partitions import forward, machine
from tests.cluster.workers import ROOT, require_isolation
from tests.helpers import eventually


def main(folder):
    require_isolation()
    services = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
    key = re.search(r"ENV ACTORFLOW_KEY=(\S+)", (ROOT / "workers" / "Dockerfile").read_text())[1]
    os.environ["ACTORFLOW_KEY"] = key.replace("/keys", str(folder))
    os.environ["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    names = list(services["client"]["depends_on"])
    machines = {name: machine(number) for number, name in enumerate(names)}
    forward(True)
    (folder / "hosts").write_text("".join(f"10.0.{number}.2 {name}\n" for number, name in enumerate(names)))
    subprocess.run(["mount", "--no-mtab", "--bind", folder / "hosts", "/etc/hosts"], check=True)  # ours alone

    for _ in range(2):  # as on a second `up`
        subprocess.run(
            [word.replace("/keys", str(folder)) for word in services["keygen"]["command"]], check=True
        )
    workers = [subprocess.Popen([*machines[name], *services[name]["command"]]) for name in names]
    for name in names:
        check = [*machines[name], *services[name]["healthcheck"]["test"][1:]]
        eventually(lambda check=check: subprocess.run(check).returncode == 0, 60)
    subprocess.run(services["client"]["command"], check=True)
    for worker in workers:
        worker.terminate()
        assert worker.wait(10) == 0


if __name__ == "__main__":
    main(Path(sys.argv[1]))
