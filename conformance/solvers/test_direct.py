"""The direct solvers, against dense factorisations and SciPy's conventions."""

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse.linalg

import xsparse as xs

from ..checks import assert_equal
from .problems import (
    DTYPES,
    Matvec,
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


def check(x, matrix, b):
    """Compare with a dense solve in double precision, in the dtype that the operands promote to."""
    dense = matrix.toarray() if scipy.sparse.issparse(matrix) else matrix
    expected = np.linalg.solve(dense.astype(np.promote_types(dense.dtype, "float64")), b)
    dtype = np.result_type(dense.dtype, b.dtype)
    atol = 200 * np.finfo(dtype).eps * abs(expected).max(initial=0)
    assert_equal(x, expected.astype(dtype), atol=atol)


@pytest.fixture
def system(device):
    matrix = stencil(default_float(device), drift=0.4, grid=(5, 6))
    return matrix, noise(30, matrix.dtype)


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_and_shape(device, dtype):
    require(dtype, device)
    matrix, b = stencil(dtype, drift=0.4)[::-1], noise((99, 3), dtype)
    ours = xs.asarray(matrix)
    check(x := xs.solvers.spsolve(ours, xs.asarray(b)), matrix, b)
    assert (x.device, x.format) == (device, "dense")
    check(xs.solvers.spsolve(ours, b[:, :1]), matrix, b[:, 0])
    check(xs.solvers.factorized(ours)(b[:, 0]), matrix, b[:, 0])
    lu = xs.solvers.splu(ours)
    for trans, transposed in {"N": matrix, "T": matrix.T, "H": matrix.conj().T}.items():
        check(lu.solve(b[:, :1], trans), transposed, b[:, :1])
    check(lu.solve(b, trans="t"), matrix.T, b)


@pytest.mark.parametrize("form", [xs.to_coo, xs.to_dense, xs.to_scipy, lambda a: a.mT.mT])
def test_forms_of_matrix(system, form):
    matrix, b = system
    check(xs.solvers.spsolve(form(xs.asarray(matrix)), b), matrix, b)


def test_mixed_dtypes(device):
    matrix, b = tridiagonal(9, "float32"), noise((9, 2), "complex64")
    check(xs.solvers.splu(xs.asarray(matrix)).solve(b), matrix, b)
    check(xs.solvers.spsolve(xs.asarray(1j * matrix), b.real), 1j * matrix, b.real)
    x = xs.solvers.spsolve(xs.asarray(matrix.astype("int32")), xs.arange(9))
    check(x, matrix.astype(default_float(device)), np.arange(9, dtype="float32"))


@pytest.mark.parametrize("store", [xs.to_csr, xs.to_coo])
def test_a_sparse_right_side(system, store):
    matrix = scipy.sparse.block_diag([system[0]] * 2).tocsr()
    b = np.eye(60, dtype=matrix.dtype)[:, ::7]
    x = xs.solvers.spsolve(xs.asarray(matrix), store(xs.asarray(b)))
    assert (x.format, x.nnz) == ("csr", 30 * 9)
    check(xs.to_dense(x), matrix, b)
    check(xs.solvers.spsolve(xs.asarray(matrix), store(xs.asarray(b[:, :1]))), matrix, b[:, 0])


@pytest.mark.extra
def test_a_sparse_inverse_is_solved_for_in_blocks(device):
    values = np.arange(1, 1501, dtype=default_float(device))
    inverse = xs.solvers.spsolve(xs.diags(values), xs.eye(1500, format="csr"))
    assert inverse.nnz == 1500
    assert_equal(xs.to_dense(inverse.diagonal()), 1 / values)


@pytest.mark.parametrize("size", [0, 1])
@pytest.mark.parametrize("columns", [(), (0,), (2,)])
def test_the_smallest_systems(device, size, columns):
    matrix, b = 2 * xs.eye(size, format="csr"), np.ones((size, *columns), default_float(device))
    assert_equal(xs.solvers.spsolve(matrix, b), b / 2)
    assert_equal(xs.solvers.spsolve_triangular(matrix, b), b / 2)
    assert_equal(xs.solvers.spilu(matrix).solve(b), b / 2)
    assert_equal(xs.solvers.spsolve(matrix, 0 * b), 0 * b)


@pytest.mark.parametrize("decades", [0, 30, 100])
def test_factors_and_solutions_however_rows_and_columns_are_scaled(device, decades):
    require("float64", device)
    rows, columns = 10 ** np.random.default_rng(0).uniform(-decades, decades, (2, 99))
    plain, x = stencil("float64", drift=0.4), noise(99, "float64")
    matrix = (plain * rows[:, None] * columns).tocsr()
    lu = xs.solvers.splu(xs.asarray(matrix))
    assert_equal(lu.solve(rows * (plain @ x)), x / columns, rtol=1e-9)
    assert_equal(lu.solve(columns * (plain.T @ x), "T"), x / rows, rtol=1e-9)

    assert (lu.shape, lu.L.format, lu.U.device) == ((99, 99), "csr", device)
    lower, upper, perm_r, perm_c = map(xs.to_numpy, (lu.L, lu.U, lu.perm_r, lu.perm_c))
    assert not (np.triu(lower) - np.eye(99)).any()
    assert not np.tril(upper, -1).any()
    assert lu.nnz >= np.count_nonzero(lower + upper)
    error = abs((lower @ upper)[perm_r][:, perm_c] - matrix)
    assert (error <= 1e-14 * (abs(lower) @ abs(upper))[perm_r][:, perm_c]).all()


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_float32_at_the_ends_of_its_range(device, scale):
    matrix, b = (stencil("float64") * scale).astype("float32"), noise(99, "float32")
    lu = xs.solvers.splu(ours := xs.asarray(matrix))
    check(lu.solve(b), matrix, b)
    assert xs.solvers.cg(ours, b, M=lu)[1] == 0
    with pytest.raises(ValueError, match="overflows" if scale < 1 else "underflows"):
        lu.solve(b * np.float32(1 / scale))


def test_a_pivot_that_is_too_small_is_mended_or_refused(device):
    require("float64", device)
    options, b = {"permc_spec": "NATURAL", "diag_pivot_thresh": 0}, np.array([0.3, 0.7, 0.1])
    matrix = np.array([[1e-11, 1, 0.3], [0.7, 1, 0.1], [0.9, 0.2, 1]])
    x = xs.solvers.splu(xs.asarray(matrix), **options).solve(b)
    assert relative_residual(matrix, x, b) < 1e-12
    matrix[0, 0] = 1e-30
    with pytest.raises(xs.solvers.SingularMatrixError):
        xs.solvers.splu(xs.asarray(matrix), **options)


def weighted_laplacian(dtype):
    matrix = stencil("float64")
    matrix.data *= np.random.default_rng(0).uniform(1, 2, matrix.nnz)
    return laplacian(matrix).astype(dtype)


SINGULAR = {
    "zero": lambda dtype: np.zeros((3, 3), dtype),
    "an empty row": lambda dtype: diagonal([1, 0, 1], dtype),
    "rows that share a column": lambda dtype: np.array([[1, 1, 1], [1, 0, 0], [1, 0, 0]], dtype),
    "equal rows": lambda dtype: np.ones((2, 2), dtype),
    "within rounding": lambda dtype: (np.arange(1, 10).reshape(3, 3) / 10).astype(dtype),
    "a Laplacian": weighted_laplacian,
    "Hilbert's": lambda dtype: scipy.linalg.hilbert(14).astype(dtype),
}


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", SINGULAR)
def test_a_singular_matrix_is_an_error(device, name, dtype):
    require(dtype, device)
    matrix = xs.to_csr(xs.asarray(SINGULAR[name](dtype)))
    with pytest.raises(RuntimeError, match="singular"):
        xs.solvers.splu(matrix)
    with pytest.raises(np.linalg.LinAlgError, match="singular"):
        xs.solvers.spsolve(matrix, xs.ones(matrix.shape[0], dtype=dtype))


@pytest.mark.extra
def test_random_patterns_are_solved_or_singular(device, capfd):
    require("float64", device)
    for seed in range(150):
        rng = np.random.default_rng(seed)
        size = rng.integers(5, 40)
        matrix = scipy.sparse.random_array((size, size), density=4 / size, rng=rng).toarray()
        ours, b = xs.to_csr(xs.asarray(matrix)), np.eye(size)[0]
        if np.linalg.matrix_rank(matrix) < size:
            with pytest.raises(xs.solvers.SingularMatrixError):
                xs.solvers.spsolve(ours, b)
        else:
            assert relative_residual(matrix, xs.solvers.spsolve(ours, b), b) < 1e-9
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("lower", [True, False])
def test_triangles(device, dtype, lower):
    require(dtype, device)
    triangle = (np.tril if lower else np.triu)(stencil(dtype, drift=0.4).toarray() / 4)
    np.fill_diagonal(triangle, np.linspace(1, 2, 99))
    ours, b = xs.to_csr(xs.asarray(triangle)), noise((99, 2), dtype)
    check(xs.solvers.spsolve_triangular(ours, b, lower), triangle, b)
    with pytest.raises(ValueError, match=f"Pass lower={lower}"):
        xs.solvers.spsolve_triangular(ours, b, not lower)
    ours[7, 7] = 0
    with pytest.raises(xs.solvers.SingularMatrixError, match="row 7"):
        xs.solvers.spsolve_triangular(ours, b, lower)
    np.fill_diagonal(triangle, 1)
    x = xs.solvers.spsolve_triangular(ours, b[:, 0], lower, unit_diagonal=True)
    check(x, triangle, b[:, 0])


@pytest.mark.parametrize(
    "wrap",
    [
        lambda lu: lu,
        lambda lu: lu.solve,
        lambda lu: scipy.sparse.linalg.LinearOperator(lu.shape, lu.solve),
    ],
    ids=["itself", "function", "LinearOperator"],
)
def test_factors_as_a_preconditioner(system, wrap):
    matrix, b = system
    ours, gmres = xs.asarray(matrix), xs.solvers.gmres
    assert counted(gmres, ours, b, M=wrap(xs.solvers.splu(ours)))[1:] == (0, 1)
    x, info, steps = counted(gmres, ours, b, M=wrap(xs.solvers.spilu(ours, drop_tol=0.1)))
    assert info == 0
    assert 1 < steps < counted(gmres, ours, b)[2] / 2
    assert relative_residual(matrix, x, b) <= 1e-5


def test_factors_keep_their_own_matrix(system):
    matrix, b = system
    ours, right = xs.asarray(matrix.copy()), xs.asarray(b.copy())
    lu = xs.solvers.splu(ours)
    ours.data *= 2
    lu.perm_c[:] = 0
    check(lu.solve(right), matrix, b)
    assert_equal(right, b)


def test_the_profile_shows_the_transfers(system, device):
    ours, b = xs.asarray(system[0]), xs.asarray(system[1])
    with xs.profile() as calls:
        xs.solvers.splu(ours).solve(b)
    assert [(call.op, call.device) for call in calls] == [("splu", device), ("solve", device)]
    assert "superlu:splu" in calls[0].steps
    if str(device) != "cpu":
        assert calls[0].host_bytes > ours.data.nbytes
        assert calls[1].host_bytes == 2 * b.nbytes


@pytest.mark.parametrize("name", ["spsolve", "spsolve_triangular"])
@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"A": np.ones((3, 2), "f")}, ValueError, "A must be square"),
        ({"A": np.diag(np.float32([1, np.nan, 1]))}, ValueError, "A holds NaN"),
        ({"b": [1.0, np.inf, 1.0]}, ValueError, "b holds NaN or infinity"),
        ({"b": [1.0, 2.0]}, ValueError, r"b has shape \(2,\)"),
        ({"b": 1.0}, ValueError, "b has shape"),
    ],
)
def test_bad_arguments(device, name, change, error, message):
    with pytest.raises(error, match=message):
        getattr(xs.solvers, name)(**{"A": xs.eye(3), "b": xs.ones(3)} | change)


def test_bad_factorisations(device):
    with pytest.raises(TypeError, match="needs an array"):
        xs.solvers.splu(Matvec(np.eye(3, dtype="f")))
    with pytest.raises(ValueError, match="panel_size"):
        xs.solvers.splu(xs.eye(3), panel_size=0)
    with pytest.raises(ValueError, match="trans"):
        xs.solvers.splu(xs.eye(3)).solve(xs.ones(3), "C")
