"""COO and CSR: constructors, conversions and sparse_mask."""

import copy
import itertools
import pickle

import numpy as np
import pytest
import scipy.sparse

import xsparse as xs

from .checks import assert_canonical, assert_equal, coordinates
from .inputs import (
    DTYPES,
    FEW_SIZES,
    INTEGERS,
    layouts,
    random_values,
    small_values,
    sparse_from,
    supported,
    views,
)

pytestmark = pytest.mark.every_mode

SHAPES = [(), (9,), (0,), (7, 8), (0, 3), (3, 0), (3, 4, 5), (2, 0, 3), (2, 3, 1, 4)]


def test_constructors_sort_and_sum_as_scipy_does(device):
    rng = np.random.default_rng(0)
    for size in FEW_SIZES:
        where, values = rng.integers(0, (60, 90), (size, 2)).T, small_values(rng, size, "float32")
        expected = scipy.sparse.coo_array((values, tuple(where)), (60, 90)).tocsr()
        by_row = np.argsort(where[0], kind="stable")
        indptr = np.searchsorted(where[0, by_row], np.arange(61))
        for x in (
            xs.to_csr(xs.coo(where, values, (60, 90))),
            xs.csr(indptr, where[1, by_row], values[by_row], (60, 90)),
        ):
            assert_equal(x.indptr, expected.indptr.astype(np.int64))
            assert_equal(x.indices, expected.indices.astype(np.int32))
            assert_equal(x.values, expected.data)


def test_every_dtype(device):
    rng = np.random.default_rng(1)
    for dtype in supported(DTYPES, device):
        where, values = rng.integers(0, 6, (2, 40)), small_values(rng, (40, 3), dtype)
        dense = np.zeros((6, 6, 3), dtype)
        np.add.at(dense, tuple(where), values)
        x = xs.coo(where, values, dense.shape)
        for each in (x, xs.to_dense(x), xs.to_csr(x), xs.to_coo(xs.asarray(dense), 2)):
            assert_equal(each, dense)
        data = random_values(rng, dense.shape, dtype)
        assert_equal(xs.sparse_mask(xs.asarray(data), x).values, data[tuple(coordinates(x))])


def test_many_duplicates_sum_accurately(device):
    where = np.r_[np.zeros(300_000, int), 1, np.full(257, 2)][None]
    x = xs.coo(where, np.full(where.shape[1], 0.1, np.float32), (3,))
    assert_equal(x, np.float32([30_000, 0.1, 25.7]), rtol=1e-5)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("fill", [0, np.nan])
def test_conversions_between_every_layout(device, shape, fill):
    dense = small_values(np.random.default_rng(2), shape, "float32", 0.3, fill)
    for source, target in itertools.product(layouts(len(shape)), repeat=2):
        x = sparse_from(dense, source, fill)
        assert_equal(xs.to_dense(x), dense)
        converted = xs.to_csr(x) if target == "csr" else xs.to_coo(x, target)
        assert getattr(converted, "sparse_dim", converted.format) == target
        assert_equal(converted, dense)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_a_dense_array_stores_what_is_not_zero(device, shape):
    dense = small_values(np.random.default_rng(3), shape, "float32", 0.3)
    dense.flat[:1] = np.nan
    for x, layout in itertools.product(views(dense), layouts(len(shape))):
        converted = xs.to_csr(x) if layout == "csr" else xs.to_coo(x, layout)
        assert converted.nnz == sparse_from(dense, layout).nnz
        assert_equal(converted, dense)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_sparse_mask_on_any_layout_and_strides(device, shape):
    rng = np.random.default_rng(4)
    data = small_values(rng, shape, "int16")
    for layout in layouts(len(shape)):
        mask = sparse_from(small_values(rng, shape, "float32", 0.3, 7), layout, 7)
        stored = xs.to_numpy(xs.coo(coordinates(mask), np.ones(mask.values.shape, bool), shape))
        for x in [*views(data), sparse_from(data, len(shape))]:
            result = xs.sparse_mask(x, mask)
            assert result.format == mask.format
            np.testing.assert_array_equal(coordinates(result), coordinates(mask))
            assert_equal(result, data * stored)


def test_sparse_mask_keeps_zeros(device):
    result = xs.sparse_mask(xs.asarray([4, 0, 6]), xs.coo([[0, 1]], [1, 0], (3,)))
    assert_equal(result.values, [4, 0])


def test_sparse_mask_does_not_expand_a_broadcast_view(device):
    column = xs.broadcast_to(xs.arange(1000)[:, None, None], (1000, 10**12, 2))
    mask = xs.coo([[3, 999], [10**12 - 1, 5]], np.ones((2, 2), bool), column.shape)
    assert_equal(xs.sparse_mask(column, mask).values, [[3, 3], [999, 999]])


