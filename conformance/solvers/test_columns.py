"""Several right-hand sides at once: each is solved, and ends, as it would be alone."""

import numpy as np
import pytest
import scipy.sparse.linalg

import xsparse as xs

from ..devices import varying_on_cpu
from .problems import Matvec, default_float, laplacian, noise, relative_residual, require, stencil

SQUARE = {"cg": {}, "minres": {}, "gmres": {"drift": 0.3}, "bicgstab": {"drift": 0.3}}
each_solver = varying_on_cpu("name", *SQUARE)


@each_solver
@varying_on_cpu("dtype", "float32", "complex128")
def test_each_column_meets_its_own_tolerance(device, name, dtype):
    require(dtype, device)
    matrix, b = stencil(dtype, shift=1.0, **SQUARE[name]), noise((99, 5), dtype)
    b[:, 0] = np.linalg.eig(matrix.toarray())[1][:, 0].real  # This one ends early.
    b *= np.array([1, 1e-25, 0, 1e25, 1], b.real.dtype)
    ours = xs.asarray(matrix)
    x, info = getattr(xs.solvers, name)(ours, b, M=xs.solvers.jacobi(ours))
    assert (info, info.columns, x.shape, x.dtype) == (0, (0,) * 5, b.shape, dtype)
    assert not xs.to_numpy(x)[:, 2].any()
    for each in (0, 1, 3, 4):
        assert relative_residual(matrix, x[:, each], b[:, each]) <= 1.01e-5


@pytest.mark.parametrize("name", SQUARE)
@pytest.mark.extra
def test_a_column_that_fails_spoils_no_other(device, name):
    matrix = laplacian(stencil(default_float(device), grid=(3, 4)))
    b = noise((12, 4), matrix.dtype)
    b -= b.mean(axis=0)
    b[:, 1] += 1
    b[5, 2] = np.nan
    x, info = getattr(xs.solvers, name)(xs.asarray(matrix), b, rtol=1e-4, maxiter=40)
    assert [each == 0 for each in info.columns] == [True, False, False, True]
    assert info == info.columns[1]
    assert max(relative_residual(matrix, x[:, each], b[:, each]) for each in (0, 3)) <= 1e-4


@pytest.mark.parametrize("name", SQUARE)
@pytest.mark.extra
def test_the_iterates_are_scipys_for_an_operator_and_a_guess(device, name):
    matrix = stencil(default_float(device), **SQUARE[name])
    b, x0, seen = np.asfortranarray(noise((99, 3), matrix.dtype)), noise(99, matrix.dtype, 1), []
    options = {"maxiter": 3} | ({"restart": 4, "callback_type": "x"} if name == "gmres" else {})
    x, info = getattr(xs.solvers, name)(Matvec(matrix), b, x0, callback=seen.append, **options)
    peer = getattr(scipy.sparse.linalg, name)
    expected = np.stack([peer(matrix, each, x0, **options)[0] for each in b.T], axis=1)
    assert (info.columns, len(seen)) == ((3, 3, 3), 3)
    np.testing.assert_allclose([xs.to_numpy(x), xs.to_numpy(seen[-1])], [expected] * 2, atol=1e-4)


@each_solver
def test_no_columns_and_wrong_shapes(device, name):
    solver = getattr(xs.solvers, name)
    x, info = solver(xs.eye(3), xs.ones((3, 0)))
    assert (x.shape, info) == ((3, 0), 0)
    with pytest.raises(ValueError, match="x0 has shape"):
        solver(xs.eye(3), xs.ones((3, 2)), xs.ones((3, 4)))
    with pytest.raises(ValueError, match="b has shape"):
        solver(xs.eye(3), xs.ones((2, 3)))
