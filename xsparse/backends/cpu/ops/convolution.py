"""Gather, multiply and add in one pass, with the output stationary.

A chunk is a tile of output sites by a panel of output channels, summed in its thread's scratch, tap
after tap. The pairs of a tap that land in the tile are one slice. They are taken a few at a time,
and their sums stay in registers through every input channel.

Weights are read where they lie, in any layout: a chunk copies the panel of one tap into the first
cache just before it is used. So a wide layer with few sites reads its weights once, in parallel.
"""

from __future__ import annotations

import functools
import itertools
import math
from typing import NamedTuple

import numpy as np

from array_api.backend import Pairs, implements
from xsparse.ops import convolution

from .._instructions import LINE, address
from .._jit import (
    MIN_WORK,
    Loop,
    Pointer,
    Scratch,
    Split,
    chunk_count,
    helper,
    intrinsic,
    ir,
    target,
)
from .._jit.emit import Builder, Items, Value, integer, multiply_add, repeat, splat
from .._memory import Buffer, empty
from .._rows import copy_row
from .channels import activated, boxed
from .ordering import lower_bound

_ROWS = 6  # With a panel of two vectors, this fills sixteen registers.
_MIN_TILE_SIZE = 512  # Sites that repay the copy of a panel.
MAX_CHUNK_PRODUCTS = 2**29  # Multiply-adds, which take a core some tens of milliseconds.
_MAX_CHUNK_STEPS = 2**24
_MIN_THREADED_PRODUCTS = 2**18  # From here OpenBLAS wakes its threads, which then spin.
FLOATS = np.float32, np.float64


