"""The fused sums, products and segment arithmetic, against NumPy and SciPy on skewed input."""

import numpy as np
import pytest
import scipy.sparse

import xsparse as xs
from array_api.backend import Segments
from xsparse.ops.comparison import all_finite
from xsparse.ops.products import paired_dots, rows_times_dense
from xsparse.ops.reductions import count_index, reduce_segments, scatter_reduce
from xsparse.ops.segments import count_up, lengths, ranges, segment_numbers
from xsparse.ops.sparse_products import rows_times_rows

from .checks import assert_equal
from .inputs import supported

pytestmark = pytest.mark.every_mode

WIDTHS = [1, 3, 8, 29, 91]


def floats(device):
    return supported(["float32", "float64"], device)


def whole(rng, shape, dtype):
    """Small integers, whose sums are exact in any order."""
    return rng.integers(-3, 4, shape).astype(dtype)


def skewed_offsets(rng):
    """Short runs, stretches of empty ones, and runs that cross many tiles, at both ends too."""
    mixed = [[0, 0, 700], rng.integers(0, 9, 300), [0] * 600, [5000, 256, 257, 1], [0] * 70]
    for counts in ([], [0], [1], [3000], np.concatenate(mixed)):
        yield np.concatenate([[0], np.cumsum(counts)]).astype(np.int64)


@pytest.mark.parametrize("width", WIDTHS)
def test_sums_of_runs(device, width):
    rng = np.random.default_rng(0)
    for offsets in skewed_offsets(rng):
        entries, runs = offsets[-1], offsets.size - 1
        for dtype, index in zip(floats(device), ["int32", "int64"], strict=False):
            keys, values = rng.integers(0, 50, entries).astype(index), whole(rng, entries, dtype)
            dense = whole(rng, (50, width), dtype)
            rows = Segments(xs.asarray(offsets), xs.asarray(keys))
            expected = scipy.sparse.csr_array((values, keys, offsets), (runs, 50)) @ dense
            assert_equal(rows_times_dense(rows, xs.asarray(values), xs.asarray(dense)), expected)
            terms = xs.asarray(dense[keys] * values[:, None])
            assert_equal(reduce_segments(terms, rows.offsets, "sum"), expected)


@pytest.mark.parametrize(("entries", "size"), [(0, 4), (1, 1), (300, 2000), (9000, 37)])
def test_sums_by_index(device, entries, size):
    rng = np.random.default_rng(1)
    for dtype, kind, width in zip(floats(device), ["int32", "int64"], [1, 5], strict=False):
        index = (rng.zipf(1.3, entries) % size).astype(kind)
        rows, expected = whole(rng, (entries, width), dtype), np.zeros((size, width), dtype)
        rows[:3, 0] = [np.inf, -np.inf, np.nan][:entries]
        with np.errstate(invalid="ignore"):
            np.add.at(expected, index, rows)
        assert_equal(scatter_reduce(xs.asarray(rows), xs.asarray(index), size, "sum"), expected)
        assert_equal(count_index(xs.asarray(index), size), np.bincount(index, minlength=size))


@pytest.mark.parametrize("width", [0, *WIDTHS, 2500])
def test_paired_dots(device, width):
    rng = np.random.default_rng(2)
    for dtype in floats(device):
        left, right = whole(rng, (2, 20, width), dtype)
        i, j = rng.integers(0, 20, (2, 301))
        dots = paired_dots(*map(xs.asarray, (left, right, i, j)))
        assert_equal(dots, np.sum(left[i] * right[j], axis=1))


@pytest.mark.parametrize("width", [1, 65, 9000])
def test_sparse_products_drop_what_cancels(device, width):
    rng = np.random.default_rng(3)
    for dtype in floats(device):
        left, right = (
            scipy.sparse.csr_array(whole(rng, shape, dtype) * (rng.random(shape) < density))
            for shape, density in [((70, 40), rng.random((70, 1)) ** 4), ((40, width), 0.1)]
        )
        factors = [
            (
                Segments(xs.asarray(m.indptr, dtype=xs.int64), xs.asarray(m.indices)),
                xs.asarray(m.data),
            )
            for m in (left, right)
        ]
        rows, values = rows_times_rows(*factors[0], *factors[1], width)
        expected = scipy.sparse.csr_array(left.toarray() @ right.toarray())
        assert_equal(rows.offsets, expected.indptr.astype(np.int64))
        assert_equal(rows.keys, expected.indices)
        assert_equal(values, expected.data)


def test_long_float32_sums_stay_accurate(device):
    """Adding these one by one in float32 would be out by a part in a thousand."""
    size = 2**17
    tenths, zeros = xs.full((size, 1), 0.1, dtype=xs.float32), xs.zeros(size, dtype=xs.int64)
    rows, ones = Segments(xs.asarray([0, size]), zeros), xs.ones((1, size), dtype=xs.float32)
    for total in [
        rows_times_dense(rows, tenths[:, 0], ones[:, :1]),
        rows_times_dense(rows, tenths[:, 0], ones[:, :16]),
        reduce_segments(tenths, rows.offsets, "sum"),
        scatter_reduce(tenths, zeros, size, "sum")[0, :],
        paired_dots(tenths.T, ones, zeros[:1], zeros[:1]),
    ]:
        np.testing.assert_allclose(xs.to_numpy(total), size / 10, rtol=1e-5)


def test_segment_arithmetic(device):
    rng = np.random.default_rng(4)
    for offsets in skewed_offsets(rng):
        counts, placed = np.diff(offsets), xs.asarray(offsets)
        numbers = np.repeat(np.arange(counts.size), counts)
        assert_equal(lengths(placed), counts)
        assert_equal(count_up(counts.size, placed), np.arange(counts.size))
        assert_equal(segment_numbers(placed), numbers)
        starts = rng.integers(0, 2**40, counts.size)
        chained, begins = ranges(xs.asarray(starts), xs.asarray(counts), 3)
        assert_equal(chained, starts[numbers] + 3 * (np.arange(numbers.size) - offsets[numbers]))
        assert_equal(begins, offsets)


def test_all_finite(device):
    for dtype in floats(device):
        values = np.full(1003, np.finfo(dtype).max, dtype)
        assert all_finite(xs.asarray(values))
        assert all_finite(xs.asarray(values[:0]))
        for place, special in [(0, np.nan), (269, np.inf), (1002, -np.inf)]:
            assert not all_finite(xs.asarray(np.where(np.arange(1003) == place, special, values)))
