"""The pairs of a submanifold kernel, found by searching sorted keys.

Layer ``t`` of a launch is tap ``t`` of the first half, and its tiles divide the targets. The second
half mirrors the first and the middle tap is the identity, so neither needs a search. The same
kernel runs twice, to count and then, after a scan, to fill, which spares a table of every tap at
every site. No tile is empty.
"""

from __future__ import annotations

from ._arithmetic import lower_bound, steps
from ._declare import Int32s, Int64s, NdItem, Plan, kernel
from ._team import join, publish_total, scan


@kernel()
def find_adjacent_chunks(
    item: NdItem,
    plan: Plan,
    keys: Int64s,
    bundles: Int64s,
    half: int,
    nearest: Int32s,
    filling: int,
    totals: Int64s,
    sources: Int32s,
    targets: Int32s,
) -> None:
    """Find up to three taps whose shifts are consecutive, from one merge that `nearest` keeps.

    Here a layer is such a bundle, and `bundles` has its first tap, first shift and length.
    """
    team = join(item, plan)
    bundle, near = bundles + 3 * team.layer, nearest + team.layer * team.size
    own, shift, length = totals + (bundle[0] * team.tiles + team.tile), bundle[1], bundle[2]
    a = b = c = spare = 0
    if filling:
        a, b, c = own[0], own[min(1, length - 1) * team.tiles], own[min(2, length - 1) * team.tiles]
        # A miss is stored too, which saves a branch, where the identity will overwrite it.
        spare = totals[half * team.tiles] + team.start
    else:
        # The shift is negative, so a source never passes its target.
        source, target = lower_bound(keys, 0, team.start, keys[team.start] + shift), team.start
        while target < team.stop:
            have, want = keys[source], keys[target] + shift
            near[target] = source
            source += have <= want
            target += have >= want
    for target in steps(team.start, team.stop, 1):
        first, want = near[target], keys[target] + shift
        has_a = int(keys[first] == want)
        has_b = int(keys[first + has_a] == want + 1) & int(length > 1)
        has_c = int(keys[first + has_a + has_b] == want + 2) & int(length > 2)
        if filling:
            slot = spare + ((a - spare) & -has_a)
            sources[slot], targets[slot] = first, target
            slot = spare + ((b - spare) & -has_b)
            sources[slot], targets[slot] = first + has_a, target
            slot = spare + ((c - spare) & -has_c)
            sources[slot], targets[slot] = first + has_a + has_b, target
        a, b, c = a + has_a, b + has_b, c + has_c
    if not filling:
        own[0] = a
        if length > 1:
            own[team.tiles] = b
        if length > 2:
            own[2 * team.tiles] = c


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
