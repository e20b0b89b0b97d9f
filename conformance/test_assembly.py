"""Matrices from diagonals, blocks and Kronecker products, against SciPy's and NumPy's."""

from itertools import cycle

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse

import xsparse as xs

from .checks import assert_equal, assert_pruned
from .devices import varying_on_cpu
from .inputs import small_values, sparse_from


@pytest.fixture
def draw():
    rng = np.random.default_rng(0)
    return lambda *shape, dtype="float32": small_values(rng, shape, dtype, density=0.5)


def stored(dense, layout, fill=0):
    return xs.asarray(dense) if layout == "dense" else sparse_from(dense, layout, fill)


DIAGONALS = [
    ([1, 0, 3], {}),
    ([1, 2, 3], {"offsets": -2}),
    ([[1, 2, 3], [4, 5], [6]], {"offsets": [0, -1, 2]}),
    ([1, -2, 1], {"offsets": (-1, 0, 1), "shape": (4, 6)}),
    ([[7], [1, 2, 3, 4, 5]], {"offsets": np.array([1, -3]), "shape": (5, 3)}),
    (np.arange(8).reshape(2, 4), {"offsets": [0, 1]}),
    ([5], {"offsets": [3], "shape": (3, 3)}),
    ([], {}),
]


@varying_on_cpu("format", None, "coo", "dense")
@pytest.mark.parametrize(("diagonals", "options"), DIAGONALS)
def test_diags(diagonals, options, format, device):
    result = xs.diags(diagonals, **options, format=format, dtype="float32")
    assert result.format == (format or "csr")
    assert_equal(result, scipy.sparse.diags_array(diagonals, **options, dtype="f4").toarray())
    if format != "dense":
        assert_pruned(result)


def test_diags_takes_scipys_arguments_by_position(device):
    result = xs.diags([1, 2], [0, 1], (2, 3), "coo", "int8")
    assert result.format == "coo"
    assert_equal(result, np.int8([[1, 2, 0], [0, 1, 2]]))


def test_diags_follows_its_arrays_and_copies_them(device):
    line = xs.asarray([1, 2], dtype=xs.int8)
    with xs.default_device("cpu"):
        one, two = xs.diags(line), xs.diags([3, line], offsets=[0, 1], shape=(3, 3))
    line[0] = 9
    assert_equal(one, np.diag(np.int8([1, 2])))
    assert_equal(two, np.diag([1, 2], 1) + np.diag([3, 3, 3]))


@varying_on_cpu("left", "csr", "dense", 2, 1)
@pytest.mark.parametrize("right", ["dense", "csr", 2])
def test_kron(left, right, draw, device):
    a, b = draw(3, 4), draw(5, 2, dtype="int8")
    result = xs.kron(stored(a, left), stored(b, right))
    assert result.format == ("dense" if left == right == "dense" else "csr")
    assert_equal(result, np.kron(a, b))


@pytest.mark.parametrize(
    "shapes", [((3,), (2, 2)), ((2, 1, 3), (2, 2)), ((), (2, 3)), ((0, 2), (2, 2)), ((1, 1), (4,))]
)
def test_kron_of_any_rank(shapes, draw, device):
    a, b = (draw(*shape) for shape in shapes)
    assert_equal(xs.kron(xs.asarray(a), sparse_from(b, b.ndim), "coo"), np.kron(a, b))
    assert_equal(xs.kron(a, b), np.kron(a, b))


def test_kron_skips_absent_zeros_but_not_other_fill_values(draw, device):
    a, b = draw(3, 4), draw(2, 3)
    a[0, 1], b[1, 1] = np.nan, np.inf
    with np.errstate(invalid="ignore"):
        skipping = scipy.sparse.kron(scipy.sparse.coo_array(a), b, "coo").toarray()
        assert_equal(xs.kron(sparse_from(a, "csr"), b), skipping)
        assert_equal(xs.kron(sparse_from(a, "csr"), sparse_from(b, 2, 2)), np.kron(a, b))


@pytest.mark.parametrize("format", [None, "coo", "dense"])
def test_blocks(format, draw, device):
    a, b, c = draw(3, 4), draw(3, 2, dtype="int8"), draw(5, 2)
    ours = stored(a, "csr"), stored(b, "dense"), stored(c, 1, fill=1)
    table = xs.block([[ours[0], None, ours[1]], [None, None, ours[2]]], format=format)
    diagonal = xs.block_diag(iter(ours), format)
    assert table.format == diagonal.format == (format or "csr")
    theirs = [scipy.sparse.coo_array(each) for each in (a, b, c)]
    expected = scipy.sparse.block_array([[theirs[0], None, theirs[1]], [None, None, theirs[2]]])
    assert_equal(table, expected.toarray())
    assert_equal(diagonal, scipy.sparse.block_diag(theirs).toarray())


def many_pieces(shapes, layouts, dtypes=("float32",)):
    """Return small arrays on the host, and the same in each of `layouts` and `dtypes` in turn."""
    rng = np.random.default_rng(0)
    hosts = [small_values(rng, shape, dtype, 0.6) for shape, dtype in zip(shapes, cycle(dtypes))]
    return hosts, [stored(host, layout) for host, layout in zip(hosts, cycle(layouts))]


MIXTURES = [["csr"], [2], ["dense"], [2, "dense", "csr", 1]]


