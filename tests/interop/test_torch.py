"""Conversions with PyTorch."""

import numpy as np
import pytest

import xsparse as xs
from conformance.checks import assert_equal

pytestmark = pytest.mark.filterwarnings("ignore:Sparse .* (is in beta|invariant checks)|Sparse inv")

MATRIX = np.array([[0, 1, 2, 0], [3, 0, 0, 4]], np.float32)
BATCH = np.stack([MATRIX, -MATRIX[::-1]])
LAYOUTS = {
    "dense": (MATRIX, lambda t: t, "dense"),
    "coo": (BATCH, lambda t: t.to_sparse(), "coo"),
    "hybrid": (BATCH, lambda t: t.to_sparse(2), "coo"),
    "scalar": (np.array(2.0), lambda t: t.to_sparse(), "coo"),
    "csr": (MATRIX, lambda t: t.to_sparse_csr(), "csr"),
    "empty csr": (MATRIX * 0, lambda t: t.to_sparse_csr(), "csr"),
    "batched csr": (BATCH, lambda t: t.to_sparse_csr(), "csr"),
    "twice batched csr": (np.stack([BATCH, BATCH]), lambda t: t.to_sparse_csr(), "coo"),
    "hybrid csr": (BATCH, lambda t: t.to_sparse_csr(dense_dim=1), "coo"),
    "csc": (MATRIX, lambda t: t.to_sparse_csc(), "coo"),
    "batched csc": (BATCH, lambda t: t.to_sparse_csc(), "coo"),
    "bsr": (MATRIX, lambda t: t.to_sparse_bsr((1, 2)), "coo"),
    "bool": (MATRIX > 0, lambda t: t.to_sparse(), "coo"),
    "half": (MATRIX.astype(np.float16), lambda t: t.to_sparse_csr(), "csr"),
    "complex": (MATRIX * 1j, lambda t: t.to_sparse(), "coo"),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_both_ways(name, torch, device):
    dense, make, storage = LAYOUTS[name]
    x = xs.asarray(make(torch.tensor(dense)))
    assert x.format == storage
    assert_equal(x, dense)
    back = xs.to_torch(x)
    layouts = {"dense": torch.strided, "coo": torch.sparse_coo, "csr": torch.sparse_csr}
    assert back.layout == layouts[storage]
    np.testing.assert_array_equal(back.to_dense().numpy(), dense, strict=True)
    if storage == "csr":
        parts = (back.crow_indices(), back.col_indices(), back.values())
        torch.sparse_csr_tensor(*parts, back.shape, check_invariants=True)
    if name == "hybrid":
        assert x.sparse_dim == back.sparse_dim() == 2


def test_an_uncoalesced_tensor_is_summed_and_left_as_it_is(torch):
    tensor = torch.sparse_coo_tensor([[2, 0, 2]], [1, 2, 4], (3,), check_invariants=True)
    assert_equal(xs.asarray(tensor), [2, 0, 5])
    assert tensor._values().tolist() == [1, 2, 4]


def test_an_uneven_batch_becomes_coo(torch):
    dense = np.stack([MATRIX, MATRIX * (MATRIX > 2)])
    back = xs.to_torch(xs.to_csr(xs.asarray(dense)))
    assert back.layout == torch.sparse_coo
    np.testing.assert_array_equal(back.to_dense().numpy(), dense)


@pytest.mark.parametrize("name", ["coo", "hybrid", "csr", "batched csr"])
def test_values_are_shared_only_on_request_and_indices_never(name, torch):
    dense, make, storage = LAYOUTS[name]
    tensor = make(torch.tensor(dense))
    x, copied = xs.asarray(tensor, copy=False), xs.asarray(tensor)
    for other in (tensor, xs.to_torch(x)):
        other.values().mul_(2)
        indices = [other.crow_indices(), other.col_indices()] if storage == "csr" else []
        for index in indices or [other.indices()]:
            index.zero_()
    assert_equal(x, dense * 2)
    assert_equal(copied, dense)


def test_views_that_the_other_side_cannot_express(torch):
    assert xs.to_torch(xs.arange(3)[::-1]).tolist() == [2, 1, 0]
    x = xs.coo([[1]], [5], (3,))
    xs.to_torch(x.indices).zero_()
    assert xs.to_numpy(x.indices).tolist() == [[1]]
    conjugate = torch.tensor([1 + 2j]).conj()
    assert_equal(xs.asarray(conjugate), np.complex64([1 - 2j]))
    assert_equal(xs.asarray(conjugate.imag), np.float32([-2]))


def test_nothing_densifies(torch):
    back = xs.asarray(xs.to_torch(xs.coo([[5], [10**9 - 1]], [2.0], (10**9, 10**9))))
    assert (back.shape, xs.to_numpy(back.indices).tolist()) == ((10**9,) * 2, [[5], [10**9 - 1]])


def test_what_would_be_lost_is_refused(torch):
    with pytest.raises(ValueError, match="fill value is 1"):
        xs.to_torch(xs.coo([[0]], [2], (2,), fill_value=1))
    with pytest.raises(ValueError, match="detach"):
        xs.asarray(torch.eye(2).to_sparse().requires_grad_())
    with pytest.raises(TypeError, match="bfloat16"):
        xs.asarray(torch.eye(2, dtype=torch.bfloat16).to_sparse())
