"""Triangles and diagonals of sparse matrices."""

from __future__ import annotations

import functools
import math

import array_api as xp
from array_api.extend import handles

from ..ops.segments import count_up
from ..ops.selection import keep_rows
from ._arrays import SparseArray, assemble, lazy_copy
from ._convert import convert
from ._growth import KEEP_ZERO, check_growth, storage
from ._layout import absent_unlike, refilled, sparse_axes, widened
from ._pattern import CsrPattern
from ._picking import pick, take_runs


def _triangle(x: SparseArray, *, k: int, lower: bool) -> SparseArray:
    # The other triangle is zero, so a fill value that is not has to be stored.
    zero, (height, width) = x.dtype.type(0), x.shape[-2:]
    cause = f"a triangle is zero outside, so its absent {x._fill}s must be stored"
    check_growth(absent_unlike(x, zero), storage(x), cause, KEEP_ZERO)
    if x.format == "csr" and x._fill == 0 and x.nnz:
        offsets, rows = x._pattern.segments().offsets, count_up(math.prod(x.shape[:-1]), x)
        first = max(-height, min(k + lower, width))
        edges = xp.clip((rows if x.ndim == 2 else rows % height) + first, 0, width)
        cuts = x._pattern.rank(rows * width + edges)
        runs, values = take_runs(x, *((offsets[:-1], cuts) if lower else (cuts, offsets[1:])))
        return assemble(CsrPattern(runs, x.shape), values, x._fill)
    flat = refilled(x, x.ndim, zero)
    bands = flat._pattern.weighted((*[0] * (x.ndim - 2), 0, 1))
    bands = bands - flat._pattern.weighted((*[0] * (x.ndim - 2), 1, 0))
    inside = bands <= k if lower else bands >= k
    kept = assemble(flat._pattern.keep(inside), keep_rows(flat._values, inside), flat._fill)
    return convert(kept, type(x._pattern), sparse_axes(x))


handles("tril")(functools.partial(_triangle, lower=True))
handles("triu")(functools.partial(_triangle, lower=False))


@handles("linalg.diagonal")
def _diagonal(x: SparseArray, *, offset: int) -> SparseArray:
    x = widened(x, x.ndim)
    *batch, rows, columns = x.shape
    count = min(rows + min(offset, 0), columns - max(offset, 0))
    first = offset if offset >= 0 else -offset * columns
    line = range(first, first + count * (columns + 1), columns + 1)
    return lazy_copy(pick(x, (*batch, rows * columns), [*map(range, batch), line]))
