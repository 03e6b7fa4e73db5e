"""Random op types. They have TensorFlow's distributions, but not its numbers.

As there, a node with a seed draws anew on each run, and repeats that sequence in each new session.
"""

from __future__ import annotations

import math
from typing import Any

import actorflow as af
from actorflow._array.tensor import Tensor
from actorflow._ops import random as ops
from actorflow._ops.spec import Literal
from actorflow._ops.streams import NEXT_KEY
from actorflow._ops.table import Op
from actorflow._tf.lowerings import common
from actorflow._tf.registry import Node, lowering

_SEEDS = "seed: int = 0; seed2: int = 0"
_STANDARD = {
    "RandomUniform": ops.UNIFORM,
    "RandomStandardNormal": ops.NORMAL,
    "TruncatedNormal": ops.TRUNCATED_NORMAL,
}


def _draw(node: Node, op: Op, parameters: tuple[Any, ...], *attrs: Any) -> Tensor:
    seed = node["seed"], node["seed2"]
    key = node.place._create(NEXT_KEY, (), (node.name, seed)) if any(seed) else Literal()
    return node.place._create(op, (key, *parameters), attrs)


@lowering(
    " ".join(_STANDARD), f"shape: T -> output: dtype; dtype: floating; T: index; {_SEEDS}", stateful=True
)
def standard(node: Node, shape: Tensor) -> Tensor:
    return _draw(node, _STANDARD[node.type], (0, 1), node.ints(shape, "the shape"), node["dtype"])


@lowering(
    "RandomUniformInt",
    f"shape: T, minval: Tout, maxval: Tout -> output: Tout; Tout: index; T: index; {_SEEDS}",
    stateful=True,
)
def integers(node: Node, shape: Tensor, low: Tensor, high: Tensor) -> Tensor:
    common.check_rank("minval", low, 0)
    common.check_rank("maxval", high, 0)
    return _draw(node, ops.INTEGERS, (low, high), node.ints(shape, "the shape"), node["Tout"])


@lowering("RandomGamma", f"shape: S, alpha: T -> output: T; S: index; T: floating; {_SEEDS}", stateful=True)
def gamma(node: Node, shape: Tensor, alpha: Tensor) -> Tensor:
    return _draw(node, ops.GAMMA, (alpha, 1), node.ints(shape, "the shape") + alpha.shape, alpha.dtype)


@lowering(
    "RandomPoissonV2",
    "shape: S, rate: R -> output: dtype; S: index; R: floating|index = float64;"
    f"dtype: floating|index = int64; {_SEEDS}",
    stateful=True,
)
def poisson(node: Node, shape: Tensor, rate: Tensor) -> Tensor:
    return _draw(node, ops.POISSON, (rate,), node.ints(shape, "the shape") + rate.shape, node["dtype"])


@lowering("RandomShuffle", f"value: T -> output: T; {_SEEDS}", stateful=True)
def shuffle(node: Node, x: Tensor) -> Tensor:
    return _draw(node, ops.PERMUTATION, (x,), 0) if x.ndim else x


@lowering(
    "Multinomial",
    f"logits: T, num_samples: int32 -> output: output_dtype; T: real; output_dtype: index = int64; {_SEEDS}",
    stateful=True,
)
def multinomial(node: Node, logits: Tensor, count: Tensor) -> Tensor:
    common.check_rank("logits", logits, 2)
    finite = af.where(af.isfinite(logits), logits, -math.inf)  # TensorFlow never picks the others
    return _draw(node, ops.CATEGORICAL, (finite,), node.scalar(count, "num_samples"), node["output_dtype"])