def test_batched_csr_takes_both_pointer_layouts(device):
    dense = np.array([[[0, 1], [2, 3]], [[0, 0], [0, 0]], [[4, 0], [0, 0]]])
    paddle = [0, 1, 3, 0, 0, 0, 0, 1, 1]
    for indptr in ([0, 1, 3, 3, 3, 4, 4], paddle, np.reshape(paddle, (3, 3))):
        assert_equal(xs.csr(indptr, [1, 0, 1, 0], [1, 2, 3, 4], dense.shape), dense)


def test_narrow_index_types_do_not_wrap(device):
    where = np.indices((250, 250)).reshape(2, -1)
    for dtype in set(INTEGERS) - {"int8"}:
        x = xs.to_csr(xs.coo(where.astype(dtype), np.ones(62_500, np.int32), (250, 250)))
        assert_equal(x.indptr, np.arange(251) * 250)


@pytest.mark.parametrize("shape", [(70_000, 70_000), (10**9, 10**9), (3, 2**61), (2**15,) * 4])
def test_the_last_entry_of_a_huge_shape(device, shape):
    where = np.array([[extent - 1, 0] for extent in shape])
    x = xs.coo(where, [1, 2], shape)
    assert_equal(x.indices, where[:, ::-1])
    if len(shape) == 2 and shape[0] < 10**6:
        assert_canonical(xs.to_csr(x))
        assert_equal(xs.to_coo(xs.to_csr(x)).indices, where[:, ::-1])


def test_arguments_cannot_corrupt_an_array(device):
    parts = [xs.asarray(part) for part in ([0, 1, 2], np.int32([1, 0]), [5, 6], [[0, 1], [1, 0]])]
    indptr, columns, values, where = parts
    arrays = xs.csr(indptr, columns, values, (2, 2)), xs.coo(where, values, (2, 2))
    for part in parts:
        part[...] = 99
    for index in (arrays[0].indptr, arrays[0].indices, arrays[1].indices, arrays[1].indices[0, :]):
        with pytest.raises(ValueError, match="read-only"):
            index[...] = 99
    for x in arrays:
        assert_equal(x, [[0, 5], [6, 0]])


def test_with_values_changes_stored_entries_only(device):
    x = xs.coo([[0, 2]], [1, 2], (3,), fill_value=5)
    assert_equal(x.with_values(x.values + 10), [11, 5, 12])
    assert_equal(x.with_values(np.ones((2, 2), "float32")), np.float32([[1, 1], [5, 5], [1, 1]]))
    assert x.with_values(x.values).indices is x.indices
    x.values *= 2
    assert_equal(x, [2, 5, 4])


@pytest.mark.parametrize("layout", [1, "csr"])
def test_copies_are_equal_and_independent(device, layout):
    dense = np.array([[1, 9], [9, 9]])
    x = sparse_from(dense, layout, 9)
    copies = [pickle.loads(pickle.dumps(x)), copy.deepcopy(x), copy.copy(x), xs.astype(x, xs.int64)]
    assert_equal(x.to_device("cpu").to_device(device), dense)
    x.values[...] = 0
    for each in copies:
        assert each.format == x.format
        assert_equal(each, dense)


def pair():
    return xs.coo([[0, 1], [1, 0]], [1, 2], (2, 2))


