"""Which devices a session has, and what each one's actor is given."""

from __future__ import annotations

from actorflow._eager.config import Config
from actorflow._eager.naming import LOCAL, DeviceName
from actorflow._eager.options import BaseOptions
from actorflow._engine import cores
from actorflow._engine.lane import DeviceSetup
from actorflow.errors import InvalidArgumentError, UnimplementedError

MOST_DEVICES = 1024

BACKENDS = {"CPU": "actorflow_workers.backends.cpu"}
"""The module that computes for each type of device."""


def roster(options: BaseOptions, config: Config) -> dict[DeviceName, DeviceSetup]:
    if options.cluster is not None:
        raise UnimplementedError("cluster: this version runs on local devices only")
    names = _named(options, config) if options.devices is not None else _counted(config)
    if config.device_filters:
        names = [name for name in names if any(wanted.matches(name) for wanted in config.device_filters)]
    if not names:
        raise InvalidArgumentError(
            "a session needs a device, but devices, device_count and device_filters leave none"
        )
    setups = {}
    for index, name in enumerate(names):
        threads = config.intra_op_threads or cores.threads_for(index, len(names))
        environment = cores.thread_environment(threads, overrides=config.intra_op_threads > 0)
        setups[name] = DeviceSetup(
            name.short, BACKENDS[name.type or ""], threads, environment, options.memory_limit
        )
    return setups


def _counted(config: Config) -> list[DeviceName]:
    count = config.device_count.get("CPU", 1)
    if count > MOST_DEVICES:
        raise InvalidArgumentError(f"device_count asks for {count} CPUs, and the limit is {MOST_DEVICES}")
    return [LOCAL._replace(type="CPU", index=index) for index in range(count)]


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
