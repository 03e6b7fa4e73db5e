import json

import pytest

from tests.cluster.workers import ROOT
from tests.helpers import SOAK_SECONDS, run_script


@pytest.mark.timeout(900)
@pytest.mark.parametrize(("target", "count"), [("device_name", 5000), ("frames", 2000), ("graph_def", 400)])
def test_only_typed_errors_come_out(target, count):
    source = f"from tests.soak.fuzzers import main; main({target!r}, {count * (10 if SOAK_SECONDS else 1)})"
    report = json.loads(run_script(source, cwd=ROOT, seconds=800))
    print(report)
    assert not report["faults"] and report["outcomes"]["accepted"]
