"""Sparse convolution, with the output stationary.

A work-item owns a tile of targets and adds each tap's pairs to it in turn, so there are no atomics
and no gathered copy, and the order of every sum is fixed. A tap's targets increase, so its pairs in
a tile are one slice, which a first launch finds. `weights` is ``(taps, depth, outputs)``, and
output ``c`` reads the `depth` inputs of group ``c // group_outputs``. GPUs run
`convolve_panels` unless the groups are narrow.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from ._activation import activated
from ._arithmetic import divide, lower_bound, steps
from ._declare import FLOATS, Array, Divisor, Int32s, Int64s, NdItem, Plan, Values, inline, kernel
from ._pointers import from_bits
from ._team import join
from ._vectors import load_vector, multiply_add, splat, store_vector, vector_length


@kernel()
def slice_taps(
    item: NdItem,
    plan: Plan,
    targets: Int32s,
    starts: Int64s,
    taps: Divisor,
    span: int,
    slices: Int64s,
) -> None:
    """Write, for each edge between tiles of `span` targets, where each tap's pairs cross it."""
    team = join(item, plan)
    for slot in steps(team.start + team.lane, team.stop, team.lanes):
        edge, tap = divide(slot, taps)
        slices[slot] = lower_bound(targets, starts[tap], starts[tap + 1], edge * span)


class _Four(NamedTuple):
    """The rows of four pairs, on one side."""

    a: Array
    b: Array
    c: Array
    d: Array


@inline
def _rows(array: Array, width: int, sites: Array, pair: int, last: int) -> _Four:
    """Past `last`, repeat it: all four are read before any is written, so that adds it once."""
    return _Four(
        array + sites[pair] * width,
        array + sites[min(pair + 1, last)] * width,
        array + sites[min(pair + 2, last)] * width,
        array + sites[min(pair + 3, last)] * width,
    )


@inline
def _load(y: _Four, column: int) -> Any:
    return (
        load_vector(y.a, column),
        load_vector(y.b, column),
        load_vector(y.c, column),
        load_vector(y.d, column),
    )


@inline
def _store(y: _Four, column: int, sums: Any) -> None:
    store_vector(y.a, column, sums[0])
    store_vector(y.b, column, sums[1])
    store_vector(y.c, column, sums[2])
    store_vector(y.d, column, sums[3])


@inline
def _spread(x: _Four, channel: int) -> Any:
    return splat(x.a[channel]), splat(x.b[channel]), splat(x.c[channel]), splat(x.d[channel])


@inline
def _accumulate(inputs: Any, weight: Any, sums: Any) -> Any:
    return (
        multiply_add(inputs[0], weight, sums[0]),
        multiply_add(inputs[1], weight, sums[1]),
        multiply_add(inputs[2], weight, sums[2]),
        multiply_add(inputs[3], weight, sums[3]),
    )


@inline
def _multiply_group(
    x: _Four, first: int, depth: int, weights: Array, outputs: int, y: _Four, column: int, end: int
) -> None:
    """Add one group's products to four rows: two vectors of columns at a time, one, then singly."""
    width = vector_length(weights)
    while column + 2 * width <= end:
        low, high = _load(y, column), _load(y, column + width)
        for k in steps(0, depth, 1):
            inputs, row = _spread(x, first + k), k * outputs + column
            low = _accumulate(inputs, load_vector(weights, row), low)
            high = _accumulate(inputs, load_vector(weights, row + width), high)
        _store(y, column, low)
        _store(y, column + width, high)
        column += 2 * width
    if column + width <= end:
        low = _load(y, column)
        for k in steps(0, depth, 1):
            low = _accumulate(
                _spread(x, first + k), load_vector(weights, k * outputs + column), low
            )
        _store(y, column, low)
        column += width
    for single in steps(column, end, 1):
        sums = y.a[single], y.b[single], y.c[single], y.d[single]
        for k in steps(0, depth, 1):
            values = x.a[first + k], x.b[first + k], x.c[first + k], x.d[first + k]
            sums = _accumulate(values, weights[k * outputs + single], sums)
        y.a[single], y.b[single], y.c[single], y.d[single] = sums


@inline
def _activate(tile: Array, size: int, slope: int) -> None:
    width, factor = vector_length(tile), from_bits(tile, slope)
    for place in steps(0, size & -width, width):
        sums = load_vector(tile, place)
        store_vector(tile, place, activated(sums, sums, splat(factor)))
    for place in steps(size & -width, size, 1):
        tile[place] = activated(tile[place], tile[place], factor)


@kernel(Values=FLOATS)
def convolve_chunks(
    item: NdItem,
    plan: Plan,
    features: Values,
    inputs: int,
    weights: Values,
    taps: int,
    depth: int,
    outputs: int,
    group_outputs: Divisor,
    bias: Values,
    has_bias: int,
    slope: int,
    is_activated: int,
    sources: Int32s,
    targets: Int32s,
    slices: Int64s,
    out: Values,
) -> None:
    """Take four pairs at a time, with their sums in registers and the tile in cache."""
    team = join(item, plan)
    width, zero = vector_length(out), from_bits(out, 0)
    for row in steps(team.start * outputs, team.stop * outputs, outputs):
        for column in steps(0, outputs & -width, width):
            store_vector(out, row + column, load_vector(bias, column) if has_bias else splat(zero))
        for column in steps(outputs & -width, outputs, 1):
            out[row + column] = bias[column] if has_bias else zero
    for tap in steps(0, taps, 1):
        start, stop = slices[team.tile * taps + tap], slices[(team.tile + 1) * taps + tap]
        filters = weights + tap * depth * outputs
        for pair in steps(start, stop, 4):
            x = _rows(features, inputs, sources, pair, stop - 1)
            y = _rows(out, outputs, targets, pair, stop - 1)
            first = 0
            for column in steps(0, outputs, group_outputs.value):
                end = column + group_outputs.value
                _multiply_group(x, first, depth, filters, outputs, y, column, end)
                first += depth
    if is_activated:
        _activate(out + team.start * outputs, (team.stop - team.start) * outputs, slope)


@kernel(Values=FLOATS)
def convolve_narrow_groups(
    item: NdItem,
    plan: Plan,
    features: Values,
    inputs: int,
    weights: Values,
    taps: int,
    depth: int,
    outputs: int,
    group_outputs: Divisor,
    bias: Values,
    has_bias: int,
    slope: int,
    is_activated: int,
    sources: Int32s,
    targets: Int32s,
    slices: Int64s,
    span: int,
    sites: int,
    width: Divisor,
    out: Values,
) -> None:
    """Give a lane one column of a tile, for groups too narrow to share inputs, as in depthwise."""
    team = join(item, plan)
    for task in steps(team.start + team.lane, team.stop, team.lanes):
        tile, column = divide(task, width)
        own, channels = out + column, features + divide(column, group_outputs)[0] * depth
        low, high = tile * span * outputs, min(tile * span + span, sites) * outputs
        for row in steps(low, high, outputs):
            own[row] = bias[column] if has_bias else from_bits(out, 0)
        for tap in steps(0, taps, 1):
            filters = weights + (tap * depth * outputs + column)
            for pair in steps(slices[tile * taps + tap], slices[(tile + 1) * taps + tap], 1):
                x, row = channels + sources[pair] * inputs, targets[pair] * outputs
                total = own[row]
                for k in steps(0, depth, 1):
                    total = multiply_add(x[k], filters[k * outputs], total)
                own[row] = total
        for row in steps(low, high if is_activated else low, outputs):
            own[row] = activated(own[row], own[row], from_bits(out, slope))
