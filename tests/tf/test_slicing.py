import itertools

import numpy as np
import pytest

from actorflow.errors import InvalidArgumentError
from tests.tf.harness import compare, run, sample

SHAPES = [(), (4,), (2, 4), (2, 3, 4), (0, 4)]
MASKS = ["begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"]


def test_a_slice_of_size_minus_one_takes_the_rest_and_none_may_overrun():
    assert run("Slice", (1, 2, 3), (1,), (-1,)).tolist() == [2, 3]
    with pytest.raises(InvalidArgumentError, match="3 elements from 1"):
        run("Slice", (1, 2, 3), (1,), (3,))


def test_mask_bits_count_entries_and_not_axes():
    x = sample((2, 3, 4))
    masks = {"new_axis_mask": 1, "ellipsis_mask": 2, "shrink_axis_mask": 4}
    np.testing.assert_array_equal(
        run("StridedSlice", x, (0, 0, -1), (0, 0, 0), (1, 1, 1), **masks), x[None, ..., -1]
    )


def test_split_takes_its_axis_first_and_needs_equal_parts():
    assert [part.tolist() for part in run("Split", 0, (1, 2, 3, 4), num_split=2)] == [[1, 2], [3, 4]]
    with pytest.raises(InvalidArgumentError, match="no 3 equal parts"):
        run("Split", 0, (1, 2, 3, 4), num_split=3)


def test_strided_slices_match_tensorflow():
    rng, valid = np.random.default_rng(0), 0
    for _ in range(600):
        x, entries = sample(SHAPES[rng.integers(len(SHAPES))]), rng.integers(0, 4)
        begin, end = rng.integers(-5, 5, (2, entries))
        strides = rng.choice([1, 1, 1, 1, 2, -1, -2], entries)
        masks = {name: int(rng.integers(2**entries) & rng.integers(2**entries)) for name in MASKS}
        valid += compare("StridedSlice", x, begin, end, strides, **masks)
    assert valid > 200
    assert not compare("StridedSlice", (1, 2), (0,), (2,), (0,))
    for value in [sample((2, 2)), 1.0, sample(3)]:
        compare("TensorStridedSliceUpdate", sample((2, 4)), (0, 3), (2, 0), (1, -2), value)


@pytest.mark.parametrize("shape", SHAPES)
def test_cutting_and_joining_match_tensorflow(shape):
    x, y, ndim = sample(shape), sample(shape, seed=1), len(shape)
    for begin, size in itertools.product([0, 1, 2, -1], [0, 1, 3, -1, -2]):
        compare("Slice", x, (begin,) * ndim, (size,) * ndim)
    for axis in range(-3, 4):
        compare("Pack", [x, y], axis=axis)
        compare("ConcatV2", [x, y], axis)
        compare("Concat", axis, [x, y])
        for count in (1, 2, 4):
            compare("Unpack", x, num=count, axis=axis)
            compare("Split", axis, x, num_split=count)
        for sizes in [(1, 3), (-1, 1), (0, -1), (-1, -1), (5, -1)]:
            compare("SplitV", x, sizes, axis, num_split=2)
    assert not compare("Pack", [x, y[None]])
    for count in (0, 1, 2, -1):
        compare("Tile", x, (count,) * ndim)


@pytest.mark.parametrize("shape", SHAPES)
def test_padding_and_reordering_match_tensorflow(shape):
    x = sample(shape)
    for pair in [(0, 0), (1, 0), (1, 2), (3, 4), (-1, 0)]:
        paddings = np.tile(pair, (len(shape), 1))
        compare("Pad", x, paddings)
        compare("PadV2", x, paddings, 7.0)
        for mode in ["REFLECT", "SYMMETRIC"] * (0 not in shape):
            compare("MirrorPad", x, paddings, mode=mode)
    for axes in [(), (0,), (-1, 0), (0, 0), (3,)]:
        compare("ReverseV2", x, axes)
        compare("Roll", x, (5, -2)[: len(axes)], axes)
    if x.size:
        compare("Reverse", x, sample(len(shape), bool))
    for lengths, (seq_dim, batch_dim) in itertools.product(
        [(4, 2), (0, 5), (2, 0, 1, 2)], [(1, 0), (0, 2), (0, 0)]
    ):
        compare("ReverseSequence", x, lengths, seq_dim=seq_dim, batch_dim=batch_dim)


def test_parallel_concat_checks_its_shape():
    assert run("ParallelConcat", [((1, 2),), ((3, 4),)], shape=(2, 2)).tolist() == [[1, 2], [3, 4]]
    with pytest.raises(InvalidArgumentError, match="declared"):
        run("ParallelConcat", [((1, 2),), ((3, 4),)], shape=(3, 2))
