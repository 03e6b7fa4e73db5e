"""The stand-in for the two functions of `cupyx` that the back end uses."""

import contextlib

import cupy
import numpy as np


def empty_pinned(shape, dtype):
    return np.empty(shape, dtype)


@contextlib.contextmanager
def errstate(*, linalg):
    before, cupy.linalg.raises = cupy.linalg.raises, linalg == "raise"
    try:
        yield
    finally:
        cupy.linalg.raises = before
