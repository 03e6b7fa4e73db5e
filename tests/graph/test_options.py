import asyncio
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import actorflow as af
from actorflow import errors
from actorflow._graph import dumps
from tests.graph.building import counting_loop, fresh_name, import_text, op, out, same
from tests.helpers import eventually


def watching(folder, name, slot, *probes, **fields):
    watch = {"node_name": name, "output_slot": slot, "debug_ops": probes, "debug_urls": [f"file://{folder}"]}
    return af.RunOptions(debug_options={"debug_tensor_watch_opts": [watch | fields]})


def test_a_trace_times_each_node(graph, runs):
    x = graph.placeholder(af.float32, (3,))
    slow = af.kernel(lambda x: time.sleep(0.02) or x)(x)
    y = out(graph, "Identity", slow.astype(af.float32))
    metadata, began = af.RunMetadata(), time.time()
    runs.run(y, {x: [1, 2, 3]}, af.RunOptions(trace_level=af.RunOptions.FULL_TRACE), metadata)
    records = {
        record.node_name: record for stats in metadata.step_stats.dev_stats for record in stats.node_stats
    }
    record = records[slow.op.name]
    assert began * 1e6 < record.all_start_micros < time.time() * 1e6 - record.all_end_rel_micros
    assert record.all_end_rel_micros >= 20_000
    assert record.timeline_label == f"{slow.op.name} = call({x.op.name})"
    assert record.output[0].tensor_description.allocation_description.requested_bytes == 12
    assert records[y.op.name].all_end_rel_nanos == 0
    runs.run(y, {x: [1, 2, 3]}, None, metadata)
    assert metadata == af.RunMetadata()


def test_a_timeout_stops_an_endless_loop_and_what_is_queued(graph, runs, gate):
    name = import_text(graph, counting_loop(step=0))
    feeds, options = {name("limit"): 1, name("scale"): 0}, af.RunOptions(timeout_in_ms=50)
    with graph.device("cpu:0"):
        total = graph.tensor(name("total")) + 0
        marked = gate.mark("queued", graph.asarray(1.0))
    with ThreadPoolExecutor(1) as pool:
        endless = pool.submit(runs.run, total, feeds, af.RunOptions(timeout_in_ms=400))
        eventually(lambda: runs.statistics().queued_ops)
        with pytest.raises(TimeoutError, match=r"0\.05 s"):
            runs.run(marked, None, options)
        with pytest.raises(errors.DeadlineExceededError):
            endless.result()
    assert runs.run(total, feeds | {name("limit"): 0}) == 0
    assert not gate.has_run("queued")


@pytest.mark.parametrize("awaited", [False, True])
def test_a_timeout_covers_all_that_a_run_waits_for(gate, awaited):
    graph = af.Graph()
    x = graph.placeholder(af.float64)
    with graph.as_default():
        total, slow = x.sum(), graph.variable(gate.hold("cpu:0"))
    options = af.RunOptions(timeout_in_ms=30)
    with (
        af.Session(graph) as runs,
        af.EagerSession(asynchronous=True) as eager,
        ThreadPoolExecutor(1) as pool,
    ):

        def times_out(fetch, feed, text):
            arguments = fetch, {x: feed}, options
            with pytest.raises(errors.DeadlineExceededError, match=text):
                asyncio.run(runs.run_async(*arguments)) if awaited else runs.run(*arguments)

        pool.submit(runs.run, slow)
        try:
            eventually(gate.has_run)
            times_out(slow + 1, 0, "being initialized")
            times_out(total, gate.hold(eager.devices[0]), "timed out")
            runs._eager._engine.lanes[0].limit = af.QueueLimit(bytes=3_000_000)
            times_out(total, np.ones(360_000), "cancelled")
            times_out(total, np.ones(360_000), "was full")
            times_out(total, np.ones(50_000), "was full")
        finally:
            gate.open()
        assert runs.run(total, {x: np.ones(360_000)}) == 360_000


