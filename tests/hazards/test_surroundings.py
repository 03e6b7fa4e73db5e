"""What happens to the client's process, and the places that it may find itself in."""

import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import psutil
import pytest

from tests.cluster.workers import ROOT
from tests.hazards.kinds import quickly, with_own_worker
from tests.helpers import MIB, SOAK_SECONDS, eventually, first_line, is_gone, run_script, start_script

PRELUDE = """
import os, sys, threading, time, warnings, numpy as np, actorflow as af
from tests.hazards.clients import Client, elsewhere
client = Client(*sys.argv[1:])
"""


def program(source):
    return PRELUDE + textwrap.dedent(source)


def test_actors_die_with_their_client_even_inside_c(arguments):
    source = """
        thread = threading.Thread(target=client.session.start)
        thread.start()
        thread.join()
        pid = client.session.devices[0].pid
        client.compute(elsewhere, 1.0)
        assert client.session.devices[0].pid == pid  # the actor has outlived the thread that started it
        client.compute(af.kernel(lambda x: print(pid) or time.sleep(0.1) or sum(range(10**12))), 1.0)
    """
    with start_script(
        program(source), *arguments, cwd=ROOT, env=os.environ | {"PYTHONUNBUFFERED": "1"}
    ) as client:
        try:
            actor = psutil.Process(int(first_line(client)))
            spent = actor.cpu_times().user
            eventually(lambda: actor.cpu_times().user > spent + 0.05, 30)
        finally:
            client.kill()
    eventually(lambda: is_gone(actor.pid), seconds=2 if SOAK_SECONDS else 10)


def test_ctrl_c_during_a_wait_is_one_keyboard_interrupt(arguments):
    source = """
        import signal
        pid, old = os.getpid(), [client.keep(5.0)]
        client.read(old)
        interrupt = client.prepare(af.kernel(lambda x: os.killpg(pid, signal.SIGINT) or time.sleep(100)))
        for _ in range(3):
            try:
                client.call(interrupt, 1.0)
            except KeyboardInterrupt:
                print(client.compute(lambda x: elsewhere(x + 1), 1.0), *client.read(old))
    """
    assert run_script(program(source), *arguments, cwd=ROOT, start_new_session=True) == "3.0 5.0\n" * 3


@quickly("graph-local-blocking", "eager-remote-trio")
def test_ctrl_c_at_any_point_of_a_call_is_one_keyboard_interrupt(arguments):
    source = f"""
        import itertools, random, signal
        warnings.simplefilter("ignore", ResourceWarning)  # a socket may be opened just as a signal comes
        warnings.filterwarnings("ignore", "coroutine .* was never awaited")  # or a coroutine made
        signal.signal(signal.SIGALRM, lambda *_: os.killpg(0, signal.SIGINT))
        cross, old = client.prepare(lambda x: elsewhere(x * 2)), [client.keep(5.0)]
        arrays = [np.ones(size) for size in (4, 10_000, 300_000)]
        random.seed(1)

        def inputs():
            signal.setitimer(signal.ITIMER_REAL, random.uniform(0.0001, 0.01))
            yield from itertools.cycle(arrays)

        def blocking():
            for array in inputs():
                assert cross(array)[-1] == 3

        async def awaited():
            for array in inputs():
                assert (await cross.run_async(array))[-1] == 3

        for _ in range({200 if SOAK_SECONDS else 15}):
            assert client.read(old) == [5] and all((client.call(cross, x) == 3).all() for x in arrays)
            try:
                client.either(blocking, awaited)
            except KeyboardInterrupt:
                pass
        print(*client.read(old))
    """
    assert run_script(program(source), *arguments, cwd=ROOT, start_new_session=True) == "5.0\n"


@pytest.mark.parametrize("kind", ["eager", "graph"])
def test_a_signal_handler_that_uses_the_session_succeeds_or_is_refused(kind):
    source = """
        import contextlib, signal
        double, triple = client.prepare(lambda x: x * 2), client.prepare(lambda x: x * 3)
        nap, results = client.prepare(af.kernel(lambda x: time.sleep(0.001) or x)), []
        def handle(*_):
            client.session.statistics()
            with contextlib.suppress(af.errors.FailedPreconditionError):
                results.append(int(triple(1.0)))
            signal.setitimer(signal.ITIMER_REAL, 0.0007)
        double(1.0), triple(1.0), nap(1.0)
        signal.signal(signal.SIGALRM, handle)
        handle()
        for number in range(1500):
            assert double(number) == 2 * number and (number % 20 or nap(number) == number)
        signal.signal(signal.SIGALRM, signal.SIG_IGN)
        print(set(results))
    """
    assert run_script(program(source), kind, "blocking", cwd=ROOT) == "{3}\n"


