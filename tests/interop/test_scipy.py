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


@pytest.mark.parametrize("kind", [scipy.sparse.csr_array, scipy.sparse.coo_array, sparse.COO])
@pytest.mark.parametrize("convert", [xs.asarray, xs.to_csr, xs.to_coo, xs.positive, xs.flip])
def test_coming_in_copies(convert, kind, device):
    matrix = kind(DENSE)
    x, y = convert(matrix), convert(matrix)
    expected = xs.to_numpy(x)
    y.data *= 10
    np.testing.assert_array_equal(matrix.todense(), DENSE)
    matrix.data *= 2
    assert_equal(x, expected)


@pytest.mark.parametrize("kind", [scipy.sparse.csr_array, scipy.sparse.coo_array])
def test_copy_false_shares_the_values_and_not_the_indices(kind):
    matrix = kind(DENSE)
    x = xs.asarray(matrix, copy=False)
    top, transposed = x[:], x.T
    matrix.data *= 2
    x *= 3
    np.testing.assert_array_equal(matrix.toarray(), DENSE * 6)
    for index in matrix.coords if matrix.format == "coo" else (matrix.indices, matrix.indptr):
        index[:] = 0
    assert_equal(x, DENSE * 6)
    assert_equal(top, DENSE)
    assert_equal(transposed, DENSE.T)


@pytest.mark.parametrize("convert", [xs.to_csr, xs.to_coo, lambda x: xs.to_coo(x, 1)])
@pytest.mark.parametrize("is_taken", [False, True])
def test_going_back_copies(convert, is_taken, device):
    dense = np.float32([[1, 2], [3, 4]])
    x = convert(xs.asarray(dense))
    if is_taken:
        x = x.with_values(x.values)
    edited, kept = xs.to_scipy(x), xs.to_scipy(x)
    edited.setdiag(0)
    edited.eliminate_zeros()
    edited.data *= 2
    assert_equal(x, dense)
    x.data *= 2
    np.testing.assert_array_equal(kept.toarray(), dense)


def test_scaling_a_batch_of_rows_leaves_the_data_set(device):
    matrix = scipy.sparse.csr_array(DENSE)
    a = xs.asarray(matrix)
    top = a[:1]
    top.data *= 10
    assert_equal(a, DENSE)
    np.testing.assert_array_equal(matrix.toarray(), DENSE)
    a.eliminate_zeros()
    a.data *= 2
    assert_equal(top, DENSE[:1] * 10)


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
    def given(matrix):
        """From 1.18 SciPy multiplies an array by ``@``, and needs the product on the host."""
        x = convert(xs.asarray(matrix))
        if device.kind == "cpu" or np.lib.NumpyVersion(scipy.__version__) < "1.18.0":
            return x
        return scipy.sparse.linalg.LinearOperator(x.shape, x.matvec, x.rmatvec, dtype=x.dtype)

    dense = 4 * np.eye(12) - np.eye(12, k=1) - np.eye(12, k=-1)
    right = np.arange(12.0)
    x = given(dense)
    solution, status = scipy.sparse.linalg.cg(x, right, rtol=1e-12)
    assert status == 0
    np.testing.assert_allclose(solution, np.linalg.solve(dense, right), rtol=1e-9)
    greatest = scipy.sparse.linalg.eigsh(x, 1, v0=right, return_eigenvectors=False)
    np.testing.assert_allclose(greatest, np.linalg.eigvalsh(dense)[-1])

    tall = (dense + 1j * np.eye(12, k=-2))[:, :7]
    operator = scipy.sparse.linalg.aslinearoperator(given(tall))
    fit = scipy.sparse.linalg.lsqr(operator, right + 0j, atol=1e-13, btol=1e-13)[0]
    np.testing.assert_allclose(fit, np.linalg.lstsq(tall, right)[0], rtol=1e-8)
    np.testing.assert_allclose(operator @ np.eye(7), tall)
