"""masked_select, index_select and repeat_interleave, and the standard's names for them."""

import itertools

import numpy as np
import pytest

import xsparse as xs

from .checks import assert_equal
from .inputs import DTYPES, INTEGERS, random_values, small_values, supported, views

pytestmark = pytest.mark.every_mode

SHAPES = [(), (0,), (1,), (700,), (0, 2), (3, 0), (17, 19), (3, 1, 5, 4)]


def test_every_dtype(device):
    rng = np.random.default_rng(0)
    for dtype in supported(DTYPES, device):
        data, mask = random_values(rng, (40, 33), dtype), rng.random((40, 33)) < 0.4
        index, counts = rng.integers(-33, 33, 50), rng.integers(0, 4, 40)
        x = xs.asarray(data)
        assert_equal(xs.masked_select(x, xs.asarray(mask)), data[mask])
        assert_equal(xs.index_select(x, xs.asarray(index), 1), data[:, index])
        assert_equal(xs.repeat_interleave(x, xs.asarray(counts), 0), np.repeat(data, counts, 0))
        assert_equal(x, data)
        mostly_zero = small_values(rng, (40, 33), dtype, 0.3)
        for actual, expected in zip(
            xs.nonzero(xs.asarray(mostly_zero)), mostly_zero.nonzero(), strict=True
        ):
            assert_equal(actual, expected)


def test_values_keep_their_bits(device):
    bits = np.array([0x7FC01234, 0xFFA00001, 0x80000000, 1] * 20, np.uint32)
    x = xs.asarray(bits.view(np.float32))
    everything = xs.ones(80, dtype=xs.bool)
    for result in (x[everything], xs.take(x, xs.arange(80)), xs.repeat(x, 1)):
        np.testing.assert_array_equal(xs.to_numpy(result).view(np.uint32), bits)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_masks_on_any_shape_and_strides(device, shape):
    rng = np.random.default_rng(1)
    data = random_values(rng, shape, "float32")
    for rank in range(len(shape) + 1):
        mask = random_values(rng, shape[:rank], "bool")
        for x, selector in zip(views(data), itertools.cycle(views(mask))):
            assert_equal(x[selector], data[mask])
            if rank == len(shape):
                assert_equal(xs.masked_select(x, selector), data[mask])
    for selector in views(mask) if shape else ():
        for actual, expected in zip(xs.nonzero(selector), mask.nonzero(), strict=True):
            assert_equal(actual, expected)


@pytest.mark.parametrize(
    ("shape", "mask_shape"),
    [((5, 6), (6,)), ((5, 6), (5, 1)), ((6,), (5, 1)), ((5, 6), ()), ((), (9,))],
)
def test_mask_broadcasts(device, shape, mask_shape):
    rng = np.random.default_rng(2)
    data, mask = random_values(rng, shape, "int32"), random_values(rng, mask_shape, "bool")
    wide_data, wide_mask = np.broadcast_arrays(data, mask)
    assert_equal(xs.masked_select(xs.asarray(data), xs.asarray(mask)), wide_data[wide_mask])


def test_nonzero_counts_nan_but_not_negative_zero(device):
    for dtype in ("float16", "float32", "complex64"):
        (places,) = xs.nonzero(xs.asarray(np.array([-0.0, np.nan, 0, -np.inf], dtype)))
        assert_equal(places, [1, 3])


@pytest.mark.parametrize("shape", SHAPES[1:], ids=str)
def test_indices_and_counts_on_any_axis_and_strides(device, shape):
    rng = np.random.default_rng(3)
    data = random_values(rng, shape, "int16")
    for axis in range(-len(shape), len(shape)):
        length = shape[axis]
        index = rng.integers(-length, length, 9) if length else np.zeros(0, np.int64)
        counts = rng.integers(0, 4, length).astype(np.int32)
        for x, picks, repeats in zip(
            views(data), itertools.cycle(views(index)), itertools.cycle(views(counts))
        ):
            assert_equal(xs.index_select(x, picks, axis), np.take(data, index, axis))
            assert_equal(xs.take(x, picks, axis=axis), np.take(data, index, axis))
            assert_equal(xs.repeat_interleave(x, repeats, axis), np.repeat(data, counts, axis))
            assert_equal(xs.repeat(x, repeats, axis=axis), np.repeat(data, counts, axis))


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_one_count_repeats_the_flattened_array(device, shape):
    data = random_values(np.random.default_rng(4), shape, "float32")
    for count, x in itertools.product((0, 1, 3), views(data)):
        for repeats in (count, np.int8(count), xs.asarray([count]), xs.asarray(count)):
            assert_equal(xs.repeat_interleave(x, repeats), np.repeat(data, count))


