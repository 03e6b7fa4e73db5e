"""Random indices of every kind against NumPy, and what indexing costs the dispatch cache."""

import random

import numpy as np
import pytest

from actorflow._ops.indexing import _advanced
from tests.ops.harness import Audit, assert_same, data


def random_item(rng):
    def bound():
        return rng.choice([None, None, rng.randint(-5, 5), np.int64(rng.randint(-5, 5))])

    seed = rng.randrange(1000)
    return rng.choice(
        [
            rng.randint(-3, 3),
            slice(bound(), bound(), rng.choice([None, 1, -1, 2, -3])),
            slice(None),
            rng.choice([None, ..., ..., True, False]),
            data(rng.choice([(), (1,), (2,), (2, 1)]), "int32", seed=seed, low=-2, high=2),
            data(rng.choice([(3,), (2,), (2, 3), (3, 3)]), "bool", seed=seed),
        ]
    )


def random_indices(count):
    rng = random.Random(0)
    for _ in range(count):
        array = data(rng.choice([(), (3,), (2, 3), (3, 3, 2), (2, 3, 3, 2), (3, 0, 2)]), "int16")
        yield rng, array, tuple(random_item(rng) for _ in range(rng.randint(0, array.ndim + 1)))


@pytest.mark.parametrize("hide_dims", [False, True])
def test_random_indices_read_and_write_as_in_numpy(hide_dims):
    audit, valid = Audit(hide_dims), 0
    for rng, array, index in random_indices(2000):
        tensor = audit.wrap(array.copy())
        ours = tuple(
            audit.wrap(x.copy()) if isinstance(x, np.ndarray) and rng.random() < 0.7 else x for x in index
        )
        try:
            expected = array[index]
        except IndexError:
            with pytest.raises(IndexError):
                tensor[ours]
            continue
        except DeprecationWarning:  # an index out of bounds that selects nothing, which NumPy will refuse
            continue
        valid += 1
        assert_same(tensor[ours], expected)
        value = data(expected.shape[rng.randint(0, expected.ndim) :], "float32")
        array[index] = value
        tensor[ours] = audit.wrap(value)
        assert_same(tensor, array)
    assert valid > 1000


class Wrapping:
    """NumPy under another name, which kernels treat as they treat CuPy."""

    asarray, count_nonzero, ndarray = staticmethod(np.asarray), staticmethod(np.count_nonzero), np.ndarray


@pytest.mark.parametrize("key", [((0,),), (None, (), (0,), 1), ((1,), (0,))])
def test_index_arrays_are_checked_where_the_back_end_would_wrap_them(key):
    x, mask = np.zeros((3, 9, 3, 9)), np.arange(27).reshape(3, 9) < 2
    _advanced(Wrapping, x, key, [np.array([-3, 2]), mask])
    with pytest.raises(IndexError, match="length 3"):
        _advanced(Wrapping, x, key, [np.array([0, 3]), mask])


def test_changing_numbers_do_not_change_the_dispatch_key():
    keys = set()

    class Recording(Audit):
        def _create(self, op, operands, attrs):
            keys.add((op, attrs))
            return super()._create(op, operands, attrs)

    x = Recording().wrap(data((20, 20)))
    for i in range(16):
        x[i, i + 1] = x[i][i : i + 4][0]
        x[[0, 1], np.int64(i)]
    assert len(keys) == 4
