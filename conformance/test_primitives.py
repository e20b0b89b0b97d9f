"""Each primitive of the backend contract, against NumPy or plain Python."""

import itertools
import types

import numpy as np
import pytest

import xsparse as xs
from array_api.backend import InvalidCountsError, Pairs, Segments
from xsparse.ops import registry

from .checks import assert_equal
from .inputs import (
    EDGE_SIZES,
    FEW_SIZES,
    WIDTHS,
    random_keys,
    random_values,
    small_values,
    supported,
)

pytestmark = pytest.mark.every_mode


@pytest.fixture
def run(device):
    return types.SimpleNamespace(**registry())


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def put(array):
    """Place an array one row into its allocation, as a slice would be."""
    padded = np.concat([np.zeros((1, *array.shape[1:]), array.dtype), array])
    return xs.asarray(padded)[1:, ...]


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_extrema_and_prefix_sum(run, rng, dtype):
    for size in EDGE_SIZES:
        counts = rng.integers(-(2**31), 2**31, size).astype(dtype)
        expected = np.cumulative_sum(counts, dtype=np.int64, include_initial=True)
        assert_equal(run.prefix_sum(put(counts)), expected)
        if size:
            index = random_values(rng, size, dtype)
            assert run.extrema(put(index)) == (index.min(), index.max())


@pytest.mark.parametrize("density", [0, 0.02, 0.5, 1])
def test_compact_and_positions_at_every_boundary(run, rng, density):
    for size in EDGE_SIZES:
        rows, mask = random_values(rng, (size, 1), "float32"), rng.random(size) < density
        assert_equal(run.compact(put(rows), put(mask)), rows[mask])
        assert_equal(run.positions(put(mask)), np.flatnonzero(mask))


def test_any_byte_of_a_mask_but_zero_is_true(run, rng):
    raw = rng.choice(np.array([0, 1, 2, 128, 255], np.uint8), 5000)
    rows = random_values(rng, (5000, 1), "float32")
    assert_equal(run.compact(put(rows), xs.asarray(raw.view(bool))), rows[raw != 0])
    assert_equal(run.positions(xs.asarray(raw.view(bool))), np.flatnonzero(raw))


@pytest.mark.parametrize("width", [0, 1, 2, 3, 16, 67])
def test_rows_of_any_width_move_whole(run, device, rng, width):
    for dtype, size in itertools.product(supported(WIDTHS, device), [0, 1, 300, 2049]):
        rows, mask = random_values(rng, (size, width), dtype), rng.random(size) < 0.5
        assert_equal(run.compact(put(rows), put(mask)), rows[mask])

        fill, index = random_values(rng, 1, dtype)[0], rng.permutation(2 * size + 1)[:size]
        expected = np.full((2 * size + 1, width), fill)
        expected[index] = rows
        assert_equal(run.scatter(put(rows), put(index), len(expected), fill), expected)

        blocks, counts = random_values(rng, (3, size, width), dtype), rng.integers(0, 4, size)
        assert_equal(run.expand(put(blocks), put(counts)), np.repeat(blocks, counts, axis=1))
        assert_equal(run.expand(put(blocks), 3), np.repeat(blocks, 3, axis=1))

        index = rng.integers(-size, size, 257) if size else np.zeros(0, np.int64)
        assert_equal(run.gather(put(blocks), put(index)), blocks[:, index])
        expected = np.where((index < 0)[:, None], fill, blocks[:, index])
        assert_equal(run.gather(put(blocks), put(index), fill), expected)


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_expand_gather_and_scatter_at_every_boundary(run, rng, dtype):
    for size in EDGE_SIZES:
        values = random_values(rng, (1, size, 1), "float32")
        counts, order = rng.integers(0, 11, size).astype(dtype), rng.permutation(size).astype(dtype)
        assert_equal(run.expand(put(values), put(counts)), np.repeat(values, counts, axis=1))
        assert_equal(run.gather(put(values), put(order)), values[:, order])
        assert_equal(run.scatter(put(values[0, order]), put(order), size, np.float32(0)), values[0])


def test_gather_from_nothing_gives_the_fill(run):
    gathered = run.gather(xs.zeros((1, 0, 2), dtype=xs.int32), xs.asarray([-1, -1]), np.int32(7))
    assert_equal(gathered, np.full((1, 2, 2), 7, np.int32))


def test_expand_with_skewed_counts(run, rng):
    values, counts = random_values(rng, (1, 5000, 1), "int64"), np.zeros(5000, np.int64)
    assert_equal(run.expand(put(values), put(counts)), values[:, :0])
    counts[[0, 2500, 4999]] = 1, 200_000, 9
    assert_equal(run.expand(put(values), put(counts)), np.repeat(values, counts, axis=1))
    assert run.expand(xs.zeros((1, 2, 0)), xs.asarray([2**40, 5])).shape == (1, 2**40 + 5, 0)


@pytest.mark.parametrize("bad", [[-1], [2**62, 2**62], [2**62] * 4, [2**63 - 1] * 2 + [2]])
def test_expand_refuses_bad_counts(run, bad):
    for size in (8, 5000):
        counts = np.ones(size, np.int64)
        counts[np.linspace(size - 1, 0, len(bad)).astype(int)] = bad
        with pytest.raises(InvalidCountsError):
            run.expand(xs.zeros((1, size, 1), dtype=xs.float32), put(counts))


