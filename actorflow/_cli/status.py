"""`actorflow status`."""

from __future__ import annotations

import contextlib
import json
import numbers
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import click

from actorflow._cli import plain
from actorflow._cluster.addresses import Address
from actorflow._cluster.cluster import check_number
from actorflow._cluster.control import open_control
from actorflow._cluster.credential import KEY_VARIABLE, Credential
from actorflow.errors import ActorflowError

_WATCH_SECONDS = 1.0
_HEADINGS = ("WORKER", "DEVICE", "CLIENTS", "QUEUED", "TENSORS", "MEMORY", "OPS/S")


@click.command("status")
@click.argument("addresses", metavar="ADDRESS...", nargs=-1, required=True)
@click.option("--key", envvar=KEY_VARIABLE, show_envvar=True, required=True, metavar="FILE")
@click.option("--watch", is_flag=True, help="Refresh every second, until Ctrl-C.")
@click.option("--json", "as_json", is_flag=True, help="Print one line of JSON instead of a table.")
@click.option("--timeout", type=float, default=5.0, show_default=True, help="Seconds.")
def command(addresses: tuple[str, ...], key: str, watch: bool, as_json: bool, timeout: float) -> None:
    """Show the devices of workers, and their load.

    The exit status is 0 only if every worker answers, with this key and matching versions.
    """
    check_number("--timeout", timeout, numbers.Real, 0.1, 86400)
    credential, workers = Credential.load(key), [Address.parse(text) for text in addresses]

    def ask(address: Address) -> dict[str, Any]:
        try:
            with open_control(address, credential, timeout) as control:
                control.check_versions()
                return {"address": str(address), **control.ask({"status": {}})}
        except ActorflowError as error:
            return {"address": str(address), "error": str(error)}

    with ThreadPoolExecutor(64) as pool:
        if not watch:
            raise SystemExit(0 if _show(list(pool.map(ask, workers)), as_json) else 1)
        with contextlib.suppress(KeyboardInterrupt):
            while True:
                reports = list(pool.map(ask, workers))
                if not as_json:
                    click.clear()
                _show(reports, as_json)
                time.sleep(_WATCH_SECONDS)


def _show(reports: list[dict[str, Any]], as_json: bool) -> bool:
    """Returns whether all is well."""
    errors = [report["error"] for report in reports if "error" in report]
    if as_json:
        click.echo(json.dumps(reports))
    elif rows := [[plain(cell) for cell in row] for report in reports for row in _rows(report)]:
        widths = [max(map(len, column)) for column in zip(_HEADINGS, *rows, strict=True)]
        for row in (_HEADINGS, *rows):
            cells = zip(row, "<<>>>>>", widths, strict=True)
            click.echo("  ".join(f"{cell:{side}{width}}" for cell, side, width in cells))
    for error in errors:
        click.echo(f"Error: {plain(error)}", err=True)
    return not errors


def _rows(report: dict[str, Any]) -> Iterator[tuple[str, ...]]:
    for name, load in report.get("devices", {}).items():
        counts = (f"{load[field]:,}" for field in ("clients", "queued_ops", "live_tensors"))
        memory, rate = f"{load['live_bytes'] / (1 << 20):,.1f} MiB", f"{load['ops_per_second']:,.0f}"
        yield report["address"], name, *counts, memory, rate
