"""What the operations that move entries share: the result's layout, and order restored."""

from __future__ import annotations

import math

import numpy as np

from array_api import Array
from array_api.extend import Scalar

from ..ops.gathering import take_rows
from ..ops.keys import regrid
from ..ops.ordering import sort_keys
from ..ops.scans import is_increasing
from ._arrays import SparseArray, assemble, view_of
from ._convert import convert, sparsify, to_dense
from ._pattern import CooPattern, CsrPattern, Pattern, check_grid

_SMALL_TABLE = 2**16
_CELLS_PER_ENTRY = 8


def affordable(size: int, *arrays: SparseArray) -> bool:
    """Tell whether a dense table of `size` elements costs in proportion to what arrays store."""
    if size <= _SMALL_TABLE:
        return True
    pointers = sum(math.prod(x.shape[:-1]) for x in arrays if x.format == "csr")
    return size <= _CELLS_PER_ENTRY * (sum(x._values.size for x in arrays) + pointers)


def is_balanced(x: SparseArray) -> bool:
    """Tell whether a table for either axis of a matrix is `affordable`, for its transpose too."""
    if x.format == "coo":  # It has no pointers yet, and would keep both tables.
        return max(x.shape) <= max(2**10, _CELLS_PER_ENTRY * x.nnz)
    return max(x.shape) <= max(_SMALL_TABLE, _CELLS_PER_ENTRY * (x.nnz + min(x.shape)))


def kind_like(x: SparseArray, grid: tuple[int, ...]) -> type[Pattern]:
    """CSR stays CSR, unless it cannot hold `grid` or its row pointers would dwarf the entries."""
    stays = x.format == "csr" and len(grid) in (2, 3) and affordable(math.prod(grid[:-1]), x)
    return CsrPattern if stays else CooPattern


def rebuilt(x: SparseArray, keys: Array, grid: tuple[int, ...], values: Array) -> SparseArray:
    """Make an array with `x`'s format and fill value from increasing keys."""
    return assemble(kind_like(x, grid).from_keys(keys, grid), values, x._fill)


def reordered(x: SparseArray, keys: Array, grid: tuple[int, ...], values: Array) -> SparseArray:
    """Do `rebuilt` for distinct keys in any order."""
    keys, values = sorted_entries(keys, values, grid)
    return rebuilt(x, keys, grid, values)


def sorted_entries(keys: Array, values: Array, grid: tuple[int, ...]) -> tuple[Array, Array]:
    """Put entries with distinct keys in order. If they are in order, return them as they are."""
    if is_increasing(keys):
        return keys, values
    keys, order = sort_keys(keys, math.prod(check_grid(grid)))
    return keys, take_rows(values, order)


def sparse_axes(x: SparseArray) -> int:
    """Return how many leading axes are sparse."""
    return len(x._pattern.grid)


def widened(x: SparseArray, sparse_dim: int) -> SparseArray:
    """Return `x` with at least `sparse_dim` sparse axes."""
    return x if sparse_axes(x) >= sparse_dim else convert(x, CooPattern, sparse_dim)


def refilled(x: Array, sparse_dim: int, fill: np.generic) -> SparseArray:
    """Return `x` with that many sparse axes and that fill value, storing whatever differs."""
    if not isinstance(x, SparseArray) or not same_fill(x._fill, fill):
        return sparsify(to_dense(x), CooPattern, sparse_dim, fill)
    return x if sparse_axes(x) == sparse_dim else convert(x, CooPattern, sparse_dim)


def absent_unlike(x: Array, fill: np.generic) -> int:
    """Count the absent elements that `refilled` would store."""
    if not isinstance(x, SparseArray) or same_fill(x._fill, fill):
        return 0
    return x.size - x._values.size


def same_fill(first: Scalar, second: Scalar) -> bool:
    """Compare scalars as `rows_differ` does."""
    if first == second:
        return True
    pairs = (first.real, second.real), (first.imag, second.imag)
    return all(a == b or (a != a and b != b) for a, b in pairs)


def coordinate(keys: Array, grid: tuple[int, ...], axis: int) -> Array:
    """Return each key's coordinate along one axis."""
    return regrid(keys, grid, unit(grid, axis))


def unit(grid: tuple[int, ...], axis: int) -> tuple[int, ...]:
    """Return the weights that give the coordinate along one axis."""
    return tuple(int(each == axis) for each in range(len(grid)))


def resized(grid: tuple[int, ...], axis: int, extent: int) -> tuple[int, ...]:
    """Return `grid` with another extent along `axis`, if its keys fit."""
    return check_grid((*grid[:axis], extent, *grid[axis + 1 :]))


def as_csr(x: SparseArray) -> SparseArray | None:
    """View a matrix as CSR, if a pointer for each row is `affordable`."""
    pattern = x._pattern
    if len(pattern.grid) != 2 or x._values.ndim != 1:
        return None
    if not isinstance(pattern, CooPattern):
        return x
    return view_of(x, pattern.as_rows(), x._values) if affordable(x.shape[0], x) else None
