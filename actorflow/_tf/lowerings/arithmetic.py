"""Elementwise math: arithmetic, special functions, complex numbers and bits."""

from __future__ import annotations

import functools
from collections.abc import Callable

import numpy as np

from actorflow._array import namespace as af
from actorflow._array.dispatch import apply
from actorflow._array.tensor import Tensor
from actorflow._ops import special
from actorflow._ops.bits import POPCOUNT
from actorflow._ops.nn.activations import SIGMOID
from actorflow._tf.lowerings import common
from actorflow._tf.registry import Node, lowering

UNARY = "x: T -> y: T"
BINARY = "x: T, y: T -> z: T"
_TO_REAL = "-> output: Tout; T: complex = complex64; Tout: float32|float64 = float32"

_FUNCTIONS: dict[str, Callable[..., Tensor]] = {
    "Abs": af.abs,
    "Acos": af.acos,
    "Acosh": af.acosh,
    "Add": af.add,
    "AddV2": af.add,
    "Asin": af.asin,
    "Asinh": af.asinh,
    "Atan": af.atan,
    "Atan2": af.atan2,
    "Atanh": af.atanh,
    "BitwiseAnd": af.bitwise_and,
    "BitwiseOr": af.bitwise_or,
    "BitwiseXor": af.bitwise_xor,
    "Ceil": af.ceil,
    "Conj": af.conj,
    "Cos": af.cos,
    "Cosh": af.cosh,
    "Exp": af.exp,
    "Expm1": af.expm1,
    "Floor": af.floor,
    "Invert": af.bitwise_invert,
    "Log": af.log,
    "Log1p": af.log1p,
    "Maximum": af.maximum,
    "Minimum": af.minimum,
    "Mul": af.multiply,
    "Neg": af.negative,
    "NextAfter": af.nextafter,
    "Pow": af.pow,
    "Rint": af.rint,
    "Sign": af.sign,
    "Sin": af.sin,
    "Sinh": af.sinh,
    "Sqrt": af.sqrt,
    "Square": af.square,
    "Sub": af.subtract,
    "Tan": af.tan,
    "Tanh": af.tanh,
}
_SPECIAL = {
    "BesselI0e": special.BESSEL_I0E,
    "BesselI1e": special.BESSEL_I1E,
    "Digamma": special.DIGAMMA,
    "Erf": special.ERF,
    "Erfc": special.ERFC,
    "Erfinv": special.ERFINV,
    "Igamma": special.IGAMMA,
    "Igammac": special.IGAMMAC,
    "Lgamma": special.LGAMMA,
    "Ndtri": special.NDTRI,
    "Polygamma": special.POLYGAMMA,
    "PopulationCount": POPCOUNT,
    "Zeta": special.ZETA,
}


@lowering("Abs", f"{UNARY}; T: signed|floating")
@lowering("Neg Sign", f"{UNARY}; T: signed|inexact")
@lowering("Square", f"{UNARY}; T: number")
@lowering("Floor Ceil Rint", f"{UNARY}; T: floating")
@lowering("Sqrt Exp Expm1 Log Log1p", f"{UNARY}; T: inexact")
@lowering("Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh", f"{UNARY}; T: inexact")
@lowering("Invert", f"{UNARY}; T: integer")
@lowering("Conj", "input: T -> output: T; T: complex = complex64")
@lowering("Add", f"{BINARY}; T: signed|uint8|inexact")
@lowering("AddV2 Sub Mul", f"{BINARY}; T: number")
@lowering("Pow", f"{BINARY}; T: signed|inexact")
@lowering("Maximum Minimum", f"{BINARY}; T: real")
@lowering("BitwiseAnd BitwiseOr BitwiseXor", f"{BINARY}; T: integer")
@lowering("Atan2", "y: T, x: T -> z: T; T: floating")
@lowering("NextAfter", "x1: T, x2: T -> output: T; T: float32|float64 = float32")
def as_in_numpy(node: Node, *inputs: Tensor) -> Tensor:
    return _FUNCTIONS[node.type](*inputs)


@lowering("Erf Erfc Erfinv Ndtri Lgamma Digamma BesselI0e BesselI1e", f"{UNARY}; T: floating")
@lowering("Igamma Igammac", "a: T, x: T -> z: T; T: floating")
@lowering("Polygamma", "a: T, x: T -> z: T; T: float32|float64")
@lowering("Zeta", "x: T, q: T -> z: T; T: float32|float64")
@lowering("PopulationCount", "x: T -> y: uint8; T: integer")
def special_function(node: Node, *inputs: Tensor) -> Tensor:
    return apply(_SPECIAL[node.type], inputs)


@lowering("Betainc", "a: T, b: T, x: T -> z: T; T: float32|float64")
def betainc(node: Node, *inputs: Tensor) -> Tensor:
    common.check_same_shape(*[x for x in inputs if x.ndim])
    return apply(special.BETAINC, inputs)


@lowering("Sigmoid", f"{UNARY}; T: inexact")
def sigmoid(node: Node, x: Tensor) -> Tensor:
    return 1 / (1 + af.exp(-x)) if x.dtype.kind == "c" else apply(SIGMOID, (x,))


