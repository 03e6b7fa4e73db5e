import pytest

import actorflow as af
from tests.helpers import Gate


@pytest.fixture(scope="session")
def shared_session():
    session = af.EagerSession(asynchronous=True, devices=["cpu:0", "cpu:1"])
    yield session
    session.close()


@pytest.fixture
def session(shared_session):
    """An asynchronous session with two devices, shared by the tests that cannot harm it."""
    with shared_session.as_default():
        yield shared_session


@pytest.fixture
def device(session):
    return session.devices[0]


@pytest.fixture
def fresh():
    """An asynchronous session with two devices, for one test to harm."""
    with af.EagerSession(asynchronous=True, devices=["cpu:0", "cpu:1"]) as session:
        yield session


@pytest.fixture
def gate(tmp_path):
    gate = Gate(tmp_path)
    yield gate
    gate.open()
