"""Which devices a session has, and what each one's actor is given."""

from __future__ import annotations

from actorflow._eager import gpus
from actorflow._eager.config import Config
from actorflow._eager.naming import LOCAL, DeviceName
from actorflow._eager.options import BaseOptions
from actorflow._engine import cores
from actorflow._engine.lane import DeviceSetup
from actorflow.errors import InvalidArgumentError

MOST_DEVICES = 1024

BACKENDS = {"CPU": "actorflow_workers.backends.cpu", "GPU": "actorflow_workers.backends.gpu"}
"""The module that computes for each type of device."""


def roster(options: BaseOptions, config: Config) -> dict[DeviceName, DeviceSetup]:
    if options.cluster is not None or config.jobs:
        from actorflow._eager.remote_roster import remote_roster

        remote = remote_roster(options, config)
        return {name: remote[name] for name in _filtered(list(remote), config)}
    names = _filtered(_named(options, config) if options.devices is not None else _counted(config), config)
    cpus = [name for name in names if name.type == "CPU"]
    setups = {}
    for name in names:
        share = cores.threads_for(cpus.index(name), len(cpus)) if name.type == "CPU" else 1
        threads = config.intra_op_threads or share
        environment = cores.thread_environment(threads, overrides=config.intra_op_threads > 0)
        if name.type == "GPU":
            environment |= _gpu_environment(name, config)
        backend = BACKENDS[name.type or ""]
        setups[name] = DeviceSetup(
            name.short, backend, threads, environment, options.memory_limit, config.allow_soft_placement
        )
    return setups


def _filtered(names: list[DeviceName], config: Config) -> list[DeviceName]:
    if config.device_filters:
        names = [name for name in names if any(wanted.matches(name) for wanted in config.device_filters)]
    if not names:
        raise InvalidArgumentError(
            "a session needs a device, but devices, device_count and device_filters leave none"
        )
    return names


def _cards(config: Config) -> list[str]:
    """The card of gpu:0, of gpu:1 and so on."""
    cards = gpus.usable_cards()
    if config.visible_gpus is None or not cards:
        return cards
    if max(config.visible_gpus) >= len(cards):
        raise InvalidArgumentError(
            f"ConfigProto: visible_device_list names card {max(config.visible_gpus)}, "
            f"but the visible ones are 0 to {len(cards) - 1}"
        )
    return [cards[index] for index in config.visible_gpus]


def _gpu_environment(name: DeviceName, config: Config) -> dict[str, str]:
    """An actor sees its own card alone, so that no thread or library of it can stray to another."""
    cards, index = _cards(config), name.index or 0
    if index >= len(cards):
        reason = gpus.obstacle() or f"the last one is gpu:{len(cards) - 1}"
        raise InvalidArgumentError(f"devices: there is no {name.short}: {reason}")
    environment = {"CUDA_VISIBLE_DEVICES": cards[index], "CUPY_CUDA_PER_THREAD_DEFAULT_STREAM": "0"}
    if config.gpu_memory_fraction is not None:
        environment["CUPY_GPU_MEMORY_LIMIT"] = f"{config.gpu_memory_fraction * 100:f}%"
    return environment


def _counted(config: Config) -> list[DeviceName]:
    count = config.device_count.get("CPU", 1)
    if count > MOST_DEVICES:
        raise InvalidArgumentError(f"device_count asks for {count} CPUs, and the limit is {MOST_DEVICES}")
    most_gpus = config.device_count.get("GPU", MOST_DEVICES)
    counts = {"CPU": count, "GPU": most_gpus and min(most_gpus, len(_cards(config)))}
    return [LOCAL._replace(type=kind, index=index) for kind in counts for index in range(counts[kind])]


def _named(options: BaseOptions, config: Config) -> list[DeviceName]:
    names: list[DeviceName] = []
    for text in options.devices or ():
        name = DeviceName.parse(text).completed_by(LOCAL._replace(index=0))
        if not LOCAL.matches(name) or name.type not in BACKENDS:
            raise InvalidArgumentError(f"devices: there is no device {text!r} here; name ones like 'cpu:0'")
        if name in names:
            raise InvalidArgumentError(f"devices: {name.short} is named twice")
        if sum(other.type == name.type for other in names) >= config.device_count.get(
            name.type, MOST_DEVICES
        ):
            raise InvalidArgumentError(
                f"devices: {name.short} is past what device_count allows for {name.type}"
            )
        names.append(name)
    return names