def test_indices_and_counts_of_any_integer_type_or_a_list(device):
    x = xs.asarray([10, 20, 30])
    for index in [
        [2, 0, 1],
        np.array([2, 0, 1]),
        *(xs.asarray([2, 0, 1], dtype=d) for d in INTEGERS),
    ]:
        assert_equal(xs.index_select(x, index), [30, 10, 20])
        assert_equal(xs.repeat_interleave(x, index), [10, 10, 30])
    assert xs.index_select(x, []).shape == (0,)


def test_all_false_mask_selects_nothing(device):
    x = xs.ones((3, 4), dtype=xs.float32)
    assert_equal(xs.masked_select(x, xs.zeros((3, 4), dtype=xs.bool)), np.zeros(0, np.float32))


def test_all_true_mask_selects_everything_across_block_edges(device):
    data = np.arange(70_001, dtype=np.int32)
    assert_equal(xs.masked_select(xs.asarray(data), xs.ones(70_001, dtype=xs.bool)), data)


def test_counts_apply_when_another_axis_is_empty(device):
    assert xs.repeat_interleave(xs.zeros((0, 2)), xs.asarray([1, 3]), axis=1).shape == (0, 4)


BAD_CALLS = [
    (lambda x: xs.masked_select(x, xs.asarray([1, 0])), TypeError, "boolean, got int64"),
    (lambda x: xs.masked_select(x, xs.ones(3, dtype=xs.bool)), ValueError, r"\(3,\).*\(3, 2\)"),
    (lambda x: x[xs.ones(2, dtype=xs.bool)], IndexError, "2"),
    (lambda x: xs.nonzero(x[0, 0]), ValueError, r"shape \(\)"),
    (lambda x: xs.index_select(x, [0, 3]), IndexError, "index 3 .* size 3"),
    (lambda x: xs.index_select(x, [-4, 1]), IndexError, "index -4"),
    (lambda x: xs.index_select(x, [2**32]), IndexError, "4294967296"),
    (lambda x: xs.index_select(x, np.array([2**64 - 1], "uint64")), IndexError, str(2**64 - 1)),
    (lambda x: xs.index_select(x, [2**70]), IndexError, "64 bits"),
    (lambda x: xs.index_select(x[:0, :], [0]), IndexError, "index 0 .* size 0"),
    (lambda x: xs.index_select(x[:, :0], [3]), IndexError, "index 3"),
    (lambda x: xs.index_select(x, [0], 2), IndexError, "axis 2"),
    (lambda x: xs.index_select(x, [[0]]), ValueError, r"1-D, got shape \(1, 1\)"),
    (lambda x: xs.index_select(x, np.ones(1, "float32")), TypeError, "integers, got float32"),
    (lambda x: xs.index_select(x, [True]), TypeError, "integers, got bool"),
    (lambda x: xs.take(x, xs.asarray([0])), ValueError, "needs an axis"),
    (lambda x: xs.repeat_interleave(x, [-2, 5], 1), ValueError, "negative, got -2"),
    (lambda x: xs.repeat_interleave(x[:0, :], [-2, 5], 1), ValueError, "negative, got -2"),
    (lambda x: xs.repeat_interleave(x, -1), ValueError, "negative, got -1"),
    (lambda x: xs.repeat_interleave(x, [1, 2], 0), ValueError, r"\(2,\).*\(3,\)"),
    (lambda x: xs.repeat_interleave(x, [2**62, 2**62], 1), ValueError, "overflows"),
    (lambda x: xs.repeat_interleave(x, 2**62), ValueError, "overflows"),
    (lambda x: xs.repeat_interleave(x, 1.5), TypeError, "integers"),
    (lambda x: xs.repeat_interleave(x, 1, -3), IndexError, "axis -3"),
    (lambda x: xs.repeat_interleave(x, 10**15), MemoryError, "24,000,000,000,000,000 bytes"),
    (lambda x: xs.repeat_interleave(x, [10**15, 0], 1), MemoryError, "12,000,000,000,000,000 b"),
]


@pytest.mark.parametrize(("call", "error", "message"), BAD_CALLS)
def test_bad_input_is_named_and_harmless(device, call, error, message):
    data = np.arange(6, dtype=np.float32).reshape(3, 2)
    x = xs.asarray(data, copy=True)
    with pytest.raises(error, match=message):
        call(x)
    assert_equal(xs.index_select(x, [2, 1, 0]), data[::-1])
