"""Changing a sparse array: drop the entries that a key covers, and merge in the value's.

The array gets new coordinates and values, so nothing that shared the old ones changes.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import array_api as xp
from array_api import Array, extend
from array_api.extend import KeyItem, Shape, handles

from ..ops.gathering import take_rows
from ..ops.keys import regrid, row_major
from ..ops.merging import merge
from ..ops.ordering import group_keys, search_sorted, sort_keys
from ..ops.scans import is_increasing
from ..ops.segments import count_up
from ..ops.selection import keep_rows, positions
from ._arrays import SparseArray, assemble
from ._convert import prune, to_coo, to_csr
from ._growth import KEEP_ZERO, check_growth, storage
from ._layout import absent_unlike, refilled, sparse_axes
from ._lookup import unbroadcast
from ._pattern import CooPattern, one_run


class _Picks(NamedTuple):
    """What a key's index arrays and masks choose together, in row-major order."""

    size: int
    # Maps the numbers of picks to their part of an element's key, or to -1 where a later pick
    # repeats one and so overwrites it.
    locate: Callable[[Array], Array]


@handles("setitem")
def _setitem(x: SparseArray, key: tuple[KeyItem, ...], value: Array | complex) -> None:
    flat = to_coo(x, x.ndim)
    untouched, shape = _outside(flat, key)
    value = extend.fitted(extend.with_dtype(value, x.dtype, x.device), shape)
    keys, values = keep_rows(flat._pattern.keys(), untouched), keep_rows(flat.values, untouched)
    entries = _stored(value, shape, x)
    if entries.nnz:
        targets = _targets(x, key, entries._pattern.keys())
        wins = targets >= 0
        added = keep_rows(targets, wins), keep_rows(entries.values, wins)
        keys, values = _merged(keys, values, *added, x.size)
    edited = assemble(CooPattern(keys, x.shape), values, x.fill_value)
    x._become(to_csr(edited) if x.format == "csr" else to_coo(edited, sparse_axes(x)))


def _outside(x: SparseArray, key: tuple[KeyItem, ...]) -> tuple[Array, Shape]:
    """Mark the entries that `key` leaves alone, and return the shape that it selects.

    Reading the entries' numbers through the key finds both, whatever the key is.
    """
    numbers = assemble(x._pattern, count_up(x.nnz, x) + 1, xp.int64.type(0))
    covered = numbers[key]
    untouched = xp.ones(x.nnz + 1, dtype=xp.bool, device=x.device)
    untouched[xp.reshape(covered.values if isinstance(covered, SparseArray) else covered, -1)] = 0
    return untouched[1:], covered.shape


def _stored(value: Array, shape: Shape, x: SparseArray) -> SparseArray:
    """Return `value` stretched to `shape`, with only the entries that `x` has to store."""
    if value.format == "dense":
        value = unbroadcast(value, value.ndim)
    elif added := absent_unlike(value, x.fill_value):
        cause = f"the value's fill value is not the array's, which is {x.fill_value}"
        check_growth(added, storage(x, value), cause, KEEP_ZERO)
    small = refilled(xp.reshape(value, value.shape or 1), max(value.ndim, 1), x.fill_value)
    small = prune(small._pattern, small.values, x.fill_value)
    return to_coo(xp.broadcast_to(small, shape or (1,))) if small.nnz else small


def _targets(x: SparseArray, key: tuple[KeyItem, ...], places: Array) -> Array:
    """Turn row-major places in ``x[key]`` into keys of `x`, or into -1 where a later one wins."""
    weights, axis, origin = row_major(x.shape), 0, 0
    extents: list[int] = []  # Of the axes that slices and None give.
    steps: list[int] = []
    arrays: list[tuple[Array, int]] = []
    first = None
    for item in extend.expanded(key, x.ndim):
        if isinstance(item, Array | int) and first is None:
            first = len(extents)
        if isinstance(item, slice):
            span = range(x.shape[axis])[item]
            origin += span.start * weights[axis]
            extents.append(len(span))
            steps.append(span.step * weights[axis])
        elif isinstance(item, int):
            origin += item * weights[axis]
        elif isinstance(item, Array):
            arrays.append((item, axis))
        axis += extend.axes_used(item)
    if not arrays:
        return _stepped(places, extents, steps) + origin
    # As in NumPy, the picks come first unless the arrays and integers stand together.
    advanced = [at for at, item in enumerate(key) if isinstance(item, Array | int)]
    at = first if first and advanced[-1] - advanced[0] < len(advanced) else 0
    picks = _picks(x.shape, arrays)
    extents.insert(at, picks.size)
    steps.insert(at, 0)
    picked = picks.locate(places // math.prod(extents[at + 1 :]) % picks.size)
    return xp.where(picked < 0, -1, _stepped(places, extents, steps) + origin + picked)


def _stepped(places: Array, extents: list[int], steps: list[int]) -> Array:
    """Do `regrid` with steps of either sign."""
    forward = regrid(places, tuple(extents), tuple(max(step, 0) for step in steps))
    if min(steps, default=0) >= 0:
        return forward
    return forward - regrid(places, tuple(extents), tuple(max(-step, 0) for step in steps))


def _picks(shape: Shape, arrays: list[tuple[Array, int]]) -> _Picks:
    """Combine index arrays and masks, each given with the first axis that it indexes."""
    mask, axis = arrays[0]
    if len(arrays) == 1 and mask.dtype == xp.bool and getattr(mask, "fill_value", False):
        # Listing the true places would cost as much as the dense array, so count the false ones.
        false, weight = _true_places(~mask), math.prod(shape[axis + mask.ndim :])
        true_before = false - count_up(false.size, false)
        return _Picks(
            mask.size - false.size, lambda n: (n + search_sorted(true_before, n + 1)) * weight
        )
    terms = []
    for index, axis in arrays:
        is_mask = index.dtype == xp.bool
        along = _true_places(index) if is_mask else xp.astype(index, xp.int64) % shape[axis]
        terms.append(along * math.prod(shape[axis + extend.axes_used(index) :]))
    table = xp.reshape(sum(terms[1:], terms[0]), -1)
    if not is_increasing(table):
        groups = group_keys(table, math.prod(shape))
        table = xp.full_like(table, -1)
        table[take_rows(groups.order, groups.offsets[1:] - 1)] = groups.keys
    return _Picks(table.size, lambda numbers: take_rows(table, numbers))


def _true_places(mask: Array) -> Array:
    line = xp.reshape(mask, -1)
    return xp.nonzero(line)[0] if isinstance(line, SparseArray) else positions(line)


def _merged(
    keys: Array, values: Array, added_keys: Array, added: Array, bound: int
) -> tuple[Array, Array]:
    """Add to sorted entries others that are in any order, and elsewhere."""
    if not is_increasing(added_keys):
        added_keys, order = sort_keys(added_keys, bound)
        added = take_rows(added, order)
    union, from_old, from_added = merge(one_run(keys), one_run(added_keys))
    sources = xp.where(from_old < 0, from_added + keys.size, from_old)
    return union.keys, take_rows(xp.concat([values, added]), sources)


@handles("eliminate_zeros")
def _eliminate_zeros(x: SparseArray) -> None:
    x._become(prune(x._pattern, x.values, x.fill_value))


@handles("stored_places")
def _stored_places(x: SparseArray) -> SparseArray:
    return assemble(x._pattern, xp.ones_like(x.values, dtype=xp.bool), xp.bool.type(False))


handles("to_coo")(to_coo)
handles("to_csr")(to_csr)
