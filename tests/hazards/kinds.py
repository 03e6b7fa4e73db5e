"""The twelve kinds of client, and the workers that the remote ones use."""

import contextlib

import pytest

from actorflow._cluster.credential import Credential
from tests.cluster.workers import Worker
from tests.helpers import SOAK_SECONDS

KINDS, PLACES, STYLES = ("eager", "graph"), ("local", "remote"), ("blocking", "trio", "asyncio")
EVERY = [f"{kind}-{place}-{style}" for kind in KINDS for place in PLACES for style in STYLES]
AWAITED = [name for name in EVERY if not name.endswith("blocking")]


def quickly(*names, among=EVERY):
    """Gives `arguments` only `names` under `make test`, and all those `among` under `make soak`."""
    return pytest.mark.parametrize("arguments", among if SOAK_SECONDS else names, indirect=True)


def arguments_of(name, places):
    """Those of a `Client`. A script gets them as its command line."""
    kind, place, style = name.split("-")
    return kind, style, *places[place]


@contextlib.contextmanager
def serving(folder, devices="cpu:0,cpu:1", **options):
    """A worker. Those of one `folder` have one key."""
    if not (key := folder / "cluster.pem").exists():
        Credential.generate().save(key)
    with Worker(folder, key, "--devices", devices, **options) as worker:
        yield worker


def places_with(worker):
    """The arguments that make a `Client` local or remote."""
    return {"local": (), "remote": (worker.address, worker.key)}


@contextlib.contextmanager
def with_own_worker(arguments, folder, prefix):
    """`arguments` again, and a list of workers: if they are remote, a new one that runs under `prefix`."""
    kind, style, *remote = arguments
    if not remote:
        yield arguments, []
        return
    with serving(folder, prefix=prefix) as worker:
        yield (kind, style, worker.address, worker.key), [worker]
