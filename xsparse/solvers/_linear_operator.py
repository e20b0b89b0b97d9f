"""SciPy's `LinearOperator` for arrays on a device: a matrix that is known by its products."""

from __future__ import annotations

import functools
import numbers
import sys
from collections.abc import Callable, Sequence
from types import GenericAlias
from typing import Self, TypeAlias, cast

import numpy as np

import array_api as xp
from array_api import Array, Device
from array_api.extend import (
    ArrayLike,
    DeviceLike,
    DType,
    DTypeLike,
    as_array,
    as_shape,
    recorded,
    resolve_device,
)

from ._arguments import dense_on, device_of, is_array, stated_device

Product: TypeAlias = Callable[[Array], Array]
"""Applies a matrix to a vector, or to each column of a matrix."""

_Function: TypeAlias = Callable[[Array], ArrayLike]


class LinearOperator:
    """A matrix that is known by its products, as in SciPy. The solvers take it for any matrix.

    It is made as ``LinearOperator(shape, matvec, rmatvec=None, matmat=None, dtype=None,
    rmatmat=None, *, device=None)``. Its functions are given dense arrays, and may return any
    library's. ``+``, ``-``, ``@``, ``**`` and scaling by a number give further operators.

    Parameters
    ----------
    shape
        ``(m, n)``.
    matvec, rmatvec
        The products of the matrix, and of its conjugate transpose, with a vector.
    matmat, rmatmat
        The same with a matrix. By default its columns are taken in turn.
    dtype
        By default that of a product with zeros, which is made whenever it is asked for.
    device
        Where the functions' own arrays are. It is needed only if that is not the default device,
        and a call has no other array to tell it, as with `eigsh`.
    *args, **kwargs
        The above, or a subclass's own. That defines ``_matvec`` or ``_matmat``, and perhaps
        ``_rmatvec``, ``_rmatmat`` or ``_adjoint``, and calls ``super().__init__(dtype, shape)``.

    Attributes
    ----------
    H, T
        The conjugate transpose and the transpose, as operators.

    Raises
    ------
    TypeError, ValueError
        If no function is given, or `shape` is not two extents.

    Examples
    --------
    >>> shift = xs.solvers.LinearOperator((3, 3), lambda x: xs.roll(x, 1))
    >>> A = shift + 2 * xs.solvers.aslinearoperator(xs.eye(3))
    >>> xs.to_numpy(A @ [1.0, 0.0, 0.0]).tolist()
    [2.0, 1.0, 0.0]
    """

    shape: tuple[int, int]
    dtype: DType
    device: Device | None = None
    ndim = 2
    __array_ufunc__ = None  # So NumPy leaves ``array @ operator`` to us.

    def __new__(cls, *args: object, **kwargs: object) -> Self:
        if cls is LinearOperator:
            return cast("Self", object.__new__(FunctionOperator))
        if not (cls._defines("_matvec") or cls._defines("_matmat")):
            raise TypeError(f"{cls.__name__} must define _matvec or _matmat")
        return object.__new__(cls)

    def __init__(self, dtype: DTypeLike | None, shape: Sequence[int]) -> None:
        self.shape = matrix_shape(shape, "an operator")
        if dtype is not None:
            self.dtype = np.dtype(dtype)

    def __class_getitem__(cls, item: object) -> GenericAlias:
        return GenericAlias(cls, item)

    def __getattr__(self, name: str) -> DType:
        if name != "dtype":
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return self._dtype_on(device_of(self))

    def _dtype_on(self, device: Device, probe: DType = xp.int8) -> DType:
        """Return the dtype. If none was stated, a product with zeros of the `probe` dtype tells."""
        try:
            dtype: DTypeLike | None = object.__getattribute__(self, "dtype")
        except AttributeError:
            dtype = None
        return self._probed_dtype(device, probe) if dtype is None else np.dtype(dtype)

    def _probed_dtype(self, device: Device, probe: DType) -> DType:
        try:
            return self.matvec(xp.zeros(self.shape[1], dtype=probe, device=device)).dtype
        except OverflowError:  # It multiplies by a larger integer.
            return xp.int64

    # What a subclass defines. Each default rests on the others.

    @classmethod
    def _defines(cls, name: str) -> bool:
        return getattr(cls, name) is not getattr(LinearOperator, name)

    def _matvec(self, x: Array, /) -> ArrayLike:
        return self._matmat(xp.expand_dims(x, axis=1))

    def _matmat(self, X: Array, /) -> ArrayLike:
        return by_columns(self.matvec, X)

    def _rmatvec(self, x: Array, /) -> ArrayLike:
        if self._defines("_rmatmat"):
            return self._rmatmat(x[:, None])
        if self._defines("_adjoint"):
            return self.adjoint().matvec(x)
        raise NotImplementedError(f"{type(self).__name__} has no _rmatvec, _rmatmat or _adjoint")

    def _rmatmat(self, X: Array, /) -> ArrayLike:
        return self.H.matmat(X) if self._defines("_adjoint") else by_columns(self.rmatvec, X)

    def _adjoint(self) -> LinearOperator:
        return _Composed(self.shape[::-1], [self], self._adjoint_times, self._times)

    def _transpose(self) -> LinearOperator:
        def conjugated(product: Product) -> Product:
            return lambda x: xp.conj(product(xp.conj(x)))

        products = conjugated(self._adjoint_times), conjugated(self._times)
        return _Composed(self.shape[::-1], [self], *products)

    @recorded
    def matvec(self, x: ArrayLike) -> Array:
        """Multiply by a vector.

        Parameters
        ----------
        x
            ``(n,)`` or ``(n, 1)``.

        Returns
        -------
        Array
            ``(m,)`` or ``(m, 1)``.
        """
        return self._checked("matvec", self._matvec, x, self.shape)

    @recorded
    def rmatvec(self, x: ArrayLike) -> Array:
        """Multiply the conjugate transpose by a vector.

        Parameters
        ----------
        x
            ``(m,)`` or ``(m, 1)``.

        Returns
        -------
        Array
            ``(n,)`` or ``(n, 1)``.

        Raises
        ------
        NotImplementedError
            If the operator was not given that product.
        """
        return self._checked("rmatvec", self._rmatvec, x, self.shape[::-1])

    @recorded
    def matmat(self, X: ArrayLike) -> Array:
        """Multiply by a matrix.

        Parameters
        ----------
        X
            ``(n, k)``, dense.

        Returns
        -------
        Array
            ``(m, k)``.
        """
        return self._checked("matmat", self._matmat, X, self.shape)

    @recorded
    def rmatmat(self, X: ArrayLike) -> Array:
        """Multiply the conjugate transpose by a matrix.

        Parameters
        ----------
        X
            ``(m, k)``, dense.

        Returns
        -------
        Array
            ``(n, k)``.
        """
        return self._checked("rmatmat", self._rmatmat, X, self.shape[::-1])

    def _checked(self, name: str, function: _Function, x: ArrayLike, shape: Sequence[int]) -> Array:
        (rows, columns), device = shape, device_of(self, x)
        given, is_vector = as_array(x, device), name.endswith("vec")
        allowed = (columns,), (columns, 1)
        if given.shape not in allowed if is_vector else given.shape[:-1] != (columns,):
            wanted = f"({columns},) or ({columns}, 1)" if is_vector else f"({columns}, k)"
            raise ValueError(f"dimension mismatch: {name} takes shape {wanted}, got {given.shape}")
        if given.format != "dense" and not is_vector:
            raise TypeError(f"{name} takes a dense matrix; wrap a sparse one in aslinearoperator")
        given, expected = dense_on(device, given), (rows, *given.shape[1:])
        if 0 in given.shape[1:]:
            dtype = xp.result_type(self._dtype_on(device), given.dtype)
            return xp.empty(expected, dtype=dtype, device=device)
        result = dense_on(device, function(given[:, 0] if is_vector and given.ndim > 1 else given))
        if result.shape == expected:
            return result
        if not is_vector or result.size != rows:
            raise ValueError(f"the result of {name} has shape {result.shape}, not {expected}")
        return xp.reshape(result, expected)

    def _times(self, x: Array) -> Array:
        return self.matvec(x) if x.shape[1:] in ((), (1,)) else self.matmat(x)

    def _adjoint_times(self, x: Array) -> Array:
        return self.rmatvec(x) if x.shape[1:] in ((), (1,)) else self.rmatmat(x)

    def dot(self, x: ArrayLike | LinearOperator) -> Array | LinearOperator:
        """Multiply, as ``*`` and a call do too.

        Parameters
        ----------
        x
            A vector, a dense matrix, a number or an operator.

        Returns
        -------
        Array or LinearOperator
            An array for the first two, and else an operator.
        """
        if isinstance(x, LinearOperator):
            if self.shape[1] != x.shape[0]:
                raise ValueError(f"cannot multiply the shapes {self.shape} and {x.shape}")
            return _Composed(
                (self.shape[0], x.shape[1]),
                [self, x],
                lambda v: self._times(x._times(v)),
                lambda v: x._adjoint_times(self._adjoint_times(v)),
            )
        if (factor := _number(x)) is not None:
            return self._scaled(factor)
        return self._times(as_array(x, device_of(self, x)))

    def adjoint(self) -> LinearOperator:
        """Make the conjugate transpose.

        Returns
        -------
        LinearOperator
            ``(n, m)``.
        """
        return self._adjoint()

    def transpose(self) -> LinearOperator:
        """Make the transpose.

        Returns
        -------
        LinearOperator
            ``(n, m)``.
        """
        return self._transpose()

    H, T = property(adjoint), property(transpose)

    def _scaled(self, factor: complex) -> LinearOperator:
        return _Composed(
            self.shape,
            [self],
            lambda x: factor * self._times(x),
            lambda x: factor.conjugate() * self._adjoint_times(x),
            factor,
        )

    def __call__(self, x: ArrayLike | LinearOperator) -> Array | LinearOperator:
        return self @ x

    def __mul__(self, x: ArrayLike | LinearOperator) -> Array | LinearOperator:
        return self.dot(x)

    def __rmul__(self, x: ArrayLike) -> Array | LinearOperator:
        if (factor := _number(x)) is not None:
            return self._scaled(factor)
        return self._transpose()._times(as_array(x, device_of(self, x)).T).T

    def __matmul__(self, x: ArrayLike | LinearOperator) -> Array | LinearOperator:
        if _number(x) is not None:
            raise ValueError("@ does not take a number; use *")
        return self.dot(x)

    def __rmatmul__(self, x: ArrayLike) -> Array | LinearOperator:
        if _number(x) is not None:
            raise ValueError("@ does not take a number; use *")
        return self.__rmul__(x)

    def __truediv__(self, x: complex) -> LinearOperator:
        if (divisor := _number(x)) is None:
            raise ValueError(f"an operator can only be divided by a number, got {type(x).__name__}")
        return self._scaled(1 / divisor)

    def __neg__(self) -> LinearOperator:
        return self._scaled(-1)

    def __add__(self, other: LinearOperator) -> LinearOperator:
        if not isinstance(other, LinearOperator):
            return NotImplemented
        if self.shape != other.shape:
            raise ValueError(f"cannot add the shapes {self.shape} and {other.shape}")
        return _Composed(
            self.shape,
            [self, other],
            lambda x: self._times(x) + other._times(x),
            lambda x: self._adjoint_times(x) + other._adjoint_times(x),
        )

    def __sub__(self, other: LinearOperator) -> LinearOperator:
        return self + -other if isinstance(other, LinearOperator) else NotImplemented

    def __pow__(self, exponent: int) -> LinearOperator:
        if self.shape[0] != self.shape[1]:
            raise ValueError(f"only a square operator has powers, got shape {self.shape}")
        if not isinstance(exponent, numbers.Integral) or exponent < 0:
            raise ValueError(f"the exponent must be a non-negative integer, got {exponent!r}")

        def repeated(product: Product) -> Product:
            return lambda x: functools.reduce(lambda v, _: product(v), range(exponent), x.copy())

        return _Composed(self.shape, [self], repeated(self._times), repeated(self._adjoint_times))

    def __repr__(self) -> str:
        dtype = vars(self).get("dtype")
        details = [f"shape={self.shape}", *([] if dtype is None else [f"dtype={dtype}"])]
        details += [] if self.device is None else [f"device='{self.device}'"]
        is_ours = type(self).__module__.startswith(f"{__package__}.")
        return f"<{'LinearOperator' if is_ours else type(self).__name__}: {', '.join(details)}>"


