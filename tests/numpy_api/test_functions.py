"""NumPy's functions on tensors give what they give on ndarrays."""

import inspect
import io

import numpy as np
import pytest
from numpy.testing.overrides import get_overridable_numpy_array_functions

import actorflow as af
from actorflow._array import numpy_adapters, numpy_kernels
from tests.numpy_api.compare import assert_same, source_of

M = np.array([[4.0, -1.5, 0.0], [2.0, 5.0, 1.0], [-3.0, 0.0, 6.5]], np.float32)
V = np.array([3, 1, 3, 0, 2, 1])

# Each takes the matrix and the vector.
AS_OPS = [
    lambda m, v: (np.all(m, 0), np.any(m, axis=1, keepdims=True), np.amax(m), np.amin(m, 1), np.min(m)),
    lambda m, v: (np.max(m, axis=0, out=None, keepdims=np._NoValue), np.argmax(m), np.argmin(m, axis=0)),
    lambda m, v: (np.sum(m, 0, np.float64), np.prod(v), np.mean(v), np.mean(a=m, axis=(0, 1))),
    lambda m, v: (np.std(m, ddof=1), np.var(m, 0, keepdims=True), np.var(v), np.count_nonzero(m, 0)),
    lambda m, v: (np.cumsum(m), np.cumsum(m, 1), np.cumprod(v, dtype=np.int8)),
    lambda m, v: (np.sort(m, None), np.sort(m, axis=0), np.argsort(v, kind="stable"), np.argsort(m)),
    lambda m, v: (np.astype(m, np.int32), np.copy(m), np.zeros_like(m), np.ones_like(m, bool)),
    lambda m, v: np.empty_like(m, np.int8)[:0],
    lambda m, v: (np.concatenate([m, M], 1), np.concatenate((m, v), axis=None), np.stack([m, m], axis=-1)),
    lambda m, v: (np.dot(m, m), np.dot(m, 2.0), np.inner(m, m), np.outer(m, v), np.tensordot(m, m, 1)),
    lambda m, v: (np.einsum("ij,kj", m, m), np.einsum("ii", m), np.trace(m, 1), np.diag(m, -1)),
    lambda m, v: (np.nonzero(m), np.where(m), np.where(m > 0, m, 0), np.where(v, v, 0.5)),
    lambda m, v: (np.roll(m, 1), np.roll(m, -1, 0), np.round(m), np.take(m, v), np.take(m, [2, 0], 1)),
    lambda m, v: (np.take(m, 4), np.take(m, [[0, 1], [2, -1]], axis=0), np.searchsorted([0, 2], v, "right")),
    lambda m, v: (np.unique(v), np.unique(v, True, True, True), np.unique(m, return_counts=True)),
    lambda m, v: (np.unique(m / m), np.unique(m / m, equal_nan=False)),
    lambda m, v: (np.unique_all(m), np.unique_counts(m), np.unique_inverse(m), np.sort(np.unique_values(v))),
    lambda m, v: (np.meshgrid(v, m[0], copy=False), np.meshgrid(v, V, indexing="ij"), np.meshgrid(v)),
    lambda m, v: (np.around(m / 7, 2), np.clip(v, 0.5, 2), np.clip(m, None, v[:3]), np.isclose(m, 0)),
    lambda m, v: (np.cumulative_sum(v, include_initial=True), np.cumulative_prod(m, axis=0), np.diff(m)),
    lambda m, v: (np.repeat(m, 2), np.repeat(v, v), np.tile(m, 2), np.tril(m), np.triu(m, 1)),
    lambda m, v: (np.hstack([v, 1]), np.vstack((m, m[0])), np.full_like(v, 2.5), np.mean(m, dtype=float)),
    lambda m, v: np.take_along_axis(m, np.argsort(m, 0), 0),
    lambda m, v: (np.fft.fft(m, 4, 0), np.fft.ifft(v, norm="ortho"), np.fft.rfft(m), np.fft.irfft(m, 5)),
    lambda m, v: (np.fft.hfft(m), np.fft.ihfft(m), np.fft.fftshift(m), np.fft.ifftshift(m, 1)),
    lambda m, v: (np.fft.fft2(m), np.fft.ifft2(m, (2, 4)), np.fft.rfft2(m), np.fft.irfft2(m)),
    lambda m, v: (np.fft.fftn(m), np.fft.ifftn(m, axes=[0]), np.fft.rfftn(m), np.fft.irfftn(m)),
    lambda m, v: (np.linalg.det(m), np.linalg.inv(m), np.linalg.slogdet(m), np.linalg.solve(m, m[0])),
    lambda m, v: (np.linalg.eig(m), np.linalg.eigvals(m), np.linalg.eigh(m, "U"), np.linalg.eigvalsh(m)),
    lambda m, v: (np.linalg.svd(m), np.linalg.svd(m, compute_uv=False), np.linalg.svdvals(m)),
    lambda m, v: (np.linalg.qr(m), np.linalg.qr(m, "r"), np.linalg.cholesky(m, upper=True)),
    lambda m, v: (np.linalg.pinv(m), np.linalg.pinv(m, 0.9), np.linalg.lstsq(m[:, :2], m[0])),
    lambda m, v: (np.linalg.norm(m, 1), np.linalg.matrix_norm(m), np.linalg.vector_norm(m, axis=0)),
    lambda m, v: (np.linalg.cross(m, m[0]), np.linalg.matmul(m, m), np.linalg.matrix_power(m, 2)),
    lambda m, v: (np.linalg.tensordot(m, m), np.linalg.trace(m), np.linalg.vecdot(m, m)),
    lambda m, v: (np.shape(m), np.ndim(m), np.size(m), np.size(m[:2], 0), np.iscomplexobj(m)),
    lambda m, v: (np.result_type(m, v), np.result_type(m, 1.0), np.can_cast(m, "f8"), np.common_type(v)),
    lambda m, v: (np.shares_memory(m, m), np.may_share_memory(m, M + 1), np.array_str(v)),
    lambda m, v: (np.einsum_path("ij,jk", m, m)[0], np.triu_indices_from(m)[0].tolist()),
]

