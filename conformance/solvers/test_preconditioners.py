"""`fsai` against its definition, and `multigrid` by the steps that it leaves to `cg`."""

import numpy as np
import pytest
import scipy.sparse

import xsparse as xs

from ..devices import varying_on_cpu
from .problems import (
    DTYPES,
    counted,
    default_float,
    diagonal,
    laplacian,
    noise,
    relative_residual,
    require,
    stencil,
    tridiagonal,
)

each_preconditioner = pytest.mark.parametrize("name", ["fsai", "multigrid"])


def as_dense(operator):
    return xs.to_numpy(operator @ xs.eye(operator.shape[0], dtype=operator.dtype))


def steps_of(matrix, M, b=None):
    b = matrix @ noise(matrix.shape[0], matrix.dtype) if b is None else b
    x, info, steps = counted(xs.solvers.cg, xs.asarray(matrix), b, M=M, maxiter=100)
    assert info == 0
    assert relative_residual(matrix, x, b) <= 1.05e-5
    return steps


def fsai_by_definition(dense, longest=64):
    factor, scales = np.zeros_like(dense), np.sqrt(dense.diagonal().real)
    for row in range(len(dense)):
        strengths = abs(dense[row, : row + 1]) / scales[: row + 1]
        own = np.sort([at for at in np.argsort(-strengths)[:longest] if strengths[at]])
        factor[row, own] = np.linalg.inv(np.linalg.cholesky(dense[np.ix_(own, own)]))[-1]
    return factor.conj().T @ factor


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.extra
def test_fsai_is_as_defined(device, dtype):
    require(dtype, device)
    matrix = stencil(dtype, grid=(4, 5)) + diagonal(np.arange(20), dtype)
    found = as_dense(xs.solvers.fsai(xs.asarray(matrix)))
    expected = fsai_by_definition(matrix.toarray())
    np.testing.assert_allclose(found, expected, atol=10 * np.finfo(dtype).eps)


@pytest.mark.exhaustive
def test_fsai_keeps_the_strongest_entries_of_long_rows(device):
    half = noise((70, 200), default_float(device))
    dense = half @ half.T
    found = as_dense(xs.solvers.fsai(dense))
    np.testing.assert_allclose(found, fsai_by_definition(dense), atol=1e-6)


@pytest.mark.extra
def test_fsai_is_definite_where_the_matrix_is_not(device):
    for coupling in (-1, 3):
        found = as_dense(xs.solvers.fsai(np.float32([[1, coupling], [coupling, 1]]) * 4))
        np.testing.assert_allclose(found, np.eye(2) / 4)


def anisotropic(size):
    return scipy.sparse.kronsum(tridiagonal(size), 1e-3 * tridiagonal(size)).tocsr()


def jumping(size):
    """Conductances that differ by ten thousand between the halves of a square."""
    links = scipy.sparse.triu(stencil("float64", grid=(size, size)), 1).tocoo()
    links.data *= np.where(links.col < size * size // 2, 1e4, 1)
    return laplacian(links + links.T) + diagonal(np.arange(size * size) < size, "float64")


GRIDS = {
    "Poisson": lambda size: stencil("float64", grid=(size, size)),
    "Neumann": lambda size: laplacian(stencil("float64", grid=(size, size))),
    "anisotropic": anisotropic,
    "jumping": jumping,
}


@varying_on_cpu("kind", *GRIDS)
def test_multigrid_takes_few_steps_on_any_grid(device, kind):
    matrices = [GRIDS[kind](size).astype("float32") for size in (20, 80)]
    small, large = (steps_of(each, xs.solvers.multigrid(xs.asarray(each))) for each in matrices)
    assert large <= min(small + 3, 9)


@pytest.mark.extra
@pytest.mark.parametrize(("dtype", "cycle"), [("float32", "W"), ("complex64", "V")])
def test_a_cycle_is_hermitian_definite_and_repeatable(device, dtype, cycle):
    matrix = stencil(dtype, grid=(18, 18))
    first, second = (as_dense(xs.solvers.multigrid(matrix, cycle=cycle)) for _ in range(2))
    np.testing.assert_array_equal(first, second)
    np.testing.assert_allclose(first, first.conj().T, atol=1e-5)
    values = np.linalg.eigvals(first @ matrix).real
    assert 0.1 < values.min() < values.max() < 1.001


@pytest.mark.extra
def test_a_near_null_space_in_other_units_with_a_dependent_column(device):
    units = np.float32(
        10 ** np.random.default_rng(0).uniform(-1, 1, 1600) * (-1) ** np.arange(1600)
    )
    matrix = diagonal(units, "f") @ stencil("f", grid=(40, 40)) @ diagonal(units, "f")
    for B in (1 / units, np.stack([1 / units, 2 / units], axis=1)):
        assert steps_of(matrix, xs.solvers.multigrid(matrix, B)) <= 8


@pytest.mark.extra
def test_a_laplacian_with_many_components_and_lone_vertices(device):
    parts = [laplacian(tridiagonal(size, "float32")) * 0.3 for size in [1, 2, 3, 40] * 120]
    matrix = scipy.sparse.block_diag(parts, "csr")
    assert steps_of(matrix, xs.solvers.multigrid(matrix)) <= 12


@each_preconditioner
@pytest.mark.extra
@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_the_size_of_the_matrix_changes_nothing(device, name, scale):
    matrix, b, build = stencil("f", grid=(18, 18)), noise(324, "f"), getattr(xs.solvers, name)
    found = xs.to_numpy(build(matrix * scale) @ b) * scale
    np.testing.assert_allclose(found, xs.to_numpy(build(matrix) @ b), atol=1e-4)


@each_preconditioner
@pytest.mark.extra
@pytest.mark.parametrize("size", [0, 1, 400])
def test_a_diagonal_matrix_is_inverted(device, name, size):
    values = np.arange(1, size + 1)
    M = getattr(xs.solvers, name)(xs.asarray(np.diag(values)))
    np.testing.assert_allclose(xs.to_numpy(M @ values), np.ones(size), rtol=1e-6)


@each_preconditioner
@pytest.mark.extra
@pytest.mark.parametrize(
    ("matrix", "error", "message"),
    [
        (np.ones((2, 3), "f"), ValueError, "square"),
        (np.float32([[1, 1], [1, 0]]), ValueError, "row 1 has 0"),
        (-np.eye(2, dtype="f"), ValueError, "solve with -A"),
        (np.float32([[1, np.inf], [0, 1]]), ValueError, "NaN or infinity"),
        (lambda x: x, TypeError, "needs an array"),
    ],
)
def test_bad_matrices(device, name, matrix, error, message):
    with pytest.raises(error, match=message):
        getattr(xs.solvers, name)(matrix)


@pytest.mark.extra
@pytest.mark.parametrize("B", [[1.0], [0.0, 0.0], [1.0, np.nan], np.ones((2, 0), "f")])
def test_bad_near_null_spaces(device, B):
    with pytest.raises(ValueError, match=r"^B "):
        xs.solvers.multigrid(xs.eye(2), B)
