"""The launch that aggregates over a graph."""

from __future__ import annotations

import numpy as np

from array_api.backend import Segments, implements
from xsparse.ops import aggregation

from .._runtime.buffers import Buffer
from .._runtime.launch import Launcher, build_of
from .reductions import sum_rows

_SUM, _MAX, _MIN = 0, 1, -1


def _fits_32_bits(runs: Segments[Buffer], rows: Buffer, weights: Buffer | None, *_: object) -> bool:
    return bool(max(rows.size, 0 if weights is None else weights.size) < 2**31)


@implements(aggregation.aggregate_sum, when=lambda _, __, weights, ___: weights is None)
def unweighted_aggregate_sum(
    run: Launcher, runs: Segments[Buffer], rows: Buffer, weights: Buffer | None, order: Buffer
) -> Buffer:
    return sum_rows(run, runs.offsets, rows, runs.keys)


# The composed form gives one head to SpMM.
@implements(
    aggregation.aggregate_sum, when=lambda *given: given[1].shape[1] > 1 and _fits_32_bits(*given)
)
def aggregate_sum(
    run: Launcher, runs: Segments[Buffer], rows: Buffer, weights: Buffer | None, order: Buffer
) -> Buffer:
    return _aggregate(run, runs, rows, weights, order, _SUM, None)


@implements(aggregation.aggregate_extreme, when=_fits_32_bits)
def aggregate_extreme(
    run: Launcher,
    runs: Segments[Buffer],
    rows: Buffer,
    weights: Buffer | None,
    order: Buffer,
    is_max: bool,
) -> tuple[Buffer, Buffer]:
    winners = run.empty((runs.offsets.size - 1, *rows.shape[1:]), np.int32)
    return _aggregate(run, runs, rows, weights, order, _MAX if is_max else _MIN, winners), winners


def _aggregate(
    run: Launcher,
    runs: Segments[Buffer],
    rows: Buffer,
    weights: Buffer | None,
    order: Buffer,
    fold: int,
    winners: Buffer | None,
) -> Buffer:
    count, (_, heads, width) = runs.offsets.size - 1, rows.shape
    out = run.empty((count, heads, width), rows.dtype)
    if weights is None:
        heads, width = 1, heads * width
    pack = 1 if run.plan.lanes > 1 else 8 if width % 16 or rows.itemsize == 8 else 16
    slots = sum(divmod(width, pack))
    given = *runs, order, rows, heads, slots, width, pack, weights, weights is not None, fold
    tiling = run.tile(count * heads * slots, cost=32)
    run(("aggregate", build_of(rows)), tiling, *given, out, winners)
    return out