VIEWS = [
    lambda m: np.reshape(m, (9,)),
    lambda m: np.reshape(m.T, (1, 9), order="F"),
    lambda m: np.ravel(m),
    lambda m: np.transpose(m),
    lambda m: np.transpose(m[None], [2, 0, 1]),
    lambda m: np.matrix_transpose(m),
    lambda m: np.linalg.matrix_transpose(m),
    lambda m: np.swapaxes(m[None], 0, -1),
    lambda m: np.swapaxes(m, 1, -1),
    lambda m: np.moveaxis(m[None], 0, 2),
    lambda m: np.rollaxis(m[None, :2], 2, 1),
    lambda m: np.squeeze(m[None, :1]),
    lambda m: np.expand_dims(m, (0, 3)),
    lambda m: np.flip(m),
    lambda m: np.fliplr(m),
    lambda m: np.flipud(m),
    lambda m: np.rot90(m),
    lambda m: np.rot90(m, 2),
    lambda m: np.rot90(m, -1),
    lambda m: np.real(m),
    lambda m: np.atleast_1d(m[0, 0, ...]),
    lambda m: np.atleast_2d(m[0], [1])[0],
    lambda m: np.atleast_3d(m[0]),
    lambda m: np.atleast_3d(m),
    lambda m: np.split(m, 3)[1],
    lambda m: np.array_split(m, 2, axis=-1)[0],
    lambda m: np.hsplit(m, [2, 1])[2],
    lambda m: np.vsplit(m, [1])[1],
    lambda m: np.dsplit(m[None], 3)[2],
    lambda m: np.unstack(m, axis=1)[2],
    lambda m: np.einsum("ii->i", m),
]
READ_ONLY_VIEWS = [
    lambda m: np.diagonal(m, 1),
    lambda m: np.linalg.diagonal(m),
    lambda m: np.broadcast_to(m, (2, 3, 3)),
    lambda m: np.broadcast_arrays(m[0], M)[0],
    lambda m: np.imag(m),
]