@lowering("Rsqrt", f"{UNARY}; T: inexact")
def rsqrt(node: Node, x: Tensor) -> Tensor:
    return 1 / af.sqrt(x)


@lowering("Round", f"{UNARY}; T: signed|inexact")
def round_(node: Node, x: Tensor) -> Tensor:
    return x if x.dtype.kind == "i" else af.rint(x)


@lowering("Reciprocal Inv", f"{UNARY}; T: signed|inexact")
def reciprocal(node: Node, x: Tensor) -> Tensor:
    return af.reciprocal(_divisor(x, x)) if x.dtype.kind == "i" else 1 / x


def _divisor(x: Tensor, y: Tensor) -> Tensor:
    """`y`, checked if it is an integer that divides something."""
    if y.dtype.kind in "fc" or not x.size:
        return y
    return common.require(y, y != 0, "integer division by zero")


@lowering("Div RealDiv TruncateDiv", f"{BINARY}; T: number")
def divide(node: Node, x: Tensor, y: Tensor) -> Tensor:
    if x.dtype.kind in "iu":
        return common.truncated_quotient(x, _divisor(x, y))
    return af.trunc(x / y) if node.type == "TruncateDiv" else x / y


@lowering("FloorDiv", f"{BINARY}; T: number")
def floor_divide(node: Node, x: Tensor, y: Tensor) -> Tensor:
    # For floats NumPy takes the floor of the exact quotient, and TensorFlow of the rounded one.
    return x // _divisor(x, y) if x.dtype.kind in "iu" else af.floor(x / y)


@lowering("Mod TruncateMod", f"{BINARY}; T: index|floating")
def truncate_mod(node: Node, x: Tensor, y: Tensor) -> Tensor:
    return af.fmod(x, _divisor(x, y))


@lowering("FloorMod", f"{BINARY}; T: real")
def floor_mod(node: Node, x: Tensor, y: Tensor) -> Tensor:
    return x % _divisor(x, y)


@lowering("DivNoNan MulNoNan", f"{BINARY}; T: inexact")
def zero_where_y_is(node: Node, x: Tensor, y: Tensor) -> Tensor:
    return af.where(y == 0, 0, x / y if node.type == "DivNoNan" else x * y)


@lowering("Xdivy Xlogy Xlog1py", f"{BINARY}; T: inexact")
def zero_where_x_is(node: Node, x: Tensor, y: Tensor) -> Tensor:
    value = x / y if node.type == "Xdivy" else x * (af.log(y) if node.type == "Xlogy" else af.log1p(y))
    return af.where(x == 0, 0, value)


@lowering("SquaredDifference", f"{BINARY}; T: index|inexact")
def squared_difference(node: Node, x: Tensor, y: Tensor) -> Tensor:
    difference = x - y
    return af.conj(difference) * difference if x.dtype.kind == "c" else af.square(difference)


@lowering("LeftShift RightShift", f"{BINARY}; T: integer")
def shift(node: Node, x: Tensor, y: Tensor) -> Tensor:
    count = af.clip(y, 0, 8 * x.dtype.itemsize - 1)
    return x << count if node.type == "LeftShift" else x >> count


@lowering("AddN", "inputs: N*T -> sum: T; T: number")
@lowering("AccumulateNV2", "inputs: N*T -> sum: T; T: number; shape: shape")
def add_n(node: Node, inputs: list[Tensor]) -> Tensor:
    if not inputs:
        raise ValueError("there is nothing to add")
    common.check_same_shape(*inputs)
    common.check_fits(inputs[0], node.attrs.get("shape"))
    return functools.reduce(af.add, inputs)


@lowering("ClipByValue", "t: T, clip_value_min: T, clip_value_max: T -> output: T; T: number")
def clip_by_value(node: Node, x: Tensor, low: Tensor, high: Tensor) -> Tensor:
    common.check_shape("the lower bound", low, x.shape, ())
    common.check_shape("the upper bound", high, x.shape, ())
    return af.maximum(af.minimum(x, high), low)


@lowering("Real Imag Angle", f"input: T {_TO_REAL}")
@lowering("ComplexAbs", f"x: T {_TO_REAL.replace('output', 'y')}")
def complex_part(node: Node, x: Tensor) -> Tensor:
    if node["Tout"] != np.finfo(x.dtype).dtype:
        raise TypeError(f"Tout must be {np.finfo(x.dtype).dtype} for {x.dtype}")
    if node.type == "Angle":
        return af.atan2(af.imag(x), af.real(x))
    return af.real(x) if node.type == "Real" else af.imag(x) if node.type == "Imag" else af.abs(x)


@lowering("Complex", "real: T, imag: T -> out: Tout; T: float32|float64 = float32; Tout: complex = complex64")
def complex_(node: Node, real: Tensor, imag: Tensor) -> Tensor:
    if np.finfo(node["Tout"]).dtype != real.dtype:
        raise TypeError(f"parts of {real.dtype} do not make a {node['Tout']}")
    # Not `real + 1j * imag`, which turns an infinite part into NaN in the other.
    return common.bitcast(af.stack(af.broadcast_arrays(real, imag), axis=-1), node["Tout"])
