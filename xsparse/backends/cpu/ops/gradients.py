"""The gradient of a convolution's weights.

Each tap's pairs are cut into blocks, by their number alone, and a chunk is one block. It copies a
batch of rows from both sides into scratch, and sums their outer products a few inputs by a panel of
outputs at a time, in registers. A tap's blocks are then added in order.
"""

from __future__ import annotations

import itertools

import numpy as np

from array_api.backend import Pairs, implements
from xsparse.ops import gradients

from .._instructions import address
from .._jit import Loop, Pointer, Scratch, Split, chunk_count, intrinsic
from .._jit.emit import Builder, Items, Value, integer, multiply_add, repeat, splat
from .._memory import Buffer, empty
from .._rows import copy_row
from .convolution import pair_work, panel_lanes
from .reductions import segment_reduce

_ROWS = 4  # Channel counts are multiples of this, and with two vectors it hides the latency.
_BATCH = 48  # Pairs whose rows stay in the first cache.
_MOST_BLOCKS = 64  # Beyond one per tap, unless they would be too long. This bounds their memory.
_LONGEST_RUN = 256  # Numbers that are added one after another, so that float32 stays accurate.


@implements(
    gradients.weight_gradient,
    work=lambda x, upstream, pairs, _: pair_work(pairs, x.shape[1], upstream.shape[1]),
)
def weight_gradient(
    split: Split, features: Buffer, upstream: Buffer, pairs: Pairs[Buffer], groups: int
) -> Buffer:
    inputs, outputs, dtype = features.shape[1], upstream.shape[1], features.dtype
    depth, width, total = inputs // groups, outputs // groups, pairs.starts[-1]
    longest = _LONGEST_RUN * (1 if inputs == outputs == groups else _BATCH)
    length = min(max(split.step(128), chunk_count(total, _MOST_BLOCKS)), longest)
    by_tap = [range(*bounds, length) for bounds in itertools.pairwise(pairs.starts)]
    edges = np.array([*itertools.chain(*by_tap), total], np.int64)
    blocks, sides = len(edges) - 1, (features, inputs, upstream, outputs, *pairs[:2], edges)

    if inputs == outputs == groups:
        levels = padded = 1
        sums = empty((blocks, groups), dtype)
        _sum_depthwise(blocks, 1, *sides, sums)
    else:
        lanes = panel_lanes(width, dtype.itemsize)
        levels, padded = chunk_count(depth, _ROWS) * _ROWS, chunk_count(width, lanes) * lanes
        sums = empty((blocks, levels * groups * padded), dtype)
        scratch = Scratch(_BATCH * inputs + _ROWS, dtype), Scratch(_BATCH * groups * padded, dtype)
        layout = groups, levels, padded
        _sum(blocks, 1, *sides, *layout, *scratch, sums, lanes=lanes, size=dtype.itemsize)
    offsets = np.cumsum([0, *map(len, by_tap)], dtype=np.int64)
    if max(map(len, by_tap), default=0) > _MOST_BLOCKS + 1:
        sums = sums.astype(np.float64)
    folded = segment_reduce(split, sums, offsets, "sum", sums.dtype.type(0))
    unpadded = folded.reshape(-1, levels, groups, padded)[:, :depth, :, :width]
    return np.ascontiguousarray(unpadded, dtype).reshape(-1, depth, outputs)


@intrinsic
def _add_panel(
    builder: Builder,
    left: Items,
    channel: Value,
    inputs: Value,
    right: Items,
    column: Value,
    pitch: Value,
    count: Value,
    sums: Items,
    cell: Value,
    lanes: Value,
) -> None:
    """Add to `_ROWS` rows of `sums` the products of `count` packed rows from each side."""
    width = lanes.constant

    def add_pair(pair: Value, totals: list[Value]) -> list[Value]:
        gradient = right.load(builder, builder.add(builder.mul(pair, pitch), column), width)
        row = left.at(builder, builder.add(builder.mul(pair, inputs), channel))
        features = (builder.load(builder.gep(row, [integer(k)])) for k in range(_ROWS))
        return [
            multiply_add(builder, splat(builder, feature, width), gradient, total)
            for feature, total in zip(features, totals, strict=True)
        ]

    zero = splat(builder, sums.element(0), width)
    for k, total in enumerate(repeat(builder, integer(0), count, [zero] * _ROWS, add_pair)):
        place = builder.add(cell, builder.mul(integer(k), pitch))
        sums.store(builder, place, builder.fadd(sums.load(builder, place, width), total))


@Loop
def _sum(
    block: int,
    start: int,
    stop: int,
    features: Pointer,
    inputs: int,
    upstream: Pointer,
    outputs: int,
    sources: Pointer,
    targets: Pointer,
    edges: Pointer,
    groups: int,
    levels: int,
    padded: int,
    left: Pointer,
    right: Pointer,
    sums: Pointer,
    lanes: int,
    size: int,
) -> None:
    depth, width, pitch = inputs // groups, outputs // groups, groups * padded
    own = block * levels * pitch
    for i in range(levels * pitch):
        sums[own + i] = 0
    # What the padding adds up to is dropped, but stray subnormals there would be slow.
    for i in range(_BATCH * inputs + _ROWS):
        left[i] = 0
    for i in range(_BATCH * pitch):
        right[i] = 0
    for first in range(edges[block], edges[block + 1], _BATCH):
        count = min(_BATCH, edges[block + 1] - first)
        for i in range(count):
            source, target = sources[first + i] * inputs, targets[first + i] * outputs
            copy_row(address(left, i * inputs), address(features, source), inputs * size)
            for group in range(groups):
                to = address(right, i * pitch + group * padded)
                copy_row(to, address(upstream, target + group * width), width * size)
        for group in range(groups):
            for column in range(group * padded, (group + 1) * padded, lanes):
                for level in range(0, levels, _ROWS):
                    _add_panel(
                        left, group * depth + level, inputs,
                        right, column, pitch, count,
                        sums, own + level * pitch + column, lanes,
                    )  # fmt: skip


@Loop
def _sum_depthwise(
    block: int,
    start: int,
    stop: int,
    features: Pointer,
    inputs: int,
    upstream: Pointer,
    outputs: int,
    sources: Pointer,
    targets: Pointer,
    edges: Pointer,
    sums: Pointer,
) -> None:
    for i in range(outputs):
        sums[block * outputs + i] = 0
    for pair in range(edges[block], edges[block + 1]):
        source, target = sources[pair] * inputs, targets[pair] * outputs
        for i in range(outputs):
            sums[block * outputs + i] += features[source + i] * upstream[target + i]
