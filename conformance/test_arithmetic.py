"""Sparse add, subtract, multiply and divide equal the dense operation."""

import itertools
import operator

import numpy as np
import pytest
import scipy.sparse

import xsparse as xs

from .checks import assert_equal, assert_pruned, coordinates
from .inputs import FLOATS, INTEGERS, layouts, small_values, sparse_from, supported, views

pytestmark = pytest.mark.every_mode

OPERATORS = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
}
each_operation = pytest.mark.parametrize("name", OPERATORS)


def check(name, left, right, result, nnz=None):
    """Compare with NumPy on the dense operands. Only division rounds, and then in the last bits."""
    with np.errstate(all="ignore"):
        expected = np.asarray(getattr(np, name)(left, right))
    if not result.device.has_float64:
        narrow = {"float64": "float32", "complex128": "complex64"}
        expected = expected.astype(narrow.get(expected.dtype.name, expected.dtype))
    assert_equal(result, expected, rtol=4 * np.finfo(expected.dtype).eps if name == "divide" else 0)
    if nnz is not None:
        assert result.nnz == nnz
    elif result.format != "dense":
        assert_pruned(result)


def with_specials(rng, shape, density, fill=0):
    dense = small_values(rng, shape, "float32", density, fill)
    for special in (np.nan, np.inf, -np.inf):
        dense[rng.random(shape) < 0.02] = special
    return dense


@each_operation
def test_every_numeric_dtype(device, name):
    rng = np.random.default_rng(0)
    dtypes = [(dtype, dtype) for dtype in supported([*INTEGERS, *FLOATS], device)]
    for pair in [*dtypes, ("int8", "uint8"), ("int16", "float32"), ("float32", "complex64")]:
        left, right = (small_values(rng, (20, 30), dtype, 0.4) for dtype in pair)
        for layout in (2, "csr"):
            result = getattr(xs, name)(sparse_from(left, layout), sparse_from(right, layout))
            check(name, left, right, result)


@each_operation
@pytest.mark.parametrize("shape", [(), (50,), (0, 4), (9, 11), (3, 5, 7), (3, 4, 2, 2)], ids=str)
def test_any_two_layouts_and_fill_values(device, name, shape):
    rng = np.random.default_rng(1)
    fills = itertools.cycle([(0, 0), (0, 0), (2, 0), (0, np.nan), (np.inf, -1), (1, 1), (0, 0)])
    for layout, fill in zip(itertools.product(layouts(len(shape)), repeat=2), fills, strict=False):
        dense = [with_specials(rng, shape, 0.3, each) for each in fill]
        left, right = map(sparse_from, dense, layout, fill)
        result = OPERATORS[name](left, right)
        assert getattr(result, "sparse_dim", result.format) == layout[0]
        check(name, *dense, result)
        assert_equal(left, dense[0])
        assert_equal(right, dense[1])


@pytest.mark.parametrize("name", ["add", "subtract", "multiply"])
def test_skewed_rows_give_scipys_structure(device, name):
    rng = np.random.default_rng(2)
    sides = []
    for _ in range(2):
        where = (rng.zipf(1.3, 30_000) % 3000, rng.integers(0, 9000, 30_000))
        sides.append(
            scipy.sparse.csr_array((small_values(rng, 30_000, "float32"), where), (3000, 9000))
        )
    expected = OPERATORS[name](*sides)
    result = OPERATORS[name](*(xs.csr(m.indptr, m.indices, m.data, m.shape) for m in sides))
    assert_equal(result.indptr, expected.indptr.astype(np.int64))
    assert_equal(result.indices, expected.indices.astype(np.int32))
    assert_equal(result.values, expected.data)


@each_operation
@pytest.mark.parametrize("layout", [2, 1, "csr"])
def test_shared_coordinates(device, name, layout):
    rng = np.random.default_rng(3)
    dense = small_values(rng, (30, 4), "float32", 0.3)
    left = sparse_from(dense, layout)
    for values in (small_values(rng, left.values.shape, "float32"), left.values, -left.values):
        right = left.with_values(values)
        check(name, dense, xs.to_numpy(right), OPERATORS[name](left, right))


def test_shared_coordinates_skip_the_merge(device):
    x = xs.coo([[1, 4]], np.float32([[1, 2], [0, 3]]), (9, 2))
    with xs.profile() as calls:
        total = x + x.with_values(x.values)
    assert total.indices is x.indices
    assert not any("merge" in step for call in calls for step in call.steps)


