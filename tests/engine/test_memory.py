import contextlib
import gc
import threading
import time

import numpy as np
import psutil
import pytest

import actorflow as af
from actorflow.errors import ResourceExhaustedError
from tests.helpers import MIB, SIZES, arena_bytes, eventually, run_script

Strategy = af.ResourceCleanupStrategy


def live(session):
    session.wait()
    statistics = session.statistics()
    return statistics.live_tensors, statistics.live_bytes


def test_frees_happen_in_the_background(fresh):
    x, y = af.ones(10), af.ones(MIB, dtype=af.uint8, device="cpu:1")
    view = y[1:]
    assert live(fresh) == (3, 80 + MIB)
    assert fresh.statistics().devices["cpu:0"].live_bytes == 80
    time.sleep(0.1)
    del x, y, view
    eventually(lambda: fresh.statistics().live_tensors == fresh.statistics().live_bytes == 0)


@pytest.mark.parametrize(
    ("strategy", "after_an_op"), [(Strategy.ON_SAFE_POINTS, 1), (Strategy.ON_SESSION_CLOSE, 3)]
)
def test_frees_wait_for_their_strategy(strategy, after_an_op):
    with af.EagerSession(devices=["cpu:0", "cpu:1"], resource_cleanup_strategy=strategy) as session:
        x, y = af.ones(10), af.ones(10, device="cpu:1")
        del x, y
        time.sleep(0.1)
        assert live(session)[0] == 2
        kept = af.ones(1)
        assert live(session)[0] == after_an_op and kept.numpy() == 1
    assert session.statistics().live_tensors == 0


def test_the_memory_limit_fails_ops_and_not_the_device():
    with af.EagerSession(memory_limit=10 * MIB) as session:
        x = af.ones(6 * MIB, dtype=af.uint8)
        for excess in (lambda: x + 1, lambda: session.asarray(np.ones(MIB)), lambda: af.kernel(np.ones)(MIB)):
            with pytest.raises(ResourceExhaustedError, match="memory limit"):
                excess()
        assert x.reshape(2, -1).T.max().numpy() == 1  # views cost nothing
        x = None
        assert af.ones(MIB).sum().numpy() == MIB


def test_an_absurd_allocation_is_an_error(session):
    with pytest.raises(MemoryError):
        (af.ones((1 << 20, 1)) + af.ones(1 << 20)).numpy()


@pytest.mark.parametrize("size", SIZES)
def test_inputs_and_outputs_alias_nothing(session, gate, size):
    gate.hold("cpu:0")
    array = np.ones(size, "f")
    x = session.asarray(array)
    y = x + array
    array[:] = 7
    gate.open()
    for tensor, value in ((x, 1), (y, 2)):
        fetched = tensor.numpy()
        fetched[:] = 9
        kept = tensor.numpy()
        tensor[0] = 5
        tensor += 1
        assert tensor.numpy()[0] == 6 and (kept == value).all() and (fetched == 9).all()


@pytest.mark.parametrize(
    "value",
    [
        np.array(["a"]),
        np.array([None]),
        np.zeros(1, "M8[s]"),
        np.zeros(1, "i,f"),
        np.ma.masked_equal([1, 2], 1),
        [np.ma.masked_equal([1, 2], 1)],
        [2**80],
    ],
)
def test_other_inputs_are_refused_at_submission(session, value):
    with pytest.raises(TypeError):
        session.asarray(value)


def test_idle_memory_returns_to_the_system(fresh):
    before = arena_bytes()
    (fresh.asarray(np.ones(8 * MIB)) + af.ones(8 * MIB)).numpy().sum()
    assert arena_bytes() > 60 * MIB
    eventually(lambda: arena_bytes() <= before + MIB)


def test_long_chains_leave_memory_flat(fresh):
    def chain(x):
        for _ in range(150_000):
            x = x + 1
        x.numpy()
        return x

    x = chain(af.zeros(4))
    actor = psutil.Process(fresh.devices[0].pid)
    before = [process.memory_info().rss for process in (psutil.Process(), actor)]
    x = chain(x)
    assert x.numpy()[0] == 300_000 and live(fresh)[0] == 1
    # The margin is for the queue, which may be full at one time and not at another.
    assert psutil.Process().memory_info().rss < before[0] + 30 * MIB
    assert actor.memory_info().rss < before[1] + 30 * MIB


