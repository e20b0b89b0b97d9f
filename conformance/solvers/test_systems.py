"""Linear systems and least squares: SciPy's steps and signals, and no false success."""

from unittest import mock

import numpy as np
import pytest
import scipy.sparse.linalg

import xsparse as xs
from array_api.extend import is_host
from xsparse.ops import products

from ..inputs import sparse_from
from .problems import (
    DTYPES,
    Matmul,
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

SQUARE = {"cg": {}, "minres": {"shift": -1.0}, "gmres": {"drift": 0.3}, "bicgstab": {"drift": 0.3}}
each_solver = pytest.mark.parametrize("name", SQUARE)
with_lsmr = pytest.mark.parametrize("name", [*SQUARE, "lsmr"])


def solve(name, *arguments, **options):
    """Return the solution, and whether the solver claims one."""
    x, signal, *_ = getattr(xs.solvers, name)(*arguments, **options)
    return x, signal in (0, 1, 2, 4, 5) if name == "lsmr" else signal == 0


@pytest.fixture
def easy(device):
    matrix = stencil(default_float(device), shift=4.0, grid=(5, 6))
    return matrix, noise(30, matrix.dtype)


@each_solver
@pytest.mark.parametrize("dtype", DTYPES)
def test_steps_and_residual_are_scipys(device, name, dtype):
    require(dtype, device)
    matrix, b = stencil(dtype, **SQUARE[name]), noise(99, dtype)
    rtol = 1e-4 if np.finfo(dtype).bits == 32 else 1e-8
    x, info, steps = counted(getattr(xs.solvers, name), xs.asarray(matrix), b, rtol=rtol)
    assert (info, x.dtype, x.device) == (0, dtype, device)
    assert relative_residual(matrix, x, b) <= rtol
    if name == "minres":  # SciPy's has a weaker test. Full GMRES has the same iterates.
        expected = counted(scipy.sparse.linalg.gmres, matrix, b, rtol=rtol, restart=99)[2]
        assert expected <= steps <= 1.5 * expected
    else:
        expected = counted(getattr(scipy.sparse.linalg, name), matrix, b, rtol=rtol)[2]
        assert abs(steps - expected) <= 1 + expected // 10


@pytest.mark.every_mode
def test_a_stencil_and_its_shuffled_form_have_one_solution(device):
    """A backend may multiply the first by diagonals, but not the second."""
    matrix = stencil(default_float(device), drift=0.3, shift=4.0)[:, :80]
    b, order = noise(99, matrix.dtype), np.random.default_rng(0).permutation(99)
    expected = np.linalg.lstsq(matrix.toarray(), b)[0]
    for rows in (slice(None), order):
        x = xs.solvers.lsmr(xs.asarray(matrix[rows]), b[rows])[0]
        np.testing.assert_allclose(xs.to_numpy(x), expected, atol=1e-5)


@each_solver
def test_jacobi_and_a_first_guess(device, name):
    dtype = default_float(device)
    scales = scipy.sparse.diags_array(np.geomspace(1, 8, 99))
    matrix = (scales @ stencil(dtype, shift=1.0) @ scales).astype(dtype)
    b, x0 = noise(99, dtype), noise(99, dtype, seed=1) / 100
    ours, inverse = xs.asarray(matrix), scipy.sparse.diags_array(1 / matrix.diagonal())
    guess = xs.asarray(x0.copy())
    x, info, steps = counted(
        getattr(xs.solvers, name), ours, b, x0=guess, M=xs.solvers.jacobi(ours)
    )
    peer = getattr(scipy.sparse.linalg, name.replace("minres", "cg"))  # For its stopping test.
    y, _, expected = counted(peer, matrix, b, x0=x0, M=inverse)
    assert info == 0
    assert abs(steps - expected) <= 1
    np.testing.assert_allclose(xs.to_numpy(x), y, atol=2e-4)
    np.testing.assert_array_equal(xs.to_numpy(guess), x0)


@each_solver
@pytest.mark.extra
def test_running_out_of_steps(device, name):
    matrix = stencil(default_float(device), **SQUARE[name])
    b = noise(99, matrix.dtype)
    options = {"maxiter": 3, "restart": 4} if name == "gmres" else {"maxiter": 3}
    x, info = getattr(xs.solvers, name)(xs.asarray(matrix), b, **options)
    y, expected = getattr(scipy.sparse.linalg, name)(matrix, b, **options)
    assert info == expected == 3
    np.testing.assert_allclose(xs.to_numpy(x), y, atol=1e-4)


@with_lsmr
@pytest.mark.parametrize(
    "form",
    [
        lambda a: xs.to_coo(xs.asarray(a)),
        lambda a: xs.asarray(a.toarray()),
        lambda a: xs.to_coo(xs.asarray(a.toarray()), sparse_dim=1),
        lambda a: sparse_from(a.toarray(), "csr", fill=-1),
        scipy.sparse.csc_matrix,
        scipy.sparse.linalg.aslinearoperator,
        Matvec,
        Matmul,
    ],
    ids=["coo", "dense", "hybrid", "filled", "scipy", "LinearOperator", "matvec", "matmul"],
)
@pytest.mark.extra
def test_forms_of_matrix(easy, name, form):
    matrix, b = easy
    x, is_solved = solve(name, form(matrix), b[:, None])
    assert (is_solved, x.shape, x.dtype) == (True, (30,), b.dtype)
    assert relative_residual(matrix, x, b) < 2e-4


@with_lsmr
@pytest.mark.extra
def test_mixed_dtypes(easy, name, device):
    matrix, b = easy
    for left, right in [("int32", "int64"), ("float32", "complex64"), ("float16", "float16")]:
        target = noise(30, right) if right != "int64" else np.arange(30)
        x, is_solved = solve(name, xs.astype(xs.asarray(matrix), left), target)
        assert is_solved
        assert x.dtype == {"int64": b.dtype, "float16": "float32"}.get(right, right)
        assert relative_residual(matrix, x, target) < 5e-4


@with_lsmr
@pytest.mark.parametrize(
    ("of_matrix", "of_b"), [(1, 1e-30), (1, 1e30), (1e-30, 1), (1e30, 1), (1e-30, 1e-30)]
)
def test_operands_whose_squares_are_out_of_range(easy, name, of_matrix, of_b):
    matrix, b = (easy[0] * of_matrix).astype("float32"), (easy[1] * of_b).astype("float32")
    ours = xs.asarray(matrix)
    for options in [{}] if name == "lsmr" else [{}, {"M": xs.solvers.jacobi(ours)}]:
        x, is_solved = solve(name, ours, b, **options)
        assert is_solved
        assert relative_residual(matrix, x, b) < 1.1e-5


@with_lsmr
@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_a_solution_that_is_out_of_range_is_no_success(easy, name, scale):
    matrix, b = (easy[0] * scale).astype("float32"), (easy[1] / scale).astype("float32")
    assert not solve(name, xs.asarray(matrix), b)[1]


@each_solver
def test_a_first_guess_that_is_far_off(easy, name):
    matrix, b = easy
    x, is_solved = solve(name, xs.asarray(matrix), b, x0=1e12 * b, maxiter=200)
    assert is_solved
    assert relative_residual(matrix, x, b) < 2e-5


def test_minres_does_not_stop_because_x_is_long(device):
    require("float64", device)
    x, info = xs.solvers.minres(xs.asarray(tridiagonal(1000)), np.ones(1000))
    assert info == 0
    assert float(x[500]) == pytest.approx(125_250, rel=1e-6)
    assert relative_residual(tridiagonal(1000), x, np.ones(1000)) <= 1e-5


def test_lsmr_does_not_stop_because_x_is_long(device):
    require("float64", device)
    matrix, b = tridiagonal(100), np.ones(100)
    x, stop, _, normr, *_ = xs.solvers.lsmr(xs.asarray(matrix), b, maxiter=2000)
    assert stop == 1
    assert relative_residual(matrix, x, b) == pytest.approx(normr / 10)
    assert normr / 10 < 1.1e-4


def test_lsmr_fits_a_column_in_other_units(device):
    require("float64", device)
    matrix, b = noise((60, 4), "float64") * [1, 1, 1, 1e-7], noise(60, "float64", seed=1)
    x, stop, *_ = xs.solvers.lsmr(xs.to_csr(xs.asarray(matrix)), b, maxiter=50)
    assert stop == 2
    np.testing.assert_allclose(xs.to_numpy(x), np.linalg.lstsq(matrix, b)[0], rtol=1e-4)


def test_lsmr_damps_towards_x0_when_b_is_zero(easy):
    matrix, x0 = easy
    x, is_solved = solve("lsmr", xs.asarray(matrix), 0 * x0, damp=2.0, x0=x0)
    expected = np.linalg.solve((matrix.T @ matrix).toarray() + 4 * np.eye(30), 4 * x0)
    assert is_solved
    np.testing.assert_allclose(xs.to_numpy(x), expected, atol=1e-4)


@each_solver
def test_a_tolerance_that_the_dtype_cannot_reach(easy, name):
    """It gives up once restarts stop helping, with the best x that there is."""
    matrix, b = easy[0].astype("float32"), easy[1].astype("float32")
    solver = getattr(xs.solvers, name)
    x, info, steps = counted(solver, xs.asarray(matrix), b, rtol=1e-12, maxiter=10**6)
    assert info == 10**6
    assert steps < 300
    assert relative_residual(matrix, x, b) < 2e-7


UNSUITABLE = {
    "indefinite": lambda a: (a - diagonal([7.7] * 30, a.dtype), None),
    "not symmetric": lambda a: (a + 3 * scipy.sparse.triu(a, 1), None),
    "complex symmetric": lambda a: (a + diagonal([5j] * 30, "complex64"), None),
    "ill-conditioned": lambda a: (a * np.geomspace(1e-12, 1, 30, dtype=a.dtype), None),
    "M is zero": lambda a: (a, 0 * a),
    "M is singular": lambda a: (a, diagonal(np.arange(30) % 2, a.dtype)),
    "M hides rows": lambda a: (a, diagonal(np.geomspace(1e-12, 1, 30), a.dtype)),
    "M is NaN": lambda a: (a, np.nan * a),
}


@each_solver
@pytest.mark.parametrize("kind", UNSUITABLE)
@pytest.mark.extra
def test_success_is_what_the_true_residual_says(easy, name, kind):
    (matrix, inverse), b = UNSUITABLE[kind](easy[0]), easy[1]
    maxiter = 5 if name == "gmres" else 100
    x, is_solved = solve(name, xs.asarray(matrix), b, M=inverse, maxiter=maxiter)
    assert is_solved == (relative_residual(matrix, x, b) <= 1e-5)


@with_lsmr
def test_systems_that_end_at_once(easy, name):
    matrix, b = easy
    x, is_solved = solve(name, xs.asarray(matrix), 0 * b, x0=b)
    assert is_solved
    assert not xs.to_numpy(x).any()
    x, is_solved = solve(name, Matvec(2 * np.eye(30, dtype=b.dtype)), b)
    assert is_solved
    np.testing.assert_allclose(xs.to_numpy(x), b / 2, rtol=1e-5)
    for size in (0, 1):
        x, is_solved = solve(name, xs.eye(size, format="csr"), xs.ones(size))
        assert (is_solved, xs.to_numpy(x).tolist()) == (True, [1.0] * size)


@with_lsmr
@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("where", ["A", "b", "x0"])
def test_what_is_not_finite_is_never_a_success(easy, name, bad, where):
    matrix, b = easy
    x0 = np.zeros_like(b)
    {"A": matrix.data, "b": b, "x0": x0}[where][3] = bad
    signal = getattr(xs.solvers, name)(xs.asarray(matrix), b, x0=x0, maxiter=10**9)[1]
    assert signal == (7 if name == "lsmr" else 10**9)
    assert where != "A" or not solve(name, xs.asarray(matrix), 0 * b)[1]


@each_solver
@pytest.mark.extra
def test_singular_matrices(device, name):
    matrix = laplacian(stencil(default_float(device), grid=(3, 4))).toarray()
    b = noise(12, matrix.dtype)
    x, is_solved = solve(name, xs.asarray(matrix), b - b.mean())
    assert is_solved
    assert relative_residual(matrix, x, b - b.mean()) < 1e-3
    for singular in (matrix, np.diag(np.arange(12, dtype=b.dtype)), 0 * matrix):
        x, is_solved = solve(name, xs.asarray(singular), b + 1, maxiter=40)
        assert not is_solved
        if name == "minres":  # It alone promises least squares.
            assert np.linalg.norm(singular @ (b + 1 - singular @ xs.to_numpy(x))) < 1e-2


def test_breakdowns(device):
    swap, unit = np.float32([[0, 1], [1, 0]]), np.float32([1, 0])
    assert xs.solvers.cg(xs.asarray(swap), unit)[1] == 20
    stalled = np.float32([[1, 0, 1], [1, 1, 0], [0, 1, 1]]), np.float32([1, 0, 0])
    for (matrix, b), signal in [((swap, unit), -11), (stalled, -10)]:
        assert xs.solvers.bicgstab(xs.asarray(matrix), b)[1] == signal
        assert scipy.sparse.linalg.bicgstab(matrix, b)[1] == signal


@pytest.mark.extra
def test_minres_shift_and_symmetry(easy, capsys):
    matrix, b = easy
    x, info = xs.solvers.minres(xs.asarray(matrix), b, shift=1.5, check=True, show=True)
    assert info == 0
    assert relative_residual(matrix - 1.5 * np.eye(30), x, b) < 2e-4
    assert "norm(r)" in capsys.readouterr().out
    lopsided = xs.asarray(stencil(b.dtype, drift=0.9, grid=(5, 6)))
    assert xs.solvers.minres(lopsided, b)[1] > 0
    with pytest.raises(ValueError, match="non-symmetric"):
        xs.solvers.minres(lopsided, b, check=True)
    with pytest.raises(ValueError, match="indefinite preconditioner"):
        xs.solvers.minres(xs.asarray(matrix), b, M=-xs.eye(30))


@pytest.mark.parametrize("kind", ["x", "pr_norm", "legacy"])
@pytest.mark.extra
def test_gmres_callbacks(device, kind):
    matrix = stencil(default_float(device), drift=0.3)
    b, ours, theirs = 7 * noise(99, matrix.dtype), [], []
    options = {"restart": 3, "maxiter": 4, "callback_type": kind, "x0": "Mb"}
    _, info = xs.solvers.gmres(xs.asarray(matrix), b, callback=ours.append, **options)
    scipy.sparse.linalg.gmres(matrix, b, callback=lambda x: theirs.append(x.copy()), **options)
    assert info == 4
    np.testing.assert_allclose([xs.to_numpy(xs.asarray(each)) for each in ours], theirs, atol=1e-4)


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_least_squares_solution(device, dtype):
    require(dtype, device)
    matrix, b = stencil(dtype, drift=0.3, shift=4.0)[:, :40], noise(99, dtype)
    x, stop, *_ = xs.solvers.lsmr(xs.asarray(matrix), b)
    assert (stop, x.dtype, x.device) == (2, dtype, device)
    np.testing.assert_allclose(xs.to_numpy(x), np.linalg.lstsq(matrix.toarray(), b)[0], atol=1e-5)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("rows", "columns", "options"),
    [
        (99, 40, {}),
        (40, 99, {}),
        (99, 40, {"damp": 2.0, "x0": 1}),
        (99, 99, {"maxiter": 5}),
        (99, 99, {"conlim": 2.0}),
    ],
)
@pytest.mark.extra
def test_lsmr_returns_what_scipy_does(device, dtype, rows, columns, options):
    require(dtype, device)
    matrix, b = stencil(dtype, drift=0.3, shift=2.0)[:rows, :columns], noise(rows, dtype)
    options = options | {"atol": 1e-3, "btol": 1e-3}
    guess = np.full(columns, options.pop("x0", 0), dtype)
    x, *figures = xs.solvers.lsmr(xs.asarray(matrix), b, x0=guess, **options)
    wide = np.promote_types(dtype, "float64")  # SciPy's overflows a constant in float32.
    y, *expected = scipy.sparse.linalg.lsmr(
        matrix, b.astype(wide), x0=guess.astype(wide), **options
    )
    assert x.dtype == dtype
    np.testing.assert_allclose(xs.to_numpy(x), y, atol=1e-4)
    np.testing.assert_allclose(figures, expected, rtol=1e-3)


