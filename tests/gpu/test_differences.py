"""Where CuPy by itself would give another result than NumPy, or none."""

import numpy as np
import pytest

import actorflow as af
from actorflow._array.dispatch import apply
from actorflow._ops.scatter import SCATTER
from actorflow.errors import InvalidArgumentError, UnimplementedError
from tests.gpu.cards import GPU_KINDS, machine_with
from tests.ops.harness import assert_same, data

FLOATS = np.array([1, -1, 0.1, -0.1, 0, -0.0, 7.5, 1e18, np.inf, -np.inf, np.nan])
LONGS = np.array([2**62 + 1, -(2**62) - 1, 7, -7, 0, 3, 63, 64, 65, 2**32])
NANS = np.array([[1, np.nan, 3, np.nan], [np.nan, np.nan, 0, 9], [4, 4, 1, 1]], "f")
HALVES = np.arange(-400, 400) / 20
SINGULAR = np.array([[1.0, 2], [2, 4]])


def set_twice(xp, x):
    x = x.copy()
    x[xp.asarray([0, 2, 0, -1]), 1:] = xp.reshape(xp.arange(12), (4, 3))
    return x


def set_negative_zero(xp, x):
    x = x.copy()
    x[1] = -0.0
    return x


SAME = {
    **{
        f"{name}-{x.dtype}": (lambda xp, x, name=name: getattr(np, name)(x[:, None], x), x)
        for name in ("floor_divide", "remainder", "fmod")
        for x in (FLOATS, FLOATS.astype("f"), FLOATS[:7].astype("e"), LONGS)
    },
    "shifts": (lambda xp, x: xp.stack([x[:, None] << x, x[:, None] >> x]), LONGS),
    "narrow-shifts": (lambda xp, x: xp.stack([x << 9, x >> 64, x << 1]), data(9, "int8")),
    "truth": (lambda xp, x: xp.logical_and(x, x.astype(xp.uint64)) & xp.logical_or(x * 1j, 0), LONGS),
    "huge-int": (lambda xp, x: xp.where(x < 2**70, x * 2**70, 0), FLOATS),
    "clip-nan": (lambda xp, x: xp.clip(x[2], x[0], 3), NANS),
    "first-nan": (lambda xp, x: xp.stack([xp.argmax(x, axis=1), xp.argmin(x, axis=1)]), NANS),
    "0-d-axis": (lambda xp, x: x.sum(axis=0) + x.argmax(axis=0) + xp.count_nonzero(x, axis=0), np.array(2.0)),
    "isclose": (lambda xp, x: xp.isclose(x, 0.1, rtol=0, atol=0), FLOATS.astype("f")),
    "last-write": (set_twice, NANS),
    "sort-columns": (lambda xp, x: xp.sort(x.T, axis=0), NANS),
    "wide-wrap": (lambda xp, x: xp.pad(x, (2, 9), mode="wrap"), LONGS[:3]),
    "negative-zero": (
        lambda xp, x: xp.stack([1 / x, (x + 1) // -0.0, xp.where(x == 0, x, 1)]),
        np.array(-0.0),
    ),
    "set-negative-zero": (set_negative_zero, NANS),
    **{
        f"round-{dtype}-{decimals}": (lambda xp, x, d=decimals: xp.round(x, d), HALVES.astype(dtype))
        for dtype in "efFd"
        for decimals in (1, 0, -1)
    },
    **{
        f"{name}-{ours}-{theirs}": (
            lambda xp, x, name=name, theirs=theirs: getattr(xp, name)(x, x[1:].astype(theirs) - 2),
            np.array([-1, 1, 3, 2**24 + 3], ours),
        )
        for name in ("isin", "searchsorted")
        for ours, theirs in [("i4", "u4"), ("i8", "u8"), ("i8", "f4")]
    },
    "real-eigenvalues": (lambda xp, x: xp.sort(xp.linalg.eigvals(x)), np.diag([2.0, 1])),
}
REFUSED = {
    "gather": (lambda x: x[af.asarray([2])], IndexError),
    "take": (lambda x: af.take(x, af.asarray([-3]), axis=0), IndexError),
    "masks": (lambda x: af.stack([x, x, x])[af.ones(3, dtype=bool), af.ones(2, dtype=bool)], IndexError),
    "sorter": (lambda x: af.searchsorted(x[0], x[1], sorter=af.asarray([0, 2])), ValueError),
    "power": (lambda x: 2 ** -x.astype(int), ValueError),
    "inv": (af.linalg.inv, np.linalg.LinAlgError),
    "solve": (lambda x: af.linalg.solve(x, x[0]), np.linalg.LinAlgError),
    "cholesky": (lambda x: af.linalg.cholesky(-x), np.linalg.LinAlgError),
}


@pytest.mark.parametrize(("function", "x"), SAME.values(), ids=SAME)
def test_results_are_numpys(device, function, x):
    with np.errstate(all="ignore"):
        expected = function(np, x)
    result = function(af, af.asarray(x)).numpy()
    np.testing.assert_array_equal(result, expected, strict=True)
    assert (np.signbit(result.real) == np.signbit(expected.real))[expected == 0].all()


@pytest.mark.parametrize("k", [1, 600])
def test_the_largest_values_are_the_first_nans(device, k):
    x = data((2, 1500), "float32")
    x[0, [7, 900, 1400]] = np.nan
    gpu, cpu = (af.nn.top_k(af.asarray(x, device=at), k)[1] for at in (device, "cpu:0"))
    assert_same(gpu, cpu)


@pytest.mark.parametrize(("function", "error"), REFUSED.values(), ids=REFUSED)
def test_mistakes_raise_as_on_a_cpu(device, function, error):
    with pytest.raises(error) as caught:
        function(af.asarray(SINGULAR)).numpy()
    assert isinstance(caught.value, InvalidArgumentError)


@pytest.mark.parametrize("mode", ["set", "add", "subtract", "multiply", "minimum", "maximum"])
@pytest.mark.parametrize("dtype", ["int8", "uint32", "float32", "complex64"])
def test_scatters_with_repeated_rows(device, mode, dtype):
    arrays = [data((4, 2), "int8").astype(dtype), data(9, "int32", low=0, high=4), data((9, 2), "int8")]
    arrays[2] = arrays[2].astype(dtype)
    if dtype == "float32":
        arrays[2][3, 0] = np.nan
    gpu, cpu = (
        apply(SCATTER, tuple(af.asarray(x, device=at) for x in arrays), (mode,)) for at in (device, "cpu:0")
    )
    assert_same(gpu, cpu)


@pytest.mark.parametrize("count", [10, 100_000])
def test_draws_are_checked_and_repeatable(device, count):
    def draw():
        rng = af.random.default_rng(1)
        ints = rng.integers(-3, 4, count, dtype=af.int8)
        return [ints, rng.normal(size=count), rng.gamma(2, size=count), rng.binomial(3, 1, count)]

    first = draw()
    for x, again in zip(first, draw(), strict=True):
        assert x.device == device and af.array_equal(x, again)
    assert -3 <= int(first[0].min()) <= int(first[0].max()) <= 3 and af.all(first[3] == 3)
    with pytest.raises(InvalidArgumentError):
        af.random.default_rng(1).poisson(af.asarray([1.0, -1.0]), (count, 2)).numpy()


def test_a_gpu_has_no_long_double(device):
    for make in (
        lambda: af.asarray(np.ones(2, "g")),
        lambda: af.ones(2, dtype="g", device="cpu:0").to_device(device),
        lambda: af.ones(2).astype("g"),
    ):
        with pytest.raises(UnimplementedError, match="float128"):
            make().numpy()


@pytest.mark.parametrize("kind", GPU_KINDS)
def test_what_cupy_lacks_is_refused_or_done_on_the_host(kind):
    x = np.arange(6)
    with machine_with(kind):
        with (
            af.EagerSession(devices=["gpu:0"]),
            pytest.raises(UnimplementedError, match=r"var\(.*soft_placement"),
        ):
            af.asarray(x).var(dtype=int)
        with af.EagerSession(devices=["gpu:0"], config=af.ConfigProto(allow_soft_placement=True)):
            result = af.asarray(x).var(dtype=int)
            assert str(result.device) == "gpu:0" and int(result + 1) == x.var(dtype=int) + 1
