"""Cases for `xsparse.ops.reductions`."""

import itertools

import numpy as np

import xsparse as xs
from xsparse.ops.reductions import (
    count_index,
    identity,
    multiply_segments,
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


def powers_of_two(rng, offsets, width, dtype):
    """Return rows whose segments rise far out of range and come back, and each one's product."""
    exponents, sizes = np.zeros((offsets[-1], width), int), np.ones((offsets.size - 1, width))
    turns = rng.choice(
        [1, -1, 1j, -1j] if np.dtype(dtype).kind == "c" else [1, -1], exponents.shape
    )
    for segment, (start, stop) in enumerate(itertools.pairwise(offsets)):
        half = (stop - start) // 2
        rise = rng.integers(60, 120, (half, width)) * rng.choice([-1, 1], width)
        exponents[start : start + 2 * half] = np.concat([rise, rng.permuted(-rise, axis=0)])
        exponents[start + 2 * half : stop] = 3
        sizes[segment] = 2.0 ** exponents[start:stop].sum(axis=0)
    signs = [turns[start:stop].prod(axis=0) for start, stop in itertools.pairwise(offsets)]
    return (turns * 2.0**exponents).astype(dtype), (np.reshape(signs, sizes.shape) * sizes)


@case(multiply_segments, reduce_segments, scatter_reduce)
@varying("dtype", over=["float32", "float64", "complex64", "complex128"])
@varying("width", over=[1, 3])
def factors_that_leave_the_range_and_return(device, rng, dtype, width):
    for offsets in skewed_offsets(rng):
        rows, exact = powers_of_two(rng, offsets, width, dtype)
        expected, count = exact.astype(dtype), offsets.size - 1
        assert_equal(multiply_segments(put(rows), put(offsets), None, None), expected)
        assert_equal(reduce_segments(put(rows), put(offsets), "prod"), expected)
        index = np.repeat(np.arange(count), np.diff(offsets))[::-1]
        assert_equal(scatter_reduce(put(rows[::-1]), put(index), count, "prod"), expected)

        shifts = rng.choice([-(2**62), -20, 0, 30], count)
        initial = put(np.full(count, 3, dtype)), put(shifts)
        scaled = (exact * np.ldexp(3.0, shifts.clip(-9999))[:, None]).astype(dtype)
        assert_equal(multiply_segments(put(rows), put(offsets), *initial), scaled)


@case(multiply_segments)
@varying("dtype", over=["float32", "float64"])
def special_factors_among_many(device, rng, dtype):
    info = np.finfo(dtype)
    large, small = [info.max] * 99, [info.smallest_subnormal] * 99
    lines = [
        ([*large, 0], 0),
        ([*small, -np.inf], -np.inf),
        ([0, *large, np.inf], np.nan),
        ([*large, np.nan, *small], np.nan),
        (large, np.inf),
        (small, 0),
        ([info.smallest_subnormal, 2.0**100, 2.0**-99], 2 * info.smallest_subnormal),
    ]
    rows = np.concat([line for line, _ in lines]).astype(dtype)[:, None]
    offsets = np.cumsum([0, *(len(line) for line, _ in lines)])
    expected = np.array([[product] for _, product in lines], dtype)
    assert_equal(multiply_segments(put(rows), put(offsets), None, None), expected)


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
