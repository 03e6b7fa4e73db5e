import numpy as np
import pytest

from actorflow._ops import streams
from tests.tf.harness import run, run_tensorflow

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
