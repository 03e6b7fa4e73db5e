import numpy as np
import pytest

import actorflow as af
from actorflow import errors
from tests.graph.building import out, same

DATA = np.arange(60, dtype=np.float32).reshape(3, 4, 5)


@pytest.mark.parametrize(
    ("begin", "end", "masks", "expected"),
    [
        ("i", "0", {"shrink_axis": 1}, lambda i: DATA[i]),
        ("0 i", "0 0", {"shrink_axis": 2, "begin": 1, "end": 1}, lambda i: DATA[:, i]),
        ("i 1 i", "0 3 0", {"shrink_axis": 5}, lambda i: DATA[i, 1:3, i]),
        ("0 0 i", "0 0 0", {"new_axis": 1, "ellipsis": 2, "shrink_axis": 4}, lambda i: DATA[None, ..., i]),
        ("1 0 i", "0 0 0", {"shrink_axis": 5, "begin": 2, "end": 2}, lambda i: DATA[1, :, i]),
    ],
)
def test_an_index_that_only_the_run_knows_leaves_the_shape_known(graph, runs, begin, end, masks, expected):
    x, i = graph.placeholder(af.float32, DATA.shape), graph.placeholder(af.int32, ())
    starts = out(graph, "Pack", [i if word == "i" else int(word) for word in begin.split()])
    stops = tuple(map(int, end.split()))
    attrs = {f"{name}_mask": mask for name, mask in masks.items()}
    y = out(graph, "StridedSlice", x, starts, stops, (1,) * len(stops), **attrs)
    for index in (0, 2, -1):
        same(runs.run(y, {x: DATA, i: index}), expected(index), np.float32)
    with pytest.raises(errors.InvalidArgumentError, match="out of bounds"):
        runs.run(y, {x: DATA, i: 9})
    (segment,) = max(runs._executor.plans._plans.values(), key=lambda plan: plan.last_used).segments
    assert segment.program.outputs[0].spec.shape == expected(0).shape


def test_a_range_that_only_the_run_knows_is_still_right(graph, runs):
    start = graph.placeholder(af.int32, (2,))
    y = out(graph, "StridedSlice", DATA, start, (0, 4), (1, 1), shrink_axis_mask=1)
    same(runs.run(y, {start: [2, 1]}), DATA[2, 1:], np.float32)
