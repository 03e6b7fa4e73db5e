"""What the rules of these families ask of their operands."""

from __future__ import annotations

from typing import Any

import numpy as np

from actorflow._ops.shapes import operand_spec
from actorflow._ops.spec import DType, Spec


def of_rank(what: str, x: Any, *ranks: int) -> Spec:
    spec = operand_spec(x)
    if spec.ndim not in ranks:
        raise ValueError(f"{what} must have {' or '.join(map(str, ranks))} dimensions, not {spec.ndim}")
    return spec


def real_dtype(*operands: Any) -> DType:
    """The common dtype of operands that must be integers or floats."""
    return _common_dtype("iuf", "integers or floats", operands)


def float_dtype(*operands: Any) -> DType:
    return _common_dtype("f", "floats", operands)


def integer_dtype(*operands: Any) -> DType:
    return _common_dtype("iu", "integers", operands)


def _common_dtype(kinds: str, needed: str, operands: tuple[Any, ...]) -> DType:
    dtype = np.result_type(*[x.dtype if isinstance(x, Spec) else x for x in operands])
    if dtype.kind not in kinds:
        raise TypeError(f"expected {needed}, not {dtype}; convert with astype")
    return dtype


def one_of(what: str, value: object, choices: Any) -> None:
    if value not in choices:
        raise ValueError(f"{what} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def working_dtype(dtype: DType) -> DType:
    """The dtype to compute in: float16 has neither the range for sums nor fast loops."""
    return np.dtype(np.float32) if dtype == np.float16 else dtype
