"""The gradients of a convolution. That of its features is a convolution too.

For its weights, each tap's pairs are cut into blocks, by their number alone, and a chunk is one
block, or in a wide layer some of its panels. For a batch of pairs it packs a panel of one side's
channels, and sums its outer products with a few of the other's at a time, in registers. A tap's
blocks are then added in order, unless no tap has more than one.
"""

from __future__ import annotations

import itertools

import numpy as np

from array_api.backend import Pairs, implements
from xsparse.ops import gradients

from .._instructions import LINE, address
from .._jit import Loop, Pointer, Scratch, Split, chunk_count, intrinsic
from .._jit.emit import Builder, Items, Value, integer, multiply_add, repeat, splat
from .._memory import Buffer, empty
from .._rows import copy_row, prefetch_row
from .convolution import (
    FLOATS,
    MAX_CHUNK_PRODUCTS,
    Strides,
    aligned,
    convolve_strided,
    copy_vector,
    layer_work,
    panel_lanes,
    vector_bytes,
)
from .reductions import segment_reduce

_BATCH = 96  # Pairs that are summed in registers. A panel of them stays in the first cache.
_MAX_BLOCKS = 64  # Beyond one per tap, unless they would be too long. This bounds their memory.
_MAX_RUNNING_TERMS = 256  # A longer running sum would lose accuracy in float32.


@implements(
    gradients.input_gradient,
    dtypes=FLOATS,
    work=lambda _rows, weights, _layout, pairs, *_: layer_work(pairs, weights.size),
)
def input_gradient(
    split: Split,
    upstream: Buffer,
    weights: Buffer,
    outputs_first: bool,
    pairs: Pairs[Buffer],
    sites: int,
    groups: int,
) -> Buffer:
    tap, group, by_input, by_output = Strides.of(weights, outputs_first, groups)
    strides, back = Strides(tap, group, input=by_output, output=by_input), _swapped(pairs)
    shape = sites, groups * weights.shape[2 if outputs_first else 1]
    return convolve_strided(split, upstream, weights, strides, groups, None, back, shape, 1.0)


def _work(features: Buffer, upstream: Buffer, _: bool, pairs: Pairs[Buffer], groups: int) -> int:
    per_tap = features.shape[1] * upstream.shape[1] // groups
    return 4 * layer_work(pairs, (len(pairs.starts) - 1) * per_tap)


@implements(gradients.weight_gradient, dtypes=FLOATS, work=_work)
def weight_gradient(
    split: Split,
    features: Buffer,
    upstream: Buffer,
    outputs_first: bool,
    pairs: Pairs[Buffer],
    groups: int,
) -> Buffer:
    depth, outputs, taps = features.shape[1] // groups, upstream.shape[1], len(pairs.starts) - 1
    if outputs_first:
        out = empty((outputs, taps, depth), features.dtype)
        by_group = out.reshape(groups, -1, taps, depth).transpose(2, 0, 1, 3)
        _outer_products(split, upstream, features, _swapped(pairs), out, by_group)
    else:
        out = empty((taps, depth, outputs), features.dtype)
        by_group = out.reshape(taps, depth, groups, -1).swapaxes(1, 2)
        _outer_products(split, features, upstream, pairs, out, by_group)
    return out


def _swapped(pairs: Pairs[Buffer]) -> Pairs[Buffer]:
    return Pairs(pairs.targets, pairs.sources, pairs.starts)


