"""Every way for a session to end."""

import contextlib
import gc
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import anyio
import pytest

import actorflow as af
from actorflow import errors
from tests.cluster.workers import ROOT
from tests.hazards.clients import Client, held
from tests.hazards.kinds import AWAITED, quickly
from tests.helpers import eventually, is_gone, run_script


def test_two_threads_close_while_a_third_waits(arguments, gate):
    client = Client(*arguments)
    with ThreadPoolExecutor(3) as threads:
        result = threads.submit(client.compute, held(gate), 5.0)
        eventually(gate.has_run, 60)
        pid = client.session.devices[0].pid
        closers = [threads.submit(client.close) for _ in range(2)]
        time.sleep(0.05)
        assert not any(closer.done() for closer in closers)
        gate.open()
        assert [closer.result() for closer in closers] == [None, None]
        with (
            contextlib.suppress(errors.FailedPreconditionError)
            if not client.graph
            else contextlib.nullcontext()
        ):
            assert result.result() == 5  # an op that is synchronous may end before its value is asked for
    eventually(lambda: is_gone(pid))
    with pytest.raises(errors.FailedPreconditionError, match="closed"):
        client.compute(lambda x: x + 1, 1.0)


@quickly(
    "eager-local-trio", "graph-local-asyncio", "eager-remote-asyncio", "graph-remote-trio", among=AWAITED
)
@pytest.mark.parametrize("ending", ["aclose", "close", "exception"])
def test_closing_during_an_await_ends_it(arguments, gate, ending):
    client, outcomes = Client(*arguments), []

    async def wait():
        try:
            outcomes.append(await client.prepare(held(gate)).run_async(5.0))
        except errors.CancelledError:
            outcomes.append("cancelled")

    async def main():
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(wait)
            while not gate.has_run():
                await anyio.sleep(0.005)
            if ending == "exception":
                with contextlib.suppress(KeyError):
                    async with client.session:
                        raise KeyError
            else:
                threading.Timer(0.05, gate.open).start()
                client.session.close() if ending == "close" else await client.session.aclose()

    anyio.run(main, backend=client.style)
    assert outcomes == ["cancelled" if ending == "exception" else 5]


def test_a_session_that_is_never_closed_ends_when_it_is_collected(arguments):
    client = Client(*arguments)
    assert client.compute(lambda x: x + 1, 1.0) == 2
    pid = client.session.devices[0].pid
    del client
    eventually(lambda: gc.collect() is None or is_gone(pid))


def test_the_interpreter_exits_while_a_thread_computes(arguments):
    source = """
        import contextlib, sys, threading, actorflow as af
        from tests.hazards.clients import Client, elsewhere
        client, began = Client(*sys.argv[1:]), threading.Event()
        client.style, cross = "blocking", client.prepare(elsewhere)
        def work():
            with contextlib.suppress(af.errors.FailedPreconditionError):
                while client.call(cross, 1.0) == 2:
                    began.set()
        threading.Thread(target=work, daemon=True).start()
        began.wait()
        print(*(device.pid for device in client.session.devices))
    """
    pids = run_script(source, *arguments, cwd=ROOT).split()
    eventually(lambda: all(is_gone(int(pid)) for pid in pids))


def test_a_kernels_thread_does_not_hold_up_closing():
    with af.EagerSession() as session:
        af.kernel(lambda: threading.Thread(target=time.sleep, args=(1000,)).start(), outputs=0)()
        pid = session.devices[0].pid
    assert is_gone(pid)


@pytest.mark.parametrize("place", ["local", "remote"])
def test_the_last_words_of_kernels_and_resources_are_heard(places, place, gate, capsys):
    class Talker:
        def __del__(self):
            print("freed")

    def talk(hold):
        try:
            hold(1)
        finally:
            print("interrupted")

    with (
        contextlib.suppress(KeyError),
        Client("eager", "blocking", *places[place], asynchronous=True).session,
    ):
        af.kernel(talk)(held(gate).__wrapped__)
        eventually(gate.has_run, 60)
        raise KeyError
    with Client("eager", "blocking", *places[place]).session as session:
        kept = session.resource(Talker)
    assert capsys.readouterr().out == "interrupted\nfreed\n" and kept
