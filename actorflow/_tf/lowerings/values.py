"""Constants and casts, the op types that pass a value on, and those that check one."""

from __future__ import annotations

from typing import Any

import numpy as np

from actorflow._array import namespace as af
from actorflow._array.tensor import Tensor
from actorflow._proto.values import BFLOAT16, STRING
from actorflow._tf.lowerings import common
from actorflow._tf.lowerings.printing import summary
from actorflow._tf.registry import Node, lowering, refuse

_STRINGS_KEPT = 16
_SPELLED_OUT_BYTES = 1 << 24

refuse("PyFunc PyFuncStateless EagerPyFunc", "a GraphDef is data, and never runs code")
refuse(
    "ReadFile WriteFile MatchingFiles ImmutableConst Save SaveV2 SaveSlices Restore RestoreV2 RestoreSlice "
    "MergeV2Checkpoints LoadAndRemapMatrix InitializeTableFromTextFile InitializeTableFromTextFileV2 "
    "TFRecordReaderV2 TextLineReaderV2 WholeFileReaderV2 TFRecordDataset TextLineDataset "
    "CreateSummaryFileWriter DebugIdentity DebugIdentityV2",
    "a GraphDef is data, and never touches a file",
)


def _held_as(dtype: Any) -> Any:
    return np.dtype(np.uint16) if _is_bfloat16(dtype) else dtype


def _is_bfloat16(dtype: Any) -> bool:
    return not isinstance(dtype, np.dtype) and dtype == BFLOAT16


@lowering("Const", "-> output: dtype; value: tensor")
def const(node: Node) -> Tensor:
    value = node["value"]
    stored = STRING if value.dtype.kind == "O" else value.dtype
    if str(stored) != str(_held_as(node["dtype"])):
        raise TypeError(f"its value is {stored}, but its dtype is {node['dtype']}")
    if stored is STRING:
        return node.constant(np.frombuffer(b" ".join(value.flat[:_STRINGS_KEPT]), np.uint8))
    if value.nbytes > _SPELLED_OUT_BYTES and not any(value.strides):  # the file lists one element for all
        return af.broadcast_to(node.constant(value.flat[0]), value.shape)
    return node.constant(value)


@lowering("Identity StopGradient Snapshot GuaranteeConst DebugGradientIdentity", "input: T -> output: T")
@lowering("IdentityN", "input: *T -> output: *T")
@lowering("PreventGradient", "input: T -> output: T; message: string = ''")
@lowering("DeepCopy", "x: T -> y: T")
def identity(node: Node, x: Tensor) -> Tensor:
    return x


@lowering("Cast", "x: SrcT -> y: DstT; Truncate: bool = False")
def cast(node: Node, x: Tensor) -> Tensor:
    dtype = node["DstT"]
    if _is_bfloat16(node["SrcT"]):  # which is the upper half of a float32
        x = common.bitcast(common.cast(_checked_bits(node["SrcT"], x), np.uint32) << 16, np.float32)
    if _is_bfloat16(dtype):
        return _to_bfloat16(common.cast(af.real(x), np.float32), node["Truncate"])
    if x.dtype.kind == "c" and dtype.kind != "c":
        x = af.real(x)
    if node["Truncate"] and x.dtype.kind in "fc" and dtype.kind in "fc":
        x = _truncate(x, np.finfo(dtype).nmant)
    return common.cast(x, dtype)


def _checked_bits(declared: Any, x: Tensor) -> Tensor:
    if x.dtype != _held_as(declared):
        raise TypeError(f"the input is {x.dtype}, but must be {declared}")
    return x


def _to_bfloat16(x: Tensor, truncate: bool) -> Tensor:
    bits = common.bitcast(x, np.uint32)
    rounded = bits if truncate else bits + (0x7FFF + (bits >> 16 & 1))  # halves go to the even one
    return common.cast(af.where(af.isnan(x), 0x7FC0, rounded >> 16), np.uint16)


def _truncate(x: Tensor, mantissa_bits: int) -> Tensor:
    """`x` without the bits that a cast would otherwise round away."""
    part = np.finfo(x.dtype)
    if part.nmant <= mantissa_bits:
        return x
    kept = common.bitcast(x, f"i{part.dtype.itemsize}") & (-1 << (part.nmant - mantissa_bits))
    return af.where(af.isnan(x), x, common.bitcast(kept, x.dtype))


@lowering("Bitcast", "input: T -> output: type; T: number|bfloat16; type: number|bfloat16")
def bitcast(node: Node, x: Tensor) -> Tensor:
    return common.bitcast(_checked_bits(node["T"], x), _held_as(node["type"]))


@lowering("ToBool", "input: T -> output: bool")
def to_bool(node: Node, x: Tensor) -> Tensor:
    return node.constant(x.size > 0) if x.ndim else common.cast(x, bool)


@lowering("EnsureShape", "input: T -> output: T; shape: shape")
def ensure_shape(node: Node, x: Tensor) -> Tensor:
    common.check_fits(x, node["shape"])
    return x


@lowering("CheckNumerics CheckNumericsV2", "tensor: T -> output: T; T: floating; message: string")
def check_numerics(node: Node, x: Tensor) -> Tensor:
    return common.require(x, af.isfinite(x), f"{node['message']}: found NaN or Inf")


@lowering("Assert", "condition: bool, data: *T -> ; summarize: int = 3")
def assert_(node: Node, condition: Tensor, data: list[Tensor]) -> tuple[()]:
    if not node.scalar(condition, "the condition"):
        parts = [
            summary(dtype, node.value(x), node["summarize"]) for dtype, x in zip(node["T"], data, strict=True)
        ]
        raise ValueError(f"assertion failed: {' '.join(parts)}")
    return ()
