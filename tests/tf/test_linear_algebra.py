import itertools

import numpy as np
import pytest

from actorflow.errors import InvalidArgumentError
from tests.tf.harness import assert_same, compare, dtypes_of, run, run_tensorflow, sample

FLAGS = list(itertools.product([False, True], repeat=2))
INEXACT = [np.float32, np.float64, np.complex64, np.complex128]
ALIGNMENTS = ["LEFT_RIGHT", "RIGHT_LEFT", "LEFT_LEFT", "RIGHT_RIGHT"]


def regular(shape, dtype):
    return sample(shape, dtype, -1, 1) + 4 * np.eye(*shape[-2:], dtype=dtype)


def test_matmul_takes_only_matrices():
    with pytest.raises(InvalidArgumentError, match="a must have 2 dimensions"):
        run("MatMul", sample((1, 2, 2)), sample((2, 2)))


def test_a_matrix_that_is_not_definite_has_a_factor_of_nan():
    result = run("Cholesky", np.float32([[[4, 0], [0, 9]], [[1, 2], [2, 1]]]))
    np.testing.assert_array_equal(result, [[[2, 0], [0, 3]], [[np.nan, 0], [np.nan, np.nan]]])


def test_products_match_tensorflow():
    for name in ["MatMul", "BatchMatMul", "BatchMatMulV2"]:
        assert sum(compare(name, sample((2, 3), dtype), sample((3, 4), dtype)) for dtype in dtypes_of(name))
    shapes = [(3,), (2, 3), (3, 3), (3, 0), (2, 3, 3), (4, 1, 2, 3)]
    for left, right, (first, second) in itertools.product(shapes, shapes, FLAGS):
        x, y = sample(left, np.complex64), sample(right, np.complex64, seed=1)
        compare("MatMul", x, y, transpose_a=first, transpose_b=second)
        compare("BatchMatMul", x, y, adj_x=first, adj_y=second)
        compare("BatchMatMulV2", x, y, adj_x=first, adj_y=second)
    assert compare("BatchMatMulV3", *[sample((2, 3, 3), np.int8, -99, 99)] * 2, Tout=np.int32)
    for left, right in itertools.product([(3,), (2, 3), (2,)], repeat=2):
        compare("Cross", sample(left), sample(right, seed=1))


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("ij,jk->ik", [(2, 3), (3, 4)]),
        ("ij,jk->ik", [(2, 3), (4, 4)]),
        ("ij,jk->ik", [(2, 0), (0, 4)]),
        ("...ij,...jk->...ki", [(5, 1, 2, 3), (4, 3, 2)]),
        ("abc,cde->abde", [(2, 3, 4), (4, 2, 2)]),
        ("ii->i", [(3, 3)]),
        ("ij->", [(3, 2)]),
        ("i->ii", [(3,)]),
        ("i...j->j...ij", [(3, 2, 2, 4)]),
        (",i->i", [(), (2,)]),
        ("ij", [(2, 2)]),
    ],
)
def test_einsum_matches_tensorflow(equation, shapes):
    for dtype in [np.float32, np.int32, np.float16]:
        compare("Einsum", [sample(shape, dtype) for shape in shapes], equation=equation)


