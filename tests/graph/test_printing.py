import numpy as np
import pytest

import actorflow as af
from actorflow import errors
from tests.graph.building import op, out, same


def test_print_passes_its_input_on_and_prints_its_first_times(graph, runs, capfd):
    y = out(graph, "Print", np.float32([1, 2]), [np.arange(5), 7], message="seen\x1b[2J: ", first_n=2)
    assert y.shape == (2,) and not capfd.readouterr().err
    for _ in range(3):
        same(runs.run(y), [1, 2], np.float32)
    assert capfd.readouterr().err == "seen\\x1b[2J: [0 1 2...][7]\n" * 2


def test_formatted_text_goes_to_a_stream_and_never_to_a_file(graph, runs, capfd, tmp_path):
    x = graph.placeholder(af.int32)
    text = out(graph, "StringFormat", [x, 0.5], template="x={} at {}", placeholder="{}", summarize=2)
    runs.run(op(graph, "PrintV2", text, output_stream="stdout"), {x: range(9)})
    assert capfd.readouterr().out == "x=[0 1 ... 7 8] at 0.5\n"
    with pytest.raises(errors.UnimplementedError, match="never touches a file"):
        runs.run(op(graph, "PrintV2", text, output_stream=f"file://{tmp_path}/log"), {x: 0})
    assert not list(tmp_path.iterdir())


def test_an_eager_session_prints_too(session, capfd):
    builder = session.op_builder("Print").add_input([1.0, 2.0]).add_input_list([session.asarray([3, 4])])
    same(builder.build().output(0).numpy(), [1, 2], np.float32)
    assert capfd.readouterr().err == "[3 4]\n"
