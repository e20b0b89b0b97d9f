"""The gradients of a convolution. That of its features is a convolution too.

For its weights, each tap's pairs are cut into blocks, by their number alone, and a chunk is one
block. For a batch of pairs it packs a panel of one side's channels, and sums its outer products
with a few of the other's at a time, in registers. A tap's blocks are then added in order, unless no
tap has more than one.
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
    Strides,
    aligned,
    convolve,
    copy_vector,
    filter_work,
    pair_work,
    panel_lanes,
    vector_bytes,
)
from .reductions import segment_reduce

_BATCH = 96  # Pairs that are summed in registers. A panel of them stays in the first cache.
_MOST_BLOCKS = 64  # Beyond one per tap, unless they would be too long. This bounds their memory.
_LONGEST_RUN = 256  # Numbers that are added one after another, so that float32 stays accurate.


def _products(features: Buffer, upstream: Buffer, pairs: Pairs[Buffer], groups: int) -> int:
    inputs, outputs = features.shape[1], upstream.shape[1]
    weights: int = (len(pairs.starts) - 1) * inputs * outputs // groups
    return pair_work(pairs, inputs, outputs) + weights


@implements(gradients.weight_gradient, work=_products)
def weight_gradient(
    split: Split, features: Buffer, upstream: Buffer, pairs: Pairs[Buffer], groups: int
) -> Buffer:
    depth, outputs, taps = features.shape[1] // groups, upstream.shape[1], len(pairs.starts) - 1
    out = empty((taps, depth, outputs), features.dtype)
    by_group = out.reshape(taps, depth, groups, -1).swapaxes(1, 2)
    _outer_products(split, features, upstream, pairs, by_group)
    return out


@implements(gradients.filter_gradient, work=lambda *arguments: 16 * _products(*arguments))
def filter_gradient(
    split: Split, features: Buffer, upstream: Buffer, pairs: Pairs[Buffer], groups: int
) -> Buffer:
    depth, outputs, taps = features.shape[1] // groups, upstream.shape[1], len(pairs.starts) - 1
    out = empty((outputs, taps, depth), features.dtype)
    by_group = out.reshape(groups, -1, taps, depth).transpose(2, 0, 1, 3)
    _outer_products(split, upstream, features, _swapped(pairs), by_group)
    return out


@implements(
    gradients.feature_gradient, work=lambda _, filters, pairs, *__: filter_work(filters, pairs)
)
def feature_gradient(
    split: Split, upstream: Buffer, filters: Buffer, pairs: Pairs[Buffer], sites: int, groups: int
) -> Buffer:
    _, taps, depth = filters.shape
    strides = Strides(tap=depth, group=filters.size // groups, input=taps * depth, output=1)
    shape = sites, groups * depth
    return convolve(split, upstream, filters, strides, groups, None, _swapped(pairs), shape, 1.0)


def _swapped(pairs: Pairs[Buffer]) -> Pairs[Buffer]:
    return Pairs(pairs.targets, pairs.sources, pairs.starts)


def _outer_products(
    split: Split, left: Buffer, right: Buffer, pairs: Pairs[Buffer], out: Buffer
) -> None:
    """Fill a view as (taps, groups, left channels, right channels), with the last adjacent."""
    (taps, groups, depth, width), dtype, total = out.shape, out.dtype, pairs.starts[-1]
    is_depthwise = depth == width == 1
    longest = _LONGEST_RUN * (1 if is_depthwise else _BATCH)
    length = min(max(split.step(128), chunk_count(total, _MOST_BLOCKS)), longest)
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
        block = Scratch(levels * groups * padded + LINE, dtype)
        layout = groups, depth, width, levels, padded
        strides = (stride // size for stride in sums.strides[:3])
        constants = {"lanes": lanes, "rows": rows, "size": size}
        _sum(blocks, 1, *sides, *layout, *batch, block, sums, *strides, **constants)
    if not is_direct:
        offsets = np.cumsum([0, *map(len, by_tap)], dtype=np.int64)
        if max(map(len, by_tap)) > _MOST_BLOCKS + 1:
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
    block: int,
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
    inputs, outputs, pitch = groups * depth, groups * width, groups * padded
    own, packed = aligned(sums, size), aligned(panel, size)
    share = (_BATCH - 1) // (pitch // lanes * (levels // rows)) + 1
    for i in range(levels * pitch):
        sums[own + i] = 0
    for first in range(edges[block], edges[block + 1], _BATCH):
        count = min(_BATCH, edges[block + 1] - first)
        for i in range(count):
            offsets[i] = sources[first + i] * inputs
        # The next batch is fetched a few rows at a time, behind the arithmetic.
        ahead, end = first + count, min(first + 2 * _BATCH, edges[block + 1])
        for group in range(groups):
            for column in range(0, padded, lanes):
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
                        sums, own + level * pitch + group * padded + column, pitch, lanes, rows,
                    )  # fmt: skip
    for group in range(groups):
        for level in range(depth):
            to = address(out, block * by_block + group * by_group + level * by_level)
            copy_row(to, address(sums, own + level * pitch + group * padded), width * size)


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
