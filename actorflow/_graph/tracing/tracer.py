"""Records one node at a time, and keeps track of the branch that each value belongs to."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from actorflow._graph.library import Library
from actorflow._graph.node import Edge, Node
from actorflow._graph.tracing.picking import pick
from actorflow._invalid import InvalidTypeError, as_ours
from actorflow._ops.plan import FAIL, LOWERED, READ
from actorflow._ops.spec import UNKNOWN, AnySpec, Spec, Unranked
from actorflow._ops.table import PART
from actorflow._plan.constants import Constants
from actorflow._plan.deferred import Deferred
from actorflow._plan.outlines import outline
from actorflow._plan.program import Constant, Guard, Value
from actorflow._plan.recorder import Recorder, UndecidedError
from actorflow._proto.values import RESOURCE, VARIANT, OpaqueType
from actorflow._tf import registry
from actorflow._tf.signature import check_dtype
from actorflow.errors import ActorflowError, InvalidArgumentError, ResourceExhaustedError, UnimplementedError

HOW_TO_FEED = "give it in feed_dict, or with Runner.feed"

Meaning: TypeAlias = Callable[..., "Value | Sequence[Value]"]
_M = TypeVar("_M", bound=Meaning)

_MEANINGS: dict[str, Meaning] = {}


class Live(NamedTuple):
    """A value, and the conditions under which it is computed. One that never is, is None instead."""

    value: Value
    guard: Guard = ()


class Cell(Value):
    """A variable, as the statements that read and write it take it."""

    __slots__ = ("declared", "is_ref", "key", "node")

    def __init__(self, node: Node, key: str, declared: AnySpec) -> None:
        super().__init__(UNKNOWN)
        self.node = node
        self.key = key
        self.declared = declared
        self.is_ref = node.type != "VarHandleOp"


@dataclass(eq=False)
class Scope:
    """The nodes of a graph, of one call of a function, or of a round of a loop."""

    fed: Mapping[Edge, Live]
    awaited: Collection[Node]
    guard: Guard = ()
    prefix: str = ""
    """Tells the nodes of one call from those of another, in errors and traces."""
    observe: Callable[[Node, Sequence[Live | None]], None] | None = None
    outputs: dict[Node, Sequence[Live | None]] = field(default_factory=dict)
    ran: dict[Node, Guard | None] = field(default_factory=dict)
    truths: dict[Live, Value] = field(default_factory=dict)

    def live(self, edge: Edge) -> Live | None:
        if edge in self.fed:
            return self.fed[edge]
        outputs = self.outputs.get(edge[0])
        if outputs is None:
            raise InvalidArgumentError(f"{edge[0]} leads to a Merge that no Enter makes a loop's variable")
        if edge[1] >= len(outputs):
            raise InvalidArgumentError(f"{edge[0]} has no output {edge[1]}")
        return outputs[edge[1]]


def is_container(value: Value) -> bool:
    return value.items is not None and value.spec.dtype is None


def is_handle(value: Value) -> bool:
    return not value.is_ref if isinstance(value, Cell) else is_container(value)


def meaning(types: str) -> Callable[[_M], _M]:
    """Make `function(tracer, node, *inputs)` what nodes of these types do. It returns their outputs."""

    def register(function: _M) -> _M:
        _MEANINGS.update(dict.fromkeys(types.split(), function))
        return function

    return register


def both(first: Guard | None, second: Guard | None) -> Guard | None:
    """The guard that holds where both do, or None if that is nowhere."""
    if first is None or second is None:
        return None
    if not first or not second or first == second:
        return first or second
    joint = dict(first)
    if any(joint.setdefault(value, wanted) != wanted for value, wanted in second):
        return None
    return tuple(joint.items())


def spec_for(dtype: Any, shape: tuple[int | None, ...] | None = None) -> Spec | Unranked:
    """The spec of a TensorFlow dtype, which may be none of NumPy's, and of a shape that may be unknown."""
    if not isinstance(dtype, np.dtype):
        return UNKNOWN
    return Unranked(dtype) if shape is None else Spec(dtype, shape)


