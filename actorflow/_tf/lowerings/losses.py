"""Losses. A plan drops the gradients that the cross entropies also give, unless they are fetched."""

from __future__ import annotations

from typing import TYPE_CHECKING

from actorflow import nn
from actorflow._array.dtypes import astype
from actorflow._array.manipulation import broadcast_arrays
from actorflow._array.reductions import sum as total
from actorflow._ops.nn.checks import working_dtype
from actorflow._tf.lowerings.common import check_rank
from actorflow._tf.registry import Node, lowering

if TYPE_CHECKING:
    from actorflow._array.tensor import Tensor


@lowering("L2Loss", "t: T -> output: T; T: floating")
def l2_loss(node: Node, x: Tensor) -> Tensor:
    wide = astype(x, working_dtype(node["T"]), copy=False)
    return astype(total(wide * wide) * 0.5, node["T"], copy=False)


@lowering("SoftmaxCrossEntropyWithLogits", "features: T, labels: T -> loss: T, backprop: T; T: floating")
def cross_entropy(node: Node, logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    if logits.shape != labels.shape:
        logits, labels = broadcast_arrays(logits, labels)
    check_rank("the logits and labels", logits, 2)
    return nn.cross_entropy(logits, labels), nn.softmax(logits) - labels


@lowering(
    "SparseSoftmaxCrossEntropyWithLogits",
    "features: T, labels: Tlabels -> loss: T, backprop: T; T: floating; Tlabels: index = int64",
)
def sparse_cross_entropy(node: Node, logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    check_rank("the logits", logits, 2)
    if not logits.shape[1]:
        raise ValueError("there must be at least one class")
    loss = nn.sparse_cross_entropy(logits, labels)
    return loss, nn.softmax(logits) - nn.one_hot(labels, logits.shape[1], dtype=node["T"])
