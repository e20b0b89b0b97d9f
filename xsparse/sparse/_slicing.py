"""Indexing a sparse array, and its triangles and diagonals. Index arrays end in `_selection`."""

from __future__ import annotations

import functools
import math

import array_api as xp
from array_api import Array
from array_api.backend import Segments
from array_api.extend import KeyItem, expanded, handles, select_leading

from ..dense import linear_keys, select
from ..ops.gathering import take_rows
from ..ops.keys import regrid, row_major
from ..ops.ordering import search_sorted
from ..ops.selection import keep_rows, positions
from ._arrays import SparseArray, assemble
from ._convert import convert, to_dense
from ._layout import coordinate, rebuilt, refilled, reordered, sparse_axes, widened
from ._pattern import CooPattern, CsrPattern


@handles("getitem")
def _getitem(x: Array, key: tuple[KeyItem, ...]) -> Array:
    if not any(isinstance(item, Array) for item in key):
        assert isinstance(x, SparseArray)
        return _basic(x, expanded(key, x.ndim))
    items = expanded(key, x.ndim)
    picked = [at for at, item in enumerate(items) if not (item is None or isinstance(item, slice))]
    if len(picked) == 1 and (selected := _by_one_mask(x, items, picked[0])) is not None:
        return selected
    picks = select(x, key)
    merged = xp.reshape(picks.view, (*picks.before, math.prod(picks.grid), *picks.after))
    index = xp.reshape(linear_keys(picks), -1)
    return xp.reshape(xp.index_select(merged, index, len(picks.before)), picks.shape)


def _by_one_mask(x: Array, items: tuple[KeyItem, ...], at: int) -> Array | None:
    """Select without listing the places where the mask is true, which may be nearly all."""
    mask = items[at]
    if not isinstance(mask, Array) or mask.dtype != xp.bool:
        return None
    view = x[(*items[:at], *[slice(None)] * mask.ndim, *items[at + 1 :])]
    if view.shape[at : at + mask.ndim] != mask.shape:
        return None
    if at == 0:
        return select_leading(view, mask)
    leading = xp.moveaxis(view, tuple(range(at, at + mask.ndim)), tuple(range(mask.ndim)))
    return xp.moveaxis(select_leading(leading, mask), 0, at)


def _basic(x: SparseArray, key: tuple[KeyItem, ...]) -> Array:
    items = [item for item in key if isinstance(item, (int, slice))]
    spans = [
        range(item, item + 1) if isinstance(item, int) else range(extent)[item]
        for item, extent in zip(items, x.shape, strict=True)
    ]
    lengths = iter(map(len, spans))
    extents = [1 if item is None else next(lengths) for item in key]
    shape = [n for n, item in zip(extents, key, strict=True) if not isinstance(item, int)]

    split = sparse_axes(x)
    cut = x
    if split and spans[0]:
        low, high = sorted((spans[0][0], spans[0][-1]))
        cut = _leading_range(x, low, high + 1)
        spans[0] = range(spans[0].start - low, spans[0].stop - low, spans[0].step)
    cut = _within(cut, spans[:split])
    blocks = cut._values[(slice(None), *items[split:])]
    cut = assemble(cut._pattern, blocks, x._fill)
    # With every sparse axis pinned, what is left is one block, which is dense.
    pinned = split and all(isinstance(item, int) for item in items[:split])
    return xp.reshape(to_dense(cut) if pinned else cut, shape)


def _leading_range(x: SparseArray, start: int, stop: int) -> SparseArray:
    """Cut the first axis by search, so that a few rows cost no more than their entries."""
    if stop - start == x.shape[0]:
        return x
    grid = (stop - start, *x._pattern.grid[1:])
    if x.format == "csr":
        offsets, columns = x._pattern.segments()
        rows = math.prod(grid[1:-1])
        offsets = offsets[start * rows : stop * rows + 1]
        first, last = int(offsets[0]), int(offsets[-1])
        pattern = CsrPattern(Segments(offsets - first, columns[first:last]), grid)
        return assemble(pattern, x._values[first:last], x._fill)
    keys, weight = x._pattern.keys(), row_major(grid)[0]
    edges = xp.asarray([start * weight, stop * weight], dtype=xp.int64, device=x.device)
    first, last = xp.to_numpy(search_sorted(keys, edges)).tolist()
    kept = CooPattern(keys[first:last] - start * weight, grid)
    return assemble(kept, x._values[first:last], x._fill)


def _within(x: SparseArray, spans: list[range]) -> SparseArray:
    """Keep the entries whose coordinates are in `spans`, and number them along each."""
    old = x._pattern.grid
    if spans == list(map(range, old)):
        return x
    grid, keys = tuple(map(len, spans)), x._pattern.keys()
    moved, inside = xp.zeros_like(keys), xp.ones_like(keys, dtype=xp.bool)
    for axis, (span, weight) in enumerate(zip(spans, row_major(grid), strict=True)):
        at = coordinate(keys, old, axis)
        if span != range(old[axis]):
            at = at - span.start
            if span.step != 1:
                inside &= at % span.step == 0
                at = at // span.step
            inside &= (at >= 0) & (at < len(span))
        moved += at * weight
    return reordered(x, keep_rows(moved, inside), grid, keep_rows(x._values, inside))


def _triangle(x: SparseArray, *, k: int, lower: bool) -> SparseArray:
    # The other triangle is zero, so a fill value that is not has to be stored.
    flat = refilled(x, x.ndim, x.dtype.type(0))
    bands = _bands(flat._pattern.keys(), x.shape)
    places = positions(bands <= k if lower else bands >= k)
    kept = assemble(flat._pattern.keep(places), take_rows(flat._values, places), flat._fill)
    return convert(kept, type(x._pattern), sparse_axes(x))


handles("tril")(functools.partial(_triangle, lower=True))
handles("triu")(functools.partial(_triangle, lower=False))


@handles("linalg.diagonal")
def _diagonal(x: SparseArray, *, offset: int) -> SparseArray:
    x = widened(x, x.ndim)
    *batch, rows, columns = x.shape
    grid = (*batch, min(rows + min(offset, 0), columns - max(offset, 0)))
    keys = x._pattern.keys()
    places = positions(_bands(keys, x.shape) == offset)
    # Along the diagonal, the smaller of row and column counts from zero.
    weights = (*row_major(grid)[:-1], *((1, 0) if offset >= 0 else (0, 1)))
    keys = regrid(take_rows(keys, places), x.shape, weights)
    return rebuilt(x, keys, grid, take_rows(x._values, places))


def _bands(keys: Array, shape: tuple[int, ...]) -> Array:
    """Return each entry's column minus its row."""
    return coordinate(keys, shape, len(shape) - 1) - coordinate(keys, shape, len(shape) - 2)
