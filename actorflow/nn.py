"""Neural-network ops.

Images are [batch, *spatial, channels] with 1 to 3 spatial axes, and filters have TensorFlow's layouts.
`strides`, `dilation` and `window` are one int or one for each spatial axis. `padding` is "VALID", "SAME",
a count of cells, or for each spatial axis a count or a (before, after) pair.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from actorflow._array.arguments import as_axes, as_dtype, as_int, as_ints
from actorflow._array.dispatch import apply, unpack
from actorflow._ops.nn import (
    activations,
    boxes,
    convolution,
    layers,
    normalization,
    pooling,
    selection,
    transposed,
)
from actorflow._ops.nn.resize import CROP_AND_RESIZE, RESIZE

if TYPE_CHECKING:
    from collections.abc import Sequence

    from numpy.typing import DTypeLike

    from actorflow._array.arguments import Ints, TensorLike
    from actorflow._array.tensor import Tensor

__all__ = [
    "avg_pool",
    "batch_norm",
    "channel_moments",
    "conv",
    "conv_transpose",
    "crop_and_resize",
    "cross_entropy",
    "dense",
    "depth_to_space",
    "depthwise_conv",
    "elu",
    "extract_patches",
    "gelu",
    "group_norm",
    "hard_sigmoid",
    "hard_silu",
    "l2_normalize",
    "layer_norm",
    "leaky_relu",
    "local_response_norm",
    "log_sigmoid",
    "log_softmax",
    "max_pool",
    "mish",
    "non_max_suppression",
    "one_hot",
    "relu",
    "relu6",
    "resize",
    "rms_norm",
    "selu",
    "sigmoid",
    "silu",
    "softmax",
    "softplus",
    "softsign",
    "space_to_depth",
    "sparse_cross_entropy",
    "top_k",
]

_Padding: TypeAlias = "str | int | Sequence[int | Sequence[int]]"


def _per_axis(value: Ints) -> int | tuple[int, ...]:
    return as_ints(value) if isinstance(value, tuple | list) or np.ndim(value) else as_int(value)


def _sweep(strides: Ints, padding: Any, dilation: Ints) -> tuple[Any, ...]:
    if not isinstance(padding, str):
        if isinstance(padding, tuple | list) or np.ndim(padding):
            padding = tuple(pair * 2 if len(pair) == 1 else pair for pair in map(as_ints, padding))
        else:
            padding = as_int(padding)
    return (
        strides if type(strides) is int else _per_axis(strides),
        padding,
        dilation if type(dilation) is int else _per_axis(dilation),
    )


def _pool(window: Ints, strides: Ints | None, padding: _Padding, dilation: Ints) -> tuple[Any, ...]:
    window = window if type(window) is int else _per_axis(window)
    return (window, *_sweep(window if strides is None else strides, padding, dilation))


def _layer(x: TensorLike, weights: TensorLike, bias: TensorLike | None, slope: Any) -> tuple[Any, ...]:
    if slope is not None:
        return x, weights, 0 if bias is None else bias, slope
    return (x, weights) if bias is None else (x, weights, bias)


def dense(
    x: TensorLike,
    weights: TensorLike,
    /,
    bias: TensorLike | None = None,
    *,
    activation: str | None = None,
    slope: TensorLike | None = None,
) -> Tensor:
    """`activation(x @ weights + bias)` as one op. The weights are [inputs, outputs].

    `activation` is "tanh" or the name of an activation of this module. "leaky_relu" needs `slope`, which,
    like the bias, is one number or one for each output.
    """
    return apply(layers.DENSE, _layer(x, weights, bias, slope), (activation,))


def conv(
    x: TensorLike,
    filters: TensorLike,
    /,
    bias: TensorLike | None = None,
    *,
    strides: Ints = 1,
    padding: _Padding = "VALID",
    dilation: Ints = 1,
    activation: str | None = None,
    slope: TensorLike | None = None,
) -> Tensor:
    """Convolution with filters of shape [*window, inputs, outputs], which are not flipped.

    If `x` has a multiple of `inputs` channels, it is convolved in that many groups, each of which makes its
    share of the outputs. The bias and the activation are those of `dense`.
    """
    attrs = (*_sweep(strides, padding, dilation), activation)
    return apply(convolution.CONV, _layer(x, filters, bias, slope), attrs)


def depthwise_conv(
    x: TensorLike,
    filters: TensorLike,
    /,
    bias: TensorLike | None = None,
    *,
    strides: Ints = 1,
    padding: _Padding = "VALID",
    dilation: Ints = 1,
    activation: str | None = None,
    slope: TensorLike | None = None,
) -> Tensor:
    """Convolution of each channel alone, with filters of shape [*window, channels, multiplier].

    Channel `c` makes the outputs from `c * multiplier` on. The rest is as for `conv`.
    """
    attrs = (*_sweep(strides, padding, dilation), activation)
    return apply(convolution.DEPTHWISE_CONV, _layer(x, filters, bias, slope), attrs)


def conv_transpose(
    x: TensorLike,
    filters: TensorLike,
    /,
    bias: TensorLike | None = None,
    *,
    strides: Ints = 1,
    padding: _Padding = "VALID",
    dilation: Ints = 1,
    size: Ints | None = None,
    groups: int = 1,
    activation: str | None = None,
    slope: TensorLike | None = None,
) -> Tensor:
    """The transpose of `conv` with the same filters, which are thus [*window, outputs / groups, inputs].

    With strides, several sizes convolve to that of `x`; `size` picks the spatial shape of the result.
    """
    shape = None if size is None else as_ints(size)
    attrs = (*_sweep(strides, padding, dilation), activation, shape, as_int(groups))
    return apply(transposed.CONV_TRANSPOSE, _layer(x, filters, bias, slope), attrs)


def max_pool(
    x: TensorLike,
    /,
    window: Ints,
    *,
    strides: Ints | None = None,
    padding: _Padding = "VALID",
    dilation: Ints = 1,
) -> Tensor:
    """The largest cell of each window, padding aside. `strides` defaults to `window`."""
    return apply(pooling.MAX_POOL, (x,), _pool(window, strides, padding, dilation))


def avg_pool(
    x: TensorLike,
    /,
    window: Ints,
    *,
    strides: Ints | None = None,
    padding: _Padding = "VALID",
    dilation: Ints = 1,
) -> Tensor:
    """The mean of each window's cells, not counting padding. `strides` defaults to `window`."""
    return apply(pooling.AVG_POOL, (x,), _pool(window, strides, padding, dilation))


