import pytest

import actorflow as af
from tests.gpu.cards import GPU_KINDS, machine_with


@pytest.fixture(params=GPU_KINDS)
def device(session):
    """Here only a GPU."""
    return session.devices[0]


@pytest.fixture
def simulated():
    """An asynchronous session on a simulated gpu:0 and on cpu:0, for one test to harm."""
    with machine_with("simulated"), af.EagerSession(asynchronous=True, devices=["gpu:0", "cpu:0"]) as session:
        yield session
