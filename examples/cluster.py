"""Fits a linear model to data that is spread over a cluster's devices.

ACTORFLOW_KEY=cluster.pem python examples/cluster.py HOST:PORT [HOST:PORT ...]
"""

import sys

import numpy as np
import trio

import actorflow as af


async def main(addresses: list[str]) -> None:
    rng = np.random.default_rng(0)
    weights = rng.standard_normal(100)
    async with af.Cluster(addresses) as cluster, af.EagerSession(cluster=cluster) as session:
        gram, moments = af.zeros((100, 100)), af.zeros(100)
        for device in session.devices:
            features = rng.standard_normal((20_000, 100))
            x = await session.put(features, device=device)
            y = await session.put(features @ weights, device=device)
            # Each device reduces its own shard. The small results go straight to the first one.
            gram, moments = gram + x.T @ x, moments + x.T @ y
            print(f"20000 rows on {device}")
        fitted = await af.linalg.solve(gram, moments)
    np.testing.assert_allclose(fitted, weights, atol=1e-8)
    print(f"{len(fitted)} weights match")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    trio.run(main, sys.argv[1:])
