"""The gradient of a convolution's weights.

The host cuts each tap's pairs into blocks, at `edges`. A block's outer products are summed into its
own ``(depth, outputs)`` of `out`, and the host folds a tap's blocks in order: there are no atomics.
Output ``c`` reads the `depth` inputs of group ``c // group_outputs``. Both plans keep the sums of
four inputs in registers, from zero for each batch of pairs so that a long float32 sum stays
accurate. Past `depth` they repeat the last input, and store its sum again. GPUs run
`weight_gradient_panels` unless the groups are narrow.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from ._arithmetic import divide, steps
from ._declare import FLOATS, Array, Divisor, Int32s, Int64s, NdItem, Plan, Values, inline, kernel
from ._pointers import from_bits
from ._team import join
from ._vectors import add_vectors, load_vector, multiply_add, splat, store_vector, vector_length

_BATCH = 64  # On the "chunks" plan, the rows of so many pairs stay in the first cache.


class _Pairs(NamedTuple):
    """A run of pairs, and the rows on both their sides."""

    features: Array
    inputs: int
    sources: Array
    upstream: Array
    outputs: int
    targets: Array
    start: int
    stop: int


@inline
def _four(level: int, depth: int) -> Any:
    return level, min(level + 1, depth - 1), min(level + 2, depth - 1), min(level + 3, depth - 1)


@inline
def _accumulate(inputs: Any, gradient: Any, sums: Any) -> Any:
    return (
        multiply_add(inputs[0], gradient, sums[0]),
        multiply_add(inputs[1], gradient, sums[1]),
        multiply_add(inputs[2], gradient, sums[2]),
        multiply_add(inputs[3], gradient, sums[3]),
    )


@inline
def _add_column(run: _Pairs, first: int, k: Any, column: int, out: Array) -> None:
    cells, pitch = out + column, run.outputs
    zero = from_bits(out, 0)
    sums = zero, zero, zero, zero
    for pair in steps(run.start, run.stop, 1):
        x = run.features + (run.sources[pair] * run.inputs + first)
        gradient = run.upstream[run.targets[pair] * pitch + column]
        sums = _accumulate((x[k[0]], x[k[1]], x[k[2]], x[k[3]]), gradient, sums)
    a, b, c, d = k[0] * pitch, k[1] * pitch, k[2] * pitch, k[3] * pitch
    sums = cells[a] + sums[0], cells[b] + sums[1], cells[c] + sums[2], cells[d] + sums[3]
    cells[a], cells[b], cells[c], cells[d] = sums


@inline
def _add_to(cells: Array, k: Any, pitch: int, sums: Any) -> None:
    a = add_vectors(load_vector(cells, k[0] * pitch), sums[0])
    b = add_vectors(load_vector(cells, k[1] * pitch), sums[1])
    c = add_vectors(load_vector(cells, k[2] * pitch), sums[2])
    d = add_vectors(load_vector(cells, k[3] * pitch), sums[3])
    store_vector(cells, k[0] * pitch, a)
    store_vector(cells, k[1] * pitch, b)
    store_vector(cells, k[2] * pitch, c)
    store_vector(cells, k[3] * pitch, d)


@inline
def _add_panel(run: _Pairs, first: int, k: Any, column: int, out: Array) -> None:
    """Do `_add_column` for two vectors of columns."""
    width, pitch = vector_length(out), run.outputs
    zero = splat(from_bits(out, 0))
    low = high = zero, zero, zero, zero
    for pair in steps(run.start, run.stop, 1):
        x = run.features + (run.sources[pair] * run.inputs + first)
        inputs = splat(x[k[0]]), splat(x[k[1]]), splat(x[k[2]]), splat(x[k[3]])
        row = run.targets[pair] * pitch + column
        low = _accumulate(inputs, load_vector(run.upstream, row), low)
        high = _accumulate(inputs, load_vector(run.upstream, row + width), high)
    _add_to(out + column, k, pitch, low)
    _add_to(out + (column + width), k, pitch, high)


@kernel(Values=FLOATS)
def weight_gradient_chunks(
    item: NdItem,
    plan: Plan,
    features: Values,
    inputs: int,
    upstream: Values,
    outputs: Divisor,
    depth: int,
    group_outputs: Divisor,
    sources: Int32s,
    targets: Int32s,
    edges: Int64s,
    out: Values,
) -> None:
    """Sum the whole of one block, which is a layer of the launch, a batch of pairs at a time."""
    team = join(item, plan)
    pitch, panel, stop = outputs.value, 2 * vector_length(out), edges[team.layer + 1]
    own = out + team.layer * depth * pitch
    for cell in steps(0, depth * pitch, 1):
        own[cell] = from_bits(out, 0)
    for start in steps(edges[team.layer], stop, _BATCH):
        end = min(start + _BATCH, stop)
        run = _Pairs(features, inputs, sources, upstream, pitch, targets, start, end)
        first = 0
        for group in steps(0, pitch, group_outputs.value):
            whole = group + (group_outputs.value & -panel)
            for level in steps(0, depth, 4):
                for column in steps(group, whole, panel):
                    _add_panel(run, first, _four(level, depth), column, own)
                for column in steps(whole, group + group_outputs.value, 1):
                    _add_column(run, first, _four(level, depth), column, own)
            first += depth


@kernel(Values=FLOATS)
def weight_gradient_narrow_groups(
    item: NdItem,
    plan: Plan,
    features: Values,
    inputs: int,
    upstream: Values,
    outputs: Divisor,
    depth: int,
    group_outputs: Divisor,
    sources: Int32s,
    targets: Int32s,
    edges: Int64s,
    out: Values,
) -> None:
    """Sum four inputs of one column over the layer's block. Lanes take adjacent columns."""
    team = join(item, plan)
    pitch, start, stop = outputs.value, edges[team.layer], edges[team.layer + 1]
    own = out + team.layer * depth * pitch
    for slot in steps(team.start + team.lane, team.stop, team.lanes):
        quarter, column = divide(slot, outputs)
        first, k = divide(column, group_outputs)[0] * depth, _four(4 * quarter, depth)
        zero = from_bits(out, 0)
        # Separate variables: a tuple that starts constant crashes the CPU device's compiler.
        a = b = c = d = zero
        for batch in steps(start, stop, _BATCH):
            e = f = g = h = zero
            for pair in steps(batch, min(batch + _BATCH, stop), 1):
                x = features + (sources[pair] * inputs + first)
                gradient = upstream[targets[pair] * pitch + column]
                e, f = multiply_add(x[k[0]], gradient, e), multiply_add(x[k[1]], gradient, f)
                g, h = multiply_add(x[k[2]], gradient, g), multiply_add(x[k[3]], gradient, h)
            a, b, c, d = a + e, b + f, c + g, d + h
        cells = own + column
        cells[k[0] * pitch], cells[k[1] * pitch] = a, b
        cells[k[2] * pitch], cells[k[3] * pitch] = c, d
