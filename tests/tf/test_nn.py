import numpy as np
import pytest

from tests.tf.harness import assert_same, compare, run, run_tensorflow, sample

X = sample((2, 5, 6, 4))
VECTORS = [sample((4,), low=0.5, seed=seed) for seed in range(4)]
EXTREMES = np.array([-np.inf, -200, -20, -1e-4, 0, 1e-4, 7, 200, np.inf, np.nan])


@pytest.mark.parametrize("op_type", ["Relu", "Relu6", "LeakyRelu", "Elu", "Selu", "Softplus", "Softsign"])
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_activations(op_type, dtype):
    for x in (X, X[:0], X[0, 0, 0, 0], EXTREMES, np.tile(EXTREMES, 300)):
        assert compare(op_type, x.astype(dtype))


def test_other_slopes_and_integers():
    for alpha in (-1.0, 0.0, 1.0, 2.5):
        assert compare("LeakyRelu", X, alpha=alpha)
    for dtype in ("int8", "uint16", "int64"):
        assert compare("Relu", sample((9,), dtype))
        assert compare("Relu6", sample((9,), dtype, high=12))


@pytest.mark.parametrize("op_type", ["Softmax", "LogSoftmax"])
@pytest.mark.parametrize("shape", [(3, 5), (5,), (2, 90, 2), (0, 3), (3, 0), ()])
def test_softmax(op_type, shape):
    for dtype in ("float16", "float32", "float64"):
        compare(op_type, sample(shape, dtype, -9, 9))


@pytest.mark.parametrize("shape", [(4, 4), (2, 4, 4), (2, 4, 3, 4), (2, 4, 3, 3, 4), (0, 4), (4,), (2, 3)])
@pytest.mark.parametrize("layout", ["NHWC", "NCHW"])
def test_bias_add(shape, layout):
    compare("BiasAdd", sample(shape), VECTORS[0], data_format=layout)
    compare("BiasAdd", sample(shape, np.int16), sample((4,), np.int16), data_format=layout)


@pytest.mark.parametrize("op_type", ["FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3"])
@pytest.mark.parametrize("mode", [{"is_training": False}, {}, {"exponential_avg_factor": 0.25}])
@pytest.mark.parametrize("layout", ["NHWC", "NCHW"])
def test_batch_norm(op_type, mode, layout):
    x = X if layout == "NHWC" else np.moveaxis(X, 3, 1)
    attrs = {"epsilon": 0.01, "data_format": layout, **mode}
    for dtype in ["float32"] if op_type == "FusedBatchNorm" else ["float32", "float16"]:
        inputs = (x.astype(dtype), *VECTORS)
        # The outputs after these are scratch space for TensorFlow's own gradient.
        expected = run_tensorflow(op_type, *inputs, **attrs)[:3]
        for got, wanted in zip(run(op_type, *inputs, **attrs), expected, strict=False):
            assert_same(got, wanted)


def test_batch_norm_of_volumes_without_running_moments():
    inputs = (X[None], *VECTORS[:2], *[np.zeros(0, np.float32)] * 2)
    expected = run_tensorflow("FusedBatchNormV3", *inputs, data_format="NDHWC")[0]
    assert_same(run("FusedBatchNormV3", *inputs, data_format="NDHWC")[0], expected)
    assert not compare("FusedBatchNormV3", X, *inputs[1:], is_training=False)


@pytest.mark.parametrize("scaled", [False, True])
def test_the_oldest_batch_norm(scaled):
    mean, variance, beta, gamma = VECTORS
    got = run(
        "BatchNormWithGlobalNormalization",
        X,
        *VECTORS,
        variance_epsilon=0.5,
        scale_after_normalization=scaled,
    )
    assert_same(got, (X - mean) / np.sqrt(variance + 0.5) * (gamma if scaled else 1) + beta)


@pytest.mark.parametrize("attrs", [{}, {"depth_radius": 1, "bias": 2.0, "alpha": 0.1, "beta": 0.75}])
def test_local_response_norm(attrs):
    for x in (X, X.astype(np.float16), sample((1, 2, 2, 20))):
        assert compare("LRN", x, **attrs)


@pytest.mark.parametrize("k", [0, 1, 3, 40, 299, 300, 301, -1])
@pytest.mark.parametrize("dtype", ["float32", "int8", "uint64"])
def test_top_k(k, dtype):
    compare("TopKV2", sample((2, 2, 300), dtype), k)
    compare("TopKV2", sample((2, 2, 300), dtype), k, sorted=False)
    compare("TopKV2", sample((0, 300), dtype), k, index_type=np.dtype(np.int64))


def test_top_k_and_in_top_k_with_k_as_an_attr():
    values, indices = run("TopK", np.array([1, 5, 5, 2], np.float32), k=2)
    assert (values.tolist(), indices.tolist()) == ([5, 5], [1, 2])
    assert compare("InTopK", sample((3, 4)), [0, 1, 2], k=2)


@pytest.mark.parametrize("k", [0, 1, 2, 9])
def test_in_top_k(k):
    predictions = sample((8, 5)).round()
    predictions[6, 1], predictions[7, 0] = np.inf, np.nan
    assert compare("InTopKV2", predictions, [0, 1, 2, 3, 5, -1, 2, 2], k)


@pytest.mark.parametrize("axis", [-1, 0, 1, 2, 3, -2])
def test_one_hot(axis):
    compare("OneHot", sample((2, 3), np.int64, -2, 6), 4, 5.0, -1.0, axis=axis)
    compare("OneHot", np.uint8(2), 300, True, False, axis=axis)
    compare("OneHot", sample((2, 0), np.int32), 0, 1, 0, axis=axis)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_losses(dtype):
    logits, labels = sample((4, 5), dtype), sample((4, 5), dtype, 0, 1, seed=1)
    for x in (logits, logits[:0], logits[0, 0]):
        assert compare("L2Loss", x)
    for pair in ((logits, labels), (logits, labels[:1]), (logits[:, :1], labels), (logits[:0], labels[:0])):
        assert compare("SoftmaxCrossEntropyWithLogits", *pair)
    assert compare("SparseSoftmaxCrossEntropyWithLogits", logits, [4, 0, 1, 1])
    assert not compare("SparseSoftmaxCrossEntropyWithLogits", logits, [5, 0, 1, 1])
    assert not compare("SparseSoftmaxCrossEntropyWithLogits", logits, [0, 1])


@pytest.mark.parametrize("attrs", [{}, {"use_peephole": True, "cell_clip": 0.5}])
def test_lstm_cells(attrs):
    shapes = [(5, 2, 3), (2, 4), (2, 4), (7, 16), (4,), (4,), (4,), (16,)]
    x, *rest = (sample(shape, low=-1, high=1, seed=seed) for seed, shape in enumerate(shapes))
    assert compare("LSTMBlockCell", x[0], *rest, forget_bias=0.5, **attrs)
    assert not compare("LSTMBlockCell", x[0, :1], *rest)
    for op_type in ("BlockLSTM", "BlockLSTMV2"):
        assert compare(op_type, np.int64(5), x, *rest, **attrs)
        # Past the last step TensorFlow sets only the state and the output.
        got, expected = (how(op_type, np.int64(3), x, *rest, **attrs) for how in (run, run_tensorflow))
        assert_same(got[1], expected[1])
        assert_same(got[6], expected[6])


def test_gru_cell():
    shapes = [(2, 3), (2, 4), (7, 8), (7, 4), (8,), (4,)]
    assert compare("GRUBlockCell", *(sample(shape, seed=seed) for seed, shape in enumerate(shapes)))
