import json
import os
import subprocess
import sys

import pytest

from tests.cluster.workers import ROOT
from tests.helpers import MIB, SOAK_SECONDS


@pytest.mark.timeout(SOAK_SECONDS + 300)
def test_results_are_right_or_typed_errors_and_nothing_is_left():
    seconds, seed = SOAK_SECONDS or 8, os.environ.get("ACTORFLOW_SEED", "1")
    command = [sys.executable, "-W", "error", "-m", "tests.soak.chaos", str(seconds), seed]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-20_000:]
    counts = json.loads(done.stdout)
    print(counts)
    faults = sum(count for name, count in counts.items() if name.startswith("fault"))
    assert counts["right"] > faults >= (500 if seconds >= 600 else 1)
    assert counts["more objects"] < 20_000 and counts["more bytes"] < 16 * MIB
    assert counts["more resident"] < 256 * MIB  # malloc's reserves move by tens of megabytes either way
