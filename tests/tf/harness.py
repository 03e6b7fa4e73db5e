"""Runs one op type through its lowering, and through TensorFlow to compare.

Inputs come in the order of the signature: an array for a tensor and a list of arrays for a list. Python
numbers, and tuples of them, become int32 and float32 as in TensorFlow. Attrs like `T` and `N` are inferred.
"""

import functools
import warnings

import numpy as np
import pytest

from actorflow._array.host import Host
from actorflow._proto.values import attr_from_proto, attr_to_proto, dtype_to_proto
from actorflow._tf import registry
from actorflow._tf.signature import FAMILIES
from actorflow.errors import InvalidArgumentError

_LITERAL_DTYPES = {"i": np.int32, "f": np.float32, "c": np.complex64}
_TOLERANCES = {2: 2e-2, 4: 1e-4, 8: 1e-9}


@functools.cache
def _import_tensorflow():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            import tensorflow as tf
        except ModuleNotFoundError:
            return None
    return tf


def tensorflow():
    """The module, or else the calling test is skipped."""
    return _import_tensorflow() or pytest.skip("TensorFlow is not installed")


def as_array(value):
    if isinstance(value, np.ndarray | np.generic):
        return np.asarray(value)
    array = np.asarray(value)
    return array.astype(_LITERAL_DTYPES.get(array.dtype.kind, array.dtype) if array.size else np.int32)


def sample(shape, dtype=np.float32, low=-3, high=3, seed=0):
    """Seeded values in [low, high), or from 0 if `dtype` is unsigned."""
    dtype, rng = np.dtype(dtype), np.random.default_rng(seed)
    values = rng.uniform(max(low, 0) if dtype.kind == "u" else low, high, shape)
    if dtype.kind == "b":
        return np.asarray(values > (low + high) / 2)
    return np.asarray(values + 1j * rng.uniform(low, high, shape) if dtype.kind == "c" else values).astype(
        dtype
    )


def _arguments(op_type, inputs):
    args = registry.require(op_type).signature.inputs
    return [[*map(as_array, x)] if arg.is_list else as_array(x) for arg, x in zip(args, inputs, strict=True)]


def run(op_type, /, *inputs, **attrs):
    """Our outputs: the one array, or a list of them if there is not exactly one."""
    outputs = _run_ours(op_type, _arguments(op_type, inputs), attrs)
    return outputs[0] if len(outputs) == 1 else outputs


def _run_ours(op_type, arguments, attrs):
    ours, host = registry.require(op_type), Host()
    signature = ours.signature
    dtypes = [[x.dtype for x in value] if isinstance(value, list) else value.dtype for value in arguments]
    given = {name: attr_from_proto(attr_to_proto(x, signature.attrs[name].kind)) for name, x in attrs.items()}
    attrs = signature.complete(signature.infer_attrs(dtypes) | given)
    flat = [host._take(x) for value in arguments for x in (value if isinstance(value, list) else [value])]
    outputs = [tensor._to_host() for tensor in ours.lower("node", attrs, flat, host)]
    assert [output.dtype for output in outputs] == signature.output_dtypes(attrs)
    return outputs


def run_tensorflow(op_type, /, *inputs, **attrs):
    """TensorFlow's outputs, as a flat list."""
    tf, signature = tensorflow(), registry.require(op_type).signature
    named = {
        name: tf.as_dtype(dtype_to_proto(value)) if signature.attrs[name].kind == "type" else value
        for name, value in attrs.items()
    }
    if "squeeze_dims" in named:
        named["axis"] = named.pop("squeeze_dims")
    tensors = tf.nest.map_structure(tf.constant, _arguments(op_type, inputs))
    # The wrapper takes only keywords, and Python's names for the inputs are not the signature's.
    outputs = tf.nest.flatten(getattr(tf.raw_ops, op_type).__wrapped__(*tensors, **named))
    return [np.asarray(output.numpy()) for output in outputs if output is not None]


def assert_same(got, expected, tolerance=None, label=""):
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape), label
    if expected.dtype.kind not in "fc":
        np.testing.assert_array_equal(got, expected, err_msg=label)
        return
    if tolerance is None:
        tolerance = _TOLERANCES[np.finfo(expected.dtype).dtype.itemsize]
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(got, expected, rtol=tolerance, atol=tolerance, err_msg=label)


def compare(op_type, /, *inputs, tolerance=None, **attrs):
    """Assert that we give TensorFlow's values, dtypes and shapes, or that both find the call invalid.

    Returns whether the call was valid. A dtype for which TensorFlow merely has no kernel counts as invalid,
    whatever we make of it. Skips the test where TensorFlow is not installed.
    """
    tf, arguments = tensorflow(), _arguments(op_type, inputs)
    shown = [f"{x.dtype}{x.shape}" if getattr(x, "size", 0) > 12 else repr(x) for x in arguments]
    label = f"{op_type}({', '.join(shown)}, {attrs})"
    try:
        expected = run_tensorflow(op_type, *inputs, **attrs)
    except (tf.errors.NotFoundError, tf.errors.UnimplementedError):
        return False
    except (tf.errors.OpError, TypeError, ValueError) as error:
        try:
            _run_ours(op_type, arguments, attrs)
        except InvalidArgumentError:
            return False
        pytest.fail(f"{label} is accepted, but TensorFlow says: {error}")
    try:
        outputs = _run_ours(op_type, arguments, attrs)
    except Exception as error:
        error.add_note(label)
        raise
    assert len(outputs) == len(expected), label
    for got, wanted in zip(outputs, expected, strict=True):
        assert_same(got, wanted, tolerance, label)
    return True


def dtypes_of(op_type, attr="T"):
    """The dtypes that an op type's signature allows."""
    choices = registry.require(op_type).signature.attrs[attr].choices
    return choices or [np.dtype(name) for name in ("bool", *FAMILIES["number"])]