def test_thread_pools_and_the_sessions_timeout():
    graph = af.Graph()
    x = graph.placeholder(af.float64, ())

    def where(seconds):
        time.sleep(float(seconds))
        return np.array([os.getpid(), threading.current_thread().name.startswith("second")])

    pure, impure = af.kernel(where, pure=True)(x), af.kernel(where)(x)
    config = af.ConfigProto(session_inter_op_thread_pool=[{"num_threads": 1}, {"global_name": "second"}])
    with af.Session(graph, config) as session:

        def run(fetch, pool, **more):
            return session.run(fetch, {x: 0}, af.RunOptions(inter_op_thread_pool=pool, **more)).tolist()

        assert run(pure, -1) == [os.getpid(), 0] and session.devices[0].pid is None
        assert run(pure, 1) == [session.devices[0].pid, 1]
        assert (
            run(pure, 0)
            == run(impure, -1)
            == run(pure, -1, timeout_in_ms=9000)
            == [session.devices[0].pid, 0]
        )
        for pool in (2, -2):
            with pytest.raises(errors.InvalidArgumentError, match="inter_op_thread_pool"):
                run(pure, pool)
    with af.Session(graph, af.ConfigProto(inter_op_parallelism_threads=-1)) as session:
        assert session.run(pure, {x: 0})[0] == os.getpid()
    with af.Session(graph, af.ConfigProto(operation_timeout_in_ms=20)) as session:
        with pytest.raises(errors.DeadlineExceededError):
            session.run(pure, {x: 60})
        assert session.run(pure, {x: 0.03}, af.RunOptions(timeout_in_ms=20_000))[1] == 0


def test_partition_graphs_have_their_sends_and_receives(graph, runs):
    x = graph.placeholder(af.float32, ())
    near = out(graph, "Neg", x, device="cpu:0")
    far = af.kernel(abs).on("cpu:1")(near)
    run = runs.runner().feed(x, 2).fetch(far).set_options(af.RunOptions(output_partition_graphs=True))
    first, second = run.run_and_fetch_metadata().metadata.partition_graphs
    assert [node.op for node in first.node] == ["_Arg", "Neg", "_Send"]
    assert [node.op for node in second.node] == ["_Recv", "call", "_Retval"]
    assert first.node[2].attr["tensor_name"] == second.node[0].attr["tensor_name"]
    assert second.node[1].input == [second.node[0].name]
    assert {node.device for node in second.node} == {runs.devices[-1].name}


def test_the_memory_limit_counts_intermediates_and_the_error_can_list_them():
    graph = af.Graph()
    x, rows = graph.placeholder(af.float64, (None,)), graph.placeholder(af.float64, (None, 1))
    kept = af.cumulative_sum(x)
    total = af.sort(kept * rows).sum() + kept.sum()
    chain = x
    for _ in range(20):
        chain = af.cumulative_sum(chain * 0)
    options = af.RunOptions(report_tensor_allocations_upon_oom=True)
    with af.Session(graph, memory_limit=4_000_000) as session:
        feeds = {x: np.ones(100_000), rows: np.ones((50, 1))}
        with pytest.raises(errors.ResourceExhaustedError, match="memory limit") as plain:
            session.run(total, feeds)
        assert "largest first" not in str(plain.value)
        with pytest.raises(MemoryError, match=r"800,000 bytes: float64\[100000\] from 'cumulative_sum'"):
            session.run(total, feeds, options)
        with pytest.raises(MemoryError, match="largest first"):
            session.run(kept, {x: np.ones(600_000)}, options)
        assert session.run(chain.sum(), feeds) == 0
        session.run(graph.variable(np.zeros(350_000)).sum())
        with pytest.raises(MemoryError, match=r"first:\n  2,800,000 bytes"):
            session.run(chain.sum(), feeds, options)


def test_watches_dump_tensors(graph, runs, tmp_path):
    x = graph.placeholder(af.float32, (4,))
    y = out(graph, "Identity", x / x * x, name=f"{fresh_name()}/../../y")
    feeds = {x: [0, -1, 3, 1]}
    options = watching(tmp_path, y.op.name, 0, "DebugIdentity", "DebugNanCount", "DebugNumericSummary")
    for _ in range(2):
        runs.run(y + 1, feeds, options)
    dumps = [np.load(path) for path in sorted(tmp_path.iterdir())]
    assert len(dumps) == 6
    same(dumps[0], [np.nan, -1, 3, 1], np.float32)
    same(dumps[2], [1])
    same(dumps[4], [1, 4, 1, 0, 1, 0, 2, 0, -1, 3, 1, 8 / 3, 1, 1, 4])


