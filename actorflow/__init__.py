"""NumPy work on device processes that you can await."""

import importlib as _importlib
import typing as _typing

from actorflow import errors as errors
from actorflow._array.inspection import __array_api_version__ as __array_api_version__
from actorflow._array.inspection import __array_namespace_info__ as __array_namespace_info__
from actorflow._array.kernels import kernel as kernel
from actorflow._array.namespace import *
from actorflow._array.tensor import Tensor as Tensor
from actorflow._eager.options import DevicePlacementPolicy as DevicePlacementPolicy
from actorflow._eager.session import EagerSession as EagerSession
from actorflow._eager.session import Statistics as Statistics
from actorflow._eager.state import Resource as Resource
from actorflow._eager.state import Variable as Variable
from actorflow._eager.tensor import Device as Device
from actorflow._engine.reaper import ResourceCleanupStrategy as ResourceCleanupStrategy
from actorflow._engine.scheduler import QueueLimit as QueueLimit

if _typing.TYPE_CHECKING:
    from actorflow import fft as fft
    from actorflow import linalg as linalg
    from actorflow import nn as nn
    from actorflow import random as random
    from actorflow._cluster.cluster import Cluster as Cluster
    from actorflow._graph.builder import OperationBuilder as OperationBuilder
    from actorflow._graph.graph import Graph as Graph
    from actorflow._graph.runner import Run as Run
    from actorflow._graph.runner import Runner as Runner
    from actorflow._graph.session import Session as Session
    from actorflow._graph.store import Operation as Operation

# Imported on first use, so that a program or an actor pays only for what it needs.
_LAZY_MODULES = ("fft", "linalg", "nn", "random")
_LAZY_NAMES = {
    "Cluster": "actorflow._cluster.cluster",
    "ConfigProto": "actorflow._proto",
    "Graph": "actorflow._graph.graph",
    "GraphDef": "actorflow._proto",
    "Operation": "actorflow._graph.store",
    "OperationBuilder": "actorflow._graph.builder",
    "Run": "actorflow._graph.runner",
    "RunMetadata": "actorflow._proto",
    "RunOptions": "actorflow._proto",
    "Runner": "actorflow._graph.runner",
    "Session": "actorflow._graph.session",
}
_ELSEWHERE = {
    "cast": "af.astype",
    "constant": "af.asarray",
    "convert_to_tensor": "af.asarray",
    "placeholder": "graph.placeholder",
    "tensor": "af.asarray",
}


def _advice(name: str) -> str:
    """Where to find what users of other libraries look for here."""
    if name.startswith("_"):
        return ""
    if name in _ELSEWHERE:
        return f"; use {_ELSEWHERE[name]}"
    if (reduction := name.removeprefix("reduce_")) in globals():
        return f"; use af.{reduction}"
    if callable(vars(_importlib.import_module("numpy")).get(name)):
        return f"; use numpy.{name}: NumPy's functions take tensors"
    return f"; use af.nn.{name}" if name in __getattr__("nn").__all__ else ""


def __getattr__(name: str) -> _typing.Any:
    if name in _LAZY_MODULES:
        return _importlib.import_module(f"actorflow.{name}")
    if name not in _LAZY_NAMES:
        raise AttributeError(f"module 'actorflow' has no attribute {name!r}{_advice(name)}")
    globals()[name] = value = getattr(_importlib.import_module(_LAZY_NAMES[name]), name)
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *_LAZY_MODULES, *_LAZY_NAMES})
