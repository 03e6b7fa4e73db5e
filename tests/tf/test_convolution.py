import itertools

import numpy as np
import pytest

from actorflow.errors import InvalidArgumentError, UnimplementedError
from tests.tf.harness import assert_same, compare, run, sample

ONES = {"strides": [1, 1, 1, 1], "padding": "SAME"}
EXPLICIT = {"padding": "EXPLICIT", "explicit_paddings": [0, 0, 1, 2, 3, 0, 0, 0]}
PADDINGS = [{"padding": "SAME"}, {"padding": "VALID"}, EXPLICIT]
STEPS = [
    {"strides": [1, 1, 1, 1]},
    {"strides": [1, 2, 2, 1]},
    {"strides": [1, 4, 3, 1]},
    {"strides": [1, 1, 1, 1], "dilations": [1, 2, 3, 1]},
]
SWEEPS = [padding | steps for padding, steps in itertools.product(PADDINGS, STEPS)]
X, FILTERS = sample((2, 8, 9, 4)), sample((3, 2, 4, 6), seed=1)


@pytest.mark.parametrize("sweep", SWEEPS)
def test_conv2d_and_its_transpose(sweep):
    assert compare("Conv2D", X, FILTERS, **sweep)
    assert compare("Conv2D", X, FILTERS[:, :, :2], **sweep)
    y = run("Conv2D", X, FILTERS, **sweep)
    if "dilations" not in sweep:  # which TensorFlow transposes only on a GPU
        assert compare("Conv2DBackpropInput", X.shape, FILTERS, y / 9, **sweep)
        assert compare("Conv2DBackpropInput", X.shape[1:3], FILTERS, y / 9, **sweep)


@pytest.mark.parametrize("padding", PADDINGS)
@pytest.mark.parametrize("stride", [1, 2])
def test_depthwise_and_its_transpose(padding, stride):
    sweep = padding | {"strides": [1, stride, stride, 1]}
    assert compare("DepthwiseConv2dNative", X, FILTERS, **sweep)
    y = run("DepthwiseConv2dNative", X, FILTERS, **sweep)
    assert compare("DepthwiseConv2dNativeBackpropInput", X.shape, FILTERS, y / 9, **sweep)


@pytest.mark.parametrize("padding", ["SAME", "VALID"])
def test_three_dimensions(padding):
    x, filters = sample((2, 5, 6, 7, 2)), sample((2, 3, 2, 2, 3), seed=1)
    sweep = {"strides": [1, 2, 1, 3, 1], "padding": padding}
    assert compare("Conv3D", x, filters, **sweep)
    y = run("Conv3D", x, filters, **sweep)
    assert compare("Conv3DBackpropInputV2", np.array(x.shape, np.int32), filters, y / 9, **sweep)
    assert_same(
        run("Conv3DBackpropInput", x, filters, y, **sweep),
        run("Conv3DBackpropInputV2", x.shape, filters, y, **sweep),
    )


def test_conv_of_any_rank():
    assert compare("Conv", X, FILTERS, **ONES)
    assert compare("Conv", X.reshape(1, 2, 8, 9, 4), FILTERS, batch_dims=2, **ONES)


@pytest.mark.parametrize("dtype", ["float16", "float64", "int32"])
def test_dtypes(dtype):
    assert compare(
        "Conv2D", X.astype(dtype), FILTERS.astype(dtype), tolerance=0.1 * (dtype == "float16") or None, **ONES
    )


@pytest.mark.parametrize(
    "shape", [(0, 8, 9, 4), (2, 0, 9, 4), (2, 2, 9, 4), (2, 1, 9, 4), (2, 8, 9, 3), (8, 9, 4)]
)
@pytest.mark.parametrize("padding", ["SAME", "VALID"])
def test_empty_and_unfit_inputs(shape, padding):
    # In double precision, because TensorFlow's oneDNN kernel loses the shape of an empty result.
    compare(
        "Conv2D", sample(shape, np.float64), FILTERS.astype(np.float64), strides=[1, 1, 1, 1], padding=padding
    )


def test_channels_first():
    last = {"strides": [1, 2, 3, 1], "dilations": [1, 1, 2, 1], **EXPLICIT}
    first = {"strides": [1, 1, 2, 3], "dilations": [1, 1, 1, 2], "padding": "EXPLICIT", "data_format": "NCHW"}
    first["explicit_paddings"] = [0, 0, 0, 0, 1, 2, 3, 0]
    for forward in ("Conv2D", "DepthwiseConv2dNative"):
        y = run(forward, X, FILTERS, **last)
        assert_same(run(forward, np.moveaxis(X, 3, 1), FILTERS, **first), np.moveaxis(y, 3, 1))
        got = run(f"{forward}BackpropInput", (2, 4, 8, 9), FILTERS, np.moveaxis(y, 3, 1), **first)
        assert_same(got, np.moveaxis(run(f"{forward}BackpropInput", X.shape, FILTERS, y, **last), 3, 1))


def test_refusals_name_their_cause():
    with pytest.raises(UnimplementedError, match="strides must be 1 for the batch"):
        run("Conv2D", X, FILTERS, strides=[2, 1, 1, 1], padding="SAME")
    with pytest.raises(InvalidArgumentError, match="input_sizes"):
        run("Conv2DBackpropInput", (3, 8, 9, 4), FILTERS, sample((2, 8, 9, 6)), **ONES)


@pytest.mark.parametrize("padding", ["SAME", "VALID"])
@pytest.mark.parametrize("dtype", ["float32", "int8", "uint8"])
def test_dilation(padding, dtype):
    x, filters = sample(X.shape, dtype), sample((3, 2, 4), dtype, seed=1)
    assert compare("Dilation2D", x, filters, strides=[1, 2, 1, 1], rates=[1, 2, 3, 1], padding=padding)
