"""What goes in and comes out: arrays, exceptions, output and code."""

import contextlib
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import actorflow as af
from actorflow import errors
from tests.hazards.clients import Client, asynchronous_client, elsewhere, held
from tests.hazards.kinds import quickly
from tests.helpers import SIZES, eventually


def test_inputs_and_results_are_the_callers_own(client):
    for function, expected in ((lambda x: x, 1), (lambda x: x * 2, 2)):
        prepared = client.prepare(function, np.float32)
        for size in SIZES:
            array = np.ones(size, "f")
            first, second = client.call(prepared, array), client.call(prepared, array)
            first[:] = 9
            assert (array == 1).all()
            array[:] = 7
            client.call(prepared, array)
            assert (second == expected).all() and (first == 9).all()


@quickly("eager-remote-trio", "graph-local-blocking")
def test_neither_an_input_to_a_busy_device_nor_a_fetched_array_is_the_tensor(arguments, gate):
    with contextlib.closing(asynchronous_client(*arguments)) as client, ThreadPoolExecutor() as threads:
        busy, tensors = threads.submit(client.compute, held(gate), 1.0), []
        try:
            eventually(gate.has_run, 60)
            for size in SIZES:
                array = np.ones(size, "f")
                tensors.append(client.keep(array))
                array[:] = 7
        finally:
            gate.open()
        for fetched in client.read(tensors):
            assert (fetched == 1).all()
            fetched[:] = 9
        assert all((fetched == 1).all() for fetched in client.read(tensors)) and busy.result() == 1


@pytest.mark.parametrize("ending", ["close", "restart"])
def test_a_slice_of_a_result_outlives_everything(arguments, ending):
    with contextlib.closing(Client(*arguments)) as client:
        triple = client.prepare(lambda x: x * 3, np.float32)
        kept = [client.call(triple, np.ones(size, "f"))[5:] for size in SIZES]
        if ending == "restart":
            client.session.devices[0].restart()
        for size in SIZES:
            client.call(triple, np.zeros(size, "f"))
    assert all((array == 3).all() for array in kept)


@pytest.mark.parametrize("size", [6, 60_000, 1_200_000])
def test_odd_arrays_are_exact(client, size):
    base = np.arange(size)
    unaligned = np.frombuffer(b"." + base.tobytes(), base.dtype, offset=1)
    layouts = [
        base.astype(">i4"),
        base.reshape(2, 3, -1).T,
        base.reshape(2, 3, -1).transpose(2, 0, 1),
        base[::-2],
        np.broadcast_to(base, (2, size)),
        unaligned,
    ]
    dtypes = "?bBhHiIlLefdFD" if size < 100 else "?BhD"
    dtypes += "" if client.graph else "gG"  # a GraphDef has no long double
    for array in [*layouts, *(base.astype(dtype) for dtype in dtypes), base[:0], base[0]]:
        dtype = array.dtype.newbyteorder("=")
        fetched = client.compute(lambda x: x.copy(), array, dtype)
        assert fetched.dtype == dtype and np.array_equal(fetched, array)


def test_other_inputs_are_refused_at_submission(client):
    masked, double = np.ma.masked_equal([1, 2], 1), client.prepare(lambda x: x * 2, int)
    for value in (
        np.array(["a"]),
        np.array([None]),
        np.zeros(1, "M8[s]"),
        np.zeros(1, "i,f"),
        masked,
        [masked],
    ):
        with pytest.raises(errors.InvalidArgumentError):
            client.call(double, value)


def test_odd_exceptions_arrive(client):
    class NeedsArguments(Exception):
        def __init__(self, row, column):
            super().__init__(f"bad cell {row},{column}")
            self.lock = threading.Lock()
            self.row = row

    def fail(x):
        raise NeedsArguments(1, 2)

    with pytest.raises(NeedsArguments, match="bad cell 1,2") as caught:
        client.compute(lambda x: elsewhere(af.kernel(fail)(x)), 1.0)
    assert caught.value.row == 1 and "raise NeedsArguments(1, 2)" in "".join(caught.value.__notes__)


def test_an_exception_that_cannot_describe_itself_arrives(client):
    class Mute(Exception):
        def __str__(self):
            raise RuntimeError

        def __reduce__(self):
            sys.exit()

    def fail(x):
        raise Mute

    with pytest.raises(Exception) as caught:
        client.compute(af.kernel(fail), 1.0)
    assert "Mute" in "".join(caught.value.__notes__)


def test_prints_and_warnings_reach_the_client(client, capsys):
    def noisy(x):
        print("from the device")
        warnings.warn("careful", FutureWarning, stacklevel=1)
        return x

    with pytest.warns(FutureWarning, match="careful"):
        client.compute(af.kernel(noisy), 1.0)
    assert capsys.readouterr().out == "from the device\n"


def test_a_warning_that_cannot_be_pickled_arrives(session):
    def noisy():
        warnings.warn("careful", type("Odd", (Warning,), {"lock": threading.Lock()}), stacklevel=1)
        return 1

    with pytest.warns(UserWarning, match="careful"):
        assert af.kernel(noisy)().numpy() == 1


def test_a_kernel_that_is_redefined_or_whose_captures_change_is_new(client):
    weights = np.zeros(2)
    for step in range(3):
        weights += 1
        function = eval(f"lambda x: x * {step} + weights", {"weights": weights})
        assert client.compute(af.kernel(function), 10.0).tolist() == [11 * step + 1] * 2
