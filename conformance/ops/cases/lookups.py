"""Cases for `xsparse.ops.lookups`."""

import numpy as np

import xsparse as xs
from array_api.backend import Segments
from xsparse.ops.lookups import is_canonical, marks_before, search_rows, take_ranges

from ...checks import assert_equal
from ...inputs import EDGE_SIZES, FEW_SIZES, random_keys
from ..operands import put
from ..table import case, varying


@case(search_rows)
@varying("runs", "width", over=[(1, 2**15), (300, 70), (20_000, 1), (900, 2**40)])
def positions_stored_absent_and_at_both_ends(device, rng, runs, width):
    for size in FEW_SIZES[1:]:
        keys = random_keys(rng, size, runs * width)
        offsets = np.searchsorted(keys, np.arange(runs + 1) * width)
        columns = (keys % width).astype(np.int32 if width < 2**31 else np.int64)
        queries = np.concat(
            [[0, runs * width], keys, keys + 1, rng.integers(0, runs * width, size)]
        )
        for each in (queries, queries[:9], queries[:0]):
            found = search_rows(Segments(put(offsets), put(columns)), width, put(each), False)
            assert_equal(found, np.searchsorted(keys, each))
            each = each[each < runs * width]
            found = search_rows(Segments(put(offsets), put(columns)), width, put(each), True)
            assert_equal(found, np.where(np.isin(each, keys), np.searchsorted(keys, each), -1))


@case(take_ranges)
@varying("block", over=[(), (0,), (3,), (2, 40)])
def ranges_empty_overlapping_and_long(device, rng, block):
    for dtype in ("uint8", "float16", "int32", "complex64"):
        rows = rng.integers(0, 99, (3000, *block)).astype(dtype)
        for counts in ([], [0, 0], [0, 2900, 0, 1], rng.integers(0, 9, 700)):
            starts = rng.integers(0, 100, len(counts))
            offsets = np.cumulative_sum(np.asarray(counts, np.int64), include_initial=True)
            parts = [rows[start : start + n] for start, n in zip(starts, counts, strict=True)]
            taken = take_ranges(put(rows), put(starts), put(offsets))
            assert_equal(taken, np.concat([rows[:0], *parts]))


@case(marks_before)
@varying("density", over=[0, 0.4, 1])
def places_repeated_and_at_both_ends(device, rng, density):
    for size in EDGE_SIZES:
        raw = (rng.random(size) < density) * rng.choice(np.array([1, 2, 255], np.uint8), size)
        places = np.sort(np.concat([[0, 0, size, size], rng.integers(0, size + 1, size // 9)]))
        expected = np.cumulative_sum(raw != 0, include_initial=True)[places]
        assert_equal(marks_before(xs.asarray(raw.view(bool)), put(places)), expected)


@case(is_canonical)
def one_wrong_key_anywhere(device, rng):
    assert is_canonical(Segments(put(np.zeros(3, np.int64)), put(np.zeros(0, np.int32))), 0)
    stored = (rng.random((200, 30)) < 0.3) & (rng.random((200, 1)) < 0.7)
    offsets = put(np.cumulative_sum(stored.sum(axis=1), include_initial=True))
    rows, keys = stored.nonzero()
    assert is_canonical(Segments(offsets, put(keys)), 30)
    for place in (0, 1, 255, 256, 257, 512, keys.size - 1):
        repeat = [keys[place - 1]] * int(rows[place] == rows[place - 1])
        for key in (-1, 30, *repeat):
            wrong = np.where(np.arange(keys.size) == place, key, keys).astype(np.int32)
            assert not is_canonical(Segments(offsets, put(wrong)), 30)
