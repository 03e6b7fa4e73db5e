"""Colour spaces. The last axis holds the three components, and hue goes once round from 0 to 1."""

from __future__ import annotations

from typing import Any

from actorflow._ops.nn.checks import float_dtype, of_rank, working_dtype
from actorflow._ops.shapes import operand_shape
from actorflow._ops.spec import Array, Spec
from actorflow._ops.table import Op


def _rule(x: Any, *amounts: Any) -> Spec:
    if operand_shape(x)[-1:] not in ((3,), (None,)):
        raise ValueError("the last axis must have 3 channels")
    for amount in amounts:
        of_rank("the amount", amount, 0)
    return Spec(float_dtype(x), (*x.shape[:-1], 3))


def _components(xp: Any, x: Array) -> Array:
    return xp.moveaxis(x, -1, 0).astype(working_dtype(x.dtype), order="C")


def _from_rgb(xp: Any, x: Array) -> tuple[Array, Array, Array]:
    """The hue, the largest component, and its distance from the smallest."""
    red, green, blue = rgb = _components(xp, x)
    value = rgb.max(0)
    chroma = value - rgb.min(0)
    others = xp.where(green == value, (blue - red) / chroma + 2, (red - green) / chroma + 4)
    hue = xp.where(chroma > 0, xp.where(red == value, (green - blue) / chroma, others) / 6, 0)
    return hue + (hue < 0), value, chroma


def _to_rgb(xp: Any, hue: Array, value: Array, chroma: Array, like: Array) -> Array:
    sixths = hue * 6
    shares = (xp.abs(sixths - 3) - 1, 2 - xp.abs(sixths - 2), 2 - xp.abs(sixths - 4))
    return xp.stack([value - chroma * (1 - share.clip(0, 1)) for share in shares], -1).astype(like.dtype)


def _saturation(xp: Any, value: Array, chroma: Array) -> Array:
    return xp.where(value > 0, chroma / value, 0)


def _rgb_to_hsv(xp: Any, x: Array) -> Array:
    hue, value, chroma = _from_rgb(xp, x)
    return xp.stack([hue, _saturation(xp, value, chroma), value], -1).astype(x.dtype, copy=False)


def _hsv_to_rgb(xp: Any, x: Array) -> Array:
    hue, saturation, value = _components(xp, x)
    return _to_rgb(xp, hue, value, saturation * value, x)


def _adjust_hue(xp: Any, x: Array, turn: Array) -> Array:
    hue, value, chroma = _from_rgb(xp, x)
    return _to_rgb(xp, (hue + turn) % 1, value, chroma, x)


def _adjust_saturation(xp: Any, x: Array, factor: Array) -> Array:
    hue, value, chroma = _from_rgb(xp, x)
    return _to_rgb(xp, hue, value, (_saturation(xp, value, chroma) * factor).clip(0, 1) * value, x)


RGB_TO_HSV = Op("rgb_to_hsv", _rule, _rgb_to_hsv)
HSV_TO_RGB = Op("hsv_to_rgb", _rule, _hsv_to_rgb)
ADJUST_HUE = Op("adjust_hue", _rule, _adjust_hue)
ADJUST_SATURATION = Op("adjust_saturation", _rule, _adjust_saturation)
