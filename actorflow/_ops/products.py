"""Matrix and tensor products."""

from __future__ import annotations

import collections
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from actorflow._ops.probing import probe_dtype
from actorflow._ops.shapes import broadcast, operand_spec, same_dim
from actorflow._ops.spec import Array, Dim, Scalar, Shape, Spec
from actorflow._ops.table import Op

_CONTRACTED = "the contracted dimensions"

Contraction = int | tuple[tuple[int, ...], tuple[int, ...]]


def _without(shape: Shape, *axes: int) -> Shape:
    return tuple(dim for axis, dim in enumerate(shape) if axis not in axes)


def _matmul_rule(a: Spec | Scalar, b: Spec | Scalar) -> Spec:
    a, b = operand_spec(a), operand_spec(b)
    if not (a.ndim and b.ndim):
        raise ValueError("each operand needs at least one dimension; multiply by a scalar with *")
    same_dim(_CONTRACTED, a.shape[-1], b.shape[-min(b.ndim, 2)])
    columns = b.shape[-1:] if b.ndim > 1 else ()
    shape = broadcast(a.shape[:-2], b.shape[:-2]) + a.shape[-2:-1] + columns
    return Spec(np.result_type(a.dtype, b.dtype), shape)


def _tensordot_rule(a: Spec | Scalar, b: Spec | Scalar, axes: Contraction) -> Spec:
    a, b = operand_spec(a), operand_spec(b)
    if isinstance(axes, int):
        if not 0 <= axes <= min(a.ndim, b.ndim):
            raise ValueError(f"cannot contract {axes} axes of operands with {a.ndim} and {b.ndim}")
        axes = tuple(range(-axes, 0)), tuple(range(axes))
    left, right = normalize_axis_tuple(axes[0], a.ndim), normalize_axis_tuple(axes[1], b.ndim)
    if len(left) != len(right):
        raise ValueError("axes must name as many axes of one operand as of the other")
    for i, j in zip(left, right, strict=True):
        same_dim(_CONTRACTED, a.shape[i], b.shape[j])
    return Spec(np.result_type(a.dtype, b.dtype), _without(a.shape, *left) + _without(b.shape, *right))


def _tensordot(xp: Any, a: Array, b: Array, axes: Contraction) -> Array:
    return xp.tensordot(xp.asarray(a), xp.asarray(b), axes)


def _dot_rule(a: Spec | Scalar, b: Spec | Scalar) -> Spec:
    a, b = operand_spec(a), operand_spec(b)
    return _tensordot_rule(a, b, ((-1,), (-min(b.ndim, 2),)) if a.ndim and b.ndim else 0)


def _dot(xp: Any, a: Array, b: Array, out: Array = None) -> Array:
    if getattr(a, "ndim", 0) < 2 or getattr(b, "ndim", 0) <= 2:
        return xp.dot(a, b) if out is None else xp.dot(a, b, out=out)
    product = xp.tensordot(a, b, axes=(-1, -2))  # NumPy 2.6 deprecates this form of `dot`
    if out is None:
        return product
    out[...] = product
    return out


def _inner_rule(a: Spec | Scalar, b: Spec | Scalar) -> Spec:
    a, b = operand_spec(a), operand_spec(b)
    return _tensordot_rule(a, b, ((-1,), (-1,)) if a.ndim and b.ndim else 0)


def _outer_rule(a: Spec | Scalar, b: Spec | Scalar) -> Spec:
    a, b = operand_spec(a), operand_spec(b)
    return Spec(np.result_type(a.dtype, b.dtype), (a.size, b.size))


def _vecdot_rule(a: Spec | Scalar, b: Spec | Scalar, axis: int) -> Spec:
    a, b = operand_spec(a), operand_spec(b)
    i, j = normalize_axis_index(axis, a.ndim), normalize_axis_index(axis, b.ndim)
    same_dim(_CONTRACTED, a.shape[i], b.shape[j])
    return Spec(np.result_type(a.dtype, b.dtype), broadcast(_without(a.shape, i), _without(b.shape, j)))


