"""Small matrices for the solvers, built with SciPy, and what their tests share."""

import numpy as np
import pytest
import scipy.sparse

import xsparse as xs

from ..inputs import supported

DTYPES = ["float32", "float64", "complex64", "complex128"]


def require(dtype, device):
    if not supported([dtype], device):
        pytest.skip(f"{device} has no {dtype}")


def default_float(device):
    return np.dtype("float64" if device.has_float64 else "float32")


def stencil(dtype, *, drift=0.0, shift=0.0, grid=(9, 11)):
    """A five-point Laplacian. Without `drift` it is Hermitian, with phases if it is complex."""
    phase = np.exp(0.3j) if np.dtype(dtype).kind == "c" else 1.0
    bands = [-(1 + drift) * phase, 2.0 + shift / 2, (drift - 1) * np.conj(phase)]
    axes = (scipy.sparse.diags_array(bands, offsets=[-1, 0, 1], shape=(n, n)) for n in grid)
    return scipy.sparse.csr_array(scipy.sparse.kronsum(*axes)).astype(dtype)


def tridiagonal(size, dtype="float64"):
    bands = scipy.sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(size, size))
    return bands.tocsr().astype(dtype)


def diagonal(values, dtype):
    return scipy.sparse.diags_array(np.asarray(values, dtype)).tocsr()


def laplacian(matrix):
    """Change the diagonal so that the rows sum to zero, which makes the matrix singular."""
    return (matrix - scipy.sparse.diags_array(matrix.sum(axis=1))).tocsr().astype(matrix.dtype)


def orthogonal(size, seed=0):
    return np.linalg.qr(noise((size, size), "float64", seed))[0]


def noise(shape, dtype, seed=0):
    real, imaginary = np.random.default_rng(seed).standard_normal((2, *np.atleast_1d(shape)))
    return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)


def on_host(x):
    return xs.to_numpy(x) if isinstance(x, xs.Array) else x


def relative_residual(matrix, x, b):
    wide = np.complex128
    return np.linalg.norm(b - matrix @ on_host(x).astype(wide)) / np.linalg.norm(b.astype(wide))


def counted(solver, matrix, b, **options):
    """Solve, with ours or SciPy's, and return the solution, the signal and the number of steps."""
    calls = []
    if solver.__name__ == "gmres":
        options["callback_type"] = "pr_norm"
    x, info = solver(matrix, b, callback=lambda _: calls.append(None), **options)
    return x, info, len(calls)


class Matvec:
    """An operator that offers nothing but its shape and products, and reuses its result."""

    def __init__(self, matrix):
        self._matrix, self.shape, self._out = xs.asarray(matrix), matrix.shape, None

    def matvec(self, x):
        assert bool(xs.all(xs.isfinite(x)))
        self._out = self._matrix @ x if self._out is None else self._out
        self._out[...] = self._matrix @ x
        return self._out

    def rmatvec(self, x):
        return xs.conj(xs.conj(x) @ self._matrix)


class Matmul:
    """An operator that offers nothing but its shape and ``@``."""

    def __init__(self, matrix):
        self._matrix, self.shape = xs.asarray(matrix), matrix.shape

    def __matmul__(self, x):
        return self._matrix @ x

    def __rmatmul__(self, x):
        return x @ self._matrix
