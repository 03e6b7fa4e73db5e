"""`Session.run` beside TensorFlow's."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from benchmarks import peers
from benchmarks.harness import Row, Target, median_seconds, median_seconds_async

Model = Callable[[Any, Callable[[Any], Any], Callable[[Any], Any]], Any]
INTERFACES = ("actorflow", "actorflow Runner", "actorflow run_async")


def tiny(x: Any, constant: Callable[[Any], Any], relu: Callable[[Any], Any]) -> Any:
    return 3 * x


def mlp(x: Any, constant: Callable[[Any], Any], relu: Callable[[Any], Any]) -> Any:
    return peers.mlp(x, [(constant(weights), constant(bias)) for weights, bias in peers.mlp_weights()], relu)


def run(name: str, model: Model, feed: Any) -> float:
    if name == "tensorflow":
        import tensorflow.compat.v1 as tf

        with tf.Graph().as_default() as graph:
            x = tf.placeholder(tf.float32, feed.shape)
            y = model(x, tf.constant, tf.nn.relu)
        session = tf.Session(graph=graph)
    else:
        import actorflow as af

        graph = af.Graph()
        x = graph.placeholder(af.float32, feed.shape)
        y = model(x, graph.asarray, af.nn.relu)
        session = af.Session(graph)
    with session:
        expected = model(feed, np.asarray, lambda array: np.maximum(array, 0))
        np.testing.assert_allclose(session.run(y, {x: feed}), expected, rtol=1e-3, atol=1e-3)
        if name.endswith("run_async"):
            return asyncio.run(median_seconds_async(lambda: session.run_async(y, {x: feed})))
        if name.endswith("Runner"):
            return median_seconds(lambda: session.runner().feed(x, feed).fetch(y).run())
        return median_seconds(lambda: session.run(y, {x: feed}))


def row(name: str, work: str, model: Model, feed: Any, ratio: float) -> Row:
    contenders = {each: partial(run, each, model, feed) for each in (*INTERFACES, "tensorflow")}
    return Row(name, work, contenders, [Target("tensorflow", ratio, ours) for ours in INTERFACES])


ROWS = [
    row("graph_tiny", "Session.run of y = 3x", tiny, np.ones(16, "f"), 3),
    row("graph_mlp", "Session.run of the MLP", mlp, peers.MLP_INPUT, 2),
]