def extract_patches(
    x: TensorLike,
    /,
    window: Ints,
    *,
    strides: Ints | None = None,
    padding: _Padding = "VALID",
    dilation: Ints = 1,
) -> Tensor:
    """Each window's cells, flattened into the last axis. Padding is zeros; `strides` defaults to `window`."""
    return apply(pooling.EXTRACT_PATCHES, (x,), _pool(window, strides, padding, dilation))


def relu(x: TensorLike, /) -> Tensor:
    """`max(x, 0)`."""
    return apply(activations.RELU, (x,))


def relu6(x: TensorLike, /) -> Tensor:
    """`min(max(x, 0), 6)`."""
    return apply(activations.RELU6, (x,))


def leaky_relu(x: TensorLike, /, slope: TensorLike = 0.2) -> Tensor:
    """`x` where it is positive, else `slope * x`. A tensor of slopes broadcasts, which makes PReLU."""
    return apply(activations.LEAKY_RELU, (x, slope))


def elu(x: TensorLike, /, alpha: TensorLike = 1.0) -> Tensor:
    """`x` where it is positive, else `alpha * (exp(x) - 1)`."""
    return apply(activations.ELU, (x, alpha))


def selu(x: TensorLike, /) -> Tensor:
    """`elu` with the scale and alpha that keep a layer's outputs normalised."""
    return apply(activations.SELU, (x,))


def gelu(x: TensorLike, /, *, approximate: bool = False) -> Tensor:
    """`x` times the standard normal distribution function at `x`, or the usual approximation by tanh."""
    return apply(activations.GELU, (x,), (bool(approximate),))


