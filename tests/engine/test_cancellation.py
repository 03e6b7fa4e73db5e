import ctypes
import os
import signal
import threading
import time

import pytest

import actorflow as af
from actorflow.errors import CancelledError, UnavailableError
from tests.helpers import eventually


def assert_cancelled(*tensors):
    for tensor in tensors:
        with pytest.raises(CancelledError):
            tensor.numpy(timeout=20)


def test_a_running_kernel_is_interrupted_with_its_dependents(session, gate, caplog):
    held = gate.hold("cpu:0")
    near, far = gate.mark("near", held), gate.mark("far", held.to_device("cpu:1"))
    unrelated = af.ones(1) + 1
    eventually(gate.has_run)
    assert held.cancel() and held.ready
    assert_cancelled(held, near, far, held + 1)
    assert unrelated.numpy(timeout=20) == 2
    assert not gate.has_run("near") and not gate.has_run("far") and not caplog.records


@pytest.mark.parametrize("device", ["cpu:0", "cpu:1"])
def test_what_only_a_cancelled_op_needed_never_starts(session, gate, device):
    gate.hold("cpu:0")
    eventually(gate.has_run)
    x = af.ones(4)
    kept = gate.mark("kept", x)
    gate.mark("for its effect", x)
    result = gate.mark("private", x).to_device(device) + kept
    time.sleep(0.05)
    result.cancel()
    time.sleep(0.2)
    gate.open()
    session.wait()
    assert_cancelled(result)
    assert gate.has_run("kept") and gate.has_run("for its effect") and not gate.has_run("private")


def test_cancelling_does_not_need_the_actor(fresh, gate):
    fresh.start()
    pid = fresh.devices[0].pid
    os.kill(pid, signal.SIGSTOP)
    try:
        x = af.ones(1)
        for step in range(100):
            x = gate.mark(f"step{step}", x)
        x.cancel()
        assert_cancelled(x)
    finally:
        os.kill(pid, signal.SIGCONT)
    fresh.wait()
    assert not list(gate.folder.iterdir())


def test_cancelling_a_ready_tensor_does_nothing(session):
    x = af.ones(1) + 1
    session.wait()
    assert not x.cancel() and x.numpy() == 2


def test_restart_ends_a_call_that_cannot_be_interrupted(fresh):
    stuck = af.kernel(lambda: sum(range(10**12))).on("cpu:0")()
    fresh.devices[0].restart()
    with pytest.raises(UnavailableError, match="restarted"):
        stuck.numpy()
    assert af.ones(1).numpy() == 1


def test_ops_behind_a_kernel_that_holds_the_gil_are_cancelled_in_time(session):
    variable = af.Variable(0)
    session.wait()
    af.kernel(lambda: ctypes.PyDLL(None).usleep(300_000)).on("cpu:0")()
    update = variable.assign_add(1)
    time.sleep(0.05)
    assert update.cancel() and int(variable) == 0


def test_ctrl_c_in_synchronous_mode_ends_the_kernel(gate):
    with af.EagerSession() as session:
        session.start()
        threading.Timer(0.1, signal.pthread_kill, (threading.get_ident(), signal.SIGINT)).start()
        with pytest.raises(KeyboardInterrupt):
            gate.hold("cpu:0")
        assert af.ones(1).numpy() == 1
