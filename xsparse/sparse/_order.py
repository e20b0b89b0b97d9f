"""Order statistics of a sparse matrix's rows: sort the entries, and count the absent ones in."""

from __future__ import annotations

from collections.abc import Callable

import array_api as xp
from array_api import Array
from array_api.extend import handles

from ..ops.gathering import take_rows
from ..ops.ordering import group_keys, search_sorted
from ..ops.reductions import reduce_segments
from ..ops.segments import count_up, lengths, ranges
from ._arrays import SparseArray, assemble, cast_fill
from ._convert import prune, to_coo, to_dense
from ._layout import affordable
from ._lookup import blocks_at
from ._pattern import CooPattern, unite

Statistic = Callable[[Callable[[Array], Array], Callable[[], Array]], Array]


@handles("order_statistics")
def _order_statistics(x: SparseArray, statistic: Statistic, sparse: bool | None) -> Array:
    """Return the transpose of what `statistic` makes of the rows, a row of results for each.

    It is given a way to look elements up by rank, and one to count those that are not NaN. It sees
    the rows that have entries, and then one that has none and stands for all the others.
    """
    flat, (count, length), fill = to_coo(x, 2), x.shape, x.fill_value
    by_value = xp.argsort(flat._values, stable=False)
    rows = group_keys(take_rows(flat._pattern.keys(), by_value) // length, count)
    ordered = take_rows(flat._values, take_rows(by_value, rows.order))
    offsets = xp.concat([rows.offsets, rows.offsets[-1:]])

    def tally(marked: Array) -> Array:
        return reduce_segments(xp.astype(marked, xp.int64), offsets, "sum")

    starts, absent = offsets[:-1, None], length - lengths(offsets)[:, None]
    below = tally(ordered < fill if fill == fill else ordered == ordered)[:, None]

    def ranked(ranks: Array) -> Array:
        above = xp.where(ranks < below + absent, -1, starts + ranks - absent)
        places = xp.where(ranks < below, starts + ranks, above)
        return xp.reshape(take_rows(ordered, places.ravel(), fill), places.shape)

    table = statistic(ranked, lambda: tally(ordered == ordered) + absent[:, 0] * int(fill == fill))
    # Every order statistic of an empty row is the same.
    empty = cast_fill(table[-1, 0].item(), table.dtype)
    blocks = assemble(CooPattern(rows.keys, (count,)), table[:-1], empty)
    entries = to_coo(blocks, 2)
    result = prune(entries._pattern, entries._values, entries.fill_value).T
    return (
        result
        if sparse or (sparse is None and not affordable(result.size, x))
        else to_dense(result)
    )


@handles("top_candidates")
def _top_candidates(x: SparseArray, k: int) -> tuple[Array, Array]:
    """Return the keys and values of the entries, and of at least each row's first `k` gaps."""
    flat, (count, length) = to_coo(x, 2), x.shape
    keys, starts = flat._pattern.keys(), count_up(count + 1, x) * length
    leading, _ = ranges(starts[:-1], xp.minimum(lengths(search_sorted(keys, starts)) + k, length))
    candidates = CooPattern(unite(keys, leading), x.shape)
    return candidates.keys(), blocks_at(flat, candidates, 2)
