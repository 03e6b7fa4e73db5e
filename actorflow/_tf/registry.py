"""The table of TensorFlow's op types: for each a signature, and a lowering onto the namespace.

A lowering is a function `(node, *inputs)` that returns a tensor or a sequence of them. It gets one argument
for each input of its signature, which is a list where that input is. It only calls functions and ops of the
namespace, so it runs alike on eager, traced and host tensors. It may rely on its inputs' dtypes and shapes,
and ask for their values: whoever calls it puts it off until they are known. It raises plain `ValueError`,
`TypeError` and `IndexError`, or `UnimplementedError` for a case that it cannot get right.

Tensors hold no strings. So that assertions can report theirs, a string constant becomes the bytes of its
text. So that weights may be stored as bfloat16, that is held as its bits. Only the op types in `_CARRIERS`
take such values, and nobody may fetch an output whose dtype is an `OpaqueType`.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias, TypeVar

import numpy as np

from actorflow._array.dispatch import Operand, Place
from actorflow._invalid import as_ours
from actorflow._ops.table import import_all
from actorflow._proto import NodeDef
from actorflow._proto.values import BFLOAT16, RESOURCE, STRING, VARIANT, OpaqueType
from actorflow._tf.signature import Signature, check_dtype, parse, spans
from actorflow.errors import InvalidArgumentError, NotFoundError, UnimplementedError

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

    from actorflow._array.tensor import Tensor

Lowering: TypeAlias = Callable[..., "Tensor | Sequence[Tensor]"]
_L = TypeVar("_L", bound=Lowering)

_TYPES: dict[str, OpType] = {}
_REFUSED: dict[str, str] = {}
_IDENTITIES = {"Identity", "IdentityN", "Snapshot", "StopGradient"}
_BRANCHES = {"Enter", "If", "Merge", "PartitionedCall", "StatefulPartitionedCall", "StatelessIf", "Switch"}
_CARRIERS = {
    STRING: {"Assert", "Const", "Print", "PrintV2", "StringFormat", *_IDENTITIES, *_BRANCHES},
    BFLOAT16: {"Bitcast", "Cast", "Const", *_IDENTITIES},
    RESOURCE: _IDENTITIES,
    VARIANT: _IDENTITIES,
}


@dataclass(slots=True)
class Node:
    """One use of an op type, as its lowering sees it. `node["axis"]` is an attr."""

    name: str
    type: str
    attrs: Mapping[str, Any]
    place: Place

    def __getitem__(self, attr: str) -> Any:
        return self.attrs[attr]

    def value(self, tensor: Tensor) -> NDArray[Any]:
        """The value of an input that decides the shape of the result, such as an axis."""
        return tensor._to_host()

    def scalar(self, tensor: Tensor, what: str = "an input") -> Any:
        """The value of an input that holds one number. Old graphs give some of them as vectors of one."""
        value = self.value(tensor)
        if value.size != 1 or value.ndim > 1:
            raise ValueError(f"{what} must be a scalar, but has shape {value.shape}")
        return value.item()

    def ints(self, tensor: Tensor, what: str = "an input") -> tuple[int, ...]:
        """The value of an input that is a vector of integers. A scalar counts as a vector of one."""
        value = self.value(tensor)
        if value.ndim > 1:
            raise ValueError(f"{what} must be a vector, but has shape {value.shape}")
        return tuple(value.reshape(-1).tolist())

    def constant(self, value: Any, dtype: DTypeLike | None = None) -> Tensor:
        """A new tensor that holds the host data `value`."""
        return self.place._take(value, dtype)


@dataclass(frozen=True, eq=False, slots=True)
class OpType:
    name: str
    declaration: str
    stateful: bool
    """Its outputs do not follow from its inputs alone, so it must not be folded, shared or run again."""
    function: Lowering | None
    """None where the graph itself gives the op type its meaning."""

    def __reduce__(self) -> tuple[Callable[[str], OpType], tuple[str]]:
        return require, (self.name,)

    @property
    def signature(self) -> Signature:
        return parse(self.declaration)

    def lower(
        self, name: str, attrs: Mapping[str, Any], inputs: Sequence[Tensor], place: Place
    ) -> tuple[Tensor, ...]:
        """The outputs of the node `name`. Inputs and outputs are flat, with their lists spread out.

        An op type without outputs does its work, which is a check, during this call. Errors name the node.
        """
        try:
            bound = BoundType(self, attrs)
        except Exception as error:
            _blame(error, self.name, name)
        return bound.lower(name, inputs, place)

    def _unsupported_dtype(self, attrs: Mapping[str, Any]) -> str | None:
        allowed = {dtype for dtype, names in _CARRIERS.items() if self.name in names}
        if self.function is None:
            allowed |= {RESOURCE, VARIANT}
        for name, attr in self.signature.attrs.items():
            if attr.kind in ("type", "list(type)"):
                for dtype in [attrs[name]] if attr.kind == "type" else attrs[name]:
                    if isinstance(dtype, OpaqueType) and dtype not in allowed:
                        return f"dtype {dtype}"
        return None


class BoundType:
    """An op type with all its attrs, which are checked once however often it is lowered."""

    __slots__ = ("_expected", "_positions", "attrs", "op_type")

    def __init__(self, op_type: OpType, attrs: Mapping[str, Any]) -> None:
        signature = op_type.signature
        self.op_type = op_type
        self.attrs = attrs = signature.complete(attrs)
        if reason := op_type._unsupported_dtype(attrs):
            raise UnimplementedError(f"{reason} is not supported")
        self._expected = [(arg, dtype) for arg in signature.inputs for dtype in arg.dtypes(attrs)]
        self._positions = [
            slice(span.start, span.stop) if arg.is_list else span.start
            for arg, span in zip(signature.inputs, spans(signature.inputs, attrs).values(), strict=True)
        ]

    def lower(self, name: str, inputs: Sequence[Tensor], place: Place) -> tuple[Tensor, ...]:
        """As `OpType.lower`."""
        op_type = self.op_type
        assert op_type.function is not None, f"{op_type.name} has no lowering"
        try:
            self._check(inputs)
            flat = list(inputs)
            arguments = [flat[position] for position in self._positions]
            outputs = op_type.function(Node(name, op_type.name, self.attrs, place), *arguments)
        except Exception as error:
            _blame(error, op_type.name, name)
        return (outputs,) if isinstance(outputs, Operand) else tuple(outputs)

    def _check(self, inputs: Sequence[Tensor]) -> None:
        if len(inputs) != len(self._expected):
            raise InvalidArgumentError(f"takes {len(self._expected)} inputs, not {len(inputs)}")
        for position, (arg, dtype) in enumerate(self._expected):
            given = inputs[position]._spec.dtype
            if given is not dtype and given is not None and isinstance(dtype, np.dtype):
                check_dtype(arg, given, dtype)


def _blame(error: Exception, type: str, name: str) -> NoReturn:
    ours = as_ours(error, f"{type} {name!r}")
    if ours is error:
        raise error
    raise ours from None


def declare(names: str, signature: str, *, stateful: bool = False, function: Lowering | None = None) -> None:
    """Enter the op types `names`, separated by spaces. `actorflow._tf.signature` gives the notation."""
    for name in names.split():
        assert name not in _TYPES, f"{name} is declared twice"
        _TYPES[name] = OpType(name, signature, stateful, function)


def lowering(names: str, signature: str, *, stateful: bool = False) -> Callable[[_L], _L]:
    """Declare op types with the decorated function as their lowering. It may be applied more than once."""

    def register(function: _L) -> _L:
        declare(names, signature, stateful=stateful, function=function)
        return function

    return register


def refuse(names: str, reason: str) -> None:
    """Enter op types that will never be supported, so that the error says why."""
    _REFUSED.update(dict.fromkeys(names.split(), reason))


@functools.cache
def op_types() -> Mapping[str, OpType]:
    """The whole table."""
    import_all("actorflow._tf.lowerings")
    return _TYPES


def refused_types() -> Mapping[str, str]:
    """The op types that are left out on purpose, and the reason for each."""
    op_types()
    return _REFUSED


def find(name: str) -> OpType | None:
    return op_types().get(name)


def require(name: str) -> OpType:
    """The op type `name`. Raises `UnimplementedError` if it is refused and `NotFoundError` if unknown."""
    if op_type := find(name):
        return op_type
    if name in _REFUSED:
        raise UnimplementedError(f"the op type {name} is not supported: {_REFUSED[name]}")
    raise NotFoundError(f"no op type is called {name!r}")


def refusal(node_def: NodeDef) -> str | None:
    """Why a node cannot run, as an item for a list of what is unsupported, or None if it can."""
    name = node_def.op
    op_type = find(name)
    if op_type is None:
        return f"{name} ({_REFUSED[name]})" if name in _REFUSED else name or "an empty op type"
    declared = op_type.signature.attrs
    # Attrs that start with an underscore are notes of TensorFlow's own passes.
    if unknown := sorted(attr for attr in node_def.attr if attr not in declared and attr[:1] != "_"):
        return f"{name} with attr {', '.join(unknown)}"
    reason = op_type._unsupported_dtype(op_type.signature.read(node_def))
    return reason and f"{name} with {reason}"
