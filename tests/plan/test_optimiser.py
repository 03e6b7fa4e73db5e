"""Each rewrite happens where it should, stays away where it must, and keeps the answers."""

import numpy as np
import pytest

import actorflow as af
from actorflow import nn
from actorflow._plan.optimiser import loops
from actorflow._plan.program import Loop
from tests.graph.building import cond, counting_loop, node, op, out, scalar
from tests.plan.programs import assert_close, checked, data, op_names, run_graph

IMAGE = (2, 9, 8, 4)
FILTERS, WEIGHTS = data(3, 3, 4, 6), data(4, 6)
SCALE, SHIFT, SLOPES = data(6), data(6, seed=1), data(6, seed=2)


def conv(x, **options):
    return nn.conv(x, FILTERS, **options)


def channels_first(x):
    y = af.permute_dims(conv(x), (0, 3, 1, 2)) * SCALE[:, None, None] + SHIFT[:, None, None]
    return af.permute_dims(af.maximum(0.3 * y, y), (0, 2, 3, 1))


def after(function):
    return lambda x: function(conv(x))


CASES = {
    "batch norm": (lambda x: nn.relu((conv(x) + SHIFT) * SCALE - SHIFT), "conv"),
    "a quotient": (lambda x: af.tanh(x @ WEIGHTS / 3 + SHIFT), "dense"),
    "depthwise": (lambda x: nn.depthwise_conv(x, data(3, 3, 4, 2)) * data(8) + 1, "depthwise_conv"),
    "transposed": (lambda x: nn.conv_transpose(x, data(3, 3, 6, 4), strides=2) * SCALE, "conv_transpose"),
    "through a reshape": (
        lambda x: nn.relu((x.reshape(-1, 4) @ WEIGHTS).reshape(2, 72, 6) + SHIFT),
        "reshape dense reshape",
    ),
    "padding": (lambda x: conv(af.pad(x, [(0, 0), (0, 1), (2, 1), (0, 0)]), strides=2), "conv"),
    "relu6 spelled out": (after(lambda y: nn.relu(af.minimum(af.maximum(y, 0), 6))), "conv relu"),
    "relu after relu6": (after(lambda y: nn.relu(nn.relu6(y))), "conv"),
    "silu": (after(lambda y: y * nn.sigmoid(y)), "conv"),
    "prelu by choice": (after(lambda y: af.where(y > 0, y, y * SLOPES)), "conv"),
    "prelu by size": (after(lambda y: nn.relu(y) + SLOPES * (y - af.abs(y)) * 0.5), "conv"),
    "prelu by negation": (after(lambda y: nn.relu(y) + -SLOPES * nn.relu(-y)), "conv"),
    "prelu by minimum": (after(lambda y: af.maximum(y, 0) + SLOPES * af.minimum(y, 0)), "conv"),
    "layouts": (channels_first, "conv"),
    "a pool": (
        after(lambda y: nn.max_pool(nn.relu(y + SHIFT), 3, strides=2, padding="SAME")),
        "conv max_pool bias",
    ),
    "a resize": (
        lambda x: nn.conv(nn.resize(x, (18, 16)), data(1, 1, 4, 1), strides=2),
        "conv resize get_item",
    ),
    "repeats": (lambda x: af.exp(x * 2) + af.exp(x * 2), "multiply exp add"),
    "nothing": (lambda x: af.exp((x * 1).reshape(-1).reshape(IMAGE).T.T), "exp"),
    # What must stay as it is.
    "a fetched intermediate": (after(lambda y: (y, y * SCALE)), "conv multiply"),
    "a scale after the activation": (after(lambda y: nn.relu(y) * SCALE), "conv multiply"),
    "a scale by row": (after(lambda y: y * data(6, 1)), "conv multiply"),
    "a scale that stretches": (lambda x: x @ data(4, 1) * SCALE, "dense multiply"),
    "a wider scale": (after(lambda y: y * SCALE.astype(float)), "conv multiply"),
    "an infinite scale": (after(lambda y: y * np.float32("inf")), "conv multiply"),
    "a constant minus the layer": (after(lambda y: SHIFT - y), "conv subtract"),
    "a steep maximum": (after(lambda y: af.maximum(y, y * 2)), "conv multiply maximum"),
    "padding with ones": (
        lambda x: conv(af.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)], constant_values=1)),
        "pad conv",
    ),
    "a falling activation": (after(lambda y: nn.max_pool(nn.leaky_relu(y, -0.5), 2)), "conv max_pool"),
    "signed zeros": (lambda x: (1 / (x * 0.0), 1 / (x * -0.0)), "multiply divide multiply divide"),
}


