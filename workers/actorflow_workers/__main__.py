"""Starts a local actor, given the descriptors of its client's socket, descriptor socket and arena."""

from __future__ import annotations

import gc
import os
import select
import signal
import socket
import sys

import numpy as np

from actorflow._ops.threads import set_thread_count
from actorflow._wire.arena import Arena
from actorflow._wire.channel import Channel
from actorflow._wire.protocol import Settings
from actorflow_workers.actor import Actor


def main(link: int, descriptors: int, arena: int) -> None:
    for descriptor in (link, descriptors, arena):
        os.set_inheritable(descriptor, False)
    signal.signal(signal.SIGINT, lambda *_: None)  # unlike SIG_IGN, not inherited by a kernel's children
    np.seterr(all="ignore")  # infinities and NaNs are results, as on any accelerator
    client = Channel(socket.socket(fileno=link))
    poller = select.poll()
    poller.register(link, select.POLLIN)
    while not client.inbox:
        poller.poll()
        client.pull()
        if client.ended:
            return
    urgent, _ = client.inbox[0]
    settings = Settings(*urgent[0][1:])
    set_thread_count(settings.threads)
    actor = Actor(client, socket.socket(fileno=descriptors), Arena(arena), settings)
    gc.freeze()  # the modules are here for good, and collections need not visit them
    actor.serve()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
