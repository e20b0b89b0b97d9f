"""Eigenvalues and singular values, against dense factorisations and SciPy's conventions."""

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse.linalg
from scipy.sparse.linalg import ArpackError, ArpackNoConvergence

import xsparse as xs

from ..checks import assert_equal
from ..devices import varying_on_cpu
from .problems import (
    DTYPES,
    Matvec,
    default_float,
    diagonal,
    laplacian,
    noise,
    orthogonal,
    require,
    stencil,
    tridiagonal,
)


def close(dtype):
    return 500 * np.finfo(dtype).eps


def check_pairs(matrix, pairs, expected, mass=None):
    (values, vectors), atol = pairs, close(matrix.dtype) * (abs(matrix).max() or 1)
    assert_equal(values, np.asarray(expected, np.finfo(matrix.dtype).dtype), atol=atol)
    assert (vectors.dtype, vectors.device) == (matrix.dtype, values.device)
    values, vectors = map(xs.to_numpy, pairs)
    weighted = vectors if mass is None else mass @ vectors
    np.testing.assert_allclose(matrix @ vectors, weighted * values, atol=atol)
    gram = vectors.conj().T @ weighted
    np.testing.assert_allclose(gram, np.eye(len(values)), atol=close(matrix.dtype))


@pytest.mark.parametrize("dtype", DTYPES)
def test_eigsh_in_every_dtype(device, dtype):
    require(dtype, device)
    matrix = stencil(dtype, grid=(6, 7))
    expected = np.linalg.eigvalsh(matrix.toarray())[-4:]
    check_pairs(matrix, xs.solvers.eigsh(xs.asarray(matrix), 4), expected)


@pytest.mark.parametrize("which", ["LM", "SM", "LA", "SA", "BE"])
@pytest.mark.extra
def test_which_and_in_what_order(device, which):
    matrix = stencil(default_float(device), shift=-3.9, grid=(5, 6))
    ours, options = xs.asarray(matrix), {"k": 3, "which": which, "ncv": 24, "rng": 1}
    expected = scipy.sparse.linalg.eigsh(matrix, **options)[0]
    check_pairs(matrix, xs.solvers.eigsh(ours, **options), expected)
    options["return_eigenvectors"] = False
    expected = scipy.sparse.linalg.eigsh(matrix, **options)
    assert_equal(xs.solvers.eigsh(ours, **options), expected, atol=close(matrix.dtype))


@pytest.mark.parametrize("mode", [None, "normal", "buckling", "cayley"])
@pytest.mark.parametrize("has_inverse", [False, True])
@pytest.mark.extra
def test_generalised_and_shifted(device, mode, has_inverse):
    matrix = stencil(default_float(device), grid=(5, 6) if has_inverse else (2, 3))
    mass = np.diag(np.linspace(1, 2, matrix.shape[0], dtype=matrix.dtype))
    options = {"k": 2, "rng": 0} | ({"sigma": 1.3, "mode": mode} if mode else {})
    expected = scipy.sparse.linalg.eigsh(matrix.toarray(), M=mass, **options)[0]
    if has_inverse:
        inverse = np.linalg.inv(matrix - 1.3 * mass if mode else mass)
        options["OPinv" if mode else "Minv"] = xs.asarray(inverse)
    pairs = xs.solvers.eigsh(xs.asarray(matrix), M=xs.asarray(mass), **options)
    if mode == "buckling":  # Its vectors are orthonormal under A.
        pairs = pairs[0], pairs[1] * xs.sqrt(pairs[0])
    check_pairs(matrix, pairs, expected, mass)


@pytest.mark.parametrize("sigma", [-1e-9, 0])
@varying_on_cpu("dtype", "float64", "float32", "complex128")
def test_a_shift_beside_the_null_space_of_a_laplacian(device, dtype, sigma):
    require(dtype, device)
    paths = scipy.sparse.block_diag([laplacian(tridiagonal(n, dtype)) for n in (4, 5)]).tocsr()
    expected = [0, 0, 2 - 2 * np.cos(np.pi / 5), 2 - 2 * np.cos(np.pi / 4)]
    check_pairs(paths, xs.solvers.eigsh(xs.asarray(paths), 4, sigma=sigma), expected)


