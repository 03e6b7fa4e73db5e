import itertools

import numpy as np
import pytest

from tests.tf.harness import assert_same, compare, run, sample, tensorflow

RANGES = [(-6.0, 6.0), (-0.37, 1.9), (0.5, 3.0), (-4.0, -1.0), (0.0, 0.0), (-1.0, 1.0), (-63.5, 0.25)]


def test_stored_weights_span_their_range():
    assert run("Dequantize", np.uint8([0, 255]), -1.0, 3.0).tolist() == pytest.approx([-1, 3])


def test_zero_survives_fake_quantization():
    assert run("FakeQuantWithMinMaxArgs", (0.0,), min=-0.37, max=1.9).tolist() == [0]


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint16", "int32"])
@pytest.mark.parametrize("mode", ["MIN_COMBINED", "MIN_FIRST", "SCALED"])
def test_dequantize_matches_tensorflow(dtype, mode):
    tf = tensorflow()
    if (dtype, mode) == ("int32", "SCALED"):
        pytest.skip("TensorFlow's oneDNN build has no such kernel")
    x = sample((3, 2, 8), dtype, np.iinfo(dtype).min, np.iinfo(dtype).max)
    quantized = tf.bitcast(x, getattr(tf, f"q{dtype}"))
    ranges = [(*pair, -1) for pair in RANGES] + [((-1.0, -2.0), (3.0, 0.5), 1)] * (mode != "MIN_FIRST")
    for (low, high, axis), narrow in itertools.product(ranges, {False, dtype.startswith("i")}):
        attrs = {"mode": mode, "narrow_range": narrow, "axis": axis}
        expected = tf.raw_ops.Dequantize(input=quantized, min_range=low, max_range=high, **attrs).numpy()
        assert_same(run("Dequantize", x, low, high, **attrs), expected, 1e-5, f"{low} {high} {attrs}")


def test_fake_quantization_matches_tensorflow():
    x = np.concatenate([sample((30, 3), low=-7, high=7), np.arange(-6, 6, 0.25, np.float32).reshape(-1, 3)])
    for bits, narrow in itertools.product([2, 4, 8, 16, 1], [False, True]):
        attrs = {"num_bits": bits, "narrow_range": narrow}
        for low, high in RANGES:
            compare("FakeQuantWithMinMaxArgs", x, min=low, max=high, **attrs)
            compare("FakeQuantWithMinMaxVars", x, low, high, **attrs)
        compare("FakeQuantWithMinMaxVarsPerChannel", x, *np.float32(RANGES[:3]).T, **attrs)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_quantize_and_dequantize_matches_tensorflow(dtype):
    x = np.concatenate([sample((30, 3), dtype), np.arange(-6, 6, 0.25, dtype).reshape(-1, 3)])
    ranges = [(*pair, -1) for pair in [*RANGES, (2.0, 1.0)]] + [((-1.0, -2.0, 0.0), (3.0, 0.5, 1.0), 1)]
    for (low, high, axis), *flags in itertools.product(ranges, *[[False, True]] * 3):
        inputs = x, np.array(low, dtype), np.array(high, dtype)
        attrs = dict(zip(["signed_input", "range_given", "narrow_range"], flags, strict=True), axis=axis)
        compare("QuantizeAndDequantizeV3", *inputs, 3, **attrs)
        if axis == -1 or not attrs["range_given"]:  # TensorFlow's other kernel takes no range per channel
            compare("QuantizeAndDequantizeV2", *inputs, num_bits=4, round_mode="HALF_UP", **attrs)
            compare("QuantizeAndDequantizeV4", *inputs, **attrs)
    assert compare("QuantizeAndDequantizeV4", x * 0, *np.zeros(2, dtype))
