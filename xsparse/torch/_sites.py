"""A tensor's sites: sorted for the kernels, and in the order of the user's rows."""

from __future__ import annotations

import math

import numpy as np
import torch
from torch import Tensor

import array_api as xp
from array_api import Array, Device
from array_api.extend import reshaped

from ..nn.internal import check_nnz
from ..ops.gathering import scatter, take_rows
from ..ops.keys import ravel, row_major, unravel
from ..ops.ordering import sort_keys
from ..ops.scans import extrema, is_increasing
from ..ops.segments import count_up
from ..sparse.internal import CooPattern, check_grid
from ._bridge import as_array, as_tensor, read_rows, write_rows


class Sites:
    """A pattern, and the row that holds each of its sites if the rows are not sorted."""

    def __init__(self, pattern: CooPattern, order: Array | None = None) -> None:
        self.pattern, self.device = pattern, pattern.keys().device
        self._order = self._places = order
        if order is not None:
            sorted_places = count_up(order.size, order)[:, None]
            places = scatter(sorted_places, order, order.size, np.int64(0))
            self._places = reshaped(places, order.size)
        # The tensor that users hold, and what it held when the pattern was made.
        self._indices: tuple[Tensor, Tensor] | None = None

    @classmethod
    def of(cls, indices: Tensor, grid: tuple[int, ...], device: Device) -> Sites:
        """Check and sort a user's ``(rows, 1 + rank)`` coordinates."""
        _check_form(indices, grid)
        columns = reshaped(as_array(indices, device).T, len(grid), indices.shape[0])
        _check_range(columns, indices, grid)
        keys, order = ravel(columns, row_major(grid)), None
        if not is_increasing(keys):
            keys, order = sort_keys(keys, math.prod(grid))
            if not is_increasing(keys):
                place = int(xp.nonzero(keys[1:] == keys[:-1])[0][0])
                first, second = int(order[place]), int(order[place + 1])
                raise ValueError(
                    f"rows {first} and {second} of indices are the duplicate site "
                    f"{indices[first].tolist()}; merge them, as xs.nn.voxelize does"
                )
        sites = cls(CooPattern(keys, grid), order)
        sites._remember(indices)
        return sites

    def indices(self, home: torch.device) -> Tensor:
        """Return the coordinates, a row per site. They are made when first asked for."""
        if self._indices is not None:
            return self._indices[0]
        dtype = xp.int32 if max(self.pattern.grid) <= 2**31 else xp.int64
        rows = xp.astype(unravel(self.pattern.keys(), self.pattern.grid), dtype).T
        return self._remember(as_tensor(reshaped(rows, *rows.shape), home))

    def is_unchanged(self) -> bool:
        """Tell whether the tensor from `indices` still holds these sites."""
        return self._indices is None or equal(*self._indices)

    def read(self, features: Tensor) -> Array:
        """Return a tensor's rows, sorted, on the kernels' device and in their precision."""
        return self.sort(read_rows(features, self.device))

    def sort(self, rows: Array) -> Array:
        """Put the user's rows in the order of the pattern."""
        return rows if self._order is None else take_rows(rows, self._order)

    def write(self, rows: Array, like: Tensor) -> Tensor:
        """Undo `read`, giving the dtype and device of `like`."""
        return write_rows(rows if self._places is None else take_rows(rows, self._places), like)

    def _remember(self, indices: Tensor) -> Tensor:
        copy = xp.asarray(as_array(indices), copy=True)
        self._indices = indices, as_tensor(copy, indices.device)
        return indices


def equal(first: Tensor, second: Tensor) -> bool:
    """Compare two tensors of indices."""
    # Not by PyTorch on the host: its threads would go on spinning while our kernels run.
    if first.is_cpu and second.is_cpu:
        return np.array_equal(first.numpy(), second.numpy())
    return torch.equal(first, second.to(first.device))


def _check_form(indices: Tensor, grid: tuple[int, ...]) -> None:
    if not isinstance(indices, Tensor) or indices.dtype not in (torch.int32, torch.int64):
        given = indices.dtype if isinstance(indices, Tensor) else type(indices).__name__
        raise TypeError(f"indices must be an int32 or int64 tensor, got {given}; call .int()")
    if len(grid) not in (3, 4) or grid[0] < 0 or min(grid[1:]) < 1:
        raise ValueError(
            f"spatial_shape is {list(grid[1:])} and batch_size is {grid[0]}; expected two or three "
            "positive extents and a size that is not negative"
        )
    if indices.ndim != 2 or indices.shape[1] != len(grid):
        raise ValueError(
            f"indices has shape {tuple(indices.shape)}; expected (rows, {len(grid)}), the batch "
            f"item and then a coordinate for each axis of spatial_shape {list(grid[1:])}"
        )
    check_grid(grid)
    check_nnz(indices.shape[0])


def _check_range(columns: Array, indices: Tensor, grid: tuple[int, ...]) -> None:
    for axis, extent in enumerate(grid if columns.size else ()):
        least, greatest = extrema(columns[axis, :])
        if least < 0 or greatest >= extent:
            row = int(indices[:, axis].argmin() if least < 0 else indices[:, axis].argmax())
            raise ValueError(
                f"row {row} of indices is {indices[row].tolist()}, which is out of range for "
                f"batch_size {grid[0]} and spatial_shape {list(grid[1:])}"
            )
