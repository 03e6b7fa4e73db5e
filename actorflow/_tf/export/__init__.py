"""Writes ops of the op table as NodeDefs that TensorFlow runs to the same answer.

Every module here is imported on first use, and enters its rules with `builder.exports`.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from actorflow._ops.spec import AnySpec, Parts
from actorflow._ops.table import PART, Attrs, Op, import_all
from actorflow._proto import NodeDef
from actorflow._tf.export.builder import RULES, Builder, Rule
from actorflow._tf.export.builder import Value as Value
from actorflow.errors import UnimplementedError


@functools.cache
def rules() -> Mapping[str, Rule]:
    """The rule of each op that has one, by the op's name."""
    import_all(__name__)
    return RULES


def export_op(
    name: str,
    op: Op,
    operands: Sequence[Any],
    attrs: Attrs,
    spec: AnySpec,
    unique: Callable[[str], str] = str,
) -> list[NodeDef]:
    """NodeDefs for the node `name`, in the order of their dependencies. The last has that name.

    An operand is a `Value`, a Python scalar or a `Literal`, and `spec` is the result's. An op with several
    results has them as its outputs, where `PART` finds them. The other nodes are named `name/...`, passed
    through `unique`. Devices and control inputs are left to the caller. Raises `UnimplementedError`, naming
    the node and the op, if TensorFlow has no equivalent.
    """
    out = Builder(name, op.name, spec, unique)
    try:
        if op is PART:
            made: Any = Value(f"{operands[0].name.partition(':')[0]}:{attrs[0]}", spec)
        elif op.name in rules():
            made = rules()[op.name](out, *operands, **dict(zip(op.attrs, attrs, strict=True)))
        else:
            raise UnimplementedError("TensorFlow has no equivalent")
        _finish(out, made, spec)
    except UnimplementedError as error:
        raise UnimplementedError(f"cannot export {name!r} ({op.name}): {error}") from None
    out.nodes[-1].name = name
    return out.nodes


def _finish(out: Builder, made: Any, spec: AnySpec) -> None:
    """End with a node whose outputs are exactly the results."""
    if isinstance(spec, Parts):
        parts = zip(made, spec.specs, strict=True)
        out.ops("IdentityN", [out.cast(value, Value(value.name, part).dtype) for value, part in parts])
        return
    made = out.cast(made, out.result.dtype)
    if not out.nodes or made.name != out.nodes[-1].name:
        out.op("Identity", made)
