"""Sites whose coordinates may be any int32, brought into the bounded grids that the operators take.

A row of coordinates is a batch item and then a place on each axis. In keys and grids the first of
those axes varies fastest.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor

import array_api as xp
from array_api import Array

from ..nn.internal import Geometry, Sites, centred, make_window
from ..ops.gathering import take_rows
from ..ops.ordering import group_keys, search_sorted, sort_keys
from ..ops.scans import extrema
from ..ops.segments import count_up
from ..sparse.internal import CooPattern
from ._bridge import as_array, as_tensor, kernel_device
from ._indice_data import IndiceData
from ._indices import IndexedSites, Snapshot

Offsets: TypeAlias = Sequence[Sequence[int]]

# The search adds margins to a grid, and its keys must stay within 63 bits.
_MAX_EXTENT, _MAX_VOLUME = 2**30, 2**60


class UnboundedSites:
    """Distinct rows of coordinates, which nobody else may change.

    Attributes
    ----------
    columns, low, high
        The items and the axes in a grid's order, and the least and the greatest of each.
    spacing
        Along those axes, what all coordinates are multiples of: `stride` if that holds, or one.
    """

    def __init__(self, coordinates: Tensor, stride: Sequence[int]) -> None:
        self.coordinates, self.columns = coordinates, _columns(coordinates, None)
        self.low, self.high = zip(*map(_bounds, self.columns), strict=True)
        if self.low[0] < 0:
            raise ValueError(f"a batch index is {self.low[0]}; the first column counts from zero")
        self.spacing = [
            step if step > 1 and xp.all(column // step * step == column) else 1
            for step, column in zip(stride[::-1], self.columns[1:], strict=True)
        ]
        self._boxes: dict[tuple[int, ...], Snapshot] = {}

    def in_box(self, units: Sequence[int]) -> Snapshot:
        """Return the sites in a grid that starts at `low`, and whose voxels measure `units`."""
        if (key := tuple(units)) not in self._boxes:
            axes = zip(self.columns[1:], self.low[1:], units, strict=True)
            self._boxes[key] = self.placed([(column - low) // unit for column, low, unit in axes])
        return self._boxes[key]

    def row_by_row(self) -> IndiceData:
        """Describe the layer that joins each row to itself. On a line, they need no sorting."""
        rows = count_up(len(self.coordinates), self.columns[0])
        line = _snapshot([xp.zeros_like(rows), rows], self.coordinates.device)
        return IndiceData(line, line, centred(make_window(1, 1)), line.indices, line.indices)

    def placed(self, places: Sequence[Array]) -> Snapshot:
        """Return the sites at other places in their items, none of them negative."""
        return _snapshot([self.columns[0], *places], self.coordinates.device)


def kernel_sites(
    coarse: UnboundedSites, fine: UnboundedSites, offsets: Offsets, is_transposed: bool
) -> IndiceData:
    """Describe the layer that joins sites wherever ``fine == coarse + offset``.

    It reads the fine sites and writes the coarse ones, unless it is transposed.
    """
    along = list(zip(*offsets, strict=True))[::-1]
    axes = zip(coarse.spacing, fine.spacing, along, strict=True)
    units = [math.gcd(first, second, *moves) for first, second, moves in axes]
    reaches = [max(map(abs, moves)) // unit for moves, unit in zip(along, units, strict=True)]
    if _fit_one_grid(coarse, fine, units, reaches):
        sides = coarse.in_box(coarse.spacing), fine.in_box(units)
        stride = [step // unit for step, unit in zip(coarse.spacing, units, strict=True)]
        shifts = [first - second for first, second in zip(coarse.low, fine.low, strict=True)][1:]
    else:
        sides = _without_gaps(coarse, fine, units, reaches)
        stride, shifts = [1] * len(units), [0] * len(units)
    moved = [
        [(move + shift) // unit for move in moves]
        for moves, shift, unit in zip(along, shifts, units, strict=True)
    ]
    window = make_window(len(units), 1, stride)
    taps = tuple(zip(*moved, strict=True))
    geometry = Geometry(window, "transposed" if is_transposed else "ordinary", offsets=taps)
    inputs, outputs = sides if is_transposed else sides[::-1]
    return IndiceData(inputs, outputs, geometry, inputs.indices, outputs.indices)


def distinct(coordinates: Tensor, device: str | None = None) -> tuple[Tensor, Tensor]:
    """Return the first row at each distinct site, sorted by site, and each row's place in those."""
    keys, bound = _keys(coordinates, device)
    keys, order, offsets = group_keys(keys, bound)
    sites = Sites(CooPattern(keys, (bound,)), order, offsets)
    places = sites.spread(count_up(sites.size, keys))
    return as_tensor(sites.firsts(), coordinates.device), as_tensor(places, coordinates.device)


