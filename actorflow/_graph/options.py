"""What a `RunOptions` means to one run: each field is honoured or refused."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from actorflow._eager.config import Config
from actorflow._plan.executable import Mode
from actorflow._plan.instruments import PROBES
from actorflow._proto import RunOptions, coerce
from actorflow._wire.protocol import Pool
from actorflow.errors import FailedPreconditionError, InvalidArgumentError, UnimplementedError

_FILE = "file://"


class Watch(NamedTuple):
    """One probe on an output, or with `*` and -1 on all."""

    node: str
    slot: int
    probe: str
    folders: tuple[Path, ...]


@dataclass(slots=True)
class Settings:
    mode: Mode
    pool: Pool | None
    timeout: float | None
    prefers_caller: bool
    """Run in the caller's thread, if this run can."""
    priority: int = 0
    partition_graphs: bool = False
    watches: tuple[Watch, ...] = ()
    global_step: int = 0
    resets_dumped_bytes: bool = False
    form: str = field(init=False)
    """What is equal for runs that a device executes alike. A string, since that keeps its hash."""

    def __post_init__(self) -> None:
        self.form = repr((self.mode, self.pool))


def default_settings(config: Config, memory_limit: int | None) -> Settings:
    return Settings(Mode(memory_limit), config.pools[0], config.timeout, config.inter_op_threads < 0)


def read_options(given: Any, config: Config, defaults: Settings) -> Settings:
    options = coerce(RunOptions, given)
    index = options.inter_op_thread_pool
    if not -1 <= index < len(config.pools):
        raise InvalidArgumentError(
            f"RunOptions: inter_op_thread_pool is {index}, but the session has {len(config.pools)} pools; "
            "add them with ConfigProto.session_inter_op_thread_pool"
        )
    if options.trace_level not in range(RunOptions.FULL_TRACE + 1):
        raise InvalidArgumentError(f"RunOptions: there is no trace_level {options.trace_level}")
    experimental = options.experimental
    if experimental.collective_graph_key:
        raise UnimplementedError("RunOptions: actorflow does not support experimental.collective_graph_key")
    debug = options.debug_options
    watches = tuple([watch for each in debug.debug_tensor_watch_opts for watch in _watches(each)])
    return Settings(
        mode=defaults.mode._replace(
            lists_tensors=options.report_tensor_allocations_upon_oom,
            traces=options.trace_level > 0 or defaults.mode.traces,
            watches=bool(watches),
        ),
        pool=config.pools[max(index, 0)],
        timeout=options.timeout_in_ms / 1000 if options.timeout_in_ms > 0 else defaults.timeout,
        prefers_caller=index == -1 or (index == 0 and defaults.prefers_caller),
        priority=experimental.run_handler_pool_options.priority,
        partition_graphs=options.output_partition_graphs,
        watches=watches,
        global_step=debug.global_step,
        resets_dumped_bytes=debug.reset_disk_byte_usage,
    )


def _watches(watch: Any) -> list[Watch]:
    if not watch.debug_ops or not watch.debug_urls:
        return []
    if (watch.node_name == "*") != (watch.output_slot == -1) or watch.output_slot < -1:
        raise FailedPreconditionError(
            f"debug watch on {watch.node_name!r}, slot {watch.output_slot}: node '*' and slot -1 go together"
        )
    for url in watch.debug_urls:
        if not url.startswith(_FILE) or url == _FILE:
            raise UnimplementedError(f"debug_urls: only {_FILE} folders are supported, not {url!r}")
    unknown = [probe for probe in watch.debug_ops if probe not in PROBES]
    if unknown and not watch.tolerate_debug_op_creation_failures:
        raise FailedPreconditionError(f"debug_ops: there is no {unknown[0]!r}, only {', '.join(PROBES)}")
    folders = tuple(Path(url.removeprefix(_FILE)).absolute() for url in watch.debug_urls)
    return [
        Watch(watch.node_name, watch.output_slot, probe, folders)
        for probe in watch.debug_ops
        if probe in PROBES
    ]
