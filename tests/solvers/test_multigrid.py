"""A hierarchy from PyAMG against PyAMG's own cycle, and ours on its problems."""

import numpy as np
import pyamg
import pytest
import scipy.sparse.linalg

import xsparse as xs
from conformance.checks import assert_equal
from conformance.solvers.problems import counted, default_float, noise, relative_residual, stencil

POISSON = pyamg.gallery.poisson((30, 30), format="csr")
ELASTICITY, RIGID_MOTIONS = pyamg.gallery.linear_elasticity((12, 12))


def aggregation(matrix, smoother, **options):
    return pyamg.smoothed_aggregation_solver(
        matrix, presmoother=smoother, postsmoother=smoother, **options
    )


EXACT = {
    "jacobi": lambda: aggregation(POISSON, ("jacobi", {"omega": 4 / 3, "iterations": 2})),
    "chebyshev": lambda: aggregation(POISSON, "chebyshev", coarse_solver="splu"),
    "richardson": lambda: aggregation(POISSON, "richardson"),
    "blocks": lambda: aggregation(ELASTICITY, "block_jacobi", B=RIGID_MOTIONS),
    "complex": lambda: aggregation(stencil("complex128"), "jacobi"),
    "air": lambda: pyamg.air_solver(stencil("float64", drift=0.9)),
    "one level": lambda: aggregation(POISSON[:8, :8], "jacobi"),
}


@pytest.mark.parametrize(
    ("name", "cycle"), [*((name, "V") for name in EXACT), ("jacobi", "W"), ("air", "F")]
)
def test_the_cycle_is_pyamgs(device, name, cycle):
    hierarchy = EXACT[name]()
    ours = xs.solvers.from_pyamg(hierarchy, cycle=cycle)
    b = noise(ours.shape[0], ours.dtype)
    expected = hierarchy.aspreconditioner(cycle) @ b.astype(hierarchy.levels[0].A.dtype)
    atol = 1e3 * np.finfo(b.dtype).eps * abs(expected).max()
    assert_equal(ours @ b, expected.astype(b.dtype), atol=atol)


@pytest.mark.parametrize(
    ("build", "matrix", "options"),
    [
        (pyamg.smoothed_aggregation_solver, POISSON, {}),
        (pyamg.ruge_stuben_solver, POISSON, {}),
        (pyamg.rootnode_solver, ELASTICITY, {"B": RIGID_MOTIONS}),
    ],
)
def test_the_stand_in_for_gauss_seidel_is_about_as_good(device, build, matrix, options):
    hierarchy, dtype = build(matrix, **options), default_float(device)
    b, rtol = noise(matrix.shape[0], dtype), 1e-8 if device.has_float64 else 1e-5
    ours, inverse = xs.asarray(matrix.tocsr().astype(dtype)), xs.solvers.from_pyamg(hierarchy)
    x, info, steps = counted(xs.solvers.cg, ours, b, M=inverse, rtol=rtol)
    theirs = hierarchy.aspreconditioner()
    expected = counted(scipy.sparse.linalg.cg, matrix, b, M=theirs, rtol=rtol)[2]
    assert info == 0
    assert steps <= expected + 2
    assert relative_residual(matrix, x, b) < 10 * rtol


def upwind(size, diffusion):
    bands = [-1 - diffusion, 1 + 2 * diffusion, -diffusion]
    line = scipy.sparse.diags_array(bands, offsets=[-1, 0, 1], shape=(size, size))
    return scipy.sparse.csr_array(scipy.sparse.kronsum(line, line))


def check_gmres_converges(hierarchy, device):
    matrix = hierarchy.levels[0].A.tocsr().astype(default_float(device))
    b, rtol = noise(matrix.shape[0], matrix.dtype), 1e-8 if device.has_float64 else 1e-4
    inverse = xs.solvers.from_pyamg(hierarchy)
    x, info = xs.solvers.gmres(xs.asarray(matrix), b, M=inverse, rtol=rtol, maxiter=5)
    assert info == 0
    assert relative_residual(matrix, x, b) < 1.1 * rtol


@pytest.mark.parametrize(
    ("build", "options"),
    [
        (pyamg.ruge_stuben_solver, {}),
        (pyamg.smoothed_aggregation_solver, {"symmetry": "nonsymmetric"}),
    ],
)
def test_gauss_seidel_for_upwind_convection(device, build, options):
    check_gmres_converges(build(upwind(40, 0.01), **options), device)


