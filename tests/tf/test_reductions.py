import itertools

import numpy as np
import pytest

from actorflow.errors import InvalidArgumentError
from tests.tf.harness import compare, dtypes_of, run, sample

SHAPES = [(), (4,), (2, 3, 4), (0, 3), (2, 0)]
AXES = [(), 0, -1, (0, 1), (1, 1), (2, 0), 3]


def test_reductions_keep_the_dtype():
    assert run("Sum", np.int8([100, 100]), 0) == -56
    assert run("Mean", np.int8([100, 101]), 0) == 100
    assert run("Mean", (-7, 0), 0) == -3


def test_no_axes_reduce_nothing_and_repeated_ones_are_an_error():
    assert run("Sum", (1, 2), ()).tolist() == [1, 2]
    with pytest.raises(InvalidArgumentError, match="repeated"):
        run("Sum", (1, 2), (0, -1))


def test_reductions_of_nothing():
    assert run("Max", np.float32([]), 0) == -np.inf
    assert run("Max", np.int8([]), 0) == -128
    assert np.isnan(run("Mean", np.float32([]), 0))
    assert run("Mean", np.int32([]), 0) == 0


def test_arg_max_gives_the_first_of_equals_as_int64():
    result = run("ArgMax", (1, 3, 3), 0)
    assert (result, result.dtype) == (1, np.int64)


@pytest.mark.parametrize("name", ["Sum", "Prod", "Mean", "Max", "Min", "EuclideanNorm", "All", "Any"])
def test_reductions_match_tensorflow(name):
    dtypes = [bool] if name in ("All", "Any") else dtypes_of(name)
    assert sum(compare(name, sample((3, 4), dtype), np.int64(1)) for dtype in dtypes)
    for dtype in [bool] if name in ("All", "Any") else [np.float32, np.int32]:
        for shape, axes, keep in itertools.product(SHAPES, AXES, [False, True]):
            compare(name, sample(shape, dtype), axes, keep_dims=keep)
    if name not in ("All", "Any"):
        assert compare(name, ((1.0, np.nan), (np.inf, 2.0)), 1)


@pytest.mark.parametrize("name", ["ArgMax", "ArgMin"])
def test_positions_match_tensorflow(name):
    assert sum(compare(name, sample((3, 9), dtype), 1, output_type=np.int32) for dtype in dtypes_of(name))
    for shape, axis in itertools.product(SHAPES, [0, -1, 2]):
        compare(name, sample(shape), axis)
    assert compare(name, ((1.0, np.nan, 2.0), (np.nan, 2.0, 1.0), (np.nan,) * 3), 1)


@pytest.mark.parametrize("name", ["Cumsum", "Cumprod", "CumulativeLogsumexp"])
def test_running_totals_match_tensorflow(name):
    assert sum(compare(name, sample((3, 5), dtype), 1) for dtype in dtypes_of(name))
    for shape, axis, exclusive, reverse in itertools.product(
        SHAPES, [0, -1, 2], [False, True], [False, True]
    ):
        compare(name, sample(shape), axis, exclusive=exclusive, reverse=reverse)
