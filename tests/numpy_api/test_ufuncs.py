"""Ufuncs on tensors give what they give on ndarrays."""

import numpy as np
import pytest
import scipy.special

import actorflow as af
from actorflow._array import numpy_kernels
from tests.numpy_api.compare import assert_same, source_of

M = np.array([[4.0, -1.5, 0.5], [2.0, 5.0, 1.0], [-3.0, 0.25, 6.5]], np.float32)
UFUNCS = sorted({x for x in vars(np).values() if isinstance(x, np.ufunc)} - {np.isnat}, key=str)


@pytest.mark.parametrize("ufunc", UFUNCS, ids=lambda ufunc: ufunc.__name__)
def test_every_ufunc_of_numpy(session, ufunc):
    compared = 0
    for array in (M, M.astype(np.int8), M > 1, M + 1j * M.T):
        operands = [array, abs(array.T)][: ufunc.nin]
        try:
            with np.errstate(all="ignore"):
                wanted = ufunc(*operands)
        except TypeError:
            with pytest.raises(TypeError):
                np.asarray(ufunc(*map(session.asarray, operands)))
        else:
            assert_same(ufunc(*map(session.asarray, operands)), wanted)
            compared += 1
    assert compared


@pytest.mark.parametrize(
    "call",
    [
        lambda m: (np.sqrt(abs(m)), np.arctan2(M, m), np.power(2, m), np.matmul(M, m)),
        lambda m: (M + m, M @ m, m > M, np.float64(2) * m, np.multiply([1, 2, 3], m)),
        lambda m: (np.add.reduce(m), np.add.reduce(m > 0, None), np.maximum.reduce(m, axis=1, keepdims=True)),
        lambda m: (np.multiply.reduce(m), np.minimum.reduce(m), np.logical_or.reduce(m > 4)),
        lambda m: np.add(m, 1, out=m),
    ],
    ids=source_of,
)
def test_a_ufunc_with_an_op_runs_no_kernel(session, monkeypatch, call):
    monkeypatch.delattr(numpy_kernels, "Kernel")
    assert_same(call(session.asarray(M)), call(M.copy()))


@pytest.mark.parametrize(
    "call",
    [
        lambda m: (np.add(m, 1, dtype=np.float64), np.add(m, 0.5, dtype=np.int8, casting="unsafe")),
        lambda m: (np.add.reduce(m, initial=3), np.add.reduce(m, 1, np.float64), np.subtract.reduce(m)),
        lambda m: (np.add.accumulate(m), np.multiply.outer(m, m[0]), np.add.reduceat(m, [0, 2])),
        lambda m: (np.divmod.outer(m[0], m[1]), np.vecdot(m, m, axis=0)),
        lambda m: (scipy.special.erf(m), scipy.special.xlogy(2, abs(m)), scipy.special.airy(m)),
    ],
    ids=source_of,
)
def test_other_calls_run_as_kernels(session, call):
    assert_same(call(session.asarray(M)), call(M))


@pytest.mark.parametrize(
    "mutate",
    [
        lambda m: np.add(m, m.T, m),
        lambda m: np.add(M, 1, out=m),
        lambda m: np.add(m[0], M[0].astype(np.float64), out=m),
        lambda m: np.negative(m, out=m, where=m > 1),
        lambda m: np.cbrt(m[0], out=m[1]),
        lambda m: np.modf(m * 1.5, out=(None, m))[0],
        lambda m: np.divmod(m[2], 2, out=(m[0], m[1])),
        lambda m: np.add.reduce(m * 2, out=m[0]),
        lambda m: np.add.at(m, ([0, 0, 1], [2, 2, 1]), m[1]),
    ],
    ids=source_of,
)
def test_out_changes_the_tensor(session, mutate):
    tensor, array = session.asarray(M), M.copy()
    got, wanted = mutate(tensor), mutate(array)
    assert (got is tensor) == (wanted is array)
    assert_same((got, tensor), (wanted, array))


def test_an_ndarray_stays_one_when_updated_in_place(session):
    total = alias = np.ones((3, 3))
    total += session.asarray(M)
    assert total is alias
    np.testing.assert_array_equal(alias, M + 1)


def test_a_bad_output_is_refused_and_keeps_its_value(session):
    counts, m = session.asarray([1, 2, 3]), session.asarray(M)
    with pytest.raises(TypeError, match="cannot write a float64"):
        np.add(counts, 0.5, out=counts)
    with pytest.raises(TypeError, match="Cannot cast"):
        scipy.special.erf(m[0], out=counts)
    for ufunc in (np.add, scipy.special.xlogy):
        with pytest.raises(ValueError, match=r"does not broadcast to \(3,\)"):
            ufunc(m, m, out=m[0])
    with pytest.raises(TypeError, match="all tensors or all ndarrays"):
        np.modf(m, out=(m, M.copy()))
    assert_same((counts, m), (np.array([1, 2, 3]), M))


def test_a_ufunc_without_an_op_has_a_known_spec_in_a_graph():
    x = af.Graph().placeholder(af.float32, shape=(None, 3))
    result = scipy.special.xlogy(x, np.ones((2, 1, 1)))
    assert (result.dtype, result.shape) == (np.float64, (2, None, 3))


def test_a_mask_is_never_dropped(session):
    for ufunc in (np.add, scipy.special.xlogy):
        with pytest.raises(TypeError, match="mask"):
            np.asarray(ufunc(session.asarray(M), np.ma.masked_less(M, 1)))


def test_a_third_party_array_gets_its_turn(session):
    class Other:
        def __array_ufunc__(self, ufunc, method, *inputs, **kwargs):
            return "theirs"

    assert np.add(session.asarray(M), Other()) == "theirs"
