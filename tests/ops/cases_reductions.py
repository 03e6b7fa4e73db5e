import numpy as np

from tests.ops.harness import Case, data

X, SMALL, EMPTY = data((2, 3, 4)), data((2, 3), "int8"), data((0, 3))
NAMES = ["sum", "prod", "mean", "var", "std", "max", "min", "all", "any", "count_nonzero"]


def reduction_case(name, x):
    def call(xp, x):
        function = getattr(xp, name)
        axes = (None, 0, -1) if name.startswith("arg") else (None, 0, -1, (0, -1), ())
        return [function(x, axis=axis, keepdims=keep) for axis in axes for keep in (False, True)]

    return Case(call, x, name=name)


CASES = [
    *(reduction_case(name, x) for name in [*NAMES, "argmax", "argmin"] for x in (X, SMALL)),
    Case(lambda xp, x: [getattr(xp, name)(x) for name in NAMES], np.array(2.5, "float16")),
    Case(lambda xp, x: (x.sum(0, "float64"), x.prod(dtype="int16"), x.mean(1, xp.float32)), SMALL),
    Case(lambda xp, x: (xp.var(x, correction=1), x.std(0, ddof=1), xp.var(x, correction=0.5)), X),
    Case(lambda xp, x: xp.var(x, ddof=1, correction=1), X, raises=ValueError),
    Case(lambda xp, x: (x.sum(), x.prod(0), x.max(1), x.all(), x.any(0)), EMPTY),
    Case(lambda xp, x: x.max(0), EMPTY, raises=ValueError),
    Case(lambda xp, x: x.argmin(), EMPTY, raises=ValueError),
    Case(lambda xp, x: x.sum(3), X, raises=np.exceptions.AxisError),
    Case(lambda xp, x: x.sum((0, 0)), X, raises=ValueError),
    Case(lambda xp, x: (x.sum(1), x.sum(1.0)), X, raises=TypeError),
    Case(lambda xp, x, out: (x.max(0, out=out), out), X, data((3, 4))),
    Case(lambda xp, x, out: x.sum(0, out=out), X, X, raises=ValueError),
    Case(lambda xp: (xp.sum([1, 2]), xp.max(3))),
    *(
        Case(lambda xp, x: (x.cumsum(), xp.cumsum(x, 1), x.cumprod(-1, "float64")), x)
        for x in (X, SMALL, EMPTY)
    ),
    Case(lambda xp, x: (xp.cumulative_sum(x, axis=0, include_initial=True), xp.cumulative_sum(x[0])), SMALL),
    Case(lambda xp, x: xp.cumulative_prod(x, axis=-1, include_initial=True), X),
    Case(lambda xp, x: xp.cumulative_sum(x, include_initial=True), np.array(3)),
    Case(lambda xp, x: xp.cumulative_sum(x), X, raises=ValueError),
    Case(lambda xp, x: (xp.diff(x), xp.diff(x, 2, 1), xp.diff(x, 9), xp.diff(x, 0), xp.diff(x > 0)), X),
    Case(lambda xp, x: (xp.diff(x, prepend=0), xp.diff(x, axis=0, prepend=x, append=x[:1])), SMALL),
    Case(lambda xp, x: xp.diff(x, append=0.5), X),
    Case(lambda xp, x: xp.diff(x, -1), X, raises=ValueError),
]
