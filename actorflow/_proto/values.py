"""Conversions between Python values and the messages that hold dtypes, shapes, tensors and attrs.

An attr's kind is written as TensorFlow does: `int`, `float`, `bool`, `string`, `type`, `shape`, `tensor`,
`func`, or `list(...)` of one. In Python a list is a tuple, a string is a `str`, a type is a NumPy dtype or
an `OpaqueType`, a shape has None for what is unknown, a tensor is an array and a func is a `NameAttrList`.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from actorflow._invalid import InvalidTypeError, as_ours
from actorflow._ops.shapes import MAX_RANK
from actorflow._proto import AttrValue, DataType, NameAttrList, TensorProto, TensorShapeProto, coerce
from actorflow.errors import InvalidArgumentError, ResourceExhaustedError, UnimplementedError

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from actorflow._ops.spec import Shape

MAX_CONSTANT_BYTES = 2**31
"""The most that one constant may declare. No protobuf message can spell out more."""

_REF_OFFSET = 100  # DT_FLOAT_REF is DT_FLOAT plus this, and so on
_STRING_BYTES = 8  # what an array of objects takes for each


@dataclass(frozen=True, slots=True)
class OpaqueType:
    """A TensorFlow dtype that NumPy lacks."""

    number: int

    def __str__(self) -> str:
        known = self.number in DataType.values()
        return DataType.Name(self.number)[3:].lower() if known else f"dtype number {self.number}"


STRING = OpaqueType(DataType.DT_STRING)
BFLOAT16 = OpaqueType(DataType.DT_BFLOAT16)
RESOURCE = OpaqueType(DataType.DT_RESOURCE)
VARIANT = OpaqueType(DataType.DT_VARIANT)

AnyType: TypeAlias = "np.dtype[Any] | OpaqueType"

# Each dtype's number, and the field of a TensorProto that lists its elements.
_STORAGE: dict[np.dtype[Any], tuple[int, str]] = {
    np.dtype("bool"): (DataType.DT_BOOL, "bool_val"),
    np.dtype("int8"): (DataType.DT_INT8, "int_val"),
    np.dtype("int16"): (DataType.DT_INT16, "int_val"),
    np.dtype("int32"): (DataType.DT_INT32, "int_val"),
    np.dtype("int64"): (DataType.DT_INT64, "int64_val"),
    np.dtype("uint8"): (DataType.DT_UINT8, "int_val"),
    np.dtype("uint16"): (DataType.DT_UINT16, "int_val"),
    np.dtype("uint32"): (DataType.DT_UINT32, "uint32_val"),
    np.dtype("uint64"): (DataType.DT_UINT64, "uint64_val"),
    np.dtype("float16"): (DataType.DT_HALF, "half_val"),
    np.dtype("float32"): (DataType.DT_FLOAT, "float_val"),
    np.dtype("float64"): (DataType.DT_DOUBLE, "double_val"),
    np.dtype("complex64"): (DataType.DT_COMPLEX64, "scomplex_val"),
    np.dtype("complex128"): (DataType.DT_COMPLEX128, "dcomplex_val"),
}
QUANTIZED: dict[int, np.dtype[Any]] = {
    DataType.DT_QINT8: np.dtype("int8"),
    DataType.DT_QUINT8: np.dtype("uint8"),
    DataType.DT_QINT16: np.dtype("int16"),
    DataType.DT_QUINT16: np.dtype("uint16"),
    DataType.DT_QINT32: np.dtype("int32"),
}
_DTYPES = {number: dtype for dtype, (number, _) in _STORAGE.items()} | QUANTIZED


def dtype_from_proto(number: int) -> AnyType:
    """The dtype of a `DataType`. A reference counts as what it refers to, a quantized type as its integer."""
    if number > _REF_OFFSET and number in DataType.values():
        number -= _REF_OFFSET
    return _DTYPES[number] if number in _DTYPES else OpaqueType(number)


def dtype_to_proto(dtype: Any) -> int:
    """The `DataType` of anything that NumPy takes for a dtype, an `OpaqueType`, or a `DataType` itself."""
    if isinstance(dtype, OpaqueType):
        return dtype.number
    number = getattr(dtype, "as_datatype_enum", dtype)  # TensorFlow's own DType
    if type(number) is int and number in DataType.values():
        return number
    if dtype is None:
        raise InvalidTypeError("None is not a dtype")
    native = np.dtype(dtype).newbyteorder("=")
    if native.kind in "OSU":
        return STRING.number
    if native not in _STORAGE:
        raise UnimplementedError(f"TensorFlow has no dtype like {native}")
    return _STORAGE[native][0]


def shape_from_proto(proto: TensorShapeProto) -> Shape | None:
    return None if proto.unknown_rank else tuple([dim.size if dim.size >= 0 else None for dim in proto.dim])


def shape_to_proto(shape: Any) -> TensorShapeProto:
    """The message for a shape, in which None or -1 is an unknown dimension. None is an unknown rank."""
    if shape is None:
        return TensorShapeProto(unknown_rank=True)
    sizes = [-1 if size is None else operator.index(size) for size in shape]
    if any(size < -1 for size in sizes):
        raise InvalidArgumentError(f"the shape {tuple(shape)} has a negative dimension")
    return TensorShapeProto(dim=[{"size": size} for size in sizes])


def _stored_dtype(proto: TensorProto) -> AnyType:
    return np.dtype(np.uint16) if proto.dtype == BFLOAT16.number else dtype_from_proto(proto.dtype)


def declared_shape(proto: TensorProto) -> tuple[int, ...]:
    """The shape of a constant, checked against the limits. It reads none of the elements."""
    shape = tuple([dim.size for dim in proto.tensor_shape.dim])
    if len(shape) > MAX_RANK:
        raise ResourceExhaustedError(f"a constant has {len(shape)} dimensions; the limit is {MAX_RANK}")
    if proto.tensor_shape.unknown_rank or min(shape, default=0) < 0:
        raise InvalidArgumentError(f"a constant's shape must be fully known, not {list(shape)}")
    dtype = _stored_dtype(proto)
    itemsize = _STRING_BYTES if isinstance(dtype, OpaqueType) else dtype.itemsize
    if (size := math.prod(shape) * itemsize) > MAX_CONSTANT_BYTES:
        raise ResourceExhaustedError(
            f"a constant declares {dtype}{list(shape)}, which is {size:,} bytes; "
            f"the limit is {MAX_CONSTANT_BYTES:,}"
        )
    return shape


def tensor_from_proto(proto: TensorProto) -> NDArray[Any]:
    """A constant's value, perhaps read-only. Strings come as `bytes` objects, bfloat16 as its bits."""
    shape, dtype = declared_shape(proto), _stored_dtype(proto)
    size, content = math.prod(shape), proto.tensor_content
    if dtype == STRING:
        listed = np.array(_unpack_strings(content, size) if content else [*proto.string_val] or [b""], object)
    elif isinstance(dtype, OpaqueType):
        raise UnimplementedError(f"constants of {dtype} are not supported")
    elif content:
        if len(content) != size * dtype.itemsize:
            raise InvalidArgumentError(f"{len(content)} bytes are not a constant of {dtype}{list(shape)}")
        listed = np.frombuffer(content, dtype.newbyteorder("<")).astype(dtype, copy=False)
    else:
        listed = _listed_elements(proto, dtype)
    if listed.size >= size:
        return listed[:size].reshape(shape)
    # Writers leave out a run of equal elements at the end.
    if listed.size == 1:
        return np.broadcast_to(listed.reshape(()), shape)
    return np.pad(listed, (0, size - listed.size), "edge").reshape(shape)


