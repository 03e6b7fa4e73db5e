"""The part of a session that its tensors use: devices by name, routes for ops, and the mode."""

from __future__ import annotations

import sys
import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from actorflow._eager import gpus
from actorflow._eager.config import read_config
from actorflow._eager.naming import DeviceName
from actorflow._eager.options import BaseOptions, DevicePlacementPolicy
from actorflow._eager.roster import roster
from actorflow._engine import waiting
from actorflow._engine.engine import Engine, deadline_after
from actorflow._engine.lane import Lane, Route, Value
from actorflow._engine.notices import log
from actorflow._engine.scheduler import QueueLimit
from actorflow._ops.foreign import BUILD, CALL, PURE_CALL
from actorflow._ops.indexing import GATHER
from actorflow._ops.spec import Spec
from actorflow._ops.table import Attrs, Op
from actorflow._wire import protocol
from actorflow._wire.protocol import Definition, Pool
from actorflow.errors import InvalidArgumentError

_MOST_ROUTES = 8192
_HEAVY_BYTES = 256 * 1024  # an op that reads this much takes longer than sending a message


class Target(NamedTuple):
    """Where an op was asked to run."""

    lane: Lane
    pool: Pool | None = None


class Context:
    """Every tensor refers to this, so a session is collected, and closes, only after its tensors."""

    def __init__(self, options: BaseOptions) -> None:
        self._options = options
        self._config = config = read_config(options.config)
        self._engine = Engine()
        self._routes = self._engine.routes
        self._names: dict[Lane, DeviceName] = {}
        self._lanes_by_name: dict[str | None, Lane] = {}
        self._asynchronous = options.asynchronous
        self._writes = 0  # a clock that in-place writes advance, by which views know that they are stale
        weakref.finalize(self, self._engine.abandon).atexit = False
        # Asking workers for their devices takes time, so in an event loop that is left to `async with`.
        if not ((options.cluster is not None or config.jobs) and waiting.running_loop()):
            self._find_devices()

    def _find_devices(self) -> None:
        if self._names:
            return
        options, engine = self._options, self._engine
        engine.check_open()
        setups = roster(options, self._config)
        assert isinstance(options.queue_limit, QueueLimit)
        limit, strategy = options.queue_limit, options.resource_cleanup_strategy
        lanes = [Lane(engine, index, setup, limit, strategy) for index, setup in enumerate(setups.values())]
        names = dict(zip(lanes, setups, strict=True))
        with engine.lock:
            if not self._names:
                engine.lanes, self._names = lanes, names

    async def _find_devices_async(self) -> None:
        if not self._names:
            await waiting.in_thread(self._find_devices)

    def _lane(self, name: str | None) -> Lane:
        """The first device that `name` matches."""
        lane = self._lanes_by_name.get(name) if isinstance(name, str | None) else None
        if lane is None:
            self._find_devices()
            wanted = DeviceName() if name is None else DeviceName.parse(name)
            patterns = [wanted]
            if self._config.allow_soft_placement:
                patterns += [
                    wanted._replace(index=None),
                    wanted._replace(type=None, index=None),
                    DeviceName(),
                ]
            found = (
                lane for pattern in patterns for lane, full in self._names.items() if pattern.matches(full)
            )
            if (lane := next(found, None)) is None:
                known = ", ".join(lane.name for lane in self._names)
                remedy = gpus.obstacle() if wanted.type == "GPU" else None
                if self._engine.lanes[0].setup.launch is not None:
                    remedy = "each worker's --devices, and the session's devices=, choose them"
                raise InvalidArgumentError(
                    f"this session has no device {name!r}, only {known}; "
                    + (remedy or "list the ones that you want in EagerSession(devices=[...])")
                )
            self._lanes_by_name[name] = lane
        return lane

    def _is_synchronous(self) -> bool:
        return waiting.running_loop() is None if self._asynchronous is None else not self._asynchronous

    def _finish(self, value: Value) -> None:
        """In synchronous mode, wait for `value` and raise its error."""
        if self._is_synchronous():
            spec = value.kind.spec
            want = protocol.OUTCOME if type(spec) is Spec and None not in spec.shape else protocol.SPEC
            try:
                self._engine.fetch(value, want, self._deadline())
            except BaseException:
                self._engine.cancel(value)  # nobody else will ever hold it
                raise

    def _deadline(self, timeout: float | None = None) -> float | None:
        return deadline_after(self._config.timeout if timeout is None else timeout)

    def _route(self, op: Op, operands: list[Any], attrs: Attrs, lane: Lane, pool: Pool | None) -> Route:
        """Check a call that has not been seen before, and teach it to the device."""
        self._engine.check_open()
        specs = [operand.kind.spec if type(operand) is Value else operand for operand in operands]
        result = op.infer(specs, attrs)
        declared = tuple(operand.kind.spec if type(operand) is Value else None for operand in operands)
        if pool is None and op in (CALL, PURE_CALL, BUILD):
            pool = self._config.pools[0]
        route = lane.define(Definition(op, attrs, declared, result, pool))
        route.is_view = op.view and not _picks_an_element(op, specs, attrs, result)
        route.is_view |= op is GATHER and result.shape != () and all(map(_is_an_integer, specs[2:]))
        # Fusion and the reuse of buffers need to see what follows, so those ops wait for their batch.
        read_bytes = sum(spec.nbytes or 0 for spec in declared if type(spec) is Spec)
        route.is_heavy = op.foreign or (
            read_bytes > _HEAVY_BYTES and not (op.elementwise or op.in_place or op.view)
        )
        route.is_plain = not (route.is_view or route.is_heavy or self._config.log_device_placement)
        if len(self._routes) >= _MOST_ROUTES:
            self._routes.clear()
        return route

    def _gather(self, op: Op, operands: list[Any], lane: Lane) -> list[Any]:
        """`operands` with each value on `lane`, as far as the placement policy allows."""
        moved: dict[Value, Value] = {}
        for value in operands:
            if type(value) is Value and value.kind.lane is not lane and value not in moved:
                self._permit_move(op, value, lane)
                moved[value] = value
        moved = {value: self._engine.move(value, lane) for value in moved}
        return [moved.get(operand, operand) if type(operand) is Value else operand for operand in operands]

    def _permit_move(self, op: Op, value: Value, lane: Lane) -> None:
        source = value.kind.lane
        if source not in self._names:
            raise InvalidArgumentError(
                f"{op.name}: its inputs belong to different sessions; bring one over with session.asarray(), "
                "or make them all inside `with session.as_default():`"
            )
        policy = self._options.device_placement_policy
        if policy is DevicePlacementPolicy.SILENT_FOR_INT32 and value.kind.spec.dtype is None:
            self._engine.fetch(value, protocol.SPEC)
        spec = value.kind.spec
        if policy is DevicePlacementPolicy.WARN:
            log("warning", "%s: copying an input, %s, from %s to %s", op.name, spec, source.name, lane.name)
        elif policy is DevicePlacementPolicy.EXPLICIT or (
            policy is DevicePlacementPolicy.SILENT_FOR_INT32 and spec.dtype != np.int32
        ):
            raise InvalidArgumentError(
                f"{op.name}: it runs on {lane.name}, but an input, {spec}, is on {source.name} and the "
                f"placement policy is {policy.name}; move it with .to_device({lane.name!r})"
            )

    def _log_placement(self, op: Op, attrs: Attrs, lane: Lane) -> None:
        name = dict(zip(op.attrs, attrs, strict=True)).get("name", op.name)
        print(f"{name}: ({op.name}): {self._names[lane]}", file=sys.stderr)


def _is_an_integer(spec: Any) -> bool:
    """Where NumPy has a scalar, as from `argmax`, we have a 0-d tensor. As an index, it gives a view."""
    return type(spec) is Spec and spec.shape == () and spec.dtype.kind in "iu"


def _picks_an_element(op: Op, specs: Sequence[Any], attrs: Attrs, result: Any) -> bool:
    """Whether NumPy would give a scalar, which unlike a 0-d view does not follow its base."""
    base = specs[0]
    if result.shape != () or type(base) is not Spec or None in base.shape:
        return False
    stand_in = np.broadcast_to(np.zeros((), base.dtype), base.shape)  # type: ignore[arg-type]
    return isinstance(op.bind(np, attrs)(stand_in, *specs[1:]), np.generic)
