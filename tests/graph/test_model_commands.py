"""`actorflow inspect` and `actorflow run`."""

import json

import numpy as np
import pytest
from click.testing import CliRunner

from actorflow._cli import main
from tests.graph.building import counting_loop, node, same

FLOAT = {"T": "DT_FLOAT"}
MODEL = (
    node(
        "x", "Placeholder", T=None, dtype="type: DT_FLOAT", shape="shape { dim { size: -1 } dim { size: 2 } }"
    )
    + node("file", "Mul", "x", "x", **FLOAT)
    + node("a/y", "Neg", "file", **FLOAT)
    + node(r"odd\033[2J", r"Odd\033[0m", "x", T=None)
)
X = np.array([[1, 2], [3, 4]], np.float32)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.pb").write_text(MODEL)
    (tmp_path / "loop.pb").write_text(counting_loop(step=0))
    (tmp_path / "kept.npz").write_bytes(b"earlier")
    (tmp_path / "text.npy").write_text("1, 2")
    np.save("x.npy", X.astype(">f8"))
    np.save("one.npy", 1)
    np.save("half.npy", 0.5)
    np.save("objects.npy", np.array([{}]))
    return tmp_path


def invoke(line):
    return CliRunner().invoke(main, line.split(), catch_exceptions=False)


def test_inspect_shows_inputs_outputs_counts_and_what_is_unsupported():
    result = invoke("inspect model.pb")
    sections = [
        [" ".join(line.split()) for line in part.splitlines()] for part in result.output.split("\n\n")
    ]
    assert result.exit_code == 0
    assert sections[:5] == [
        ["4 nodes"],
        ["Inputs:", "x:0 float32[?, 2]"],
        ["Outputs:", "a/y:0 float32[?, 2]", r"odd\x1b[2J:0 unknown"],
        ["Op types:", "Mul 1", "Neg 1", r"Odd\x1b[0m 1", "Placeholder 1"],
        ["Unsupported:", r"Odd\x1b[0m"],
    ]


def test_run_writes_results_under_their_names_and_a_trace(folder):
    result = invoke("run model.pb --feed x=x.npy --fetch a/y --fetch file --out kept.npz --trace t.json")
    assert result.output == "a/y: float32[2, 2]\nfile: float32[2, 2]\n"
    with np.load("kept.npz") as arrays:
        same(arrays["a/y"], -X * X)
        same(arrays["file"], X * X)
    events = json.loads((folder / "t.json").read_text())["traceEvents"]
    assert [event["name"] for event in events if event["ph"] == "X"] == ["file", "a/y"]


def test_run_prints_results_that_have_no_file():
    assert invoke("run model.pb --feed file:0=x.npy --fetch a/y").output == f"a/y: float32[2, 2]\n{-X}\n"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("missing.pb --fetch y", "missing.pb: no such file"),
        ("x.npy --fetch y", "GraphDef"),
        ("model.pb --fetch y", "'y'"),
        ("model.pb --fetch a/y", "needs a feed of float32[?, 2]; give it with --feed NAME=FILE"),
        ("model.pb --fetch odd\x1b[2J --feed x=x.npy", r"not supported: Odd\x1b[0m"),
        ("model.pb --fetch a/y --feed x.npy", "NAME=FILE"),
        ("model.pb --fetch a/y --feed x=missing.npy", "missing.npy"),
        ("model.pb --fetch a/y --feed x=text.npy", "text.npy is not an array"),
        ("model.pb --fetch a/y --feed x=objects.npy", "objects.npy is not an array"),
        ("model.pb --fetch a/y --feed x=one.npy", "has shape ()"),
        ("model.pb --fetch a/y --feed x=x.npy --feed x:0=x.npy", "fed twice"),
        ("model.pb --fetch a/y --feed x=x.npy --trace model.pb", "uses that file already"),
        ("model.pb --fetch a/y --feed x=x.npy --trace no/t.json", "folder is missing"),
        ("model.pb --fetch a/y --feed x=x.npy --trace .", "not a regular file"),
        ("model.pb --fetch a/y --feed x=x.npy --timeout nan", "positive"),
        ("loop.pb --fetch total --feed limit=half.npy --feed scale=one.npy", "which is int32"),
        ("loop.pb --fetch total --feed limit=one.npy --feed scale=one.npy --timeout 0.05", "timeout"),
    ],
)
def test_a_failure_is_one_line_and_leaves_the_files_alone(folder, line, cause):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    result = invoke(f"run {line} --out kept.npz")
    assert result.exit_code == 1
    assert result.output.count("\n") == 1
    assert cause in result.output
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
