"""Exceptions as messages."""

from __future__ import annotations

import contextlib
import io
import os
import pickle
from types import FrameType
from typing import Any, NamedTuple

from actorflow.errors import CancelledError, UnknownError


class Failure(NamedTuple):
    """Why a value has no result. Every value that depends on it fails with the same one."""

    key: bytes
    device: str
    op: str
    summary: str
    traceback: str
    pickled: bytes
    reportable: bool
    """Whether it is worth logging if nobody reads it. A cancellation is not."""

    def exception(self) -> Exception:
        """A new exception each time, so that readers do not share a traceback."""
        error: object = None
        with contextlib.suppress(Exception):  # its class may exist only on the device
            error = load_from_device(self.pickled)
        if not isinstance(error, Exception):
            error = UnknownError(f"{self.op} raised {self.summary}")
        if self.op:
            error.add_note(f"Raised by {self.op} on {self.device}.\n{self.traceback}".rstrip())
        return error


class _DeviceReader(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        if name != "_class_setstate":
            return found

        def add_state(kind: type, state: tuple[dict[str, Any], Any]) -> Any:
            missing = {key: value for key, value in state[0].items() if key not in vars(kind)}
            return found(kind, (missing, state[1]))

        return add_state


def load_from_device(pickled: bytes) -> Any:
    """`pickle.loads`, except that cloudpickle may not overwrite a class of ours with the device's copy."""
    return _DeviceReader(io.BytesIO(pickled)).load()


def notice(error: Exception, device: str) -> tuple[Any, ...]:
    """The failure for something that happened to a value, rather than in its op."""
    return tuple(Failure(os.urandom(8), device, "", str(error), "", pickle.dumps(error), False))


def cancellation(device: str) -> tuple[Any, ...]:
    return notice(CancelledError(f"this op on {device}, or one that it needs, was cancelled"), device)


def capture(error: BaseException, device: str, op: str) -> tuple[Any, ...]:
    """The failure for an op that raised `error`."""
    import traceback

    summary = "".join(traceback.format_exception_only(error)).strip()
    frames = error.__traceback__
    while frames is not None and _is_ours(frames.tb_frame):  # how the actor got to the kernel is no help
        frames = frames.tb_next
    trace = "".join(traceback.format_exception(type(error), error, frames)) if frames else ""
    return tuple(Failure(os.urandom(8), device, op, summary, trace, _pickle(error), True))


def _is_ours(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__package__")).partition(".")[0] in ("actorflow", "actorflow_workers")


def _pickle(error: BaseException) -> bytes:
    import cloudpickle

    def travels(value: object) -> bool:
        with contextlib.suppress(BaseException):
            pickle.loads(cloudpickle.dumps(value))
            return True
        return False

    with contextlib.suppress(BaseException):
        pickled: bytes = cloudpickle.dumps(error)
        if str(pickle.loads(pickled)) == str(error):
            return pickled
    # Its constructor takes other arguments than `args`, or it holds something like a lock.
    with contextlib.suppress(BaseException):
        args = error.args if travels(error.args) else (str(error),)
        attributes = {name: value for name, value in vars(error).items() if travels(value)}
        pickled = cloudpickle.dumps(_Assembly(type(error), args, attributes))
        str(pickle.loads(pickled))
        return pickled
    return b""


class _Assembly(NamedTuple):
    """Unpickles as an exception that was put together without its `__init__`."""

    kind: type[BaseException]
    args: tuple[Any, ...]
    attributes: dict[str, Any]

    def __reduce__(self) -> tuple[Any, ...]:
        return _assemble, tuple(self)


def _assemble(kind: type[BaseException], args: tuple[Any, ...], attributes: dict[str, Any]) -> BaseException:
    error = kind.__new__(kind)
    error.args = args
    vars(error).update(attributes)
    return error
