"""NumPy's functions, called on tensors: where each one runs, and what kind of result it has."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from actorflow._array.dispatch import Operand
from actorflow._array.numpy_adapters import ADAPTERS, VIEW_ADAPTERS
from actorflow._array.numpy_kernels import Slot, call_here, call_on_device
from actorflow._invalid import InvalidTypeError
from actorflow._ops.spec import UNKNOWN
from actorflow.linalg import SVDResult

Function: TypeAlias = Callable[..., Any]
Arguments: TypeAlias = dict[str, Any]

_DISPATCHER = type(np.sum)
_NO_VALUE = inspect.signature(np.sum).parameters["keepdims"].default
_MODULES = ("numpy", "numpy.fft", "numpy.linalg", "numpy.lib.scimath", "numpy.polynomial.polynomial")

_NO_VIEW = "it returns a view that no tensor can be; call it inside an af.kernel"
_NO_DATES = "tensors hold no dates; call it on tensor.numpy()"
_REFUSED: dict[Function, str] = {
    np.lib.stride_tricks.sliding_window_view: _NO_VIEW,
    np.trim_zeros: _NO_VIEW,
    np.busday_count: _NO_DATES,
    np.busday_offset: _NO_DATES,
    np.datetime_as_string: _NO_DATES,
    np.is_busday: _NO_DATES,
}

# Their results are files, text or dtypes, which belong in this process.
_FETCHING = {
    np.array2string,
    np.array_repr,
    np.array_str,
    np.min_scalar_type,
    np.save,
    np.savetxt,
    np.savez,
    np.savez_compressed,
}
_READING_DTYPES = {np.can_cast, np.common_type, np.iscomplexobj, np.isrealobj, np.result_type}
_READING_SHAPES = {np.diag_indices_from, np.einsum_path, np.tril_indices_from, np.triu_indices_from}
_SPLITTING = {np.array_split, np.dsplit, np.hsplit, np.split, np.vsplit}
_ANSWERING = {np.allclose, np.array_equal, np.array_equiv}  # with a Python bool
_OVERWRITING_FIRST = {np.copyto, np.fill_diagonal, np.place, np.put, np.put_along_axis, np.putmask}

# Older releases of NumPy have no signatures for functions written in C.
_C_PARAMETERS: dict[Function, tuple[str, ...]] = {
    np.concatenate: ("arrays", "axis", "out"),
    np.copyto: ("dst",),
    np.dot: ("a", "b", "out"),
    np.putmask: ("a",),
    np.unravel_index: ("indices", "shape"),
}


def _flags(*names: str) -> Callable[[Arguments], int | None]:
    return lambda given: 1 + extra if (extra := sum(bool(given.get(name)) for name in names)) else None


def _gradients(given: Arguments) -> int | None:
    axis = given.get("axis")
    count = np.ndim(given["f"]) if axis is None else np.size(axis)
    return count if count > 1 else None


def _histogram_parts(given: Arguments) -> int:
    sample = given["sample"]
    if isinstance(sample, list | tuple):
        return 1 + (len(sample) if np.ndim(sample[0]) else 1)
    return 1 + (sample.shape[1] if sample.ndim == 2 else 1)


# The length of the tuple that a function returns, or None if these arguments make it return one array.
_COUNTS: dict[Function, Callable[[Arguments], int | None]] = {
    np.average: _flags("returned"),
    np.gradient: _gradients,
    np.histogram: lambda given: 2,
    np.histogram2d: lambda given: 3,
    np.histogramdd: _histogram_parts,
    np.intersect1d: lambda given: 3 if given.get("return_indices") else None,
    np.ix_: lambda given: len(given["*"]),
    np.linalg.qr: lambda given: 2,
    np.linalg.svd: lambda given: 3 if given.get("compute_uv", True) else None,
    np.linspace: _flags("retstep"),
    np.meshgrid: lambda given: len(given["*"]),
    np.polydiv: lambda given: 2,
    np.polyfit: lambda given: 5 if given.get("full") else 2 if given.get("cov") else None,
    np.unique: _flags("return_index", "return_inverse", "return_counts"),
    np.unravel_index: lambda given: np.size(given["shape"]),
}
_CONTAINERS: dict[Function, Function] = {
    np.histogramdd: lambda counts, *edges: (counts, list(edges)),
    np.linalg.svd: SVDResult,
}


def call_function(function: Function, args: tuple[Any, ...], kwargs: Arguments) -> Any:
    for name, value in kwargs.items():
        # Wrappers often pass these on, and both mean that the argument was not given.
        if value is _NO_VALUE or (value is None and name == "out"):
            return call_function(function, args, {key: kwargs[key] for key in kwargs if key != name})
    if function in _SPLITTING and not isinstance(args[0] if args else kwargs["ary"], Operand):
        return call_here(function, args, kwargs)  # the parts of an ndarray are views of it
    adapter = _adapter(function, len(args), tuple(kwargs))
    if adapter is not None and (result := adapter(*args, **kwargs)) is not NotImplemented:
        return result
    if reason := _refusal(function):
        raise InvalidTypeError(f"{function.__module__}.{function.__name__} does not take tensors: {reason}")
    if function in _FETCHING:
        return call_here(function, args, kwargs)
    if function in _READING_DTYPES or function in _READING_SHAPES:
        stand_in = functools.partial(_stand_in, shaped=function in _READING_SHAPES)
        return function(*map(stand_in, args), **{name: stand_in(value) for name, value in kwargs.items()})
    return _run_as_kernel(function, list(args), kwargs)


@functools.lru_cache(maxsize=1024)
def _adapter(function: Function, positional: int, keywords: tuple[str, ...]) -> Function | None:
    """The adapter of `function`, if it has one that takes these arguments."""
    adapter = ADAPTERS.get(function) or VIEW_ADAPTERS.get(function)
    if adapter is not None:
        try:
            inspect.signature(adapter).bind(*range(positional), **dict.fromkeys(keywords))
        except TypeError:
            return None
    return adapter


def _refusal(function: Function) -> str | None:
    if function in _REFUSED:
        return _REFUSED[function]
    if function in VIEW_ADAPTERS:
        return f"with these arguments {_NO_VIEW}"
    if function.__module__ not in _MODULES:
        return "its kind of result is not known; call it inside an af.kernel, or on tensor.numpy()"
    if type(function) is not _DISPATCHER:
        return "like= cannot name a device; use actorflow's function with device="
    return None


def _stand_in(value: Any, shaped: bool) -> Any:
    if not isinstance(value, Operand):
        return value
    spec = value._spec if value._spec.dtype is not None and not shaped else value._settled_spec()
    if spec.dtype is None or (shaped and (spec.shape is None or None in spec.shape)):
        raise InvalidTypeError(f"a tensor that is {spec} is not known well enough until the graph runs")
    return np.broadcast_to(np.zeros((), spec.dtype), spec.shape if shaped else ())  # type: ignore[arg-type]


@functools.cache
def _positional_names(function: Function) -> tuple[str, ...]:
    if function in _C_PARAMETERS or inspect.isbuiltin(inspect.unwrap(function)):
        return _C_PARAMETERS.get(function, ())
    parameters = inspect.signature(function).parameters.values()
    return tuple(p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD))


def _run_as_kernel(function: Function, args: list[Any], kwargs: Arguments) -> Any:
    names = _positional_names(function)
    given = {**dict(zip(names, args, strict=False)), **kwargs, "*": args[len(names) :]}

    def slot(name: str) -> Slot:
        return name if name in kwargs else names.index(name)

    if given.get("overwrite_input"):  # a permission, not a request, and a kernel's inputs are read-only
        holder: Any = kwargs if "overwrite_input" in kwargs else args
        holder[slot("overwrite_input")] = False
    written = None
    if function in _OVERWRITING_FIRST or (function is np.nan_to_num and not given.get("copy", True)):
        written = slot(names[0])
    elif given.get("out") is not None:
        written = slot("out")

    name = function.__name__
    count = _COUNTS[function](given) if function in _COUNTS else None
    if count is not None:
        parts = call_on_device(
            name, function, args, kwargs, results=[UNKNOWN] * count, written=[None] * count
        )
        return _CONTAINERS[function](*parts) if function in _CONTAINERS else parts
    (result,) = call_on_device(name, function, args, kwargs, written=[written])
    if function in _OVERWRITING_FIRST:
        return None
    return bool(result._to_host()) if function in _ANSWERING else result
