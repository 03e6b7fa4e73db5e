import dataclasses
import gc
import json
import os
import threading

import numpy as np
import psutil
import pytest

import actorflow as af
from actorflow._engine import cores
from actorflow.errors import FailedPreconditionError, InvalidArgumentError, UnimplementedError
from tests.helpers import eventually, is_gone, run_script


def test_actors_start_on_first_use_and_end_on_close():
    with af.EagerSession(devices=["cpu:0", "cpu:1"]) as session:
        assert [device.pid for device in session.devices] == [None, None]
        x = session.asarray([1.0, 2.0]) * 3
        assert x.ready and x.numpy().tolist() == [3, 6]
        assert session.devices[1].pid is None
        session.start()
        pids = [device.pid for device in session.devices]
        assert len({os.getpid(), *pids}) == 3
        assert not any(psutil.Process(pid).net_connections("inet") for pid in pids)
    assert not any(map(psutil.pid_exists, pids))
    session.close()
    for use in (x.numpy, lambda: x + 1, lambda: session.asarray(1), session.wait, session.start):
        with pytest.raises(FailedPreconditionError, match="closed"):
            use()


def test_options_are_frozen_and_build_a_session():
    options = af.EagerSession.Options(devices=["cpu:1"], queue_limit=7)
    with pytest.raises(dataclasses.FrozenInstanceError):
        options.asynchronous = True
    with options.build() as session:
        assert session.options == options
        assert [device.name for device in session.devices] == ["/job:localhost/replica:0/task:0/device:CPU:1"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"devices": []}, "needs a device"),
        ({"devices": ["cpu:0", "/cpu:0"]}, "twice"),
        ({"devices": ["cpu0"]}, "not a device name"),
        ({"devices": ["/device:TPU:0"]}, "no device"),
        ({"memory_limit": -1}, "memory_limit"),
        ({"memory_limit": "1GB"}, "memory_limit"),
        ({"queue_limit": 0}, "queue_limit"),
        ({"asynchronous": "yes"}, "asynchronous"),
        ({"device_placement_policy": "loud"}, "SILENT"),
        ({"config": b"\xff"}, "ConfigProto"),
    ],
)
def test_bad_options_name_their_cause(options, cause):
    with pytest.raises(InvalidArgumentError, match=cause):
        af.EagerSession(**options)


@pytest.mark.parametrize(
    "name",
    [
        "cpu:1",
        "/CPU:1",
        "/device:CPU:1",
        "/task:0/device:*:1",
        "/job:localhost/replica:0/task:0/device:CPU:1",
    ],
)
def test_devices_are_named_in_any_form(session, name):
    assert af.zeros(1, device=name).device == session.devices[1]


def test_an_unknown_device_is_refused_with_the_known_ones(session):
    with pytest.raises(InvalidArgumentError, match=r"'cpu:7'.*cpu:0, cpu:1"):
        session.asarray(1, device="cpu:7")


def test_functions_use_the_device_then_the_innermost_session(session):
    with af.EagerSession() as inner:
        assert af.zeros(1).device == inner.devices[0]
        assert af.zeros(1, device=session.devices[0]).device == session.devices[0]
        with session.as_default():
            outer = af.ones(1)
        with pytest.raises(InvalidArgumentError, match="different sessions"):
            af.ones(1) + outer
        assert inner.asarray(outer).numpy() == 1
    assert af.zeros(1).device == session.devices[0]


def test_the_default_session():
    output = run_script("""
        import actorflow as af
        session = af.EagerSession.init_default(af.EagerSession.Options(devices=["cpu:3"]))
        print(af.ones(2).device, af.EagerSession.get_default() is session)
        for misuse in (session.close, af.EagerSession.init_default):
            try:
                misuse()
            except af.errors.FailedPreconditionError:
                print("refused")
    """)
    assert output.split() == ["cpu:3", "True", "refused", "refused"]


def test_a_session_closes_when_it_and_its_tensors_are_collected():
    x = af.EagerSession().asarray(2.0)
    gc.collect()
    pid = x.device.pid
    assert (x * x).numpy() == 4
    del x
    eventually(lambda: is_gone(pid))


