import asyncio
import collections
import dataclasses
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import trio
import trio.testing

import actorflow as af
from actorflow import errors
from actorflow._graph import plans
from tests.graph.building import fresh_name, op, out, same, traced
from tests.helpers import SIZES, eventually

Pair = collections.namedtuple("Pair", "left right")


@dataclasses.dataclass(frozen=True)
class Record:
    value: object


def held(gate, x, **declared):
    """A node that waits for the gate."""
    entered, opened = str(gate.folder / "gate"), str(gate.folder / "open")

    def wait(x):
        with open(entered, "a") as file:
            file.write(f"{os.getpid()}\n")
        while not os.path.exists(opened):
            time.sleep(0.002)
        return x

    return af.kernel(wait, **declared)(x)


def test_results_mirror_the_fetches(graph, runs):
    x = graph.placeholder(af.float32, (), fresh_name())
    y, nothing, halves = x * 2, op(graph, "NoOp"), op(graph, "Split", 0, (1, 2), num_split=2)
    fetches = {
        "a": [y, (y.name, y.op.name), []],
        "b": Pair(nothing, halves),
        "c": collections.OrderedDict(z=x),
        "d": collections.defaultdict(list, record=Record(y)),
    }
    got = runs.run(fetches, {x.name: 4})
    assert got == {"a": [8, (8, 8), []], "b": (None, [1, 2]), "c": {"z": 4}, "d": {"record": Record(8)}}
    assert [type(part) for part in got.values()] == [type(part) for part in fetches.values()]
    assert runs.run([]) == []
    assert runs.run(nothing) is None


def test_feeds_are_cast_and_any_tensor_can_be_fed(graph, runs, session):
    x = graph.placeholder(af.int32, (None,))
    doubled, offset = x * 2, graph.asarray(np.int32(1))
    y = doubled + offset
    same(runs.run(y, {x: [1.9, -1.9]}), [3, -1], np.int32)
    same(runs.run(y, {doubled: np.array([5, 6], ">i8")[::-1]}), [7, 6], np.int32)
    same(runs.run(y, {(x, (offset,)): (session.asarray([1]), [10])}), [12], np.int32)
    same(runs.run(op(graph, "Identity", offset, after=[x]), {x: []}), 1, np.int32)
    default = out(graph, "PlaceholderWithDefault", 3, shape=())
    assert (runs.run(default), runs.run(default, {default: 4})) == (3, 4)


def test_bad_runs_name_their_cause(graph, runs):
    x = graph.placeholder(af.int8, (None, 2), fresh_name("wanted"))
    y, fine = x + 1, [[1, 2]]
    for fetches, feeds, kind, text in (
        (y, {}, errors.InvalidArgumentError, r"wanted.*needs a feed of int8\[\?, 2\]"),
        (y, {x: [1, 2]}, ValueError, "has shape"),
        (y, {x: [[1, 300]]}, TypeError, "does not fit"),
        (y, {x: [["1", "2"]]}, TypeError, "wanted"),
        (y, {x: None}, TypeError, "wanted"),
        (y, {x: y}, TypeError, "feed an array"),
        (y, {x: fine, x.name: fine}, errors.InvalidArgumentError, "fed twice"),
        (y, {"absent:0": 1}, TypeError, "absent"),
        (y, {3: 1}, TypeError, "feed's key"),
        (y, [fine], TypeError, "feed_dict"),
        (None, {}, TypeError, "None"),
        ("absent:0", {}, ValueError, "absent"),
        (f"{x.op.name}:1", {}, errors.InvalidArgumentError, "none of index 1"),
        (af.Graph().asarray(1), {}, errors.InvalidArgumentError, "another graph"),
        (af.take(y, graph.asarray([5]), axis=0), {x: fine}, IndexError, "node 'take"),
    ):
        with pytest.raises(kind, match=text):
            runs.run(fetches, feeds)
    nested = []
    nested.append(nested)
    with pytest.raises(errors.ResourceExhaustedError, match="nest"):
        runs.run(nested)
    with af.Session(af.Graph()) as empty, pytest.raises(RuntimeError, match="empty"):
        empty.run("x")


