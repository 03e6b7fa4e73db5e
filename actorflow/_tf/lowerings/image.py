"""Resizing, cropping, non-max suppression and colour."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from actorflow import nn
from actorflow._array.creation import ones_like
from actorflow._array.dispatch import apply, unpack
from actorflow._array.dtypes import astype
from actorflow._array.elementwise import clip
from actorflow._array.manipulation import pad, reshape
from actorflow._array.reductions import mean
from actorflow._array.reductions import sum as total
from actorflow._ops.nn import color
from actorflow._ops.nn.boxes import NON_MAX_SUPPRESSION, SUPPRESS_PER_CLASS
from actorflow._ops.nn.resize import SCALE_AND_SHIFT
from actorflow._tf.lowerings.common import check_rank
from actorflow._tf.registry import Node, lowering

if TYPE_CHECKING:
    from actorflow._array.tensor import Tensor

_PIXELS = "T: floating|signed|uint8|uint16"
_RESIZE = f"images: T, size: int32 -> resized_images: {{}}; {_PIXELS}; align_corners: bool = False"
_CENTERS = "half_pixel_centers: bool = False"
_HALF_OR_SINGLE = "float16|float32 = float32"
_NMS = "boxes: T, scores: T, max_output_size: int32, iou_threshold: T_threshold"
_NMS_TYPES = f"T: {_HALF_OR_SINGLE}; T_threshold: {_HALF_OR_SINGLE}"
_PADDED = "pad_to_max_output_size: bool = False"

RESIZE_METHODS = {
    "ResizeArea": "area",
    "ResizeBicubic": "cubic",
    "ResizeBilinear": "linear",
    "ResizeNearestNeighbor": "nearest",
}
FILTERS = {"triangle": "linear", "keyscubic": "cubic", "mitchellcubic": "mitchell"}
FILTERS |= {name: name for name in ("box", "gaussian", "lanczos1", "lanczos3", "lanczos5")}


def _single(x: Tensor) -> Tensor:
    return x if x.dtype == np.float32 else astype(x, np.float32)


@lowering("ResizeBilinear ResizeBicubic", f"{_RESIZE.format('float32')}; {_CENTERS}")
@lowering("ResizeNearestNeighbor", f"{_RESIZE.format('T')}; {_CENTERS}")
@lowering("ResizeArea", _RESIZE.format("float32"))
def resize(node: Node, x: Tensor, size: Tensor) -> Tensor:
    check_rank("the images", x, 4)
    method, aligned = RESIZE_METHODS[node.type], node["align_corners"]
    centered = node.attrs.get("half_pixel_centers")
    if aligned and centered:
        raise ValueError("align_corners and half_pixel_centers cannot both be set")
    coordinates = "align_corners" if aligned else "half_pixel" if centered else "asymmetric"
    x = x if method == "nearest" else _single(x)
    return nn.resize(x, node.ints(size, "size"), method, coordinates=coordinates)


@lowering(
    "ScaleAndTranslate",
    f"images: T, size: int32, scale: float32, translation: float32 -> resized_images: float32; {_PIXELS};"
    "kernel_type: string = 'lanczos3'; antialias: bool = True",
)
def scale_and_translate(node: Node, x: Tensor, size: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    check_rank("the images", x, 4)
    if scale.shape != (2,) or shift.shape != (2,):
        raise ValueError(
            f"scale and translation must be pairs, not of shapes {scale.shape} and {shift.shape}"
        )
    kernel = node["kernel_type"].lower()
    if kernel not in FILTERS:
        raise ValueError(f"kernel_type must be one of {', '.join(FILTERS)}, not {kernel!r}")
    moves = (tuple(node.value(pair).tolist()) for pair in (scale, shift))
    attrs = (node.ints(size, "size"), *moves, FILTERS[kernel], node["antialias"])
    return apply(SCALE_AND_SHIFT, (_single(x),), attrs)


@lowering(
    "CropAndResize",
    f"image: T, boxes: float32, box_ind: int32, crop_size: int32 -> crops: float32; {_PIXELS};"
    "method: 'bilinear'|'nearest' = 'bilinear'; extrapolation_value: float = 0.0",
)
def crop_and_resize(node: Node, x: Tensor, boxes: Tensor, images: Tensor, size: Tensor) -> Tensor:
    if boxes.size == 0 and images.size == 0:
        boxes, images = reshape(boxes, (0, 4)), reshape(images, (0,))
    x = _single(x) if x.dtype.kind == "f" else x  # integers are converted only where they are read
    method, fill = node["method"].removeprefix("bi"), node["extrapolation_value"]
    return nn.crop_and_resize(x, boxes, images, node.ints(size, "crop_size"), method, fill=fill)


@lowering(
    "NonMaxSuppression",
    "boxes: float32, scores: float32, max_output_size: int32 -> selected_indices: int32;"
    "iou_threshold: float = 0.5",
)
@lowering("NonMaxSuppressionV2", f"{_NMS} -> selected_indices: int32; {_NMS_TYPES}")
@lowering(
    "NonMaxSuppressionV3", f"{_NMS}, score_threshold: T_threshold -> selected_indices: int32; {_NMS_TYPES}"
)
@lowering(
    "NonMaxSuppressionV4",
    f"{_NMS}, score_threshold: T_threshold -> selected_indices: int32, valid_outputs: int32;"
    f"{_NMS_TYPES}; {_PADDED}",
)
@lowering(
    "NonMaxSuppressionV5",
    "boxes: T, scores: T, max_output_size: int32, iou_threshold: T, score_threshold: T, soft_nms_sigma: T"
    f" -> selected_indices: int32, selected_scores: T, valid_outputs: int32; T: {_HALF_OR_SINGLE}; {_PADDED}",
)
@lowering(
    "NonMaxSuppressionWithOverlaps",
    "overlaps: float32, scores: float32, max_output_size: int32, overlap_threshold: float32,"
    "score_threshold: float32 -> selected_indices: int32",
)
def non_max_suppression(
    node: Node, boxes: Tensor, scores: Tensor, most: Tensor, *given: Tensor
) -> list[Tensor]:
    limit = node.scalar(most, "max_output_size")
    defaults = (node.attrs.get("iou_threshold"), -math.inf, 0.0)
    operands = (boxes, scores, *given, *defaults[len(given) :])
    found = unpack(apply(NON_MAX_SUPPRESSION, operands, (limit, node.type.endswith("Overlaps"))), 2)
    outputs = list(found if node.type.endswith("V5") else found[:1])
    if "pad_to_max_output_size" not in node.attrs:
        return outputs
    if node["pad_to_max_output_size"]:
        outputs = [pad(output, (0, limit))[:limit] for output in outputs]
    return [*outputs, total(ones_like(found[0]), dtype=np.int32)]


@lowering(
    "CombinedNonMaxSuppression",
    "boxes: float32, scores: float32, max_output_size_per_class: int32, max_total_size: int32,"
    "iou_threshold: float32, score_threshold: float32 -> nmsed_boxes: float32, nmsed_scores: float32,"
    "nmsed_classes: float32, valid_detections: int32; pad_per_class: bool = False; clip_boxes: bool = True",
)
def suppress_per_class(
    node: Node, boxes: Tensor, scores: Tensor, per_class: Tensor, in_all: Tensor, *thresholds: Tensor
) -> list[Tensor]:
    check_rank("the scores", scores, 3)
    limit, most = node.scalar(per_class, "max_output_size_per_class"), node.scalar(in_all, "max_total_size")
    if most < 1:
        raise ValueError(f"max_total_size must be positive, not {most}")
    most = min(most, limit * scores.shape[2]) if node["pad_per_class"] else most
    best, *others = unpack(apply(SUPPRESS_PER_CLASS, (boxes, scores, *thresholds), (limit, most)), 4)
    return [clip(best, 0.0, 1.0) if node["clip_boxes"] else best, *others]


@lowering("RGBToHSV HSVToRGB", "images: T -> output: T; T: floating = float32")
def convert_color(node: Node, x: Tensor) -> Tensor:
    return apply(color.RGB_TO_HSV if node.type == "RGBToHSV" else color.HSV_TO_RGB, (x,))


def _check_adjustment(x: Tensor, *amounts: Tensor) -> None:
    if x.ndim < 3:
        raise ValueError(f"the images must have at least 3 dimensions, not {x.ndim}")
    for amount in amounts:
        check_rank("the amount", amount, 0)


@lowering("AdjustHue", f"images: T, delta: float32 -> output: T; T: {_HALF_OR_SINGLE}")
@lowering("AdjustSaturation", f"images: T, scale: float32 -> output: T; T: {_HALF_OR_SINGLE}")
def adjust_color(node: Node, x: Tensor, amount: Tensor) -> Tensor:
    _check_adjustment(x, amount)
    return apply(color.ADJUST_HUE if node.type == "AdjustHue" else color.ADJUST_SATURATION, (x, amount))


@lowering("AdjustContrastv2", f"images: T, contrast_factor: float32 -> output: T; T: {_HALF_OR_SINGLE}")
@lowering(
    "AdjustContrast",
    "images: T, contrast_factor: float32, min_value: float32, max_value: float32 -> output: float32;"
    "T: uint8|signed|float32|float64",
)
def adjust_contrast(node: Node, x: Tensor, factor: Tensor, *bounds: Any) -> Tensor:
    _check_adjustment(x, factor, *bounds)
    y = _single(x)
    if x.size:
        # Summed in double precision: NumPy adds along outer axes in a plain, drifting sum.
        average = _single(mean(astype(y, np.float64), axis=(-3, -2), keepdims=True))
        y = (y - average) * factor + average
    return clip(y, *bounds) if bounds else astype(y, node["T"], copy=False)
