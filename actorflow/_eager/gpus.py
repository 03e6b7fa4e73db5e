"""Finds this machine's GPUs. It asks NVML, so the client neither imports CuPy nor initialises CUDA."""

from __future__ import annotations

import ctypes
import functools
import importlib.util
import os

_INSTALL = "install it with `pip install '.[gpu]'` in actorflow's checkout"


def has_cupy() -> bool:
    return importlib.util.find_spec("cupy") is not None


@functools.cache
def card_count() -> int:
    """The cards that NVIDIA's driver shows this process, or 0 without a driver."""
    try:
        nvml = ctypes.CDLL("libnvidia-ml.so.1")
    except OSError:
        return 0
    count = ctypes.c_uint(0)
    if nvml.nvmlInit_v2() == 0:
        nvml.nvmlDeviceGetCount_v2(ctypes.byref(count))
        nvml.nvmlShutdown()
    return count.value


def visible_cards() -> list[str]:
    """For each visible card, the value of `CUDA_VISIBLE_DEVICES` that shows it alone.

    As in CUDA, the list ends before the first entry that names no card, and a repeat empties it.
    """
    count = card_count()
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    if listed is None or not count:
        return [str(index) for index in range(count)]
    cards = []
    for entry in map(str.strip, listed.split(",")):
        if entry.isdecimal() and int(entry) < count:
            cards.append(str(int(entry)))
        elif entry.startswith(("GPU-", "MIG-")):
            cards.append(entry)
        else:
            break
    return cards if len(set(cards)) == len(cards) else []


def usable_cards() -> list[str]:
    cards = visible_cards()
    return cards if cards and has_cupy() else []


def obstacle() -> str | None:
    """Why no GPU can be used, with the remedy, or None if one can."""
    reasons = []
    if not card_count():
        reasons.append("this machine has no NVIDIA card with a working driver (see `nvidia-smi`)")
    elif not visible_cards():
        reasons.append(f"CUDA_VISIBLE_DEVICES={os.environ['CUDA_VISIBLE_DEVICES']!r} hides every card")
    if not has_cupy():
        reasons.append(f"CuPy is missing: {_INSTALL}")
    return ", and ".join(reasons) or None
