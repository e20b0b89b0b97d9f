"""Hermitian eigenproblems: SciPy's arguments, turned into an operator for the Lanczos method."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import array_api as xp
from array_api import Array, Device
from array_api.extend import ArrayLike, DType, HostArray, as_array, check_choice, recorded

from ..ops.vectors import combine
from ..random import Generator, default_rng
from ..random.internal import Seed
from ._lanczos import PREFERENCES, Search, eigenpairs, no_convergence, random_vector
from ._minres import minres
from ._operators import (
    MatrixLike,
    Operator,
    Product,
    as_operator,
    as_vector,
    device_of,
    is_array,
    product,
    square_size,
    working_dtype,
)
from ._scalars import norm, scaled, unit_of
from ._system import positive, tolerance


class _Transform(NamedTuple):
    """An operator, the inner product that it is self-adjoint in, and the way back to A's values."""

    times: Product
    metric: Product | None
    eigenvalues: Callable[[HostArray], HostArray] = np.positive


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
        A positive-definite matrix. By default the identity.
    sigma
        Find the eigenvalues near this, by shift and invert. `which` then speaks of
        ``1 / (w - sigma)``, or of the transform that `mode` names.
    which
        ``"LM"`` or ``"SM"`` for the largest or smallest magnitudes, ``"LA"`` or ``"SA"`` for the
        largest or smallest values, ``"BE"`` for half from each end.
    v0
        The starting vector. By default random.
    ncv
        The vectors in the basis, more than `k`. By default ``max(2 * k + 1, 20)``.
    maxiter
        The most restarts. By default ``10 * n``.
    tol
        The residual that is allowed, relative to the eigenvalue. Zero is the dtype's precision.
    return_eigenvectors
        Whether to return the vectors too.
    Minv, OPinv
        Operators that solve with `M`, or with ``A - sigma * M``. There is no direct solver, so by
        default each such solve is a run of `minres`.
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
        After `maxiter` restarts. Its ``eigenvalues`` and ``eigenvectors`` are those found.
    scipy.sparse.linalg.ArpackError
        For a NaN, a `v0` of zeros or an indefinite `M`. Without SciPy, both are `RuntimeError`.
    RuntimeError
        If a solve with `M` or ``A - sigma * M`` does not converge.
    TypeError, ValueError
        If an argument is out of range, or the shapes or devices do not match.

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
    given = {"A": A, "M": M, "Minv": Minv, "OPinv": OPinv}
    operators = {n: as_operator(each, n, device) for n, each in given.items() if each is not None}
    size = square_size(operators["A"], "A")
    for name, operator in operators.items():
        square_size(operator, name, size)
    dtype = working_dtype(
        device, *(operators[name].dtype for name in operators.keys() & {"A", "M"})
    )
    check_choice(which, "which", *PREFERENCES)
    check_choice(mode, "mode", "normal", "buckling", "cayley")
    if (k := positive(k, "k", 6)) >= size:
        return _every_pair(A, M, dtype, device, return_eigenvectors)
    search = plan_search(size, k, which, ncv, maxiter, tolerance(tol, "tol"))

    like = xp.empty(size, dtype=dtype, device=device)
    products = {name: product(operator, dtype) for name, operator in operators.items()}
    if sigma is None:
        transform = _unshifted(products, like)
    else:
        transform = _shifted(products, float(sigma), mode, like)
    rng = default_rng(0 if rng is None else rng, device=device)
    start = random_vector(rng, like) if v0 is None else as_vector(v0, "v0", size, device)
    pairs = eigenpairs(*transform[:2], xp.astype(start, dtype, copy=False), search, rng)
    with np.errstate(all="ignore"):
        found = transform.eigenvalues(pairs.values).astype(np.finfo(dtype).dtype)
    is_sorted = return_eigenvectors or which == "BE" or sigma is not None
    order = np.argsort(found) if is_sorted else np.arange(len(found))
    values = xp.asarray(found[order], device=device)
    vectors = xp.take(pairs.vectors, xp.asarray(order, device=device), axis=0).mT
    if len(found) < k:
        raise no_convergence(search, values, vectors)
    return (values, vectors) if return_eigenvectors else values


