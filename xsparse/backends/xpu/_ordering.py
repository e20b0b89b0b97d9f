"""The launches that sort, search and merge keys."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from array_api.backend import Segments

from ._launch import Launcher, build_of
from ._selection import SelectionPrimitives, running_totals
from ._stream import Buffer, view

_OPERATIONS = ("add", "subtract", "multiply", "divide")
# In bits: the most buckets that a chunk sorts in, and the keys that make one worth having.
_TOP_BITS, _BUCKET_BITS = 10, 10


class OrderingPrimitives(SelectionPrimitives):
    """The primitives on sorted keys."""

    def sort_keys(self, keys: Buffer, bound: int) -> tuple[Buffer, Buffer]:
        return radix_sort(self._launcher(), keys, bound, np.int64)

    def search_sorted(self, keys: Buffer, queries: Buffer) -> Buffer:
        run = self._launcher()
        out = run.empty(queries.shape, np.int64)
        run("search_sorted", run.tile(queries.size, cost=16), keys, keys.size, queries, out)
        return out

    def merge(
        self, left: Segments[Buffer], right: Segments[Buffer]
    ) -> tuple[Segments[Buffer], Buffer, Buffer]:
        kernel = ("merge", build_of(left.keys))
        union, from_left, from_right = _merge(self._launcher(), kernel, left, right, [np.int64] * 2)
        return union, from_left, from_right

    def merge_values(
        self,
        left: Segments[Buffer],
        right: Segments[Buffer],
        left_values: Buffer,
        right_values: Buffer,
        operation: str,
        fills: tuple[np.generic, ...],
    ) -> Any:
        dtype = left_values.dtype
        if dtype not in (np.float32, np.float64):
            return NotImplemented
        run = self._launcher()
        kernel = ("merge_values", build_of(left.keys), build_of(left_values))
        table = run.stream.table(fills, dtype)
        extra = left_values, right_values, table, _OPERATIONS.index(operation)
        return _merge(run, kernel, left, right, [dtype], *extra)


def radix_sort(
    run: Launcher, keys: Buffer, bound: int, place_dtype: DTypeLike, *, overwrite: bool = False
) -> tuple[Buffer, Buffer]:
    """Sort stably by the bits below `bound`. With `overwrite`, `keys` serves as working space."""
    key_bits = max((bound - 1).bit_length(), 1)
    if run.plan.lanes == 1:
        top_bits = min(key_bits, _TOP_BITS, max(keys.size.bit_length() - _BUCKET_BITS, 1))
        if key_bits - top_bits + keys.size.bit_length() < 64:
            out = keys if overwrite else run.empty(keys.shape, np.int64)
            return out, _sort_buckets(run, keys, key_bits - top_bits, top_bits, out, place_dtype)
    passes = -(-key_bits // run.plan.digit_bits)
    # A work-group's digits are of one size, where a chunk's are as narrow as the passes allow.
    digit = run.plan.digit_bits if run.plan.lanes > 1 else -(-key_bits // passes)
    tiling = run.tile(keys.size)
    counts = run.empty(((tiling.tiles << digit) + 1,), np.int64)
    each_count = view(counts, (counts.size - 1,), np.int64)
    places = spare_keys = spare_places = None
    for turn in range(passes):
        out_keys = run.empty(keys.shape, np.int64) if spare_keys is None else spare_keys
        out_places = run.empty(keys.shape, place_dtype) if spare_places is None else spare_places
        field = turn * digit, digit
        run("count_digits", tiling, keys, *field, counts)
        running_totals(run, each_count, counts)
        run("move_digits", tiling, keys, places, turn == 0, *field, counts, out_keys, out_places)
        spare_keys, spare_places = keys if turn or overwrite else None, places
        keys, places = out_keys, out_places
    return keys, places


def _sort_buckets(
    run: Launcher, keys: Buffer, low_bits: int, top_bits: int, out: Buffer, place_dtype: DTypeLike
) -> Buffer:
    """Sort into `out`, which may be `keys`, and return the places."""
    tiling, packing = run.tile(keys.size), (low_bits, keys.size.bit_length())
    bases = run.empty(((tiling.tiles << top_bits) + 1,), np.int64)
    words, places = run.empty(keys.shape, np.int64), run.empty(keys.shape, place_dtype)
    run("count_digits", tiling, keys, low_bits, top_bits, bases)
    running_totals(run, view(bases, (bases.size - 1,), np.int64), bases)
    run("deal_keys", tiling, keys, *packing, 1 << top_bits, bases, words)
    run(
        "sort_buckets",
        run.tile(keys.size, cost=4),
        words,
        *packing,
        bases,
        tiling.tiles,
        out,
        places,
    )
    return places


def _merge(
    run: Launcher,
    kernel: tuple[str, ...],
    left: Segments[Buffer],
    right: Segments[Buffer],
    dtypes: Sequence[DTypeLike],
    *extra: Any,
) -> tuple[Any, ...]:
    """Run a merge that writes an array of each of `dtypes` beside the keys, and close its gaps."""
    runs, most = left.offsets.size - 1, left.keys.size + right.keys.size
    tiling = run.tile(most + runs, cost=1 if run.plan.lanes > 1 else 4)
    if not tiling.tiles:
        tiling = run.plan.whole(0)
    marks, totals = run.empty((3 * tiling.tiles,), np.int64), run.totals(tiling)
    offsets = run.empty((runs + 1,), np.int64)
    spread = [run.empty((most,), dtype) for dtype in (left.keys.dtype, *dtypes)]
    run(kernel, tiling, *left, *right, runs, marks, totals, offsets, *spread, *extra)
    size, packed = run.output_size(totals), list[Buffer]()
    while spread:
        source = spread.pop(0)  # Once moved, its memory can serve the next result.
        out = run.empty((size,), source.dtype)
        width = source.itemsize // 4
        run(("close_gaps", "u4"), tiling, marks, totals, source, width, out, not packed, offsets)
        packed.append(out)
    return Segments(offsets, packed[0]), *packed[1:]
