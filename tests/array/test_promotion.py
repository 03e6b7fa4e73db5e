"""Each ufunc on each dtype and Python scalar gives NumPy's dtype, or is refused as NumPy refuses it."""

import itertools

import numpy as np
import pytest

import actorflow as af
from actorflow._array.host import Host
from actorflow._ops.elementwise import UFUNC_OPS
from tests.ops.harness import assert_same, data

DTYPES = [*af.__array_namespace_info__().dtypes().values(), af.float16]
OPERANDS = [*(data(3, dtype) for dtype in DTYPES), True, 2, -3, 2**40, 0.5, 1j]


@pytest.mark.parametrize("ufunc", UFUNC_OPS, ids=lambda ufunc: ufunc.__name__)
def test_ufunc(ufunc):
    # af.floor_divide follows the standard at infinities, which a large number is to a float16.
    function = ufunc if ufunc is np.floor_divide else getattr(af, UFUNC_OPS[ufunc].name)
    pairs = [(x, Host()._take(x) if isinstance(x, np.ndarray) else x) for x in OPERANDS]
    for chosen in itertools.product(pairs, repeat=ufunc.nin):
        arrays, tensors = zip(*chosen, strict=True)
        if not any(isinstance(x, np.ndarray) for x in arrays):
            continue
        try:
            with np.errstate(all="ignore"):
                expected = ufunc(*arrays)
        except (TypeError, ValueError, OverflowError) as error:
            kind = next(kind for kind in (TypeError, OverflowError, ValueError) if isinstance(error, kind))
            with pytest.raises(kind):
                function(*tensors)
        else:
            specs = [x._spec if isinstance(x, af.Tensor) else x for x in tensors]
            assert UFUNC_OPS[ufunc].infer(specs, ()).dtype == expected.dtype
            assert_same(function(*tensors), expected)
