import pickle

import numpy as np
import pytest

from actorflow._proto import NodeDef, OpDef, coerce
from actorflow._proto.values import (
    QUANTIZED,
    STRING,
    OpaqueType,
    attr_from_proto,
    attr_to_proto,
    dtype_from_proto,
)
from actorflow._tf import registry
from actorflow._tf.signature import REQUIRED, Arg, spans
from actorflow.errors import InvalidArgumentError, NotFoundError, ResourceExhaustedError, UnimplementedError
from tests.tf import op_type_table
from tests.tf.harness import tensorflow

FLOAT, INT = np.dtype(np.float32), np.dtype(np.int32)
# TensorFlow calls these stateful only to keep its optimizers from removing or sharing them.
PURE_HERE = {
    "Assert",
    "CheckNumerics",
    "CheckNumericsV2",
    "DeepCopy",
    "Empty",
    "GuaranteeConst",
    "StatelessRandomGetAlg",
}
FLOATS_ONLY = {"BatchNormWithGlobalNormalization"}  # TensorFlow declares integers too, but has no kernel


def node_def(op, **attrs):
    return NodeDef(name="n", op=op, attr={name: attr_to_proto(value) for name, value in attrs.items()})


def signature(name):
    return registry.require(name).signature


def test_the_page_of_op_types_is_current():
    assert op_type_table.PAGE.read_text() == op_type_table.page(), "run python -m tests.tf.op_type_table"


def test_omitted_attrs_have_their_defaults():
    attrs = signature("Sum").read(node_def("Sum", T=FLOAT))
    assert pickle.loads(pickle.dumps(attrs)) == {"T": FLOAT, "Tidx": INT, "keep_dims": False}


@pytest.mark.parametrize(
    ("attrs", "message"),
    [({}, "attr T of Sum 'n': it is missing"), ({"T": FLOAT, "keep_dims": 1}, "of kind bool, not int")],
)
def test_a_bad_attr_is_named(attrs, message):
    with pytest.raises(InvalidArgumentError, match=message):
        dict(signature("Sum").read(node_def("Sum", **attrs)))


def test_inputs_decide_attrs_and_attrs_decide_outputs():
    concat = signature("ConcatV2")
    attrs = concat.infer_attrs([[FLOAT, None, FLOAT], INT])
    assert attrs == {"N": 3, "T": FLOAT, "Tidx": INT}
    assert spans(concat.inputs, attrs) == {"values": range(3), "axis": range(3, 4)}
    assert signature("Split").output_dtypes({"T": INT, "num_split": 2}) == [INT, INT]
    with pytest.raises(ResourceExhaustedError, match="num_split"):
        signature("Split").output_dtypes({"T": INT, "num_split": 2**40})
    with pytest.raises(InvalidArgumentError, match="input values is a list"):
        concat.infer_attrs([FLOAT, INT])


@pytest.mark.parametrize(
    ("node", "reason"),
    [
        (node_def("Neg", T=FLOAT, _class=["loc:@x"]), None),
        (node_def("Const", dtype=STRING), None),
        (node_def("Size", T=STRING), "Size with dtype string"),
        (node_def("Neg", T=OpaqueType(14)), "Neg with dtype bfloat16"),
        (node_def("Neg", T=FLOAT, twice=True), "Neg with attr twice"),
        (node_def("Mfcc"), "Mfcc"),
        (node_def("PyFunc"), "PyFunc (a GraphDef is data, and never runs code)"),
    ],
)
def test_refusals(node, reason):
    assert registry.refusal(node) == reason


def test_unknown_and_refused_types_differ():
    with pytest.raises(NotFoundError, match="Nope"):
        registry.require("Nope")
    with pytest.raises(UnimplementedError, match=r"ReadFile is not supported: .* never touches a file"):
        registry.require("ReadFile")


def their_op_def(name):
    tensorflow()
    from tensorflow.python.framework import op_def_registry

    return coerce(OpDef, op_def_registry.get(name))


def their_arg(arg):
    attrs = (arg.type_attr or None, arg.number_attr or None, arg.type_list_attr or None)
    return Arg(arg.name, dtype_from_proto(arg.type) if arg.type else None, *attrs, arg.is_ref)


def differences(op_type):
    ours, theirs = op_type.signature, their_op_def(op_type.name)
    for args, their_args in ((ours.inputs, theirs.input_arg), (ours.outputs, theirs.output_arg)):
        if str(args) != str(tuple(map(their_arg, their_args))):
            yield f"arguments {args}"
    if ours.attrs.keys() != {attr.name for attr in theirs.attr}:
        yield f"attrs {sorted(ours.attrs.keys() ^ {attr.name for attr in theirs.attr})}"
        return
    for attr in theirs.attr:
        if attr.name == "use_locking":  # updates are atomic whatever it says
            continue
        kind, default, choices = ours.attrs[attr.name]
        wanted = attr_from_proto(attr.default_value) if attr.HasField("default_value") else REQUIRED
        if kind != attr.type or (str(default) != str(wanted) and wanted is not REQUIRED):
            yield f"{attr.name} is {attr.type} = {wanted}"
        allowed = {x for x in attr_from_proto(attr.allowed_values) if not isinstance(x, OpaqueType)}
        # Quantized dtypes count as integers here, so they may be among ours or not.
        plain = set(map(dtype_from_proto, set(attr.allowed_values.list.type) - QUANTIZED.keys()))
        needed = allowed & plain if kind == "type" else allowed
        if op_type.function and op_type.name not in FLOATS_ONLY and choices and not needed <= set(choices):
            yield f"{attr.name} lacks {needed - set(choices)}"
    if op_type.function and op_type.stateful != (theirs.is_stateful and op_type.name not in PURE_HERE):
        yield "statefulness"


def test_signatures_are_tensorflows():
    found = {name: list(differences(op_type)) for name, op_type in registry.op_types().items()}
    assert {name: wrong for name, wrong in found.items() if wrong} == {}
    assert all(their_op_def(name).name == name for name in registry.refused_types())
