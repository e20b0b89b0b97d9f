"""The segmented sum of rows, which may be picked by an index. `_run_sums` tells how it is cut."""

from __future__ import annotations

import numpy as np

from ._arithmetic import divide, small_quotient, steps
from ._declare import (
    BOTH_PLANS,
    SUB_GROUP_WIDTH,
    Divisor,
    Indices,
    Int64s,
    NdItem,
    Plan,
    Values,
    kernel,
)
from ._pointers import from_bits, index_parts, retype
from ._run_sums import (
    PICKED,
    ROW,
    SCRATCH,
    SUMMED,
    Terms,
    pass_carries,
    run_at,
    share_of,
    sum_column,
    sum_share,
    walk_runs,
)
from ._sub_groups import sum_strided
from ._team import barrier, join


@kernel(Values=SUMMED)
def sum_rows_chunks(
    item: NdItem,
    plan: Plan,
    offsets: Int64s,
    runs: int,
    rows: Values,
    width: int,
    picks: Indices,
    picked: int,
    one: int,
    columns: int,
    carries: Values,
    out: Values,
) -> None:
    """Walk the runs in turn. One column's loop is so short that it gets a copy with no tests."""
    team = join(item, plan)
    if width == 1 and not picked:
        walk_runs(team, Terms(ROW, rows, 1, picks, rows, picks), offsets, runs, one, carries, out)
    else:
        terms = Terms(PICKED if picked else ROW, rows, width, picks, rows, picks)
        walk_runs(team, terms, offsets, runs, one, carries, out)


@kernel(Values=SUMMED, scratch=SCRATCH)
def sum_rows_groups(
    item: NdItem,
    plan: Plan,
    offsets: Int64s,
    runs: int,
    rows: Values,
    width: int,
    picks: Indices,
    picked: int,
    one: int,
    columns: int,
    carries: Values,
    out: Values,
) -> None:
    """Sum a share of the tile in each sub-group. Each kind of term has its own loops."""
    team = join(item, plan)
    share, (index, is_wide) = share_of(team, offsets, runs, columns), index_parts(picks)
    if not picked:
        total = sum_share(Terms(ROW, rows, width, index, rows, index), share, offsets, out)
    elif is_wide:
        wide = retype(index, np.int64)
        total = sum_share(Terms(PICKED, rows, width, wide, rows, index), share, offsets, out)
    else:
        total = sum_share(Terms(PICKED, rows, width, index, rows, index), share, offsets, out)
    pass_carries(team, share, total, width, carries, out)


@kernel(plans=BOTH_PLANS, Values=SUMMED, scratch=(0, 1))
def add_carries(
    item: NdItem,
    plan: Plan,
    offsets: Int64s,
    runs: int,
    span: Divisor,
    width: int,
    columns: int,
    carries: Values,
    out: Values,
) -> None:
    """Add, to the first run that ends in a tile, what the tiles before it carried."""
    team = join(item, plan)
    run = run_at(offsets, 0, runs, team.start)
    earliest = divide(offsets[run] + run, span)[0]
    if earliest == team.tile or offsets[run + 1] + run >= team.stop:
        return
    terms, sums = Terms(ROW, carries, width, offsets, carries, offsets), retype(team.scratch, out)
    slot, slots = small_quotient(team.lane, columns), small_quotient(team.lanes, columns)
    own, share = team.lane - slot * columns, small_quotient(team.tile - earliest + slots - 1, slots)
    start = min(earliest + slot * share, team.tile)
    for first in steps(0, width, columns):
        column = min(first + own, width - 1)
        total = sum_column(terms, start, min(start + share, team.tile), column)
        if not team.solo:
            sums[team.lane] = sum_strided(total, team.lane & (SUB_GROUP_WIDTH - 1), columns)
            barrier(team)
            total = from_bits(out, 0)
            for other in steps(own, team.lanes if slot == 0 else 0, SUB_GROUP_WIDTH):
                total += sums[other]
            barrier(team)
        if slot == 0 and first + own < width:
            out[run * width + column] += total
