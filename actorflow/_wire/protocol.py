"""The messages between a client and its actors. They hold only what `marshal` writes.

To an actor, a frame is `(urgent, ordered)`. Urgent messages take effect on arrival. Ordered ones join
the queue: a bare int frees that value, and anything else is `(step, id, *operands)`, which computes the
value `id`. Ids count up by one on each device, so one number says how far an actor has come.

From an actor, a frame is `(done, live_tensors, live_bytes, held_bytes, replies)`.
"""

from __future__ import annotations

from typing import Any, Final, NamedTuple, TypeAlias

from actorflow._ops.spec import AnySpec
from actorflow._ops.table import Attrs, Op

Message: TypeAlias = Any
Pool: TypeAlias = tuple[str, int]  # the name of an actor's thread pool, and its size

# Steps that every actor has. The client numbers those that it defines from 1 up.
UNLOAD: Final = 0  # id, number of a shipment: PUT for an array that comes over the network
PUT: Final = -1  # id, parcel
SEND: Final = -2  # id, source id, peer, id at the peer
RECEIVE: Final = -3  # id, peer, id of the SEND
EITHER: Final = -4  # id, preferred id, id to fall back on if that failed
SKIP: Final = -5  # id: marks the place of an op that left the queue early

# Ordered, but they compute no value.
FORGET: Final = -6  # step
SYNC: Final = -7  # ticket: answered once all that came before is done
TRACE: Final = -8  # ticket, on: answered with the spans so far
RETURN: Final = -9  # loan: the borrower has let go of that shared memory. Any side may send it

# Urgent.
START: Final = 1  # *Settings
DEFINE: Final = 2  # step, pickled Definition
FETCH: Final = 3  # ticket, id, one of the three below
CANCEL: Final = 4  # id
PROMOTE: Final = 5  # id, priority
CONNECT: Final = 6  # peers wait on the descriptor socket: each one's index, socket and arena
PEER_LOST: Final = 7  # peer, the last id here that may be waiting for it, failure
STOP: Final = 8
WITHDRAW: Final = 9  # ticket, id: if that fetch is still open, it is answered with nothing
MEET: Final = 20  # peer, ticket, whether to expect its call: CONNECT between machines
DIAL: Final = 21  # peer, ticket, host, port: its worker now expects that ticket

OUTCOME: Final = 0
SPEC: Final = 1
VALUE: Final = 2

# Replies.
ANSWER: Final = 1  # ticket, result
PARCEL: Final = 2  # ticket, a parcel or a list of them
REFUSAL: Final = 3  # ticket, failure
FAILED: Final = 4  # id, failure
FORGOTTEN: Final = 5  # id: a failed value was freed
FORWARDED: Final = 6  # peer, id at the peer, failure
PARKED: Final = 7  # id: `done` passes this op, though it is not finished
UNPARKED: Final = 8  # id
OUTPUT: Final = 9  # "stdout" or "stderr", text
WARNING: Final = 10  # pickled category, text, file name, line number
CUT_OFF: Final = 20  # peer, ticket, reason: the connection of that MEET broke

# From actor to actor, beside RETURN and CANCEL. A frame is a list of messages.
DELIVER: Final = 11  # id at the receiver, id of the SEND, parcel or None, failure or None


class Settings(NamedTuple):
    """What an actor is told first."""

    device: str
    backend: str
    threads: int
    memory_limit: int | None
    lost_through: int
    """Ids up to this one belonged to an earlier actor of the same device."""
    loss: Any
    """The failure that stands for those ids."""
    soft_placement: bool = False
    """Whether what the device lacks is computed on its host."""


class Definition(NamedTuple):
    """A step: an op with its attrs, for operands of certain specs."""

    op: Op
    attrs: Attrs
    operands: tuple[AnySpec | None, ...]
    """None marks an operand that is written out in the instruction. The others are ids."""
    result: AnySpec
    pool: Pool | None = None
    import_path: tuple[str, ...] = ()
    is_brief: bool = False
    """The op has no effects and takes microseconds, though it is foreign or its operands are large."""
