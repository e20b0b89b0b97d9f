"""A sparse result grows only where the rule forces it to, and then with one warning."""

import tracemalloc
import warnings

import numpy as np
import pytest

import xsparse as xs

from .checks import assert_equal

N = 400
FORMATS = pytest.mark.parametrize("sparse", [xs.to_csr, xs.to_coo])
pytestmark = pytest.mark.filterwarnings("ignore:(invalid value|divide by zero):RuntimeWarning")


def matrix():
    """Two entries in every other row."""
    dense = np.zeros((N, N), np.float32)
    dense[np.arange(0, N, 2)[:, None], np.random.default_rng(0).integers(0, N, (N // 2, 2))] = 3
    return dense


SMALL = {
    "divide": lambda xp, a, line: a / line,
    "remainder": lambda xp, a, line: a % line,
    "pow": lambda xp, a, line: a**line,
    "less": lambda xp, a, line: a < line,
    "equal": lambda xp, a, line: a == line,
    "multiply": lambda xp, a, line: line * a,
    "minimum": lambda xp, a, line: xp.minimum(a, line),
    "where": lambda xp, a, line: xp.where(line > 1, a, 0),
    "clip": lambda xp, a, line: xp.clip(a, -line, line),
}


@FORMATS
@pytest.mark.parametrize("shape", [(1, N), (N, 1)])
@pytest.mark.parametrize("name", SMALL)
def test_a_line_that_stores_every_element_adds_no_entries(device, sparse, shape, name):
    a, line = matrix(), (np.arange(N, dtype=np.float32) % 3 + 1).reshape(shape)
    result = SMALL[name](xs, sparse(xs.asarray(a)), sparse(xs.asarray(line)))
    assert_equal(result, SMALL[name](np, a, line), rtol=1e-6)
    assert result.nnz <= np.count_nonzero(a)


@FORMATS
def test_joining_keeps_the_fill_value_of_the_larger_part(device, sparse):
    a = sparse(xs.asarray(matrix()))
    joined = xs.concat([a[:1, :] + 1, a])
    assert_equal(joined, np.concat([matrix()[:1] + 1, matrix()]))
    assert joined.nnz == N + a.nnz


def sums(xp, a):
    return xp.sum(a, axis=1, keepdims=True)


def without_zeros(d):
    return xs.where(d == 0, 1, d)


def finite(d):
    return xs.where(xs.isfinite(d), d, 0)


def stored(x):
    return xs.sparse_mask(x, x)


# The call, the advice that its warning gives, and the call with that advice followed.
FORCED = {
    "dense divisors": (
        lambda xp, a, sparse: a / sums(xp, a),
        "divide by xs.where(d == 0, 1, d)",
        lambda a, sparse: a / without_zeros(sums(xs, a)),
    ),
    "sparse divisors": (
        lambda xp, a, sparse: a / sparse(sums(xp, a)),
        "divide by xs.where(d == 0, 1, d)",
        lambda a, sparse: a / without_zeros(sparse(sums(xs, a))),
    ),
    "infinite factors": (
        lambda xp, a, sparse: a * (1 / sums(xp, a)),
        "multiply by xs.where(xs.isfinite(d), d, 0)",
        lambda a, sparse: a * finite(1 / sums(xs, a)),
    ),
    "a sparse column added": (
        lambda xp, a, sparse: a + sparse(sums(xp, a)),
        "xs.sparse_mask(xs.broadcast_to(xs.to_dense(d), x.shape), x)",
        lambda a, sparse: (
            a + xs.sparse_mask(xs.broadcast_to(xs.to_dense(sparse(sums(xs, a))), a.shape), a)
        ),
    ),
    "a triangle": (
        lambda xp, a, sparse: xp.tril(a + 1),
        "xs.sparse_mask(x, x)",
        lambda a, sparse: xs.tril(stored(a + 1)),
    ),
    "joining": (
        lambda xp, a, sparse: xp.concat([a, a + 1, a + 2]),
        "xs.sparse_mask(x, x)",
        lambda a, sparse: xs.concat([a, stored(a + 1), stored(a + 2)]),
    ),
}


@FORMATS
@pytest.mark.parametrize("name", FORCED)
def test_forced_growth_warns_once_with_advice_that_works(device, sparse, name):
    call, advice, followed = FORCED[name]
    a = sparse(xs.asarray(matrix()))
    with pytest.warns(xs.SparseGrowthWarning) as caught:
        result = call(xs, a, sparse)
    assert_equal(result, call(np, matrix(), np.asarray))
    assert [(advice in str(w.message), w.filename) for w in caught] == [(True, __file__)]
    assert followed(a, sparse).nnz <= 3 * a.nnz


def test_the_warning_comes_before_the_memory_is_taken():
    with xs.default_device("cpu"), warnings.catch_warnings(action="error"):
        a, zeros = xs.eye(10**4, format="csr"), xs.zeros((10**4, 1))
        tracemalloc.start()
        try:
            with pytest.raises(xs.SparseGrowthWarning, match="about 100,000,000 elements"):
                a / zeros
            assert tracemalloc.get_traced_memory()[1] < 10**7
        finally:
            tracemalloc.stop()
