import itertools

import numpy as np
import pytest

from actorflow._array.host import Host
from actorflow._proto import TensorProto, coerce
from actorflow._proto.values import BFLOAT16, STRING, tensor_from_proto
from actorflow._tf import registry
from actorflow._tf.signature import FAMILIES
from actorflow.errors import InvalidArgumentError
from tests.tf.harness import compare, run, sample, tensorflow

NUMBERS = FAMILIES["number"]


def test_a_constant_must_have_its_declared_dtype():
    assert run("Const", value=np.arange(3), dtype=np.int64).tolist() == [0, 1, 2]
    with pytest.raises(InvalidArgumentError, match="its value is int64, but its dtype is float32"):
        run("Const", value=np.arange(3), dtype=np.float32)


def test_a_failed_assertion_shows_its_strings_and_first_values():
    host = Host()
    constant = {"value": np.array([b"too\nsmall"], object), "dtype": STRING}
    (text,) = registry.require("Const").lower("text", constant, [], host)
    attrs, data = {"T": (STRING, np.dtype(np.int64))}, [text, host._take(np.arange(5))]
    assert registry.require("Assert").lower("check", attrs, [host._take(True), *data], host) == ()
    with pytest.raises(InvalidArgumentError) as caught:
        registry.require("Assert").lower("check", attrs, [host._take(False), *data], host)
    assert str(caught.value) == r"Assert 'check': assertion failed: [too\nsmall] [0 1 2...]"


def test_check_numerics_reports_its_message():
    assert run("CheckNumerics", (1.0,), message="loss") == 1
    with pytest.raises(InvalidArgumentError, match="loss: found NaN or Inf"):
        run("CheckNumerics", (1.0, np.inf), message="loss")


def test_casts_match_tensorflow():
    for source, target in itertools.product(("bool", *NUMBERS), repeat=2):
        x = sample((2, 9), source, 0, 100)
        compare("Cast", x, DstT=target, tolerance=0)
        if (source, target) != ("float64", "complex64"):  # there TensorFlow drops the whole mantissa
            compare("Cast", x, DstT=target, Truncate=True, tolerance=0)
    assert compare("Cast", (-1.7, 0.0, np.nan), DstT=bool)
    assert compare("Cast", (-1.7, 2.9), DstT=np.int32)
    assert compare("Cast", (-1, 300), DstT=np.uint8)
    assert compare("Cast", (1j, 0j, 1 + 0j), DstT=bool)


def cast(x, source, target, truncate=False):
    host, attrs = Host(), {"SrcT": source, "DstT": target, "Truncate": truncate}
    return registry.require("Cast").lower("cast", attrs, [host._take(x)], host)[0]._to_host()


def test_bfloat16_is_held_as_its_bits():
    x = np.float32([1, 1 + 2**-8, 1 + 3 * 2**-8, np.nan])
    bits = cast(x, x.dtype, BFLOAT16)
    assert bits.tolist() == [0x3F80, 0x3F80, 0x3F82, 0x7FC0]
    np.testing.assert_array_equal(cast(bits, BFLOAT16, x.dtype), [1, 1, 1 + 2**-6, np.nan])
    with pytest.raises(InvalidArgumentError, match="is float32, but must be bfloat16"):
        cast(x, BFLOAT16, x.dtype)


@pytest.mark.parametrize("truncate", [False, True])
def test_bfloat16_matches_tensorflow(truncate):
    tf = tensorflow()
    for x in (sample(99), sample(()), np.float32([np.inf, -3.4e38, 0])):
        theirs = tf.raw_ops.Cast(x=x, DstT=tf.bfloat16, Truncate=truncate)
        bits = tensor_from_proto(coerce(TensorProto, tf.make_tensor_proto(np.asarray(theirs.numpy()))))
        np.testing.assert_array_equal(cast(x, x.dtype, BFLOAT16, truncate), bits)
        np.testing.assert_array_equal(cast(bits, BFLOAT16, x.dtype), tf.cast(theirs, tf.float32))


def test_bitcasts_match_tensorflow():
    for source, target in itertools.product(NUMBERS, repeat=2):
        for shape in [(), (3, 2), (4,), (0, 2)]:
            compare("Bitcast", sample(shape, source), type=target, tolerance=0)


def test_pass_through_types_match_tensorflow():
    x = sample((2, 3))
    for name in ["Identity", "StopGradient", "Snapshot", "GuaranteeConst", "PreventGradient", "DeepCopy"]:
        assert compare(name, x)
    assert compare("IdentityN", [x, 3])
    for shape in [None, (2, None), (2, 4), (2,)]:
        compare("EnsureShape", x, shape=shape)
    assert not compare("CheckNumericsV2", (np.nan,), message="")


def test_to_bool():
    values = [np.float32(0), np.int32(-2), np.complex64(1j), np.zeros(1), np.ones((0, 2))]
    assert [run("ToBool", x).item() for x in values] == [False, True, True, True, False]
