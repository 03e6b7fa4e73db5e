"""Each op that the namespace's own cases reach is exported, and run by TensorFlow and by our lowerings."""

import contextlib
import functools
from typing import Any, NamedTuple

import numpy as np
import pytest

import actorflow as af
from actorflow._array.host import Host, HostTensor
from actorflow._ops.spec import Literal, Spec, spec_of
from actorflow._ops.table import PART, Op, all_ops, lookup
from actorflow._proto import GraphDef
from actorflow._proto.values import attr_to_proto
from actorflow._tf import registry
from actorflow._tf.export import Value, export_op, rules
from actorflow.errors import UnimplementedError
from tests.ops.harness import Audit, all_cases, listed
from tests.ops.test_cases import run as run_case
from tests.tf.harness import assert_same, sample, tensorflow

FAMILIES = (
    "creation",
    "elementwise",
    "fft",
    "indexing",
    "linalg",
    "manipulation",
    "products",
    "reductions",
    "searching",
    "standard",
)
WITHOUT_EQUIVALENT = {"eig", "eigvals", "lstsq"}
UP_TO_SIGNS = {"eigh", "qr", "svd"}


class Call(NamedTuple):
    op: Op
    operands: list[Any]
    attrs: tuple[Any, ...]
    results: list[np.ndarray]

    def __str__(self):
        shown = [spec_of(x) if isinstance(x, np.ndarray) else x for x in self.operands]
        return self.op.describe(shown, self.attrs)


class Recorder(Audit):
    def __init__(self):
        super().__init__(hide_dims=True)
        self.calls = {}

    def _create(self, op, operands, attrs):
        result = super()._create(op, operands, attrs)
        if op is not PART:
            values = [
                x if type(x) in (bool, int, float, complex, Literal) else np.array(Host()._value_of(x))
                for x in operands
            ]
            call = Call(op, values, attrs, [*map(np.array, listed(result.array))])
            self.calls.setdefault(op.name, {}).setdefault(str(call), call)
        return result


@functools.cache
def recorded_calls():
    recorder = Recorder()
    for name, case in all_cases().items():
        if name.startswith(FAMILIES) and not case.raises:
            run_case(case, recorder, recorder._take)
    af.broadcast_arrays(
        recorder.wrap(sample((2, 1))), recorder.wrap(sample(3))
    )  # only for unknown dimensions
    return recorder.calls


def exported(call, name, *, hide_dims):
    """The nodes, feeds and fetches for a call."""
    operands, feeds, nodes = [], {}, []
    for number, x in enumerate(call.operands):
        if isinstance(x, np.ndarray):
            spec = Spec(x.dtype, (None,) * x.ndim if hide_dims else x.shape)
            attrs = {"dtype": attr_to_proto(x.dtype), "shape": attr_to_proto(spec.shape, "shape")}
            nodes.append({"name": f"{name}_in{number}", "op": "Placeholder", "attr": attrs})
            feeds[f"{name}_in{number}:0"] = x
            x = Value(nodes[-1]["name"], spec)
        operands.append(x)
    spec = call.op.infer([x.spec if isinstance(x, Value) else x for x in operands], call.attrs)
    nodes += export_op(name, call.op, operands, call.attrs, spec)
    return nodes, feeds, [f"{name}:{index}" for index in range(len(call.results))]


def run_in_tensorflow(graph_def, feeds, fetches):
    tf = tensorflow().compat.v1
    # TensorFlow would rewrite x ** -0.5 to something that differs at -0.0 and -inf.
    config = tf.ConfigProto(graph_options={"rewrite_options": {"arithmetic_optimization": "OFF"}})
    with tf.Graph().as_default(), tf.Session(config=config) as session:
        tf.import_graph_def(tf.GraphDef.FromString(graph_def.SerializeToString()), name="")
        return session.run(fetches, feeds)


def run_lowerings(graph_def, feeds, fetches):
    host = Host()
    values = {name: HostTensor(array, host) for name, array in feeds.items()}
    for node in graph_def.node:
        if node.op != "Placeholder":
            op_type = registry.require(node.op)
            inputs = [values[name if ":" in name else f"{name}:0"] for name in node.input]
            outputs = op_type.lower(node.name, op_type.signature.read(node), inputs, host)
            values |= {f"{node.name}:{index}": tensor for index, tensor in enumerate(outputs)}
    return [[values[name]._to_host() for name in names] for names in fetches]


def check(call, results):
    for got, expected in zip(map(np.asarray, results), call.results, strict=True):
        if call.op.name in UP_TO_SIGNS and expected.ndim > 1:
            rank = min(call.operands[0].shape[-2:])
            got, expected = abs(got[..., :rank, :rank]), abs(expected[..., :rank, :rank])
        if call.op.elementwise and expected.dtype.kind == "c":  # libraries differ on complex infinities
            finite = np.isfinite(expected) & np.isfinite(call.operands[0])
            got, expected = (np.where(finite, x, 0) for x in (got, expected))
        assert_same(got, expected, label=str(call))


