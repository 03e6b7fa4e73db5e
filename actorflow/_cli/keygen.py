"""`actorflow keygen`."""

from __future__ import annotations

import os

import click

from actorflow._cli import plain
from actorflow._cluster.credential import Credential


@click.command("keygen")
@click.argument("path")
@click.option("--if-missing", is_flag=True, help="Succeed, and change nothing, if PATH holds a key already.")
def command(path: str, if_missing: bool) -> None:
    """Write a new cluster key to PATH.

    Whoever has the key can run any code on the workers that use it. Only its owner can read the file,
    and a file that exists is never overwritten.
    """
    if if_missing and os.path.lexists(path):
        Credential.load(path)
        click.echo(f"Kept {plain(path)}.")
    else:
        Credential.generate().save(path)
        click.echo(f"Wrote {plain(path)}. Keep it secret: whoever has it can run code on the workers.")
