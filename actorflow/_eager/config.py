"""What a `ConfigProto` means to a session: each field is honoured, accepted as a hint, or refused."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from actorflow._eager.naming import DeviceName
from actorflow._wire.protocol import Pool
from actorflow.errors import InvalidArgumentError, UnimplementedError

_HONOURED = frozenset(
    {
        "allow_soft_placement",
        "cluster_def",
        "device_count",
        "device_filters",
        "gpu_options.allow_growth",  # memory is only ever taken as it is needed
        "gpu_options.per_process_gpu_memory_fraction",
        "gpu_options.visible_device_list",
        "graph_options.place_pruned_graph",  # only the nodes that a run needs are ever placed
        "inter_op_parallelism_threads",
        "intra_op_parallelism_threads",
        "isolate_session_state",  # sessions never share state
        "log_device_placement",
        "operation_timeout_in_ms",
        "session_inter_op_thread_pool",
        "use_per_session_threads",  # nor threads
    }
)
HINTS = frozenset(
    {
        "graph_options.enable_recv_scheduling",
        "graph_options.optimizer_options",
        "graph_options.rewrite_options",
        "placement_period",
    }
)
"""These tune TensorFlow's own optimizers, and change no result."""


@dataclass(frozen=True)
class Config:
    device_count: Mapping[str, int] = field(default_factory=dict)
    device_filters: tuple[DeviceName, ...] = ()
    intra_op_threads: int = 0
    inter_op_threads: int = 0
    pools: tuple[Pool | None, ...] = (None,)
    """Where users' kernels and graph runs execute. None is the actor's main thread."""
    allow_soft_placement: bool = False
    log_device_placement: bool = False
    timeout: float | None = None
    visible_gpus: tuple[int, ...] | None = None
    """Which of the visible cards become gpu:0, gpu:1 and so on. None is all of them."""
    gpu_memory_fraction: float | None = None
    jobs: Mapping[str, Mapping[int, str]] = field(default_factory=dict)
    """From `cluster_def`: the address of each task of each job."""


def read_config(message: Any) -> Config:
    if message is None:
        return Config()
    from actorflow._proto import ConfigProto, coerce

    message = coerce(ConfigProto, message)
    if refused := sorted(_unsupported(message)):
        raise UnimplementedError(f"ConfigProto: actorflow does not support {', '.join(refused)}")
    counts = {**message.device_count, "intra_op_parallelism_threads": message.intra_op_parallelism_threads}
    for name, count in counts.items():
        if count < 0:
            raise InvalidArgumentError(f"ConfigProto: the count for {name} is {count}")
    return Config(
        device_count=dict(message.device_count),
        device_filters=tuple(map(DeviceName.parse, message.device_filters)),
        intra_op_threads=message.intra_op_parallelism_threads,
        inter_op_threads=message.inter_op_parallelism_threads,
        pools=_pools(message),
        allow_soft_placement=message.allow_soft_placement,
        log_device_placement=message.log_device_placement,
        timeout=message.operation_timeout_in_ms / 1000 if message.operation_timeout_in_ms > 0 else None,
        visible_gpus=_visible_gpus(message.gpu_options.visible_device_list),
        gpu_memory_fraction=_fraction(message.gpu_options.per_process_gpu_memory_fraction),
        jobs=_jobs(message.cluster_def),
    )


def _jobs(cluster_def: Any) -> dict[str, dict[int, str]]:
    jobs = {job.name: dict(job.tasks) for job in cluster_def.job}
    if len(jobs) < len(cluster_def.job):
        raise InvalidArgumentError("ConfigProto: cluster_def has two jobs of one name")
    return jobs


def _visible_gpus(listed: str) -> tuple[int, ...] | None:
    if not listed:
        return None
    entries = [entry.strip() for entry in listed.split(",")]
    indices = tuple(int(entry) for entry in entries if entry.isdecimal() and len(entry) < 10)
    if len(set(indices)) != len(entries):
        raise InvalidArgumentError(
            f"ConfigProto: visible_device_list is different numbers, like '1,0', not {listed[:200]!r}"
        )
    return indices


def _fraction(fraction: float) -> float | None:
    name = "ConfigProto: per_process_gpu_memory_fraction"
    if fraction > 1:
        raise UnimplementedError(f"{name} is {fraction}, and unified memory (above 1) is not supported")
    if not fraction >= 0:
        raise InvalidArgumentError(f"{name} must be between 0 and 1, not {fraction}")
    return fraction or None


def _unsupported(message: Any, prefix: str = "") -> Iterator[str]:
    for descriptor, value in message.ListFields():
        path = prefix + descriptor.name
        if path in _HONOURED or path in HINTS:
            continue
        if hasattr(value, "ListFields"):
            yield from _unsupported(value, f"{path}.")
        else:
            yield path


def _pools(message: Any) -> tuple[Pool | None, ...]:
    default = max(message.inter_op_parallelism_threads, 1)
    if not message.session_inter_op_thread_pool:
        return (("pool-0", default) if default > 1 else None,)
    sizes: dict[str, int] = {}
    pools = []
    for index, pool in enumerate(message.session_inter_op_thread_pool):
        name, size = pool.global_name or f"pool-{index}", pool.num_threads or default
        if size < 1 or sizes.setdefault(name, size) != size:
            raise InvalidArgumentError(f"ConfigProto: thread pool {name!r} cannot have {size} threads")
        pools.append((name, size))
    return tuple(pools)
