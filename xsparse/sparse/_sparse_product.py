"""A batch of sparse matrices times another, both with fill value zero."""

from __future__ import annotations

import array_api as xp
from array_api import Array
from array_api.backend import Segments

from ..ops.comparison import all_finite
from ..ops.gathering import take_rows
from ..ops.keys import join_keys, regrid, row_major
from ..ops.lookups import keep_marked
from ..ops.ordering import group_keys
from ..ops.segments import count_up
from ..ops.selection import keep_rows
from ..ops.sparse_products import rows_times_rows
from ._arrays import SparseArray, assemble
from ._broadcast import spread_keys
from ._convert import convert
from ._dense_product import block_diagonal
from ._grouping import leading_runs
from ._growth import check_growth, storage
from ._layout import affordable, coordinate, kind_like, rebuilt, widened
from ._lookup import blocks_at
from ._pattern import CooPattern, CsrPattern, check_grid, find_keys, unite

_CAUSE = "matmul of an absent zero and a NaN or an infinity is NaN"
_ADVICE = "To leave those entries absent, pass xs.where(xs.isfinite(x), x, 0) for each operand x"


def times_sparse(left: SparseArray, right: SparseArray) -> SparseArray:
    """Multiply ``(B, M, K)`` by ``(B, K, N)``. The result follows the left's format."""
    batch, height, inner = left.shape
    grid = check_grid((batch, height, right.shape[2]))
    like, left, right = left, widened(left, 3), widened(right, 3)
    columns, rows_met = _meeting_nonfinite(right, 2), _meeting_nonfinite(left, 1)
    added = columns.size * height + rows_met.size * grid[2]
    check_growth(added, storage(left, right), _CAUSE, _ADVICE)
    left, right = _with_zeros(left, columns, 2), _with_zeros(right, rows_met, 1)
    if not (affordable(batch * height, left) and affordable(batch * inner, right)):
        keys, values = _hypersparse(left, right)
        return rebuilt(like, keys, grid, values)
    first, second = (convert(x, CsrPattern, 3)._pattern.segments() for x in (left, right))
    rows, values = rows_times_rows(
        block_diagonal(first, batch, inner), left._values, second, right._values, grid[2]
    )
    return convert(assemble(CsrPattern(rows, grid), values, like._fill), kind_like(like, grid), 3)


def _meeting_nonfinite(other: SparseArray, axis: int) -> Array:
    """List the lines, along the summed `axis` of the other operand, that meet a NaN or infinity."""
    if all_finite(other._values):
        return count_up(0, other)
    inner = other.shape[3 - axis]
    weights = tuple({0: inner, 3 - axis: 1}.get(each, 0) for each in range(3))
    special = keep_rows(other._pattern.keys(), ~xp.isfinite(other._values))
    return group_keys(regrid(special, other.shape, weights), other.shape[0] * inner).keys


def _with_zeros(x: SparseArray, met: Array, axis: int) -> SparseArray:
    """Store the zeros of those lines, as their products are NaN."""
    if not met.size:
        return x
    lines = tuple(extent if each in (0, axis) else 1 for each, extent in enumerate(x.shape))
    pattern = CooPattern(unite(x._pattern.keys(), spread_keys(met, lines, x.shape)), x.shape)
    return assemble(pattern, blocks_at(x, pattern, 3), x._fill)


def _hypersparse(left: SparseArray, right: SparseArray) -> tuple[Array, Array]:
    """Multiply with only the rows that hold entries numbered. Return keys and values."""
    left_rows, left_offsets = _occupied_rows(left)
    right_rows, right_offsets = _occupied_rows(right)
    weights = row_major((left.shape[0], 1, left.shape[2]))
    wanted = regrid(left._pattern.keys(), left.shape, (weights[0], 0, 1))
    met = find_keys(right_rows, wanted)
    is_met, width = met >= 0, right.shape[2]
    rows, values = rows_times_rows(
        keep_marked(Segments(left_offsets, met), is_met),
        keep_rows(left._values, is_met),
        Segments(right_offsets, coordinate(right._pattern.keys(), right.shape, 2)),
        right._values,
        width,
    )
    return take_rows(left_rows, join_keys(rows, width) // max(width, 1)) * width + rows.keys, values


def _occupied_rows(x: SparseArray) -> tuple[Array, Array]:
    runs = leading_runs(x, 2)
    return count_up(runs.offsets.size - 1, x) if runs.keys is None else runs.keys, runs.offsets
