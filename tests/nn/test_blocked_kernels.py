"""The blocked kernels on random geometry, however their work is cut up and shared."""

import numpy as np
import pytest
from threadpoolctl import threadpool_info

import actorflow as af
from actorflow._array.host import Host
from actorflow._ops import threads
from actorflow._ops.nn import blocks, convolution, depthwise, layers, pooling, winograd
from tests.nn import reference as ref
from tests.ops.harness import data


def forget_plans():
    for module in (convolution, depthwise, pooling, winograd):
        module._plan.cache_clear()


@pytest.fixture(params=["as they are", "tiny and shared", "tiny and packed"])
def rng(request, monkeypatch):
    """Random numbers, with blocks of one of several kinds in force."""
    if "tiny" in request.param:
        monkeypatch.setattr(blocks, "_CPU_BLOCK_BYTES", 1500)
        monkeypatch.setattr(blocks, "_SHARED_NANOSECONDS", 1)
        monkeypatch.setattr(blocks, "_UNPACKED_MULTIPLICATIONS", 2000)
        monkeypatch.setattr(blocks, "multiplies_in_place", lambda: "shared" in request.param)
        monkeypatch.setattr(convolution, "_MERGED_FROM", 1)
        monkeypatch.setattr(winograd, "_BLOCK_TILES", 3)
        monkeypatch.setattr(layers, "_PACKED_ROWS", 4)
        monkeypatch.setattr(blocks, "_FILLED_FROM", 4)
        monkeypatch.setattr(layers, "_ALIGNED_FROM", 4)
        monkeypatch.setattr(layers, "_TILED_FROM", 1)
        monkeypatch.setattr(layers, "_TILE", 40)
        monkeypatch.setattr(threads, "_count", 3)
    forget_plans()
    yield np.random.default_rng(len(request.param))
    forget_plans()


def run(name, x, *arguments, **options):
    return getattr(af.nn, name)(Host()._take(x), *arguments, **options)._to_host()


