import os
import signal
import subprocess
import sys
import time

import pytest

from tests.helpers import run_script, start_script


@pytest.mark.parametrize(
    "work",
    ["x = x + 1", "x = x + 1; x.numpy()", "x = nap(x + 1); x.numpy()", "(old * 7).to_device('cpu:1')"],
)
def test_each_ctrl_c_is_one_keyboard_interrupt_and_harms_nothing(work):
    source = f"""
        import os, random, signal, time, warnings, actorflow as af
        warnings.simplefilter("ignore", ResourceWarning)  # a socket may be opened just as a signal comes
        signal.signal(signal.SIGALRM, lambda *_: os.killpg(0, signal.SIGINT))
        nap = af.kernel(lambda x: time.sleep(0.0005) or x, shape=2, dtype=float)
        with af.EagerSession(asynchronous=True, devices=["cpu:0", "cpu:1"]) as session:
            session.start()
            old = af.ones(2)
            nap(old).numpy()
            random.seed(1)
            for _ in range(150):
                x = old
                try:
                    signal.setitimer(signal.ITIMER_REAL, random.uniform(0.0001, 0.002))
                    while True:
                        {work}
                except KeyboardInterrupt:
                    pass
                first, second = x.numpy(timeout=20)
                assert first == second and (old + 1).to_device('cpu:1').numpy(timeout=20)[0] == 2
            print("done")
    """
    assert run_script(source, start_new_session=True) == "done\n"


def test_a_forked_child_gets_a_clear_error_and_may_open_its_own_session():
    output = run_script("""
        import os, sys, time, warnings, actorflow as af
        warnings.simplefilter("ignore", DeprecationWarning)
        with af.EagerSession() as session:
            x, inherited = af.ones(2), af.full(1 << 20, 3.0).numpy()
            reader, writer = os.pipe()
            if not os.fork():
                for use in (x.numpy, lambda: x + 1):
                    try:
                        use()
                    except af.errors.FailedPreconditionError as error:
                        print("forked" in str(error))
                os.read(reader, 1)
                print(af.ones(1).numpy()[0], inherited.min(), flush=True)
                sys.exit()
            del inherited
            overwrite = [af.zeros(1 << 20) + 1 for _ in range(3)]
            os.write(writer, b".")
            os.wait()
            print((x + 1).numpy()[0])
    """)
    assert output.split() == ["True", "True", "1.0", "3.0", "2.0"]


@pytest.mark.parametrize("how", ["script", "-c", "stdin"])
def test_no_main_guard_is_needed(tmp_path, how):
    (tmp_path / "workers.py").write_text("def double(x): return 2 * x")
    source = (
        "import actorflow as af, workers\nprint(af.kernel(lambda x: workers.double(x))(af.ones(1)).numpy())"
    )
    (tmp_path / "script.py").write_text(source)
    arguments = {"script": ["script.py"], "-c": ["-c", source], "stdin": ["-"]}[how]
    done = subprocess.run(
        [sys.executable, *arguments], cwd=tmp_path, input=source, capture_output=True, text=True
    )
    assert (done.stdout, done.stderr) == ("[2.]\n", "")


def test_exit_finishes_queued_work_unless_an_exception_caused_it(tmp_path):
    source = """
        import pathlib, sys, time, actorflow as af
        session = af.EagerSession(asynchronous=True)
        path, seconds = pathlib.Path(sys.argv[1]), float(sys.argv[2])
        af.kernel(lambda: time.sleep(seconds) or path.touch(), outputs=0).on(session.devices[0])()
        assert seconds < 1
    """
    run_script(source, tmp_path / "finished", 0.1)
    with start_script(source, tmp_path / "dropped", 50) as process:
        process.communicate(timeout=30)
    assert os.listdir(tmp_path) == ["finished"]


def test_importing_is_light():
    source = "import sys, actorflow as af; af.ones(1); print(*sys.modules)"
    assert not {"trio", "asyncio", "cloudpickle", "google.protobuf", "logging"} & set(
        run_script(source).split()
    )


def test_an_actor_ignores_an_interrupt_of_its_own(fresh):
    x = fresh.asarray(1)
    x.numpy()
    os.kill(fresh.devices[0].pid, signal.SIGINT)
    time.sleep(0.05)
    assert x.numpy() == 1
