import colorsys
import math

import numpy as np

from actorflow._array.dispatch import apply, unpack
from actorflow._ops.nn import boxes, color, layers, pooling, resize, selection
from tests.nn import reference as ref
from tests.ops.harness import Case, data

LINE, IMAGE, VOLUME = data((2, 9, 4)), data((2, 6, 7, 4)), data((1, 4, 5, 6, 2))
FILTERS, BIAS = data((3, 2, 4, 6), seed=1), data((6,), seed=2)
VECTORS = [data((4,), seed=seed, low=0.5) for seed in range(4)]
RGB = data((2, 5, 3), "float64", low=0, high=1)
CORNERS = np.concatenate([data((30, 2), low=0, high=1), data((30, 2), seed=1, low=1, high=2)], 1)
SCORES = data((30,), seed=2)


def _sigmoid(x):
    return 1 / (1 + np.exp(-x))


ACTIVATIONS = {
    "relu": lambda x: np.maximum(x, 0),
    "relu6": lambda x: x.clip(0, 6),
    "leaky_relu": lambda x: np.where(x > 0, x, 0.2 * x),
    "elu": lambda x: np.where(x > 0, x, np.expm1(x)),
    "selu": lambda x: 1.0507009873554805 * np.where(x > 0, x, 1.6732632423543772 * np.expm1(x)),
    "gelu": lambda x: x * np.vectorize(math.erfc)(-x / math.sqrt(2)) / 2,
    "sigmoid": _sigmoid,
    "log_sigmoid": lambda x: -np.logaddexp(0, -x),
    "hard_sigmoid": lambda x: (x / 6 + 0.5).clip(0, 1),
    "silu": lambda x: x * _sigmoid(x),
    "hard_silu": lambda x: x * (x / 6 + 0.5).clip(0, 1),
    "softplus": lambda x: np.logaddexp(0, x),
    "softsign": lambda x: x / (1 + abs(x)),
    "mish": lambda x: x * np.tanh(np.logaddexp(0, x)),
}


def like(name, expected, *inputs, tolerance=1e-4, **options):
    """`af.nn.<name>(*inputs, **options)` must give `expected(*inputs)`, in the dtype of a float input."""

    def oracle(first, *others):
        result = expected(first, *others)
        return np.asarray(result, first.dtype) if first.dtype.kind == "f" else result

    return exactly(name, oracle, *inputs, tolerance=tolerance, **options)


def exactly(name, expected, *inputs, tolerance=0, **options):
    def call(xp, *arguments):
        return getattr(xp.nn, name)(*arguments, **options)

    return Case(call, *inputs, expected=expected, tolerance=tolerance, name=name)


def by_reference(name, *inputs, tolerance=1e-4, **options):
    function = getattr(ref, name)
    return exactly(name, lambda *x: function(*x, **options), *inputs, tolerance=tolerance, **options)


def refused(name, error, *inputs, **options):
    def fail(*_):
        raise error

    case = exactly(name, fail, *inputs, **options)
    case.raises = error
    return case


def internal(op, attrs, expected, *inputs, parts=0, tolerance=1e-4):
    def call(xp, *operands):
        result = apply(op, operands, attrs)
        return unpack(result, parts) if parts else result

    return Case(call, *inputs, expected=expected, tolerance=tolerance, name=op.name)


def _standard(x, axis, epsilon=1e-5):
    return (x - x.mean(axis, keepdims=True)) / np.sqrt(x.var(axis, keepdims=True) + epsilon)


def _local_response(x, radius):
    near = abs(np.subtract.outer(*[np.arange(x.shape[-1])] * 2)) <= radius
    return x / (2 + 0.1 * (x * x) @ near) ** 0.75


def _top_k(x, k, axis=-1):
    indices = np.argsort(-x.astype(np.float64), axis, kind="stable").take(range(k), axis)
    return np.take_along_axis(x, indices, axis), indices


def _argmax_pool(x):
    places = ref.windows(np.arange(x[0].size).reshape(1, *x.shape[1:]), 2, 2).reshape(1, 3, 3, 4, 4)
    best = ref.windows(x, 2, 2).reshape(2, 3, 3, 4, 4).argmax(3)[:, :, :, None]
    return ref.max_pool(x, 2), np.take_along_axis(places, best, 3)[:, :, :, 0].astype(np.int64)


def _per_pixel(function):
    return lambda x, *amount: np.apply_along_axis(lambda pixel: function(*pixel, *amount), -1, x)


