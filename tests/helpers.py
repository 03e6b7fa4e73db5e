"""Small tools for tests that use real processes."""

import os
import subprocess
import sys
import textwrap
import time

import numpy as np
import psutil
import pytest

import actorflow as af

MIB = 1 << 20
SIZES = [16, 8192, 8193, 300_000, 2_200_000]
"""Counts of float32 on both sides of each threshold: inline, shared, fused and mapped."""

SOAK_SECONDS = float(os.environ.get("ACTORFLOW_SOAK", 0))
"""Set by `make soak`, under which tests take their long forms."""
soak_only = pytest.mark.skipif(
    not SOAK_SECONDS, reason="needs minutes, gigabytes or a quiet machine: make soak"
)


def eventually(condition, seconds=10):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.005)


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def arena_bytes():
    """The memory behind the arenas that this process has open."""
    total = 0
    for name in os.listdir("/proc/self/fd"):
        path = f"/proc/self/fd/{name}"
        if os.path.exists(path) and "memfd:actorflow" in os.readlink(path):
            total += os.stat(path).st_blocks * 512
    return total


def start_script(source, *args, prefix=(), **options):
    command = [*prefix, sys.executable, "-W", "error", "-c", textwrap.dedent(source), *map(str, args)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


def first_line(process):
    """What a started script prints first. If it ends without a word, the test fails with its error."""
    return process.stdout.readline() or pytest.fail(f"status {process.wait()}: {process.stderr.read()}")


def run_script(source, *args, seconds=100, **options):
    """The output of a program that must succeed and say nothing on stderr."""
    with start_script(source, *args, **options) as process:
        try:
            output, errors = process.communicate(timeout=seconds)
        finally:
            process.kill()
    assert (process.returncode, errors) == (0, ""), errors
    return output


class Gate:
    """Holds a device in a Python kernel until it is opened, and tells which kernels have run."""

    def __init__(self, folder):
        self.folder = folder

    def hold(self, device, name="gate", value=1.0):
        entered, opened = str(self.folder / name), str(self.folder / "open")

        def held():
            open(entered, "w").close()
            while not os.path.exists(opened):
                time.sleep(0.002)
            return np.full(4, value)

        return af.kernel(held, shape=4, dtype=float).on(device)()

    def mark(self, name, x):
        path = str(self.folder / name)
        return af.kernel(lambda x: open(path, "w").close() or x, shape=x.shape, dtype=x.dtype)(x)

    def has_run(self, name="gate"):
        return (self.folder / name).exists()

    def open(self):
        (self.folder / "open").touch()
