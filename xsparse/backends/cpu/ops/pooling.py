"""Pooling over pairs, and its gradient. A chunk is a tile of targets, visited tap after tap."""

from __future__ import annotations

import numpy as np

from array_api.backend import Pairs, implements
from xsparse.ops import pooling

from .._jit import Loop, Pointer, Split
from .._memory import Buffer, empty
from .convolution import tile_size
from .ordering import lower_bound


@implements(pooling.pool_pairs, work=lambda rows, pairs, *_: rows.size * len(pairs.starts))
def pool_pairs(
    split: Split, features: Buffer, pairs: Pairs[Buffer], sites: int, is_max: bool
) -> tuple[Buffer, Buffer]:
    tally = empty((sites, features.shape[1]), np.int32)
    return _launch(_pool, split, features, tally, pairs, sites, is_max), tally


@implements(pooling.unpool_pairs, work=lambda rows, _, pairs, *__: rows.size * len(pairs.starts))
def unpool_pairs(
    split: Split, upstream: Buffer, tally: Buffer, pairs: Pairs[Buffer], sites: int, is_max: bool
) -> Buffer:
    return _launch(_unpool, split, upstream, tally, pairs, sites, is_max)


def _launch(
    loop: Loop,
    split: Split,
    rows: Buffer,
    tally: Buffer,
    pairs: Pairs[Buffer],
    sites: int,
    is_max: bool,
) -> Buffer:
    width, starts = rows.shape[1], np.array(pairs.starts, np.int64)
    out = empty((sites, width), rows.dtype)
    step = tile_size(split, 4 * width * rows.itemsize, len(starts) * width)
    loop(sites, step, rows, width, *pairs[:2], starts, len(starts) - 1, is_max, tally, out)
    return out


@Loop
def _pool(
    chunk: int,
    start: int,
    stop: int,
    rows: Pointer,
    width: int,
    sources: Pointer,
    targets: Pointer,
    starts: Pointer,
    taps: int,
    is_max: int,
    tally: Pointer,
    out: Pointer,
) -> None:
    for i in range(start * width, stop * width):
        out[i], tally[i] = 0, -is_max
    for tap in range(taps):
        low = lower_bound(targets, starts[tap], starts[tap + 1], start)
        for pair in range(low, lower_bound(targets, low, starts[tap + 1], stop)):
            source = sources[pair]
            row, to = source * width, targets[pair] * width
            if is_max:
                for i in range(width):
                    value, best, winner = rows[row + i], out[to + i], tally[to + i]
                    wins = (winner < 0) | (value > best) | (value != value)
                    out[to + i], tally[to + i] = value if wins else best, source if wins else winner
            else:
                for i in range(width):
                    out[to + i] += rows[row + i]
                    tally[to + i] += 1
    if not is_max:
        for i in range(start * width, stop * width):
            out[i] /= np.float32(tally[i])


@Loop
def _unpool(
    chunk: int,
    start: int,
    stop: int,
    rows: Pointer,
    width: int,
    sources: Pointer,
    targets: Pointer,
    starts: Pointer,
    taps: int,
    is_max: int,
    tally: Pointer,
    out: Pointer,
) -> None:
    for i in range(start * width, stop * width):
        out[i] = 0
    for tap in range(taps):
        low = lower_bound(targets, starts[tap], starts[tap + 1], start)
        for pair in range(low, lower_bound(targets, low, starts[tap + 1], stop)):
            target = targets[pair]
            row, to = sources[pair] * width, target * width
            if is_max:
                for i in range(width):
                    value = rows[row + i]
                    out[to + i] += value if tally[row + i] == target else np.float32(0)
            else:
                for i in range(width):
                    out[to + i] += rows[row + i] / np.float32(tally[row + i])
