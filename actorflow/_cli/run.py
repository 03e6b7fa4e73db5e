"""`actorflow run`."""

from __future__ import annotations

import contextlib
import math
import os
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import BinaryIO

import click
import numpy as np

from actorflow._cli import plain
from actorflow._eager.naming import DeviceName
from actorflow._graph.files import replacing
from actorflow._graph.graph import Graph
from actorflow._graph.session import Session
from actorflow._graph.store import GraphTensor
from actorflow._graph.tracing.tracer import HOW_TO_FEED
from actorflow._ops.spec import Array, spec_of
from actorflow._proto import RunMetadata, RunOptions
from actorflow._tracing import Span, write_timeline
from actorflow.errors import InvalidArgumentError

_LONGEST_SECONDS = 1e9


@click.command("run")
@click.argument("model")
@click.option("--feed", "feeds", multiple=True, metavar="NAME=FILE", help="A tensor and its value, as .npy.")
@click.option("--fetch", "fetches", multiple=True, required=True, metavar="NAME", help="A tensor to compute.")
@click.option("--out", metavar="FILE", help="Write the results as .npz, in place of printing them.")
@click.option("--trace", metavar="FILE", help="Write a timeline of the run, for Perfetto.")
@click.option("--device", metavar="NAME", help="Where to run, such as gpu:0.  [default: cpu:0]")
@click.option("--timeout", type=float, metavar="SECONDS", help="Stop a run that takes longer.")
def command(
    model: str,
    feeds: Sequence[str],
    fetches: Sequence[str],
    out: str | None,
    trace: str | None,
    device: str | None,
    timeout: float | None,
) -> None:
    """Run the GraphDef in MODEL once.

    --feed and --fetch may be repeated. A name is "node:1", or "node" for its first output. Files are
    written only if the run succeeds.
    """
    if timeout is not None and not 0 < timeout < _LONGEST_SECONDS:
        raise InvalidArgumentError(f"--timeout must be a positive number of seconds, not {timeout}")
    pairs = [_name_and_path(feed) for feed in feeds]
    _check_targets([path for path in (out, trace) if path is not None], [model, *[path for _, path in pairs]])
    graph = Graph.load(model)
    tensors = {name: graph.tensor(name) for name in fetches}
    values: dict[GraphTensor, Array] = {}
    for name, path in pairs:
        if (tensor := graph.tensor(name)) in values:
            raise InvalidArgumentError(f"{tensor.name!r} is fed twice")
        values[tensor] = _read(path, tensor)
    options = RunOptions(trace_level=int(trace is not None), timeout_in_ms=math.ceil((timeout or 0) * 1000))
    metadata = RunMetadata()
    with Session(graph, devices=None if device is None else [device]) as session:
        try:
            results = session.run(tensors, values, options, metadata)
        except InvalidArgumentError as error:
            raise InvalidArgumentError(
                str(error).replace(HOW_TO_FEED, "give it with --feed NAME=FILE")
            ) from error
    with contextlib.ExitStack() as stack:
        if out is not None:
            _write(stack.enter_context(replacing(out)), results)
        if trace is not None:
            write_timeline(trace, _spans(metadata))
    for name, array in results.items():
        click.echo(f"{plain(name)}: {spec_of(array)}" + (f"\n{array}" if out is None else ""))


def _name_and_path(feed: str) -> tuple[str, str]:
    name, _, path = feed.partition("=")
    if not name or not path:
        raise InvalidArgumentError(f"--feed takes NAME=FILE, as in x=input.npy, not {feed!r}")
    return name, os.path.expanduser(path)  # a shell leaves a ~ after = alone


def _check_targets(targets: Sequence[str], sources: Sequence[str]) -> None:
    """Refuse, before the work, files that cannot be written or that the command also uses otherwise."""
    taken = {Path(source).resolve() for source in sources}
    for target in targets:
        path = Path(target).resolve()
        if path in taken:
            raise InvalidArgumentError(f"cannot write {target}: this command uses that file already")
        if path.exists() and not path.is_file():
            raise InvalidArgumentError(f"cannot write {target}: it is not a regular file")
        if not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
            raise InvalidArgumentError(f"cannot write {target}: its folder is missing or read-only")
        taken.add(path)


def _read(path: str, tensor: GraphTensor) -> Array:
    try:
        with open(path, "rb") as file:
            array = np.lib.format.read_array(file, allow_pickle=False)
    except (ValueError, EOFError, MemoryError, OverflowError) as error:
        raise InvalidArgumentError(f"{path} is not an array of numbers from numpy.save: {error}") from None
    dtype = tensor._spec.dtype
    if dtype is not None and dtype.kind != "f" and dtype.kind != "c" and array.dtype.kind in "iufc":
        with np.errstate(all="ignore"):
            is_exact = np.array_equal(array.real.astype(dtype), array)
        if not is_exact:
            raise InvalidArgumentError(f"{path} holds values that {tensor.name!r}, which is {dtype}, cannot")
    elif dtype is not None and not np.can_cast(array.dtype, dtype, "same_kind"):
        raise InvalidArgumentError(f"{path} holds {array.dtype}, but {tensor.name!r} is {dtype}")
    return array


def _write(file: BinaryIO, arrays: Mapping[str, Array]) -> None:
    # Not `numpy.savez`, which would take a tensor called "file" for its own argument.
    with zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                np.lib.format.write_array(entry, array, allow_pickle=False)


def _spans(metadata: RunMetadata) -> dict[str, list[Span]]:
    return {
        DeviceName.parse(stats.device).title: [
            (
                x.node_name,
                x.timeline_label,
                x.all_start_nanos,
                x.all_start_nanos + x.all_end_rel_nanos,
                x.thread_id,
            )
            for x in stats.node_stats
            if x.thread_id  # the others left the device no work
        ]
        for stats in metadata.step_stats.dev_stats
    }
