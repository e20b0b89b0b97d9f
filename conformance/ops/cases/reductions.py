"""Cases for `xsparse.ops.reductions`."""

import itertools

import numpy as np

import xsparse as xs
from xsparse.ops.reductions import (
    count_index,
    identity,
    reduce_segments,
    scatter_reduce,
    segment_reduce,
)

from ...checks import assert_equal
from ...inputs import random_values, small_values, supported
from ..operands import put, skewed_offsets, summed, whole
from ..table import case, varying


@case(segment_reduce)
@varying("reduction", over=["sum", "prod", "min", "max"])
def short_segments(device, rng, reduction):
    dtypes = ["int64", "uint64", "float32", "float64"]
    dtypes += ["complex64", "complex128"] if reduction in ("sum", "prod") else []
    for dtype, (count, width) in itertools.product(
        supported(dtypes, device), [(0, 1), (1, 1), (257, 3), (1025, 1)]
    ):
        offsets = np.cumulative_sum(rng.integers(0, 6, count), include_initial=True)
        make = random_values if np.dtype(dtype).kind in "iu" else small_values
        rows, initial = make(rng, (offsets[-1], width), dtype), np.dtype(dtype).type(2)
        if rows.dtype.kind == "f":
            rows[::50] = np.nan
        expected = np.empty((count, width), dtype)
        for segment, (start, stop) in enumerate(itertools.pairwise(offsets)):
            expected[segment] = getattr(np, reduction)(rows[start:stop], axis=0, initial=initial)
        assert_equal(segment_reduce(put(rows), put(offsets), reduction, initial), expected)


@case(reduce_segments)
@varying("reduction", over=["sum", "min", "max"])
@varying("tail", over=[(), (1,), (3,), (29,), (91,)])
def skewed_segments(device, rng, reduction, tail):
    for dtype, offsets in itertools.product(summed(device), skewed_offsets(rng)):
        rows = whole(rng, (offsets[-1], *tail), dtype)
        initial = identity(reduction, rows.dtype)
        expected = np.empty((offsets.size - 1, *tail), dtype)
        for segment, (start, stop) in enumerate(itertools.pairwise(offsets)):
            expected[segment] = getattr(np, reduction)(rows[start:stop], axis=0, initial=initial)
        assert_equal(reduce_segments(put(rows), put(offsets), reduction), expected)


@case(scatter_reduce, count_index)
@varying("entries", "size", over=[(0, 4), (1, 1), (300, 2000), (9000, 37)])
def sums_by_index(device, rng, entries, size):
    for dtype, (kind, width) in itertools.product(summed(device), [("int32", 1), ("int64", 5)]):
        index = (rng.zipf(1.3, entries) % size).astype(kind)
        rows, expected = whole(rng, (entries, width), dtype), np.zeros((size, width), dtype)
        if rows.dtype.kind == "f":
            rows[:3, 0] = [np.inf, -np.inf, np.nan][:entries]
        with np.errstate(invalid="ignore"):
            np.add.at(expected, index, rows)
        assert_equal(scatter_reduce(xs.asarray(rows), xs.asarray(index), size, "sum"), expected)
        assert_equal(count_index(xs.asarray(index), size), np.bincount(index, minlength=size))


@case(scatter_reduce)
def complex_sums_by_index(device, rng):
    for dtype in supported(["complex64", "complex128"], device):
        real, imag = rng.integers(-9, 9, (2, 3000, 3))
        rows, index = (real + 1j * imag).astype(dtype), rng.integers(0, 40, 3000)
        np.add.at(expected := np.zeros((41, 3), dtype), index, rows)
        assert_equal(scatter_reduce(put(rows), put(index), 41, "sum"), expected)
