import itertools

import numpy as np
import pytest

from actorflow.errors import InvalidArgumentError
from tests.tf.harness import compare, dtypes_of, run, sample

SHAPES = [(), (1,), (6,), (2, 3), (1, 3, 1), (0, 3), (2, 0, 3)]


def test_shapes_are_int32():
    for name, expected in [("Shape", [2, 3]), ("Size", 6), ("Rank", 2)]:
        result = run(name, sample((2, 3)))
        assert (result.tolist(), result.dtype) == (expected, np.int32)


@pytest.mark.parametrize("delta", [0, -1])
def test_a_range_must_lead_to_its_limit(delta):
    assert run("Range", 0, 5, 2).tolist() == [0, 2, 4]
    with pytest.raises(InvalidArgumentError, match="Range 'node'"):
        run("Range", 0, 5, delta)


@pytest.mark.parametrize("shape", SHAPES)
def test_shape_changes_match_tensorflow(shape):
    x = sample(shape)
    for name in ["Shape", "Size"]:
        assert compare(name, x) and compare(name, x, out_type=np.int64)
    for name in ["Rank", "ZerosLike", "OnesLike"]:
        assert compare(name, x) and compare(name, x > 0)
    assert compare("ShapeN", [x, x[None]])
    for target in [*SHAPES, (-1,), (3, -1), (-1, 0), (0, -1, 2), (-1, -1), (-2, 3)]:
        compare("Reshape", x, target)
        compare("BroadcastTo", x, target)
    for other in SHAPES:
        compare("BroadcastArgs", shape, other)
        compare("BroadcastGradientArgs", shape, other)
    for axis in range(-4, 4):
        compare("ExpandDims", x, axis)
    for axes in [[], [0], [-1, 0], [0, 0], [1], [5]]:
        compare("Squeeze", x, squeeze_dims=axes)
    for perm in [*itertools.permutations(range(len(shape))), (0, 0), (0, 2)]:
        if len(shape) > 1:
            compare("Transpose", x, perm)
            compare("ConjugateTranspose", sample(shape, np.complex64), perm)
    assert compare("Fill", shape, np.int8(3))
    assert compare("Empty", shape, dtype=np.float32, init=True)


def test_ranges_match_tensorflow():
    for dtype in dtypes_of("Range", "Tidx"):
        compare("Range", *np.array([1, 9, 3], dtype))
    for bounds in itertools.product([0, 7, -3], [0, 7, -3], [0, 2, -3]):
        compare("Range", *bounds)
        compare("Range", *np.float32(bounds) / np.float32(10))
        compare("LinSpace", float(bounds[0]), float(bounds[1]), bounds[2] + 1)
    for limit in range(1, 40):
        assert compare("Range", 0.0, limit / 10, 0.1)
    assert compare("RaggedRange", (0, 5, 8), (3, 3, 12), 2)
    assert compare("RaggedRange", 1.0, (3.0, -1.0), (0.5, -1.0), Tsplits=np.int32)
    assert not compare("RaggedRange", (0, 5), (3, 3, 12), 2)


def test_concat_offset_matches_tensorflow():
    assert compare("ConcatOffset", 1, [(2, 3, 4), (2, 5, 4), (2, 1, 4)])
    assert not compare("ConcatOffset", 0, [(2, 3), (2, 5)])
