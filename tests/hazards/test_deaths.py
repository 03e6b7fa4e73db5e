"""Kernels that end badly, and actors that die or stop."""

import contextlib
import ctypes
import os
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import actorflow as af
from actorflow import errors
from tests.hazards.clients import Client, elsewhere
from tests.hazards.kinds import EVERY, arguments_of
from tests.helpers import SOAK_SECONDS, eventually, soak_only


def test_a_kernel_that_exits_fails_only_itself(client):
    client.session.start()
    pid = client.session.devices[0].pid
    with pytest.raises(errors.UnknownError, match="SystemExit: 3"):
        client.compute(af.kernel(lambda x: sys.exit(3)), 1.0)
    assert client.compute(lambda x: x + 1, 1.0) == 2 and client.session.devices[0].pid == pid


def test_a_kernel_that_crashes_is_survived(arguments):
    with contextlib.closing(Client(*arguments)) as client:
        for crash, cause in (
            (lambda x: os.kill(os.getpid(), signal.SIGSEGV), "SIGSEGV"),
            (lambda x: os._exit(7), "status 7"),
        ):
            with pytest.raises(errors.UnavailableError, match=rf"(?i)cpu:0.*{cause}"):
                client.compute(af.kernel(crash), 1.0)
        assert client.compute(lambda x: x + 1, 1.0) == 2


def test_a_kernel_may_use_actorflow_itself(arguments):
    def nested(x):
        with af.EagerSession() as inner:
            return inner.asarray(x).numpy() + af.EagerSession.get_default().asarray(x) * 2

    with contextlib.closing(Client(*arguments)) as client:
        assert client.compute(af.kernel(lambda x: nested(x).numpy()), 1.0) == 3


def test_deaths_during_transfers_give_no_wrong_value(arguments):
    array = np.arange(1 << 19, dtype=float)
    with contextlib.closing(Client(*arguments)) as client:
        cross = client.prepare(lambda x: elsewhere(x * 2))
        for round_ in range(100 if SOAK_SECONDS else 2):
            assert np.array_equal(client.call(cross, array), array * 2 + 1)
            victim = client.session.devices[round_ % 2]
            pid, bystander = victim.pid, client.keep(round_, f"cpu:{1 - round_ % 2}")
            assert client.read([bystander]) == [round_]
            killer = threading.Timer(round_ % 20 * 0.001, os.kill, (pid, signal.SIGKILL))
            killer.start()
            while victim.pid == pid:
                try:
                    assert np.array_equal(client.call(cross, array), array * 2 + 1)
                except errors.UnavailableError as error:
                    assert f"cpu:{round_ % 2}" in str(error).lower() and "SIGKILL" in str(error)
            killer.join()
            assert client.read([bystander]) == [round_]


@pytest.mark.parametrize("is_stopped", [False, True])
def test_nothing_starts_after_a_timeout(arguments, gate, is_stopped):
    folder = str(gate.folder)

    def slow(x, step):
        open(f"{folder}/{step}", "w").close()
        time.sleep(50)
        return x

    def chain(x):
        for step in range(100):
            x = af.kernel(slow, shape=(), dtype=float)(x, step)
        return x

    config = af.ConfigProto(operation_timeout_in_ms=100)
    with contextlib.closing(Client(*arguments, config=config)) as client:
        client.session.start()
        pid = client.session.devices[0].pid
        os.kill(pid, signal.SIGSTOP if is_stopped else signal.SIGCONT)
        began = time.monotonic()
        try:
            with pytest.raises(errors.DeadlineExceededError):
                client.compute(chain, 1.0)
            assert time.monotonic() - began < (1 if SOAK_SECONDS else 10)
        finally:
            os.kill(pid, signal.SIGCONT)
        eventually(lambda: not client.session.statistics().queued_ops, 30)
    assert set(os.listdir(folder)) <= {"0"}


@soak_only
def test_a_kernel_that_holds_the_gil_for_a_minute_is_not_dead(places):
    hold = af.kernel(lambda x: ctypes.PyDLL(None).sleep(61) + x)

    def compute(name):
        with contextlib.closing(Client(*arguments_of(name, places), timeout=10)) as client:
            return client.compute(hold, 1.0)

    with ThreadPoolExecutor(len(EVERY)) as threads:
        assert list(threads.map(compute, EVERY)) == [1] * len(EVERY)
