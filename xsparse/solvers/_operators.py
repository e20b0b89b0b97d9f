"""Whatever a user gives as a matrix, turned into functions of one vector on one device."""

from __future__ import annotations

import functools
import math
import sys
from collections.abc import Callable
from types import SimpleNamespace
from typing import TypeAlias

import numpy as np

import array_api as xp
from array_api import Array, Device, extend
from array_api.backend import Segments
from array_api.extend import ArrayLike, DType, recorded, reshaped

from ..ops.bands import bands_times_vector, to_bands
from ..ops.products import spmm
from ..sparse import SparseArray, to_csr, to_dense
from ._scalars import scaled

Product: TypeAlias = Callable[[Array], Array]
MatrixLike: TypeAlias = object  # An array of any library, or anything with a shape and a product.

_MAX_DIAGONALS = 128  # A longer running sum would lose digits in float32.


class Operator:
    """A linear map on a device. `build` gives its product with vectors of a dtype.

    `matrix` is the array behind it, if there is one and its absent entries are zero.
    """

    def __init__(
        self,
        shape: tuple[int, ...],
        dtype: DType,
        device: Device,
        build: Callable[[DType], Product],
        build_adjoint: Callable[[DType], Product] | None = None,
        matrix: Array | None = None,
    ) -> None:
        self.shape, self.dtype, self.device, self.matrix = shape, dtype, device, matrix
        self._product, self._adjoint = functools.cache(build), build_adjoint

    @recorded
    def matvec(self, x: ArrayLike) -> Array:
        """Apply it to a vector, or to each column of a matrix."""
        x = dense_on(self.device, x)
        if x.ndim not in (1, 2) or x.shape[0] != self.shape[1] or 0 in x.shape[1:]:
            raise ValueError(f"an operator of shape {self.shape} cannot take shape {x.shape}")
        x = xp.astype(x, working_dtype(self.device, self.dtype, x.dtype), copy=False)
        matvec = self._product(x.dtype)
        return matvec(x) if x.ndim == 1 else xp.stack([matvec(each) for each in x.mT], axis=1)

    __matmul__ = matvec

    def __repr__(self) -> str:
        return f"<operator: shape={self.shape}, dtype={self.dtype}, device='{self.device}'>"


def product(operator: Operator, dtype: DType) -> Product:
    """Return the function that applies `operator` to a vector of `dtype`."""
    return operator._product(dtype)


def adjoint_product(operator: Operator, dtype: DType) -> Product:
    """Do `product` for the conjugate transpose."""
    if operator._adjoint is None:
        raise TypeError("this solver needs the adjoint of A as well: give A a method rmatvec")
    return operator._adjoint(dtype)


