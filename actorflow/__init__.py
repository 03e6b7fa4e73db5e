"""NumPy work on device processes that you can await."""

import importlib
from typing import Any

from actorflow import errors as errors
from actorflow._array.creation import *
from actorflow._array.dtypes import *
from actorflow._array.elementwise import *
from actorflow._array.indexing import *
from actorflow._array.inspection import *
from actorflow._array.kernels import kernel as kernel
from actorflow._array.manipulation import *
from actorflow._array.products import *
from actorflow._array.reductions import *
from actorflow._array.searching import *
from actorflow._array.tensor import Tensor as Tensor

# Imported on first use, so that a program or an actor pays only for what it needs.
_LAZY_MODULES = ("fft", "linalg", "nn", "random")
_LAZY_NAMES = {
    "ConfigProto": "actorflow._proto",
    "Graph": "actorflow._graph.graph",
    "GraphDef": "actorflow._proto",
    "Run": "actorflow._graph.runner",
    "RunMetadata": "actorflow._proto",
    "RunOptions": "actorflow._proto",
    "Runner": "actorflow._graph.runner",
    "Session": "actorflow._graph.session",
}


def __getattr__(name: str) -> Any:
    if name in _LAZY_MODULES:
        return importlib.import_module(f"actorflow.{name}")
    if name not in _LAZY_NAMES:
        raise AttributeError(f"module 'actorflow' has no attribute {name!r}")
    globals()[name] = value = getattr(importlib.import_module(_LAZY_NAMES[name]), name)
    return value
