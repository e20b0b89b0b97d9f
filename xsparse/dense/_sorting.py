"""Sorts and running totals of long lines of integers, and distinct values by sorting."""

from __future__ import annotations

import numpy as np

import array_api as xp
from array_api import Array
from array_api.extend import handles, reshaped, with_dtype

from ..ops.gathering import scatter, take_rows
from ..ops.ordering import sort_keys
from ..ops.scans import extrema, prefix_sum
from ..ops.selection import keep_rows, positions

# A radix sort takes a pass for each digit and always carries the places, which `sort` throws away.
_MAX_RADIX_RANGE = 2**24


@handles("unique_values", dense=True)
def _unique_values(x: Array) -> Array:
    ordered = xp.sort(reshaped(x, x.size), stable=False)
    return keep_rows(ordered, _edges(ordered)[:-1])


@handles("unique_counts", dense=True)
def _unique_counts(x: Array) -> tuple[Array, ...]:
    ordered = xp.sort(reshaped(x, x.size), stable=False)
    offsets = positions(_edges(ordered))
    return take_rows(ordered, offsets[:-1]), offsets[1:] - offsets[:-1]


@handles("unique_inverse", dense=True)
def _unique_inverse(x: Array) -> tuple[Array, ...]:
    ordered, places = _sorted_with_places(x, stable=x.dtype.kind in "fc")  # To order the NaNs.
    edges = _edges(ordered)[:-1]
    return keep_rows(ordered, edges), _inverse(edges, places, x)


@handles("unique_all", dense=True)
def _unique_all(x: Array) -> tuple[Array, ...]:
    ordered, places = _sorted_with_places(x, stable=True)
    edges = _edges(ordered)
    offsets = positions(edges)
    starts = offsets[:-1]
    inverse = _inverse(edges[:-1], places, x)
    return (take_rows(ordered, starts), take_rows(places, starts), inverse, offsets[1:] - starts)


def _sorted_with_places(x: Array, stable: bool) -> tuple[Array, Array]:
    flat = reshaped(x, x.size)
    places = xp.argsort(flat, stable=stable)
    return take_rows(flat, places), places


def _edges(ordered: Array) -> Array:
    """Mark where each run of equal values starts, and the place after the last."""
    edges = xp.ones(ordered.size + 1, dtype=xp.bool, device=ordered.device)
    edges[1:-1] = ordered[1:] != ordered[:-1]
    return edges


def _inverse(starts: Array, places: Array, x: Array) -> Array:
    runs = xp.cumulative_sum(starts) - 1
    zero = xp.int64.type(0)
    return reshaped(scatter(reshaped(runs, x.size, 1), places, x.size, zero), *x.shape)


@handles("sort_integers", dense=True)
def _by_radix(x: Array, name: str, descending: bool) -> Array | None:
    """Sort a line of integers as keys, unless the backend's own sort is likely to be faster."""
    if x.dtype.itemsize < 4 or x.dtype == xp.uint64:
        return None
    keys = with_dtype(x, xp.int64, x.device)
    least, greatest = extrema(keys)
    if greatest - least >= (2**63 - 1 if name == "argsort" else _MAX_RADIX_RANGE):
        return None
    keys, places = sort_keys(greatest - keys if descending else keys - least, greatest - least + 1)
    if name == "argsort":
        return places
    return with_dtype(greatest - keys if descending else keys + least, x.dtype, x.device)


@handles("sum_integers", dense=True)
def _running_totals(x: Array) -> Array:
    return prefix_sum(with_dtype(x, np.promote_types(x.dtype, np.int32), x.device))
