"""The methods of NumPy's `Generator` that kernels use, with results on the GPU."""

from __future__ import annotations

import math
from typing import Any

import cupy
import numpy as np

from actorflow._ops.spec import Array
from actorflow_workers.backends.gpu.functions import on_host

_MANY = 1 << 16  # fewer are drawn by NumPy: each new CuPy generator first seeds a state for every GPU thread

Size = int | tuple[int, ...]


class Generator:
    def __init__(self, seed: Any) -> None:
        self._host = np.random.default_rng(seed)

    def random(self, size: Size, dtype: Any = np.float64) -> Array:
        return self._draw("random", size, dtype=dtype)

    def standard_normal(self, size: Size, dtype: Any = np.float64) -> Array:
        return self._draw("standard_normal", size, dtype=dtype)

    def standard_exponential(self, size: Size, dtype: Any = np.float64) -> Array:
        return self._draw("standard_exponential", size, dtype=dtype)

    def standard_gamma(self, shape: Array, size: Size, dtype: Any = np.float64) -> Array:
        return self._draw("standard_gamma", size, shape, dtype=dtype)

    def beta(self, a: Array, b: Array, size: Size) -> Array:
        return self._draw("beta", size, a, b)

    def poisson(self, lam: Array, size: Size) -> Array:
        return self._draw("poisson", size, lam)

    def binomial(self, n: Array, p: Array, size: Size) -> Array:
        return self._draw("binomial", size, n, p)

    def integers(
        self, low: Array, high: Array, size: Size, dtype: Any = np.int64, endpoint: bool = False
    ) -> Array:
        low, high = on_host(low), on_host(high)
        # CuPy takes one pair of bounds, and cannot cast a draw to a signed dtype that is narrower than it.
        if (
            _count(size) < _MANY
            or np.ndim(low)
            or np.ndim(high)
            or int(high) - int(low) >= 2**32
            or int(high) >= 2**63
        ):
            return cupy.asarray(self._host.integers(low, high, size, dtype, endpoint))
        self._host.integers(low, high, None, dtype, endpoint)  # raises for bad bounds
        return (
            self._device().integers(int(low), int(high), size, np.int64, endpoint).astype(dtype, copy=False)
        )

    def _draw(self, name: str, size: Size, *parameters: Array, **named: Any) -> Array:
        if _count(size) < _MANY:
            return cupy.asarray(getattr(self._host, name)(*map(on_host, parameters), size, **named))
        arrays = [cupy.asarray(parameter) for parameter in parameters]
        if arrays:  # CuPy checks no parameter, so NumPy is shown the extremes
            for extreme in (cupy.min, cupy.max):
                getattr(self._host, name)(*[extreme(array).item() for array in arrays])
        doubles = [array.astype(np.float64) for array in arrays]
        return getattr(self._device(), name)(*doubles, size, **named)

    def _device(self) -> Any:
        return cupy.random.default_rng(int(self._host.integers(2**63)))


def _count(size: Size) -> int:
    return math.prod(size) if isinstance(size, tuple) else size
