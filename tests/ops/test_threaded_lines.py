"""Sorts, transforms and reductions that are shared among threads give what NumPy gives on one."""

import numpy as np
import pytest

from actorflow._ops import fft, lines, reductions, searching, threads
from tests.ops.harness import assert_same, data, strided


@pytest.fixture(params=[2, 5], autouse=True)
def several_threads(request, monkeypatch):
    monkeypatch.setattr(threads, "_count", request.param)
    monkeypatch.setattr(lines, "_SHARE", 50)


def assert_writes(op, attrs, x, wanted, tolerance=0):
    out = np.full(wanted.shape, 77, wanted.dtype)
    assert op.bind(np, attrs)(x, out=out) is out
    assert_same(out, wanted, tolerance)


@pytest.mark.parametrize("shape", [(1001,), (3, 400), (1, 7, 90)])
@pytest.mark.parametrize("dtype", ["float32", "float64", "int64", "complex64"])
def test_sorting(shape, dtype):
    x = data(shape, dtype).round()
    if x.dtype.kind == "f":
        x[x == 3] = np.nan
    for axis in range(x.ndim):
        assert_writes(searching.SORT, (axis, False, True), x, np.sort(x, axis, stable=True))
        assert_writes(searching.ARGSORT, (axis, False, True), strided(x), np.argsort(x, axis, stable=True))


@pytest.mark.parametrize("op", [fft.FFTN, fft.IFFTN, fft.RFFTN, fft.IRFFTN], ids=lambda op: op.name)
@pytest.mark.parametrize(("s", "axes"), [(None, None), (None, (0,)), ((12, 4), (2, 0))])
def test_transforms(op, s, axes):
    x = data((6, 9, 10), "float64")
    wanted = getattr(np.fft, op.name)(x, s, axes)
    assert_writes(op, (s, axes, None), x, wanted, 1e-12)


@pytest.mark.parametrize("lay_out", [np.array, np.asfortranarray, strided])
@pytest.mark.parametrize("shape", [(200, 170), (3, 9000), (161, 2, 65)])
def test_reductions(monkeypatch, shape, lay_out):
    monkeypatch.setattr(reductions, "_THREADED_BYTES", 0)
    x = lay_out(data(shape))
    for axis in range(-1, x.ndim - 1):
        assert_same(reductions.SUM.bind(np, (axis, False, None))(x), x.sum(axis))
        assert_same(reductions.STD.bind(np, (axis, True, None, 1))(x), x.std(axis, ddof=1, keepdims=True))
        assert_same(reductions.ARGMAX.bind(np, (axis, False))(x), x.argmax(axis))
        running = reductions.CUMULATIVE_SUM.bind(np, (axis, None, False, False))
        assert_same(running(x, out=np.empty(shape, x.dtype)), x.cumsum(axis))