def sigmoid(x: TensorLike, /) -> Tensor:
    """`1 / (1 + exp(-x))`."""
    return apply(activations.SIGMOID, (x,))


def log_sigmoid(x: TensorLike, /) -> Tensor:
    """`log(sigmoid(x))`, without underflow."""
    return apply(activations.LOG_SIGMOID, (x,))


def hard_sigmoid(x: TensorLike, /) -> Tensor:
    """`relu6(x + 3) / 6`."""
    return apply(activations.HARD_SIGMOID, (x,))


def silu(x: TensorLike, /) -> Tensor:
    """`x * sigmoid(x)`, also known as swish."""
    return apply(activations.SILU, (x,))


def hard_silu(x: TensorLike, /) -> Tensor:
    """`x * hard_sigmoid(x)`, also known as hard swish."""
    return apply(activations.HARD_SILU, (x,))


def softplus(x: TensorLike, /) -> Tensor:
    """`log(1 + exp(x))`, without overflow."""
    return apply(activations.SOFTPLUS, (x,))


def softsign(x: TensorLike, /) -> Tensor:
    """`x / (1 + abs(x))`."""
    return apply(activations.SOFTSIGN, (x,))


def mish(x: TensorLike, /) -> Tensor:
    """`x * tanh(softplus(x))`."""
    return apply(activations.MISH, (x,))


def softmax(x: TensorLike, /, axis: int = -1) -> Tensor:
    """`exp(x)`, scaled to sum to 1 along `axis`, without overflow."""
    return apply(normalization.SOFTMAX, (x,), (as_int(axis),))


def log_softmax(x: TensorLike, /, axis: int = -1) -> Tensor:
    """`log(softmax(x, axis))`, without underflow."""
    return apply(normalization.LOG_SOFTMAX, (x,), (as_int(axis),))


def cross_entropy(logits: TensorLike, labels: TensorLike, /) -> Tensor:
    """`-sum(labels * log_softmax(logits))` over the last axis, where `labels` are probabilities."""
    return apply(normalization.CROSS_ENTROPY, (logits, labels))


def sparse_cross_entropy(logits: TensorLike, labels: TensorLike, /) -> Tensor:
    """`cross_entropy` where `labels` are class numbers. One that is out of range fails the op."""
    return apply(normalization.SPARSE_CROSS_ENTROPY, (logits, labels))


def channel_moments(x: TensorLike, /) -> tuple[Tensor, Tensor]:
    """The mean and the variance of each channel, as `batch_norm` takes them in training."""
    mean, variance = unpack(apply(normalization.CHANNEL_MOMENTS, (x,)), 2)
    return mean, variance


def batch_norm(
    x: TensorLike,
    mean: TensorLike,
    variance: TensorLike,
    /,
    scale: TensorLike = 1.0,
    offset: TensorLike = 0.0,
    *,
    epsilon: float = 1e-5,
) -> Tensor:
    """`(x - mean) / sqrt(variance + epsilon) * scale + offset`, each one number or one for each channel."""
    return apply(normalization.BATCH_NORM, (x, mean, variance, scale, offset), (float(epsilon),))


def layer_norm(
    x: TensorLike,
    /,
    scale: TensorLike = 1.0,
    offset: TensorLike = 0.0,
    *,
    axis: Ints = -1,
    epsilon: float = 1e-5,
) -> Tensor:
    """`x` with mean 0 and variance 1 over `axis`, times `scale`, plus `offset`."""
    return apply(normalization.LAYER_NORM, (x, scale, offset), (as_axes(axis), float(epsilon), True))


def rms_norm(x: TensorLike, /, scale: TensorLike = 1.0, *, axis: Ints = -1, epsilon: float = 1e-6) -> Tensor:
    """`x / sqrt(mean(x * x, axis) + epsilon) * scale`."""
    return apply(normalization.LAYER_NORM, (x, scale, 0.0), (as_axes(axis), float(epsilon), False))


def group_norm(
    x: TensorLike, /, scale: TensorLike = 1.0, offset: TensorLike = 0.0, *, groups: int, epsilon: float = 1e-5
) -> Tensor:
    """`layer_norm` of each image's groups of channels. With a group for each channel, instance norm."""
    return apply(normalization.GROUP_NORM, (x, scale, offset), (as_int(groups), float(epsilon)))


