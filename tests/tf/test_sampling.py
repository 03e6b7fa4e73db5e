import itertools

import numpy as np
import pytest

from actorflow._ops import streams
from tests.tf.harness import compare, dtypes_of, run, run_tensorflow, tensorflow

N = 20_000
CASES = [
    ("RandomUniform", [(N,)], {"dtype": np.float32}, 0.5, 0.289),
    ("RandomStandardNormal", [(N,)], {"dtype": np.float64}, 0, 1),
    ("TruncatedNormal", [(N,)], {"dtype": np.float32}, 0, 0.88),
    ("RandomUniformInt", [(N,), 1, 3], {}, 1.5, 0.5),
    ("RandomGamma", [(N,), (2.0, 2.0)], {}, 2, 1.414),
    ("RandomPoissonV2", [(N,), (2.0, 2.0)], {}, 2, 1.414),
    ("Multinomial", [((0.0, np.nan, 0.0),), N], {}, 1, 1),
    ("RandomShuffle", [np.arange(N) % 2], {}, 0.5, 0.5),
]


@pytest.mark.parametrize(("name", "inputs", "attrs", "mean", "deviation"), CASES)
@pytest.mark.parametrize("engine", ["ours", "tensorflow"])
def test_distributions(engine, name, inputs, attrs, mean, deviation):
    ours = run(name, *inputs, seed=1, **attrs)
    values = ours if engine == "ours" else run_tensorflow(name, *inputs, seed=1, **attrs)[0]
    assert (values.shape, values.dtype) == (ours.shape, ours.dtype)
    assert (values.mean(), values.std()) == pytest.approx((mean, deviation), abs=0.05)


@pytest.mark.parametrize("seed", [0, 7])
def test_each_run_draws_anew_and_only_a_seed_repeats_the_sequence(seed):
    def sequence():
        streams._draws.cache_clear()  # as in a new device process
        return [run("RandomUniform", (4,), dtype=np.float64, seed2=seed).tolist() for _ in range(2)]

    first, second = sequence(), sequence()
    assert first[0] != first[1]
    assert (first == second) == bool(seed)


@pytest.mark.parametrize("shape", [(), (0,), (3, 7)])
def test_stateless_draws_are_tensorflows(shape):
    for seed in [(1, 2), (-5, 0), np.int64([2**40, -1])]:
        assert compare("StatelessRandomGetKeyCounter", seed) and compare(
            "StatelessRandomGetKeyCounterAlg", seed
        )
        for name, dtype in itertools.product(
            ["Uniform", "Normal"], dtypes_of("StatelessRandomUniform", "dtype")
        ):
            assert compare(f"StatelessRandom{name}", shape, seed, dtype=dtype)
            key, counter = np.uint64([2**63 + 9]), np.uint64([2**64 - 2, 7])
            assert compare(f"StatelessRandom{name}V2", shape, key, counter, 1, dtype=dtype)
        for dtype, bounds in itertools.product(
            [np.int32, np.int64], [(-3, 9), (-(2**31), 2**31 - 1), (2, 2)]
        ):
            if 0 not in shape:
                compare("StatelessRandomUniformInt", shape, seed, *np.array(bounds, dtype))
                compare("StatelessRandomUniformIntV2", shape, key, counter, 3, *np.array(bounds, dtype))
    assert compare("StatelessRandomGetAlg")


def test_seeded_draws_are_tensorflows_run_after_run():
    cases = [("RandomUniformInt", [dtype(-3), dtype(99)], {}) for dtype in (np.int32, np.int64)]
    for name in ["RandomUniform", "RandomStandardNormal"]:
        cases += [(name, [], {"dtype": dtype}) for dtype in dtypes_of(name, "dtype")]
    for name, bounds, attrs in cases:
        streams._draws.cache_clear()
        tensorflow().random.set_seed(None)  # which drops its kernels, and so their counters
        for _ in range(3):
            assert compare(name, (5, 3), *bounds, seed=87654321, seed2=-4, **attrs)