def _outer_products(
    split: Split, left: Buffer, right: Buffer, pairs: Pairs[Buffer], memory: Buffer, out: Buffer
) -> None:
    """Fill `out`, a view of `memory` as (taps, groups, left channels, adjacent right channels)."""
    (taps, groups, depth, width), dtype, total = out.shape, out.dtype, pairs.starts[-1]
    is_depthwise = depth == width == 1
    longest = _MAX_RUNNING_TERMS * (1 if is_depthwise else _BATCH)
    length = min(max(split.step(128), chunk_count(total, _MAX_BLOCKS)), longest)
    by_tap = [
        range(low, max(high, low + 1), length) for low, high in itertools.pairwise(pairs.starts)
    ]
    edges = np.array([*itertools.chain(*by_tap), total], np.int64)
    blocks, sides = len(edges) - 1, (left, right, *pairs[:2], edges)
    is_direct = blocks == taps and not is_depthwise
    sums = out if is_direct else empty((blocks, groups, depth, width), dtype)

    if is_depthwise:
        _sum_depthwise(blocks, 1, *sides, groups, sums)
    else:
        # Channel counts are multiples of these, and with two vectors they hide the latency.
        size, rows = dtype.itemsize, 8 if vector_bytes() == 64 else 6
        lanes = panel_lanes(width, size)
        levels, padded = chunk_count(depth, rows) * rows, chunk_count(width, lanes) * lanes
        batch = Scratch(_BATCH), Scratch(_BATCH * lanes + LINE, dtype, zeroed=True)
        panels, per_panel = groups * padded // lanes, max(min(length, total), 1) * levels * lanes
        parts = chunk_count(panels, MAX_CHUNK_PRODUCTS // per_panel + 1)
        span = chunk_count(panels, parts)
        block = Scratch(levels * span * lanes + LINE, dtype)
        layout = groups, depth, width, levels, padded, parts, span
        strides = (stride // size for stride in sums.strides[:3])
        constants = {"lanes": lanes, "rows": rows, "size": size}
        _sum(
            blocks * parts,
            1,
            *sides,
            *layout,
            *batch,
            block,
            memory if is_direct else sums,
            *strides,
            **constants,
        )
    if not is_direct:
        offsets = np.cumsum([0, *map(len, by_tap)], dtype=np.int64)
        if max(map(len, by_tap)) > _MAX_BLOCKS + 1:
            sums = sums.astype(np.float64)
        folded = segment_reduce(split, sums.reshape(blocks, -1), offsets, "sum", sums.dtype.type(0))
        with np.errstate(over="ignore"):
            out[...] = folded.reshape(out.shape)


@intrinsic
def _add_panel(
    builder: Builder,
    left: Items,
    offsets: Items,
    channel: Value,
    last: Value,
    panel: Items,
    first: Value,
    count: Value,
    sums: Items,
    cell: Value,
    row_length: Value,
    lanes: Value,
    rows: Value,
) -> None:
    """Add to `rows` rows of `sums` the products of `count` rows of `left` and of the panel.

    Channels past `last` repeat that one, and their sums are padding.
    """
    width, columns = lanes.constant, []
    for k in range(rows.constant):
        own = builder.add(channel, integer(k))
        own = builder.select(builder.icmp_signed("<", own, last), own, last)
        columns.append(left.at(builder, own))

    def add_pair(pair: Value, totals: list[Value]) -> list[Value]:
        gradient = panel.load(builder, builder.add(builder.mul(pair, lanes), first), width)
        offset = builder.load(offsets.at(builder, pair))
        features = (builder.load(builder.gep(column, [offset])) for column in columns)
        return [
            multiply_add(builder, splat(builder, feature, width), gradient, total)
            for feature, total in zip(features, totals, strict=True)
        ]

    zeros = [splat(builder, sums.element(0), width)] * rows.constant
    for k, total in enumerate(repeat(builder, integer(0), count, zeros, add_pair)):
        place = builder.add(cell, builder.mul(integer(k), row_length))
        sums.store(builder, place, builder.fadd(sums.load(builder, place, width), total))


@Loop
def _sum(
    chunk: int,
    start: int,
    stop: int,
    left: Pointer,
    right: Pointer,
    sources: Pointer,
    targets: Pointer,
    edges: Pointer,
    groups: int,
    depth: int,
    width: int,
    levels: int,
    padded: int,
    parts: int,
    span: int,
    offsets: Pointer,
    panel: Pointer,
    sums: Pointer,
    out: Pointer,
    by_block: int,
    by_group: int,
    by_level: int,
    lanes: int,
    rows: int,
    size: int,
) -> None:
    inputs, outputs, pitch = groups * depth, groups * width, span * lanes
    # The part's columns, among those of all groups with their padding.
    block, low = chunk // parts, chunk % parts * pitch
    high = min(low + pitch, groups * padded)
    own, packed = aligned(sums, size), aligned(panel, size)
    share = (_BATCH - 1) // (span * (levels // rows)) + 1
    for i in range(levels * pitch):
        sums[own + i] = 0
    for first in range(edges[block], edges[block + 1], _BATCH):
        count = min(_BATCH, edges[block + 1] - first)
        for i in range(count):
            offsets[i] = sources[first + i] * inputs
        # The next batch is fetched a few rows at a time, behind the arithmetic.
        ahead, end = first + count, min(first + 2 * _BATCH, edges[block + 1])
        for place in range(low, high, lanes):
            group, column = place // padded, place % padded
            for i in range(count):
                to = packed + i * lanes
                at = targets[first + i] * outputs + group * width + column
                if column + lanes <= width:
                    copy_vector(panel, to, right, at, lanes)
                else:
                    copy_row(address(panel, to), address(right, at), (width - column) * size)
            for level in range(0, levels, rows):
                for pair in range(ahead, min(ahead + share, end)):
                    prefetch_row(address(left, sources[pair] * inputs), inputs * size)
                    prefetch_row(address(right, targets[pair] * outputs), outputs * size)
                ahead += share
                _add_panel(
                    left, offsets, group * depth + level, (group + 1) * depth - 1,
                    panel, packed, count,
                    sums, own + level * pitch + place - low, pitch, lanes, rows,
                )  # fmt: skip
    for group in range(low // padded, (high + padded - 1) // padded):
        begin, finish = max(low, group * padded), min(high, group * padded + width)
        for level in range(depth if begin < finish else 0):
            to = block * by_block + group * by_group + level * by_level + begin - group * padded
            at = own + level * pitch + begin - low
            copy_row(address(out, to), address(sums, at), (finish - begin) * size)


@Loop
def _sum_depthwise(
    block: int,
    start: int,
    stop: int,
    left: Pointer,
    right: Pointer,
    sources: Pointer,
    targets: Pointer,
    edges: Pointer,
    channels: int,
    sums: Pointer,
) -> None:
    for i in range(channels):
        sums[block * channels + i] = 0
    for pair in range(edges[block], edges[block + 1]):
        source, target = sources[pair] * channels, targets[pair] * channels
        for i in range(channels):
            sums[block * channels + i] += left[source + i] * right[target + i]