@varying_on_cpu("rigid", 6, 3, 12)
@pytest.mark.parametrize("which", ["LM", "LA"])
def test_a_shift_on_a_null_space_that_rounding_blurs(device, rigid, which):
    require("float64", device)
    values, basis = np.r_[np.zeros(rigid), np.geomspace(1, 1e4, 60)], orthogonal(rigid + 60)
    matrix = basis * values @ basis.T
    check_pairs(matrix, xs.solvers.eigsh(xs.asarray(matrix), 9, sigma=0, which=which), values[:9])


@varying_on_cpu("dtype", "float32", "float64")
def test_a_shift_that_is_exactly_an_eigenvalue(device, dtype):
    require(dtype, device)
    matrix = diagonal(np.arange(30), dtype)
    for which, expected in {"LM": [6, 7, 8], "LA": [7, 8, 9], "SA": [4, 5, 6]}.items():
        check_pairs(matrix, xs.solvers.eigsh(xs.asarray(matrix), 3, sigma=7, which=which), expected)


def test_the_lowest_modes_in_float32(device):
    matrix = tridiagonal(300, "float32")
    expected = np.float32(2 - 2 * np.cos(np.arange(1, 7) * np.pi / 301))
    check_pairs(matrix, pairs := xs.solvers.eigsh(xs.asarray(matrix), sigma=0), expected)
    assert_equal(pairs[0], expected, rtol=1e-5)


@varying_on_cpu(
    "options",
    {"k": 10, "sigma": 0},
    {"k": 30, "sigma": 0},
    {"k": 5, "sigma": -30},
    {"k": 3, "sigma": 1e-3, "mode": "cayley"},
)
def test_unknowns_without_mass(device, options):
    matrix = tridiagonal(60, default_float(device))
    mass = diagonal(np.arange(60) % 2, matrix.dtype)
    expected = 1 / scipy.linalg.eigvalsh(mass.toarray(), tridiagonal(60).toarray())[:29:-1]
    pairs = xs.solvers.eigsh(xs.asarray(matrix), M=xs.asarray(mass), **options)
    check_pairs(matrix, pairs, expected[: options["k"]], mass)


@pytest.mark.parametrize("sigma", [None, 0])
@pytest.mark.parametrize(("of_matrix", "of_mass"), [(1e30, 1e30), (1e-30, 1), (1, 1e-30)])
@pytest.mark.extra
def test_a_pencil_whose_squares_are_out_of_range(device, sigma, of_matrix, of_mass):
    matrix, mass = stencil("float64", grid=(5, 6)), diagonal(np.linspace(1, 2, 30), "float64")
    values = scipy.linalg.eigvalsh(matrix.toarray(), mass.toarray()) * of_matrix / of_mass
    matrix, mass = (matrix * of_matrix).astype("float32"), (mass * of_mass).astype("float32")
    w, v = xs.solvers.eigsh(xs.asarray(matrix), 3, M=xs.asarray(mass), sigma=sigma)
    assert_equal(w, np.float32(values[-3:] if sigma is None else values[:3]), rtol=1e-5)
    v = xs.to_numpy(v).astype(float)
    np.testing.assert_allclose(v.T @ mass @ v, np.eye(3), atol=1e-5)


@pytest.mark.extra
def test_penalties_on_the_diagonal_do_not_drown_the_small_values(device):
    require("float64", device)
    expected = 2 - 2 * np.cos(np.arange(1, 4) * np.pi / 41)
    matrix = xs.asarray(tridiagonal(43) + diagonal([1e30] * 3 + [0] * 40, "float64"))
    assert_equal(xs.solvers.eigsh(matrix, 3, which="SA")[0], expected, rtol=1e-9)
    assert_equal(xs.solvers.eigsh(matrix, 3, sigma=0)[0], expected, rtol=1e-9)
    with pytest.raises(ArpackNoConvergence, match="too widely scaled"):
        xs.solvers.eigsh(xs.astype(matrix, xs.float32), 3, which="SA")


