import os
import signal
import sys
import time

import numpy as np
import pytest

import actorflow as af
from actorflow import errors
from tests.helpers import eventually


@af.kernel(shape=2, dtype=float)
def broken():
    raise KeyError("no such row")


def test_each_status_code_has_an_error():
    kinds = [getattr(errors, name) for name in errors.__all__ if name != "ActorflowError"]
    assert sorted(kind.code for kind in kinds) == list(range(1, 17))


@pytest.mark.parametrize("name", errors.__all__)
def test_each_error_crosses_the_wire(session, name):
    def fail():
        raise getattr(af.errors, name)("the cause")

    with pytest.raises(getattr(errors, name), match="the cause"):
        af.kernel(fail)().numpy()


def test_a_failure_reaches_exactly_its_dependents(session):
    bad, good = broken.on("cpu:0")(), af.ones(2)
    for dependent in (bad, good + bad, bad.to_device("cpu:1") * 2):
        with pytest.raises(KeyError, match="no such row") as caught:
            dependent.numpy()
        assert "broken on cpu:0" in caught.value.__notes__[0]
        assert 'raise KeyError("no such row")' in caught.value.__notes__[0]
    assert (good + 1).tolist() == [2, 2]


def test_synchronous_errors_raise_at_their_line_and_lose_nothing():
    with af.EagerSession():
        with pytest.raises(KeyError):
            broken()
        x = af.arange(3)
        with pytest.raises(IndexError, match="7"):
            x[af.asarray([0, 7])] = 5
        assert x.tolist() == [0, 1, 2]


def test_errors_that_follow_an_unknown_spec_land_on_the_tensor(session):
    unknown = af.kernel(lambda: np.ones(3))()
    wrong = unknown + af.ones(4)
    with pytest.raises(errors.InvalidArgumentError, match=r"add\(float64\[3\], float64\[4\]\)"):
        wrong.numpy()
    assert (unknown + 1).shape == (3,)


def test_a_failure_that_nobody_reads_is_logged_once(session, caplog):
    broken.on("cpu:0")().to_device("cpu:1") + 1
    eventually(lambda: caplog.records)
    session.wait()
    assert len(caplog.records) == 1
    assert "broken failed on cpu:0" in caplog.text and "no such row" in caplog.text


def test_a_failure_that_is_read_elsewhere_is_not_logged(session, caplog, gate):
    gate.hold(session.devices[1])
    moved = broken.on("cpu:0")().to_device("cpu:1") + 1
    time.sleep(0.1)
    gate.open()
    with pytest.raises(KeyError):
        moved.numpy()
    del moved
    session.wait()
    assert not caplog.records


def test_a_failure_still_unread_at_close_is_logged(caplog):
    with af.EagerSession(asynchronous=True):
        kept = broken()
    assert kept.ready and len(caplog.records) == 1


def test_a_dead_actor_fails_its_tensors_and_comes_back(fresh, gate):
    old, survivor = af.ones(4), af.ones(4, device="cpu:1")
    waiting = survivor + gate.hold("cpu:0")
    eventually(gate.has_run)
    pid = fresh.devices[0].pid
    os.kill(pid, signal.SIGKILL)
    for lost in (waiting, old, old + 1, survivor + old):
        with pytest.raises(errors.UnavailableError, match=r"cpu:0.*SIGKILL"):
            lost.numpy(timeout=30)
    assert (af.ones(4) + survivor).tolist() == [2] * 4
    assert fresh.devices[0].pid not in (pid, None)


def test_deaths_during_transfers_give_no_wrong_value(fresh):
    array = np.arange(1 << 20, dtype="f")
    for round_ in range(6):
        fresh.start()
        moved = [(fresh.asarray(array) + 1).to_device("cpu:1") for _ in range(6)]
        fresh._engine.flush()
        time.sleep(round_ * 0.001)
        victim = fresh.devices[round_ % 2]
        os.kill(pid := victim.pid, signal.SIGKILL)
        for tensor in moved:
            try:
                np.testing.assert_array_equal(tensor.numpy(timeout=30), array + 1)
            except errors.UnavailableError as error:
                assert "SIGKILL" in str(error)
        eventually(lambda victim=victim, pid=pid: victim.pid not in (pid, None))


def test_an_actor_that_cannot_start_is_an_error(monkeypatch):
    monkeypatch.setattr(sys, "executable", "/bin/false")
    with af.EagerSession() as session, pytest.raises(errors.UnavailableError, match="status 1"):
        session.start()
