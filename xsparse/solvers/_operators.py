"""Any matrix as the solvers use it: a product that is prepared once, for vectors of one dtype."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import TypeAlias

import array_api as xp
from array_api import Array, Device
from array_api.backend import Segments
from array_api.extend import DType

from ..fusion import fuse
from ..fusion.internal import unfused
from ..ops.bands import bands_times_vector, to_bands
from ..sparse import SparseArray, to_csr
from ..sparse.internal import times_dense
from ._arguments import working_dtype
from ._linear_operator import FunctionOperator, LinearOperator, MatrixOperator, Product, operator_of
from ._vectors import conjugate

MatrixLike: TypeAlias = object  # An array of any library, or anything with a shape and a product.

_MAX_DIAGONALS = 128  # A longer running sum would lose digits in float32.


class Operator(LinearOperator):
    """A linear map on a device. `build` gives its product with vectors of a dtype.

    That product takes ``(n,)`` or ``(n, k)``, changes nothing, and is joined with a solver's step
    under `xs.fuse`. `matrix` is the array behind it, if any, and if its absent entries are zero.
    """

    device: Device

    def __init__(
        self,
        shape: tuple[int, ...],
        dtype: DType,
        device: Device,
        build: Callable[[DType], Product],
        build_adjoint: Callable[[DType], Product] | None = None,
        matrix: Array | None = None,
    ) -> None:
        super().__init__(dtype, shape)
        self.device, self.matrix = device, matrix
        self._build = functools.cache(build)
        self._build_adjoint = build_adjoint and functools.cache(build_adjoint)

    def _matvec(self, x: Array, /) -> Array:
        return self._applied(product, x)

    def _rmatvec(self, x: Array, /) -> Array:
        return self._applied(adjoint_product, x)

    _matmat, _rmatmat = _matvec, _rmatvec

    def _applied(self, prepare: Callable[[Operator, DType], Product], x: Array) -> Array:
        dtype = working_dtype(self.device, self.dtype, x.dtype)
        return fuse(prepare(self, dtype))(xp.astype(x, dtype, copy=False))


def product(operator: Operator, dtype: DType) -> Product:
    """Return the function that applies `operator` to vectors of `dtype`."""
    return operator._build(dtype)


def adjoint_product(operator: Operator, dtype: DType) -> Product:
    """Do `product` for the conjugate transpose."""
    if operator._build_adjoint is None:
        raise NoAdjointError("this operator has no rmatvec")
    return operator._build_adjoint(dtype)


def divided(matvec: Product, scale: float) -> Product:
    """Return the product with the operator over `scale`, a power of two.

    Half of it is applied on each side, so that the operator's own numbers stay in range.
    """
    if scale == 1:
        return matvec
    before = 2.0 ** (math.frexp(scale)[1] // 2)
    return lambda x: matvec(x * (1 / before)) * (before / scale)


def shifted(matvec: Product, shift: complex) -> Product:
    """Return the product with the operator less `shift` times the identity."""
    return (lambda x: matvec(x) - shift * x) if shift else matvec


def square_size(operator: Operator, name: str, size: int | None = None) -> int:
    """Return the order of a square operator, which must be `size` if that is given."""
    rows, columns = operator.shape
    if rows != columns:
        raise ValueError(f"{name} must be square, got shape {operator.shape}")
    if size not in (None, rows):
        raise ValueError(f"{name} has shape {operator.shape}, but A has ({size}, {size})")
    return rows


def as_operator(
    value: MatrixLike, name: str, device: Device, hint: DType | None = None
) -> Operator:
    """Take a matrix. One that does not state its dtype is tried on a vector of dtype `hint`."""
    if isinstance(given := operator_of(value, name, device), Operator):
        return given
    if not isinstance(given, MatrixOperator):
        return _of_functions(given, name, device, hint)
    matrix = given.A

    def build_adjoint(dtype: DType) -> Product:
        return matrix_product(conjugate(matrix.mT), dtype)

    build = functools.partial(matrix_product, matrix)
    is_filled = isinstance(matrix, SparseArray) and matrix.fill_value != 0
    return Operator(
        matrix.shape, matrix.dtype, device, build, build_adjoint, None if is_filled else matrix
    )


def as_inverse(value: MatrixLike, name: str, size: int, device: Device, hint: DType) -> Operator:
    """Take what solves a system of order `size`: a matrix, a factorisation or a function."""
    if callable(solve := getattr(value, "solve", None)) and hasattr(value, "shape"):
        matmat = solve if hasattr(type(value), "perm_c") else None  # SuperLU takes many columns.
        value = FunctionOperator(value.shape, solve, None, matmat, getattr(value, "dtype", None))
    elif callable(value) and not hasattr(value, "shape"):
        value = FunctionOperator((size, size), value)
    operator = as_operator(value, name, device, hint)
    square_size(operator, name, size)
    return operator


def matrix_product(matrix: Array, dtype: DType) -> Product:
    """Convert a matrix once, to the format with the fastest product for vectors of `dtype`."""
    matrix = xp.astype(matrix, dtype, copy=False)
    if not isinstance(matrix, SparseArray) or matrix.fill_value != 0:
        return matrix.__matmul__
    csr, (height, width) = to_csr(matrix), matrix.shape

    @functools.cache
    def bands() -> tuple[Array, Array] | None:
        """A stencil goes by diagonals, if the backend has loops for that and most are stored."""
        limit = min(3 * csr.nnz // max(2 * height, 1), _MAX_DIAGONALS)
        rows = Segments(csr.indptr, csr.indices)
        found = to_bands.overridden(rows, csr._values, width, limit) if limit else None
        return (found[1], found[0]) if found and found[0].size else None

    def multiply(x: Array) -> Array:
        if len(x.shape) == 1 and (found := bands()):
            return bands_times_vector(*found, x)
        return times_dense(csr, x, False)

    return multiply


def _of_functions(given: LinearOperator, name: str, device: Device, hint: DType | None) -> Operator:
    """The user's code runs outside `xs.fuse`, as it was written to."""

    def builder(times: Product) -> Callable[[DType], Product]:
        # A copy, as the operator may write its next result over this one.
        return lambda dtype: lambda x: xp.astype(unfused(times, x), dtype)

    def adjoint_times(x: Array) -> Array:
        try:
            return given._adjoint_times(x)
        except NotImplementedError as error:
            raise NoAdjointError(
                f"this solver needs the adjoint of {name} as well: give {name} a method rmatvec"
            ) from error

    dtype = given._dtype_on(device, xp.int8 if hint is None else working_dtype(device, hint))
    return Operator(given.shape, dtype, device, builder(given._times), builder(adjoint_times))


class NoAdjointError(TypeError, NotImplementedError):
    """An operator lacks ``rmatvec``. SciPy raises the second of these."""
