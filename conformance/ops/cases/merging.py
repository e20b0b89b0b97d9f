"""Cases for `xsparse.ops.merging`."""

import itertools
from typing import get_args

import numpy as np

from array_api.backend import Segments
from xsparse.ops.merging import Ordering, merge, merge_compared, merge_values

from ...checks import assert_equal, is_fill
from ...inputs import EDGE_SIZES, INTEGERS, random_keys, small_values, supported
from ..operands import put
from ..table import case, varying


def check_merge(left, right, runs, width, dtype):
    def segments(keys):
        offsets = np.searchsorted(keys, np.arange(runs + 1) * width)
        return offsets, (keys % width).astype(dtype)

    union = np.union1d(left, right)
    merged, *places = merge(*(Segments(*map(put, segments(side))) for side in (left, right)))
    for actual, expected in zip(merged, segments(union), strict=True):
        assert_equal(actual, expected)
    for actual, side in zip(places, (left, right), strict=True):
        assert_equal(actual, np.where(np.isin(union, side), np.searchsorted(side, union), -1))


@case(merge)
@varying("runs", "dtype", over=[(1, "int64"), (50, "int32"), (20_000, "int32")])
def merge_at_every_boundary(device, rng, runs, dtype):
    for size in EDGE_SIZES:
        width = 2 * size // runs + 1
        left, right = (random_keys(rng, n, runs * width) for n in (size // 2, size - size // 2))
        check_merge(left, right, runs, width, dtype)


@case(merge)
def merge_of_lopsided_sides(device, rng):
    keys = random_keys(rng, 9000, 2**62)
    splits = [(keys, keys), (keys, keys[:0]), (keys[:4000], keys[4000:]), (keys[1::997], keys)]
    for (left, right), runs in itertools.product([*splits, (keys[1:], keys)], [1, 64]):
        check_merge(left, right, runs, 2**62 // runs, "int64")
        check_merge(right, left, runs, 2**62 // runs, "int64")
    check_merge(keys[:0], keys[:0], 0, 1, "int32")


@case(merge_values)
@varying("operation", over=["add", "subtract", "multiply", "divide"])
@varying("runs", "key_dtype", over=[(1, "int64"), (700, "int32")])
def arithmetic_with_fill_values(device, rng, operation, runs, key_dtype):
    cases = [("float32", (0, 0), size) for size in EDGE_SIZES]
    cases += itertools.product(
        supported(["float32", "float64"], device), [(0, 0), (2, 0), (np.nan, 1)], [700, 4096]
    )
    if operation != "divide":
        cases += [(dtype, (0, 1), 700) for dtype in INTEGERS]
    for dtype, fills, size in cases:
        width, sides, values = 2 * size // runs + 1, [], []
        fills = np.array(fills, dtype)
        dense = np.repeat(fills[:, None], runs * width, axis=1)
        for count, side in zip((size // 3, size - size // 3), dense, strict=True):
            keys = random_keys(rng, count, runs * width)
            offsets = np.searchsorted(keys, np.arange(runs + 1) * width)
            sides.append(Segments(put(offsets), put((keys % width).astype(key_dtype))))
            side[keys] = small_values(rng, count, dtype)
            if size % 4 == 0 and count and dtype not in INTEGERS:
                side[rng.choice(keys, 2)] = np.nan, np.inf
            values.append(put(side[keys]))
        with np.errstate(all="ignore"):
            fill, expected = (getattr(np, operation)(*pair) for pair in (fills, dense))
        union, found = merge_values(*sides, *values, operation, (*fills, fill))
        kept = ~is_fill(expected, fill)
        for pair in zip(union, _compressed(kept.reshape(runs, width), key_dtype), strict=True):
            assert_equal(*pair)
        assert_equal(found, expected[kept])


@case(merge_compared)
@varying("operation", over=get_args(Ordering))
def comparisons_with_fill_values(device, rng, operation):
    dtypes = supported(["uint8", "int32", "int64", "float32", "float64"], device)
    for dtype, fills in itertools.product(dtypes, [(0, 0), (2, 1)]):
        dense, stored = (
            rng.integers(-2, 3, (2, 90, 40)).astype(dtype),
            rng.random((2, 90, 40)) < 0.4,
        )
        if dense.dtype.kind == "f":
            dense[rng.random(dense.shape) < 0.1] = np.nan
        dense = np.where(stored, dense, np.array(fills, dtype)[:, None, None])
        fills = [*np.array([*fills, getattr(np, operation)(*fills)], dtype)]
        sides = [Segments(*map(put, _compressed(each))) for each in stored]
        values = [put(each[kept]) for each, kept in zip(dense, stored, strict=True)]
        union, found = merge_compared(*sides, *values, operation, tuple(fills))
        expected = getattr(np, operation)(*dense).astype(dtype)
        for pair in zip(union, _compressed(expected != fills[2]), strict=True):
            assert_equal(*pair)
        assert_equal(found, expected[expected != fills[2]])


def _compressed(mask, key_dtype="int32"):
    offsets = np.cumulative_sum(mask.sum(axis=1), include_initial=True)
    return offsets, mask.nonzero()[1].astype(key_dtype)