@each_operation
@pytest.mark.parametrize("layout", [2, 1, "csr"])
def test_sparse_with_dense(device, name, layout):
    rng = np.random.default_rng(4)
    for fill, shape in itertools.product((0, 2), [(12, 9), (9,), (12, 1), (2, 12, 9)]):
        left, right = with_specials(rng, (12, 9), 0.3, fill), with_specials(rng, shape, 1)
        x = sparse_from(left, layout, fill)
        for y in views(right):
            forward, backward = OPERATORS[name](x, y), OPERATORS[name](y, x)
            check(name, left, right, forward)
            check(name, right, left, backward)
            assert (forward.format == x.format) == (name in ("multiply", "divide") and fill == 0)
            assert (backward.format == x.format) == (name == "multiply" and fill == 0)


@each_operation
@pytest.mark.parametrize("layout", [2, 1, "csr"])
def test_a_scalar_moves_the_fill_value(device, name, layout):
    dense = with_specials(np.random.default_rng(5), (12, 9), 0.3)
    x = sparse_from(dense, layout)
    for number, scalar in [(2, 2), (0.0, 0.0), (np.inf, np.inf), (3, xs.asarray(np.float32(3)))]:
        assert OPERATORS[name](x, scalar).format == x.format
        kept = {"multiply": (x.nnz, x.nnz), "divide": (x.nnz, None)}.get(name, (None, None))
        check(name, dense, number, OPERATORS[name](x, scalar), kept[0])
        check(name, number, dense, OPERATORS[name](scalar, x), kept[1])


@each_operation
@pytest.mark.parametrize(
    "shapes",
    [((6, 7), (7,)), ((6, 1), (1, 7)), ((3, 1, 4), (5, 4)), ((), (6, 7)), ((0, 4), (1, 4))],
    ids=str,
)
def test_sparse_operands_broadcast(device, name, shapes):
    rng = np.random.default_rng(6)
    for layout in itertools.product(*(layouts(len(shape)) for shape in shapes)):
        dense = [with_specials(rng, shape, 0.4) for shape in shapes]
        check(name, *dense, OPERATORS[name](*map(sparse_from, dense, layout)))


def test_cost_follows_the_entries(device):
    shape, last = (10**9, 10**9), 10**9 - 1
    left = xs.coo([[0, last], [5, last]], np.float32([1, 2]), shape)
    right = xs.coo([[7, last], [7, last]], np.float32([3, 4]), shape)
    assert coordinates(left + right).tolist() == [[0, 7, last], [5, 7, last]]
    assert_equal((left + right).values, np.float32([1, 3, 6]))
    assert_equal((left / right).values, np.float32([np.inf, 0, 0.5]))
    assert_equal((left * xs.coo([[last]], np.float32([5]), shape[1:])).values, np.float32([10]))
    assert_equal(
        (left * xs.broadcast_to(xs.asarray(np.float32(3)), shape)).values, np.float32([3, 6])
    )


def test_a_broadcast_view_adds_at_every_place(device):
    twos = xs.coo([[0, 2]], [2, 2], (4,))
    assert_equal(twos + xs.broadcast_to(xs.asarray(5), (4,)), [7, 5, 7, 5])


def test_division_by_absent_entries(device):
    result = sparse_from(np.float32([0, 6, 0, 2]), 1) / sparse_from(np.float32([4, 3, 0, 0]), 1)
    assert_equal(result, np.float32([0, 2, np.nan, np.inf]))
    assert result.nnz == 3


def test_nan_times_an_absent_entry(device):
    result = sparse_from(np.float32([np.nan, 2]), 1) * sparse_from(np.float32([0, 3]), 1)
    assert_equal(result, np.float32([np.nan, 6]))


def test_shapes_that_do_not_broadcast(device):
    with pytest.raises(ValueError, match=r"\(3,\).*\(4,\)"):
        xs.coo([[0]], [1], (3,)) + xs.coo([[0]], [1], (4,))


@pytest.mark.parametrize("dtypes", [("int32", "float32"), ("int64", "uint64")])
def test_mixed_dtypes_promote_as_the_operands_device_does(device, dtypes):
    a, b = (xs.asarray(np.array([0, 1, 2], dtype)) for dtype in dtypes)
    with xs.default_device("cpu"):
        total = xs.to_coo(a) + xs.to_coo(b)
    assert total.dtype == (xs.float64 if device.has_float64 else xs.float32)
    assert xs.to_numpy(total).tolist() == [0, 2, 4]


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16"])
def test_isin_among_one_more_narrow_integer_than_a_power_of_two(device, dtype):
    elements, members = np.arange(9).astype(dtype), (np.arange(2049) % 3 * 2).astype(dtype)
    assert_equal(xs.isin(xs.asarray(elements), xs.asarray(members)), np.isin(elements, members))
