"""Conversions between formats, dtypes and devices."""

from __future__ import annotations

import math
import operator
from typing import cast

import numpy as np

import array_api as xp
from array_api import Array, Device
from array_api.extend import DType, as_array, check_fits, handles, recorded, reshaped

from ..ops.comparison import all_differ, places_unlike, rows_differ
from ..ops.gathering import as_rows, scatter, take_rows
from ..ops.scans import run_offsets
from ..ops.segments import count_up, segment_numbers
from ..ops.selection import keep_rows
from ._arrays import (
    CooArray,
    CsrArray,
    SparseArray,
    assemble,
    cast_fill,
    lazy_copy,
    transpose_later,
    view_of,
)
from ._pattern import CooPattern, CsrPattern, Pattern, check_csr_shape, check_grid


@handles("to_dense")
@recorded
def to_dense(x: Array) -> Array:
    """Return `x` as a dense array on its device.

    Parameters
    ----------
    x
        Any array.

    Returns
    -------
    Array
        `x` itself if it is dense. Otherwise a new array, with the fill value where nothing is
        stored.

    Raises
    ------
    MemoryError
        If the result cannot be allocated.

    Notes
    -----
    Time and memory follow the whole shape.

    Examples
    --------
    >>> xs.to_numpy(xs.to_dense(xs.coo([[1]], [5.0], (3,), fill_value=-1)))
    array([-1.,  5., -1.])
    """
    x = as_array(x)
    if not isinstance(x, SparseArray):
        return x
    check_fits(x.shape, x.dtype, x.device)
    size = math.prod(x._pattern.grid)
    dense = scatter(as_rows(x._values), x._pattern.keys(), size, x._fill)
    return reshaped(dense, *x.shape)


@handles("to_coo")
@recorded
def to_coo(x: Array, sparse_dim: int | None = None) -> CooArray:
    """Return `x` in COO format.

    Parameters
    ----------
    x
        A dense array, whose non-zero entries are stored, or a sparse one, which keeps every stored
        entry and its fill value.
    sparse_dim
        How many leading axes are sparse. By default all, or for COO as many as now.

    Returns
    -------
    CooArray
        A copy, even if `x` has this layout.

    Raises
    ------
    ValueError
        If `sparse_dim` is not from 0 to ``x.ndim``, or those axes span 2**63 positions or more.

    Notes
    -----
    A dense `x` takes a pass over its elements. For a sparse one, time and memory follow the values
    that the result stores, and the rows of CSR. Nothing is sorted.

    Examples
    --------
    >>> x = xs.to_coo(xs.asarray([[0, 0], [3, 0]]), sparse_dim=1)
    >>> xs.to_numpy(x.indices), xs.to_numpy(x.values)
    (array([[1]]), array([[3, 0]]))
    """
    x = as_array(x)
    if sparse_dim is None:
        sparse_dim = x.sparse_dim if isinstance(x, CooArray) else x.ndim
    if not 0 <= operator.index(sparse_dim) <= x.ndim:
        raise ValueError(f"sparse_dim is {sparse_dim}; expected 0 to {x.ndim} for shape {x.shape}")
    return cast("CooArray", lazy_copy(convert(x, CooPattern, sparse_dim)))


@handles("to_csr")
@recorded
def to_csr(x: Array) -> CsrArray:
    """Return a matrix or a batch of them in CSR format, storing what `to_coo` would.

    Parameters
    ----------
    x
        A dense or sparse array of two or three axes.

    Returns
    -------
    CsrArray
        A copy, even if `x` is CSR.

    Raises
    ------
    ValueError
        If `x` has another number of axes.

    Notes
    -----
    Time and memory follow the entries and the rows, after a pass over the elements of a dense `x`.
    Nothing is sorted.

    Examples
    --------
    >>> xs.to_numpy(xs.to_csr(xs.asarray([[0, 0], [3, 4]])).indptr)
    array([0, 0, 2])
    """
    x = as_array(x)
    return cast("CsrArray", lazy_copy(convert(x, CsrPattern, len(check_csr_shape(x.shape)))))


def convert(x: Array, kind: type[Pattern], sparse_dim: int) -> SparseArray:
    """Return any array in the given layout: `x` itself if it has it, or perhaps a `view_of` it."""
    grid = check_grid(x.shape[:sparse_dim])
    if not isinstance(x, SparseArray):
        return sparsify(x, kind, sparse_dim, x.dtype.type(0))
    current = len(x._pattern.grid)
    if isinstance(x._pattern, kind) and current == sparse_dim:
        return x
    keys, values = x._pattern.keys(), x._values
    span = math.prod(x.shape[min(current, sparse_dim) : max(current, sparse_dim)])
    if keys.size == 0:
        values = reshaped(values, 0, *x.shape[sparse_dim:])
    elif current < sparse_dim:
        keys = reshaped((keys * span)[:, None] + count_up(span, keys), keys.size * span)
    elif current > sparse_dim:
        keys, values = _gather_blocks(keys, values, span, x._fill)
    pattern, values = kind.from_keys(keys, grid), reshaped(values, keys.size, *x.shape[sparse_dim:])
    if current > sparse_dim and keys.size:
        return assemble(pattern, values, x._fill)
    return view_of(x, pattern, values)


def sparsify(x: Array, kind: type[Pattern], sparse_dim: int, fill: np.generic) -> SparseArray:
    """Store the blocks of dense `x` that hold anything but `fill`."""
    grid = x.shape[:sparse_dim]
    blocks = reshaped(x, math.prod(grid), *x.shape[sparse_dim:])
    keys = places_unlike(blocks, fill)
    return assemble(kind.from_keys(keys, grid), take_rows(blocks, keys), fill)


def prune(pattern: Pattern, values: Array, fill: np.generic) -> SparseArray:
    """Make an array without the entries that equal `fill`. If there are none, share `pattern`."""
    if not all_differ(rows := as_rows(values), fill):
        is_mask = values.dtype == np.bool and values.ndim == 1 and not fill
        kept = values if is_mask else rows_differ(rows, fill)
        pattern, values = pattern.keep(kept), keep_rows(values, kept)
    return assemble(pattern, values, fill)


def _gather_blocks(keys: Array, values: Array, span: int, fill: np.generic) -> tuple[Array, Array]:
    """Make a dense block of each `span` positions that hold an entry."""
    blocks = keys // span
    offsets = run_offsets(blocks)
    slots = segment_numbers(offsets) * span + keys % span
    filled = scatter(as_rows(values), slots, (offsets.size - 1) * span, fill)
    return take_rows(blocks, offsets[:-1]), filled


@handles("astype")
def _astype(x: SparseArray, dtype: DType) -> SparseArray:
    if dtype == x.dtype:
        return lazy_copy(x)
    if (source := x._source) is not None:
        return transpose_later(_astype(source, dtype))
    return assemble(x._pattern, xp.astype(x._values, dtype), cast_fill(x._fill, dtype))


@handles("to_device")
def _to_device(x: SparseArray, device: Device) -> SparseArray:
    return assemble(x._pattern.to_device(device), x._values.to_device(device), x._fill)
