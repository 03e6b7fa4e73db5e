"""Threads and tasks run random programs while devices are harmed.

Usage: python -m tests.soak.chaos SECONDS SEED. It prints its counts as JSON, or fails.
"""

import asyncio
import contextlib
import ctypes
import faulthandler
import functools
import gc
import itertools
import json
import logging
import os
import resource
import signal
import sys
import tempfile
import threading
import time
import traceback
from collections import Counter
from pathlib import Path
from random import Random

import numpy as np
import psutil
import trio

import actorflow as af
from actorflow import errors
from actorflow._cluster.credential import Credential
from tests.cluster.workers import Worker
from tests.helpers import MIB, eventually
from tests.soak import programs

MEMORY_LIMIT = 64 * MIB
HANG_SECONDS = 90
EXPECTED = (
    errors.AbortedError,
    errors.CancelledError,
    errors.DeadlineExceededError,
    errors.ResourceExhaustedError,
    errors.UnavailableError,
)


def abort(reason):
    print(reason, file=sys.stderr)
    faulthandler.dump_traceback()
    for child in psutil.Process().children():
        child.kill()
    os._exit(1)


class Blocking:
    """Stands in for an event loop: the same coroutine, which then never yields."""

    @staticmethod
    def run(clients):
        with contextlib.suppress(StopIteration):
            clients[0](Blocking).send(None)

    @staticmethod
    async def call(blocking, awaited, patience):
        return blocking()


class Trio:
    @staticmethod
    def run(clients):
        async def main():
            async with trio.open_nursery() as nursery:
                for client in clients:
                    nursery.start_soon(client, Trio)

        trio.run(main)

    @staticmethod
    async def call(blocking, awaited, patience):
        await trio.lowlevel.checkpoint()
        with trio.move_on_after(patience):
            return await awaited()
        raise errors.CancelledError


class Asyncio:
    @staticmethod
    def run(clients):
        async def main():
            await asyncio.gather(*(client(Asyncio) for client in clients))

        asyncio.run(main())

    @staticmethod
    async def call(blocking, awaited, patience):
        await asyncio.sleep(0)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(patience):
                return await awaited()
        raise errors.CancelledError


