"""Statements that follow each other, seen as one function."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from actorflow._plan.program import Constant, Statement, Value


class Region(NamedTuple):
    inputs: list[Value]
    statements: Sequence[Statement]
    outputs: list[Value]

    @classmethod
    def of(cls, statements: Sequence[Statement], readers: Mapping[Value, int]) -> Region:
        """`readers` counts the readings of each value in the whole program."""
        inside = Counter([x for statement in statements for x in varying(statement)])
        results = [statement.result for statement in statements]
        own = set(results)
        outputs = [value for value in results if readers[value] > inside[value]]
        return cls([value for value in inside if value not in own], statements, outputs)


def varying(statement: Statement) -> list[Value]:
    """The operands that differ from run to run."""
    return [x for x in statement.operands if isinstance(x, Value) and type(x) is not Constant]