class Tracer(Recorder):
    def __init__(self, constants: Constants, library: Library) -> None:
        super().__init__(constants)
        self.library = library
        self.cells: dict[str, Cell] = {}
        self.loop_depth = 0
        self.call_depth = 0

    def outputs_of(self, node: Node, inputs: Sequence[Value]) -> Sequence[Value]:
        """Record `node` under the current guard. If it may never run, a mistake waits until it does."""
        start, origin, guard = len(self.steps), self.origin, self.guard
        try:
            return self._record_node(node, inputs)
        except (UnimplementedError, ResourceExhaustedError):
            raise
        except ActorflowError as error:
            if not guard and not self.loop_depth:
                raise
            del self.steps[start:]
            self.origin, self.guard = origin, guard
            return [self.emit(FAIL, (), (type(error), str(error)), UNKNOWN)] * len(node.dtypes() or ())

    def _record_node(self, node: Node, inputs: Sequence[Value]) -> Sequence[Value]:
        if node.constant is not None:
            return (node.constant,)
        has_meaning = node.op_type is not None and node.op_type.name in _MEANINGS
        if not has_meaning and node.type not in ("Snapshot", "StopGradient") and any(map(is_handle, inputs)):
            raise InvalidTypeError(f"{node} takes arrays, not the handle of a variable, tensor array or list")
        if node.op_type is not None and not has_meaning:
            outputs = self.lower_or_defer(node.op_type.name, node.attrs, inputs)
            if node.type == "Const" and isinstance(outputs[0], Constant):
                node.constant = outputs[0]
            return outputs
        try:
            if node.op_type is None:
                return self._record_op(node, inputs)
            check_inputs(node, inputs)
            made = _MEANINGS[node.op_type.name](self, node, *inputs)
        except Exception as error:
            ours = as_ours(error, str(node))
            if ours is error:
                raise
            raise ours from None
        return (made,) if isinstance(made, Value) else made

    def _record_op(self, node: Node, inputs: Sequence[Value]) -> Sequence[Value]:
        assert node.op is not None and node.known is not None
        remaining = iter(inputs)
        operands = [next(remaining) if operand is None else operand for operand in node.operands]
        result = self.record(node.op, operands, node.settings)
        if not node.has_parts:
            return (result,)
        return [self.record(PART, (result,), (index,)) for index in range(len(node.known))]

    def lower_or_defer(
        self, type_name: str, attrs: Mapping[str, Any], inputs: Sequence[Value]
    ) -> list[Value]:
        """Record a lowering, or leave it to the device if it needs more than is known."""
        op_type = registry.require(type_name)
        try:
            return self.lower(op_type, attrs, inputs)
        except UndecidedError:
            pass
        attrs = op_type.signature.complete(attrs)
        if type_name == "StridedSlice" and (picked := pick(self, attrs, *inputs)):
            return [picked]
        deferred = Deferred(op_type, self.origin.name, attrs, [type(value) is Constant for value in inputs])
        specs = [spec_for(dtype) for dtype in op_type.signature.output_dtypes(attrs)]
        if len(specs) == 1:
            return [
                self.emit(
                    LOWERED, inputs, (deferred,), spec_for(specs[0].dtype, outline(op_type.name, inputs))
                )
            ]
        outputs = self.emit_parts(LOWERED, inputs, (deferred,), *specs)
        if not outputs:  # a check
            self.steps[-1].pinned = True  # type: ignore[union-attr]
        return outputs

    def read(self, cell: Cell) -> Value:
        return self.emit(READ, (cell,), (), cell.declared)


def check_inputs(node: Node, inputs: Sequence[Value]) -> None:
    """Check the attrs, and the inputs' number and dtypes, of a node that has no lowering to do that."""
    assert node.op_type is not None
    signature = node.op_type.signature
    attrs = signature.complete(node.attrs)
    expected = [(arg, dtype) for arg in signature.inputs for dtype in arg.dtypes(attrs)]
    if len(expected) != len(inputs):
        raise InvalidArgumentError(f"takes {len(expected)} inputs, not {len(inputs)}")
    for (arg, dtype), value in zip(expected, inputs, strict=True):
        given = (value.declared if isinstance(value, Cell) else value.spec).dtype
        if is_handle(value):
            fits = isinstance(dtype, OpaqueType) and not (
                isinstance(value, Cell) and node.type.startswith("Tensor")
            )
            if not fits:
                raise InvalidTypeError(f"input {arg.name} cannot be this kind of handle")
        elif given is not None and (isinstance(dtype, np.dtype) or dtype in (RESOURCE, VARIANT)):
            check_dtype(arg, given, dtype)


@meaning("Placeholder PlaceholderV2")
def _placeholder(tracer: Tracer, node: Node) -> Value:
    raise InvalidArgumentError(
        f"the run needs a feed of {spec_for(node.attrs['dtype'], node.attrs['shape'])}; {HOW_TO_FEED}"
    )


@meaning("NoOp ControlTrigger PlaceholderWithDefault Identity IdentityN RefIdentity")
@meaning("Enter RefEnter Exit RefExit NextIteration RefNextIteration")
def _pass_on(tracer: Tracer, node: Node, *inputs: Value) -> Sequence[Value]:
    return inputs
