"""einsum and its kin with sparse operands: the rule for absent zeros, the format, and the cost."""

import itertools
import tracemalloc

import numpy as np
import pytest

import xsparse as xs
from xsparse.sparse import _entry_products

from .absent import as_numbers, as_objects
from .checks import assert_equal, assert_pruned
from .inputs import layouts, small_values, sparse_from, supported

EXTENTS = dict(zip("ijklrs", [4, 5, 3, 4, 2, 3], strict=True))
FORMULAS = [
    *("ijk,j,k->i", "k,ijk,i->j", "ijk,jr,kr->ir", "ir,jr,ijk->kr", "ijk,kr->ijr", "ijk,jr->irk"),
    *("ijk,jr,ks->irs", "ijk,il,jr,ks->lrs", "ijk,ir,jr,kr->", "ijk,ir,jr,kr->ijk", "ij,ik,jk->ij"),
    *("ij,ik,kl,jl->ji", "ij,ikr,jks->ijrs", "ij,jk,kl->il", "ij,j,jk->ik", "ij,jk,ki->"),
    *("ij,ij,ij->j", "i,ij,j->", "ii,ij->j", "iij,jj->i", "ij,kl->ikjl", "ij,k->k", ",ij->ji"),
    *("ijk,ikl->ijl", "ij,ir,is->jrs", "ij,jk->i"),
]


def sprinkled(rng, labels, fill):
    """Small whole numbers and a few infinities. With one sign, any order gives the same sum."""
    host = abs(small_values(rng, [EXTENTS[label] for label in labels], "float32", 0.5, fill))
    return np.where(rng.random(host.shape) < 0.05, np.float32(np.inf), host)


def check(formula, hosts, operands):
    with np.errstate(all="ignore"):
        expected = np.einsum(formula, *map(as_objects, hosts, operands))
    result = xs.einsum(formula, *operands)
    assert_equal(result, as_numbers(expected, hosts[0].dtype))
    return result


@pytest.mark.parametrize("formula", FORMULAS)
def test_in_any_mix_of_layouts(device, formula, monkeypatch, pytestconfig):
    monkeypatch.setattr(_entry_products, "_SLAB", 32)
    rng, terms = np.random.default_rng(0), formula.partition("->")[0].split(",")
    for turn in range(60 if pytestconfig.getoption("exhaustive") else 4):
        hosts, operands = [], []
        for place, labels in enumerate(terms):
            is_leader = place == turn % len(terms)
            layout = rng.choice(np.array(layouts(len(labels)), object))
            layout = len(labels) if is_leader and turn < 2 else layout
            is_sparse = is_leader or (turn and rng.random() < 0.5)
            fill = 0 if is_leader or rng.random() < 0.7 else 2
            # A zero that is a term would make NaN or infinity, as the order has it.
            host = sprinkled(rng, labels, fill)
            x = sparse_from(host, layout, fill) if is_sparse else xs.asarray(host)
            is_term = np.vectorize(lambda each: isinstance(each, float))(as_objects(host, x))
            hosts.append(host := np.where(is_term & (host == 0), np.float32(1), host))
            operands.append(sparse_from(host, layout, fill) if is_sparse else xs.asarray(host))
        check(formula, hosts, operands)


@pytest.mark.extra
@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "float16", "complex64", "float64"])
def test_other_dtypes(device, dtype):
    rng = np.random.default_rng(1)
    formulas = ["ijk,jr,kr->ir", "ij,ik,jk->ij", "ij,jk,kl->il", "ijk,il,jr,ks->lrs"]
    for each, formula in itertools.product(supported([dtype], device), formulas):
        shapes = [[EXTENTS[label] for label in term] for term in formula.split("->")[0].split(",")]
        first, *rest = (small_values(rng, shape, each, 0.4) for shape in shapes)
        found = xs.einsum(formula, sparse_from(first, first.ndim), *map(xs.asarray, rest))
        assert_equal(found, np.einsum(formula, first, *rest))


def test_a_stored_zero_is_a_term_at_every_step(device):
    a = xs.coo([[0, 1], [0, 1]], np.float32([0, 2]), (3, 3))
    b, infinite = xs.eye(3, dtype=xs.float32, format="csr"), xs.full(3, np.inf, dtype=xs.float32)
    expected = np.float32([np.nan, np.inf, 0])
    assert_equal(xs.einsum("ij,jk,k->i", a, b, infinite), expected)
    assert_equal(xs.einsum("ij,jk,kl,i->i", a, b, b, infinite), expected)
    assert_equal(xs.einsum("ij,ik,k->i", a, b, infinite), expected)


def test_axes_of_one_broadcast_and_axes_of_none_leave_zeros(device):
    rng = np.random.default_rng(2)
    for shapes in [((1, 5), (4, 5), (4, 1)), ((4, 0), (4, 0), (4, 3)), ((0, 5), (1, 5), (0, 3))]:
        hosts = [small_values(rng, shape, "float32", 0.6) for shape in shapes]
        found = xs.einsum("ij,ij,ik->ik", sparse_from(hosts[0], "csr"), *hosts[1:])
        assert_equal(found, np.einsum("ij,ij,ik->ik", *hosts))


