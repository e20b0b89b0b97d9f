"""A truncated singular value decomposition, from the eigenvectors of the smaller Gram matrix."""

from __future__ import annotations

import array_api as xp
from array_api import Array
from array_api.extend import ArrayLike, check_choice, recorded

from ..random import Generator, default_rng
from ..random.internal import Seed
from ._eigsh import plan_search
from ._lanczos import eigenpairs, no_convergence, random_vector
from ._operators import (
    MatrixLike,
    adjoint_product,
    as_operator,
    as_vector,
    device_of,
    product,
    working_dtype,
)
from ._scalars import scaled, unit_of
from ._system import positive, tolerance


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
        The starting vector, of length ``min(m, n)``. By default random.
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
        As `eigsh` does, or if `A` has no adjoint.

    Notes
    -----
    It works on the squares of the values, as SciPy does, so those below the largest times the root
    of the dtype's precision are not accurate. A sparse `A` is transposed once.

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
    if (k := positive(k, "k", 6)) > (most := size - (solver != "propack")):
        raise ValueError(f"k must be at most {most} for shape {matrix.shape}, got {k}")
    search = plan_search(size, k, which, ncv, maxiter, tolerance(tol, "tol") ** 2)
    dtype, is_wide = working_dtype(device, matrix.dtype), height < width
    forward, back = product(matrix, dtype), adjoint_product(matrix, dtype)
    if is_wide:
        forward, back = back, forward

    seed = random_state if rng is None else rng
    rng = default_rng(0 if seed is None else seed, device=device)
    if v0 is None:
        start = random_vector(rng, xp.empty(size, dtype=dtype, device=device))
    elif solver == "propack" and not is_wide:
        start = back(xp.astype(as_vector(v0, "v0", height, device), dtype))
    else:
        start = xp.astype(as_vector(v0, "v0", size, device), dtype)
    unit = unit_of(forward(scaled(start, 1 / unit_of(start))))  # A's square may be out of range.
    squares, rows = eigenpairs(
        lambda x: back(scaled(forward(x), 1 / unit)), None, start, search, rng
    )
    if len(squares) < k:
        values = xp.asarray(squares * unit, dtype=xp.finfo(dtype).dtype, device=device)
        raise no_convergence(search, values, rows.mT)

    # This restores the digits that squaring lost, and gives vectors even for a value of zero.
    images = xp.stack([forward(row) for row in rows]).mT
    if not wanted:
        return xp.flip(xp.linalg.svdvals(images)).copy()
    left, values, turn = xp.linalg.svd(images, full_matrices=False)
    u, vh = xp.flip(left, axis=1).copy(), xp.flip(turn, axis=0).copy() @ xp.conj(rows)
    if is_wide:
        u, vh = xp.conj(vh.mT), xp.conj(u.mT)
    return None if wanted == "vh" else u, xp.flip(values).copy(), None if wanted == "u" else vh
