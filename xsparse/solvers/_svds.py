"""A truncated singular value decomposition, from the eigenvectors of the smaller Gram matrix."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

import array_api as xp
from array_api import Array
from array_api.extend import ArrayLike, HostArray, check_choice, recorded

from ..random import Generator, default_rng
from ..random.internal import Seed
from ._arguments import as_vector, device_of, positive, tolerance, working_dtype
from ._arpack_errors import arpack_error, no_convergence
from ._basis import Basis, orthogonality_error
from ._eigenpairs import (
    LanczosOptions,
    SelfAdjoint,
    find_eigenpairs,
    lanczos_options,
    starting_vector,
)
from ._lsmr import lsmr
from ._operators import MatrixLike, Operator, adjoint_product, as_operator, divided, product
from ._probes import asymmetry, random_vector, row_norms
from ._scalars import balancing_scale, ratio
from ._vectors import norm
from ._verification import refine, rounding_tolerance


class _Triplets(NamedTuple):
    """Singular triplets of a tall matrix, the largest first. The vectors are rows."""

    left: Array
    values: HostArray
    right: Array


@recorded
def svds(
    A: MatrixLike,
    k: int = 6,
    ncv: int | None = None,
    tol: float = 0,
    which: str = "LM",
    v0: ArrayLike | None = None,
    maxiter: int | None = None,
    return_singular_vectors: bool | str = True,
    solver: str = "arpack",
    rng: Seed | Generator = None,
    options: dict[str, object] | None = None,
    *,
    random_state: Seed | Generator = None,
) -> tuple[Array | None, Array, Array | None] | Array:
    """Find the `k` largest or smallest singular values of `A`, and their vectors.

    Parameters
    ----------
    A
        ``(m, n)``: an array, or anything with a ``shape``, ``matvec`` and ``rmatvec``.
    k
        How many, below ``min(m, n)``.
    ncv, maxiter, rng
        As for `eigsh`.
    tol
        The relative error that is allowed in a singular value. Zero is the dtype's precision.
    which
        ``"LM"`` for the largest, or ``"SM"`` for the smallest.
    v0
        The starting vector, of length ``min(m, n)``, as for `eigsh`.
    return_singular_vectors
        True for both sets, ``"u"`` or ``"vh"`` for one, or False for the values alone.
    solver
        ``"arpack"``, ``"lobpcg"`` or ``"propack"``. All three run the method of `eigsh`. As in
        SciPy, the last lets `k` be ``min(m, n)``, and its `v0` has length `m`.
    options
        Not used, as in SciPy.
    random_state
        The older name of `rng`.

    Returns
    -------
    u : Array or None
        ``(m, k)``, with orthonormal columns.
    s : Array
        ``(k,)`` real and increasing. Without any vectors it is alone.
    vh : Array or None
        ``(k, n)``, with orthonormal rows.

    Raises
    ------
    scipy.sparse.linalg.ArpackError, TypeError, ValueError
        As `eigsh` does, or if `A` has no adjoint or a wrong one.

    Notes
    -----
    It iterates with ``A.conj().T @ A``, as SciPy does, and checks the triplets against `A` itself.
    A sparse `A` is transposed once.

    Examples
    --------
    >>> A = xs.eye(60, 50, format="csr") * xs.arange(50)
    >>> u, s, vh = xs.solvers.svds(A, k=2)
    >>> u.shape, xs.to_numpy(s).round(3), vh.shape
    ((60, 2), array([48., 49.]), (2, 50))
    """
    which, solver, wanted = str(which).upper(), str(solver).lower(), return_singular_vectors
    check_choice(which, "which", "LM", "SM")
    check_choice(solver, "solver", "arpack", "lobpcg", "propack")
    check_choice(wanted, "return_singular_vectors", True, False, "u", "vh")
    if rng is not None and random_state is not None:
        raise TypeError("give rng or random_state, not both")
    device = device_of(A, v0)
    matrix = as_operator(A, "A", device)
    (height, width), size = matrix.shape, min(matrix.shape)
    if (k := positive(k, "k", 6)) > (max_k := size - (solver != "propack")):
        raise ValueError(f"k must be at most {max_k} for shape {matrix.shape}, got {k}")
    tol, is_wide = tolerance(tol, "tol"), height < width
    lanczos = lanczos_options(size, k, which, ncv, maxiter, tol**2)
    seed = random_state if rng is None else rng
    tall = _Tall(matrix, tol, default_rng(0 if seed is None else seed, device=device))
    if v0 is not None and solver == "propack" and not is_wide:
        v0 = tall.rmatvec(xp.astype(as_vector(v0, "v0", height, device), tall.right.dtype))
    guess = None if v0 is None else as_vector(v0, "v0", size, device)

    real = np.finfo(tall.right.dtype).dtype
    if which == "SM" and lanczos.ncv == size:
        # The basis would span everything, so nothing need be lost to squaring.
        every = tall.triplets(xp.eye(size, dtype=tall.right.dtype, device=device))
        found = _Triplets(every.left[-k:, :], every.values[-k:], every.right[-k:, :])
    else:
        found = tall.triplets(tall.right_vectors(guess, lanczos))
    found, error, _ = refine(found, tall.errors, tall.with_better_left, 1.0)
    if float(found.values[0]) * tall.scale > float(np.finfo(real).max):
        raise arpack_error(-9999, f"the largest singular value overflows {real}")
    if not error <= 1:
        reason = (
            f"a true residual is {error:.2g} times what the tolerance allows. The smallest "
            f"singular values may be too small beside the largest for {real}"
        )
        nothing = xp.empty(0, dtype=real, device=device), found.right[:0, :].mT
        raise no_convergence(k, reason, *nothing)

    s = xp.asarray((found.values[::-1] * tall.scale).astype(real), device=device)
    if not wanted:
        return s
    left, right = (xp.flip(each, axis=0).copy() for each in (found.left, found.right))
    u, vh = (right.mT, xp.conj(left)) if is_wide else (left.mT, xp.conj(right))
    return None if wanted == "vh" else u, s, None if wanted == "u" else vh


class _Tall:
    """The matrix or its adjoint, whichever is not wide, over a `scale` that keeps it in range."""

    def __init__(self, matrix: Operator, tol: float, rng: Generator) -> None:
        dtype, device = working_dtype(matrix.device, matrix.dtype), matrix.device
        matvec, rmatvec = product(matrix, dtype), adjoint_product(matrix, dtype)
        if matrix.shape[0] < matrix.shape[1]:
            matvec, rmatvec = rmatvec, matvec
        self.rng, self.eps = rng, float(np.finfo(dtype).eps)
        self.allowed = rounding_tolerance(dtype) + tol
        self.right, self.left = (  # Random vectors of each side's length.
            random_vector(rng, xp.empty(size, dtype=dtype, device=device))
            for size in sorted(matrix.shape)
        )
        image, back = matvec(self.right), rmatvec(self.left)
        norms = max(row_norms(image), row_norms(back))
        if not math.isfinite(mismatch := asymmetry(self.right, image, self.left, back)):
            raise arpack_error(-9999, "a product with A holds NaN or infinity")
        if mismatch > max(tol, self.eps ** (1 / 3)):
            raise ValueError("A.rmatvec is not the conjugate transpose of A.matvec")
        self.scale = balancing_scale(norms.largest, dtype)
        self.norms = norms.over(self.scale)
        self.matvec, self.rmatvec = divided(matvec, self.scale), divided(rmatvec, self.scale)

    def right_vectors(self, v0: Array | None, options: LanczosOptions) -> Array:
        """Find the wanted eigenvectors of the Gram matrix, as rows."""
        largest, typical = self.norms
        # Below this, the square of a singular value is noise ("LM") or as good as zero ("SM").
        floor = 16 * self.eps * largest**2 if options.which == "LM" else typical**2
        gram = SelfAdjoint(lambda x: self.rmatvec(self.matvec(x)), None, floor)
        pairs = find_eigenpairs(gram, starting_vector(v0, self.right, self.rng), options, self.rng)
        device = self.right.device
        rows = xp.take(pairs.vectors, xp.asarray(pairs.wanted, device=device), axis=0)
        if not pairs.is_complete:
            with np.errstate(over="ignore"):
                squares = pairs.values[pairs.wanted] * self.scale * self.scale
                values = xp.asarray(squares.astype(np.finfo(rows.dtype).dtype), device=device)
            raise no_convergence(options.k, "raise maxiter, ncv or tol", values, rows.mT)
        return rows

    def triplets(self, rows: Array) -> _Triplets:
        """Decompose the matrix within the span of `rows`, which restores what squaring lost."""
        images = xp.stack([self.matvec(row) for row in rows]).mT
        left, values, rotation = xp.linalg.svd(images, full_matrices=False)
        on_host = xp.to_numpy(values).astype(np.float64)
        return _Triplets(left.mT.copy(), on_host, xp.conj(rotation) @ rows)

    def errors(self, found: _Triplets) -> tuple[float, HostArray]:
        """Return the largest of the triplets' residuals over what is allowed, and each of them."""
        errors = np.zeros(len(found.values))
        for place, (u, value, v) in enumerate(zip(*found, strict=True)):
            residual = math.hypot(
                norm(self.matvec(v) - float(value) * u),
                norm(self.rmatvec(u) - float(value) * v),
            )
            if residual:
                errors[place] = ratio(residual, self._bound(found))
        skew = max(orthogonality_error(each, None) for each in (found.left, found.right))
        return float(np.append(errors, skew / self.eps**0.5).max()), errors

    def with_better_left(self, found: _Triplets, errors: HostArray) -> _Triplets:
        """Solve ``A^H u == s * v`` for the left vectors that fail.

        ``A v / s`` loses digits if `s` is small, and says nothing if it is zero.
        """
        shape, dtype = (self.right.size, self.left.size), self.right.dtype
        adjoint = Operator(
            shape, dtype, self.right.device, lambda _: self.rmatvec, lambda _: self.matvec
        )
        vectors = []
        for u, value, v, error in zip(*found, errors, strict=True):
            if error > 1:
                if value <= self._bound(found) / 2:
                    u = random_vector(self.rng, u)
                residual = self.rmatvec(u) - float(value) * v
                step = lsmr(adjoint, residual, atol=0, btol=0, conlim=0, maxiter=20 * v.size)[0]
                u = u - step
            vectors.append(u)
        return found._replace(left=Basis(0, self.left).extended(vectors).rows)

    def _bound(self, found: _Triplets) -> float:
        return self.allowed * (self.norms.typical + float(found.values[0]))
