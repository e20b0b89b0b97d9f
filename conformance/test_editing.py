"""Assignment to sparse arrays, and the methods that have NumPy's and SciPy's names."""

import numpy as np
import pytest
import scipy.sparse

import xsparse as xs

from .checks import assert_equal
from .devices import varying_on_cpu
from .inputs import small_values, sparse_from

SHAPE = (4, 5, 3)
MASK = np.random.default_rng(1).random(SHAPE) < 0.4
KEYS = [
    np.s_[1, -2, 0],
    np.s_[...],
    np.s_[::-2, None, 1:4],
    np.s_[2:2],
    np.s_[[3, 0, -1, 3]],
    np.s_[:, [1, 1, 4], ::-1],
    np.s_[[0, 2], :, [[1], [-2], [0]]],
    np.s_[1, :, [2, 0]],
    np.ix_([3, 0, 3], [4, 4, 1, 0], [2, 1]),
    np.s_[[[0], [2]], [1, 4, 1], [[2], [0]]],
    np.s_[:, [4, 0], ..., 1],
    np.s_[None, :, 2, [0, 1]],
    np.s_[:, MASK[0]],
    np.s_[MASK[:, 0, 0], 1:, [1]],
    np.s_[1:, True],
    np.s_[False],
    MASK,
]


@pytest.fixture
def draw():
    rng = np.random.default_rng(0)
    return lambda *shape, fill=0: small_values(rng, shape, "float32", density=0.5, fill=fill)


@varying_on_cpu("storage", ("csr", 0), (3, 0), (1, 0), (2, np.nan))
@pytest.mark.parametrize("key", KEYS, ids=range(len(KEYS)))
def test_assignment(key, storage, draw, device):
    layout, fill = storage
    before = draw(*SHAPE, fill=fill)
    shape = before[key].shape
    whole, line = draw(*shape), draw(*shape[-1:])
    pairs = [(7, 7), (fill, fill), (whole, whole), (line, xs.asarray(line))]
    pairs += [(whole, sparse_from(whole, whole.ndim, each)) for each in (0, 1) if whole.ndim]
    for theirs, ours in pairs:
        x, expected = sparse_from(before, layout, fill), before.copy()
        x[key], expected[key] = ours, theirs
        assert_equal(x, expected)
        assert (x.format if layout == "csr" else x.sparse_dim) == layout
        np.testing.assert_equal(x.fill_value, np.float32(fill))


@varying_on_cpu("layout", 3, "csr", 2)
@pytest.mark.parametrize("select", [lambda x: x > 0, lambda x: x < 1, lambda x: x[..., 0] < 1])
def test_assignment_by_a_sparse_mask(select, layout, draw, device):
    expected = draw(*SHAPE)
    x = sparse_from(expected, layout)
    for each in (x, expected):
        each[select(each)] *= 2
        each[select(each)] -= 1
    assert_equal(x, expected)


@pytest.mark.parametrize("layout", [2, "csr"])
def test_an_edit_changes_no_other_array(layout, draw, device):
    before = draw(4, 4) + np.eye(4, dtype="float32") * 9
    edits = [lambda a: a.setdiag(5), lambda a: a.__setitem__((1, 1), 2)]
    edits += [lambda a: a.__setitem__(0, 0), lambda a: setattr(a, "data", a.data + 1)]
    for edit in edits:
        x = sparse_from(before, layout)
        alike = [x.with_values(x.values), x[...], x.T.T, x.tocoo() if layout != 2 else x.tocsr()]
        transposed, edited = x.T, x.T
        edit(edited)
        assert_equal(x, before)
        edit(x)
        assert_equal(transposed, before.T)
        assert_equal(x.T, xs.to_numpy(x).T)
        assert_equal(edited @ xs.ones(4, dtype=x.dtype), xs.to_numpy(edited).sum(1))
        for other in alike:
            assert_equal(other, before)


def test_the_value_may_be_the_array_itself(draw, device):
    expected = draw(4, 4)
    x = sparse_from(expected, "csr")
    x[::-1] = x
    assert_equal(x, expected[::-1])


def test_assignment_costs_the_entries_and_stores_no_fill_value(device):
    n = 10**9
    x = xs.coo([[0, 5, 5, 7], [1, 2, n - 1, 7]], [1, 2, 3, 9], (n, n))
    x[[0, 3], :] = 0
    x[:, 100:] = xs.broadcast_to(xs.asarray(0), (n, n - 100))
    x[-1] = x[5]
    x[x < 5] *= 2
    assert x.indices.tolist() == [[5, 7, n - 1], [2, 7, 2]]
    assert x.values.tolist() == [4, 9, 4]
    x[x < 5] = 0
    assert x.nnz == 1


