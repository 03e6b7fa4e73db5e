"""An array that NumPy cannot see into."""

import re
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

import cupy
from cupy.cuda import card

_METHODS = """
    all(SELF axis out keepdims) any(SELF axis out keepdims) argmax(SELF axis out keepdims)
    argmin(SELF axis out keepdims) clip(SELF min max out) conj(SELF)
    cumprod(SELF axis dtype out) cumsum(SELF axis dtype out) diagonal(SELF offset axis1 axis2)
    fill(SELF value) flatten(SELF order) max(SELF axis out keepdims) mean(SELF axis dtype out keepdims)
    min(SELF axis out keepdims) nonzero(SELF) prod(SELF axis dtype out keepdims) ravel(SELF order)
    repeat(SELF repeats axis) squeeze(SELF axis)
    std(SELF axis dtype out ddof keepdims) sum(SELF axis dtype out keepdims) swapaxes(SELF axis1 axis2)
    var(SELF axis dtype out ddof keepdims) view(SELF dtype)
"""


def unwrapped(x):
    """What NumPy needs for an argument that CuPy would accept."""
    if isinstance(x, np.ndarray):
        raise TypeError(f"Unsupported type {type(x)}")
    if type(x) is int and not -(2**63) <= x < 2**64:
        raise OverflowError("Python int too large to convert to C long")
    if type(x) in (list, tuple):
        return type(x)(map(unwrapped, x))
    return x.hidden if isinstance(x, ndarray) else x


def _lift(function, parameters):
    names = [parameter.lower().lstrip("*") for parameter in parameters]

    def call(*args, **named):
        if len(args) > len(names) or not named.keys() <= set(names):
            raise TypeError(f"CuPy's {function.__name__} takes only {names}")
        for parameter, value in zip(parameters, args, strict=False):
            values = value if parameter[0] == "*" else [value] * parameter.isupper()
            if not all(isinstance(x, ndarray) for x in values):
                raise AttributeError(f"CuPy's {function.__name__} needs a device array for {parameter}")
        axis = (dict(zip(names, args, strict=False)) | named).get("axis")
        if "keepdims" in names and axis in (0, -1) and not args[0].ndim:
            raise np.exceptions.AxisError(axis, 0)
        result = function(*unwrapped(args), **{name: unwrapped(value) for name, value in named.items()})
        return ndarray.of(result, *args, *named.values())

    return call


def lifted(owner, declarations):
    """The functions of `owner` that are declared, for device arrays."""
    found = re.findall(r"(\w+)\((.*?)\)", declarations)
    return {name: _lift(getattr(owner, name), parameters.split()) for name, parameters in found}


class Pointer(NamedTuple):
    array: np.ndarray
    offset: int = 0

    def __add__(self, offset):
        return Pointer(self.array, self.offset + offset)


def _operator(name, reflected=False, in_place=False):
    def apply(self, *other):
        operands = (*other, self) if reflected else (self, *other)
        return getattr(cupy, name)(*operands, out=self if in_place else None)

    return apply


def _operators(name):
    return _operator(name), _operator(name, reflected=True), _operator(name, in_place=True)


