import importlib.util
import tempfile

import pytest

import actorflow as af
from tests.cluster.workers import run_isolated

HAS_RAY = importlib.util.find_spec("ray") is not None


@pytest.mark.skipif(not HAS_RAY, reason="Ray is not installed")
@pytest.mark.timeout(240)
def test_workers_on_two_nodes_survive_the_loss_of_one():
    with tempfile.TemporaryDirectory() as folder:  # Ray's socket paths must be short
        output = run_isolated("tests.cluster.two_ray_nodes", folder, seconds=220)
    assert [line for line in output.splitlines() if line.startswith("ok")] == [
        "ok placed",
        "ok replaced",
        "ok released",
    ]


@pytest.mark.skipif(HAS_RAY, reason="Ray is installed")
def test_a_missing_ray_is_named():
    with pytest.raises(af.errors.FailedPreconditionError, match=r"\.\[ray\]"):
        af.Cluster.on_ray(workers=1)