class FunctionOperator(LinearOperator):
    """What ``LinearOperator(...)`` makes."""

    def __init__(
        self,
        shape: Sequence[int],
        matvec: _Function | None,
        rmatvec: _Function | None = None,
        matmat: _Function | None = None,
        dtype: DTypeLike | None = None,
        rmatmat: _Function | None = None,
        *,
        device: DeviceLike | None = None,
    ) -> None:
        super().__init__(dtype, shape)
        given = [each for each in (matvec, rmatvec, matmat, rmatmat) if each is not None]
        if not given or not all(map(callable, given)):
            raise TypeError("matvec, and any of rmatvec, matmat and rmatmat, must be functions")
        self.device = None if device is None else resolve_device(device)
        self._functions = {"matvec": (matvec, matmat), "rmatvec": (rmatvec, rmatmat)}

    def _call(self, name: str, x: Array) -> ArrayLike:
        of_vector, of_matrix = self._functions[name]
        if of_matrix is not None and (x.ndim == 2 or of_vector is None):
            return of_matrix(x if x.ndim == 2 else x[:, None])
        if of_vector is None:
            raise NotImplementedError(f"this LinearOperator was given no {name}")
        return of_vector(x) if x.ndim == 1 else by_columns(getattr(self, name), x)

    def _matvec(self, x: Array, /) -> ArrayLike:
        return self._call("matvec", x)

    def _rmatvec(self, x: Array, /) -> ArrayLike:
        return self._call("rmatvec", x)

    _matmat, _rmatmat = _matvec, _rmatvec


