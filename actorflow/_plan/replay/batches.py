"""Runs a batch through many layers a few items at a time.

A piece's intermediates stay in cache, and threads that each take whole pieces never wait for one another.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterator, Sequence
from typing import Any

from actorflow._ops.indexing import GET_ITEM, WHOLE
from actorflow._ops.manipulation import CONCAT, PAD, PERMUTE_DIMS, RESHAPE
from actorflow._ops.nn.blocks import MULTIPLY_NANOSECONDS, STORE_NANOSECONDS
from actorflow._ops.nn.convolution import CONV, DEPTHWISE_CONV
from actorflow._ops.nn.layers import DENSE
from actorflow._ops.nn.normalization import LOG_SOFTMAX, SOFTMAX
from actorflow._ops.nn.resize import RESIZE
from actorflow._ops.nn.selection import DEPTH_TO_SPACE, SPACE_TO_DEPTH
from actorflow._ops.nn.transposed import CONV_TRANSPOSE
from actorflow._ops.spec import Array, Spec
from actorflow._ops.threads import spread, thread_count
from actorflow._plan.holdings import result_buffer
from actorflow._plan.program import Constant, Statement, Value, is_concrete
from actorflow._plan.replay.chains import chained
from actorflow._plan.replay.region import Region, varying
from actorflow._plan.replay.script import RECORDABLE, Script

_PIECE_BYTES = 1 << 20  # of a piece's largest value
_LEAST_NANOSECONDS = 60_000  # for a piece
_LEAST_STATEMENT_NANOSECONDS = 8_000  # below this, threads mostly queue for the interpreter's lock

_WEIGHTED = (DENSE, CONV, DEPTHWISE_CONV, CONV_TRANSPOSE)
_BY_IMAGE = (*RECORDABLE, RESIZE, DEPTH_TO_SPACE, SPACE_TO_DEPTH)


def _spec(value: Value) -> Any:
    return value.spec


def _keeps_items_apart(statement: Statement, batch: int) -> bool:
    """Whether each of `batch` equal parts of the result's first axis needs only that part of the operands."""
    op, attrs, read = statement.op, statement.attrs, varying(statement)
    specs = [_spec(value) for value in (statement.result, *read)]
    if not read or not all(is_concrete(spec) and spec.shape and spec.size for spec in specs):
        return False
    if any(spec.shape[0] % batch for spec in specs):
        return False
    rank, length = specs[0].ndim, specs[0].shape[0]
    if op.elementwise:
        constants = [_spec(x) for x in statement.operands if type(x) is Constant]
        whole = all((spec.ndim, spec.shape[0]) == (rank, length) for spec in specs)
        return whole and all(spec.ndim < rank or spec.shape[0] == 1 for spec in constants)
    if op is CONCAT:
        return len(read) == len(statement.operands) and attrs[0] not in (None, 0, -rank)
    if read != [statement.operands[0]]:
        return False
    if op is PERMUTE_DIMS:
        return attrs[0] is not None and attrs[0][0] == 0
    if op is GET_ITEM:
        return bool(attrs[0][:1] == (WHOLE,) and statement.operands[1][0][2] in (None, 1))
    if op in (SOFTMAX, LOG_SOFTMAX):
        return attrs[0] not in (0, -rank)
    if op is PAD:
        return bool(specs[1].shape[0] == length)
    return op is RESHAPE or (op in _BY_IMAGE and rank > 1)


def _nanoseconds(statement: Statement) -> float:
    result = _spec(statement.result)
    if statement.op not in _WEIGHTED:
        return 0 if statement.op.view else result.size * STORE_NANOSECONDS
    depth = _spec(statement.operands[1]).size / result.shape[-1]
    slowness = 10 if statement.op is DEPTHWISE_CONV else 1
    return float(result.size * (depth * slowness * MULTIPLY_NANOSECONDS + STORE_NANOSECONDS))


def _piece_size(run: Sequence[Statement], batch: int) -> int:
    """How many items make a piece; 0 if it is better not to divide the batch."""
    threads, working = thread_count(), [statement for statement in run if not statement.op.view]
    if batch < threads or not any(statement.op in _WEIGHTED for statement in run):
        return 0
    sizes = [_spec(x).nbytes / batch for each in working for x in (each.result, *varying(each))]
    weights = sum(_spec(x).nbytes for each in working for x in each.operands if type(x) is Constant)
    fewest = math.ceil(weights / sum(sizes))  # each piece reads all the weights again
    count = -(-batch // max(fewest, int(_PIECE_BYTES / max(sizes)), 1))
    count = min(batch, count + -count % threads)
    least = max(_LEAST_NANOSECONDS, len(working) * _LEAST_STATEMENT_NANOSECONDS)
    if fewest >= batch or count < 2 or sum(map(_nanoseconds, working)) < count * least:
        return 0
    return -(-batch // count)


def divided(statements: Sequence[Statement]) -> Iterator[tuple[Sequence[Statement], int, int]]:
    """The statements in runs, each with its batch and the size of a piece, or zeros if it stays whole."""
    start = stop = 0
    while stop < len(statements):
        first, read = stop, varying(statements[stop])
        batch = (_spec(read[0]).shape or [0])[0] or 0 if read else 0
        while batch > 1 and stop < len(statements) and _keeps_items_apart(statements[stop], batch):
            stop += 1
        if stop == first:
            stop += 1
        elif size := _piece_size(statements[first:stop], batch):
            if start < first:
                yield statements[start:first], 0, 0
            yield statements[first:stop], batch, size
            start = stop
    if start < stop:
        yield statements[start:], 0, 0


class Batched:
    """Runs a region, whose statements all keep the items of `batch` apart, on `size` items at a time."""

    def __init__(self, region: Region, batch: int, size: int) -> None:
        self._batch, self._size = batch, size
        self._outputs = [_spec(value) for value in region.outputs]
        self._scripts = {items: self._for_piece(region, items) for items in {size, batch % size} - {0}}

    def _for_piece(self, region: Region, items: int) -> Script:
        values = {}
        for value in (*region.inputs, *[statement.result for statement in region.statements]):
            dtype, (length, *rest) = _spec(value)
            values[value] = Value(Spec(dtype, (length // self._batch * items, *rest)))
        statements = [
            dataclasses.replace(
                each,
                operands=tuple(values.get(x, x) if isinstance(x, Value) else x for x in each.operands),
                attrs=(values[each.result].spec.shape,) if each.op is RESHAPE else each.attrs,
                result=values[each.result],
            )
            for each in region.statements
        ]
        piece = Region([values[x] for x in region.inputs], statements, [values[x] for x in region.outputs])
        return Script(piece._replace(statements=chained(piece)), threads=1)

    def __call__(self, *inputs: Array) -> list[Array]:
        batch, size = self._batch, self._size
        outputs = [result_buffer(spec.dtype, spec.shape) for spec in self._outputs]

        def run(index: int) -> None:
            start, stop = index * size, min((index + 1) * size, batch)

            def part(array: Array) -> Array:
                return array[len(array) // batch * start : len(array) // batch * stop]

            results = self._scripts[stop - start].run([part(x) for x in inputs])
            for output, result in zip(outputs, results, strict=True):
                part(output)[...] = result

        spread(run, -(-batch // size))
        return outputs
