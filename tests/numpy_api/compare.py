"""Compares what a call gives for tensors with what it gives for ndarrays."""

import inspect

import numpy as np

import actorflow as af


def source_of(call):
    return inspect.getsourcelines(call)[0][0].partition(":")[2].strip(" ,\n")


def assert_same(got, wanted):
    """Arrays must have become tensors, and everything around them must be unchanged."""
    if isinstance(wanted, tuple | list):
        assert isinstance(got, tuple if isinstance(wanted, tuple) else list)
        assert getattr(got, "_fields", None) == getattr(wanted, "_fields", None)
        for ours, theirs in zip(got, wanted, strict=True):
            assert_same(ours, theirs)
    elif isinstance(wanted, np.ndarray | np.generic) or isinstance(got, af.Tensor):
        assert isinstance(got, af.Tensor)
        wanted = np.asarray(wanted)
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
        np.testing.assert_allclose(np.asarray(got), wanted, rtol=1e-5, atol=1e-6, strict=True)
    else:
        assert type(got) is type(wanted)
        assert got == wanted