AS_KERNELS = [
    lambda m, v: (np.median(m, axis=0), np.percentile(v, [10, 90]), np.nanmean(m), np.cov(m), np.diag(v)),
    lambda m, v: (np.median(m, None, None, True), np.quantile(v, 0.5, overwrite_input=True)),
    lambda m, v: (np.sum(m, where=m > 0, initial=100), np.max(m, initial=9), np.diff(v, prepend=9)),
    lambda m, v: (np.var(m, correction=1), np.std(m, 0, None, None, 1), np.clip(v, max=2)),
    lambda m, v: (
        np.take(v, [7, -9], mode="wrap"),
        np.zeros_like(m, shape=(2,)),
        np.sort(v, kind="heapsort"),
    ),
    lambda m, v: (np.concatenate(m), np.concatenate([v, v], dtype=float), np.block([[m, M], [M, m]])),
    lambda m, v: (
        np.average(m, weights=m + 9),
        np.average(m, 0, m + 9, True),
        np.linspace(m[0], 1, retstep=True),
    ),
    lambda m, v: (np.histogram(m, 4), np.histogram2d(v, v), np.histogramdd(m, 2), np.histogramdd([v, v], 2)),
    lambda m, v: (np.gradient(m), np.gradient(v), np.gradient(m, 2.0, axis=0), np.gradient(m, axis=(1,))),
    lambda m, v: (np.meshgrid(v, m[0], sparse=True), np.tril(v), np.ix_(v), np.ix_(v, v)),
    lambda m, v: (np.unravel_index(v, (2, 2)), np.unravel_index(v, 4), np.ravel_multi_index((v, v), (4, 4))),
    lambda m, v: (np.unique(m, axis=0, return_inverse=True), np.intersect1d(v, [1, 2], return_indices=True)),
    lambda m, v: (np.polyfit(v, v * v, 1, full=True), np.polyfit(v, v * v, 1, cov=True), np.polydiv(v, m[0])),
    lambda m, v: (np.linalg.svd(m, hermitian=True), np.linalg.qr(m, "raw"), np.linalg.matrix_rank(v)),
    lambda m, v: (np.allclose(m, M), np.array_equal(m, M + 1), np.array_equiv(v, 3)),
    lambda m, v: (np.apply_along_axis(lambda row: row[::2], 1, m), np.einsum(m, [0, 1], m, [1, 2])),
    lambda m, v: (np.emath.sqrt(m), np.pad(m, 1, "edge"), np.bincount(v), np.convolve(v, m[0])),
    lambda m, v: np.tile(M, v[:2]) + m[0],
]

# Each changes the matrix, and may return it.
MUTATIONS = [
    lambda m: np.put(m, [0, 4], [7, 8]),
    lambda m: np.put(a=m[1], ind=0, v=9),
    lambda m: np.copyto(m, m.T, where=M > 0),
    lambda m: np.fill_diagonal(m[1:], 3),
    lambda m: np.place(m, m > 1, [1, 2]),
    lambda m: np.putmask(m, M < 0, m * 2),
    lambda m: np.put_along_axis(m, np.array([[0], [2], [1]]), 9, 1),
    lambda m: np.nan_to_num(np.divide(m, m, out=m), copy=False),
    lambda m: np.cumsum(m, 0, None, m),
    lambda m: np.clip(m, 0, 1, out=m),
    lambda m: np.dot(m * 2, M, m),
    lambda m: np.sum(m * 2, axis=0, out=m[1])[0],
]


@pytest.mark.parametrize("call", AS_OPS, ids=source_of)
def test_a_function_with_an_op_runs_no_kernel(session, monkeypatch, call):
    monkeypatch.delattr(numpy_kernels, "Kernel")
    with np.errstate(all="ignore"):
        assert_same(call(session.asarray(M), session.asarray(V)), call(M, V))


@pytest.mark.parametrize("call", AS_KERNELS, ids=source_of)
def test_a_function_without_an_op_runs_as_a_kernel(session, call):
    assert_same(call(session.asarray(M), session.asarray(V)), call(M.copy(), V.copy()))


@pytest.mark.parametrize("view_of", VIEWS, ids=source_of)
def test_a_view_writes_to_its_base(session, view_of):
    tensor, array = session.asarray(M), M.copy()
    for base in (tensor, array):
        view = view_of(base)
        view *= np.arange(2, 2 + view.size, dtype=np.float32).reshape(view.shape)
    assert_same((view_of(tensor), tensor), (view_of(array), array))


@pytest.mark.parametrize("view_of", READ_ONLY_VIEWS, ids=source_of)
def test_a_view_follows_its_base(session, view_of):
    tensor, array = session.asarray(M), M.copy()
    got, wanted = view_of(tensor), view_of(array)
    tensor += 1
    array += 1
    assert_same(got, wanted)


def test_every_adapter_is_exercised():
    source = inspect.getsource(inspect.getmodule(test_every_adapter_is_exercised))
    adapted = [*numpy_adapters.ADAPTERS, *numpy_adapters.VIEW_ADAPTERS]
    names = [f"{function.__module__}.{function.__name__}(".replace("numpy", "np") for function in adapted]
    assert [name for name in names if name not in source] == []


