"""SpMV and SpMM: each entry adds its weight times the dense row that it picks.

`_run_sums` tells how the work is cut. `add_carries` must follow each of these.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ._declare import FLOATS, Array, Indices, Int32s, Int64s, NdItem, Plan, Values, inline, kernel
from ._pointers import index_parts, retype
from ._run_sums import (
    COMPLEX,
    PERMUTED,
    SCRATCH,
    SUMMED,
    WEIGHTED,
    Share,
    Terms,
    pass_carries,
    share_of,
    sum_share,
    walk_runs,
)
from ._team import join


@kernel(Values=SUMMED)
def spmm_chunks(
    item: NdItem,
    plan: Plan,
    offsets: Int64s,
    runs: int,
    rows: Values,
    width: int,
    picks: Indices,
    weights: Values,
    one: int,
    columns: int,
    carries: Values,
    out: Values,
) -> None:
    """Walk the runs in turn. A vector's loop is so short that it gets a copy with no tests."""
    team = join(item, plan)
    if width == 1:
        terms = Terms(WEIGHTED, rows, 1, picks, weights, picks)
        walk_runs(team, terms, offsets, runs, one, carries, out)
    else:
        terms = Terms(WEIGHTED, rows, width, picks, weights, picks)
        walk_runs(team, terms, offsets, runs, one, carries, out)


@kernel(Values=FLOATS)
def complex_spmm_chunks(
    item: NdItem,
    plan: Plan,
    offsets: Int64s,
    runs: int,
    rows: Values,
    width: int,
    picks: Indices,
    weights: Values,
    one: int,
    columns: int,
    carries: Values,
    out: Values,
) -> None:
    """Walk the runs in turn, once for each complex column."""
    terms = Terms(COMPLEX, rows, width, picks, weights, picks)
    walk_runs(join(item, plan), terms, offsets, runs, one, carries, out)


@inline
def _multiply(terms: Terms, share: Share, offsets: Array, out: Array) -> Any:
    """Do `sum_share` with loops of their own for each type of `Indices`."""
    kind, rows, width, picks, weights, order = terms
    index, is_wide = index_parts(picks)
    if is_wide:
        wide = retype(index, np.int64)
        return sum_share(Terms(kind, rows, width, wide, weights, order), share, offsets, out)
    return sum_share(Terms(kind, rows, width, index, weights, order), share, offsets, out)


@kernel(Values=SUMMED, scratch=SCRATCH)
def spmm_groups(
    item: NdItem,
    plan: Plan,
    offsets: Int64s,
    runs: int,
    rows: Values,
    width: int,
    picks: Indices,
    weights: Values,
    one: int,
    columns: int,
    carries: Values,
    out: Values,
) -> None:
    """Multiply a share of the tile in each sub-group."""
    team = join(item, plan)
    share = share_of(team, offsets, runs, columns)
    total = _multiply(Terms(WEIGHTED, rows, width, picks, weights, offsets), share, offsets, out)
    pass_carries(team, share, total, width, carries, out)


@kernel(Values=FLOATS, scratch=SCRATCH)
def spmm_transposed_groups(
    item: NdItem,
    plan: Plan,
    offsets: Int64s,
    runs: int,
    rows: Values,
    width: int,
    picks: Indices,
    weights: Values,
    order: Int32s,
    one: int,
    columns: int,
    carries: Values,
    out: Values,
) -> None:
    """Do `spmm_groups` for a matrix's sorted columns, with its weights read where they lie."""
    team = join(item, plan)
    share = share_of(team, offsets, runs, columns)
    total = _multiply(Terms(PERMUTED, rows, width, picks, weights, order), share, offsets, out)
    pass_carries(team, share, total, width, carries, out)


@kernel(Values=FLOATS, scratch=SCRATCH)
def complex_spmm_groups(
    item: NdItem,
    plan: Plan,
    offsets: Int64s,
    runs: int,
    rows: Values,
    width: int,
    picks: Indices,
    weights: Values,
    one: int,
    columns: int,
    carries: Values,
    out: Values,
) -> None:
    """Do `spmm_groups` with a column's real part in one lane and its imaginary part in the next."""
    team = join(item, plan)
    share = share_of(team, offsets, runs, columns)
    total = _multiply(Terms(COMPLEX, rows, width, picks, weights, offsets), share, offsets, out)
    pass_carries(team, share, total, width, carries, out)