def test_a_kernels_error_arrives_as_itself_and_only_needed_nodes_run(graph, runs):
    x = graph.placeholder(af.float32, ())
    failing = af.kernel(lambda x: {}["key"])(x)
    assert runs.run(x + 1, {x: 1}) == 2
    with pytest.raises(KeyError, match="key"):
        runs.run([x + 1, failing], {x: 1})


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("pool", [0, -1])
def test_results_are_the_callers_own(graph, runs, size, pool):
    x, constant = graph.placeholder(af.float32), graph.asarray(np.ones(size, np.float32))
    fetches, fed = [x, constant, constant, x + constant], np.full(size, 2, np.float32)
    for _ in range(2):
        results = runs.run(fetches, {x: fed}, af.RunOptions(inter_op_thread_pool=pool))
        for result, expected in zip(results, (2, 1, 1, 3), strict=True):
            same(result, np.full(size, expected), np.float32)
            result[:] = -1


def test_runner_follows_java(graph, runs):
    name = fresh_name()
    x = graph.placeholder(af.float32, (2,), name)
    parts = op(graph, "Split", 0, x * 2, num_split=2)
    runner = (
        runs.runner().feed(name, 0, [1, 2]).fetch(parts.name, 1).fetch(parts.name).fetch(f"{parts.name}:1")
    )
    assert runner.run() == runner.run() == [4, 2, 4]
    same(runs.runner().feed(x, [1, 2, 3, 4]).fetch(parts.output(1)).run()[0], [6, 8], np.float32)
    assert runs.runner().feed(x, [1, 2]).add_target(parts).run() == []
    for build, text in (
        (lambda: runs.runner().fetch("absent"), "absent"),
        (lambda: runs.runner().run(), "nothing to run"),
        (lambda: runs.runner().feed(x, [1, 2]).fetch(x).run(), "both fed and fetched"),
        (lambda: runs.runner().feed(x, [1, 2]).feed(name, [1, 2]).fetch(parts).run(), "fed twice"),
        (lambda: runs.runner().set_options(b"\xff"), "RunOptions"),
    ):
        with pytest.raises(ValueError, match=text):
            build()


def test_callables_take_their_feeds_by_position(graph, runs):
    a, b = graph.placeholder(af.float32), graph.placeholder(af.float32)
    subtract = runs.make_callable({"difference": a - b}, [a, b.name])
    assert subtract(5, 3) == {"difference": 2}
    with pytest.raises(TypeError, match="takes 2 feeds"):
        subtract(5)
    with pytest.raises(TypeError, match="accept_options"):
        subtract(5, 3, options=af.RunOptions())
    metadata = af.RunMetadata()
    assert runs.make_callable(-a, [a], True)(1, options=b"\x08\x03", run_metadata=metadata) == -1
    assert metadata.step_stats.dev_stats


@pytest.mark.parametrize("loop", [trio.run, lambda main: asyncio.run(main())])
def test_every_form_can_be_awaited(graph, runs, session, loop):
    x = graph.placeholder(af.float32)
    y = x.sum() * 3

    async def main():
        assert await runs.run_async([y], {x: session.asarray([1.0, 1.0])}) == [6]
        assert await runs.run_async(y, {x: np.ones(2**21, np.float32)}) == 3 * 2**21
        assert await runs.runner().feed(x, 2).fetch(y).run_async() == [6]
        assert await runs.make_callable(y, [x]).run_async(2) == 6
        run = await runs.runner().feed(x, 2).fetch(y).set_options(b"\x08\x03").run_and_fetch_metadata_async()
        assert run.outputs == [6] and run.metadata.step_stats.dev_stats

    loop(main)


async def test_cancelling_a_run_interrupts_it(graph, runs, gate):
    with graph.device("cpu:0"):
        x = graph.asarray(1.0)
    async with trio.open_nursery() as nursery:
        nursery.start_soon(runs.run_async, held(gate, x))
        while not gate.has_run():
            await trio.sleep(0.002)
        nursery.cancel_scope.cancel()
    assert await runs.run_async(x + 1) == 2


def test_threads_share_a_session(graph, runs):
    x = graph.placeholder(af.int64)
    y = (x * 2).sum()
    with ThreadPoolExecutor(6) as pool:
        totals = list(pool.map(lambda n: runs.run(y, {x: np.full(n % 7, n)}), range(300)))
    assert totals == [2 * n * (n % 7) for n in range(300)]


def test_concurrent_stateless_runs_spread_and_are_retried_once(gate):
    graph = af.Graph()
    x = graph.placeholder(af.float32, ())
    pure, impure = held(gate, x, pure=True), held(gate, x)

    def pids():
        return (gate.folder / "gate").read_text().split() if gate.has_run() else []

    with af.Session(graph, devices=["cpu:0", "cpu:1"]) as session, ThreadPoolExecutor(2) as pool:
        doomed = pool.submit(session.run, impure, {x: 0})
        eventually(pids)
        retried = pool.submit(session.run, pure, {x: 7})
        eventually(lambda: len(set(pids())) == 2)
        for pid in pids():
            os.kill(int(pid), signal.SIGKILL)
        with pytest.raises(errors.UnavailableError):
            doomed.result()
        gate.open()
        assert retried.result() == 7


