"""The solvers beside SciPy's on matrices of the SuiteSparse collection, most ill-conditioned."""

import numpy as np
import pytest
import scipy.sparse.linalg

import xsparse as xs
from conformance.solvers.problems import counted, relative_residual


@pytest.fixture
def matrices(name, data_folder, device):
    if not device.has_float64:
        pytest.skip("these matrices need float64")
    ours = xs.astype(xs.to_csr(xs.io.read(data_folder / "matrices" / f"{name}.mtx.gz")), xs.float64)
    return ours, xs.to_scipy(ours)


@pytest.mark.parametrize(
    ("name", "solver", "is_scaled", "maxiter"),
    [
        ("bcsstk13", "cg", True, 2000),
        ("bcsstk13", "cg", False, 300),
        ("bcsstk13", "bicgstab", True, 2000),
        ("cryg2500", "gmres", False, 10),
        ("cryg2500", "bicgstab", False, 10),
        ("adder_dcop_05", "gmres", False, 10),
        ("bayer10", "gmres", False, 5),
    ],
)
@pytest.mark.extra
def test_square_systems(matrices, solver, is_scaled, maxiter):
    ours, theirs = matrices
    b, options = theirs @ np.ones(theirs.shape[0]), {"rtol": 1e-6, "maxiter": maxiter}
    inverse = xs.solvers.jacobi(ours) if is_scaled else None
    x, info, steps = counted(getattr(xs.solvers, solver), ours, b, M=inverse, **options)
    inverse = scipy.sparse.diags_array(1 / theirs.diagonal()) if is_scaled else None
    y, signal, expected = counted(
        getattr(scipy.sparse.linalg, solver), theirs, b, M=inverse, **options
    )
    assert info == signal
    # Rounding alone moves bicgstab's count by a third on such matrices.
    assert steps == pytest.approx(expected, rel=0.5 if solver == "bicgstab" else 0.05)
    assert relative_residual(theirs, x, b) <= max(1e-6, 3 * relative_residual(theirs, y, b))


@pytest.mark.parametrize("name", ["bcsstk13"])
@pytest.mark.extra
def test_minres_does_not_stop_because_b_is_long(matrices):
    """SciPy's claims success here after one step, with a relative residual of 0.4."""
    ours, theirs = matrices
    b = theirs @ np.ones(theirs.shape[0])
    x, info = xs.solvers.minres(ours, b, M=xs.solvers.jacobi(ours), rtol=1e-6)
    assert info == 0
    assert relative_residual(theirs, x, b) <= 1e-6


@pytest.mark.parametrize("name", ["adder_dcop_05", "bayer10", "rajat01"])
@pytest.mark.extra
def test_least_squares(matrices):
    ours, theirs = matrices
    b, options = theirs @ np.ones(theirs.shape[0]), {"atol": 1e-5, "btol": 1e-5}
    x, stop, *_ = xs.solvers.lsmr(ours, b, **options)
    y, signal, *_ = scipy.sparse.linalg.lsmr(theirs, b, **options)
    assert stop == signal == 1
    assert relative_residual(theirs, x, b) <= min(1.01e-3, 1.2 * relative_residual(theirs, y, b))


@pytest.mark.parametrize("name", ["bcsstk13", "ca-AstroPh"])
@pytest.mark.extra
def test_eigenvalues(matrices):
    expected = scipy.sparse.linalg.eigsh(matrices[1], rng=0)[0]
    np.testing.assert_allclose(xs.to_numpy(xs.solvers.eigsh(matrices[0])[0]), expected, rtol=1e-12)


@pytest.mark.parametrize("name", ["cryg2500", "bayer10"])
@pytest.mark.extra
def test_singular_values(matrices):
    expected = scipy.sparse.linalg.svds(matrices[1], rng=0)[1]
    np.testing.assert_allclose(xs.to_numpy(xs.solvers.svds(matrices[0])[1]), expected, rtol=1e-12)


@pytest.mark.parametrize("name", ["bcsstk13"])
def test_the_lowest_modes_of_a_stiffness_matrix(matrices):
    expected = scipy.sparse.linalg.eigsh(matrices[1], sigma=0, rng=0)[0]
    values, vectors = map(xs.to_numpy, xs.solvers.eigsh(matrices[0], sigma=0))
    np.testing.assert_allclose(values, expected, rtol=1e-8)
    np.testing.assert_allclose(matrices[1] @ vectors, vectors * values, atol=1e-6 * values[0])


@pytest.mark.parametrize("name", ["bcsstk13", "cryg2500", "adder_dcop_05", "bayer10"])
def test_direct_solutions(matrices):
    ours, theirs = matrices
    b = theirs @ np.ones(theirs.shape[0])
    assert relative_residual(theirs, xs.solvers.spsolve(ours, b), b) < 1e-13


@pytest.mark.parametrize("name", ["rajat01", "bcspwr10"])
def test_patterns_of_ones_that_are_singular(matrices):
    with pytest.raises(xs.solvers.SingularMatrixError):
        xs.solvers.splu(matrices[0])


@pytest.mark.parametrize("name", ["bcsstk13"])
@pytest.mark.extra
def test_fsai_saves_most_of_jacobis_steps(matrices):
    ours, theirs = matrices
    b = theirs @ np.ones(theirs.shape[0])
    inverse = scipy.sparse.diags_array(1 / theirs.diagonal())
    expected = counted(scipy.sparse.linalg.cg, theirs, b, M=inverse, rtol=1e-8)[2]
    x, info, steps = counted(xs.solvers.cg, ours, b, M=xs.solvers.fsai(ours), rtol=1e-8)
    assert info == 0
    assert steps < 0.4 * expected
    assert relative_residual(theirs, x, b) <= 1e-8
