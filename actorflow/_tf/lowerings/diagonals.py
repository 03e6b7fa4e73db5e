"""Diagonals and bands of matrices.

A band is stored as one row for each diagonal, the highest first. A short diagonal is padded on one side:
`align` names the side that it keeps to, first for those above the main diagonal and then for those below.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from actorflow import linalg
from actorflow._array import namespace as af
from actorflow._array.tensor import Tensor
from actorflow._tf.lowerings import common
from actorflow._tf.registry import Node, lowering

if TYPE_CHECKING:
    from numpy.typing import NDArray

_ALIGN = "align: 'LEFT_RIGHT'|'RIGHT_LEFT'|'LEFT_LEFT'|'RIGHT_RIGHT' = 'RIGHT_LEFT'"
_MAKE = "diagonal: T, k: int32, num_rows: int32, num_cols: int32, padding_value: T -> output: T"
_READ = "input: T, k: int32, padding_value: T -> diagonal: T"
_WRITE = "input: T, diagonal: T, k: int32 -> output: T"


def _offsets(node: Node, k: Tensor | None) -> tuple[int, int]:
    """The lowest and the highest diagonal of the band."""
    offsets = (0,) if k is None else node.ints(k, "k")
    if len(offsets) not in (1, 2) or offsets[0] > offsets[-1]:
        raise ValueError(f"k must be one diagonal, or a lower and a higher one, not {offsets}")
    return offsets[0], offsets[-1]


def _band_cells(node: Node, low: int, high: int, rows: int, columns: int) -> NDArray[Any]:
    """For each place in the stored band, its position in the flattened matrix, or -1 for padding."""
    if not all(-rows < k < columns or k == 0 for k in (low, high)):
        raise ValueError(f"a matrix of {rows} by {columns} has no diagonals from {low} to {high}")
    above, below = (side == "RIGHT" for side in node.attrs.get("align", "LEFT_LEFT").split("_"))
    k = np.arange(high, low - 1, -1)[:, None]
    top, left = np.maximum(-k, 0), np.maximum(k, 0)
    lengths = np.minimum(rows - top, columns - left)
    steps = np.arange(lengths.max()) - np.where(k >= 0, above, below) * (lengths.max() - lengths)
    cells = np.where((steps >= 0) & (steps < lengths), (top + steps) * columns + left + steps, -1)
    return cells[0] if low == high else cells


def _flat_matrices(x: Tensor) -> Tensor:
    common.check_rank("the input", x, 2, math.inf)
    return af.reshape(x, (*x.shape[:-2], x.shape[-2] * x.shape[-1]))


@lowering("MatrixDiagPart", "input: T -> diagonal: T")
def main_diagonal(node: Node, x: Tensor) -> Tensor:
    return linalg.diagonal(x)


@lowering("MatrixDiagPartV2", _READ)
@lowering("MatrixDiagPartV3", f"{_READ}; {_ALIGN}")
def read_band(node: Node, x: Tensor, k: Tensor, padding: Tensor) -> Tensor:
    common.check_rank("padding_value", padding, 0)
    flat = _flat_matrices(x)
    cells = _band_cells(node, *_offsets(node, k), *x.shape[-2:])
    band = af.take(flat, node.constant(cells), -1)
    return af.where(node.constant(cells >= 0), band, padding) if (cells < 0).any() else band


@lowering("MatrixSetDiag", "input: T, diagonal: T -> output: T")
@lowering("MatrixSetDiagV2", _WRITE)
@lowering("MatrixSetDiagV3", f"{_WRITE}; {_ALIGN}")
def write_band(node: Node, x: Tensor, band: Tensor, k: Tensor | None = None) -> Tensor:
    flat = _flat_matrices(x)
    cells = _band_cells(node, *_offsets(node, k), *x.shape[-2:])
    common.check_shape("the diagonal", band, x.shape[:-2] + cells.shape)
    updates = af.moveaxis(band, range(-cells.ndim, 0), range(cells.ndim))
    written = common.scatter(af.moveaxis(flat, -1, 0), node.constant(cells), updates, "set")
    return af.reshape(af.moveaxis(written, 0, -1), x.shape)


@lowering("MatrixDiag", "diagonal: T -> output: T")
def diagonal_matrix(node: Node, diagonal: Tensor) -> Tensor:
    common.check_rank("the diagonal", diagonal, 1, math.inf)
    on_diagonal = af.eye(diagonal.shape[-1], dtype=bool, device=node.place)
    return af.where(on_diagonal, diagonal[..., None], node.constant(0, diagonal.dtype))


@lowering("MatrixDiagV2", _MAKE)
@lowering("MatrixDiagV3", f"{_MAKE}; {_ALIGN}")
def band_matrix(
    node: Node, band: Tensor, k: Tensor, height: Tensor, width: Tensor, padding: Tensor
) -> Tensor:
    low, high = _offsets(node, k)
    band_rank = 1 if low == high else 2
    common.check_rank("the diagonal", band, band_rank, math.inf)
    common.check_rank("padding_value", padding, 0)
    least = band.shape[-1] - min(high, 0), band.shape[-1] + max(low, 0)
    given = node.scalar(height, "num_rows"), node.scalar(width, "num_cols")
    size = [fewest if count == -1 else count for fewest, count in zip(least, given, strict=True)]
    if given == (-1, -1):
        size = [max(least)] * 2
    if min(size[0] - least[0], size[1] - least[1]) != 0:
        raise ValueError(f"diagonals of length {band.shape[-1]} do not span {size[0]} by {size[1]}")
    matrices = af.full((*band.shape[:-band_rank], *size), padding)
    return write_band(node, matrices, band, k) if band.size else matrices


@lowering("Diag", "diagonal: T -> output: T; T: inexact|index")
def diag(node: Node, x: Tensor) -> Tensor:
    common.check_rank("the diagonal", x, 1, math.inf)
    return af.reshape(diagonal_matrix(node, af.reshape(x, x.size)), x.shape * 2)


@lowering("DiagPart", "input: T -> diagonal: T; T: inexact|index")
def diag_part(node: Node, x: Tensor) -> Tensor:
    common.check_rank("the input", x, 2, math.inf)
    half = x.shape[: x.ndim // 2]
    common.check_shape("the input", x, half * 2)
    return af.reshape(linalg.diagonal(af.reshape(x, (math.prod(half),) * 2)), half)


@lowering(
    "MatrixBandPart", "input: T, num_lower: Tindex, num_upper: Tindex -> band: T; Tindex: index = int64"
)
def band_part(node: Node, x: Tensor, num_lower: Tensor, num_upper: Tensor) -> Tensor:
    common.check_rank("the input", x, 2, math.inf)
    below, above = node.scalar(num_lower, "num_lower"), node.scalar(num_upper, "num_upper")
    if below > x.shape[-2] or above > x.shape[-1]:
        raise ValueError(f"a band of {below} below and {above} above does not fit the shape {x.shape}")
    if below >= 0:
        x = af.triu(x, -below)
    return af.tril(x, above) if above >= 0 else x
