"""The package as a user meets it."""

import re
import subprocess
import sys
from pathlib import Path

import actorflow as af

ROOT = Path(__file__).parent.parent


def test_the_quickstart_is_the_readmes_example_and_runs():
    quickstart = ROOT / "examples" / "quickstart.py"
    example = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    assert example == quickstart.read_text()
    output = subprocess.run([sys.executable, quickstart], capture_output=True, text=True, check=True).stdout
    assert "20000 scores match" in output


def test_the_public_classes_are_these():
    classes = {name for name in dir(af) if name[0].isupper()}
    assert classes == {
        "Cluster",
        "ConfigProto",
        "Device",
        "DevicePlacementPolicy",
        "EagerSession",
        "Graph",
        "GraphDef",
        "Operation",
        "OperationBuilder",
        "QueueLimit",
        "Resource",
        "ResourceCleanupStrategy",
        "Run",
        "RunMetadata",
        "RunOptions",
        "Runner",
        "Session",
        "Statistics",
        "Tensor",
        "Variable",
    }
    assert all(isinstance(getattr(af, name), type) for name in classes)
