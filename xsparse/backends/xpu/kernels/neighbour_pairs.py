"""The pairs of a submanifold kernel, found by searching sorted keys.

Layer ``t`` of a launch is tap ``t`` of the first half, and its tiles divide the targets. The second
half mirrors the first and the middle tap is the identity, so neither needs a search. The same
kernel runs twice, to count and then, after a scan, to fill: searching again is cheaper than a table
of every tap at every site, and needs no memory. No tile is empty.
"""

from __future__ import annotations

from ._arithmetic import lower_bound, steps
from ._declare import Int32s, Int64s, NdItem, Plan, kernel
from ._team import join, publish_total, scan


@kernel()
def find_neighbours_chunks(
    item: NdItem,
    plan: Plan,
    keys: Int64s,
    shifts: Int64s,
    filling: int,
    totals: Int64s,
    sources: Int32s,
    targets: Int32s,
) -> None:
    """Merge the tile's shifted keys with the keys, with no branch on either."""
    team = join(item, plan)
    shift, target = shifts[team.layer], team.start
    # The shift is negative, so a source never passes its target.
    source = lower_bound(keys, 0, target, keys[target] + shift)
    if filling:
        slot, end = totals[team.group], totals[team.group + 1]
        while slot < end:
            have, want = keys[source], keys[target] + shift
            sources[slot], targets[slot] = source, target
            slot += have == want
            source += have <= want
            target += have >= want
    else:
        count = 0
        while target < team.stop:
            have, want = keys[source], keys[target] + shift
            count += have == want
            source += have <= want
            target += have >= want
        totals[team.group] = count


@kernel()
def find_neighbours_groups(
    item: NdItem,
    plan: Plan,
    keys: Int64s,
    shifts: Int64s,
    filling: int,
    totals: Int64s,
    sources: Int32s,
    targets: Int32s,
) -> None:
    """Search for one target per lane, among the few keys that the tile can reach."""
    team = join(item, plan)
    shift = shifts[team.layer]
    source = lower_bound(keys, 0, team.start, keys[team.start] + shift)
    last = lower_bound(keys, source, team.stop - 1, keys[team.stop - 1] + shift)
    slot = totals[team.group] if filling else 0
    for first in steps(team.start, team.stop, team.lanes):
        target, found = first + team.lane, 0
        if target < team.stop:
            source = lower_bound(keys, source, last, keys[target] + shift)
            found = int(keys[source] == keys[target] + shift)
        if filling:
            before, total = scan(team, found)
            if found:
                sources[slot + before], targets[slot + before] = source, target
            slot += total
        else:
            slot += found
    if not filling:
        publish_total(team, slot, totals)


@kernel()
def mirror_pairs(
    item: NdItem,
    plan: Plan,
    bases: Int64s,
    tiles_per_tap: int,
    half: int,
    sources: Int32s,
    targets: Int32s,
) -> None:
    """Write the identity after the `half` taps found, and then those swapped, in reverse order."""
    team = join(item, plan)
    found, sites = bases[half * tiles_per_tap], team.size
    if team.layer == half:
        for site in steps(team.start + team.lane, team.stop, team.lanes):
            sources[found + site], targets[found + site] = site, site
        return
    start, stop = bases[team.layer * tiles_per_tap], bases[(team.layer + 1) * tiles_per_tap]
    mirror = 2 * found + sites - stop
    for pair in steps(team.start + team.lane, min(team.stop, stop - start), team.lanes):
        sources[mirror + pair], targets[mirror + pair] = (
            targets[start + pair],
            sources[start + pair],
        )
