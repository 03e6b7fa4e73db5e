"""What two machines must agree on before they exchange marshalled messages and pickled code."""

from __future__ import annotations

import functools
import platform
import sys
from collections.abc import Mapping

import numpy as np

PROTOCOL = 1
"""Raised with any change to what a client, a worker and an actor say to each other."""

_PARTS_THAT_COUNT = {"protocol": 1, "actorflow": 2, "Python": 2, "NumPy": 1, "byte order": 1}


@functools.cache
def ours() -> dict[str, str]:
    import importlib.metadata  # slow, so it is left to the thread that connects

    return {
        "protocol": str(PROTOCOL),
        "actorflow": importlib.metadata.version("actorflow"),
        "Python": platform.python_version(),
        "NumPy": np.__version__,
        "byte order": sys.byteorder,
    }


def skew(worker: Mapping[str, str], client: Mapping[str, str]) -> str:
    """The differences that matter, in words. Empty if there are none."""
    differences = []
    for name, parts in _PARTS_THAT_COUNT.items():
        there, here = worker.get(name, "unknown"), client.get(name, "unknown")
        if there.split(".")[:parts] != here.split(".")[:parts]:
            differences.append(f"the worker has {name} {there} and the client {name} {here}")
    return "; ".join(differences)
