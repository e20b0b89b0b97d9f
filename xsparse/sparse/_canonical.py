"""Checking coordinates that come from outside, and sorting them and summing their duplicates."""

from __future__ import annotations

import math

import array_api as xp
from array_api import Array, Device, extend
from array_api.backend import Segments
from array_api.extend import ArrayLike, Shape, reshaped

from ..ops.gathering import take_rows
from ..ops.keys import join_keys, ravel, row_major
from ..ops.lookups import is_canonical
from ..ops.ordering import Groups, group_keys
from ..ops.reductions import reduce_segments
from ..ops.scans import extrema, is_increasing, prefix_sum
from ..ops.selection import positions
from ._arrays import SparseArray, as_fill, assemble, borrowing
from ._pattern import CooPattern, CsrPattern, check_csr_shape, check_grid, column_dtype


def checked_coo(
    indices: ArrayLike, values: ArrayLike, shape: Shape, fill_value: complex, target: Device
) -> tuple[SparseArray, Groups | None]:
    """Do `coo`, and return the groups that were summed. Entries in order are borrowed instead."""
    indices = _index_array(indices, target, "indices")
    if indices.ndim != 2 or indices.shape[0] > len(shape):
        raise ValueError(
            f"indices has shape {indices.shape}; expected (sparse_dim, nnz), a row for each of at "
            f"most {len(shape)} axes"
        )
    sparse_dim, nnz = indices.shape
    grid = check_grid(shape)[:sparse_dim]
    values = _value_array(values, target, (nnz, *shape[sparse_dim:]))
    fill = as_fill(fill_value, values.dtype)
    _check_coordinates(indices, grid, shape)
    keys = ravel(indices, row_major(grid))
    if is_increasing(keys):
        return borrowing(CooPattern(keys, grid), values, fill), None
    groups = group_keys(keys, math.prod(grid))
    return assemble(CooPattern(groups.keys, grid), _summed(values, groups), fill), groups


def checked_csr(
    indptr: ArrayLike,
    indices: ArrayLike,
    values: ArrayLike,
    shape: Shape,
    fill_value: complex,
    target: Device,
) -> SparseArray:
    """Do `csr`, but borrow the values if the entries are in order."""
    grid = check_grid(check_csr_shape(shape))
    columns = _index_array(indices, target, "indices")
    if columns.ndim != 1:
        raise ValueError(f"indices has shape {columns.shape}; expected (nnz,), a column per entry")
    values = _value_array(values, target, columns.shape)
    fill = as_fill(fill_value, values.dtype)
    offsets = _row_offsets(_index_array(indptr, target, "indptr"), grid, columns.size)
    in_order = is_canonical(Segments(offsets, columns), grid[-1])
    if not in_order and (entry := _first_outside(columns, grid[-1])) is not None:
        raise ValueError(
            f"entry {entry} has column {int(columns[entry])}, which is outside shape {grid}"
        )
    rows = Segments(offsets, xp.astype(columns, column_dtype(grid[-1])))
    if in_order:
        return borrowing(CsrPattern(rows, grid), values, fill)
    groups = group_keys(join_keys(rows, grid[-1]), math.prod(grid))
    return assemble(CsrPattern.from_keys(groups.keys, grid), _summed(values, groups), fill)


def _summed(values: Array, groups: Groups) -> Array:
    """Put the values in order, summing duplicates in the order given."""
    values = take_rows(values, groups.order)
    if groups.keys.size == groups.order.size:
        return values
    return reduce_segments(values, groups.offsets, "sum")


def _index_array(obj: ArrayLike, device: Device, name: str) -> Array:
    moved = obj.to_device(device) if isinstance(obj, Array) else obj
    return extend.integers(moved, device, name, ValueError)


def _value_array(obj: ArrayLike, device: Device, shape: tuple[int, ...]) -> Array:
    values = xp.asarray(obj, device=device)
    if values.format != "dense":
        raise TypeError(f"values must be dense, got {values.format}; call xs.to_dense on it")
    if values.shape == (0,) and shape[0] == 0:
        return reshaped(values, *shape)
    if values.shape != shape:
        raise ValueError(f"values has shape {values.shape}; the indices and shape need {shape}")
    return values


def _first_outside(index: Array, extent: int) -> int | None:
    if index.size == 0:
        return None
    least, greatest = extrema(index)
    if least >= 0 and greatest < extent:
        return None
    wide = xp.astype(index, xp.int64)
    return int(positions((wide < 0) | (wide >= extent))[0])


def _check_coordinates(indices: Array, grid: tuple[int, ...], shape: tuple[int, ...]) -> None:
    outside = [_first_outside(indices[axis, :], extent) for axis, extent in enumerate(grid)]
    if bad := [entry for entry in outside if entry is not None]:
        position = tuple(xp.to_numpy(indices[:, min(bad)]).tolist())
        raise ValueError(f"entry {min(bad)} is at {position}, which is outside shape {shape}")


def _row_offsets(indptr: Array, grid: tuple[int, ...], nnz: int) -> Array:
    """Check either layout of `indptr`, and return new offsets that run on across the batch."""
    batch, rows = math.prod(grid[:-2]), grid[-2]
    if indptr.shape == (batch * rows + 1,):
        pointers = reshaped(indptr, 1, indptr.size)
    elif len(grid) == 3 and indptr.shape in ((batch * (rows + 1),), (batch, rows + 1)):
        pointers = reshaped(indptr, batch, rows + 1)
    else:
        paddle = f", or {batch * (rows + 1)} if each matrix starts at zero" * (len(grid) == 3)
        raise ValueError(
            f"indptr has shape {indptr.shape}; {grid} needs {batch * rows + 1} pointers{paddle}"
        )
    is_whole = indptr.shape == (batch * rows + 1,)
    if is_whole and int(indptr[0, ...]) == 0 and int(indptr[-1, ...]) == nnz:
        offsets = xp.astype(indptr, xp.int64)
        if not xp.any(offsets[1:] < offsets[:-1]):
            return offsets
    flat, span = reshaped(indptr, indptr.size), pointers.shape[1]

    def bad(place: int, problem: str) -> ValueError:
        return ValueError(f"indptr[{place}] is {int(flat[place])}, but {problem}")

    if (matrix := _first_outside(pointers[:, 0], 1)) is not None:
        raise bad(matrix * span, "the first row must start at 0")
    if (place := _first_outside(flat, nnz + 1)) is not None:
        raise bad(place, f"there are {nnz} entries")
    counts = reshaped(pointers[:, 1:] - pointers[:, :-1], batch * rows)
    if (row := _first_outside(counts, nnz + 1)) is not None:
        place = row + row // (span - 1) + 1
        raise bad(place, f"pointers must not decrease and the one before is {int(flat[place - 1])}")
    offsets = prefix_sum(counts)
    if (total := int(offsets[-1, ...])) != nnz:
        raise ValueError(f"indptr accounts for {total} entries, but there are {nnz}")
    return offsets
