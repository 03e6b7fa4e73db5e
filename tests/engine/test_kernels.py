import os
import sys
import threading
import time

import numpy as np
import pytest

import actorflow as af
from actorflow.errors import CancelledError, InvalidArgumentError, UnavailableError
from tests.helpers import SIZES, eventually, run_script


def test_a_kernel_gets_read_only_arrays_and_other_arguments_as_they_are(session):
    @af.kernel
    def inspect(x, nested, *, scale):
        assert type(x) is np.ndarray and not x.flags.writeable and os.getpid() != nested["pid"]
        return x * scale + nested["tensors"][0] + captured

    captured = af.ones(2).sum()
    nested = {"pid": os.getpid(), "tensors": [af.ones(2, device="cpu:1")]}
    assert inspect(af.ones(2), nested, scale=3).tolist() == [6, 6]


@pytest.mark.parametrize("size", SIZES)
def test_each_call_sees_the_values_at_that_call(session, gate, size):
    weights = np.zeros(size)
    total = af.kernel(lambda extra: np.add(weights, extra, out=extra).sum()).on("cpu:0")
    gate.hold("cpu:0")
    first = total(np.ones(size))
    weights += 1
    second = total(np.ones(size))
    gate.open()
    assert (float(first), float(second)) == (size, 2 * size)


def test_several_outputs_and_declared_results(session, gate):
    split = af.kernel(np.modf, outputs=2, shape=(4,), dtype=float)
    fraction, whole = split(gate.hold("cpu:0", value=2.5))
    assert (whole.shape, whole.dtype, whole.ready) == ((4,), np.float64, False)
    gate.open()
    assert (fraction.tolist(), whole.tolist()) == ([0.5] * 4, [2] * 4)
    assert af.kernel(lambda: None, outputs=0)().numpy().size == 0


@pytest.mark.parametrize(
    ("kernel", "cause"),
    [
        (af.kernel(lambda: np.ones(3), shape=2, dtype=float), r"float64\[3\].*float64\[2\]"),
        (af.kernel(lambda: np.ones(3), dtype="f"), "float32"),
        (af.kernel(lambda: None), "outputs=0"),
        (af.kernel(lambda: 2.7, dtype=int), "float64"),
        (af.kernel(lambda: [np.ma.masked_equal([1, 2], 1)]), "mask"),
        (af.kernel(lambda: "text"), "str"),
        (af.kernel(lambda: np.ma.masked_equal([1, 2], 1)), "mask"),
        (lambda: af.kernel(lambda: 1, outputs=2)()[0], "tuple of 2"),
        (lambda: af.kernel(lambda lock: 1)(threading.Lock()), "picklable"),
    ],
)
def test_wrong_kernels_name_the_cause(session, kernel, cause):
    with pytest.raises(InvalidArgumentError, match=cause):
        kernel().numpy()


def test_a_method_can_be_a_kernel(session):
    class Model:
        scale = 3

        @af.kernel
        def predict(self, x):
            return x * self.scale

    assert Model().predict(af.ones(1)).numpy() == 3


@af.kernel
def append(items, x):
    items.append(float(x.sum()))
    return np.array(items)


def test_kernels_use_a_resource_in_the_order_of_submission(session, gate):
    items = session.resource(list, [0.0], device="cpu:1")
    append(items, gate.hold("cpu:0"))
    last = append(items, af.ones(1, device="cpu:1"))
    time.sleep(0.05)
    gate.open()
    assert last.device == items.device and last.tolist() == [0, 4, 1]
    with pytest.raises(InvalidArgumentError, match="resource"):
        append.on("cpu:0")(items, af.ones(1))


def test_a_result_does_not_alias_a_resource(session):
    state = session.resource(np.zeros, 3)
    bump = af.kernel(lambda state: np.add(state, 1, out=state))
    first, second = bump(state), bump(state)
    assert (second.tolist(), first.tolist()) == ([2] * 3, [1] * 3)


def test_the_reaper_frees_a_resource(session, tmp_path):
    class Witness:
        def __del__(self):
            (tmp_path / "freed").touch()

    witness = session.resource(Witness)
    session.wait()
    assert not (tmp_path / "freed").exists()
    del witness
    eventually((tmp_path / "freed").exists)


