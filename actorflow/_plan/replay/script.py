"""Statements recorded once as NumPy calls on buffers that stay in place, and replayed in each run.

Inputs are copied in and outputs out. So no buffer holds a value between runs, each thread has recordings
of its own, and any of them may be dropped while it is not running.
"""

from __future__ import annotations

import bisect
import math
import operator
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from actorflow._invalid import as_ours
from actorflow._ops import products
from actorflow._ops.manipulation import PERMUTE_DIMS
from actorflow._ops.nn.convolution import CONV, DEPTHWISE_CONV
from actorflow._ops.nn.layers import BIAS, DENSE
from actorflow._ops.nn.pooling import AVG_POOL, MAX_POOL
from actorflow._ops.nn.transposed import CONV_TRANSPOSE
from actorflow._ops.plan import GROUP
from actorflow._ops.spec import NUMERIC_KINDS, AnySpec, Array, Spec, spec_of
from actorflow._ops.threads import thread_count, without_blas_threads
from actorflow._ops.workspace import (
    CACHE_LINE,
    Recording,
    assign,
    derived,
    do,
    recorded_in,
    within,
    workspace,
)
from actorflow._plan.program import Constant, Statement, Step, Value, is_concrete
from actorflow._plan.replay.region import Region, varying

RECORDABLE = (DENSE, CONV, DEPTHWISE_CONV, CONV_TRANSPOSE, BIAS, MAX_POOL, AVG_POOL)
"""The ops whose kernels can note their own NumPy calls. Any other kernel is noted as one call."""

_SHAPES_KEPT = 64
_SMALL_BYTES = 1 << 16
_REPEATED_ELEMENTS = 1 << 13
_SPARE_CLASSES = 3  # a buffer may be 2 to this power times as large as its value needs
_KEYWORD_OUT = (np.maximum, np.minimum)

# Costs and gains, in nanoseconds.
_ENTRY, _COPY, _COPIED_BYTE = 2000, 400, 0.05
_STATEMENT, _LAYER, _WEIGHT, _PRODUCT = 400, 2400, 0.05, 50_000


def takes(step: Step) -> bool:
    """Whether a script may hold this step."""
    if not isinstance(step, Statement) or not step.op.pure or step.op.foreign or step.op.in_place:
        return False
    op, operands = step.op, varying(step)
    specs: list[Any] = [value.spec for value in (step.result, *operands)]
    if not operands or any(type(x) is not Spec or x.dtype.kind not in NUMERIC_KINDS for x in specs):
        return False
    if op.elementwise or op is PERMUTE_DIMS or _is_recordable(step):  # their rules need no values
        return True
    if not all(map(is_concrete, specs)):
        return False
    if op.view:
        return operands == [step.operands[0]]
    # A result would have to be copied, and a large product is better left to BLAS's threads.
    is_small = all(spec.nbytes <= _SMALL_BYTES for spec in specs)
    return is_small or (op.takes_out and op not in (products.MATMUL, products.DOT))


def _is_recordable(statement: Statement) -> bool:
    if statement.op not in RECORDABLE or not isinstance(x := statement.operands[0], Value):
        return False
    dtype = x.spec.dtype
    weights = all(type(y) is Constant and y.spec.dtype == dtype for y in statement.operands[1:])
    return weights and dtype is not None and dtype.char in "fd"


def pays(region: Region) -> bool:
    """Whether a replay saves more than its copies cost."""
    gain = sum(map(_gain, region.statements))
    specs: list[Any] = [value.spec for value in (*region.inputs, *region.outputs)]
    sizes = [math.inf if spec.nbytes is None else spec.nbytes for spec in specs]
    return bool(gain >= _ENTRY + sum(_COPY + _COPIED_BYTE * size for size in sizes))


def _gain(statement: Statement) -> float:
    if not _is_recordable(statement):
        return _STATEMENT
    if statement.op is DENSE:
        return float(_LAYER + min(statement.operands[1].array.size * _WEIGHT, _PRODUCT))
    return _LAYER if statement.op is BIAS else math.inf


