"""SciPy's own solvers take a sparse cpu matrix as they take one of theirs."""

import functools

import numpy as np
import pytest
import scipy.sparse.linalg

import xsparse as xs
from conformance.solvers.problems import noise, stencil

ITERATIVE = "bicg", "bicgstab", "cg", "cgs", "gcrotmk", "gmres", "lgmres", "qmr", "tfqmr"


def iterate(name, a, x):
    return getattr(scipy.sparse.linalg, name)(a, x[:, 0])[0]


CALLS = {
    **{name: functools.partial(iterate, name) for name in (*ITERATIVE, "lsqr", "lsmr")},
    "minres": lambda a, x: scipy.sparse.linalg.minres(a.real, x[:, 0].real)[0],
    "preconditioner": lambda a, x: scipy.sparse.linalg.cg(a, x[:, 0], M=abs(a))[0],
    "eigsh": lambda a, x: np.sort(scipy.sparse.linalg.eigsh(a, 2, v0=x[:, 0])[0]),
    "eigs": lambda a, x: scipy.sparse.linalg.eigs(a, 1, v0=x[:, 0])[0],
    "svds": lambda a, x: scipy.sparse.linalg.svds(a[:20], 2, rng=0)[1],
    "lobpcg": lambda a, x: scipy.sparse.linalg.lobpcg(a, x, maxiter=80)[0],
    "lobpcg with B and M": lambda a, x: scipy.sparse.linalg.lobpcg(
        a, x, B=abs(a), M=abs(a), maxiter=200, largest=False
    )[0],
}


@pytest.mark.parametrize(("dtype", "store"), [("float64", xs.to_csr), ("complex128", xs.to_coo)])
@pytest.mark.parametrize("name", CALLS)
def test_solver(name, dtype, store):
    matrix, vectors = stencil(dtype, shift=3.0, grid=(5, 6)), noise((30, 2), dtype)
    result = CALLS[name](store(xs.asarray(matrix, device="cpu")), vectors.copy())
    np.testing.assert_allclose(result, CALLS[name](matrix, vectors), atol=1e-6)


def test_our_preconditioner():
    matrix, b = stencil("float64"), noise(99, "float64")
    inverse = xs.solvers.jacobi(xs.asarray(matrix, device="cpu"))
    x, info = scipy.sparse.linalg.cg(matrix, b, M=inverse, rtol=1e-9)
    assert info == 0
    np.testing.assert_allclose(matrix @ x, b, atol=1e-7)
