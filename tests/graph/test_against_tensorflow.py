"""Graphs that TensorFlow builds, run by both."""

import json
import random

import numpy as np
import pytest

import actorflow as af
from actorflow import errors
from tests.graph.building import fresh_name
from tests.tf.harness import sample, tensorflow

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture
def tf():
    return tensorflow()


def agree(runs, tf_graph, steps):
    """Run each of `steps`, which are fetches with their feeds, in TensorFlow and here."""
    tf, prefix = tensorflow(), fresh_name("tf")
    runs.graph.import_graph_def(tf_graph.as_graph_def(), prefix)
    config = tf.compat.v1.ConfigProto(device_count={"CPU": 2}, allow_soft_placement=True)
    with tf.compat.v1.Session(graph=tf_graph, config=config) as theirs:
        for fetches, feeds in steps:
            names = [f"{prefix}/{fetch.name}" for fetch in fetches]
            ours = {f"{prefix}/{key.name}": value for key, value in feeds.items()}
            try:
                expected = theirs.run(fetches, feeds)
            except tf.errors.OpError:
                if (
                    fetches[0].op.type != "TensorListConcat"
                ):  # it gives up on shapes that follow from the rest
                    with pytest.raises(errors.ActorflowError):
                        runs.run(names, ours)
                continue
            for got, wanted in zip(runs.run(names, ours), expected, strict=True):
                if wanted is not None:
                    np.testing.assert_allclose(got, np.asarray(wanted), rtol=1e-4, atol=1e-5, strict=True)


@pytest.fixture(params=["frames", "functions"])
def v1(tf, request):
    """TensorFlow's first API, building in a new graph with either kind of control flow."""
    v1 = tf.compat.v1
    (v1.disable_control_flow_v2 if request.param == "frames" else v1.enable_control_flow_v2)()
    with tf.Graph().as_default():
        yield v1
    v1.enable_control_flow_v2()


def test_loops_and_branches_inside_each_other(tf, v1, runs):
    n, x = v1.placeholder(tf.int32, ()), v1.placeholder(tf.float32, (None, 2))

    def outer(i, total, rows):
        def odd():
            return tf.while_loop(lambda j, t: j < i, lambda j, t: (j + 1, t * 0.5 + x), (0, total))[1]

        total = tf.cond(tf.equal(i % 2, 1), odd, lambda: total - tf.reduce_sum(rows))
        return i + 1, total, tf.concat([rows, total[:1]], 0)

    shapes = tuple(map(tf.TensorShape, ([], [None, 2], [None, 2])))
    results = tf.while_loop(lambda i, *_: i < n, outer, (0, x, tf.zeros((0, 2))), shapes)
    guarded = tf.cond(
        n > 2, lambda: tf.while_loop(lambda a, b: a < n, lambda a, b: (b, a + b), (0, 1))[1], lambda: n
    )
    chosen = tf.switch_case(n, [lambda: x, lambda: -x, lambda: x * x])
    cased = tf.case([(n < 1, lambda: x + 1), (n < 3, lambda: x + 2)], lambda: x + 3)
    fetches = [*results, guarded, chosen, cased]
    agree(runs, n.graph, [(fetches, {n: count, x: sample((count % 3 + 1, 2))}) for count in (-1, 0, 1, 2, 6)])


def test_tensor_arrays(tf, v1, runs):
    x = v1.placeholder(tf.float32, (None, 3))
    pieces = tf.TensorArray(tf.float32, 0, dynamic_size=True, infer_shape=False, element_shape=(None, 3))
    _, pieces = tf.while_loop(
        lambda i, _: i < tf.shape(x)[0], lambda i, a: (i + 1, a.write(i, x[:i])), (0, pieces)
    )
    sparse = tf.TensorArray(tf.float32, 4, element_shape=(3,), clear_after_read=False).scatter([2], x[:1])
    halves = tf.TensorArray(tf.float32, 2, infer_shape=False).split(x, [1, tf.shape(x)[0] - 1])
    fetches = [
        tf.map_fn(lambda row: tf.map_fn(tf.tanh, row), x),
        tf.scan(lambda total, row: total * row, x, reverse=True),
        tf.foldl(tf.maximum, x),
        pieces.concat(),
        pieces.size(),
        sparse.stack(),
        sparse.gather([2, 0]),
        halves.read(1),
    ]
    steps = [([fetch], {x: sample((rows, 3))}) for rows in (1, 4) for fetch in fetches]
    agree(runs, x.graph, [*steps, (fetches[:1], {x: sample((0, 3))})])


