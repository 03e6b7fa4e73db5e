"""The array libraries and task runners that the rows compare, behind two small interfaces."""

import contextlib
import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np


class Arrays(NamedTuple):
    """A library whose arrays have NumPy's operators."""

    put: Callable[[Any], Any]
    relu: Callable[[Any], Any]
    fetch: Callable[[Any], Any] = np.asarray


@contextlib.contextmanager
def arrays(name: str) -> Iterator[Arrays]:
    if name == "actorflow":
        import actorflow as af

        with af.EagerSession(asynchronous=True, devices=["cpu:0"]) as session:
            yield Arrays(session.asarray, af.nn.relu, lambda tensor: tensor.numpy())
    elif name == "jax":
        import jax

        yield Arrays(jax.numpy.array, jax.nn.relu)
    elif name == "tensorflow":
        import tensorflow as tf

        yield Arrays(tf.constant, tf.nn.relu, lambda tensor: tensor.numpy())
    else:
        yield Arrays(np.asarray, lambda array: np.maximum(array, 0))


class Tasks(NamedTuple):
    """A runner of functions in other processes."""

    put: Callable[[Any], Any]
    add: Callable[[Any, Any], Any]
    fetch: Callable[[Any], Any]


@contextlib.contextmanager
def tasks(name: str) -> Iterator[Tasks]:
    if name == "ray":
        import ray

        ray.init(include_dashboard=False, log_to_driver=False)
        yield Tasks(ray.put, ray.remote(lambda x, y: x + y).remote, ray.get)
        ray.shutdown()
    elif name == "dask":
        from distributed import Client

        with Client(n_workers=1, threads_per_worker=1, dashboard_address=None, host="127.0.0.1") as client:
            yield Tasks(client.scatter, lambda x, y: client.submit(np.add, x, y, pure=False), client.gather)
    elif name == "ProcessPoolExecutor":
        from concurrent.futures import ProcessPoolExecutor

        with ProcessPoolExecutor(1) as pool:
            yield Tasks(np.asarray, lambda x, y: pool.submit(np.add, x, y), lambda future: future.result())
    else:
        with arrays(name) as library:
            yield Tasks(library.put, lambda x, y: x + y, library.fetch)


def mlp_weights() -> list[tuple[Any, Any]]:
    rng, sizes = np.random.default_rng(0), (784, 256, 256, 10)
    shapes = itertools.pairwise(sizes)
    return [(rng.standard_normal(shape, "f") / 16, rng.standard_normal(shape[1], "f")) for shape in shapes]


def mlp(x: Any, layers: list[tuple[Any, Any]], relu: Callable[[Any], Any]) -> Any:
    for weights, bias in layers[:-1]:
        x = relu(x @ weights + bias)
    return x @ layers[-1][0] + layers[-1][1]


MLP_INPUT = np.linspace(-1, 1, 784, dtype="f")[None]


def check_mlp(result: Any) -> None:
    expected = mlp(MLP_INPUT, mlp_weights(), lambda array: np.maximum(array, 0))
    np.testing.assert_allclose(result, expected, rtol=1e-3, atol=1e-3)
