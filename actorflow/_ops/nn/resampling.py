"""Which cells each result of a resize reads along one axis, and with what weights.

Places are found in single precision, as TensorFlow does, so that they round to the same cells.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from actorflow._ops.spec import Array

COORDINATES = ("half_pixel", "align_corners", "asymmetric")

_F = np.float32
_CUBIC_STEPS = 1024  # TensorFlow looks its cubic weights up in a table this long


class Taps(NamedTuple):
    """Both arrays are [taps, results]. Every index is in bounds."""

    indices: Array
    weights: Array
    linear: bool = False
    """There are two taps whose weights sum to 1."""


def _cubic(x: Array, a: float) -> Array:
    return np.where(x < 1, ((a + 2) * x - (a + 3)) * x * x + 1, ((a * x - 5 * a) * x + 8 * a) * x - 4 * a)


def _mitchell(x: Array) -> Array:
    return np.where(x < 1, (7 / 6 * x - 2) * x * x + 8 / 9, ((-7 / 18 * x + 2) * x - 10 / 3) * x + 16 / 9)


FILTERS: dict[str, tuple[float, Callable[[Array], Array]]] = {
    "box": (1, lambda x: (x < 0.5) + 0.5 * (x == 0.5)),
    "linear": (1, lambda x: 1 - x),
    "cubic": (2, lambda x: _cubic(x, -0.5)),
    "mitchell": (2, _mitchell),
    "gaussian": (1.5, lambda x: np.exp(-2 * x * x)),
    "lanczos1": (1, lambda x: np.sinc(x) ** 2),
    "lanczos3": (3, lambda x: np.sinc(x) * np.sinc(x / 3)),
    "lanczos5": (5, lambda x: np.sinc(x) * np.sinc(x / 5)),
}
"""Each filter's radius, and its value at distances within that."""
PLAIN_METHODS = ("nearest", "linear", "cubic", "area")


def _normalized(weights: Array) -> Array:
    total = weights.sum(0)
    return weights / np.where(np.abs(total) < 1e-35, 1, total)


@functools.lru_cache(maxsize=256)
def filtered(length: int, count: int, method: str, antialias: bool, scale: float, shift: float) -> Taps:
    """Taps under a filter, where the result is the input scaled and then shifted."""
    radius, shape = FILTERS[method]
    step = _F(1) / _F(scale)
    width = max(step, _F(1)) if antialias else _F(1)
    centers = (np.arange(count, dtype=_F) + _F(0.5)) * step - step * _F(shift)
    first = np.ceil(centers - _F(radius) * width - _F(0.5)).clip(0, length - 1)
    indices = first + np.arange(math.ceil(min(2 * radius * float(width) + 1, length)), dtype=_F)[:, None]
    distances = np.abs((indices + _F(0.5) - centers) * (_F(1) / width)).astype(np.float64)
    counted = (distances < radius) & (indices < length) & (centers >= 0) & (centers <= length)
    return _taps(indices, _normalized(np.where(counted, shape(distances), 0)), length)


def _taps(indices: Array, weights: Array, length: int) -> Taps:
    return Taps(indices.astype(np.intp).clip(0, length - 1), weights.astype(np.float64))


@functools.lru_cache(maxsize=256)
def taps_for(length: int, count: int, method: str, coordinates: str, antialias: bool) -> Taps:
    if antialias or method not in PLAIN_METHODS:
        return filtered(length, count, method, antialias, float(_F(count) / _F(length)), 0.0)
    aligned, centered = coordinates == "align_corners", coordinates == "half_pixel"
    step = _F(length - 1) / _F(count - 1) if aligned and count > 1 else _F(length) / _F(count)
    results = np.arange(count, dtype=_F)
    if method == "area":
        starts, stops = results * step, (results + 1) * step
        cells = np.floor(starts) + np.arange(math.ceil(step) + 1)[:, None]
        shares = (np.minimum(cells + 1, stops) - np.maximum(cells, starts)).clip(0)
        with np.errstate(invalid="ignore"):
            return _taps(cells, shares / np.float64(step), length)
    places = (results + _F(0.5)) * step if centered else results * step
    if method == "nearest":
        return _taps(np.floor(places.astype(np.float64) + 0.5 * aligned)[None], np.ones((1, count)), length)
    places = places - _F(0.5) if centered else places
    below = np.floor(places)
    beyond = (places - below).astype(np.float64)
    if method == "linear":
        taps = _taps(np.stack([below, np.ceil(places)]), np.stack([1 - beyond, beyond]), length)
        return taps._replace(linear=True)
    offsets = np.arange(-1, 3)[:, None]
    distances = np.abs(offsets - np.rint(beyond * _CUBIC_STEPS) / _CUBIC_STEPS)
    cells = below + offsets
    if not centered:
        return _taps(cells, _cubic(distances, -0.75), length)
    return _taps(cells, _normalized(_cubic(distances, -0.5) * ((cells >= 0) & (cells < length))), length)
