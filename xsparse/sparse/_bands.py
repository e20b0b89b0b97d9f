"""The triangles and diagonals of sparse matrices."""

from __future__ import annotations

import functools

from array_api import Array
from array_api.extend import handles

from ..ops.gathering import take_rows
from ..ops.keys import regrid, row_major
from ..ops.selection import positions
from ._arrays import SparseArray, assemble
from ._convert import convert
from ._layout import coordinate, rebuilt, refilled, sparse_axes, widened


def _triangle(x: SparseArray, *, k: int, lower: bool) -> SparseArray:
    # The other triangle is zero, so a fill value that is not has to be stored.
    flat = refilled(x, x.ndim, x.dtype.type(0))
    bands = _bands(flat._pattern.keys(), x.shape)
    places = positions(bands <= k if lower else bands >= k)
    kept = assemble(flat._pattern.keep(places), take_rows(flat._values, places), flat._fill)
    return convert(kept, type(x._pattern), sparse_axes(x))


handles("tril")(functools.partial(_triangle, lower=True))
handles("triu")(functools.partial(_triangle, lower=False))


@handles("linalg.diagonal")
def _diagonal(x: SparseArray, *, offset: int) -> SparseArray:
    x = widened(x, x.ndim)
    *batch, rows, columns = x.shape
    grid = (*batch, min(rows + min(offset, 0), columns - max(offset, 0)))
    keys = x._pattern.keys()
    places = positions(_bands(keys, x.shape) == offset)
    # Along the diagonal, the smaller of row and column counts from zero.
    weights = (*row_major(grid)[:-1], *((1, 0) if offset >= 0 else (0, 1)))
    keys = regrid(take_rows(keys, places), x.shape, weights)
    return rebuilt(x, keys, grid, take_rows(x._values, places))


def _bands(keys: Array, shape: tuple[int, ...]) -> Array:
    """Return each entry's column minus its row."""
    return coordinate(keys, shape, len(shape) - 1) - coordinate(keys, shape, len(shape) - 2)
