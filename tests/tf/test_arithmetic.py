import itertools

import numpy as np
import pytest

from actorflow.errors import InvalidArgumentError
from tests.tf.harness import compare, dtypes_of, run, sample

UNARY = """Abs Neg Sign Square Floor Ceil Rint Round Sqrt Rsqrt Exp Expm1 Log Log1p Sin Cos Tan Asin Acos
Atan Sinh Cosh Tanh Asinh Acosh Atanh Sigmoid Invert Conj Erf Erfc Erfinv Ndtri Lgamma Digamma
BesselI0e BesselI1e PopulationCount Reciprocal Inv IsNan IsInf IsFinite"""
BINARY = """Add AddV2 Sub Mul Pow Maximum Minimum BitwiseAnd BitwiseOr BitwiseXor Atan2 NextAfter
Igamma Igammac Zeta Div RealDiv TruncateDiv FloorDiv Mod TruncateMod FloorMod DivNoNan MulNoNan Xdivy Xlogy
Xlog1py SquaredDifference LeftShift RightShift Less LessEqual Greater GreaterEqual Equal NotEqual"""
EDGES = np.array([0, 0.5, -0.5, 1, -1, 1.5, 2.5, -3, 20, np.inf, -np.inf, np.nan])


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("Div", [-1, -1, 1]),
        ("TruncateDiv", [-1, -1, 1]),
        ("FloorDiv", [-2, -2, 1]),
        ("Mod", [-2, 2, -2]),
        ("FloorMod", [3, -3, -2]),
    ],
)
def test_integer_division_rounds_as_its_name_says_and_refuses_zero(name, expected):
    assert run(name, (-7, 7, -7), (5, -5, -5)).tolist() == expected
    with pytest.raises(InvalidArgumentError, match="integer division by zero"):
        run(name, (1, 2), (1, 0))


def test_nothing_is_promoted():
    with pytest.raises(InvalidArgumentError, match="input y is int32, but must be float32"):
        run("AddV2", 1.0, 1)
    with pytest.raises(InvalidArgumentError, match="attr T is int32"):
        run("Exp", 1)


def test_a_negative_integer_exponent_is_an_error():
    with pytest.raises(InvalidArgumentError, match="negative"):
        run("Pow", 2, -1)


def test_add_n_and_select_do_not_broadcast():
    with pytest.raises(InvalidArgumentError, match="one shape"):
        run("AddN", [(1, 2), 1])
    with pytest.raises(InvalidArgumentError, match="one shape"):
        run("Select", True, (1, 2), 1)


def test_accumulation_is_a_sum():
    assert run("AccumulateNV2", [(1, 2), (3, 4)], shape=(2,)).tolist() == [4, 6]


def test_a_vector_selects_rows():
    assert run("Select", (True, False), ((1, 2), (3, 4)), ((5, 6), (7, 8))).tolist() == [[1, 2], [7, 8]]


def test_shapes_that_do_not_broadcast_may_count_as_unequal():
    assert run("Equal", (1, 2), (1, 2, 3), incompatible_shape_error=False).tolist() is False
    assert run("NotEqual", (1, 2), (1, 2, 3), incompatible_shape_error=False).tolist() is True


@pytest.mark.parametrize("name", UNARY.split())
def test_unary_types_match_tensorflow(name):
    ran = [compare(name, sample(shape, dtype)) for dtype in dtypes_of(name) for shape in [(), (0,), (4, 9)]]
    assert any(ran)


@pytest.mark.parametrize("name", UNARY.split())
def test_unary_types_match_tensorflow_at_the_edges(name):
    compare(name, EDGES[np.isfinite(EDGES)] if name == "Erf" else EDGES)  # TensorFlow's erf(inf) is NaN
    compare(name, EDGES.astype(np.float32))


@pytest.mark.parametrize("name", BINARY.split())
def test_binary_types_match_tensorflow(name):
    shapes = [((), ()), ((3, 1), (4,)), ((0,), ()), ((2,), (3,)), ((20,), (20,))]
    ran = [
        compare(name, sample(left, dtype, -9, 9), sample(right, dtype, low, high, seed=1))
        for dtype in dtypes_of(name)
        for left, right in shapes
        for low, high in [(1, 9), (-4, -1), (-3, 3)]
        if low > 0 or dtype.kind != "u"
    ]
    assert any(ran)


@pytest.mark.parametrize("name", BINARY.split())
def test_binary_types_match_tensorflow_at_the_edges(name):
    edges = EDGES[np.isfinite(EDGES)] if name in ("Igamma", "Igammac", "Zeta") else EDGES
    compare(name, edges[:, None], edges)


def test_special_functions_of_several_inputs_match_tensorflow():
    for dtype in (np.float32, np.float64):
        a, b = sample(30, dtype, 0.1, 20), sample(30, dtype, 0.1, 20, seed=1)
        assert compare("Polygamma", np.arange(5, dtype=dtype)[:, None], a)
        assert compare("Betainc", a, b, sample(30, dtype, -0.1, 1.1, seed=2))
        assert compare("Betainc", a, b[0], dtype(1))
        assert not compare("Betainc", a, b[:2], dtype(0.5))


def test_complex_parts_match_tensorflow():
    for whole, part in [(np.complex64, np.float32), (np.complex128, np.float64)]:
        for name in ["Real", "Imag", "Angle", "ComplexAbs"]:
            assert compare(name, sample((2, 3), whole), Tout=part)
        assert compare("Complex", sample((2, 1), part), EDGES.astype(part), Tout=whole)


def test_selection_and_logic_match_tensorflow():
    shapes = [(), (2,), (3,), (2, 3), (0, 3)]
    for first, second, third in itertools.product(shapes, repeat=3):
        for name in ["Select", "SelectV2"]:
            compare(name, sample(first, bool), sample(second), sample(third, seed=1))
        if 0 not in first:
            compare("ClipByValue", sample(first), sample(second, high=0), sample(third, low=0))
    for first, second in itertools.product(shapes, repeat=2):
        for name in ["LogicalAnd", "LogicalOr"]:
            compare(name, sample(first, bool), sample(second, bool, seed=1))
        compare("Equal", sample(first), sample(second), incompatible_shape_error=False)
        compare("ApproximateEqual", sample(first), sample(second))
        compare("AddN", [sample(first), sample(second), sample(first)])
    assert compare("LogicalNot", (True, False))