class Soak:
    def __init__(self, cluster, seed):
        self.random, self.counts, self.heard = Random(seed), Counter(), {}
        self._counting = threading.Lock()
        limits = {"memory_limit": MEMORY_LIMIT, "queue_limit": (200, 16 * MIB)}
        self.eager = [
            af.EagerSession(devices=["cpu:0", "cpu:1", "cpu:2"], **limits),
            af.EagerSession(cluster=cluster, asynchronous=True, **limits),
        ]
        self.model = programs.Model(devices=["cpu:0", "cpu:1"], memory_limit=MEMORY_LIMIT)
        self.sessions = [*self.eager, self.model.session]
        self.is_over = False

    def count(self, name):
        with self._counting:
            self.counts[name] += 1

    # Programs

    async def client(self, seed, style):
        random = Random(seed)
        while not self.is_over:
            self.heard[seed] = time.monotonic()
            try:
                await (self.run_graph if random.random() < 0.3 else self.run_eager)(random, style)
            except EXPECTED as error:
                self.count(type(error).__name__)
            except BaseException:
                abort(traceback.format_exc())
        del self.heard[seed]

    async def run_eager(self, random, style):
        results = programs.eager(random.choice([self.eager[0], *self.eager]), random)
        if random.random() < 0.1 and random.choice(results)[0].cancel():
            self.count("ops cancelled")
        for tensor, array in results:
            timeout = random.choice([None] * 9 + [0.001])
            calls = (functools.partial(read, timeout) for read in (tensor.numpy, tensor.numpy_async))
            try:
                result = await style.call(*calls, self.patience(random))
            except EXPECTED as error:
                self.count(type(error).__name__)
            else:
                assert array is not None and np.array_equal(result, array), (result, array)
                self.count("right")

    async def run_graph(self, random, style):
        (arguments, check), session = self.model.draw(random), self.model.session
        calls = (functools.partial(run, *arguments) for run in (session.run, session.run_async))
        assert check(await style.call(*calls, self.patience(random)))
        self.count("right")

    @staticmethod
    def patience(random):
        return random.uniform(0, 0.003) if random.random() < 0.1 else 2 * HANG_SECONDS

    # Faults

    def kill(self, device, actor):
        actor.kill()

    def crash(self, device, actor):
        af.kernel(lambda: os.kill(os.getpid(), signal.SIGSEGV)).on(device)().numpy()

    def restart(self, device, actor):
        device.restart()

    def stop(self, device, actor):
        actor.suspend()
        time.sleep(self.random.uniform(0.01, 0.3))
        actor.resume() if self.random.random() < 0.8 else actor.kill()

    def fill(self, device, actor):
        ballast = []
        with contextlib.suppress(errors.ResourceExhaustedError):
            for _ in range(MEMORY_LIMIT // (4 * MIB)):
                ballast.append(af.zeros(4 * MIB, dtype=af.uint8, device=device))
        time.sleep(0.1)

    def starve(self, device, actor):
        """The system itself refuses the actor more memory, wherever it next asks."""
        soft, hard = actor.rlimit(resource.RLIMIT_DATA)
        actor.rlimit(resource.RLIMIT_DATA, (MIB, hard))
        time.sleep(0.1)
        actor.rlimit(resource.RLIMIT_DATA, (soft, hard))

    def harm(self, seed):
        random, faults = Random(seed), [self.kill, self.crash, self.restart]
        faults += [self.stop, self.fill, self.starve] * 2
        while not self.is_over:
            self.heard[seed] = time.monotonic()
            time.sleep(random.uniform(0, 0.5))
            device, fault = random.choice(random.choice(self.sessions).devices), random.choice(faults)
            with contextlib.suppress(psutil.NoSuchProcess, *EXPECTED):
                for actor in psutil.Process().children(recursive=True):
                    if actor.pid == device.pid:
                        self.count(f"fault: {fault.__name__}")
                        fault(device, actor)
        del self.heard[seed]

    # The whole

    def storm(self, seconds):
        seeds = itertools.count(self.random.randrange(1 << 60))
        threads = [threading.Thread(target=self.harm, args=(next(seeds),))]
        for style, tasks in ((Blocking, 1), (Blocking, 1), (Trio, 3), (Asyncio, 3)):
            clients = [functools.partial(self.client, next(seeds)) for _ in range(tasks)]
            threads.append(threading.Thread(target=style.run, args=(clients,)))
        self.is_over, end = False, time.monotonic() + seconds
        for thread in threads:
            thread.start()
        while any(thread.is_alive() for thread in threads):
            time.sleep(0.1)
            self.is_over = time.monotonic() > end
            if time.monotonic() - min(self.heard.copy().values(), default=end) > HANG_SECONDS:
                abort("a program hangs")

    def at_rest(self):
        """Check that every device works and holds nothing. Gives the client's objects and bytes."""
        for session in self.eager:
            for device in session.devices:
                with contextlib.suppress(errors.UnavailableError):  # the last death may not be known yet
                    af.ones(1, device=device).numpy()
                assert af.ones(1, device=device).numpy() == 1
        gc.collect()
        for session in self.eager:
            session.wait()
            statistics = session.statistics()
            assert statistics.live_tensors == statistics.live_bytes == statistics.queued_ops == 0, statistics
        eventually(lambda: not self.model.session.statistics().queued_ops, 30)
        assert self.model.session.statistics().live_bytes < MIB  # the weights, once on each device
        ctypes.CDLL(None).malloc_trim(0)
        memory = psutil.Process().memory_info()
        return np.array([len(gc.get_objects()), allocated_bytes(), memory.rss - memory.shared])


def allocated_bytes():
    """What malloc has handed out. Resident memory also counts what it keeps in reserve for each thread."""
    mallinfo = ctypes.CDLL(None).mallinfo2
    mallinfo.restype = type("Info", (ctypes.Structure,), {"_fields_": [("counts", ctypes.c_size_t * 10)]})
    *_, mapped, _, _, in_use, _, _ = mallinfo().counts
    return mapped + in_use


def holdings():
    process = psutil.Process()
    return process.num_fds(), len(process.children(recursive=True))


def main(seconds, seed):
    logging.getLogger("actorflow").disabled = True
    threading.excepthook = lambda hook: abort("".join(traceback.format_exception(hook.exc_value)))
    sys.unraisablehook = threading.excepthook
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with tempfile.TemporaryDirectory() as folder:
        key = Path(folder, "cluster.pem")
        Credential.generate().save(key)
        with Worker(key.parent, key, "--devices", "cpu:0,cpu:1") as worker:
            before = holdings()
            soak = Soak(af.Cluster([worker.address], key=key, timeout=60), seed)
            for session in soak.sessions:
                session.start()
            soak.storm(seconds * 0.2)  # caches fill
            early = soak.at_rest()
            soak.storm(seconds * 0.8)
            names = ("more objects", "more bytes", "more resident")
            growth = dict(zip(names, (soak.at_rest() - early).tolist(), strict=True))
            counts = soak.counts | Counter()
            for session in soak.sessions:
                session.close()
            del soak, session
            eventually(lambda: gc.collect() is None or holdings() == before, 30)
    print(json.dumps(dict(sorted(counts.items())) | growth))


if __name__ == "__main__":
    main(float(sys.argv[1]), int(sys.argv[2]))
