"""Each op that a case of `af.nn` reaches is exported, and TensorFlow must give the op's own answer."""

import numpy as np
import pytest

import actorflow as af
from actorflow._array.host import Host
from actorflow._ops.spec import spec_of
from actorflow._ops.table import PART
from actorflow._proto import GraphDef
from actorflow._tf.export import Value, export_op
from actorflow.errors import UnimplementedError
from tests.ops.cases_nn import CASES
from tests.ops.harness import listed
from tests.tf.harness import assert_same, tensorflow

PUBLIC = [case for case in CASES if case.name in af.nn.__all__ and not case.raises]


class Exporting(Host):
    def _create(self, op, operands, attrs):
        result = Host._create(self, op, operands, attrs)
        if op is PART:
            return result
        tf = tensorflow().compat.v1
        values = dict(enumerate(map(self._value_of, operands)))
        feeds = {f"x{i}": value for i, value in values.items() if hasattr(value, "dtype")}
        inputs = [
            Value(f"x{i}", spec_of(value)) if f"x{i}" in feeds else value for i, value in values.items()
        ]
        try:
            nodes = export_op("y", op, inputs, attrs, spec_of(result.array))
        except UnimplementedError as error:
            assert "no CPU kernel" in str(error)
            return result
        expected = listed(result.array)
        with tf.Graph().as_default() as graph:
            holders = [tf.placeholder(value.dtype, name=name) for name, value in feeds.items()]
            whole = graph.as_graph_def()
        whole.MergeFromString(GraphDef(node=nodes).SerializeToString())
        with tf.Graph().as_default(), tf.Session() as session:
            tf.import_graph_def(whole, name="")
            fed = {holder.name: value for holder, value in zip(holders, feeds.values(), strict=True)}
            outputs = session.run([f"y:{i}" for i in range(len(expected))], fed)
        for got, wanted in zip(outputs, expected, strict=True):
            if np.size(wanted):  # TensorFlow's oneDNN kernels lose the shape of an empty result
                assert_same(np.asarray(got), np.asarray(wanted), 0.1 if wanted.dtype == np.float16 else None)
        return result


@pytest.mark.parametrize("case", PUBLIC, ids=lambda case: case.name)
def test_tensorflow_runs_the_export(case):
    case.call(af, *case.arguments(Exporting()._take))