class _Replay(NamedTuple):
    inputs: list[Array]
    recording: Recording
    outputs: list[Array]
    ends: list[int]
    """For each statement, how many calls there are up to its last."""


class Script:
    def __init__(self, region: Region, threads: int | None = None) -> None:
        self._region, self._threads = region, threads
        self._varies = not all(is_concrete(value.spec) for value in region.inputs)

    def __call__(self, *inputs: Array) -> list[Array]:
        return [output.copy() for output in self.run(inputs)]

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        """The outputs, which last only until this thread runs another script. A failure names its node."""
        key = tuple([x.shape for x in inputs]) if self._varies else None
        try:
            replay = workspace().replays[self][key]
        except KeyError:
            replay = None
        replay = replay or self._record(key, inputs)
        for buffer, array in zip(replay.inputs, inputs, strict=True):
            buffer[...] = array
        if replay.recording.is_heavy:  # BLAS's threads spin, and stall a run when the cores are busy
            without_blas_threads(self._play, replay)
        else:
            self._play(replay)
        return replay.outputs

    def _play(self, replay: _Replay) -> None:
        calls = iter(replay.recording.calls)
        try:
            for call in calls:
                call()
        except Exception as error:
            done = len(replay.recording.calls) - operator.length_hint(calls)
            statement = self._region.statements[bisect.bisect_left(replay.ends, done)]
            if statement.op is GROUP:
                raise
            raise as_ours(error, str(statement.origin)) from None

    def _record(self, key: Any, inputs: Sequence[Array]) -> _Replay:
        region, noted = self._region, Recording(self._threads or thread_count())
        recorder, ends = _Recorder(region), []
        buffers = [recorder.take_input(*pair) for pair in zip(region.inputs, inputs, strict=True)]
        with recorded_in(noted):
            for statement in region.statements:
                try:
                    recorder.note(statement)
                except Exception as error:
                    raise as_ours(error, str(statement.origin)) from None
                ends.append(len(noted.calls))
        replay = _Replay(buffers, noted, [recorder.arrays[value] for value in region.outputs], ends)
        replays = workspace().replays.setdefault(self, {})
        if len(replays) >= _SHAPES_KEPT:
            del replays[next(iter(replays))]
        replays[key] = replay
        return replay


class _Buffers:
    """Hands out the thread's buffers, whose sizes are powers of two. The one freed last is still in cache."""

    def __init__(self) -> None:
        self._pool = workspace().buffers
        self._free: dict[int, list[Array]] = {}
        for buffer in list(self._pool.values()):
            self.give(buffer)

    def take(self, nbytes: int) -> Array:
        least = max(nbytes - 1, CACHE_LINE).bit_length()
        for power in range(least, least + _SPARE_CLASSES + 1):
            if self._free.get(power):
                return self._free[power].pop()
        buffer = np.empty((1 << least) + CACHE_LINE, np.uint8)
        self._pool[id(buffer)] = buffer
        return buffer

    def give(self, buffer: Array) -> None:
        self._free.setdefault((buffer.size - CACHE_LINE - 1).bit_length(), []).append(buffer)


