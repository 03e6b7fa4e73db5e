"""The same programs, on workers."""

import asyncio
import functools
import gc
import os
import signal
import sys

import numpy as np
import pytest
import trio

import actorflow as af
from actorflow.errors import CancelledError, InvalidArgumentError, ResourceExhaustedError, UnimplementedError
from tests.cluster.workers import Worker
from tests.gpu.cards import SIMULATION
from tests.helpers import MIB, SIZES, eventually, run_script


def names(session):
    return [device.name.replace("/replica:0", "") for device in session.devices]


def test_the_devices_are_the_workers_in_order(remote):
    assert names(remote) == [
        "/job:worker/task:0/device:CPU:0",
        "/job:worker/task:0/device:CPU:1",
        "/job:worker/task:1/device:CPU:0",
    ]
    assert remote.asarray(1, device="/job:worker/task:1/device:CPU:0").device == remote.devices[2]


@pytest.mark.parametrize("size", [0, 65_536, 65_537, *SIZES])
def test_arrays_go_round_every_device(remote, size):
    array = np.random.default_rng(0).random(size, np.float32)
    tensor = remote.asarray(array)
    for device in (*remote.devices[1:], remote.devices[0]):
        tensor = (tensor * 2).to_device(device)
    result = tensor.numpy()
    np.testing.assert_array_equal(result, array * 8, strict=True)
    result += 1
    np.testing.assert_array_equal(tensor.numpy(), array * 8)


@pytest.mark.parametrize("dtype", [bool, np.int16, np.float16, np.complex128, np.longdouble])
@pytest.mark.parametrize(
    "lay_out",
    [lambda x: x.T, lambda x: x[::-2, 1::3], lambda x: np.broadcast_to(x[3], (900, 700)), lambda x: x[:, 5:]],
)
def test_any_layout_travels_each_way(remote, dtype, lay_out):
    array = (np.arange(600 * 700).reshape(600, 700) % 251).astype(dtype)
    np.testing.assert_array_equal(remote.asarray(lay_out(array)).numpy(), lay_out(array), strict=True)
    view = lay_out(remote.asarray(array))
    np.testing.assert_array_equal(view.numpy(), lay_out(array), strict=True)
    np.testing.assert_array_equal(view.to_device(remote.devices[2]).numpy(), lay_out(array), strict=True)


def test_a_dense_layout_is_kept(remote):
    array = np.arange(60_000).reshape(30, 40, 50).transpose(1, 2, 0)
    result = remote.asarray(array).to_device(remote.devices[2]).numpy()
    assert result.strides == array.strides and (result == array).all()


def test_an_input_is_a_snapshot_and_a_sent_value_survives_a_write(remote):
    array = np.ones(4 * MIB)
    tensor = remote.asarray(array)
    array[:] = 7
    moved = tensor.to_device(remote.devices[2])
    tensor += 1
    assert (moved.numpy() == 1).all() and (tensor.numpy() == 2).all()


def test_ops_keep_their_order_behind_a_large_input(remote):
    log = remote.resource(list)
    note = af.kernel(lambda log, x: log.append(x.size) or np.array(log))
    note(log, remote.asarray(np.zeros(4 * MIB)))
    assert note(log, remote.asarray(np.zeros(3))).numpy().tolist() == [4 * MIB, 3]


def test_an_input_that_ctrl_c_cuts_short_is_not_left_on_the_worker(remote, monkeypatch):
    @af.kernel
    def waiting_inputs():
        gc.unfreeze()
        (dock,) = (each for each in gc.get_objects() if type(each).__name__ == "Dock")
        return len(dock._landed)

    def interrupt(*_, **__):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(remote._engine.lanes[0], "emit", interrupt)
        remote.asarray(np.zeros(MIB))
    assert remote.asarray(np.ones(MIB)).numpy().min() == 1
    assert int(waiting_inputs.on(remote.devices[0])()) == 0


def test_a_small_reply_passes_a_large_one(remote):
    large, small = af.ones(16 * MIB, device=remote.devices[0]), remote.asarray(1)
    remote.wait()

    async def race():
        first = asyncio.ensure_future(large.numpy_async())
        await asyncio.sleep(0)
        has_passed = await (small + 1) == 2 and not first.done()
        assert (await first).min() == 1
        return has_passed

    assert any(asyncio.run(race()) for _ in range(5))  # a loop that is held up sees both arrive at once


def test_a_kernel_runs_in_the_workers_actor_and_is_heard(remote, workers, capsys):
    @af.kernel(outputs=2)
    def kernel():
        print("from afar")
        return os.getppid(), np.arange(100_000)

    parent, numbers = kernel.on(remote.devices[2])()
    assert int(parent) == workers[1].process.pid
    np.testing.assert_array_equal(numbers.numpy(), np.arange(100_000))
    assert capsys.readouterr().out == "from afar\n"


def test_a_failure_crosses_workers(remote):
    failed = af.kernel(lambda: {}["missing"]).on(remote.devices[0])()
    with pytest.raises(KeyError, match="missing") as caught:
        (failed.to_device(remote.devices[2]) + 1).numpy()
    assert "task:0" in caught.value.__notes__[0]