@pytest.mark.parametrize("device", ["cpu:0", "cpu:1"])
@pytest.mark.parametrize("awaited", [False, True])
def test_watches_dump_what_a_failed_run_computed(graph, runs, tmp_path, device, awaited):
    x, count = graph.placeholder(af.float32, (None,)), graph.variable(0)
    ratio = out(graph, "RealDiv", x, x, device="cpu:0")
    checked = out(graph, "CheckNumerics", ratio, message="ratio", device=device)
    step = count.assign_add(checked.sum().astype(af.int64))
    arguments = step, {x: np.arange(50_000)}, watching(tmp_path, ratio.op.name, 0, "DebugIdentity")
    with pytest.raises(errors.InvalidArgumentError, match="found NaN"):
        asyncio.run(runs.run_async(*arguments)) if awaited else runs.run(*arguments)
    (path,) = tmp_path.iterdir()
    same(np.load(path), [np.nan] + [1] * 49_999, np.float32)
    assert runs.run(count) == 0


def test_options_are_read_anew_when_they_change(graph, runs):
    y, options, metadata = op(graph, "Neg", 1), af.RunOptions(), af.RunMetadata()
    for level in (0, 1, 0):
        options.trace_level = level
        runs.run(y, None, options, metadata)
        assert metadata.HasField("step_stats") == bool(level)


def test_watches_see_every_round_of_a_loop_within_a_limit(graph, runs, tmp_path, monkeypatch):
    name = import_text(graph, counting_loop())
    total, feeds = name("total"), {name("limit"): 3, name("scale"): 2}
    runs.run(total, feeds, watching(tmp_path / "one", name("sum/add"), 0, "DebugIdentity"))
    assert [np.load(path) for path in sorted((tmp_path / "one").iterdir())] == [4, 8, 12]
    everything = watching(tmp_path / "all", "*", -1, "DebugIdentity")
    everything.debug_options.reset_disk_byte_usage = True
    runs.run(total, feeds, everything)
    count = len(list((tmp_path / "all").iterdir()))
    assert count > 30
    monkeypatch.setattr(dumps, "MAX_WATCHED_BYTES", 4096 * count)
    runs.run(total, feeds, everything)
    everything.debug_options.reset_disk_byte_usage = False
    with pytest.raises(errors.ResourceExhaustedError, match="reset_disk_byte_usage"):
        runs.run(total, feeds, everything)


def test_options_that_cannot_be_honoured_are_refused(graph, runs, tmp_path):
    y = op(graph, "Neg", 1)
    for options, kind, text in (
        (watching(tmp_path, y.name, 0, "DebugMagic"), errors.FailedPreconditionError, "DebugMagic"),
        (watching(tmp_path, "*", 0, "DebugIdentity"), errors.FailedPreconditionError, "go together"),
        (watching(tmp_path, y.name, 1, "DebugIdentity"), errors.FailedPreconditionError, "no tensor"),
        (
            watching("", y.name, 0, "DebugIdentity", debug_urls=["memcbk://x"]),
            errors.UnimplementedError,
            "memcbk",
        ),
        (af.RunOptions(experimental={"collective_graph_key": 1}), errors.UnimplementedError, "collective"),
        (af.RunOptions(trace_level=9), errors.InvalidArgumentError, "trace_level"),
        (b"\xff", errors.InvalidArgumentError, "RunOptions"),
    ):
        with pytest.raises(kind, match=text):
            runs.run(y, None, options)
    tolerant = watching(tmp_path, y.name, 0, "DebugMagic", tolerate_debug_op_creation_failures=True)
    assert runs.run(y, None, tolerant) == -1 and not list(tmp_path.iterdir())
    with pytest.raises(TypeError, match="run_metadata"):
        runs.run(y, None, None, {})


def test_a_run_of_higher_priority_passes_the_queue(graph, runs, gate):
    x = graph.placeholder(af.int64, ())
    with graph.device("cpu:0"):
        blocker, stamp = gate.hold("cpu:0"), af.kernel(lambda x: time.monotonic_ns())(x)
    with ThreadPoolExecutor(6) as pool:
        pool.submit(runs.run, blocker)
        eventually(gate.has_run)
        stamps = {}
        for priority in (-7, -1, 0, 1, 5):
            queued = runs.statistics().queued_ops
            options = af.RunOptions(experimental={"run_handler_pool_options": {"priority": priority}})
            stamps[priority] = pool.submit(runs.run, stamp, {x: 0}, options)
            eventually(lambda queued=queued: runs.statistics().queued_ops > queued)
        time.sleep(0.05)
        gate.open()
    assert sorted(stamps, key=lambda priority: stamps[priority].result()) == [5, 1, 0, -1, -7]
