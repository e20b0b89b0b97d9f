"""Gather, multiply and add in one pass, with the output stationary.

A chunk is a tile of output sites, summed in its thread's scratch, tap after tap. The pairs of a
tap that land in the tile are one slice. They are taken a few at a time against a panel of output
channels, whose sums stay in registers through every input channel.
"""

from __future__ import annotations

import itertools

import numpy as np

from array_api.backend import Pairs, implements
from xsparse.ops import convolution

from .._instructions import address, copy_items
from .._jit import Loop, Pointer, Scratch, Split, chunk_count, intrinsic, ir, target
from .._jit.emit import Builder, Items, Value, integer, multiply_add, repeat, splat
from .._memory import Buffer, empty
from .._rows import copy_row
from .channels import activated, boxed
from .ordering import lower_bound

_ROWS = 6  # With a panel of two vectors, this fills sixteen registers.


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


def pair_work(pairs: Pairs[Buffer], inputs: int, outputs: int) -> int:
    """Estimate the work of a pass over pairs, between so many channels."""
    return pairs.sources.size * (inputs + outputs + 16) // 8


def _products(x: Buffer, weights: Buffer, _: object, pairs: Pairs[Buffer], *__: object) -> int:
    return pair_work(pairs, x.shape[1], weights.shape[2])


@implements(convolution.gather_multiply_add, work=_products)
def gather_multiply_add(
    split: Split,
    features: Buffer,
    weights: Buffer,
    bias: Buffer | None,
    pairs: Pairs[Buffer],
    sites: int,
) -> Buffer:
    return convolve_activated(split, features, weights, bias, pairs, sites, 1.0)


@implements(convolution.convolve_activated, work=_products)
def convolve_activated(
    split: Split,
    features: Buffer,
    weights: Buffer,
    bias: Buffer | None,
    pairs: Pairs[Buffer],
    sites: int,
    slope: float,
) -> Buffer:
    taps, depth, outputs = weights.shape
    inputs, dtype = features.shape[1], features.dtype
    out = empty((sites, outputs), dtype)
    is_depthwise = depth == 1 and inputs == outputs
    groups = 1 if is_depthwise else inputs // depth
    width = outputs // groups
    lanes = 1 if is_depthwise else panel_lanes(width, dtype.itemsize)
    panels = chunk_count(width, lanes)
    padded = panels * lanes

    filters = _pad(weights.reshape(taps, depth, groups, width), padded)
    filters = np.ascontiguousarray(filters.reshape(taps, depth, -1, lanes).swapaxes(1, 2))
    first = _pad(
        (np.zeros(outputs, dtype) if bias is None else bias).reshape(groups, width), padded
    )
    step = split.step(2 * first.nbytes, minimum=32)
    _convolve(
        sites,
        step,
        *(features, inputs, filters, depth, groups, panels, width, first),
        *(pairs.sources, pairs.targets, np.array(pairs.starts, np.int64), taps),
        *(Scratch(step * first.size, dtype), boxed(slope, out), out),
        lanes=lanes,
        size=dtype.itemsize,
    )
    return out


def panel_lanes(width: int, itemsize: int) -> int:
    """Return two vectors' worth of channels, or fewer if that many would be mostly padding."""
    lanes = 2 * target.VECTOR_BYTES // itemsize
    while lanes * itemsize > 16 and width <= lanes // 2:
        lanes //= 2
    return lanes


def _pad(channels: Buffer, width: int) -> Buffer:
    if channels.shape[-1] == width:
        return channels
    padded = np.zeros((*channels.shape[:-1], width), channels.dtype)
    padded[..., : channels.shape[-1]] = channels
    return padded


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
    pitch: Value,
    lanes: Value,
) -> None:
    """Add the products of `_ROWS` pairs from `first` to one panel of the tile.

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
        places.append(builder.add(builder.mul(target, pitch), column))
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
    start: int,
    stop: int,
    features: Pointer,
    inputs: int,
    filters: Pointer,
    depth: int,
    groups: int,
    panels: int,
    width: int,
    bias: Pointer,
    sources: Pointer,
    targets: Pointer,
    starts: Pointer,
    taps: int,
    tile: Pointer,
    slopes: Pointer,
    out: Pointer,
    lanes: int,
    size: int,
) -> None:
    pitch = groups * panels * lanes
    for row in range(stop - start):
        copy_row(address(tile, row * pitch), address(bias, 0), pitch * size)
    for tap in range(taps):
        low = lower_bound(targets, starts[tap], starts[tap + 1], start)
        high = lower_bound(targets, low, min(starts[tap + 1], low + stop - start), stop)
        if lanes == 1:  # Depthwise: each channel has a weight of its own.
            for pair in range(low, high):
                row, source = (targets[pair] - start) * pitch, sources[pair] * inputs
                for channel in range(inputs):
                    tile[row + channel] += (
                        features[source + channel] * filters[tap * pitch + channel]
                    )
            continue
        for panel in range(groups * panels):
            channel, column = panel // panels * depth, panel * lanes - start * pitch
            weights = (tap * pitch + panel * lanes) * depth
            for pair in range(low, high, _ROWS):
                _multiply_panel(
                    sources, targets, pair, high - 1,
                    features, channel, inputs,
                    filters, weights, depth,
                    tile, column, pitch, lanes,
                )  # fmt: skip
    slope = slopes[0]
    for i in range((stop - start) * pitch if slope != 1 else 0):
        tile[i] = activated(tile[i], tile[i], slope)
    if width == panels * lanes:
        copy_items(out, start * pitch, tile, 0, (stop - start) * pitch)
        return
    for part in range((stop - start) * groups):
        to = address(out, (start * groups + part) * width)
        copy_row(to, address(tile, part * panels * lanes), width * size)
