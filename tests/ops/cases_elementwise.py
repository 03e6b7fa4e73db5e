import operator

import numpy as np

from actorflow._ops.elementwise import UFUNC_OPS
from tests.ops.harness import Case, data

SPECIAL = np.array([0.0, -0.0, 0.5, -1.5, 2.5, 1e-30, np.inf, -np.inf, np.nan], np.float32)
X, ROW = data((2, 3)), data(3, seed=1)
INTS, COMPLEX = data((2, 3), "int16"), data((2, 3), "complex64")


def ufunc_case(ufunc, name):
    first = SPECIAL if any(types.startswith("f") for types in ufunc.types) else data(9, "int32")
    inputs = (first, first[:, None])[: ufunc.nin]
    if ufunc is np.floor_divide:  # the function follows the standard at infinities
        return Case(lambda xp, x, y: x // y, *inputs, name=name)
    return Case(lambda xp, *operands: getattr(xp, name)(*operands), *inputs, name=name)


def operator_cases(function):
    in_place = getattr(operator, f"i{function.__name__.rstrip('_')}", None)
    a, b = data((3, 3), "int16", low=1), data((3, 3), "int8", seed=1, low=1)
    if function is operator.truediv:
        a = a.astype("float32")
    scalar = np.ones(3, "int8") if function is operator.matmul else 3
    yield Case(
        lambda xp, a, b: (function(a, b), function(a, scalar), function(scalar, a)),
        a,
        b,
        name=function.__name__,
    )
    if in_place:
        yield Case(lambda xp, a, b: (in_place(a, b), a), a, b, name=in_place.__name__)


BINARY = "add sub mul truediv floordiv mod pow and_ or_ xor lshift rshift matmul eq ne lt le gt ge"

CASES = [
    *(ufunc_case(ufunc, op.name) for ufunc, op in UFUNC_OPS.items()),
    *(case for name in BINARY.split() for case in operator_cases(getattr(operator, name))),
    Case(lambda xp, x: (-x, +x, ~x, abs(x), *divmod(x, 3), *divmod(7, x)), INTS),
    *(
        Case(
            lambda xp, x: (x**2, x**0.5, x**-1, x**2.0, x**0, x**1, x**3, x**-0.5, 2**x),
            x,
            tolerance=1e-6 * (x is COMPLEX),
        )  # how a complex square is rounded depends on NumPy's version
        for x in (SPECIAL, SPECIAL.astype("float16"), COMPLEX, np.array(-np.inf))
    ),
    Case(lambda xp, x: (x**2, x**3, x**0.5, xp.pow(x, 2)), data(4, "bool")),
    Case(lambda xp, x: (xp.expm1(x), xp.expm1(x[0, 0]), xp.expm1(1j)), COMPLEX),
    Case(lambda xp, x: x**-1, INTS, raises=ValueError),
    Case(lambda xp, x: x + 70000, INTS, raises=OverflowError),
    Case(lambda xp, x: (x < 70000, x == 2**70), INTS),
    Case(lambda xp, x: x + x[:, :2], X, raises=ValueError),
    Case(lambda xp, x: ~x, X, raises=TypeError),
    Case(lambda xp, x: (x + [1, 2, 3], x * np.float64(2), x - np.ones(3, "int8")), X),  # noqa: RUF005
    Case(lambda xp: (xp.add(1, 2.5), xp.sqrt(4), xp.exp([0, 1]))),
    Case(lambda xp, x: operator.iadd(x, 0.5), INTS, raises=TypeError),
    Case(lambda xp, row, x: operator.iadd(row, x), ROW, X, raises=ValueError),
    Case(lambda xp, x, y: operator.imul(x, y), X, data(3, "float64")),
    Case(lambda xp, row, out: (xp.add(row, 1, out=out), out), ROW, data((2, 3), "float64")),
    Case(lambda xp, x, out: xp.sqrt(x, out=out), X, INTS, raises=TypeError),
    Case(lambda xp, x, row: (xp.where(x > 0, x, row), xp.where(x > 0, 1, x), xp.where(x, 1, 2.5)), X, ROW),
    Case(lambda xp, c, x: xp.where(c, x, ~x), data(3, "bool"), data(3, "bool", seed=3)),
    Case(lambda xp, x, row: (xp.clip(x, -1, 1), xp.clip(x, max=row), x.clip(row), xp.clip(x)), X, ROW),
    Case(
        lambda xp, x, y: (xp.clip(x, y, 2), xp.clip(x, -(2**20), 2**20)), INTS, data((2, 3), "int16", seed=2)
    ),
    *(
        Case(lambda xp, x: (xp.round(x), x.round(1), xp.round(x * 7, -1)), x)
        for x in (SPECIAL, INTS, COMPLEX)
    ),
    *(Case(lambda xp, x: (xp.real(x), xp.imag(x), x.real, x.imag, x.conj()), x) for x in (X, COMPLEX)),
    Case(lambda xp, x: (xp.nan_to_num(x), xp.nan_to_num(x, nan=-0.0, posinf=9, neginf=-9)), SPECIAL),
    Case(lambda xp, x: (xp.isclose(x, x + 1e-7), xp.isclose(x, 0.4, 0, 0.2, True)), SPECIAL),
    Case(lambda xp, x: (xp.allclose(x, x), xp.allclose(x, x, equal_nan=True)), SPECIAL),
    Case(lambda xp, x: (xp.array_equal(x, x), xp.array_equal(x, x, True), xp.array_equal(x, x[1:])), SPECIAL),
    Case(lambda xp, x: [x.astype(dtype) for dtype in (bool, "int8", xp.float16, xp.float32, complex)], X),
    Case(lambda xp, x: (xp.isin(x, x[0]), xp.isin(x, 2, invert=True), xp.isin(3, x)), INTS),
    Case(lambda xp, x: (xp.copy(x), x.copy(), xp.astype(x, xp.float64)), X),
]
