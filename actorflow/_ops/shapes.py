"""Shape arithmetic for rules. Every function here allows for unknown dimensions."""

from __future__ import annotations

import itertools

from numpy.lib.array_utils import normalize_axis_tuple

from actorflow._ops.spec import Dim, Shape


def broadcast(*shapes: Shape) -> Shape:
    result: list[Dim] = []
    for dims in itertools.zip_longest(*(reversed(shape) for shape in shapes), fillvalue=1):
        sizes = set(dims) - {1, None}
        if len(sizes) > 1:
            raise ValueError(f"shapes {' and '.join(map(str, shapes))} do not broadcast")
        result.append(sizes.pop() if sizes else None if None in dims else 1)
    return tuple(reversed(result))


def same_dim(what: str, *dims: Dim) -> Dim:
    """The one size that all of `dims` must have. `what` names them in the error."""
    sizes = set(dims) - {None}
    if len(sizes) > 1:
        raise ValueError(f"{what} differ: {' and '.join(map(str, dims))}")
    return sizes.pop() if sizes else None


def axes_of(axis: int | tuple[int, ...] | None, ndim: int) -> tuple[int, ...]:
    """The non-negative axes that `axis` names, where None names all."""
    return tuple(range(ndim)) if axis is None else normalize_axis_tuple(axis, ndim)