@pytest.mark.extra
def test_inverses_that_are_inexact_or_absent(device):
    matrix = stencil(default_float(device), grid=(5, 6))
    ours, expected = xs.asarray(matrix), np.linalg.eigvalsh(matrix.toarray())[:3]
    for inverse in (xs.solvers.splu(ours), lambda b: xs.solvers.cg(ours, b, rtol=1e-3)[0], None):
        check_pairs(matrix, xs.solvers.eigsh(Matvec(matrix), 3, sigma=0, OPinv=inverse), expected)


def test_a_start_that_is_another_eigenvector(device):
    matrix = diagonal(np.arange(40), default_float(device))
    start = np.eye(40, dtype=matrix.dtype)[:25].sum(axis=0)
    check_pairs(matrix, xs.solvers.eigsh(xs.asarray(matrix), 1, v0=start), [39])


@pytest.mark.extra
def test_the_largest_magnitude_is_at_the_end_that_converges_slowly(device):
    matrix = diagonal(np.r_[np.linspace(-1.001, 0, 300), 1], default_float(device))
    check_pairs(matrix, xs.solvers.eigsh(xs.asarray(matrix), 1), [-1.001])


@pytest.mark.parametrize("size", [2, 3, 22])
@pytest.mark.parametrize("sigma", [None, 9])
@pytest.mark.extra
def test_all_but_one(device, size, sigma):
    matrix = tridiagonal(size, default_float(device))
    pairs = xs.solvers.eigsh(xs.asarray(matrix), size - 1, sigma=sigma)
    check_pairs(matrix, pairs, np.linalg.eigvalsh(matrix.toarray())[1:])


def test_a_shift_shows_its_factorisation_and_transfers(device):
    matrix = xs.asarray(tridiagonal(500, "float32"))
    with xs.profile() as calls:
        xs.solvers.eigsh(matrix, 2, sigma=0)
    assert calls[0].steps.count("superlu:splu") == 1
    moved = calls[0].steps.count("superlu:solve") * 500 * 4
    assert (calls[0].host_bytes > moved) == (str(device) != "cpu")


def test_invariant_subspaces_are_left(device):
    dtype = default_float(device)
    for values in (np.ones(30), np.zeros(30), np.arange(30) % 3, np.arange(4)):
        matrix = np.diag(values).astype(dtype)
        start = np.eye(len(matrix), dtype=dtype)[0]
        pairs = xs.solvers.eigsh(Matvec(matrix), 3, v0=start)
        check_pairs(matrix, pairs, np.sort(values)[-3:])


@varying_on_cpu("which", "LA", "SA", "SM", "BE")
def test_every_copy_of_a_repeated_eigenvalue_is_found(device, which):
    """A start within one of the equal blocks never leaves it, even by rounding."""
    block = stencil(default_float(device), grid=(4, 7))
    matrix, start = scipy.sparse.block_diag([block] * 3).tocsr(), noise(84, block.dtype)
    start[28:] = 0
    values = np.linalg.eigvalsh(matrix.toarray())
    expected = {"LA": values[-4:], "BE": values[[0, 1, -2, -1]]}.get(which, values[:4])
    check_pairs(matrix, xs.solvers.eigsh(xs.asarray(matrix), 4, which=which, v0=start), expected)


@pytest.mark.parametrize("scale", [1e-25, 1e25])
def test_a_matrix_whose_square_is_out_of_range(device, scale):
    matrix = stencil("float32", grid=(5, 6))
    expected = np.linalg.eigvalsh(matrix.toarray())[-2:] * np.float32(scale)
    ours = xs.asarray(matrix) * scale
    assert_equal(xs.solvers.eigsh(ours, 2)[0], expected, rtol=1e-5)
    assert_equal(xs.solvers.svds(ours, 2)[1], expected, rtol=1e-5)


@pytest.mark.extra
def test_no_convergence_keeps_what_was_found(device):
    entries = np.r_[np.linspace(0, 1, 199), 50].astype(default_float(device))
    with pytest.raises(ArpackNoConvergence, match="1/3") as caught:
        xs.solvers.eigsh(xs.asarray(np.diag(entries)), 3, maxiter=1)
    check_pairs(np.diag(entries), (caught.value.eigenvalues, caught.value.eigenvectors), [50])
    with pytest.raises(ArpackNoConvergence, match="0/3"):
        xs.solvers.svds(xs.asarray(np.diag(entries[:-1])), 3, maxiter=1)