def _adjusted(red, green, blue, turn, factor):
    hue, saturation, value = colorsys.rgb_to_hsv(red, green, blue)
    return colorsys.hsv_to_rgb((hue + turn) % 1, min(saturation * factor, 1), value)


def _one_class(corners, scores, *_):
    indices, kept = ref.non_max_suppression(corners[0, :, 0], scores[0, :, 0], 2, 0.5)
    return corners[:, indices, 0], kept[None], np.zeros((1, 2), np.float32), np.array([2], np.int32)


CASES = [
    *(
        like(
            name,
            lambda x, f=function: f(x.astype(np.float64)),
            data(shape, dtype, low=-9, high=9),
            tolerance=error,
        )
        for name, function in ACTIVATIONS.items()
        for shape, dtype, error in (
            ((3000,), "float32", 1e-6),
            ((), "float64", 1e-14),
            ((9,), "float16", 4e-3),
        )
    ),
    like("relu", ACTIVATIONS["relu"], data((9,), "int8")),
    like("relu6", ACTIVATIONS["relu6"], data((9,), "uint8", high=12)),
    like("leaky_relu", lambda x, slope: np.where(x > 0, x, slope * x), IMAGE, data((4,), seed=1)),
    like("leaky_relu", lambda x, slope: np.where(x > 0, x, slope * x), IMAGE, 3.0),
    like("elu", lambda x, alpha: np.where(x > 0, x, alpha * np.expm1(x)), IMAGE, 0.5),
    like(
        "gelu",
        lambda x: x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))),
        IMAGE,
        approximate=True,
    ),
    refused("sigmoid", TypeError, data((3,), "int32")),
    refused("relu", TypeError, data((3,), "complex64")),
    like("dense", np.matmul, data((4,)), FILTERS[0, 0]),
    like("dense", lambda x, w, b: np.tanh(x @ w + b), IMAGE, FILTERS[0, 0], BIAS, activation="tanh"),
    like(
        "dense",
        lambda x, w: np.maximum(x @ w, x @ w / 2),
        LINE,
        FILTERS[0, 0],
        activation="leaky_relu",
        slope=0.5,
    ),
    exactly("dense", lambda x, w, b: x @ w + b, data((3, 4), "int8"), FILTERS[0, 0], 2, tolerance=1e-4),
    refused("dense", ValueError, IMAGE, FILTERS[0, 0], BIAS[1:]),
    refused("dense", ValueError, IMAGE, FILTERS[0, 0], activation="leaky_relu"),
    refused("dense", ValueError, IMAGE, FILTERS[0, 0], activation="relu", slope=0.1),
    refused("dense", ValueError, IMAGE, FILTERS[0, 0], activation="swish"),
    by_reference("conv", LINE, FILTERS[0], BIAS, padding=2, dilation=3),
    by_reference("conv", IMAGE, FILTERS, strides=(2, 1), padding="SAME"),
    by_reference("conv", IMAGE, FILTERS[:, :, :2], BIAS, padding=[1, (0, 3)]),
    by_reference("conv", IMAGE, FILTERS[:1, :1], BIAS.astype(np.float64)),
    by_reference("conv", IMAGE[:0], FILTERS),
    by_reference("conv", IMAGE.astype(np.int32), FILTERS.astype(np.int32)),
    by_reference("conv", IMAGE.astype(np.float16), FILTERS.astype(np.float16), tolerance=2e-3),
    by_reference("conv", VOLUME, data((2, 2, 3, 2, 3)), padding="SAME"),
    refused("conv", ValueError, IMAGE, FILTERS[:, :, :3]),
    refused("conv", ValueError, IMAGE, FILTERS[:, :, :1]),
    refused("conv", ValueError, IMAGE, FILTERS, padding="full"),
    refused("conv", ValueError, IMAGE, FILTERS, padding=-1),
    refused("conv", ValueError, IMAGE, FILTERS, strides=0),
    refused("conv", TypeError, IMAGE, FILTERS, strides=1.0),
    refused("conv", ValueError, IMAGE, FILTERS, dilation=4),
    Case(
        lambda xp, x, bias: apply(layers.BIAS, (x, bias), ("relu",)),
        IMAGE,
        BIAS[:4],
        expected=lambda x, bias: np.maximum(x + bias, 0),
    ),
    by_reference("depthwise_conv", IMAGE, FILTERS[..., :1], BIAS[:4], padding="SAME"),
    by_reference("depthwise_conv", IMAGE, FILTERS, strides=2),
    refused("depthwise_conv", ValueError, IMAGE, FILTERS[:, :, :2]),
    by_reference("conv_transpose", IMAGE, data((3, 3, 5, 4)), strides=2, padding="SAME", size=(11, 14)),
    by_reference("conv_transpose", LINE, data((2, 3, 4)), strides=3, groups=2, size=(26,)),
    like(
        "conv_transpose",
        lambda x, w, b: np.maximum(ref.conv_transpose(x, w, (13, 14), strides=2) + b, 0),
        IMAGE,
        FILTERS.swapaxes(2, 3),
        BIAS,
        strides=2,
        activation="relu",
    ),
    by_reference("conv_transpose", LINE, data((3, 2, 4)), strides=2, padding=[(2, 0)], size=(17,)),
    by_reference("conv_transpose", VOLUME, data((2, 2, 2, 3, 2)), padding=1, size=(3, 4, 5)),
    by_reference("depthwise_conv", LINE, FILTERS[0], strides=2, dilation=2),
    by_reference("max_pool", VOLUME, 3, padding=1),
    by_reference("avg_pool", LINE, 3, padding=1),
    refused("conv_transpose", ValueError, IMAGE, data((3, 3, 5, 4)), size=(20, 20)),
    by_reference("max_pool", IMAGE, 2),
    by_reference("max_pool", data((2, 9, 3), "int8"), 3, strides=1, padding="SAME", dilation=2),
    by_reference("avg_pool", IMAGE, (3, 2), strides=2, padding="SAME"),
    by_reference("avg_pool", VOLUME.astype(np.float16), 2, tolerance=2e-3),
    refused("avg_pool", TypeError, IMAGE.astype(np.int32), 2),
    refused("max_pool", ValueError, IMAGE, (2, 2, 2)),
    like(
        "extract_patches",
        lambda x, k: ref.windows(x, k, k, "SAME").reshape(2, 3, 4, 16),
        IMAGE,
        2,
        padding="SAME",
    ),
    internal(pooling.MAX_POOL_WITH_INDICES, (2, 2, "VALID", 1), _argmax_pool, IMAGE, parts=2),
    internal(
        pooling.DILATE,
        (1, "SAME", 1),
        lambda x, w: (ref.windows(x, (3, 2), padding="SAME", fill=-np.inf) + w).max((3, 4)).astype(x.dtype),
        IMAGE,
        FILTERS[..., 0],
    ),
    *(by_reference("softmax", x, axis=axis) for x, axis in ((IMAGE * 50, -1), (IMAGE, 1), (BIAS, 0))),
    like("softmax", lambda x: x, IMAGE[..., :0]),
    like("log_softmax", lambda x: np.log(ref.softmax(x.astype(np.float64))), IMAGE * 50),
    refused("softmax", IndexError, IMAGE, axis=4),
    like("cross_entropy", lambda x, p: -(np.log(ref.softmax(x)) * p).sum(-1), LINE, ref.softmax(LINE[0])),
    like(
        "sparse_cross_entropy",
        lambda x, labels: -(np.log(ref.softmax(x)) * np.eye(4)[labels]).sum(-1),
        LINE,
        data((2, 9), "uint8", high=4),
    ),
    refused("sparse_cross_entropy", ValueError, LINE[0, :1], np.array([-1])),
    exactly("channel_moments", lambda x: (x.mean((0, 1, 2)), x.var((0, 1, 2))), IMAGE, tolerance=1e-5),
    like(
        "batch_norm", lambda x, m, v, s, o: (x - m) / np.sqrt(v + 0.1) * s + o, IMAGE, *VECTORS, epsilon=0.1
    ),
    like(
        "batch_norm", lambda x, m, v: (x - m) / np.sqrt(v + 1e-5), LINE.astype("e"), 1.0, 4.0, tolerance=2e-3
    ),
    like("layer_norm", lambda x, s, o: _standard(x, -1) * s + o, IMAGE, *VECTORS[:2]),
    like("layer_norm", lambda x: _standard(x, (1, 2)), IMAGE, axis=(1, 2)),
    refused("layer_norm", ValueError, LINE[0], LINE),
    like("rms_norm", lambda x, s: x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-6) * s, IMAGE, VECTORS[0]),
    like(
        "group_norm",
        lambda x, s, o: _standard(x.reshape(2, 42, 2, 2), (1, 3)).reshape(x.shape) * s + o,
        IMAGE,
        *VECTORS[:2],
        groups=2,
    ),
    refused("group_norm", ValueError, IMAGE, groups=3),
    like("l2_normalize", lambda x: x / np.linalg.norm(x, axis=1, keepdims=True), IMAGE, axis=1),
    *(
        like("local_response_norm", _local_response, IMAGE, r, bias=2, alpha=0.1, beta=0.75)
        for r in (0, 1, 9)
    ),
    *(
        exactly("top_k", _top_k, data((3, 400), dtype), k)
        for k in (0, 1, 60, 400)
        for dtype in ("f", "uint8")
    ),
    exactly("top_k", lambda x, k: _top_k(x, k, 1), IMAGE, 2, axis=1),
    internal(
        selection.TOP_K_UNSORTED,
        (3,),
        lambda x: (x[[4, 1, 3]], np.array([4, 1, 3])),
        np.array([1, 9, 2, 8, 7, 0]),
        parts=2,
    ),
    refused("top_k", ValueError, IMAGE, 5),
    exactly("one_hot", lambda i, n: (i[..., None] == np.arange(n)).astype("f"), data((2, 5), "int8"), 3),
    exactly(
        "one_hot", lambda i, n: i == np.arange(n)[:, None], data((5,), "uint64"), 300, axis=0, dtype=bool
    ),
    exactly("one_hot", lambda i, n: np.eye(n, dtype="f")[i], np.array(1), 3),
    *(
        exactly(
            "depth_to_space",
            lambda x, n: x.reshape(2, 6, 7, n, n, -1).swapaxes(2, 3).reshape(2, 12, 14, -1),
            data((2, 6, 7, depth)),
            2,
        )
        for depth in (4, 8)
    ),
    exactly(
        "space_to_depth",
        lambda x, n: ref.windows(x, n, n).reshape(2, 3, 3, -1).astype("f"),
        IMAGE[:, :, 1:],
        2,
    ),
    refused("space_to_depth", ValueError, IMAGE, 2),
    *(
        exactly(
            "resize",
            lambda x, size, c=c: ref.resize_linear(x, size, c),
            x,
            size,
            coordinates=c,
            tolerance=1e-4,
        )
        for c in ("half_pixel", "align_corners", "asymmetric")
        for x, size in ((data((2, 5, 9, 8)), (20, 4)), (LINE.astype("int8"), (4,)), (VOLUME, (3, 7, 6)))
    ),
    exactly("resize", lambda x, *_: x.repeat(2, 1).repeat(3, 2), IMAGE > 0, (12, 21), "nearest"),
    like("resize", lambda x, *_: ref.avg_pool(x, (2, 7)), IMAGE, (3, 1), "area"),
    like("resize", lambda x, *_: x, IMAGE, (6, 7), "lanczos3", antialias=True),
    refused("resize", ValueError, IMAGE, (3, 3), "nearest", antialias=True),
    refused("resize", ValueError, IMAGE, (3, 3), "lanczos3", coordinates="align_corners"),
    refused("resize", ValueError, IMAGE, (3, 0)),
    internal(
        resize.SCALE_AND_SHIFT, ((5, 7), (1.0, 1.0), (-1.0, 0.0), "linear", True), lambda x: x[:, 1:], IMAGE
    ),
    like(
        "crop_and_resize",
        lambda x, *_: [ref.resize_linear(x, (3, 4), "align_corners")[1, ::-1], np.full((3, 4, 4), 9)],
        IMAGE,
        np.array([[1, 0, 0, 1], [2, 2, 3, 3]], np.float32),
        np.array([1, 0]),
        (3, 4),
        fill=9,
    ),
    refused("crop_and_resize", IndexError, IMAGE, CORNERS[:1], np.array([2]), (3, 4)),
    exactly("non_max_suppression", lambda *x: ref.non_max_suppression(*x, 0.5), CORNERS, SCORES, 20),
    refused("non_max_suppression", ValueError, CORNERS, SCORES, 20, iou_threshold=2.0),
    internal(
        boxes.SUPPRESS_PER_CLASS,
        (5, 2),
        _one_class,
        CORNERS[None, :, None],
        SCORES[None, :, None],
        0.5,
        -9.0,
        parts=4,
    ),
    internal(color.RGB_TO_HSV, (), _per_pixel(colorsys.rgb_to_hsv), RGB),
    internal(color.HSV_TO_RGB, (), _per_pixel(colorsys.hsv_to_rgb), RGB),
    internal(color.ADJUST_HUE, (), _per_pixel(lambda *x: _adjusted(*x, 1)), RGB, -0.3),
    internal(color.ADJUST_SATURATION, (), _per_pixel(lambda r, g, b, f: _adjusted(r, g, b, 0, f)), RGB, 1.5),
]
