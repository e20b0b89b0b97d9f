"""Binary search. A work-item answers one query at a time, in a single launch."""

from __future__ import annotations

from ._arithmetic import lower_bound, steps
from ._declare import Int64s, NdItem, Plan, kernel
from ._team import join

_NEAR = 16


@kernel()
def search_sorted(
    item: NdItem, plan: Plan, keys: Int64s, length: int, queries: Int64s, out: Int64s
) -> None:
    """Count the keys below each query. Queries often rise, so look just past the last answer."""
    team = join(item, plan)
    found = 0
    for place in steps(team.start + team.lane, team.stop, team.lanes):
        query, start, stop = queries[place], 0, length
        near = found + _NEAR * team.lanes
        if found > 0 and near < length and keys[found - 1] < query <= keys[near]:
            start, stop = found, near
        found = lower_bound(keys, start, stop, query)
        out[place] = found