def _listed_elements(proto: TensorProto, dtype: np.dtype[Any]) -> NDArray[Any]:
    elements = list(proto.half_val if proto.dtype == BFLOAT16.number else getattr(proto, _STORAGE[dtype][1]))
    if not elements:
        return np.zeros(1, dtype)
    if dtype == np.float16:
        return np.array(elements).astype(np.uint16).view(dtype)
    if dtype.kind == "c":
        if len(elements) % 2:
            raise InvalidArgumentError("a complex constant lists an odd number of parts")
        return np.array(elements, np.finfo(dtype).dtype).view(dtype)
    return np.array(elements, np.uint64 if dtype.kind == "u" and dtype.itemsize > 2 else None).astype(dtype)


def _unpack_strings(content: bytes, count: int) -> list[bytes]:
    """Packed strings are all their lengths, as varints, and then all their bytes."""
    lengths: list[int] = []
    position = length = shift = 0
    while len(lengths) < count and position < len(content) and shift < 64:
        byte = content[position]
        position, length, shift = position + 1, length | (byte & 0x7F) << shift, shift + 7
        if byte < 0x80:
            lengths.append(length)
            length = shift = 0
    if len(lengths) < count or position + sum(lengths) != len(content):
        raise InvalidArgumentError("a string constant's lengths do not match its content")
    return [content[position : (position := position + length)] for length in lengths]