@with_lsmr
def test_the_host_reads_a_few_scalars_now_and_then(device, name):
    matrix = xs.asarray(stencil("float32", grid=(90, 100)))
    b, backend = xs.asarray(noise(9000, "float32")), type(device._backend)
    options = {"maxiter": 80} | ({} if name == "lsmr" else {"rtol": 0.0})
    options |= {"maxiter": 4} if name == "gmres" else {}
    watch = mock.patch.object(backend, "to_host", autospec=True, side_effect=backend.to_host)
    with watch as read, xs.profile() as calls:
        solve(name, matrix, b, **options)
    # The composed product reads two sizes each time, and a backend need not override it.
    composed = not device._backend.primitives.declared_for(products.spmm)
    reductions = sum(step.endswith(":segment_reduce") for step in calls[0].steps) * composed
    assert is_host(device) or read.call_count < 60 + 2 * reductions  # The host's cost no wait.
    assert max(call.args[1].size for call in read.call_args_list) < 300
    assert [call.op for call in calls] == [name]
    assert calls[0].host_bytes < b.nbytes


@each_solver
@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"A": np.ones((3, 2), "f")}, ValueError, "A must be square"),
        ({"A": np.ones(3, "f")}, ValueError, "A must be a matrix"),
        ({"A": "matrix"}, TypeError, "A must be an array"),
        ({"b": [1.0, 2.0]}, ValueError, r"b has shape \(2,\)"),
        ({"x0": [1.0]}, ValueError, "x0 has shape"),
        ({"x0": "zero"}, ValueError, "'Mb'"),
        ({"M": np.eye(2, dtype="f")}, ValueError, "M has shape"),
        ({"rtol": -1}, ValueError, "rtol"),
        ({"rtol": np.nan}, ValueError, "rtol"),
        ({"maxiter": 0}, ValueError, "maxiter"),
        ({"maxiter": 2.5}, TypeError, "maxiter"),
    ],
)
def test_bad_arguments(device, name, change, error, message):
    with pytest.raises(error, match=message):
        getattr(xs.solvers, name)(**{"A": xs.eye(3), "b": xs.ones(3)} | change)


def test_jacobi_names_a_row_that_it_cannot_divide(device):
    with pytest.raises(ValueError, match="row 1"):
        xs.solvers.jacobi(xs.csr([0, 1, 2], [0, 0], [1.0, 1.0], (2, 2)))


@pytest.mark.extra
def test_minres_does_not_restart_into_the_null_space(device):
    if not device.has_float64:
        pytest.skip("this needs float64")
    matrix = laplacian(stencil("float64", grid=(3, 4))).toarray()
    for b in np.random.default_rng(0).normal(1, size=(10, 12)):
        x = xs.to_numpy(xs.solvers.minres(xs.asarray(matrix), b, maxiter=40)[0])
        np.testing.assert_allclose(matrix @ x, b - b.mean(), atol=1e-4)
