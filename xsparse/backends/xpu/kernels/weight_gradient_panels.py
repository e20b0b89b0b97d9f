"""The gradient of a convolution's weights for GPUs, in tiles of registers.

The blocks of pairs are those of `weight_gradient`. A sub-group sums, over one block, the outer
products of 16 input channels and a panel of output columns, with a column in each lane. The sums
start from zero for each batch of pairs, so that a long float32 sum stays accurate. Lanes past the
last channel or column repeat it and store nothing. Sums of halves are float32. Both sides have
fewer than 2**31 values.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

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
    inline,
    kernel,
)
from ._pointers import from_bits
from ._registers import DEPTH, ROWS, matrix_multiplier, registers, widen, zero_unless
from ._sub_groups import broadcast
from ._team import join
from ._vectors import multiply_add

_HALVES = "f2", "u2"  # bfloat16 comes as uint16.
_LEVELS = 16  # The input channels of a tile.
_BATCH = 64


class _Side(NamedTuple):
    """The channels of a tile, on one side of the pairs."""

    rows: Array
    width: int
    sites: Array
    channels: int


def _plain_step(share: int, pairs: int) -> Callable[..., None]:
    @inline
    def step(x: _Side, y: _Side, first: int, length: int, lane: int, sums: Array) -> None:
        """Add the products of a few pairs. Both factors are zero past the last, in case of inf."""
        pair = narrow(min(narrow(first + (lane & (pairs - 1))), narrow(length - 1)))
        source, target = narrow(x.sites[pair] * x.width), narrow(y.sites[pair] * y.width)
        inputs, gradients = registers(sums[0]), registers(sums[0])
        for each in steps(0, pairs, 1):
            is_real = each == 0 or narrow(first + each) < length
            own = x.rows + narrow(min(lane, x.channels - 1))
            inputs[each] = zero_unless(is_real, widen(own[broadcast(source, each)]))
            row = broadcast(target, each)
            for part in steps(0, share, 1):
                own = y.rows + narrow(min(lane + part * SUB_GROUP_WIDTH, y.channels - 1))
                gradients[each * share + part] = zero_unless(is_real, widen(own[row]))
        for quarter in steps(0, _LEVELS, 4):
            if quarter == 0 or quarter < x.channels:
                for each in steps(0, pairs, 1):
                    for offset in steps(0, 4, 1):
                        value = broadcast(inputs[each], quarter + offset)
                        for part in steps(0, share, 1):
                            cell = part * _LEVELS + quarter + offset
                            gradient = gradients[each * share + part]
                            sums[cell] = multiply_add(value, gradient, sums[cell])

    return step


def _xmx_step(width: int, share: int) -> Callable[..., None]:
    multiply_matrices, items = matrix_multiplier(width), DEPTH // width

    @inline
    def step(x: _Side, y: _Side, first: int, length: int, lane: int, sums: Array) -> None:
        inputs, gradients = registers(x.rows[0]), registers(x.rows[0])
        for each in steps(0, items, 1):
            wanted = narrow(first + lane * items + each)
            pair = narrow(min(wanted, narrow(length - 1)))
            row = x.rows + narrow(x.sites[pair] * x.width)
            target = narrow(y.sites[pair] * y.width)
            for level in steps(0, _LEVELS, 1):
                value = row[narrow(min(level, x.channels - 1))]
                inputs[level * items + each] = zero_unless(wanted < length, value)
            for holder in steps(0, width, 1):
                number, start = holder * items + each, broadcast(target, holder)
                for part in steps(0, share, 1):
                    value = (y.rows + narrow(min(lane + part * width, y.channels - 1)))[start]
                    is_real = narrow(first + number) < length
                    gradients[part * DEPTH + number] = zero_unless(is_real, value)
        for part in steps(0, share, 1):
            for level in steps(0, _LEVELS, ROWS):
                tile = sums + (part * _LEVELS + level)
                multiply_matrices(inputs + level * items, gradients + part * DEPTH, tile, x.rows)

    return step


def _summer(name: str, columns: int, dtypes: tuple[str, ...], xmx: int = 0) -> Kernel:
    """Make the kernel for panels of `columns`, on XMX units whose sub-groups are `xmx` wide."""
    width = xmx or SUB_GROUP_WIDTH
    share, width_bits = columns // width, width.bit_length() - 1  # A lane has `share` columns.
    pairs = DEPTH if xmx else 8 // share
    step = _xmx_step(width, share) if xmx else _plain_step(share, pairs)

    @kernel(name=name, plans=("groups",), sub_group_width=width, Values=dtypes)
    def weight_gradient(
        item: NdItem,
        plan: Plan,
        features: Values,
        inputs: int,
        upstream: Values,
        outputs: int,
        depth: int,
        group_outputs: int,
        slabs: Divisor,
        group_panels: Divisor,
        groups: Divisor,
        sources: Int32s,
        targets: Int32s,
        edges: Int64s,
        out: Totals,
    ) -> None:
        team = join(item, plan)
        lane, zero = narrow(team.lane & (width - 1)), from_bits(out, 0)
        task = team.start + broadcast(narrow(team.lane >> width_bits), 0)
        if task >= team.stop:
            return
        rest, slab = divide(task, slabs)
        rest, panel = divide(rest, group_panels)
        block, group = divide(rest, groups)
        begin, length = edges[block], narrow(edges[block + 1] - edges[block])
        level, column = slab * _LEVELS, group * group_outputs + panel * columns
        levels = narrow(min(depth - level, _LEVELS))
        count = narrow(min(group_outputs - panel * columns, columns))
        x = _Side(features + (group * depth + level), narrow(inputs), sources + begin, levels)
        y = _Side(upstream + column, narrow(outputs), targets + begin, count)
        sums = registers(zero)
        for batch in small_steps(0, length, _BATCH):
            for cell in steps(0, share * _LEVELS, 1):
                sums[cell] = zero
            for first in small_steps(batch, min(batch + _BATCH, length), pairs):
                step(x, y, first, length, lane, sums)
            own = out + ((block * depth + level) * outputs + column + lane)
            for row in steps(0, _LEVELS, 1):
                for part in steps(0, share, 1):
                    if (row < levels) & (lane + part * width < count):
                        earlier = own[part * width] if batch else zero
                        own[part * width] = earlier + sums[part * _LEVELS + row]
                own = own + outputs

    return weight_gradient


weight_gradient_16 = _summer("weight_gradient_16", 16, (*_HALVES, "f4", "f8"))
weight_gradient_32 = _summer("weight_gradient_32", 32, (*_HALVES, "f4"))
weight_gradient_xmx8 = _summer("weight_gradient_xmx8", 16, _HALVES, xmx=8)
weight_gradient_xmx16 = _summer("weight_gradient_xmx16", 16, _HALVES, xmx=16)
