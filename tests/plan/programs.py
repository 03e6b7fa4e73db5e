"""Runs a function's plan in this process, beside the same function op by op."""

import numpy as np

import actorflow as af
from actorflow._array.host import Host
from actorflow._ops.spec import Spec
from actorflow._plan.compiler import Compiled
from actorflow._plan.constants import Constants
from actorflow._plan.optimiser import optimise
from actorflow._plan.program import Origin, Program, Value, statements_in
from actorflow._plan.recorder import Recorder


def data(*shape, seed=0, dtype=np.float32):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype(dtype)


def listed(results):
    return list(results) if isinstance(results, tuple | list) else [results]


def program_of(function, *shapes, dtype=np.float32):
    recorder = Recorder(Constants())
    recorder.origin = Origin("the node", "Test")
    inputs = [Value(Spec(np.dtype(dtype), shape)) for shape in shapes]
    outputs = listed(function(*map(recorder.tensor, inputs)))
    program = Program(inputs, recorder.steps, [recorder.value_of(output) for output in outputs])
    optimise(program, recorder.constants)
    return program


def op_names(program):
    return [statement.op.name for statement in statements_in(program.steps)]


def assert_close(results, expected):
    for got, wanted in zip(results, expected, strict=True):
        scale = np.abs(wanted[np.isfinite(wanted)]).max(initial=1)
        np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-5 * scale, strict=True)


def op_by_op(function, arrays):
    with np.errstate(all="ignore"):
        return [result._to_host() for result in listed(function(*map(Host()._take, arrays)))]


def checked(function, *shapes, dtype=np.float32):
    """The optimised program, which has given the right results for several inputs, and kept them apart."""
    program = program_of(function, *shapes, dtype=dtype)
    compiled = Compiled(program, np)
    trials = [
        [data(*shape, seed=(9 * run + n), dtype=dtype) for n, shape in enumerate(shapes)] for run in range(3)
    ]
    with np.errstate(all="ignore"):
        results = [compiled.call(*arrays) for arrays in trials]
    for got, arrays in zip(results, trials, strict=True):
        assert_close(got, op_by_op(function, arrays))
    return program


def run_graph(graph, fetches, feeds):
    """The results of a run on this thread, and its program."""
    with af.Session(graph) as session:
        results = session.run(fetches, feeds, af.RunOptions(inter_op_thread_pool=-1))
        (plan,) = session._executor.plans._plans.values()
    return results, plan.segments[0].program
