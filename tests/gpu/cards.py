"""The kinds of GPU that a test can have."""

import contextlib
from pathlib import Path

import pytest

from actorflow._eager import gpus, roster

GPU_KINDS = ("simulated", "gpu")
SIMULATED_BACKEND = "tests.gpu.backend"
GPU_ROUNDING = {"e": 4e-3, "f": 2e-5, "F": 2e-5, "d": 1e-12, "D": 1e-12}
"""A GPU adds in another order than NumPy, and has its own functions like `exp`."""
SIMULATION = f"""
import sys
sys.path[:0] = {[str(Path(__file__).parent / "standin"), str(Path(__file__).parents[2])]!r}
from actorflow._eager import gpus, roster
gpus.card_count, roster.BACKENDS["GPU"] = lambda: 2, {SIMULATED_BACKEND!r}
"""
"""Python that gives the process which runs it two simulated cards, and the stand-in as its `cupy`."""


@contextlib.contextmanager
def machine_with(kind, cards=2):
    """Sessions made in this block find simulated cards, or real ones, without which the test is skipped."""
    with pytest.MonkeyPatch.context() as patch:
        if kind == "simulated":
            patch.setattr(gpus, "card_count", lambda: cards)
            patch.setattr(gpus, "has_cupy", lambda: True)
            patch.setitem(roster.BACKENDS, "GPU", SIMULATED_BACKEND)
            patch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        elif kind == "gpu" and (reason := gpus.obstacle()):
            pytest.skip(f"needs a GPU, but {reason}")
        yield
