"""The standard's constants, and what it lets a library ask about this namespace."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from actorflow._array import dtypes
from actorflow._array.dispatch import Scopes, place_of
from actorflow._ops.shapes import MAX_RANK

if TYPE_CHECKING:
    from actorflow._array.arguments import DeviceLike
    from actorflow._array.dispatch import Place
    from actorflow._ops.spec import DType

__all__ = ["__array_api_version__", "__array_namespace_info__", "e", "inf", "nan", "newaxis", "pi"]

__array_api_version__ = "2024.12"
API_VERSIONS = ("2021.12", "2022.12", "2023.12", __array_api_version__)

e = math.e
inf = math.inf
nan = math.nan
newaxis = None
pi = math.pi

_STANDARD_DTYPES = (
    dtypes.bool,
    dtypes.int8,
    dtypes.int16,
    dtypes.int32,
    dtypes.int64,
    dtypes.uint8,
    dtypes.uint16,
    dtypes.uint32,
    dtypes.uint64,
    dtypes.float32,
    dtypes.float64,
    dtypes.complex64,
    dtypes.complex128,
)


class NamespaceInfo:
    """Answers for the current session. Every device has the same dtypes."""

    def capabilities(self) -> dict[str, Any]:
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": MAX_RANK}

    def default_device(self) -> Place:
        return place_of(None)

    def devices(self) -> list[Place]:
        scopes = Scopes.entered.get()
        session: Any = scopes[-1] if scopes else Scopes.fallback()
        return list(session.devices)

    def default_dtypes(self, *, device: DeviceLike = None) -> dict[str, DType]:
        return {
            "real floating": dtypes.float64,
            "complex floating": dtypes.complex128,
            "integral": dtypes.int64,
            "indexing": dtypes.int64,
        }

    def dtypes(
        self, *, device: DeviceLike = None, kind: str | tuple[str, ...] | None = None
    ) -> dict[str, DType]:
        """The standard's dtypes of `kind`, by name. float16 works too, but is not one of them."""
        return {
            dtype.name: dtype for dtype in _STANDARD_DTYPES if kind is None or dtypes.isdtype(dtype, kind)
        }


def __array_namespace_info__() -> NamespaceInfo:
    """The capabilities, devices and dtypes of this namespace."""
    return NamespaceInfo()
