import tracemalloc

import numpy as np
import pytest

import actorflow as af
from actorflow import errors
from tests.graph.building import counting_loop, import_text, node, same, scalar

FLOAT = {"T": None, "dtype": "type: DT_FLOAT"}


def function(name, *calls):
    """A function of one int that passes it through each of `calls` in turn, and adds 1."""
    last, body = "x", scalar("one", 1)
    for index, called in enumerate(calls):
        body += node(f"call{index}", called, last, T=None)
        last = f"call{index}:y:0"
    body += node("sum", "AddV2", last, "one:output:0")
    arguments = 'input_arg { name: "x" type: DT_INT32 } output_arg { name: "y" type: DT_INT32 }'
    body = body.replace("node {", "node_def {")
    result = 'ret { key: "y" value: "sum:z:0" }'
    return f'function {{ signature {{ name: "{name}" {arguments} }} {body} {result} }}'


def calling(name, *functions):
    return scalar("x", 0) + node("y", name, "x", T=None) + f"library {{ {' '.join(functions)} }}"


def test_nodes_come_in_any_order_and_under_any_prefix(graph, runs):
    text = "\n".join(reversed(counting_loop().splitlines()))
    first, second = import_text(graph, text), import_text(graph, text)
    feeds = {first("limit"): 2, first("scale"): 3, second("limit"): 1, second("scale"): 2}
    assert runs.run([first("total"), second("total")], feeds) == [18, 4]


@pytest.mark.parametrize(
    ("text", "kind", "cause"),
    [
        (node("a", "Neg", "gone"), errors.InvalidArgumentError, "'a'.*no node called 'gone'"),
        (node("a", "Neg", "^gone"), errors.InvalidArgumentError, "gone"),
        (scalar("a", 1) + node("b", "Neg", "a:1"), errors.InvalidArgumentError, "has 1 outputs"),
        (node("a", "Neg", "b") + node("b", "Neg", "a"), errors.InvalidArgumentError, "cycle.*'a'.*'b'"),
        (scalar("a", 1) * 2, errors.InvalidArgumentError, "two nodes"),
        (scalar("a", 1) + scalar("x", 1), errors.InvalidArgumentError, "give a prefix"),
        (scalar("a:0", 1), errors.InvalidArgumentError, "cannot be the name"),
        (
            scalar("a", 1).replace("{}", "{ dim { size: 99999999999 } }"),
            errors.ResourceExhaustedError,
            "limit",
        ),
    ],
)
def test_a_malformed_graph_is_refused_whole(text, kind, cause):
    graph = af.Graph()
    graph.asarray(1, name="x")
    with pytest.raises(kind, match=cause):
        graph.import_graph_def(text.encode())
    assert len(graph.operations()) == 1


def test_unknown_types_import_and_are_listed_together(graph, runs):
    text = node("a", "Wibble") + node("b", "PyFunc", "a:3") + node("c", "Neg", "b", T="DT_FLOAT")
    name = import_text(graph, text)
    with pytest.raises(errors.UnimplementedError, match=r"PyFunc.*Wibble"):
        runs.run(name("c"))
    same(runs.run(name("c"), {name("b"): np.float32([1])}), [-1], np.float32)
    with pytest.raises(errors.InvalidArgumentError, match="must be float32"):
        runs.run(name("c"), {name("b"): np.float64([1])})


def test_an_old_producers_empty_placeholder_shape_is_any_shape():
    for producer, shape in ((21, None), (22, ())):
        graph = af.Graph()
        text = node("x", "Placeholder", shape="shape {}", **FLOAT) + f"versions {{ producer: {producer} }}"
        graph.import_graph_def(text.encode())
        again = af.Graph()
        again.import_graph_def(graph.to_graph_def())
        assert graph.tensor("x").shape == again.tensor("x").shape == shape


def test_functions_are_called_within_limits(graph, runs):
    def run(*functions):
        return runs.run(
            import_text(graph, calling(functions[0][0], *[function(*each) for each in functions]))("y")
        )

    assert run(("twice", "once", "once"), ("once",)) == 3
    with pytest.raises(errors.InvalidArgumentError, match="different function"):
        run(("once", "twice"))
    with pytest.raises(errors.UnimplementedError, match="Wobble"):
        run(("strange", "Wobble"))
    with pytest.raises(errors.UnimplementedError, match="calls itself"):
        run(("endless", "endless"))
    with pytest.raises(errors.ResourceExhaustedError, match="nest"):
        run(*[(f"deep{n}", f"deep{n + 1}") for n in range(300)], ("deep300",))
    with pytest.raises(errors.ResourceExhaustedError, match="expand"):
        run(*[(f"wide{n}", f"wide{n + 1}", f"wide{n + 1}") for n in range(40)], ("wide40",))


def test_text_in_a_graph_stays_text(graph, runs):
    awkward = "a'); raise SystemExit(\\\"\\n{0}"
    name = import_text(graph, node("x", "Placeholder", **FLOAT) + node(awkward, "Neg", "x", T="DT_FLOAT"))
    assert runs.run(graph.operations()[-1], {name("x"): 1}, af.RunOptions(trace_level=3)) == -1


@pytest.mark.parametrize("suffix", [".pb", ".pbtxt"])
def test_a_saved_graph_keeps_its_names_devices_and_variables(tmp_path, graph, runs, suffix):
    original = af.Graph()
    x = original.placeholder(af.float32, (None, 2), "x")
    with original.device("cpu:1"):
        y = af.tanh(x @ original.variable(np.eye(2, dtype=np.float32), "w")) * 2
    original.save(tmp_path / f"graph{suffix}")
    loaded = af.Graph.load(tmp_path / f"graph{suffix}")
    assert (loaded.tensor(y.name).shape, loaded.tensor(y.name).op.device) == ((None, 2), "/device:CPU:1")
    graph.import_graph_def(loaded.to_graph_def(), suffix[1:])
    result = runs.run(f"{suffix[1:]}/{y.name}", {f"{suffix[1:]}/x": [[0, 1]]})
    np.testing.assert_allclose(result, np.tanh([[0, 1]]) * 2, rtol=1e-6)


def test_a_kernel_is_never_exported(tmp_path):
    graph = af.Graph()
    af.kernel(abs)(graph.asarray(1))
    with pytest.raises(errors.UnimplementedError, match="abs"):
        graph.save(tmp_path / "graph.pb")
    assert not list(tmp_path.iterdir())


def _splat(name, size):
    tensor = f"tensor {{ dtype: DT_INT32 tensor_shape {{ dim {{ size: {size} }} }} int_val: 3 }}"
    return node(name, "Const", T=None, dtype="type: DT_INT32", value=tensor)


def test_a_short_file_cannot_make_its_reader_hold_much_memory():
    text = _splat("vast", 400_000_000) + _splat("d0", 1000) + scalar("zero", 0)
    for n in range(18):
        text += node(f"d{n + 1}", "ConcatV2", f"d{n}", f"d{n}", "zero", N="i: 2")
    graph = af.Graph()
    graph.import_graph_def(text.encode())
    tracemalloc.start()
    try:
        with af.Session(graph, memory_limit=200_000_000) as session:
            same(session.run(graph.tensor("vast")[-2:]), [3, 3], np.int32)
            with pytest.raises(errors.ResourceExhaustedError, match="memory limit"):
                session.run("d18")
        assert tracemalloc.get_traced_memory()[1] < 250_000_000
    finally:
        tracemalloc.stop()
    with pytest.raises(errors.ResourceExhaustedError, match="elements in all"):
        af.Graph().import_graph_def("".join(_splat(f"c{n}", 500_000_000) for n in range(5)).encode())
