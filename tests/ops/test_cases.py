"""Every case of every family, against NumPy. `harness` says how to write one."""

import contextlib
import sys

import numpy as np
import pytest

import actorflow as af
from actorflow._array.dispatch import Scopes
from actorflow._ops.spec import spec_of
from actorflow._ops.table import Op, all_ops
from tests.ops.harness import Audit, all_cases, assert_allows, listed, strided

CASES = all_cases()
every_case = pytest.mark.parametrize("case", CASES.values(), ids=CASES)


@contextlib.contextmanager
def default_place(place):
    class Scope:
        def _place(self, name):
            return place

    scope = Scope()
    Scopes.enter(scope)
    try:
        yield
    finally:
        Scopes.leave(scope)


def run(case, place, convert):
    """The values of the case's results, each checked against the spec that it had beforehand."""
    with default_place(place):
        tensors = listed(case.call(af, *case.arguments(convert)))
    predicted = [tensor._spec for tensor in tensors]
    results = [tensor._to_host() for tensor in tensors]
    for spec, result in zip(predicted, results, strict=True):
        assert_allows(spec, spec_of(result))
    return results


def compare(case, place, convert, lay_out=np.array):
    if case.raises:
        with pytest.raises(case.raises):
            case.oracle()
        with pytest.raises(case.raises) as caught:
            run(case, place, convert)
        assert isinstance(caught.value, af.errors.ActorflowError)
    else:
        case.compare(run(case, place, convert), case.oracle(lay_out))


@every_case
def test_in_process(case):
    for lay_out, hide_dims in ((np.array, False), (strided, False), (np.array, True)):
        # NumPy picks other loops, which round differently, for strides that `out=` keeps it from reversing.
        audit = Audit(hide_dims, case.tolerance or (1e-6 if lay_out is strided else 0))
        compare(case, audit, lambda x, audit=audit, lay_out=lay_out: audit.wrap(lay_out(x)), lay_out)


@every_case
def test_on_a_device(case, device):
    compare(case, device, device._take)


def test_every_op_has_a_case():
    audits = Audit(hide_dims=True), Audit()
    for case in CASES.values():
        for audit in audits:
            with contextlib.suppress(Exception):  # the tests above report these
                run(case, audit, lambda x, audit=audit: audit.wrap(np.array(x)))
    missing = set(all_ops()) - audits[0].reached - audits[1].reached - ops_tested_with_the_engine()
    assert not missing, f"no case reaches {sorted(missing)}"


def ops_tested_with_the_engine():
    modules = [
        module
        for name, module in sys.modules.items()
        if name.startswith(("actorflow._ops.engine", "actorflow._ops.foreign", "actorflow._ops.plan"))
    ]
    return {value.name for module in modules for value in vars(module).values() if isinstance(value, Op)}
