import os
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import actorflow as af
from actorflow import errors


def remember(seen, x):
    count = len(seen)
    time.sleep(0.002)
    seen.append(float(x))
    return np.array([count, len(seen), os.getpid()])


def test_each_session_builds_its_own_and_builds_it_again_after_a_restart():
    graph = af.Graph()
    x, seen = graph.placeholder(af.float32, ()), graph.resource(list, range(3), device="cpu:1")
    step = af.kernel(remember, pure=True).on("cpu:0")(seen, x)
    last = af.kernel(lambda seen: seen[-1])(seen)
    config = af.ConfigProto(inter_op_parallelism_threads=4)
    with af.Session(graph, config, devices=["cpu:0", "cpu:1"]) as session:
        with ThreadPoolExecutor(4) as pool:
            results = list(pool.map(lambda _: session.run(step, {x: 7}).tolist(), range(12)))
        assert sorted(results) == [[n, n + 1, session.devices[1].pid] for n in range(3, 15)]
        assert session.run(last, None, af.RunOptions(inter_op_thread_pool=-1)) == 7
        with af.Session(graph, devices=["cpu:1"]) as other:
            assert other.run(last) == 2
        session.devices[1].restart()
        assert session.run(last) == 2


def test_one_without_a_device_stays_on_the_default_one(graph, runs):
    table = graph.resource(np.copy, np.arange(100_000))
    far = graph.asarray(5, device="cpu:1") + 0
    bump = af.kernel(lambda table, i: table.put(int(i), -1) or int(table.sum()))(table, far)
    assert runs.run(bump) == sum(range(100_000)) - 6
    assert runs.run(af.kernel(lambda table: int(table[5]))(table)) == -1
    with pytest.raises(ZeroDivisionError):
        runs.run(af.kernel(len)(graph.resource(lambda: 1 / 0)))


def test_misuse_is_refused(session):
    graph = af.Graph()
    x = graph.placeholder(af.float32)
    near, far = graph.resource(list, device="cpu:0"), graph.resource(list, device="cpu:1")
    with pytest.raises(errors.UnimplementedError, match="resource"):
        graph.to_graph_def()
    with pytest.raises(errors.InvalidArgumentError, match="different devices"):
        af.kernel(max)(near, far)
    with pytest.raises(TypeError, match=r"graph\.resource"):
        af.kernel(max)(session.resource(list), x)
    with pytest.raises(TypeError, match="hold no tensor"):
        graph.resource(list, x)
