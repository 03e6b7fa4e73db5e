"""What an op type takes and gives, parsed from one line of text.

    "values: N*T, axis: Tidx -> output: T; Tidx: index = int32; mode: 'A'|'B' = 'A'; rates: list(int) = []"

The inputs and outputs come first, then each attr after a semicolon.

- An argument's type is a dtype or a type attr. `N*T` is a list of `N` tensors, `*T` a list whose dtypes the
  attr `T` lists, and `&T` a reference. Attrs that arguments name need no entry unless they are restricted
  or have a default.
- An attr has a kind (see `actorflow._proto.values`), or the choices for it, joined by `|`: quoted strings,
  or dtypes and the names in `FAMILIES`. Its default is a Python literal or a dtype.
"""

from __future__ import annotations

import ast
import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from actorflow._invalid import InvalidTypeError, as_ours
from actorflow._proto import NodeDef
from actorflow._proto.values import BFLOAT16, RESOURCE, STRING, VARIANT, AnyType, attr_from_proto, attr_kind
from actorflow.errors import InvalidArgumentError, ResourceExhaustedError

MAX_LIST_LENGTH = 1_000_000
"""The most tensors in one list-valued argument."""

REQUIRED: Any = ...

_SIGNED = ("int8", "int16", "int32", "int64")
_UNSIGNED = ("uint8", "uint16", "uint32", "uint64")
_FLOATING = ("float16", "float32", "float64")
_COMPLEX = ("complex64", "complex128")
FAMILIES = {
    "index": ("int32", "int64"),
    "signed": _SIGNED,
    "unsigned": _UNSIGNED,
    "integer": _SIGNED + _UNSIGNED,
    "floating": _FLOATING,
    "complex": _COMPLEX,
    "inexact": _FLOATING + _COMPLEX,
    "real": _SIGNED + _UNSIGNED + _FLOATING,
    "number": _SIGNED + _UNSIGNED + _FLOATING + _COMPLEX,
}
_TYPES: dict[str, AnyType] = {name: np.dtype(name) for name in ("bool", *FAMILIES["number"])}
_TYPES |= {"bfloat16": BFLOAT16, "string": STRING, "resource": RESOURCE, "variant": VARIANT}
_PLAIN_KINDS = ("int", "float", "bool", "string", "type", "shape", "tensor", "func")


class Arg(NamedTuple):
    """A named input or output: one tensor or a list of them."""

    name: str
    dtype: AnyType | None = None
    type_attr: str | None = None
    number_attr: str | None = None
    type_list_attr: str | None = None
    is_ref: bool = False

    @property
    def is_list(self) -> bool:
        return bool(self.number_attr or self.type_list_attr)

    def length(self, attrs: Mapping[str, Any]) -> int:
        if self.type_list_attr:
            return len(attrs[self.type_list_attr])
        length: int = attrs[self.number_attr] if self.number_attr else 1
        if length < 0:
            raise InvalidArgumentError(f"attr {self.number_attr} is a count, so it cannot be {length}")
        if length > MAX_LIST_LENGTH:
            raise ResourceExhaustedError(
                f"attr {self.number_attr} is {length}; the limit is {MAX_LIST_LENGTH}"
            )
        return length

    def dtypes(self, attrs: Mapping[str, Any]) -> list[AnyType]:
        if self.type_list_attr:
            return list(attrs[self.type_list_attr])
        return [attrs[self.type_attr] if self.type_attr else self.dtype] * self.length(attrs)  # type: ignore[list-item]


class Attr(NamedTuple):
    kind: str
    default: Any = REQUIRED
    choices: tuple[Any, ...] | None = None


@dataclass(frozen=True, slots=True)
class Signature:
    """Where a method takes `attrs`, they are Python values, as `read` and `complete` give them."""

    inputs: tuple[Arg, ...]
    outputs: tuple[Arg, ...]
    attrs: Mapping[str, Attr]

    def read(self, node_def: NodeDef) -> Mapping[str, Any]:
        """A node's attrs, each decoded when first looked up. Those that it omits have their defaults."""
        return _NodeAttrs(self, node_def)

    def complete(self, attrs: Mapping[str, Any]) -> dict[str, Any]:
        """`attrs` with the defaults. Raises `InvalidArgumentError` if one is missing or not allowed."""
        result = {}
        for name, attr in self.attrs.items():
            value = result[name] = attrs.get(name, attr.default)
            if value is REQUIRED:
                raise InvalidArgumentError(f"attr {name} is missing")
            if attr.choices is not None and not any(_same(value, choice) for choice in attr.choices):
                error = InvalidTypeError if attr.kind == "type" else InvalidArgumentError
                raise error(f"attr {name} is {value}, but must be one of {', '.join(map(str, attr.choices))}")
        return result

    def infer_attrs(self, dtypes: Sequence[Any]) -> dict[str, Any]:
        """The attrs that follow from the inputs: for each argument its dtype, or a list of them.

        A dtype that is not known may be None, and then decides nothing.
        """
        if len(dtypes) != len(self.inputs):
            names = ", ".join(arg.name for arg in self.inputs)
            raise InvalidArgumentError(f"takes {len(self.inputs)} inputs ({names}), not {len(dtypes)}")
        inferred: dict[str, Any] = {}
        for arg, given in zip(self.inputs, dtypes, strict=True):
            if arg.is_list != isinstance(given, list | tuple):
                raise InvalidArgumentError(f"input {arg.name} is {'a list' if arg.is_list else 'one tensor'}")
            if arg.type_list_attr:
                inferred[arg.type_list_attr] = tuple(given)
                continue
            if arg.number_attr and inferred.setdefault(arg.number_attr, len(given)) != len(given):
                count = inferred[arg.number_attr]
                raise InvalidArgumentError(f"input {arg.name} must list {count} tensors, not {len(given)}")
            for dtype in given if arg.is_list else [given]:
                if dtype is not None:
                    expected = inferred.setdefault(arg.type_attr, dtype) if arg.type_attr else arg.dtype
                    check_dtype(arg, dtype, expected)
        return inferred

    def output_dtypes(self, attrs: Mapping[str, Any]) -> list[AnyType]:
        """The dtype of each output tensor, with lists spread out."""
        return [dtype for arg in self.outputs for dtype in arg.dtypes(attrs)]