ENGINES = pytest.mark.parametrize("engine", [run_in_tensorflow, run_lowerings])
NAMES = sorted(name for name, rule in rules().items() if rule.__module__.rpartition(".")[2] in FAMILIES)
OTHER_DTYPES = ["bool", "uint8", "uint16", "uint32", "int64", "float16", "float64"]


def in_other_dtypes(call):
    """The call again with small numbers of other dtypes, where the op takes them."""
    if call.op.name in UP_TO_SIGNS or "fft" in call.op.name or not call.operands:
        return
    first = call.operands[0]
    for dtype in OTHER_DTYPES * isinstance(first, np.ndarray):
        operands = [
            sample(x.shape, dtype, 1, 9, i)
            if x is first or (call.op.elementwise and isinstance(x, np.ndarray))
            else x
            for i, x in enumerate(call.operands)
        ]
        with contextlib.suppress(af.errors.InvalidArgumentError):
            yield Call(
                call.op,
                operands,
                call.attrs,
                [*map(np.array, listed(Host()._create(call.op, operands, call.attrs).array))],
            )


@ENGINES
@pytest.mark.parametrize("name", NAMES)
def test_an_exported_op_gives_the_same_answer(name, engine):
    calls, nodes, feeds, fetches = [], [], {}, []
    recorded = list(recorded_calls()[name].values())
    for number, call in enumerate([*recorded, *in_other_dtypes(recorded[0])]):
        with contextlib.suppress(UnimplementedError):
            more_nodes, more_feeds, names = exported(call, f"op{number}", hide_dims=number % 2)
            calls, nodes, feeds, fetches = (
                [*calls, call],
                nodes + more_nodes,
                feeds | more_feeds,
                [*fetches, names],
            )
    assert calls
    for call, results in zip(calls, engine(GraphDef(node=nodes), feeds, fetches), strict=True):
        check(call, results)


def test_every_op_of_the_namespace_has_a_rule_or_no_equivalent():
    assert recorded_calls().keys() - rules().keys() == WITHOUT_EQUIVALENT
    assert rules().keys() <= all_ops().keys()


def test_an_op_without_an_equivalent_is_refused_by_name():
    x = Value("x", Spec(np.dtype(np.complex64), (2, 2)))
    with pytest.raises(
        UnimplementedError, match=r"cannot export 'roots' \(eigvals\): TensorFlow has no equivalent"
    ):
        export_op("roots", lookup("eigvals"), [x], (), x.spec)
    with pytest.raises(UnimplementedError, match=r"cannot export 'top' \(maximum\).*complex64"):
        export_op("top", lookup("maximum"), [x, x], (), x.spec)


def test_promotion_is_explicit_and_the_last_node_has_the_name():
    x, y = Value("x", Spec(np.dtype(np.int32), (2,))), Value("y:1", Spec(np.dtype(np.float64), ()))
    cast, add = export_op("sum", lookup("add"), [x, y], (), Spec(y.dtype, (2,)))
    assert (cast.op, cast.input, add.op, add.name, add.input) == (
        "Cast",
        ["x"],
        "AddV2",
        "sum",
        [cast.name, "y:1"],
    )


DRAWS = [
    (lambda rng, n: rng.uniform(1, 3, n), 2, 0.577),
    (lambda rng, n: rng.normal(1, 2, n, dtype=np.float32), 1, 2),
    (lambda rng, n: rng.truncated_normal(1, 2, n), 1, 1.759),
    (lambda rng, n: rng.exponential(2, n), 2, 2),
    (lambda rng, n: rng.gamma(4, 0.5, n), 2, 1),
    (lambda rng, n: rng.beta(1, 3, n), 0.25, 0.194),
    (lambda rng, n: rng.poisson(np.full(n, 4.0)), 4, 2),
    (lambda rng, n: rng.integers(1, 3, n, dtype=np.int8), 1.5, 0.5),
    (lambda rng, n: rng.integers(1, 3, n, endpoint=True), 2, 0.816),
    (lambda rng, n: rng.permutation(np.arange(n) % 2), 0.5, 0.5),
    (lambda rng, n: rng.categorical(np.array([0, -np.inf, 0]), n), 1, 1),
]


def last_call(draw, seed):
    recorder = Recorder()
    draw(af.random.default_rng(seed, device=recorder), 100_000)
    (call,) = (
        call for name, calls in recorder.calls.items() if name.startswith("random") for call in calls.values()
    )
    return call


@ENGINES
@pytest.mark.parametrize(("draw", "mean", "deviation"), DRAWS)
def test_a_draw_keeps_its_distribution_and_a_seed_is_refused(engine, draw, mean, deviation):
    call = last_call(draw, None)
    nodes, feeds, names = exported(call, "draw", hide_dims=True)
    ((values,),) = engine(GraphDef(node=nodes), feeds, [names])
    assert spec_of(values) == spec_of(call.results[0])
    assert (values.mean(), values.std()) == pytest.approx(
        (mean, deviation), abs=0.1
    )  # over ten standard errors
    with pytest.raises(UnimplementedError, match="seed"):
        exported(last_call(draw, 1), "draw", hide_dims=True)