def test_adapters_have_numpys_names_order_and_defaults():
    for function, adapter in {**numpy_adapters.ADAPTERS, **numpy_adapters.VIEW_ADAPTERS}.items():
        if inspect.isbuiltin(inspect.unwrap(function)):
            continue
        theirs = inspect.signature(function).parameters
        for position, ours in enumerate(inspect.signature(adapter).parameters.values()):
            if ours.kind in (ours.POSITIONAL_OR_KEYWORD, ours.KEYWORD_ONLY):
                assert ours.name in theirs, function
                if np.lib.NumpyVersion(np.__version__) >= "2.4.0":  # older ones have other defaults
                    assert theirs[ours.name].default in (ours.default, np._NoValue), (function, ours)
            if ours.kind is ours.POSITIONAL_OR_KEYWORD:
                assert list(theirs)[position] == ours.name, function


@pytest.mark.parametrize("mutate", MUTATIONS, ids=source_of)
def test_a_function_that_writes_to_an_argument_changes_the_tensor(session, mutate):
    tensor, array = session.asarray(M), M.copy()
    before = tensor + 0
    with np.errstate(all="ignore"):
        got, wanted = mutate(tensor), mutate(array)
    assert (got is tensor) == (wanted is array)
    assert_same((got, tensor, before), (wanted, array, M))


def test_an_ndarray_split_at_a_tensors_indices_gives_its_own_views(session):
    head, tail = np.split(M, session.asarray([1]))
    assert (head.base is M, head.shape, tail.shape) == (True, (1, 3), (2, 3))


def test_an_ndarray_is_written_to_where_it_is(session):
    target = np.zeros((3, 3), np.float32)
    assert np.copyto(target, session.asarray(M)) is None
    np.testing.assert_array_equal(target, M)
    assert np.concatenate([session.asarray(M[1:]), M[:1]], out=target) is target
    np.testing.assert_array_equal(target, M[[1, 2, 0]])


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("sliding_window_view", lambda m: np.lib.stride_tricks.sliding_window_view(m, (2, 2))),
        ("trim_zeros", lambda m: np.trim_zeros(m[0])),
        ("ravel", lambda m: np.ravel(m, "K")),
        ("busday_offset", lambda m: np.busday_offset("2024-01-01", m)),
        ("zeros", lambda m: np.zeros(3, like=m)),
        ("shares_memory", lambda m: np.shares_memory(m, m[0])),
        ("einsum", lambda m: np.einsum(m, [0, 0], [0])),
    ],
)
def test_what_cannot_behave_as_in_numpy_is_refused_by_name(session, name, call):
    with pytest.raises(TypeError, match=rf"numpy\.[\w.]*{name}") as caught:
        call(session.asarray(M))
    assert isinstance(caught.value, af.errors.InvalidArgumentError)


def test_functions_of_other_modules_are_refused(session):
    from numpy.lib import recfunctions

    assert recfunctions.unstructured_to_structured in get_overridable_numpy_array_functions()
    with pytest.raises(TypeError, match="unstructured_to_structured does not take tensors"):
        recfunctions.unstructured_to_structured(session.asarray(M))


def test_an_unknown_keyword_is_an_error(session):
    with pytest.raises(TypeError, match="axes"):
        np.sum(session.asarray(M), axes=0)


def test_a_third_party_array_gets_its_turn(session):
    class Other:
        def __array_function__(self, function, types, args, kwargs):
            return "theirs"

    assert np.concatenate([session.asarray(M), Other()]) == "theirs"


def test_files_are_written_here(session):
    one, several, text = io.BytesIO(), io.BytesIO(), io.StringIO()
    tensor = session.asarray(M)
    np.save(one, tensor)
    np.savez(several, tensor, twice=tensor * 2)
    np.savetxt(text, tensor)
    for file in (one, several, text):
        file.seek(0)
    np.testing.assert_array_equal(np.load(one), M, strict=True)
    np.testing.assert_array_equal(np.load(several)["twice"], M * 2, strict=True)
    np.testing.assert_array_equal(np.loadtxt(text), M)


@pytest.mark.parametrize(
    "check",
    [
        np.testing.assert_allclose,
        np.testing.assert_almost_equal,
        np.testing.assert_array_almost_equal,
        np.testing.assert_array_equal,
    ],
)
def test_numpys_assertions_judge_tensors(session, check):
    check(session.asarray(M), M)
    with pytest.raises(AssertionError):
        check(session.asarray(M), M + 1)
