"""Starts an actor for a worker, given the descriptor of their door."""

from __future__ import annotations

import sys

from actorflow._cluster.channel import TlsChannel
from actorflow._cluster.connection import describe
from actorflow_workers import startup
from actorflow_workers.remote.actor import RemoteActor
from actorflow_workers.remote.door import Door


def main(descriptor: int) -> None:
    startup.settle_in(descriptor)
    door = Door(descriptor)
    terms = door.terms
    try:
        client = TlsChannel(door.accept(terms["tickets"][0]))
    except OSError as error:
        sys.exit(f"actorflow: an actor refused its client: {describe(error)}")
    if asked := startup.read_settings(client):
        limit = min(filter(None, (asked.memory_limit, terms["memory_limit"])), default=None)
        settings = asked._replace(backend=terms["backend"], threads=terms["threads"], memory_limit=limit)
        startup.serve(settings, lambda: RemoteActor(client, door, settings))


if __name__ == "__main__":
    main(int(sys.argv[1]))
