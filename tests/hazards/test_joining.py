"""Which workers a client may join, and what a local session leaves open."""

import contextlib
import os
import re

import psutil
import pytest

from actorflow import errors
from actorflow._cluster import versions
from actorflow._cluster.credential import Credential
from tests.hazards.clients import Client, elsewhere, in_style
from tests.hazards.kinds import KINDS, STYLES, serving
from tests.helpers import SOAK_SECONDS


def join(kind, style, address, key):
    """Makes the session inside the event loop, where it connects without blocking."""

    def blocking():
        with Client(kind, style, address, key).session as session:
            session.start()

    async def awaited():
        async with Client(kind, style, address, key).session as session:
            await session.start_async()

    in_style(style, blocking, awaited)


def claiming(claims):
    """The prelude of a worker that has other versions."""
    return f"from actorflow._cluster import versions\nversions.ours().update({claims!r})"


@pytest.mark.parametrize(
    ("name", "theirs"),
    [("Python", "3.9.1"), *([("protocol", "0"), ("NumPy", "1.26.4")] if SOAK_SECONDS else [])],
)
def test_a_worker_of_another_version_is_refused_with_both_named(tmp_path, name, theirs):
    both = f"the worker has {name} {theirs} and the client {name} {versions.ours()[name]}"
    with serving(tmp_path, prelude=claiming({name: theirs})) as worker:
        for kind in KINDS:
            for style in STYLES:
                with pytest.raises(errors.FailedPreconditionError, match=re.escape(both)):
                    join(kind, style, worker.address, worker.key)
        assert not worker.actors()


def test_a_worker_with_other_patches_joins(tmp_path):
    patched = {name: versions.ours()[name].rpartition(".")[0] + ".99" for name in ("Python", "NumPy")}
    with serving(tmp_path, prelude=claiming(patched)) as worker:
        for kind in KINDS:
            for style in STYLES if SOAK_SECONDS else ["trio"]:
                with contextlib.closing(Client(kind, style, worker.address, worker.key)) as client:
                    assert client.compute(lambda x: x + 1, 1.0) == 2


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("kind", KINDS)
def test_another_key_is_refused(places, tmp_path, kind, style):
    address, _ = places["remote"]
    Credential.generate().save(other := tmp_path / "other.pem")
    with pytest.raises(errors.UnauthenticatedError, match=f"{address} has a different key"):
        join(kind, style, address, other)


def test_no_client_or_actor_listens_and_a_local_actor_has_no_network_socket(client):
    assert client.compute(lambda x: elsewhere(x * 2), 1.0) == 3
    actors = [device.pid for device in client.session.devices]
    for pid in (os.getpid(), *actors):
        sockets = psutil.Process(pid).net_connections()
        assert not [each for each in sockets if each.status == psutil.CONN_LISTEN]
        assert not sockets or pid not in actors or client.session.options.cluster is not None
