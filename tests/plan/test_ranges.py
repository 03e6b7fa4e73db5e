import numpy as np
import pytest

import actorflow as af

IDENTITY = np.eye(2, dtype=np.float32)


@pytest.mark.parametrize(
    ("formula", "value"),
    [(lambda x: (x @ IDENTITY + 1e20) * 1e20, -1e20), (lambda x: x @ (IDENTITY * 1e-25) * 1e-25, 1e30)],
)
def test_a_scale_is_not_folded_past_the_range_of_its_dtype(formula, value):
    graph, feed = af.Graph(), np.full((1, 2), value, np.float32)
    x = graph.placeholder(af.float32, feed.shape)
    with af.Session(graph) as session:
        np.testing.assert_allclose(session.run(formula(x), {x: feed}), formula(feed), rtol=1e-5)