@pytest.mark.parametrize("dtype", INEXACT)
def test_solvers_match_tensorflow(dtype):
    for shape in [(3, 3), (2, 4, 4), (0, 3, 3), (0, 0), (2, 3)]:
        x = regular(shape, dtype)
        compare("MatrixDeterminant", x)
        if x.size:
            compare("LogMatrixDeterminant", x)
        compare("Cholesky", x @ x.mT.conj())
        for (adjoint, lower), rhs_shape in itertools.product(
            FLAGS, [(*shape[:-1], 2), (shape[-2], 1), (5, 1)]
        ):
            rhs = sample(rhs_shape, dtype)
            compare("MatrixInverse", x, adjoint=adjoint)
            compare("MatrixSolve", x, rhs, adjoint=adjoint)
            compare("MatrixTriangularSolve", x, rhs, adjoint=adjoint, lower=lower)
    for shape, fast, weight in itertools.product([(2, 5, 3), (2, 4)], [False, True], [0.0, 0.5]):
        rhs = sample((*shape[:-1], 2), dtype)
        assert compare("MatrixSolveLs", regular(shape, dtype), rhs, np.float64(weight), fast=fast)
    assert not compare("MatrixInverse", np.zeros((2, 2), dtype))
    assert compare("Cholesky", np.array([[1e-12, 0], [0, 1e12]], dtype))
    assert compare("MatrixTriangularSolve", np.zeros((2, 2), dtype).real, np.ones((2, 1), dtype).real)
    indefinite = np.array([[1, 2], [2, 1]], dtype).real  # TensorFlow leaves its upper triangle unwritten
    assert_same(run("Cholesky", indefinite), np.tril(run_tensorflow("Cholesky", indefinite)[0]))


@pytest.mark.parametrize("dtype", INEXACT)
def test_decompositions_match_tensorflow_up_to_signs(dtype):
    cases = [("SelfAdjointEigV2", (2, 3, 3), {"compute_v": wanted}) for wanted in (False, True)]
    for shape, (full, wanted) in itertools.product([(2, 3, 3), (2, 4), (4, 3)], FLAGS):
        cases.append(("Qr", shape, {"full_matrices": full}))
        cases.append(("Svd", shape, {"full_matrices": full, "compute_uv": wanted}))
    for name, shape, attrs in cases:
        x = sample(shape, dtype)
        if name == "SelfAdjointEigV2":
            x = x + x.mT.conj()
        for ours, theirs in zip(run(name, x, **attrs), run_tensorflow(name, x, **attrs), strict=True):
            assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
            if ours.ndim:  # vectors past the rank are any that complete the basis
                assert_same(abs(ours[..., : min(shape[-2:])]), abs(theirs[..., : min(shape[-2:])]))


@pytest.mark.parametrize("shape", [(3,), (3, 3), (2, 2, 4), (4, 2), (2, 3, 2, 3), (0, 2, 2)])
def test_diagonals_match_tensorflow(shape):
    x = sample(shape)
    for name in ["Diag", "DiagPart", "MatrixDiag", "MatrixDiagPart"]:
        compare(name, x)
    compare("MatrixSetDiag", x, x[..., 0])
    for below, above in itertools.product([-1, 0, 1, 5], repeat=2):
        compare("MatrixBandPart", x, below, above)
    versions = [("V2", {}), *[("V3", {"align": align}) for align in ALIGNMENTS]]
    for k, (version, attrs) in itertools.product([0, 1, -1, (-1, 1), (0, 1), (-2, -1), (1, 0), 4], versions):
        if compare(f"MatrixDiagPart{version}", x, k, 9.0, **attrs):
            band = run(f"MatrixDiagPart{version}", x, k, 9.0, **attrs) + 1
            assert compare(f"MatrixSetDiag{version}", x, band, k, **attrs)
            for rows, columns in [(-1, -1), shape[-2:], (-1, 6), (6, 6)] * bool(x.size):
                compare(f"MatrixDiag{version}", band, k, rows, columns, 7.0, **attrs)


@pytest.mark.parametrize(("suffix", "rank"), [("", 1), ("2D", 2), ("3D", 3)])
def test_fourier_transforms_match_tensorflow(suffix, rank):
    for real, whole in [(np.float32, np.complex64), (np.float64, np.complex128)]:
        for shape in [(6,), (2, 4, 5, 6), (0, 4, 4, 4)]:
            compare(f"FFT{suffix}", sample(shape, whole))
            compare(f"IFFT{suffix}", sample(shape, whole))
            for points in [(4, 5, 6), (3, 4, 5), (4, 4, 10), (4, 4, 13)]:
                compare(f"RFFT{suffix}", sample(shape, real), points[-rank:], Tcomplex=whole)
                compare(f"IRFFT{suffix}", sample(shape, whole), points[-rank:], Treal=real)
