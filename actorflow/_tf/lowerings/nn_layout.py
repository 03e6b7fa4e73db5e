"""TensorFlow's layouts and window attrs, as `af.nn` takes them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from actorflow._array.manipulation import moveaxis
from actorflow._tf.lowerings.common import check_rank
from actorflow.errors import UnimplementedError

if TYPE_CHECKING:
    from actorflow._array.tensor import Tensor
    from actorflow._tf.registry import Node

T = TypeVar("T")

FORMAT_2D = "data_format: 'NHWC'|'NCHW' = 'NHWC'"
FORMAT_3D = "data_format: 'NDHWC'|'NCDHW' = 'NDHWC'"
FORMAT_PACKED = "data_format: 'NHWC'|'NCHW'|'NCHW_VECT_C' = 'NHWC'"
PADDING = "padding: 'SAME'|'VALID'"
EXPLICIT_PADDING = "padding: 'SAME'|'VALID'|'EXPLICIT'; explicit_paddings: list(int) = []"


def channels_first(node: Node) -> bool:
    layout = node.attrs.get("data_format")
    if layout == "NCHW_VECT_C":
        raise UnimplementedError("the layout NCHW_VECT_C, which is for quantized tensors, is not supported")
    return layout in ("NCHW", "NCDHW", "CHANNELS_FIRST")


def channels_last(node: Node, x: Tensor, rank: int) -> Tensor:
    """The input of a node with `rank` spatial axes, in our layout."""
    check_rank("the input", x, rank + 2)
    return moveaxis(x, 1, -1) if channels_first(node) else x


def restored(node: Node, y: Tensor) -> Tensor:
    """A result in the node's layout."""
    return moveaxis(y, -1, 1) if channels_first(node) else y


def in_our_order(node: Node, what: str, values: Sequence[T], rank: int) -> tuple[T, ...]:
    """Values for each axis of the node's layout, with the channels' last."""
    if len(values) != rank + 2:
        raise ValueError(f"{what} must be given for {rank + 2} axes, but is {list(values)}")
    return (values[0], *values[2:], values[1]) if channels_first(node) else tuple(values)


def spatial(node: Node, attr: str, rank: int) -> tuple[int, ...]:
    """The spatial part of an attr that must be 1 for the batch and the channels."""
    batch, *values, channels = in_our_order(node, attr, node[attr], rank)
    if batch != 1 or channels != 1:
        raise UnimplementedError(
            f"{attr} must be 1 for the batch and the channels, but is {list(node[attr])}"
        )
    return tuple(values)


def padding_of(node: Node, rank: int) -> Any:
    cells = node.attrs.get("explicit_paddings", ())
    if node["padding"] != "EXPLICIT":
        if cells:
            raise ValueError(f"explicit_paddings must be empty with the padding {node['padding']}")
        return node["padding"]
    if len(cells) != 2 * rank + 4:
        raise ValueError(f"explicit_paddings must have {2 * rank + 4} values, but is {list(cells)}")
    batch, *pairs, channels = in_our_order(
        node, "padding", [*zip(cells[::2], cells[1::2], strict=True)], rank
    )
    if any(batch + channels):
        raise ValueError(
            f"the batch and the channels cannot be padded, but explicit_paddings is {list(cells)}"
        )
    return tuple(pairs)
