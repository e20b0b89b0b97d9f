"""The fused products and sums, at the widths and row lengths where their loops change course."""

import collections

import numpy as np
import pytest

import xsparse as xs
from array_api.backend import Segments
from xsparse.backends.cpu._jit import Loop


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
def test_spmm(loops, dtype, width):
    a, b = skewed(50, 700, dtype), integers((700, width), dtype)
    np.testing.assert_array_equal(loops.spmm(*compressed(a), b), a @ b, strict=True)


@pytest.mark.parametrize("width", [1, 2])
def test_a_long_float32_row_stays_accurate(loops, width):
    a, b = np.full((1, 10**6), 0.1, np.float32), np.ones((10**6, width), np.float32)
    np.testing.assert_allclose(loops.spmm(*compressed(a), b), 10**5, rtol=1e-4)


@pytest.mark.parametrize("dtype", ["float32", "uint64"])
@pytest.mark.parametrize("width", [0, 7, 8, 21, 2100])
def test_sddmm(loops, dtype, width):
    a, b = integers((9, width), dtype), integers((9, width), dtype, seed=1)
    i, j = np.random.default_rng(0).integers(0, 9, (2, 100))
    np.testing.assert_array_equal(loops.sddmm(a, b, i, j), (a @ b.T)[i, j], strict=True)


@pytest.mark.parametrize("width", [1, 5000, 2**18 + 70])
def test_spgemm(loops, width):
    a, b = abs(skewed(20, 6, "float32")), abs(skewed(6, width, "float32"))
    (offsets, keys), values = loops.spgemm(*compressed(a), *compressed(b), width)
    runs, expected = compressed(a @ b)
    for found, wanted in zip((offsets, keys, values), (*runs, expected), strict=True):
        np.testing.assert_array_equal(found, wanted, strict=True)


@pytest.fixture
def loop_calls(monkeypatch):
    """Note the arguments of each call of a loop, by its name."""
    calls, original = collections.defaultdict(list), Loop.__call__

    def call(loop, *arguments, **constants):
        calls[loop.body.__name__].append(arguments)
        original(loop, *arguments, **constants)

    monkeypatch.setattr(Loop, "__call__", call)
    return calls


@pytest.mark.parametrize("dtype", ["float32", "uint64", "complex64"])
@pytest.mark.parametrize("columns", [(), (5,)])
def test_a_long_row_is_cut_up(loops, loop_calls, dtype, columns):
    a, b = skewed(6, 120_000, dtype)[[5, 0, 1, 5, 5]], integers((120_000, *columns), dtype)
    np.testing.assert_array_equal(loops.spmm(*compressed(a), b), a @ b, strict=True)
    [[(_, _, offsets, *_)]] = loop_calls.values()
    assert np.diff(offsets).max() < 40_000


def test_a_long_row_is_scattered_in_rounds(loops, loop_calls):
    a, b = skewed(6, 120_000, "float32")[[5, 0, 1, 5]], integers(4, "float32")
    np.testing.assert_array_equal(loops.spmm_scatter(*compressed(a), b, 120_000), b @ a)
    assert max(longest for _, _, _, longest, *_ in loop_calls["_add_products"]) < 40_000


def test_a_long_row_of_a_sparse_product_is_summed_in_rounds(loops, loop_calls):
    a, b = np.eye(3, 2, dtype="f") + 1, abs(skewed(6, 10**5, "float32")[4:])
    _, values = loops.spgemm(*compressed(a), *compressed(b), 10**5)
    np.testing.assert_array_equal(values, compressed(a @ b)[1])
    assert len(loop_calls["_add_terms"]) >= 3 * np.count_nonzero(b) // 2**15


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
def test_spmm_scatter(loops, dtype, width):
    a, b = skewed(700, 9, dtype), integers((700, width), dtype)
    found = loops.spmm_scatter(*compressed(a), b, 9)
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