def _vecdot(xp: Any, a: Array, b: Array, axis: int) -> Array:
    if hasattr(xp, "vecdot"):
        return xp.vecdot(a, b, axis=axis)
    rows, columns = xp.moveaxis(a, axis, -1).conj(), xp.moveaxis(b, axis, -1)
    return (rows[..., None, :] @ columns[..., None])[..., 0, 0]


def _matrix_transpose_rule(x: Spec | Scalar) -> Spec:
    x = operand_spec(x)
    if x.ndim < 2:
        raise ValueError("the operand needs at least two dimensions")
    return Spec(x.dtype, (*x.shape[:-2], x.shape[-1], x.shape[-2]))


def einsum_labels(subscripts: str) -> tuple[list[str], str]:
    """The labels of each operand and of the result, with `.` for an ellipsis."""
    inputs, arrow, output = subscripts.replace(" ", "").replace("...", ".").partition("->")
    if not arrow:
        uses = collections.Counter(filter(str.isalpha, inputs))
        output = "." + "".join(sorted(label for label, count in uses.items() if count == 1))
    return inputs.split(","), output


def einsum_is_view(subscripts: str) -> bool:
    """Whether `subscripts` only transposes one operand or takes its diagonal, and sums nothing."""
    terms, output = einsum_labels(subscripts)
    return len(terms) == 1 and set(terms[0]) <= set(output)


def _einsum_rule(*operands: Spec | Scalar, subscripts: str, optimize: bool | str = False) -> Spec:
    # NumPy checks the subscripts against the ranks, which leaves only the sizes to check here.
    dtype = probe_dtype(lambda *arrays: np.einsum(subscripts, *arrays), *operands)
    terms, output = einsum_labels(subscripts)
    sizes: dict[str, Shape] = {".": ()}
    for term, spec in zip(terms, map(operand_spec, operands), strict=True):
        before, _, after = term.partition(".")
        end = spec.ndim - len(after)
        sizes["."] = broadcast(sizes["."], spec.shape[len(before) : end])
        own: dict[str, Dim] = {}
        for label, dim in zip(before + after, spec.shape[: len(before)] + spec.shape[end:], strict=True):
            own[label] = same_dim(f"the sizes of {label!r} in one operand", own.get(label), dim)
        for label, dim in own.items():
            try:
                sizes[label] = broadcast(sizes.get(label, ()), (dim,))
            except ValueError:
                raise ValueError(f"the sizes of {label!r} differ: {sizes[label][0]} and {dim}") from None
    return Spec(dtype, tuple(dim for label in output for dim in sizes[label]))


def _einsum(xp: Any, *operands: Array, subscripts: str, optimize: bool | str = False) -> Array:
    arrays = [xp.asarray(operand) for operand in operands]
    if optimize:
        # Contracting pair by pair would otherwise wrap or round in the narrower dtype of a pair.
        dtype = xp.result_type(*arrays)
        arrays = [array.astype(dtype, copy=False) for array in arrays]
    return xp.einsum(subscripts, *arrays, optimize=optimize)


MATMUL = Op("matmul", _matmul_rule, "matmul", takes_out=True)
TENSORDOT = Op("tensordot", _tensordot_rule, _tensordot, ("axes",))
DOT = Op("dot", _dot_rule, _dot, takes_out=True)
INNER = Op("inner", _inner_rule, "inner")
OUTER = Op("outer", _outer_rule, "outer", takes_out=True)
VECDOT = Op("vecdot", _vecdot_rule, _vecdot, ("axis",))
MATRIX_TRANSPOSE = Op("matrix_transpose", _matrix_transpose_rule, lambda xp, x: x.swapaxes(-1, -2), view=True)
EINSUM = Op("einsum", _einsum_rule, _einsum, ("subscripts", "optimize"))
EINSUM_VIEW = Op("einsum_view", _einsum_rule, _einsum, ("subscripts",), view=True)
