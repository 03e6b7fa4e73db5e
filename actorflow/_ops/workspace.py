"""A thread's working memory, and the recording of kernels that run in it again and again.

A *recordable* kernel makes its views and chooses its blocks in plain Python, but hands everything that
touches its input or result to `do`. That runs it at once, unless a recording is being made. Then it only
notes the call, so that a replay costs the NumPy calls and nothing else. Such a kernel may compute from its
other operands, which are then constants, into memory from `derived`.
"""

from __future__ import annotations

import contextlib
import functools
import math
import threading
import weakref
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias, TypeVar

import numpy as np

from actorflow._ops.spec import Array, DType
from actorflow._ops.threads import spread

T = TypeVar("T")
Calls: TypeAlias = list[Callable[[], object]]

CACHE_LINE = 64

_KEPT_BYTES = 8 << 20
_KEPT_VIEWS = 1024
_BYTE = np.dtype(np.uint8)


def empty(xp: Any, shape: tuple[int, ...], dtype: DType) -> Array:
    """An array that starts on a cache line, where no vector load or store straddles two."""
    if xp is not np:
        return xp.empty(shape, dtype)
    return within(np.empty(math.prod(shape) * dtype.itemsize + CACHE_LINE, _BYTE), shape, dtype)


def within(memory: Array, shape: tuple[int, ...], dtype: DType) -> Array:
    """An array that starts on the first cache line of `memory`."""
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % CACHE_LINE)


@dataclass(eq=False)
class Derived:
    source: Array
    """Kept, so that no other array gets its address."""
    array: Array


@dataclass(slots=True)
class Recording:
    """The calls noted so far, and what the kernels that make them may use."""

    threads: int
    derived: list[Derived] = field(default_factory=list)
    calls: Calls = field(default_factory=list)
    lane: int = 0
    """Calls of different lanes may run at once, so each has its own scratch memory."""
    is_heavy: bool = False
    """It has work that our threads share, or that BLAS would share among its own."""


class Workspace(threading.local):
    """What a thread keeps from one kernel to the next. None of it holds a value in between."""

    def __init__(self) -> None:
        self.memory: dict[tuple[int | None, str], Array] = {}
        self.views: dict[tuple[Any, ...], Array] = {}
        self.large: weakref.WeakValueDictionary[Hashable, Array] = weakref.WeakValueDictionary()
        """Scratch memory that is too large to keep, for as long as a kernel or a recording has it."""
        self.buffers: weakref.WeakValueDictionary[int, Array] = weakref.WeakValueDictionary()
        """For plans' intermediate values. All of this thread's replays share them."""
        self.replays: weakref.WeakKeyDictionary[Any, dict[Hashable, Any]] = weakref.WeakKeyDictionary()


class _Recorder(threading.local):
    recording: Recording | None = None


_workspace = Workspace()
_recorder = _Recorder()
_was_used = False
_derived: weakref.WeakValueDictionary[Hashable, Derived] = weakref.WeakValueDictionary()


def workspace() -> Workspace:
    global _was_used
    _was_used = True
    return _workspace


def trim() -> None:
    """Let go of all threads' workspaces, unless one was used since the last call.

    A kernel that is running keeps the arrays that it has.
    """
    global _workspace, _was_used
    if not _was_used:
        _workspace = Workspace()
    _was_used = False


def scratch(xp: Any, slot: str, shape: tuple[int, ...], dtype: DType) -> Array:
    """An array that is this thread's until it next asks for `slot`. Never return one from a kernel."""
    if xp is not np:
        return xp.empty(shape, dtype)
    space, noted = workspace(), _recorder.recording
    lane = None if noted is None else noted.lane
    view = space.views.get((lane, slot, shape, dtype))
    if view is None:
        if (nbytes := math.prod(shape) * dtype.itemsize) > _KEPT_BYTES:
            key = (lane, slot, nbytes.bit_length())
            memory = space.large.get(key)
            if memory is None:
                memory = space.large[key] = np.empty((1 << key[2]) + CACHE_LINE, _BYTE)
            return within(memory, shape, dtype)
        if (lane, slot) not in space.memory:  # only the pages that get used cost anything
            space.memory[lane, slot] = empty(np, (_KEPT_BYTES,), _BYTE)
        if len(space.views) >= _KEPT_VIEWS:
            space.views.clear()
        view = space.views[lane, slot, shape, dtype] = np.ndarray(shape, dtype, space.memory[lane, slot])
    return view


def derived(
    xp: Any, slot: str, source: Array, shape: tuple[int, ...], dtype: DType, fill: Callable[[Array], object]
) -> Array:
    """An array that `fill` computes from the weights `source`: in scratch memory, or once for all replays."""
    noted = _recorder.recording
    if noted is None:
        fill(array := scratch(xp, slot, shape, dtype))
        return array
    key = (slot, source.ctypes.data, source.shape, source.strides, shape, dtype)
    known = _derived.get(key)
    if known is None:
        fill(array := empty(np, shape, dtype))
        known = _derived[key] = Derived(source, array)
    noted.derived.append(known)
    return known.array


def recording() -> Recording | None:
    return _recorder.recording


@contextlib.contextmanager
def recorded_in(noted: Recording) -> Iterator[None]:
    try:
        _recorder.recording = noted
        yield
    finally:
        _recorder.recording = None


def do(function: Callable[..., object], /, *arguments: Any, **named: Any) -> None:
    """Call `function` for its effect: now, or in each replay."""
    noted = _recorder.recording
    if noted is None:
        function(*arguments, **named)
    else:
        noted.calls.append(functools.partial(function, *arguments, **named))


def assign(target: Array, source: Any) -> None:
    """`target[...] = source`, through `do`."""
    do(target.__setitem__, ..., source)


def run_blocks(function: Callable[[T], object], blocks: Sequence[T], threads: int) -> None:
    """Call `function` on each block, on up to that many threads."""
    noted, threads = _recorder.recording, min(threads, len(blocks))
    if threads < 2:
        for block in blocks:
            function(block)
    elif noted is None:
        spread(lambda index: function(blocks[index]), len(blocks))
    else:
        lanes: list[Calls] = [[] for _ in range(threads)]
        for index, block in enumerate(blocks):
            lane = index * threads // len(blocks)
            _recorder.recording = Recording(1, noted.derived, lanes[lane], lane)
            function(block)
        _recorder.recording, noted.is_heavy = noted, True
        do(spread, functools.partial(_run_lane, lanes), threads)


def _run_lane(lanes: Sequence[Calls], index: int) -> None:
    for call in lanes[index]:
        call()
