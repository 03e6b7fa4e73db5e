"""NumPy's functions in terms of ours.

An adapter has NumPy's argument names, order and defaults, but only the arguments that our op has: those
after a missing one are keyword-only. A call that does not fit the signature never reaches the adapter,
so no argument is dropped. An adapter returns NotImplemented for values that it cannot serve.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from actorflow import fft, linalg
from actorflow._array import (
    creation,
    dtypes,
    elementwise,
    indexing,
    manipulation,
    products,
    reductions,
    searching,
)
from actorflow._array.arguments import as_dtype, as_int, as_ints
from actorflow._array.dispatch import Operand, apply, unpack
from actorflow._invalid import InvalidTypeError
from actorflow._ops.linalg import DIAGONAL, TRACE
from actorflow._ops.searching import UNIQUE
from actorflow.errors import InvalidArgumentError

Function: TypeAlias = Callable[..., Any]


def _reduction(ours: Function) -> Function:
    return lambda a, axis=None, *, keepdims=False: ours(a, axis=axis, keepdims=keepdims)


def _total(ours: Function) -> Function:
    return lambda a, axis=None, dtype=None, *, keepdims=False: ours(a, axis, dtype, None, keepdims)


def _spread(ours: Function) -> Function:
    return lambda a, axis=None, dtype=None, *, ddof=0, keepdims=False: ours(
        a, axis, dtype, ddof=ddof, keepdims=keepdims
    )


def _running(ours: Function) -> Function:
    return lambda x, /, *, axis=None, dtype=None, include_initial=False: ours(
        x, axis=axis, dtype=dtype, include_initial=include_initial
    )


def _ordering(ours: Function) -> Function:
    def adapter(a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Any:
        if kind is not None and (stable is not None or kind not in ("stable", "mergesort", "quicksort")):
            return NotImplemented
        stable = bool(stable) or kind in ("stable", "mergesort")
        return (
            ours(manipulation.ravel(a), stable=stable) if axis is None else ours(a, axis=axis, stable=stable)
        )

    return adapter


def _like(ours: Function) -> Function:
    return lambda a, dtype=None: ours(a, dtype=dtype)


def _joining(ours: Function) -> Function:
    return lambda arrays, axis=0: (
        ours(arrays, axis=axis) if isinstance(arrays, list | tuple) else NotImplemented
    )


def _stacking(ours: Function) -> Function:
    return lambda tup: ours(tup) if isinstance(tup, list | tuple) else NotImplemented


def _along_one(ours: Function) -> Function:
    return lambda a, n=None, axis=-1, norm=None: ours(a, n=n, axis=axis, norm=norm or "backward")


def _along_several(ours: Function, default: Any = None) -> Function:
    return lambda a, s=None, axes=default, norm=None: ours(a, s=s, axes=axes, norm=norm or "backward")


def _unique(
    ar: Any,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    *,
    equal_nan: bool = True,
) -> Any:
    wanted = bool(return_index), bool(return_inverse), bool(return_counts)
    result = apply(UNIQUE, (ar,), (*wanted, bool(equal_nan)))
    return unpack(result, 1 + sum(wanted)) if any(wanted) else result


def _clip(a: Any, a_min: Any, a_max: Any) -> Any:
    return elementwise.clip(a, a_min, a_max)


def _round(a: Any, decimals: int = 0) -> Any:
    return elementwise.round(a, decimals)


def _diff(a: Any, n: int = 1, axis: int = -1) -> Any:
    return reductions.diff(a, n, axis)


def _where(condition: Any, /, *choices: Any) -> Any:
    if not choices:
        return searching.nonzero(condition)
    return elementwise.where(condition, *choices) if len(choices) == 2 else NotImplemented


def _einsum(*operands: Any, optimize: Any = False) -> Any:
    if isinstance(operands[0], str) and optimize in (False, True, "greedy", "optimal"):
        return products.einsum(*operands, optimize=optimize)
    if not isinstance(operands[0], str) and len(operands) <= 3:  # one operand, so perhaps a view
        raise InvalidTypeError("numpy.einsum: give the subscripts of a single tensor as a string")
    return NotImplemented


def _svd(a: Any, full_matrices: bool = True, compute_uv: bool = True) -> Any:
    return linalg.svd(a, full_matrices=full_matrices) if compute_uv else linalg.svdvals(a)


def _shares_memory(a: Any, b: Any, /, max_work: Any = None) -> bool:
    if a is b or not (isinstance(a, Operand) and isinstance(b, Operand)):
        return a is b and a.size != 0
    raise InvalidTypeError("numpy.shares_memory and may_share_memory cannot compare two tensors")


def _size(a: Any, axis: Any = None) -> Any:
    if axis is None:
        return a.size
    return a.shape[axis] if np.ndim(axis) == 0 else np.size(np.broadcast_to(0, a.shape), axis)


def _reshape(a: Any, /, shape: Any, order: str = "C", *, copy: bool | None = None) -> Any:
    if order in ("F", "f"):
        backwards = as_ints(shape)[::-1]
        return manipulation.reshape(a.T, backwards, copy=copy).T
    return manipulation.reshape(a, shape, copy=copy) if order in ("C", "c", None) else NotImplemented


def _ravel(a: Any, order: str = "C") -> Any:
    if order not in ("C", "c", "F", "f", None):
        return NotImplemented
    return manipulation.ravel(a.T if order in ("F", "f") else a)


def _rollaxis(a: Any, axis: int, start: int = 0) -> Any:
    # NumPy says where the axes go, given an array whose sizes are their numbers.
    return manipulation.permute_dims(
        a, np.rollaxis(np.broadcast_to(0, tuple(range(a.ndim))), axis, start).shape
    )


def _rot90(m: Any, k: int = 1, axes: Any = (0, 1)) -> Any:
    first, second = np.lib.array_utils.normalize_axis_tuple(axes, m.ndim)
    flipped = manipulation.flip(m, axis=[(), (second,), (first, second), (first,)][as_int(k) % 4])
    return manipulation.swapaxes(flipped, first, second) if as_int(k) % 2 else flipped


def _at_least(numpys: Function, ours: Function) -> Function:
    def raised(a: Any) -> Any:
        return ours(a) if isinstance(a, Operand) else numpys(a)

    return lambda *arrays: raised(arrays[0]) if len(arrays) == 1 else tuple(map(raised, arrays))


def _splitting(ours: Function) -> Function:
    return lambda ary, indices_or_sections, axis=0: ours(ary, indices_or_sections, axis)


def _vsplit(ary: Any, indices_or_sections: Any) -> Any:
    if np.ndim(ary) < 2:
        raise InvalidArgumentError("numpy.vsplit: the operand needs at least two dimensions")
    return manipulation.split(ary, indices_or_sections, 0)


def _meshgrid(*xi: Any, copy: bool = True, sparse: bool = False, indexing: str = "xy") -> Any:
    if sparse:
        if copy:
            return NotImplemented
        raise InvalidTypeError("numpy.meshgrid does not take tensors with sparse=True and copy=False")
    grids = manipulation.meshgrid(*xi, indexing=indexing)
    return tuple(map(manipulation.copy, grids) if copy else grids)


def _diagonal(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Any:
    return apply(DIAGONAL, (a,), (as_int(offset), as_int(axis1), as_int(axis2)))


def _trace(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None) -> Any:
    attrs = as_int(offset), as_int(axis1), as_int(axis2), None if dtype is None else as_dtype(dtype)
    return apply(TRACE, (a,), attrs)


ADAPTERS: dict[Function, Function] = {
    np.all: _reduction(reductions.all),
    np.amax: _reduction(reductions.max),
    np.amin: _reduction(reductions.min),
    np.any: _reduction(reductions.any),
    np.argmax: _reduction(reductions.argmax),
    np.argmin: _reduction(reductions.argmin),
    np.argsort: _ordering(searching.argsort),
    np.around: _round,
    np.astype: lambda x, dtype, /, *, copy=True, device=None: dtypes.astype(
        x, dtype, copy=copy, device=device
    ),
    np.clip: _clip,
    np.concatenate: _joining(manipulation.concat),
    np.copy: lambda a: manipulation.copy(a),
    np.count_nonzero: _reduction(reductions.count_nonzero),
    np.cumprod: lambda a, axis=None, dtype=None: reductions.cumprod(a, axis, dtype),
    np.cumsum: lambda a, axis=None, dtype=None: reductions.cumsum(a, axis, dtype),
    np.cumulative_prod: _running(reductions.cumulative_prod),
    np.cumulative_sum: _running(reductions.cumulative_sum),
    np.diag: lambda v, k=0: _diagonal(v, k) if v.ndim == 2 else NotImplemented,
    np.diff: _diff,
    np.dot: lambda a, b: products.dot(a, b),
    np.einsum: _einsum,
    np.empty_like: lambda prototype, dtype=None: creation.empty_like(prototype, dtype=dtype),
    np.full_like: lambda a, fill_value, dtype=None: creation.full_like(a, fill_value, dtype),
    np.hstack: _stacking(manipulation.hstack),
    np.inner: products.inner,
    np.isclose: elementwise.isclose,
    np.max: _reduction(reductions.max),
    np.may_share_memory: _shares_memory,
    np.mean: _total(reductions.mean),
    np.meshgrid: _meshgrid,
    np.min: _reduction(reductions.min),
    np.ndim: lambda a: a.ndim,
    np.nonzero: lambda a: searching.nonzero(a),
    np.ones_like: _like(creation.ones_like),
    np.outer: lambda a, b: products.outer(a, b),
    np.prod: _total(reductions.prod),
    np.repeat: lambda a, repeats, axis=None: manipulation.repeat(a, repeats, axis),
    np.roll: lambda a, shift, axis=None: manipulation.roll(a, shift, axis=axis),
    np.round: _round,
    np.searchsorted: lambda a, v, side="left", sorter=None: searching.searchsorted(
        a, v, side=side, sorter=sorter
    ),
    np.shape: lambda a: a.shape,
    np.shares_memory: _shares_memory,
    np.size: _size,
    np.sort: _ordering(searching.sort),
    np.stack: _joining(manipulation.stack),
    np.std: _spread(reductions.std),
    np.sum: _total(reductions.sum),
    np.take: lambda a, indices, axis=None: indexing.take(a, indices, axis),
    np.take_along_axis: lambda arr, indices, axis=-1: indexing.take_along_axis(arr, indices, axis),
    np.tensordot: lambda a, b, axes=2: products.tensordot(a, b, axes=axes),
    np.tile: lambda A, reps: NotImplemented if isinstance(reps, Operand) else manipulation.tile(A, reps),
    np.trace: _trace,
    np.tril: lambda m, k=0: manipulation.tril(m, k) if np.ndim(m) > 1 else NotImplemented,
    np.triu: lambda m, k=0: manipulation.triu(m, k) if np.ndim(m) > 1 else NotImplemented,
    np.unique: _unique,
    np.unique_all: searching.unique_all,
    np.unique_counts: searching.unique_counts,
    np.unique_inverse: searching.unique_inverse,
    np.unique_values: searching.unique_values,
    np.var: _spread(reductions.var),
    np.vstack: _stacking(manipulation.vstack),
    np.where: _where,
    np.zeros_like: _like(creation.zeros_like),
    np.fft.fft: _along_one(fft.fft),
    np.fft.fft2: _along_several(fft.fftn, (-2, -1)),
    np.fft.fftn: _along_several(fft.fftn),
    np.fft.fftshift: lambda x, axes=None: fft.fftshift(x, axes=axes),
    np.fft.hfft: _along_one(fft.hfft),
    np.fft.ifft: _along_one(fft.ifft),
    np.fft.ifft2: _along_several(fft.ifftn, (-2, -1)),
    np.fft.ifftn: _along_several(fft.ifftn),
    np.fft.ifftshift: lambda x, axes=None: fft.ifftshift(x, axes=axes),
    np.fft.ihfft: _along_one(fft.ihfft),
    np.fft.irfft: _along_one(fft.irfft),
    np.fft.irfft2: _along_several(fft.irfftn, (-2, -1)),
    np.fft.irfftn: _along_several(fft.irfftn),
    np.fft.rfft: _along_one(fft.rfft),
    np.fft.rfft2: _along_several(fft.rfftn, (-2, -1)),
    np.fft.rfftn: _along_several(fft.rfftn),
    np.linalg.cholesky: linalg.cholesky,
    np.linalg.cross: linalg.cross,
    np.linalg.det: lambda a: linalg.det(a),
    np.linalg.eig: lambda a: linalg.eig(a),
    np.linalg.eigh: lambda a, UPLO="L": linalg.eigh(a, UPLO=UPLO),
    np.linalg.eigvals: lambda a: linalg.eigvals(a),
    np.linalg.eigvalsh: lambda a, UPLO="L": linalg.eigvalsh(a, UPLO=UPLO),
    np.linalg.inv: lambda a: linalg.inv(a),
    np.linalg.lstsq: lambda a, b, rcond=None: tuple(linalg.lstsq(a, b, rcond)),
    np.linalg.matmul: linalg.matmul,
    np.linalg.matrix_norm: linalg.matrix_norm,
    np.linalg.matrix_power: lambda a, n: linalg.matrix_power(a, n),
    np.linalg.norm: linalg.norm,
    np.linalg.pinv: lambda a, rcond=None: linalg.pinv(a, rtol=1e-15 if rcond is None else rcond),
    np.linalg.qr: lambda a, mode="reduced": NotImplemented if mode == "raw" else linalg.qr(a, mode=mode),
    np.linalg.slogdet: lambda a: linalg.slogdet(a),
    np.linalg.solve: lambda a, b: linalg.solve(a, b),
    np.linalg.svd: _svd,
    np.linalg.svdvals: linalg.svdvals,
    np.linalg.tensordot: linalg.tensordot,
    np.linalg.trace: linalg.trace,
    np.linalg.vecdot: linalg.vecdot,
    np.linalg.vector_norm: linalg.vector_norm,
}

# A kernel's result would be a copy, so where one of these declines, the call is refused.
VIEW_ADAPTERS: dict[Function, Function] = {
    np.array_split: _splitting(manipulation.array_split),
    np.atleast_1d: _at_least(np.atleast_1d, manipulation.atleast_1d),
    np.atleast_2d: _at_least(np.atleast_2d, manipulation.atleast_2d),
    np.atleast_3d: _at_least(np.atleast_3d, manipulation.atleast_3d),
    # A tensor has no subclass for `subok` to keep.
    np.broadcast_arrays: lambda *args, subok=False: tuple(manipulation.broadcast_arrays(*args)),
    np.broadcast_to: lambda array, shape, subok=False: manipulation.broadcast_to(array, shape),
    np.diagonal: _diagonal,
    np.dsplit: lambda ary, indices_or_sections: manipulation.split(ary, indices_or_sections, 2),
    np.expand_dims: lambda a, axis: manipulation.expand_dims(a, axis=axis),
    np.flip: lambda m, axis=None: manipulation.flip(m, axis=axis),
    np.fliplr: lambda m: manipulation.flip(m, axis=1),
    np.flipud: lambda m: manipulation.flip(m, axis=0),
    np.hsplit: lambda ary, indices_or_sections: manipulation.split(
        ary, indices_or_sections, int(np.ndim(ary) > 1)
    ),
    np.imag: lambda val: elementwise.imag(val),
    np.matrix_transpose: products.matrix_transpose,
    np.moveaxis: lambda a, source, destination: manipulation.moveaxis(a, source, destination),
    np.ravel: _ravel,
    np.real: lambda val: elementwise.real(val),
    np.reshape: _reshape,
    np.rollaxis: _rollaxis,
    np.rot90: _rot90,
    np.split: _splitting(manipulation.split),
    np.squeeze: lambda a, axis=None: manipulation.squeeze(a, axis),
    np.swapaxes: lambda a, axis1, axis2: manipulation.swapaxes(a, axis1, axis2),
    np.transpose: lambda a, axes=None: manipulation.permute_dims(a, axes),
    np.unstack: manipulation.unstack,
    np.vsplit: _vsplit,
    np.linalg.diagonal: linalg.diagonal,
    np.linalg.matrix_transpose: linalg.matrix_transpose,
}
