import numpy as np
import pytest

from tests.tf.harness import assert_same, compare, run, sample

X = sample((2, 7, 8, 6))
WINDOWS = [([1, 2, 2, 1], [1, 2, 2, 1]), ([1, 3, 5, 1], [1, 2, 1, 1]), ([1, 1, 2, 1], [1, 3, 4, 1])]
each_padding = pytest.mark.parametrize("padding", ["SAME", "VALID"])


@each_padding
@pytest.mark.parametrize(("ksize", "strides"), WINDOWS)
def test_two_dimensions(ksize, strides, padding):
    sweep = {"strides": strides, "padding": padding}
    for x in (X, X[:0], X.astype(np.float16), X.astype(np.float64)):
        assert compare("MaxPool", x, ksize=ksize, **sweep)
        assert compare("AvgPool", x, ksize=ksize, **sweep)
    assert compare("MaxPoolV2", X.astype(np.int8), ksize, strides, padding=padding)
    for batched in (False, True):
        assert compare("MaxPoolWithArgmax", X.round(), ksize=ksize, include_batch_in_index=batched, **sweep)
    for x in (X, X.astype(np.int16), X[:0]):
        assert compare("ExtractImagePatches", x, ksizes=ksize, rates=[1, 2, 1, 1], **sweep)


@each_padding
def test_three_dimensions(padding):
    x, ksize, sweep = (
        sample((2, 5, 6, 7, 2)),
        [1, 2, 3, 2, 1],
        {"strides": [1, 2, 1, 3, 1], "padding": padding},
    )
    assert compare("MaxPool3D", x, ksize=ksize, **sweep)
    assert compare("AvgPool3D", x, ksize=ksize, **sweep)
    assert compare("ExtractVolumePatches", x, ksizes=ksize, **sweep)


def test_unusual_max_pools():
    assert compare("MaxPool", X, ksize=[1, 1, 1, 3], strides=[1, 1, 1, 3], padding="VALID")
    cells = [0, 0, 1, 2, 0, 1, 0, 0]
    assert compare(
        "MaxPool", X, ksize=[1, 3, 3, 1], strides=[1, 2, 2, 1], padding="EXPLICIT", explicit_paddings=cells
    )
    for ksize in ([1, 12, 2, 1], [1, 0, 2, 1], [1, 2, 2]):
        compare("MaxPool", X, ksize=ksize, strides=[1, 1, 1, 1], padding="VALID")


@pytest.mark.parametrize("op_type", ["MaxPool", "AvgPool"])
def test_channels_first(op_type):
    last = run(op_type, X, ksize=[1, 3, 2, 1], strides=[1, 2, 1, 1], padding="SAME")
    first = run(
        op_type,
        np.moveaxis(X, 3, 1),
        ksize=[1, 1, 3, 2],
        strides=[1, 1, 2, 1],
        padding="SAME",
        data_format="NCHW",
    )
    assert_same(first, np.moveaxis(last, 3, 1))


@pytest.mark.parametrize("shape", [(2, 4, 6, 4), (1, 6, 6, 18), (0, 6, 6, 36), (2, 6, 6, 1), (4, 6, 4)])
@pytest.mark.parametrize("block", [1, 2, 3])
def test_space_and_depth(shape, block):
    for op_type in ("DepthToSpace", "SpaceToDepth"):
        compare(op_type, sample(shape, np.int16, -99, 99), block_size=block)


@pytest.mark.parametrize(
    ("block", "edges"),
    [
        ([2, 2], [[1, 0], [0, 0]]),
        ([3], [[1, 1]]),
        ([1, 4, 2], [[0, 0], [3, 1], [0, 2]]),
        ([1, 1], [[0, 0], [0, 0]]),
    ],
)
def test_space_and_batch(block, edges):
    for x in (X, X[:0]):
        assert compare("SpaceToBatchND", x, block, edges)
        assert compare("BatchToSpaceND", run("SpaceToBatchND", x, block, edges), block, edges)


def test_space_and_batch_in_the_old_form_and_unfit():
    assert compare("SpaceToBatch", X, [[1, 0], [2, 0]], block_size=2)
    assert compare("BatchToSpace", sample((8, 3, 2, 1)), [[1, 0], [2, 1]], block_size=2)
    assert not compare("SpaceToBatchND", X, [2], [[0, 0]])
    assert not compare("SpaceToBatchND", X, [2], [[-1, 0]])
    assert not compare("BatchToSpaceND", X, [3], [[0, 0]])
    assert not compare("BatchToSpaceND", X, [2], [[9, 9]])
