"""One exception for each TensorFlow status code. Each is also the built-in that fits it."""

from __future__ import annotations

from typing import ClassVar

__all__ = [
    "AbortedError",
    "ActorflowError",
    "AlreadyExistsError",
    "CancelledError",
    "DataLossError",
    "DeadlineExceededError",
    "FailedPreconditionError",
    "InternalError",
    "InvalidArgumentError",
    "NotFoundError",
    "OutOfRangeError",
    "PermissionDeniedError",
    "ResourceExhaustedError",
    "UnauthenticatedError",
    "UnavailableError",
    "UnimplementedError",
    "UnknownError",
]


class ActorflowError(Exception):
    """The base of all our errors. `code` is TensorFlow's status code."""

    code: ClassVar[int] = 2


class CancelledError(ActorflowError, RuntimeError):
    """The work was cancelled. Unlike asyncio's error of this name, it cancels no task."""

    code = 1


class UnknownError(ActorflowError, RuntimeError):
    """A kernel raised something that cannot be rebuilt in this process."""

    code = 2


class InvalidArgumentError(ActorflowError, ValueError):
    """A shape, dtype, index, device or option is wrong."""

    code = 3


class DeadlineExceededError(ActorflowError, TimeoutError):
    """A timeout passed."""

    code = 4


class NotFoundError(ActorflowError, LookupError, ValueError):
    """No node, op type or file has that name."""

    code = 5


class AlreadyExistsError(ActorflowError, FileExistsError):
    """Something that would be created is there already."""

    code = 6


class PermissionDeniedError(ActorflowError, PermissionError):
    """The caller may not do this."""

    code = 7


class ResourceExhaustedError(ActorflowError, MemoryError):
    """A device is out of memory, or input is past a stated limit."""

    code = 8


class FailedPreconditionError(ActorflowError, RuntimeError):
    """The object is in the wrong state for this call: closed, for one."""

    code = 9


class AbortedError(ActorflowError, RuntimeError):
    """The work was given up because of a conflict."""

    code = 10


class OutOfRangeError(ActorflowError, IndexError):
    """Something was read past its end."""

    code = 11


class UnimplementedError(ActorflowError, NotImplementedError):
    """The op or option is not supported."""

    code = 12


class InternalError(ActorflowError, RuntimeError):
    """One of actorflow's own invariants is broken."""

    code = 13


class UnavailableError(ActorflowError, ConnectionError):
    """A device was lost, and with it the tensors that it held."""

    code = 14


class DataLossError(ActorflowError, OSError):
    """Stored data is damaged."""

    code = 15


class UnauthenticatedError(ActorflowError, PermissionError):
    """A peer did not prove that it holds the key."""

    code = 16