def plan_search(
    size: int, k: int, which: str, ncv: int | None, maxiter: int | None, tol: float
) -> Search:
    """Fill in SciPy's defaults."""
    count = min(positive(ncv, "ncv", max(2 * k + 1, 20)), size)
    if count <= k < size:
        raise ValueError(f"ncv must be greater than k, got ncv={ncv} and k={k}")
    return Search(k, which, count, positive(maxiter, "maxiter", 10 * size), tol)


def _unshifted(products: dict[str, Product], like: Array) -> _Transform:
    if "OPinv" in products:
        raise ValueError("OPinv needs sigma")
    times, mass = products["A"], products.get("M")
    if mass is None:
        if "Minv" in products:
            raise ValueError("Minv needs M")
        return _Transform(times, None)
    solve = products.get("Minv") or _inverse(mass, like, "M", "Minv")
    return _Transform(lambda x: solve(times(x)), mass)


def _shifted(products: dict[str, Product], sigma: float, mode: str, like: Array) -> _Transform:
    if "Minv" in products:
        raise ValueError("Minv cannot be used with sigma; give OPinv")
    if not math.isfinite(sigma) or (not sigma and mode != "normal"):
        raise ValueError(f"sigma cannot be {sigma} in the mode {mode!r}")
    times, metric = products["A"], products.get("M")
    mass = metric or (lambda x: x)

    def plus(factor: float) -> Product:
        return lambda x: combine(times(x), 1.0, mass(x), factor)

    solve = products.get("OPinv") or _inverse(plus(-sigma), like, "A - sigma * M", "OPinv")
    if mode == "buckling":
        return _Transform(lambda x: solve(times(x)), times, lambda t: sigma * t / (t - 1))
    if mode == "cayley":
        return _Transform(
            lambda x: solve(plus(sigma)(x)), metric, lambda t: sigma * (t + 1) / (t - 1)
        )
    return _Transform(lambda x: solve(mass(x)), metric, lambda t: sigma + 1 / t)


def _inverse(times: Product, like: Array, name: str, argument: str) -> Product:
    """Return a function that solves with a Hermitian matrix, as accurately as the dtype allows."""
    operator = Operator((like.size,) * 2, like.dtype, like.device, lambda _: times)
    allowed = float(np.finfo(like.dtype).eps) ** (1 / 3)

    def solve(b: Array) -> Array:
        # minres stops early for a b that is long beside the matrix.
        unit = unit_of(b)
        unit /= min(unit_of(times(scaled(b, 1 / unit))), 1.0)
        b = scaled(b, 1 / unit)
        x, info = minres(operator, b, rtol=0.0, maxiter=20 * like.size)
        if info or norm(combine(b, 1.0, times(x), -1.0)) > allowed * norm(b):
            raise RuntimeError(
                f"an iterative solve with {name} did not converge: it is singular, too "
                f"ill-conditioned or not finite. Change it, or give {argument}"
            )
        return scaled(x, unit)

    return solve


def _every_pair(
    A: MatrixLike, M: MatrixLike | None, dtype: DType, device: Device, with_vectors: bool
) -> tuple[Array, Array] | Array:
    """Hand dense matrices to `eigh`, as SciPy does when `k` is not below their order."""
    given = [each for each in (A, M) if each is not None]
    arrays = [as_array(each, device) for each in given if is_array(each)]
    if len(arrays) < len(given) or any(each.format != "dense" for each in arrays):
        raise TypeError(
            "k must be below the order of a sparse matrix or an operator; for every eigenvalue, "
            "call xs.linalg.eigh on a dense array"
        )
    warnings.warn("k >= N for an N * N matrix, so eigh is used", RuntimeWarning, stacklevel=4)
    matrix, *mass = (xp.astype(each, dtype) for each in arrays)
    if not mass:
        values, vectors = xp.linalg.eigh(matrix)
    else:
        undo = xp.linalg.inv(xp.linalg.cholesky(mass[0], upper=True))
        values, vectors = xp.linalg.eigh(xp.conj(undo.mT) @ matrix @ undo)
        vectors = undo @ vectors
    return (values, vectors) if with_vectors else values
