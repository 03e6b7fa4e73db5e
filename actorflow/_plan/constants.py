"""Constant folding that remembers, so that the plans of one session share their folded weights."""

from __future__ import annotations

import hashlib
import weakref
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from actorflow._array.host import Host, HostTensor
from actorflow._ops import manipulation
from actorflow._ops.spec import AnySpec, Array, Parts, Spec
from actorflow._ops.table import Attrs, Op
from actorflow._plan.program import STORED_BYTES, Constant, is_concrete

_HOST = Host()
# A result may be this large, or this many times its operands: bytes that dequantise to float64.
_FOLDED_BYTES, _FOLDED_GROWTH = 1 << 20, 8
_KEPT_BYTES = 1 << 29
_ADDED_ELEMENTS = 1 << 24  # by all of a plan's folds, or a short graph could double a constant without end
_REARRANGING = frozenset(op for op in vars(manipulation).values() if isinstance(op, Op))


class Constants:
    """The constants of one plan. Those that a living sibling has made already are used again."""

    def __init__(self, sibling: Constants | None = None) -> None:
        self._known: weakref.WeakValueDictionary[Hashable, Constant] = (
            weakref.WeakValueDictionary() if sibling is None else sibling._known
        )
        # The way to a folded weight leads through its intermediates, so they are kept too.
        self._kept: set[Constant] = set()
        self._kept_bytes = self._added_elements = 0

    def affords(self, op: Op, result: AnySpec, operands: Sequence[Any]) -> bool:
        """Whether to fold this op. If so, it is counted."""
        if not worth_folding(op, result, operands):
            return False
        if type(result) is Spec and (result.nbytes or 0) >= STORED_BYTES:
            largest = max([x.array.size for x in operands if type(x) is Constant], default=0)
            added = max((result.nbytes or 0) // result.dtype.itemsize - largest, 0)
            if self._added_elements + added > _ADDED_ELEMENTS:
                return False
            self._added_elements += added
        return True

    def intern(self, array: Array) -> Constant:
        """A constant with a snapshot of `array`."""
        array = np.array(array, order="C")
        if array.nbytes < STORED_BYTES or array.dtype.hasobject:
            return Constant(array)
        key = (array.dtype, array.shape, hashlib.sha256(array.data).digest())
        return self._keep(self._known.setdefault(key, Constant(array)))

    def fold(self, op: Op, operands: Sequence[Any], attrs: Attrs) -> Constant:
        """The result of a pure op with one result, on constants and scalars."""
        if not any(type(operand) is Constant and operand.stored for operand in operands):
            return self.intern(_compute(op, operands, attrs))
        key = (op, attrs, *map(key_of, operands))
        known = self._known.get(key)
        if known is None:
            known = self._known[key] = Constant(np.asarray(_compute(op, operands, attrs)))
        return self._keep(known)

    def fold_parts(self, op: Op, operands: Sequence[Any], attrs: Attrs) -> tuple[Constant, ...]:
        """The same for an op with several results."""
        return tuple(map(self.intern, _compute(op, operands, attrs)))

    def _keep(self, constant: Constant) -> Constant:
        if self._kept_bytes < _KEPT_BYTES and constant not in self._kept:
            self._kept.add(constant)
            self._kept_bytes += constant.array.nbytes
        return constant


def worth_folding(op: Op, result: AnySpec, operands: Sequence[Any]) -> bool:
    """Whether to compute the result here, where no timeout and no memory limit applies."""
    arrays = [operand.array for operand in operands if type(operand) is Constant]
    read = sum(array.nbytes for array in arrays)
    if not is_concrete(result):  # integers among the operands may be counts, which decide its size
        counts = sum(np.abs(array, dtype=float).sum() for array in arrays if array.dtype.kind in "iu")
        return bool(read < STORED_BYTES and counts < STORED_BYTES)
    if read > _FOLDED_BYTES and not (op.elementwise or op.view or op in _REARRANGING):
        return False  # its time may grow faster than its operands
    size = sum(spec.nbytes for spec in (result.specs if isinstance(result, Parts) else (result,)))  # type: ignore[union-attr, misc]
    return bool(size <= max(_FOLDED_BYTES, _FOLDED_GROWTH * read))


def key_of(operand: Any) -> Hashable:
    if type(operand) is not Constant:
        return repr(operand)  # tells 1 from 1.0, and 0.0 from -0.0
    return operand.serial if operand.stored else (operand.spec, operand.array.tobytes())


def _compute(op: Op, operands: Sequence[Any], attrs: Attrs) -> Any:
    tensors = tuple(HostTensor(x.array, _HOST) if type(x) is Constant else x for x in operands)
    return _HOST._create(op, tensors, attrs).array