@pytest.mark.parametrize("bound", [1, 7, 257, 2**20, 2**33, 2**63 - 1])
def test_sort_is_stable(run, rng, bound):
    for size in EDGE_SIZES if bound == 2**20 else FEW_SIZES:
        keys = rng.choice(np.append(rng.integers(0, bound, size // 2), bound - 1), size)
        ordered, order = run.sort_keys(put(keys), bound)
        assert_equal(ordered, np.sort(keys))
        assert_equal(order, np.argsort(keys, kind="stable"))


def test_search_sorted(run, rng):
    for size, count in itertools.product(FEW_SIZES, [0, 1, 1025]):
        keys = np.sort(rng.integers(-size, size + 1, size)) * 2**40
        queries = rng.integers(-size - 2, size + 3, count) * 2**40
        for each in (queries, np.sort(queries)):
            assert_equal(run.search_sorted(put(keys), put(each)), np.searchsorted(keys, each))


def check_merge(run, left, right, runs, width, dtype):
    def segments(keys):
        offsets = np.searchsorted(keys, np.arange(runs + 1) * width)
        return offsets, (keys % width).astype(dtype)

    union = np.union1d(left, right)
    merged, *places = run.merge(*(Segments(*map(put, segments(side))) for side in (left, right)))
    for actual, expected in zip(merged, segments(union), strict=True):
        assert_equal(actual, expected)
    for actual, side in zip(places, (left, right), strict=True):
        assert_equal(actual, np.where(np.isin(union, side), np.searchsorted(side, union), -1))


@pytest.mark.parametrize(("runs", "dtype"), [(1, "int64"), (50, "int32"), (20_000, "int32")])
def test_merge_at_every_boundary(run, rng, runs, dtype):
    for size in EDGE_SIZES:
        width = 2 * size // runs + 1
        left, right = (random_keys(rng, n, runs * width) for n in (size // 2, size - size // 2))
        check_merge(run, left, right, runs, width, dtype)


def test_merge_of_lopsided_sides(run, rng):
    keys = random_keys(rng, 9000, 2**62)
    splits = [(keys, keys), (keys, keys[:0]), (keys[:4000], keys[4000:]), (keys[1::997], keys)]
    for (left, right), runs in itertools.product([*splits, (keys[1:], keys)], [1, 64]):
        check_merge(run, left, right, runs, 2**62 // runs, "int64")
        check_merge(run, right, left, runs, 2**62 // runs, "int64")
    check_merge(run, keys[:0], keys[:0], 0, 1, "int32")


@pytest.mark.parametrize("reduction", ["sum", "prod", "min", "max"])
def test_segment_reduce(run, device, rng, reduction):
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
        assert_equal(run.segment_reduce(put(rows), put(offsets), reduction, initial), expected)


@pytest.mark.parametrize("half", [(), (1,), (2, 7), (1, 99, 100, 101, 2**40)])
def test_neighbour_pairs(run, rng, half):
    shifts = (*(-shift for shift in reversed(half)), 0, *half)
    for size in EDGE_SIZES:
        keys = random_keys(rng, size, 3 * size + 1)
        found = [np.intersect1d(keys, keys + shift, True, True)[1:] for shift in shifts]
        pairs = run.neighbour_pairs(put(keys), shifts)
        assert pairs.starts == tuple(itertools.accumulate((len(s) for s, _ in found), initial=0))
        for actual, parts in zip(pairs[:2], zip(*found, strict=True), strict=True):
            assert_equal(actual, np.concat(parts).astype(np.int32))


@pytest.mark.parametrize(
    ("inputs", "outputs", "groups"),
    [
        (1, 1, 1),
        (4, 16, 1),
        (16, 16, 1),
        (3, 37, 1),
        (70, 64, 1),
        (6, 9, 3),
        (32, 32, 2),
        (9, 9, 9),
    ],
)
def test_gather_multiply_add(run, device, rng, inputs, outputs, groups):
    sizes = EDGE_SIZES[:-10] if (inputs, outputs) == (4, 16) else [0, 1, 70, 1025]
    for dtype, sites in itertools.product(supported(["float32", "float64"], device), sizes):
        features = small_values(rng, (sites + 3, inputs), dtype)
        weights = small_values(rng, (4, inputs // groups, outputs), dtype)
        bias = small_values(rng, outputs, dtype) if sites % 2 else None
        counts = [sites // 2, 0, sites, sites // 9]
        sources = [random_keys(rng, count, sites + 3).astype(np.int32) for count in counts]
        targets = [
            random_keys(rng, count, sites + (sites == 0)).astype(np.int32) for count in counts
        ]

        expected = np.zeros((sites, outputs), dtype) + (0 if bias is None else bias)
        owns = (
            np.arange(inputs)[:, None] * groups // inputs == np.arange(outputs) * groups // outputs
        )
        for tap in range(4):
            expected[targets[tap]] += features[sources[tap]] @ (
                np.tile(weights[tap], (groups, 1)) * owns
            )
        starts = tuple(itertools.accumulate(counts, initial=0))
        pairs = Pairs(put(np.concat(sources)), put(np.concat(targets)), starts)
        bias = None if bias is None else put(bias)
        actual = run.gather_multiply_add(put(features), put(weights), bias, pairs, sites)
        assert_equal(actual, expected)
