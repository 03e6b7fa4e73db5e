"""Workers, actors and clients that die, freeze, or only look as if they had."""

import ctypes
import os
import signal
import threading
import time

import numpy as np
import pytest

import actorflow as af
from actorflow.errors import UnavailableError
from tests.cluster.workers import Worker, run_isolated
from tests.helpers import MIB, eventually, first_line, is_gone, start_script


def hold_the_gil(seconds):
    return ctypes.PyDLL(None).usleep(int(seconds * 1e6))


@pytest.fixture
def victim(tmp_path, key):
    with Worker(tmp_path, key, "--devices", "cpu:0") as worker:
        yield worker


def test_a_killed_actor_is_named_and_replaced(remote, gate):
    here, there = remote.devices[0], remote.devices[2]
    resource = remote.resource(lambda: 5, device=there)
    remote.asarray(1, device=there).to_device(here).numpy()
    dependent, bystander = gate.hold(there).to_device(here) + 1, remote.asarray(3)
    eventually(gate.has_run)
    os.kill(there.pid, signal.SIGKILL)
    with pytest.raises(UnavailableError, match=r"task:1/device:CPU:0 was lost.*killed by SIGKILL"):
        dependent.numpy(timeout=20)
    assert int(af.kernel(lambda x, five: x * five).on(there)(bystander, resource).to_device(here)) == 15


def test_deaths_in_the_middle_of_transfers(remote):
    here, there = remote.devices[0], remote.devices[2]
    array = np.arange(MIB)
    for delay in (0, 0.003, 0.01):
        remote.start()
        moved = (remote.asarray(array, device=there) + 1).to_device(here)
        time.sleep(delay)
        pid = there.pid
        there.restart()
        try:
            np.testing.assert_array_equal(moved.numpy(timeout=20), array + 1)
        except UnavailableError as error:
            assert "was restarted" in str(error)
        eventually(lambda pid=pid: is_gone(pid))
    np.testing.assert_array_equal(remote.asarray(array, device=there).to_device(here).numpy(), array)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGSTOP])
def test_a_lost_worker_fails_only_its_tensors_and_comes_back(victim, workers, key, gate, number):
    timeout = 3 if number == signal.SIGSTOP else 60  # only a frozen worker takes that long to miss
    cluster = af.Cluster([victim.address, workers[1].address], key=key, timeout=timeout)
    whereabouts = af.kernel(os.getppid)
    with af.EagerSession(asynchronous=True, cluster=cluster) as session:
        doomed, safe = session.devices
        kept, bystander = session.asarray(1), session.asarray(2, device=safe)
        dependent = gate.hold(doomed).to_device(safe)
        eventually(gate.has_run)
        actor, began = doomed.pid, time.monotonic()
        victim.process.send_signal(number)
        with pytest.raises(UnavailableError, match=f"task:0/device:CPU:0 was lost.*{victim.address}"):
            dependent.numpy(timeout=20)
        assert time.monotonic() - began < 8
        with pytest.raises(UnavailableError):
            kept.numpy()
        assert int(bystander + 1) == 3 and int(whereabouts()) == workers[1].process.pid

        if number == signal.SIGSTOP:
            victim.process.send_signal(signal.SIGCONT)
        else:
            assert victim.process.wait(10) == (0 if number == signal.SIGTERM else -number)
            assert "Traceback" not in victim.log
            victim.start()
        eventually(lambda: is_gone(actor))
        eventually(lambda: int(whereabouts()) == victim.process.pid, 30)
        assert int(bystander.to_device(doomed) + 1) == 3


def test_a_stateless_graph_run_moves_elsewhere(tmp_path, workers, key):
    graph = af.Graph()
    x = graph.placeholder(af.float32, shape=(None,))
    y = x * graph.asarray(np.full(20_000, 3, np.float32))
    with Worker(tmp_path, key, "--devices", "cpu:0,cpu:1,cpu:2") as victim:
        cluster = af.Cluster([victim.address, workers[1].address], key=key)
        with af.Session(graph, cluster=cluster) as session:
            assert session.run(y, {x: [1]}).min() == 3 and session.devices[-1].pid is None
            victim.stop()
            for factor in range(4):
                assert session.run(y, {x: [factor]}).max() == 3 * factor


def test_a_worker_that_is_down_is_named(victim, key):
    victim.stop()
    with pytest.raises(
        UnavailableError, match=f"cannot reach the worker at {victim.address}: connection refused"
    ):
        af.EagerSession(cluster=af.Cluster([victim.address], key=key))


def test_holding_the_gil_is_no_death_on_either_side(workers, key):
    threads = threading.active_count()
    cluster = af.Cluster([worker.address for worker in workers], key=key, timeout=2)
    with af.EagerSession(asynchronous=True, cluster=cluster) as session:
        here, there = session.devices[0], session.devices[2]
        source = af.ones(4 * MIB, device=there)
        source.to_device(here).numpy()
        stuck = af.kernel(lambda: ctypes.PyDLL(None).sleep(5)).on(here)()
        assert not stuck.ready
        time.sleep(0.1)
        moved, uploaded = source.to_device(here), session.asarray(np.ones(4 * MIB))
        assert not moved.ready
        hold_the_gil(2.5)
        assert int(stuck) == 0 and float((moved + uploaded).min()) == 2
    eventually(lambda: threading.active_count() <= threads)


def test_a_killed_client_leaves_nothing(workers, key, gate):
    source = """
        import pathlib, sys, time
        import actorflow as af

        session = af.EagerSession(asynchronous=True, cluster=af.Cluster(sys.argv[1], key=sys.argv[2]))
        held = af.ones(1 << 20, device=session.devices[0])
        session.wait()
        stuck = af.kernel(lambda x, began: began.touch() or time.sleep(100))(held, pathlib.Path(sys.argv[3]))
        print(session.devices[0].pid, flush=True)
        time.sleep(100)
    """
    with start_script(source, workers[1].address, key, gate.folder / "gate") as client:
        try:
            actor = int(first_line(client))
            eventually(gate.has_run, 60)
            assert actor in [each.pid for each in workers[1].actors()]
        finally:
            client.kill()
    eventually(lambda: actor not in [each.pid for each in workers[1].actors()])  # not even as a zombie
    assert is_gone(actor)


def test_partitions(tmp_path, key):
    assert run_isolated("tests.cluster.partitions", tmp_path, key).split() == ["peers", "client"]