class ndarray:
    __array_priority__ = 100
    __hash__ = None
    base = None

    def __init__(self, shape, dtype, memptr, strides):
        self.hidden = np.ndarray(shape, dtype, memptr.array, memptr.offset, strides)

    @classmethod
    def of(cls, result, *sources):
        """A result of NumPy's on the device. It may be one of `sources`, or a view of one."""
        if result is None:
            return None
        if isinstance(result, tuple | list):
            return tuple(cls.of(part, *sources) for part in result)
        made = object.__new__(cls)
        made.hidden = result = np.asarray(result)
        for source in sources:
            if isinstance(source, cls) and source.hidden is result:
                return source
            if (
                isinstance(source, cls)
                and result.base is not None
                and _owner(result) is _owner(source.hidden)
            ):
                made.base = source if source.base is None else source.base
        if result.dtype.char not in "?bBhHiIlLqQefdFD":
            raise ValueError(f"Unsupported dtype {result.dtype}")
        card.allocate(result.nbytes if result.base is None else 0)
        return made

    def __array__(self, dtype=None, copy=None):
        raise TypeError("Implicit conversion to a NumPy array is not allowed. Please use `.get()`")

    def __getattr__(self, name):
        if name in ("dtype", "itemsize", "nbytes", "ndim", "shape", "size", "strides"):
            return getattr(self.hidden, name)
        if name in ("T", "mT", "real", "imag"):
            return self.of(getattr(self.hidden, name), self)
        if name in _methods:
            return _methods[name].__get__(self)
        raise AttributeError(f"the array of CuPy's stand-in has no {name!r}")

    @property
    def flags(self):
        names = ("c_contiguous", "f_contiguous", "fnc", "forc")  # and no `writeable`
        return SimpleNamespace(**{name: getattr(self.hidden.flags, name) for name in names})

    @property
    def data(self):
        return Pointer(self.hidden)

    def get(self, *, out=None, blocking=True):
        if out is None:
            card.synchronize()
            return self.hidden.copy()
        assert (out.dtype, out.shape) == (self.dtype, self.shape)
        card.copies.append((out, self.hidden.copy()))
        if blocking:
            card.synchronize()
        return out

    def astype(self, dtype, order="K", *, copy=True):
        return self.of(self.hidden.astype(dtype, order, copy=copy), self)

    def copy(self, order="C"):
        return self.of(self.hidden.copy(order))

    def reshape(self, *shape):
        return self.of(self.hidden.reshape(*shape), self)

    def transpose(self, *axes):
        return self.of(self.hidden.transpose(*axes), self)

    def round(self, decimals=0):
        wide = np.promote_types(self.dtype, float) if self.dtype.kind in "fc" else self.dtype
        rounded = self.hidden.astype(wide).round(decimals)
        return self.of(rounded.astype(self.dtype) if wide != self.dtype else rounded)

    def argsort(self, axis=-1, kind=None):
        assert kind in (None, "stable")
        return self.of(self.hidden.argsort(axis, "stable"))

    def sort(self, axis=-1, kind=None):
        if not self.flags.c_contiguous:
            raise NotImplementedError("Sorting non-contiguous array is not supported.")
        self.hidden.sort(axis, "stable")

    def take(self, indices, axis=None, out=None):
        indices = asarray(indices).hidden.astype(np.intp)
        return self.of(self.hidden.take(indices, axis, unwrapped(out), "wrap"), out)

    def wrapped(self, key):
        """`key` for NumPy, with its index arrays wrapped around as CuPy wraps them."""
        items = [x.hidden if isinstance(x, ndarray) else x for x in (key if type(key) is tuple else (key,))]
        kinds = [x.dtype.kind if isinstance(x, np.ndarray) else "" for x in items]
        widths = [
            x.ndim if k == "b" else x is not None and x is not ... for x, k in zip(items, kinds, strict=True)
        ]
        axis = 0
        for position, (item, kind, width) in enumerate(zip(items, kinds, widths, strict=True)):
            if kind in ("i", "u") and self.shape[axis]:
                items[position] = np.asarray(item.astype(np.intp) % self.shape[axis])
            axis += self.ndim - sum(widths) if item is ... else width
        return tuple(items) if any(item is ... for item in items) else (*items, ...)

    def __getitem__(self, key):
        return self.of(self.hidden[self.wrapped(key)], self)

    def __setitem__(self, key, value):
        key, value = (
            self.wrapped(key),
            value.hidden if isinstance(value, ndarray) else _filled(unwrapped(value)),
        )
        if not any(isinstance(item, np.ndarray) for item in key):
            self.hidden[key] = value
            return
        # Which write to a repeated index stays is undefined. Here it is the first, and in NumPy the last.
        places = np.arange(self.size).reshape(self.shape)[key]
        values = np.empty(places.shape, self.dtype)
        values[...] = value
        self.hidden.flat[places.ravel()[::-1]] = values.ravel()[::-1]

    def __len__(self):
        return len(self.hidden)

    def __iter__(self):
        return (self[index] for index in range(len(self)))

    def __bool__(self):
        return bool(self.get())

    def __int__(self):
        return int(self.get())

    def __float__(self):
        return float(self.get())

    def __str__(self):
        return str(self.get())

    def item(self):
        return self.get().item()

    def tolist(self):
        return self.get().tolist()

    def tobytes(self):
        return self.get().tobytes()

    __add__, __radd__, __iadd__ = _operators("add")
    __sub__, __rsub__, __isub__ = _operators("subtract")
    __mul__, __rmul__, __imul__ = _operators("multiply")
    __truediv__, __rtruediv__, __itruediv__ = _operators("divide")
    __floordiv__, __rfloordiv__, __ifloordiv__ = _operators("floor_divide")
    __mod__, __rmod__, __imod__ = _operators("remainder")
    __pow__, __rpow__, __ipow__ = _operators("power")
    __and__, __rand__, __iand__ = _operators("bitwise_and")
    __or__, __ror__, __ior__ = _operators("bitwise_or")
    __xor__, __rxor__, __ixor__ = _operators("bitwise_xor")
    __lshift__, __rlshift__, __ilshift__ = _operators("left_shift")
    __rshift__, __rrshift__, __irshift__ = _operators("right_shift")
    __matmul__ = _operator("matmul")
    __neg__, __abs__, __invert__ = _operator("negative"), _operator("absolute"), _operator("invert")
    __lt__, __le__ = _operator("less"), _operator("less_equal")
    __gt__, __ge__ = _operator("greater"), _operator("greater_equal")
    __eq__, __ne__ = _operator("equal"), _operator("not_equal")


_methods = lifted(np.ndarray, _METHODS)


def _owner(array):
    return array.base if isinstance(array.base, np.ndarray) else array


def _filled(value):
    """A value from the host as `fill` stores it, which clears the bytes for a zero."""
    return np.zeros_like(value) if not np.ndim(value) and value == 0 else value


def array(obj, dtype=None, copy=True, order="K"):
    if isinstance(obj, ndarray):
        return ndarray.of(np.array(obj.hidden, dtype, copy=copy, order=order), obj)
    if type(obj) in (list, tuple) and obj and all(isinstance(x, ndarray) for x in obj):
        obj = unwrapped(obj)
    return ndarray.of(_filled(np.array(obj, dtype, order=order)))


def asarray(a, dtype=None, order=None):
    return array(a, dtype, None, order or "K")


def asnumpy(a):
    return a.get() if isinstance(a, ndarray) else np.asarray(a)
