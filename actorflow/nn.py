"""Neural-network ops."""

from __future__ import annotations

from typing import Any

from actorflow._array.dispatch import apply
from actorflow._array.tensor import Tensor
from actorflow._ops.nn import activations


def relu(x: Any, /) -> Tensor:
    """`max(x, 0)`."""
    return apply(activations.RELU, (x,))


def sigmoid(x: Any, /) -> Tensor:
    """`1 / (1 + exp(-x))`."""
    return apply(activations.SIGMOID, (x,))
