"""What the client is told while a card is busy, full or broken."""

import importlib
import json
import threading
import time

import numpy as np
import pytest
import trio

import actorflow as af
from actorflow.errors import DeadlineExceededError, ResourceExhaustedError, UnavailableError
from tests.gpu.cards import machine_with
from tests.helpers import MIB, eventually


def set_on_card(name, value):
    return af.kernel(lambda: setattr(importlib.import_module("cupy").card, name, value), outputs=0).on(
        "gpu:0"
    )()


def test_nothing_is_ready_before_the_card_has_finished(simulated, gate):
    x = af.ones(4)
    simulated.wait()
    set_on_card("busy_until", str(gate.folder / "open"))
    y = gate.mark("queued", x + 1)
    eventually(lambda: gate.has_run("queued"))  # so the actor has not waited for the card
    later = gate.mark("later", y * 2)
    eventually(lambda: gate.has_run("later"))
    time.sleep(0.05)
    assert x.ready and not y.ready and not later.ready
    assert simulated.statistics().queued_ops >= 4
    gate.open()
    eventually(lambda: later.ready)
    assert later.tolist() == [4] * 4


async def test_awaiting_and_waiting_end_when_the_card_does(simulated, gate):
    await simulated.start_async()
    set_on_card("busy_until", str(gate.folder / "open"))
    y = af.ones(4) + 1
    for wait in (simulated.wait_async, lambda: y):
        with trio.move_on_after(0.05) as scope:
            await wait()
        assert scope.cancelled_caught
    gate.open()
    await simulated.wait_async()
    assert y.ready and y.tolist() == [2] * 4


def test_a_synchronous_op_waits_for_the_card(gate):
    config = af.ConfigProto(operation_timeout_in_ms=200)
    with machine_with("simulated"), af.EagerSession(devices=["gpu:0"], config=config) as session:
        session.start()
        with pytest.raises(DeadlineExceededError):
            set_on_card("busy_until", str(gate.folder / "open"))
        gate.open()


def test_a_trace_has_the_cards_times(simulated, gate, tmp_path):
    with simulated.trace(tmp_path / "trace.json"):
        began = time.time()
        set_on_card("busy_until", str(gate.folder / "open"))
        gate.mark("queued", af.tanh(af.ones(4)))
        eventually(lambda: gate.has_run("queued"))
        time.sleep(0.2)
        gate.open()
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    stall, *others = [event for event in events if event["ph"] == "X" and event["args"]["detail"]]
    (tanh,) = [event for event in others if event["name"] == "tanh"]
    assert stall["dur"] > 150_000 and tanh["ts"] > (began + 0.15) * 1e6


def test_a_fatal_error_restarts_the_actor(capfd, simulated):
    x, safe = af.ones(4), af.ones(4, device="cpu:0")
    simulated.wait()
    pid = x.device.pid
    for lost in (set_on_card("status", 700), x):
        with pytest.raises(UnavailableError, match="gpu:0 was lost"):
            lost.numpy()
    assert "gpu:0 failed: cudaErrorIllegalAddress" in capfd.readouterr().err
    assert (safe.to_device("gpu:0") + 1).tolist() == [2] * 4 and x.device.pid != pid


def test_running_out_of_memory_fails_only_the_op():
    def allocate_in_a_library():
        raise importlib.import_module("cupy").cuda.runtime.CUDARuntimeError(2)

    config = af.ConfigProto(gpu_options={"per_process_gpu_memory_fraction": 1 / 256})
    with machine_with("simulated"), af.EagerSession(devices=["gpu:0", "cpu:0"], config=config):
        x = af.ones(MIB // 2, dtype=af.float32)
        for overflow in (
            lambda: af.ones(MIB),
            lambda: x * af.ones((4, 1), dtype=af.float32),
            lambda: af.asarray(np.ones(MIB)),
            lambda: af.ones(MIB, device="cpu:0").to_device("gpu:0"),
            af.kernel(allocate_in_a_library).on("gpu:0"),
        ):
            with pytest.raises(ResourceExhaustedError, match="ut of memory"):
                overflow().numpy()
        assert float(x.sum()) == MIB // 2


def test_an_idle_actor_returns_pooled_memory(simulated, tmp_path):
    path = tmp_path / "trimmed"
    set_on_card("free_all_blocks", path.touch).numpy()
    assert not path.exists()
    eventually(path.exists)


def test_a_graphs_trace_has_the_cards_times(gate):
    def stall(x):
        importlib.import_module("cupy").card.busy_until = path
        threading.Timer(0.2, lambda: open(path, "w").close()).start()
        return x

    path, graph, metadata = str(gate.folder / "open"), af.Graph(), af.RunMetadata()
    x = graph.placeholder(af.float32, (3,))
    y = af.kernel(stall)(x)
    with machine_with("simulated"), af.Session(graph, devices=["gpu:0"]) as session:
        session.run(y, {x: [1, 2, 3]}, af.RunOptions(trace_level=af.RunOptions.FULL_TRACE), metadata)
    (stats,) = metadata.step_stats.dev_stats
    assert {node.node_name: node.all_end_rel_micros for node in stats.node_stats}[y.op.name] > 150_000


def launch_on_a_real_card(body):
    def launch():
        source = f'extern "C" __global__ void actorflow_test() {{ {body} }}'
        importlib.import_module("cupy").RawKernel(source, "actorflow_test")((1,), (1,), ())

    return af.kernel(launch, outputs=0).on("gpu:0")()


def test_a_real_card_is_waited_for(gate):
    with machine_with("gpu"), af.EagerSession(asynchronous=True, devices=["gpu:0"]) as session:
        x = af.ones(4)
        gate.mark("loaded", x).numpy()  # loading a kernel may wait for the card
        launch_on_a_real_card("long long start = clock64(); while (clock64() - start < 4000000000ll);")
        y = gate.mark("queued", x)
        eventually(lambda: gate.has_run("queued"), seconds=60)
        time.sleep(0.05)
        assert not y.ready
        session.wait()
        assert y.ready


def test_a_real_fault_restarts_the_actor():
    with machine_with("gpu"), af.EagerSession(asynchronous=True, devices=["gpu:0"]):
        with pytest.raises(UnavailableError, match="gpu:0 was lost"):
            launch_on_a_real_card("__trap();").numpy()
        assert (af.ones(2) + 1).tolist() == [2, 2]