def geometry(rng, beyond_window=True):
    """A spatial shape, a window that fits it, and how to sweep."""
    rank = int(rng.integers(1, 4))
    window, strides, dilation = (tuple(rng.integers(1, top, rank).tolist()) for top in (7 - rank, 4, 3))
    shape = [
        (k - 1) * d + 1 + int(rng.integers(0, 40 // rank**2)) for k, d in zip(window, dilation, strict=True)
    ]
    explicit = [tuple(rng.integers(0, 6 if beyond_window else k, 2).tolist()) for k in window]
    padding = ("SAME", "VALID", explicit)[rng.integers(3)]
    return shape, window, {"strides": strides, "padding": padding, "dilation": dilation}


def assert_close(got, expected, context=None, tolerance=1e-5):
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape), context
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    np.testing.assert_allclose(got, expected, rtol=0, atol=tolerance * scale, err_msg=str(context))


def test_convolution(rng):
    for _ in range(100):
        shape, window, sweep = geometry(rng)
        batch, groups, depth, width = rng.integers(1, (4, 4, 4, 32))
        x, filters = data((batch, *shape, groups * depth)), data((*window, depth, groups * width), seed=1)
        bias, slope = data((2, groups * width), seed=2, low=-1, high=rng.choice([1, 3]))
        y = ref.conv(x, filters, bias, **sweep)
        got = run("conv", x, filters, bias, activation="leaky_relu", slope=slope, **sweep)
        assert_close(got, np.where(y > 0, y, y * slope), (x.shape, filters.shape, sweep))


def test_transposed_convolution(rng):
    for _ in range(30):
        size, window, sweep = geometry(rng)
        groups, outputs, inputs = rng.integers(1, 4, 3)
        filters = data((*window, outputs, groups * inputs), seed=1)
        x = data(ref.conv(data((2, *size, groups * outputs)), filters, **sweep).shape)
        options = {"size": size, "groups": groups, **sweep}
        assert_close(
            run("conv_transpose", x, filters, **options), ref.conv_transpose(x, filters, **options), options
        )


@pytest.mark.parametrize("name", ["max_pool", "avg_pool"])
def test_pools(rng, name):
    for _ in range(50):
        shape, window, sweep = geometry(rng, beyond_window=False)
        sweep["dilation"] = sweep["dilation"] if sweep["padding"] == "VALID" else 1
        x = data((rng.integers(1, 4), *shape, rng.choice([1, 3, 16])))
        assert_close(
            run(name, x, window, **sweep), getattr(ref, name)(x, window, **sweep), (x.shape, window, sweep)
        )


@pytest.mark.parametrize("shape", [(700, 50, 33), (100, 400, 400), (9000, 3, 40), (5, 700, 700)])
def test_dense(rng, shape):
    x, weights, bias = data(shape[:2]), data(shape[1:], seed=1), data(shape[2:], seed=2)
    assert_close(run("dense", x, weights, bias, activation="relu"), np.maximum(x @ weights + bias, 0))


@pytest.mark.parametrize("size", winograd.SIZES)
def test_winograd(rng, monkeypatch, size):
    monkeypatch.setattr(winograd, "pays", lambda *_, **__: True)
    for padding in ("SAME", "VALID", [(0, 7), (3, 0)]) * 3:
        x, bias = data((rng.integers(1, 4), *rng.integers(size, 22, 2), 5)), data((7,), seed=2)
        filters = data((size, size, 5, 7), seed=1)
        y = ref.conv(x, filters, bias, padding=padding)
        got = run("conv", x, filters, bias, padding=padding, activation="leaky_relu", slope=0.25)
        assert_close(got, np.maximum(y, y / 4), x.shape)


@pytest.mark.parametrize("depth", [1, 32])
@pytest.mark.parametrize("value", [np.inf, np.nan, 3e38])
def test_a_wild_value_reaches_only_the_windows_that_hold_it(rng, value, depth):
    x, filters = data((1, 40, 40, 32)), data((3, 3, depth, 32), seed=1, low=0.1, high=0.5)
    x[0, 10, 13, 3] = value
    got = run("conv", x, filters)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(got, ref.conv(x, filters), rtol=1e-4, atol=1e-3)


def test_a_pool_far_larger_than_its_input_costs_no_more():
    x = data((1, 3, 4, 2))
    for name, reduce in (("max_pool", np.max), ("avg_pool", np.mean)):
        expected = np.broadcast_to(reduce(x, axis=(1, 2)), x.shape)
        assert_close(run(name, x, 10**9, strides=1, padding="SAME"), expected)


@pytest.mark.parametrize("name", ["relu", "relu6", "elu", "softplus", "gelu"])
def test_an_activation_gives_the_same_bits_whatever_the_size(name):
    x = np.array([-0.0, 0.0, np.nan, -np.inf, np.inf, -1.5, 1e-40], np.float32)
    assert run(name, np.tile(x, 1000)).tobytes() == np.tile(run(name, x), 1000).tobytes()


def test_resize(rng):
    for channels in (1, 3, 8, 300):
        x, size = data((3, *rng.integers(1, 12, 2), channels)), rng.integers(1, 40, 2).tolist()
        assert_close(run("resize", x, size), ref.resize_linear(x, size), (x.shape, size))


def test_resize_keeps_a_nan_among_its_neighbours():
    x = data((1, 12, 12, 8))
    x[0, 5, 5, 0] = np.nan
    assert np.isnan(run("resize", x, (24, 24))).sum() == 16


def test_resize_keeps_a_flat_picture_exactly_flat():
    assert (run("resize", np.full((1, 7, 9, 3), 255, np.uint8), (23, 13)) == 255).all()


def test_sharing_work_gives_blas_its_threads_back(rng):
    before = threadpool_info()
    run("conv", data((2, 40, 40, 8)), data((3, 3, 8, 8)))
    assert threadpool_info() == before


def test_moments_of_many_cells_do_not_drift():
    x = data((300_001, 2), low=999, high=1001)
    mean, variance = (part._to_host() for part in af.nn.channel_moments(Host()._take(x)))
    np.testing.assert_allclose(mean, x.mean(0, np.float64), rtol=1e-6)
    np.testing.assert_allclose(variance, x.var(0, np.float64), rtol=1e-4)


def test_suppression_of_more_boxes_than_one_chunk():
    low = data((300, 2), low=0, high=6)
    corners, scores = np.concatenate([low, low + 2], 1), data((300,), seed=1).round(1)
    indices, _ = af.nn.non_max_suppression(Host()._take(corners), scores, 300, iou_threshold=0.3)
    np.testing.assert_array_equal(indices._to_host(), ref.non_max_suppression(corners, scores, 300, 0.3)[0])


@pytest.mark.parametrize("length", [5, 1000])
def test_top_k_puts_nan_first(length):
    x = np.arange(length, dtype=np.float32)
    x[[1, 2]] = np.nan
    assert af.nn.top_k(Host()._take(x), 3)[1]._to_host().tolist() == [1, 2, length - 1]