@pytest.mark.extra
def test_failures(device):
    matrix = stencil(default_float(device), grid=(3, 4))
    with pytest.raises(ArpackError, match="starting vector is zero"):
        xs.solvers.eigsh(xs.asarray(matrix), 2, v0=xs.zeros(12))
    with pytest.raises(ArpackError, match="not positive definite"):
        xs.solvers.eigsh(xs.asarray(matrix), 2, M=-xs.eye(12), Minv=-xs.eye(12))
    ours, singular = xs.asarray(matrix), xs.diags(xs.arange(12, dtype=matrix.dtype))
    with pytest.raises(RuntimeError, match="singular, or it needs OPinv"):
        xs.solvers.eigsh(Matvec(singular), 2, sigma=3)
    with pytest.raises(RuntimeError, match="OPinv is not its inverse"):
        xs.solvers.eigsh(ours, 2, sigma=0, OPinv=ours)
    with pytest.raises(xs.solvers.SingularMatrixError, match="singular M needs sigma"):
        xs.solvers.eigsh(ours, 2, M=singular)
    with pytest.raises(xs.solvers.SingularMatrixError, match="share a null vector"):
        xs.solvers.eigsh(singular, 2, M=singular, sigma=0.5)
    with pytest.raises(ValueError, match="only 1 unknowns have mass"):
        xs.solvers.eigsh(ours, 2, M=singular * (singular > 10), sigma=0)
    with pytest.raises(ValueError, match="non-symmetric matrix: A"):
        xs.solvers.eigsh(xs.triu(ours), 2)
    with pytest.raises(ValueError, match="non-symmetric matrix: M"):
        xs.solvers.eigsh(ours, 2, M=xs.triu(ours))
    with pytest.raises(ArpackNoConvergence, match="true residual"):
        xs.solvers.eigsh(ours, 2, sigma=1e12)
    wrong = Matvec(matrix)
    wrong.rmatvec = lambda x: 2 * (ours @ x)
    with pytest.raises(ValueError, match="rmatvec is not"):
        xs.solvers.svds(wrong, 2)
    matrix.data[5] = np.nan
    for solver in (xs.solvers.eigsh, xs.solvers.svds):
        with pytest.raises(ArpackError, match="NaN"):
            solver(xs.asarray(matrix), 2)


def test_every_pair_of_a_dense_matrix(device):
    matrix = stencil(default_float(device), grid=(2, 2)).toarray()
    mass = np.diag(np.arange(1, 5, dtype=matrix.dtype))
    with pytest.warns(RuntimeWarning, match="eigh"):
        pairs = xs.solvers.eigsh(xs.asarray(matrix), M=xs.asarray(mass))
    check_pairs(matrix, pairs, scipy.linalg.eigvalsh(matrix, mass), mass)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("shape", "which"), [((45, 24), "LM"), ((12, 45), "SM")])
def test_svds(device, dtype, shape, which):
    require(dtype, device)
    matrix = noise(shape, dtype) * (noise(shape, "float32", seed=1) > 0)
    u, s, vh = xs.solvers.svds(xs.to_csr(xs.asarray(matrix)), 3, which=which)
    expected, atol = np.linalg.svdvals(matrix)[::-1], 4 * close(dtype)
    assert_equal(s, expected[-3:] if which == "LM" else expected[:3], atol=atol)
    u, s, vh = map(xs.to_numpy, (u, s, vh))
    np.testing.assert_allclose(matrix @ vh.conj().T, u * s, atol=atol)
    np.testing.assert_allclose(u.conj().T @ matrix, s[:, None] * vh, atol=atol)
    np.testing.assert_allclose([u.conj().T @ u, vh @ vh.conj().T], [np.eye(3)] * 2, atol=atol)


SPECTRA = {
    "rank three": ("LM", np.r_[np.zeros(27), 1, 2, 3]),
    "three zeros": ("SM", np.r_[0, 0, 0, np.linspace(1, 2, 27)]),
    "a wide gap": ("LM", np.r_[np.linspace(1e-10, 1e-9, 29), 1]),
    "a few tiny": ("SM", np.r_[1e-9, 1e-6, 1e-3, np.linspace(1, 2, 27)]),
    "graded and small": ("SM", np.geomspace(1e-14, 1, 12)),
    "repeated": ("LM", np.repeat([1.0, 2, 3], 10)),
    "zero": ("LM", np.zeros(30)),
}