class Strides(NamedTuple):
    """How many items lie between neighbouring weights, along each axis of a layer."""

    tap: int
    group: int
    input: int
    output: int

    @classmethod
    def of(cls, weights: Buffer, outputs_first: bool, groups: int) -> Strides:
        """Return those of contiguous weights."""
        _, middle, last = weights.shape
        if outputs_first:
            return cls(tap=last, group=weights.size // groups, input=1, output=middle * last)
        return cls(tap=middle * last, group=last // groups, input=last, output=1)


@implements(convolution.gather_multiply_add)
def plain_gather_multiply_add(
    _: Split,
    features: Buffer,
    weights: Buffer,
    bias: Buffer | None,
    pairs: Pairs[Buffer],
    sites: int,
) -> Buffer:
    taps, group_inputs, outputs = weights.shape
    groups = features.shape[1] // group_inputs
    filters = weights.reshape(taps, group_inputs, groups, -1).swapaxes(1, 2)
    out = empty((sites, outputs), features.dtype)
    out[...] = 0 if bias is None else bias
    with np.errstate(all="ignore"):
        for tap, (start, stop) in enumerate(itertools.pairwise(pairs.starts)):
            rows = features[pairs.sources[start:stop]].reshape(-1, groups, group_inputs)
            products = (rows.swapaxes(0, 1) @ filters[tap]).swapaxes(0, 1)
            out[pairs.targets[start:stop]] += products.reshape(-1, outputs)
    return out


def layer_work(pairs: Pairs[Buffer], weights: int) -> int:
    """Estimate the work of a pass over pairs and over so many weights.

    A network makes many such calls, and NumPy's products would wake a third pool of threads beside
    ours and PyTorch's. So all but the smallest count as large.
    """
    per_tap = weights // (len(pairs.starts) - 1)
    work = 2 * pairs.sources.size * (2 * math.isqrt(per_tap) + 16) + 4 * weights
    if work < MIN_WORK:
        most_pairs = max(stop - start for start, stop in itertools.pairwise(pairs.starts))
        return MIN_WORK if most_pairs * per_tap >= _MIN_THREADED_PRODUCTS else work
    return work


@implements(
    convolution.convolve,
    dtypes=FLOATS,
    work=lambda _rows, weights, _layout, _bias, pairs, *_: layer_work(pairs, weights.size),
)
def convolve(
    split: Split,
    features: Buffer,
    weights: Buffer,
    outputs_first: bool,
    bias: Buffer | None,
    pairs: Pairs[Buffer],
    sites: int,
    slope: float,
) -> Buffer:
    outputs, depth = weights.shape[::2] if outputs_first else weights.shape[:0:-1]
    groups = features.shape[1] // depth
    strides, shape = Strides.of(weights, outputs_first, groups), (sites, outputs)
    return convolve_strided(split, features, weights, strides, groups, bias, pairs, shape, slope)


def convolve_strided(
    split: Split,
    features: Buffer,
    weights: Buffer,
    strides: Strides,
    groups: int,
    bias: Buffer | None,
    pairs: Pairs[Buffer],
    shape: tuple[int, int],
    slope: float,
) -> Buffer:
    """Convolve into a result of `shape`, by weights whose inputs or outputs are adjacent."""
    (sites, outputs), inputs, dtype = shape, features.shape[1], features.dtype
    depth, width, size = inputs // groups, outputs // groups, dtype.itemsize
    out, bias = empty(shape, dtype), np.zeros(outputs, dtype) if bias is None else bias
    taps = len(pairs.starts) - 1
    rulebook = pairs.sources, pairs.targets, np.array(pairs.starts, np.int64), taps
    finish = bias, boxed(slope, out), out
    if depth == width == 1:
        step, row = tile_size(split, 2 * outputs * size, taps * outputs), Scratch(outputs, dtype)
        _depthwise(sites, step, features, groups, weights, *strides[:2], *rulebook, row, *finish)
        return out
    lanes = panel_lanes(width, size)
    step = split.step(2 * (lanes + depth) * size, minimum=_MIN_TILE_SIZE)
    tiles = max(round(sites / min(step, MAX_CHUNK_PRODUCTS // (taps * depth * lanes) + 1)), 1)
    rows, panels = chunk_count(sites, tiles), chunk_count(width, lanes)
    _convolve(
        tiles * groups * panels if sites else 0,
        1,
        *(features, sites, rows, groups, depth, width, weights, *strides, *rulebook),
        *(Scratch(depth * lanes + LINE, dtype), Scratch(rows * lanes + LINE, dtype), *finish),
        lanes=lanes,
        block=min(lanes, vector_bytes() // size),
        size=size,
    )
    return out


def tile_size(split: Split, row_bytes: int, row_steps: int) -> int:
    """Return the sites in a chunk of a loop that takes so many steps a site, each from memory."""
    return min(split.step(row_bytes, minimum=32), _MAX_CHUNK_STEPS // row_steps + 1)


@functools.cache
def vector_bytes() -> int:
    """Return the widest vector. Unlike loops that wait for memory, these gain from all of it."""
    return 64 if target.has("avx512f") else int(target.VECTOR_BYTES)


def panel_lanes(width: int, itemsize: int) -> int:
    """Return two vectors' worth of channels, or fewer if that many would be mostly padding."""
    lanes = 2 * vector_bytes() // itemsize
    while lanes * itemsize > 16 and width <= lanes // 2:
        lanes //= 2
    return lanes


@helper
def aligned(scratch: Pointer, size: int) -> int:
    """Return the place of the first item that starts a cache line, so that no vector spans two."""
    return int(-address(scratch, 0) & (LINE - 1)) // size


@intrinsic
def copy_vector(
    builder: Builder, to: Items, place: Value, source: Items, first: Value, lanes: Value
) -> None:
    """Copy so many items, which is a constant."""
    to.store(builder, place, source.load(builder, first, lanes.constant))


@intrinsic
def _copy_transposed(
    builder: Builder,
    to: Items,
    place: Value,
    pitch: Value,
    source: Items,
    first: Value,
    stride: Value,
    block: Value,
) -> None:
    """Copy a square. Interleaving the halves of its rows log2(side) times transposes it."""
    side = block.constant
    half, kind = side // 2, ir.VectorType(ir.IntType(32), side)
    orders = [
        ir.Constant(kind, [low + lane // 2 + lane % 2 * side for lane in range(side)])
        for low in (0, half)
    ]
    rows = [
        source.load(builder, builder.add(first, builder.mul(stride, integer(row))), side)
        for row in range(side)
    ]
    for _ in range(half.bit_length()):
        rows = [
            builder.shuffle_vector(rows[row], rows[row + half], order)
            for row in range(half)
            for order in orders
        ]
    for row, vector in enumerate(rows):
        to.store(builder, builder.add(place, builder.mul(pitch, integer(row))), vector)


@intrinsic
def _multiply_panel(
    builder: Builder,
    sources: Items,
    targets: Items,
    first: Value,
    last: Value,
    features: Items,
    channel: Value,
    inputs: Value,
    filters: Items,
    panel: Value,
    depth: Value,
    tile: Items,
    column: Value,
    lanes: Value,
) -> None:
    """Add the products of `_ROWS` pairs from `first` to the tile.

    Rows past `last` repeat that pair. All sums are loaded before any is stored, so it counts once.
    """
    count = lanes.constant
    rows, places = [], []
    for row in range(_ROWS):
        pair = builder.add(first, integer(row))
        pair = builder.select(builder.icmp_signed("<", pair, last), pair, last)
        source, target = (
            builder.sext(builder.load(side.at(builder, pair)), ir.IntType(64))
            for side in (sources, targets)
        )
        rows.append(features.at(builder, builder.add(builder.mul(source, inputs), channel)))
        places.append(builder.add(builder.mul(target, lanes), column))
    initial = [tile.load(builder, place, count) for place in places]

    def add_channel(level: Value, sums: list[Value]) -> list[Value]:
        weights = filters.load(builder, builder.add(panel, builder.mul(level, lanes)), count)
        column = (splat(builder, builder.load(builder.gep(row, [level])), count) for row in rows)
        return [multiply_add(builder, x, weights, s) for x, s in zip(column, sums, strict=True)]

    sums = repeat(builder, integer(0), depth, initial, add_channel)
    for place, total in zip(places, sums, strict=True):
        tile.store(builder, place, total)


@Loop
def _convolve(
    chunk: int,
    _start: int,
    _stop: int,
    features: Pointer,
    sites: int,
    rows: int,
    groups: int,
    depth: int,
    width: int,
    weights: Pointer,
    by_tap: int,
    by_group: int,
    by_input: int,
    by_output: int,
    sources: Pointer,
    targets: Pointer,
    starts: Pointer,
    taps: int,
    panel: Pointer,
    tile: Pointer,
    bias: Pointer,
    slopes: Pointer,
    out: Pointer,
    lanes: int,
    block: int,
    size: int,
) -> None:
    panels = (width + lanes - 1) // lanes
    start, group = chunk // (groups * panels) * rows, chunk // panels % groups
    stop, column = min(start + rows, sites), chunk % panels * lanes
    columns, channel = min(lanes, width - column), group * width + column
    packed, sums = aligned(panel, size), aligned(tile, size)
    for i in range(depth * lanes if columns < lanes else 0):
        panel[packed + i] = 0  # What the padding adds up to is dropped, but subnormals are slow.
    for lane in range(lanes):
        tile[sums + lane] = bias[channel + lane] if lane < columns else 0
    for row in range(1, stop - start):
        copy_vector(tile, sums + row * lanes, tile, sums, lanes)

    whole_columns = columns - columns % block
    whole_levels = depth if by_output == 1 else depth - depth % block
    for tap in range(taps):
        low = lower_bound(targets, starts[tap], starts[tap + 1], start)
        high = lower_bound(targets, low, min(starts[tap + 1], low + stop - start), stop)
        if low >= high:
            continue
        first = tap * by_tap + group * by_group + column * by_output
        for level in range(0, whole_levels, 1 if by_output == 1 else block):
            for lane in range(0, whole_columns, block):
                to, at = packed + level * lanes + lane, first + level * by_input + lane * by_output
                if by_output == 1:
                    copy_vector(panel, to, weights, at, block)
                else:
                    _copy_transposed(panel, to, lanes, weights, at, by_output, block)
        for level in range(whole_levels if whole_columns == columns else 0, depth):
            for lane in range(whole_columns if level < whole_levels else 0, columns):
                at = first + level * by_input + lane * by_output
                panel[packed + level * lanes + lane] = weights[at]
        for pair in range(low, high, _ROWS):
            _multiply_panel(
                sources, targets, pair, high - 1,
                features, group * depth, groups * depth,
                panel, packed, depth,
                tile, sums - start * lanes, lanes,
            )  # fmt: skip

    slope = slopes[0]
    for i in range(sums, sums + (stop - start) * lanes if slope != 1 else sums):
        tile[i] = activated(tile[i], tile[i], slope)
    for row in range(stop - start):
        to, at = (start + row) * groups * width + channel, sums + row * lanes
        if columns == lanes:
            copy_vector(out, to, tile, at, lanes)
        else:
            copy_row(address(out, to), address(tile, at), columns * size)


@Loop
def _depthwise(
    chunk: int,
    start: int,
    stop: int,
    features: Pointer,
    channels: int,
    weights: Pointer,
    by_tap: int,
    by_group: int,
    sources: Pointer,
    targets: Pointer,
    starts: Pointer,
    taps: int,
    packed: Pointer,
    bias: Pointer,
    slopes: Pointer,
    out: Pointer,
) -> None:
    for row in range(start, stop):
        for channel in range(channels):
            out[row * channels + channel] = bias[channel]
    for tap in range(taps):
        low = lower_bound(targets, starts[tap], starts[tap + 1], start)
        high = lower_bound(targets, low, min(starts[tap + 1], low + stop - start), stop)
        for channel in range(channels if low < high else 0):
            packed[channel] = weights[tap * by_tap + channel * by_group]
        for pair in range(low, high):
            row, source = targets[pair] * channels, sources[pair] * channels
            for channel in range(channels):
                out[row + channel] += features[source + channel] * packed[channel]
    slope = slopes[0]
    for i in range(start * channels, (stop if slope != 1 else start) * channels):
        out[i] = activated(out[i], out[i], slope)
