"""Hermitian eigenproblems: SciPy's arguments, turned into an operator for the Lanczos method."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import array_api as xp
from array_api import Array
from array_api.extend import ArrayLike, HostArray, check_choice, recorded

from ..random import Generator, default_rng
from ..random.internal import Seed
from ._arguments import as_vector, device_of, positive, tolerance, working_dtype
from ._arpack_errors import no_convergence
from ._basis import Basis, orthogonality_error
from ._eigenpairs import (
    WHICH,
    Eigenpairs,
    SelfAdjoint,
    find_eigenpairs,
    lanczos_options,
    starting_vector,
)
from ._linear_operator import Product
from ._operators import MatrixLike, Operator, as_inverse, as_operator, square_size
from ._pencil import Pencil
from ._vectors import norm, scaled
from ._verification import refine


class _Transformation(NamedTuple):
    """A spectral transformation: the operator for Lanczos, and the way back to the pencil."""

    operator: SelfAdjoint
    eigenvalues: Callable[[HostArray], HostArray] = np.positive
    sigma: float = 0.0
    inverse_iteration: Product | None = None


@recorded
def eigsh(
    A: MatrixLike,
    k: int = 6,
    M: MatrixLike | None = None,
    sigma: float | None = None,
    which: str = "LM",
    v0: ArrayLike | None = None,
    ncv: int | None = None,
    maxiter: int | None = None,
    tol: float = 0,
    return_eigenvectors: bool = True,
    Minv: MatrixLike | None = None,
    OPinv: MatrixLike | None = None,
    mode: str = "normal",
    rng: Seed | Generator = None,
) -> tuple[Array, Array] | Array:
    """Find `k` solutions of ``A @ x == w * M @ x`` for a Hermitian `A`, by the Lanczos method.

    Parameters
    ----------
    A
        ``(n, n)``: an array, or anything with a ``shape`` and ``matvec`` or ``@``.
    k
        How many, below `n`.
    M
        A positive-definite matrix. With `sigma` it may be semidefinite, as where unknowns have no
        mass. By default the identity.
    sigma
        Find the eigenvalues near this, by shift and invert. `which` then speaks of
        ``1 / (w - sigma)``, or of the transform that `mode` names. An eigenvalue at `sigma`
        counts as just above it.
    which
        ``"LM"`` or ``"SM"`` for the largest or smallest magnitudes, ``"LA"`` or ``"SA"`` for the
        largest or smallest values, ``"BE"`` for half from each end.
    v0
        The starting vector. A hundredth of noise is added, so that it reaches every eigenvector.
        By default random.
    ncv
        The vectors in the basis, more than `k`. By default ``max(2 * k + 1, 20)``.
    maxiter
        The most restarts. By default ``10 * n``.
    tol
        The residual that is allowed, relative to the eigenvalue. Zero is the dtype's precision.
    return_eigenvectors
        Whether to return the vectors too.
    Minv, OPinv
        What solves with `M`, or with ``A - sigma * M``: anything that `cg` takes as `M`. Its
        results are refined if they are not exact. By default arrays are factorised on the host, as
        by `splu`, and each vector goes there and back. For operators each solve is a `minres`.
    mode
        With `sigma`: ``"normal"``, ``"buckling"`` for ``w / (w - sigma)``, or ``"cayley"`` for
        ``(w + sigma) / (w - sigma)``.
    rng
        What `xsparse.random.default_rng` takes. By default the seed is zero, so calls repeat.

    Returns
    -------
    w : Array
        ``(k,)`` real and increasing. Without the vectors it is alone, the most wanted last.
    v : Array
        ``(n, k)``, with columns that are orthonormal under `M`, or `A` for buckling.

    Raises
    ------
    scipy.sparse.linalg.ArpackNoConvergence
        After `maxiter` restarts, or if a pair's true residual is too large. Its ``eigenvalues`` and
        ``eigenvectors`` are those that pass.
    scipy.sparse.linalg.ArpackError
        For a NaN, a `v0` of zeros or an indefinite `M`.
    RuntimeError
        If a solve with `M` or ``A - sigma * M`` fails. For arrays it is a `SingularMatrixError`.
    TypeError, ValueError
        If an argument is out of range, the shapes or devices do not match, or `A` or `M` is not
        Hermitian.

    Notes
    -----
    Memory is about ``ncv + 3 * k`` vectors, and twice that with `M`. A few more steps test
    for copies of a repeated eigenvalue, which ARPACK can miss.

    Examples
    --------
    >>> A = xs.eye(50, format="csr") * xs.arange(50)
    >>> w, v = xs.solvers.eigsh(A, k=2)
    >>> xs.to_numpy(w).round(3), v.shape
    (array([48., 49.]), (50, 2))
    """
    device = device_of(A, M, v0, Minv, OPinv)
    matrix = as_operator(A, "A", device)
    mass = None if M is None else as_operator(M, "M", device)
    size = square_size(matrix, "A")
    square_size(mass or matrix, "M", size)
    dtype = working_dtype(device, matrix.dtype, (mass or matrix).dtype)
    M_inverse = None if Minv is None else as_inverse(Minv, "Minv", size, device, dtype)
    shifted_inverse = None if OPinv is None else as_inverse(OPinv, "OPinv", size, device, dtype)
    check_choice(which, "which", *WHICH)
    check_choice(mode, "mode", "normal", "buckling", "cayley")
    k, like = positive(k, "k", 6), xp.empty(size, dtype=dtype, device=device)
    rng = default_rng(0 if rng is None else rng, device=device)
    pencil = Pencil(matrix, mass, like, tolerance(tol, "tol"), rng)

    if k >= size:
        transformation = _Transformation(SelfAdjoint(pencil.A.matvec, pencil.mass, 0.0))
        pairs, k = _dense_eigenpairs(pencil), size
    else:
        options = lanczos_options(size, k, which, ncv, maxiter, tol)
        start = starting_vector(v0 if v0 is None else as_vector(v0, "v0", size, device), like, rng)
        if sigma is None:
            transformation = _unshifted(pencil, M_inverse, shifted_inverse)
        else:
            transformation = _shifted(pencil, float(sigma), mode, which, M_inverse, shifted_inverse)
        pairs = find_eigenpairs(transformation.operator, start, options, rng)
    values, rows, failure = _verified(pencil, transformation, pairs)

    is_sorted = return_eigenvectors or which == "BE" or sigma is not None
    order = np.argsort(values) if is_sorted else np.arange(len(values))
    w = xp.asarray(values[order], device=device)
    v = xp.take(rows, xp.asarray(order, device=device), axis=0).mT
    if failure:
        raise no_convergence(k, failure, w, v)
    return (w, v) if return_eigenvectors else w


def _unshifted(pencil: Pencil, Minv: Operator | None, OPinv: Operator | None) -> _Transformation:
    if OPinv is not None:
        raise ValueError("OPinv needs sigma")
    if pencil.mass is None:
        if Minv is not None:
            raise ValueError("Minv needs M")
        return _Transformation(SelfAdjoint(pencil.A.matvec, None, pencil.typical_value))
    solve, matvec = pencil.mass_inverse(Minv), pencil.A.matvec
    return _Transformation(
        SelfAdjoint(lambda x: solve(matvec(x)), pencil.mass, pencil.typical_value)
    )


def _shifted(
    pencil: Pencil,
    sigma: float,
    mode: str,
    which: str,
    Minv: Operator | None,
    OPinv: Operator | None,
) -> _Transformation:
    if Minv is not None:
        raise ValueError("Minv cannot be used with sigma; give OPinv")
    if not math.isfinite(sigma / pencil.value_scale) or (not sigma and mode != "normal"):
        raise ValueError(f"sigma cannot be {sigma} in the mode {mode!r}")
    needs_side = which not in ("LM", "SM")
    solve, sigma = pencil.shifted_inverse(sigma / pencil.value_scale, OPinv, needs_side)
    A, M = pencil.A.matvec, pencil.M.matvec

    def inverse(x: Array) -> Array:
        return solve(M(x))

    if mode == "buckling":
        operator = SelfAdjoint(lambda x: solve(A(x)), A, 1.0)
        return _Transformation(operator, lambda t: sigma * t / (t - 1), sigma, operator.matvec)
    # The inner product cannot see unknowns without mass, so rounding errors would grow there
    # unchecked. They are held at zero, and inverse iteration fills them in at the end.
    has_mass = pencil.M.is_nonzero_row
    mask = None if has_mass is None or xp.all(has_mass) else xp.astype(has_mass, pencil.like.dtype)
    if mode == "cayley":
        operator = SelfAdjoint(
            lambda x: x + scaled(inverse(x), 2 * sigma), pencil.mass, 1.0, mask=mask
        )
        return _Transformation(operator, lambda t: sigma * (t + 1) / (t - 1), sigma, inverse)
    operator = SelfAdjoint(inverse, pencil.mass, 0.0, is_inverse=True, mask=mask)
    return _Transformation(operator, lambda t: sigma + 1 / t, sigma, inverse)


def _verified(
    pencil: Pencil, transformation: _Transformation, pairs: Eigenpairs
) -> tuple[HostArray, Array, str]:
    """Return the wanted pairs that solve the user's problem, and why some are missing, if so."""
    like, mass = pencil.like, transformation.operator.mass
    with np.errstate(all="ignore"):
        exact = transformation.eigenvalues(pairs.values[pairs.wanted]) * pencil.value_scale
        values = exact.astype(np.finfo(like.dtype).dtype)
    wanted = xp.asarray(pairs.wanted, device=like.device)

    def measure(rows: Array) -> tuple[float, HostArray]:
        chosen = xp.take(rows, wanted, axis=0)
        errors = np.array(
            [
                pencil.relative_residual(value / pencil.value_scale, row, transformation.sigma)
                for value, row in zip(values.tolist(), chosen, strict=True)
            ]
        )
        errors = np.maximum(errors, orthogonality_error(chosen, mass) / pencil.eps**0.5)
        return float(errors.max(initial=0.0)), errors

    def purified(rows: Array, _: object = None) -> Array:
        """Do a step of inverse iteration (Ericsson and Ruhe, 1980), the dominant vectors first."""
        if (inverse := transformation.inverse_iteration) is None:
            return rows
        order = np.argsort(-np.abs(pairs.values))
        images = [inverse(rows[place, :]) for place in order.tolist()]
        units = [scaled(image, 1 / (norm(image) or 1.0)) for image in images]
        basis = Basis(0, like, mass).extended(units)
        return xp.take(basis.rows, xp.asarray(np.argsort(order), device=like.device), axis=0)

    rows = pairs.vectors if transformation.operator.mask is None else purified(pairs.vectors)
    rows, error, errors = refine(rows, measure, purified, 1.0)
    failure = ""
    if not pairs.is_complete:
        failure = "raise maxiter, ncv or tol, or give a sigma near the eigenvalues"
    elif not error <= 1:
        failure = (
            f"a true residual is {error:.2g} times what the tolerance allows. A matrix may be "
            f"nearly singular, not quite Hermitian, or too widely scaled for {like.dtype}; give a "
            "sigma near the eigenvalues, or raise tol"
        )
    rows = xp.take(rows, xp.asarray(pairs.wanted[errors <= 1], device=like.device), axis=0)
    inner = pencil.A if mass is pencil.A.matvec else pencil.M
    return values[errors <= 1], rows / math.sqrt(inner.scale), failure


def _dense_eigenpairs(pencil: Pencil) -> Eigenpairs:
    """Hand dense matrices to `eigh`, as SciPy does when `k` is not below their order."""
    matrices = []
    for part in (pencil.A, pencil.M):
        if part.operator is None:
            continue
        if (matrix := part.operator.matrix) is None or matrix.format != "dense":
            raise TypeError(
                "k must be below the order of a sparse matrix or an operator; for every "
                "eigenvalue, call xs.linalg.eigh on a dense array"
            )
        matrices.append(xp.astype(matrix, pencil.like.dtype) / part.scale)
    warnings.warn("k >= N for an N * N matrix, so eigh is used", RuntimeWarning, stacklevel=4)
    if len(matrices) == 1:
        values, vectors = xp.linalg.eigh(matrices[0])
    else:
        undo = xp.linalg.inv(xp.linalg.cholesky(matrices[1], upper=True))
        values, vectors = xp.linalg.eigh(xp.conj(undo.mT) @ matrices[0] @ undo)
        vectors = undo @ vectors
    on_host = xp.to_numpy(values).astype(np.float64)
    return Eigenpairs(on_host, vectors.mT.copy(), np.arange(values.size), True)
