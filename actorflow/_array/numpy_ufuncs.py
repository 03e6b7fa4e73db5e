"""Ufuncs, NumPy's or another library's, called on tensors."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from actorflow._array import reductions
from actorflow._array.dispatch import Operand, apply
from actorflow._array.mutation import into
from actorflow._array.numpy_kernels import Slot, call_on_device
from actorflow._invalid import as_ours
from actorflow._ops.elementwise import UFUNC_OPS
from actorflow._ops.products import MATMUL
from actorflow._ops.shapes import broadcast, check_fits
from actorflow._ops.spec import UNKNOWN, Scalar, Spec, Unranked

_OPS = {**UFUNC_OPS, np.matmul: MATMUL}
_REDUCTIONS: dict[np.ufunc, Callable[..., Any]] = {
    np.add: reductions.sum,
    np.multiply: reductions.prod,
    np.maximum: reductions.max,
    np.minimum: reductions.min,
    np.logical_and: reductions.all,
    np.logical_or: reductions.any,
}


def call_ufunc(ufunc: np.ufunc, method: str, inputs: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if method == "__call__":
        if not kwargs and ufunc in _OPS:
            return apply(_OPS[ufunc], inputs)
        return _call(ufunc, inputs, dict(kwargs))
    if method == "reduce" and ufunc in _REDUCTIONS and kwargs.keys() <= {"axis", "keepdims"}:
        return _REDUCTIONS[ufunc](inputs[0], **{"axis": 0, **kwargs})
    name, function = f"{ufunc.__name__}.{method}", getattr(ufunc, method)
    if method == "at":
        call_on_device(name, function, inputs, kwargs, written=[0])
        return None
    if "out" in kwargs and len(kwargs["out"]) == 1:
        return call_on_device(name, function, inputs, {**kwargs, "out": kwargs["out"][0]}, written=["out"])[0]
    results = call_on_device(
        name, function, inputs, kwargs, results=[UNKNOWN] * ufunc.nout, written=[None] * ufunc.nout
    )
    return results if ufunc.nout > 1 else results[0]


def _call(ufunc: np.ufunc, inputs: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    outs = kwargs.pop("out", ())
    if ufunc in _OPS and not kwargs and outs and isinstance(outs[0], Operand):
        beside = next(x for x in (*inputs, *outs) if isinstance(x, Operand))
        return into(outs[0], beside.device._create(_OPS[ufunc], inputs, ()))  # type: ignore[arg-type]
    written: list[Slot | None] = [None if out is None else ufunc.nin + i for i, out in enumerate(outs)]
    results = call_on_device(
        ufunc.__name__,
        ufunc,
        (*inputs, *outs),
        kwargs,
        results=_predict(ufunc, inputs, outs, kwargs),
        written=written or [None] * ufunc.nout,
    )
    return results if ufunc.nout > 1 else results[0]


def _predict(
    ufunc: np.ufunc, inputs: Sequence[Any], outs: Sequence[Any], kwargs: dict[str, Any]
) -> list[Spec | Unranked]:
    """The results' specs, from a call on empty arrays. A bad dtype or shape is thus refused at once."""
    given = [*inputs, *(out for out in outs if out is not None), kwargs.get("where", True)]
    specs = [x._spec if isinstance(x, Operand) else Spec(np.asarray(x).dtype, np.shape(x)) for x in given]
    known = [spec for spec in specs if type(spec) is Spec]
    if ufunc.signature is not None or len(known) < len(specs):
        return [UNKNOWN] * ufunc.nout
    dtypes = (spec.dtype for spec in known)
    stand_ins = [_stand_in(x, None if x is None else next(dtypes)) for x in (*inputs, *outs)]
    unmasked = {name: value for name, value in kwargs.items() if name != "where"}
    try:
        shape = broadcast(*(spec.shape for spec in known))
        for out in known[ufunc.nin : -1]:
            check_fits(shape, out.shape)
        with np.errstate(all="ignore"):
            probed = ufunc(*stand_ins, **unmasked)
    except (TypeError, ValueError, OverflowError) as error:
        raise as_ours(error, f"{ufunc.__name__}({', '.join(map(str, known[: ufunc.nin]))})") from None
    return [Spec(part.dtype, shape) for part in (probed if ufunc.nout > 1 else [probed])]


def _stand_in(operand: Any, dtype: Any) -> Any:
    # Python's scalars stay as they are, because they promote more weakly than any array.
    is_weak = isinstance(operand, Scalar | None) and not isinstance(operand, np.generic)
    return operand if is_weak else np.empty(0, dtype)
