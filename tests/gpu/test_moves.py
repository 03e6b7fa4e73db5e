"""Arrays that move between GPUs, for a client that has a CUDA context of its own."""

import contextlib

import pytest

from actorflow._eager import gpus
from tests.cluster.workers import ROOT
from tests.gpu.cards import GPU_KINDS, SIMULATION, machine_with
from tests.hazards.kinds import EVERY, serving
from tests.helpers import SOAK_SECONDS, run_script

# It has a process to itself, since a context cannot be given up, and would hold memory on the card.
PROGRAM = """
import sys, cupy, numpy as np
own = cupy.arange(1000) * 2
assert cupy.asnumpy(own)[-1] == 1998

import actorflow as af
from tests.hazards.clients import Client
here, there, *arguments = sys.argv[1:]
client = Client(*arguments, devices=[here, there])

@af.kernel
def negated(x):
    assert type(x).__module__.startswith("cupy")
    return -x

def move(x, part):
    neighbours = [x + step for step in range(3)]  # CuPy cuts small arrays from one allocation
    return negated.on(there)(neighbours[1][part].to_device(there)).to_device(here) + neighbours[2][part]

for size in (8, 100_000):
    array = np.arange(size)
    for part in (slice(None), slice(3, 7), slice(5, None), slice(5, None, 3)):
        moved = client.compute(lambda x: negated.on(there)((x * 2)[part].to_device(there)), array, int)
        assert moved.tolist() == (-2 * array[part]).tolist()
        assert client.compute(lambda x: move(x, part), array, int).tolist() == [1] * len(array[part])
print(len({device.pid for device in client.session.devices} - {None}), cupy.asnumpy(own + 1)[-1])
client.close()
"""


@pytest.mark.parametrize("name", EVERY if SOAK_SECONDS else ["eager-local-blocking", "graph-remote-trio"])
@pytest.mark.parametrize("card", GPU_KINDS)
def test_slices_move_between_gpus(card, name, tmp_path):
    kind, place, style = name.split("-")
    prelude = SIMULATION if card == "simulated" else ""
    with machine_with(card), contextlib.ExitStack() as stack:
        if place == "remote":  # two workers can share one card
            first, second = (stack.enter_context(serving(tmp_path, "gpu:0", prelude=prelude)) for _ in "12")
            devices = ["/task:0/device:GPU:0", "/task:1/device:GPU:0"]
            where = [f"{first.address},{second.address}", first.key]
        elif len(gpus.usable_cards()) < 2:
            pytest.skip("needs two GPUs")
        else:
            devices, where = ["gpu:0", "gpu:1"], []
        assert run_script(prelude + PROGRAM, *devices, kind, style, *where, cwd=ROOT) == "2 1999\n"
