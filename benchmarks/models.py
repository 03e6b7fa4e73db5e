"""Frozen models beside TensorFlow, at their recorded batch and at batch 32.

ACTORFLOW_MODELS names a folder or a zip file of cases; without it there are no rows. A case is a folder with
`graph.pb`, `case.json` (lists of tensor names under "feeds" and "fetches") and `arrays.npz` (`feed0`...,
and TensorFlow's answers as `fetch0`...).
"""

import io
import json
import os
import time
import zipfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import Row, Skipped, Target, median_seconds

BATCH = 32
ENGINES = ("actorflow", "tensorflow")

Case = Path | zipfile.Path


def cases() -> list[Case]:
    if not (source := os.environ.get("ACTORFLOW_MODELS")):
        return []
    root = Path(source) if Path(source).is_dir() else zipfile.Path(source)
    found: list[Case] = [each for each in root.iterdir() if (each / "case.json").exists()]
    return sorted(found, key=lambda case: case.name)


def read(case: Case) -> tuple[dict[str, Any], dict[str, Any]]:
    """The feeds and the expected results, by tensor name."""
    names = json.loads((case / "case.json").read_text())
    arrays = np.load(io.BytesIO((case / "arrays.npz").read_bytes()))
    feeds = {name: arrays[f"feed{index}"] for index, name in enumerate(names["feeds"])}
    return feeds, {name: arrays[f"fetch{index}"] for index, name in enumerate(names["fetches"])}


def open_session(engine: str, graph_def: bytes) -> Any:
    if engine == "tensorflow":
        import tensorflow.compat.v1 as tf

        with tf.Graph().as_default() as graph:
            tf.import_graph_def(tf.GraphDef.FromString(graph_def), name="")
        return tf.Session(graph=graph)
    import actorflow as af

    graph = af.Graph()
    graph.import_graph_def(graph_def)
    return af.Session(graph)


def check(results: dict[str, Any], expected: dict[str, Any]) -> None:
    for name, wanted in expected.items():
        scale = float(np.median(np.abs(wanted.astype(float)))) if wanted.size else 0
        np.testing.assert_allclose(results[name], wanted, rtol=1e-3, atol=1e-3 * scale + 1e-5)


def recorded(engine: str, case: Case) -> float:
    feeds, expected = read(case)
    fetches = {name: name for name in expected}
    with open_session(engine, (case / "graph.pb").read_bytes()) as session:
        seconds = median_seconds(lambda: session.run(fetches, feeds))
        check(session.run(fetches, feeds), expected)
    return seconds


def batched(engine: str, case: Case) -> float:
    """The recorded items, repeated. Their answers are checked too, if each had a batch to itself."""
    feeds, expected = read(case)
    fetches = {name: name for name in expected}
    larger = {name: np.resize(x, (BATCH, *x.shape[1:])) if x.ndim > 1 else x for name, x in feeds.items()}
    with open_session(engine, (case / "graph.pb").read_bytes()) as session:
        check(session.run(fetches, feeds), expected)
        try:
            results = session.run(fetches, larger)
        except Exception as error:
            if not isinstance(error, ValueError) and type(error).__name__ != "InvalidArgumentError":
                raise
            raise Skipped("the graph fixes its batch size") from None
        if any(x.shape[:1] != (BATCH,) for x in results.values()):
            raise Skipped("the first axis is no batch")
        if all(x.shape[:1] == (1,) for x in expected.values()):
            check(results, {name: x.repeat(BATCH, 0) for name, x in expected.items()})
        return median_seconds(lambda: session.run(fetches, larger), least=3)


def first_result(case: Case) -> float:
    feeds, expected = read(case)
    start = time.perf_counter()
    with open_session("actorflow", (case / "graph.pb").read_bytes()) as session:
        results = session.run({name: name for name in expected}, feeds)
        seconds = time.perf_counter() - start
    check(results, expected)
    return seconds


def rows(case: Case) -> Iterator[Row]:
    floor = [Target("tensorflow", 0.6)]
    yield Row(case.name, "Session.run as recorded", {x: partial(recorded, x, case) for x in ENGINES}, floor)
    contenders = {engine: partial(batched, engine, case) for engine in ENGINES}
    yield Row(f"{case.name}_{BATCH}", f"Session.run at batch {BATCH}", contenders, floor)
    yield Row(
        f"{case.name}_load", "import and load to first result", {"actorflow": partial(first_result, case)}
    )


ROWS = [row for case in cases() for row in rows(case)]
