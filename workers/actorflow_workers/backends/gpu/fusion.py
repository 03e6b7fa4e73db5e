"""Runs a chain of elementwise ops as one CUDA kernel, which keeps the intermediates in registers."""

from __future__ import annotations

import functools
import math
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any, cast

import cupy

from actorflow._ops.blockwise import Stage
from actorflow._ops.spec import Array
from actorflow_workers.backends.gpu.namespace import Kernel, Overlay, with_numpy_semantics
from actorflow_workers.backends.gpu.recorder import Recorder, Symbol

WORTH_COMPILING_BYTES = 256 << 20
"""A chain runs op by op until its results have come to this much. Compiling takes as long as many runs."""

_KEPT_CHAINS = 1024
_PARAMETER_BYTES = 3500  # CUDA allows a kernel 4,096


class Fuser:
    def __init__(self) -> None:
        self._bytes_by_source: Counter[str] = Counter()

    def run(
        self, stages: Sequence[Stage], inputs: Sequence[Any], shape: tuple[int, ...], kept: Collection[int]
    ) -> dict[int, Array | Exception]:
        """The results that `kept` numbers, and the exception of each stage that fails or depends on one."""
        values: dict[int, Any] = dict(enumerate(inputs))
        pending = dict(enumerate(stages, len(inputs)))
        last_use = {operand: number for number, stage in pending.items() for operand in stage.operands}
        errors: dict[int, Exception] = {}
        while pending:
            recorder, symbols = _record(pending, values, len(shape))
            end = max(symbols, default=min(pending))
            wanted = {n: symbol for n, symbol in symbols.items() if n in kept or last_use.get(n, 0) > end}
            written = sum(symbol.dtype.itemsize for symbol in symbols.values()) * math.prod(shape)
            fused = self._launch(recorder, wanted, shape, written)
            values |= fused
            for number in range(min(pending), end + 1):
                kernel, operands, _ = pending.pop(number)
                if causes := [errors[operand] for operand in operands if operand in errors]:
                    errors[number] = causes[0]
                elif not fused:
                    try:
                        values[number] = kernel(*[values[operand] for operand in operands])
                    except Exception as error:
                        errors[number] = error
                for operand in (*operands, number):
                    if operand not in kept and last_use.get(operand, 0) <= number:
                        values.pop(operand, None)
        return {number: values[number] for number in kept if number not in errors} | errors

    def _launch(
        self, recorder: Recorder, wanted: dict[int, Symbol], shape: tuple[int, ...], written: int
    ) -> dict[int, Array]:
        """The arrays for `wanted`, or none if the ops had better run one by one."""
        if not wanted or len(recorder.lines) - len(recorder.arguments) < 2:
            return {}
        inputs = ", ".join(f"{value.dtype} a{index}" for index, value in enumerate(recorder.arguments))
        outputs = ", ".join(f"{symbol.dtype} r{index}" for index, symbol in enumerate(wanted.values()))
        stores = [f"r{index} = {symbol.name};" for index, symbol in enumerate(wanted.values())]
        source = "\n".join([*recorder.lines, *stores])
        if len(self._bytes_by_source) >= _KEPT_CHAINS:
            self._bytes_by_source.clear()
        self._bytes_by_source[source] += written
        if self._bytes_by_source[source] < WORTH_COMPILING_BYTES:
            return {}
        try:
            results = {number: cupy.empty(shape, symbol.dtype) for number, symbol in wanted.items()}
        except MemoryError:
            return {}  # one by one, the op that does not fit gets the error
        _kernel(inputs, outputs, source)(*recorder.arguments, *results.values())
        return results


@functools.lru_cache(_KEPT_CHAINS)
def _kernel(inputs: str, outputs: str, source: str) -> Any:
    return cupy.ElementwiseKernel(inputs, outputs, source, "actorflow_chain")


def _record(
    stages: dict[int, Stage], values: dict[int, Any], ndim: int
) -> tuple[Recorder, dict[int, Symbol]]:
    """The symbols for as many of the first stages as one kernel can compute."""
    recorder = Recorder()
    xp = Overlay(recorder, with_numpy_semantics(recorder))
    known: dict[int, Any] = {}
    symbols: dict[int, Symbol] = {}
    for number, (kernel, operands, dtype) in stages.items():
        arguments, lines = len(recorder.arguments), len(recorder.lines)
        try:
            for operand in operands:
                if operand not in known:
                    value = values[operand]
                    known[operand] = recorder.argument(value) if hasattr(value, "dtype") else value
            result = cast(Kernel, kernel).bound_to(xp)(*[known[operand] for operand in operands])
            fits = type(result) is Symbol and result.dtype == dtype
        except Exception:
            fits = False
        arrays = len(symbols) + 1 + sum(isinstance(value, cupy.ndarray) for value in recorder.arguments)
        if not fits or arrays * (24 + 16 * ndim) + 8 * len(recorder.arguments) > _PARAMETER_BYTES:
            del recorder.arguments[arguments:], recorder.lines[lines:]
            break
        known[number] = symbols[number] = result
    return recorder, symbols
