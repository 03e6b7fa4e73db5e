"""Replays, pieces of batches and chains give what the kernels give when they are called one by one."""

import gc
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import actorflow as af
from actorflow import nn
from actorflow._ops import threads, workspace
from actorflow._ops.nn import blocks, winograd
from actorflow._ops.plan import GROUP
from actorflow._plan.compiler import Compiled
from actorflow._plan.replay import batches, grouped
from tests.nn.test_blocked_kernels import forget_plans, geometry, rng  # noqa: F401
from tests.plan.programs import assert_close, checked, data, op_by_op, program_of


def groups(program):
    return [type(step.attrs[0]).__name__ for step in grouped(program).steps if step.op is GROUP]


def network(x):
    y = nn.max_pool(nn.relu(nn.conv(x, data(3, 3, 3, 16), data(16), padding="SAME")), 2)
    y = y + nn.depthwise_conv(y, data(3, 3, 16, 1), padding="SAME", activation="relu6")
    y = af.concat([nn.resize(y, (6, 6)), nn.resize(y, (6, 6), "nearest")], axis=-1)[:, 1:]
    return nn.softmax(y.reshape(-1, 960) @ data(960, 5) / 500), y


def test_layers_of_any_geometry(rng):  # noqa: F811
    for trial in range(12):
        shape, window, options = geometry(rng)
        channels, groups_of = [(1, 1), (4, 4), (4, 2), (20, 20)][trial % 4]
        pooling = {name: options[name] for name in ("strides", "padding")}

        def layers(x, window=window, options=options, pooling=pooling, depth=groups_of):
            channels, finish = x.shape[-1], {"activation": "leaky_relu", "slope": data(6)}
            return (
                nn.conv(x, data(*window, depth, 6), data(6), **options, **finish),
                nn.depthwise_conv(x[::-1], data(*window, channels, 2), **options),
                nn.conv_transpose(x, data(*window, 3, channels), data(3), strides=options["strides"]),
                nn.max_pool(x, window, **pooling),
                nn.avg_pool(x, window, **pooling),
                nn.relu(x @ data(channels, 40) + data(40)),
            )

        assert groups(checked(layers, (2, *shape, channels), dtype=np.float32))


def test_winograd_recovers_from_a_wild_value_in_any_replay(rng, monkeypatch):  # noqa: F811
    monkeypatch.setattr(winograd, "pays", lambda *_, **__: True)

    def layer(x):
        return nn.conv(x, np.abs(data(3, 3, 5, 7)), data(7), padding="SAME", activation="relu")

    compiled, image = Compiled(checked(layer, (1, 13, 10, 5)), np), data(1, 13, 10, 5)
    for value in (1, np.inf, 2):
        image[0, 4, 4, 0] = value
        with np.errstate(all="ignore"):
            assert_close(compiled.call(image), op_by_op(layer, [image]))


@pytest.mark.parametrize("seed", range(25))
def test_buffers_are_never_reused_while_a_view_needs_them(seed):
    moves = (
        lambda a, b: a + b,
        lambda a, b: af.tanh(a) * data(4),
        lambda a, b: a.T,
        lambda a, b: a[::-1] - a,
        lambda a, b: af.broadcast_to(a[0], (4, 4)) * b[1, 2],
        lambda a, b: a.reshape(2, 8).T.reshape(4, 4),
        lambda a, b: nn.sigmoid(a @ data(4, 4) + data(4)),
        lambda a, b: af.concat([a[:1], b[1:]]),
        lambda a, b: a - af.max(b, axis=0),
        lambda a, b: af.where(a > 0.25, a, b),
    )

    def tangle(x, y):
        choices, values = np.random.default_rng(seed), [x, y]
        for _ in range(60):
            a, b = (values[-min(int(back), len(values))] for back in choices.integers(1, 5, 2))
            values.append(moves[choices.integers(len(moves))](a, b))
        return values[30], *values[-3:]

    assert groups(checked(tangle, (4, 4), (4, 4))) == ["Script"]


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setattr(threads, "_count", 2)
    monkeypatch.setattr(batches, "_LEAST_NANOSECONDS", 0)
    monkeypatch.setattr(batches, "_LEAST_STATEMENT_NANOSECONDS", 0)


@pytest.mark.parametrize("batch", [2, 7])
def test_a_batch_runs_in_pieces(small_pieces, batch):
    assert groups(checked(network, (batch, 20, 20, 3))) == ["Batched"]


