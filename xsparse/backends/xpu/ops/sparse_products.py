"""The launches of SpGEMM: by sorting the terms, or on a CPU by way of a dense row."""

from __future__ import annotations

import itertools
from typing import NamedTuple

import numpy as np

from array_api.backend import Segments, implements
from xsparse.ops import sparse_products

from .._runtime.buffers import Buffer
from .._runtime.launch import FLOATS, Launcher, build_of
from .._runtime.plans import Tiling
from .gathering import take
from .keys import split_keys
from .ordering import radix_sort, search_sorted
from .products import MULTIPLIED
from .reductions import as_summed, sum_rows, table_tiling
from .scans import extrema, prefix_sum, run_offsets
from .segments import lengths

_BLOCK = 4096  # The columns that one word of the coarse bitmap covers.
_SLAB_TILES = 2**12  # The terms that are held at once, in the plan's smallest tiles.
_MAX_SLAB = 2**23
_SORTED_PER_LANE = 6  # The room that `sort_terms` has. One of them is left for the tile's span.


class _Terms(NamedTuple):
    """The two factors, and for each left entry the number of its first term, and its row."""

    left: Segments[Buffer]
    left_values: Buffer
    right: Segments[Buffer]
    right_values: Buffer
    width: int
    starts: Buffer
    owners: Buffer


@implements(sparse_products.spgemm, dtypes=FLOATS, modes=["chunks"], needs_float64=True)
def serial_spgemm(
    run: Launcher,
    left: Segments[Buffer],
    left_values: Buffer,
    right: Segments[Buffer],
    right_values: Buffer,
    width: int,
) -> tuple[Segments[Buffer], Buffer]:
    terms, runs = (
        _numbered(run, left, left_values, right, right_values, width),
        left.offsets.size - 1,
    )
    steps = run.last(terms.starts) + runs
    if not 0 < width + runs * (width // _BLOCK) <= 8 * steps:  # Sorting so few terms is less work.
        return _by_sorting(run, terms)
    tiling, patterns = table_tiling(run, steps, width), (*left, runs, terms.starts, *right, width)
    counts = run.empty((runs,), np.int64)
    run("count_product", tiling, *patterns, run.empty((tiling.tiles, width), np.int64), counts)
    offsets = prefix_sum(run, counts)
    keys = run.empty((run.last(offsets),), right.keys.dtype)
    out = run.empty(keys.shape, left_values.dtype)
    tables = run.empty((tiling.tiles, width), np.float64)
    bitmaps = run.empty((tiling.tiles, -(-width // _BLOCK), 65), np.int64)
    given = *patterns, left_values, right_values, tables, bitmaps
    run(("fill_product", build_of(out), "f8"), tiling, *given, offsets, keys, out)
    return Segments(offsets, keys), out


@implements(sparse_products.spgemm, dtypes=MULTIPLIED)
def spgemm(
    run: Launcher,
    left: Segments[Buffer],
    left_values: Buffer,
    right: Segments[Buffer],
    right_values: Buffer,
    width: int,
) -> tuple[Segments[Buffer], Buffer]:
    return _by_sorting(run, _numbered(run, left, left_values, right, right_values, width))


def _numbered(
    run: Launcher,
    left: Segments[Buffer],
    left_values: Buffer,
    right: Segments[Buffer],
    right_values: Buffer,
    width: int,
) -> _Terms:
    counts, owners = (run.empty(left.keys.shape, np.int64) for _ in range(2))
    given = *left, left.offsets.size - 1, right.offsets, counts, owners
    run("count_terms", run.tile(counts.size, cost=4), *given)
    return _Terms(left, left_values, right, right_values, width, prefix_sum(run, counts), owners)


def _by_sorting(run: Launcher, terms: _Terms) -> tuple[Segments[Buffer], Buffer]:
    runs, row_starts = terms.left.offsets.size - 1, take(run, terms.starts, terms.left.offsets)
    keys, sums = run.empty((0,), np.int64), run.empty((0,), terms.left_values.dtype)
    if total := run.last(row_starts):
        longest = extrema(run, lengths(run, row_starts))[1]
        slabs = itertools.pairwise(_slab_edges(run, row_starts, total))
        found = [_sum_slab(run, terms, row_starts, longest, *slab) for slab in slabs]
        keys, sums = (_joined(run, parts) for parts in zip(*found, strict=True))
    return split_keys(run, keys, runs, terms.width, terms.right.keys.dtype), sums


def _slab_edges(run: Launcher, row_starts: Buffer, total: int) -> list[int]:
    """Cut the terms between rows, so that their temporary arrays stay small."""
    if total <= (slab := min(_SLAB_TILES * run.plan.min_tile_size, _MAX_SLAB)):
        return [0, total]
    rows = search_sorted(
        run, row_starts, run.stream.upload(np.arange(0, total, slab, dtype=np.int64))
    )
    return sorted({*run.stream.download(take(run, row_starts, rows)).tolist(), total})


def _sum_slab(
    run: Launcher, terms: _Terms, row_starts: Buffer, longest: int, first: int, stop: int
) -> tuple[Buffer, Buffer]:
    """Return the distinct keys of some rows' terms, and their sums. No row has over `longest`."""
    left, left_values, right, right_values, width, starts, owners = terms
    size, lanes = stop - first, run.plan.lanes
    keys, products = run.empty((size,), np.int64), run.empty((size,), left_values.dtype)
    factors = left.keys, as_summed(left_values), *right, as_summed(right_values)
    given = starts, left.keys.size, first, owners, *factors, width, products.dtype.kind == "c"
    out = as_summed(products)
    run(("list_terms", build_of(out)), run.tile(size, cost=4, grain=16), *given, keys, out)
    if lanes > 1 and longest <= (_SORTED_PER_LANE - 1) * lanes and width < 2**31:
        span, levels = _SORTED_PER_LANE * lanes - longest, (longest - 1).bit_length()
        ordered, order = run.empty((size,), np.int64), run.empty((size,), np.int32)
        tiling = Tiling(size, span, -(-size // span))
        run("sort_terms", tiling, keys, row_starts, first, width, levels, ordered, order)
    else:
        bound, place_dtype = (row_starts.size - 1) * width, np.int32 if size < 2**31 else np.int64
        ordered, order = radix_sort(run, keys, bound, place_dtype, overwrite=True)
    offsets = run_offsets(run, ordered)
    return take(run, ordered, offsets[:-1]), sum_rows(run, offsets, products, order)


def _joined(run: Launcher, parts: tuple[Buffer, ...]) -> Buffer:
    if len(parts) == 1:
        return parts[0]
    ends = list(itertools.accumulate(part.size for part in parts))
    out = run.empty((ends[-1],), parts[0].dtype)
    for part, end in zip(parts, ends, strict=True):
        run.generated.write("assign", (out[end - part.size : end], part))
    return out
