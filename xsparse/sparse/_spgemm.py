"""SpGEMM: the product of two sparse matrices, or batches of them, with fill value zero."""

from __future__ import annotations

import math
from typing import cast

from array_api import Array
from array_api.backend import Segments

from ..ops.gathering import repeat_rows
from ..ops.keys import regrid
from ..ops.lookups import keep_marked
from ..ops.segments import count_up, lengths
from ..ops.selection import keep_rows
from ..ops.sparse_products import spgemm
from ._arrays import SparseArray, assemble
from ._convert import convert
from ._grouping import leading_runs
from ._layout import affordable, coordinate, kind_like, rebuilt, widened
from ._pattern import CsrPattern, check_grid, find_keys
from ._spmm import block_diagonal, compressed_rows


def times_sparse(x1: Array, x2: Array) -> SparseArray:
    """Multiply ``(M, K)`` by ``(K, N)``, or two such batches, in a dtype that `spgemm` takes.

    The result follows the left's format, and stores each sum that has a term, even if it is zero.
    """
    like = cast("SparseArray", x1)
    left, right = (widened(cast("SparseArray", x), x.ndim) for x in (x1, x2))
    grid = check_grid((*left.shape[:-1], right.shape[-1]))
    if not all(affordable(math.prod(x.shape[:-1]), x) for x in (left, right)):
        keys, values = _hypersparse(left, right)
        return rebuilt(like, keys, grid, values)
    first, second = block_diagonal(left).segments(), compressed_rows(right).segments()
    rows, values = spgemm(first, left._values, second, right._values, grid[-1])
    product = assemble(CsrPattern(rows, grid), values, like._fill)
    return convert(product, kind_like(like, grid), len(grid))


def _hypersparse(left: SparseArray, right: SparseArray) -> tuple[Array, Array]:
    """Multiply with only the rows that hold entries numbered. Return keys and values."""
    left_rows, left_offsets = _occupied_rows(left)
    right_rows, right_offsets = _occupied_rows(right)
    weights = (left.shape[-1], 0, 1)[-left.ndim :]
    wanted = regrid(left._pattern.keys(), left.shape, weights)
    met = find_keys(right_rows, wanted)
    is_met, width = met >= 0, right.shape[-1]
    rows, values = spgemm(
        keep_marked(Segments(left_offsets, met), is_met),
        keep_rows(left._values, is_met),
        Segments(right_offsets, coordinate(right._pattern.keys(), right.shape, right.ndim - 1)),
        right._values,
        width,
    )
    return repeat_rows(left_rows * width, lengths(rows.offsets)) + rows.keys, values


def _occupied_rows(x: SparseArray) -> tuple[Array, Array]:
    runs = leading_runs(x, x.ndim - 1)
    return count_up(runs.offsets.size - 1, x) if runs.keys is None else runs.keys, runs.offsets
