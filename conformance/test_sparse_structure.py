"""Shape functions, indexing and selection on sparse arrays equal NumPy's on the dense ones."""

import itertools

import numpy as np
import pytest

import xsparse as xs

from .checks import assert_equal
from .inputs import layouts, small_values, sparse_from

SHAPES = [(7,), (5, 6), (0, 4), (3, 4, 5), (3, 1, 0), (2, 3, 1, 4)]
each_shape = pytest.mark.parametrize("shape", SHAPES, ids=str)


def arrays(shape, seed=0):
    """Yield a dense array and a sparse one equal to it, in every layout, with several fills."""
    rng = np.random.default_rng(seed)
    for layout, fill in itertools.product(layouts(len(shape)), [0, 2]):
        dense = small_values(rng, shape, "float32", 0.4, fill)
        yield dense, sparse_from(dense, layout, fill)


def check(function, dense, x):
    result = function(xs, x)
    assert result.format != "dense"
    assert_equal(result, function(np, dense))


@each_shape
def test_reshape_and_permute(device, shape):
    size = int(np.prod(shape))
    targets = [(size,), (1, *shape), (*shape, 1), shape[::-1], (shape[0], 1, *shape[1:])]
    targets += [(2, size // 2)] * (size % 2 == 0) + [(int(np.prod(shape[:-1])), shape[-1])]
    for dense, x in arrays(shape):
        for target in targets:
            check(lambda xp, a, target=target: xp.reshape(a, target), dense, x)
        for axes in itertools.islice(
            itertools.permutations(range(len(shape))), 0, None, 1 + len(shape) // 4 * 4
        ):
            check(lambda xp, a, axes=axes: xp.permute_dims(a, axes), dense, x)


@each_shape
def test_flip_roll_broadcast_and_tile(device, shape):
    wide = (2, *(3 if extent == 1 else extent for extent in shape))
    for dense, x in arrays(shape):
        for axis in [None, 0, -1, tuple({0, len(shape) - 1})]:
            check(lambda xp, a, axis=axis: xp.flip(a, axis=axis), dense, x)
            check(lambda xp, a, axis=axis: xp.roll(a, -9, axis=axis), dense, x)
        check(lambda xp, a: xp.broadcast_to(a, wide), dense, x)
        check(lambda xp, a: xp.tile(a, (2, 3)), dense, x)


@each_shape
def test_joining_any_layouts_fills_and_dense_parts(device, shape):
    parts = list(arrays(shape))
    for (first, x), (second, y) in zip(parts, parts[3:] + parts[:3], strict=True):
        for axis, name in itertools.product(range(len(shape)), ["concat", "stack"]):
            result = getattr(xs, name)([xs.asarray(second), x, y, x], axis=axis)
            assert result.fill_value == x.fill_value
            assert_equal(result, getattr(np, name)([second, first, second, first], axis=axis))


@pytest.mark.parametrize("shape", SHAPES[1:], ids=str)
def test_triangles_and_diagonals(device, shape):
    for (dense, x), k in itertools.product(arrays(shape), [-9, -1, 0, 2]):
        check(lambda xp, a, k=k: xp.tril(a, k=k), dense, x)
        check(lambda xp, a, k=k: xp.triu(a, k=k), dense, x)
        check(lambda xp, a, k=k: xp.linalg.diagonal(a, offset=k), dense, x)
        assert_equal(xs.linalg.trace(x, offset=k), np.linalg.trace(dense, offset=k))


def random_key(rng, shape):
    """Integers, slices, new axes, and in half of the keys, index arrays and masks too."""
    key, kinds, count = [], rng.choice([4, 6]), rng.integers(0, 4)
    for extent in shape[: rng.integers(0, len(shape) + 1) or None]:
        kind = rng.integers(kinds) if extent else 0
        ends = [None if rng.random() < 0.4 else int(rng.integers(-8, 8)) for _ in range(2)]
        if kind < 2:
            key.append(slice(*ends, int(rng.choice([1, 1, 2, -1, -3]))))
        elif kind == 2:
            key.append(int(rng.integers(-extent, extent)))
        elif kind == 3:
            key += [None, slice(None)]
        elif kind == 5 and count <= extent:
            key.append(rng.permutation(extent) < count)
        else:
            key.append(rng.integers(-extent, extent, count if rng.random() < 0.7 else (2, 1)))
    key.insert(len(key) if rng.random() < 0.8 else 0, ...)
    return tuple(key)


@each_shape
def test_random_keys(device, shape):
    rng = np.random.default_rng(1)
    for dense, x in arrays(shape):
        for key in (random_key(rng, shape) for _ in range(20)):
            try:
                expected = dense[key]
            except IndexError:
                with pytest.raises(IndexError):
                    x[key]
            else:
                assert_equal(x[key], expected)


@each_shape
def test_masks_of_any_format(device, shape):
    rng = np.random.default_rng(2)
    for (dense, x), rank in itertools.product(arrays(shape), {1, len(shape)}):
        chosen = rng.random(shape[:rank]) < 0.5
        for mask in (xs.asarray(chosen), sparse_from(chosen, rank), sparse_from(chosen, 1, True)):
            assert x[mask].format != "dense"
            assert_equal(x[mask], dense[chosen])
            assert_equal(xs.asarray(dense)[mask], dense[chosen])
        assert_equal(xs.masked_select(x, x > 0), dense[dense > 0])
        last = rng.random(shape[-1]) < 0.5
        assert_equal(x[..., sparse_from(last, 1)], dense[..., last])


@each_shape
def test_take_and_repeat(device, shape):
    rng = np.random.default_rng(3)
    for (dense, x), axis in itertools.product(arrays(shape), range(len(shape))):
        extent = shape[axis]
        index, counts = (
            rng.integers(-extent, extent or 1, 6 * bool(extent)),
            rng.integers(0, 3, extent),
        )
        check(lambda xp, a, i=index, n=axis: xp.take(a, xp.asarray(i), axis=n), dense, x)
        check(lambda xp, a, c=counts, n=axis: xp.repeat(a, xp.asarray(c), axis=n), dense, x)
        check(lambda xp, a, n=axis: xp.repeat(a, 2, axis=n or None), dense, x)


@each_shape
def test_nonzero_and_unique(device, shape):
    for dense, x in arrays(shape):
        found = [*xs.nonzero(x), xs.unique_values(x), *xs.unique_counts(x)]
        expected = [*np.nonzero(dense), np.unique(dense), *np.unique(dense, return_counts=True)]
        for actual, wanted in zip(found, expected, strict=True):
            assert_equal(actual, wanted)


@pytest.mark.parametrize("format", ["coo", "csr"])
def test_creation(device, format):
    for rows, columns, k in itertools.product([0, 3], [2, 5], [-9, -1, 0, 1, 9]):
        x = xs.eye(rows, columns, k=k, dtype=xs.int8, format=format)
        assert (x.format, x.nnz) == (format, np.eye(rows, columns, k).sum())
        assert_equal(x, np.eye(rows, columns, k, np.int8))
    x = xs.zeros((4, 5), dtype=xs.int32, format=format)
    for like, fill in [(x, 0), (xs.ones_like(x), 1), (xs.full_like(x, 7), 7)]:
        assert (like.format, like.nnz) == (format, 0)
        assert_equal(like, np.full((4, 5), fill, np.int32))


@pytest.mark.parametrize("dtype", ["bool", "int8", "float16", "complex64"])
def test_random_sparse_is_seeded_and_the_same_on_every_device(device, dtype):
    x = xs.random_sparse((30, 40), 0.25, format="csr", dtype=dtype, seed=5)
    host = xs.to_numpy(xs.random_sparse((30, 40), nnz=300, dtype=dtype, seed=5, device="cpu"))
    assert_equal(x, host)
    assert x.nnz == np.count_nonzero(host) == 300
    assert not np.array_equal(
        xs.to_numpy(xs.random_sparse((30, 40), 0.25, dtype=dtype, seed=6)), host
    )


BAD_CALLS = [
    (lambda x: xs.fft.fft(x), TypeError, "to_dense"),
    (lambda x: xs.linalg.svd(x), TypeError, "to_dense"),
    (lambda x: x.__setitem__((0, 3), 1), IndexError, "index 3"),
    (lambda x: x[3, 0], IndexError, "index 3"),
    (lambda x: xs.take(x, xs.asarray([-4]), axis=1), IndexError, "index -4"),
    (lambda x: xs.repeat(x, xs.asarray([1, -2, 1]), axis=0), ValueError, "negative, got -2"),
    (lambda x: xs.broadcast_to(x, (2**62, 3, 3)), ValueError, r"2\*\*63"),
    (lambda x: xs.broadcast_to(x, (10**14, 3, 3)), MemoryError, "bytes"),
    (lambda x: xs.eye(3, format="csc"), ValueError, "'csc'"),
    (lambda x: xs.zeros(3, format="csr"), ValueError, r"\(3,\)"),
    (lambda x: xs.random_sparse((3, 3), 1.5), ValueError, "1.5"),
    (lambda x: xs.random_sparse((3, 3), nnz=10), ValueError, "got 10"),
    (lambda x: xs.random_sparse((3, 3)), ValueError, "either density or nnz"),
    (lambda x: xs.random_sparse((10**9, 10**9), 0.1), MemoryError, "bytes"),
]


@pytest.mark.parametrize(("call", "error", "message"), BAD_CALLS)
def test_bad_input_is_named(device, call, error, message):
    with pytest.raises(error, match=message):
        call(xs.eye(3, format="coo"))


def test_small_results_of_huge_arrays_with_broadcasting_masks_and_fills(device):
    side = 10**9
    x = xs.coo([[1, 1, 7], [2, 5, 5]], [3, 4, 5], (side, side))
    assert_equal(xs.where(x != 0, xs.sum(x, axis=1, keepdims=True), 0).values, [7, 7, 5])
    assert_equal(xs.clip(x, 0, xs.max(x, axis=1, keepdims=True) // 2).values, [2, 2, 2])
    assert (x > xs.max(x, keepdims=True) - 2).nnz == 2
    assert x[:, xs.all(x != 3, axis=0)].indices.shape == (2, 2)
    assert x[xs.all(x != 3, axis=1), :6].shape == (side - 1, 6)
    assert int(xs.tensordot(x + 1, x + 1)) == side**2 - 3 + 16 + 25 + 36
    assert int(xs.vecdot(x + 1, x + 1)[7]) == side - 1 + 36


def test_a_fill_value_follows_the_standards_special_cases(device):
    assert (xs.coo([[0]], np.float32([4]), (2,), fill_value=np.inf) // -2).fill_value == -np.inf
    assert_equal(xs.clip(xs.coo([[0]], np.uint8([4]), (2,)), -1, 300), np.uint8([4, 0]))
