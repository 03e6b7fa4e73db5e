import pytest

import actorflow as af
from tests.gpu.cards import GPU_KINDS, machine_with


@pytest.fixture(scope="session")
def graph_sessions():
    sessions = {}
    yield sessions
    for session in sessions.values():
        session.close()


def pytest_generate_tests(metafunc):
    if "runs" in metafunc.fixturenames:
        needs_cpus = metafunc.definition.path.stem in ("test_devices", "test_options")  # they name devices
        metafunc.parametrize("runs", ["cpu"] if needs_cpus else ["cpu", *GPU_KINDS], indirect=True)


@pytest.fixture
def runs(request, graph_sessions):
    """A session with two CPUs, or a GPU before them, whose graph the tests that cannot harm it add to."""
    kind, cpus = request.param, ["cpu:0", "cpu:1"]
    if kind not in graph_sessions:
        with machine_with(kind):
            graph_sessions[kind] = af.Session(af.Graph(), devices=cpus if kind == "cpu" else ["gpu:0", *cpus])
    return graph_sessions[kind]


@pytest.fixture
def graph(runs):
    return runs.graph
