import contextlib

import pytest

from actorflow._cluster.credential import Credential
from tests.cluster.workers import Worker
from tests.hazards.clients import Client

KINDS, PLACES, STYLES = ("eager", "graph"), ("local", "remote"), ("blocking", "trio", "asyncio")


@pytest.fixture(scope="package")
def places(tmp_path_factory):
    """The arguments that make a `Client` local or remote."""
    key = tmp_path_factory.mktemp("hazards") / "cluster.pem"
    Credential.generate().save(key)
    with Worker(key.parent, key, "--devices", "cpu:0,cpu:1") as worker:
        yield {"local": (), "remote": (worker.address, str(key))}


@pytest.fixture(scope="package")
def shared_clients(places):
    with contextlib.ExitStack() as stack:
        clients = {
            (kind, place): Client(kind, "blocking", *places[place]) for kind in KINDS for place in PLACES
        }
        for client in clients.values():
            stack.callback(client.session.close)
        yield clients


@pytest.fixture(params=[(k, p, s) for k in KINDS for p in PLACES for s in STYLES], ids="-".join)
def client(request, shared_clients):
    """Every kind of client, in every style. Tests share their sessions."""
    kind, place, style = request.param
    shared_clients[kind, place].style = style
    return shared_clients[kind, place]


@pytest.fixture(
    params=["eager-local-blocking", "graph-local-trio", "eager-remote-asyncio", "graph-remote-blocking"]
)
def arguments(request, places):
    """Those of a `Client` that a test starts for itself. Starting is slow, so these are only some pairs."""
    kind, place, style = request.param.split("-")
    return kind, style, *places[place]
