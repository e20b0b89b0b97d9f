"""The problem ``A @ x == w * M @ x``: its scaling, its inverses and the errors of its solutions."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

import array_api as xp
from array_api import Array

from ..random import Generator
from ._arpack_errors import arpack_error
from ._linear_operator import Product
from ._minres import minres
from ._operators import Operator, divided, product
from ._probes import Hermitian, NotFiniteError, examined, random_vector
from ._scalars import ratio
from ._superlu import MAX_CONDITION, Factorization, SingularMatrixError, host_matrix
from ._vectors import norm, scaled
from ._verification import refine, rounding_tolerance

if TYPE_CHECKING:
    from scipy.sparse import csc_array

# How many roundings a shift is lowered by, in turn, while it is an eigenvalue.
_NUDGES = (0.0, 1.0, 2.0**10, 2.0**20)


class Pencil:
    """`A` and `M`, checked, and each scaled so that squares stay in range."""

    def __init__(
        self, A: Operator, M: Operator | None, like: Array, tol: float, rng: Generator
    ) -> None:
        self.like, self.tol, self.eps = like, tol, float(np.finfo(like.dtype).eps)
        self._probes = random_vector(rng, like), random_vector(rng, like)
        try:
            self.A = examined(A, "A", self._probes, tol)
            self.M = examined(M, "M", self._probes, tol)
        except NotFiniteError as error:
            raise arpack_error(-9999, str(error)) from None
        self.mass = None if M is None else self.M.matvec  # The inner product.
        self.value_scale = self.A.scale / self.M.scale  # From its eigenvalues to the user's.

    def mass_inverse(self, given: Operator | None) -> Product:
        """Return what solves with `M`."""
        if given is None and (matrix := self._on_host(self.M)) is not None:
            try:
                return self._on_device(Factorization(matrix, "M", 1 / self.eps, {}))
            except SingularMatrixError as error:
                raise SingularMatrixError(f"{error}. A singular M needs sigma") from None
        inverse = self._rescaled(given, self.M)
        return self._refined(self.M.matvec, self.M.norms.typical, inverse, "M", "Minv")

    def shifted_inverse(
        self, sigma: float, given: Operator | None, needs_side: bool
    ) -> tuple[Product, float]:
        """Return what solves with ``A - sigma * M``, and the `sigma` that it has.

        That is a few roundings lower than the one given, if the one given is an eigenvalue. If the
        caller `needs_side`, rounding is not left to decide which side of `sigma` that lies on.
        """
        name = "A - sigma * M"
        A, M = (None, None) if given else (self._on_host(self.A), self._on_host(self.M))
        if A is None or M is None:
            inverse = self._rescaled(given, self.A)
            size = self.A.norms.typical + abs(sigma) * self.M.norms.typical

            def matvec(x: Array) -> Array:
                return self.A.matvec(x) - scaled(self.M.matvec(x), sigma)

            return self._refined(matvec, size, inverse, name, "OPinv"), sigma

        rounding = max(self.eps / 16, 2.0**-46) * (abs(sigma) + self.typical_value)
        # Deflation copes with a nearly singular matrix, up to about this condition number.
        limit = min(self.eps**-1.4, MAX_CONDITION if needs_side else math.inf)
        for nudge in _NUDGES:
            lowered = sigma - nudge * rounding
            try:
                factors = Factorization(A - lowered * M if lowered else A, name, limit, {})
            except SingularMatrixError:
                continue
            return self._on_device(factors), lowered
        raise SingularMatrixError(
            f"{name} is singular, for sigma and for values near it: A and M may share a null "
            "vector, such as an unknown that neither touches"
        )

    @property
    def typical_value(self) -> float:
        """The size of the eigenvalues that do not come from a few outlying rows."""
        return self.A.norms.typical / self.M.norms.typical

    def relative_residual(self, value: float, vector: Array, sigma: float) -> float:
        """Return ``norm(A @ v - w * M @ v)`` over what rounding and the tolerance allow."""
        A, M = self.A, self.M
        residual = norm(A.matvec(vector) - scaled(M.matvec(vector), value))
        allowed, length = rounding_tolerance(vector.dtype) + 2 * self.tol, norm(vector)
        bound = allowed * (A.norms.typical + abs(value) * M.norms.typical) * length
        bound += 2 * self.tol * abs(sigma) * M.norms.typical * length
        if residual > bound:
            # Outlying rows count only as far as the vector lies on them. Random signs keep the
            # terms of a product from cancelling.
            shuffled = vector * self._probes[0]
            bound += allowed * (norm(A.matvec(shuffled)) + abs(value) * norm(M.matvec(shuffled)))
        return ratio(residual, bound) if residual else 0.0

    def _rescaled(self, inverse: Operator | None, part: Hermitian) -> Product | None:
        return divided(product(inverse, self.like.dtype), 1 / part.scale) if inverse else None

    def _on_host(self, part: Hermitian) -> csc_array | None:
        from scipy.sparse import eye_array

        if part.operator is None:
            return eye_array(self.like.size, format="csc")
        if (matrix := part.operator.matrix) is None:
            return None
        result = host_matrix(matrix, "the matrix")
        result.data /= part.scale
        return result.astype(np.complex128, copy=False) if self.like.dtype.kind == "c" else result

    def _on_device(self, factorization: Factorization) -> Product:
        # The eigenpairs are checked in the end, so stable factors need no check of each solve.
        solve = factorization.factors.solve if factorization.is_stable else factorization.solver()
        wide = np.promote_types(self.like.dtype, np.float64)

        def apply(b: Array) -> Array:
            x = solve(xp.to_numpy(b).astype(wide, copy=False)[:, None])
            with np.errstate(over="ignore"):
                return xp.asarray(x[:, 0].astype(b.dtype, copy=False), device=b.device)

        return apply

    def _refined(
        self, matvec: Product, size: float, inverse: Product | None, name: str, argument: str
    ) -> Product:
        """Make the user's `inverse`, or else `minres`, solve to the accuracy that Lanczos needs."""
        like, rtol = self.like, max(self.tol / 10, 16 * self.eps)
        operator = Operator((like.size,) * 2, like.dtype, like.device, lambda _: matvec)

        def iterate(b: Array) -> Array:
            return minres(operator, b, rtol=max(rtol, self.eps**0.5), maxiter=20 * like.size)[0]

        approximate = inverse or iterate
        cause = f"{argument} is not its inverse" if inverse else f"it needs {argument}"

        def solve(b: Array) -> Array:
            b_norm = norm(b)

            def measure(x: Array) -> tuple[float, Array]:
                return norm(residual := b - matvec(x)), residual

            def improve(x: Array, residual: Array) -> Array:
                return x + approximate(residual)

            x = approximate(b)
            x, error, _ = refine(
                x, measure, improve, rtol * b_norm + 16 * self.eps * size * norm(x)
            )
            if not error <= rtol * b_norm + rounding_tolerance(b.dtype) * (b_norm + size * norm(x)):
                raise RuntimeError(
                    f"a solve with {name} left a relative residual of {ratio(error, b_norm):.1e}: "
                    f"the matrix is singular, or {cause}"
                )
            return x

        return solve
