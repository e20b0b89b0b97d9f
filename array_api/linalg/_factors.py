"""Factorisations, eigenvalues and singular values, and the checks of their operands."""

from __future__ import annotations

from typing import Literal, NamedTuple

from numpy.linalg import LinAlgError

from .. import _dtypes, _elementwise, _statistics, _utility
from .._array import Array
from .._profile import recorded
from .._router import route, route_many
from .._shapes import check_choice, check_fits, check_matrices


class Eigen(NamedTuple):
    """Eigenvalues, and the matching unit eigenvectors as columns."""

    eigenvalues: Array
    eigenvectors: Array


class QR(NamedTuple):
    """Orthonormal columns and an upper triangle."""

    Q: Array
    R: Array


class SVD(NamedTuple):
    """Left singular vectors as columns, singular values, and right singular vectors as rows."""

    U: Array
    S: Array
    Vh: Array


@recorded
def cholesky(x: Array, /, *, upper: bool = False) -> Array:
    """Return the lower `L` with ``x == L @ conj(L.mT)``, or with `upper` that second factor.

    A matrix that is not positive definite is a `LinAlgError`.

    Examples
    --------
    >>> xs.linalg.cholesky(xs.asarray([[4.0, 2.0], [2.0, 10.0]]))
    Array([[2., 0.],
           [1., 3.]], dtype=float64)
    """
    return route("linalg.cholesky", _finite("cholesky", square("cholesky", x)), upper=bool(upper))


@recorded
def qr(x: Array, /, *, mode: Literal["reduced", "complete"] = "reduced") -> QR:
    """Factor each matrix as ``Q @ R``. With ``mode="complete"``, `Q` is square.

    Examples
    --------
    >>> [factor.shape for factor in xs.linalg.qr(xs.ones((5, 2)))]
    [(5, 2), (2, 2)]
    """
    check_choice(mode, "mode", "reduced", "complete")
    x = matrices("qr", x)
    if mode == "complete":
        _check_square_factor_fits("linalg.qr", x, x.shape[-2])
    return QR(*route_many("linalg.qr", x, mode=mode))


@recorded
def svd(x: Array, /, *, full_matrices: bool = True) -> SVD:
    """Factor each matrix into `U`, descending singular values `S`, and `Vh`.

    With `full_matrices`, `U` and `Vh` are square.

    Examples
    --------
    >>> xs.linalg.svd(xs.asarray([[0.0, 2.0], [3.0, 0.0]])).S
    Array([3., 2.], dtype=float64)
    """
    x = _finite("svd", matrices("svd", x))
    if full_matrices:
        _check_square_factor_fits("linalg.svd", x, max(x.shape[-2:]))
    return SVD(*route_many("linalg.svd", x, full_matrices=bool(full_matrices)))


def _check_square_factor_fits(name: str, x: Array, side: int) -> None:
    if x.format == "dense":
        check_fits((*x.shape[:-2], side, side), x.dtype, x._device, name)


@recorded
def svdvals(x: Array, /) -> Array:
    """Return the singular values of each matrix, in descending order.

    Examples
    --------
    >>> xs.linalg.svdvals(xs.asarray([[0.0, 2.0], [3.0, 0.0]]))
    Array([3., 2.], dtype=float64)
    """
    return route("linalg.svdvals", _finite("svdvals", matrices("svdvals", x)))


@recorded
def eig(x: Array, /) -> Eigen:
    """Return the complex `eigenvalues` and `eigenvectors` of each square matrix, in any order.

    Examples
    --------
    >>> xs.linalg.eig(xs.asarray([[2.0, 1.0], [0.0, 3.0]])).eigenvalues
    Array([2.+0.j, 3.+0.j], dtype=complex128)
    """
    return Eigen(*route_many("linalg.eig", _finite("eig", square("eig", x))))


@recorded
def eigvals(x: Array, /) -> Array:
    """Return the complex eigenvalues of each square matrix, in any order.

    Examples
    --------
    >>> xs.linalg.eigvals(xs.asarray([[2.0, 1.0], [0.0, 3.0]]))
    Array([2.+0.j, 3.+0.j], dtype=complex128)
    """
    return route("linalg.eigvals", _finite("eigvals", square("eigvals", x)))


@recorded
def eigh(x: Array, /) -> Eigen:
    """Return the ascending `eigenvalues` and the `eigenvectors` of each Hermitian matrix.

    Only the lower triangle is used.

    Examples
    --------
    >>> xs.linalg.eigh(xs.asarray([[2.0, 1.0], [1.0, 2.0]])).eigenvalues
    Array([1., 3.], dtype=float64)
    """
    return Eigen(*route_many("linalg.eigh", _finite("eigh", square("eigh", x))))


@recorded
def eigvalsh(x: Array, /) -> Array:
    """Return the ascending eigenvalues of each Hermitian matrix, from its lower triangle.

    Examples
    --------
    >>> xs.linalg.eigvalsh(xs.asarray([[2.0, 1.0], [1.0, 2.0]]))
    Array([1., 3.], dtype=float64)
    """
    return route("linalg.eigvalsh", _finite("eigvalsh", square("eigvalsh", x)))


def matrices(name: str, x: Array) -> Array:
    """Return a stack of matrices in a dtype that can be factorised. Integers become floats."""
    x = _statistics.as_floating(x)
    check_matrices(name, x.shape)
    if x.dtype == _dtypes.float16:
        raise TypeError(f"{name} is not defined for float16; convert to float32 with astype")
    return x


def square(name: str, x: Array) -> Array:
    """Do `matrices`, and check that they are square."""
    x = matrices(name, x)
    check_square(name, x)
    return x


def check_square(name: str, x: Array) -> None:
    """Raise unless `x` is a stack of square matrices."""
    rows, columns = check_matrices(name, x.shape)
    if rows != columns:
        raise LinAlgError(f"{name} needs square matrices, got shape {x.shape}")


def _finite(name: str, x: Array) -> Array:
    """Return `x` unless it holds NaN or infinity, on which an iteration may never converge."""
    if x.format == "dense" and not _utility.all(_elementwise.isfinite(x)):
        raise LinAlgError(f"{name} needs finite numbers, but the matrix holds NaN or infinity")
    return x
