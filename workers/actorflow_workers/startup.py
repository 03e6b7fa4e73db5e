"""The first steps of an actor, whether its client is on this machine or another."""

from __future__ import annotations

import gc
import os
import select
import signal
from collections.abc import Callable

import numpy as np

from actorflow._ops.threads import set_thread_count
from actorflow._wire.channel import Channel
from actorflow._wire.protocol import Settings
from actorflow_workers.actor import Actor


def settle_in(*descriptors: int) -> None:
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    signal.signal(signal.SIGINT, lambda *_: None)  # unlike SIG_IGN, not inherited by a kernel's children
    signal.pthread_sigmask(signal.SIG_SETMASK, ())  # exec keeps what the starting thread had blocked
    np.seterr(all="ignore")  # infinities and NaNs are results, as on any accelerator


def read_settings(client: Channel) -> Settings | None:
    """What the client says first, or None if it goes without a word."""
    poller = select.poll()
    poller.register(client.socket, select.POLLIN)
    client.pull()
    while not client.inbox and not client.ended:
        poller.poll()
        client.pull()
    if client.ended:
        return None
    urgent, _ = client.inbox[0]
    return Settings(*urgent[0][1:])


def serve(settings: Settings, build: Callable[[], Actor]) -> None:
    set_thread_count(settings.threads)
    actor = build()
    gc.freeze()  # the modules are here for good, and collections need not visit them
    actor.serve()