def tensor_to_proto(value: Any) -> TensorProto:
    array = np.asarray(value)
    proto = TensorProto(dtype=dtype_to_proto(array.dtype), tensor_shape=shape_to_proto(array.shape))
    declared_shape(proto)
    if proto.dtype == STRING.number:
        proto.string_val.extend(map(_to_bytes, array.flat))
    else:
        proto.tensor_content = array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes()
    return proto


def _to_bytes(value: Any) -> bytes:
    if not isinstance(value, str | bytes):
        raise TypeError(f"{value!r} is not a string")
    return value.encode(errors="surrogateescape") if isinstance(value, str) else bytes(value)


def _to_bool(value: Any) -> bool:
    if not isinstance(value, bool | np.bool):
        raise TypeError(f"{value!r} is not a bool")
    return bool(value)


def _to_float(value: Any) -> float:
    if isinstance(value, str | bytes):
        raise TypeError(f"{value!r} is not a number")
    return float(value)


def _to_func(value: Any) -> NameAttrList:
    return NameAttrList(name=value) if isinstance(value, str) else coerce(NameAttrList, value)


# For each kind: its field in AttrValue and in AttrValue.ListValue, how to read it and how to write it.
_KINDS: dict[str, tuple[str, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "string": ("s", lambda data: data.decode(errors="surrogateescape"), _to_bytes),
    "int": ("i", int, operator.index),
    "float": ("f", float, _to_float),
    "bool": ("b", bool, _to_bool),
    "type": ("type", dtype_from_proto, dtype_to_proto),
    "shape": ("shape", shape_from_proto, shape_to_proto),
    "tensor": ("tensor", tensor_from_proto, tensor_to_proto),
    "func": ("func", lambda func: func, _to_func),
}
_READERS = {field: read for field, read, _ in _KINDS.values()}
_KIND_NAMES = {field: kind for kind, (field, _, _) in _KINDS.items()}


def attr_kind(proto: AttrValue) -> str:
    """The kind of what `proto` holds. An empty list, which fits any kind of list, is `list()`."""
    field = proto.WhichOneof("value")
    if field == "list" or field is None:
        filled = proto.list.ListFields()
        return f"list({_KIND_NAMES[filled[0][0].name] if filled else ''})"
    return _KIND_NAMES.get(field, str(field))


def attr_from_proto(proto: AttrValue) -> Any:
    field = proto.WhichOneof("value")
    if field == "list" or field is None:  # old writers leave an empty list unset
        return tuple([_READERS[part.name](item) for part, items in proto.list.ListFields() for item in items])
    if field == "placeholder":
        raise InvalidArgumentError(f"the attr placeholder {proto.placeholder!r} is outside any function call")
    return _READERS[field](getattr(proto, field))


def attr_to_proto(value: Any, kind: str | None = None) -> AttrValue:
    """The message for `value` as an attr of `kind`, or of the kind that its Python type suggests."""
    if isinstance(value, AttrValue):
        return value
    kind = kind or _suggested_kind(value)
    try:
        if not kind.startswith("list("):
            field, _, write = _KINDS[kind]
            return AttrValue(**{field: write(value)})
        if isinstance(value, str | bytes):
            raise TypeError(f"{value!r} is not a list")
        field, _, write = _KINDS[kind[5:-1]]
        return AttrValue(list={field: [write(item) for item in value]})
    except (TypeError, ValueError) as error:
        raise as_ours(error, f"expected an attr of kind {kind}") from None


def _suggested_kind(value: Any) -> str:
    if isinstance(value, list | tuple):
        if value and not isinstance(value[0], list | tuple):
            return "shape" if any(item is None for item in value) else f"list({_suggested_kind(value[0])})"
        return "list(shape)" if value else "list(int)"
    suggestions: tuple[tuple[Any, str], ...] = (
        (bool | np.bool, "bool"),
        (int | np.integer, "int"),
        (float | np.floating, "float"),
        (str | bytes, "string"),
        (np.dtype | OpaqueType | type, "type"),
        (np.ndarray, "tensor"),
        (NameAttrList, "func"),
    )
    for types, kind in suggestions:
        if isinstance(value, types):
            return kind
    raise InvalidTypeError(f"a {type(value).__name__} cannot be an attr")
