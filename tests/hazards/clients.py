"""One way to compute with either kind of session, here or on a worker, blocking or awaited."""

import asyncio
import contextlib

import trio

import actorflow as af


class Client:
    """`kind` is "eager" or "graph", and `style` is "blocking", "trio" or "asyncio"."""

    def __init__(self, kind, style, address=None, key=None, **options):
        self.style = style
        if address:
            options["cluster"] = af.Cluster([address], key=key, timeout=60)
        else:
            options["devices"] = ["cpu:0", "cpu:1"]
        self.graph = af.Graph() if kind == "graph" else None
        self.session = af.EagerSession(**options) if kind == "eager" else af.Session(self.graph, **options)

    def prepare(self, function, dtype=float):
        """`function` of one tensor on cpu:0, as a function of an array, with a `.run_async` too."""
        if self.graph is None:
            return _EagerCall(self.session, function)
        with self.graph.device("cpu:0"):
            x = self.graph.asarray(self.graph.placeholder(dtype), device="cpu:0")
        return self.session.make_callable(function(x), [x.op.inputs[0]])

    def call(self, prepared, array):
        return self.either(lambda: prepared(array), lambda: prepared.run_async(array))

    def compute(self, function, array, dtype=float):
        return self.call(self.prepare(function, dtype), array)

    def either(self, blocking, awaited):
        if self.style == "blocking":
            return blocking()

        async def main():
            return await awaited()

        return trio.run(main) if self.style == "trio" else asyncio.run(main())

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


def elsewhere(x):
    """`x + 1`, computed on cpu:1."""
    return af.kernel(lambda x: x + 1).on("cpu:1")(x)
