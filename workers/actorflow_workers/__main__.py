"""Starts a local actor, given the descriptors of its client's socket, descriptor socket and arena."""

from __future__ import annotations

import socket
import sys

from actorflow._wire.arena import Arena
from actorflow._wire.channel import Channel
from actorflow_workers import startup
from actorflow_workers.actor import Actor


def main(link: int, descriptors: int, arena: int) -> None:
    startup.settle_in(link, descriptors, arena)
    client = Channel(socket.socket(fileno=link))
    if settings := startup.read_settings(client):
        startup.serve(
            settings, lambda: Actor(client, socket.socket(fileno=descriptors), Arena(arena), settings)
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
