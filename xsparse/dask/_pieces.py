"""What tasks do to pieces: COO arrays that have the whole array's shape and some of its sites.

Coordinates stay global, so any function of the whole array applies to a piece as it is.
"""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Sequence
from typing import cast

import array_api as xp
from array_api import Array

from ..ops.gathering import take_rows
from ..ops.keys import ravel, regrid, row_major, unravel
from ..ops.ordering import Groups, group_keys
from ..ops.reductions import reduce_segments
from ..ops.scans import extrema
from ..ops.selection import keep_rows
from ..sparse import CooArray, to_coo
from ..sparse.internal import CooPattern, assemble, lazy_copy, reordered, same_fill, view_of
from ._boxes import Box, Position, describe, overlap, tile_counts


def cut(x: CooArray, boxes: Sequence[Box]) -> list[CooArray]:
    """Return a copy of the sites in each box."""
    coordinates = _coordinates(x)

    @functools.cache
    def inside(axis: int, span: range) -> Array:
        return (coordinates[axis, :] >= span.start) & (coordinates[axis, :] < span.stop)

    masks = (functools.reduce(operator.and_, map(inside, range(len(box)), box)) for box in boxes)
    return [_like(x, keep_rows(x._pattern.keys(), m), keep_rows(x._values, m)) for m in masks]


def merge(pieces: Sequence[CooArray]) -> CooArray:
    """Join pieces that share no site. What is later cached on the result stays off the pieces."""
    first = pieces[0]
    if len(pieces) == 1:
        return _moved(first, first._pattern.keys(), first._pattern.grid)
    keys = xp.concat([piece._pattern.keys() for piece in pieces])
    values = xp.concat([piece._values for piece in pieces])
    return cast("CooArray", reordered(first, keys, first._pattern.grid, values))


def split(x: CooArray, tile: tuple[int, ...]) -> dict[Position, CooArray]:
    """Return a copy of the sites in each tile that holds any."""
    positions, groups = _by_tile(x, tile)
    edges = xp.to_numpy(groups.offsets).tolist()
    runs = (groups.order[start:stop] for start, stop in itertools.pairwise(edges))
    pieces = (
        _like(x, take_rows(x._pattern.keys(), run), take_rows(x._values, run)) for run in runs
    )
    return dict(zip(positions, pieces, strict=False))


def bounding_boxes(x: CooArray, tile: tuple[int, ...]) -> dict[Position, Box]:
    """Return the least box round the sites of each tile that holds any."""
    positions, groups = _by_tile(x, tile)
    if not positions:
        return {}
    rows = unravel(take_rows(x._pattern.keys(), groups.order), x._pattern.grid).T
    least = xp.to_numpy(reduce_segments(rows, groups.offsets, "min")).tolist()
    beyond = (xp.to_numpy(reduce_segments(rows, groups.offsets, "max")) + 1).tolist()
    return {
        at: tuple(map(range, *ends)) for at, *ends in zip(positions, least, beyond, strict=True)
    }


def from_chunk(chunk: Array, origin: tuple[int, ...], empty: CooArray) -> CooArray:
    """Move a chunk of a Dask array, which starts at `origin`, into the grid of `empty`."""
    x, grid = to_coo(chunk, empty.sparse_dim), empty._pattern.grid
    weights = row_major(grid)
    keys = regrid(x._pattern.keys(), x._pattern.grid, weights) + _key(origin, weights)
    return check_like(_moved(x, keys, grid), empty)


def to_chunk(x: CooArray, box: Box) -> CooArray:
    """Undo `from_chunk` for a piece whose sites are all in `box`."""
    grid = tuple(map(len, box))
    first = _key(tuple(span.start for span in box), row_major(x._pattern.grid))
    keys = regrid(x._pattern.keys() - first, x._pattern.grid, row_major(grid))
    return _moved(x, keys, grid)


def emptied(x: CooArray, shape: tuple[int, ...] | None = None) -> CooArray:
    """Return an array like `x`, by default of its shape, with no site."""
    shape = x.shape if shape is None else shape
    keys = xp.empty(0, dtype=xp.int64, device=x.device)
    values = xp.empty((0, *shape[x.sparse_dim :]), dtype=x.dtype, device=x.device)
    return cast("CooArray", assemble(CooPattern(keys, shape[: x.sparse_dim]), values, x._fill))


def check_like(x: object, empty: CooArray) -> CooArray:
    """Return `x`, or raise unless it can be a piece of the array that `empty` stands for."""
    if not isinstance(x, CooArray):
        raise TypeError(f"a tile must be a COO array, got {x!r:.80}")
    for name in ("shape", "sparse_dim", "dtype", "device", "fill_value"):
        given, expected = getattr(x, name), getattr(empty, name)
        if not (same_fill(given, expected) if name == "fill_value" else given == expected):
            raise ValueError(f"a tile has {name} {given}; expected the whole array's, {expected}")
    return x


def check_within(x: CooArray, box: Box) -> CooArray:
    """Return `x`, or raise if it has a site outside `box`."""
    if x.nnz:
        found = tuple(range(a, b + 1) for a, b in map(extrema, _coordinates(x)))
        if overlap(found, box) != found:
            raise ValueError(
                f"a tile has sites across {describe(found)}; expected them within {describe(box)}"
            )
    return x


def _coordinates(x: CooArray) -> Array:
    # Not `x.indices`, which would stay cached on a piece whose size Dask has already taken.
    return unravel(x._pattern.keys(), x._pattern.grid)


def _like(x: CooArray, keys: Array, values: Array) -> CooArray:
    return cast("CooArray", assemble(CooPattern(keys, x._pattern.grid), values, x._fill))


def _moved(x: CooArray, keys: Array, grid: tuple[int, ...]) -> CooArray:
    """Return a copy of `x` whose sites have other keys."""
    return cast("CooArray", lazy_copy(view_of(x, CooPattern(keys, grid), x._values)))


def _key(coordinate: tuple[int, ...], weights: tuple[int, ...]) -> int:
    return sum(map(operator.mul, coordinate, weights))


def _by_tile(x: CooArray, tile: tuple[int, ...]) -> tuple[list[Position], Groups]:
    counts = tile_counts(tile, x._pattern.grid)
    edges = xp.asarray(tile, dtype=xp.int64, device=x.device)[:, None]
    groups = group_keys(ravel(_coordinates(x) // edges, row_major(counts)), math.prod(counts))
    return list(map(tuple, xp.to_numpy(unravel(groups.keys, counts)).T.tolist())), groups