@pytest.mark.parametrize("name", CASES)
def test_rewrites(name):
    function, expected = CASES[name]
    assert op_names(checked(function, IMAGE)) == expected.split()


def test_a_recurrent_layer_projects_its_whole_input_at_once():
    def recurrent(sequence, state):
        for step in sequence:
            state = af.tanh(af.concat([step, state], axis=1) @ data(43, 40) / 8 + data(40))
        return state

    names = op_names(checked(recurrent, (5, 2, 3), (2, 40)))
    assert names.count("dense") == 6
    assert "concat" not in names


def test_intermediates_can_still_be_fed_and_watched(tmp_path):
    graph, image = af.Graph(), data(*IMAGE)
    x = graph.placeholder(af.float32, IMAGE)
    y = conv(x)
    z = nn.relu(y * SCALE)
    options = af.RunOptions()
    options.debug_options.debug_tensor_watch_opts.add(
        node_name=y.op.name, debug_ops=["DebugIdentity"], debug_urls=[tmp_path.as_uri()]
    )
    with af.Session(graph) as session:
        fused, middle = session.run(z, {x: image}), session.run(y, {x: image})
        assert_close([fused, session.run(z, {x: image}, options)], [np.maximum(middle * SCALE, 0)] * 2)
        assert_close([session.run(z, {y: -middle})], [np.maximum(-middle * SCALE, 0)])
    assert_close([np.load(path) for path in tmp_path.iterdir()], [middle])


@pytest.mark.parametrize("taken", [False, True])
def test_what_one_branch_needs_is_computed_on_that_branch(taken):
    graph = af.Graph()
    flag, x = graph.placeholder(bool, ()), graph.placeholder(af.float32, (3,))
    costly = af.exp(x)
    y = cond(graph, flag, x, lambda x: x + costly, lambda x: -x)
    result, program = run_graph(graph, y, {flag: taken, x: data(3)})
    assert_close([result], [data(3) + np.exp(data(3)) if taken else -data(3)])
    assert all(step.guard for step in program.steps[:-1])


@pytest.mark.parametrize("rounds", [0, 3, loops.MAX_ROUNDS, loops.MAX_ROUNDS + 1])
def test_a_short_loop_of_known_length_is_written_out(rounds):
    graph = af.Graph()
    fed_limit = node("limit", "Placeholder", T=None, dtype="type: DT_INT32")
    graph.import_graph_def(counting_loop().replace(fed_limit, scalar("limit", rounds)).encode())
    result, program = run_graph(graph, "total:0", {"scale:0": 3})
    assert result == 9 * rounds
    assert any(isinstance(step, Loop) for step in program.steps) == (rounds > loops.MAX_ROUNDS)


def tensor_array(graph, x):
    handle, flow = op(graph, "TensorArrayV3", np.int32(2), dtype=np.float32).outputs
    return handle, out(graph, "TensorArrayScatterV3", handle, np.int32([1, 0]), x, flow)


def test_elements_pass_straight_through_a_container():
    graph = af.Graph()
    handle, flow = tensor_array(graph, x := graph.placeholder(af.float32, (2, 3)))
    y = out(graph, "TensorArrayReadV3", handle, np.int32(0), flow, dtype=np.float32)
    result, program = run_graph(graph, y, {x: data(2, 3)})
    assert_close([result], [data(2, 3)[1]])
    assert op_names(program) == ["get_item"]


def test_a_container_that_is_misused_still_fails_in_the_run():
    graph = af.Graph()
    handle, flow = tensor_array(graph, x := graph.placeholder(af.float32, (2, 3)))
    y = out(graph, "TensorArrayReadV3", handle, np.int32(2), flow, dtype=np.float32, name="reader")
    with pytest.raises(af.errors.InvalidArgumentError, match=r"reader.*outside the 2 elements"):
        run_graph(graph, y, {x: data(2, 3)})


def test_layers_fuse_after_a_resize_whose_size_is_fed():
    graph = af.Graph()
    x, size = graph.placeholder(af.float32, IMAGE), graph.placeholder(af.int32, (2,))
    y = out(graph, "Conv2D", out(graph, "ResizeBilinear", x, size), FILTERS, strides=[1] * 4, padding="VALID")
    y = out(graph, "BiasAdd", y, SHIFT)
    z = out(graph, "Select", y > 0, y, y * SLOPES)
    result, program = run_graph(graph, z, {x: data(*IMAGE), size: (5, 7)})
    (middle,), _ = run_graph(graph, [y], {x: data(*IMAGE), size: (5, 7)})
    assert_close([result], [np.where(middle > 0, middle, middle * SLOPES)])
    assert op_names(program) == ["lowered", "conv"]
