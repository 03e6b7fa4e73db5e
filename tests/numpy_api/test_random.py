"""Random tensors have the right distribution, and depend on the seed alone."""

import numpy as np
import pytest
from scipy import stats

import actorflow as af
from actorflow._ops import random as ops
from actorflow._ops.spec import Literal
from tests.numpy_api.compare import assert_same, source_of

N = 20_000


@pytest.fixture
def rng(session):
    return af.random.default_rng(7, device=session.devices[0])


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.random((2, 3), np.float32),
        lambda rng: rng.random(),
        lambda rng: rng.uniform(-1, [1, 2, 3]),
        lambda rng: rng.standard_normal(4),
        lambda rng: rng.normal([[0], [10]], 2, size=(2, 3)),
        lambda rng: rng.exponential(3, 4),
        lambda rng: rng.gamma([0.5, 4], 2),
        lambda rng: rng.beta(1, 2, 4),
        lambda rng: rng.integers(10, size=4),
        lambda rng: rng.integers(0, 255, 4, np.uint8, endpoint=True),
        lambda rng: rng.integers(2**64, size=4, dtype=np.uint64),
        lambda rng: rng.poisson([1, 100]),
        lambda rng: rng.binomial(10, 0.3, 4),
        lambda rng: rng.permutation(6),
        lambda rng: rng.permutation(np.arange(12).reshape(3, 4), axis=1),
        lambda rng: rng.choice(9, 4, replace=False),
        lambda rng: rng.choice(np.eye(3), (2, 2), p=[0.1, 0.2, 0.7], axis=1),
    ],
    ids=source_of,
)
@pytest.mark.parametrize("seed", [0, 2**70 + 5, [1, 2]])
def test_each_draw_is_that_of_a_child_of_numpys_generator(session, seed, draw):
    rng = af.random.default_rng(seed, device=session.devices[0])
    for child in np.random.default_rng(seed).spawn(2):
        assert_same(draw(rng), np.asarray(draw(child)))


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_floats_of_each_width_follow_their_distribution(rng, dtype):
    for tensor, distribution in [
        (rng.uniform(1, 3, N, dtype=dtype), stats.uniform(1, 2)),
        (rng.normal(1, 3, N, dtype=dtype), stats.norm(1, 3)),
        (rng.truncated_normal(1, 3, N, dtype=dtype), stats.truncnorm(-2, 2, 1, 3)),
        (rng.gamma(2, 3, N, dtype=dtype), stats.gamma(2, scale=3)),
    ]:
        values = np.asarray(tensor)
        assert values.dtype == dtype
        assert stats.kstest(values.astype(float), distribution.cdf).pvalue > 0.001
        assert distribution.support()[0] <= values.min() <= values.max() <= distribution.support()[1]


def test_half_precision_never_rounds_up_to_one(rng):
    assert np.asarray(rng.random(N, np.float16)).max() == 1 - 2**-11


def test_categorical_follows_each_row_of_logits(rng):
    probabilities = np.array([[0.0, 0.5, 0.2, 0.3, 0.0], [0.1, 0.0, 0.0, 0.0, 0.9]])
    with np.errstate(divide="ignore"):
        drawn = np.asarray(rng.categorical(np.log(probabilities) + 1000, N, dtype=np.int32))
    assert (drawn.dtype, drawn.shape) == (np.int32, (2, N))
    frequencies = np.array([np.bincount(row, minlength=5) for row in drawn]) / N
    np.testing.assert_allclose(frequencies, probabilities, atol=0.015)
    assert not frequencies[probabilities == 0].any()


def test_shuffle_changes_the_tensor_and_its_base(session, rng):
    base, wanted = session.asarray(np.arange(10)), np.arange(10)
    rng.shuffle(base[2:])
    np.random.default_rng(7).spawn(1)[0].shuffle(wanted[2:])
    assert_same(base, wanted)


def test_a_failed_draw_does_not_change_later_ones(session, rng):
    with pytest.raises(ValueError, match="scale must not be negative"):
        np.asarray(rng.normal(0, session.asarray([1.0, -1.0])))
    assert_same(rng.random(3), np.random.default_rng(7).spawn(2)[1].random(3))


def test_spawned_generators_are_independent_and_reproducible(rng):
    children = rng.spawn(2)
    for ours, theirs in zip(children[::-1], np.random.default_rng(7).spawn(2)[::-1], strict=True):
        assert_same(ours.random(3), theirs.spawn(1)[0].random(3))


def test_a_key_may_be_a_tensor_with_negative_words(session):
    place, attrs = session.devices[0], ((4,), np.dtype(float))
    by_tensor = place._create(ops.NORMAL, (session.asarray([3, -1]), 0, 1), attrs)
    assert_same(by_tensor, np.asarray(place._create(ops.NORMAL, (Literal((3, 2**64 - 1)), 0, 1), attrs)))


def test_unseeded_generators_differ(session):
    first, second = (af.random.default_rng(device=session.devices[0]).random(4) for _ in range(2))
    assert not np.any(np.asarray(first) == np.asarray(second))


def test_only_unseeded_draws_differ_between_runs_of_a_graph():
    graph = af.Graph()
    x = graph.placeholder(af.float64, shape=(None,))
    fetches = [af.random.default_rng(seed).normal(x) for seed in (None, 7)]
    with af.Session(graph) as session:
        first, second = (session.run(fetches, {x: np.zeros(4)}) for _ in range(2))
    assert not np.any(first[0] == second[0])
    for run in (first, second):
        np.testing.assert_array_equal(run[1], np.random.default_rng(7).spawn(1)[0].normal(size=4))


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda rng: af.random.default_rng(-1), "must not be negative"),
        (lambda rng: af.random.default_rng(1.5), "a seed is an integer"),
        (lambda rng: rng.random(-1), "negative dimension"),
        (lambda rng: rng.random(2.0), "must be an integer"),
        (lambda rng: rng.random(2, np.int32), "real floating type"),
        (lambda rng: rng.normal([0, 1, 2], size=2), "does not broadcast"),
        (lambda rng: rng.uniform(1, 0), "high - low must not be negative"),
        (lambda rng: rng.integers(3, 3), "low >= high"),
        (lambda rng: rng.poisson(1000, dtype=np.int8), "does not fit int8"),
        (lambda rng: rng.categorical([0.0, np.nan]), "NaN"),
        (lambda rng: rng.choice(3, p=[0.5, 0.5]), "lengths of the population and of p"),
        (lambda rng: rng.choice([1, 2], axis=1), "no axis 1"),
        (lambda rng: rng.shuffle(np.arange(3)), "expected a tensor"),
    ],
)
def test_bad_arguments_are_named(rng, draw, message):
    with pytest.raises(af.errors.InvalidArgumentError, match=message):
        np.asarray(draw(rng))
