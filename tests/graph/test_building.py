import numpy as np
import pytest

import actorflow as af
from actorflow import errors
from tests.graph.building import op, out, same


def test_tensors_know_their_names_and_what_they_can_of_their_specs():
    graph = af.Graph()
    x = graph.placeholder(af.float32, (None, 3), "x")
    y = af.tanh(x @ np.ones((3, 2), np.float32))
    assert (x.name, y.name, y.shape, y.dtype) == ("x:0", "tanh:0", (None, 2), np.float32)
    assert af.tanh(y).name == "tanh_1:0"
    assert graph.placeholder(af.int32, name="x").name == "x_1:0"
    assert graph.operation("tanh").output(0) is y is graph.tensor("tanh")
    assert graph.operation("missing") is None
    assert [each.name for each in y.op.inputs] == ["matmul:0"]
    anything = graph.placeholder(af.float32) + 1
    assert (anything.shape, anything.dtype) == (None, np.float32)


def test_an_op_with_several_results_is_one_node(graph, runs):
    values, vectors = af.linalg.eigh(graph.asarray(np.diag([2.0, 1.0])))
    assert (values.op, values.index, vectors.index) == (vectors.op, 0, 1)
    same(runs.run(values.op)[0], [1.0, 2.0])


def test_a_failed_build_adds_nothing():
    graph = af.Graph()
    x = graph.placeholder(af.float32, (None, 3))
    for build in (
        lambda: x @ np.ones((4, 2)),
        lambda: op(graph, "MatMul", x, np.ones((4, 2), np.float32)),
        lambda: op(graph, "AddV2", x, np.ones(3)),
        lambda: op(graph, "Relu", x, name="Placeholder"),
        lambda: op(graph, "Relu", x, name="a b"),
        lambda: op(graph, "Relu", x, x),
        lambda: op(graph, "Relu", x, alpha=1.0),
        lambda: op(graph, "Cast", x),
        lambda: op(graph, "Switch", x, x),
        lambda: x + af.Graph().asarray(1.0),
    ):
        with pytest.raises(errors.InvalidArgumentError):
            build()
    assert len(graph.operations()) == 1
    with pytest.raises(errors.NotFoundError, match="Frobnicate"):
        graph.op_builder("Frobnicate")


def test_tensorflow_types_infer_shapes_around_unknown_sizes():
    graph = af.Graph()
    images = graph.placeholder(af.float32, (None, 8, 8, 3))
    features = out(
        graph, "Conv2D", images, np.ones((3, 3, 3, 4), np.float32), strides=(1, 2, 2, 1), padding="SAME"
    )
    assert features.shape == (None, 4, 4, 4)
    assert out(graph, "Reshape", features, (-1, 64)).shape == (None, 64)
    assert out(graph, "StridedSlice", features, (0,), (5,), (1,)).shape == (None, 4, 4, 4)
    assert out(graph, "Shape", features).shape == (4,)
    assert out(graph, "Squeeze", features).shape is None
    assert out(graph, "Fill", graph.placeholder(af.int32, (2,)), 1.5).dtype == np.float32


@pytest.mark.parametrize("eager", [False, True])
def test_one_builder_serves_graphs_and_eager_sessions(eager, graph, runs, session):
    host, value = (session, lambda t: t.numpy()) if eager else (graph, runs.run)
    x = host.asarray(np.array([-7, 7, 1, 2], np.int32))
    same(value(out(host, "Div", x, 5)), [-1, 1, 0, 0], np.int32)
    split = op(host, "Split", 0, x, num_split=2)
    assert (split.type, split.num_outputs, split.output_list_length("output")) == ("Split", 2, 2)
    joined = op(host, "ConcatV2", [split.output(1), split.output(0)], 0)
    assert (joined.input_list_length("values"), joined.get_attr("N")) == (2, 2)
    same(value(joined.output(0)), [1, 2, -7, 7], np.int32)
    same(value(out(host, "Const", value=np.arange(2.0))), [0.0, 1.0])
    with pytest.raises(IndexError):
        split.output(2)
    with pytest.raises(errors.InvalidArgumentError, match="no input called"):
        joined.input_list_length("nothing")
    with pytest.raises(errors.InvalidArgumentError, match="must be int32"):
        op(host, "AddV2", x, 0.5)
    builder = host.op_builder("Neg").add_input(x)
    builder.build()
    with pytest.raises(errors.FailedPreconditionError, match="built already"):
        builder.build()


def test_eager_ops_are_placed_and_do_not_follow_later_writes(session):
    x = session.asarray([1.0, 2.0])
    copy, moved = out(session, "Identity", x), out(session, "Neg", x, device="cpu:1")
    x[0] = 5
    same(copy.numpy(), [1.0, 2.0])
    assert moved.device == session.devices[1]
    with pytest.raises(errors.UnimplementedError, match="control"):
        op(session, "Neg", x, after=[x])
    with pytest.raises(errors.UnimplementedError, match="only in a graph"):
        session.op_builder("Placeholder")


def test_device_scopes_nest_and_take_functions_without_tensors():
    graph = af.Graph()
    with graph.device("/job:worker"):
        with graph.device("cpu:1"):
            zeros = af.zeros(3)
            with graph.device(None):
                free = zeros + 1
        outer = zeros + 1
    assert [t.op.device for t in (zeros, free, outer)] == ["/job:worker/device:CPU:1", "", "/job:worker"]
    with graph.as_default():
        assert af.ones(2).graph is graph
    with pytest.raises(errors.InvalidArgumentError, match="not a device name"), graph.device("fast one"):
        pass


def test_constants_and_kernels_capture_their_values_when_built(graph, runs, session):
    data, state = np.ones(5000), {"offset": 1}
    constant = graph.asarray(data)
    result = af.kernel(lambda x, more: x + more.max() + state["offset"])(constant, data) + session.asarray(
        10.0
    )
    data[:], state["offset"] = 0, 100
    same(runs.run(result), np.full(5000, 13.0))
    with pytest.raises(TypeError, match="has no value"):
        bool(constant.sum() > 0)


def test_eager_ops_of_one_type_keep_their_own_attrs_dtypes_and_names(session):
    for _ in range(2):
        for dtype in (np.float32, np.float64):
            a = np.array([[1, 2], [3, 4]], dtype)
            for transposed in (False, True):
                product = out(session, "MatMul", a, a, transpose_a=transposed).numpy()
                np.testing.assert_array_equal(product, (a.T if transposed else a) @ a, strict=True)
    for name in ("first", "second"):
        builder = session.op_builder("AddV2", name).add_input(np.ones(2)).add_input(np.ones(3))
        with pytest.raises(af.errors.InvalidArgumentError, match=name):
            builder.build()
