import pytest

import actorflow as af
from tests.gpu.cards import GPU_KINDS, GPU_ROUNDING, machine_with
from tests.helpers import Gate
from tests.ops import harness


@pytest.fixture(scope="session")
def shared_session():
    session = af.EagerSession(asynchronous=True, devices=["cpu:0", "cpu:1"])
    yield session
    session.close()


@pytest.fixture(scope="session")
def shared_sessions(shared_session):
    """By the kind of their first device. The others are added as tests need them."""
    sessions = {"cpu": shared_session}
    yield sessions
    for session in sessions.values():
        session.close()


@pytest.fixture
def device_kind(request):
    """What the test's `device` is. It is "cpu" for a test that takes none."""
    kind = request.node.callspec.params["device"] if "device" in request.fixturenames else "cpu"
    return kind if kind in GPU_KINDS else "cpu"  # a test may have a parameter of its own by that name


@pytest.fixture
def session(shared_sessions, device_kind):
    """An asynchronous session with two devices, shared by the tests that cannot harm it."""
    if device_kind not in shared_sessions:
        with machine_with(device_kind):
            shared_sessions[device_kind] = af.EagerSession(asynchronous=True, devices=["gpu:0", "cpu:0"])
    with shared_sessions[device_kind].as_default():
        yield shared_sessions[device_kind]


@pytest.fixture(params=["cpu", *GPU_KINDS])
def device(session, device_kind, monkeypatch):
    """The first device of `session`: a CPU, a simulated GPU, and a real one if there is one."""
    if device_kind != "cpu":
        monkeypatch.setattr(harness, "ROUNDING", GPU_ROUNDING)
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
