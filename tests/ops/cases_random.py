"""The ops' specs and first draws. tests/numpy_api/test_random.py tests the distributions."""

import numpy as np

from tests.ops.harness import Case, data

POSITIVE = data((2, 3), "float64", low=0.1, high=0.9)


def drawing(draw, *inputs):
    return Case(
        lambda xp, *x: draw(xp.random.default_rng(3), *x),
        *inputs,
        expected=lambda *x: draw(np.random.default_rng(3).spawn(1)[0], *x),
        tolerance=1e-12,
        name=f"line{draw.__code__.co_firstlineno}",
    )


CASES = [
    drawing(lambda rng: rng.random((2, 0, 3), np.float32)),
    drawing(lambda rng, x: rng.uniform(x, 2), POSITIVE),
    drawing(lambda rng, x: rng.normal(x[0], x, (4, 2, 3)), POSITIVE),
    drawing(lambda rng, x: rng.normal(x), np.array(2)),
    drawing(lambda rng, x: rng.exponential(x), POSITIVE),
    drawing(lambda rng, x: rng.gamma(x, 2), POSITIVE),
    drawing(lambda rng, x: rng.beta(x, x[0]), POSITIVE),
    drawing(lambda rng, x: rng.poisson(x * 50), POSITIVE),
    drawing(lambda rng, x: rng.binomial(20, x), POSITIVE),
    drawing(lambda rng, x: rng.integers(x, 100, dtype=np.int8), data((4,), "int32")),
    drawing(lambda rng: rng.integers(1, size=9, dtype=bool, endpoint=True)),
    drawing(lambda rng, x: rng.permutation(x, 1), POSITIVE),
    drawing(lambda rng, x, p: rng.choice(x, 4, p=p), POSITIVE, np.array([0.3, 0.7])),
    Case(
        lambda xp, x: xp.random.default_rng(3).truncated_normal(x, 0, dtype="float32"),
        POSITIVE,
        expected=lambda x: x.astype("float32"),
    ),
    Case(
        lambda xp, logits: xp.random.default_rng().categorical(logits, 2),
        np.where(np.eye(3)[::-1], 0, -np.inf),
        expected=lambda logits: np.array([[2, 2], [1, 1], [0, 0]]),
    ),
]