def test_a_forked_child_is_refused_clearly_and_harms_nothing(arguments):
    source = """
        warnings.simplefilter("ignore", DeprecationWarning)
        double = client.prepare(lambda x: x * 2)
        client.call(double, 1.0)
        if not os.fork():
            try:
                client.call(double, 1.0)
            except af.errors.FailedPreconditionError as error:
                print("forked" in str(error))
            client.close()
            print(Client(*sys.argv[1:]).compute(lambda x: x + 2, 1.0))
            sys.exit()
        print(os.wait()[1], client.call(double, 2.0))
    """
    assert run_script(program(source), *arguments, cwd=ROOT).split() == ["True", "3.0", "0", "4.0"]


def test_many_tensors_and_arrays_need_few_descriptors(arguments):
    source = f"""
        import resource
        client.session.start()
        for pid in (0, client.session.devices[0].pid):
            resource.prlimit(pid, resource.RLIMIT_NOFILE, (64, 64))
        sizes = [4] * {10_000 if SOAK_SECONDS else 100} + [10_000] * 100
        sizes += [{1_100_000 if SOAK_SECONDS else 140_000}] * 70
        tensors = [client.keep(np.full(size, i)) for i, size in enumerate(sizes)]
        arrays = client.read(tensors)
        client.close()
        print(all(array[-1] == i for i, array in enumerate(arrays)))
    """
    assert run_script(program(source), *arguments, cwd=ROOT) == "True\n"


def test_running_out_of_descriptors_is_an_error_that_passes():
    source = """
        import contextlib, os, resource, actorflow as af
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
        nap = af.kernel(lambda x: __import__("time").sleep(0.01) or x)
        with af.EagerSession():
            nap(af.ones(1))
        session, hoard = af.EagerSession(devices=["cpu:0", "cpu:1"]), []
        while True:
            with contextlib.suppress(OSError):
                while not hoard or hoard[-1] is not None:
                    hoard.append(os.dup(0))
            try:
                print(nap(session.asarray(1).to_device("cpu:1")).numpy())
                break
            except (af.errors.UnavailableError, af.errors.ResourceExhaustedError):
                hoard = [descriptor for descriptor in hoard if descriptor is not None]
                os.close(hoard.pop())
                hoard.append(None)
    """
    assert run_script(source) == "1\n"


def test_a_daemons_habits_do_no_harm(tmp_path):
    source = """
        import os, pathlib, signal, sys, time, actorflow as af
        report, folder = os.dup(1), pathlib.Path(sys.argv[1])
        os.closerange(0, 3)
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        (folder / "gone").mkdir()
        os.chdir(folder / "gone")
        (folder / "gone").rmdir()
        with af.EagerSession(asynchronous=True):
            x = af.ones(1)
            stuck = af.kernel(lambda: (os.write(1, bytes(9)), (folder / "began").touch(), time.sleep(99)))()
            while not (folder / "began").exists():
                time.sleep(0.005)
            os.write(1, bytes(99))
            assert stuck.cancel() and (x + 1).numpy(timeout=30) == 2
            os.kill(x.device.pid, signal.SIGKILL)
            try:
                x.numpy()
            except af.errors.UnavailableError as error:
                os.write(report, str(error).encode())
    """
    assert ") ended, and its tensors are gone" in run_script(source, tmp_path)