@pytest.mark.parametrize("convert", [xs.to_csr, xs.to_coo])
def test_an_outer_index_costs_the_entries(convert, device):
    n, rng = 400_000, np.random.default_rng(0)
    i = rng.permutation(n)[: n // 2]
    a = convert(xs.eye(n, dtype=xs.float32, format="coo"))
    a[np.ix_(i, i)] = xs.eye(i.size, k=1, dtype=xs.float32, format="csr")
    a[i[:, None], i] *= 2
    rest = np.setdiff1d(np.arange(n), i)
    where = np.concat([rest, i[:-1]]), np.concat([rest, i[1:]])
    expected = scipy.sparse.csr_array((np.repeat([1, 2], [rest.size, i.size - 1]), where), (n, n))
    assert (a.nnz, (xs.to_scipy(a) != expected).nnz) == (expected.nnz, 0)
    a[np.ix_(i, i)] = 0
    assert a.nnz == rest.size


@pytest.mark.parametrize("layout", ["csr", 2, 1])
def test_stored_entries_are_overwritten_where_they_are(layout, device):
    expected = np.float32([[1, 2, 0], [0, 3, 0], [4, 0, 5]])
    a = sparse_from(expected, layout)
    pattern, memory = a._pattern, a._storage._base
    for x in (a, expected):
        x[1, 1] = 6
        x[2, 0] += 1
        x[[0, 2], [1, 2]] = [7, 8]
        x[np.ix_([0, 2], [0, 1])] *= 2
    a.setdiag(9)
    np.fill_diagonal(expected, 9)
    assert a._pattern is pattern
    assert a._storage._base is memory
    assert_equal(a, expected)


def test_a_long_diagonal_is_cleared_at_the_cost_of_the_entries(device):
    a = xs.coo([[0, 5, 5], [1, 2, 5]], [1, 2, 3], (10**9, 10**9))
    a.setdiag(0)
    assert a.values.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("key", "value", "error"),
    [
        ((0, 3), 1, IndexError),
        (([0, 1], [0, 1, 2]), 1, IndexError),
        (0, [1, 2], ValueError),
        (0, 1j, TypeError),
        (0, 300, OverflowError),
    ],
)
def test_a_failed_assignment_changes_nothing(key, value, error, device):
    x = xs.eye(3, dtype=xs.int8, format="csr")
    with pytest.raises(error):
        x[key] = value
    assert_equal(x, np.eye(3, dtype="int8"))


NUMPY_METHODS = [
    lambda x: x.sum(1),
    lambda x: x.prod((0, 2), keepdims=True),
    lambda x: x.mean(0, np.float32),
    lambda x: x.var(1, ddof=1),
    lambda x: x.std(),
    lambda x: x.max(-1),
    lambda x: x.min(),
    lambda x: x.all(2),
    lambda x: x.any(),
    lambda x: x.argmax(1),
    lambda x: x.argmin(),
    lambda x: x.astype("int16").reshape(2, -1).flatten(),
    lambda x: x.transpose().transpose(1, 0, 2).transpose((2, 0, 1)).swapaxes(0, -1),
    lambda x: x.reshape(10, -1, order="F").T.ravel("F"),
    lambda x: x.take([[2, 0]], -1).repeat(2, 1).take([5, 1, 30]),
    lambda x: x.diagonal(1),
    lambda x: x.diagonal(-1, 2, 0),
    lambda x: x.trace(1),
    lambda x: x.dot(x[0].T).dot(np.float32(2)),
    lambda x: x[0].T.dot(x),
    lambda x: x.nonzero()[1],
    lambda x: (x * 1j).conj(),
    lambda x: (x / 3).clip(-0.5, 0.9).round(1),
]


@pytest.mark.extra
@pytest.mark.parametrize("layout", ["dense", "csr", 2])
@pytest.mark.parametrize("call", NUMPY_METHODS, ids=range(len(NUMPY_METHODS)))
def test_numpy_methods(call, layout, draw, device):
    host = draw(*SHAPE)
    x = xs.asarray(host) if layout == "dense" else sparse_from(host, layout)
    assert_equal(call(x), call(host), rtol=1e-5)


def test_running_totals_and_lists(draw, device):
    host = draw(3, 4)
    x = xs.asarray(host)
    assert_equal(x.cumsum(), host.cumsum())
    assert_equal(x.cumprod(1), host.cumprod(1))
    assert x.tolist() == xs.to_csr(x).to_numpy().tolist() == host.tolist()


def test_sorting_and_filling_in_place(draw, device):
    host = draw(3, 4)
    x = xs.asarray(host.copy())
    assert_equal(x.argsort(None), host.argsort(None, kind="stable"))
    for each in (x, host):
        each[1:].sort(0)
        each[:, 0].fill(7)
    assert_equal(x, host)
    assert (x.itemsize, round(x[0, 0] / 2)) == (4, 4)


