"""LOBPCG against dense eigenvalues, and its error wherever the true residual is too large."""

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse
from scipy.sparse.linalg import ArpackNoConvergence

import xsparse as xs

from ..devices import varying_on_cpu
from .problems import default_float, diagonal, laplacian, noise, require, stencil, tridiagonal


def residuals(matrix, mass, values, vectors):
    w, v = xs.to_numpy(values), xs.to_numpy(vectors)
    return np.linalg.norm(matrix @ v - w * (v if mass is None else mass @ v), axis=0)


@varying_on_cpu("dtype", "float32", "float64", "complex64", "complex128")
@varying_on_cpu("largest", False, True)
def test_a_generalised_problem(device, dtype, largest):
    require(dtype, device)
    matrix, mass = stencil(dtype), diagonal(np.linspace(1, 2, 99), dtype)
    tol = 1e-4 if np.finfo(dtype).bits == 32 else 1e-10
    values, vectors = xs.solvers.lobpcg(
        xs.asarray(matrix), noise((99, 3), dtype), B=mass, tol=tol, maxiter=300, largest=largest
    )
    expected = scipy.linalg.eigvalsh(matrix.toarray(), mass.toarray())[:: -1 if largest else 1]
    assert (values.dtype, vectors.dtype, vectors.device) == (np.finfo(dtype).dtype, dtype, device)
    np.testing.assert_allclose(xs.to_numpy(values), expected[:3], atol=tol)
    assert residuals(matrix, mass, values, vectors).max() <= 1.05 * tol
    v = xs.to_numpy(vectors)
    np.testing.assert_allclose(v.conj().T @ mass @ v, np.eye(3), atol=tol)


@pytest.mark.extra
def test_constraints_functions_and_histories(device):
    matrix = stencil(default_float(device))
    expected, lowest = np.linalg.eigh(matrix.toarray())
    ours, start = xs.asarray(matrix), noise((99, 2), matrix.dtype)
    options = {"retLambdaHistory": True, "retResidualNormsHistory": True, "largest": False}
    values, _, history, lengths = xs.solvers.lobpcg(
        lambda x: ours @ x, start, M=xs.solvers.splu(ours), Y=lowest[:, :2], maxiter=30, **options
    )
    np.testing.assert_allclose(xs.to_numpy(values), expected[2:4], rtol=1e-4)
    assert len(history) == len(lengths) > 2
    assert xs.all(history[-1] == values)


@pytest.mark.extra
@pytest.mark.parametrize(("size", "scale"), [(4, 1), (99, 1e-30), (99, 1e30)])
def test_small_matrices_and_extreme_scales(device, size, scale):
    matrix = diagonal(np.r_[np.ones(size - 2), 2, 3] * scale, "float32")
    tol = 1e25 if scale > 1 else None
    values, _ = xs.solvers.lobpcg(xs.asarray(matrix), noise((size, 2), "float32"), tol=tol)
    np.testing.assert_allclose(xs.to_numpy(values), [3 * scale, 2 * scale], rtol=1e-4)


@pytest.mark.extra
@pytest.mark.parametrize("options", [{"maxiter": 2}, {"tol": 1e-12, "maxiter": 200}])
def test_a_residual_that_is_too_large_is_an_error(device, options):
    with pytest.raises(ArpackNoConvergence, match=r"0/2 .* the residuals are"):
        xs.solvers.lobpcg(xs.asarray(stencil("float32")), noise((99, 2), "float32"), **options)


@pytest.mark.extra
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"X": np.ones((99, 2), "f")}, "linearly dependent"),
        ({"X": np.ones(99, "f")}, "X must be a matrix"),
        ({"X": np.ones((9, 1), "f")}, "X has shape"),
        ({"X": np.full((99, 1), np.nan, "f")}, "X holds NaN"),
        ({"Y": np.ones((9, 1), "f")}, "Y has shape"),
        ({"A": stencil("float32", drift=0.5)}, "non-symmetric"),
        ({"A": stencil("float32") * np.nan}, "NaN"),
        ({"B": -stencil("float32")}, "positive definite"),
    ],
)
def test_bad_arguments(device, change, message):
    with pytest.raises(ValueError, match=message):
        xs.solvers.lobpcg(**{"A": stencil("float32"), "X": noise((99, 2), "float32")} | change)


@pytest.mark.extra
def test_by_default_it_runs_until_it_has_converged(device):
    if not device.has_float64:
        pytest.skip("this needs float64")
    matrix = np.diag(np.full(300, 2.0)) - np.eye(300, k=1) - np.eye(300, k=-1)
    values, _ = xs.solvers.lobpcg(xs.to_csr(xs.asarray(matrix)), noise((300, 2), "float64"))
    np.testing.assert_allclose(xs.to_numpy(values), np.linalg.eigvalsh(matrix)[:-3:-1], rtol=1e-7)


@pytest.mark.extra
@pytest.mark.parametrize(("dtype", "size"), [("float32", 500), ("float64", 10_000)])
def test_the_default_tolerance_resolves_small_eigenvalues(device, dtype, size):
    require(dtype, device)
    line = xs.diags([-1.0, 2.0, -1.0], [-1, 0, 1], (size, size), dtype=dtype)
    inverse = xs.solvers.multigrid(line)
    values, _ = xs.solvers.lobpcg(line, noise((size, 2), dtype), M=inverse, largest=False)
    expected = 2 - 2 * np.cos(np.pi * np.arange(1, 3) / (size + 1))
    np.testing.assert_allclose(xs.to_numpy(values), expected, rtol=5e-3)


@pytest.mark.extra
def test_the_default_tolerance_is_in_reach_for_a_null_vector(device):
    matrix = diagonal(np.arange(99), "float32")
    values, _ = xs.solvers.lobpcg(xs.asarray(matrix), noise((99, 1), "float32"), largest=False)
    assert abs(values[0]) < 1e-5


@pytest.mark.extra
def test_multigrid_does_not_hide_the_null_vector_of_a_laplacian(device):
    path = laplacian(tridiagonal(40, "float32"))
    matrix = xs.asarray(scipy.sparse.kronsum(path, path))
    inverse = xs.solvers.multigrid(matrix)
    for start in noise((1600, 3), "float32").T:
        values, _ = xs.solvers.lobpcg(matrix, start[:, None], M=inverse, largest=False)
        assert abs(values[0]) < 1e-5
