"""Rules for sorting and searching."""

from __future__ import annotations

from typing import Any

import numpy as np

from actorflow._tf.export import common
from actorflow._tf.export.builder import Builder, Value, exports
from actorflow.errors import UnimplementedError


def _keys(out: Builder, x: Value) -> Value:
    """Signed integers in the order that NumPy gives `x`. TensorFlow has no place for NaN in its own."""
    if x.dtype.kind == "c":
        raise UnimplementedError("TensorFlow does not order complex numbers")
    wide = common.widened(out, x, x.dtype)
    limits = np.iinfo(f"i{wide.dtype.itemsize}")
    bits = out.op("Bitcast", wide, type=limits.dtype)
    if wide.dtype.kind == "u":
        bits = out.op("BitwiseXor", bits, limits.min)
    elif wide.dtype.kind == "f":  # a sign and a magnitude
        size = out.op("BitwiseAnd", bits, limits.max)
        signed = out.op("SelectV2", out.op("Less", bits, 0), out.op("Neg", size), size)
        bits = out.op("SelectV2", out.op("IsNan", wide), limits.max, signed)
    return Value(bits.name, x.spec._replace(dtype=limits.dtype))  # type: ignore[arg-type]


def _order(out: Builder, x: Value, descending: bool = False) -> Value:
    """The indices that sort the last axis, stably."""
    keys = _keys(out, x)
    return out.ops("TopKV2", keys if descending else out.op("Invert", keys), out.dim(x, -1))[1]


@exports("sort argsort")
def sort(out: Builder, operand: Value, axis: int, descending: bool, stable: bool) -> Value:
    x = common.moved(out, operand, axis, -1)
    result = _order(out, x, descending)
    if out.op_name == "sort":
        result = out.op("GatherV2", x, result, x.ndim - 1, batch_dims=x.ndim - 1)
    return common.moved(out, common.ranked(result, x.ndim), -1, axis)


def _search(out: Builder, op_type: str, haystack: Value, needles: Value) -> Value:
    rows = [out.op("Reshape", _keys(out, x), [1, -1]) for x in (haystack, needles)]
    return out.op("Reshape", out.op(op_type, *rows), out.op("Shape", needles))


@exports("searchsorted")
def searchsorted(
    out: Builder, haystack: Value, needles: Any, sorter: Value | None = None, *, side: str
) -> Value:
    if sorter is not None:
        haystack = out.op("GatherV2", haystack, out.cast(sorter, np.int64), 0)
    pair = out.promote(haystack, common.tensor(out, needles))
    return _search(out, "LowerBound" if side == "left" else "UpperBound", *pair)


@exports("isin")
def isin(out: Builder, elements: Any, candidates: Any, invert: bool) -> Value:
    x, pool = out.promote(common.tensor(out, elements), common.flat(out, common.tensor(out, candidates)))
    pool = out.op("GatherV2", pool, _order(out, pool), 0)
    found = out.op("Less", _search(out, "LowerBound", pool, x), _search(out, "UpperBound", pool, x))
    return out.op("NotEqual", out.op("LogicalAnd", found, out.op("Equal", x, x)), invert)


@exports("nonzero")
def nonzero(out: Builder, x: Value, ndim: int) -> list[Value]:
    return out.ops("Unpack", out.op("Where", out.cast(x, bool)), num=ndim, axis=1)


@exports("unique")
def unique(out: Builder, operand: Any, index: bool, inverse: bool, counts: bool, equal_nan: bool) -> Any:
    whole = common.tensor(out, operand)
    x = common.flat(out, whole)
    order = _order(out, x)
    ordered = out.op("GatherV2", x, order, 0)
    labels = (
        _keys(out, ordered) if equal_nan or x.dtype.kind != "f" else common.widened(out, ordered, x.dtype)
    )
    _, groups, sizes = out.ops("UniqueWithCounts", labels)
    firsts = out.op("GatherV2", order, out.op("Cumsum", sizes, 0, exclusive=True), 0)
    results = [out.op("GatherV2", x, firsts, 0), *[firsts] * index]
    if inverse:
        unsorted = out.op("GatherV2", groups, out.op("InvertPermutation", order), 0)
        results.append(out.op("Reshape", unsorted, out.op("Shape", whole)))
    results += [sizes] * counts
    return results if len(results) > 1 else results[0]