@pytest.mark.parametrize(
    ("formula", "formats", "expected"),
    [
        ("ij,jk->ik", "csr dense", "dense"),
        ("ij,jk->ik", "csr coo", "csr"),
        ("ij,ij->i", "csr dense", "dense"),
        ("ij,j->ij", "csr dense", "csr"),
        ("ij,k->ijk", "coo dense", "coo"),
        ("ij,ik,jk->ij", "csr dense dense", "csr"),
        ("ij,jk,k->i", "csr csr dense", "dense"),
        ("ij,j,jk->ik", "csr dense csr", "csr"),
        ("ij,jk,kl->il", "csr dense csr", "dense"),
        ("ij,ij->", "coo coo", "dense"),
    ],
)
def test_the_format_of_the_result(device, formula, formats, expected):
    rng, terms = np.random.default_rng(3), formula.partition("->")[0].split(",")
    hosts = [small_values(rng, [EXTENTS[label] for label in t], "float32", 0.6) for t in terms]
    operands = [
        getattr(xs, f"to_{format}")(xs.asarray(host))
        for host, format in zip(hosts, formats.split(), strict=True)
    ]
    result = check(formula, hosts, operands)
    assert result.format == expected
    if expected != "dense":
        assert result.values.ndim == 1
        assert_pruned(result)


SIDE, ENTRIES, RANK = 200_000, 20_000, 4


@pytest.fixture
def tensor(device):
    """Entries in a cube of 8e15 positions, their coordinates and values, and a factor."""
    rng = np.random.default_rng(4)
    x = xs.coo(rng.integers(0, SIDE, (3, ENTRIES)), np.ones(ENTRIES, "f"), (SIDE,) * 3)
    return x, *xs.to_numpy(x.indices), small_values(rng, (SIDE, RANK), "float32")


def summed_by(index, terms):
    sums = np.zeros((SIDE, *terms.shape[1:]), np.float32)
    np.add.at(sums, index, terms)
    return sums


def test_tensor_products_follow_the_entries(tensor):
    x, i, j, k, f = tensor
    v = f[:, 0]
    tracemalloc.start()
    try:
        assert_equal(xs.einsum("ijk,j,k->i", x, v, v), summed_by(i, v[j] * v[k]))
        assert_equal(xs.einsum("ijk,jr,kr->ir", x, f, f), summed_by(i, f[j] * f[k]))
        assert_equal(xs.einsum("ir,jr,ijk->rk", f, f, x), summed_by(k, f[i] * f[j]).T)
        core = np.einsum("ea,eb,ec->abc", f[i], f[j], f[k])
        assert_equal(xs.einsum("ijk,ia,jb,kc->abc", x, f, f, f), core)
        model = xs.einsum("ir,jr,kr,ijk->ijk", f, f, f, x)
        assert_equal(xs.sparse_mask(model, x).values, np.sum(f[i] * f[j] * f[k], axis=1))
        assert_equal(xs.einsum("ijk,ijk,k->", x, x, v), v[k].sum())
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()


def test_a_large_result_that_is_mostly_absent_stays_sparse(tensor):
    x, i, j, k, f = tensor
    assert len(set(zip(i, j, strict=True))) == ENTRIES
    for found in (xs.einsum("ijk,kr->ijr", x, f), xs.tensordot(x, xs.asarray(f), axes=1)):
        assert (found.shape, found.sparse_dim) == ((SIDE, SIDE, RANK), 2)
        assert_equal(found[xs.asarray(i), xs.asarray(j)], f[k])
    assert_equal(xs.vecdot(x, xs.asarray(f[:, 0]))[xs.asarray(i), xs.asarray(j)], f[k, 0])


def test_a_hub_is_not_multiplied_out_where_another_order_avoids_it(device):
    """Every row of `u` has column 0, so ``u @ u.T`` would be full."""
    rows = np.arange(SIDE)
    u = xs.coo([rows, rows * 0], np.full(SIDE, 2, "f"), (SIDE, SIDE))
    mask = xs.eye(SIDE, k=1, dtype=xs.float32, format="csr")
    assert_equal(xs.einsum("ik,jk,ij->ij", u, u, mask).values, np.full(SIDE - 1, 4, "f"))
    assert_equal(
        xs.einsum("ik,jk,j->i", u, u, xs.ones(SIDE, dtype="f")), np.full(SIDE, 4 * SIDE, "f")
    )


def test_several_operands_of_a_huge_shape(device):
    side, nodes = 10**9, np.array([5, 10**6, 10**9 - 1])
    pairs = np.array(list(itertools.product(nodes, repeat=2))).T
    a = xs.coo(pairs, np.ones(9, "f"), (side, side))
    assert_equal(xs.einsum("ij,jk,ki->", a, a, a), np.float32(27))
    assert_equal(xs.einsum("ii,ij,jj->", a, a, a), np.float32(9))
    assert_equal(xs.einsum("ij,ik,jk->ij", a, a, a).values, np.full(9, 3, "f"))
    assert_equal(xs.einsum("ij,jk,kl->li", a, a, a).values, np.full(9, 9, "f"))
