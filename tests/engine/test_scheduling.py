import logging
import threading
import time

import numpy as np
import pytest

import actorflow as af
from actorflow.errors import DeadlineExceededError, InvalidArgumentError
from tests.helpers import MIB, SIZES, eventually

Policy = af.DevicePlacementPolicy


def test_an_op_runs_where_its_first_tensor_lives(session):
    first, second = (af.ones(2, device=device) for device in session.devices)
    assert ((first + second).device, (second + first).device) == session.devices
    assert (np.ones(2) + second).device == second.device


@pytest.mark.parametrize("size", SIZES)
def test_tensors_move_between_devices(session, size):
    array = np.arange(2 * size, dtype="f").reshape(2, size)
    x = session.asarray(array)
    for view, expected in ((x, array), (x.T, array.T), (x[1, 3:], array[1, 3:]), (x[:, ::2], array[:, ::2])):
        np.testing.assert_array_equal((view.to_device("cpu:1") + 1).to_device("cpu:0").numpy(), expected + 1)


@pytest.mark.parametrize(
    ("policy", "copied"),
    [
        (Policy.EXPLICIT, []),
        (Policy.WARN, ["int32", "int64"]),
        (Policy.SILENT, ["int32", "int64"]),
        (Policy.SILENT_FOR_INT32, ["int32"]),
    ],
)
def test_placement_policies(policy, copied, caplog):
    with af.EagerSession(devices=["cpu:0", "cpu:1"], device_placement_policy=policy):
        for dtype in ("int32", "int64"):
            here, there = af.ones(2, dtype=dtype), af.ones(2, dtype=dtype, device="cpu:1")
            if dtype in copied:
                assert (here + there).tolist() == [2, 2]
            else:
                with pytest.raises(InvalidArgumentError, match=r"add.*cpu:0.*cpu:1.*to_device"):
                    here + there
            assert (here + there.to_device("cpu:0")).tolist() == [2, 2]
    assert len(caplog.records) == (2 if policy is Policy.WARN else 0)


def test_an_op_that_waits_for_another_device_holds_up_nothing_else(session, gate):
    local = af.full(4, 2.0)
    waiting = local * gate.hold(session.devices[1]) + 1
    del local  # its free passes the op that needs it
    assert (af.ones(2) + 1).numpy(timeout=20).tolist() == [2, 2]
    assert not waiting.ready
    gate.open()
    assert waiting.tolist() == [3] * 4


def test_devices_that_wait_for_each_other_do_not_deadlock(session):
    left, right = af.ones(100_000), af.ones(100_000, device="cpu:1")
    for _ in range(40):
        left, right = (left + right) / 2, (right + left) / 2
    assert left.numpy(timeout=60).sum() == right.numpy(timeout=60).sum() == 100_000


def test_a_ready_tensor_is_fetched_past_a_running_kernel(session, gate):
    ready = af.ones(3) + 1
    held = gate.hold(session.devices[0])
    eventually(gate.has_run)
    assert ready.numpy(timeout=20).tolist() == [2, 2, 2]
    assert ready.ready and not held.ready


def test_a_timeout_cancels_nothing(session, gate):
    held = gate.hold(session.devices[0])
    with pytest.raises(DeadlineExceededError) as caught:
        held.numpy(timeout=0.02)
    assert isinstance(caught.value, TimeoutError)
    gate.open()
    assert held.tolist() == [1] * 4


def test_a_kernel_without_tensors_goes_to_the_idlest_device(session, gate):
    session.wait()
    gate.hold(session.devices[0])
    assert af.kernel(lambda: 1)().device == session.devices[1]


def test_bad_calls_raise_at_their_line_and_leave_the_session_usable(session):
    x = af.ones((2, 3), dtype=af.int8)
    with pytest.raises(InvalidArgumentError, match=r"add\(int8\[2, 3\], float64\[4\]\)"):
        x + af.ones(4)
    assert (x + 100).tolist() == [[101] * 3] * 2
    with pytest.raises(OverflowError, match="1000"):
        x + 1000


def test_a_full_queue_blocks_the_submitter(gate):
    with af.EagerSession(asynchronous=True, queue_limit=10) as session:
        x = gate.hold(session.devices[0])
        results = []
        thread = threading.Thread(target=lambda: results.extend(x + i for i in range(50)))
        thread.start()
        eventually(lambda: len(results) == 9)
        time.sleep(0.05)
        assert session.statistics().queued_ops == 10
        gate.open()
        thread.join()
        assert [int(result[0]) for result in results] == list(range(1, 51))


@pytest.mark.parametrize("busy", ["cpu:0", "cpu:1"])
def test_waiting_inputs_are_bounded_in_bytes(gate, busy):
    with af.EagerSession(
        asynchronous=True, devices=["cpu:0", "cpu:1"], queue_limit=(1000, 4 * MIB)
    ) as session:
        session.start()
        held = gate.hold(busy).to_device("cpu:0")[0]
        sums = []

        def produce():
            for _ in range(40):
                sums.append((held * np.ones(MIB // 8)).sum())
                time.sleep(0.003)

        thread = threading.Thread(target=produce)
        thread.start()
        time.sleep(0.4)
        accepted = len(sums)
        gate.open()
        thread.join()
        assert accepted < 20 and {float(total) for total in sums} == {MIB // 8}


def test_many_threads_share_a_session(session, caplog):
    results = {}

    def work(number):
        x = af.zeros(4, device=session.devices[number % 2])
        for step in range(300):
            x = x + number
            if step % 10 == 0:
                assert x.numpy()[0] == number * (step + 1)
        results[number] = af.kernel(lambda x: time.sleep(0.002) or x)(x).numpy()[0]

    threads = [threading.Thread(target=work, args=(number,)) for number in range(8)]
    with caplog.at_level(logging.WARNING):
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    assert results == {number: 300 * number for number in range(8)}


def test_a_promoted_op_passes_the_queue(session, gate):
    gate.hold(session.devices[0])
    eventually(gate.has_run)
    stamp = af.kernel(lambda x: time.monotonic_ns())
    first, second = stamp(af.ones(1)), stamp(af.ones(1) + 1)
    session._engine.promote(second._value, 1)
    session._engine.flush()
    time.sleep(0.1)
    gate.open()
    assert int(second) < int(first)