def test_resize_keeps_the_layout_and_the_fill_value(draw, device):
    host = draw(*SHAPE, fill=2)
    expected = np.pad(host[:3], [(0, 0), (0, 2), (0, 1)], constant_values=2)
    for layout in ("csr", 1, 3):
        before = sparse_from(host, layout, 2)
        x = before[...]
        x.resize(expected.shape)
        assert_equal(x, expected)
        assert (x.format if layout == "csr" else x.sparse_dim, x.fill_value) == (layout, 2)
        x.data.fill(0)
        assert_equal(before, host)
    with pytest.raises(ValueError, match="an extent for each axis"):
        x.resize(4)


@pytest.mark.parametrize("name", ["tocsc", "tolil", "getrow", "A", "indptr"])
def test_a_name_that_is_scipys_alone_gets_advice(name, device):
    with pytest.raises(AttributeError, match=f"a coo array has no attribute '{name}': "):
        getattr(xs.eye(2, format="coo"), name)


def _edited(change):
    def call(a):
        change(a)
        return a

    return call


def _thresholded(a):
    a.data[a.data < 2] = 0
    a.eliminate_zeros()
    return a.data


SCIPY_METHODS = [
    lambda a: a.toarray(),
    lambda a: a.tocoo().row * 10 + a.tocoo().col,
    lambda a: a.tocsr(copy=True).data,
    lambda a: a.multiply(a[[0]].todense()),
    lambda a: a.maximum(a[::-1]).minimum(2),
    lambda a: a.power(2),
    lambda a: a.transpose(axes=(1, 0)).dot(a),
    lambda a: a.diagonal(k=1),
    lambda a: a.max(axis=1).toarray(),
    lambda a: a.count_nonzero(axis=0),
    lambda a: a.asformat("coo").asformat(None).asformat("dense"),
    lambda a: a.transpose(copy=True).nanmax(axis=0).toarray(),
    lambda a: round(a / 3, 1),
    _thresholded,
    _edited(lambda a: a.resize(7, 4)),
    _edited(lambda a: setattr(a, "data", a.data * 3)),
    _edited(lambda a: a.setdiag(0)),
    _edited(lambda a: a.setdiag([7, 8], k=1)),
    _edited(lambda a: a.setdiag(np.arange(9), -2)),
]


@pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
@pytest.mark.extra
@pytest.mark.parametrize("layout", ["csr", 2])
@pytest.mark.parametrize("call", SCIPY_METHODS, ids=range(len(SCIPY_METHODS)))
def test_scipy_methods(call, layout, draw, device):
    host = draw(5, 6)
    expected = call(scipy.sparse.csr_array(host))
    result = call(sparse_from(host, layout))
    assert (result.format != "dense") == scipy.sparse.issparse(expected)
    expected = expected.toarray() if scipy.sparse.issparse(expected) else expected
    assert_equal(result, expected.astype(np.int64 if expected.dtype.kind == "i" else np.float32))


ELEMENTWISE = """
    sqrt log1p expm1 sign ceil floor rint trunc sin tan arcsin arctan sinh tanh arcsinh arctanh
""".split()  # noqa: SIM905


@pytest.mark.extra
@pytest.mark.parametrize("name", ELEMENTWISE)
def test_elementwise_methods(name, draw, device):
    host = abs(draw(3, 4)) / 7
    assert_equal(getattr(sparse_from(host, "csr"), name)(), getattr(np, name)(host), rtol=1e-5)


def test_getnnz_counts_stored_zeros(device):
    x = xs.coo([[0, 0, 2], [0, 1, 1]], [0, 5, 7], (3, 2), fill_value=1)
    assert (x.getnnz(), x.getnnz(0).tolist(), x.getnnz(axis=1).tolist()) == (3, [1, 2], [2, 0, 1])


REDUCTIONS = """
    sum prod mean var std max min all any count_nonzero argmax argmin
    nansum nanprod nanmean nanvar nanstd nanmax nanmin nanargmax nanargmin
""".split()  # noqa: SIM905


@varying_on_cpu("name", *REDUCTIONS)
def test_sparse_fixes_the_kind_of_a_reduction(name, draw, device):
    host, reduce = draw(4, 5, fill=2), getattr(xs, name)
    for x in (xs.asarray(host), sparse_from(host, "csr", 2), sparse_from(host, 1, 2)):
        for sparse, axis in [(True, 0), (True, None), (False, 1)]:
            result = reduce(x, axis=axis, sparse=sparse)
            assert result.format == ("coo" if sparse else "dense")
            assert_equal(result, getattr(np, name)(host, axis=axis), rtol=1e-5)
    short, long = (xs.full_like(xs.zeros((3, n), format="coo"), 2, dtype="f4") for n in (2, 10**5))
    fills = [reduce(x, axis=0, sparse=True).fill_value for x in (short, long)]
    assert fills == [getattr(np, name)([2, 2, 2])] * 2
    assert reduce(long, axis=0, sparse=False).format == "dense"