def l2_normalize(x: TensorLike, /, axis: Ints | None = -1, *, epsilon: float = 1e-12) -> Tensor:
    """`x / sqrt(max(sum(x * x, axis), epsilon))`."""
    return apply(normalization.L2_NORMALIZE, (x,), (as_axes(axis), float(epsilon)))


def local_response_norm(
    x: TensorLike, /, radius: int = 5, *, bias: float = 1.0, alpha: float = 1.0, beta: float = 0.5
) -> Tensor:
    """`x / (bias + alpha * s) ** beta`, where `s` sums the squares of the channels within `radius`."""
    attrs = (as_int(radius), float(bias), float(alpha), float(beta))
    return apply(normalization.LOCAL_RESPONSE_NORM, (x,), attrs)


def top_k(x: TensorLike, /, k: int, *, axis: int = -1) -> tuple[Tensor, Tensor]:
    """The `k` largest values along `axis`, in order, and their indices. Ties keep theirs; NaN is largest."""
    values, indices = unpack(apply(selection.TOP_K, (x,), (as_int(k), as_int(axis))), 2)
    return values, indices


def one_hot(indices: TensorLike, /, depth: int, *, axis: int = -1, dtype: DTypeLike = np.float32) -> Tensor:
    """A new axis of length `depth`, with 1 at each index. One outside `range(depth)` gives only zeros."""
    return apply(selection.ONE_HOT, (indices,), (as_int(depth), as_int(axis), as_dtype(dtype)))


def depth_to_space(x: TensorLike, /, block: int) -> Tensor:
    """Spread each cell's channels over `block` by `block` cells of a 2-D image: a pixel shuffle."""
    return apply(selection.DEPTH_TO_SPACE, (x,), (as_int(block),))


def space_to_depth(x: TensorLike, /, block: int) -> Tensor:
    """The inverse of `depth_to_space`."""
    return apply(selection.SPACE_TO_DEPTH, (x,), (as_int(block),))


def resize(
    x: TensorLike,
    /,
    size: Ints,
    method: str = "linear",
    *,
    coordinates: str = "half_pixel",
    antialias: bool = False,
) -> Tensor:
    """`x` with the spatial shape `size`. Integers give float32, except by the method "nearest".

    `method` is nearest, linear, cubic, area, box, gaussian, mitchell, lanczos1, lanczos3 or lanczos5.
    `coordinates` makes the edges of the images meet ("half_pixel"), the centres of their corner cells
    ("align_corners"), or only those of their first cells ("asymmetric").
    """
    return apply(RESIZE, (x,), (as_ints(size), method, coordinates, bool(antialias)))


def crop_and_resize(
    x: TensorLike,
    corners: TensorLike,
    images: TensorLike,
    /,
    size: Ints,
    method: str = "linear",
    *,
    fill: float = 0.0,
) -> Tensor:
    """Box `corners[i]` of the image `x[images[i]]`, for each `i`, resized by "linear" or "nearest".

    A box is [y1, x1, y2, x2], where 0 and 1 are the centres of the outermost cells. Beyond them is `fill`.
    """
    return apply(CROP_AND_RESIZE, (x, corners, images), (as_ints(size), method, float(fill)))


def non_max_suppression(
    corners: TensorLike,
    scores: TensorLike,
    /,
    limit: int,
    *,
    iou_threshold: TensorLike = 0.5,
    score_threshold: TensorLike = -np.inf,
    sigma: TensorLike = 0.0,
) -> tuple[Tensor, Tensor]:
    """The indices and scores of at most `limit` boxes, the best first, without those that overlap a better.

    A box is [y1, x1, y2, x2]. With a positive `sigma`, an overlap only lowers the score, as in Soft-NMS.
    """
    operands = (corners, scores, iou_threshold, score_threshold, sigma)
    indices, kept = unpack(apply(boxes.NON_MAX_SUPPRESSION, operands, (as_int(limit), False)), 2)
    return indices, kept
