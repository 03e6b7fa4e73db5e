import numpy as np
import pytest

from tests.tf.harness import compare, sample

X = sample((2, 7, 10, 3))
SIZES = [(7, 10), (14, 20), (3, 4), (1, 1), (23, 6), (5, 35)]
LOW = sample((200, 2), low=0, high=1)
BOXES = np.concatenate([LOW, LOW + sample((200, 2), low=-0.1, high=0.5, seed=1)], 1)
SCORES = sample((200,), low=0, high=1, seed=2)


@pytest.mark.parametrize("op_type", ["ResizeBilinear", "ResizeBicubic", "ResizeNearestNeighbor"])
@pytest.mark.parametrize("attrs", [{}, {"align_corners": True}, {"half_pixel_centers": True}])
def test_resize(op_type, attrs):
    for size in SIZES:
        for x in (X, sample((1, 5, 6, 9), np.uint8, high=9), X[:, :1, :2, :1].astype(np.float64)):
            assert compare(op_type, x, size, **attrs)


@pytest.mark.parametrize("aligned", [False, True])
def test_resize_by_area(aligned):
    for size in SIZES:
        assert compare("ResizeArea", X, size, align_corners=aligned)


def test_empty_and_unfit_resizes():
    assert compare("ResizeBilinear", X[:0], (3, 3))
    assert not compare("ResizeBilinear", X, (0, 3))
    assert not compare("ResizeBilinear", X[:, :0], (3, 3))
    assert not compare("ResizeBilinear", X, (3, 3), align_corners=True, half_pixel_centers=True)


@pytest.mark.parametrize(
    "kernel",
    ["box", "triangle", "keyscubic", "mitchellcubic", "gaussian", "lanczos1", "lanczos3", "lanczos5"],
)
@pytest.mark.parametrize("antialias", [False, True])
def test_scale_and_translate(kernel, antialias):
    for scale, shift in (((2.0, 0.4), (0.0, 0.0)), ((0.7, 1.3), (1.6, -2.2))):
        assert compare("ScaleAndTranslate", X, (14, 4), scale, shift, kernel_type=kernel, antialias=antialias)


@pytest.mark.parametrize("method", ["bilinear", "nearest"])
@pytest.mark.parametrize("size", [(1, 1), (4, 7)])
def test_crop_and_resize(method, size):
    boxes, images = np.vstack([BOXES[:19], np.float32([0, 0, 1, 1])]), [0, 1] * 10
    for x in (X, X.astype(np.int8), X.astype(np.float64)):
        assert compare("CropAndResize", x, boxes, images, size, method=method, extrapolation_value=7.0)
    assert compare("CropAndResize", X, boxes[:0], [], size, method=method)
    assert not compare("CropAndResize", X, boxes[:1], [2], size, method=method)


@pytest.mark.parametrize("count", [0, 1, 200])
@pytest.mark.parametrize("limit", [0, 5, 300])
def test_non_max_suppression(count, limit):
    inputs = (BOXES[:count], SCORES[:count].round(2), limit)
    assert compare("NonMaxSuppression", *inputs, iou_threshold=0.2)
    assert compare("NonMaxSuppressionV2", *inputs, 0.0)
    assert compare("NonMaxSuppressionV3", *inputs, 0.4, 0.25)
    for padded in (False, True):
        assert compare("NonMaxSuppressionV4", *inputs, 0.4, 0.25, pad_to_max_output_size=padded)
        for sigma in (0.0, 0.5):
            assert compare("NonMaxSuppressionV5", *inputs, 0.4, 0.25, sigma, pad_to_max_output_size=padded)
    assert compare(
        "NonMaxSuppressionWithOverlaps", sample((count, count), low=0, high=1), *inputs[1:], 0.9, 0.1
    )


def test_unfit_suppression():
    assert not compare("NonMaxSuppressionV2", BOXES, SCORES, 5, 1.5)
    assert not compare("NonMaxSuppressionV2", BOXES, SCORES[1:], 5, 0.5)
    assert not compare("NonMaxSuppressionV2", BOXES[:, 1:], SCORES, 5, 0.5)


@pytest.mark.parametrize("kinds", [1, 4])
@pytest.mark.parametrize("attrs", [{}, {"pad_per_class": True, "clip_boxes": False}])
def test_combined_suppression(kinds, attrs):
    boxes, scores = BOXES.reshape(2, 25, 4, 4)[:, :, :kinds], SCORES.reshape(2, 25, 4)
    for total in (5, 40):
        assert compare("CombinedNonMaxSuppression", boxes, scores, 6, total, 0.3, 0.6, **attrs)


def test_colour():
    unit = sample((2, 5, 6, 3), low=0, high=1)
    for x in (unit, unit.round(), unit[:0], X):
        assert compare("RGBToHSV", x)
        assert compare("HSVToRGB", x)
        for amount in (-0.4, 0.3, 1.0):
            assert compare("AdjustHue", x, amount)
            assert compare("AdjustSaturation", x, 2 * amount)
            assert compare("AdjustContrastv2", x, 2 * amount)
    assert not compare("RGBToHSV", unit[..., :2])
    assert not compare("AdjustHue", unit[0, 0], 0.1)