@pytest.mark.exhaustive
def test_a_stand_in_that_diverges_is_refused_with_advice_that_works(device):
    matrix = upwind(110, 0.02)
    with pytest.raises(ValueError, match=r"air_solver.*'jacobi'"):
        xs.solvers.from_pyamg(pyamg.smoothed_aggregation_solver(matrix))
    check_gmres_converges(pyamg.air_solver(matrix), device)
    check_gmres_converges(aggregation(matrix, "jacobi"), device)


def test_a_cycle_stays_on_its_device(device):
    with xs.default_device("cpu"):
        inverse = xs.solvers.from_pyamg(pyamg.ruge_stuben_solver(POISSON), device=device)
    b = xs.ones(900, dtype=xs.float32)
    with xs.profile() as calls:
        inverse @ b
        inverse @ b
    first, second = calls
    assert first.host_bytes < 100  # It reads how many diagonals each level has, once.
    assert (second.device, second.host_bytes) == (device, 0)


def test_refusals(xpu):
    with pytest.raises(TypeError, match="MultilevelSolver"):
        xs.solvers.from_pyamg(POISSON)
    with pytest.raises(ValueError, match="smoother schwarz"):
        xs.solvers.from_pyamg(aggregation(POISSON, "schwarz"))
    with pytest.raises(ValueError, match="coarsest level has 5,000"):
        xs.solvers.from_pyamg(
            aggregation(pyamg.gallery.poisson((5000,), format="csr"), None, max_levels=1)
        )
    inverse = xs.solvers.from_pyamg(aggregation(POISSON, "jacobi"), device=xpu)
    with pytest.raises(ValueError, match="different devices"):
        xs.solvers.cg(xs.asarray(POISSON, device="cpu"), np.ones(900), M=inverse)


@pytest.mark.extra
def test_elasticity_takes_few_steps_given_its_rigid_motions(device):
    steps = []
    for size in (14, 44):
        matrix, motions = pyamg.gallery.linear_elasticity((size, size), format="csr")
        matrix = xs.asarray(matrix.astype(default_float(device)))
        M = xs.solvers.multigrid(matrix, motions.astype(matrix.dtype))
        _, info, count = counted(xs.solvers.cg, matrix, noise(2 * size**2, M.dtype), M=M, rtol=1e-4)
        assert info == 0
        steps.append(count)
    assert steps[1] <= min(steps[0] + 3, 9)


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", ["fsai", "multigrid"])
def test_the_devices_agree_and_applying_visits_no_host(xpu, name):
    matrix = xs.asarray(stencil("float32", grid=(100, 100)), device=xpu)
    M = getattr(xs.solvers, name)(matrix)
    b = noise(10_000, "float32")
    there = xs.asarray(b, device=xpu)
    M @ there
    with xs.profile() as calls:
        x = M @ there
    assert not sum(call.host_bytes for call in calls)
    assert xs.all(x == getattr(xs.solvers, name)(matrix) @ there)
    here = getattr(xs.solvers, name)(matrix.to_device("cpu")) @ b
    np.testing.assert_allclose(xs.to_numpy(x), xs.to_numpy(here), atol=1e-2)


def check_adjoint(M):
    x, y = noise((2, M.shape[0]), M.dtype)
    image, back = xs.to_numpy(M @ x), xs.to_numpy(M.H @ y)
    bound = 100 * np.finfo(M.dtype).eps * np.linalg.norm(image)
    assert abs(np.vdot(y, image) - np.vdot(back, x)) < bound


@pytest.mark.parametrize(("name", "cycle"), [("air", "F"), ("blocks", "V"), ("complex", "W")])
def test_the_adjoint_of_pyamgs_cycle(device, name, cycle):
    check_adjoint(xs.solvers.from_pyamg(EXACT[name](), cycle=cycle))


def test_the_adjoint_for_a_matrix_that_is_not_hermitian(device):
    matrix = stencil("complex64", grid=(18, 18), drift=0.3)
    M, b = xs.solvers.multigrid(matrix), noise(324, "complex64")
    check_adjoint(M)
    wrapped = scipy.sparse.linalg.LinearOperator(
        M.shape, lambda x: xs.to_numpy(M @ x), lambda x: xs.to_numpy(M.H @ x), dtype=M.dtype
    )
    x, info = scipy.sparse.linalg.bicg(matrix, b, M=wrapped, rtol=1e-4, maxiter=15)
    assert info == 0
    assert relative_residual(matrix, x, b) < 2e-4
