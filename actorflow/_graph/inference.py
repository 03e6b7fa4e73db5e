"""What can be said of a node's outputs before any run: dtypes, shapes, and small constants."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Sequence

from actorflow._graph.library import Library
from actorflow._graph.node import MERGES, PLACEHOLDERS, Node, in_order
from actorflow._graph.tracing import Cell, Tracer
from actorflow._graph.tracing.tracer import check_inputs, spec_for
from actorflow._invalid import as_ours
from actorflow._ops.spec import UNKNOWN, AnySpec, Spec
from actorflow._plan.constants import Constants
from actorflow._plan.program import STORED_BYTES, Constant, Value, is_concrete, widen
from actorflow._proto.values import declared_shape
from actorflow.errors import ActorflowError, InvalidArgumentError

# Lowerings need whole shapes. A size that comes out the same for each of these does not depend on them.
_PROBES = (1, 5040, 10080)
_UNKNOWN = Value(UNKNOWN)


def spec_at(node: Node, index: int) -> AnySpec:
    """The spec of an output. An imported node that is wrong has unknown ones, until a run reports it."""
    if node.known is None:
        for each in in_order([node], _uninferred_sources):
            try:
                each.known = infer(each)
            except ActorflowError:
                each.known = _dtypes_alone(each)
    value = _known(node, index)
    return value.declared if isinstance(value, Cell) and value.is_ref else value.spec


def _known(node: Node, index: int) -> Value:
    return node.known[index] if node.known is not None and index < len(node.known) else _UNKNOWN


def _uninferred_sources(node: Node) -> list[Node]:
    return [source for source, _ in node.inputs if source.known is None and not node.is_back_edge(source)]


def _dtypes_alone(node: Node) -> list[Value]:
    with contextlib.suppress(ActorflowError):
        return [Value(spec_for(dtype)) for dtype in node.dtypes() or ()]
    return []


def infer(node: Node) -> list[Value]:
    """The outputs of a node of a TensorFlow type, whose inputs have been inferred. Raises if it is wrong."""
    if node.op_type is None:
        return []
    if node.type in (*PLACEHOLDERS, "PlaceholderWithDefault"):
        return [Value(spec_for(node.attrs["dtype"], node.attrs["shape"]))]
    if node.type == "Const" and node.definition is not None:
        spec = spec_for(node.attrs["dtype"], declared_shape(node.definition.attr["value"].tensor))
        if not isinstance(spec, Spec) or (spec.nbytes or 0) >= STORED_BYTES:
            return [Value(spec)]
    inputs = [_known(*edge) for edge in node.inputs]
    if node.op_type.function is None and not node.op_type.stateful and "Tensor" not in node.type:
        return _through_control_flow(node, inputs)
    outputs = (_probed if any(map(_lacks_sizes, inputs)) else _traced)(node, inputs)
    dtypes = node.dtypes() or ()
    return [_lasting(value, spec_for(dtype)) for value, dtype in zip(outputs, dtypes, strict=True)]


def _lacks_sizes(value: Value) -> bool:
    return isinstance(value.spec, Spec) and None in value.spec.shape


def _lasting(value: Value, fallback: AnySpec) -> Value:
    """`value` without a large array, or the bytes that stand for strings."""
    if isinstance(value, Cell) or value.items is not None:
        return value
    if fallback.dtype is None or value.spec.dtype is None:
        return Value(fallback)
    return Value(value.spec) if isinstance(value, Constant) and value.stored else value


def _read(value: Value) -> Value:
    return Value(value.declared) if isinstance(value, Cell) and value.is_ref else value


def _traced(node: Node, inputs: Sequence[Value]) -> Sequence[Value]:
    assert node.op_type is not None
    tracer = Tracer(Constants(), Library())
    tracer.origin = node.origin
    kept = int(node.op_type.stateful and node.op_type.function is None)
    return tracer.outputs_of(node, [*inputs[:kept], *map(_read, inputs[kept:])])


def _probed(node: Node, inputs: Sequence[Value]) -> Sequence[Value]:
    direct = _traced(node, inputs)
    if all(isinstance(value.spec, Spec) for value in direct):
        return direct
    trials = []
    for size in _PROBES:
        with contextlib.suppress(ActorflowError):
            trials.append(_traced(node, [_sized(value, size) for value in inputs]))
    if not trials:
        return direct
    specs = [
        functools.reduce(widen, [value.spec for value in values]) for values in zip(*trials, strict=True)
    ]
    if len(trials) == 1:  # only the rank can be trusted
        specs = [Spec(x.dtype, (None,) * len(x.shape)) if isinstance(x, Spec) else x for x in specs]
    return [
        old if is_concrete(old.spec) or old.items else Value(spec)
        for old, spec in zip(direct, specs, strict=True)
    ]


def _sized(value: Value, size: int) -> Value:
    if not isinstance(value.spec, Spec) or None not in value.spec.shape:
        return value
    return Value(Spec(value.spec.dtype, tuple(size if dim is None else dim for dim in value.spec.shape)))


def _through_control_flow(node: Node, inputs: list[Value]) -> list[Value]:
    assert node.op_type is not None
    if node.type == node.op_type.name:
        try:
            check_inputs(node, inputs)
        except (InvalidArgumentError, TypeError) as error:
            raise as_ours(error, str(node)) from None
    outputs = _dtypes_alone(node)
    if node.type in MERGES:
        if inputs and not any(node.is_back_edge(source) for source, _ in node.inputs):
            outputs[0] = Value(functools.reduce(widen, [_read(value).spec for value in inputs]))
        outputs[1] = Value(spec_for(outputs[1].spec.dtype, ()))
    elif "output_shapes" in node.attrs and len(node.attrs["output_shapes"]) == len(outputs):
        shapes = node.attrs["output_shapes"]
        outputs = [Value(spec_for(x.spec.dtype, shape)) for x, shape in zip(outputs, shapes, strict=True)]
    elif inputs and "Tout" not in node.attrs and "While" not in node.type:
        outputs = [inputs[0] if node.type.startswith("Ref") else _read(inputs[0])] * len(outputs)
    return outputs
