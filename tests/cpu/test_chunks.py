"""Chunks follow the work, however it is skewed, and give the same result in any order."""

import ctypes

import numpy as np
import pytest

import xsparse as xs
from array_api.backend import Segments
from xsparse.backends.cpu import _engine
from xsparse.backends.cpu._jit import Split, _loop
from xsparse.backends.cpu.ops import bands, gathering, keys, lookups, reductions, selection
from xsparse.codegen import _schedule

SPLIT = Split(budget=2**10)
LONG = 20_000
LENGTHS = {
    "one long row": [2, LONG, 0, 1],
    "empty rows between": [3, *[0] * LONG, 2],
    "empty rows around": [*[0] * LONG, 300, *[0] * LONG],
    "mixed": np.random.default_rng(0).choice([0, 0, 0, 1, 2, 40], 3000),
}


@pytest.fixture
def chunks(monkeypatch):
    """The number of chunks in each launch."""
    counts, run = [], _loop.run_chunks

    def counting(code, count, fields, threads):
        counts.append(count)
        run(code, count, fields, threads)

    monkeypatch.setattr(_loop, "run_chunks", counting)
    return counts


@pytest.mark.parametrize("lengths", LENGTHS.values(), ids=LENGTHS)
def test_entries_and_empty_rows_both_count_as_work(chunks, lengths):
    offsets = np.cumulative_sum(lengths, include_initial=True, dtype=np.int64)
    height, row = len(lengths), np.repeat(np.arange(len(lengths)), lengths)
    columns = np.arange(len(row)) - offsets[row]
    rows, linear = Segments(offsets, columns), row * LONG + columns

    np.testing.assert_array_equal(keys.join_keys(SPLIT, rows, LONG), linear)
    found = keys.split_keys(SPLIT, linear, height, LONG, columns.dtype)
    np.testing.assert_array_equal(np.concat(found), np.concat(rows))
    taken = lookups.take_ranges(SPLIT, np.arange(LONG), np.zeros(height, np.int64), offsets)
    np.testing.assert_array_equal(taken, columns)
    assert lookups.is_canonical(SPLIT, rows, LONG)
    assert len(bands.to_bands(SPLIT, rows, np.ones(len(row)), LONG, 1)[0]) == 0
    assert len(chunks) == 5
    assert min(chunks) >= (len(row) + height) / 256

    mask = columns % 3 == 0
    before = np.cumulative_sum(mask, include_initial=True)[offsets]
    np.testing.assert_array_equal(lookups.marks_before(SPLIT, mask, offsets), before)
    assert chunks[-1] >= height / 256
    blocks = np.arange(3 * height).reshape(3, height, 1)
    repeated = gathering.expand(SPLIT, blocks, np.diff(offsets))
    np.testing.assert_array_equal(repeated, blocks.repeat(lengths, 1))


def test_disorder_is_found_at_every_place_of_a_chunk():
    offsets = np.array([0, 0, 255, 255, 256, 600, 600])
    columns = np.arange(600) - np.repeat(offsets[:-1], np.diff(offsets))
    for place in range(600):
        for key in (-1, 600, *([] if place in offsets else [columns[place - 1]])):
            wrong = np.where(np.arange(600) == place, key, columns)
            assert not lookups.is_canonical(SPLIT, Segments(offsets, wrong), 600)


def test_a_wide_row_is_not_one_chunk(chunks):
    rows, index = np.arange(4 * LONG).reshape(4, LONG), np.array([3, -1, 0])
    blocks, zero = rows.reshape(2, 2, LONG), np.int64(0)
    assert_equal = np.testing.assert_array_equal
    assert_equal(gathering.gather(SPLIT, rows[None], index)[0], rows[index])
    assert_equal(gathering.gather(SPLIT, rows[None], index, zero)[0], rows[index] * [[1], [0], [1]])
    assert_equal(gathering.expand(SPLIT, blocks, np.array([0, 3])), blocks.repeat([0, 3], 1))
    assert_equal(gathering.expand(SPLIT, blocks, 2), blocks.repeat(2, 1))
    assert_equal(selection.compact(SPLIT, rows, np.arange(4) % 2 == 1), rows[1::2])
    scattered = gathering.scatter(SPLIT, rows[:2], np.array([2, 0]), 3, zero)
    assert_equal(scattered, [rows[1], 0 * rows[0], rows[0]])
    assert_equal(lookups.take_ranges(SPLIT, rows, index[::2].copy(), np.arange(3)), rows[[3, 0]])
    assert min(chunks) >= LONG / 256


def test_a_wide_segment_and_a_large_table_are_divided(chunks):
    rows = np.arange(3 * LONG).reshape(3, LONG)
    found = reductions.segment_reduce(SPLIT, rows, np.array([0, 3]), "sum", np.int64(0))
    np.testing.assert_array_equal(found, rows.sum(0, keepdims=True))
    assert chunks.pop() >= LONG / 256
    for size in (7, 5 * LONG):
        index = np.random.default_rng(0).integers(0, size, 10 * LONG)
        counts = reductions.count_index(SPLIT, index, size)
        np.testing.assert_array_equal(counts, np.bincount(index, minlength=size))
        assert sum(chunks) >= (len(index) + size) / 2**14
        chunks.clear()


@pytest.mark.parametrize("name", ["sum", "argmax"])
@pytest.mark.parametrize(("width", "axis"), [(1000, None), (200, 0)])
def test_a_fused_reduction_of_a_broadcast_has_short_chunks(monkeypatch, name, width, axis):
    counts, run = [], _engine.run_chunks
    monkeypatch.setattr(_engine, "run_chunks", lambda *job: counts.append(job[1]) or run(*job))
    monkeypatch.setattr(_schedule, "MAX_JOB_TILES", 1)
    rng = np.random.default_rng(0)
    x, y = rng.integers(-999, 999, (9001, 1)), rng.integers(-999, 999, width)
    reduce = xs.fuse(lambda x, y: getattr(xs, name)(x * y, axis=axis))
    found = reduce(*(xs.asarray(each, device="cpu") for each in (x, y)))
    np.testing.assert_array_equal(xs.to_numpy(found), getattr(np, name)(x * y, axis))
    assert max(counts) >= x.size * y.size / _engine.TARGET.tile_size


@pytest.mark.parametrize("combine", [lambda a, b: a + b, lambda a, b: a * b, lambda a, b: b * a])
def test_a_merge_is_right_when_a_thread_loses_its_core(monkeypatch, combine):
    def with_one_chunk_late(code, count, fields, _):
        words = [each.ctypes.data if isinstance(each, np.ndarray) else each for each in fields]
        words, word = np.array(words, np.int64), ctypes.c_int64
        for chunk in sorted(range(count), key=lambda chunk: chunk == count // 2):
            ctypes.CFUNCTYPE(None, word, word, word)(code)(words.ctypes.data, chunk, 0)

    x, y = np.random.default_rng(0).integers(-1, 2, (2, 40, 40)).astype(np.float32)
    y[::3] = 0
    a, b, expected = (xs.to_csr(xs.asarray(each, device="cpu")) for each in (x, y, combine(x, y)))
    monkeypatch.setattr(_loop, "run_chunks", with_one_chunk_late)
    with a.device._backend.forcing("numba"):
        found = combine(a, b)
    for part in ("indptr", "indices", "values"):
        np.testing.assert_array_equal(*(xs.to_numpy(getattr(c, part)) for c in (found, expected)))
