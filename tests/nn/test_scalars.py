"""Python's ints as operands, of sizes that no dtype holds."""

import numpy as np
import pytest

import actorflow as af

HUGE = [2**63, 2**70]


@pytest.mark.parametrize("number", HUGE)
@pytest.mark.parametrize(
    "function", [af.nn.leaky_relu, af.nn.cross_entropy, lambda x, number: af.nn.layer_norm(x, number, number)]
)
def test_beside_floats_it_counts_as_a_float(session, function, number):
    x = session.asarray([-1.0, 2.0])
    np.testing.assert_array_equal(
        function(x, number).numpy(), function(x, float(number)).numpy(), strict=True
    )


@pytest.mark.parametrize("function", [af.nn.relu, af.nn.softmax, lambda x: af.nn.max_pool(x, 2)])
def test_alone_it_is_refused(session, function):
    with session.as_default(), pytest.raises(af.errors.InvalidArgumentError):
        function(2**70)
