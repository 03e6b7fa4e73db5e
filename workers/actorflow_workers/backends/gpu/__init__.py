"""CuPy on one card, the only one that the actor's `CUDA_VISIBLE_DEVICES` shows.

All work goes on CUDA's default stream, which every thread shares. It runs in order, so a buffer may be
reused as soon as Python lets go of it.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import cupy
import cupyx
import numpy as np

from actorflow._ops.blockwise import Stage
from actorflow._ops.spec import Array, DType
from actorflow._wire.arena import Heap
from actorflow._wire.parcels import INLINE_BYTES
from actorflow._wire.protocol import Settings
from actorflow_workers.backends import lose_device
from actorflow_workers.backends.gpu.fusion import Fuser
from actorflow_workers.backends.gpu.namespace import Namespace, check_dtype, upload

_CHUNK_BYTES = 8 << 20  # of pinned memory: the host copies one chunk while the card moves another
_NOT_READY = 600  # cudaErrorNotReady
_OUT_OF_MEMORY = ("cudaErrorMemoryAllocation", "CUDA_ERROR_OUT_OF_MEMORY", "_ALLOC_FAILED")

_CudaError = cupy.cuda.runtime.CUDARuntimeError


class Stream:
    """An error that breaks the CUDA context comes back from every later call, so these meet it."""

    def __init__(self, device: str) -> None:
        self.marks = 0
        self._device = device

    def mark(self) -> Any:
        self.marks += 1
        try:
            event = cupy.cuda.Event(disable_timing=True)
            event.record()
        except _CudaError as error:
            lose_device(self._device, error)
        return event

    def has_passed(self, mark: Any) -> bool:
        status = cupy.cuda.runtime.eventQuery(mark.ptr)  # to `Event.done`, an error is just "not yet"
        if status not in (0, _NOT_READY):
            lose_device(self._device, _CudaError(status))
        return bool(status == 0)


class Backend:
    def __init__(self, settings: Settings, heap: Heap) -> None:
        self.xp = Namespace(soft_placement=settings.soft_placement)
        self.stream = Stream(settings.device)
        self.stream.mark()  # makes the context, so that `session.start()` pays for it
        self._device, self._heap = settings.device, heap
        self._fuser = Fuser()
        self._marks_at_trim = 0

    def empty(self, dtype: DType, shape: tuple[int, ...]) -> Array:
        return cupy.empty(shape, dtype)

    def from_host(self, array: Array, *, borrowed: bool) -> Array:
        """CuPy copies into pinned memory before it returns, and queues the transfer from there."""
        check_dtype(array.dtype)
        if array.flags.fnc:
            return self.from_host(array.T, borrowed=borrowed).T
        with self._transferring():
            if array.nbytes <= _CHUNK_BYTES:
                return upload(array)
            value = cupy.empty(array.shape, array.dtype)
            for source, target in zip(_chunks(array), _chunks(value), strict=True):
                target[...] = cupy.array(source)
            return value

    def to_host(self, value: Array) -> Array:
        if not isinstance(value, cupy.ndarray):
            return value
        if value.flags.fnc:
            return self.to_host(value.T).T
        with self._transferring():
            if value.nbytes <= INLINE_BYTES:
                return value.get()
            array = self._heap.empty(value.dtype, value.shape)
            sources, targets = _chunks(cupy.ascontiguousarray(value)), _chunks(array)
            stages = [cupyx.empty_pinned(source.shape, source.dtype) for source in sources[:2]]
            sources[0].get(out=stages[0], blocking=False)
            for index, target in enumerate(targets):
                cupy.cuda.Stream.null.synchronize()
                for following in sources[index + 1 : index + 2]:
                    following.get(out=stages[(index + 1) % 2][: following.size], blocking=False)
                target[...] = stages[index % 2][: target.size]
            return array

    @contextlib.contextmanager
    def _transferring(self) -> Iterator[None]:
        try:
            yield
        except RuntimeError as error:
            if isinstance(translated := self.translate(error), MemoryError):
                raise translated from None
            lose_device(self._device, error)

    def run_chain(
        self,
        stages: Sequence[Stage],
        inputs: Sequence[Any],
        shape: tuple[int, ...],
        kept: Sequence[int],
        dead: Sequence[int],
    ) -> dict[int, Array]:
        return self._fuser.run(stages, inputs, shape, kept)

    def translate(self, error: Exception) -> Exception:
        """CuPy's pool raises a `MemoryError`, but CUDA's libraries allocate for themselves."""
        if type(error).__module__.startswith("cupy") and any(name in str(error) for name in _OUT_OF_MEMORY):
            return MemoryError(f"{self._device} is out of memory ({error})")
        return error

    def trim(self) -> None:
        """Only if nothing has happened since the last call, since allocating again stalls the card."""
        if self.stream.marks == self._marks_at_trim:
            cupy.get_default_memory_pool().free_all_blocks()
            cupy.get_default_pinned_memory_pool().free_all_blocks()
        self._marks_at_trim = self.stream.marks


def _chunks(array: Array) -> list[Array]:
    flat, step = array.reshape(-1), _CHUNK_BYTES // np.dtype(array.dtype).itemsize
    return [flat[start : start + step] for start in range(0, flat.size, step)]