def divided(matvec: Product, scale: float) -> Product:
    """Return the product with the operator over `scale`, a power of two.

    Half of it is applied on each side, so that the operator's own numbers stay in range.
    """
    if scale == 1:
        return matvec
    before = 2.0 ** (math.frexp(scale)[1] // 2)
    return lambda x: scaled(matvec(scaled(x, 1 / before)), before / scale)


def device_of(*operands: object) -> Device:
    """Return the one device of those operands that have one of ours, or else the default."""
    found = [each for one in operands if isinstance(each := getattr(one, "device", None), Device)]
    for other in found[1:]:
        extend.check_same_device(found[0], other)
    return found[0] if found else extend.resolve_device(None)


def working_dtype(device: Device, *dtypes: DType) -> DType:
    """Return what to compute in. As in SciPy, integers count as the default float."""
    floats = (each if each.kind in "fc" else np.float64 for each in dtypes)
    return extend.narrowed(np.result_type(np.float32, *floats), device.has_float64)


def dense_on(device: Device, value: object) -> Array:
    """Return a vector or a few as a dense array, which it is by nature."""
    array = extend.as_array(value, device)
    extend.check_same_device(device, array.device)
    return to_dense(array)


def as_vector(value: object, name: str, size: int, device: Device) -> Array:
    """Take a vector or a column of `size` elements."""
    vector = dense_on(device, value)
    if vector.shape not in ((size,), (size, 1)):
        raise ValueError(f"{name} has shape {vector.shape}, but the matrix needs ({size},)")
    return reshaped(vector, size)


def square_size(operator: Operator, name: str, size: int | None = None) -> int:
    """Return the order of a square operator, which must be `size` if that is given."""
    rows, columns = operator.shape
    if rows != columns:
        raise ValueError(f"{name} must be square, got shape {operator.shape}")
    if size not in (None, rows):
        raise ValueError(f"{name} has shape {operator.shape}, but A has ({size}, {size})")
    return rows


def is_array(value: object) -> bool:
    """Tell whether `asarray` is the way to take a matrix."""
    is_foreign = hasattr(value, "__dlpack__") or hasattr(value, "asformat")
    return is_foreign or isinstance(value, Array | list | tuple)


def as_operator(
    value: MatrixLike, name: str, device: Device, hint: DType | None = None
) -> Operator:
    """Take a matrix. One that does not state its dtype is tried on a vector of dtype `hint`."""
    if isinstance(value, Operator):
        return value
    if is_array(value):
        value = extend.as_array(value, device)
    elif not (hasattr(value, "shape") and any(hasattr(value, m) for m in ("matvec", "__matmul__"))):
        raise TypeError(
            f"{name} must be an array, or have a shape and matvec or @; got {type(value).__name__}"
        )
    shape = extend.as_shape(getattr(value, "shape", ()))
    if len(shape) != 2:
        raise ValueError(f"{name} must be a matrix, got shape {shape}")
    if not isinstance(value, Array):
        return _of_object(value, name, shape, device, hint)
    matrix = value

    def build_adjoint(dtype: DType) -> Product:
        return matrix_product(xp.conj(matrix.mT) if matrix.dtype.kind == "c" else matrix.mT, dtype)

    build = functools.partial(matrix_product, matrix)
    is_filled = isinstance(matrix, SparseArray) and matrix.fill_value != 0
    return Operator(
        shape, matrix.dtype, device, build, build_adjoint, None if is_filled else matrix
    )


def as_inverse(value: MatrixLike, name: str, size: int, device: Device, hint: DType) -> Operator:
    """Take what solves a system of order `size`: a matrix, a factorisation or a function."""
    if callable(solve := getattr(value, "solve", None)) and hasattr(value, "shape"):
        value = SimpleNamespace(
            shape=value.shape, dtype=getattr(value, "dtype", None), matvec=solve
        )
    elif callable(value) and not hasattr(value, "shape"):
        value = SimpleNamespace(shape=(size, size), matvec=value)
    operator = as_operator(value, name, device, hint)
    square_size(operator, name, size)
    return operator


def matrix_product(matrix: Array, dtype: DType) -> Product:
    """Convert a matrix once, to the format with the fastest SpMV for vectors of `dtype`."""
    matrix = xp.astype(matrix, dtype, copy=False)
    if not isinstance(matrix, SparseArray) or matrix.fill_value != 0:
        return matrix.__matmul__
    csr, (height, width) = to_csr(matrix), matrix.shape
    rows, values = Segments(csr.indptr, csr.indices), csr.values
    # A stencil goes by diagonals, if the backend has loops for that and most of each is stored.
    limit = min(3 * values.size // max(2 * height, 1), _MAX_DIAGONALS)
    if limit and (found := to_bands.overridden(rows, values, width, limit)) and found[0].size:
        return functools.partial(bands_times_vector, found[1], found[0])
    return functools.partial(spmm, rows, values)


def _of_object(
    value: object, name: str, shape: tuple[int, ...], device: Device, hint: DType | None
) -> Operator:
    scipy = sys.modules.get("scipy.sparse.linalg")
    wants_numpy = scipy is not None and isinstance(value, scipy.LinearOperator)

    def call(method: str, size: int, x: Array) -> Array:
        result = getattr(value, method)(xp.to_numpy(x) if wants_numpy else x)
        return as_vector(result, f"the result of {name}.{method}", size, device)

    def builder(method: str, size: int) -> Callable[[DType], Product]:
        # A copy, as the object may write its next result over this one.
        return lambda dtype: lambda x: xp.astype(call(method, size, x), dtype)

    def reflected(dtype: DType) -> Product:
        return lambda x: xp.conj(builder("__rmatmul__", shape[1])(dtype)(xp.conj(x)))

    forward = "matvec" if hasattr(value, "matvec") else "__matmul__"
    backward = reflected if hasattr(value, "__rmatmul__") else None
    if (dtype := getattr(value, "dtype", None)) is None:
        hint = None if hint is None else working_dtype(device, hint)
        dtype = call(forward, shape[0], xp.zeros(shape[1], dtype=hint, device=device)).dtype
    adjoint = builder("rmatvec", shape[1]) if hasattr(value, "rmatvec") else backward
    return Operator(shape, np.dtype(dtype), device, builder(forward, shape[0]), adjoint)
