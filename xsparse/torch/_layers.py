"""The arithmetic of convolutions and pools on the user's rows, forward and backward."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

import array_api as xp
from array_api import Array
from array_api.backend import Pairs
from array_api.extend import recorded

from ..nn.internal import LINEAR, item_offsets, pool_segments, total_per_channel, unpool_segments
from ..ops.channels import activate, scale_channels
from ..ops.convolution import convolve_filters
from ..ops.gathering import scatter, take_rows
from ..ops.gradients import feature_gradient, filter_gradient
from ..ops.pooling import pool_pairs, unpool_pairs
from ..ops.rulebooks import each_tap, swapped
from ._duplicates import Blocks
from ._routes import Step
from ._sites import Sites

Sides = tuple[Sites | Blocks, Pairs[Array], Sites | Blocks]


@recorded
def convolve(
    sides: Sides, rows: Array, filters: Array, bias: Array | None, gain: Array | None, slope: float
) -> Array:
    """Return ``activate(convolution * gain + bias)``. Filters are ``(out, taps, in / groups)``."""
    inputs, pairs, outputs = sides
    if gain is not None and filters.size <= outputs.size * gain.size:  # Scale the smaller.
        filters, gain = filters * gain[:, None, None], None
    rows = inputs.collect(rows)
    if gain is None and isinstance(outputs, Sites):
        return outputs.spread(convolve_filters(rows, filters, bias, pairs, outputs.size, slope))
    sums = outputs.spread(convolve_filters(rows, filters, None, pairs, outputs.size, LINEAR))
    zero = xp.zeros(sums.shape[1], dtype=sums.dtype, device=sums.device)
    factors = [zero, zero + 1 if gain is None else gain, zero if bias is None else bias]
    return scale_channels(sums, None, xp.stack(factors), slope)


@recorded
def convolution_gradients(
    sides: Sides,
    upstream: Array,
    rows: Array,
    filters: Array,
    output: Array | None,
    slope: float,
    wanted: Sequence[bool],
) -> tuple[Array | None, Array | None, Array | None]:
    """Return the `wanted` gradients of rows, filters and bias. A slope needs `output`."""
    (inputs, pairs, outputs), groups = sides, rows.shape[1] // filters.shape[2]
    upstream = upstream if output is None else activate(upstream, output, slope)
    passed, for_rows, for_filters = outputs.collect(upstream), None, None
    if wanted[0]:
        for_rows = inputs.spread(feature_gradient(passed, filters, pairs, inputs.size, groups))
    if wanted[1]:
        for_filters = filter_gradient(inputs.collect(rows), passed, pairs, groups)
    return for_rows, for_filters, total_per_channel(upstream) if wanted[2] else None


@recorded
def pool(step: Step, rows: Array, how: str) -> Array:
    """Return each window's ``"mean"``, or else its maximum."""
    inputs, pairs, outputs = step
    is_max = how != "mean"
    by_site = inputs.collect(rows, "max" if is_max else "sum")
    pooled, _ = pool_pairs(by_site, pairs, outputs.size, is_max)
    return outputs.spread(pooled if is_max else _per_row(step, pooled, rows))


@recorded
def pool_gradient(step: Step, upstream: Array, rows: Array, how: str) -> Array:
    """Return the gradient of `pool`. With ``"every max"``, each of equal maxima gets all of it."""
    inputs, pairs, outputs = step
    is_max, upstream = how != "mean", outputs.collect(upstream)
    by_site = inputs.collect(rows, "max" if is_max else "sum")
    pooled, tally = pool_pairs(by_site, pairs, outputs.size, is_max)
    if how == "every max":
        passed, zero = xp.zeros_like(by_site), rows.dtype.type(0)
        for sources, targets in each_tap(pairs):
            wins = take_rows(by_site, sources) == take_rows(pooled, targets)
            won = xp.where(wins, take_rows(upstream, targets), 0)
            passed += scatter(won, sources, inputs.size, zero)
    else:
        upstream = upstream if is_max else _per_row(step, upstream, rows)
        passed = unpool_pairs(upstream, tally, swapped(pairs), inputs.size, is_max)
    if is_max and inputs.offsets is not None:
        return xp.where(rows == inputs.spread(by_site), inputs.spread(passed), 0)
    return inputs.spread(passed)


def _per_row(step: Step, means: Array, rows: Array) -> Array:
    """Turn means over sites into means over rows, where several rows share a site."""
    if step.inputs.offsets is None:
        return means
    counts = step.inputs.collect(xp.ones_like(rows[:, :1]))
    return means / pool_pairs(counts, step.pairs, step.outputs.size, False)[0]


@recorded
def pool_items(sites: Sites, rows: Array, how: str) -> Array:
    """Return the ``"mean"``, or else the maximum, of each batch item's rows."""
    return pool_segments(sites.sort(rows), *_items(sites, how))


@recorded
def item_gradient(sites: Sites, upstream: Array, rows: Array, how: str) -> Array:
    """Return the gradient of `pool_items`."""
    passed = unpool_segments(upstream, sites.sort(rows), *_items(sites, how))
    order = sites.order
    return passed if order is None else scatter(passed, order, order.size, passed.dtype.type(0))


def _items(sites: Sites, how: str) -> tuple[Array, Literal["mean", "max"]]:
    offsets = item_offsets(sites.pattern)
    offsets = offsets if sites.offsets is None else take_rows(sites.offsets, offsets)
    return offsets, "mean" if how == "mean" else "max"
