"""Sparse convolution for GPUs, in tiles of registers.

A sub-group owns a tile of targets and a panel of output columns, with a column in each lane. It
takes each tap's pairs in the tile eight at a time: their sums are in registers, and their inputs
are read once, a channel per lane, and shared. Only one lane ever touches a sum, so there are no
barriers or atomics, and the order of a sum depends on neither the tiles nor the schedule.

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
from ._team import join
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
    multiply_matrices, items = matrix_multiplier(width), DEPTH // width

    @inline
    def step(x: Array, rows: Array, left: int, lane: int, weights: Array, sums: Array) -> None:
        inputs = registers(x[0])
        for each in steps(0, items, 1):
            level = narrow(lane * items + each)
            own = x + narrow(min(level, narrow(left - 1)))
            for row in steps(0, ROWS, 1):
                inputs[row * items + each] = zero_unless(level < left, own[rows[row]])
        run = retype(weights, np.int32) + narrow(lane * (DEPTH // 2))
        for part in steps(0, share, 1):
            multiply_matrices(inputs, run + part * width * (DEPTH // 2), sums + part * ROWS)

    return step


def _convolver(name: str, columns: int, dtypes: tuple[str, ...], xmx: int = 0) -> Kernel:
    """Make the kernel for panels of `columns`, on XMX units whose sub-groups are `xmx` wide."""
    width = xmx or SUB_GROUP_WIDTH
    share, width_bits = columns // width, width.bit_length() - 1  # A lane has `share` columns.
    step = _xmx_step(width, share) if xmx else _plain_step(share)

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
        out: Totals,
    ) -> None:
        team = join(item, plan)
        lane, zero = narrow(team.lane & (width - 1)), from_bits(out, 0)
        task = team.start + broadcast(narrow(team.lane >> width_bits), 0)
        if task >= team.stop:
            return
        tile, panel = divide(task, panels)
        group, number = divide(panel, group_panels)
        first = group * group_outputs + number * columns
        count = narrow(min(group_outputs - number * columns, columns))
        x, own = features + group * depth, out + (first + lane)
        low, high = tile * span * outputs, min(tile * span + span, sites) * outputs
        for part in steps(0, share, 1):
            if lane + part * width < count:
                start = bias[first + lane + part * width] if has_bias else zero
                for row in steps(low, high, outputs):
                    own[row + part * width] = start
        for tap in steps(0, taps, 1):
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
                for part in steps(0, share, 1):
                    for row in steps(0, ROWS, 1):
                        sums[part * ROWS + row] = zero
                    if lane + part * width < count:
                        for row in steps(0, ROWS, 1):
                            sums[part * ROWS + row] = (own + cells[row])[part * width]
                for level in small_steps(0, depth, DEPTH):
                    left = narrow(depth - level)
                    step(x + level, rows, left, lane, weights + level * columns, sums)
                for part in steps(0, share, 1):
                    if lane + part * width < count:
                        for row in steps(0, ROWS, 1):
                            (own + cells[row])[part * width] = sums[part * ROWS + row]
        for part in steps(0, share, 1):
            if is_activated and lane + part * width < count:
                for row in steps(low + part * width, high + part * width, outputs):
                    total: Any = own[row]
                    own[row] = activated(total, total, from_bits(out, slope))

    return convolve


convolve_16 = _convolver("convolve_16", 16, (*_HALVES, "f4", "f8"))
convolve_32 = _convolver("convolve_32", 32, (*_HALVES, "f4"))
convolve_xmx8 = _convolver("convolve_xmx8", 32, _HALVES, xmx=8)
convolve_xmx16 = _convolver("convolve_xmx16", 32, _HALVES, xmx=16)