class _Composed(FunctionOperator):
    """An operator made of others, and perhaps of a number."""

    def __init__(
        self,
        shape: Sequence[int],
        parts: Sequence[LinearOperator],
        forward: Product,
        adjoint: Product,
        factor: complex = 1,
    ) -> None:
        device = stated_device(*parts)
        super().__init__(shape, forward, adjoint, forward, None, adjoint, device=device)
        self._parts, self._factor = parts, factor

    def _probed_dtype(self, device: Device, probe: DType) -> DType:
        dtypes = [each._dtype_on(device, probe) for each in self._parts]
        return np.result_type(*dtypes, self._factor)


class MatrixOperator(LinearOperator):
    """The products of an array `A`, as it is at the time. The solvers take the array itself."""

    def __init__(self, A: Array) -> None:
        super().__init__(A.dtype, A.shape)
        self.A, self.device = A, A.device

    def _matvec(self, x: Array, /) -> Array:
        return self.A @ x

    def _rmatvec(self, x: Array, /) -> Array:
        return xp.conj(self.A.mT @ xp.conj(x)) if self.dtype.kind == "c" else self.A.mT @ x

    _matmat, _rmatmat = _matvec, _rmatvec


def aslinearoperator(A: object) -> LinearOperator:
    """Present a matrix as a `LinearOperator`.

    Parameters
    ----------
    A
        An array of any library, dense or sparse, or anything with a ``shape`` and ``matvec`` or
        ``@``. SciPy's ``LinearOperator`` is given NumPy's arrays, and anything else ours.

    Returns
    -------
    LinearOperator
        `A` itself if it is one. It follows later changes to an array of ours.

    Raises
    ------
    TypeError, ValueError
        If `A` is something else, or has more than two axes.

    Examples
    --------
    >>> A = xs.solvers.aslinearoperator(xs.asarray([[1, 2], [3, 4]]))
    >>> A.T @ [1, 0]
    Array([1, 2], dtype=int64)
    """
    if is_array(A):
        A = array if (array := as_array(A)).ndim > 1 else xp.reshape(array, (1, -1))
    return operator_of(A, "A", None)