def test_a_loop_of_views_keeps_no_history(fresh):
    base = x = af.arange(2000)
    for _ in range(1999):
        x = x[1:]
    x[0] = -1
    assert live(fresh)[0] < 20 and int(base[-1]) == -1


def test_a_small_copy_does_not_pin_its_source(fresh):
    kept = [af.ones(MIB)[:4].copy(), af.ones(MIB)[7], af.Variable(af.ones(MIB)[:4])]
    assert live(fresh)[0] == len(kept)
    before = arena_bytes()
    kept += [(af.ones(MIB) + 1)[:4].copy() for _ in range(20)]
    fresh.wait()
    assert arena_bytes() - before < 50 * MIB


def test_finalizers_in_cycles_and_threads(fresh):
    def work():
        for _ in range(150):
            cycle = [fresh.asarray(1.0) + 1]
            cycle.append(cycle)
            assert cycle[0].numpy() == 2

    threads = [threading.Thread(target=work) for _ in range(8)]
    thresholds = gc.get_threshold()
    gc.set_threshold(1)
    try:
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    finally:
        gc.set_threshold(*thresholds)
    gc.collect()
    assert live(fresh) == (0, 0)


def test_many_arrays_need_few_descriptors():
    output = run_script("""
        import resource, numpy as np, actorflow as af
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
        with af.EagerSession(asynchronous=True) as session:
            sizes = [4] * 9000 + [10_000] * 900 + [1_100_000] * 70
            tensors = [af.full(size, float(i)) for i, size in enumerate(sizes)]
            arrays = [tensor.numpy() for tensor in tensors]
        print(all(array[-1] == i for i, array in enumerate(arrays)))
    """)
    assert output == "True\n"


def test_abandoned_waits_small_views_and_errors_leave_nothing_behind(fresh, gate):
    large = af.kernel(lambda held: np.ones(MIB))(gate.hold("cpu:0"))
    for _ in range(30):
        with pytest.raises(TimeoutError):
            large.numpy(timeout=0.001)
    gate.open()
    table, rows = af.ones((1024, 1024)), []
    for index in range(30):
        rows.append(table[index])
        table[index, 0] = 2
        with pytest.raises(ValueError, match="negative"):
            (2 ** af.full(MIB, -1)).numpy()
    assert arena_bytes() < 100 * MIB and float(rows[3][0]) == 2


def test_the_arguments_of_kernels_count_against_the_queue(gate):
    with af.EagerSession(asynchronous=True, queue_limit=(1000, 100_000)) as session:
        gate.hold("cpu:0")
        results = []
        lengths = (af.kernel(len).on(session.devices[0])(bytes(10_000)) for _ in range(50))
        thread = threading.Thread(target=lambda: [results.append(length) for length in lengths])
        thread.start()
        time.sleep(0.2)
        accepted = len(results)
        gate.open()
        thread.join()
        assert accepted <= 10 and {int(length) for length in results} == {10_000}


def test_an_op_at_the_memory_limit_loses_none_of_the_frees_behind_it(gate):
    with af.EagerSession(asynchronous=True, memory_limit=9 * MIB) as session:
        x, old = (session.asarray(np.zeros(size * MIB, np.uint8)) for size in (2, 3))
        gate.hold("cpu:0")
        eventually(gate.has_run)
        y = x + 1
        del old
        z = session.asarray(np.zeros(3 * MIB, np.uint8))
        time.sleep(0.05)
        gate.open()
        with contextlib.suppress(ResourceExhaustedError):
            y.numpy()
        del x, y, z
        assert live(session) == (0, 0) and session.statistics().queued_ops == 0


def test_a_row_picked_by_a_computed_index_is_a_view(session):
    table = af.zeros((3, 2))
    index = af.argmax(session.asarray([1, 5, 2]))
    row = table[index]
    index += 1
    row[0] = 7
    table[:, af.asarray(1)][2] = 4
    table += 1
    assert (table.tolist(), row.tolist()) == ([[1, 1], [8, 1], [1, 5]], [8, 1])
