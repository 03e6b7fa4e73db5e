"""Large elementwise statements, run together block by block."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from actorflow._invalid import as_ours
from actorflow._ops.blockwise import FUSION_BYTES, Stage, run_chain
from actorflow._ops.plan import GROUP
from actorflow._ops.spec import Array, DType, Spec
from actorflow._plan.holdings import result_buffer
from actorflow._plan.program import Statement, Value
from actorflow._plan.replay.region import Region, varying


class Chain:
    """Computes the last of `statements` from `operands`, which is all that they read but each other."""

    def __init__(self, statements: Sequence[Statement]) -> None:
        own = [statement.result for statement in statements]
        read = {id(x): x for statement in statements for x in statement.operands}
        for value in own:
            read.pop(id(value), None)
        self.operands = tuple(read.values())
        numbers = {id(x): number for number, x in enumerate([*self.operands, *own])}
        specs: list[Any] = [value.spec for value in own]
        self._stages = [
            Stage(each.op.bind(np, each.attrs), tuple(numbers[id(x)] for x in each.operands), spec.dtype)
            for each, spec in zip(statements, specs, strict=True)
        ]
        self._origins = [statement.origin for statement in statements]
        self._shape, self._last = specs[-1].shape, len(numbers) - 1

    def __call__(self, *operands: Any, out: Array = None) -> Array:
        def allocate(dtype: DType, shape: tuple[int, ...]) -> Array:
            return result_buffer(dtype, shape) if out is None else out.reshape(shape)

        results = run_chain(self._stages, operands, self._shape, [self._last], allocate)
        for number, result in sorted(results.items()):
            if isinstance(result, Exception):
                raise as_ours(result, str(self._origins[number - len(operands)]))
        return results[self._last]


def chained(region: Region) -> list[Statement]:
    """The region's statements, with a `Chain` for each run of large elementwise ones that has one result."""
    statements, outputs = region.statements, set(region.outputs)
    last_read = {value: index for index, statement in enumerate(statements) for value in varying(statement)}
    result: list[Statement] = []
    stop = len(statements)
    while stop:
        start, last = stop - 1, statements[stop - 1]
        if _is_large(last):
            while start and _is_large(before := statements[start - 1]):
                value: Value = before.result
                if (
                    value in outputs
                    or last_read.get(value, stop) >= stop
                    or value.spec.shape != last.result.spec.shape
                ):
                    break
                start -= 1
            chain = Chain(statements[start:stop])
            last = Statement(GROUP, chain.operands, (chain,), last.result, last.origin, last.guard)
        result.append(last)
        stop = start
    return result[::-1]


def _is_large(statement: Statement) -> bool:
    spec = statement.result.spec
    if not statement.op.elementwise or type(spec) is not Spec or (spec.nbytes or 0) < FUSION_BYTES:
        return False
    return all(type(x.spec) is Spec and None not in x.spec.shape for x in varying(statement))
