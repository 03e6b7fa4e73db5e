"""Large results take other paths than small ones: shared buffers, tiles, slabs and blocks."""

import numpy as np
import pytest

import actorflow as af
from tests.ops.harness import assert_same, data

LAYOUTS = {
    "rows": lambda xp, x: x,
    "columns": lambda xp, x: x.T,
    "rotated": lambda xp, x: xp.moveaxis(x, -1, 0),
    "backwards": lambda xp, x: x[:, ::-1, 1:],
}
STEPS = {
    "concat": lambda xp, x: xp.concat([x, x], axis=1),
    "stack": lambda xp, x: xp.stack([x, x]),
    "vstack": lambda xp, x: xp.vstack([x, x]),
    "cumsum": lambda xp, x: x.cumsum(axis=0),
    "cumsum_wider": lambda xp, x: x.cumsum(axis=-2, dtype=xp.float64),
    "cumsum_initial": lambda xp, x: xp.cumulative_sum(x, axis=1, include_initial=True),
    "cumprod": lambda xp, x: x.cumprod(axis=2),
    "sort": lambda xp, x: xp.sort(x, axis=1),
    "fft": lambda xp, x: xp.fft.fft(x, axis=0),
    "fftn": lambda xp, x: xp.fft.fftn(x),
    "mixed": lambda xp, x: x * xp.permute_dims(xp.permute_dims(x, (2, 0, 1)).copy(), (1, 2, 0)),
    "copy": lambda xp, x: x.copy(),
}


def agree(session, step, *arrays):
    result = step(af, *map(session.asarray, arrays))
    with np.errstate(all="ignore"):
        expected = step(np, *arrays)
    assert_same(result, expected)
    return result, expected


@pytest.mark.parametrize("lay_out", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("step", STEPS.values(), ids=STEPS)
def test_a_result_is_laid_out_as_numpys_so_that_its_sums_round_alike(session, step, lay_out):
    result, expected = agree(
        session, lambda xp, x: step(xp, lay_out(xp, x)), data((270, 2, 530), high=1, low=-1)
    )
    for axis in (0, -1):
        assert_same(result.sum(axis=axis), expected.sum(axis=axis))


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "float16", "complex64"])
def test_running_totals_across_rows(session, dtype):
    x = data((40, 7000), dtype)
    agree(session, lambda xp, x: x.cumsum(axis=0), x)
    agree(session, lambda xp, x: x.cumprod(axis=0, dtype=dtype), x)


@pytest.mark.parametrize("dtype", ["bool", "int8", "float16", "float32", "complex64", "complex128"])
def test_where_keeps_every_bit(session, dtype):
    mask, x, row = data((1100, 1000), "bool"), data((1100, 1000), dtype), data(1000, dtype, seed=1)
    if x.dtype.kind in "fc":
        row[:4] = np.nan, -0.0, np.inf, -np.inf
    agree(session, lambda xp, mask, x, row: xp.where(mask, x, row), mask, x, row)
    agree(session, lambda xp, mask, x: xp.where(mask[0], 3, x[::-1]), mask, x)
    agree(session, lambda xp, mask, x: xp.where(mask.T, x.T, -0.0), mask, x)
    agree(session, lambda xp, x, row: xp.where(x, row, True), x, row)


@pytest.mark.parametrize("shape", [(100_001, 3), (301, 400, 3), (2, 170_001, 3)])
def test_a_chain_broadcasts_short_rows(session, shape):
    x, row = data(shape, "uint8"), data(3, "float64")
    agree(session, lambda xp, x, row: (x / 255 - row) / row[::-1] + x[0], x, row)
