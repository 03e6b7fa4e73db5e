"""Runs a chain of elementwise ops block by block, so that intermediates never leave the cache.

The kernels are the ones that would run unfused, on the same elements, so the results are the same bits.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from actorflow._ops.layouts import elementwise_order
from actorflow._ops.spec import Array, DType
from actorflow._ops.threads import spread, thread_count

FUSION_BYTES = 1024 * 1024
"""Results smaller than this stay in the cache anyway."""

_BLOCK_BYTES = 256 * 1024
_THREADED_BLOCK_BYTES = 1024 * 1024  # threads queue for the GIL between kernels, so each must run longer
_SHORT_ROW_BYTES = 4096


class Stage(NamedTuple):
    """One op of a chain. Operands are numbered: first the chain's inputs, then each stage's result."""

    kernel: Callable[..., Array]
    operands: tuple[int, ...]
    dtype: DType


def run_chain(
    stages: Sequence[Stage],
    inputs: Sequence[Any],
    shape: tuple[int, ...],
    kept: Collection[int],
    allocate: Callable[[DType, tuple[int, ...]], Array],
    dead: Collection[int] = (),
) -> dict[int, Array | Exception]:
    """Run `stages`, whose results all have `shape`, and return those that `kept` numbers.

    The buffers of the `dead` inputs may be overwritten. A stage that raises gives its exception in place
    of a result, kept or not, and so does each stage that depends on it. The others are unharmed.
    """
    first = len(inputs)
    order = elementwise_order(inputs, shape)
    layout = tuple(shape[axis] for axis in order)
    sources = [_aligned(x, shape, order) if isinstance(x, np.ndarray) else x for x in inputs]
    last_use = {operand: first + index for index, stage in enumerate(stages) for operand in stage.operands}
    donors = [number for number in dead if inputs[number].shape == shape]
    outputs: dict[int, Array] = {}
    for number in sorted(kept):
        dtype = stages[number - first].dtype
        fit = (n for n in donors if last_use[n] <= number and inputs[n].dtype == dtype)
        donor = next((n for n in fit if sources[n].flags.c_contiguous), None)
        if donor is None:
            outputs[number] = allocate(dtype, layout)
        else:
            donors.remove(donor)
            outputs[number] = inputs[donor].transpose(order)

    whole = {number: x for number, x in enumerate(sources) if getattr(x, "ndim", 0)} | outputs
    if all(array.flags.c_contiguous for array in whole.values()):
        layout = (math.prod(shape),)
        whole = {number: array.reshape(-1) for number, array in whole.items()}
    errors = _run_blocks(stages, sources, whole, layout, last_use)
    if order != tuple(range(len(shape))):
        outputs = {number: array.transpose(np.argsort(order)) for number, array in outputs.items()}
    return outputs | errors


def _aligned(array: Array, shape: tuple[int, ...], order: tuple[int, ...]) -> Array:
    if array.size == 1:
        return array.reshape(())
    return (array if array.shape == shape else np.broadcast_to(array, shape)).transpose(order)


def _blocks(layout: tuple[int, ...], elements: int) -> list[tuple[Any, ...]]:
    """Indices that cut an array into runs of whole rows, of at most `elements` each."""
    axis = next(axis for axis in range(len(layout)) if math.prod(layout[axis + 1 :]) <= elements)
    rows = elements // math.prod(layout[axis + 1 :])
    cuts = [slice(start, min(start + rows, layout[axis])) for start in range(0, layout[axis], rows)]
    return list(itertools.product(*map(range, layout[:axis]), cuts))


def _patterns(whole: dict[int, Array], block: tuple[Any, ...]) -> dict[int, Array]:
    """The first block, written out, of each short row that is broadcast so that all blocks are alike.

    NumPy can then run one long loop over a block, in place of a short one for each row.
    """
    return {
        number: np.ascontiguousarray(array[block])
        for number, array in whole.items()
        if not any(array.strides[: len(block)])
        and array.strides[-1] == array.itemsize
        and array.shape[-1] * array.itemsize <= _SHORT_ROW_BYTES
    }


def _scratch_slots(
    stages: Sequence[Stage], first: int, whole: Collection[int], last_use: dict[int, int]
) -> dict[int, tuple[DType, int]]:
    """A scratch buffer for each intermediate, shared among those that are not alive together."""
    slots: dict[int, tuple[DType, int]] = {}
    spare: list[tuple[DType, int]] = []
    for number, stage in enumerate(stages, first):
        spare += [slots[n] for n in set(stage.operands) if n in slots and last_use[n] == number]
        if number not in whole:
            slots[number] = next((s for s in reversed(spare) if s[0] == stage.dtype), (stage.dtype, number))
            spare = [slot for slot in spare if slot != slots[number]]
    return slots


def _run_blocks(
    stages: Sequence[Stage],
    sources: Sequence[Any],
    whole: dict[int, Array],
    layout: tuple[int, ...],
    last_use: dict[int, int],
) -> dict[int, Exception]:
    first = len(sources)
    slots = _scratch_slots(stages, first, whole, last_use)
    itemsize = max(stage.dtype.itemsize for stage in stages)
    workers = max(1, min(thread_count(), math.prod(layout) * itemsize // (2 * _THREADED_BLOCK_BYTES)))
    elements = (_THREADED_BLOCK_BYTES if workers > 1 else _BLOCK_BYTES) // itemsize
    blocks = _blocks(layout, elements)
    patterns = _patterns({number: x for number, x in whole.items() if number < first}, blocks[0])
    sliced = [(number, array) for number, array in whole.items() if number not in patterns]
    remaining = iter(blocks)
    errors: dict[int, Exception] = {}

    def work(_: int) -> None:
        scratch = {slot: np.empty(elements, slot[0]) for slot in set(slots.values())}
        registers = [*sources, *[None] * len(stages)]
        rows = None
        for block in remaining:
            for number, array in sliced:
                registers[number] = array[block]
            if rows != (rows := block[-1].stop - block[-1].start):
                block_shape = (rows, *layout[len(block) :])
                size = math.prod(block_shape)
                views = {slot: buffer[:size].reshape(block_shape) for slot, buffer in scratch.items()}
                for number, slot in slots.items():
                    registers[number] = views[slot]
                for number, pattern in patterns.items():
                    registers[number] = pattern[:rows]
            for number, (kernel, operands, _dtype) in enumerate(stages, first):
                try:
                    if not errors or not errors.keys() & {number, *operands}:
                        kernel(*[registers[operand] for operand in operands], out=registers[number])
                    elif number not in errors:
                        errors[number] = next(errors[n] for n in operands if n in errors)
                except Exception as error:
                    errors.setdefault(number, error.with_traceback(None))  # a cycle would keep the buffers

    spread(work, workers)
    for number, stage in enumerate(stages, first):  # threads may have met different errors first
        if causes := [errors[operand] for operand in stage.operands if operand in errors]:
            errors[number] = causes[0]
    return errors
