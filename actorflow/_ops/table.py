"""The record that declares an op, and the table of them all."""

from __future__ import annotations

import contextlib
import functools
import importlib
import operator
import pkgutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from actorflow._invalid import as_ours
from actorflow._ops.spec import UNKNOWN, AnySpec, Array, Parts, Spec, Unranked

Attrs: TypeAlias = tuple[Any, ...]

_TABLE: dict[str, Op] = {}
_PROBED_RANKS = range(6)


@dataclass(frozen=True, eq=False, repr=False, slots=True)
class Op:
    """One op. Making the record enters it in the table.

    An operand is a tensor, a Python scalar or a `Literal`. Attrs are the hashable settings of a call.
    Both the rule and the kernel take the operands by position and the attrs by name.

    Rules are cached by the operands' specs and the attrs, where `1 == 1.0 == True`. So numbers that
    are data travel as scalar operands, and a rule may rely only on a scalar's type and, for an int,
    its sign and bit length.
    """

    name: str
    rule: Callable[..., AnySpec]
    """`rule(*operands, **attrs)`, with a `Spec` for each tensor. Raises what NumPy would."""
    kernel: str | Callable[..., Array]
    """`kernel(xp, *operands, **attrs)`, or the dotted name of a function of `xp` that takes the rest."""
    attrs: tuple[str, ...] = ()
    takes_out: bool = False
    """The kernel accepts `out=`, a C-ordered array of the result's spec that overlaps no operand.

    Unless the op is elementwise, the result may lie in the memory of `out` in another order.
    """
    elementwise: bool = False
    """Each element depends only on the broadcast operands at its place, and `out=` may be an operand."""
    view: bool = False
    """The result shares the first operand's memory wherever NumPy's does."""
    in_place: bool = False
    """The kernel overwrites its first operand and returns it. It is given a copy unless that is dead."""
    pure: bool = True
    """The result follows from the operands and attrs, and nothing else happens."""
    foreign: bool = False
    """The kernel runs users' code: it may be interrupted, and its rule sees operands of any spec."""

    def __post_init__(self) -> None:
        assert self.name not in _TABLE, f"{self.name} is declared twice"
        _TABLE[self.name] = self

    def __repr__(self) -> str:
        return f"<op {self.name}>"

    def __reduce__(self) -> tuple[Callable[[str], Op], tuple[str]]:
        return lookup, (self.name,)

    def infer(self, operands: Sequence[Any], attrs: Attrs) -> AnySpec:
        """The result's spec. Raises `InvalidArgumentError`, naming the op and the values, for bad ones."""
        named = dict(zip(self.attrs, attrs, strict=True))
        if not self.foreign and any(type(operand) is Unranked for operand in operands):
            return self._infer_dtype(operands, named)
        try:
            return self.rule(*operands, **named)
        except Exception as error:
            raise as_ours(error, self.describe(operands, attrs)) from None

    def _infer_dtype(self, operands: Sequence[Any], named: dict[str, Any]) -> AnySpec:
        """A result's dtype does not depend on ranks, so any rank that the rule accepts reveals it."""
        if any(type(operand) is Unranked and operand.dtype is None for operand in operands):
            return UNKNOWN
        for rank in _PROBED_RANKS:
            ranked = [Spec(x.dtype, (None,) * rank) if type(x) is Unranked else x for x in operands]  # type: ignore[arg-type]
            with contextlib.suppress(ValueError, IndexError, TypeError):
                result = self.rule(*ranked, **named)
                if isinstance(result, Parts):
                    return Parts(tuple(Unranked(part.dtype) for part in result.specs))
                return Unranked(result.dtype)
        return UNKNOWN

    def bind(self, xp: Any, attrs: Attrs) -> Callable[..., Array]:
        """The kernel for the namespace `xp`, as a function of the operands alone."""
        if xp is not np and hasattr(xp, "bind_op"):  # a GPU's has its own way with what CuPy lacks
            bound: Callable[..., Array] = xp.bind_op(self, attrs)
            return bound
        return self.bind_kernel(xp, attrs)

    def bind_kernel(self, xp: Any, attrs: Attrs) -> Callable[..., Array]:
        named = dict(zip(self.attrs, attrs, strict=True))
        if not isinstance(self.kernel, str):
            return functools.partial(self.kernel, xp, **named)
        function: Callable[..., Array] = operator.attrgetter(self.kernel)(xp)
        return functools.partial(function, **named) if named else function

    def describe(self, operands: Sequence[Any], attrs: Attrs) -> str:
        """The call as an error message shows it: `sum(float32[2, 3], axis=5)`."""
        named = [f"{name}={value}" for name, value in zip(self.attrs, attrs, strict=True)]
        return f"{self.name}({', '.join([*map(str, operands), *named])})"


def lookup(name: str) -> Op:
    return _TABLE.get(name) or all_ops()[name]


def import_all(package: str) -> None:
    """Import every module of a package whose modules enter their records in a table."""
    for module in pkgutil.walk_packages(importlib.import_module(package).__path__, f"{package}."):
        importlib.import_module(module.name)


def all_ops() -> dict[str, Op]:
    """The whole table, with the families that nothing has imported yet."""
    import_all("actorflow._ops")
    return _TABLE


PART = Op("part", lambda whole, index: whole.specs[index], lambda xp, whole, index: whole[index], ("index",))