def test_tensor_lists(tf, runs):
    raw = tf.raw_ops
    with tf.Graph().as_default() as graph:
        x, n = tf.compat.v1.placeholder(tf.float32, (3, 2)), tf.compat.v1.placeholder(tf.int32, ())
        f32 = {"element_dtype": tf.float32}
        rows = raw.TensorListFromTensor(tensor=x, element_shape=[2])
        reserved = raw.TensorListReserve(element_shape=[-1], num_elements=n, **f32)
        lists = [
            reserved,
            raw.TensorListSetItem(input_handle=reserved, index=1, item=x[0]),
            raw.TensorListSetItem(input_handle=rows, index=n, item=x[0], resize_if_index_out_of_bounds=True),
            raw.TensorListResize(input_handle=rows, size=n),
            raw.TensorListPushBack(
                input_handle=raw.EmptyTensorList(element_shape=-1, max_num_elements=n, **f32), tensor=x
            ),
            raw.TensorListScatter(tensor=x, indices=[0, n + 3, 2], element_shape=-1),
            raw.TensorListScatterV2(tensor=x, indices=[0, 1, 3], element_shape=[2], num_elements=n),
            raw.TensorListScatterIntoExistingList(
                input_handle=rows, tensor=x[:1], indices=[tf.minimum(n, 3)]
            ),
            raw.TensorListSplit(tensor=x, element_shape=[-1, 2], lengths=tf.cast([n, 3 - n], tf.int64)),
            raw.TensorListPopBack(input_handle=rows, element_shape=-1, **f32)[0],
        ]
        reads = [
            lambda items: [raw.TensorListStack(input_handle=items, element_shape=-1, **f32)],
            lambda items: [raw.TensorListGetItem(input_handle=items, index=0, element_shape=-1, **f32)],
            lambda items: [raw.TensorListGather(input_handle=items, indices=[1, 0], element_shape=-1, **f32)],
            lambda items: list(raw.TensorListConcat(input_handle=items, element_shape=None, **f32)),
            lambda items: [raw.TensorListLength(input_handle=items)],
            lambda items: [raw.TensorListElementShape(input_handle=items, shape_type=tf.int32)],
        ]
        fetches = [read(items) for items in lists for read in reads]
    agree(runs, graph, [(each, {x: sample((3, 2)), n: count}) for count in (0, 2, 5) for each in fetches])


@pytest.mark.parametrize("resource", [False, True])
def test_variables_and_training(tf, v1, runs, resource):
    x = v1.placeholder(tf.float32, (None, 3))
    w = v1.Variable(sample((3, 2)), use_resource=resource)
    count = v1.Variable(0, use_resource=resource or v1.control_flow_v2_enabled())
    train = v1.train.GradientDescentOptimizer(0.01).minimize(tf.reduce_sum(tf.square(x @ w)), var_list=[w])

    def body(i):
        with tf.control_dependencies([count.assign_add(i)]):
            return i + 1

    updates = [
        train,
        tf.while_loop(lambda i: i < 4, body, [0])[0].op,
        v1.scatter_add(w, [0, 0], x[:2, :2]).op,
        v1.scatter_mul(w, [2], x[:1, :2]).op,
        v1.scatter_nd_update(w, [[1, 1]], x[0, :1]).op,
        w[1:, 0].assign(x[0, :2]).op,
    ]
    read, feeds = [w.read_value(), count.read_value()], {x: sample((4, 3))}
    steps = [(read, {}), ([v1.global_variables_initializer()], {})]
    agree(runs, x.graph, steps + [step for update in updates for step in (([update], feeds), (read, {}))])


@pytest.mark.parametrize("lowered", [False, True])
@pytest.mark.parametrize("kind", ["cnn", "lstm"])
def test_frozen_keras_models(tf, kind, lowered):
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    layers = tf.keras.layers
    if kind == "cnn":
        shape = (8, 8, 3)
        stack = [layers.Conv2D(4, 3), layers.BatchNormalization(), layers.MaxPool2D(), layers.Flatten()]
    else:
        shape = (5, 3)
        stack = [layers.Masking(), layers.Bidirectional(layers.LSTM(4, return_sequences=True)), layers.GRU(3)]
    model = tf.keras.Sequential([tf.keras.Input(shape), *stack, layers.Dense(2, "softmax")])
    function = tf.function(model).get_concrete_function(tf.TensorSpec((None, *shape)))
    frozen = convert_variables_to_constants_v2(function, lower_control_flow=lowered)
    graph = af.Graph()
    graph.import_graph_def(frozen.graph.as_graph_def())
    with af.Session(graph) as session:
        for batch in (1, 3):
            x = sample((batch, *shape))
            got = session.run(frozen.outputs[0].name, {frozen.inputs[0].name: x})
            np.testing.assert_allclose(got, model(x).numpy(), rtol=1e-4, atol=1e-6, strict=True)


