"""Transfers, kernels, resources, variables and views on a GPU."""

import numpy as np
import pytest

import actorflow as af
from actorflow.errors import InvalidArgumentError
from tests.gpu.cards import GPU_KINDS, machine_with
from tests.helpers import MIB
from tests.ops.harness import assert_same, strided


@pytest.mark.parametrize("shape", [(), (0, 3), (5, 3), (300, 70), (5 * MIB // 3 + 1, 3)])
@pytest.mark.parametrize("lay_out", [np.array, np.transpose, strided])
def test_arrays_come_back_as_they_went(device, shape, lay_out):
    x = lay_out(np.arange(np.prod(shape), dtype=np.int32).reshape(shape))
    tensor = af.asarray(x)
    assert_same(tensor, x)
    assert_same(af.flip(tensor), np.flip(x))
    assert_same(tensor.to_device("cpu:0").to_device(device), x)


@pytest.mark.parametrize("kind", GPU_KINDS)
def test_the_explicit_policy_keeps_gpus_apart(kind):
    with machine_with(kind), af.EagerSession(device_placement_policy="explicit") as session:
        if len(session.devices) < 3:
            pytest.skip("needs two GPUs")
        x = af.arange(4, device="gpu:0")
        with pytest.raises(InvalidArgumentError, match="gpu:1"):
            x + x.to_device("gpu:1")


def test_a_kernel_gets_cupy_arrays_and_cannot_harm_them(device):
    @af.kernel
    def scribble(x, large):
        assert type(x).__module__.startswith("cupy") and type(large) is np.ndarray
        x += float(large.sum())
        return x

    x = af.ones(3)
    assert scribble(x, np.ones(MIB)).tolist() == [MIB + 1] * 3 and x.tolist() == [1] * 3
    assert af.kernel(lambda x: np.arange(len(x)))(x).device == device


def test_a_resource_keeps_arrays_on_the_card(session, device):
    weights = session.resource(lambda x: {"w": x * 2}, af.arange(3))
    assert af.kernel(lambda weights, x: weights["w"] + x)(weights, af.arange(3)).tolist() == [0, 3, 6]


def test_a_variable_is_updated_on_the_card(device):
    total = af.Variable(af.zeros(MIB))
    before = total + 0
    for _ in range(3):
        total.assign_add(af.ones(MIB, device="cpu:0"))
    assert (total.device, float(total.mean()), float(before.max())) == (device, 3, 0)


def test_a_write_spares_what_was_read_from_a_view(device):
    x = af.arange(100_000)
    view = x[1:]
    x[1] = -1
    kept = view.copy()
    x[2] = -2
    assert (kept[:2].tolist(), view[:2].tolist()) == ([-1, 2], [-1, -2])