def _same(value: Any, other: Any) -> bool:
    # A dtype compared with something else tries to make a dtype of it, and takes None for float64.
    return isinstance(value, np.dtype) == isinstance(other, np.dtype) and bool(value == other)


def check_dtype(arg: Arg, given: Any, expected: Any) -> None:
    if given is not expected and not _same(given, expected):
        raise InvalidTypeError(
            f"input {arg.name} is {given}, but must be {expected}; op types do not promote, so cast it"
        )


def spans(args: Sequence[Arg], attrs: Mapping[str, Any]) -> dict[str, range]:
    """For each of a signature's inputs, or outputs, the positions of its tensors among them all."""
    result, start = {}, 0
    for arg in args:
        result[arg.name] = range(start, start := start + arg.length(attrs))
    return result


class _NodeAttrs(Mapping[str, Any]):
    __slots__ = ("_declared", "_decoded", "_node_def")

    def __init__(self, signature: Signature, node_def: NodeDef) -> None:
        self._declared = signature.attrs
        self._node_def = node_def
        self._decoded: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Any:
        if name not in self._decoded:
            declared = self._declared[name]
            try:
                self._decoded[name] = self._decode(name, declared)
            except Exception as error:
                raise as_ours(error, f"attr {name} of {self._node_def.op} {self._node_def.name!r}") from None
        return self._decoded[name]

    def _decode(self, name: str, declared: Attr) -> Any:
        proto = self._node_def.attr.get(name)
        if proto is None:
            if declared.default is REQUIRED:
                raise InvalidArgumentError("it is missing")
            return declared.default
        kind = attr_kind(proto)
        if kind != declared.kind and not (kind == "list()" and declared.kind.startswith("list(")):
            raise InvalidArgumentError(f"it must be of kind {declared.kind}, not {kind}")
        return attr_from_proto(proto)

    def __contains__(self, name: object) -> bool:
        return name in self._declared

    def __iter__(self) -> Iterator[str]:
        return iter(self._declared)

    def __len__(self) -> int:
        return len(self._declared)

    def __reduce__(self) -> tuple[type, tuple[dict[str, Any]]]:
        return dict, (dict(self),)


@functools.cache
def parse(text: str) -> Signature:
    arguments, *declared = text.split(";")
    inputs, outputs = (
        tuple(_parse_arg(arg) for arg in side.split(",") if arg.strip()) for side in arguments.split("->")
    )
    attrs: dict[str, Attr] = {}
    for arg in inputs + outputs:
        named = ((arg.number_attr, "int"), (arg.type_attr, "type"), (arg.type_list_attr, "list(type)"))
        attrs |= {name: Attr(kind) for name, kind in named if name}
    return Signature(inputs, outputs, attrs | dict(map(_parse_attr, declared)))


def _parse_arg(text: str) -> Arg:
    name, kind = map(str.strip, text.split(":"))
    is_ref, kind = kind.startswith("&"), kind.removeprefix("&")
    count, star, kind = kind.rpartition("*")
    if star and not count:
        return Arg(name, type_list_attr=kind, is_ref=is_ref)
    return Arg(name, _TYPES.get(kind), None if kind in _TYPES else kind, count or None, None, is_ref)


def _parse_attr(text: str) -> tuple[str, Attr]:
    name, _, rest = text.partition(":")
    kind, _, literal = map(str.strip, rest.partition("="))
    choices: tuple[Any, ...] | None = None
    if kind.startswith("'"):
        kind, choices = "string", tuple(choice.strip("' ") for choice in kind.split("|"))
    elif kind not in _PLAIN_KINDS and not kind.startswith("list("):
        names = [name for choice in kind.split("|") for name in FAMILIES.get(choice, [choice])]
        kind, choices = "type", tuple(_TYPES[name] for name in names)
    return name.strip(), Attr(kind, _parse_default(literal, kind), choices)


def _parse_default(literal: str, kind: str) -> Any:
    if not literal:
        return REQUIRED
    if kind == "type":
        return _TYPES[literal]
    if kind == "float":
        return float(np.float32(literal))  # as it would come back from a file
    value = ast.literal_eval(literal)
    return tuple(value) if isinstance(value, list) else value
