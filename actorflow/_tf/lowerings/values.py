"""Constants, the op types that pass a value on, and those that check one."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from actorflow._proto.values import STRING
from actorflow._tf.registry import Node, lowering

if TYPE_CHECKING:
    from actorflow._array.tensor import Tensor

_STRINGS_KEPT = 16


@lowering("Const", "-> output: dtype; value: tensor")
def const(node: Node) -> Tensor:
    value = node["value"]
    if node["dtype"] == STRING and value.dtype == object:
        return node.constant(np.frombuffer(b" ".join(value.flat[:_STRINGS_KEPT]), np.uint8))
    if value.dtype != node["dtype"]:
        raise TypeError(f"its value is {value.dtype}, but its dtype is {node['dtype']}")
    return node.constant(value)


@lowering("Identity StopGradient Snapshot", "input: T -> output: T")
@lowering("IdentityN", "input: *T -> output: *T")
def identity(node: Node, x: Tensor) -> Tensor:
    return x
