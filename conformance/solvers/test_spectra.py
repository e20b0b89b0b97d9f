"""Eigenvalues and singular values, against dense factorisations and SciPy's conventions."""

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse.linalg
from scipy.sparse.linalg import ArpackError, ArpackNoConvergence

import xsparse as xs

from ..checks import assert_equal
from ..devices import varying_on_cpu
from .problems import DTYPES, Matvec, default_float, noise, require, stencil


def close(dtype):
    return 500 * np.finfo(dtype).eps


def check_pairs(matrix, pairs, expected, mass=None):
    (values, vectors), atol = pairs, close(matrix.dtype) * abs(matrix).max()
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


def test_invariant_subspaces_are_left(device):
    dtype = default_float(device)
    for diagonal in (np.ones(30), np.zeros(30), np.arange(30) % 3, np.arange(4)):
        matrix = np.diag(diagonal).astype(dtype)
        start = np.eye(len(matrix), dtype=dtype)[0]
        pairs = xs.solvers.eigsh(Matvec(matrix), 3, v0=start)
        check_pairs(matrix, pairs, np.sort(diagonal)[-3:])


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
    diagonal = np.r_[np.linspace(0, 1, 199), 50].astype(default_float(device))
    with pytest.raises(ArpackNoConvergence, match="1/3") as caught:
        xs.solvers.eigsh(xs.asarray(np.diag(diagonal)), 3, maxiter=1)
    check_pairs(np.diag(diagonal), (caught.value.eigenvalues, caught.value.eigenvectors), [50])
    with pytest.raises(ArpackNoConvergence, match="0/3"):
        xs.solvers.svds(xs.asarray(np.diag(diagonal[:-1])), 3, maxiter=1)


@pytest.mark.extra
def test_failures(device):
    matrix = stencil(default_float(device), grid=(3, 4))
    with pytest.raises(ArpackError, match="starting vector is zero"):
        xs.solvers.eigsh(xs.asarray(matrix), 2, v0=xs.zeros(12))
    with pytest.raises(ArpackError, match="not positive definite"):
        xs.solvers.eigsh(xs.asarray(matrix), 2, M=-xs.eye(12), Minv=-xs.eye(12))
    with pytest.raises(RuntimeError, match="singular"):
        xs.solvers.eigsh(xs.eye(12) * xs.arange(12), 2, sigma=3)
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
    diagonal = np.float32(np.r_[np.linspace(0, 1, 19_997), 2, 3, 4])
    matrix = xs.asarray(scipy.sparse.diags_array(diagonal).tocsr())
    with xs.profile() as calls:
        values = xs.solvers.eigsh(matrix, 3)[0], xs.solvers.svds(matrix, 3)[1]
    assert [call.op for call in calls] == ["eigsh", "svds"]
    assert max(call.host_bytes for call in calls) < diagonal.nbytes / 8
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
