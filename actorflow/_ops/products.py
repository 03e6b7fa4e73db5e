"""Matrix and tensor products."""

from __future__ import annotations

import numpy as np

from actorflow._ops.shapes import broadcast, same_dim
from actorflow._ops.spec import Scalar, Spec
from actorflow._ops.table import Op


def _matmul_rule(a: Spec | Scalar, b: Spec | Scalar) -> Spec:
    if not (isinstance(a, Spec) and a.ndim and isinstance(b, Spec) and b.ndim):
        raise ValueError("each operand needs at least one dimension; multiply by a scalar with *")
    same_dim("the contracted dimensions", a.shape[-1], b.shape[-min(b.ndim, 2)])
    columns = b.shape[-1:] if b.ndim > 1 else ()
    shape = broadcast(a.shape[:-2], b.shape[:-2]) + a.shape[-2:-1] + columns
    return Spec(np.result_type(a.dtype, b.dtype), shape)


MATMUL = Op("matmul", _matmul_rule, "matmul", takes_out=True)