def test_tensorflow_runs_our_graph_and_reads_our_trace(tf):
    from tensorflow.python.client import timeline

    graph = af.Graph()
    x = graph.placeholder(af.float32, (None, 3), "x")
    w = graph.variable(sample((3, 2)), "w")
    y = af.tanh(x @ w).sum(axis=1)
    step, feeds = w.assign_add(1), {"x:0": sample((4, 3))}
    v1 = tf.compat.v1
    with af.Session(graph) as ours, tf.Graph().as_default(), v1.Session() as theirs:
        tf.import_graph_def(v1.GraphDef.FromString(graph.to_graph_def().SerializeToString()), name="")
        theirs.run(w.initializer.name)
        for fetch in (y.name, step.name, y.name):
            np.testing.assert_allclose(ours.run(fetch, feeds), theirs.run(fetch, feeds), atol=1e-5)
        metadata = v1.RunMetadata()
        ours.run(y, feeds, v1.RunOptions(trace_level=v1.RunOptions.FULL_TRACE), metadata)
    events = json.loads(timeline.Timeline(metadata.step_stats).generate_chrome_trace_format(show_memory=True))
    assert {"matmul", "tanh", "sum"} <= {
        event["name"] for event in events["traceEvents"] if event["ph"] == "X"
    }


def test_control_flow_spread_over_devices(tf, v1, runs):
    x, n = v1.placeholder(tf.float32, (None, 3)), v1.placeholder(tf.int32, ())
    w = v1.Variable(1.0, use_resource=True)

    def far(function):
        def placed(*inputs):
            with tf.device("/cpu:1"):
                return function(*inputs)

        return placed

    rows = tf.map_fn(far(tf.tanh), x * w)
    chosen = tf.cond(n > 1, lambda: far(tf.exp)(rows) + x, lambda: -rows)
    with tf.control_dependencies([far(w.assign_add)(tf.reduce_sum(chosen))]):
        after = far(tf.scan)(tf.add, chosen) * w.read_value()
    steps = [([after, chosen], {x: sample((count + 1, 3)), n: count}) for count in range(4)]
    agree(runs, x.graph, [([w.initializer], {}), *steps])


def random_program(tf, rng, pool, depth):
    """Two integers computed from `pool` by branches and loops, nested up to `depth`."""

    def inner(*more):
        seed = rng.random()
        return lambda *own: random_program(tf, random.Random(seed), [*pool, *more, *own, *own], depth - 1)

    def loop(a, b):
        step, order = inner(), rng.sample(range(4), 2)

        def body(i, x, y, array):
            values = [*step(i, x, y), x, y]
            return i + 1, values[order[0]], values[order[1]], array.write(i, values[0])

        count = rng.choice([a % 4, tf.constant(rng.randrange(3))])
        start = (0, a, b, tf.TensorArray(tf.int32, count, element_shape=()))
        _, x, y, array = tf.while_loop(lambda i, *_: i < count, body, start)
        return [x + tf.reduce_sum(array.stack()), y]

    def branch(a, b):
        return tf.cond(rng.choice([a % 2 > 0, a < b, tf.constant(True)]), inner(), inner())

    def plain(a, b):
        return [a * b % 97 + 1, tf.reduce_sum(tf.range(a % 4))]

    pool = list(pool)
    for _ in range(rng.randint(1, 3)):
        pool += rng.choice([plain, branch, loop] if depth else [plain])(
            rng.choice(pool[-4:]), rng.choice(pool)
        )
    return [pool[-2], rng.choice(pool)]


def test_random_nests_of_branches_and_loops(tf, v1, runs):
    a, b = v1.placeholder(tf.int32, ()), v1.placeholder(tf.int32, ())
    fetches = [result for seed in range(4) for result in random_program(tf, random.Random(seed), [a, b], 2)]
    agree(runs, a.graph, [(fetches, {a: x, b: y}) for x, y in ((3, 2), (6, 7), (1, 5), (0, 0))])
