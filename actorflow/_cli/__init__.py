"""The `actorflow` command. Each subcommand is the `command` of the module of its name."""

from __future__ import annotations

import importlib
from typing import Any

import click

from actorflow.errors import ActorflowError

COMMANDS = ("inspect", "keygen", "run", "status", "worker")


class _Group(click.Group):
    """Imports only the command that is asked for, and shows an error as one line."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return importlib.import_module(f"{__name__}.{cmd_name}").command if cmd_name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly, as `| head` expects
        except (ActorflowError, OSError) as error:
            raise click.ClickException(plain(str(error))) from error


def plain(text: str) -> str:
    """`text` on one line, with nothing in it that a terminal would obey."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


@click.group(cls=_Group, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="actorflow")
def main() -> None:
    """NumPy work on device processes that you can await."""
