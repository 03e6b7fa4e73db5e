"""Tensors that compute at once, in this process: for folding constants and for running lowerings."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from actorflow._array.dispatch import Operand, Place, host_array
from actorflow._array.tensor import Tensor
from actorflow._invalid import as_ours
from actorflow._ops.spec import IMMEDIATES, AnySpec, Array, spec_of
from actorflow._ops.table import Attrs, Op

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray


@dataclass(frozen=True, slots=True)
class Host(Place):
    """This process, computing with the array namespace `xp`."""

    xp: Any = np

    def _create(self, op: Op, operands: tuple[Any, ...], attrs: Attrs) -> HostTensor:
        values = [self._value_of(operand) for operand in operands]
        specs = [value if type(value) in IMMEDIATES else spec_of(value) for value in values]
        op.infer(specs, attrs)
        if op.in_place:
            values[0] = self.xp.array(values[0], order="C")
        try:
            with np.errstate(all="ignore"):
                return HostTensor(op.bind(self.xp, attrs)(*values), self)
        except Exception as error:
            if op.foreign:
                raise
            raise as_ours(error, op.describe(specs, attrs)) from None

    def _value_of(self, operand: Any) -> Any:
        if isinstance(operand, HostTensor):
            return operand.array
        return operand if type(operand) in IMMEDIATES else self._take(operand).array

    def _take(self, value: Any, dtype: DTypeLike | None = None) -> HostTensor:
        source = value._to_host() if isinstance(value, Operand) else value
        return HostTensor(self.xp.array(host_array(source, dtype)), self)

    def _place(self, name: str | None) -> Place:
        return self


class HostTensor(Tensor):
    """An array of this process behind the tensor interface. It cannot be changed in place."""

    __slots__ = ("_host", "array")

    def __init__(self, array: Array, host: Host) -> None:
        self.array = array
        self._host = host

    @property
    def _spec(self) -> AnySpec:
        return spec_of(self.array)

    @property
    def device(self) -> Host:
        return self._host

    def _apply(self, op: Op, operands: tuple[Any, ...], attrs: Attrs) -> Tensor:
        return self._host._create(op, operands, attrs)

    def _to_host(self) -> NDArray[Any]:
        xp = self._host.xp
        return np.array(self.array if xp is np else xp.asnumpy(self.array))
