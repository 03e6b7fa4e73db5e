import json
import random

import numpy as np
import pytest

import actorflow as af
from tests.helpers import MIB, arena_bytes

SHAPES = [(400_003,), (700, 601), (3, 150_001), (70, 3, 1999), (1100, 1001)]
EXPRESSIONS = [
    lambda xp, a, b, c: (a * b + c) * (a - c) + 2 * b - a * a,
    lambda xp, a, b, c: xp.where(a > b, xp.tanh(c) * 0.5, xp.exp(-abs(a)) / (b * b + 1)),
    lambda xp, a, b, c: xp.clip(a * 3, -1, b * b) + xp.astype(c * 9, xp.int16) % 5,
    lambda xp, a, b, c: (a**2 + b**3 - xp.sqrt(abs(c)) * np.float32(1.5) >= 1) & ~(a == c),
    lambda xp, a, b, c: xp.where(a > 0, a, b * 2) - xp.where(b > 0, c + 1, a * c),
]


@pytest.fixture(scope="module")
def threaded():
    with af.EagerSession(asynchronous=True, config=af.ConfigProto(intra_op_parallelism_threads=2)) as session:
        yield session


def in_one_window(session, build):
    """Submits while the device is busy, so that it sees all the ops together."""
    af.kernel(lambda: __import__("time").sleep(0.01), outputs=0).on(session.devices[0])()
    return build()


@pytest.mark.parametrize("dtype", ["f4", "f8", "i4"])
@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_fused_results_are_numpys_bit_for_bit(threaded, expression, dtype):
    rng, choice = (
        np.random.default_rng(0),
        random.Random(EXPRESSIONS.index(expression) + ord(dtype[1])).choice,
    )
    for shape in SHAPES:
        shapes = [shape, choice([shape, shape[-1:], ()]), choice([shape, (*shape[:-1], 1)])]
        arrays = [np.asarray(rng.standard_normal(each) * 3).astype(dtype) for each in shapes]
        view = choice([lambda x: x, lambda x: x[..., ::-1] if x.ndim else x])
        if shapes == [shape] * 3:
            view = choice([view, lambda x: x.T])
        operands = [view(threaded.asarray(array)) for array in arrays]
        with np.errstate(all="ignore"):
            expected = expression(np, *map(view, arrays))
        result = in_one_window(threaded, lambda operands=operands: expression(af, *operands)).numpy()
        assert result.dtype == expected.dtype and result.tobytes() == expected.tobytes()


def test_a_chain_runs_as_one_and_allocates_only_its_output(tmp_path):
    with af.EagerSession(asynchronous=True) as session:
        a, b, c = (af.full(2 * MIB, value) for value in (1.0, 2.0, 3.0))
        session.wait()
        before = arena_bytes()
        with session.trace(tmp_path / "trace.json"):
            result = in_one_window(session, lambda: EXPRESSIONS[0](af, a, b, c))
        assert arena_bytes() - before <= 17 * MIB and float(result[-1]) == -7
    names = [event["name"] for event in json.loads((tmp_path / "trace.json").read_text())["traceEvents"]]
    assert max(name.count("+") for name in names) == 7


def test_held_intermediates_and_inputs_are_right(threaded):
    def build():
        x = threaded.asarray(np.arange(MIB, dtype="f"))
        alias, middle = x[::2], x * 2
        return alias, middle, (middle + 1) * (x - 1)

    array = np.arange(MIB, dtype="f")
    expected = array[::2], array * 2, (array * 2 + 1) * (array - 1)
    for tensor, wanted in zip(in_one_window(threaded, build), expected, strict=True):
        np.testing.assert_array_equal(tensor.numpy(), wanted)


def test_an_error_lands_on_the_right_tensor(threaded):
    def build():
        exponents = threaded.asarray(np.arange(MIB)[::-1] - 1)  # only the last is negative
        before = exponents + 1
        return before, 2**exponents + 1, before * 2

    before, failed, after = in_one_window(threaded, build)
    with pytest.raises(ValueError, match="negative integer powers"):
        failed.numpy()
    assert (int(before[0]), int(after[0])) == (MIB - 1, 2 * MIB - 2)


@pytest.mark.parametrize("asynchronous", [True, False])
def test_writes_reuse_the_buffer(asynchronous):
    with af.EagerSession(asynchronous=asynchronous) as session:
        x = af.ones((1024, 2048))
        session.wait()
        before = arena_bytes()
        in_one_window(session, lambda: [x.__setitem__(row, row) for row in range(20)])
        assert float(x[:20, 0].sum()) == 190 and arena_bytes() - before < MIB