class _Recorder:
    """Gives each value a place, which is free again after the last reading of it and of its views."""

    def __init__(self, region: Region) -> None:
        self.arrays: dict[Value, Array] = {}
        self._unread = Counter([*region.outputs, *[x for each in region.statements for x in varying(each)]])
        self._buffers = _Buffers()
        self._homes: dict[Value, Array] = {}
        self._tenants: Counter[int] = Counter()

    def take_input(self, value: Value, like: Array) -> Array:
        return self._place(value, spec_of(like))

    def note(self, statement: Statement) -> None:
        op, result, read = statement.op, statement.result, varying(statement)
        operands = [self._array(operand) for operand in statement.operands]
        spec = result.spec
        if not all(is_concrete(value.spec) for value in (result, *read)):
            pairs = zip(operands, statement.operands, strict=True)
            spec = op.infer([spec_of(x) if isinstance(y, Value) else x for x, y in pairs], statement.attrs)
        kernel = statement.attrs[0] if op is GROUP else op.bind(np, statement.attrs)
        if (
            op.view
            and type(view := kernel(*operands)) is np.ndarray
            and np.may_share_memory(view, operands[0])
        ):
            self._settle(result, view, self._homes[read[0]])
        elif _is_recordable(statement):
            x, packed = operands[0], Value(spec)
            out = self._overwriting(result, spec, read) if op is BIAS else self._place(result, spec)
            if not x.flags.c_contiguous:
                assign(x := self._place(packed, spec_of(x)), operands[0])
                read.append(packed)
            kernel(x, *operands[1:], out=out)
        elif op.elementwise:
            _note_elementwise(kernel, statement, operands, self._overwriting(result, spec, read))
        elif op is GROUP or (op.takes_out and all(self.arrays[x].flags.c_contiguous for x in read)):
            do(_write_result, kernel, operands, self._place(result, spec))
        else:
            do(_copy_result, kernel, operands, self._place(result, spec))
        self._unread.subtract(read)
        for value in {*read, result}:
            if self._unread[value] <= 0:
                self._leave(value)

    def _array(self, operand: Any) -> Any:
        if type(operand) is Constant:
            return np.asarray(operand.array)
        return self.arrays[operand] if isinstance(operand, Value) else operand

    def _place(self, value: Value, spec: Any) -> Array:
        buffer = self._buffers.take(spec.nbytes)
        return self._settle(value, within(buffer, spec.shape, spec.dtype), buffer)

    def _overwriting(self, value: Value, spec: AnySpec, read: list[Value]) -> Array:
        """The place of an operand that nothing reads afterwards, or else a new one."""
        for old in read:
            array, home = self.arrays[old], self._homes[old]
            is_last = self._unread[old] == read.count(old) and self._tenants[id(home)] == 1
            if is_last and spec_of(array) == spec and array.flags.c_contiguous and array.flags.writeable:
                return self._settle(value, array, home)
        return self._place(value, spec)

    def _settle(self, value: Value, array: Array, home: Array) -> Array:
        self.arrays[value], self._homes[value] = array, home
        self._tenants[id(home)] += 1
        return array

    def _leave(self, value: Value) -> None:
        home = self._homes.pop(value)
        self._tenants[id(home)] -= 1
        if not self._tenants[id(home)]:
            self._buffers.give(home)


def _write_result(kernel: Callable[..., Array], operands: Sequence[Any], out: Array) -> None:
    result = kernel(*operands, out=out)
    if result is not out:  # it may lie in that memory in another order
        out[...] = result


def _copy_result(kernel: Callable[..., Array], operands: Sequence[Any], out: Array) -> None:
    out[...] = kernel(*operands)


def _note_elementwise(kernel: Any, statement: Statement, operands: list[Any], out: Array) -> None:
    if not isinstance(kernel, np.ufunc):
        do(kernel, *operands, out=out)
        return
    # NumPy is quickest with arrays of one shape, and slow over a short row that is broadcast.
    shape = out.shape if out.size <= _REPEATED_ELEMENTS else out.shape[-2:]
    is_uniform = out.dtype.char in "fd" and all(getattr(x, "dtype", out.dtype) == out.dtype for x in operands)
    room = math.prod(shape) if math.prod(shape) <= _REPEATED_ELEMENTS else 0
    for index, (x, operand) in enumerate(zip(operands, statement.operands, strict=True)):
        if is_uniform and type(x) is float:
            operands[index] = np.array(x, out.dtype)
        elif type(operand) is Constant and x.ndim <= len(shape) and x.shape != shape and 1 < x.size <= room:
            operands[index] = derived(np, "operand", x, shape, x.dtype, _filler(x))
    if kernel in _KEYWORD_OUT:
        do(kernel, *operands, out=out)
    else:
        do(kernel, *operands, out)


def _filler(source: Array) -> Callable[[Array], None]:
    return lambda array: np.copyto(array, source)
