"""The constructors `coo` and `csr`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, cast, overload

import numpy as np

import array_api as xp
from array_api import Array, Device, extend
from array_api.extend import ArrayLike, DeviceLike, DTypeLike, as_shape, recorded, reshaped

from ..ops.gathering import as_rows, scatter
from ..ops.ordering import Groups
from ..ops.segments import count_up, segment_numbers
from ._arrays import CooArray, CsrArray, lazy_copy
from ._canonical import checked_coo, checked_csr


@overload
def coo(
    indices: ArrayLike,
    values: ArrayLike,
    shape: Sequence[int],
    *,
    fill_value: complex = 0,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    return_inverse: Literal[False] = False,
) -> CooArray: ...
@overload
def coo(
    indices: ArrayLike,
    values: ArrayLike,
    shape: Sequence[int],
    *,
    fill_value: complex = 0,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    return_inverse: Literal[True],
) -> tuple[CooArray, Array]: ...
@recorded
def coo(
    indices: ArrayLike,
    values: ArrayLike,
    shape: Sequence[int],
    *,
    fill_value: complex = 0,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    return_inverse: bool = False,
) -> CooArray | tuple[CooArray, Array]:
    """Make a sparse array from coordinates. The arguments are copied.

    Parameters
    ----------
    indices
        Integers, ``(sparse_dim, nnz)``, in any order. Duplicates are summed.
    values
        ``(nnz, *shape[sparse_dim:])``. Zeros are kept.
    shape
        The extent of every axis, sparse and dense.
    fill_value
        The value of every other element.
    dtype
        What to convert the values to, before duplicates are summed. By default their own.
    device
        Where to put it. By default that of the arguments, or else the default device.
    return_inverse
        Whether to return `inverse` too.

    Returns
    -------
    x
        CooArray: Sorted and without duplicates. It shares nothing with the arguments.
    inverse
        Array: If asked for, the int64 place in ``x.values`` of each entry given. With it,
        ``x.with_values(xs.scatter_reduce(new, inverse, x.nnz))`` assembles other values.

    Raises
    ------
    ValueError
        If a coordinate is out of range, the shapes disagree, `shape` spans 2**63 positions or more,
        or the dtype cannot hold `fill_value`.
    TypeError
        If an index is not an integer, an argument is sparse, or `fill_value` is not a number.

    Notes
    -----
    Time and memory follow the entries, whatever the shape. Entries that are out of order take one
    sort.

    Examples
    --------
    >>> xs.to_numpy(xs.coo([[1, 0, 1], [2, 0, 2]], [3, 4, 5], (2, 3)))
    array([[4, 0, 0],
           [0, 0, 8]])
    >>> xs.coo([[1, 0, 1], [2, 0, 2]], [3, 4, 5], (2, 3), return_inverse=True)[1]
    Array([1, 0, 1], dtype=int64)
    """
    target = _target(device, indices, values)
    values = xp.asarray(values, dtype=dtype, device=target)
    x, groups = checked_coo(indices, values, as_shape(shape), fill_value, target)
    result = cast("CooArray", lazy_copy(x))
    if not return_inverse:
        return result
    return result, count_up(x.nnz, x) if groups is None else _inverse(groups)


@recorded
def csr(
    indptr: ArrayLike,
    indices: ArrayLike,
    values: ArrayLike,
    shape: Sequence[int],
    *,
    fill_value: complex = 0,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
) -> CsrArray:
    """Make a sparse matrix, or a batch of them, from compressed rows. The arguments are copied.

    Parameters
    ----------
    indptr
        Where each row's entries start, then their total: ``batch * rows + 1`` integers. Paddle's
        layout, in which each matrix has its own ``rows + 1`` pointers from zero, is accepted too.
    indices
        Each entry's column, in any order within a row. Duplicates are summed.
    values
        Each entry's value. Zeros are kept.
    shape
        ``(rows, columns)`` or ``(batch, rows, columns)``.
    fill_value, dtype, device
        As in `coo`.

    Returns
    -------
    CsrArray
        Sorted and without duplicates. It shares nothing with the arguments.

    Raises
    ------
    ValueError
        If the pointers do not rise from zero to the number of entries, a column is out of range,
        the shapes disagree, or the dtype cannot hold `fill_value`.
    TypeError
        If an index is not an integer, an argument is sparse, or `fill_value` is not a number.

    Notes
    -----
    Time and memory follow the entries and the rows. Entries that are out of order take one sort.

    Examples
    --------
    >>> xs.to_numpy(xs.csr([0, 1, 3], [2, 0, 1], [7, 8, 9], (2, 3)))
    array([[0, 0, 7],
           [8, 9, 0]])
    """
    target = _target(device, indptr, indices, values)
    values = xp.asarray(values, dtype=dtype, device=target)
    x = checked_csr(indptr, indices, values, as_shape(shape), fill_value, target)
    return cast("CsrArray", lazy_copy(x))


def _inverse(groups: Groups) -> Array:
    numbers, size = as_rows(segment_numbers(groups.offsets)), groups.order.size
    return reshaped(scatter(numbers, groups.order, size, np.int64(0)), size)


def _target(device: DeviceLike | None, *arguments: ArrayLike) -> Device:
    return extend.infer_device(arguments) if device is None else extend.resolve_device(device)
