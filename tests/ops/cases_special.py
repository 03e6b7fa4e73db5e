import numpy as np
from scipy import special

from actorflow._array.dispatch import apply
from actorflow._ops import special as ops
from tests.ops.harness import Case, data

WIDE = np.concatenate(
    [data(40, "float64", low=-30, high=30), data(40, "float64"), [1e-20, 1, 2, 1e8, np.inf, np.nan]]
)
UNIT = np.concatenate([data(40, "float64", low=0, high=1), [0, 1e-300, 1e-9, 0.5, 1 - 1e-12, 1, 2]])
POSITIVE = 10 ** data((6, 1), "float64", low=-2, high=3)
OTHERS = 10 ** data(9, "float64", low=-2, high=3, seed=1)


def like(oracle, op, *inputs, tolerance=1e-10, **settings):
    return Case(
        lambda xp, *x: apply(op, x), *inputs, expected=oracle, tolerance=tolerance, name=op.name, **settings
    )


CASES = [
    like(special.erf, ops.ERF, WIDE),
    like(special.erf, ops.ERF, WIDE.astype("float32"), tolerance=1e-6),
    like(lambda x: special.erf(x).astype(x.dtype), ops.ERF, np.array(0.5, "float16"), tolerance=1e-3),
    like(special.erfc, ops.ERFC, WIDE),
    like(special.erfinv, ops.ERFINV, np.stack([UNIT, -UNIT])),
    like(special.ndtri, ops.NDTRI, UNIT),
    like(special.gammaln, ops.LGAMMA, WIDE),
    like(special.digamma, ops.DIGAMMA, WIDE),
    like(special.i0e, ops.BESSEL_I0E, WIDE),
    like(special.i1e, ops.BESSEL_I1E, WIDE),
    like(special.polygamma, ops.POLYGAMMA, np.arange(4.0)[:, None], OTHERS),
    like(special.zeta, ops.ZETA, np.array([[1], [1.5], [2], [3], [20]]), np.append(OTHERS, -2.3)),
    like(special.gammainc, ops.IGAMMA, POSITIVE, OTHERS),
    like(special.gammaincc, ops.IGAMMAC, POSITIVE, OTHERS),
    like(special.gammainc, ops.IGAMMA, 1e12, np.array([1e12 - 1e6, 1e12]), tolerance=1e-8),
    like(special.betainc, ops.BETAINC, POSITIVE[..., None], OTHERS[:, None], UNIT),
    like(special.betainc, ops.BETAINC, np.empty(0), 1.0, 0.5),
]
