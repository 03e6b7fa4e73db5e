import os
import threading

import pytest

from actorflow._ops import threads


@pytest.fixture(autouse=True)
def two_threads(monkeypatch):
    monkeypatch.setattr(threads, "_count", 2)


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
def test_a_helper_keeps_off_one_core_and_the_caller_is_left_free():
    allowed, meeting, cores = os.sched_getaffinity(0), threading.Barrier(2, timeout=10), []

    def note(_):
        meeting.wait()
        cores.append(len(os.sched_getaffinity(0)))

    threads.spread(note, 2)
    assert sorted(cores) == [len(allowed) - 1, len(allowed)]


@pytest.mark.parametrize("on_caller", [False, True])
def test_an_error_arrives_only_when_no_call_is_running(on_caller):
    caller, meeting, ended = threading.get_ident(), threading.Barrier(2, timeout=10), []

    def work(_):
        meeting.wait()
        if (threading.get_ident() == caller) == on_caller:
            raise KeyError("the first")
        threading.Event().wait(0.02)
        ended.append(True)

    with pytest.raises(KeyError, match="the first"):
        threads.spread(work, 2)
    assert ended == [True]
