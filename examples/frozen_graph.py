"""Run a frozen TensorFlow graph without TensorFlow, with a timeout, and write a timeline of the run."""

from pathlib import Path

import actorflow as af

graph = af.Graph.load(Path(__file__).with_name("frozen_graph.pbtxt"))  # or a binary .pb
points = [[2.0, 1.0], [-1.0, 3.0]]

with af.Session(graph) as session, session.trace("frozen_graph.json"):
    chances = session.run("chances:0", {"points:0": points}, af.RunOptions(timeout_in_ms=10_000))

print(f"The classes are {chances.argmax(axis=1)}. Open frozen_graph.json in Perfetto to see the run.")