def operator_of(value: object, name: str, device: Device | None) -> LinearOperator:
    """Do `aslinearoperator` for the argument `name`. Another library's array goes to `device`."""
    if isinstance(value, LinearOperator):
        return value
    if is_array(value):
        matrix_shape((array := as_array(value, device)).shape, name)
        return MatrixOperator(array)
    if not (hasattr(value, "shape") and any(hasattr(value, m) for m in ("matvec", "__matmul__"))):
        raise TypeError(
            f"{name} must be an array, or have a shape and matvec or @; got {type(value).__name__}"
        )
    scipy = sys.modules.get("scipy.sparse.linalg")
    wants_numpy = scipy is not None and isinstance(value, scipy.LinearOperator)

    def method(called: str) -> _Function | None:
        found: Callable[[object], ArrayLike] | None = getattr(value, called, None)
        return (lambda x: found(xp.to_numpy(x))) if found and wants_numpy else found

    reflected = method("__rmatmul__")
    return FunctionOperator(
        matrix_shape(value.shape, name),
        method("matvec") or method("__matmul__"),
        method("rmatvec")
        or (reflected and (lambda x: xp.conj(dense_on(x.device, reflected(xp.conj(x)))))),
        method("matmat"),
        getattr(value, "dtype", None),
        method("rmatmat"),
        device=stated_device(value),
    )


def by_columns(matvec: Product, X: Array) -> Array:
    """Apply a function of a vector to each column. It may write a result over its last one."""
    return xp.stack([matvec(column).copy() for column in X.mT.copy()], axis=1)


def matrix_shape(shape: object, name: str) -> tuple[int, int]:
    """Check that a shape has two extents."""
    if len(extents := as_shape(shape)) != 2:
        raise ValueError(f"{name} must be a matrix, got shape {extents}")
    return extents[0], extents[1]


def _number(value: object) -> complex | None:
    """Return a number, or what a 0-d array holds, as a Python number. Else return None."""
    if isinstance(value, Array | np.ndarray | np.generic):
        return None if value.shape else value.item()
    return value if isinstance(value, int | float | complex) else None
