"""The launches that sort and search keys."""

from __future__ import annotations

import numpy as np

from array_api.backend import implements
from array_api.extend import DTypeLike
from xsparse.ops import ordering

from .._runtime.buffers import Buffer, view
from .._runtime.launch import Launcher

# In bits: the most buckets that a chunk sorts in, and the keys that make one worth having.
_TOP_BITS, _BUCKET_BITS = 10, 10


@implements(ordering.sort_keys)
def sort_keys(run: Launcher, keys: Buffer, bound: int) -> tuple[Buffer, Buffer]:
    return radix_sort(run, keys, bound, np.int64)


@implements(ordering.search_sorted)
def search_sorted(run: Launcher, keys: Buffer, queries: Buffer) -> Buffer:
    out = run.empty(queries.shape, np.int64)
    run("search_sorted", run.tile(queries.size, cost=16), keys, keys.size, queries, out)
    return out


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
    digit = -(-key_bits // passes)
    tiling = run.tile(keys.size, grain=16)  # A tile has a count per digit, so it must not be small.
    counts = run.empty(((tiling.tiles << digit) + 1,), np.int64)
    each_count = view(counts, (counts.size - 1,), np.int64)
    places: Buffer | None = None
    spare_keys = spare_places = None
    for number in range(passes):
        out_keys = run.empty(keys.shape, np.int64) if spare_keys is None else spare_keys
        out_places = run.empty(keys.shape, place_dtype) if spare_places is None else spare_places
        field = number * digit, digit
        run("count_digits", tiling, keys, *field, counts)
        run.running_totals(each_count, counts)
        run("move_digits", tiling, keys, places, number == 0, *field, counts, out_keys, out_places)
        spare_keys, spare_places = keys if number or overwrite else None, places
        keys, places = out_keys, out_places
    assert places is not None
    return keys, places


def _sort_buckets(
    run: Launcher, keys: Buffer, low_bits: int, top_bits: int, out: Buffer, place_dtype: DTypeLike
) -> Buffer:
    """Sort into `out`, which may be `keys`, and return the places."""
    tiling, packing = run.tile(keys.size), (low_bits, keys.size.bit_length())
    bases = run.empty(((tiling.tiles << top_bits) + 1,), np.int64)
    words, places = run.empty(keys.shape, np.int64), run.empty(keys.shape, place_dtype)
    run("count_digits", tiling, keys, low_bits, top_bits, bases)
    run.running_totals(view(bases, (bases.size - 1,), np.int64), bases)
    run("deal_keys", tiling, keys, *packing, 1 << top_bits, bases, words)
    buckets = run.tile(keys.size, cost=4)
    run("sort_buckets", buckets, words, *packing, bases, tiling.tiles, out, places)
    return places


def sorted_runs(run: Launcher, index: Buffer, size: int) -> tuple[Buffer, Buffer]:
    """Return the order that sorts `index`, and where each number below `size` then starts."""
    keys = run.empty(index.shape, np.int64)
    run("ravel", run.tile(keys.size), index, run.stream.table([1]), 1, keys)
    place_dtype = np.int32 if keys.size < 2**31 else np.int64
    keys, order = radix_sort(run, keys, size, place_dtype, overwrite=True)
    offsets = run.empty((size + 1,), np.int64)
    run("run_starts", run.tile(size + 1, cost=8), keys, keys.size, 1, offsets)
    return order, offsets
