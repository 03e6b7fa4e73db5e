import numpy as np
import pytest

import actorflow as af
from actorflow import errors
from tests.graph.building import cond, counting_loop, import_text, node, op, out, same, scalar, traced


def test_only_the_branch_taken_runs(graph, runs):
    x, a, b = (
        graph.placeholder(af.float32, ()),
        graph.placeholder(af.bool, ()),
        graph.placeholder(af.bool, ()),
    )
    made = {}

    def inner(x):
        flag = op(graph, "Switch", b, a).output(1)
        return cond(graph, flag, x, lambda x: made.setdefault("exp", af.exp(x)), lambda x: af.stack([x, x]))

    y = cond(graph, a, x, inner, lambda x: x - 1)
    for first, second, expected in ((True, True, 1), (True, False, [0, 0]), (False, True, -1)):
        (result, index), ran = traced(runs, y.op, {x: 0, a: first, b: second})
        same(result, expected, np.float32)
        same(index, first, np.int32)
        assert (made["exp"].op.name in [name for names in ran.values() for name in names]) == (
            first and second
        )


def test_unstructured_merges_and_dead_fetches(graph, runs):
    a, b = graph.placeholder(af.bool), graph.placeholder(af.bool)
    y = out(graph, "Merge", [op(graph, "Switch", 1, a).output(1), op(graph, "Switch", 2, b).output(1)]) * 10
    assert [runs.run(y, {a: first, b: not first}) for first in (True, False)] == [10, 20]
    for fetch, feeds in ((y, {a: False, b: False}), (op(graph, "Switch", 1, True).output(0), {})):
        with pytest.raises(errors.InvalidArgumentError, match="not taken"):
            runs.run(fetch, feeds)
    with pytest.raises(errors.InvalidArgumentError, match="one boolean"):
        runs.run(y, {a: [True, True], b: True})


def test_a_mistake_on_a_branch_matters_only_if_it_is_taken(graph, runs):
    x, flag = graph.placeholder(af.float32), graph.placeholder(af.bool, ())
    y = cond(graph, flag, x, lambda x: x @ x, lambda x: x) + 1
    same(runs.run(y, {x: [[1, 2]], flag: False}), [[2, 3]], np.float32)
    with pytest.raises(errors.InvalidArgumentError, match="matmul"):
        runs.run(y, {x: [[1, 2]], flag: True})


def test_checks_behind_control_edges_run(graph, runs):
    x = graph.placeholder(af.float32, ())
    checked = out(graph, "Identity", out(graph, "CheckNumerics", x, message="bad x"))
    y = out(graph, "Identity", 1, after=[checked, op(graph, "Assert", x != 3, [x])])
    assert runs.run(y, {x: 1}) == 1
    for value, text in ((np.nan, "bad x"), (3, "Assert")):
        with pytest.raises(errors.InvalidArgumentError, match=text):
            runs.run(y, {x: value})


@pytest.mark.parametrize("limit", [0, 1, 5])
def test_a_loop_computes_its_invariants_once_if_at_all(graph, runs, limit):
    name = import_text(graph, counting_loop())
    total, ran = traced(runs, name("total"), {name("limit"): limit, name("scale"): 3})
    ran = [name for names in ran.values() for name in names]
    assert total == 9 * limit
    assert (ran.count(name("square")), ran.count(name("sum/add"))) == (min(limit, 1), limit)


def test_what_is_inside_a_loop_stays_there(graph, runs):
    name = import_text(graph, counting_loop() + node("leak", "AddV2", "total", "i"))
    feeds = {name("limit"): 2, name("scale"): 3}
    for fetch, more in (("i", {}), ("leak", {}), ("total", {name("square"): 1})):
        with pytest.raises(errors.InvalidArgumentError, match="loop"):
            runs.run(name(fetch), feeds | more)


def test_tensor_arrays_keep_tensorflows_rules(graph, runs):
    handle, empty = op(graph, "TensorArrayV3", 2, dtype=af.int32, element_shape=(2,)).outputs
    flow = out(graph, "TensorArrayWriteV3", handle, 1, (3, 4), empty)
    stacked = out(graph, "TensorArrayGatherV3", handle, (0, 1), flow, dtype=af.int32)
    for _ in range(2):
        same(runs.run(stacked), [[0, 0], [3, 4]], np.int32)
    for fetch, text in (
        (out(graph, "TensorArrayWriteV3", handle, 1, (3, 4), flow), "written already"),
        (out(graph, "TensorArrayWriteV3", handle, 2, (3, 4), flow), "outside"),
        ([stacked, out(graph, "TensorArrayReadV3", handle, 1, flow, dtype=af.int32)], "cleared"),
    ):
        with pytest.raises(errors.InvalidArgumentError, match=text):
            runs.run(fetch)


def test_a_tensor_list_is_a_value(graph, runs):
    first = out(graph, "TensorListFromTensor", (1, 2), -1)
    changed = out(graph, "TensorListSetItem", first, 0, 7)
    longer = out(graph, "TensorListPushBack", changed, 8)
    shorter, last = op(graph, "TensorListPopBack", first, -1, element_dtype=af.int32).outputs
    lists = (longer, shorter, changed, first)
    stacks = runs.run([out(graph, "TensorListStack", each, -1, element_dtype=af.int32) for each in lists])
    assert [stack.tolist() for stack in stacks] == [[7, 2, 8], [1], [7, 2], [1, 2]]
    assert runs.run(last) == 2
    with pytest.raises(errors.UnimplementedError, match="variant"):
        runs.run(first)
    with pytest.raises(errors.ResourceExhaustedError, match="limit"):
        runs.run(op(graph, "TensorListLength", out(graph, "TensorListResize", first, 2**31 - 1)))


def test_handles_and_arrays_are_not_mixed_up(graph, runs):
    made = scalar("n", 1) + node("array", "TensorArrayV3", "n", T=None, dtype="type: DT_INT32")
    for wrong in (
        node("y", "Neg", "array"),
        node("y", "TensorArraySizeV3", "n", "array:1", T=None),
        node("y", "TensorArrayWriteV3", "array", "array", "n", "array:1"),
        node("y", "Merge", "n", "next", N="i: 2") + node("next", "NextIteration", "y"),
    ):
        with pytest.raises(errors.InvalidArgumentError, match=r"handle|Enter"):
            runs.run(import_text(graph, made + wrong)("y"))
