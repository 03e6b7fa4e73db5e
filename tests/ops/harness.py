"""How a case is written, and the checks that every op which it reaches must pass.

A file `cases_<family>.py` in this folder defines `CASES`, a list of `Case`, and is found by its name::

    CASES = [
        Case(lambda xp, x: xp.sum(x, axis=0), data((2, 3))),
        Case(lambda xp, x: xp.nn.relu(x), data((4,)), expected=lambda x: np.maximum(x, 0)),
        Case(lambda xp, x: xp.sum(x, axis=5), data((2, 3)), raises=IndexError),
    ]
"""

import importlib
from pathlib import Path

import numpy as np

from actorflow._array.dispatch import Place
from actorflow._array.host import Host, HostTensor
from actorflow._ops.spec import Parts, Spec, Unranked, spec_of


class Case:
    """`call(xp, *inputs)`, which must give the same with `xp` as actorflow and as NumPy.

    Inputs that are arrays become tensors; others are passed as they are. The result is a tensor or a
    sequence of them. `expected(*inputs)` stands in for NumPy where it has no such function. Values must
    be equal, or within `tolerance` if one is given; `check(*results)` replaces the comparison of
    values, for results that are random or not unique. With `raises`, both sides must raise that.
    """

    def __init__(self, call, *inputs, expected=None, tolerance=0, check=None, raises=None, name=None):
        self.call = call
        self.inputs = inputs
        self.expected = expected or (lambda *arrays: call(np, *arrays))
        self.tolerance = tolerance
        self.check = check
        self.raises = raises
        self.name = name or f"line{call.__code__.co_firstlineno}"

    def arguments(self, convert):
        return [convert(x) if isinstance(x, np.ndarray) else x for x in self.inputs]

    def oracle(self, lay_out=np.array):
        with np.errstate(all="ignore"):
            return [np.asarray(x) for x in listed(self.expected(*self.arguments(lay_out)))]

    def compare(self, results, expected):
        assert [spec_of(x) for x in results] == [spec_of(x) for x in expected]
        if self.check:
            self.check(*results)
            return
        for result, wanted in zip(results, expected, strict=True):
            assert_same(result, wanted, self.tolerance)


def all_cases():
    """Every case of every family, by an id that says where to find it."""
    cases = {}
    for path in sorted(Path(__file__).parent.glob("cases_*.py")):
        for number, case in enumerate(importlib.import_module(f"tests.ops.{path.stem}").CASES):
            cases[f"{path.stem.removeprefix('cases_')}-{number}-{case.name}"] = case
    return cases


def data(shape, dtype="float32", *, seed=0, low=None, high=None):
    """Seeded values from `low` up to `high`: by default small ones, of both signs if the dtype has them."""
    dtype, rng = np.dtype(dtype), np.random.default_rng(seed)
    if dtype.kind == "b":
        return np.asarray(rng.random(shape) < 0.5)
    low = (0 if dtype.kind == "u" else -4) if low is None else low
    high = 5 if high is None else high
    if dtype.kind in "iu":
        return np.asarray(rng.integers(low, high, shape), dtype)
    values = rng.uniform(low, high, shape)
    return np.asarray(values + 1j * rng.uniform(low, high, shape) if dtype.kind == "c" else values, dtype)


def listed(results):
    return list(results) if isinstance(results, tuple | list) else [results]


ROUNDING = {}
"""By dtype, how far the device under test may round from NumPy. The `device` fixture sets it for a GPU."""


def assert_same(result, expected, tolerance=0):
    result, expected = np.asarray(result), np.asarray(expected)
    assert spec_of(result) == spec_of(expected)
    tolerance = max(tolerance, ROUNDING.get(expected.dtype.char, 0))
    if tolerance and expected.dtype.kind in "fc":
        np.testing.assert_allclose(result, expected, rtol=tolerance, atol=tolerance)
        return
    if result.tobytes() == expected.tobytes():
        return
    np.testing.assert_array_equal(result, expected)
    if expected.dtype.kind == "f":
        np.testing.assert_array_equal(np.signbit(result[expected == 0]), np.signbit(expected[expected == 0]))


def strided(array):
    """An equal array with gaps, in column-major order, that runs backwards along every axis."""
    if not array.ndim:
        return array.copy()
    view = np.zeros([2 * dim for dim in array.shape], array.dtype, order="F")[
        (slice(None, None, -2),) * array.ndim
    ]
    view[...] = array
    return view


