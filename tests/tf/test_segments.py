import itertools

import numpy as np
import pytest

from actorflow.errors import InvalidArgumentError
from tests.tf.harness import compare, dtypes_of, run, sample

IDS = [(0, 0, 2, 2), (1, 1, 1, 4), (2, 0, 1, 0), (-1, 0, 0, 1), (0, 1), ()]


def test_an_empty_segment_is_zero_if_sorted_and_the_lowest_number_if_not():
    assert run("SegmentMax", (-1.0, -2.0), (0, 2)).tolist() == [-1, 0, -2]
    assert run("UnsortedSegmentMax", (-1.0,), (0,), 2).tolist() == [-1, np.finfo(np.float32).min]


def test_a_negative_id_drops_its_row_only_if_unsorted():
    assert run("UnsortedSegmentSum", (1, 2, 4), (1, -1, 1), 2).tolist() == [0, 5]
    with pytest.raises(InvalidArgumentError, match="ascending and not negative"):
        run("SegmentSum", (1, 2), (-1, 0))


@pytest.mark.parametrize("reduction", ["Sum", "Prod", "Max", "Min", "Mean"])
def test_segments_match_tensorflow(reduction):
    name = f"Segment{reduction}"
    for dtype, ids, shape in itertools.product(dtypes_of(name), IDS, [(4,), (4, 2, 3), (0, 2)]):
        compare(name, sample(shape, dtype), ids)
        if reduction != "Mean":
            compare(f"Unsorted{name}", sample(shape, dtype), ids, 4)
    assert compare(name, (np.inf, -np.inf), (0, 1))
    if reduction != "Mean":
        assert compare(f"Unsorted{name}", sample((2, 2, 3)), ((0, 1), (1, 1)), 3)


@pytest.mark.parametrize("reduction", ["Sum", "Mean", "SqrtN"])
def test_sparse_segments_match_tensorflow(reduction):
    for ids, indices in itertools.product(IDS[:5], [(2, 0, 0, 1), (0, 1, 2, 3)]):
        compare(f"SparseSegment{reduction}", sample((3, 2)), indices, ids)
        compare(f"SparseSegment{reduction}WithNumSegments", sample((3, 2)), indices, ids, 4)


def test_counts_match_tensorflow():
    for shape, low, size in itertools.product([(0,), (12,), (3, 4)], [0, -3], [0, 3, 7]):
        x = sample(shape, np.int32, low, 5)
        for weights in [sample(shape), np.int64([])]:
            compare("Bincount", x, size, weights)
            for binary in [False, True] * bool(size):
                compare("DenseBincount", x, size, weights, binary_output=binary)
    for dtype, limits, bins in itertools.product(
        dtypes_of("HistogramFixedWidth"), [(-2, 5), (1, 1)], [1, 7, 0]
    ):
        compare("HistogramFixedWidth", sample((9, 9), dtype, -9, 9), np.array(limits, dtype), bins)
