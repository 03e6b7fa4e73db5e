"""The short examples, run as their readers run them."""

import json
import subprocess
import sys
from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples"


def output_of(name, folder):
    command = [sys.executable, "-W", "error", EXAMPLES / name]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=100)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_the_forest_on_a_device_knows_its_digits(tmp_path):
    assert int(output_of("sklearn_resource.py", tmp_path).partition("%")[0]) > 90


def test_the_frozen_graph_classifies_and_leaves_a_timeline(tmp_path):
    assert "The classes are [0 1]" in output_of("frozen_graph.py", tmp_path)
    events = json.loads((tmp_path / "frozen_graph.json").read_text())["traceEvents"]
    assert {"logits", "chances"} <= {event["name"] for event in events}
