"""CuPy's generator, which has fewer methods than NumPy's and takes only numbers as bounds."""

from types import SimpleNamespace

import numpy as np

from cupy.arrays import lifted, ndarray

_METHODS = """
    beta(a b size) binomial(n p size) poisson(lam size) random(size dtype) standard_exponential(size dtype)
    standard_gamma(shape size dtype) standard_normal(size dtype)
"""


def default_rng(seed):
    generator = np.random.Generator(np.random.SFC64(seed))

    def integers(low, high, size, dtype, endpoint):
        return ndarray.of(generator.integers(int(low), int(high), size, np.iinfo(dtype).dtype, endpoint))

    methods = lifted(generator, _METHODS)
    binomial = methods["binomial"]
    methods["binomial"] = lambda n, p, size: binomial(n.astype(np.int64), p, size)
    return SimpleNamespace(**methods, integers=integers)
