"""matmul, tensordot, vecdot and masked_matmul with sparse operands."""

import itertools

import numpy as np
import pytest
import scipy.sparse

import xsparse as xs
from xsparse.ops import products
from xsparse.sparse import _sparse_product

from .checks import assert_equal, assert_pruned, coordinates
from .inputs import DTYPES, layouts, small_values, sparse_from, supported, views

MATMUL_SHAPES = [
    ((5, 6), (6, 4)),
    ((5, 6), (6,)),
    ((6,), (6, 4)),
    ((6,), (6,)),
    ((3, 5, 6), (3, 6, 4)),
    ((3, 5, 6), (6, 4)),
    ((5, 6), (3, 6, 4)),
    ((2, 1, 3, 4), (3, 4, 2)),
    ((5, 0), (0, 4)),
    ((0, 5, 6), (6, 0)),
]


def operands(dense, layout, fill=0):
    return xs.asarray(dense) if layout is None else sparse_from(dense, layout, fill)


def check_layouts(name, shapes, **options):
    rng = np.random.default_rng(0)
    for layout in itertools.product(*([None, *layouts(len(s))[::-2], len(s)] for s in shapes)):
        dense = [small_values(rng, shape, "float32", 0.4) for shape in shapes]
        result = getattr(xs, name)(*map(operands, dense, layout), **options)
        assert_equal(result, getattr(np, name)(*dense, **options))
        assert (result.format == "dense") == (None in layout or result.ndim == 0)


@pytest.mark.parametrize("shapes", MATMUL_SHAPES, ids=str)
def test_matmul(device, shapes):
    check_layouts("matmul", shapes)


@pytest.mark.parametrize("shapes", MATMUL_SHAPES, ids=str)
def test_matmul_by_the_path_for_huge_shapes(device, shapes, monkeypatch):
    monkeypatch.setattr(_sparse_product, "affordable", lambda size, x: False)
    check_layouts("matmul", shapes)


@pytest.mark.parametrize("axes", [0, 1, ((0, 2), (2, 0)), ((0, 1, 2), (2, 1, 0))], ids=str)
def test_tensordot(device, axes):
    check_layouts("tensordot", [(2, 3, 4), (4, 3, 2)], axes=axes)


@pytest.mark.parametrize(
    ("shapes", "axis"), [(((4, 5), (4, 5)), -1), (((3, 1, 5), (4, 5)), -1), (((4, 5), (4, 1)), -2)]
)
def test_vecdot(device, shapes, axis):
    check_layouts("vecdot", shapes, axis=axis)


@pytest.mark.every_mode
def test_every_dtype(device):
    rng = np.random.default_rng(1)
    for dtype in supported(DTYPES, device):
        left, right = (small_values(rng, (9, 9), dtype, 0.4) for _ in range(2))
        for layout in [("csr", None), (None, "csr"), ("csr", 2)]:
            a, b = map(operands, (left, right), layout)
            assert_equal(a @ b, left @ right)
            assert_equal(xs.vecdot(a, b), np.vecdot(left, right))
        mask = sparse_from(np.tri(9, dtype=bool), "csr")
        assert_equal(xs.masked_matmul(left, right, mask), np.tril(left @ right))


@pytest.mark.parametrize("fills", [(0, 0), (2, 0), (0, -1), (np.nan, 0), (1, np.inf)], ids=str)
def test_absent_entries_meet_nan_and_infinity(device, fills):
    rng = np.random.default_rng(2)
    for layout, density in itertools.product([("csr", None), (None, 3), (3, "csr")], [0.3, 0.95]):
        dense = [small_values(rng, (2, 7, 7), "float32", density, fill) for fill in fills]
        for each, special in itertools.product(dense, [np.nan, np.inf, -np.inf]):
            each.flat[rng.integers(each.size)] = special
        with np.errstate(all="ignore"):
            expected = np.sum(dense[0][..., None] * dense[1][:, None], axis=2)
        assert_equal(xs.matmul(*map(operands, dense, layout, fills)), expected)


@pytest.mark.every_mode
@pytest.mark.parametrize("columns", [1, 3, 16, 70])
def test_skewed_rows_against_scipy(device, columns, monkeypatch):
    monkeypatch.setattr(products, "_SLAB", 2**14)
    rng = np.random.default_rng(3)
    where = rng.zipf(1.3, 9000) % 1025, rng.integers(0, 1025, 9000)
    for dtype in supported(["float32", "float64"], device):
        matrix = scipy.sparse.csr_array((small_values(rng, 9000, dtype), where), (1025, 1025))
        x = xs.csr(matrix.indptr, matrix.indices, matrix.data, matrix.shape)
        dense = small_values(rng, (1025, columns), dtype)
        for factor in itertools.islice(views(dense), 0, None, 4):
            assert_equal(x @ factor, matrix @ dense)
            assert_equal(factor.T @ x, dense.T @ matrix)
        masked = xs.masked_matmul(dense, dense.T, x)
        assert_equal(masked.values, (dense @ dense.T)[tuple(coordinates(x))])
        product = x[:, : 14 * columns] @ x[: 14 * columns, :]
        assert_pruned(product)
        assert_equal(product, (matrix[:, : 14 * columns] @ matrix[: 14 * columns, :]).toarray())


@pytest.mark.parametrize("shapes", [s for s in MATMUL_SHAPES if min(map(len, s)) > 1], ids=str)
def test_masked_matmul(device, shapes):
    rng = np.random.default_rng(4)
    left, right = (small_values(rng, shape, "float32") for shape in shapes)
    product = left @ right
    for layout in layouts(product.ndim):
        mask = sparse_from(rng.random(product.shape) < 0.3, layout)
        result = xs.masked_matmul(xs.asarray(left), xs.asarray(right), mask)
        np.testing.assert_array_equal(coordinates(result), coordinates(mask))
        assert_equal(result, product * xs.to_numpy(mask.with_values(xs.ones_like(mask.values))))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: x @ xs.ones(4), ValueError, r"\(3, 3\) and \(4,\)"),
        (lambda x: xs.masked_matmul(xs.ones((3, 2)), xs.ones((2, 4)), x), ValueError, r"\(2, 4\)"),
        (lambda x: xs.masked_matmul(x, x, x), TypeError, "to_dense"),
        (lambda x: xs.masked_matmul(*[xs.ones((3, 3))] * 3), TypeError, "mask must be sparse"),
    ],
)
def test_bad_input_is_named(device, call, error, message):
    with pytest.raises(error, match=message):
        call(xs.eye(3, format="csr"))


def test_a_large_stored_term_does_not_swallow_the_absent_ones(device):
    x, vector = xs.coo([[0], [0]], np.float32([0]), (1, 3), fill_value=1), np.float32([1e8, 1, 2])
    assert_equal(x @ xs.asarray(vector), np.float32([3]))
    assert_equal(xs.asarray(vector) @ x.mT, np.float32([3]))
