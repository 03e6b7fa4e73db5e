import gzip

import pytest
from google.protobuf import text_format

from actorflow._proto import GraphDef
from actorflow._tf import reading
from actorflow._tf.reading import load_graph_def, read_graph_def
from actorflow.errors import InvalidArgumentError, NotFoundError, ResourceExhaustedError
from tests.tf.harness import tensorflow

TEXT = """\
# café
node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
node { name: "y" op: "Neg" input: "x" attr { key: "T" value { type: DT_FLOAT } } }
"""
GRAPH = text_format.Parse(TEXT, GraphDef())
BINARY = GRAPH.SerializeToString()


def field(number, data):
    """`data` as a nested message."""
    length, prefix = len(data), [number << 3 | 2]
    while length > 0x7F:
        prefix.append(length & 0x7F | 0x80)
        length >>= 7
    return bytes([*prefix, length]) + data


META_GRAPH = field(1, field(5, b"2.22.1")) + field(2, BINARY)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_text_as_editors_save_it(encoding, newline):
    assert read_graph_def(TEXT.replace("\n", newline).encode(encoding)) == GRAPH


@pytest.mark.parametrize("name", ["x", "x" * 9, "x" * 5000])
def test_binary_whatever_its_first_bytes(name):
    graph_def = GraphDef(node=[{"name": name, "op": "NoOp"}])
    assert read_graph_def(graph_def.SerializeToString()) == graph_def


def test_a_graph_of_one_node_and_a_function_is_no_meta_graph():
    function = {"signature": {"name": "f", "input_arg": [{"name": "x", "type": "DT_FLOAT"}]}}
    graph_def = GraphDef(node=[{"name": "call", "op": "f"}], library={"function": [function]})
    assert read_graph_def(graph_def.SerializeToString()) == graph_def


def test_every_cut_inside_a_node_is_called_truncated():
    boundary = len(GraphDef(node=GRAPH.node[:1]).SerializeToString())
    for length in set(range(6, len(BINARY))) - {boundary}:
        with pytest.raises(InvalidArgumentError, match="truncated"):
            read_graph_def(BINARY[:length])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "empty"),
        (b" \r\n", "holds no nodes"),
        (TEXT[:-20].encode(), "cut short"),
        (b"\x08\x01" + field(2, META_GRAPH), "SavedModel"),
        (b"saved_model_schema_version: 1\nmeta_graphs {}", "SavedModel"),
        (META_GRAPH, "MetaGraphDef"),
        (b"meta_info_def {}", "MetaGraphDef"),
        (b"\x08\x07\x12\x07pytorch", "ONNX"),
        (b"\x1c\0\0\0TFL3\0\0", "Lite"),
        (b"\x89HDF\r\n\x1a\n\0", "HDF5"),
        (gzip.compress(BINARY, mtime=0), "gzip"),
        (b"version https://git-lfs.github.com/spec/v1\n", "LFS"),
        (b"<!DOCTYPE html>", "not a GraphDef"),
        (b"\x00\x01\x02", "not a GraphDef"),
    ],
)
def test_the_error_says_what_the_file_is(data, message):
    with pytest.raises(InvalidArgumentError, match=message):
        read_graph_def(data)


@pytest.mark.parametrize("depth", [150, 5000])
def test_deep_nesting_is_refused(depth):
    nested = b""
    for _ in range(depth):
        nested = field(2, nested)
    for data in (
        field(1, field(7, nested)),
        b"node { experimental_type {" + b"args {" * depth + b"}" * (depth + 2),
    ):
        with pytest.raises((InvalidArgumentError, ResourceExhaustedError), match="more than 100 deep"):
            read_graph_def(data)


def test_paths_are_named_in_errors(tmp_path, monkeypatch):
    with pytest.raises(NotFoundError, match="absent: no such file"):
        load_graph_def(tmp_path / "absent")
    with pytest.raises(InvalidArgumentError, match="is a folder"):
        load_graph_def(tmp_path)
    (path := tmp_path / "saved_model.pb").write_bytes(BINARY)
    assert load_graph_def(path) == GRAPH
    with pytest.raises(InvalidArgumentError, match="SavedModel"):
        load_graph_def(tmp_path)
    monkeypatch.setattr(reading, "MAX_FILE_BYTES", 10)
    with pytest.raises(ResourceExhaustedError, match=r"saved_model\.pb: a GraphDef may have 10 bytes"):
        load_graph_def(path)


def test_what_tensorflow_writes(tmp_path):
    tf = tensorflow()
    module = tf.Module()
    module.f = tf.function(
        lambda x: tf.while_loop(lambda y: y < 9, lambda y: [y * 2], [x]), [tf.TensorSpec(())]
    )
    graph = module.f.get_concrete_function().graph
    binary, text = (
        load_graph_def(tf.io.write_graph(graph, str(tmp_path), "graph", flag)) for flag in (False, True)
    )
    assert binary == text and len(binary.library.function) == 2
    meta_graph = tf.compat.v1.train.export_meta_graph(graph=graph, graph_def=graph.as_graph_def())
    with pytest.raises(InvalidArgumentError, match="MetaGraphDef"):
        read_graph_def(meta_graph.SerializeToString())
    tf.saved_model.save(module, str(tmp_path / "model"))
    with pytest.raises(InvalidArgumentError, match="SavedModel"):
        load_graph_def(tmp_path / "model" / "saved_model.pb")
