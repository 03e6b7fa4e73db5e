"""CuPy's ufuncs, with their differences from NumPy's, and kernels of CUDA C compiled for the host."""

import ctypes
import subprocess
import tempfile

import numpy as np

from cupy.arrays import ndarray, unwrapped
from cupy.cuda import card

_NAMES = """
    abs absolute add arccos arccosh arcsin arcsinh arctan arctan2 arctanh bitwise_and bitwise_or bitwise_xor
    cbrt ceil conjugate copysign cos cosh deg2rad divide equal exp exp2 expm1 floor floor_divide fmax fmin
    fmod greater greater_equal hypot invert isfinite isinf isnan left_shift less less_equal log log10 log1p
    log2 logaddexp logical_and logical_not logical_or logical_xor maximum minimum multiply negative nextafter
    not_equal positive power rad2deg reciprocal remainder right_shift rint sign signbit sin sinh sqrt square
    subtract tan tanh trunc
"""
_ATOMIC = {"add": "iIlLqQefd", "subtract": "iI", "maximum": "iIlLqQfd", "minimum": "iIlLqQfd"}

# By ufunc: the kinds of result for which CuPy computes something else, and what.
_DIFFERENCES = {
    "floor_divide": ("f", lambda a, b: np.floor(a / b)),
    "remainder": ("f", lambda a, b: a - np.floor(a / b) * b),
    "fmod": ("iu", lambda a, b: np.where(b == 0, 0, np.fmod(a.astype(float), b.astype(float)))),
    "power": ("i", lambda a, b: np.where(b < 0, 0, a ** np.maximum(b, 0))),
    "left_shift": ("iu", lambda a, b: a << (b & 63)),  # undefined beyond the width
    "right_shift": ("iu", lambda a, b: a >> (b & 63)),
}


class ufunc:
    def __init__(self, name):
        self._name, self._ufunc = name, getattr(np, name)

    def __call__(self, *args, out=None, dtype=None, casting="same_kind"):
        operands = unwrapped(args)
        if self._name.startswith("logical") and any(map(np.iscomplexobj, operands)):
            raise TypeError(f"Wrong type of arguments for cupy_{self._name}")
        if self._name in _DIFFERENCES:
            kinds, compute = _DIFFERENCES[self._name]
            loop = self._ufunc(
                *[np.ones((), x.dtype) if hasattr(x, "dtype") else type(x)(1) for x in args]
            ).dtype
            if loop.kind in kinds:
                result = np.asarray(compute(*[np.asarray(x, loop) for x in operands])).astype(loop)
                return ndarray.of(np.positive(result, out=unwrapped(out)), out)
        return ndarray.of(
            self._ufunc(*operands, out=unwrapped(out), dtype=dtype, casting=casting), out, *args
        )

    def at(self, a, indices, b):
        if self._name not in _ATOMIC:
            raise NotImplementedError(f"`cupy_{self._name}.at` is not supported yet")
        if a.dtype.char not in _ATOMIC[self._name]:
            raise TypeError(f"cupy.{self._name}.at does not support {a.dtype}")
        atomic = {"maximum": np.fmax, "minimum": np.fmin}.get(self._name, self._ufunc)
        atomic.at(a.hidden, a.wrapped(indices), unwrapped(b))


UFUNCS = {name: ufunc(name) for name in _NAMES.split()}

_PROGRAM = """
#include <math.h>
#include <stdint.h>
#undef NAN  // NVRTC has neither
#undef INFINITY
typedef float float32_t; typedef double float64_t; typedef bool bool_t;
#define ROUNDED(name, sign) \\
    static float __f##name##_rn(float a, float b) {{ return a sign b; }} \\
    static double __d##name##_rn(double a, double b) {{ return a sign b; }}
ROUNDED(add, +) ROUNDED(sub, -) ROUNDED(mul, *)
extern "C" void run(long size, void **arrays) {{ for (long i = 0; i < size; i++) {{ {} }} }}
"""


class ElementwiseKernel:
    def __init__(self, in_params, out_params, operation, name):
        self._parameters = [parameter.split() for parameter in f"{in_params},{out_params}".split(",")]
        self._inputs = in_params.count(",") + 1
        names = [
            f"{dtype}_t &{name} = (({dtype}_t *)arrays[{index}])[i];"
            for index, (dtype, name) in enumerate(self._parameters)
        ]
        with tempfile.TemporaryDirectory() as folder:
            command = ["c++", "-shared", "-fPIC", "-xc++", "-", "-o", f"{folder}/{name}.so"]
            subprocess.run(command, input=_PROGRAM.format("".join(names) + operation), text=True, check=True)
            self._library = ctypes.CDLL(command[-1])

    def __call__(self, *args):
        assert [str(x.dtype) for x in args] == [dtype for dtype, _ in self._parameters]
        outputs = unwrapped(args[self._inputs :])
        inputs = [np.broadcast_to(x, outputs[0].shape).copy() for x in unwrapped(args[: self._inputs])]
        pointers = (ctypes.c_void_p * len(args))(*[x.ctypes.data for x in (*inputs, *outputs)])
        self._library.run(ctypes.c_long(outputs[0].size), pointers)
        card.fused_launches += 1
