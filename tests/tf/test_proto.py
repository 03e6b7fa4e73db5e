import copy
import pickle
import time

import numpy as np
import pytest

import actorflow as af
from actorflow._proto import AttrValue, DataType, NameAttrList, TensorProto, coerce, values
from actorflow._tf.signature import FAMILIES
from actorflow.errors import InvalidArgumentError, ResourceExhaustedError, UnimplementedError
from tests.tf.harness import assert_same, sample, tensorflow

PUBLIC = ["GraphDef", "ConfigProto", "RunOptions", "RunMetadata"]


def constant(dtype, shape, **fields):
    return TensorProto(
        dtype=values.dtype_to_proto(dtype), tensor_shape=values.shape_to_proto(shape), **fields
    )


def test_known_encodings():
    assert af.RunOptions(trace_level=af.RunOptions.FULL_TRACE).SerializeToString() == b"\x08\x03"
    config = coerce(af.ConfigProto, b"\x10\x01\x28\x01")
    assert (config.intra_op_parallelism_threads, config.inter_op_parallelism_threads) == (1, 1)


def test_unknown_fields_survive():
    data = b"\x08\x03\xf8\x07\x2a"
    assert pickle.loads(pickle.dumps(coerce(af.RunOptions, data))).SerializeToString() == data


def test_messages_pickle_and_copy():
    config = af.ConfigProto(device_count={"CPU": 2}, experimental=af.ConfigProto.Experimental(use_tfrt=True))
    for message in (config, config.experimental):
        assert pickle.loads(pickle.dumps(message)) == copy.deepcopy(message) == message


def test_what_is_not_the_message_is_refused():
    with pytest.raises(InvalidArgumentError, match="not a valid RunOptions"):
        coerce(af.RunOptions, b"\x08")
    with pytest.raises(TypeError, match="expected a RunOptions or the bytes of one, not a ConfigProto"):
        coerce(af.RunOptions, af.ConfigProto())


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("int", -3),
        ("float", 0.5),
        ("bool", False),
        ("string", "\u00e9\udcff"),
        ("type", np.dtype(np.uint8)),
        ("type", values.RESOURCE),
        ("shape", (None, 0, 2)),
        ("shape", None),
        ("func", NameAttrList(name="body")),
        ("list(int)", ()),
        ("list(string)", ("a", "")),
        ("list(shape)", ((), None, (None,))),
    ],
)
def test_attrs_round_trip(kind, value):
    stored = AttrValue.FromString(values.attr_to_proto(value, kind).SerializeToString())
    assert values.attr_from_proto(stored) == value
    assert values.attr_kind(stored) == (kind if value != () else "list()")


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("int", 1.5),
        ("int", 2**63),
        ("bool", 1),
        ("float", "1"),
        ("list(string)", "ab"),
        ("shape", (-2,)),
        ("type", None),
    ],
)
def test_an_attr_of_the_wrong_kind_is_refused(kind, value):
    with pytest.raises(InvalidArgumentError):
        values.attr_to_proto(value, kind)


@pytest.mark.parametrize("dtype", ["bool", ">f4", *FAMILIES["number"]])
def test_tensors_round_trip(dtype):
    for shape in [(), (0, 2), (2, 3)]:
        array = sample(shape, dtype).T
        assert_same(
            values.tensor_from_proto(values.tensor_to_proto(array)), array.astype(array.dtype.name), 0
        )


def test_the_last_listed_element_repeats():
    assert values.tensor_from_proto(constant("int8", (2, 2), int_val=[1, -2])).tolist() == [[1, -2], [-2, -2]]
    assert values.tensor_from_proto(constant("float32", (2,))).tolist() == [0, 0]
    assert values.tensor_from_proto(constant("float16", (), half_val=[0x3C00])) == 1


def test_packed_strings():
    packed = constant(values.STRING, (2,), tensor_content=b"\x02\x80\x01hi" + b"x" * 128)
    assert values.tensor_from_proto(packed).tolist() == [b"hi", b"x" * 128]


@pytest.mark.parametrize(
    ("proto", "error", "message"),
    [
        (
            constant("float32", (2**20, 2**20), float_val=[1, 2]),
            ResourceExhaustedError,
            "the limit is 2,147,483,648",
        ),
        (constant("float32", (1,) * 65), ResourceExhaustedError, "65 dimensions"),
        (constant("float32", (None,)), InvalidArgumentError, "fully known"),
        (constant("float32", (2,), tensor_content=b"12345"), InvalidArgumentError, "5 bytes are not"),
        (constant(values.STRING, (2,), tensor_content=b"\x09\x01a"), InvalidArgumentError, "lengths"),
        (constant(DataType.DT_INT4, ()), UnimplementedError, "int4"),
    ],
)
def test_a_bad_constant_is_refused_quickly(proto, error, message):
    start = time.process_time()
    with pytest.raises(error, match=message):
        values.tensor_from_proto(proto)
    assert time.process_time() - start < 1


def outline(descriptor, found):
    """All that the wire and text formats depend on, for a message and everything that it contains."""
    name = descriptor.full_name.partition(".")[2]
    if name not in found:
        found[name] = fields = {}
        for field in descriptor.fields:
            enum = field.enum_type and {value.name: value.number for value in field.enum_type.values}
            message = field.message_type and outline(field.message_type, found)
            group = field.containing_oneof and field.containing_oneof.name
            fields[field.name] = (
                field.number,
                field.type,
                field.is_repeated,
                field.is_packed,
                group,
                enum,
                message,
            )
    return name


@pytest.mark.parametrize("name", PUBLIC)
def test_the_schema_is_tensorflows(name):
    ours, theirs = {}, {}
    outline(getattr(tensorflow().compat.v1, name).DESCRIPTOR, theirs)
    outline(getattr(af, name).DESCRIPTOR, ours)
    assert ours == theirs


def test_tensorflows_own_messages_are_taken():
    tf = tensorflow()
    assert coerce(af.RunOptions, tf.compat.v1.RunOptions(timeout_in_ms=7)) == af.RunOptions(timeout_in_ms=7)
    for dtype in ["bool", *FAMILIES["number"]]:
        for array in (sample((), dtype), sample((2, 3), dtype)):
            assert_same(values.tensor_from_proto(coerce(TensorProto, tf.make_tensor_proto(array))), array, 0)
            data = values.tensor_to_proto(array).SerializeToString()
            assert_same(tf.io.parse_tensor(data, dtype).numpy(), array, 0)