def test_the_clients_import_path_stays_at_home(remote, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(folder := str(tmp_path))
    assert not af.kernel(lambda: folder in sys.path, dtype=bool).on(remote.devices[0])()


def test_cancelling_stops_a_kernel_and_frees_inputs_on_their_way(remote, gate):
    device = remote.devices[1]
    held = gate.hold(device)
    waiting = remote.asarray(np.ones(2 * MIB), device=device)
    eventually(gate.has_run)
    assert waiting.cancel() and held.cancel()
    with pytest.raises(CancelledError):
        waiting.numpy()
    assert remote.asarray(np.full(MIB, 3), device=device).numpy(timeout=20).min() == 3


def test_devices_that_wait_for_each_other_go_on(remote):
    left, right = remote.devices[0], remote.devices[2]
    a, b = af.ones(MIB, device=left), af.ones(MIB, device=right)
    for _ in range(4):
        a, b = a + b.to_device(left), b + a.to_device(right)
    assert float(a.min()) == float(b.max()) == 16


async def test_a_flood_waits_cancellably_and_the_loop_runs(cluster, gate):
    async with af.EagerSession(cluster=cluster, queue_limit=(1000, 4 * MIB)) as session:
        held = gate.hold(session.devices[0])
        kept = [await session.put(np.ones(MIB, np.uint8)) for _ in range(4)]
        with trio.move_on_after(0.3):
            kept.append(await session.put(np.ones(MIB, np.uint8)))
        assert len(kept) == 4
        gate.open()
        assert (await held)[0] == 1 and await (kept[0] + kept[3]).max() == 2


def test_making_a_link_waits_for_nothing(cluster, workers, remote):
    cluster.connect()
    workers[1].process.send_signal(signal.SIGSTOP)
    try:
        with af.EagerSession(asynchronous=True, cluster=cluster) as session:
            late = session.asarray(np.ones(MIB), device=session.devices[2]) + 1
            assert int(session.asarray(1) + 1) == 2 and not late.ready
            workers[1].process.send_signal(signal.SIGCONT)
            assert late.numpy().min() == 2
    finally:
        workers[1].process.send_signal(signal.SIGCONT)


@pytest.mark.parametrize("named_by", ["cluster", "cluster_def"])
@pytest.mark.parametrize("make", [af.EagerSession, functools.partial(af.Session, af.Graph())])
async def test_entering_a_session_waits_for_workers_without_blocking(workers, key, make, named_by):
    worker = workers[1]
    options = {"cluster": af.Cluster([worker.address] if named_by == "cluster" else [], key=key, timeout=60)}
    if named_by == "cluster_def":
        options["config"] = af.ConfigProto(cluster_def={"job": [{"name": "a", "tasks": {0: worker.address}}]})
    worker.process.send_signal(signal.SIGSTOP)
    try:
        session = make(**options)
        with trio.move_on_after(0.1) as waiting:
            async with session:
                pytest.fail("a frozen worker answered")
        assert waiting.cancelled_caught and "yet to ask" in repr(session)
        await (unused := make(**options)).aclose()
        with pytest.raises(af.errors.FailedPreconditionError, match="closed"):
            unused.start()
    finally:
        worker.process.send_signal(signal.SIGCONT)
    async with session:
        assert len(session.devices) == 1


async def test_a_session_that_is_not_entered_connects_at_its_first_use(cluster):
    graph = af.Graph()
    y = graph.asarray(2) * 3
    eager, awaited, run = (af.EagerSession(cluster=cluster) for _ in range(3))
    assert await eager.asarray(2) == await (await awaited.put(2)) == 2 and len(run.devices) == 3
    first, second = af.Session(graph, cluster=cluster), af.Session(graph, cluster=cluster)
    assert await first.run_async(y) == await second.make_callable(y).run_async() == 6
    for session in (eager, awaited, run, first, second):
        await session.aclose()
    with pytest.raises(InvalidArgumentError, match="no device '/task:2'"):
        await af.EagerSession(cluster=cluster, devices=["/task:2"]).start_async()


def test_sessions_have_their_own_actors_and_limits(cluster, remote):
    ours = remote.asarray(5)
    config = af.ConfigProto(intra_op_parallelism_threads=1)
    with af.EagerSession(cluster=cluster, memory_limit=MIB, config=config) as other:
        assert int(other.asarray(6)) == 6 and int(ours) == 5
        assert other.devices[0].pid != remote.devices[0].pid
        assert int(af.kernel(lambda: int(os.environ["OPENBLAS_NUM_THREADS"])).on(other.devices[0])()) == 1
        with pytest.raises(ResourceExhaustedError):
            other.asarray(np.ones(MIB))


def test_options_choose_among_the_devices(cluster):
    def chosen(**options):
        with af.EagerSession(cluster=cluster, **options) as session:
            return [name.removeprefix("/job:worker/task:") for name in names(session)]

    assert chosen(devices=["/task:1", "cpu:1"]) == ["1/device:CPU:0", "0/device:CPU:1"]
    assert chosen(config=af.ConfigProto(device_count={"CPU": 1})) == ["0/device:CPU:0", "1/device:CPU:0"]
    assert chosen(config=af.ConfigProto(device_filters=["/task:1"])) == ["1/device:CPU:0"]
    with pytest.raises(InvalidArgumentError, match="no device '/task:2', only /job:worker"):
        chosen(devices=["/task:2"])
    with pytest.raises(UnimplementedError, match="visible_device_list"):
        chosen(config=af.ConfigProto(gpu_options={"visible_device_list": "0"}))


def test_a_missing_device_is_not_blamed_on_the_clients_machine(remote):
    with pytest.raises(InvalidArgumentError, match=r"no device 'gpu:0'.*worker's --devices"):
        remote.asarray(1, device="gpu:0")


def test_a_worker_serves_a_gpu_to_a_client_that_has_none(tmp_path, key, workers):
    with Worker(tmp_path, key, "--devices", "gpu:0", prelude=SIMULATION) as worker:
        cluster = af.Cluster([worker.address, workers[1].address], key=key)
        with af.EagerSession(asynchronous=True, cluster=cluster) as session:
            gpu, cpu = session.devices
            assert af.kernel(lambda x: type(x).__module__.startswith("cupy"), dtype=bool)(af.ones(1))
            for size in SIZES:
                array = np.arange(size)
                doubled = session.asarray(array, device="gpu:0") * 2
                np.testing.assert_array_equal(doubled.to_device(cpu).to_device(gpu).numpy(), array * 2)


def test_cluster_def_names_workers(workers, cluster, key, monkeypatch):
    config = af.ConfigProto(cluster_def={"job": [{"name": "ps", "tasks": {3: workers[1].address}}]})
    with af.EagerSession(config=config, cluster=af.Cluster(key=key)) as session:
        assert names(session) == ["/job:ps/task:3/device:CPU:0"]
    with pytest.raises(InvalidArgumentError, match="both"):
        af.EagerSession(config=config, cluster=cluster)
    monkeypatch.delenv("ACTORFLOW_KEY", raising=False)
    with pytest.raises(InvalidArgumentError, match="ACTORFLOW_KEY"):
        af.EagerSession(config=config)
    monkeypatch.setenv("ACTORFLOW_KEY", str(key))
    with af.EagerSession(config=config) as session:
        assert int(session.asarray(2) * 2) == 4


def test_a_graph_runs_across_workers(cluster):
    graph = af.Graph()
    x = graph.placeholder(af.float32, shape=(None, 300))
    with graph.device("/job:worker/task:0"):
        hidden = x @ graph.asarray(np.ones((300, 300), np.float32))
    with graph.device("/job:worker/task:1"):
        y = hidden + 1
    with af.Session(graph, cluster=cluster) as session:
        for rows in (1, 500):
            first, second = session.run([hidden, y], {x: np.ones((rows, 300), np.float32)})
            assert (first == 300).all() and (second == 301).all() and second.shape == (rows, 300)
        assert session.devices[2].pid is not None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"addresses": ["nowhere"]}, "not an address"),
        ({"addresses": ["a:70000"]}, "not an address"),
        ({"addresses": [7070]}, "an address is a string"),
        ({"addresses": {"worker": ["a:1"]}}, "addresses is a list"),
        ({"addresses": ["a:1"] * 2000}, "at most 1024"),
        ({"timeout": float("nan")}, "timeout is a number"),
        ({"key": "/no/such/key"}, "no key file"),
        ({"key": __file__}, "not a cluster key"),
        ({"key": "/dev/zero"}, "not a cluster key"),
    ],
)
def test_bad_arguments_are_named(key, arguments, message):
    with pytest.raises(af.errors.ActorflowError, match=message):
        af.Cluster(**{"key": key, **arguments})


def test_signals_and_forks_do_the_link_no_harm(workers, key):
    source = """
        import os, random, signal, sys, warnings
        import numpy as np
        import actorflow as af

        def interrupt(*_):
            raise KeyboardInterrupt

        signal.signal(signal.SIGALRM, interrupt)
        random.seed(0)
        with af.EagerSession(asynchronous=True, cluster=af.Cluster(sys.argv[1], key=sys.argv[2])) as session:
            small, large = session.asarray(np.arange(4000)), session.asarray(np.arange(9000))
            (small + small).numpy(), (large + large).numpy(), session.asarray(np.arange(4000)).numpy()
            for _ in range(1500):
                try:
                    signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-5, 5e-4))
                    while True:
                        assert (small + session.asarray(np.arange(4000))).numpy()[-1] == 7998
                        assert (large + large).numpy()[-1] == 17998
                except KeyboardInterrupt:
                    pass
            warnings.simplefilter("ignore", DeprecationWarning)
            if not os.fork():
                try:
                    small.numpy()
                except af.errors.FailedPreconditionError:
                    os._exit(0)
            print(os.wait()[1], int(small.sum()), int(large.sum()))
    """
    assert run_script(source, workers[1].address, key).split() == ["0", "7998000", "40495500"]