BAD_CALLS = [
    (
        lambda: xs.coo([[0, 1, 5], [0, -1, 0]], [1, 2, 3], (2, 2)),
        ValueError,
        r"entry 1 .*\(1, -1\)",
    ),
    (lambda: xs.coo([[0, 2]], [1, 2], (2,)), ValueError, r"entry 1 .*\(2,\)"),
    (lambda: xs.coo([[0]], [1], (0,)), ValueError, "entry 0"),
    (lambda: xs.coo([[0.5]], [1], (2,)), TypeError, "integers"),
    (lambda: xs.coo([0, 1], [1, 2], (2,)), ValueError, r"\(sparse_dim, nnz\)"),
    (lambda: xs.coo([[0], [0]], [1], (2,)), ValueError, "at most 1 axes"),
    (lambda: xs.coo([[0]], [1], (2, 3)), ValueError, r"\(1,\).*\(1, 3\)"),
    (lambda: xs.coo([[0]], [1], (-2,)), ValueError, "negative"),
    (lambda: xs.coo([[0]], [1], (2.0,)), TypeError, "2.0"),
    (lambda: xs.coo([[0]] * 5, [1], (2**16,) * 5), ValueError, r"2\*\*63"),
    (lambda: xs.coo([[0]], [1], (2,), fill_value=np.nan), ValueError, "nan .* int64"),
    (lambda: xs.coo([[0]], np.uint8([1]), (2,), fill_value=-1), ValueError, "-1 .* uint8"),
    (lambda: xs.coo([[0]], np.float16([1]), (2,), fill_value=1e9), ValueError, "float16"),
    (lambda: xs.coo([[0]], np.float32([1]), (2,), fill_value=1j), ValueError, "1j"),
    (lambda: xs.coo([[0]], [1], (2,), fill_value="0"), TypeError, "'0'"),
    (lambda: xs.csr([0, 1, 2], [0, -2], [1, 2], (2, 2)), ValueError, "entry 1 has column -2"),
    (lambda: xs.csr([0, 1, 2], [2**32, 0], [1, 2], (2, 2)), ValueError, "column 4294967296"),
    (lambda: xs.csr([0, 2], [0, 1], [1, 2], (2, 2)), ValueError, "needs 3 pointers"),
    (lambda: xs.csr([1, 1, 2], [0, 1], [1, 2], (2, 2)), ValueError, r"indptr\[0\] is 1"),
    (lambda: xs.csr([0, 3, 2], [0, 1], [1, 2], (2, 2)), ValueError, r"indptr\[1\] is 3"),
    (lambda: xs.csr([0, 2, 1, 2], [0, 1], [1, 2], (3, 2)), ValueError, r"indptr\[2\] is 1"),
    (lambda: xs.csr([0, 1, 1], [0, 1], [1, 2], (2, 2)), ValueError, "1 entries, but there are 2"),
    (lambda: xs.csr([0, 1, 1, 2], [0, 1], [1, 2], (2, 1, 2)), ValueError, r"indptr\[2\] is 1"),
    (
        lambda: xs.csr([0, 1, 1, 0, 1, 0], [0, 1], [1, 2], (2, 2, 2)),
        ValueError,
        r"indptr\[5\] is 0",
    ),
    (lambda: xs.csr([0, 1], [0], [1], (2,)), ValueError, r"got \(2,\)"),
    (lambda: xs.to_csr(xs.zeros(3)), ValueError, r"got \(3,\)"),
    (lambda: xs.to_coo(pair(), 3), ValueError, "sparse_dim is 3"),
    (lambda: xs.to_dense(xs.coo([[0], [0]], [1], (10**9,) * 2)), MemoryError, "8,000,000,000,"),
    (lambda: np.asarray(pair()), TypeError, "to_dense"),
    (lambda: pair().with_values([1, 2, 3]), ValueError, r"\(3,\).*\(2, ...\)"),
    (lambda: xs.to_csr(pair()).with_values([[1], [2]]), ValueError, r"\(2, 1\).*\(2,\)"),
    (lambda: xs.sparse_mask(xs.zeros(2), pair()), ValueError, r"\(2,\).*\(2, 2\)"),
    (lambda: xs.sparse_mask(xs.zeros(2), xs.zeros(2)), TypeError, "mask must be sparse"),
]


@pytest.mark.parametrize(("call", "error", "message"), BAD_CALLS)
def test_bad_input_is_named_and_harmless(device, call, error, message):
    with pytest.raises(error, match=message):
        call()
    assert_equal(pair(), [[0, 1], [2, 0]])


CONSTRUCTORS = [
    lambda columns, values, **options: xs.coo([columns], values, (3,), **options),
    lambda columns, values, **options: xs.csr([0, 2], columns, values, (1, 3), **options)[0],
]


@pytest.mark.parametrize("construct", CONSTRUCTORS, ids=["coo", "csr"])
def test_dtype_applies_before_duplicates_are_summed(construct, device):
    assert_equal(construct([1, 1], np.int8([100, 100]), dtype="int32"), np.int32([0, 200, 0]))
    with pytest.raises(OverflowError, match="ask for uint64"):
        construct([0, 1], [2**64 - 3, 5])
    assert_equal(construct([0, 1], [2**64 - 3, 5], dtype="uint64"), np.uint64([2**64 - 3, 5, 0]))
    with pytest.raises(ValueError, match="use a wider dtype"):
        construct([0, 1], [1, 2], fill_value=0.5)
    assert_equal(construct([0, 1], [1, 2], fill_value=0.5, dtype="f4"), np.float32([1, 2, 0.5]))


@pytest.mark.parametrize("count", [0, 1, 9, 3000])
@pytest.mark.parametrize("block", [(), (2,)])
def test_the_inverse_assembles_other_values(count, block, device):
    rng = np.random.default_rng(0)
    keys = rng.integers(0, 400, count)
    for given in (keys, np.unique(keys)):
        first, second = (small_values(rng, (given.size, *block), "float32") for _ in range(2))
        indices = np.divmod(given, 20)
        x, inverse = xs.coo(indices, first, (20, 20, *block), return_inverse=True)
        assert_equal(inverse, np.unique(given, return_inverse=True)[1])
        expected = np.zeros(x.shape, np.float32)
        np.add.at(expected, indices, second)
        assert_equal(x.with_values(xs.scatter_reduce(second, inverse, x.nnz)), expected)
