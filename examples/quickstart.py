"""Run a neural layer on two device processes while the event loop goes on ticking."""

import numpy as np
import trio

import actorflow as af

rng = np.random.default_rng(0)
images, weights = rng.standard_normal((20_000, 784)), rng.standard_normal((784, 512)) / 28


async def tick(times):
    while True:
        times.append(trio.current_time())
        await trio.sleep(0.001)


async def main():
    ticks = []
    async with af.EagerSession(devices=["cpu:0", "cpu:1"]) as session, trio.open_nursery() as nursery:
        nursery.start_soon(tick, ticks)
        halves = []
        for device, half in zip(session.devices, np.split(images, 2), strict=True):
            x = await session.put(half, device=device)
            halves.append(af.tanh(x @ weights).sum(axis=1))  # returns at once, with its shape known
        scores = await af.concat(halves)  # a numpy.ndarray
        nursery.cancel_scope.cancel()

    np.testing.assert_allclose(scores, np.tanh(images @ weights).sum(axis=1), atol=1e-9)
    print(f"{len(scores)} scores match NumPy's. The loop ticked {len(ticks)} times meanwhile,")
    print(f"and never paused for more than {max(np.diff(ticks)) * 1000:.0f} ms.")


trio.run(main)