def test_close_finishes_queued_work_and_an_exception_drops_it(gate):
    with pytest.raises(KeyError), af.EagerSession(asynchronous=True) as session:
        gate.mark("dropped", gate.hold(session.devices[0]))
        eventually(gate.has_run)
        raise KeyError
    with af.EagerSession(asynchronous=True) as session:
        gate.mark("finished", gate.hold(session.devices[0]))
        threading.Timer(0.05, gate.open).start()
    assert gate.has_run("finished") and not gate.has_run("dropped")


def test_work_starts_though_nobody_waits(session, gate):
    x = gate.mark("ran", af.ones(3))
    eventually(lambda: gate.has_run("ran"))
    eventually(lambda: x.ready)


def test_a_tensor_that_is_not_ready_has_its_spec_and_a_repr(session, gate):
    y = (gate.hold(session.devices[0]) * 2).sum(axis=0, keepdims=True)
    assert (y.shape, y.dtype, y.ready) == ((1,), np.float64, False)
    assert repr(y) == "<Tensor float64[1] on cpu:0 not ready>"
    gate.open()
    session.wait()
    assert y.ready and repr(y) == "<Tensor float64[1] on cpu:0 [8.]>"


def test_a_trace_has_a_lane_for_each_device(session, tmp_path):
    with session.trace(tmp_path / "trace.json"):
        af.tanh(af.ones(3).to_device("cpu:1"))
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    lanes = {event["pid"]: event["args"]["name"] for event in events if event["ph"] == "M"}
    spans = {(lanes[event["pid"]], event["name"]) for event in events if event["ph"] == "X"}
    assert {("cpu:0", "send"), ("cpu:1", "tanh")} <= spans


def blas_threads():
    import threadpoolctl

    return threadpoolctl.threadpool_info()[0]["num_threads"]


def test_blas_threads_are_divided_among_the_actors(session):
    counts = [int(af.kernel(blas_threads).on(device)()) for device in session.devices]
    assert sum(counts) == max(cores.permitted_cores(), 2)


def test_the_users_thread_setting_wins(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    with af.EagerSession():
        assert int(af.kernel(blas_threads)()) == 1


@pytest.mark.parametrize(
    "files",
    [
        {"a/cpu.max": "150000 100000", "a/b/cpu.max": "max 100000"},
        {"cpu/cpu.cfs_quota_us": "200000\n", "cpu/cpu.cfs_period_us": "100000\n"},
    ],
)
def test_cgroup_quotas_count_as_cores(tmp_path, files):
    for name, text in {**files, "membership": "0::/a/b\n"}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert list(cores._quotas(tmp_path, tmp_path / "membership")) == [2]


def test_config_counts_filters_and_softens_devices(capsys):
    config = af.ConfigProto(
        device_count={"CPU": 3},
        device_filters=["/cpu:2"],
        allow_soft_placement=True,
        log_device_placement=True,
    )
    with af.EagerSession(config=config.SerializeToString()) as session:
        assert [str(device) for device in session.devices] == ["cpu:2"]
        assert str(af.tanh(af.ones(1, device="gpu:0")).device) == "cpu:2"
    assert "tanh: (tanh): /job:localhost/replica:0/task:0/device:CPU:2" in capsys.readouterr().err


def test_config_sets_both_thread_counts_and_a_timeout(gate):
    config = af.ConfigProto(
        intra_op_parallelism_threads=1, inter_op_parallelism_threads=2, operation_timeout_in_ms=3000
    )
    with af.EagerSession(config=config, asynchronous=True) as session:
        held = gate.hold(session.devices[0])
        assert int(af.kernel(blas_threads)()) == 1  # beside the kernel that is held
        assert held.cancel()
    with af.EagerSession(config=af.ConfigProto(operation_timeout_in_ms=50)) as session:
        session.start()
        with pytest.raises(af.errors.DeadlineExceededError):
            gate.hold(session.devices[0])


def test_config_fields_are_never_ignored():
    config = af.ConfigProto()
    config.rpc_options.compression_level = 2
    with pytest.raises(UnimplementedError, match=r"rpc_options\.compression_level"):
        af.EagerSession(config=config)
