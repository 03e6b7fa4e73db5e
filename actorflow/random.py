"""Random numbers, made on the device.

    rng = af.random.default_rng(0, device="cpu:1")
    noise = rng.normal(0.0, 0.1, size=(1000, 1000), dtype=af.float32)

With a seed, a draw depends only on that seed and on how many draws the generator was asked for before
it: not on timing, nor on whether those draws failed, were cancelled or were lost in a restart.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias

import numpy as np

from actorflow._array.arguments import as_dtype, as_int, as_ints
from actorflow._array.creation import arange
from actorflow._array.dispatch import Operand, Place, apply, place_of
from actorflow._array.indexing import take
from actorflow._invalid import InvalidTypeError
from actorflow._ops import random as ops
from actorflow._ops.spec import Literal
from actorflow._ops.table import Attrs, Op
from actorflow.errors import InvalidArgumentError

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

    from actorflow._array.arguments import DeviceLike, TensorLike
    from actorflow._array.tensor import Tensor

__all__ = ["Generator", "default_rng"]

_Size: TypeAlias = int | Sequence[int] | None

_SEED_WORDS = 4  # NumPy pads a seed to this many 32-bit words before it appends a child's number


def default_rng(seed: int | Sequence[int] | None = None, *, device: DeviceLike = None) -> Generator:
    """A generator of random tensors on `device`. Without a seed, each draw and each run of a graph differs.

    Without a device, a draw is made where its first tensor argument lives, else on the default device.
    """
    return Generator(seed, device=device)


def __getattr__(name: str) -> NoReturn:
    method = {"rand": "random", "randint": "integers", "randn": "standard_normal"}.get(name, name)
    advice = ""
    if name == "seed":
        advice = "; use af.random.default_rng(seed)"
    elif not name.startswith("_") and hasattr(Generator, method):
        advice = f"; use af.random.default_rng().{method}"
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}{advice}")


class Generator:
    """Draws random tensors, with the methods and argument names of NumPy's `Generator`.

    Parameters may be tensors. They broadcast to `size`, or against each other if that is None.
    """

    def __init__(self, seed: int | Sequence[int] | None = None, *, device: DeviceLike = None) -> None:
        self._seed = None if seed is None else _words_of(seed)
        self._device = None if device is None else place_of(device)
        self._draws = itertools.count()

    def random(self, size: _Size = None, dtype: DTypeLike = np.float64) -> Tensor:
        """Uniform floats from 0 up to but not including 1."""
        return self._draw(ops.UNIFORM, (0, 1), size, dtype)

    def uniform(
        self,
        low: TensorLike = 0.0,
        high: TensorLike = 1.0,
        size: _Size = None,
        *,
        dtype: DTypeLike = np.float64,
    ) -> Tensor:
        """Uniform floats from `low` to `high`, which only rounding can reach."""
        return self._draw(ops.UNIFORM, (low, high), size, dtype)

    def standard_normal(self, size: _Size = None, dtype: DTypeLike = np.float64) -> Tensor:
        """Normal floats with mean 0 and standard deviation 1."""
        return self._draw(ops.NORMAL, (0, 1), size, dtype)

    def normal(
        self,
        loc: TensorLike = 0.0,
        scale: TensorLike = 1.0,
        size: _Size = None,
        *,
        dtype: DTypeLike = np.float64,
    ) -> Tensor:
        """Normal floats with mean `loc` and standard deviation `scale`."""
        return self._draw(ops.NORMAL, (loc, scale), size, dtype)

    def truncated_normal(
        self,
        loc: TensorLike = 0.0,
        scale: TensorLike = 1.0,
        size: _Size = None,
        *,
        dtype: DTypeLike = np.float64,
    ) -> Tensor:
        """Like `normal`, but values more than `2 * scale` from `loc` are drawn again."""
        return self._draw(ops.TRUNCATED_NORMAL, (loc, scale), size, dtype)

    def exponential(
        self, scale: TensorLike = 1.0, size: _Size = None, *, dtype: DTypeLike = np.float64
    ) -> Tensor:
        """Exponential floats with mean `scale`."""
        return self._draw(ops.EXPONENTIAL, (scale,), size, dtype)

    def gamma(
        self, shape: TensorLike, scale: TensorLike = 1.0, size: _Size = None, *, dtype: DTypeLike = np.float64
    ) -> Tensor:
        """Gamma floats with mean `shape * scale`."""
        return self._draw(ops.GAMMA, (shape, scale), size, dtype)

    def beta(
        self, a: TensorLike, b: TensorLike, size: _Size = None, *, dtype: DTypeLike = np.float64
    ) -> Tensor:
        """Beta floats with mean `a / (a + b)`."""
        return self._draw(ops.BETA, (a, b), size, dtype)

    def integers(
        self,
        low: TensorLike,
        high: TensorLike | None = None,
        size: _Size = None,
        dtype: DTypeLike = np.int64,
        endpoint: bool = False,
    ) -> Tensor:
        """Uniform integers from `low` to `high`, or from 0 to `low`. Only `endpoint` includes the end."""
        op = ops.CLOSED_INTEGERS if endpoint else ops.INTEGERS
        return self._draw(op, (0, low) if high is None else (low, high), size, dtype)

    def poisson(self, lam: TensorLike = 1.0, size: _Size = None, *, dtype: DTypeLike = np.int64) -> Tensor:
        """Poisson counts with mean `lam`."""
        return self._draw(ops.POISSON, (lam,), size, dtype)

    def binomial(self, n: TensorLike, p: TensorLike, size: _Size = None) -> Tensor:
        """The numbers of successes in `n` trials of probability `p`."""
        return self._draw(ops.BINOMIAL, (n, p), size, np.int64)

    def categorical(self, logits: TensorLike, count: int = 1, *, dtype: DTypeLike = np.int64) -> Tensor:
        """`count` class indices for each row of unnormalised log-probabilities: (..., K) to (..., count)."""
        return self._submit(ops.CATEGORICAL, (logits,), (as_int(count), as_dtype(dtype)))

    def permutation(self, x: TensorLike, axis: int = 0) -> Tensor:
        """A copy of `x` in random order along `axis`. An integer stands for `arange(x)`."""
        if isinstance(x, int | np.integer):
            x = arange(int(x), device=self._device)
        return self._submit(ops.PERMUTATION, (x,), (as_int(axis),))

    def shuffle(self, x: Tensor, axis: int = 0) -> None:
        """Put the tensor `x` in random order along `axis`, in place."""
        if not isinstance(x, Operand):
            raise InvalidTypeError(f"shuffle: expected a tensor, not {type(x).__name__}; use permutation")
        x._assign(x._apply(ops.PERMUTATION, (self._next_key(), x), (as_int(axis),)))

    def choice(
        self,
        a: TensorLike,
        size: _Size = None,
        replace: bool = True,
        p: TensorLike | None = None,
        axis: int = 0,
    ) -> Tensor:
        """A sample along `axis` of `a`, or of `arange(a)` for an integer, with the probabilities `p`."""
        shape = () if size is None else as_ints(size)
        weights = () if p is None else (p,)
        if isinstance(a, int | np.integer):
            return self._submit(ops.CHOICE, weights, (int(a), shape, bool(replace)))
        population = a if isinstance(a, Operand) else self._place_for(weights)._take(a)
        dims = population._settled_spec().shape or ()
        count = dims[axis] if -len(dims) <= axis < len(dims) else None
        if count is None:
            raise InvalidArgumentError(f"choice: {population._spec} has no axis {axis} of known size")
        place = self._device or population.device
        indices = place._create(ops.CHOICE, (self._next_key(), *weights), (count, shape, bool(replace)))
        return take(population, indices, axis=axis)

    def spawn(self, n_children: int) -> list[Generator]:
        """Independent generators, one for each thread or task whose draws must not depend on the others'."""
        return [Generator(self._next_key() or None, device=self._device) for _ in range(n_children)]

    def _draw(self, op: Op, parameters: tuple[Any, ...], size: _Size, dtype: DTypeLike) -> Tensor:
        shape = None if size is None else as_ints(size)
        return self._submit(op, parameters, (shape, as_dtype(dtype)))

    def _submit(self, op: Op, operands: tuple[Any, ...], attrs: Attrs) -> Tensor:
        if self._device is None:
            return apply(op, (self._next_key(), *operands), attrs)
        return self._device._create(op, (self._next_key(), *operands), attrs)

    def _place_for(self, operands: tuple[Any, ...]) -> Place:
        if self._device is not None:
            return self._device
        for operand in operands:
            if isinstance(operand, Operand):
                return operand.device
        return place_of(None)

    def _next_key(self) -> Literal:
        return Literal(() if self._seed is None else (*self._seed, next(self._draws)))


def _words_of(seed: Any) -> tuple[int, ...]:
    """`seed` in 32-bit words, as NumPy's `SeedSequence` splits it."""
    parts = seed if isinstance(seed, Sequence) or np.ndim(seed) else [seed]
    words = []
    for part in parts:
        if not isinstance(part, int | np.integer):
            raise InvalidTypeError(f"default_rng: a seed is an integer or a list of them, not {seed!r}")
        if part < 0:
            raise InvalidArgumentError(f"default_rng: a seed must not be negative, but is {seed!r}")
        words += [int(part) >> shift & 0xFFFFFFFF for shift in range(0, int(part).bit_length() or 1, 32)]
    return (*words, *[0] * (_SEED_WORDS - len(words)))
