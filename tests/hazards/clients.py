"""One way to compute with either kind of session, here or on a worker, blocking or awaited."""

import asyncio
import contextlib
import os
import time

import trio

import actorflow as af


def in_style(style, blocking, awaited):
    """What `blocking` returns, or what `awaited` gives in a new event loop."""
    if style == "blocking":
        return blocking()

    async def main():
        return await awaited()

    return trio.run(main) if style == "trio" else asyncio.run(main())


class Client:
    """`kind` is "eager" or "graph", and `style` is "blocking", "trio" or "asyncio"."""

    def __init__(self, kind, style, addresses=None, key=None, timeout=60, **options):
        self.style = style
        if addresses:
            options["cluster"] = af.Cluster(addresses.split(","), key=key, timeout=timeout)
        self._first = options.setdefault("devices", ["cpu:0", "cpu:1"])[0]
        self.graph = af.Graph() if kind == "graph" else None
        self.session = af.EagerSession(**options) if kind == "eager" else af.Session(self.graph, **options)

    def prepare(self, function, dtype=float):
        """`function` of one tensor on the first device, as a function of an array, with a `.run_async`."""
        if self.graph is None:
            return _EagerCall(self.session, function)
        with self.graph.device(self._first):
            x = self.graph.asarray(self.graph.placeholder(dtype), device=self._first)
        return self.session.make_callable(function(x), [x.op.inputs[0]])

    def call(self, prepared, array):
        return self.either(lambda: prepared(array), lambda: prepared.run_async(array))

    def compute(self, function, array, dtype=float):
        return self.call(self.prepare(function, dtype), array)

    def keep(self, array, device="cpu:0"):
        """A tensor with the values of `array`, to stay on `device`. In a graph it is a variable."""
        if self.graph is None:
            return self.either(
                lambda: self.session.asarray(array, device=device),
                lambda: self.session.put(array, device=device),
            )
        with self.graph.device(device):
            return self.graph.variable(array)

    def read(self, tensors):
        """The arrays of a list of tensors."""
        if self.graph is not None:
            return self.either(lambda: self.session.run(tensors), lambda: self.session.run_async(tensors))

        async def awaited():
            return [await tensor for tensor in tensors]

        return self.either(lambda: [tensor.numpy() for tensor in tensors], awaited)

    def either(self, blocking, awaited):
        return in_style(self.style, blocking, awaited)

    def close(self):
        self.either(self.session.close, self.session.aclose)


class _EagerCall:
    def __init__(self, session, function):
        self._session, self._function = session, function

    def __call__(self, array):
        return self._function(self._session.asarray(array)).numpy()

    async def run_async(self, array):
        result = self._function(await self._session.put(array))
        with contextlib.ExitStack() as unless_read:
            unless_read.callback(result.cancel)
            return await result


def asynchronous_client(kind, *rest):
    """One whose eager ops never wait. A graph has no such mode."""
    return Client(kind, *rest, **({"asynchronous": True} if kind == "eager" else {}))


def held(gate):
    """A kernel that returns its input when `gate` opens."""
    entered, opened = str(gate.folder / "gate"), str(gate.folder / "open")

    def hold(x):
        open(entered, "w").close()
        while not os.path.exists(opened):
            time.sleep(0.002)
        return x

    return af.kernel(hold)


def elsewhere(x):
    """`x + 1`, computed on cpu:1."""
    return af.kernel(lambda x: x + 1).on("cpu:1")(x)
