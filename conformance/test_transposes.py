"""The transpose of a CSR matrix is put off, and no program can tell."""

import copy
import pickle

import numpy as np
import pytest

import xsparse as xs

from .checks import assert_equal
from .inputs import supported


def example(dtype="float32"):
    dense = np.random.default_rng(0).integers(-20, 5, (30, 50)).clip(0).astype(dtype)
    return xs.to_csr(xs.asarray(dense)), dense


def test_it_is_csr_with_values_of_its_own(device):
    a, dense = example()
    first, second = a.mT, a.T
    assert (type(first), first.shape, first.nnz) == (xs.CsrArray, (50, 30), a.nnz)
    back = first.mT
    a.values[...] = 7
    back.values[...] = 8
    second.values[...] = 9
    assert_equal(first, dense.T)
    assert_equal(second @ xs.ones(30, dtype=a.dtype), 9 * (dense != 0).sum(0, dense.dtype))
    assert_equal(a.mT, 7 * (dense.T != 0).astype(dense.dtype))


def test_it_is_copied_and_pickled(device):
    a, dense = example()
    for clone in (copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))):
        assert_equal(clone(a.mT), dense.T)


@pytest.mark.parametrize("name", ["sum", "max", "var", "argmax", "count_nonzero"])
def test_reductions(device, name):
    a, dense = example()
    for axis in (0, 1, None):
        for keepdims in (False, True):
            expected = getattr(np, name)(dense.T, axis=axis, keepdims=keepdims)
            assert_equal(getattr(xs, name)(a.mT, axis=axis, keepdims=keepdims), expected, rtol=1e-5)


@pytest.mark.every_mode
@pytest.mark.parametrize("dtype", ["int8", "int64", "float32", "float64", "complex64"])
@pytest.mark.parametrize("sparse", [xs.to_csr, xs.to_coo])
def test_products_on_either_side(device, sparse, dtype):
    for each in supported([dtype], device):
        a, dense = example(each)
        a, turn = sparse(a), 1 + 2j if dense.dtype.kind == "c" else 1
        a, dense = a * turn, dense * turn
        for x, matrix in ((a, dense), (a.mT, dense.T)):
            for key in (0, slice(3)):
                assert_equal(x @ xs.asarray(matrix[key].T), matrix @ matrix[key].T)
                assert_equal(xs.asarray(matrix.T[key]) @ x, matrix.T[key] @ matrix)
