"""Graphs beside TensorFlow's recorded answers, from the zip files that `RECORDED_GRAPHS` lists.

A case is a folder with `graph.pb`, `case.json` (the names of its `feeds` and `fetches`) and `arrays.npz`
(`feed0`... and `fetch0`...).
"""

import io
import json
import os
import zipfile

import numpy as np
import pytest

import actorflow as af
from tests.gpu.cards import GPU_KINDS, machine_with


def recorded_cases():
    for path in os.environ.get("RECORDED_GRAPHS", "").split():
        with zipfile.ZipFile(path) as archive:
            folders = [name.removesuffix("/case.json") for name in archive.namelist() if "/case.json" in name]
        yield from (pytest.param((path, folder), id=folder) for folder in folders)


NONE = pytest.param(None, id="none", marks=pytest.mark.skip("RECORDED_GRAPHS names no zip file"))


@pytest.mark.parametrize("kind", GPU_KINDS)
@pytest.mark.parametrize("case", [*recorded_cases()] or [NONE])
def test_a_recorded_graph_gives_tensorflows_answers(case, kind):
    path, folder = case
    with zipfile.ZipFile(path) as archive:
        graph_def, names, arrays = (
            archive.read(f"{folder}/{file}") for file in ("graph.pb", "case.json", "arrays.npz")
        )
    names, arrays, graph = json.loads(names), np.load(io.BytesIO(arrays)), af.Graph()
    feeds = {name: arrays[f"feed{index}"] for index, name in enumerate(names["feeds"])}
    graph.import_graph_def(graph_def)
    with machine_with(kind), af.Session(graph, devices=["gpu:0", "cpu:0"]) as session:
        for _ in range(2):  # the second run has a cached plan
            for index, result in enumerate(session.run(names["fetches"], feeds)):
                expected = arrays[f"fetch{index}"]
                tolerance = {"e": 1e-2}.get(expected.dtype.char, 1e-3) * (expected.dtype.kind in "fc")
                sizes = abs(expected[np.isfinite(expected)].astype(complex))
                floor = tolerance * (0.01 + (np.median(sizes) if sizes.size else 0))
                np.testing.assert_allclose(result, expected, tolerance, floor, strict=True)
