import contextlib
import os
import socket

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from actorflow._wire.arena import Arena, Heap
from actorflow._wire.channel import Channel


def test_frames_arrive_whole_and_in_order_however_they_are_cut():
    left, right = socket.socketpair()
    with left, right:
        sender, receiver = Channel(left), Channel(right)
        messages = [(1, b"x" * size) for size in (0, 1, 65_519, 65_536, 1_000_000, 3)]
        for message in messages:
            sender.send(message)
        while sender.unsent:
            receiver.pull()
            sender.push()
        receiver.pull()
        assert list(receiver.inbox) == messages and not receiver.ended
        left.close()
        receiver.pull()
        assert receiver.ended


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.integers(-8, 30_000) | st.integers(-8, 0), max_size=60))
def test_live_arrays_never_overlap_and_freed_space_merges(actions):
    heap, arrays = Heap(Arena.create(), upper=False), []
    for step, action in enumerate(actions):
        if action > 0:
            arrays.append((step, heap.empty(np.dtype("B"), (action,))))
            arrays[-1][1][:] = step
        elif action == 0:
            heap.trim()
        elif arrays:
            del arrays[action % len(arrays)]
        assert all((array == mark).all() for mark, array in arrays)
    arrays.clear()
    assert heap.arena.offset_of(heap.empty(np.dtype("B"), (2_000_000,))) == 0


def test_a_busy_heap_keeps_its_pages_for_a_while_and_an_idle_one_does_not():
    def backed_after(*periods):
        for nbytes in periods:
            if nbytes:
                heap.empty(np.dtype(np.uint8), (nbytes,))
            heap.trim()
        return os.fstat(heap.arena.fileno()).st_blocks * 512 >> 20

    heap = Heap(Arena.create(), upper=False)
    assert backed_after(8 << 20, 1 << 20, 1 << 20) == 8
    assert backed_after(*[1 << 20] * 8) == 1
    assert backed_after(8 << 20, 0) == 0


def test_an_interrupted_allocation_gives_its_range_back(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    heap = Heap(Arena.create(), upper=False)
    with monkeypatch.context() as patch, contextlib.suppress(KeyboardInterrupt):
        patch.setattr(heap.arena, "advise", interrupt)
        heap.empty(np.dtype(np.uint8), (1 << 20,))
    assert heap.arena.offset_of(heap.empty(np.dtype(np.uint8), (1 << 20,))) == 0