@pytest.mark.every_mode
@pytest.mark.parametrize("layouts", MIXTURES, ids=str)
def test_many_small_blocks(layouts, device):
    shapes = np.random.default_rng(1).integers(0, 5, (70, 2))
    hosts, ours = many_pieces(shapes, layouts, ["float32", "int8", "float32"])
    ours[3], ours[5], ours[8] = (
        hosts[3],
        sparse_from(hosts[5], 2, 1),
        scipy.sparse.csr_array(hosts[8]),
    )
    for format in ("csr", "coo", "dense"):
        assert_equal(xs.block_diag(ours, format), scipy.linalg.block_diag(*hosts))
    hosts, ours = many_pieces([(i % 3, j % 4) for i in range(6) for j in range(7)], layouts)
    table, expected = ([each[at : at + 7] for at in range(0, 42, 7)] for each in (ours, hosts))
    assert_equal(xs.block(table), np.block(expected))


@pytest.mark.every_mode
@pytest.mark.parametrize("axis", [0, 1, 2])
@pytest.mark.parametrize("layouts", [["csr"], [3], ["dense"], [2], [3, "dense", "csr", 1]], ids=str)
def test_joining_many_small_arrays(layouts, axis, device):
    hosts, ours = many_pieces([np.insert([2, 3], axis, n % 4) for n in range(40)], layouts)
    assert_equal(xs.concat(ours, axis=axis), np.concat(hosts, axis=axis))
    hosts, ours = many_pieces([(2, 3, 2)] * 40, layouts)
    for new in (axis, 3):
        assert_equal(xs.stack(ours, axis=new), np.stack(hosts, axis=new))


@pytest.mark.parametrize("layout", ["csr", 2, "dense", "host"])
def test_a_block_takes_no_launch_of_its_own(layout, device):
    block = np.float32([[1, 0, 2], [0, 3, 0], [4, 0, 5]])
    block = block if layout == "host" else stored(block, layout)
    joins = [xs.block_diag, lambda blocks: xs.block([blocks, blocks])]
    if layout != "host":
        joins += [xs.concat, xs.stack, lambda blocks: xs.concat(blocks, axis=1)]
    for join in joins:
        with xs.profile() as records:
            join([block] * 1000)
        assert sum(len(record.steps) for record in records) < 100


def test_a_full_table_keeps_the_kind_and_the_fill_value(draw, device):
    a = draw(3, 4)
    dense, filled = xs.block([[a, a], [a[0], a[1]]]), xs.block([[sparse_from(a, 2, 1)], [a]])
    assert (dense.format, filled.fill_value) == ("dense", 1)
    assert_equal(dense, np.block([[a, a], [a[0], a[1]]]))
    assert_equal(filled, np.block([[a], [a]]))


def test_cost_follows_the_entries(device):
    n = 30_000
    a = xs.coo([[0, n - 1], [n - 1, 1]], [2, 3], (n, n))
    vast = xs.kron(a, a, "coo")
    assert (vast.nnz, int(vast[n - 1, n * n - n + 1])) == (4, 6)
    assert xs.block([[vast, None], [vast, vast]], format="coo").nnz == 12
    assert xs.block_diag([vast, a], "coo").nnz == 6
    assert xs.diags([1, 2], offsets=[n * n - 2, 1 - n * n], shape=vast.shape, format="coo").nnz == 3


@pytest.mark.extra
@pytest.mark.parametrize("axes", [0, 1, 2, ([0, 2], [2, 1])])
@pytest.mark.parametrize("layouts", [(3, 3), ("csr", 3), ("csr", "csr"), (2, 1)])
def test_tensordot_stays_sparse(axes, layouts, draw, device):
    a, b = draw(3, 4, 4), draw(4, 4, 3)
    result = xs.tensordot(sparse_from(a, layouts[0]), sparse_from(b, layouts[1]), axes=axes)
    assert result.format != "dense"
    assert_equal(result, np.tensordot(a, b, axes))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: xs.diags([[1, 2], [3]]), "inhomogeneous"),
        (lambda: xs.diags([[1, 2], [3, 4]]), "for each of the offsets"),
        (lambda: xs.diags([1, 2], offsets=[0]), "for each of the offsets"),
        (lambda: xs.diags([1, 2], offsets=[1, 1]), "twice"),
        (lambda: xs.diags([1, 2], shape=(3, 3)), "has 2 elements"),
        (lambda: xs.diags([1], offsets=5, shape=(3, 3)), "offset 5"),
        (lambda: xs.diags([1], shape=(3,)), "rows, columns"),
        (lambda: xs.diags([1], format="csc"), "'csc'"),
        (lambda: xs.block([[None]]), "at least one"),
        (lambda: xs.block([xs.eye(2), xs.eye(2)]), "list of rows"),
        (lambda: xs.block([[1, 2], [3]]), "as many blocks"),
        (lambda: xs.block([[xs.eye(2), xs.eye(3)]]), r"block \[0, 1\].*2 rows"),
        (lambda: xs.block([[xs.eye(2)], [xs.eye(3)]]), r"block \[1, 0\].*2 columns"),
        (lambda: xs.block_diag([xs.ones((1, 1, 1))]), "two axes"),
        (lambda: xs.kron(*[xs.zeros((2**20, 2**20), format="coo")] * 2), r"2\*\*63"),
    ],
)
def test_bad_input(call, message, device):
    with pytest.raises(ValueError, match=message):
        call()
