"""matmul, tensordot, vecdot and masked_matmul with sparse operands."""

import itertools

import numpy as np
import pytest
import scipy.sparse

import xsparse as xs
from xsparse.ops import products
from xsparse.sparse import _spgemm

from .absent import as_numbers, as_objects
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
    monkeypatch.setattr(_spgemm, "affordable", lambda size, x: False)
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


@pytest.mark.parametrize("fills", [(0, 0), (2, 0), (0, -1), (np.nan, 0), (0, np.inf)], ids=str)
@pytest.mark.parametrize("shapes", [s for s in MATMUL_SHAPES if 0 not in s[0]], ids=str)
def test_absent_zeros_are_no_terms_and_other_fill_values_are(device, shapes, fills):
    rng = np.random.default_rng(2)
    choices = list(itertools.product(*([None, *layouts(len(shape))] for shape in shapes)))
    for layout in (choices[at] for at in rng.choice(range(1, len(choices)), 5, replace=False)):
        dense = [small_values(rng, s, "f", 0.5, f) for s, f in zip(shapes, fills, strict=True)]
        for each, special in itertools.product(dense, [np.nan, np.inf, -np.inf]):
            each.flat[rng.integers(each.size)] = special
        given = list(map(operands, dense, layout, fills))
        with np.errstate(all="ignore"):
            expected = as_numbers(np.matmul(*map(as_objects, dense, given)), np.float32)
        assert_equal(xs.matmul(*given), expected)


@pytest.mark.every_mode
@pytest.mark.parametrize("sparse", [xs.to_csr, xs.to_coo])
def test_nan_and_infinity_as_in_scipy(device, sparse):
    rng = np.random.default_rng(5)
    a, b = (scipy.sparse.random(40, 40, 0.05, "csr", "f", rng) for _ in "ab")
    dense = small_values(rng, (40, 5), "float32")
    for values in (a.data, b.data, dense.reshape(-1)):
        values[:] = np.ceil(3 * values)
        values[::9], values[1::17], values[2::19] = 0, np.inf, np.nan
    x, y, d = sparse(xs.asarray(a)), sparse(xs.asarray(b)), xs.asarray(dense)
    for product in [
        lambda a, b, d: a @ d,
        lambda a, b, d: a @ d[:, 1],
        lambda a, b, d: a.T @ d,
        lambda a, b, d: d.T @ a,
        lambda a, b, d: d[:, 1] @ a,
        lambda a, b, d: a.dot(d),
        lambda a, b, d: a.dot(np.inf).toarray(),
        lambda a, b, d: (a @ b).toarray(),
        lambda a, b, d: (a.T @ b).toarray(),
    ]:
        with np.errstate(invalid="ignore"):
            assert_equal(product(x, y, d), product(a, b, dense))
    assert_equal(xs.linalg.matrix_power(x, 2), (a @ a).toarray())
    assert_equal(xs.tensordot(x, d, axes=([0], [0])), a.T @ dense)
    assert_equal(xs.vecdot(x, d[:, 1]), a @ dense[:, 1])


def test_an_outer_product_skips_absent_zeros(device):
    x, y = xs.coo([[1]], np.float32([2]), (3,)), xs.asarray(np.float32([np.inf, 0, 3]))
    expected = np.float32([[0, 0, 0], [np.inf, 0, 6], [0, 0, 0]])
    assert_equal(xs.linalg.outer(x, y), expected)
    assert_equal(xs.linalg.outer(y, x), expected.T)
    assert xs.linalg.outer(x, y).values.shape == (2,)


def test_rows_are_normalised_beside_an_empty_one(device):
    a = xs.to_csr(xs.asarray(np.float32([[1, 1], [0, 0]])))
    normalised = xs.diags(1 / a.sum(axis=1)) @ a
    assert_equal(normalised, np.float32([[0.5, 0.5], [0, 0]]))
    assert normalised.nnz == 2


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
