"""Conversions with SciPy and pydata/sparse, and SciPy's solvers on our matrices."""

import numpy as np
import pytest
import scipy.sparse
import scipy.sparse.linalg
import sparse

import xsparse as xs
from conformance.checks import assert_equal

DENSE = np.array([[0, 1, 2, 0], [0, 0, 0, 0], [3, 0, 0, 4]], np.float32)


@pytest.mark.parametrize("layout", ["coo", "csr", "csc", "bsr", "dia", "lil", "dok"])
@pytest.mark.parametrize("family", ["array", "matrix"])
def test_every_format(layout, family, device):
    x = xs.asarray(getattr(scipy.sparse, f"{layout}_{family}")(DENSE))
    assert x.format == ("csr" if layout == "csr" else "coo")
    assert_equal(x, DENSE)
    back = xs.to_scipy(x)
    assert (back.format, back.dtype) == (x.format, DENSE.dtype)
    np.testing.assert_array_equal(back.toarray(), DENSE)


def test_other_ranks_and_layouts(device):
    cube = np.stack([DENSE, -DENSE])
    assert_equal(xs.asarray(scipy.sparse.coo_array(cube)), cube)
    assert_equal(xs.asarray(scipy.sparse.csr_array(DENSE[0])), DENSE[0])
    assert_equal(xs.asarray(scipy.sparse.csr_array((0, 3))), np.zeros((0, 3)))
    assert_equal(xs.asarray(scipy.sparse.csr_array(DENSE), dtype=xs.int8), DENSE.astype(np.int8))
    for x in (xs.to_csr(xs.asarray(cube)), xs.to_coo(xs.asarray(cube), 2)):
        np.testing.assert_array_equal(xs.to_scipy(x).toarray(), cube)
    np.testing.assert_array_equal(xs.to_scipy(xs.asarray(cube)), cube)


def test_a_matrix_out_of_order_is_left_as_it_is():
    data, columns = np.array([1, 2, 4]), np.array([2, 0, 2])
    for matrix in (
        scipy.sparse.csr_array((data, columns, [0, 3]), shape=(1, 3)),
        scipy.sparse.coo_array((data, ([0, 0, 0], columns)), shape=(1, 3)),
    ):
        assert_equal(xs.asarray(matrix), [[2, 0, 5]])
        assert matrix.data.tolist() == [1, 2, 4]
        with pytest.raises(ValueError, match="copy=False"):
            xs.asarray(matrix, copy=False)


def test_scipy_is_not_trusted_about_its_structure():
    matrix = scipy.sparse.csr_array(DENSE)
    assert matrix.has_canonical_format
    matrix.indices[:2] = [2, 1]
    assert_equal(xs.asarray(matrix), matrix.toarray())
    matrix.indices[0] = -2
    with pytest.raises(ValueError, match="column -2"):
        xs.asarray(matrix)


@pytest.mark.parametrize("kind", [scipy.sparse.csr_array, scipy.sparse.coo_array])
def test_values_are_shared_and_indices_are_not(kind):
    matrix = kind(DENSE)
    x = xs.asarray(matrix)
    back = xs.to_scipy(x)
    assert not np.shares_memory(xs.to_numpy(xs.asarray(matrix, copy=True).values), matrix.data)
    for other in (matrix, back):
        assert np.shares_memory(xs.to_numpy(x.values), other.data)
        for index in other.coords if other.format == "coo" else (other.indices, other.indptr):
            index[:] = 0
    assert_equal(x, DENSE)


def test_dropping_zeros_in_scipy_does_not_shift_our_values():
    matrix = scipy.sparse.csr_array(([0, 5], [0, 1], [0, 2]), shape=(1, 2))
    x = xs.asarray(matrix)
    matrix.eliminate_zeros()
    xs.to_scipy(x).eliminate_zeros()
    assert_equal(x, [[0, 5]])


def test_nothing_densifies():
    shape, place = (10**9, 3 * 10**9), ([7], [3 * 10**9 - 1])
    for foreign in (scipy.sparse.coo_array(([2], place), shape), sparse.COO(place, [2], shape)):
        back = xs.to_scipy(xs.asarray(foreign))
        assert (back.shape, np.array(back.coords).tolist()) == (shape, list(place))


def test_what_scipy_cannot_hold_is_refused():
    with pytest.raises(ValueError, match="fill value is nan"):
        xs.to_scipy(xs.coo([[0]], [1.0], (2,), fill_value=np.nan))
    with pytest.raises(ValueError, match="float16"):
        xs.to_scipy(xs.coo([[0]], np.float16([1]), (2,)))


def test_pydata_sparse_keeps_its_fill_value(device):
    foreign = sparse.COO(np.nonzero(DENSE), DENSE[DENSE > 0], DENSE.shape, fill_value=np.nan)
    for layout in ("coo", "gcxs", "dok"):
        x = xs.asarray(foreign.asformat(layout))
        assert (x.format, x.nnz) == ("coo", 4)
        assert_equal(x, np.where(DENSE > 0, DENSE, np.nan))


@pytest.mark.parametrize("convert", [xs.to_csr, xs.to_coo])
def test_scipy_solvers(convert, device):
    dense = 4 * np.eye(12) - np.eye(12, k=1) - np.eye(12, k=-1)
    right = np.arange(12.0)
    x = convert(xs.asarray(dense))
    solution, status = scipy.sparse.linalg.cg(x, right, rtol=1e-12)
    assert status == 0
    np.testing.assert_allclose(solution, np.linalg.solve(dense, right), rtol=1e-9)
    greatest = scipy.sparse.linalg.eigsh(x, 1, v0=right, return_eigenvectors=False)
    np.testing.assert_allclose(greatest, np.linalg.eigvalsh(dense)[-1])

    tall = (dense + 1j * np.eye(12, k=-2))[:, :7]
    operator = scipy.sparse.linalg.aslinearoperator(convert(xs.asarray(tall)))
    fit = scipy.sparse.linalg.lsqr(operator, right + 0j, atol=1e-13, btol=1e-13)[0]
    np.testing.assert_allclose(fit, np.linalg.lstsq(tall, right)[0], rtol=1e-8)
    np.testing.assert_allclose(operator @ np.eye(7), tall)
