import numpy as np

from actorflow._array.dispatch import apply
from actorflow._ops.bits import BITCAST, POPCOUNT
from tests.ops.harness import Case, data


def bitcast(x, dtype, shape, raises=None):
    return Case(
        lambda xp, x: apply(BITCAST, (x,), (np.dtype(dtype),)),
        x,
        expected=lambda x: np.frombuffer(x.tobytes(), dtype).reshape(shape),
        raises=raises,
    )


CASES = [
    bitcast(data((2, 3)), "int32", (2, 3)),
    bitcast(data(()), "uint8", (4,)),
    bitcast(data((3, 2)), "complex64", (3,)),
    bitcast(data((3,)), "float64", (), raises=ValueError),
    Case(
        lambda xp, x: apply(POPCOUNT, (x,)),
        data((2, 9), "int16"),
        expected=lambda x: np.bitwise_count(x.astype("uint16")),
    ),
]
