"""`actorflow worker`."""

from __future__ import annotations

import logging

import click

from actorflow._cluster.addresses import Address
from actorflow._cluster.credential import KEY_VARIABLE, Credential


@click.command("worker")
@click.option(
    "--listen",
    default="127.0.0.1:7070",
    show_default=True,
    metavar="HOST:PORT",
    help="0.0.0.0:7070 opens the port to other machines. Port 0 picks a free one.",
)
@click.option("--key", envvar=KEY_VARIABLE, show_envvar=True, required=True, metavar="FILE")
@click.option("--devices", metavar="cpu:0,gpu:0", help="By default cpu:0 and each visible GPU.")
@click.option("--threads", type=click.IntRange(1), help="For each device. By default they share the cores.")
@click.option(
    "--memory-limit", type=click.IntRange(1), metavar="BYTES", help="For each client on each device."
)
def command(
    listen: str, key: str, devices: str | None, threads: int | None, memory_limit: int | None
) -> None:
    """Serve this machine's devices until SIGTERM or Ctrl-C.

    Whoever has the key can run any code here, as this user.
    """
    from actorflow_workers.daemon.server import Daemon, offered_devices, run_until_signalled

    names = None if devices is None else [name.strip() for name in devices.split(",")]
    daemon = Daemon(Credential.load(key), offered_devices(names, threads or 0, memory_limit))
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    run_until_signalled(daemon, Address.parse(listen))