def assert_allows(predicted, actual):
    """All that `predicted` claims to know must be true of the spec `actual`."""
    if isinstance(predicted, Parts):
        for part, actual_part in zip(predicted.specs, actual.specs, strict=True):
            assert_allows(part, actual_part)
        return
    assert predicted.dtype is None or predicted.dtype == actual.dtype, (predicted, actual)
    if predicted.shape is not None:
        assert len(predicted.shape) == len(actual.shape), (predicted, actual)
        assert all(
            p is None or (type(p) is int and p == a)
            for p, a in zip(predicted.shape, actual.shape, strict=True)
        ), (predicted, actual)


def _vaguer(spec):
    """What a graph might know in place of `spec`."""
    if isinstance(spec, Spec):
        for axis in range(spec.ndim):
            yield Spec(spec.dtype, (*spec.shape[:axis], None, *spec.shape[axis + 1 :]))
        yield Unranked(spec.dtype)


def _without_dims(spec):
    return Spec(spec.dtype, (None,) * spec.ndim) if isinstance(spec, Spec) else spec


class Audit(Place):
    """Computes in this process as `Host` does, and holds each op to what its record promises.

    With `hide_dims`, inputs do not know their dimensions until asked, as after a mask or in a graph.
    """

    xp = np

    def __init__(self, hide_dims=False, tolerance=0):
        self.reached = set()
        self._hide_dims = hide_dims
        self._tolerance = tolerance

    def wrap(self, array):
        """A tensor of `array` itself, in its own layout."""
        spec = spec_of(array)
        return AuditedTensor(array, self, _without_dims(spec) if self._hide_dims else spec)

    def _take(self, value, dtype=None):
        array = Host()._take(value, dtype).array
        return AuditedTensor(array, self, spec_of(array))

    def _place(self, name):
        return self

    def _create(self, op, operands, attrs):
        hash(attrs)
        self.reached.add(op.name)
        values = [Host()._value_of(operand) for operand in operands]
        specs = [spec_of(v) if type(v) is tuple or hasattr(v, "dtype") else v for v in values]
        known = [x._spec if isinstance(x, AuditedTensor) else s for x, s in zip(operands, specs, strict=True)]
        predicted = op.infer(known, attrs)
        result = Host()._create(op, operands, attrs).array
        actual = spec_of(result)
        assert_allows(predicted, actual)
        if not self._hide_dims:
            self._check_rule(op, specs, attrs, actual)
            if op.pure and not op.in_place:
                with np.errstate(all="ignore"):
                    self._check_kernel(op, op.bind(np, attrs), values, result)
        return AuditedTensor(result, self, predicted)

    def _check_rule(self, op, specs, attrs, actual):
        assert_allows(op.infer(specs, attrs), actual)
        assert_allows(op.infer([*map(_without_dims, specs)], attrs), actual)
        for position, spec in enumerate(specs):
            for vaguer in _vaguer(spec):
                assert_allows(op.infer([*specs[:position], vaguer, *specs[position + 1 :]], attrs), actual)

    def _check_kernel(self, op, kernel, values, result):
        arrays = [position for position, value in enumerate(values) if isinstance(value, np.ndarray)]
        assert not op.view or set(arrays) <= {0}, "a view has one tensor operand"
        if any(values[position].ndim == 0 for position in arrays):
            scalars = [value[()] if isinstance(value, np.ndarray) else value for value in values]
            for again, first in zip(listed(kernel(*scalars)), listed(result), strict=True):
                assert_same(again, first, self._tolerance)
        if op.takes_out:
            out = np.full(result.shape, 77).astype(result.dtype)
            written = kernel(*values, out=out)
            assert np.shares_memory(written, out) or not out.size or not out.ndim
            assert_same(out if op.elementwise else written, result, self._tolerance)
        if op.elementwise and op.takes_out:
            for position in filter(lambda i: spec_of(values[i]) == spec_of(result), arrays):
                out = np.array(values[position], order="C")
                kernel(*values[:position], out, *values[position + 1 :], out=out)
                assert_same(out, result, self._tolerance)


class AuditedTensor(HostTensor):
    """Knows only what rules predicted, is read-only to kernels, and can be assigned to, but has no views."""

    _mutable = True

    def __init__(self, array, audit, predicted):
        for part in filter(lambda part: isinstance(part, np.ndarray), listed(array)):
            part.flags.writeable = False
        super().__init__(array, audit)
        self._predicted = predicted

    @property
    def _spec(self):
        return self._predicted

    def _settled_spec(self):
        return spec_of(self.array)

    def _assign(self, value):
        assert spec_of(value.array) == spec_of(self.array)
        self.array = value.array
