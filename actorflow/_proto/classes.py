"""Builds message classes on the protobuf runtime from the schema, and takes messages in any form."""

from __future__ import annotations

import copyreg
import functools
import re
from collections.abc import Iterator
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError, Message

from actorflow._invalid import InvalidTypeError
from actorflow._proto import schema
from actorflow.errors import InvalidArgumentError

_PACKAGE = "actorflow"
_FIELD = re.compile(r"(\d+) (\w+) ([\w.]+)(?:\[(\w*)\])?(?: @(\w+))?")
_Field = descriptor_pb2.FieldDescriptorProto


def _entries(table: str) -> Iterator[tuple[str, list[str]]]:
    for line in table.replace("\n    ", " ").strip().splitlines():
        name, members = line.split(": ")
        yield name, members.split(", ")


def _add_field(message: Any, number: int, name: str, kind: str, *, repeated: bool = False) -> Any:
    label = _Field.LABEL_REPEATED if repeated else _Field.LABEL_OPTIONAL
    field = message.field.add(name=name, number=number, label=label)
    if kind.islower():
        field.type = _Field.Type.Value(f"TYPE_{kind.upper()}")
    else:
        field.type_name = f".{_PACKAGE}.{kind}"  # the runtime finds out whether it is a message or an enum
    return field


def _add_member(message: Any, message_name: str, member: str) -> None:
    match = _FIELD.fullmatch(member)
    assert match, member
    number, name, kind, key, group = match.groups()
    if key:
        entry = message.nested_type.add(name=f"{name.title().replace('_', '')}Entry")
        entry.options.map_entry = True
        _add_field(entry, 1, "key", key)
        _add_field(entry, 2, "value", kind)
        kind = f"{message_name}.{entry.name}"
    field = _add_field(message, int(number), name, kind, repeated=key is not None)
    if group:
        if not message.oneof_decl:  # no message has two
            message.oneof_decl.add(name=group)
        field.oneof_index = 0


def _build_pool() -> descriptor_pool.DescriptorPool:
    file = descriptor_pb2.FileDescriptorProto(name="actorflow.proto", package=_PACKAGE, syntax="proto3")
    messages: dict[str, Any] = {}
    tables = (schema.GRAPH_MESSAGES, schema.CONFIG_MESSAGES, schema.RUN_MESSAGES)
    for name, members in sorted(entry for table in tables for entry in _entries(table)):
        outer, _, inner = name.rpartition(".")
        messages[name] = (messages[outer].nested_type if outer else file.message_type).add(name=inner)
        for member in members:
            _add_member(messages[name], name, member)
    for name, members in _entries(schema.ENUMS):
        outer, _, inner = name.rpartition(".")
        enum = (messages[outer] if outer else file).enum_type.add(name=inner)
        for number, value in map(str.split, members):
            enum.value.add(name=value, number=int(number))
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(file.SerializeToString())
    return pool


POOL: Any = _build_pool()


def _short_name(descriptor: Any) -> str:
    return str(descriptor.full_name.partition(".")[2])


def _rebuild(name: str, data: bytes) -> Any:
    return message_class(name).FromString(data)


def _reduce(message: Message) -> tuple[Any, tuple[str, bytes]]:
    return _rebuild, (_short_name(message.DESCRIPTOR), message.SerializeToString())


@functools.cache
def message_class(name: str) -> Any:
    """The class of the message `name`. Its nested messages are its attributes, and its instances pickle."""
    descriptor = POOL.FindMessageTypeByName(f"{_PACKAGE}.{name}")
    made = message_factory.GetMessageClass(descriptor)
    made.__module__ = "actorflow._proto"
    copyreg.pickle(made, _reduce)
    for nested in descriptor.nested_types:
        setattr(made, nested.name, message_class(_short_name(nested)))
    return made


def coerce(kind: Any, value: Any) -> Any:
    """`value` as a message of the class `kind`, from one of those, its bytes or TensorFlow's counterpart.

    One of our own is returned as it is, not copied. Unknown fields are kept.
    """
    if isinstance(value, kind):
        return value
    name = _short_name(kind.DESCRIPTOR)
    if isinstance(value, Message) and _short_name(value.DESCRIPTOR) == name:
        value = value.SerializeToString()
    if not isinstance(value, bytes | bytearray | memoryview):
        raise InvalidTypeError(f"expected a {name} or the bytes of one, not a {type(value).__name__}")
    try:
        return kind.FromString(bytes(value))
    except DecodeError as error:
        raise InvalidArgumentError(f"these bytes are not a valid {name}: {error}") from None
