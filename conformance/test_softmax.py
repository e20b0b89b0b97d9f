"""Softmax over stored entries, against the dense one with minus infinity elsewhere."""

import numpy as np
import pytest

import xsparse as xs
from xsparse import nn

from .checks import assert_equal
from .inputs import small_values, sparse_from


@pytest.mark.parametrize("layout", ["csr", 3, 2, 0], ids=str)
@pytest.mark.parametrize("density", [0.3, 0])
def test_along_every_axis(device, layout, density):
    dense = 1000 * small_values(np.random.default_rng(0), (3, 6, 5), "float32", density) ** 2
    a = sparse_from(dense + (dense != 0) * np.arange(5, dtype="f4"), layout)
    is_stored = xs.to_numpy(a.with_values(xs.ones_like(a.values))) != 0
    scores = np.where(is_stored, xs.to_numpy(a), np.float32(-1e30))
    for axis in (0, 1, -1):
        powers = np.exp(scores - scores.max(axis, keepdims=True))
        found = nn.softmax(a, axis)
        assert (found.format, found.nnz) == (a.format, a.nnz)
        assert_equal(found, powers / powers.sum(axis, keepdims=True) * is_stored, atol=1e-6)


def test_stored_zeros_count_and_a_huge_shape_costs_nothing(device):
    a = xs.coo([[0, 0, 2**30], [1, 2**30, 1]], np.float16([0, 0, -np.inf]), (2**31, 2**31))
    assert_equal(nn.softmax(a).values, np.float16([0.5, 0.5, np.nan]))
    assert_equal(nn.softmax(a, axis=0).values, np.float16([1, 1, 0]))


def test_bad_input_is_named(device):
    with pytest.raises(TypeError, match="must be sparse, got a dense array"):
        nn.softmax(xs.ones(3))
    with pytest.raises(TypeError, match="got int64"):
        nn.softmax(xs.coo([[0]], [1], (2,)))
    with pytest.raises(ValueError, match="axis 2 is out of bounds"):
        nn.softmax(xs.eye(2, format="csr"), 2)
