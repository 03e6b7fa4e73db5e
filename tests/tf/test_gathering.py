import itertools

import numpy as np
import pytest

from actorflow.errors import InvalidArgumentError
from tests.tf.harness import compare, run, sample

SCATTERS = [f"TensorScatter{mode}" for mode in ("Update", "Add", "Sub", "Min", "Max")]


@pytest.mark.parametrize("index", [-1, 3])
def test_an_index_out_of_range_is_an_error(index):
    with pytest.raises(InvalidArgumentError, match=rf"the index {index} is not in \[0, 3\)"):
        run("GatherV2", (1, 2, 3), (0, index), 0)
    with pytest.raises(InvalidArgumentError, match=rf"the index \[{index}\] is outside"):
        run("ScatterNd", ((index,),), (1,), (3,))


def test_repeated_indices_add_up():
    assert run("ScatterNd", ((1,), (1,)), (2, 3), (3,)).tolist() == [0, 5, 0]


def test_where_lists_coordinates():
    result = run("Where", ((True, False), (False, True)))
    assert (result.tolist(), result.dtype) == ([[0, 0], [1, 1]], np.int64)


def test_distinct_values_come_in_order_of_appearance():
    assert [x.tolist() for x in run("UniqueWithCounts", (5, 1, 5, 3))] == [[5, 1, 3], [0, 1, 0, 2], [2, 1, 1]]


def test_gathers_match_tensorflow():
    for shape, index_shape in itertools.product(
        [(), (3,), (2, 3, 4), (2, 0, 3)], [(), (0,), (2,), (2, 3, 2), (2, 1)]
    ):
        for low, high in [(0, 2), (-2, 5)]:
            x, indices = sample(shape), sample(index_shape, np.int32, low, high)
            compare("Gather", x, indices)
            for axis, batch_dims in itertools.product([0, 1, -1, 3], [0, 1, 2, -1]):
                if axis or not batch_dims:
                    compare("GatherV2", x, indices, axis, batch_dims=batch_dims)
            if x.size:
                compare("GatherNd", x, indices)
                compare("GatherNd", x, indices, bad_indices_policy="IGNORE")


@pytest.mark.parametrize("policy", ["", "IGNORE"])
def test_scatters_match_tensorflow(policy):
    x = sample((3, 4, 2))
    for index_shape, high in itertools.product([(5, 1), (2, 3, 2), (4, 3), (0, 2), (2,), (1,)], [2, 6]):
        indices = sample(index_shape, np.int32, 0, high)
        for shape in [index_shape[:-1] + x.shape[index_shape[-1] :], (1, 4, 2), (7,)]:
            compare("ScatterNd", indices, sample(shape), x.shape, bad_indices_policy=policy)
            for name in SCATTERS:
                compare(name, x, indices, sample(shape, seed=1), bad_indices_policy=policy)
    assert compare("ScatterNd", ((1,), (1,)), (True, True), (3,))


def test_sparse_inputs_match_tensorflow():
    for indices in [((0, 1), (2, 0)), ((2, 0), (0, 1)), ((0, 1), (0, 1)), ((0, 1), (3, 0))]:
        for values, validate in itertools.product([(1.0, 2.0), 5.0, (1.0,)], [True, False]):
            compare("SparseToDense", indices, (3, 2), values, -1.0, validate_indices=validate)
        compare("SparseTensorDenseAdd", indices, (1.0, 2.0), (3, 2), sample((3, 2)))
        for adjoint_a, adjoint_b in itertools.product([False, True], repeat=2):
            values, b = sample(2, np.complex64), sample((2, 3), np.complex64)
            flags = {"adjoint_a": adjoint_a, "adjoint_b": adjoint_b}
            compare("SparseTensorDenseMatMul", np.int64(indices), values, np.int64([3, 2]), b, **flags)
    assert compare("SparseToDense", (1, 3), (5,), 1, 0) and compare("SparseToDense", 1, (5,), 1, 0)


def test_partitions_and_permutations_match_tensorflow():
    for partitions in [1, (0, 2, 0), ((0, 1), (1, 1), (2, 0)), (0, 3, 0), (0, 1)]:
        compare("DynamicPartition", sample((3, 2)), partitions, num_partitions=3)
    for name in ["DynamicStitch", "ParallelDynamicStitch"]:
        assert compare(name, [2, (0, 3), ((1,),)], [sample(2), sample((2, 2)), sample((1, 1, 2))])
        assert not compare(name, [0, (1, 2)], [sample(2), sample((2, 3))])
    assert compare("DynamicStitch", [(0, 1), (1,)], [(1, 2), (3,)])
    for permutation in [(2, 0, 1), (), (0, 0), (1, 2), (-1, 0), 0]:
        compare("InvertPermutation", permutation)
    for indices in [5, (0, 23, 7), (24,), (-1,)]:
        compare("UnravelIndex", indices, (2, 3, 4))


def test_searches_match_tensorflow():
    for shape, dtype in itertools.product([(), (0,), (9,), (5, 2), (2, 0, 2)], [bool, np.int32, np.float32]):
        x = sample(shape, np.int32, -2, 3).astype(dtype)
        compare("Where", x)
        compare("Unique", x)
        compare("UniqueWithCounts", x, out_idx=np.int64)
        for axis in [(), (0,), (-1,)]:
            compare("UniqueV2", x, axis)
            compare("UniqueWithCountsV2", x, axis)
        compare("ListDiff", x, np.array([1, 1], dtype))
        compare("Bucketize", x, boundaries=[-1.0, 0.5, 2.0])
        for n, reverse in itertools.product([0, 1, 9, -1], [False, True]):
            compare("NthElement", x, n, reverse=reverse)
    assert compare("Unique", (np.nan, 1.0, np.nan)) and compare("ListDiff", (np.nan, 1.0), (np.nan,))
    for name, length in itertools.product(["LowerBound", "UpperBound"], [0, 1, 4, 7]):
        assert compare(name, np.sort(sample((3, length), np.int32)), sample((3, 8), np.int32, -4, 4, seed=1))


@pytest.mark.parametrize("op_type", ["InplaceUpdate", "InplaceAdd", "InplaceSub"])
def test_updates_of_rows(op_type):
    assert compare(op_type, sample((4, 2)), (3, -4, 5, 3), sample((4, 2), seed=1))
    assert compare(op_type, sample((0, 2)), (), sample((0, 2)))
    assert not compare(op_type, sample((4, 2)), (1,), sample((1, 3)))
