"""What an actor holds: idle, after a million ops, during a fused formula, and once idle again."""

import os
import time
from pathlib import Path

import psutil

from benchmarks.arrays import formula

MB = 1e6


def shared_bytes(pid: int) -> int:
    """The memory behind the actor's arena, whichever process has touched it."""
    descriptors = Path(f"/proc/{pid}/fd").iterdir()
    return sum(path.stat().st_blocks * 512 for path in descriptors if "memfd:" in os.readlink(path))


def report() -> None:
    import actorflow as af

    def show(what: str, value: float, unit: str, limit: float) -> None:
        print(f"  {'met' if value < limit else 'MISSED'}: {what} {value:.1f} {unit}; target under {limit:g}")

    print("memory")
    with af.EagerSession(asynchronous=True, devices=["cpu:0"]) as session:
        x = af.zeros(16)
        x.numpy()
        pid = session.devices[0].pid or 0
        client, actor = psutil.Process(), psutil.Process(pid)
        time.sleep(0.5)
        show("an idle actor holds", actor.memory_info().rss / MB, "MB", 60)
        show("an idle actor uses", actor.cpu_percent(interval=3), "% of a core", 1)

        sizes = []
        for rounds in (100_000, 1_000_000):
            for _ in range(rounds):
                x = x + 1
            x.numpy()
            time.sleep(2.5)
            sizes.append([process.memory_info().rss / MB for process in (client, actor)])
        for who, before, after in zip(("client", "actor"), *sizes, strict=True):
            show(f"a million rounds of x = x + 1 grow the {who} by", after - before, "MB", 5)

        operands = [af.ones(16 << 20, dtype=af.float32) for _ in range(3)]
        formula(af, *operands).numpy()
        time.sleep(2.5)
        before = shared_bytes(pid)
        assert formula(af, *operands).numpy()[0] == 1
        show("the formula allocates", (shared_bytes(pid) - before) / (64 << 20), "times its output", 1.1)
        del operands
        time.sleep(3)
        show("once idle, the pool keeps", shared_bytes(pid) / MB, "MB", 1)
