"""Rules for matrix and tensor products."""

from __future__ import annotations

import collections
import string
from typing import Any

from actorflow._ops.products import Contraction, einsum_labels
from actorflow._tf.export import common
from actorflow._tf.export.builder import Builder, Value, exports


def _factors(out: Builder, *operands: Any) -> list[Value]:
    return [common.widened(out, x, out.result.dtype, wraps=True) for x in operands]


@exports("matmul")
def matmul(out: Builder, *operands: Value) -> Value:
    a, b = _factors(out, *operands)
    vectors = [-2] * (a.ndim == 1) + [-1] * (b.ndim == 1)
    a = common.expanded(out, a, 0) if a.ndim == 1 else a
    b = common.expanded(out, b, 1) if b.ndim == 1 else b
    product = out.op("MatMul" if a.ndim == b.ndim == 2 else "BatchMatMulV2", a, b)
    return out.op("Squeeze", product, squeeze_dims=vectors) if vectors else product


@exports("tensordot dot inner")
def tensordot(out: Builder, *operands: Any, axes: Contraction = 0) -> Value:
    a, b = _factors(out, *operands)
    if out.op_name != "tensordot" and a.ndim and b.ndim:
        axes = (-1,), (-min(b.ndim, 2) if out.op_name == "dot" else -1,)
    if isinstance(axes, int):
        axes = tuple(range(-axes, 0)), tuple(range(axes))
    left, right = string.ascii_lowercase[: a.ndim], list(string.ascii_uppercase[: b.ndim])
    for i, j in zip(*axes, strict=True):
        right[j] = left[i]
    kept = [label for label in (*left, *right) if (label in left) != (label in right)]
    return out.op("Einsum", [a, b], equation=f"{left},{''.join(right)}->{''.join(kept)}")


@exports("outer")
def outer(out: Builder, *operands: Any) -> Value:
    a, b = _factors(out, *operands)
    return out.op("Mul", out.op("Reshape", a, [-1, 1]), common.flat(out, b))


@exports("vecdot")
def vecdot(out: Builder, *operands: Value, axis: int) -> Value:
    a, b = (common.moved(out, x, axis, -1) for x in _factors(out, *operands))
    return out.op("Sum", out.op("Mul", common.conj(out, a), b), -1)


@exports("einsum einsum_view")
def einsum(out: Builder, *operands: Any, subscripts: str, optimize: bool | str = False) -> Value:
    values = _factors(out, *operands)
    terms, output = einsum_labels(subscripts)
    # An ellipsis is spelled out with letters that are not in use.
    spare = "".join(letter for letter in string.ascii_letters if letter not in subscripts)
    widths = [x.ndim - len(term.replace(".", "")) for term, x in zip(terms, values, strict=True)]
    terms = [term.replace(".", spare[:width][::-1]) for term, width in zip(terms, widths, strict=True)]
    output = output.replace(".", spare[: max(widths)][::-1])
    (term, result), *rest = _without_broadcasting(out, terms, values)
    if not rest:
        return out.op("Einsum", [result], equation=f"{term}->{output}")
    while rest:  # TensorFlow takes two operands at a time
        other, value = rest.pop(0)
        needed = output + "".join(later for later, _ in rest)
        kept = "".join(dict.fromkeys(label for label in needed if label in term + other))
        term, result = kept, out.op("Einsum", [result, value], equation=f"{term},{other}->{kept}")
    return result


def _without_broadcasting(out: Builder, terms: list[str], values: list[Value]) -> list[tuple[str, Value]]:
    """The operands, each as long along a label as the longest. TensorFlow does not stretch a length of 1."""
    lengths: dict[str, list[tuple[Value, int]]] = collections.defaultdict(list)
    for term, x in zip(terms, values, strict=True):
        for axis, label in enumerate(term):
            lengths[label].append((x, axis))

    def longest(label: str) -> Value | int:
        first, *others = [out.dim(x, axis) for x, axis in lengths[label]]
        for other in others:
            first = out.op("SelectV2", out.op("Equal", first, 1), other, first)
        return first

    def may_stretch(label: str, size: int | None) -> bool:
        return (
            size in (1, None) and len(lengths[label]) > 1 and any(x.shape[i] != 1 for x, i in lengths[label])
        )

    return [
        (
            term,
            out.op("BroadcastTo", x, out.vector([*map(longest, term)]))
            if any(map(may_stretch, term, x.shape))
            else x,
        )
        for term, x in zip(terms, values, strict=True)
    ]
