import contextlib

import pytest

from tests.hazards.clients import Client
from tests.hazards.kinds import EVERY, KINDS, PLACES, arguments_of, places_with, serving
from tests.helpers import SOAK_SECONDS

SAMPLE = ["eager-local-blocking", "graph-local-trio", "eager-remote-asyncio", "graph-remote-blocking"]


@pytest.fixture(scope="package")
def places(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("hazards")) as worker:
        yield places_with(worker)


@pytest.fixture(scope="package")
def shared_clients(places):
    with contextlib.ExitStack() as stack:
        clients = {
            (kind, place): Client(kind, "blocking", *places[place]) for kind in KINDS for place in PLACES
        }
        for client in clients.values():
            stack.callback(client.session.close)
        yield clients


@pytest.fixture(params=EVERY)
def client(request, shared_clients):
    """Every kind of client, in every style. Tests share their sessions."""
    kind, place, style = request.param.split("-")
    shared_clients[kind, place].style = style
    return shared_clients[kind, place]


@pytest.fixture(params=EVERY if SOAK_SECONDS else SAMPLE)
def arguments(request, places):
    """Those of a `Client` that a test starts for itself. That is slow, so only `make soak` has every kind."""
    return arguments_of(request.param, places)
