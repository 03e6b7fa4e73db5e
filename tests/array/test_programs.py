"""Seeded random programs, run step by step on tensors and on arrays, must end with the same values.

Steps use only arithmetic that is exact or correctly rounded, so that no result depends on layout.
"""

import operator
import random

import numpy as np
import pytest

import actorflow as af
from actorflow._engine.link import _MAPPED_BYTES
from actorflow._ops.blockwise import FUSION_BYTES
from actorflow._wire.parcels import INLINE_BYTES
from actorflow_workers.steps import _LARGE_BYTES
from tests.ops.harness import assert_same, data

COLUMNS = 16
DTYPES = [np.dtype(name) for name in ("float32", "float32", "int32", "float64", "uint8")]
THRESHOLDS = sorted({INLINE_BYTES, _LARGE_BYTES, FUSION_BYTES, _MAPPED_BYTES})
ROWS = [4, *(size // (4 * COLUMNS) + step for size in THRESHOLDS for step in (-1, 0, 1))]

UNARY = [
    lambda xp, x: x * 3 - 1,
    lambda xp, x: (x + x) * x - x,
    lambda xp, x: xp.where(x > 1, x, -x),
    lambda xp, x: xp.clip(x, 0, 9).astype(xp.int32),
    lambda xp, x: x - x.max(axis=0),
    lambda xp, x: x.copy(),
    lambda xp, x: xp.concat([x[1:], x[:1]]),
    lambda xp, x: x[xp.zeros_like(x[:, 0], dtype=xp.int8)],
    lambda xp, x: xp.zeros_like(x),
]
VIEWS = [
    lambda xp, x: x[...],
    lambda xp, x: x[::-1],
    lambda xp, x: x.T,
    lambda xp, x: x[:1],
    lambda xp, x: x[:, ::2],
    lambda xp, x: x[-1][None],
    lambda xp, x: xp.flip(x, 1),
    lambda xp, x: xp.expand_dims(x, 0).squeeze(0),
]
BINARY = [operator.add, operator.sub, operator.mul]
IN_PLACE = [operator.iadd, operator.isub, operator.imul]


class Program:
    """Pairs of a tensor and the array that has been through the same steps."""

    def __init__(self, session, seed, rows):
        self.rng = random.Random(seed)
        self.devices = session.devices
        self.rows = rows
        self.pairs = []
        self.create()

    def both(self, step, *pairs):
        tensors, arrays = zip(*pairs, strict=True)
        with np.errstate(all="ignore"):
            return step(af, *tensors), step(np, *arrays)

    def pick(self):
        return self.rng.choice(self.pairs)

    def partner(self, pair):
        """A pair that can be written to `pair`, which may be that pair itself."""
        target = pair[1]
        return self.rng.choice(
            [
                other
                for other in self.pairs
                if all(dim in (1, wanted) for dim, wanted in zip(other[1].shape, target.shape, strict=True))
                and np.can_cast(other[1].dtype, target.dtype, "same_kind")
            ]
        )

    def create(self):
        row = data((1, COLUMNS), self.rng.choice(DTYPES), seed=self.rng.randrange(1000))
        array = row + (np.arange(self.rows)[:, None] % 101).astype(row.dtype)
        self.pairs.append((af.asarray(array, device=self.rng.choice(self.devices)), array))

    def compute(self):
        tensor, array = self.pick()
        step = self.rng.choice(UNARY)
        if step is UNARY[3] and np.isnan(array).any():  # a cast of NaN to an integer is undefined
            return
        self.pairs.append(self.both(step, (tensor, array)))

    def combine(self):
        pair, function = self.pick(), self.rng.choice(BINARY)
        self.pairs.append(self.both(lambda xp, a, b: function(a, b), pair, self.partner(pair)))

    def view(self):
        self.pairs.append(self.both(self.rng.choice(VIEWS), self.pick()))

    def move(self):
        (tensor, array), device = self.pick(), self.rng.choice(self.devices)
        self.pairs.append((tensor.to_device(device), array if device == tensor.device else array.copy()))

    def update(self):
        pair, function = self.pick(), self.rng.choice(IN_PLACE)
        self.both(lambda xp, a, b: function(a, b), pair, self.partner(pair))

    def write_out(self):
        pair = self.pick()
        self.both(lambda xp, a, b: xp.multiply(b, 2, out=a), pair, self.partner(pair))

    def assign(self):
        pair, value = self.pick(), self.rng.randrange(9)
        row = self.rng.randrange(len(pair[1]))
        steps = [
            lambda xp, a, b: operator.setitem(a, (row, 0), value),
            lambda xp, a, b: operator.setitem(a[row], slice(None, None, 2), value),
            lambda xp, a, b: operator.setitem(a, slice(row, None), b[-1].copy()),
            lambda xp, a, b: operator.setitem(a, a > value, value),
        ]
        self.both(self.rng.choice(steps), pair, self.partner(pair))

    def drop(self):
        if len(self.pairs) > 1:
            del self.pairs[self.rng.randrange(len(self.pairs))]

    def read(self):
        assert_same(*self.pick())

    def run(self, length):
        weights = {
            self.create: 1,
            self.compute: 5,
            self.combine: 4,
            self.view: 4,
            self.move: 2,
            self.update: 3,
            self.write_out: 1,
            self.assign: 3,
            self.drop: 12,
            self.read: 1,
        }
        for step in self.rng.choices(list(weights), list(weights.values()), k=length):
            step()
        for tensor, array in self.pairs:
            assert_same(tensor, array)


@pytest.mark.parametrize("rows", ROWS)
def test_random_programs_agree_with_numpy(session, rows):
    assert len(session.devices) > 1
    for seed in range(60 if rows < 1000 else 3):
        Program(session, seed + rows, rows).run(60)
