"""The `xp` that kernels get on a GPU: CuPy, with NumPy's behaviour wherever the two differ."""

from __future__ import annotations

import functools
import operator
import traceback
from collections.abc import Callable, Mapping
from typing import Any

import cupy
import numpy as np

from actorflow._ops.layouts import written
from actorflow._ops.plan import BOOKKEEPING
from actorflow._ops.spec import Array, DType, spec_of
from actorflow._ops.table import Attrs, Op
from actorflow.errors import ActorflowError, UnimplementedError
from actorflow_workers.backends.gpu import elementwise, functions, linalg, random, scatter
from actorflow_workers.backends.gpu.clock import EventClock


class Overlay:
    """A module, with some of its attributes replaced."""

    def __init__(self, module: Any, replacements: Mapping[str, Any]) -> None:
        self._module = module
        vars(self).update(replacements)

    def __getattr__(self, name: str) -> Any:
        vars(self)[name] = value = getattr(self._module, name)
        return value


def with_numpy_semantics(module: Any) -> dict[str, Any]:
    """The elementwise functions that `module` needs replaced, built on those that it has."""
    return {name: functools.partial(function, module) for name, function in elementwise.FUNCTIONS.items()}


class Namespace(Overlay):
    def __init__(self, *, soft_placement: bool) -> None:
        self.soft_placement = soft_placement
        self.clock = EventClock()
        replacements = with_numpy_semantics(Overlay(cupy, {"asarray": functions.asarray}))
        replacements |= functions.FUNCTIONS
        for name in scatter.UFUNCS:
            # A partial takes attributes, and costs less to call than an object of our own.
            replacements[name] = ufunc = functools.partial(replacements.get(name) or getattr(cupy, name))
            vars(ufunc)["at"] = functools.partial(scatter.at, name, ufunc)
        modules = {
            "linalg": Overlay(cupy.linalg, linalg.FUNCTIONS),
            "fft": Overlay(cupy.fft, functions.TRANSFORMS),
            "random": Overlay(cupy.random, {"default_rng": random.Generator}),
        }
        super().__init__(cupy, replacements | modules)

    def bind_op(self, op: Op, attrs: Attrs) -> Callable[..., Array]:
        stays = op.foreign or op in BOOKKEEPING  # their operands are more than arrays
        return op.bind_kernel(self, attrs) if stays else Kernel(self, op, attrs)


class Kernel:
    """An op's kernel on the GPU. What CuPy cannot do is done on the host, or refused."""

    __slots__ = ("_attrs", "_kernel", "_op", "_xp")

    def __init__(self, xp: Namespace, op: Op, attrs: Attrs) -> None:
        self._xp, self._op, self._attrs = xp, op, attrs
        self._kernel = self.bound_to(xp)

    def bound_to(self, xp: Any) -> Callable[..., Array]:
        op = self._op
        if op.name in functions.KERNELS:
            named = dict(zip(op.attrs, self._attrs, strict=True))
            return functools.partial(functions.KERNELS[op.name], xp, **named)
        if isinstance(op.kernel, str):
            try:
                operator.attrgetter(op.kernel)(xp)
            except AttributeError:
                return functools.partial(_missing, op.kernel)
        return op.bind_kernel(xp, self._attrs)

    def __call__(self, *operands: Any, out: Array = None) -> Array:
        try:
            return self._kernel(*operands) if out is None else self._kernel(*operands, out=out)
        except Exception as error:
            if not _is_a_lack(error):
                raise
            lack = f"{type(error).__name__}: {error}"
        result = self._with_floats(operands)
        if result is None:
            result = self._on_host(operands, lack)
        return written(result, out)

    def _with_floats(self, operands: tuple[Any, ...]) -> Array:
        """CuPy takes no int of over 64 bits. As a float it does as well, if the dtype comes out the same."""
        floats = [float(x) if type(x) is int and not -(2**63) <= x < 2**64 else x for x in operands]
        if all(map(operator.is_, floats, operands)):
            return None
        specs = [spec_of(x) if hasattr(x, "dtype") else x for x in operands]
        result = self(*floats)
        return result if result.dtype == self._op.infer(specs, self._attrs).dtype else None

    def _on_host(self, operands: tuple[Any, ...], lack: str) -> Array:
        if not self._xp.soft_placement:
            raise UnimplementedError(
                f"CuPy cannot do this on a GPU ({lack}); move the inputs with .to_device('cpu:0'), "
                "or set allow_soft_placement in the session's config"
            )
        arrays = [x.get() if isinstance(x, cupy.ndarray) else x for x in operands]
        result = self._op.bind(np, self._attrs)(*arrays)
        return tuple(map(upload, result)) if type(result) is tuple else upload(result)


def check_dtype(dtype: DType) -> None:
    if dtype.char in "gG":
        raise UnimplementedError(f"a GPU has no {dtype}; convert it with astype, or keep it on a CPU")


def upload(array: Array) -> Array:
    check_dtype(array.dtype)
    return functions.array(array)


def _missing(name: str, *operands: Any, out: Array = None) -> Array:
    raise NotImplementedError(f"it has no {name}")


def _is_a_lack(error: Exception) -> bool:
    """The op's rule has accepted these operands, so if CuPy objects to their types, it lacks something."""
    if isinstance(error, NotImplementedError):
        return not isinstance(error, ActorflowError)
    modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(error.__traceback__))
    objects = isinstance(error, TypeError | OverflowError) or str(error).startswith("Unsupported dtype")
    return objects and any(module.startswith("cupy") for module in modules)
