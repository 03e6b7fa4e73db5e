import pytest

import actorflow as af


@pytest.fixture(scope="session")
def shared_graph_session():
    graph = af.Graph()
    session = af.Session(graph, devices=["cpu:0", "cpu:1"])
    yield session
    session.close()


@pytest.fixture
def runs(shared_graph_session):
    """A session with two devices, whose graph the tests that cannot harm it add to."""
    return shared_graph_session


@pytest.fixture
def graph(runs):
    return runs.graph