@varying_on_cpu("name", *SPECTRA)
@pytest.mark.parametrize("is_wide", [False, True])
def test_singular_values_that_squaring_loses(device, name, is_wide):
    require("float64", device)
    which, values = SPECTRA[name]
    matrix = orthogonal(40)[:, : len(values)] * values @ orthogonal(len(values), seed=1)
    matrix = matrix.T if is_wide else matrix
    u, s, vh = map(xs.to_numpy, xs.solvers.svds(xs.asarray(matrix), 5, which=which))
    np.testing.assert_allclose(s, values[-5:] if which == "LM" else values[:5], atol=1e-13)
    np.testing.assert_allclose(matrix @ vh.T, u * s, atol=1e-10)
    np.testing.assert_allclose(u.T @ matrix, s[:, None] * vh, atol=1e-10)
    np.testing.assert_allclose([u.T @ u, vh @ vh.T], [np.eye(5)] * 2, atol=1e-13)


@pytest.mark.extra
def test_svds_refuses_small_values_that_it_cannot_resolve(device):
    matrix = orthogonal(40) * np.r_[np.linspace(1e-10, 1e-9, 39), 1] @ orthogonal(40, seed=1)
    require("float64", device)
    with pytest.raises(ArpackNoConvergence, match="too small beside the largest"):
        xs.solvers.svds(xs.asarray(matrix), 3, which="SM")


def test_svds_of_low_rank_and_its_options(device):
    matrix = xs.ones((7, 5))
    expected = np.array([0, 0, 35**0.5], matrix.dtype)
    assert_equal(xs.solvers.svds(matrix, 3, return_singular_vectors=False), expected, atol=1e-5)
    u, _, vh = xs.solvers.svds(matrix, 3, return_singular_vectors="u", random_state=3)
    assert vh is None
    assert_equal(u.mT @ u, np.eye(3, dtype=u.dtype), atol=1e-5)
    u, _, vh = xs.solvers.svds(matrix, 5, None, 0, "LM", xs.ones(7), None, "vh", "propack")
    assert (u, vh.shape) == (None, (5, 5))


def test_only_small_matrices_visit_the_host(device):
    entries = np.float32(np.r_[np.linspace(0, 1, 19_997), 2, 3, 4])
    matrix = xs.asarray(scipy.sparse.diags_array(entries).tocsr())
    with xs.profile() as calls:
        values = xs.solvers.eigsh(matrix, 3)[0], xs.solvers.svds(matrix, 3)[1]
    assert [call.op for call in calls] == ["eigsh", "svds"]
    assert max(call.host_bytes for call in calls) < entries.nbytes / 8
    assert_equal(xs.stack(values), np.float32([[2, 3, 4]] * 2), rtol=1e-5)


@pytest.mark.parametrize(
    ("name", "options", "error", "message"),
    [
        ("eigsh", {"k": 0}, ValueError, "k must be at least 1"),
        ("eigsh", {"k": 9}, TypeError, "k must be below"),
        ("eigsh", {"which": "LR"}, ValueError, "which"),
        ("eigsh", {"ncv": 6}, ValueError, "ncv must be greater"),
        ("eigsh", {"v0": [1.0]}, ValueError, "v0 has shape"),
        ("eigsh", {"M": [[1.0]]}, ValueError, "M has shape"),
        ("eigsh", {"OPinv": np.eye(9, dtype="f")}, ValueError, "OPinv needs sigma"),
        ("eigsh", {"sigma": 0, "mode": "cayley"}, ValueError, "sigma cannot be 0"),
        ("svds", {"k": 9}, ValueError, "k must be at most 8"),
        ("svds", {"tol": -1}, ValueError, "tol"),
        ("svds", {"solver": "exact"}, ValueError, "solver"),
    ],
)
def test_bad_arguments(device, name, options, error, message):
    with pytest.raises(error, match=message):
        getattr(xs.solvers, name)(xs.eye(9, format="csr"), **options)
