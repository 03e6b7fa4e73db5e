"""The table of export rules, and what they write their nodes with.

A rule is a function `(out, *operands, **attrs)` for one op of the op table. An operand is a `Value`, a Python
scalar or a `Literal`. It adds nodes with `out.op` and returns the result's `Value`, or a sequence of them
for an op with several. That is then cast to the result's dtype, so a rule may compute in a wider one.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from actorflow._ops.spec import AnySpec, DType, Shape, Spec, Unranked
from actorflow._proto import NodeDef
from actorflow._proto.values import attr_from_proto, attr_to_proto
from actorflow._tf import registry
from actorflow.errors import UnimplementedError

if TYPE_CHECKING:
    from numpy.typing import DTypeLike


class Value(NamedTuple):
    """A tensor of the exported graph: the name by which a NodeDef takes it as input, and its spec."""

    name: str
    spec: AnySpec

    @property
    def dtype(self) -> DType:
        if self.spec.dtype is None:
            raise UnimplementedError(f"the dtype of {self.name} is not known")
        return self.spec.dtype

    @property
    def shape(self) -> Shape:
        """Known for a rule's operands, though a dimension may be None; not for what `Builder.op` gives."""
        if not isinstance(self.spec, Spec):
            raise UnimplementedError(f"the rank of {self.name} is not known; give its placeholder a shape")
        return self.spec.shape

    @property
    def ndim(self) -> int:
        return len(self.shape)


Rule: TypeAlias = Callable[..., Value | Sequence[Value]]
_R = TypeVar("_R", bound=Rule)

RULES: dict[str, Rule] = {}


def exports(names: str) -> Callable[[_R], _R]:
    """Make the decorated function the rule for the ops `names`, separated by spaces."""

    def register(rule: _R) -> _R:
        for name in names.split():
            assert name not in RULES, f"{name} has two export rules"
            RULES[name] = rule
        return rule

    return register


class Builder:
    """Collects the NodeDefs for one node of a graph."""

    def __init__(self, name: str, op_name: str, spec: AnySpec, unique: Callable[[str], str]) -> None:
        self.op_name = op_name
        """The name of the op in the op table, for rules that serve several."""
        self.result = Value(name, spec)
        self.nodes: list[NodeDef] = []
        self._unique = unique

    def ops(self, op_type: str, /, *inputs: Any, **attrs: Any) -> list[Value]:
        """Add a node, and give all its outputs. Attrs that follow from the inputs are filled in.

        There is an input for each of the signature's, a list where that is a list. One that is not a `Value`
        becomes a constant: of the dtype that the signature or the other inputs fix, or else of int32 for
        Python ints.
        """
        signature = registry.require(op_type).signature
        groups = [x if arg.is_list else [x] for arg, x in zip(signature.inputs, inputs, strict=True)]
        known = {
            arg.type_attr: x.dtype
            for arg, group in zip(signature.inputs, groups, strict=True)
            for x in group
            if arg.type_attr and isinstance(x, Value)
        }
        dtypes: list[Any] = []
        node = NodeDef(op=op_type)
        for arg, group in zip(signature.inputs, groups, strict=True):
            dtype: Any = known.get(arg.type_attr) if arg.type_attr else arg.dtype
            values = [x if isinstance(x, Value) else self.constant(x, dtype) for x in group]
            node.input.extend(value.name for value in values)
            dtypes.append([value.dtype for value in values] if arg.is_list else values[0].dtype)
        for name, value in (signature.infer_attrs(dtypes) | attrs).items():
            node.attr[name].CopyFrom(attr_to_proto(value, signature.attrs[name].kind))
        decoded = {name: attr_from_proto(proto) for name, proto in node.attr.items()}
        try:
            output_dtypes: list[Any] = signature.output_dtypes(signature.complete(decoded))
        except TypeError as error:
            raise UnimplementedError(f"TensorFlow's {op_type} does not take its dtype: {error}") from None
        node.name = self._unique(f"{self.result.name}/{op_type}_{len(self.nodes)}")
        self.nodes.append(node)
        return [
            Value(f"{node.name}:{index}" if index else node.name, Unranked(dtype))
            for index, dtype in enumerate(output_dtypes)
        ]

    def op(self, op_type: str, /, *inputs: Any, **attrs: Any) -> Value:
        """Like `ops`, but gives the first output."""
        return self.ops(op_type, *inputs, **attrs)[0]

    def constant(self, value: Any, dtype: DTypeLike | None = None) -> Value:
        """A constant. Without `dtype`, Python ints become int32 if they fit, as axes and sizes must be."""
        with np.errstate(all="ignore"):
            array = np.asarray(value, dtype)
        if dtype is None and not isinstance(value, np.ndarray | np.generic):
            fits = array.dtype.kind == "i" and (array == array.astype(np.int32)).all()
            array = array.astype(np.int32) if fits or not array.size else array
        made = self.op("Const", value=array, dtype=array.dtype)
        return Value(made.name, Spec(array.dtype, array.shape))

    def cast(self, operand: Any, dtype: DTypeLike) -> Value:
        """An operand of any kind as a `Value` of `dtype`, converted as NumPy does."""
        dtype = np.dtype(dtype)
        if not isinstance(operand, Value):
            return self.constant(operand, dtype)
        if operand.dtype == dtype:
            return operand
        # For a bool, TensorFlow's Cast would look at the real part alone.
        made = self.op("NotEqual", operand, 0) if dtype.kind == "b" else self.op("Cast", operand, DstT=dtype)
        return Value(made.name, operand.spec._replace(dtype=dtype))  # type: ignore[arg-type]

    def promote(self, *operands: Any) -> list[Value]:
        """The operands in their common dtype, by NumPy's rules."""
        dtype = np.result_type(*[x.dtype if isinstance(x, Value) else x for x in operands])
        return list(map(functools.partial(self.cast, dtype=dtype), operands))

    def dim(self, value: Value, axis: int) -> Value | int:
        """The size of an axis: an int if that is known, else an int32 scalar."""
        size = value.shape[axis] if isinstance(value.spec, Spec) else None
        if size is not None:
            return size
        end = {"end_mask": 1} if axis == -1 else {}
        return self.op(
            "StridedSlice", self.op("Shape", value), [axis], [axis + 1], [1], shrink_axis_mask=1, **end
        )

    def vector(self, sizes: Sequence[Value | int]) -> Value:
        """Ints and int32 scalars as one vector."""
        if any(isinstance(size, Value) for size in sizes):
            return self.op("Pack", list(sizes))
        return self.constant(list(sizes))
