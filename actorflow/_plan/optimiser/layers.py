"""Folds padding, constant scales, biases and activations into the dense or convolution layer beside them."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from actorflow._ops.elementwise import ADD, DIVIDE, MULTIPLY, SUBTRACT
from actorflow._ops.manipulation import PAD, RESHAPE
from actorflow._ops.nn.activations import ELU, FUSIBLE, GELU, LEAKY_RELU
from actorflow._ops.nn.convolution import CONV, DEPTHWISE_CONV
from actorflow._ops.nn.layers import DENSE
from actorflow._ops.nn.transposed import CONV_TRANSPOSE
from actorflow._ops.products import MATMUL
from actorflow._ops.spec import Array
from actorflow._plan.optimiser.rewriter import Rewriter, equals, is_float, known, shape_of, with_constant
from actorflow._plan.program import Constant, Statement, Value, is_concrete

LAYERS = (DENSE, CONV, DEPTHWISE_CONV, CONV_TRANSPOSE)


class Layer(NamedTuple):
    """A layer's statement with constant weights, taken apart."""

    statement: Statement
    x: Value
    weights: Value
    bias: Array | None
    activation: str | None
    slope: Array | None

    @classmethod
    def of(cls, statement: Statement | None) -> Layer | None:
        if statement is None or statement.op not in LAYERS:
            return None
        x, weights, *rest = statement.operands
        extras = [known(extra) for extra in rest]
        if type(weights) is not Constant or any(extra is None for extra in extras):
            return None
        if not is_float(x) or not x.spec.dtype == weights.spec.dtype == statement.result.spec.dtype:
            return None
        bias, slope, *_ = (*extras, None, None)
        return cls(
            statement, x, weights, bias, statement.attrs[statement.op.attrs.index("activation")], slope
        )

    def extras(self, rewriter: Rewriter) -> list[Constant]:
        """The operands that follow the weights."""
        bias = 0 if self.bias is None and self.slope is not None else self.bias
        return [rewriter.constant(extra, self.x) for extra in (bias, self.slope) if extra is not None]

    def record(self, rewriter: Rewriter, **changes: Any) -> Value:
        """Record the layer under its own node's name, with these attrs changed."""
        op, rewriter.origin = self.statement.op, self.statement.origin
        attrs = dict(zip(op.attrs, self.statement.attrs, strict=True), activation=self.activation, **changes)
        return rewriter.record(op, (self.x, self.weights, *self.extras(rewriter)), tuple(attrs.values()))


def as_dense(rewriter: Rewriter, statement: Statement) -> Value | None:
    if statement.op is not MATMUL:
        return None
    x, weights = statement.operands
    if type(weights) is not Constant or weights.array.ndim != 2 or not is_float(x):
        return None
    return rewriter.record(DENSE, (x, weights), (None,)) if x.spec.dtype == weights.spec.dtype else None


def fold_padding(rewriter: Rewriter, statement: Statement) -> Value | None:
    """A convolution pads with zeros itself, block by block."""
    layer = Layer.of(statement) if statement.op in (CONV, DEPTHWISE_CONV) else None
    pad = rewriter.producer(layer.x, PAD) if layer else None
    if layer is None or pad is None or statement.attrs[1] != "VALID":
        return None
    (x, fill), (widths, mode) = pad.operands, pad.attrs
    batch, *pairs, channels = np.broadcast_to(widths, (len(shape_of(x)), 2)).tolist()
    if mode != "constant" or not equals(fill, 0) or any(batch + channels):
        return None
    return layer._replace(x=x).record(rewriter, padding=tuple(map(tuple, pairs)))


def fuse(rewriter: Rewriter, statement: Statement) -> Value | None:
    op = statement.op
    if not op.elementwise or not is_float(statement.result):
        return None
    if op in (ADD, SUBTRACT, MULTIPLY, DIVIDE, LEAKY_RELU):
        pair = with_constant(statement, commutes=op in (ADD, MULTIPLY))
        if pair is None or any(size != 1 for size in pair[1].shape[:-1]):
            return None
        x, vector = pair[0], pair[1].reshape(() if pair[1].size == 1 else -1)
    elif _is_plain_activation(statement):
        x, vector = statement.operands[0], None
    else:
        return None
    reshape = rewriter.sole_producer(x, RESHAPE)
    if reshape is not None:
        inner = reshape.operands[0]
        if not is_float(inner) or not is_concrete(inner.spec) or shape_of(inner)[-1:] != shape_of(x)[-1:]:
            return None
        x = inner
    layer = Layer.of(rewriter.sole_producer(x, *LAYERS))
    if layer is None or layer.activation is not None:
        return None
    with np.errstate(all="ignore"):
        layer = _extended(rewriter, layer, statement, vector)
    if layer is None:
        return None
    result = layer.record(rewriter)
    return result if reshape is None else rewriter.record(RESHAPE, (result,), reshape.attrs)


def _is_plain_activation(statement: Statement) -> bool:
    if statement.op is ELU:
        return equals(statement.operands[1], 1)
    return statement.op.name in FUSIBLE and not (statement.op is GELU and statement.attrs[0])


def _extended(rewriter: Rewriter, layer: Layer, statement: Statement, vector: Array | None) -> Layer | None:
    """`layer` followed by `statement`, whose constant operand is `vector`."""
    op = statement.op
    if vector is None:
        return layer._replace(activation=op.name)
    vector = vector.astype(layer.x.spec.dtype)
    if op is LEAKY_RELU:
        return layer._replace(activation=op.name, slope=vector)
    if op in (ADD, SUBTRACT):
        shift = vector if op is ADD else -vector
        return layer._replace(bias=shift if layer.bias is None else layer.bias + shift)
    scale = vector if op is MULTIPLY else 1 / vector
    shape, kind = shape_of(layer.weights), layer.statement.op
    if scale.ndim and kind is CONV_TRANSPOSE and scale.size != shape[-2]:  # in groups
        return None
    if not np.isfinite(scale).all():
        return None
    along = shape[-2:] if kind is DEPTHWISE_CONV else (-1, 1) if kind is CONV_TRANSPOSE else (-1,)
    factors = rewriter.constant(scale.reshape(along) if scale.ndim else scale, layer.x)
    weights = rewriter.constants.fold(MULTIPLY, (layer.weights, factors), ())
    with np.errstate(all="ignore"):
        bias = None if layer.bias is None else layer.bias * scale
    # The folded constants may leave the dtype's range where the values that they stand for never do.
    if not np.isfinite(weights.array).all() or (bias is not None and not np.isfinite(bias).all()):
        return None
    if np.abs(weights.array).max(initial=0) < np.finfo(weights.array.dtype).tiny:
        return None
    return layer._replace(weights=weights, bias=bias)
