"""Draws places in a population, with or without weights and replacement."""

from __future__ import annotations

import math

import numpy as np

import array_api as xp
from array_api import Array
from array_api.extend import narrowed

from ..ops.gathering import take_rows
from ..ops.ordering import search_sorted, sort_keys
from ..ops.scans import prefix_sum, run_offsets
from ._stream import Stream


def sample(stream: Stream, population: int, count: int, replace: bool, p: Array | None) -> Array:
    """Return `count` int64 places below `population`."""
    if count and not population:
        raise ValueError("cannot choose from an empty population")
    if count > population and not replace:
        raise ValueError(f"cannot choose {count} of {population} without replacement")
    p = None if p is None else _probabilities(p, population)
    if not count:
        return xp.empty(0, dtype=xp.int64, device=stream.device)
    if p is None:
        return stream.below(population, (count,)) if replace else _apart(stream, population, count)
    if replace:
        # Integer shares add up exactly, where a running float32 total would lose the small ones.
        bounds = prefix_sum(xp.astype(p * 2.0**61, xp.int64))
        return search_sorted(bounds, stream.below(int(bounds[-1]), (count,)) + 1) - 1
    if (possible := int(xp.count_nonzero(p))) < count:
        raise ValueError(f"cannot choose {count} without replacement: p allows only {possible}")
    # A race of exponential clocks, whose rates are the probabilities.
    times = xp.log(stream.exponentials(population, p.dtype)) - xp.log(p)
    return xp.argsort(xp.where(p > 0, times, math.inf))[:count].copy()


def _probabilities(p: Array, population: int) -> Array:
    if p.shape != (population,):
        raise ValueError(f"p has shape {p.shape}; expected ({population},), one for each item")
    if p.dtype.kind == "c":
        raise TypeError(f"p must be real, got {p.dtype}")
    slack = math.sqrt(np.finfo(p.dtype if p.dtype.kind == "f" else np.float64).eps)
    p = xp.astype(p, narrowed(xp.float64, p.device.has_float64))
    if not xp.all(p >= 0):
        raise ValueError("p holds a negative number or NaN")
    if abs((total := float(xp.sum(p))) - 1) > slack:
        raise ValueError(f"p must sum to 1, got {total}")
    return p


def _apart(stream: Stream, population: int, count: int) -> Array:
    """Draw distinct places, in memory that follows their count and not the population."""
    if population <= 4 * count:
        return stream.order(population)[:count].copy()
    found = xp.empty(0, dtype=xp.int64, device=stream.device)
    while found.size < count:
        keys = sort_keys(xp.concat([found, stream.below(population, (count,))]), population)[0]
        found = take_rows(keys, run_offsets(keys)[:-1])
    return take_rows(found, stream.order(found.size)[:count])
