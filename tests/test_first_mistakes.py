"""What a new user is likely to try. Each error must say what to do instead."""

import asyncio
import contextlib
import json
import time
import traceback
from types import SimpleNamespace

import numpy as np
import pytest
import trio

import actorflow as af
from actorflow._eager.naming import DeviceName


def after_closing(x):
    with af.EagerSession() as other:
        pass
    other.asarray(1)


def put_without_await(x):
    with contextlib.closing(af.EagerSession.put(None, [1.0])) as coroutine:
        x + coroutine


def graph_tensor():
    return af.tanh(af.Graph().placeholder(af.float32))


def without_a_feed(x):
    y = graph_tensor()
    with af.Session(y.graph) as session:
        session.run(y)


def too_impatient(x):
    slow = af.kernel(lambda x: time.sleep(30))(x)
    try:
        slow.numpy(timeout=0.001)
    finally:
        slow.cancel()


async def made_async(x):
    return x


def awaiting_a_graph_tensor(x):
    async def main():
        await graph_tensor()

    asyncio.run(main())


MISTAKES = {
    "before its `with` block ends": after_closing,
    "put `await` before it": put_without_await,
    "give it in feed_dict": without_a_feed,
    "stop the work with .cancel()": too_impatient,
    "fetch it with Session.run": lambda x: graph_tensor().numpy(),
    "no option 'device', only asynchronous, devices": lambda x: af.EagerSession(device="cpu:0"),
    "names like ['cpu:0', 'cpu:1']": lambda x: af.EagerSession(devices=2),
    "write 'cpu:0', 'gpu:0'": lambda x: x.to_device("cuda"),
    "change a .copy()": lambda x: af.kernel(lambda x: x.fill(0))(x).numpy(),
    "declare af.kernel(outputs=2)": lambda x: af.kernel(lambda x: (x, x.sum()))(x).numpy(),
    "indices in place of labels": lambda x: af.kernel(lambda x: np.array(["cat"]))(x).numpy(),
    "session.resource(lambda: model)": lambda x: x._session.resource({}),
    "pass it to a kernel": lambda x: x._session.resource(dict).predict(x),
    "use af.nn.relu": lambda x: af.relu(x),
    "use numpy.median": lambda x: af.median(x),
    "use af.asarray": lambda x: af.constant(1),
    "use af.sum": lambda x: af.reduce_sum(x),
    "use af.astype": lambda x: af.cast(x, af.int32),
    "use af.random.default_rng().standard_normal": lambda x: af.random.randn(3),
    "use af.random.default_rng(seed)": lambda x: af.random.seed(0),
    "await session.run_async(": awaiting_a_graph_tensor,
    "with `def`, not `async def`": lambda x: af.kernel(made_async)(x).numpy(),
    "(af.float32, [None, 3])": lambda x: af.Graph().placeholder((None, 3)),
    "see graph.operations()": lambda x: af.Graph().tensor("y"),
}


@pytest.mark.parametrize("fix", MISTAKES)
def test_the_error_names_the_fix(session, fix):
    with pytest.raises((af.errors.ActorflowError, AttributeError, ValueError)) as caught:
        MISTAKES[fix](session.asarray([1.0, 2.0]))
    assert fix in "".join(traceback.format_exception_only(caught.value))


def test_a_notebook_shows_a_new_tensors_value_or_failure(session):
    shown, x = [], session.asarray([1, 2])
    for function in (lambda x: time.sleep(0.05) or x + 1, lambda x: 1 / 0):
        af.kernel(function)(x)._repr_pretty_(SimpleNamespace(text=shown.append), False)
    assert shown[0] == "<Tensor int64[2] on cpu:0 [2 3]>"
    assert "failed: ZeroDivisionError" in shown[1]


def spans_in(path):
    events = json.loads(path.read_text())["traceEvents"]
    lanes = {event["pid"]: event["args"]["name"] for event in events if event["ph"] == "M"}
    return {(lanes[e["pid"]], e["name"]): e for e in events if e["ph"] == "X"}


def test_a_trace_shows_what_moved_and_when(session, tmp_path):
    with session.trace(tmp_path / "trace.json"):
        af.kernel(lambda: time.sleep(0.02) or np.ones(3)).on("cpu:0")().to_device("cpu:1").numpy()
    spans = spans_in(tmp_path / "trace.json")
    steps = [spans["cpu:0", "<lambda>"], spans["cpu:0", "send"], spans["cpu:1", "receive"]]
    assert [step["args"]["detail"] for step in steps] == ["float64[3]"] * 3
    assert steps[0]["ts"] < steps[1]["ts"] <= steps[2]["ts"]


@pytest.mark.parametrize("run", [trio.run, lambda main: asyncio.run(main())], ids=["trio", "asyncio"])
def test_async_with_traces_and_leaves_the_loop_running(session, tmp_path, run):
    order = []

    async def main():
        with pytest.raises(KeyError):
            async with session.trace(tmp_path / "abandoned.json"):
                raise KeyError
        async with session.trace(tmp_path / "trace.json"):
            slow = af.kernel(lambda: time.sleep(0.05) or 1).on(session.devices[0])()
            soon = (
                asyncio.get_running_loop().call_soon
                if run is not trio.run
                else trio.lowlevel.current_trio_token().run_sync_soon
            )
            soon(order.append, "another task")
        order.append("the end of the block")
        assert slow.ready

    run(main)
    assert order == ["another task", "the end of the block"]
    assert spans_in(tmp_path / "trace.json")["cpu:0", "<lambda>"]["dur"] >= 50_000
    assert not (tmp_path / "abandoned.json").read_text()


def test_lanes_of_different_workers_have_titles_that_perfetto_keeps_apart():
    names = [DeviceName("worker", 0, task, "CPU", 0) for task in range(2)]
    assert [name.title for name in names] == ["worker:0 cpu:0", "worker:1 cpu:0"]


@pytest.mark.parametrize("options", [None, af.RunOptions(inter_op_thread_pool=-1)])
def test_a_graphs_trace_shows_each_node_inside_its_run(tmp_path, options):
    y = graph_tensor()
    feeds = {y.op.graph.operations()[0].output(0): [0.0]}
    with af.Session(y.graph) as session:
        with session.trace(tmp_path / "trace.json"):
            assert session.run(y, feeds, options) == [0]
        metadata = af.RunMetadata()
        session.run(y, feeds, options, metadata)
    spans = spans_in(tmp_path / "trace.json")
    run, node = spans["cpu:0", "run"], spans["cpu:0", "tanh"]
    assert run["ts"] <= node["ts"] <= node["ts"] + node["dur"] <= run["ts"] + run["dur"]
    assert not metadata.step_stats.dev_stats
