"""Changing a sparse array. A stored entry takes a search and a write; any other, a new pattern."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable

import numpy as np

import array_api as xp
from array_api import Array, extend
from array_api.extend import Shape, handles, reshaped

from ..ops.comparison import all_differ, rows_differ
from ..ops.gathering import as_rows, scatter, take_rows
from ..ops.keys import row_major
from ..ops.merging import merge
from ..ops.ordering import group_keys
from ..ops.scans import extrema, is_increasing
from ..ops.segments import count_up, lengths
from ..ops.selection import keep_rows
from ._arrays import SparseArray, assemble, lazy_copy
from ._convert import convert, prune, sparsify
from ._growth import KEEP_ZERO, check_growth, storage
from ._layout import absent_unlike, refilled, same_fill, sparse_axes
from ._lookup import unbroadcast
from ._pattern import CooPattern, one_run
from ._subscripts import Key
from ._targets import Targets


@handles("setitem")
def _setitem(x: SparseArray, key: Key, value: Array | complex) -> None:
    if _replace_element(x, key, value):
        return
    targets = Targets(x.shape, key)
    value = extend.fitted(extend.with_dtype(value, x.dtype, x.device), targets.shape)
    places, values = _to_write(lambda: x[key], value, targets.shape, x)
    keys, written = targets.locate(places) if places.size else (places, None)
    if written is not None:
        keys, values = keep_rows(keys, written), keep_rows(values, written)
    _put(x, keys, values)


@handles("set_diagonal")
def _set_diagonal(x: SparseArray, k: int, length: int, values: Array) -> None:
    places, values = _to_write(
        lambda: xp.linalg.diagonal(x, offset=k)[:length], values, (length,), x
    )
    _put(x, places * (x.shape[1] + 1) + max(k, -k * x.shape[1]), values)


@handles("eliminate_zeros")
def _eliminate_zeros(x: SparseArray) -> None:
    pruned = prune(x._pattern, x._values, x._fill)
    # Even with nothing to drop, so that it is not the data that says what stays shared.
    x._become(lazy_copy(x) if pruned.nnz == x.nnz else pruned)


@handles("overwrite")
def _overwrite(x: SparseArray, result: Array, y: object) -> None:
    """Finish ``x *= y`` or ``x /= y``, whose `result` suits the shape and dtype of `x`."""
    result = xp.astype(result, x.dtype, copy=False)
    if not isinstance(result, SparseArray):
        result = sparsify(result, type(x._pattern), sparse_axes(x), x._fill)
    has_no_axes = getattr(y, "shape", None) == () and not isinstance(y, SparseArray)
    is_number = has_no_axes or isinstance(y, int | float | complex)
    if is_number and x._storage.is_exposed:  # Whoever holds the values sees it, as in SciPy.
        x._values[...] = result._values
        x._fill = result._fill
    else:
        x._become(convert(result, type(x._pattern), sparse_axes(x)))


def _replace_element(x: SparseArray, key: Key, value: Array | complex) -> bool:
    """Do ``x[i, j] = number`` if that leaves the pattern as it is, and tell whether it did."""
    at, grid = [item for item in key if type(item) is int], x._pattern.grid
    is_element = len(key) - 1 == len(at) == len(grid) == x.ndim  # The key also holds an Ellipsis.
    if not is_element or (isinstance(value, Array) and value.ndim):
        return False
    number = value.item() if isinstance(value, Array) else value
    if same_fill(x.dtype.type(number), x._fill):
        return False
    entry = x._pattern.entry_at(sum(map(operator.mul, at, row_major(grid))))
    if entry >= 0:
        x._storage.detach()[entry] = number
    return entry >= 0


def _to_write(
    read: Callable[[], Array], value: Array, shape: Shape, x: SparseArray
) -> tuple[Array, Array]:
    """List the places that may change in the part of `x` that `read` gives, and their values."""
    size = math.prod(shape)
    if not size:
        return count_up(0, x), xp.empty(0, dtype=x.dtype, device=x.device)
    if value.format == "dense":
        value = unbroadcast(value, value.ndim)
        if value.size == size or all_differ(reshaped(value, value.size, 1), x._fill):
            return count_up(size, x), reshaped(xp.broadcast_to(value, shape), size)
    # Wherever the value is the fill value, only the entries that `x` stores have to be visited.
    entries, covered = _entries_of(value, shape, x), read()
    if not isinstance(covered, SparseArray):
        return count_up(size, x), reshaped(entries.toarray(), size)
    covered = convert(covered, CooPattern, covered.ndim)
    union, _, from_value = merge(covered._pattern.segments(), one_run(entries._pattern.keys()))
    return union.keys, take_rows(entries._values, from_value, x._fill)


def _entries_of(value: Array, shape: Shape, x: SparseArray) -> SparseArray:
    """Return `value` stretched to `shape`, with only the entries that `x` has to store."""
    if added := absent_unlike(value, x._fill):
        cause = f"the value's fill value is not the array's, which is {x._fill}"
        check_growth(added, storage(x, value), cause, KEEP_ZERO)
    value = value if value.ndim else xp.reshape(value, 1)
    if not (isinstance(value, SparseArray) and value.format == "csr" and not added):
        value = refilled(value, value.ndim, x._fill)
    entries = xp.broadcast_to(prune(value._pattern, value._values, x._fill), shape or (1,))
    assert isinstance(entries, SparseArray)
    return entries


def _put(x: SparseArray, keys: Array, values: Array) -> None:
    """Set the elements at distinct keys. An entry goes if all of it is set to the fill value."""
    block, fill = math.prod(x._values.shape[1:]), x._fill
    owners = keys // block if block > 1 else keys
    is_set = None if all_differ(as_rows(values), fill) else rows_differ(as_rows(values), fill)
    edited, entries = x, x._pattern.find(owners)
    if entries.size and extrema(entries)[0] < 0:
        is_new = entries < 0 if is_set is None else (entries < 0) & is_set
        if (new := keep_rows(owners, is_new)).size:
            edited = _with_entries_at(x, new)
            entries = edited._pattern.find(owners)
        if is_set is not None:
            is_stored = entries >= 0
            keys, values, entries, is_set = (
                keep_rows(each, is_stored) for each in (keys, values, entries, is_set)
            )
    if not entries.size:
        edited = lazy_copy(x)  # Like any assignment, it parts `x` from values that were handed out.
    else:
        stored = edited._storage.detach()
        places = entries * block + keys % block if block > 1 else entries
        extend.assign(reshaped(stored, stored.size), values, [places])
    if is_set is not None:
        edited = _without_cleared(edited, keep_rows(entries, ~is_set), block)
    x._become(edited)


def _with_entries_at(x: SparseArray, keys: Array) -> SparseArray:
    """Return `x` with the fill value stored at some more keys, which may repeat."""
    pattern = x._pattern
    keys = keys if is_increasing(keys) else group_keys(keys, math.prod(pattern.grid)).keys
    union, from_old, _ = merge(pattern.segments(), pattern.from_keys(keys, pattern.grid).segments())
    return assemble(pattern.from_segments(union), take_rows(x._values, from_old, x._fill), x._fill)


def _without_cleared(x: SparseArray, entries: Array, block: int) -> SparseArray:
    """Drop each entry that is named `block` times, once for each of its elements."""
    if block > 1:
        groups = group_keys(entries, x.nnz)
        entries = keep_rows(groups.keys, lengths(groups.offsets) == block)
    if not entries.size:
        return x
    dropped = xp.zeros((entries.size, 1), dtype=xp.bool, device=x.device)
    kept = reshaped(scatter(dropped, entries, x.nnz, np.True_), x.nnz)
    return assemble(x._pattern.keep(kept), keep_rows(x._values, kept), x._fill)
