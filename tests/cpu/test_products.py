"""The fused products and sums, at the widths and row lengths where their loops change course."""

import numpy as np
import pytest

import xsparse as xs
from array_api.backend import Segments


@pytest.fixture
def loops():
    backend = xs.empty(0, device="cpu").device._backend
    with backend.forcing("numba"):
        yield backend.primitives


def integers(shape, dtype, seed=0):
    return np.random.default_rng(seed).integers(-3, 4, shape).astype(dtype)


def skewed(height, width, dtype):
    """Rows from empty to full."""
    chance = np.linspace(-0.1, 1.1, height)[:, None] ** 3
    return integers((height, width), dtype) * (np.random.default_rng(1).random(width) < chance)


def compressed(matrix):
    rows, columns = np.nonzero(matrix)
    offsets = np.searchsorted(rows, np.arange(len(matrix) + 1))
    return Segments(offsets, columns.astype(np.int32)), matrix[rows, columns]


@pytest.mark.parametrize(
    ("dtype", "width"),
    [*(("float32", width) for width in (0, 1, 2, 3, 64, 65)), ("uint64", 1), ("uint64", 5)],
)
def test_rows_times_dense(loops, dtype, width):
    a, b = skewed(50, 700, dtype), integers((700, width), dtype)
    np.testing.assert_array_equal(loops.rows_times_dense(*compressed(a), b), a @ b, strict=True)


@pytest.mark.parametrize("width", [1, 2])
def test_a_long_float32_row_stays_accurate(loops, width):
    a, b = np.full((1, 10**6), 0.1, np.float32), np.ones((10**6, width), np.float32)
    np.testing.assert_allclose(loops.rows_times_dense(*compressed(a), b), 10**5, rtol=1e-4)


@pytest.mark.parametrize("dtype", ["float32", "uint64"])
@pytest.mark.parametrize("width", [0, 7, 8, 21, 2100])
def test_paired_dots(loops, dtype, width):
    a, b = integers((9, width), dtype), integers((9, width), dtype, seed=1)
    i, j = np.random.default_rng(0).integers(0, 9, (2, 100))
    np.testing.assert_array_equal(loops.paired_dots(a, b, i, j), (a @ b.T)[i, j], strict=True)


@pytest.mark.parametrize("width", [1, 5000, 2**18 + 70])
def test_rows_times_rows_drops_what_cancels(loops, width):
    a, b = skewed(20, 6, "float32"), skewed(6, width, "float32")
    (offsets, keys), values = loops.rows_times_rows(*compressed(a), *compressed(b), width)
    runs, expected = compressed(a @ b)
    for found, wanted in zip((offsets, keys, values), (*runs, expected), strict=True):
        np.testing.assert_array_equal(found, wanted, strict=True)


@pytest.mark.parametrize(("count", "width"), [(0, 1), (3000, 1), (3000, 5)])
def test_sums_by_index(loops, count, width):
    rows, index = integers((count, width), "float32"), np.arange(count) ** 2 % 37
    expected = np.zeros((40, width), np.float32)
    np.add.at(expected, index, rows)
    np.testing.assert_array_equal(
        loops.scatter_reduce(rows, index, 40, "sum"), expected, strict=True
    )
    np.testing.assert_array_equal(loops.count_index(index, 40), np.bincount(index, minlength=40))


@pytest.mark.parametrize(("dtype", "width"), [("float32", 0), ("float32", 1), ("uint64", 5)])
def test_columns_times_dense(loops, dtype, width):
    a, b = skewed(700, 9, dtype), integers((700, width), dtype)
    found = loops.columns_times_dense(*compressed(a), b, 9)
    np.testing.assert_array_equal(found, a.T @ b, strict=True)


@pytest.mark.parametrize("reduction", ["sum", "min", "max"])
@pytest.mark.parametrize("dtype", ["float32", "int64"])
def test_lines_of_every_length_and_extremes_by_index(loops, dtype, reduction):
    counts = [*range(1, 40), 8191, 8193, 30_000, 5]
    offsets = np.cumulative_sum(counts, include_initial=True)
    values = np.random.default_rng(0).integers(-999, 999, offsets[-1]).astype(dtype)
    if dtype == "float32":
        values[offsets[1:40:3] + np.arange(13)] = np.nan
    fold = {"sum": np.add, "min": np.minimum, "max": np.maximum}[reduction]
    expected = fold.reduceat(values, offsets[:-1])
    np.testing.assert_array_equal(
        loops.reduce_segments(values, offsets, reduction), expected, strict=True
    )
    index = np.repeat(np.arange(len(counts)), counts)
    found = loops.scatter_reduce(values[:, None], index, len(counts), reduction)
    np.testing.assert_array_equal(found[:, 0], expected, strict=True)