def with_mounts(mounts):
    """The prefix of a command that sees a tmpfs of some size on each folder of `mounts`."""
    script = "".join(f"mount -t tmpfs -o size={size} none {folder} && " for folder, size in mounts.items())
    as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
    prefix = ["unshare", *as_root, "--mount", "sh", "-c", script + 'exec "$@"', "sh"]
    try:
        subprocess.run([*prefix, "true"], check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("this machine does not allow mount namespaces, or lacks `unshare`")
    return prefix


@quickly("eager-local-blocking", "graph-local-asyncio")
def test_a_small_dev_shm_does_not_matter(arguments, tmp_path):
    size = (64 if SOAK_SECONDS else 4) * MIB
    source = f"print(client.compute(elsewhere, np.ones({size})).sum(), os.listdir('/dev/shm'))"
    prefix = with_mounts({"/dev/shm": size})
    with with_own_worker(arguments, tmp_path, prefix) as (arguments, _):
        assert run_script(program(source), *arguments, cwd=ROOT, prefix=prefix) == f"{2.0 * size} []\n"


def test_a_full_disk_leaves_the_old_checkpoint(tmp_path):
    source = """
        import errno, os, numpy as np, actorflow as af
        os.chdir(__import__("sys").argv[1])
        graph = af.Graph()
        weights = graph.variable(np.ones(80_000), name="weights")
        with af.Session(graph) as session:
            session.save_variables("state.npz")
            session.run(weights.assign_add(1))
            try:
                session.save_variables("state.npz")
            except OSError as error:
                print(error.errno == errno.ENOSPC, session.run(weights).max())
            session.restore_variables("state.npz")
            print(session.run(weights).max(), *os.listdir())
    """
    output = run_script(source, tmp_path, prefix=with_mounts({tmp_path: MIB}))
    assert output.split() == ["True", "2.0", "1.0", "state.npz"]


@quickly("graph-local-blocking", "eager-remote-trio")
def test_killing_every_process_leaves_no_segment_or_file(arguments, tmp_path):
    source = f"""
        tensor = client.keep(np.ones({(128 if SOAK_SECONDS else 1) * MIB}))
        arrays = client.read([elsewhere(tensor)])
        print(*(device.pid for device in client.session.devices), flush=True)
        time.sleep(100)
    """
    (temporary := tmp_path / "temporary").mkdir()
    prefix = ["env", f"TMPDIR={temporary}"]
    with (
        with_own_worker(arguments, tmp_path, prefix) as (arguments, workers),
        start_script(program(source), *arguments, cwd=ROOT, prefix=prefix) as client,
    ):
        try:
            pids = [
                client.pid,
                *(worker.process.pid for worker in workers),
                *map(int, first_line(client).split()),
            ]
            lines = [line for pid in pids for line in Path(f"/proc/{pid}/maps").read_text().splitlines()]
            for number in (signal.SIGSTOP, signal.SIGKILL):  # so that none can tidy up after another
                for pid in pids[::-1]:
                    os.kill(pid, number)
        finally:
            client.kill()
    eventually(lambda: all(map(is_gone, pids)))
    # Memory with no name goes with the last process that has it.
    shared = {line.split(maxsplit=5)[-1] for line in lines if line.split()[1] == "rw-s"}
    assert shared == {"/memfd:actorflow (deleted)"} and not os.listdir(temporary)


def test_a_notebook_blocks_awaits_and_shows_what_kernels_say(tmp_path, monkeypatch, places):
    manager = pytest.importorskip("jupyter_client.manager")
    for name in ("IPYTHONDIR", "JUPYTER_RUNTIME_DIR", "JUPYTER_DATA_DIR"):
        monkeypatch.setenv(name, str(tmp_path))
    kernel = manager.KernelManager(transport="ipc", ip=str(tmp_path / "k"))
    kernel.start_kernel(cwd=str(ROOT))
    notebook = kernel.blocking_client()

    def cell(source):
        messages = []
        reply = notebook.execute_interactive(source, output_hook=messages.append, timeout=60)["content"]
        assert reply["status"] == "ok", reply
        return "".join(message["content"].get("text", "") for message in messages)

    try:
        notebook.start_channels()
        notebook.wait_for_ready(timeout=60)
        cell("import warnings, actorflow as af\nfrom tests.hazards.clients import Client")
        cell("noisy = af.kernel(lambda x, text: print('said', text) or warnings.warn('warned ' + text) or x)")
        for kind in ("eager", "graph"):
            for place, where in places.items():
                cell(f"client = Client({kind!r}, 'blocking', *{where!r})")
                for call in ("prepared(2.0)", "await prepared.run_async(2.0)"):
                    text = f"{kind} {place} {call}"
                    cell(f"prepared = client.prepare(lambda x: noisy(x, {text!r}) * 21)")
                    shown = cell(f"print({call})")
                    assert all(part in shown for part in (f"said {text}", f"warned {text}", "42.0")), shown
                cell("client.close()")
    finally:
        notebook.stop_channels()
        kernel.shutdown_kernel(now=True)


@quickly("graph-local-blocking", "eager-remote-asyncio")
@pytest.mark.parametrize("how", ["console script", *(["script", "-c", "stdin"] if SOAK_SECONDS else [])])
def test_a_program_with_no_main_guard_runs_once(arguments, tmp_path, how):
    source = program("print(client.compute(af.kernel(lambda x: x + 1), 1.0))\ndef main(): pass")
    (tmp_path / "tool.py").write_text(source)
    (tmp_path / "tool").write_text("import sys\nfrom tool import main\nsys.exit(main())")
    start = {"console script": ["tool"], "script": ["tool.py"], "-c": ["-c", source], "stdin": ["-"]}[how]
    done = subprocess.run(
        [sys.executable, *start, *arguments],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": ROOT},
        input=source,
        capture_output=True,
        text=True,
    )
    assert (done.stdout, done.stderr) == ("2.0\n", "")