def distinct_in_order(coordinates: Tensor, device: str | None = None) -> tuple[Tensor, Tensor]:
    """Do `distinct`, with the sites in the order in which they first occur."""
    firsts, places = distinct(coordinates, device)
    if len(firsts) == len(places):
        rows = torch.arange(len(places), device=places.device)
        return rows, rows.clone()
    is_first = torch.zeros_like(places).index_fill_(0, firsts, 1)
    return is_first.nonzero()[:, 0], (is_first.cumsum(0) - 1)[firsts][places]


def find_rows(sites: Tensor, queries: Tensor) -> Tensor:
    """Return the row of `sites` that equals each row of `queries`, or -1."""
    keys, bound = _keys(torch.cat([sites, queries]), None)
    (own, order), wanted = sort_keys(keys[: len(sites)], bound), keys[len(sites) :]
    places = search_sorted(own, wanted)
    places, absent = xp.where(places < own.size, places, -1), np.int64(-1)
    rows = xp.where(take_rows(own, places, absent) == wanted, take_rows(order, places, absent), -1)
    return as_tensor(rows, sites.device)


def _columns(coordinates: Tensor, device: str | None) -> list[Array]:
    """Return int64 columns on the kernels' device, in the order of a grid's axes."""
    table = as_array(coordinates, kernel_device(device, coordinates))
    return [xp.astype(table[:, axis], xp.int64) for axis in (0, *range(table.shape[1] - 1, 0, -1))]


def _bounds(column: Array) -> tuple[int, int]:
    return extrema(column) if column.size else (0, 0)


def _keys(coordinates: Tensor, device: str | None) -> tuple[Array, int]:
    """Give each row a number that sorts as its site does. Also return a bound on those."""
    columns = _columns(coordinates, device)
    keys, bound = xp.zeros_like(columns[0]), 1
    for column in columns:
        low, high = _bounds(column)
        if bound * (high - low + 1) >= 2**63:  # Ranks keep the order, and are fewer than the rows.
            keys, bound = search_sorted(sort_keys(keys, bound)[0], keys), keys.size
        keys, bound = keys * (high - low + 1) + (column - low), bound * (high - low + 1)
    return keys, bound


def _snapshot(columns: list[Array], home: torch.device) -> Snapshot:
    grid, device = tuple(_bounds(column)[1] + 1 for column in columns), columns[0].device
    sites = IndexedSites.of(as_tensor(xp.stack(columns), home).T, grid, device)
    return Snapshot(sites.snapshot(is_private=True), grid, str(device))


def _fit_one_grid(
    first: UnboundedSites, second: UnboundedSites, units: list[int], reaches: list[int]
) -> bool:
    low, (items, *high) = map(min, first.low, second.low), map(max, first.high, second.high)
    axes = zip(list(low)[1:], high, units, reaches, strict=True)
    extents = [3 * ((end - start) // unit + reach + 1) for start, end, unit, reach in axes]
    return bool(max(extents) < _MAX_EXTENT and (items + 2) * math.prod(extents) < _MAX_VOLUME)


def _without_gaps(
    first: UnboundedSites, second: UnboundedSites, units: list[int], reaches: list[int]
) -> tuple[Snapshot, Snapshot]:
    """Put two sets in one grid, in which each gap that no offset can cross is cut to that size."""
    own, others, count = [], [], len(first.coordinates)
    for *sides, unit, reach in zip(
        first.columns[1:], second.columns[1:], units, reaches, strict=True
    ):
        values, ranks = xp.unique_inverse(xp.concat(sides) // unit)
        gaps = xp.minimum(xp.diff(values, prepend=values[:1]), reach + 1)
        places = take_rows(xp.cumulative_sum(gaps), ranks)
        own.append(places[:count])
        others.append(places[count:])
    return first.placed(own), second.placed(others)
