"""Feeds damaged input to all that actorflow parses, under caps on memory and time.

Usage: python -m tests.soak.fuzzers TARGET COUNT. It prints how the inputs fared as JSON, with each
outcome that is neither success nor one of our errors under "faults".
"""

import contextlib
import json
import resource
import signal
import socket
import sys
import traceback
from collections import Counter
from random import Random

import numpy as np
import psutil

import actorflow as af
from actorflow._eager.naming import DeviceName
from actorflow._wire.channel import Channel, encode
from actorflow.errors import ActorflowError, InternalError
from tests.graph.building import cond, counting_loop, op, out

CPU_SECONDS_CAP = 10
NUMBERS = [0, 1, -1, 2, 3, -2, 65, 2**31 - 1, -(2**31), 2**40, 2**63 - 1]


def damaged(data, random):
    data = bytearray(data)
    for _ in range(random.randint(1, 3)):
        start = random.randrange(len(data) + 1)
        end, source = start + random.choice([0, 1, 1, 1, 4, 40]), random.randrange(len(data) + 1)
        patches = [b"", random.randbytes(end - start), data[source : source + end - start], b"\xff" * 4]
        data[start:end] = random.choice(patches)
    return bytes(data)


def device_name(random):
    words = ["/", "/", ":", ":", "job", "replica", "task", "device", "cpu", "GPU", "*", "0", "17", "9" * 5000]
    words += ["/job:a", "/task:1", "/device:CPU:0", "/cpu:0", "-1", "\0", "\n", "\u0663", "\ud800", " "]
    name = DeviceName.parse("".join(random.choices(words, k=random.randint(0, 5))))
    assert DeviceName.parse(str(name)) == name


def frames(random):
    """A damaged stream gives the frames before the damage unharmed, and raises nothing."""
    messages = [(n, [(2, n, ("d", (2, 3), random.randbytes(48))), n, 1.5, None]) for n in range(3)]
    first, *rest = map(encode, messages)
    left, right = socket.socketpair()
    with left, right:
        channel = Channel(right)
        left.sendall(first + damaged(b"".join(rest), random))
        channel.pull()
        left.close()
        channel.pull()
        assert channel.ended and channel.inbox[0] == messages[0]


def _graph_defs():
    graph = af.Graph()
    x = graph.placeholder(af.float32, (2, 4, 4, 3), "x")
    weights = np.ones((2, 2, 3, 2), np.float32)
    y = out(graph, "Conv2D", x, weights, strides=[1, 1, 1, 1], padding="SAME")
    y = out(graph, "MaxPool", y, ksize=[1, 2, 2, 1], strides=[1, 2, 2, 1], padding="VALID")
    parts = op(graph, "Split", 1, y.reshape(2, 8), num_split=2).outputs
    z = af.concat([af.tanh(parts[0]) @ parts[1].T, parts[1][:, ::2]], axis=1)
    z = out(graph, "Tile", out(graph, "Pad", z, ((0, 1), (1, 0))), (1, 2))
    graph.asarray(cond(graph, z.sum() > 0, z, af.exp, af.negative).argmax(axis=0), name="total")
    loop = af.Graph()
    loop.import_graph_def(counting_loop().encode())
    feeds = {"x": np.ones((2, 4, 4, 3))}, {"limit": 3, "scale": 2}
    return list(zip((graph.to_graph_def(), loop.to_graph_def()), feeds, strict=True))


def _places(message):
    """Each scalar in `message`, as a function that sets it and its present value."""
    for field, value in message.ListFields():
        items = list(value.values()) if hasattr(value, "values") else value
        if hasattr(value, "ListFields"):
            yield from _places(value)
        elif isinstance(value, str | bytes | int | float):
            yield (lambda new, name=field.name: setattr(message, name, new)), value
        else:
            for index, item in enumerate(items):
                if hasattr(item, "ListFields"):
                    yield from _places(item)
                else:
                    yield (lambda new, items=items, index=index: items.__setitem__(index, new)), item


def _altered(original, random):
    """A well-formed message with wrong contents, which gets past the parser."""
    message = af.GraphDef.FromString(original.SerializeToString())
    for _ in range(random.randint(1, 2)):
        node, roll = random.choice(message.node), random.random()
        if roll < 0.1 and node.attr:
            del node.attr[random.choice(sorted(node.attr))]
        elif roll < 0.2 and node.attr:
            other = random.choice([each for each in original.node if each.attr]).attr
            node.attr[random.choice(sorted(node.attr))].CopyFrom(other[random.choice(sorted(other))])
        elif roll < 0.3:
            node.input[: random.randint(0, 1)] = random.choice(original.node).input[:1]
        else:
            put, old = random.choice(sorted(_places(node), key=lambda place: repr(place[1])))
            other = random.choice(original.node)
            with contextlib.suppress(ValueError):  # protobuf itself refuses it
                if isinstance(old, str):
                    put(
                        other.op if old == node.op else random.choice([other.name, old + ":1", "^" + old, ""])
                    )
                elif isinstance(old, bytes):
                    put(random.choice([damaged(old, random), random.randbytes(len(old))]))
                else:
                    put(type(old)(random.choice([*NUMBERS, *range(24)])))
    return message


class GraphDefs:
    """What imports is also planned and run, on a device."""

    def __init__(self):
        self._originals = _graph_defs()
        self._graph, self._count = af.Graph(), 0
        self._session = af.Session(
            self._graph, af.ConfigProto(operation_timeout_in_ms=200), memory_limit=1 << 28
        )
        self._session.start()

    def __call__(self, random):
        (original, feeds), roll = random.choice(self._originals), random.random()
        if roll < 0.2:
            data = damaged(original.SerializeToString(deterministic=True), random)
        elif roll < 0.3:
            data = damaged(str(original).encode(), random)
        else:
            data = _altered(original, random)
        self._count += 1
        prefix, actor = f"copy{self._count}", self._session.devices[0].pid
        self._graph.import_graph_def(data, prefix)
        try:
            self._session.run(f"{prefix}/total", {f"{prefix}/{name}": x for name, x in feeds.items()})
        finally:
            assert self._session.devices[0].pid == actor, "the actor died"


def _too_slow(*_):
    raise SystemExit(f"an input took over {CPU_SECONDS_CAP} s")


def main(target, count):
    # A graph's cap is also its actor's. A damaged length in a frame makes marshal fill all that it can get.
    cap = psutil.Process().memory_info().data + ((2048 if target == "graph_def" else 16) << 20)
    resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
    signal.signal(signal.SIGPROF, _too_slow)
    attempt = GraphDefs() if target == "graph_def" else {"device_name": device_name, "frames": frames}[target]
    outcomes, faults = Counter(), {}
    for seed in range(count):
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS_CAP)
        try:
            attempt(Random(seed))
            outcomes["accepted"] += 1
        except BaseException as error:
            if isinstance(error, ActorflowError) and not isinstance(error, InternalError):
                outcomes[type(error).__name__] += 1
            else:
                frame = traceback.extract_tb(error.__traceback__)[-1]
                place = f"{type(error).__name__} at {frame.filename}:{frame.lineno}"
                faults.setdefault(place, f"seed {seed}: {error!s:.300}")
    signal.setitimer(signal.ITIMER_PROF, 0)
    print(json.dumps({"outcomes": outcomes, "faults": faults}))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