@pytest.mark.parametrize(
    "mix",
    [
        lambda y: y - af.mean(y, axis=0),
        lambda y: nn.softmax(y, axis=0),
        lambda y: y[::-1],
        lambda y: y * data(4, 1, 1, 1),
        lambda y: y.T,
        lambda y: af.concat([y, y]),
        lambda y: y + y[:, 0],
    ],
)
def test_items_that_meet_are_not_put_in_different_pieces(small_pieces, mix):
    checked(lambda x: nn.conv(mix(nn.conv(x, data(1, 1, 4, 4))), data(1, 1, 4, 2)), (4, 4, 4, 4))


def test_threads_share_the_columns_of_a_wide_product(monkeypatch):
    monkeypatch.setattr(threads, "_count", 3)
    monkeypatch.setattr(blocks, "_SHARED_NANOSECONDS", 1)
    assert groups(checked(lambda x: af.tanh(af.tanh(x @ data(9, 70)) @ data(70, 35)) + x[:, :1] - 1, (2, 9)))


def test_few_rows_meet_wide_weights_panel_by_panel(monkeypatch):
    monkeypatch.setattr(threads, "_count", 2)
    monkeypatch.setattr(blocks, "multiplies_in_place", lambda: True)
    assert groups(checked(lambda x: x @ data(900, 330) + data(330), (20, 900))) == ["Script"]


def test_a_script_serves_shapes_that_only_the_run_knows():
    def layers(x):
        return nn.max_pool(nn.conv(x, data(3, 3, 2, 4), data(4), activation="relu") * 2 + 1, 2)

    program = program_of(layers, (None, None, None, 2))
    compiled = Compiled(program, np)
    assert groups(program) == ["Script"]
    for seed, shape in enumerate([(1, 8, 9, 2), (3, 5, 5, 2), (0, 5, 5, 2), (1, 8, 9, 2)]):
        assert_close(compiled.call(x := data(*shape, seed=seed)), op_by_op(layers, [x]))
    with pytest.raises(af.errors.InvalidArgumentError, match=r"the node.*does not fit"):
        compiled.call(data(1, 1, 1, 2))


def test_a_failure_in_a_replay_names_its_node():
    def powers(x):
        for _ in range(20):
            x = x - 1
        return 2**x

    program = program_of(powers, (3,), dtype=np.int32)
    program.steps[-1].origin = program.steps[-1].origin._replace(name="the power")
    compiled = Compiled(program, np)
    assert groups(program) == ["Script"]
    with pytest.raises(af.errors.InvalidArgumentError, match="the power"):
        compiled.call(np.int32([21, 22, 0]))
    assert compiled.call(np.int32([21, 22, 23]))[0].tolist() == [2, 4, 8]


def test_runs_on_several_threads_do_not_disturb_each_other(small_pieces):
    compiled = Compiled(program_of(network, (4, 20, 20, 3)), np)
    images = [data(4, 20, 20, 3, seed=seed) for seed in range(4)]
    expected = [op_by_op(network, [image]) for image in images]
    with ThreadPoolExecutor(4) as pool:
        for index, results in enumerate(pool.map(compiled.call, images * 25)):
            assert_close(results, expected[index % 4])


def test_a_large_formula_allocates_only_its_result_and_gives_the_same_bits():
    def formula(a, b):
        return (a * b + 2) * (a - b) - a * a

    a, b = data(1000, 1000).T, data(1000, 1000, seed=1).T
    compiled = Compiled(program_of(formula, a.shape, b.shape), np)
    tracemalloc.start()
    (result,) = compiled.call(a, b)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(result, formula(a, b), strict=True)
    assert peak < 1.5 * a.nbytes


def test_the_blocks_of_a_recording_share_even_very_large_scratch_memory():
    shapes = [(3 << 20,), (3 << 20, 1), ((3 << 20) + 5,)]
    with workspace.recorded_in(workspace.Recording(1)):
        first, *others = (workspace.scratch(np, "windows", shape, np.dtype("f")) for shape in shapes)
    assert all(np.may_share_memory(first, other) for other in others)


def test_an_idle_workspace_gives_its_memory_back():
    compiled, image = Compiled(program_of(network, (1, 200, 200, 3)), np), data(1, 200, 200, 3)
    forget_plans()
    workspace.trim(), workspace.trim()
    gc.disable()
    tracemalloc.start()
    try:
        first = compiled.call(image)
        workspace.trim()
        busy = tracemalloc.get_traced_memory()[0]
        workspace.trim()
        idle = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
        gc.enable()
    assert idle < 500_000 < 4_000_000 < busy
    assert_close(compiled.call(image), first)
