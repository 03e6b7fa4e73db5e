import pytest

import actorflow as af
from tests.gpu.cards import GPU_KINDS, machine_with


@pytest.fixture(scope="session")
def graph_sessions():
    sessions = {}
    yield sessions
    for session in sessions.values():
        session.close()


@pytest.fixture(params=["cpu", *GPU_KINDS])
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
