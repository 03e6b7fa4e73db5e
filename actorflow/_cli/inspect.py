"""`actorflow inspect`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import click

from actorflow._cli import plain
from actorflow._graph.graph import Graph
from actorflow._graph.inference import spec_at
from actorflow._graph.node import PLACEHOLDERS, Node, edge_name

_INPUTS = (*PLACEHOLDERS, "PlaceholderWithDefault")


@click.command("inspect")
@click.argument("model")
def command(model: str) -> None:
    """Show the inputs, outputs and op types of the GraphDef in MODEL, and what is not supported.

    Outputs are the tensors of the nodes that nothing reads. Any other tensor can be fed or fetched too.
    """
    graph = Graph.load(model)
    nodes = graph._all_nodes()
    read = {source for node in nodes for source in (*[edge[0] for edge in node.inputs], *node.controls)}
    ends = [node for node in nodes if node not in read and node.type not in (*_INPUTS, "Const")]
    functions = graph._library.definitions
    types = Counter(node.type for node in nodes)
    types.update(node.op for function in functions.values() for node in function.node_def)
    sections = {
        "Inputs": [row for node in nodes if node.type in _INPUTS for row in _tensors(node)],
        "Outputs": [row for node in ends for row in _tensors(node)],
        "Op types": [(name, str(count)) for name, count in sorted(types.items(), key=_commonest_first)],
        "Unsupported": [(reason, "") for reason in graph._library.unsupported(nodes)],
    }
    click.echo(f"{len(nodes):,} nodes" + (f", {len(functions):,} functions" if functions else ""))
    for title, rows in sections.items():
        _show(title, rows)
    if sections["Unsupported"]:
        click.echo("\nOnly a run that needs these is refused. Feed their outputs to go around them.")


def _commonest_first(item: tuple[str, int]) -> tuple[int, str]:
    return -item[1], item[0]


def _tensors(node: Node) -> list[tuple[str, str]]:
    dtypes = node.dtypes()
    note = " (has a default)" if node.type == "PlaceholderWithDefault" else ""
    rows = []
    for index, dtype in enumerate([None] if dtypes is None else dtypes):
        spec = spec_at(node, index)
        kind = dtype if spec.dtype is None and dtype is not None else spec
        rows.append((edge_name((node, index)), f"{kind}{note}"))
    return rows


def _show(title: str, rows: Sequence[tuple[str, str]]) -> None:
    shown = [(plain(name), plain(detail)) for name, detail in rows]
    width = min(60, max((len(name) for name, _ in shown), default=0))
    click.echo(f"\n{title}:" if shown else f"\n{title}: none")
    for name, detail in shown:
        click.echo(f"  {name:{width}}  {detail}".rstrip())
