"""Short ways to write graphs of TensorFlow's op types."""

import itertools

import numpy as np

import actorflow as af

_numbers = itertools.count()


def fresh_name(stem="n"):
    return f"{stem}{next(_numbers)}"


def op(graph, type, *inputs, name=None, after=(), device=None, **attrs):
    """One operation. A Python list is a list of inputs, and a tuple is data."""
    builder = graph.op_builder(type, name)
    for each in inputs:
        builder.add_input_list(each) if isinstance(each, list) else builder.add_input(each)
    for control in after:
        builder.add_control_input(control)
    for attr, value in attrs.items():
        builder.set_attr(attr, value)
    return (builder if device is None else builder.set_device(device)).build()


def out(graph, type, *inputs, **attrs):
    return op(graph, type, *inputs, **attrs).output(0)


def cond(graph, predicate, x, if_true, if_false):
    no, yes = op(graph, "Switch", x, predicate).outputs
    return out(graph, "Merge", [if_false(no), if_true(yes)])


def import_text(graph, text):
    """Import a GraphDef under a fresh prefix, and give the function that completes a name."""
    prefix = fresh_name("imported")
    graph.import_graph_def(text.encode(), prefix)
    return lambda name: f"{prefix}/{name}"


def node(name, type, *inputs, T="DT_INT32", **attrs):
    """A NodeDef as text. An attr's value is the text of an AttrValue."""
    attrs = attrs if T is None else {"T": f"type: {T}", **attrs}
    fields = [f'input: "{text}"' for text in inputs]
    fields += [f'attr {{ key: "{key}" value {{ {value} }} }}' for key, value in attrs.items()]
    return f'node {{ name: "{name}" op: "{type}" {" ".join(fields)} }}\n'


def scalar(name, value, *controls):
    tensor = f"tensor {{ dtype: DT_INT32 tensor_shape {{}} int_val: {value} }}"
    return node(name, "Const", *controls, T=None, dtype="type: DT_INT32", value=tensor)


def counting_loop(step=1):
    """`total` is the sum of `scale * scale` for each i from 0 while i < `limit`, going up by `step`."""
    frame = {"frame_name": 's: "loop"'}
    text = "".join(node(name, "Placeholder", T=None, dtype="type: DT_INT32") for name in ("limit", "scale"))
    text += scalar("zero", 0) + scalar("step", step, "^i/body")
    text += "".join(
        node(f"{name}/in", "Enter", name, is_constant="b: true", **frame) for name in ("limit", "scale")
    )
    for name, change in (("i", "step"), ("sum", "square")):
        text += node(f"{name}/in", "Enter", "zero", **frame)
        text += node(name, "Merge", f"{name}/in", f"{name}/next", N="i: 2")
        text += node(f"{name}/switch", "Switch", name, "go") + node(
            f"{name}/body", "Identity", f"{name}/switch:1"
        )
        text += node(f"{name}/add", "AddV2", f"{name}/body", change)
        text += node(f"{name}/next", "NextIteration", f"{name}/add")
    text += node("square", "Mul", "scale/in", "scale/in", "^i/body")
    text += node("less", "Less", "i", "limit/in") + node("go", "LoopCond", "less", T=None)
    return text + node("total", "Exit", "sum/switch")


def traced(session, fetches, feeds=None):
    """The results of a run, and for each device the names of the nodes that it spent time on, in order."""
    metadata = af.RunMetadata()
    results = session.run(fetches, feeds, af.RunOptions(trace_level=1), metadata)
    return results, {
        stats.device[-5:].lower(): [record.node_name for record in stats.node_stats if record.thread_id]
        for stats in metadata.step_stats.dev_stats
    }


def same(got, expected, dtype=None):
    assert type(got) is np.ndarray
    np.testing.assert_array_equal(got, np.asarray(expected, dtype), strict=True)
