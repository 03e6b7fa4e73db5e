"""Files once written must open in every later release. Those in stored/ are never written again."""

import os
import resource
from pathlib import Path

import numpy as np
import pytest

import actorflow as af
from actorflow import errors
from actorflow._graph.checkpoints import read_checkpoint, write_checkpoint
from actorflow._ops.spec import spec_of
from tests.graph.building import same

STORED = Path(__file__).with_name("stored")


def test_the_first_formats_open_whole():
    graph, feeds = af.Graph.load(STORED / "graph-1.pb"), {"x": [[1, 1], [-1, 0]]}
    assert graph.to_graph_def() == af.GraphDef.FromString((STORED / "graph-1.pb").read_bytes())
    with af.Session(graph) as session:
        same(session.run("y", feeds), [4.5, 0], np.float32)
        same(session.run("step"), 1, np.int64)
        same(session.run("flags"), [True, False], bool)
        session.restore_variables(STORED / "variables-1.npz")
        same(session.run("layer/weights"), [[5, 6], [7, 8]], np.float32)
        same(session.run("y", feeds), [17.5, 0], np.float32)
        same(session.run("step"), 2**40 + 1, np.int64)
        same(session.run("flags"), [False, True], bool)
    with np.load(STORED / "variables-1.npz", allow_pickle=False) as arrays:
        assert sorted(arrays) == ["count", "flags", "layer/weights"]


def test_a_damaged_checkpoint_never_gives_other_values(tmp_path):
    path, array = tmp_path / "state.npz", np.arange(100_000.0)
    write_checkpoint(path, {"v": array})
    intact = path.read_bytes()
    for position in [*range(200), 5000, *range(len(intact) - 80, len(intact))]:
        with open(path, "r+b", buffering=0) as file:
            os.pwrite(file.fileno(), bytes([intact[position] ^ 0x21]), position)
            try:
                assert (read_checkpoint(path, {"v": spec_of(array)})["v"] == array).all()
            except (errors.DataLossError, errors.NotFoundError, errors.InvalidArgumentError) as error:
                assert path.name in str(error)
            os.pwrite(file.fileno(), intact[position : position + 1], position)


def test_a_save_that_fails_names_the_file_and_leaves_what_was_there(tmp_path):
    graph, path = af.Graph(), tmp_path / "model.pb"
    graph.asarray(np.arange(100_000))
    path.write_bytes(b"earlier")
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, usual[1]))
    try:
        with pytest.raises(OSError, match=r"too large.*model\.pb"):
            graph.save(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == b"earlier"
    with pytest.raises(FileNotFoundError, match=r"absent/model\.pb"):
        graph.save(tmp_path / "absent" / "model.pb")
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(errors.InvalidArgumentError, match="a pipe"):
        graph.save(tmp_path / "pipe")
    assert (tmp_path / "pipe").is_fifo()
