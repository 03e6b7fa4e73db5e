"""Finds where a view lies in its base, by letting NumPy derive it from a stand-in.

The stand-in is zeroed memory that nothing touches, so it costs no pages whatever its size.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from actorflow._ops.engine import Layout, window
from actorflow._ops.indexing import GATHER, GET_ITEM
from actorflow._ops.spec import Spec
from actorflow._ops.table import Attrs, Op

Derivation: TypeAlias = tuple[Op, list[Any], Attrs]
"""A view op, its operands after the first, and its attrs."""


class Window(NamedTuple):
    offset: int
    layout: Layout
    writeable: bool


def _names_an_array(item: object) -> bool:
    return type(item) is tuple and len(item) == 1


def locate(
    base: Spec, outer: Window | None, derivation: Derivation, fetch: Callable[[Any], Any]
) -> Window | None:
    """The window of a view of `outer`, or of the whole base. None if NumPy would have made a copy."""
    stand_in = parent = np.zeros(base.shape, base.dtype)  # type: ignore[type-var]
    if outer is not None:
        parent = window(np, stand_in, outer.offset, outer.layout)
        parent.flags.writeable = outer.writeable
    op, operands, attrs = derivation
    if op is GATHER:  # by 0-d integers, each of which the key names by its position
        key, *indices = operands
        op, operands = GET_ITEM, [[int(fetch(indices[x[0]])) if _names_an_array(x) else x for x in key]]
    view = op.bind(np, attrs)(parent, *operands)
    if not isinstance(view, np.ndarray) or not np.may_share_memory(view, stand_in):
        return None
    layout = Layout(view.dtype, view.shape, view.strides)
    return Window(view.ctypes.data - stand_in.ctypes.data, layout, view.flags.writeable)
