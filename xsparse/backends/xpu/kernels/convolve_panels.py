"""Sparse convolution for GPUs, in tiles of registers.

A sub-group owns a tile of targets and a panel of output columns, with a column in each lane. It
takes each tap's pairs in the tile eight at a time: their sums are in registers, and their inputs
are read once, a channel per lane, and shared. Only one lane ever touches a sum, so there are no
atomics, and the order of a sum does not depend on the schedule.

If that makes too few sub-groups, `splits` of one work-group share the taps, each with a slab of
`partial` for its sums. After a barrier they add those up, in order. With one, `partial` is `out`.

A first launch pads the weights with zeros and packs them in the order in which lanes read them:
``(taps, panels, runs, columns of a panel, run)``, where a run is of adjacent input channels. Panels
do not straddle groups. Sums of halves are float32. Both sides have fewer than 2**31 values.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ._activation import activated
from ._arithmetic import divide, narrow, small_steps, steps
from ._declare import (
    SUB_GROUP_WIDTH,
    Array,
    Divisor,
    Int32s,
    Int64s,
    Kernel,
    NdItem,
    Plan,
    Totals,
    Values,
    Words,
    inline,
    kernel,
)
from ._pointers import from_bits, retype
from ._registers import DEPTH, ROWS, matrix_multiplier, registers, widen, zero_unless
from ._sub_groups import broadcast
from ._team import global_barrier, join
from ._vectors import multiply_add

_HALVES = "f2", "u2"  # bfloat16 comes as uint16.
_RUN = 4  # Without XMX. With it, a run is `DEPTH` channels.


@kernel(Words=("u2", "u4", "u8"))
def pack_weights_groups(
    item: NdItem,
    plan: Plan,
    weights: Words,
    tap_stride: int,
    level_stride: int,
    output_stride: int,
    depth: int,
    group_outputs: int,
    run: Divisor,
    columns: Divisor,
    runs: Divisor,
    group_panels: Divisor,
    groups: Divisor,
    packed: Words,
) -> None:
    """Fill each place of the packed weights, from either layout."""
    team = join(item, plan)
    for place in steps(team.start + team.lane, team.stop, team.lanes):
        rest, level = divide(place, run)
        rest, column = divide(rest, columns)
        rest, number = divide(rest, runs)
        rest, panel = divide(rest, group_panels)
        tap, group = divide(rest, groups)
        level, column = level + number * run.value, column + panel * columns.value
        packed[place] = 0
        if level < depth and column < group_outputs:
            own = weights + (group * group_outputs + column) * output_stride
            packed[place] = own[tap * tap_stride + level * level_stride]


def _plain_step(share: int) -> Callable[..., None]:
    @inline
    def step(x: Array, rows: Array, left: int, lane: int, weights: Array, sums: Array) -> None:
        """Add the products of up to `DEPTH` of the `left` channels that remain."""
        inputs, own = registers(sums[0]), x + narrow(min(lane, narrow(left - 1)))
        for row in steps(0, ROWS, 1):
            inputs[row] = zero_unless(lane < left, widen(own[rows[row]]))
        for first in steps(0, DEPTH, _RUN):
            if first == 0 or first < left:
                run = weights + narrow(lane * _RUN) + first * share * SUB_GROUP_WIDTH
                for level in steps(0, _RUN, 1):
                    for part in steps(0, share, 1):
                        weight = widen(run[part * SUB_GROUP_WIDTH * _RUN + level])
                        for row in steps(0, ROWS, 1):
                            value, cell = broadcast(inputs[row], first + level), part * ROWS + row
                            sums[cell] = multiply_add(value, weight, sums[cell])

    return step


def _xmx_step(width: int, share: int) -> Callable[..., None]:
    multiply_matrices = matrix_multiplier(width)
    word = np.int32 if width < DEPTH else np.int16  # What a lane holds of a row.

    @inline
    def step(x: Array, rows: Array, left: int, lane: int, weights: Array, sums: Array) -> None:
        """Add the products of `DEPTH` channels, which must all be there."""
        own = retype(x, word) + lane
        inputs = registers(own[0])
        for row in steps(0, ROWS, 1):
            inputs[row] = retype(retype(own, x) + rows[row], word)[0]
        run = retype(weights, np.int32) + narrow(lane * (share * DEPTH // 2))
        for part in steps(0, share, 1):
            multiply_matrices(inputs, run + part * (DEPTH // 2), sums + part * ROWS, x)

    return step


def _convolver(name: str, columns: int, dtypes: tuple[str, ...], xmx: int = 0) -> Kernel:
    """Make the kernel for panels of `columns`, on XMX units whose sub-groups are `xmx` wide."""
    width = xmx or SUB_GROUP_WIDTH
    share, width_bits = columns // width, width.bit_length() - 1  # A lane has `share` columns.
    step = _xmx_step(width, share) if xmx else _plain_step(share)
    # XMX leaves little to do but move sums, so there a lane's are adjacent, and move together.
    lane_stride, part_stride, together = (share, 1, share) if xmx else (1, width, 1)
    reach = share * part_stride

    @kernel(name=name, plans=("groups",), sub_group_width=width, Values=dtypes)
    def convolve(
        item: NdItem,
        plan: Plan,
        features: Values,
        inputs: int,
        packed: Values,
        taps: int,
        depth: int,
        padded_depth: int,
        outputs: int,
        group_outputs: int,
        panels: Divisor,
        group_panels: Divisor,
        bias: Totals,
        has_bias: int,
        slope: int,
        is_activated: int,
        sources: Int32s,
        targets: Int32s,
        slices: Int64s,
        span: int,
        sites: int,
        splits: Divisor,
        partial: Totals,
        out: Totals,
    ) -> None:
        team = join(item, plan)
        lane, zero = narrow(team.lane & (width - 1)), from_bits(out, 0)
        task = team.start + broadcast(narrow(team.lane >> width_bits), 0)
        rest, split = divide(task, splits)
        tile, panel = divide(rest, panels)
        group, number = divide(panel, group_panels)
        column = narrow(lane * lane_stride)
        first = group * group_outputs + number * columns + column
        left = narrow(narrow(min(group_outputs - number * columns, columns)) - column)
        # Past the last task there are no rows, but those lanes too must reach the barrier.
        low, high = tile * span * outputs, min(tile * span + span, sites) * outputs
        x, slab = features + group * depth, sites * outputs
        own = partial + (split * slab + first)
        for part in steps(0, reach, part_stride):
            if part < left:
                start = bias[first + part] if has_bias and not split else zero
                for row in steps(low, high, outputs):
                    own[row + part] = start
        for tap in steps(split, taps if task < team.stop else 0, splits.value):
            begin = slices[tile * taps + tap]
            length = narrow(slices[(tile + 1) * taps + tap] - begin)
            weights = packed + (tap * panels.value + panel) * padded_depth * columns
            for batch in small_steps(0, length, ROWS):
                # Past the end, repeat the last pair: all are read before any is written.
                pair = narrow(min(narrow(batch + (lane & (ROWS - 1))), narrow(length - 1)))
                source = narrow((sources + begin)[pair] * inputs)
                target = narrow((targets + begin)[pair] * outputs)
                rows, cells, sums = registers(source), registers(target), registers(zero)
                for row in steps(0, ROWS, 1):
                    rows[row], cells[row] = broadcast(source, row), broadcast(target, row)
                for cell in steps(0, share * ROWS, 1):
                    sums[cell] = zero
                for part in steps(0, share, together):
                    if part * part_stride < left:
                        for row in steps(0, ROWS, 1):
                            for each in steps(part, part + together, 1):
                                sums[each * ROWS + row] = (own + cells[row])[each * part_stride]
                for level in small_steps(0, depth, DEPTH):
                    step(
                        x + level,
                        rows,
                        narrow(depth - level),
                        lane,
                        weights + level * columns,
                        sums,
                    )
                for part in steps(0, share, together):
                    if part * part_stride < left:
                        for row in steps(0, ROWS, 1):
                            for each in steps(part, part + together, 1):
                                (own + cells[row])[each * part_stride] = sums[each * ROWS + row]
        if splits.value > 1:
            global_barrier(team)
        for part in steps(first, first + reach, part_stride):
            if (is_activated or splits.value > 1) and part - first < left:
                for row in steps(low + split * outputs, high, splits.value * outputs):
                    total: Any = partial[row + part]
                    for other in steps(slab, splits.value * slab, slab):
                        total = total + partial[other + row + part]
                    out[row + part] = activated(total, total, from_bits(out, slope))

    return convolve


convolve_16 = _convolver("convolve_16", 16, (*_HALVES, "f4", "f8"))
convolve_32 = _convolver("convolve_32", 32, (*_HALVES, "f4"))
convolve_xmx8 = _convolver("convolve_xmx8", 32, _HALVES, xmx=8)
convolve_xmx16 = _convolver("convolve_xmx16", 32, _HALVES, xmx=16)
