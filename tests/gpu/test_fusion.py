"""Chains as generated kernels. A simulated card compiles the same source for the host."""

import importlib
import shutil

import numpy as np
import pytest

import actorflow as af
from tests.ops.harness import data

SHAPE = (512, 2048)
EXPRESSIONS = {
    "formula": lambda a, b, c: (a * b + c) * (a - c) + 2 * b - a * a,
    "selection": lambda a, b, c: af.where((a > b) & ~(a == c), a**2, af.clip(a * 3, -1, b) / abs(a - 9)),
    "extremes": lambda a, b, c: af.maximum(-a, b) - af.minimum(a, c) + af.astype(a > 0, af.int8) * 3,
    "compound": lambda a, b, c: af.nn.gelu(a * 0.5) + af.nn.sigmoid(a / 2) * af.nn.relu6(a) + af.tanh(a),
    "division": lambda a, b, c: (a * 7 // b + a % c) * 3,
}


def fusion():
    return importlib.import_module("actorflow_workers.backends.gpu.fusion")


def set_threshold(device, nbytes):
    af.kernel(lambda: setattr(fusion(), "WORTH_COMPILING_BYTES", nbytes), outputs=0).on(device)()


def counts(device):
    """How many kernels have been launched, and how many compiled."""
    hits, misses = af.kernel(lambda: fusion()._kernel.cache_info()[:2]).on(device)().tolist()
    return np.array([hits + misses, misses])


@pytest.fixture
def fused(device, device_kind, gate):
    """Gives what `build()` makes with every chain compiled, and the `counts` that this took."""
    if device_kind == "simulated" and not shutil.which("c++"):
        pytest.skip("a simulated card needs a C++ compiler to run generated kernels")
    usual = int(af.kernel(lambda: fusion().WORTH_COMPILING_BYTES).on(device)())

    def run(build, threshold=0):
        probe, before = af.ones(1), counts(device)
        set_threshold(device, threshold)
        (gate.folder / "open").unlink(missing_ok=True)
        gate.hold(device)  # so that the actor sees all the ops together
        result = build()
        probe.numpy()  # answered once the actor has read all that came before
        gate.open()
        return result, tuple(counts(device) - before)

    yield run
    set_threshold(device, usual)


@pytest.mark.parametrize("dtype", ["float32", "float64", "int16"])
@pytest.mark.parametrize("name", EXPRESSIONS)
def test_fusing_changes_no_result(fused, device_kind, name, dtype):
    a = data(SHAPE, dtype, low=-30_000, high=30_000) if name == "formula" else data(SHAPE, dtype)
    if a.dtype.kind == "f":
        a[0, :5] = np.nan, np.inf, -np.inf, 0.0, -0.0
    operands = [af.asarray(x) for x in (a, data(SHAPE[1], dtype, seed=1), data((SHAPE[0], 1), dtype, seed=2))]
    if name == "compound" and dtype == "int16":
        operands[0] = operands[0].astype(af.float32)
    expected, (launches, _) = fused(lambda: EXPRESSIONS[name](*operands), 2**62)
    assert launches == 0
    result, (launches, _) = fused(lambda: EXPRESSIONS[name](*operands))
    assert launches >= 1
    # On the host, the C library's functions stand in for CUDA's, and NumPy's for CuPy's.
    tolerance = 1e-5 if name == "compound" and device_kind == "simulated" else 0
    np.testing.assert_allclose(result.numpy(), expected.numpy(), tolerance, tolerance, strict=True)


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint32", "int64", "float32", "float64"])
def test_every_expression_computes_its_ufunc(fused, device, dtype):
    def compare(x, y):
        cupy, xp = importlib.import_module("cupy"), fusion().Recorder()
        operands, results = [xp.argument(x), xp.argument(y)], {}
        for name, kinds in importlib.import_module(type(xp).__module__)._EXPRESSIONS.items():
            if x.dtype.kind in "".join(kinds):
                results[name] = getattr(xp, name)(*operands[: getattr(np, name).nin])
        with np.errstate(all="ignore"):
            for name, result in fusion().Fuser()._launch(xp, results, x.shape, 2**62).items():
                expected = getattr(np, name)(*map(cupy.asnumpy, [x, y][: getattr(np, name).nin]))
                np.testing.assert_allclose(result.get(), expected, 1e-5, err_msg=name, strict=True)
        return len(results)

    x, y = data(64, dtype), data(64, dtype, seed=1)
    if x.dtype.kind in "iuf":
        x[:2] = (np.nan, np.inf) if x.dtype.kind == "f" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    assert int(af.kernel(compare)(af.asarray(x), af.asarray(y))) > 15


def test_a_chain_is_one_kernel_whatever_its_numbers(fused):
    x = af.ones(SHAPE)
    for number, wanted in ((2.0, (1, 1)), (5.0, (1, 0))):
        result, took = fused(lambda number=number: af.sqrt(x * number * number) - x - x - x)
        assert took == wanted and af.all(result == number - 3)


def test_a_chain_is_compiled_once_it_has_done_enough_work(fused):
    x = af.ones(SHAPE)
    launches = [fused(lambda: -(x - 3) * x, 8 * x.nbytes)[1][0] for _ in range(4)]
    assert launches == [0, 0, 1, 1]


def test_an_op_that_cannot_be_fused_splits_the_chain_and_may_fail_alone(fused):
    x = af.full(SHAPE, 3)

    def build():
        middle = x * 2 - 7
        return middle, x**middle + 1, (x**x + middle) * 2

    (middle, failed, last), (launches, _) = fused(build)
    assert launches == 2 and af.all(middle == -1) and af.all(last == 52)
    with pytest.raises(ValueError, match="negative integer powers"):
        failed.numpy()


def test_a_long_chain_stays_within_cudas_limit_on_arguments(fused):
    x = af.zeros((2,) * 17)
    results, (launches, _) = fused(lambda: [x + number + 1 for number in range(15)])
    assert launches > 1 and [float(result.max()) for result in results] == [*range(1, 16)]