def test_close_waits_for_active_runs(gate):
    graph = af.Graph()
    y = held(gate, graph.asarray(3.0))
    session = af.Session(graph)
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(session.run, y)
        eventually(gate.has_run)
        threading.Timer(0.05, gate.open).start()
        session.close()
        assert running.result() == 3
    session.close()
    for use in (lambda: session.run(y), session.runner().fetch(y).run, lambda: session.make_callable(y)):
        with pytest.raises(errors.FailedPreconditionError, match="closed"):
            use()


def test_weights_are_folded_and_sent_once_and_go_with_their_plans(monkeypatch):
    monkeypatch.setattr(plans, "MAX_PLANS", 3)
    graph = af.Graph()
    x = graph.placeholder(af.float64, (None, 300))
    weights = af.exp(graph.asarray(np.zeros((300, 300)))) * 2
    y, other = (x @ weights).sum(), x.sum()
    with af.Session(graph) as session:
        for rows in range(1, 7):
            result, ran = traced(session, y, {x: np.ones((rows, 300))})
            assert result == rows * 180_000 and not {"exp", "multiply"} & set(ran["cpu:0"])
        eventually(lambda: 720_000 <= session.statistics().live_bytes < 800_000)
        session.devices[0].restart()
        assert session.run(y, {x: np.ones((6, 300))}) == 6 * 180_000
        for rows in range(3):
            session.run(other, {x: np.ones((rows, 300))})
        eventually(lambda: session.statistics().live_bytes == 0)


def test_heavy_work_on_constants_is_left_to_the_device(graph, runs):
    square = graph.asarray(np.ones((300, 300)))
    product, repeated = square @ square, af.repeat(graph.asarray([1.0]), graph.asarray([100_000]))
    results, ran = traced(runs, [product[0, 0], repeated.sum()])
    assert results == [300, 100_000]
    assert {product.op.name, repeated.op.name} <= {name for names in ran.values() for name in names}


def test_random_ops_are_not_folded(graph, runs):
    noise = out(graph, "RandomUniform", (8,), dtype=af.float32)
    first, again = runs.run([noise, noise + 0])
    same(first, again)
    assert (runs.run([noise, noise + 0])[0] != first).any()


def test_nodes_that_need_values_are_lowered_on_the_device(graph, runs):
    x, axis = graph.placeholder(af.float32, (2, 3)), graph.placeholder(af.int32, ())
    total = out(graph, "Sum", x, axis)
    flat = out(graph, "Reshape", out(graph, "Where", total > 3), (-1,))
    data = np.arange(6, dtype=np.float32).reshape(2, 3)
    for value in (0, 1, 0, 1, 0, 1, -1, 0):
        got = runs.run([total, flat], {x: data, axis: value})
        same(got[0], data.sum(value))
        same(got[1], np.flatnonzero(data.sum(value) > 3))
    for _ in range(3):
        with pytest.raises(errors.InvalidArgumentError, match="Sum"):
            runs.run(total, {x: data, axis: 2})


def test_a_long_chain_needs_no_recursion():
    graph = af.Graph()
    y = x = graph.placeholder(af.int64, ())
    for _ in range(5000):
        y = y + 1
    copy = af.Graph()
    copy.import_graph_def(graph.to_graph_def())
    assert copy.tensor(y.name).shape == ()
    with af.Session(copy) as session:
        assert session.run(y.name, {x.name: 1}, af.RunOptions(inter_op_thread_pool=-1)) == 5001


async def test_awaited_runs_spread_and_aclose_waits_for_them():
    graph = af.Graph()
    x = graph.placeholder(af.float64, ())
    pid = af.kernel(lambda x: time.sleep(0.01) or os.getpid(), pure=True)(x * np.ones(1000))
    session, pids = af.Session(graph, devices=["cpu:0", "cpu:1"]), []

    async def run():
        pids.append(int(await session.run_async(pid, {x: 0})))

    await session.start_async()
    await run()
    expected = {device.pid for device in session.devices}
    async with trio.open_nursery() as nursery:
        for _ in range(8):
            nursery.start_soon(run)
        await trio.testing.wait_all_tasks_blocked()
        await session.aclose()
    assert len(pids) == 9 and set(pids) == expected
