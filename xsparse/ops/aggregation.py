"""Aggregation over a graph: each run of entries reduces the weighted rows that its keys pick.

Rows have an axis of heads, and an entry has a weight for each head. No result needs a row for every
entry: the composed forms work in slabs.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

import array_api as xp
from array_api import Array
from array_api.backend import Segments, operation
from array_api.extend import reshaped

from .gathering import as_rows, repeat_rows, take_rows
from .products import slabs, spmm_transposed
from .reductions import Reduction, reduce_segments
from .segments import lengths

MAX_RUN = 512  # Callers cut up a longer run. That keeps the work even, and a float sum accurate.


@operation
def aggregate_sum(runs: Segments[Array], rows: Array, weights: Array | None, order: Array) -> Array:
    """Sum ``weights[order[e], :, None] * rows[keys[e]]`` over each run: SpMM with heads.

    Parameters
    ----------
    runs
        Any number of runs, each of zero to `MAX_RUN` entries. Keys are int32 below `n`, and may be
        in any order and repeat.
    rows
        ``(n, heads, width)`` of int64, float32 or float64. Only `n` may be zero. Integers wrap.
    weights
        ``(entries, heads)`` of that dtype, or None for ones.
    order
        ``(entries,)`` int32: for each key, the row of its weights. It increases within a run.

    Returns
    -------
    Array
        ``(runs, heads, width)`` of that dtype, which is zero for an empty run.
    """
    if weights is None or rows.shape[1] > 1:
        return reduce_in_slabs(runs, rows, weights, order, "sum")
    sums = spmm_transposed(runs, reshaped(weights, order.size), order, as_rows(rows))
    return reshaped(sums, sums.shape[0], *rows.shape[1:])


@operation
def aggregate_extreme(
    runs: Segments[Array], rows: Array, weights: Array | None, order: Array, is_max: bool
) -> tuple[Array, Array]:
    """Find the greatest or the least of the terms that `aggregate_sum` adds.

    Parameters
    ----------
    runs, rows, weights, order
        As for `aggregate_sum`.
    is_max
        True for the greatest. NaN beats any number either way, and of equals the first wins.

    Returns
    -------
    extremes
        Array: ``(runs, heads, width)`` of the rows' dtype, which is zero for an empty run.
    winners
        Array: int32 of that shape: the `order` of the entry that won, or -1 for an empty run.
    """
    shape = runs.offsets.size - 1, *rows.shape[1:]
    extremes = xp.empty(shape, dtype=rows.dtype, device=rows.device)
    winners = xp.empty(shape, dtype=xp.int32, device=rows.device)
    for part, terms, offsets, places in _slabs_of_terms(runs, rows, weights, order):
        best, counts = reduce_segments(terms, offsets, "max" if is_max else "min"), lengths(offsets)
        is_best = (terms == repeat_rows(best, counts)) | (terms != terms)
        candidates = xp.where(is_best, places[:, None, None], xp.iinfo(xp.int32).max)
        is_occupied = (counts > 0)[:, None, None]
        extremes[part, ...] = xp.where(is_occupied, best, 0)
        winners[part, ...] = xp.where(is_occupied, reduce_segments(candidates, offsets, "min"), -1)
    return extremes, winners


def reduce_in_slabs(
    runs: Segments[Array], rows: Array, weights: Array | None, order: Array, reduction: Reduction
) -> Array:
    """Reduce the terms of `aggregate_sum` as `reduce_segments` does. Runs may be of any length."""
    out = xp.empty((runs.offsets.size - 1, *rows.shape[1:]), dtype=rows.dtype, device=rows.device)
    for part, terms, offsets, _ in _slabs_of_terms(runs, rows, weights, order):
        out[part, ...] = reduce_segments(terms, offsets, reduction)
    return out


def _slabs_of_terms(
    runs: Segments[Array], rows: Array, weights: Array | None, order: Array
) -> Iterator[tuple[slice, Array, Array, Array]]:
    """Yield each slab's runs, its terms, their offsets and their `order`."""
    offsets, keys = runs
    for start, stop, first, last in slabs(offsets, offsets * math.prod(rows.shape[1:])):
        terms, places = take_rows(rows, keys[first:last]), order[first:last]
        if weights is not None:
            terms = terms * take_rows(weights, places)[:, :, None]
        yield slice(start, stop), terms, offsets[start : stop + 1] - first, places
