"""What a tensor gives to Python and to other libraries, and the functions that issue no op."""

import copy
import math
import operator

import numpy as np
import pytest

import actorflow as af
from actorflow.errors import InvalidArgumentError
from tests.ops.harness import assert_same, data


def test_attributes_are_those_of_the_array(device):
    array = data((2, 3), "int16")
    x = af.asarray(array, device=device)
    for name in ("shape", "dtype", "ndim", "size", "itemsize", "nbytes"):
        assert getattr(x, name) == getattr(array, name)
        assert getattr(x[x > 0], name) == getattr(array[array > 0], name)
    assert len(x) == 2
    assert [row.tolist() for row in x] == x.tolist() == array.tolist()
    assert (x.item(4), x.item(1, 2), x.item((0, 1))) == (array.item(4), array.item(1, 2), array.item(0, 1))
    assert array[1, 1] in x
    assert 99 not in x


def test_a_0d_tensor_converts_to_python_numbers(device):
    x = af.asarray(2.5, device=device)
    assert (bool(x), int(x), float(x), complex(x), x.item(), f"{x:.2f}") == (True, 2, 2.5, 2.5, 2.5, "2.50")
    assert "abc"[x.astype(af.int8)] == "c"
    for refused in (operator.index, len, iter):
        with pytest.raises(TypeError):
            refused(x)


def test_a_larger_tensor_does_not(device):
    x = af.ones(2, af.int32, device=device)
    with pytest.raises(ValueError, match=r"\.any\(\)"):
        bool(x)
    for refused in (int, float, complex, operator.index):
        with pytest.raises(TypeError, match="0-d"):
            refused(x)


def test_tensors_hash_by_identity_and_differ_from_options(device):
    x, y = af.ones(2, device=device), af.ones(2, device=device)
    assert {x: 1, y: 2}[y] == 2
    assert operator.eq(x, None) is False
    assert (x != "auto") is True


def test_dlpack_copies_both_ways(device):
    array = data((2, 3))
    x = af.from_dlpack(array, device=device)
    exported = np.from_dlpack(x)
    assert_same(exported, array)
    exported[:] = array[:] = 0
    assert_same(x, data((2, 3)))
    with pytest.raises(BufferError, match="copy=False"):
        np.from_dlpack(x, copy=False)
    with pytest.raises(BufferError, match="copy=False"):
        af.from_dlpack(array, copy=False)
    with pytest.raises(ValueError, match="copy=False"):
        np.asarray(x, copy=False)


def test_a_tensor_that_needs_no_change_is_returned_itself(device):
    x = af.ones(2, device=device)
    assert af.asarray(x) is af.asarray(x, af.float64, device=device, copy=False) is x
    assert x.astype(float, copy=False) is x.to_device(device) is x
    with pytest.raises(InvalidArgumentError, match="copy=False"):
        af.asarray(x, af.float32, copy=False)
    with pytest.raises(InvalidArgumentError, match="copy=False"):
        af.asarray([1], device=device, copy=False)


COPIES = [
    af.array,
    af.copy,
    copy.copy,
    copy.deepcopy,
    af.Tensor.flatten,
    lambda x: x.astype(x.dtype),
    lambda x: x.reshape(-1, copy=True),
    lambda x: x[[0, 1]],
    lambda x: x.round(),
    lambda x: x.clip(),
]


@pytest.mark.parametrize("make_copy", COPIES)
def test_a_copy_shares_no_writes(device, make_copy):
    x = af.zeros(2, af.int32, device=device)
    y = make_copy(x)
    x[0] = 1
    y[1] = 2
    assert (x.tolist(), y.tolist()) == ([1, 0], [0, 2])


def test_parts_of_a_complex_tensor_can_be_set(device):
    z = af.zeros(2, af.complex64, device=device)
    z.real, z.imag = 1, [2, 3]
    assert z.tolist() == [1 + 2j, 1 + 3j]
    with pytest.warns(np.exceptions.ComplexWarning):
        assert z.astype(af.float32).tolist() == [1, 1]
    with pytest.raises(TypeError, match="no imaginary part"):
        z.real.imag = 1


def test_a_refused_write_leaves_the_target_as_it_was(device):
    x = af.ones(2, af.int8, device=device)
    for value in (1.0, -128, 1):  # so that like values below meet a warm cache
        x[0] = value
    for value in (float("nan"), 1e9, -129, [1, 2], 1j):
        with pytest.raises(InvalidArgumentError):
            x[0] = value
    with pytest.raises(TypeError, match="float64 result"):
        x *= 0.5
    with pytest.raises(TypeError, match="out= must be a tensor"):
        af.add(x, x, out=np.ones(2))
    assert x.tolist() == [1, 1]


def test_dtype_functions_take_tensors(device):
    x = af.ones(2, af.float32, device=device)
    assert af.result_type(x, af.int8, 1j) == af.complex64
    assert af.can_cast(x, af.float64)
    assert not af.can_cast(x, af.int64)
    assert af.isdtype(x.dtype, ("integral", "real floating"))
    assert af.finfo(x).eps == 2**-23
    assert af.iinfo(x.astype(af.int8)).max == 127
    with pytest.raises(TypeError, match="numbers and booleans"):
        x.astype(str)


