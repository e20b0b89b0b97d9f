"""The pairs of a strided or padded kernel, and the output sites that they reach.

Division is done once per site and per tap of an axis, in a first launch. An output key is then the
sum of three of those terms, and the pairs are counted, scanned and filled, a layer per tap. After a
sort of the keys reached, the same count, scan and fill numbers the distinct ones.
"""

from __future__ import annotations

from ._arithmetic import divide, divisor_at, steps
from ._declare import BOTH_PLANS, Divisor, Indices, Int32s, Int64s, NdItem, Plan, kernel
from ._team import join, publish_total, scan


@kernel()
def window_terms(item: NdItem, plan: Plan, keys: Int64s, axes: Int64s, terms: Int64s) -> None:
    """Write each site's share of its output key, or -1, in a row per tap of W, then H, then D.

    For each of those, `axes` has divisors for the extent and stride, and then the kernel's size,
    padding and dilation and the output's extent. The rows of D include the batch's share.
    """
    team = join(item, plan)
    for site in steps(team.start + team.lane, team.stop, team.lanes):
        rest, weight, slot = keys[site], 1, site
        for axis in steps(0, 30, 10):
            rest, position = divide(rest, divisor_at(axes, axis))
            stride, extent = divisor_at(axes, axis + 3), axes[axis + 9]
            batch = rest * extent if axis == 20 else 0
            for tap in steps(0, axes[axis + 6], 1):
                reach = position + axes[axis + 7] - tap * axes[axis + 8]
                output, remainder = divide(max(reach, 0), stride)
                inside = (reach >= 0) & (remainder == 0) & (output < extent)
                terms[slot] = ((batch + output) * weight) | (int(inside) - 1)
                slot += team.size
            weight *= extent


@kernel(plans=BOTH_PLANS)
def reach_outputs(
    item: NdItem,
    plan: Plan,
    terms: Int64s,
    height: Divisor,
    width: Divisor,
    filling: int,
    totals: Int64s,
    sources: Int32s,
    reached: Int64s,
) -> None:
    """Count, or list with their output keys, the tile's sites that reach an output by this tap."""
    team = join(item, plan)
    rest, along_w = divide(team.layer, width)
    along_d, along_h = divide(rest, height)
    xs = terms + along_w * team.size
    ys = terms + (width.value + along_h) * team.size
    zs = terms + (width.value + height.value + along_d) * team.size
    if not filling:
        count = 0
        for site in steps(team.start + team.lane, team.stop, team.lanes):
            count += (xs[site] | ys[site] | zs[site]) >= 0
        publish_total(team, count, totals)
        return
    slot, end, first = totals[team.group], totals[team.group + 1], team.start
    while slot < end:
        site = min(first + team.lane, team.stop - 1)
        x, y, z = xs[site], ys[site], zs[site]
        inside = int((x | y | z) >= 0) & int(team.solo or first + team.lane < team.stop)
        before, total = scan(team, inside)
        if team.solo or inside:  # Alone, a stray store is overwritten and saves a branch.
            sources[slot + before], reached[slot + before] = site, x + y + z
        slot, first = slot + total, first + team.lanes


@kernel(plans=BOTH_PLANS)
def number_outputs(
    item: NdItem,
    plan: Plan,
    reached: Int64s,
    pairs: Indices,
    filling: int,
    totals: Int64s,
    out_keys: Int64s,
    targets: Int32s,
) -> None:
    """Count the distinct sorted keys, or list them and give each of their `pairs` its target."""
    team = join(item, plan)
    count = totals[team.tile] if filling else 0
    for first in steps(team.start, team.stop, team.lanes):
        place = first + team.lane
        is_new = 0
        if place < team.stop:
            is_new = int(place == 0 or reached[place] != reached[place - 1])
        if filling:
            before, total = scan(team, is_new)
            site = count + before + is_new - 1
            if place < team.stop:
                targets[pairs[place]] = site
                if is_new:
                    out_keys[site] = reached[place]
            count += total
        else:
            count += is_new
    if not filling:
        publish_total(team, count, totals)
