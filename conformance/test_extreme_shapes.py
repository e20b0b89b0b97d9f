"""Sparse results with no elements, and with more than a 64-bit key can number."""

import itertools

import numpy as np
import pytest

import xsparse as xs

from .checks import assert_equal
from .inputs import layouts, sparse_from


@pytest.mark.every_mode
def test_a_large_array_against_an_empty_one(device):
    n = 2_000_000
    a = xs.to_coo(xs.ones((1, 2, n), dtype=xs.float32))
    b = xs.zeros((0, 1, n), dtype=xs.float32, format="coo")
    for product in (a * b, b * a):
        assert (product.shape, product.nnz) == ((0, 2, n), 0)


BROADCASTS = [
    lambda xp, a, b: a * b,
    lambda xp, a, b: b / a,
    lambda xp, a, b: a + b,
    lambda xp, a, b: xp.where(a > 0, b, a),
    lambda xp, a, b: xp.broadcast_arrays(a, b)[0],
    lambda xp, a, b: xp.kron(a, b),
    lambda xp, a, b: a.multiply(b) if hasattr(a, "multiply") else a * b,
]


@pytest.mark.parametrize(
    "shapes",
    [((1, 2, 3), (0, 1, 3)), ((2, 1), (1, 0)), ((3,), (0, 1)), ((), (0,)), ((2, 0, 1), (1, 3))],
    ids=str,
)
def test_an_extent_of_zero_on_either_side(shapes, device):
    for first, second in (shapes, shapes[::-1]):
        a, b = np.ones(first, np.float32), np.ones(second, np.float32)
        for left, right in itertools.product(layouts(a.ndim), ["dense", *layouts(b.ndim)]):
            x, y = (
                sparse_from(a, left),
                xs.asarray(b) if right == "dense" else sparse_from(b, right),
            )
            for call in BROADCASTS:
                assert_equal(call(xs, x, y), call(np, a, b))


PAST_THE_LIMIT = """
xs.kron(a, a); xs.kron(a, a, "coo"); xs.kron(a, xs.ones((4, 4))); a[..., None] * a[0]
a[..., None] + a[0]; a[..., None] * xs.ones(16); a[..., None].multiply(a[0])
xs.where(a[..., None] > 0, a[0], 0); xs.broadcast_to(a, (16, n, n)); xs.tile(a, (4, 4))
xs.broadcast_arrays(a[..., None], a[0]); xs.concat([a] * 16); xs.concat([a] * 16, axis=1)
xs.stack([a] * 16); xs.stack([a] * 16, axis=2); xs.repeat(a, 16, axis=0); xs.pad(a, 2 * n)
xs.block([[a] * 4] * 4, format="coo"); xs.block_diag([a] * 4, "coo"); xs.block_diag([a] * 99)
xs.diags([1], shape=(n * n, n)); xs.eye(n * n, format="coo"); xs.zeros((n, n, n), format="coo")
xs.coo([[0]], [1], (2**64,)); xs.random_sparse((n, n, n), nnz=1); a.resize(n * n, n)
a[None][[0] * 16]; xs.take(a[None], xs.zeros(16, dtype=int), axis=0); xs.tensordot(a, a, axes=0)
a[None].__setitem__([0] * 16, 0); xs.scatter_reduce(a[None], [0], 16); a.reshape(-1, 1) @ a[:1]
xs.linalg.outer(a.ravel(), a[0]); xs.einsum("ij,k->ijk", a, a[0]); a[:0].reshape(0, n, n, n)
xs.broadcast_to(h, (n, n, 16)); xs.tile(h, (1, 1, 16)); xs.repeat(h, 16, axis=2); h * xs.ones(16)
xs.concat([h] * 16, axis=2); xs.stack([h] * 16, axis=3); h[..., [0] * 16]; xs.pad(h, 8)
xs.take(h, xs.zeros(16, dtype=int), axis=2); xs.concat([h] * 16); h[None][[0] * 16]
xs.repeat(h, 16, axis=0); xs.scatter_reduce(h[None], [0], 16); xs.concat([w] * 8); w[None][[0] * 8]
xs.repeat(w, 8, axis=0); xs.tile(w, (8, 1, 1)); xs.take(w[None], xs.zeros(8, dtype=int), axis=0)
"""


@pytest.mark.parametrize("code", PAST_THE_LIMIT.strip().replace("\n", "; ").split("; "))
def test_a_result_past_the_limit_is_refused(code, device):
    n, corners = 10**9, [[0, 10**9 - 1], [1, 10**9 - 1]]
    names = {"xs": xs, "n": n, "a": xs.coo(corners, [2.0, 3.0], (n, n))}
    names["h"] = xs.coo(corners, [[2.0], [3.0]], (n, n, 1))
    names["w"] = xs.coo(corners, xs.ones((2, 2)), (n, n, 2))
    with pytest.raises(ValueError, match=r"2\*\*63"):
        eval(code, names)
