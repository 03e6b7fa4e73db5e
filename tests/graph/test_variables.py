import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import actorflow as af
from actorflow import errors
from tests.graph.building import cond, fresh_name, op, out, same
from tests.helpers import eventually


def test_variables_start_by_themselves_and_persist(graph, runs):
    v = graph.variable(np.zeros(2, np.float32))
    derived = graph.variable(v + 5)
    step = v.assign_add(1)
    same(runs.run(derived), [5, 5], np.float32)
    for count in (1, 2):
        same(runs.run(step), [count] * 2, np.float32)
    same(runs.run(v.assign_sub([1, 2])), [1, 0], np.float32)
    same(runs.run(v.read() * 2), [2, 0], np.float32)
    runs.run(v.initializer)
    same(runs.run(v), [0, 0], np.float32)
    with pytest.raises(TypeError, match="cannot take"):
        graph.variable(0).assign_add(0.5)
    with pytest.raises(errors.InvalidArgumentError):
        v.assign(np.zeros(3))


def test_reads_come_before_the_updates_that_they_do_not_depend_on(graph, runs):
    a, b = graph.variable(1), graph.variable(2)
    update = a.assign(b)
    after = out(graph, "Identity", a, after=[update])
    assert runs.run([update, b.assign(a), a * 10, after]) == [2, 1, 10, 2]


def test_concurrent_updates_are_atomic_and_none_is_lost(graph, runs):
    a = graph.variable(0)
    with graph.device("cpu:1"):
        b = graph.variable(0)
    step = [a.assign(a + 1), b.assign_sub(1)]
    with ThreadPoolExecutor(5) as pool:
        seen = list(pool.map(lambda _: tuple(map(int, runs.run(step))), range(200)))
    assert sorted(seen) == [(count, -count) for count in range(1, 201)]


def test_a_run_that_fails_or_times_out_changes_nothing(graph, runs, caplog):
    v, seconds = graph.variable(1.0), graph.placeholder(af.float64, ())
    slow = af.kernel(lambda v, seconds: time.sleep(float(seconds)) or v)(v.assign_add(1), seconds)
    with pytest.raises(ValueError, match="negative"):
        runs.run(slow, {seconds: -1})
    with pytest.raises(errors.DeadlineExceededError):
        runs.run(slow, {seconds: 60}, af.RunOptions(timeout_in_ms=30))
    assert runs.run(slow, {seconds: 0}) == 2
    assert not caplog.records


def test_an_update_on_a_branch_happens_only_there(graph, runs):
    v, flag = graph.variable(0), graph.placeholder(af.bool, ())
    step = cond(graph, flag, graph.asarray(5), lambda x: v.assign_add(x), lambda x: -x)
    assert [runs.run(step, {flag: value}) for value in (False, True, False, True)] == [-5, 5, -5, 10]


def test_tensorflows_variables_wait_for_their_initializers(graph, runs):
    handle = out(graph, "VarHandleOp", dtype=af.int32, shape=(3,), shared_name=fresh_name())
    read, is_set = (
        out(graph, "ReadVariableOp", handle, dtype=af.int32),
        out(graph, "VarIsInitializedOp", handle),
    )
    assert read.shape == (3,) and not runs.run(is_set)
    with pytest.raises(errors.FailedPreconditionError, match="has no value"):
        runs.run(read)
    runs.run(op(graph, "AssignVariableOp", handle, (8, -7, 3)))
    runs.run(op(graph, "ResourceScatterAdd", handle, (2, 2), (1, 1)))
    runs.run(op(graph, "ResourceScatterDiv", handle, (1,), 2))
    runs.run(op(graph, "ResourceStridedSliceAssign", handle, (0,), (1,), (1,), (9,)))
    same(runs.run(read), [9, -3, 5], np.int32)
    same(runs.run(out(graph, "ResourceGather", handle, (2, 0), dtype=af.int32)), [5, 9], np.int32)
    with pytest.raises(errors.InvalidArgumentError, match=r"\[0, 3\)"):
        runs.run(op(graph, "ResourceScatterUpdate", handle, (-1,), (0,)))
    runs.run(op(graph, "DestroyResourceOp", handle))
    assert not runs.run(is_set)


def test_a_count_stops_at_its_limit_and_an_open_shape_may_change(graph, runs):
    count = out(graph, "CountUpTo", graph.variable(0), limit=2)
    assert [runs.run(count), runs.run(count)] == [0, 1]
    with pytest.raises(errors.OutOfRangeError):
        runs.run(count)
    ref = out(graph, "VariableV2", dtype=af.int32, shape=None)
    runs.run(op(graph, "Assign", ref, (1, 2)))
    with pytest.raises(errors.InvalidArgumentError, match="shape"):
        runs.run(op(graph, "Assign", ref, (1, 2, 3)))
    same(runs.run(op(graph, "Assign", ref, (1, 2, 3), validate_shape=False)), [1, 2, 3], np.int32)


def test_checkpoints_and_restarts(tmp_path):
    graph = af.Graph()
    big, small = graph.variable(np.zeros(300_000), "layer/file"), graph.variable(1, "count")
    step, path = [big.assign_add(1), small.assign_add(1)], tmp_path / "state"
    with af.Session(graph) as session:
        session.run(step)
        session.save_variables(path)
        assert [entry.name for entry in tmp_path.iterdir()] == ["state"]
        with np.load(path, allow_pickle=False) as saved:
            assert (saved["count"], saved["layer/file"].sum()) == (2, 300_000)
        for _ in range(20):
            session.run(step)
        eventually(lambda: session.statistics().live_bytes < 2_500_000)

        session.devices[0].restart()
        for use in (
            lambda: session.run(small),
            lambda: session.run(step),
            lambda: session.save_variables(path),
        ):
            with pytest.raises(errors.UnavailableError):
                use()
        assert session.run(small.assign(7)) == 7

        other = tmp_path / "other.npz"
        for arrays, kind in (
            ({"count": 3}, errors.NotFoundError),
            ({"count": 3, "layer/file": np.zeros(2)}, errors.InvalidArgumentError),
            ({"count": np.array(3, object), "layer/file": np.zeros(300_000)}, errors.InvalidArgumentError),
        ):
            np.savez(other, **arrays)
            with pytest.raises(kind):
                session.restore_variables(other)
        other.write_bytes(path.read_bytes()[:1000])
        with pytest.raises(errors.DataLossError):
            session.restore_variables(other)
        assert session.run(small) == 7
        session.restore_variables(path)
        assert session.run([small, big.sum()]) == [2, 300_000]
