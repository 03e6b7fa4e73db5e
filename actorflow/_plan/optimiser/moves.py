"""Swaps ops that commute, so that the costly one has less to do."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from actorflow._ops.manipulation import PERMUTE_DIMS
from actorflow._ops.nn.convolution import CONV
from actorflow._ops.nn.layers import BIAS
from actorflow._ops.nn.pooling import MAX_POOL
from actorflow._ops.nn.resize import RESIZE
from actorflow._ops.nn.windows import per_axis
from actorflow._ops.spec import Spec
from actorflow._plan.optimiser.identities import axes_of
from actorflow._plan.optimiser.layers import LAYERS, Layer
from actorflow._plan.optimiser.rewriter import Rewriter, is_float, shape_of
from actorflow._plan.program import Constant, Statement, Value, is_concrete

_RISING = (None, "relu", "relu6", "sigmoid", "tanh", "elu", "selu", "softplus", "leaky_relu")
_RESIZE_COST = 25  # of an element of the result, in multiplications of a product


def permute_last(rewriter: Rewriter, statement: Statement) -> Value | None:
    """Do elementwise work before a change of layout, which may then cancel against the next one."""
    if not statement.op.elementwise or type(statement.result.spec) is not Spec:
        return None
    varying = [x for x in statement.operands if isinstance(x, Value) and type(x) is not Constant]
    permutes = {x: permute for x in varying if (permute := rewriter.producer(x, PERMUTE_DIMS))}
    orders = {axes_of(permute) for permute in permutes.values()}
    if len(permutes) != len(set(varying)) or len(orders) != 1:
        return None
    axes = orders.pop()
    constants = [x for x in statement.operands if type(x) is Constant]
    if len(axes) != statement.result.spec.ndim or any(
        x.stored and x.array.squeeze().ndim > 1 for x in constants
    ):
        return None

    def before(x: Any) -> Any:
        if type(x) is Constant and x.array.ndim:
            ranked = x.array.reshape((1,) * (len(axes) - x.array.ndim) + x.array.shape)
            return rewriter.constants.intern(ranked.transpose(np.argsort(axes)))
        return permutes[x].operands[0] if type(x) is Value else x

    result = rewriter.record(statement.op, list(map(before, statement.operands)), statement.attrs)
    rewriter.origin = permutes[varying[0]].origin
    return rewriter.record(PERMUTE_DIMS, (result,), (axes,))


def pool_before_finishing(rewriter: Rewriter, statement: Statement) -> Value | None:
    """A bias and a rising activation keep the order of values, so they can wait for a max pool."""
    if statement.op is not MAX_POOL:
        return None
    layer = Layer.of(rewriter.sole_producer(statement.operands[0], *LAYERS))
    _, strides, padding, dilation = statement.attrs
    if layer is None or layer.activation not in _RISING or (layer.bias is None and layer.activation is None):
        return None
    # Otherwise a window might hold only padding.
    if padding not in ("SAME", "VALID") or np.max(dilation) > 1 or np.max(strides) == 1:
        return None
    if layer.slope is not None and not (layer.slope > 0).all():
        return None
    bare = layer._replace(bias=None, activation=None, slope=None).record(rewriter)
    rewriter.origin = statement.origin
    pooled = rewriter.record(MAX_POOL, (bare,), statement.attrs)
    return rewriter.record(BIAS, (pooled, *layer.extras(rewriter)), (layer.activation,))


def narrow_before_resizing(rewriter: Rewriter, statement: Statement) -> Value | None:
    """Mixing channels and mixing cells commute, so a 1 by 1 convolution can go before a resize."""
    layer = Layer.of(statement) if statement.op is CONV and len(statement.operands) == 2 else None
    resize = rewriter.sole_producer(layer.x, RESIZE) if layer else None
    if layer is None or resize is None or layer.activation is not None:
        return None
    x, (strides, padding, *_) = resize.operands[0], statement.attrs
    *taps, depth, width = shape_of(layer.weights)
    if max(taps) > 1 or padding not in ("SAME", "VALID") or not is_float(x) or not is_concrete(x.spec):
        return None
    before, between, after = (math.prod(shape_of(each)[:-1]) for each in (x, layer.x, statement.result))
    if (before - after) * depth * width >= between * (depth - width) * _RESIZE_COST:
        return None
    narrow = layer._replace(x=x).record(rewriter, strides=1)
    rewriter.origin = resize.origin
    resized = rewriter.tensor(rewriter.record(RESIZE, (narrow,), resize.attrs))
    steps = [slice(None, None, step) for step in per_axis("strides", strides, len(taps))]
    return rewriter.value_of(resized[(slice(None), *steps)] if after < between else resized)
