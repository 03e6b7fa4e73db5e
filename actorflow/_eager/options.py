"""The options of an eager session."""

from __future__ import annotations

import enum
import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from actorflow._engine.reaper import ResourceCleanupStrategy
from actorflow._engine.scheduler import QueueLimit
from actorflow._invalid import InvalidTypeError
from actorflow.errors import InvalidArgumentError


class DevicePlacementPolicy(enum.Enum):
    """What happens when an op's input lives on another device."""

    EXPLICIT = 0
    """It is an error."""
    WARN = 1
    """It is copied, and that is logged."""
    SILENT = 2
    """It is copied."""
    SILENT_FOR_INT32 = 3
    """An int32 input is copied, and any other is an error."""


@dataclass(frozen=True, kw_only=True)
class BaseOptions:
    """The fields of `EagerSession.Options`."""

    asynchronous: bool | None = None
    """True: ops return tensors that are not ready. False: each op has finished, or raised, on return.
    None: True while a trio or asyncio loop runs in the calling thread, and otherwise False."""
    devices: Sequence[str] | None = None
    """Each is one actor process, started on first use. The first is the default."""
    device_placement_policy: DevicePlacementPolicy = DevicePlacementPolicy.SILENT
    resource_cleanup_strategy: ResourceCleanupStrategy = ResourceCleanupStrategy.IN_BACKGROUND
    config: Any = field(default=None, hash=False)
    """A `ConfigProto`, or the bytes of one."""
    memory_limit: int | None = None
    """Bytes of tensors for each device. An op that would pass it fails with `ResourceExhaustedError`."""
    queue_limit: QueueLimit | tuple[int, int] | int = QueueLimit()  # noqa: RUF009
    """The ops and the bytes of input that may wait on one device. A single number counts ops."""
    cluster: Any = None
    """A `Cluster`, whose workers' devices take the place of local ones."""

    def __post_init__(self) -> None:
        if self.asynchronous not in (None, True, False):
            raise InvalidTypeError(f"asynchronous must be True, False or None, not {self.asynchronous!r}")
        if not isinstance(self.devices, Iterable | None):
            raise InvalidTypeError(
                f"devices is a list of names like ['cpu:0', 'cpu:1'], not {self.devices!r}"
            )
        limit = self.queue_limit if isinstance(self.queue_limit, tuple) else (self.queue_limit,)
        if len(limit) > 2:
            raise InvalidArgumentError(f"queue_limit is (ops, bytes), not {limit}")
        normal = {
            "devices": (self.devices,)
            if isinstance(self.devices, str)
            else self.devices and tuple(self.devices),
            "device_placement_policy": _member(DevicePlacementPolicy, self.device_placement_policy),
            "resource_cleanup_strategy": _member(ResourceCleanupStrategy, self.resource_cleanup_strategy),
            "memory_limit": None if self.memory_limit is None else _count("memory_limit", self.memory_limit),
            "queue_limit": QueueLimit(*(_count("queue_limit", number) for number in limit)),
        }
        for name, value in normal.items():
            object.__setattr__(self, name, value)


def _member(kind: type[enum.Enum], value: object) -> enum.Enum:
    try:
        return kind[value.upper()] if isinstance(value, str) else kind(value)
    except (KeyError, ValueError):
        raise InvalidArgumentError(
            f"{value!r} is not an af.{kind.__name__}: {', '.join(kind.__members__)}"
        ) from None


def _count(name: str, value: Any) -> int:
    whole = int(value) if isinstance(value, float) and value.is_integer() else value
    if isinstance(whole, bool) or not hasattr(whole, "__index__"):
        raise InvalidTypeError(f"{name} must be a whole number, not {value!r}")
    if whole < 1:
        raise InvalidArgumentError(f"{name} must be positive, not {value!r}")
    return operator.index(whole)
