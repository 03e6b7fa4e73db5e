import os
import time

import numpy as np
import pytest

import actorflow as af
from actorflow import errors
from tests.graph.building import cond, counting_loop, import_text, op, out, same, traced


def test_nodes_run_where_they_ask_or_where_their_inputs_are(graph, runs):
    x = graph.placeholder(af.float32, (None,))
    with graph.device("cpu:1"):
        first = x + 1
    second = af.exp(first * 0)
    third = second.to_device("cpu:0") + first
    with graph.device("cpu:1"):
        last = third * 2
    for size in (3, 100_000):
        results, ran = traced(runs, [last, third, x], {x: np.ones(size)})
        for result, expected in zip(results, (6, 3, 1), strict=True):
            same(result, np.full(size, expected), np.float32)
        assert {first.op.name, second.op.name, last.op.name} <= set(ran["cpu:1"])
        assert third.op.name in ran["cpu:0"]


def test_devices_work_side_by_side(graph, runs, tmp_path):
    @af.kernel
    def meet(x, mine, theirs):
        (tmp_path / mine).touch()
        while not (tmp_path / theirs).exists():
            time.sleep(0.002)
        return x + os.getpid()

    with graph.device("cpu:0"):
        shared = graph.placeholder(af.int64, ()) * 0
    total = meet.on("cpu:0")(shared, "a", "b") + meet.on("cpu:1")(shared, "b", "a")
    result = runs.run(total, {shared.op.inputs[0]: 1}, af.RunOptions(timeout_in_ms=20_000))
    assert result == sum(device.pid for device in runs.devices)


def test_control_edges_and_failures_cross_devices(graph, runs, tmp_path):
    path, x = tmp_path / "written", graph.placeholder(af.int32, ())
    write = af.kernel(lambda x: time.sleep(0.05) or path.write_text(str(1 // int(x)))).on("cpu:1")(x)
    gated = out(graph, "Identity", 0, after=[op(graph, "NoOp", after=[write], device="cpu:0")])
    read = af.kernel(lambda _: int(path.read_text())).on("cpu:0")(gated)
    assert runs.run(read, {x: 1}) == 1
    with pytest.raises(ZeroDivisionError):
        runs.run(read, {x: 0})


def test_a_branch_may_span_devices(graph, runs):
    x, flag = graph.placeholder(af.float32, ()), graph.placeholder(af.bool, ())

    def there_and_back(x):
        return out(graph, "Neg", out(graph, "Square", x + 1, device="cpu:1"), device="cpu:0")

    with graph.device("cpu:0"):
        y = cond(graph, flag, x, there_and_back, lambda x: x * 10)
    assert [runs.run(y, {x: 2, flag: value}) for value in (True, False)] == [-9, 20]


def test_a_tensor_array_lasts_from_one_program_to_the_next(graph, runs):
    x = graph.placeholder(af.float32, (2,))
    with graph.device("cpu:1"):
        handle, flow = op(graph, "TensorArrayV3", 2, dtype=af.float32).outputs
    flow = out(graph, "TensorArrayScatterV3", handle, (1, 0), out(graph, "Neg", x, device="cpu:0"), flow)
    same(
        runs.run(out(graph, "TensorArrayReadV3", handle, 0, flow, dtype=af.float32), {x: [1, 2]}),
        -2,
        np.float32,
    )
    read = out(graph, "TensorArrayReadV3", handle, 1, flow, dtype=af.float32, device="cpu:0")
    result, ran = traced(runs, read, {x: [1, 2]})
    assert result == -1 and read.op.name in ran["cpu:1"]


def test_unplaced_work_stays_on_the_default_device(graph, runs):
    x = graph.placeholder(af.float32, ())
    near = -x
    far = out(graph, "Square", near, device="cpu:1")
    result, ran = traced(runs, far, {x: 3})
    assert (result, ran[str(runs.devices[0])], ran["cpu:1"]) == (9, [near.op.name], [far.op.name])


def test_only_needed_nodes_must_have_a_device(graph, runs):
    x = graph.asarray(1.0)
    astray = out(graph, "Neg", x, device="gpu:7")
    assert runs.run(x) == 1
    with pytest.raises(errors.InvalidArgumentError, match=f"{astray.op.name}.*GPU:7"):
        runs.run(astray)


def test_a_loop_runs_on_one_device(graph, runs):
    text = counting_loop().replace('op: "Mul"', 'op: "Mul" device: "/cpu:1"')
    name = import_text(graph, text)
    total, ran = traced(runs, name("total:0"), {name("limit"): 2, name("scale"): 3})
    assert total == 18 and name("less") in ran["cpu:1"]
    name = import_text(graph, text.replace('op: "Less"', 'op: "Less" device: "/cpu:0"'))
    with pytest.raises(errors.UnimplementedError, match="allow_soft_placement"):
        runs.run(name("total:0"), {name("limit"): 2, name("scale"): 3})


def test_the_config_counts_filters_softens_and_logs_devices(capsys):
    graph = af.Graph()
    y = out(graph, "Neg", graph.asarray(1.0), name="y", device="gpu:0")
    config = af.ConfigProto(device_count={"CPU": 3}, device_filters=["/cpu:2"])
    config.allow_soft_placement = config.log_device_placement = True
    with af.Session(graph, config.SerializeToString()) as session:
        assert session.run(y) == -1
        assert [str(device) for device in session.devices] == ["cpu:2"]
    assert "y: (Neg): /job:localhost/replica:0/task:0/device:CPU:2\n" in capsys.readouterr().err