def test_after_a_restart_resources_are_rebuilt_and_variables_are_unavailable(fresh):
    seed = np.ones(10_000)
    items, variable = fresh.resource(lambda seed: [seed.sum()], seed), af.Variable(1.0)
    seed[:] = 0
    append(items, af.ones(1))
    fresh.devices[0].restart()
    assert append(items, af.ones(2)).tolist() == [10_000, 2]
    for lost in (variable.read(), variable.assign_add(1), variable.read()):
        with pytest.raises(UnavailableError):
            lost.numpy()
    variable.assign(5)
    assert variable.read().numpy() == 5


def test_variable_updates_are_atomic(session):
    variable = af.Variable(np.zeros(3, np.int64), device="cpu:1")
    before = variable.read()

    def work():
        for _ in range(500):
            variable.assign_add(3)
            variable.assign_sub(np.ones(3, np.int64))

    threads = [threading.Thread(target=work) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (before.tolist(), variable.read().tolist()) == ([0] * 3, [4000] * 3)


def test_a_failed_or_cancelled_update_leaves_the_variable(session, gate):
    variable = af.Variable(np.ones(4))
    cancelled = variable.assign_add(gate.hold("cpu:1"))
    failed = variable.assign(af.kernel(lambda: 1 / 0)())
    variable.assign_add(1)
    cancelled.cancel()
    gate.open()
    assert variable.read().tolist() == [2] * 4
    with pytest.raises(CancelledError):
        cancelled.numpy()
    with pytest.raises(ZeroDivisionError):
        failed.numpy()


def test_a_variable_keeps_its_shape_and_dtype(session):
    variable = af.Variable(np.zeros(2, np.int32))
    for wrong in (np.zeros(3, np.int32), np.zeros((1, 2), np.int32), np.zeros(2), 0.5):
        with pytest.raises(InvalidArgumentError, match=r"does not fit|do not broadcast"):
            variable.assign(wrong)
    variable.assign([1, 2])
    variable[0] = 5
    variable += 1
    assert (variable * 2).tolist() == [12, 6] and variable.dtype == np.int32


def test_every_in_place_operator_of_a_variable_is_atomic(session):
    def work(variable):
        for _ in range(500):
            variable.assign_add(1)
            variable *= 1

    variable = af.Variable(0)
    threads = [threading.Thread(target=work, args=(variable,)) for _ in range(4)]
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    finally:
        sys.setswitchinterval(interval)
    assert int(variable) == 2000


def test_a_variable_survives_the_memory_limit():
    with af.EagerSession(memory_limit=20_000):
        variable = af.Variable(np.zeros(1000))
        variable.assign_add(1)
        ballast = af.ones(1000)
        with pytest.raises(MemoryError):
            variable.assign_add(1)
        del ballast
        assert float(variable[0]) == 1


def test_a_kernels_exception_leaves_the_clients_class_alone(session):
    class Refusal(Exception):
        count = 0

    def fail():
        raise Refusal

    failed = af.kernel(fail)()
    Refusal.count = 5
    with pytest.raises(Refusal):
        failed.numpy()
    assert Refusal.count == 5


def test_a_kernel_by_value_keeps_its_submodules_and_shares_its_globals():
    source = """
        import sys, xml.dom.minidom, actorflow as af

        class Unsearchable(str):
            def startswith(self, prefix):
                raise AssertionError("sys.modules was searched")

        calls = 0

        def count():
            global calls
            calls += 1

        def closed_over():
            import email.mime.text
            return lambda: len(email.mime.text.MIMEText("abc").get_payload())

        @af.kernel
        def kernel(inner, depth=2, *, text="<a><b/><b/></a>"):
            count(), count()
            children = [xml.dom.minidom.parseString(each).firstChild.childNodes for each in [text]]
            return [calls, inner(), depth, len(children[0])]

        af.kernel(abs)(1).numpy()
        inner = closed_over()
        sys.modules[Unsearchable("unsearchable")] = sys
        print(kernel(inner).numpy(), kernel(inner).numpy(), calls)
    """
    assert run_script(source) == "[2 3 2 2] [2 3 2 2] 0\n"