def test_the_namespace_describes_itself(session, device):
    x = af.ones(2, device=device)
    assert x.__array_namespace__(api_version=af.__array_api_version__) is af
    with pytest.raises(ValueError, match="2024"):
        x.__array_namespace__(api_version="1999.12")
    info = af.__array_namespace_info__()
    with session.as_default():
        assert info.devices() == list(session.devices)
        assert info.default_device() == af.zeros(1).device
    assert list(info.dtypes(kind="complex floating")) == ["complex64", "complex128"]


@pytest.mark.parametrize("length", [4, 600])
def test_a_copy_of_a_broadcast_is_written_one_element_at_a_time(device, length):
    line = af.arange(float(length), device=device)
    for make in (lambda: af.meshgrid(line, line)[0], lambda: af.broadcast_to(line, (length, length)).copy()):
        expected = np.tile(np.arange(float(length)), (length, 1))
        first, second = make(), make()
        first[0, 1] = -1
        second += 1
        assert_same(second, expected + 1)
        expected[0, 1] = -1
        assert_same(first, expected)
        assert_same(line, expected[1])


def test_a_result_of_unknown_shape_is_indexed_and_updated(device):
    x = af.kernel(lambda a: a * 2)(af.ones((3, 4), af.int32, device=device))
    x[..., 1:3][x[:, 0] > 0, -1] = 7
    x += 1
    assert x[-1, ::-1].tolist() == [3, 8, 3, 3]


def test_reshape_with_copy_false_gives_a_view_or_raises(device):
    x = af.arange(12, device=device).reshape(3, 4)
    x[:, ::2].reshape(6, copy=False)[1] = -1
    assert x[0].tolist() == [0, 1, -1, 3]
    assert x[:0].T.reshape(-1, copy=False).shape == (0,)
    unknown = af.kernel(lambda a: a + 1)(x)
    for strided in (x.T, x[:, :3], unknown.T):
        with pytest.raises(InvalidArgumentError, match="copy=False"):
            strided.reshape(-1, copy=False)
    x.reshape(-1, copy=True)[0] = x.T.reshape(-1)[0] = 99
    assert x[0, 0].item() == 0


@pytest.mark.parametrize(
    "call",
    [
        lambda x: (x.ravel("F"), x.flatten("F"), x.reshape(2, 6, order="F"), x.copy("F")),
        lambda x: (x.argsort(kind="stable"), x.argsort(None, stable=True), x.sort(0, "stable") or x),
        lambda x: (x.diagonal(1), x.trace(), x.argpartition(1)[:, 1], x.partition(2) or x[:, 2]),
        lambda x: (x[0].cumsum().clip(0, 0).searchsorted(x[1]), x.put([0, -1], 7) or x),
        lambda x: (
            round(x.max()),
            round(x.max(), 1),
            math.trunc(x.min().astype(float)),
            list(x.tobytes("F")),
        ),
    ],
)
def test_methods_are_those_of_the_array(session, call):
    array = data((3, 4))
    for result, expected in zip(call(af.asarray(array)), call(array), strict=True):
        assert_same(result, expected)


@pytest.mark.parametrize("name", ["sum", "prod", "mean", "var", "std", "cumsum", "cumprod"])
@pytest.mark.parametrize(("source", "target"), [("float32", "float64"), ("uint8", "float32")])
def test_a_reduction_accumulates_as_numpy_does_for_its_out(session, name, source, target):
    array = data((30, 4), source, low=1)
    expected = np.zeros(array.shape if name.startswith("cum") else 4, target)
    out = af.asarray(expected)
    assert getattr(af, name)(af.asarray(array), axis=0, out=out) is out
    assert_same(out, getattr(array, name)(axis=0, out=expected))


def test_complex_expm1_has_the_standards_limits_and_numpys_finite_values(session):
    inf, nan, tiny = np.inf, np.nan, 1e-9 + 1e-9j
    result = af.expm1([inf, complex(-inf, inf), complex(inf, nan), complex(nan, 0), tiny]).numpy()
    np.testing.assert_array_equal(result.real, [inf, -1, inf, nan, np.expm1(tiny).real])
    np.testing.assert_array_equal(result.imag, [0, 0, nan, 0, np.expm1(tiny).imag])


def test_the_floor_division_operator_is_numpys_at_infinities(session):
    x, y = af.asarray([np.inf, 1]), af.asarray([2, -np.inf])
    for result in (x // y, np.floor_divide(x, y)):
        assert_same(result, [np.nan, -1])


def test_ravel_copies_a_strided_vector_in_either_order(device):
    x = af.zeros(6, device=device)
    x[::2].ravel()[0] = x[::2].ravel("F")[1] = 1
    x.reshape(2, 3).T.ravel("F")[5] = 2
    assert x.tolist() == [0, 0, 0, 0, 0, 2]
