"""Random op types. Uniform and normal draws have TensorFlow's numbers, and the others its distributions.

As there, a node with a seed draws anew on each run, and repeats that sequence in each new session.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from actorflow._array import namespace as af
from actorflow._array.dispatch import apply
from actorflow._array.tensor import Tensor
from actorflow._ops import random as ops
from actorflow._ops.spec import DType, Literal
from actorflow._ops.streams import NEXT_KEY, PHILOX
from actorflow._ops.table import Op
from actorflow._tf.lowerings import common
from actorflow._tf.registry import Node, lowering
from actorflow.errors import UnimplementedError

_SEEDS = "seed: int = 0; seed2: int = 0"
_STATELESS = "shape: T, seed: Tseed"
_KEYED = "shape: Tshape, key: uint64, counter: uint64, alg: int32"
_BOUNDS = "minval: dtype, maxval: dtype"
_FLOATS = "-> output: dtype; dtype: floating = float32"
_TSEED = "Tseed: index = int64"

_PHILOX, _ANY_ALGORITHM = 1, 3
_SCRAMBLING_KEY = 0x02461E293EC8F720
_RESERVED_BLOCKS = 256  # how far a node's counter moves on for each element that it draws
_SMALLEST_UNIT = 1e-7  # what stands in for zero under a normal draw's logarithm


def _key(node: Node) -> Tensor | Literal:
    seed = node["seed"], node["seed2"]
    return node.place._create(NEXT_KEY, (), (node.name, seed)) if any(seed) else Literal()


def _draw(node: Node, op: Op, parameters: tuple[Any, ...], *attrs: Any) -> Tensor:
    return node.place._create(op, (_key(node), *parameters), attrs)


def _words(key: Tensor, counter: Tensor, count: int, *, wide: bool) -> Tensor:
    words = apply(PHILOX, (key, counter), (count * (1 + wide),))
    return common.bitcast(af.reshape(words, (count, 2)), np.uint64) if wide else words


def _units(key: Tensor, counter: Tensor, count: int, dtype: DType) -> Tensor:
    """Floats in [0, 1), whose mantissas are the low bits of the words."""
    bits, words = np.finfo(dtype).nmant, _words(key, counter, count, wide=dtype == np.float64)
    if dtype == np.float64:
        words = words << 32 | words >> 32
    return common.cast(words & (1 << bits) - 1, dtype) * 2.0**-bits


def _sample(
    node: Node, shape: tuple[int, ...], dtype: DType, key: Tensor, counter: Tensor, *bounds: Tensor
) -> Tensor:
    """The uniform or normal draw that the op type names, made from the words as TensorFlow makes it."""
    count = math.prod(shape)
    if bounds:
        low, high = bounds
        unsigned = f"u{dtype.itemsize}"
        span = common.require(
            common.cast(high - low, unsigned), (low < high) | (not count), "minval must be below maxval"
        )
        values = low + common.cast(_words(key, counter, count, wide=dtype.itemsize == 8) % span, dtype)
    elif "Uniform" in node.type:
        values = _units(key, counter, count, dtype)
    else:
        units = _units(key, counter, count + count % 2, np.promote_types(dtype, np.float32))
        radius, angle = af.sqrt(-2 * af.log(af.maximum(units[::2], _SMALLEST_UNIT))), units[1::2] * math.tau
        pairs = af.stack([radius * af.sin(angle), radius * af.cos(angle)], axis=1)
        values = common.cast(af.reshape(pairs, len(units))[:count], dtype)
    return af.reshape(values, shape)


def _scalars(bounds: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    for bound in bounds:
        common.check_rank("minval and maxval", bound, 0)
    return bounds


@lowering(
    "RandomUniform RandomStandardNormal",
    f"shape: T -> output: dtype; dtype: floating; T: index; {_SEEDS}",
    stateful=True,
)
@lowering(
    "RandomUniformInt",
    f"shape: T, minval: Tout, maxval: Tout -> output: Tout; Tout: index; T: index; {_SEEDS}",
    stateful=True,
)
def uniform_or_normal(node: Node, shape: Tensor, *bounds: Tensor) -> Tensor:
    sizes, dtype, key = node.ints(shape, "the shape"), node["Tout" if bounds else "dtype"], _key(node)
    if isinstance(key, Literal):  # there are no numbers to repeat, and NumPy's generator is faster
        op = ops.INTEGERS if bounds else ops.UNIFORM if node.type == "RandomUniform" else ops.NORMAL
        return _draw(node, op, _scalars(bounds) or (0, 1), sizes, dtype)
    words = common.cast(key, np.uint64)
    counter = af.stack([words[2] * (_RESERVED_BLOCKS * math.prod(sizes)), words[1]])
    return _sample(node, sizes, dtype, words[:1], counter, *_scalars(bounds))


@lowering("StatelessRandomGetKeyCounter", f"seed: Tseed -> key: uint64, counter: uint64; {_TSEED}")
def key_and_counter(node: Node, seed: Tensor) -> tuple[Tensor, Tensor]:
    common.check_shape("the seed", seed, (2,))
    mixed = _words(node.constant([_SCRAMBLING_KEY], np.uint64), common.cast(seed, np.uint64), 2, wide=True)
    return mixed[:1], mixed * node.constant([0, 1], np.uint64)


@lowering("StatelessRandomGetAlg", "-> alg: int32")
def algorithm(node: Node) -> Tensor:
    return node.constant(_PHILOX, np.int32)


@lowering(
    "StatelessRandomGetKeyCounterAlg", f"seed: Tseed -> key: uint64, counter: uint64, alg: int32; {_TSEED}"
)
def key_counter_and_algorithm(node: Node, seed: Tensor) -> tuple[Tensor, ...]:
    return *key_and_counter(node, seed), algorithm(node)


@lowering(
    "StatelessRandomUniform StatelessRandomNormal", f"{_STATELESS} {_FLOATS}; T: index = int32; {_TSEED}"
)
@lowering(
    "StatelessRandomUniformInt", f"{_STATELESS}, {_BOUNDS} -> output: dtype; dtype: index; T: index; {_TSEED}"
)
def from_seed(node: Node, shape: Tensor, seed: Tensor, *bounds: Tensor) -> Tensor:
    return _sample(
        node, node.ints(shape, "the shape"), node["dtype"], *key_and_counter(node, seed), *_scalars(bounds)
    )


@lowering("StatelessRandomUniformV2 StatelessRandomNormalV2", f"{_KEYED} {_FLOATS}; Tshape: index = int32")
@lowering(
    "StatelessRandomUniformIntV2",
    f"{_KEYED}, {_BOUNDS} -> output: dtype; dtype: index|uint32|uint64; Tshape: index = int32",
)
def from_key(node: Node, shape: Tensor, key: Tensor, counter: Tensor, alg: Tensor, *bounds: Tensor) -> Tensor:
    if (number := node.scalar(alg, "alg")) not in (_PHILOX, _ANY_ALGORITHM):
        raise UnimplementedError(f"the only algorithm is Philox, number {_PHILOX}; this asks for {number}")
    return _sample(node, node.ints(shape, "the shape"), node["dtype"], key, counter[:2], *_scalars(bounds))


@lowering("TruncatedNormal", f"shape: T -> output: dtype; dtype: floating; T: index; {_SEEDS}", stateful=True)
def truncated_normal(node: Node, shape: Tensor) -> Tensor:
    return _draw(node, ops.TRUNCATED_NORMAL, (0, 1), node.ints(shape, "the shape"), node["dtype"])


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
