"""Reads a GraphDef from the bytes of a file, and says what they are if they are something else."""

from __future__ import annotations

import codecs
import io
import os
import re
from pathlib import Path

from google.protobuf.message import DecodeError

from actorflow._proto import GraphDef
from actorflow.errors import InvalidArgumentError, NotFoundError, ResourceExhaustedError

MAX_FILE_BYTES = 2**31 - 1
"""The most that protobuf allows in one message."""
MAX_NESTING = 100
"""How deep messages may nest. The binary parser has this limit built in."""

_FREEZE = "freeze it first, with TensorFlow's convert_variables_to_constants_v2"
_SAVED_MODEL = f"this is a SavedModel, not a frozen GraphDef; {_FREEZE}"
_META_GRAPH = f"this is a MetaGraphDef (a checkpoint's .meta file), not a frozen GraphDef; {_FREEZE}"
_OTHER_FORMATS = (
    (rb"\x08\x01\x12", _SAVED_MODEL),
    (rb"\s*(saved_model_schema_version|meta_graphs)\b", _SAVED_MODEL),
    (rb"\s*(meta_info_def|graph_def)\b", _META_GRAPH),
    (rb"\x08[\x02-\x20][\x12\x3a]", "this looks like an ONNX model, not a GraphDef"),
    (rb"....TFL3", "this is a TensorFlow Lite model, not a GraphDef"),
    (rb"\x89HDF", f"this is an HDF5 file, such as a Keras model, not a GraphDef; {_FREEZE}"),
    (rb"PK\x03\x04", "this is a zip archive, such as a .keras model, not a GraphDef"),
    (rb"\x1f\x8b", "this is a gzip file; unpack it first"),
    (rb"version https://git-lfs", "this is a Git LFS pointer; fetch the file itself with `git lfs pull`"),
)
_CONTROL_BYTES = re.compile(rb"[\x00-\x08\x0e-\x1f]")


def load_graph_def(path: str | os.PathLike[str]) -> GraphDef:
    """The GraphDef in the file `path`. Errors name the file."""
    path = Path(path)
    try:
        if path.is_dir():
            saved = any(path.glob("saved_model.pb*"))
            raise InvalidArgumentError(_SAVED_MODEL if saved else "this is a folder, not a GraphDef file")
        _check_size(path.stat().st_size)
        return read_graph_def(path.read_bytes())
    except FileNotFoundError:
        raise NotFoundError(f"{path}: no such file") from None
    except (InvalidArgumentError, ResourceExhaustedError) as error:
        raise type(error)(f"{path}: {error}") from None


def read_graph_def(data: bytes) -> GraphDef:
    """The GraphDef that `data` holds, in binary or as text. Raises `InvalidArgumentError` with the cause."""
    _check_size(len(data))
    if not data:
        raise InvalidArgumentError("the file is empty")
    # A binary graph has the tag of a node's op, a control byte, after the first name. Text has none.
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    is_text = wide or not _CONTROL_BYTES.search(data)
    try:
        graph_def = _parse_text(data, "utf-16" if wide else "utf-8-sig") if is_text else _parse_binary(data)
        if not graph_def.node and not graph_def.HasField("versions"):
            raise InvalidArgumentError("this is not a GraphDef: it holds no nodes")
    except InvalidArgumentError:
        _refuse_other_formats(data.removeprefix(codecs.BOM_UTF8))
        raise
    return graph_def


def _check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise ResourceExhaustedError(f"a GraphDef may have {MAX_FILE_BYTES:,} bytes, but this has {size:,}")


def _refuse_other_formats(data: bytes) -> None:
    for pattern, message in _OTHER_FORMATS:
        if re.match(pattern, data, re.DOTALL):
            raise InvalidArgumentError(message) from None


def _parse_text(data: bytes, encoding: str) -> GraphDef:
    from google.protobuf import text_format

    try:
        graph_def = text_format.Parse(io.TextIOWrapper(io.BytesIO(data), encoding).read(), GraphDef())
    except UnicodeDecodeError as error:
        raise InvalidArgumentError(f"this is neither a binary GraphDef nor text: {error}") from None
    except text_format.ParseError as error:
        raise InvalidArgumentError(f"this text is not a GraphDef, or is cut short: {error!s:.300}") from None
    except RecursionError:
        raise _too_deep() from None
    try:
        # Whatever is accepted here must also survive being copied and sent in binary.
        return GraphDef.FromString(graph_def.SerializeToString())
    except DecodeError:
        raise _too_deep() from None


def _too_deep() -> ResourceExhaustedError:
    return ResourceExhaustedError(f"the messages in this GraphDef nest more than {MAX_NESTING} deep")


def _parse_binary(data: bytes) -> GraphDef:
    fields = _outer_fields(data, limit=2)
    if [number for number, _, _ in fields] == [1, 2] and _holds_graph(data[fields[1][1] : fields[1][2]]):
        raise InvalidArgumentError(_META_GRAPH)
    try:
        return GraphDef.FromString(data)
    except DecodeError as error:
        if "depth" in str(error).lower():
            raise _too_deep() from None
        fields = _outer_fields(data, limit=len(data))
        if fields and (missing := fields[-1][2] - len(data)) > 0:
            raise InvalidArgumentError(
                f"this GraphDef is truncated: at least {missing:,} bytes are missing after {len(data):,}"
            ) from None
        raise InvalidArgumentError(
            f"this is not a GraphDef, or it is damaged, or it nests more than {MAX_NESTING} deep: {error}"
        ) from None


def _holds_graph(data: bytes) -> bool:
    """Whether a message's second field is a graph, as a MetaGraphDef's is, and not a function library."""
    try:
        nodes = GraphDef.FromString(data).node
    except DecodeError:
        return False
    return bool(nodes) and nodes[0].op.isidentifier() and nodes[0].name.isprintable()


def _outer_fields(data: bytes, limit: int) -> list[tuple[int, int, int]]:
    """The number, start and declared end of the leading fields that are nested messages."""
    fields: list[tuple[int, int, int]] = []
    position = 0
    while len(fields) < limit and position < len(data) and data[position] in b"\x0a\x12\x22\x2a":
        number, length = data[position] >> 3, 0
        for shift in range(0, 35, 7):
            position += 1
            byte = data[position] if position < len(data) else 0
            length |= (byte & 0x7F) << shift
            if byte < 0x80:
                break
        fields.append((number, position + 1, position := position + 1 + length))
    return fields
